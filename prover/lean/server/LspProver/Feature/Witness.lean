import LspProver.Refute.Literals
import LspProver.Refute.Terms

/-! `goal.testWitnesses`: small terms for which the body of an existential target passes tests. -/
open Lean Meta LspProver.Refute

namespace LspProver.Feature.Witness

private structure Limits where
  maxHeartbeats : Nat
  /-- The most tuples in the reply. -/
  maxCount : Nat
  /-- The most nested existentials that one tuple instantiates. -/
  maxArity : Nat
  /-- The largest size of a tuple of values, for a target without variables. -/
  maxSize : Nat
  /-- The most operators in a tuple of terms. -/
  maxLevel : Nat
  maxTermCount : Nat
  /-- The total size of each sample of the goal's variables. -/
  sampleSizes : Array Nat
  /-- Further sizes if all variables are numbers, whose large values cost no more. -/
  numericSampleSizes : Array Nat
  /-- The search stops if this many tuples in a row cannot be evaluated. -/
  maxUnknownCount : Nat
  /-- The samples on which an accepted tuple may fail to evaluate. -/
  maxUnknownSampleCount : Nat
  /-- The depth of a subterm of the goal that counts as an atom. -/
  maxAtomDepth : Nat
  deriving FromJson

/-- Introduces the leading existentials of `target`, up to a proof or a variable whose type depends on another. -/
private def withWitnesses (act : Array Expr → Expr → MetaM α) (witnesses : Array Expr) (target : Expr) : Nat → MetaM α
  | 0 => act witnesses target
  | maxArity + 1 => do
    let reduced ← withLimit (·.unfoldingHeartbeats) target (whnfD target)
    let_expr Exists domain predicate := reduced | act witnesses target
    if (← isProp domain) || domain.hasAnyFVar (witnesses.contains <| .fvar ·) then return ← act witnesses target
    withLocalDeclD `x domain fun x => withWitnesses act (witnesses.push x) (predicate.beta #[x]) maxArity

/-- The smallest values that satisfy the closed `target`. -/
private def findValues (limits : Limits) (target : Expr) (report : Array Expr → MetaM Bool) : TestM Unit := do
  let negate (xs : Array Expr) (body : Expr) : MetaM Expr := do mkForallFVars xs (← mkArrow body (mkConst ``False))
  let negation ← withWitnesses negate #[] target limits.maxArity
  let some variant ← createVariant? [mkConst ``Nat] negation | return
  let unknownCount ← IO.mkRef 0
  let accepts (result : Int) : TestM Bool := do
    unknownCount.modify fun count => if result == 0 then count + 1 else 0
    if (← unknownCount.get) > limits.maxUnknownCount then throwError "The target cannot be evaluated"
    return result > 0
  let visit (values : Array Expr) : TestM Bool := do discard (report values.pop); return true
  let orders := if variant.binders.any (·.isConstrainedSequence) then [true, false] else [false]
  discard <| (List.range limits.maxSize).anyM fun size =>
    orders.anyM fun isRanked => forEachInput variant { accepts, isRanked } visit size

/-- Assignments that no hypothesis rejects. A hypothesis that cannot be evaluated only makes the test stricter. -/
private def collectSamples (limits : Limits) (variant : Variant) : TestM (Array (Array Expr)) := do
  let isNumeric := variant.binders.all fun binder => binder.role != .value || isIntegralType binder.domain
  let sizes := limits.sampleSizes ++ if isNumeric then limits.numericSampleSizes else #[]
  let samples ← IO.mkRef #[]
  let visit (values : Array Expr) : TestM Bool :=
    samples.modifyGet fun all => if all.contains values then (false, all) else (true, all.push values)
  let initial ← IO.getNumHeartbeats
  for (size, index) in sizes.zipIdx do
    if (← IO.getNumHeartbeats) - initial > 1000 * limits.maxHeartbeats / 2 then break
    discard <| forEachInput variant { accepts := (return · ≥ 0), isRanked := true, seed := index + 1 } visit size
  samples.get

/-- The variables, the lengths of those that are sequences, and the subterms of `statements`. -/
private def collectAtoms (maxDepth : Nat) (xs statements : Array Expr) : MetaM (Array Expr) := do
  let lengths ← xs.filterMapM fun x => do
    let type ← inferType x
    [(``List, ``List.length), (``Array, ``Array.size)].find? (type.isAppOf ·.1) |>.mapM (mkAppM ·.2 #[x])
  let subterms ← statements.flatMapM collectApplications
  (xs ++ subterms ++ lengths).toList.eraseDups.toArray.filterM fun e => do
    if e.hasLooseBVars || e.approxDepth.toNat > maxDepth then return false
    return !(← isProof e) && !(← isTypeFormer e)

/-- The terms with the fewest operators that satisfy the body of the target on all samples. -/
private def findTerms (limits : Limits) (variant : Variant) (report : Array Expr → MetaM Bool) : TestM Unit := do
  let samples ← collectSamples limits variant
  if samples.isEmpty then return
  let predicates := samples.map variant.target.instantiateRev
  forallTelescope variant.statement fun xs target => do
    let types ← withWitnesses (fun witnesses _ => witnesses.mapM inferType) #[] target limits.maxArity
    let hypotheses ← (← xs.filterM (isProof ·)).mapM (inferType ·)
    let used := (xs.zip variant.binders).filterMap fun (x, binder) => if binder.role == .proof then none else x
    let atoms ← collectAtoms limits.maxAtomDepth used.reverse (#[target] ++ hypotheses)
    let unknownCount ← IO.mkRef 0
    let isFound ← IO.mkRef false
    let visit (tuple : Array SampledTerm) : TermM Bool := do
      Core.checkSystem "witness"
      let mut passedCount := 0
      for (predicate, index) in predicates.zipIdx do
        let values ← (tuple.zip types).mapM fun (term, type) => term.instantiate type index
        let result ← evaluate (predicate.beta values)
        if result < 0 then unknownCount.set 0; return false
        if result > 0 then passedCount := passedCount + 1
        else if index + 1 - passedCount > limits.maxUnknownSampleCount then break
      if passedCount == 0 || passedCount + limits.maxUnknownSampleCount < predicates.size then
        return (← unknownCount.modifyGet fun count => (count, count + 1)) ≥ limits.maxUnknownCount
      isFound.set true
      report (tuple.map (·.term))
    let search := (List.range (limits.maxLevel + 1)).anyM fun level =>
      forEachTuple types.toList level visit <||> isFound.get
    let isPolymorphic := variant.types.any fun (_, type) => (type.find? (·.isConstOf ``Fin)).isSome
    let context := { variables := xs, samples, atoms, isPolymorphic, maxTermCount := limits.maxTermCount : TermContext }
    discard <| (search.run context).run' {}

private def findWitnesses (limits : Limits) (statement : Expr) (report : Array Expr → MetaM Bool) : TestM Unit := do
  let target := statement.getForallBody
  unless target.hasLooseBVars do return ← findValues limits target report
  let markBody (target : Expr) :=
    withWitnesses (fun xs body => do mkLambdaFVars xs (← markDecidable body)) #[] target limits.maxArity
  let testTypes := [mkApp (mkConst ``Fin) (mkNatLit 3), mkConst ``Int, mkConst ``Rat]
  let some variant ← testTypes.findSomeM? (createVariant? [·] statement markBody) | return
  findTerms limits variant report

/-- Each of `witnesses` has a term for each leading existential. With `isTimeout`, more heartbeats may find more. -/
private def testWitnesses (request : Request) : IO Json := do
  let limits : Limits ← IO.ofExcept (fromJson? request.args)
  let found ← IO.mkRef (#[] : Array (Array String))
  let report (terms : Array Expr) : MetaM Bool := do
    let texts ← withCurrHeartbeats (terms.mapM printOneLine)
    if !texts.isEmpty && texts.all isParsableLine then found.modify (·.push texts)
    return (← found.get).size ≥ limits.maxCount
  let outcome ← testStatement request (← getTestState request) (findWitnesses limits · report)
  return json% { witnesses: $(← found.get), isTimeout: $(outcome.isTimeout), heartbeats: $(outcome.heartbeats) }

def commands : Commands := [("goal.testWitnesses", testWitnesses)]

end LspProver.Feature.Witness
