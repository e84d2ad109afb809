import LspProver.Refute.Ranges

/-!
Evaluation by `cbv`, which rewrites with equations. It is slower than the kernel, and is used only where the kernel is
stuck: on well-founded recursion, iterators and `while` loops.
-/
open Lean Meta Elab

namespace LspProver.Refute

/-- Whether the head of `e` needs no evaluation. -/
def isValue (e : Expr) : MetaM Bool :=
  pure (e.isLit || [``OfNat.ofNat, ``Neg.neg, ``List.toArray, ``Char.ofNat].any e.isAppOf) <||> isConstructorApp e

/-- The value of the closed `term`, and a proof of their equality. -/
def rewriteTerm? (term : Expr) : TestM (Option (Expr × Expr)) := do
  if let some cached := (← get).rewrites[term]? then return cached
  if (← get).rewrites.isEmpty then
    withLimit (·.elaborationHeartbeats) () (Attribute.add `Lean.Loop.forIn_eq_of_monadTail `cbv_eval .missing .local)
  let result ← withHeartbeatLimit ((← getMaxHeartbeats) / 1000) none do
    let value ← mkFreshExprMVar (← inferType term)
    let proof ← proveByTactic (← mkEq term value) do
      let (result, proof) ← Tactic.Conv.convert term (Tactic.evalTactic (← `(conv| cbv)))
      value.mvarId!.assign result
      (← Tactic.getMainGoal).assign proof
    let value ← instantiateMVars value
    return if ← isValue value then some (value, proof) else none
  Core.checkSystem "cbv"
  modify fun cache => { cache with
    rewrites := cache.rewrites.insert term result
    rewriteFailureCount := cache.rewriteFailureCount + if result.isSome then -1 else 1 }
  return result

/-- The maximal closed calls in `p` that return data. Calls of the user's functions, if any, are the only ones. -/
private def collectCalls (p : Expr) : MetaM (Array Expr) := do
  let env ← getEnv
  let applications := (← collectApplications p).filter (!·.hasLooseBVars)
  let select (applications : Array Expr) := applications.foldlM (init := #[]) fun calls e => do
    if ← pure (calls.any e.occurs) <||> isValue e then return calls
    let type ← whnfD (← inferType e)
    if ← pure (type.isSort || type.isForall || type.isAppOf ``PSigma) <||> isProp type then return calls
    return if (← isClass? type).isSome then calls else calls.push e
  let own ← select (applications.filter (·.getAppFn.constName?.any (!isLibraryConstant env ·)))
  if own.isEmpty then select applications else pure own

/-- Replaces the calls in the closed proposition `marked` by their values. Also returns a proof of the equality. -/
def rewriteCalls? (marked : Expr) : TestM (Option (Expr × Expr)) := do
  if (← get).rewriteFailureCount ≥ (← getLimits).maxRewriteFailureCount then return none
  let mut (current, equality) := (marked, ← mkEqRefl marked)
  for call in ← collectCalls (removeMarker marked) do
    let some (value, proof) ← rewriteTerm? call | return none
    let type ← inferType call
    let motive ← withLocalDeclD `x type fun x =>
      mkLambdaFVars #[x] (current.replace fun e => if e == call then some x else none)
    let step := mkApp6 (mkConst ``congrArg [← getLevel type, 1]) type (.sort .zero) call value motive proof
    let next := motive.beta #[value]
    (current, equality) := (next, mkApp6 (mkConst ``Eq.trans [1]) (.sort .zero) marked current next equality step)
  return if current == marked then none else some (current, equality)

end LspProver.Refute
