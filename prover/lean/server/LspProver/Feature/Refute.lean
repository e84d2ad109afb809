import LspProver.Naming
import LspProver.Refute.Derivation
import LspProver.Refute.Inputs
import LspProver.Refute.Literals

/-! `goal.test`: enumerates values for a goal's variables by increasing size, until one falsifies it. -/
open Lean Meta Elab LspProver.Refute

namespace LspProver.Feature.Refute

private structure Candidate where
  variant : Variant
  values : Array Expr
  /-- 2 if the hypotheses are certainly true and the target is certainly false; otherwise 1. -/
  certainty : Int
  /-- Whether the target is certainly false. -/
  isFalsified : Bool

private def evaluateCandidate (variant : Variant) (values : Array Expr) : TestM Candidate := do
  let mut certainty : Int := 2
  for (binder, index) in variant.binders.zipIdx do
    for condition in binder.conditions do
      if certainty > 0 then certainty := min certainty (← evaluate (condition.instantiateRevRange 0 (index + 1) values))
  let negated ← if certainty > 0 then (- ·) <$> evaluate (variant.target.instantiateRev values) else pure 0
  return { variant, values, certainty := min certainty negated, isFalsified := negated == 2 }

/-- Samples say little about a quantifier if the order is dense: they satisfy `∀ ε > 0, x < ε` for any small `x`. -/
private def Candidate.isSpeculative (candidate : Candidate) : Bool :=
  candidate.certainty < 2 && containsDenseType candidate.variant.statement

/-- Replaces the numeral `old` by `new` in `value`. Types, such as the `Fin 7` of a numeral, stay unchanged. -/
private def replaceNumeral (value : Expr) (old new : Nat) : MetaM Expr := Meta.transform value (pre := fun e => do
    if e.nat? == some old then return .done (← mkNumeral (e.getArg! 0) new)
    if e.nat?.isSome || (← isTypeFormer e) || (← isProof e) then return .done e
    return .continue)

/-- Minimizes the goal's literals in a candidate. Other values are minimal by the order of enumeration. -/
private def shrinkCandidate (found : Candidate) : TestM Candidate := do
  let mut best := found
  for index in [0:found.values.size] do
    -- The later values would not have their types.
    let isTypeIndex := (found.variant.binders.extract (index + 1)).zipIdx.any fun (binder, distance) =>
      binder.role != .proof && binder.domain.hasLooseBVar distance
    if isTypeIndex || found.variant.binders[index]!.role == .proof then continue
    for literal in ← read do
      let value := best.values[index]!
      unless (mkRawNatLit literal).occurs value && (← replaceNumeral value literal 0) != value do continue
      let mut (low, high) := (0, literal)
      while low < high do
        let n := if low < 64 then low else (low + high) / 2
        let smaller ← replaceNumeral value literal n
        let tried ← evaluateCandidate found.variant (best.values.set! index smaller)
        -- A proof in the value may be about the old numeral.
        if ← pure (decide (tried.certainty ≥ found.certainty)) <&&> isTypeCorrect smaller then
          (best, high) := (tried, n)
        else low := n + 1
  return best

private structure Progress where
  /-- The smallest size that has not been fully tested. -/
  size : Nat
  /-- The number of assignments that satisfied the hypotheses and for which the target could be evaluated. -/
  testCount : Nat := 0

/-- Ranked enumeration finds most inputs sooner, so complete enumeration follows it by this many sizes. -/
private def completeEnumerationDelay := 2

private def findCandidate (statement : Expr) (minCertainty : Int) (maxSize : Nat) (progress : IO.Ref Progress) :
    TestM (Option Candidate) := do
  let unknownCount ← IO.mkRef 0
  let countUnknown (result : Int) : TestM Unit := do
    if result == 0 && (← progress.get).testCount == 0 then
      if (← unknownCount.modifyGet fun count => (count, count + 1)) ≥ (← getLimits).maxUnknownCount then
        throwError "The statement cannot be evaluated"
  let accepts (result : Int) : TestM Bool := do countUnknown result; return result ≥ minCertainty
  let mut enumerations : Array (Variant × Bool × Nat) := #[]
  let mut pendingTypes := testTypes
  for size in [(← progress.get).size:maxSize] do
    for (testType, cost) in pendingTypes.takeWhile (·.2 ≤ size) do
      pendingTypes := pendingTypes.tail
      -- `Rat` is only for the classes that no other type has.
      if testType.any isDenseType && !enumerations.isEmpty then continue
      let some variant ← createVariant? testType statement | continue
      enumerations := enumerations ++ if variant.binders.any (·.isConstrainedSequence)
        then #[(variant, false, cost + completeEnumerationDelay), (variant, true, cost)] else #[(variant, false, cost)]
      if variant.types.isEmpty then pendingTypes := []; break
    let best ← IO.mkRef (none : Option Candidate)
    for (variant, isRanked, cost) in enumerations do
      let visit (values : Array Expr) : TestM Bool := do
        let result ← evaluate (variant.target.instantiateRev values)
        countUnknown result
        if result != 0 then progress.modify fun p => { p with testCount := p.testCount + 1 }
        if result > -minCertainty then return false
        let candidate ← evaluateCandidate variant values
        best.modify fun old => if old.all (·.certainty < candidate.certainty) then candidate else old
        return candidate.certainty == 2
      if ← pure (decide (cost ≤ size)) <&&> forEachInput variant { accepts, isRanked } visit (size - cost) then break
    -- If shrinking reaches the heartbeat limit, the next request must find the candidate again.
    let shrunk ← (← best.get).mapM shrinkCandidate
    progress.modify ({ · with size := size + 1 })
    if shrunk.isSome then return shrunk
  return none

/-- The arguments of a request with `describe`. -/
private structure DescriptionOptions where
  /-- The limit for deriving one claim, and for the kernel's check of that derivation. -/
  claimHeartbeats : Nat
  /-- For claims about reals. Each accepts a list of lemmas, as `simp` does. -/
  normalizationTactics : Array String
  normalizationLemmas : Array String
  deriving FromJson

/-- The two sides of a relation, each with its value. -/
private def evaluateSides (general target : Expr) : TestM (Array Json) := do
  let stripNot (e : Expr) := e.not?.getD e
  let (genericArgs, valueArgs) := ((stripNot general).getAppArgs, (stripNot target).getAppArgs)
  let explicit :=
    ((← getFunInfo (stripNot general).getAppFn).paramInfo.zip (genericArgs.zip valueArgs)).filter (·.1.isExplicit)
  unless explicit.size == 2 do return #[]
  explicit.filterMapM fun (_, side, value) => do
    if ← isProof side then return none
    let (side, result) := (← printOneLine side, ← printValue value)
    let maxLength := (← getLimits).maxSideLength
    return if side == result || result.length > maxLength then none else some (toJson [side, result])

/--
The propositions that confirm a candidate, each with its derivation: that each value has its type, the hypotheses, and
the negated target. It fails if the kernel rejects a value.
-/
private partial def deriveClaims (derive : Expr → MetaM (Option Expr)) (heartbeatLimit : Nat) (type : Expr)
    (values : List Expr) (earlier : Array Expr := #[]) : OptionT MetaM (List (Expr × Option Expr)) := do
  let deriveClaim (p : Expr) : MetaM (Expr × Option Expr) := do
    let claim ← Core.betaReduce (← mkForallFVars earlier p (usedOnly := true))
    return (claim, ← withLCtx {} {} (derive claim))
  let value :: values := values | return [← deriveClaim (type.not?.getD (mkNot type))]
  let domain := type.bindingDomain!
  let recurse (value : Expr) (earlier : Array Expr) :=
    deriveClaims derive heartbeatLimit (type.bindingBody!.instantiate1 value) values earlier
  unless ← isProp domain do
    let proof := mkApp2 (mkConst ``Nonempty.intro [← getLevel domain]) domain value
    let proof ← mkLambdaFVars earlier proof (usedOnly := true)
    let claim ← inferType proof
    guard (← isAcceptedByKernel claim proof heartbeatLimit)
    return (claim, some proof) :: (← recurse value earlier)
  let (claim, proof?) ← deriveClaim domain
  let rest ← match proof?, domain.hasFVar with
    | some proof, false => recurse proof earlier
    | _, _ => withLocalDeclD `h domain fun h => recurse h (earlier.push h)
  return (claim, proof?) :: rest

private def describeCandidate (state : ProofState) (goal : MVarId) (candidate : Candidate)
    (options : DescriptionOptions) : TermElabM Json := withLCtx {} {} do
  let { variant, values, .. } := candidate
  let limit := options.claimHeartbeats
  let proveReal := proveByNormalization? options.normalizationTactics options.normalizationLemmas limit
  let derive (claim : Expr) := withHeartbeatLimit limit none do
    let derived ← runTests variant.statement limit (findDerivation claim (proveReal := proveReal))
    let proof? ← if derived.isNone && candidate.isSpeculative then proveReal claim else pure derived
    proof?.filterM (isAcceptedByKernel claim · limit)
  let some claims ← (deriveClaims derive limit variant.statement values.toList).run | return .null
  let dependencies ← state.base.getDependencies (variant.instances ++ claims.filterMap (·.2))
  unless dependencies.sorries.isEmpty && dependencies.unproved.isEmpty do return .null
  let evaluationHeartbeats := (← getLimits).evaluationHeartbeats
  let runPrinter {α} (fallback : α) (act : TestM α) :=
    withHeartbeatLimit limit fallback ((act.run #[]).run' { evaluationHeartbeats })
  let (named, sides) ← forallTelescope variant.statement fun xs target => do
    let assignments ← (xs.zip (variant.binders.zip values)).filterMapM fun (x, binder, value) => do
      let decl ← x.fvarId!.getDecl
      if binder.role != .value || decl.binderInfo.isInstImplicit then return none
      let text ← printOneLine value
      return some (decl.userName, ← if ← isValue value then pure text else runPrinter text (printValue value))
    let types ← variant.types.mapM fun (name, type) => return (name, ← printOneLine type)
    return (types ++ assignments, ← runPrinter #[] (evaluateSides target (target.replaceFVars xs values)))
  let goals ← (claims.filter (·.2.isNone)).mapM fun (claim, _) => do
    let goal := (← mkFreshExprSyntheticOpaqueMVar claim).mvarId!
    storeGoal { ← state.capture [] with unusedSectionVariables := #[] } goal #[]
  return json% {
    values: $(named.map fun (name, text) => [toString name.eraseMacroScopes, text]),
    sides: $sides, claims: $goals, isWhole: $(← isWholeStatement goal) }

/--
Tests the sizes from `size` to `maxSize`, within `maxHeartbeats` and the `TestLimits` in `limits`. With
`isCertain`, only fully evaluated candidates count. With `describe`, the reply has the candidate's values and its
unproved claims.
-/
private def testGoal (request : Request) : IO Json := do
  let state ← getTestState request
  let progress ← IO.mkRef { size := ← request.get Nat "size" : Progress }
  let maxSize ← request.get Nat "maxSize"
  let minCertainty := if ← request.getFlag "isCertain" then 2 else 1
  let { result?, isTimeout, heartbeats } ← testStatement request state fun statement => do
    -- A statement that depends on a `sorry` or an axiom has no truth value yet.
    unless state.statement.sorries.isEmpty && state.statement.unproved.isEmpty do
      throwError "The statement has unproved dependencies"
    findCandidate statement minCertainty maxSize progress
  if result?.isNone && !isTimeout then progress.modify ({ · with size := maxSize })
  let found := result?.join
  let described ← (if ← request.getFlag "describe" then found else none).mapM fun candidate => do
    let options : DescriptionOptions ← IO.ofExcept (fromJson? request.args)
    -- No in-place check follows, so deferred proofs must be verified here.
    let state := { state with base.verifyToken := request.cancel }
    state.run request.cancel (describeCandidate state (← state.getFirstGoal) candidate options)
  let { size, testCount } ← progress.get
  return json% {
    size: $size, testCount: $testCount, isExhausted: $(Decidable.decide (size ≥ maxSize)),
    isFalsified: $(found.any fun candidate => candidate.isFalsified && !candidate.isSpeculative),
    isSpeculative: $(found.any (·.isSpeculative)), candidate: $described, heartbeats: $heartbeats }

def commands : Commands := [("goal.test", testGoal)]

end LspProver.Feature.Refute
