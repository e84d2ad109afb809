import LspProver.Symbols

/-! The limits of a request that tests a goal on values. Heartbeats are in the unit of `maxHeartbeats`. -/
open Lean

namespace LspProver.Refute

structure TestLimits where
  /-- For unfolding one definition. -/
  unfoldingHeartbeats : Nat
  /-- For one instance, unification or application. -/
  elaborationHeartbeats : Nat
  /-- For reducing one term to constructors. -/
  reductionHeartbeats : Nat
  /-- For one evaluation by the kernel. -/
  evaluationHeartbeats : Nat
  /-- For the proof that a quantifier's range is complete. -/
  verificationHeartbeats : Nat
  /-- The bits of a computed rational. -/
  maxBitCount : Nat
  /-- The largest literal in the bounds of an interval that the kernel enumerates. -/
  maxBound : Nat
  /-- The elements of a collection or an interval that are evaluated one by one. -/
  maxElementCount : Nat
  /-- The length of a generated sequence, and the number of values that its elements are chosen from. -/
  maxSequenceLength : Nat
  maxAlphabetSize : Nat
  /-- The values of one type and size. -/
  maxValueCount : Nat
  /-- The values, and the sizes, that are tried for a quantifier without a range. -/
  maxSampleCount : Nat
  /-- The user's definitions that are collected for a statement. -/
  maxDefinitionCount : Nat
  /-- Rewriting stops once its failures exceed its successes by this number. -/
  maxRewriteFailureCount : Nat
  /-- Testing stops after this many unknown results, if no assignment could be evaluated. -/
  maxUnknownCount : Nat
  /-- The characters of the value that is reported for a side of the target. -/
  maxSideLength : Nat
  /-- The depth of recursion: in the kernel, in evaluating a number, and in evaluating or deriving a proposition. -/
  maxKernelDepth : Nat
  maxNumberDepth : Nat
  maxEvaluationDepth : Nat
  /-- The nested definitions that are unfolded to attach instances, and to split a hypothesis into conditions. -/
  maxMarkingDepth : Nat
  maxConditionDepth : Nat
  /-- The comparisons that are chained to bound a quantifier's range. -/
  maxBoundDepth : Nat
  /-- The rounds of rewriting in the derivation of one proposition. -/
  maxRewriteCount : Nat
  /-- The consecutive values that the conditions on a sequence may reject for one element. -/
  maxRejectionCount : Nat
  /-- The numbers and the characters that are taken from a statement's literals. -/
  maxLiteralCount : Nat
  maxCharacterCount : Nat
  /-- Of a generated rational, and of a generated set. -/
  maxDenominator : Nat
  maxSetSize : Nat
  deriving FromJson, Inhabited

/-- An extension, so that the limits reach every `MetaM` action of a request, and no other request. -/
private initialize testLimits : EnvExtension TestLimits ← registerEnvExtension (pure default) (asyncMode := .local)

def getLimits : CoreM TestLimits := return testLimits.getState (← getEnv)

/-- The request's proof state, in which `getLimits` returns the argument `limits`. -/
def getTestState (request : Request) : IO ProofState := do
  let state ← request.getSearchState
  let env := testLimits.setState state.scope.core.env (← request.get TestLimits "limits")
  return { state with scope.core.env := env }

def withLimit (select : TestLimits → Nat) (fallback : α) (act : MetaM α) : MetaM α := do
  withHeartbeatLimit (select (← getLimits)) fallback act

end LspProver.Refute
