import LspProver.Print
import LspProver.SearchCache

/-! Symbols for comparing goals with lemmas, and helpers for queries about a goal. -/
open Lean Meta

namespace LspProver

private structure SymbolState where
  seen : Std.HashSet Expr := {}
  symbols : Std.HashSet Nat := {}

private partial def visitSymbols (env : Environment) (e : Expr) : StateM SymbolState Unit := do
  if e.isBVar || e.isFVar || e.isSort || (← get).seen.contains e then return
  modify fun state => { state with seen := state.seen.insert e }
  let addSymbol (h : UInt64) : StateM SymbolState Unit :=
    modify fun state => { state with symbols := state.symbols.insert h.toUInt32.toNat }
  let isSignificant (name : Name) := !isInstanceCore env name && !(privateToUserName name).isInternalDetail
  match e with
  | .forallE _ type body _ | .lam _ type body _ => visitSymbols env type; visitSymbols env body
  | .letE _ _ value body _ => visitSymbols env value; visitSymbols env body
  | .mdata _ inner | .proj _ _ inner => visitSymbols env inner
  | _ =>
    let args := e.getAppArgs
    match e.getAppFn with
    | .const name _ =>
      if isInstanceCore env name then return
      if isSignificant name then
        addSymbol name.hash
        for arg in args do
          if let .const child _ := arg.getAppFn then
            if isSignificant child then addSymbol (mixHash name.hash child.hash)
    | head => if e.isApp then visitSymbols env head
    args.forM (visitSymbols env)

/-- A hash for each constant in some terms, and for each pair of a function and its argument's head. -/
def collectSymbols (env : Environment) (terms : Array Expr) : Array Nat :=
  ((terms.forM (visitSymbols env)).run {}).2.symbols.toArray

/-- The shortest accessible name of the declaration `name` in the current scope, if any. -/
def getShortestName? (name : Name) : MetaM (Option String) := do
  let short ← unresolveNameGlobalAvoidingLocals name
  if short.hasMacroScopes || isPrivateName short then return none else return printName (← getEnv) short

/-- The module that declares `name`; empty for the current file. -/
def getModuleName (env : Environment) (name : Name) : String := ((getModule? env name).map toString).getD ""

/-- Returns `fallback` if `act` fails or exceeds `heartbeatLimit`, in the unit of `maxHeartbeats`. -/
def withHeartbeatLimit (heartbeatLimit : Nat) (fallback : α) (act : MetaM α) : MetaM α :=
  withCurrHeartbeats <| withTheReader Core.Context ({ · with maxHeartbeats := heartbeatLimit * 1000 }) <|
    tryCatchRuntimeEx act fun error => if error.isInterrupt then throw error else pure fallback

/-- The applications in `e`, in preorder, excluding those inside instances and proofs. -/
partial def collectApplications (e : Expr) : MetaM (Array Expr) := do
  return (← (visit e).run ({}, #[])).2.2
where
  visit (e : Expr) : StateT (Std.HashSet Expr × Array Expr) MetaM Unit := do
    if (← get).1.contains e then return
    modify fun (seen, found) => (seen.insert e, found)
    match e with
    | .forallE _ type body _ | .lam _ type body _ => visit type; visit body
    | .letE _ _ value body _ => visit value; visit body
    | .mdata _ inner | .proj _ _ inner => visit inner
    | .app .. | .const .. =>
      if let .const name _ := e.getAppFn then
        if isInstanceCore (← getEnv) name || wasOriginallyTheorem (← getEnv) name then return
      else visit e.getAppFn
      modify fun (seen, found) => (seen, found.push e)
      e.getAppArgs.forM visit
    | _ => return

/-- Whether `e` is syntactically a constructor's application, or has the form `n + 1` that patterns use for one. -/
def isConstructorPattern (env : Environment) (e : Expr) : Bool :=
  (e.isAppOfArity ``HAdd.hAdd 6 && e.appArg!.nat?.isSome) || (e.getAppFn.constName?.bind env.find?).any (·.isCtor)

/-- The number of components of `type` in an anonymous constructor `⟨a, b, c⟩`. -/
partial def countComponents (type : Expr) : MetaM Nat := do
  match_expr ← whnfR type with
  | And _ right => return 1 + (← countComponents right)
  | Exists domain body => withLocalDeclD `x domain fun x => return 1 + (← countComponents (body.beta #[x]))
  | _ => return 1

/-- The target, under the empty name, and each hypothesis that is a proposition. -/
def getStatements (goal : MVarId) : MetaM (Array (String × Expr)) := do
  let mut all := #[("", ← instantiateMVars (← goal.getType))]
  for decl in ← getHypotheses do
    if (← isProp decl.type) && (← isClass? decl.type).isNone then
      all := all.push (← printUserName decl, ← instantiateMVars decl.type)
  return all

/-- Runs `act` on the first goal of the request's state, and adds its cost to the reply as `heartbeats`. -/
def withFirstGoal (act : Request → MVarId → MetaM Json) (request : Request) : IO Json := do
  let state ← request.getState
  let goal ← state.getFirstGoal
  request.withSearchCache (← request.getSearchState) fun withCache => do
  let (reply, heartbeats) ←
    withHeartbeats (state.run request.cancel (withCache (goal.withContext (act request goal))))
  return reply.setObjVal! "heartbeats" (toJson (heartbeats / 1000))

end LspProver
