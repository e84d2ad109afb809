import LspProver.Refute.Evaluate

/-! Proofs of closed propositions that evaluate to true. -/
open Lean Meta Elab

namespace LspProver.Refute

private def getNegationRules (p : Expr) : MetaM (List Expr) :=
  [``not_and_of_not_left, ``not_and_of_not_right, ``not_or_intro, ``not_forall_of_exists_not].filterMapM fun name => do
    unifyRule? p (← mkConstWithFreshMVarLevels name) (← getConstInfo name).type.getNumHeadForalls

private def proveMarked? (marked : Expr) : Nat → TestM (Option Expr)
  | 0 => return none
  | fuel + 1 => do
    let some (p, decision) := getDecidable? marked | return none
    if let some holds ← decideInKernel p decision (← get).evaluationHeartbeats then
      return if holds then some (mkDecideProofFrom p decision) else none
    let some (rewritten, equality) ← rewriteCalls? marked | return none
    return (← proveMarked? rewritten fuel).map (mkApp4 (mkConst ``Eq.mpr [.zero]) marked rewritten equality)

/--
Proves `p` by constructors and evaluation alone. A tactic search would have to guess the intermediate values.
`proveReal` proves a proposition about reals, which the kernel cannot evaluate.
-/
partial def findDerivation (p : Expr) (depth : Nat := 0)
    (proveReal : Expr → MetaM (Option Expr) := fun _ => pure none) : TestM (Option Expr) := do
  if depth ≥ (← getLimits).maxEvaluationDepth || (← evaluate (← markDecidable p)) != 2 then return none
  let marked ← markVerified p
  if let some proof ← proveMarked? marked (← getLimits).maxRewriteCount then return proof
  let isReal := containsReal marked
  -- A tactic cannot guess the instance of a quantifier, so the rules go first if there is one.
  let isQuantified := (marked.find? fun e => e.isForall || e.isConstOf ``Exists).isSome
  if isReal && !isQuantified then
    if let some proof ← proveReal p then return proof
  for rule in ← (← getRules (← whnfD p)).getDM (getNegationRules p) do
    let found ← IO.mkRef none
    let type ← lambdaTelescope rule fun fields _ => mkForallFVars fields (mkConst ``True)
    for size in [0:(← getLimits).maxSampleCount] do
      let visit (fields : Array Expr) (_ : Expr) : TestM Bool := do found.set (rule.beta fields); return true
      if ← forEachAssignment (findDerivation · (depth + 1) proveReal) visit type (← getRoles type false) size then
        return ← found.get
  if isReal && isQuantified then proveReal p else return none

/-- Proves `p` by the first of `tactics` that succeeds, with the imported `lemmas` and the user's definitions. -/
def proveByNormalization? (tactics lemmas : Array String) (heartbeatLimit : Nat) (p : Expr) : MetaM (Option Expr) := do
  let env ← getEnv
  let definitions := (← collectOwnDefinitions p).filter fun name =>
    !(privateToUserName name).isInternalDetail && !isMatcherCore env name && !isAuxRecursor env name
  let names := (← definitions.filterMapM getShortestName?) ++ lemmas.filter (env.contains ·.toName)
  tactics.findSomeM? fun tactic => withHeartbeatLimit heartbeatLimit none do
    let stx ← ofExcept (← parseTactics s!"{tactic} [{", ".intercalate names.toList}]")
    some <$> proveByTactic p (Tactic.evalTactic stx)

end LspProver.Refute
