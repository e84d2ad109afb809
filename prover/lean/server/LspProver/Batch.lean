import LspProver.Deadline
import LspProver.Naming
import LspProver.Powers
import LspProver.SearchCache
import LspProver.SideEffects
import LspProver.Stubs
import LspProver.Tactic

/-! `goal.batch`: runs a list of tactics on one goal, each with its own heartbeat limit. -/
open Lean Meta Elab

namespace LspProver

private structure TacticRequest where
  tactic : String
  /-- In the unit of the option of this name. -/
  maxHeartbeats : Nat
  /-- For code that does not allocate, or does not check its heartbeats. -/
  watchdogMilliseconds : Nat
  /-- If set, a tactic that leaves goals fails. -/
  mustClose : Bool
  /-- Set for a tactic that the user configured. Any other is rejected if it has a side effect. -/
  isRequested : Bool
  /-- The share of the option `maxHeartbeats` that the tactic may use. The rest is a margin for its declaration. -/
  maxHeartbeatPercent : Nat
  /-- A failure after this share of `maxHeartbeats` is a timeout. -/
  timeoutPercent : Nat
  /-- For the search for side effects in the tactic's macros. -/
  maxExpansionCount : Nat
  /-- A tactic fails if it introduces a larger power of numerals, which a later one might evaluate. -/
  maxPowerBitCount : Nat
  deriving FromJson

private def tryTactic (state : ProofState) (goal : MVarId) (tacticRequest : TacticRequest) (heartbeats : IO.Ref Nat) :
    TermElabM Json := do
  let .ok stx ← parseTactics tacticRequest.tactic | return json% { status: "failed" }
  unless tacticRequest.isRequested do rejectSideEffects stx tacticRequest.maxExpansionCount
  let limit := match (← getMaxHeartbeats) / 1000 * tacticRequest.maxHeartbeatPercent / 100 with
    | 0 => tacticRequest.maxHeartbeats
    | available => min tacticRequest.maxHeartbeats available
  -- The kernel reads the option, and compares it with the thread's total.
  IO.setNumHeartbeats 0
  let goals ← withOptions (maxHeartbeats.set · limit |>.set maxPowerBitCount tacticRequest.maxPowerBitCount) <|
    withTheReader Core.Context ({ · with initHeartbeats := 0, maxHeartbeats := 1000 * limit }) do
    guardImportedEvaluation stx goal
    try runTacticOn goal (Tactic.evalTactic stx) finally heartbeats.set ((← IO.getNumHeartbeats) / 1000)
  withCurrHeartbeats do
  if tacticRequest.mustClose && !goals.isEmpty then return json% { status: "failed" }
  let isOversized (goal : MVarId) : TermElabM Bool := hasOversizedPower tacticRequest.maxPowerBitCount goal
  if ← goals.anyM isOversized <&&> not <$> isOversized goal then return json% { status: "failed" }
  let terms ← getPartialTerms (.mvar goal)
  let dependencies ← state.getDependencies terms
  unless dependencies.sorries.isEmpty do return json% { status: "failed" }
  if goals.isEmpty && terms.any (·.hasExprMVar) && (← goal.getMVarDependencies).isEmpty then
    return json% { status: "failed" }
  let dependencies ← if !goals.isEmpty then pure dependencies
    else goal.withContext do dependencies.subtractAndCheckStubs state.statement terms[0]! (← goal.getType)
  let variables := state.unusedSectionVariables.filter fun (fvar, _) => terms.any (·.containsFVar fvar)
  let log := (← Core.getMessageLog).toList
  return json% {
    status: "ok",
    goals: $(← focusGoals { state with goals }),
    unprovedDependencies: $(dependencies.getUnprovedNames ++ variables.toList.map (toString ·.2.eraseMacroScopes)),
    hasWarning: $(log.any fun message => message.severity matches .warning && !isSorryWarning message),
    cited: $(if goals.isEmpty then dependencies.cited.map (toString <| getUserFacingName ·) else #[]),
    notes: $(← (log.filter (·.severity matches .information)).mapM (·.data.toString)) }

/-- Sends each result as a partial response. Stops at the first unconditional proof unless `runsAll` is set. -/
private def runBatch (request : Request) : IO Json := do
  let state ← request.getSearchState
  let goal ← state.getFirstGoal
  request.withSearchCache state fun withCache => do
  for (tacticRequest, index) in (← request.get (Array TacticRequest) "tactics").zipIdx do
    if ← request.cancel.isSet then break
    let heartbeats ← IO.mkRef 0
    let result ← withDeadline request.cancel tacticRequest.watchdogMilliseconds fun cancel => do
      let state := { state with base.verifyToken := state.base.verifyToken.map fun _ => cancel }
      match ← state.tryRun cancel (withCache (tryTactic state goal tacticRequest heartbeats)) with
      | .ok result => return result
      | .error _ =>
        if ← cancel.isSet then heartbeats.set tacticRequest.maxHeartbeats
        let isTimeout : Bool := 100 * (← heartbeats.get) ≥ tacticRequest.timeoutPercent * tacticRequest.maxHeartbeats
        return json% { status: $(if isTimeout then "timeout" else "failed") }
    request.emit <| result.mergeObj (json% { index: $index, heartbeats: $(← heartbeats.get) })
    let isEmptyField key := (result.getObjValD key).getArr?.toOption.any (·.isEmpty)
    if isEmptyField "goals" && isEmptyField "unprovedDependencies" && !(← request.getFlag "runsAll") then break
  return json% {}

/-- Frees every state derived from `stateIds`, and with `includesOrigins` also those states. -/
private def releaseStates (request : Request) : IO Json := do
  let origins ← request.get (Array Nat) "stateIds"
  let includesOrigins ← request.getFlag "includesOrigins"
  dropStates fun id state => state.origin.any fun origin => origins.contains origin && (includesOrigins || origin != id)
  return json% {}

private def focusState (request : Request) : IO Json := do
  let state ← request.getState
  return json% { goals: $(← state.run request.cancel (focusGoals state)) }

/-- Creates the goal `True` without hypotheses in the state's scope, to probe which arguments a tactic accepts. -/
private def createScratchGoal (request : Request) : IO Json := do
  let state ← request.getSearchState
  state.run request.cancel do
    let goal := (← mkFreshExprSyntheticOpaqueMVar (mkConst ``True)).mvarId!
    storeGoal (← state.capture []) goal #[]

def Batch.commands : Commands :=
  [("goal.batch", runBatch), ("goal.release", releaseStates), ("goal.focus", focusState),
   ("goal.scratch", createScratchGoal)]

end LspProver
