import LspProver.Refute.Mark
import LspProver.Refute.Rewrite
import LspProver.Refute.Values

/-!
Evaluates a closed proposition to a score: 2 is true, -2 is false, 1 and -1 are the same for the tested values only, and
0 is unknown. The score is a heuristic that avoids most proof attempts, and is never reported without a proof.
-/
open Lean Meta

namespace LspProver.Refute

private def evaluateAnd (a : Int) (b : TestM Int) : TestM Int := if a == -2 then pure a else min a <$> b

/-- Unifies the conclusion of `rule` with `p`, and abstracts the unassigned arguments. -/
def unifyRule? (p rule : Expr) (arity : Nat) : MetaM (Option Expr) :=
  withLimit (·.elaborationHeartbeats) none <| withoutModifyingMCtx do
  let (fields, _, conclusion) ← forallMetaBoundedTelescope (← inferType rule) arity
  unless ← isDefEq conclusion p do return none
  some <$> instantiateMVars (← mkLambdaFVars (← fields.filterM (not <$> ·.mvarId!.isAssigned)) (mkAppN rule fields))

/-- The constructors whose conclusion unifies with `p`, if `p` is an inductive predicate. -/
def getRules (p : Expr) : MetaM (Option (List Expr)) := do
  let some (.inductInfo info) := p.getAppFn.constName?.bind (← getEnv).find? | return none
  let args ← p.getAppArgs.mapIdxM fun index arg =>
    if index < info.numParams then pure arg else withLimit (·.reductionHeartbeats) arg (normalizeValue arg)
  some <$> info.ctors.filterMapM fun name => do
    let rule := mkAppN (mkConst name p.getAppFn.constLevels!) (args.extract 0 info.numParams)
    unifyRule? (mkAppN p.getAppFn args) rule (← getConstInfoCtor name).numFields

/-- The values in `range`, unless there are more than `maxElementCount`. -/
private def getRangeValues (decide : Decider) (domain : Expr) : QuantifierRange → OptionT TestM (List Expr)
  | .single value => pure [value]
  | .elements collection => getElements decide collection
  | .interval low high => do
    let low ← evaluateNumber (some decide) low
    let count := ((← evaluateNumber (some decide) high) - low + 1).num.toNat
    guard (count ≤ (← getLimits).maxElementCount)
    (List.range count).mapM fun (offset : Nat) => OptionT.mk (mkNumber? domain (low + offset))

mutual

partial def evaluate (p : Expr) (depth : Nat := 0) : TestM Int := do
  if let some cached := (← get).evaluations[p]? then return cached
  if depth ≥ (← getLimits).maxEvaluationDepth then return 0
  -- A cyclic derivation counts as false.
  modify fun cache => { cache with evaluations := cache.evaluations.insert p (-1) }
  let p' := p.consumeMData.headBeta
  let result ← match getDecidable? p' with
    | some (q, decision) => evaluateDecidable q decision depth (evaluateCompound q depth true)
    | none => evaluateCompound p' depth false
  modify fun cache => { cache with evaluations := cache.evaluations.insert p result }
  return result

partial def decideCondition (p : Expr) : OptionT TestM Bool := do
  let result ← evaluate p
  guard (result.natAbs == 2)
  return result > 0

partial def evaluateDecidable (p decision : Expr) (depth : Nat) (fallback : TestM Int) : TestM Int := do
  if let some holds ← decideInKernel p decision (← get).evaluationHeartbeats then return if holds then 2 else -2
  let some (rewritten, _) ← rewriteCalls? (mkMarker p decision) | fallback
  evaluate rewritten (depth + 1)

/-- `isStuck` means that the kernel has already failed to decide `p`. -/
partial def evaluateCompound (p : Expr) (depth : Nat) (isStuck : Bool) : TestM Int := do
  let evaluateNegation (p : Expr) := (- ·) <$> evaluate p depth
  if let .forallE _ domain body _ := p then
    unless ← isProp domain do
      let holds (x : Expr) := evaluate (body.instantiate1 x) depth
      let range? ← findRange? true (.lam `x domain body .default)
      let some values ← range?.bindM fun range => (getRangeValues decideCondition domain range).run
        | return ← evaluateForall domain holds
      return ← values.foldlM (init := 2) fun result x => evaluateAnd result (holds x)
    return -(← evaluateAnd (← evaluate domain depth) (evaluateNegation (body.instantiate1 (mkAssumedProof domain))))
  if let some holds ← (evaluateComparison decideCondition p).run then return if holds then 2 else -2
  if containsReal p then
    if (getComparison? p).isSome then return 0
    if isCollectionMembership p then
      let some elements ← (getElements decideCondition (p.getArg! 3)).run | return 0
      return ← elements.foldlM (init := -2) fun result element =>
        max result <$> evaluateEq (p.getArg! 0) p.appArg! element depth
  if p.isAppOfArity ``ite 5 || p.isAppOfArity ``dite 5 then
    let condition := p.getArg! 1
    let some holds ← (decideCondition condition).run | return 0
    let (branch, fact) := if holds then (p.getArg! 3, condition) else (p.appArg!, mkNot condition)
    return ← evaluate (if p.isAppOf ``ite then branch else mkApp branch (mkAssumedProof fact)) depth
  match_expr p with
  | And a b => evaluateAnd (← evaluate a depth) (evaluate b depth)
  | Or a b => return -(← evaluateAnd (← evaluateNegation a) (evaluateNegation b))
  | Not a => evaluateNegation a
  | Iff a b =>
    let (a, b) := (← evaluate a depth, ← evaluate b depth)
    return min (max (-a) b) (max a (-b))
  | Exists domain body =>
    return -(← evaluateCompound (.forallE `x domain (mkNot (body.beta #[.bvar 0])) .default) depth false)
  | Eq type a b => evaluateEq type a b depth
  | _ =>
    let unfolded : TestM Int := do
      let q ← withLimit (·.unfoldingHeartbeats) p do
        let q ← whnfCore p
        if q == p then return (← unfoldDefinition? p).getD p else return q
      if q != p then evaluate q (depth + 1) else evaluateInductive p depth
    if isStuck then return ← unfolded
    let some (_, decision) := (← attachDecidable p).bind getDecidable? | unfolded
    evaluateDecidable p decision depth unfolded

partial def evaluateForall (domain : Expr) (holds : Expr → TestM Int) : TestM Int := do
  let mut testCount := 0
  let maxCount := (← getLimits).maxSampleCount
  for size in [0:maxCount] do
    for value in ← getValues domain size do
      let result ← holds value
      if result ≤ 0 then return result
      testCount := testCount + 1
      if testCount ≥ maxCount then return 1
  return if testCount == 0 && !domain.isAppOf ``Fin then 0 else 1

/-- Without `DecidableEq`, values are compared constructor by constructor. -/
partial def evaluateEq (type a b : Expr) (depth : Nat) : TestM Int := do
  if ← pure (a == b) <||> isProp type then return 2
  let type ← whnfD type
  if type.isProp then return ← evaluate (mkIff a b) depth
  if isNumberType type then
    let equation := mkApp3 (mkConst ``Eq [1]) type a b
    if let some holds ← (evaluateComparison decideCondition equation).run then return if holds then 2 else -2
    if containsReal equation then return 0
  if let .forallE _ domain range _ := type then
    return ← evaluateForall domain fun x => evaluateEq (range.instantiate1 x) (a.beta #[x]) (b.beta #[x]) depth
  let byConstructors : TestM Int := do
    let reduce (e : Expr) := withLimit (·.reductionHeartbeats) none do
      constructorApp? (← withTransparency .all (whnf e))
    let (some (c, as), some (d, bs)) := (← reduce a, ← reduce b) | return 0
    if c.name != d.name then return -2
    ((as.zip bs).extract c.numParams).foldlM (init := 2) fun result (a, b) => do
      if depth ≥ (← getLimits).maxEvaluationDepth || (← isTypeFormer a) then return min result 0
      evaluateAnd result (evaluateEq (← inferType a) a b (depth + 1))
  if containsReal type then return ← byConstructors
  let some decision ← findDecidableEq? type | byConstructors
  evaluateDecidable (← mkEq a b) (mkApp2 decision a b) depth byConstructors

/-- An inductive predicate holds if the premises of a matching constructor hold. -/
partial def evaluateInductive (p : Expr) (depth : Nat) : TestM Int := do
  let some constructors ← getRules p | return 0
  constructors.foldlM (init := -1) fun result rule => do
    if result == 2 then return 2
    let negation ← lambdaTelescope rule fun fields _ => mkForallFVars fields (mkConst ``False)
    return max result (-(← evaluate negation (depth + 1)))

end

end LspProver.Refute
