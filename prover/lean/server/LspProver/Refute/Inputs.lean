import LspProver.Refute.Evaluate
import LspProver.Refute.Statement

/-!
Enumerates the assignments that satisfy a statement's hypotheses. Each conjunct of a hypothesis is checked as soon as
its variables have values, and directs the choice of the last of them.
-/
open Lean Meta

namespace LspProver.Refute

structure Binder where
  role : Role
  /-- Its loose variables are the earlier binders. -/
  domain : Expr
  /-- Marked conjuncts of the hypotheses. Their loose variables are this binder and the earlier ones. -/
  conditions : Array Expr
  /-- Whether it is a list, an array or a string that has conditions. -/
  isConstrainedSequence : Bool
  deriving Inhabited

/-- A monomorphic statement, prepared for testing. -/
structure Variant extends Specialization where
  binders : Array Binder
  /-- Marked. Its loose variables are the binders. -/
  target : Expr

/-- Propositions whose conjunction is equivalent to `p`, through `&&` and the user's definitions. -/
private partial def splitConjuncts (p : Expr) (depth : Nat := 0) : MetaM (Array Expr) := do
  let p := p.cleanupAnnotations.headBeta
  let isBoolean := p.eq?.any (·.2.2.isConstOf ``true)
  let e := if isBoolean then p.appFn!.appArg!.headBeta else p
  let toProposition (e : Expr) := if isBoolean then mkApp2 p.appFn!.appFn! e p.appArg! else e
  if e.isTrue then return #[]
  if let .letE _ _ value body _ := e then return ← splitConjuncts (toProposition (body.instantiate1 value)) depth
  if e.isAppOfArity ``And 2 || e.isAppOfArity ``and 2 then
    return ← e.getAppArgs.flatMapM (splitConjuncts <| toProposition ·)
  if e.isAppOfArity ``Decidable.decide 2 then return ← splitConjuncts (e.getArg! 0) depth
  if depth ≥ (← getLimits).maxConditionDepth || e.getAppFn.constName?.all (isLibraryConstant (← getEnv)) then
    return #[p]
  let some unfolded ← withLimit (·.unfoldingHeartbeats) none (unfoldDefinition? e) | return #[p]
  let conjuncts ← splitConjuncts (toProposition unfolded) (depth + 1)
  -- The definition may have an instance that its body lacks.
  return if conjuncts.size == 1 && !conjuncts.all isArithmetic then #[p] else conjuncts

private def isSequenceType (type : Expr) : Bool := [``List, ``Array, ``String].any type.isAppOf

/-- `none` if `testType` lacks an instance of one of Mathlib's classes, whose elements are too many to enumerate. -/
def createVariant? (testType : List Expr) (statement : Expr) (markTarget : Expr → MetaM Expr := markDecidable) :
    MetaM (Option Variant) := do
  let specialization ← specializeTypes testType statement
  if testType.length > max 1 specialization.types.size then return none
  let statement := specialization.statement
  let roles ← getRoles statement true
  let env ← getEnv
  forallTelescope statement fun xs target => do
    let domains ← xs.mapM inferType
    let mut conditions := xs.map fun _ => (#[] : Array Expr)
    for ((role, domain), index) in (roles.zip domains.toList).zipIdx do
      if role != .proof then
        if (← isClass? domain).any (isMathlibConstant env) && !domain.hasFVar then return none
        continue
      for conjunct in ← splitConjuncts domain do
        let last := (List.range index).findRev? (conjunct.containsFVar xs[·]!.fvarId!) |>.getD index
        let marked := (← markDecidable conjunct).abstractRange (last + 1) xs
        conditions := conditions.modify last (·.push marked)
    let binders ← roles.toArray.mapIdxM fun index role => return {
      role, domain := domains[index]!.abstractRange index xs, conditions := conditions[index]!
      isConstrainedSequence :=
        role == .value && !conditions[index]!.isEmpty && isSequenceType (← whnfD domains[index]!) }
    return some { specialization with binders, target := (← markTarget target).abstract xs }

/-- The value of the innermost variable, if `condition` equates it with a term in the variables `assigned`. -/
private def findDefinition? (domain : Expr) (assigned : Array Expr) (condition : Expr) : TestM (Option Expr) := do
  let some (_, a, b) := (removeMarker condition).eq? | return none
  let some (_, other) := [(a, b), (b, a)].find? fun (side, other) => side == .bvar 0 && !other.hasLooseBVar 0
    | return none
  let term := (other.lowerLooseBVars 1 1).instantiateRev assigned
  if isNumberType domain then
    if let some value ← (evaluateNumber (some decideCondition) term).run then return ← mkNumber? domain value
  -- A reported value must not contain the placeholder for a hypothesis.
  if term.hasSorry then withHeartbeatLimit (← get).evaluationHeartbeats term (normalizeValue term) else return term

/--
If `condition` is linear in the innermost variable and excludes 0, maps a size to the value at that distance from the
root. Enumeration from 0 would not reach the solution of `3 * x = 100` or of `1000 < x`.
-/
private def findBoundary (domain : Expr) (assigned : Array Expr) (condition : Expr) :
    OptionT TestM (Nat → Option Rat) := do
  let some { relation, left, right, .. } := getComparison? condition | failure
  guard (isNumberType domain && relation != ``Ne && relation != ``Dvd.dvd)
  let getDifference (x : Rat) : OptionT TestM Rat := do
    let assigned := assigned.push (← OptionT.mk (mkNumber? domain x))
    let evaluateSide (side : Expr) := evaluateNumber (some decideCondition) (side.instantiateRev assigned)
    return (← evaluateSide left) - (← evaluateSide right)
  let offset ← getDifference 0
  guard (if relation == ``Eq then offset != 0 else offset > 0)
  let slope := (← getDifference 1) - offset
  guard (slope != 0 && (← getDifference 2) == offset + 2 * slope)
  let root := -offset / slope
  if relation == ``Eq then return fun size => if size == 0 then some root else none
  guard (root * root > 9)
  let start := if isIntegralType domain then Rat.ofInt root.floor else root
  return fun size => some (if root > 0 then start + size else start - size)

private def mkSequence (type : Expr) (elements : Array Expr) : MetaM Expr := do
  if type.isConstOf ``String then return toExpr (String.ofList (← elements.toList.filterMapM (getCharValue? ·)))
  let apply (name : Name) := mkApp (mkConst name type.getAppFn.constLevels!) type.appArg!
  let list := elements.foldr (mkApp2 (apply ``List.cons)) (apply ``List.nil)
  return if type.isAppOf ``Array then mkApp (apply ``List.toArray) list else list

/--
Enumerates sequences by rank among the admissible choices: the size of a length is the number of smaller admissible
lengths, and that of an element is the number of earlier values that extend its prefix. So `[0, 1, 2, 3]` has size 4 if
the conditions exclude duplicates, and not 10. It omits a sequence that satisfies a condition which a prefix violates.
-/
private partial def forEachSequence (type : Expr) (assigned conditions : Array Expr) (size : Nat)
    (visit : Expr → TestM Bool) : TestM Bool := do
  let satisfies (conditions elements : Array Expr) : TestM Bool := pure conditions.isEmpty <||> do
    let assigned := assigned.push (← mkSequence type elements)
    conditions.allM fun condition => return (← evaluate (condition.instantiateRev assigned)) > 0
  let (lengthConditions, others) := conditions.partition isArithmetic
  let prefixConditions ← others.filterM (satisfies #[·] #[])
  let { maxAlphabetSize, maxSequenceLength, maxRejectionCount, .. } ← getLimits
  let values ← getFirstValues (if type.isApp then type.appArg! else mkConst ``Char) maxAlphabetSize
  let literals : Array Nat ← read
  let rec extend (length : Nat) (elements : Array Expr) (size : Nat) : TestM Bool := do
    Core.checkSystem "counterexample"
    if elements.size == length then return ← pure (size == 0) <&&> do visit (← mkSequence type elements)
    let mut (rank, rejectedCount) := (0, 0)
    for value in values do
      if rank > size || (rank > 0 && rejectedCount > maxRejectionCount) then break
      -- After the small values, only the goal's literals are likely to be admissible.
      if rejectedCount > maxRejectionCount + 2 * elements.size && !literals.any (mkRawNatLit · |>.occurs value) then
        continue
      let extended := elements.push value
      unless ← satisfies prefixConditions #[value] <&&> satisfies prefixConditions extended do
        rejectedCount := rejectedCount + 1
        continue
      if ← extend length extended (size - rank) then return true
      (rank, rejectedCount) := (rank + 1, 0)
    return false
  let mut rank := 0
  for length in [0:if values.isEmpty then 1 else maxSequenceLength + 1] do
    if rank > size then break
    if ← satisfies lengthConditions (Array.replicate length (values.getD 0 default)) then
      if ← extend length #[] (size - rank) then return true
      rank := rank + 1
  return false

structure InputOrder where
  /-- Whether to accept an assignment, given the result of `evaluate` for a condition. -/
  accepts : Int → TestM Bool
  /-- Whether to use `forEachSequence`, which is incomplete. -/
  isRanked : Bool := false
  /-- Unless it is 0, it rotates the order of the choices, so that the first assignment is a pseudorandom sample. -/
  seed : Nat := 0

/-- Calls `visit` with each assignment of the total `size` that satisfies the conditions, until it returns true. -/
partial def forEachInput (variant : Variant) (order : InputOrder) (visit : Array Expr → TestM Bool) (size : Nat)
    (assigned : Array Expr := #[]) : TestM Bool := do
  Core.checkSystem "counterexample"
  let some binder := variant.binders[assigned.size]? | pure (size == 0) <&&> visit assigned
  let domain := binder.domain.instantiateRev assigned
  let next (size : Nat) (value : Expr) : TestM Bool :=
    let assigned := assigned.push value
    (binder.conditions.allM fun condition => do order.accepts (← evaluate (condition.instantiateRev assigned))) <&&>
      forEachInput variant order visit size assigned
  let rotate {α} (choices : List α) :=
    if order.seed == 0 then choices else choices.rotateLeft ((hash (order.seed, assigned.size)).toNat >>> 8)
  match binder.role with
  | .proof => next size (mkAssumedProof domain)
  | .unused => (← getAnyValue? domain).toList.anyM (next size)
  | .value =>
    if let some value ← binder.conditions.findSomeM? (findDefinition? domain assigned) then return ← next size value
    let boundaries ← binder.conditions.filterMapM fun condition => (findBoundary domain assigned condition).run
    let isLast := !variant.binders.any (·.role == .value) (start := assigned.size + 1)
    (if isLast then [size] else rotate (List.range (size + 1))).anyM fun valueSize => do
      if order.isRanked && binder.isConstrainedSequence then
        return ← forEachSequence (← whnfD domain) assigned binder.conditions valueSize (next (size - valueSize))
      let solved ← (boundaries.filterMap (· valueSize)).filterMapM (mkNumber? domain)
      (rotate ((← getValues domain valueSize) ++ solved).toList).anyM (next (size - valueSize))

end LspProver.Refute
