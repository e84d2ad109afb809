import LspProver.State

/-! Expressions and goals, in Pantograph's JSON. -/
open Lean Meta Elab

namespace LspProver

def isKeyword (env : Environment) (text : String) : Bool := ((Parser.getTokenTable env).find? text).isSome

/-- `name` as an identifier. A keyword, such as `repeat` in the namespace `Nat`, gets guillemets. -/
def printName (env : Environment) (name : Name) : String := name.toStringWithToken (isToken := isKeyword env)

def printUserName (decl : LocalDecl) : MetaM String := return printName (← getEnv) decl.userName

def printVariable (x : Expr) : MetaM String := x.fvarId!.getDecl >>= printUserName

def printExpr (e : Expr) : MetaM String :=
  return (← ppExpr (← instantiateMVars e)).pretty

/-- Joins the lines, such as those of a `match`. -/
def printOneLine (e : Expr) : MetaM String := do
  let lines := ((← ppExpr e).pretty 100000).splitOn "\n"
  return " ".intercalate (lines.map (·.trimAscii.toString))

/-- Whether the pretty-printed `text` is one line, without an elided term or an inaccessible name. -/
def isParsableLine (text : String) : Bool := !text.toList.any ['⋯', '✝', '\n'].contains

def exprToJson (e : Expr) (dependentMVars := false) : MetaM Json := do
  let json := json% { pp: $(← printExpr e) }
  unless dependentMVars do return json
  return json.setObjVal! "dependentMVars" (toJson ((← getMVars e).map (toString ·.name)))

def getHypotheses : MetaM (Array LocalDecl) :=
  return (← getLCtx).foldl (init := #[]) fun all decl =>
    if decl.isImplementationDetail then all else all.push decl

def goalToJson (goal : MVarId) (dependentMVars := false) : MetaM Json := do
  let decl ← goal.getDecl
  let lctx := decl.lctx.sanitizeNames.run' { options := ← getOptions }
  withLCtx lctx decl.localInstances do
    let vars ← (← getHypotheses).mapM fun var => do
      let json := json% {
        name: $(toString var.fvarId.name), userName: $(toString var.userName),
        type: $(← exprToJson var.type dependentMVars) }
      let some value := var.value? | return json
      return json.setObjVal! "value" (← exprToJson value dependentMVars)
    let tag := if decl.userName.isAnonymous then none else some (toString decl.userName.eraseMacroScopes)
    return json% {
      name: $(toString goal.name), userName: $tag, fragment: "tactic", vars: $vars,
      target: $(← exprToJson decl.type dependentMVars) }

end LspProver
