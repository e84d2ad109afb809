import LspProver.Buffer

/-! `buffer.trace`: each tactic in a file's complete proofs, with its goal and the lemmas that it references. -/
open Lean Meta Elab

namespace LspProver.Feature.Trace

/-- The tactics in the blocks of `stx`, excluding those that only select a goal. -/
private def findSourceTactics (stx : Syntax) : Array Syntax :=
  ((collectSyntax (getBlockIndex? · |>.isSome) stx).flatMap getBlockTactics).filter (!isFocusingTactic ·)

private def mkRecord? (input : Parser.InputContext) (references : Array (Syntax.Range × Name)) (context : ContextInfo)
    (info : TacticInfo) : IO (Option Json) := do
  let (some range, some text) := (info.stx.getRange?, info.stx.getSubstring? false false) | return none
  let goal :: _ := info.goalsBefore | return none
  -- Lean also keeps the tactics that failed under `first` or `try`.
  if info.mctxBefore.eAssignment.contains goal || !info.mctxAfter.eAssignment.contains goal then return none
  let position := input.fileMap.toPosition range.start
  let premises := (references.filter (range.includes ·.1)).toList.map (toString <| privateToUserName ·.2)
  let printed ← { context with mctx := info.mctxBefore }.runMetaM {} (goalToJson goal)
  return json% {
    declaration: $(context.parentDecl?.map (toString <| privateToUserName ·)), line: $(position.line),
    column: $(position.column), goal: $printed, tactic: $(text.toString), premises: $(premises.eraseDups) }

private def getRecords (input : Parser.InputContext) (stx : Syntax) (command : ElaboratedCommand) :
    IO (Array Json) := do
  let infos := command.trees.foldl (init := #[]) <| InfoTree.foldInfo fun context info all => all.push (context, info)
  let env := command.after.state.env.setExporting false
  let references := infos.filterMap fun (_, info) => do
    let .ofTermInfo term := info | none
    let name ← term.expr.getAppFn.constName?
    guard (term.stx.isIdent && (wasOriginallyTheorem env name || (env.find? name).any (·.isDefinition)))
    return (← term.stx.getRange? (canonicalOnly := true), name)
  let sourceRanges :=
    Std.HashSet.ofArray <| (findSourceTactics stx).filterMap fun tactic => (tactic.getKind, ·) <$> tactic.getRange?
  let mut seen : Std.HashSet (Nat × Name) := {}
  let mut found := #[]
  for (context, info) in infos do
    let .ofTacticInfo info := info | continue
    let (some range, some goal) := (info.stx.getRange?, info.goalsBefore.head?) | continue
    -- A macro's expansion has the source range of its call.
    if sourceRanges.contains (info.stx.getKind, range) && !seen.contains (range.start.byteIdx, goal.name) then
      seen := seen.insert (range.start.byteIdx, goal.name)
      found := found ++ (← mkRecord? input references context info).toArray
  return found

/-- Sends one partial response with each command's records. Requires a prior `buffer.open`. -/
private def traceFile (request : Request) : IO Json := do
  let input ← request.getInput
  let visit (errorCount : Nat) (before : Checkpoint) (parsed : ParsedCommand) : IO (Nat × Option Checkpoint) := do
    if Parser.isTerminalCommand parsed.stx then return (errorCount, none)
    let isTraced := (findHoleSyntax parsed.stx).isEmpty && !(findSourceTactics parsed.stx).isEmpty
    let command ← before.elaborate input parsed isTraced request.cancel
    if command.messages.hasErrors then return (errorCount + 1, some command.after)
    if isTraced then request.emit (json% { records: $(← getRecords input parsed.stx command) })
    return (errorCount, some command.after)
  let errorCount ← foldCommands input (← getInitialCheckpoint (← request.getOpenBuffer).initialState input) 0 visit
  return json% { failedCommandCount: $errorCount }

def commands : Commands := [("buffer.trace", traceFile)]

end LspProver.Feature.Trace
