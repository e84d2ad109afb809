import LspProver.Conjecture.Candidates

/-!
A loop as a state machine, and the selection of its invariant among candidates.

Runs of the program give reachable states, on which a candidate must hold. Mutations of those give states from which
the postcondition fails, or from which one iteration breaks the invariant. Candidates are added until none is left.
-/
open Lean Meta

namespace LspProver.Conjecture

/-- A request's limits on the inference of one invariant. -/
structure InvariantLimits where
  /-- The runs of the program, and the iterations of each. -/
  runCount : Nat
  maxIterationCount : Nat
  /-- The mutated states that must show no counterexample. -/
  mutantCount : Nat
  /-- Fewer suffice if their runs allocate this many thunks. -/
  maxThunkCount : Nat
  maxClauseCount : Nat
  deriving FromJson

/-- The head of a recursive call in `Machine.body`. -/
def callMarker : FVarId := ⟨`_call⟩

structure Machine where
  limits : InvariantLimits
  state : Array Expr
  initial : Array Expr
  /-- One iteration. If the loop continues, it evaluates to `callMarker` with the next state at `positions`. -/
  body : Expr
  positions : Array Nat
  /-- What must hold in a state from which the loop exits. -/
  conclusion : Expr
  /-- The index in `state` of a list that the loop consumes, and the ghost variable for the consumed prefix. -/
  ghost? : Option (Nat × Expr) := none
  /-- A natural number that each iteration must decrease. -/
  measure? : Option Expr := none

def lookUp (assignment : Assignment) (x : Expr) : Value := (assignment.lookup x.fvarId!).getD .erased

private def Machine.assign (machine : Machine) (base : Assignment) (values : Array Value) : Assignment :=
  ((machine.state.map (·.fvarId!)).zip values).toList ++ base

/-- The state after one iteration, or `none` if the loop exits. -/
private def Machine.step? (machine : Machine) (before : Assignment) : EvalM (Option Assignment) := do
  let values? ← withAssignment ((callMarker, .data callMarker.name #[]) :: before) do
    let .data name arguments ← reduce 0 machine.body [] [] | failure
    unless name == callMarker.name do failure
    machine.positions.mapM (normalize 0 arguments[·]!)
  return values?.map fun values => machine.assign (values := values) <| machine.ghost?.elim before fun (index, ghost) =>
    let remaining := (lookUp before machine.state[index]!).getElements
    let consumed := remaining.take (remaining.length - values[index]!.getElements.length)
    (ghost.fvarId!, .ofList ((lookUp before ghost).getElements ++ consumed)) :: before

def Machine.trace (machine : Machine) (input : Assignment) : EvalM (Array Assignment) := do
  let some values := (← machine.initial.mapM (evaluate input ·)).mapM id | return #[]
  let mut states := #[machine.assign ((machine.ghost?.map (·.2.fvarId!, Value.ofList [])).toList ++ input) values]
  for _ in [0:machine.limits.maxIterationCount] do
    let some next ← machine.step? states.back! | break
    states := states.push next
  return states

/-- Changes some variables of `state`, partly to those of `other`. The consumed list and its prefix stay consistent. -/
private def Machine.mutate (machine : Machine) (types : Array Expr) (state other : Assignment) : EvalM Assignment := do
  let mut state := state
  let first ← drawNat machine.state.size
  for (x, index) in machine.state.zipIdx do
    if index != first && (← drawNat 2) == 0 then continue
    if let some (_, ghost) := machine.ghost?.filter (·.1 == index) then
      -- The run may have exited early, so the new prefix can be longer than any that it has consumed.
      let consumed := (lookUp other ghost).getElements
      let elements := consumed ++ (lookUp other x).getElements
      let (consumed, rest) := elements.splitAt (consumed.length + (← drawElement #[0, 0, 1, 1, 2, 3]))
      state := (x.fvarId!, .ofList rest) :: (ghost.fvarId!, .ofList consumed) :: state
    else
      let value ← match ← drawNat 5 with
        | 0 => pure (lookUp other x)
        | 1 => drawValue types[index]! 3
        | _ => perturbValue (lookUp state x)
      state := (x.fvarId!, value) :: state
  return state

private def isSatisfied (state : Assignment) (clause : Expr) : EvalM Bool :=
  return (← evaluateProposition state clause) != some false

/-- `state` with the inputs of the initial state `other`, whose list it has consumed as far as its own. -/
private def Machine.transplant (machine : Machine) (state other : Assignment) : Assignment :=
  let moved := machine.assign other (machine.state.map (lookUp state))
  machine.ghost?.elim moved fun (index, ghost) =>
    let list := machine.state[index]!
    let (consumed, rest) := (lookUp other list).getElements.splitAt (lookUp state ghost).getElements.length
    (list.fvarId!, .ofList rest) :: (ghost.fvarId!, .ofList consumed) :: moved

/-- `state` with a small change to one of `inputs`, unless that falsifies one of `hypotheses`. -/
private def Machine.perturbInput (machine : Machine) (inputs hypotheses : Array Expr) (state : Assignment) :
    EvalM Assignment := do
  if inputs.isEmpty then return state
  let x ← drawElement inputs
  let changed := (x.fvarId!, ← perturbValue (lookUp state x)) :: state
  unless ← hypotheses.allM (isSatisfied changed) do return state
  let some (index, _) := machine.ghost? | return changed
  let some list ← evaluate changed machine.initial[index]! | return state
  return machine.transplant state ((machine.state[index]!.fvarId!, list) :: changed)

def isDecreasing (measure : Expr) (before after : Assignment) : EvalM Bool := do
  let (some (.nat first), some (.nat second)) := (← evaluate before measure, ← evaluate after measure) | return false
  return second < first

/--
The last state of the run from `state` that satisfies `clauses`, if it exits without the conclusion, or breaks a clause
or the measure.
-/
private def Machine.findCounterexample? (machine : Machine) (clauses : Array Expr) (state : Assignment) :
    EvalM (Option Assignment) := do
  unless ← clauses.allM (isSatisfied state) do return none
  let mut state := state
  for _ in [0:machine.limits.maxIterationCount] do
    let some next ← machine.step? state | return if ← isSatisfied state machine.conclusion then none else some state
    unless ← clauses.allM (isSatisfied next) <&&> machine.measure?.toList.allM (isDecreasing · state next) do
      return state
    state := next
  return none

/--
Starts from `required` and the preferred candidates, and adds the first candidate that excludes nearly the most
counterexamples until there is none. It drops a clause that no candidate makes inductive, and then the redundant ones.
-/
private def Machine.selectClauses (machine : Machine) (required : Array Expr) (proposed : Candidates)
    (reachable : Array Assignment) (drawMutant : Array Expr → EvalM Assignment) : EvalM (Option (Array Expr)) := do
  let { mutantCount, maxThunkCount, maxClauseCount, .. } := machine.limits
  -- A substitution can invalidate the proof of an index's bound.
  let isValid (clause : Expr) := holdsFor reachable clause <&&> isTypeCorrect clause
  let preferred :=
    (← proposed.preferred.filterMapM (·.findM? isValid)).toList.eraseDups.toArray.filter (!required.contains ·)
  let mut candidates ← (proposed.others.filter (!preferred.contains ·)).filterM (holdsFor (reachable.extract 0 16))
  let mut (clauses, seen) := (required ++ preferred, (#[] : Array Assignment))
  repeat
    let mut counterexamples ← seen.filterMapM (machine.findCounterexample? clauses)
    let thunkLimit := (← get).thunkCount + maxThunkCount
    for count in [0:mutantCount] do
      if counterexamples.size ≥ 12 || (count ≥ mutantCount / 4 && !counterexamples.isEmpty) then break
      if (← get).thunkCount > thunkLimit then break
      if let some state ← machine.findCounterexample? clauses (← drawMutant clauses) then
        (counterexamples, seen) := (counterexamples.push state, seen.push state)
    if counterexamples.isEmpty then break
    if clauses.size ≥ maxClauseCount then return none
    let mut scores ← candidates.mapM fun candidate =>
      return (← counterexamples.filterM (not <$> isSatisfied · candidate)).size
    repeat
      let maximum := scores.foldl max 0
      if maximum == 0 then
        let some next ← machine.step? counterexamples[0]! | return none
        let some broken ← (clauses.extract required.size).findM? (not <$> isSatisfied next ·) | return none
        clauses := clauses.erase broken
        break
      let index := scores.findIdx (4 * · ≥ 3 * maximum)
      let best := candidates[index]!
      (candidates, scores) := (candidates.eraseIdx! index, scores.eraseIdx! index)
      if ← isValid best then
        clauses := clauses.push best
        break
  for clause in (clauses.pop.extract required.size).filter (!preferred.contains ·) do
    let isCounterexample (state : Assignment) :=
      not <$> isSatisfied state clause <&&> Option.isSome <$> machine.findCounterexample? (clauses.erase clause) state
    unless ← seen.anyM isCounterexample <||> (mutantCount / 2).anyM
        fun _ _ => drawMutant (clauses.erase clause) >>= isCounterexample do
      clauses := clauses.erase clause
  return some clauses

/-- The states of `traces`. The last states come first, since they refute most candidates. -/
def getReachable (traces : Array (Array Assignment)) : Array Assignment :=
  traces.flatMap (fun run => #[run.back!, run[(run.size - 1) / 2]!]) ++ traces.flatMap (·.pop)

/-- The runs from `inputs`, unless none of them iterates. -/
def Machine.traceAll? (machine : Machine) (inputs : Array Assignment) : EvalM (Option (Array (Array Assignment))) := do
  let traces := (← inputs.mapM machine.trace).filter (!·.isEmpty)
  return if traces.all (·.size == 1) then none else some traces

/-- `required` and the `candidates` that make it an inductive invariant that implies the conclusion, by tests. -/
def Machine.selectInvariant? (machine : Machine) (traces : Array (Array Assignment)) (required : Array Expr)
    (candidates : Candidates) : EvalM (Option (Array Expr)) := do
  let types ← machine.state.mapM fun x => do specializeType (← inferType x)
  let assigned := (traces[0]![0]!.map (Expr.fvar ·.1)).toArray
  let hypotheses ← (← assigned.filterM (isProof ·)).mapM fun h => do instantiateMVars (← inferType h)
  let inputs := assigned.filter fun x => !machine.state.contains x && machine.ghost?.all (·.2 != x) &&
    lookUp traces[0]![0]! x matches .nat _ | .int _ | .data ..
  let drawMutant : EvalM Assignment := do
    -- A long run is more likely to be drawn, since it has more ways to go wrong.
    let (first, second) := (← drawElement traces, ← drawElement traces)
    let run := if first.size < second.size then second else first
    -- A state of a run on other inputs keeps the relations among its variables, and breaks their bounds.
    if (← drawNat 5) == 0 then return machine.transplant (← drawElement run) (← drawElement traces)[0]!
    if (← drawNat 4) == 0 then return ← machine.perturbInput inputs hypotheses (← drawElement run)
    machine.mutate types (← if (← drawNat 3) == 0 then pure run.back! else drawElement run) (← drawElement run)
  -- A random change seldom preserves an equation, so half of the mutants get the values that the equations define.
  let drawSolution (clauses : Array Expr) : EvalM Assignment := do
    let state ← drawMutant
    if (← drawNat 2) == 0 then return state
    let isFixed (x : Expr) := machine.ghost?.any fun (index, ghost) =>
      x == ghost || x == machine.state[index]! || x.occurs machine.initial[index]!
    let solved ← clauses.foldlM (solveEquations · · isFixed) state
    return if ← hypotheses.allM (isSatisfied solved) then solved else state
  machine.selectClauses required candidates (getReachable traces) drawSolution

/-- Values that satisfy the hypotheses, unless one of them refutes `target`. -/
def drawInputs? (limits : InvariantLimits) (target : Expr) : EvalM (Option (Array Assignment)) := do
  let hypotheses ← (← getHypotheses).filterM (isProp ·.type)
  let inputs ← drawAssignments (← collectVariables ((hypotheses.map (·.toExpr)).push target)) limits.runCount 5
  return if ← holdsFor inputs target then some inputs else none

/-- Replaces each `if` of `e` whose condition has the same value for all `inputs` by that branch. -/
def resolveBranches (inputs : Array Assignment) (e : Expr) : EvalM Expr := Core.transform e fun e => do
  let_expr ite _ condition _ positive negative := e | return .continue
  if condition.hasLooseBVars then return .continue
  if ← holdsFor inputs condition then return .visit positive
  return if ← holdsFor inputs (mkNot condition) then .visit negative else .continue

end LspProver.Conjecture
