import LspProver.SideEffects

/-!
Lean's own server already runs the user's commands, so a buffer must not repeat their side effects. A command that
cannot change the environment is skipped. One that can is run with its effects removed, or skipped if they cannot be
removed. The elaborators here take precedence over Lean's.
-/
open Lean Meta Elab Command

namespace LspProver

/-- Set in a buffer's options, and not for Pantograph's commands. -/
def skipEffects : Name := `lspProver.skipEffects

/-- Set with `skipEffects`: the depth of calls to which effects are removed. -/
def maxEffectDepth : Name := `lspProver.maxEffectDepth

/-- Replaces each effect of type `… → IO Unit` by a no-op. The result is `none` if another effect remains. -/
private def removeSideEffects (code : Expr) : MetaM (Option Expr) := do
  let env ← getEnv
  let ioUnit := mkApp (mkConst ``IO) (mkConst ``Unit)
  let mut code := code
  for _ in [0:(← getOptions).get maxEffectDepth 0] do
    unless ← hasSideEffect env code.getUsedConstants do return code
    code ← Core.transform code fun e => do
      let .const name levels := e | return .continue
      unless ← hasSideEffect env #[name] do return .done e
      let info ← getConstInfo name
      unless isEffectPrimitive env name do
        return .done (if info.isDefinition then info.instantiateValueLevelParams! levels else e)
      forallTelescope info.type fun parameters result => do
        unless result == ioUnit do return .done e
        return .done (← mkLambdaFVars parameters (← mkAppOptM ``pure #[mkConst ``IO, none, none, mkConst ``Unit.unit]))
  return none

/-- Applies `use` to the elaborated `term`, and restores the state. The result is `none` if `term` has an error. -/
private def withElaboratedTerm (term : Term) (use : Expr → TermElabM α) : CommandElabM (Option α) := do
  let saved ← get
  try
    runTermElabM fun _ => Term.withDeclName `_eval <| Term.withoutErrToSorry do
      some <$> use (← Term.elabTermAndSynthesize term none)
  catch _ => return none
  finally set saved

private def compileWithoutSideEffects (α : Type) (code : Expr) : MetaM (Option α) := do
  (← removeSideEffects code).mapM fun code => do
    try unsafe evalExpr α (← inferType code) code (safety := .unsafe) (checkMeta := false)
    catch _ => throwError "The code does not compile"

private inductive Handling : Type where
  | runUnchanged
  | skip
  | run (action : CommandElabM Unit)

/-- How to handle `action`; `none` if it is not in one of Lean's elaboration monads. -/
private def classifyAction (action : Term) : CommandElabM (Option Handling) := do
  let classify (monad : Name) (α : Type) (lift? : Option (α → CommandElabM Unit)) : CommandElabM (Option Handling) := do
    unless (← getEnv).contains monad do return none
    withElaboratedTerm (← `((discard ($action : $(mkCIdent monad) _) : $(mkCIdent monad) Unit))) fun code => do
      unless ← hasSideEffect (← getEnv) code.getUsedConstants do return .runUnchanged
      let some lift := lift? | return .skip
      try return ((← compileWithoutSideEffects α code).map (.run <| lift ·)).getD .skip catch _ => return .skip
  [classify ``CommandElabM _ (some id), classify ``TermElabM _ (some liftTermElabM), classify ``MetaM Unit none,
    classify ``CoreM Unit none].findSomeM? id

private def classifyCommand (stx : Syntax) : CommandElabM Handling := do
  if [``Parser.Command.eval, ``Parser.Command.evalBang].contains stx.getKind then
    unless (← getEnv).contains ``Core.State do return .skip
    if (← withElaboratedTerm (← `(($(⟨stx[1]⟩) : IO _))) pure).isSome then return .skip
    return (← classifyAction ⟨stx[1]⟩).getD .skip
  if [``Lean.runCmd, ``Lean.runElab, ``Lean.runMeta].contains stx.getKind then
    return (← classifyAction (← `(do $(⟨stx[1]⟩):doSeq))).getD .runUnchanged
  if [``Parser.Command.guardCmd, ``Lean.reduceCmd].contains stx.getKind then return .skip
  for entry in getForeignEntries (← getEnv) commandElabAttribute stx.getKind do
    if ← hasSideEffect (← getEnv) #[entry.declName] then
      let compiled ← withElaboratedTerm (mkCIdent ``Unit.unit) fun _ =>
        compileWithoutSideEffects CommandElab (mkConst entry.declName)
      return (compiled.join.map fun elaborator => .run (elaborator stx)).getD .skip
  return .runUnchanged

private def elabWithoutSideEffects : CommandElab := fun stx => do
  unless (← getOptions).getBool skipEffects do throwUnsupportedSyntax
  match ← classifyCommand stx with
  | .runUnchanged => throwUnsupportedSyntax
  | .skip => pure ()
  | .run action => action

private partial def getInnermostCommand (stx : Syntax) : Syntax :=
  if stx.isOfKind ``Parser.Command.in then getInnermostCommand stx[2] else stx

/--
A guard around a command that does not run cannot compare its output, and passes. The exception is a guard that
expects a message about `sorry`: it passes while the command's term depends on one, so that filling a hole breaks it.
-/
private def elabGuard : CommandElab := fun stx => do
  unless (← getOptions).getBool skipEffects do throwUnsupportedSyntax
  let command := getInnermostCommand stx.getArgs.back!
  let command := if command.isOfKind `lspProver.foreignCommand then command[0] else command
  match ← classifyCommand command with
  | .runUnchanged => throwUnsupportedSyntax
  | .run action => action
  | .skip =>
    unless (stx[0].reprint.getD "").contains "sorry" do return
    let usesSorry ← withElaboratedTerm ⟨command.getArgs.back!⟩ fun code =>
      code.getUsedConstants.anyM fun name => return (← collectAxioms name).contains ``sorryAx
    if usesSorry == some false && !(command.reprint.getD "").contains "sorry" then
      throwError "The command no longer depends on `sorry`, as `#guard_msgs` expects"

/-- Wraps each command whose elaborator is not the toolchain's and has a side effect, which no attribute overrides. -/
partial def wrapEffectfulCommands (env : Environment) (stx : Syntax) : BaseIO Syntax := do
  if stx.isOfKind ``Parser.Command.in || stx.isOfKind ``Lean.guardMsgsCmd then
    return stx.setArgs (← stx.getArgs.mapM (wrapEffectfulCommands env))
  let elaborators := (getForeignEntries env commandElabAttribute stx.getKind).map (·.declName)
  if elaborators.isEmpty || !(← hasSideEffect env elaborators.toArray) then return stx
  return mkNode `lspProver.foreignCommand #[stx]

initialize
  for kind in [``Parser.Command.eval, ``Parser.Command.evalBang, ``Parser.Command.guardCmd, ``Lean.reduceCmd,
      ``Lean.runCmd, ``Lean.runElab, ``Lean.runMeta] do
    commandElabAttribute.addBuiltin kind ``skipEffects elabWithoutSideEffects
  commandElabAttribute.addBuiltin ``Lean.guardMsgsCmd ``skipEffects elabGuard
  commandElabAttribute.addBuiltin `lspProver.foreignCommand ``skipEffects (elabWithoutSideEffects ·[0])

end LspProver
