import LspProver.Comparison

/-!
`buffer.check`: elaborates the buffer's commands with edits applied, and validates the result. `repair.inspect` compares
an edited command with its original, and gets its dependencies, by the same functions.
-/
open Lean Meta Elab

namespace LspProver

private structure CheckResult where
  /-- Unproved declarations, axioms, and section variables that become parameters. -/
  unprovedDependencies : List String := []
  warningCount : Nat := 0
  /-- Whether an edit changes something that later commands can unfold or use, and not only a theorem's proof. -/
  affectsLaterCommands : Bool := false
  deriving ToJson

private abbrev CheckM := StateT CheckResult (ExceptT String IO)

private def recordDependencies (names : List String) : CheckM Unit :=
  modify fun result => { result with unprovedDependencies := (result.unprovedDependencies ++ names).eraseDups }

/-- Runs `act` on the proof that the info nodes from `first` to `last` built, and its type, in their local context. -/
def withElaboratedProof (first last : InfoNode) (act : Expr → Expr → MetaM α) : ExceptT String IO α := do
  let (mctx, lctx, proof) ← match first.info, last.info with
    | .ofTermInfo info, _ => pure (first.context.mctx, info.lctx, info.expr)
    | .ofTacticInfo start, .ofTacticInfo stop =>
      let some goal := start.goalsBefore.find? (!start.mctxBefore.eAssignment.contains ·)
        | throw "there is no goal at the hole"
      pure (stop.mctxAfter, (stop.mctxAfter.getDecl goal).lctx, Expr.mvar goal)
    | _, _ => throw "the proof was not elaborated"
  liftM (m := IO) <| first.context.runMetaM lctx do
    let (proof, type) ← withMCtx mctx do
      return (← instantiateMVars proof, ← instantiateMVars (← inferType proof))
    -- The rest of the declaration may assign a metavariable of the statement.
    withLCtx' (← instantiateLCtxMVars lctx) do act (← instantiateMVars proof) (← instantiateMVars type)

/--
The dependencies of `proof` beyond those of its statement, and those of the statement. The first exclude those of a
cited declaration that `isAllowed`. With `checksStubs`, they include each stub whose definition the proof relies on.
-/
def BaseEnvironment.getProofDependencies (base : BaseEnvironment) (proof type : Expr) (checksStubs := true)
    (isAllowed : Name → Bool := fun _ => false) : MetaM (Dependencies × Dependencies) := do
  let statement ← base.getStatementDependencies (← getLCtx) type
  let dependencies ← base.getDependencies (← getPartialTerms proof)
  let allowed ← base.getDependencies ((dependencies.cited.filter isAllowed).map (.const · []))
  let dependencies := dependencies.subtract allowed
  unless checksStubs do return (dependencies.subtract statement, statement)
  return (← dependencies.subtractAndCheckStubs statement proof type, statement)

/-- What the check of a proof needs to know about its command. -/
private structure EnclosingCommand where
  base : BaseEnvironment
  /-- The environment with the command's declarations. -/
  env : Environment
  /-- Lean then checks no recursion, and may never reach the kernel. -/
  hasErrors : Bool
  skipsKernel : Bool
  hasTerminationProof : Bool

/--
The unproved dependencies that `proof` gets from the declarations of its own command, which are local variables in it:
another one of a `mutual` block, `let rec` or `where`, or the `parent` itself, whose `decreasing_by` gets a new goal.
-/
private def getRecursionDependencies (command : EnclosingCommand) (parent : Option Name) (proof type : Expr) :
    MetaM NameSet := do
  let lctx ← getLCtx
  let mut unproved : NameSet := {}
  for (fvar, name) in lctx.auxDeclToFullName.toList do
    if !proof.containsFVar fvar || (getStatementTerms lctx type).any (·.containsFVar fvar) then continue
    if parent == some name && !command.hasTerminationProof then continue
    let dependencies ← withEnv command.env (command.base.getDependencies #[.const name []])
    unproved := unproved ++ dependencies.unproved
    unless dependencies.sorries.isEmpty do unproved := unproved.insert name
  return unproved

/--
Checks the proof built by one execution of the inserted text, given its `first` and `last` info nodes. Returns whether
its goal contains a `sorry`.
-/
private def checkProof (command : EnclosingCommand) (first last : InfoNode) (isPartial : Bool) : CheckM Bool := do
  let result : Except String (List String × Bool) ← withElaboratedProof first last fun proof type => do
    let lctx ← getLCtx
    -- The statement may mention a goal that a later step proves, such as the bound of an index.
    let pending ← (getStatementTerms lctx type).flatMapM getMVarsNoDelayed
    unless (← getMVarsNoDelayed proof).all pending.contains do return .error "the proof leaves a metavariable"
    let (dependencies, statement) ← command.base.getProofDependencies proof type
    unless isPartial || dependencies.sorries.isEmpty do return .error "the proof contains `sorry`"
    if command.hasErrors && proof.hasAnyFVar fun fvar => (lctx.find? fvar).any (·.isAuxDecl) then
      return .error "the proof is recursive, in a declaration with errors"
    if command.hasErrors || command.skipsKernel then
      pending.toList.eraseDups.forM (·.admit)
      let term := mkExpectedPropHint (← command.base.inlineNewConstants (← instantiateMVars proof)) type
      if let .error _ := Kernel.check (← getEnv) (← instantiateLCtxMVars lctx) (← instantiateMVars term) then
        return .error "the kernel rejects the proof"
    let recursion : Dependencies :=
      { unproved := ← getRecursionDependencies command first.context.parentDecl? proof type }
    let names := dependencies.getUnprovedNames ++ (recursion.subtract statement).getUnprovedNames
    return .ok (names, !statement.sorries.isEmpty)
  let (names, hasLocalSorry) ← ofExcept result
  recordDependencies names
  return hasLocalSorry

/--
Checks each execution of the text that was inserted at `span`. There is one per goal of the hole. Returns whether one of
those goals contains a `sorry`.
-/
private def checkEdit (command : EnclosingCommand) (trees : Array InfoTree) (edit : Edit) (span : Span) :
    CheckM Bool := do
  let nodes := findOutermostNodes (trees := trees) fun info =>
    (info matches .ofTacticInfo _ | .ofTermInfo _) && !info.stx.isOfKind nullKind && !info.stx.isAtom &&
      (getSpan? info.stx).any span.includes
  let startsAt (offset : Nat) (node : InfoNode) := (getSpan? node.info.stx).any (·.1 == offset)
  -- Parentheses around a term leave no node of their own.
  let isParenthesized := edit.text.startsWith "(" && !nodes.any (startsAt span.1)
  let (start, stop) : Span := if isParenthesized then (span.1 + 1, span.2 - 1) else span
  let mut first? := none
  let mut results : Array Bool := #[]
  for node in nodes do
    -- `repeat` ends with a run that has no goal.
    let hasGoal := match node.info with
      | .ofTacticInfo info => info.goalsBefore.any (!info.mctxBefore.eAssignment.contains ·)
      | _ => true
    if first?.isNone && hasGoal && startsAt start node then first? := some node
    if let (some first, true) := (first?, (getSpan? node.info.stx).any (·.2 == stop)) then
      results := results.push (← checkProof command first node edit.unfinished)
      first? := none
  if results.isEmpty || first?.isSome then throw "the inserted text does not parse as one proof at this position"
  return results.contains true

/-- Whether later commands can unfold or use what an edit to the command of `step` changes. -/
private def isVisibleLater (step : LoadedCommand) (after : Environment) : Bool :=
  containsKind step.stx ``Parser.Command.variable ||
    (getUserDeclarations step.before.state.env step.after.state.env).any fun info =>
      !info.isTheorem || isDefinitionalTheorem (after.setExporting false) info.name

/-- Compares `command`, the result of applying `commandEdits` (its subset of `edits`), with the original `step`. -/
private def checkCommand (input : Parser.InputContext) (edits : Array Edit) (commandEdits : List Edit)
    (step : LoadedCommand) (before : Checkpoint) (parsed : ParsedCommand) (command : ElaboratedCommand)
    (maxHeartbeatPercent : Nat) (cancel : IO.CancelToken) : CheckM Unit := do
  let getSpan (edit : Edit) := edit.getProofSpan edits
  let signatures := if commandEdits.isEmpty then #[] else getSignatures step.before.state.env step.after.state.env
  let baseline : Baseline := { «end» := step.after.parser.pos.byteIdx, errors := step.errors, signatures }
  let comparison ← baseline.compare edits (commandEdits.map getSpan) input before parsed command
  unless comparison.hasSameEnd do throw "the edit changes where the command ends"
  let errors ← getDiagnostics input command.messages .error
  if let some index := comparison.newErrors[0]? then throw errors[index]!.2
  if commandEdits.isEmpty then return
  for edit in commandEdits do
    if let some (_, line) := errors.find? ((getSpan edit).contains ·.1) then throw line
  let enclosing : EnclosingCommand := {
    base := { ← BaseEnvironment.new before.state.env with verifyToken := cancel }
    env := command.getEnvironment before, hasErrors := comparison.hasErrors
    skipsKernel :=
      before.state.scopes.head!.opts.getBool skipKernelOption || (parsed.stx.find? (·.getId == skipKernelOption)).isSome
    hasTerminationProof := containsKind parsed.stx ``Parser.Termination.decreasingBy }
  let checkAll (enclosing : EnclosingCommand) (trees : Array InfoTree) : CheckM (List Bool) :=
    commandEdits.mapM fun edit => checkEdit enclosing trees edit (getSpan edit)
  if (← checkAll enclosing command.trees).contains true then
    let command ← (before.modifyOptions (·.setBool opaqueStubs true)).elaborate input parsed (info := true) cancel
    if (← ((checkAll { enclosing with hasErrors := false } command.trees).run {}).run) matches .error _ then
      recordDependencies ["sorry for data"]
  if let some name := comparison.missingNames[0]? then throw s!"`{name}` is no longer declared"
  if let some name := comparison.levelChanges[0]? then throw s!"the universe levels of `{name}` change"
  recordDependencies comparison.addedVariables
  modify fun result => { result with
    warningCount := result.warningCount + comparison.warningCount
    affectsLaterCommands :=
      result.affectsLaterCommands || comparison.hasChangedSignature || isVisibleLater step command.after.state.env }
  -- A proof near the limit is likely to exceed it in the next Lean release.
  let limit := (step.holes.map (·.maxHeartbeats)).foldl max 0
  if limit != 0 && command.heartbeats > step.heartbeats + commandEdits.length * limit * maxHeartbeatPercent / 100 then
    throw s!"the proof uses more than {maxHeartbeatPercent}% of the heartbeat limit"

/-- Elaborates the declarations of `insertion` in the state `before`. They must have no error and no warning. -/
private def checkInsertion (input : Parser.InputContext) (before : Checkpoint) (cancel : IO.CancelToken)
    (insertion : Edit) : CheckM Checkpoint :=
  let start := { before with parser.pos := ⟨insertion.start⟩ }
  foldCommands input start start fun _ before parsed => do
    if before.parser.pos.byteIdx ≥ insertion.start + insertion.text.utf8ByteSize then return (before, none)
    let command ← before.elaborate input parsed (info := true) cancel
    for severity in [MessageSeverity.error, .warning] do
      if let some (_, line) := (← getDiagnostics input command.messages severity)[0]? then throw line
    return (command.after, some command.after)

/-- `fills` replace holes. `insertion?` adds declarations directly above the command of the first. -/
private def checkEdits (buffer : Buffer) (insertion? : Option Edit) (fills : Array Edit) (maxHeartbeatPercent : Nat)
    (cancel : IO.CancelToken) : CheckM Unit := do
  let some firstFill := fills[0]? | return
  let edits := insertion?.toArray ++ fills
  let input := applyEdits edits buffer.input
  let qualifiers := Qualifiers.of input.fileMap.source
  let outOfRange := "the edit is past the loaded commands"
  let steps := buffer.steps.toList.dropWhile (·.after.parser.pos.byteIdx < firstFill.end)
  let firstStep :: _ := steps | throw outOfRange
  let visit (pending : List Edit × List LoadedCommand) (before : Checkpoint) (parsed : ParsedCommand) :
      CheckM ((List Edit × List LoadedCommand) × Option Checkpoint) := do
    let step :: laterSteps := pending.2 | throw outOfRange
    let (commandEdits, laterEdits) := pending.1.span (·.end ≤ step.after.parser.pos.byteIdx)
    let command ← if commandEdits.isEmpty then (·.1) <$> before.deferProof input parsed qualifiers cancel
      else before.elaborate input parsed (info := true) cancel
    checkCommand input edits commandEdits step before parsed command maxHeartbeatPercent cancel
    return ((laterEdits, laterSteps), if laterEdits.isEmpty then none else some command.after)
  let start := (← insertion?.mapM (checkInsertion input firstStep.before cancel)).getD firstStep.before
  let pending ← foldCommands input start (fills.toList, steps) visit
  unless pending.1.isEmpty do throw outOfRange

private def checkBuffer (request : Request) (buffer : Buffer) : IO Json := do
  let check := checkEdits buffer (← request.get? Edit "insertion") (← request.get (Array Edit) "edits")
    (← request.get Nat "maxHeartbeatPercent") request.cancel
  match ← (check.run {}).run with
  | .ok (_, result) => return toJson result
  | .error reason => return json% { rejected: $reason }

def Check.commands : Commands := [("buffer.check", withBuffer checkBuffer)]

end LspProver
