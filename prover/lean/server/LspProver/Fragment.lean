import LspProver.Tactic

/-! Pantograph's `conv` and `calc` modes, in which a block is written one request at a time. -/
open Lean Meta Elab Tactic

namespace LspProver

inductive Fragment where
  | calc
  /-- `continuation` is the goal after the block. It is not listed until the block ends. -/
  | conv (continuation : MVarId)
  deriving BEq

/-- The goals that are not in tactic mode. An extension is captured and freed with each proof state. -/
initialize fragments : EnvExtension (List (MVarId × Fragment)) ← registerEnvExtension (pure []) (asyncMode := .local)

def getFragment? (goal : MVarId) : CoreM (Option Fragment) :=
  return (fragments.getState (← getEnv)).lookup goal

private def setFragment (goal : MVarId) (fragment : Option Fragment) : CoreM Unit :=
  modifyEnv (fragments.modifyState · fun all => (fragment.map (goal, ·)).toList ++ all.filter (·.1 != goal))

private def getOpenConvGoals (continuation : MVarId) : MetaM (List MVarId) := do
  let goals := (fragments.getState (← getEnv)).filter (·.2 == .conv continuation)
  (goals.map (·.1)).filterM (not <$> ·.isAssignedOrDelayedAssigned)

/-- Marks the new goals of a step in a `conv` block, and ends the block if none of its goals is open. -/
def continueConv (continuation : MVarId) : TacticM Unit := do
  for goal in ← getUnsolvedGoals do
    if (isLHSGoal? (← instantiateMVars (← goal.getType))).isSome then setFragment goal (some (.conv continuation))
  if (← getOpenConvGoals continuation).isEmpty then
    continuation.setType (← instantiateMVars (← continuation.getType))
    pushGoal continuation

def switchMode (mode : String) : TacticM Unit := withMainContext do
  let goal ← getMainGoal
  match mode, ← getFragment? goal with
  | "tactic", some (.conv continuation) => (← getOpenConvGoals continuation).forM (·.refl)
  | "tactic", _ => setFragment goal none
  | "calc", none => setFragment goal (some .calc)
  | "conv", none =>
    let (newTarget, equation) ← Conv.mkConvGoalFor (← getMainTarget)
    setFragment equation.mvarId! (some (.conv (← goal.replaceTargetEq newTarget equation)))
    setGoals [equation.mvarId!]
  | _, _ => throwError "Cannot enter the mode `{mode}`: expected `tactic`, or `conv` or `calc` from tactic mode"

/-- Leaves the goal `step` and, unless that reaches the target's right side, the rest of the chain in `calc` mode. -/
def runCalcStep (step : Term) : TacticM Unit := withMainContext do
  let tag ← getMainTag
  let some (_, left, _) ← Term.getCalcRelation? (← getMainTarget).consumeMData
    | throwError "The target of a `calc` step must be a relation"
  let step ← Term.annotateFirstHoleWithType step (← inferType left)
  evalTactic (← `(tactic| calc $step:term := ?_))
  for goal in ← getUnsolvedGoals do
    if (← goal.getTag) == tag ++ `calc.step then
      goal.setTag tag
      setFragment goal (some .calc)
    else
      goal.setTag (tag ++ `calc)

end LspProver
