import LspProver.Buffer

/-!
`profile.command` elaborates another version of one of the buffer's commands, and reports its heartbeats. With `steps`,
it also reports the goal and the heartbeats of each of those tactics. Spans are in bytes.
-/
open Lean Meta Elab

namespace LspProver.Feature.Profile

private def probeKind : SyntaxNodeKind := `LspProver.Feature.Profile.probe

private structure Measurement where
  heartbeats : Nat
  goalCountBefore : Nat
  goalCountAfter : Nat
  deriving TypeName, ToJson

/-- Runs the tactic `stx[0]`. Like `elabSorry`, it records its scope in the info tree, for `findHole`. -/
def evalProbe : Tactic.Tactic := fun stx => do
  pushInfoLeaf (.ofCustomInfo { stx, value := .mk (← Scope.current) })
  let goalCountBefore := (← Tactic.getUnsolvedGoals).length
  let heartbeats := (← withHeartbeats (Tactic.evalTactic stx[0])).2 / 1000
  let goalCountAfter := (← Tactic.getUnsolvedGoals).length
  pushInfoLeaf (.ofCustomInfo { stx, value := .mk ({ heartbeats, goalCountBefore, goalCountAfter } : Measurement) })

initialize Tactic.tacticElabAttribute.addBuiltin probeKind ``evalProbe evalProbe

private def getSpan (stx : Syntax) : Span := (getSpan? stx).getD (0, 0)

/-- Wraps each step of a tactic block that has one of `spans`. -/
private partial def insertProbes (spans : Array Span) (stx : Syntax) : Syntax :=
  if stx.isQuot then stx else
  let stx := stx.modifyArgs (·.map (insertProbes spans))
  let wrap (steps : Syntax) := steps.modifyArgs <| Array.mapIdx fun index step =>
    if index % 2 == 0 && spans.contains (getSpan step) then .node .none probeKind #[step] else step
  ((getBlockIndex? stx).map (stx.modifyArg · wrap)).getD stx

private def getMeasurements (trees : Array InfoTree) : Std.HashMap Span (List Measurement) :=
  trees.foldl (init := {}) fun all tree => tree.foldInfo (init := all) fun _ info all => Id.run do
    let .ofCustomInfo custom := info | return all
    let some measurement := custom.value.get? Measurement | return all
    return all.insert (getSpan custom.stx) (measurement :: all.getD (getSpan custom.stx) [])

/-- `text` must equal the buffer's up to `start`. A step that does not run exactly once is omitted. -/
private def profileCommand (request : Request) (buffer : Buffer) : IO Json := do
  let input := Parser.mkInputContext (← request.get String "text") buffer.input.fileName (normalizeLineEndings := false)
  let start ← request.get Nat "start"
  let spans ← request.get (Array Span) "steps"
  let some step := buffer.steps.find? (·.before.parser.pos.byteIdx == start)
    | return errorReply "command" s!"No loaded command starts at offset {start}"
  let parsed := step.before.parse input
  let parsed := { parsed with stx := insertProbes spans parsed.stx }
  -- The linters need the info trees, and a build runs them too.
  let command ← step.before.elaborate input parsed (info := true) request.cancel
  let measurements := getMeasurements command.trees
  let steps ← (collectSyntax (·.isOfKind probeKind) parsed.stx).filterMapM fun probe => do
    let some [measurement] := measurements[getSpan probe]? | return none
    let goals := (← findHole probe command request.cancel).json.getObjValD "goals"
    return some ((toJson measurement).mergeObj (json% { span: $(getSpan probe), goals: $goals }))
  return json% { heartbeats: $(command.heartbeats / 1000), hasErrors: $(command.messages.hasErrors), steps: $steps }

def commands : Commands := [("profile.command", withBuffer profileCommand)]

end LspProver.Feature.Profile
