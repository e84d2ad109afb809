import LspProver.Composition.Steps

/-!
`goal.compose`: proofs that only apply lemmas and rewrite with them, such as `f (g h) h'` or `rw [a, ← b]; exact c`.

It is a depth-first search with a rising limit on the cost of a path. A step takes far less time here than as a request
of the client. A ground goal, one without metavariables, is searched on its own, and its results are kept.
-/
open Lean Meta

namespace LspProver.Feature.Composition
open LspProver.Composition

private structure Choice where
  key : Name
  cost : Float
  apply : MetaM (Option Application)
  /-- Once `apply` has run: its result, with the cost that its subgoals add. -/
  result : IO.Ref (Option (Option (Application × Float)))

private structure GroundGoal where
  choices : Array Choice
  proof : Option Proof := none
  /-- The limit within which it has no proof. It is infinite while the goal is being searched. -/
  exhaustedLimit : Float

private structure State where
  goals : Std.HashMap (Name × Expr) GroundGoal := {}
  /-- By the key of a step: the heartbeats of its failures, and the number of its successes. -/
  records : Std.HashMap Name (Float × Float) := {}

private abbrev SearchM := ReaderT Parameters (StateRefT State MetaM)

/-- A terminal step competes only with other terminal steps, and for a ground goal it is free. -/
private def getChoices (steps : Array Step) (isGround : Bool) : SearchM (Array Choice) := do
  let sumWeights (steps : Array Step) := steps.foldl (· + ·.weight) 0
  let (total, terminal) := (sumWeights steps, sumWeights (steps.filter (·.isTerminal)))
  let parameters ← read
  let stepCost := parameters.stepCost + if isGround then 0 else parameters.guessCost
  let choices ← steps.mapM fun step => do
    let cost := step.fixedCost.getD <|
      if !step.isTerminal then stepCost + (total / step.weight).log
      else if isGround then 0 else (terminal / step.weight).log
    return { key := step.key, cost, apply := step.apply, result := ← IO.mkRef none : Choice }
  return (choices.toList.mergeSort (·.cost ≤ ·.cost)).toArray

private def getSize (e : Expr) : MetaM Float := return (← collectApplications e).size.toFloat + 1

/-- The result of `choice` on `goal`, unless `limit` is too low for a step that has failed so often. -/
private def applyChoice (choice : Choice) (goal : Expr) (limit : Float) : SearchM (Option (Application × Float)) := do
  if let some result ← choice.result.get then return result
  let parameters ← read
  let (lost, successCount) := (← get).records.getD choice.key (0, 0)
  if choice.cost + (lost / parameters.failureHeartbeats / (successCount + 1)).log > limit then return none
  let initial ← IO.getNumHeartbeats
  let result ← (← choice.apply).mapM fun application => withMCtx application.mctx do
    let types ← application.subgoals.mapM fun subgoal => do instantiateMVars (← subgoal.mvarId!.getType)
    if types.isEmpty || application.frame.isSome then return (application, 0)
    let growth := (← types.foldlM (fun size type => max size <$> getSize type) 0) / (← getSize goal)
    let isUndetermined := !goal.hasExprMVar && types.any (·.hasExprMVar)
    return (application, parameters.growthCost * growth.log + if isUndetermined then parameters.metavariableCost else 0)
  let heartbeats := ((← IO.getNumHeartbeats) - initial).toFloat / 1000
  let record := if result.isSome then (lost, successCount + 1) else (lost + heartbeats, successCount)
  modify fun state => { state with records := state.records.insert choice.key record }
  choice.result.set (some result)
  return result

/-- Gets a proof and the remaining limit, and completes the proof of the enclosing ground goal. -/
private abbrev Continuation (α : Type) := α → Float → SearchM (Option Proof)

mutual

private partial def tryChoices (frame : Frame) (goal : Expr) (choices : Array Choice) (limit : Float)
    (next : Continuation Proof) : SearchM (Option Proof) := do
  let mctx ← getMCtx
  for choice in choices do
    if choice.cost > limit || (← IO.getNumHeartbeats) > (← read).maxHeartbeats * 1000 then break
    if let some (application, addedCost) ← withLCtx frame.lctx frame.instances (applyChoice choice goal limit) then
      let remaining := limit - max (choice.cost + addedCost) (min choice.cost (← read).stepCost)
      if remaining ≥ 0 then
        setMCtx application.mctx
        let proof ← proveAll (application.frame.getD frame) application.subgoals [] remaining
          fun premises => next (application.mkProof premises)
        if proof.isSome then return proof
    setMCtx mctx
  return none

/-- Proves first the ground subgoals, and then the one to which the fewest rules apply. -/
private partial def proveAll (frame : Frame) (subgoals : List Expr) (premises : Premises) (limit : Float)
    (next : Continuation Premises) : SearchM (Option Proof) := withLCtx frame.lctx frame.instances do
  let ranked ← (← subgoals.filterM (not <$> ·.mvarId!.isAssigned)).mapM fun subgoal => do
    let type := (← instantiateMVars (← subgoal.mvarId!.getType)).cleanupAnnotations.headBeta
    let rank ← if !type.hasMVar || subgoals.length == 1 then pure 0
      else if type.getAppFn.isMVar then pure frame.index.size
      else (·.size + 1) <$> frame.index.conclusions.getUnify type
    return (rank, subgoal, type)
  let (_, subgoal, type) :: rest := ranked.mergeSort (·.1 ≤ ·.1) | next premises limit
  let proveRest proof limit := proveAll frame (rest.map (·.2.1)) ((subgoal, proof) :: premises) limit next
  if type.getAppFn.isMVar then return none
  if type.hasMVar then
    tryChoices frame type (← getChoices (← getBackwardSteps (← read) frame.index type) false) limit proveRest
  else
    let some proof ← proveGround frame type limit | return none
    proveRest proof limit

private partial def proveGround (frame : Frame) (type : Expr) (limit : Float) : SearchM (Option Proof) := do
  let key := (frame.id, type)
  let goal ← match (← get).goals[key]? with
    | some goal => pure goal
    | none =>
      let steps := (← getBackwardSteps (← read) frame.index type) ++
        (← getGroundSteps (← read) frame.index type (isRoot := (← get).goals.isEmpty))
      pure { choices := ← getChoices steps true, exhaustedLimit := -1 }
  if goal.proof.isSome || limit ≤ goal.exhaustedLimit then return goal.proof
  let store (goal : GroundGoal) : SearchM Unit :=
    modify fun state => { state with goals := state.goals.insert key goal }
  store { goal with exhaustedLimit := 1 / 0 }
  let mctx ← getMCtx
  let proof ← tryChoices frame type goal.choices limit fun proof _ => withLCtx frame.lctx frame.instances do
    if ← withHeartbeatLimit (← read).maxTacticHeartbeats false proof.validate then some <$> proof.detach
    else return none
  setMCtx mctx
  store { goal with proof, exhaustedLimit := limit }
  return proof

end

/-- Replies with the tactics of a proof, first with inferred arguments and then with explicit ones, or with nothing. -/
private def composeLemmas (request : Request) (goal : MVarId) : MetaM Json := do
  let parameters ← request.get Parameters "parameters"
  let parameters := { parameters with maxHeartbeats := (← IO.getNumHeartbeats) / 1000 + parameters.maxHeartbeats }
  let mut index ← Index.insertHypotheses {} parameters ((← getHypotheses).map (·.toExpr))
  let assumptions ← (← getHypotheses).reverse.filterM (isProp ·.type)
  for assumption in assumptions do
    index ← index.insertConsequences parameters assumptions assumption.toExpr parameters.hypothesisWeight
  for ((name, weight), rank) in (← request.get (Array (String × Float)) "lemmas").zipIdx do
    if let some head ← findLemma? name then
      index ← index.insert parameters head weight (isByHead := rank < parameters.unfoldingLemmaCount)
      if rank < parameters.forwardLemmaCount then index ← index.insertConsequences parameters assumptions head weight
  let (frame, target) := (← Frame.current index, (← instantiateMVars (← goal.getType)).cleanupAnnotations)
  let limits := (List.range (parameters.maxCost / parameters.costIncrement).toUInt64.toNat).map fun count =>
    (count + 1).toFloat * parameters.costIncrement
  let proof ← (limits.findSomeM? (proveGround frame target ·)).run parameters |>.run' {}
  let scripts ← proof.toList.flatMapM fun proof =>
    [false, true].mapM fun isExplicit => (·.tactics) <$> proof.print isExplicit
  return json% { scripts: $(scripts.eraseDups) }

def commands : Commands := [("goal.compose", withFirstGoal composeLemmas)]

end LspProver.Feature.Composition
