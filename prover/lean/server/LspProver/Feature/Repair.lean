import LspProver.Breakage
import LspProver.Check

/-!
`repair.scan` finds the next command with an error. `repair.inspect` elaborates an edited version of that command, and
reports its errors, the structure of its proofs and their dependencies. `repair.findBreakage` is like
`buffer.findBreakage`. Spans are in bytes. All use their own checkpoints, because a buffer ends at its last
hole and may defer proofs.
-/
open Lean Meta Elab

namespace LspProver.Feature.Repair

private structure ScannedCommand where
  before : Checkpoint
  after : Checkpoint
  /-- The parser has read no byte at or after this offset. -/
  lookaheadEnd : Nat
  hasErrors : Bool
  isTerminal : Bool

/-- The text of a buffer's last scan, and the commands that it elaborated. -/
private structure Scan where
  bytes : ByteArray := .empty
  history : Array ScannedCommand := #[]
  deriving TypeName

private def getLastScan (opened : OpenBuffer) : BaseIO Scan :=
  return (((← opened.featureStates.get).find? ``Scan).bind (·.get? Scan)).getD {}

/-- The offset after the first whitespace at or after `offset`. -/
private def getTokenEnd (bytes : ByteArray) (offset : Nat) : Nat :=
  (bytes.findIdx? (· ≤ 32) offset).getD bytes.size + 1

/-- The file's declarations in `state`, and the open namespaces. -/
private def describeScope (state : Command.State) : Json :=
  let scope := state.scopes.head!
  let declared := state.env.constants.foldStage2 (s := #[]) fun all name _ =>
    let name := privateToUserName name
    if name.isInternalDetail then all else all.push (toString name)
  let opened := scope.openDecls.filterMap fun | .simple name _ => some (toString name) | _ => none
  json% {
    declaredNames: $declared, openNamespaces: $opened, "namespace": $(scope.currNamespace.components.map toString) }

/-- The first command with an error that ends after `from` and starts no later than `until`. -/
private def scanCommands (request : Request) : IO Json := do
  let input ← request.getInput
  let bytes := input.fileMap.source.toUTF8
  let (first, stop) := (← request.get Nat "from", ← request.get Nat "until")
  let opened ← request.getOpenBuffer
  let { bytes := old, history } ← getLastScan opened
  let saveScan history : IO Unit := opened.featureStates.modify (·.insert ``Scan (.mk ({ bytes, history } : Scan)))
  let prefixLength := getCommonPrefixLength old bytes
  let history := history.takeWhile (·.lookaheadEnd ≤ prefixLength)
  saveScan history
  let isMatch (scanned : ScannedCommand) : Bool := scanned.hasErrors && first < scanned.after.parser.pos.byteIdx
  let visit (history : Array ScannedCommand) (before : Checkpoint) (parsed : ParsedCommand) :
      IO (Array ScannedCommand × Option Checkpoint) := do
    if before.parser.pos.byteIdx > stop then return (history, none)
    request.emit (json% { "at": $(before.parser.pos.byteIdx) })
    let command ← before.elaborate input parsed (info := false) request.cancel
    let scanned : ScannedCommand := {
      before, after := command.after, lookaheadEnd := getTokenEnd bytes parsed.parser.pos.byteIdx
      hasErrors := command.messages.hasErrors, isTerminal := Parser.isTerminalCommand parsed.stx }
    let history := history.push scanned
    saveScan history
    return (history, if isMatch scanned then none else some scanned.after)
  let start := (history.back?.map (·.after)).getD (← getInitialCheckpoint opened.initialState input)
  let history ← if history.any (fun scanned => isMatch scanned || scanned.isTerminal) then pure history
    else foldCommands input start history visit
  let some scanned := history.find? (fun scanned => isMatch scanned && scanned.before.parser.pos.byteIdx ≤ stop)
    | return json% {}
  return (describeScope scanned.before.state).setObjVal! "start" (toJson scanned.before.parser.pos.byteIdx)

private def getCanonicalSpan? (stx : Syntax) : Option Span := getSpan? stx (canonicalOnly := true)

private def isCovered (spans : Array Span) (inner : Span) : Bool := spans.any (·.includes inner)

/-- Each declaration's body, and whether it is a theorem's. -/
private partial def getBodySpans (stx : Syntax) (inTheorem := false) : Array (Span × Bool) :=
  if stx.isQuot || stx.isOfKind ``Lean.guardMsgsCmd then #[]
  else if [``Parser.Command.declValSimple, ``Parser.Command.declValEqns, ``Parser.Command.whereStructInst].contains
      stx.getKind then
    (getCanonicalSpan? stx).toArray.map (·, inTheorem)
  else stx.getArgs.flatMap (getBodySpans · (isTheoremNode stx))

private def provesProposition (context : ContextInfo) : Info → IO Bool
  | .ofTermInfo { lctx, expectedType? := some type, .. }
  | .ofPartialTermInfo { lctx, expectedType? := some type, .. } => context.runMetaM lctx (isProp type)
  | .ofTacticInfo { mctxBefore, goalsBefore := goals@(_ :: _), .. } =>
    { context with mctx := mctxBefore }.runMetaM {} <|
      goals.allM fun (goal : MVarId) => goal.withContext do isProp (← goal.getType)
  | _ => pure false

/-- The text that a repair may change: a theorem's body, and the proofs in any other body. -/
private def getProofSpans (stx : Syntax) (command : ElaboratedCommand) : IO (Array Span) := do
  let (theorems, others) := (getBodySpans stx).partition (·.2)
  let others := others.map (·.1)
  let mut found := theorems.map (·.1)
  for tree in if others.isEmpty then #[] else command.trees do
    found ← tree.foldInfoM (init := found) fun context info found => do
      let some span := (getCanonicalSpan? info.stx).filter fun span => isCovered others span && !isCovered found span
        | return found
      return if (← (provesProposition context info).toBaseIO) matches .ok true then found.push span else found
  return found

private structure Outline where
  /-- The steps of each block of tactics. -/
  blocks : Array (Array Span) := #[]
  /-- The terms and tactics that `sorry` could replace. -/
  syntaxNodes : Array Span := #[]
  /-- The entries in the lists of `simp`, `rw` and `grind`. -/
  arguments : Array Span := #[]
  /-- Identifiers that name a declaration, and the others. -/
  globalIdentifiers : Array Span := #[]
  localIdentifiers : Array Span := #[]
  comments : Array Span := #[]
  deriving ToJson

private partial def collectOutline (proofs : Array Span) (isReplaceable isGlobal : Name → Bool) (stx : Syntax)
    (isFunction := false) : StateM Outline Unit := do
  if stx.isOfKind choiceKind then return ← collectOutline proofs isReplaceable isGlobal stx[0] isFunction
  if let some (.original (trailing := whitespace) ..) := if stx.isAtom || stx.isIdent then stx.getInfo? else none then
    let comment := whitespace.trim
    unless comment.isEmpty do
      modify fun state =>
        { state with comments := state.comments.push (comment.startPos.byteIdx, comment.stopPos.byteIdx) }
  if let some span := (getCanonicalSpan? stx).filter (isCovered proofs) then
    let kind := stx.getKind
    let steps := (getBlockTactics stx).filterMap getCanonicalSpan?
    unless steps.isEmpty do modify fun state => { state with blocks := state.blocks.push steps }
    if [``Parser.Tactic.simpLemma, ``Parser.Tactic.rwRule, `Lean.Parser.Tactic.grindParam].contains kind then
      modify fun state => { state with arguments := state.arguments.push span }
    if !isFunction && (stx.isIdent || isReplaceable kind) then
      modify fun state => { state with syntaxNodes := state.syntaxNodes.push span }
    if stx.isIdent && span.1 < span.2 then
      modify fun state =>
        if isGlobal stx.getId then { state with globalIdentifiers := state.globalIdentifiers.push span }
        else { state with localIdentifiers := state.localIdentifiers.push span }
  for arg in stx.getArgs, index in [0:stx.getNumArgs] do
    collectOutline proofs isReplaceable isGlobal arg (stx.isOfKind ``Parser.Term.app && index == 0)

/--
The command's unproved dependencies, excluding those of declarations whose last name component is in `allowedNames`.
An `example` declares nothing, so its terms come from the info trees, within the spans `proofs`.
-/
private def describeDependencies (before : Checkpoint) (command : ElaboratedCommand) (declared : Array ConstantInfo)
    (proofs : Array Span) (allowedNames : Array String) (cancel : IO.CancelToken) : IO Json := do
  let base ← BaseEnvironment.new before.state.env
  let isAllowed (name : Name) := (getUserFacingName name).components.getLast?.any (allowedNames.contains <| toString ·)
  let getDependencies (term type : Expr) : MetaM Dependencies := do
    let checksStubs ← pure (!command.messages.hasErrors && !term.hasExprMVar) <&&> isProp type
    return (← base.getProofDependencies term type checksStubs isAllowed).1
  let all ← if declared.isEmpty then
      let isProof (info : Info) :=
        (info matches .ofTermInfo _ | .ofTacticInfo _) && (getCanonicalSpan? info.stx).any (isCovered proofs)
      (findOutermostNodes isProof command.trees).filterMapM fun node => do
        -- A term with an error may have no type.
        try Except.toOption <$> (withElaboratedProof node node getDependencies).run
        catch error => if command.messages.hasErrors then pure none else throw error
    else
      let state ← ProofState.ofCommandState command.after.state
      state.run cancel <| declared.filterMapM fun info =>
        (info.value? (allowOpaque := true)).mapM (getDependencies · info.type)
  return json% {
    unprovedDependencies: $(all.toList.flatMap (·.getUnprovedNames)), hasSorryTerm: $(all.any (!·.sorries.isEmpty)) }

/-- With a `baseline`, it elaborates `text` with `edits`, and also reports the `comparison`. -/
private def inspectCommand (request : Request) : IO Json := do
  let edits ← request.get (Array Edit) "edits"
  let input := applyEdits edits (← request.getInput)
  let start ← request.get Nat "start"
  let some scanned := (← getLastScan (← request.getOpenBuffer)).history.find? (·.before.parser.pos.byteIdx == start)
    | return errorReply "command" s!"No scanned command starts at offset {start}"
  let before := scanned.before
  let parsed := before.parse input
  let command ← before.elaborate input parsed (info := true) request.cancel
  let env := command.after.state.env.setExporting false
  let scope := before.state.scopes.head!
  let name := ((findDeclarationId? parsed.stx).map (·[0].getId)).getD .anonymous
  let isGlobal (id : Name) :=
    !(ResolveName.resolveGlobalName env scope.opts (scope.currNamespace ++ name.getPrefix) scope.openDecls id).isEmpty
  let categories := [`term, `tactic].filterMap (Parser.parserExtension.getState env).categories.find?
  let proofs ← if parsed.messages.hasErrors then pure #[] else getProofSpans parsed.stx command
  let (_, outline) :=
    (collectOutline proofs (fun kind => categories.any (·.kinds.contains kind)) isGlobal parsed.stx).run {}
  let describeMessages (severity : MessageSeverity) : IO (Array Json) :=
    (command.messages.toArray.filter (·.severity == severity)).mapM fun message =>
      return json% { span: $(getMessageSpan input message), text: $(← message.data.toString) }
  let declared := getNewConstants before.state.env env
  let baseline : Baseline := {
    «end» := parsed.parser.pos.byteIdx, errors := ← getDiagnostics input command.messages .error
    signatures := getSignatures before.state.env env }
  let inserted := (edits.map (·.getProofSpan edits)).filter fun span => span.1 < span.2
  -- Lean reports an unused argument or a deprecated name at its start, which an edit may leave.
  let enclosing := (outline.arguments ++ outline.globalIdentifiers).filter fun outer =>
    inserted.any (Span.includes outer)
  let warningSpans : Array Span := inserted ++ enclosing.map fun (span : Span) => (span.1, span.1 + 1)
  let comparison? ←
    (← request.get? Baseline "baseline").mapM (·.compare edits warningSpans.toList input before parsed command)
  let allowedNames ← request.get (Array String) "allowedNames"
  let dependencies ← describeDependencies before command declared proofs allowedNames request.cancel
  return (toJson outline).mergeObj <| dependencies.mergeObj <| json% {
    name: $(if name.isAnonymous then "" else toString name), "end": $(parsed.parser.pos.byteIdx),
    isParsed: $(!parsed.messages.hasErrors), proofs: $proofs, baseline: $baseline, comparison: $comparison?,
    errors: $(← describeMessages .error), warnings: $(← describeMessages .warning) }

/-- Starts at the last scanned command that starts by the first of `edits`. The last scan must have been of `text`. -/
private def findBreakage (request : Request) : IO Json := do
  let (input, opened) := (← request.getInput, ← request.getOpenBuffer)
  let edits ← request.get (Array Edit) "edits"
  let scanned? := (← getLastScan opened).history.findRev? fun scanned =>
    edits.all (scanned.before.parser.pos.byteIdx ≤ ·.start)
  let start ← (scanned?.map (·.before)).getDM (getInitialCheckpoint opened.initialState input)
  findBreakageFrom request input start edits (skipsFailing := true)

def commands : Commands :=
  [("repair.scan", scanCommands), ("repair.inspect", inspectCommand), ("repair.findBreakage", findBreakage)]

end LspProver.Feature.Repair
