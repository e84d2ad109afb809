import LspProver.Composition.Index

/-! Proofs that are built from rules, and their text. No proof term is built: the client runs the text. -/
open Lean Meta

namespace LspProver.Composition

/-- One proof, as a term and as a sequence of tactics. -/
structure Text where
  term : String
  tactics : List String
  deriving Inhabited

def Text.ofTerm (term : String) : Text := { term, tactics := [if term == "rfl" then term else s!"exact {term}"] }

def Text.ofTactics (tactics : List String) : Text := { term := s!"by {"; ".intercalate tactics}", tactics }

structure Proof where
  /-- Runs once all metavariables have had the chance to be assigned. -/
  validate : MetaM Bool := pure true
  /-- With `true`, it writes the arguments that Lean can usually infer. -/
  print : Bool → MetaM Text
  deriving Inhabited

def Proof.ofText (text : Text) : Proof := { print := fun _ => pure text }

/-- A copy that is independent of the current contexts. -/
def Proof.detach (proof : Proof) : MetaM Proof := do
  let (mctx, lctx, instances) := (← getMCtx, ← getLCtx, ← getLocalInstances)
  return { print := fun isExplicit => withMCtx mctx <| withLCtx lctx instances (proof.print isExplicit) }

private def printValue (value : Expr) : MetaM String := do
  let text := (← ppExpr (← instantiateMVars value)).pretty 1000
  return if text.toList.any ['⋯', '✝', '\n', '?'].contains then "_" else parenthesize text

/-- The proofs of a rule's premises, by their metavariables. -/
abbrev Premises := List (Expr × Proof)

/-- With `namesImplicit`, the implicit arguments that are neither types nor instances are given by name. -/
private def printArguments (rule : Rule) (premises : Premises) (isExplicit : Bool) (namesImplicit := false) :
    MetaM (Array (Option String)) :=
  (rule.args.zip rule.binders).mapM fun (arg, binder) => do
    if let some proof := premises.lookup arg then return parenthesize (← proof.print isExplicit).term
    let isValue ← not <$> (isProof arg <||> isTypeFormer arg)
    if binder.isExplicit then
      some <$> if isValue && (isExplicit || namesImplicit) then printValue arg else printArgument arg
    else if namesImplicit && isValue && !binder.isInstImplicit then
      return s!"({(← arg.mvarId!.getDecl).userName.eraseMacroScopes} := {← printValue arg})"
    else return none

private def validateRule (rule : Rule) (premises : Premises) : MetaM Bool :=
  rule.instantiate <&&> premises.allM (·.2.validate) <&&> rule.instantiate <&&> (·.isSome) <$> rule.schema.getSpelling?
    <&&> rule.args.allM fun arg => return (premises.lookup arg).isSome || !(← instantiateMVars arg).hasExprMVar

def Proof.ofRule (rule : Rule) (premises : Premises) : Proof where
  validate := validateRule rule premises
  print isExplicit := return .ofTerm (← rule.schema.print (← printArguments rule premises isExplicit))

/-- `rule` is the only constructor of a type with `parameterCount` parameters. -/
def Proof.ofTuple (rule : Rule) (parameterCount : Nat) (premises : Premises) : Proof where
  validate := validateRule rule premises
  print isExplicit := do
    let fields := (((← printArguments rule premises isExplicit).extract parameterCount).filterMap id).toList
    let fields := fields.mapIdx fun index field =>
      let isRedundant := (field.startsWith "(" && field.endsWith ")") ||
        (field.startsWith "⟨" && index + 1 == fields.length && field.contains ',')
      if isRedundant then ((field.drop 1).dropEnd 1).copy else field
    return .ofTerm s!"⟨{", ".intercalate fields}⟩"

/-- `rest` proves `result`, the rewritten goal. With `isFirst`, `rw` finds that instance of the rule by itself. -/
def Proof.ofRewrite (rule : Rule) (isReversed isFirst : Bool) (premises : Premises) (motive result : Expr)
    (rest : Proof) : Proof where
  validate := validateRule rule premises <&&> rest.validate <&&> isTypeCorrect motive
  print isExplicit := do
    let args ← printArguments rule premises isExplicit (namesImplicit := !isFirst)
    let args := if rule.schema.projections.isEmpty then args.popWhile (·.all (· == "_")) else args
    let step := (if isReversed then "← " else "") ++ (← rule.schema.print args)
    -- `rw` closes such a goal itself.
    let isReflexive ← match ← instantiateMVars result with
      | .app (.app _ left) right => withReducible (isDefEqGuarded left right)
      | _ => pure false
    let remaining := (← rest.print isExplicit).tactics
    return .ofTactics <| match if isReflexive then [] else remaining with
      | [] => [s!"rw [{step}]"]
      | next :: later =>
        if next.startsWith "rw [" then s!"rw [{step}, {next.drop 4}" :: later else s!"rw [{step}]" :: next :: later

/-- What one binder introduces: a variable, or the components of an existential statement. -/
structure Pattern where
  names : Array String
  binder : BinderInfo

/-- A name that `body` does not use becomes `_`, for the sake of the linter. -/
def Proof.ofIntroduction (patterns : Array Pattern) (lctx : LocalContext) (instances : LocalInstances) (body : Proof) :
    Proof where
  validate := withLCtx lctx instances body.validate
  print isExplicit := do
    let body ← withLCtx lctx instances (body.print isExplicit)
    let words := (body.term.split (!isIdRest ·)).toList.map (·.copy)
    let printPattern (pattern : Pattern) : String :=
      match pattern.names.toList.map fun name => if words.contains name then name else "_" with
      | [name] => name
      | names => s!"⟨{", ".intercalate names}⟩"
    let binders := patterns.toList.map fun pattern =>
      if pattern.binder.isImplicit then "{" ++ printPattern pattern ++ "}" else printPattern pattern
    let join (keyword : String) (names : List String) (rest : String) (separator : String) : String :=
      let start := " ".intercalate (keyword :: names)
      if rest.startsWith s!"{keyword} " then start ++ rest.drop keyword.length else start ++ separator ++ rest
    return {
      term := join "fun" binders body.term " => "
      tactics := (join "intro" (patterns.toList.map printPattern) ("\n".intercalate body.tactics) "\n").splitOn "\n" }

end LspProver.Composition
