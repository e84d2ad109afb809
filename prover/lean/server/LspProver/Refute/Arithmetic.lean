import LspProver.Refute.Cache

/-!
Exact arithmetic on `Nat`, `Int`, `Rat` and the rational elements of `Real`. The kernel cannot evaluate reals, and is
several times slower on the other types. The server does not import Mathlib, so its constants are matched by name.
-/
open Lean Meta

namespace LspProver.Refute

def isIntegralType (type : Expr) : Bool := type.isConstOf ``Nat || type.isConstOf ``Int

def isDenseType (type : Expr) : Bool := type.isConstOf ``Rat || type.isConstOf `Real

def isNumberType (type : Expr) : Bool := isIntegralType type || isDenseType type

def containsDenseType (e : Expr) : Bool := (e.find? isDenseType).isSome

private def countBits (q : Rat) : Nat := q.num.natAbs.log2 + q.den.log2 + 1

private def computePower? (maxBitCount : Nat) (base exponent : Rat) : Option Rat := do
  guard (exponent.den == 1 && countBits base * exponent.num.natAbs ≤ maxBitCount)
  return base ^ exponent.num

/-- `none` if the root is irrational. The root of a negative number is 0, as in Mathlib. -/
private def computeSquareRoot? (q : Rat) : Option Rat := do
  if q.num ≤ 0 then return 0
  let root := mkRat q.num.natAbs.sqrt q.den.sqrt
  guard (root * root == q)
  return root

structure Operator where
  operandCount : Nat
  /-- Takes `maxBitCount`, the operator's first type argument and its operands. A missing operand is 0. -/
  apply : Nat → Expr → Rat → Rat → Option Rat

def operators : Std.HashMap Name Operator :=
  let constant (value : Rat) : Operator := ⟨0, fun _ _ _ _ => some value⟩
  let unary (f : Rat → Rat) : Operator := ⟨1, fun _ _ _ a => some (f a)⟩
  let binary (f : Rat → Rat → Rat) : Operator := ⟨2, fun _ _ a b => some (f a b)⟩
  let convert (f : Rat → Int) : Operator := unary fun a => Rat.ofInt (f a)
  .ofList [
    (``Zero.zero, constant 0), (``Nat.zero, constant 0), (``One.one, constant 1),
    (``HAdd.hAdd, binary (· + ·)), (``HMul.hMul, binary (· * ·)), (``HSMul.hSMul, binary (· * ·)),
    (``HSub.hSub, ⟨2, fun _ type a b => some (if type.isConstOf ``Nat && a < b then 0 else a - b)⟩),
    (``HDiv.hDiv, ⟨2, fun _ type a b => some (if isIntegralType type then Rat.ofInt (a.num / b.num) else a / b)⟩),
    (``HMod.hMod, ⟨2, fun _ type a b => if isIntegralType type then some (Rat.ofInt (a.num % b.num)) else none⟩),
    (``HPow.hPow, ⟨2, fun maxBitCount _ => computePower? maxBitCount⟩),
    (`Real.sqrt, ⟨1, fun _ _ _ => computeSquareRoot?⟩),
    (``Max.max, binary max), (``Min.min, binary min), (``Neg.neg, unary (- ·)), (``Inv.inv, unary (·⁻¹)),
    (`abs, unary Rat.abs), (`Norm.norm, unary Rat.abs), (``Int.natAbs, unary Rat.abs),
    (`Dist.dist, binary fun a b => Rat.abs (a - b)),
    (``Nat.succ, unary (· + 1)), (``Int.negSucc, unary (- · - 1)), (``Int.toNat, unary (max 0)),
    (``Int.ofNat, unary id), (``Nat.cast, unary id), (``NatCast.natCast, unary id), (``Int.cast, unary id),
    (``IntCast.intCast, unary id), (`Rat.cast, unary id),
    (`Int.floor, convert Rat.floor), (`Int.ceil, convert Rat.ceil),
    (`Nat.floor, convert (max 0 ·.floor)), (`Nat.ceil, convert (max 0 ·.ceil))]

private def getOperator? (e : Expr) : Option Operator := do
  let operator ← operators[← e.getAppFn.constName?]?
  let count := e.getAppNumArgs
  guard (count == operator.operandCount || (count > operator.operandCount && isNumberType (e.getArg! 0)))
  return operator

/-- The sequence, if `e` is the length of a list, an array or a string. -/
private def getMeasuredSequence? (e : Expr) : Option Expr :=
  if e.isAppOfArity ``List.length 2 || e.isAppOfArity ``Array.size 2 || e.isAppOfArity ``String.length 1 then e.appArg!
  else none

private def getLiteralLength? (sequence : Expr) : Option Nat :=
  if let .lit (.strVal text) := sequence then some text.length
  else (sequence.listLit? <|> sequence.arrayLit?).map (·.2.length)

/-- A relation between numbers, in which `≥` and `>` are reversed. -/
structure Comparison where
  relation : Name
  type : Expr
  left : Expr
  right : Expr

def getComparison? (p : Expr) : Option Comparison :=
  Option.filter (isNumberType ·.type) <| match_expr p with
  | Eq type a b => some ⟨``Eq, type, a, b⟩
  | Ne type a b => some ⟨``Ne, type, a, b⟩
  | LE.le type _ a b => some ⟨``LE.le, type, a, b⟩
  | GE.ge type _ a b => some ⟨``LE.le, type, b, a⟩
  | LT.lt type _ a b => some ⟨``LT.lt, type, a, b⟩
  | GT.gt type _ a b => some ⟨``LT.lt, type, b, a⟩
  | Dvd.dvd type _ a b => if isIntegralType type then some ⟨``Dvd.dvd, type, a, b⟩ else none
  | _ => none

private partial def isArithmeticTerm (e : Expr) : Bool :=
  let isVariable (e : Expr) := e.isFVar || e.isBVar
  isVariable e || e.nat?.isSome || (getMeasuredSequence? e).any isVariable ||
    (getOperator? e).any fun operator => (List.range operator.operandCount).all (isArithmeticTerm <| e.getRevArg! ·)

/-- Whether `p` has no quantifier, and compares only variables, lengths and numerals under `operators`. -/
partial def isArithmetic (p : Expr) : Bool :=
  if [``And, ``Or, ``Iff, ``Not].any p.isAppOf then p.getAppArgs.all isArithmetic
  else (getComparison? p).any fun comparison => isArithmeticTerm comparison.left && isArithmeticTerm comparison.right

/-- The literal for `value` in `type`: a numeral, its negation, or a quotient of those. -/
partial def mkNumber? (type : Expr) (value : Rat) : TestM (Option Expr) := do
  let key := (type, value.num, value.den)
  if let some cached := (← get).numerals[key]? then return cached
  let applyOperator (name : Name) (operands : Array Rat) : OptionT TestM Expr := do
    let operands ← operands.mapM fun operand => OptionT.mk (mkNumber? type operand)
    OptionT.mk (tryElaborate? (mkAppM name operands) : MetaM _)
  let result ←
    if value.den != 1 then
      if isDenseType type then (applyOperator ``HDiv.hDiv #[value.num, value.den]).run else pure none
    else if value.num < 0 then
      if type.isConstOf ``Nat then pure none else (applyOperator ``Neg.neg #[-value]).run
    else if type.isConstOf ``Nat then pure (some (mkNatLit value.num.toNat))
    else tryElaborate? (mkNumeral type value.num.toNat)
  modify fun cache => { cache with numerals := cache.numerals.insert key result }
  return result

/-- One step of reduction. Mathlib's functions on reals unfold to Cauchy sequences, so they stay folded. -/
private def unfoldNumber? (e : Expr) : MetaM (Option Expr) := withLimit (·.elaborationHeartbeats) none do
  let reduced ← whnfCore e
  if reduced != e then return reduced
  let some name := e.getAppFn.constName? | return none
  if isMathlibConstant (← getEnv) name && (← getProjectionFnInfo? name).all (·.fromClass) then return none
  unfoldDefinition? e

def isCollectionType (type : Expr) : Bool := [``List, ``Array, `Finset, `Multiset].any (type.isAppOfArity · 1)

private partial def getInsertedElements? (collection : Expr) : Option (List Expr) :=
  match_expr collection with
  | EmptyCollection.emptyCollection _ _ => some []
  | Singleton.singleton _ _ _ element => some [element]
  | Insert.insert _ _ _ element rest => (getInsertedElements? rest).map (element :: ·)
  | _ => none

private def reduceToElements? (type collection : Expr) : MetaM (Option (List Expr)) := do
  let mut list := if type.isAppOf ``Array || type.isAppOf `Finset then .proj type.getAppFn.constName! 0 collection
    else collection
  if type.isAppOf `Finset || type.isAppOf `Multiset then
    let quotient ← withTransparency .all (whnf list)
    unless quotient.isAppOfArity ``Quot.mk 3 do return none
    list := quotient.appArg!
  return (← normalizeValue list).listLit?.map (·.2)

/-- Decides the condition of an `if`. -/
abbrev Decider := Expr → OptionT TestM Bool

mutual

/-- The value of the closed term `e`. Without `decide?`, it fails unless `e` consists of literals and `operators`. -/
partial def evaluateNumber (decide? : Option Decider) (e : Expr) (depth : Nat := 0) : OptionT TestM Rat := do
  guard (depth < (← getLimits).maxNumberDepth)
  let e := e.consumeMData.headBeta
  if let some n := e.rawNatLit? then return n
  if let some n := e.nat? then
    if ← pure (isNumberType (e.getArg! 0)) <&&> isLibraryTerm e then return n
  if let some length := getMeasuredSequence? e >>= getLiteralLength? then return length
  if let some operator := getOperator? e then
    if ← isLibraryTerm (e.getBoundedAppFn operator.operandCount) then
      let a ← if operator.operandCount > 1 then evaluateNumber decide? e.appFn!.appArg! (depth + 1) else pure 0
      let b ← if operator.operandCount > 0 then evaluateNumber decide? e.appArg! (depth + 1) else pure 0
      let maxBitCount := (← getLimits).maxBitCount
      let some result := operator.apply maxBitCount (if e.isApp then e.getArg! 0 else e) a b | failure
      guard (countBits result ≤ maxBitCount)
      return result
  let some decide := decide? | failure
  if let some cached := (← get).numbers[e]? then return ← OptionT.mk (pure cached)
  let result ← (evaluateApplication decide e (depth + 1)).run
  modify fun cache => { cache with numbers := cache.numbers.insert e result }
  OptionT.mk (pure result)

partial def evaluateApplication (decide : Decider) (e : Expr) (depth : Nat) : OptionT TestM Rat := do
  Core.checkSystem "arithmetic"
  let type ← whnfR (← inferType e)
  guard (isNumberType type)
  let recurse (e : Expr) := evaluateNumber (some decide) e depth
  let args := e.getAppArgs
  if e.isAppOfArity ``ite 5 then return ← recurse args[if ← decide args[1]! then 3 else 4]!
  if e.isAppOfArity ``dite 5 then
    let (branch, condition) := if ← decide args[1]! then (args[3]!, args[1]!) else (args[4]!, mkNot args[1]!)
    return ← recurse (mkApp branch (mkAssumedProof condition))
  if e.isAppOfArity ``OfScientific.ofScientific 5 && (← isLibraryTerm e) then
    let exponent ← recurse args[4]!
    let exponent := if args[3]!.isConstOf ``true then -exponent else exponent
    let some scale := computePower? (← getLimits).maxBitCount 10 exponent | failure
    return (← recurse args[2]!) * scale
  let isSum := e.isAppOfArity `Finset.sum 5
  if isSum || e.isAppOfArity `Finset.prod 5 then
    guard (← isLibraryTerm args[2]!)
    let terms ← (← getElements decide args[3]!).mapM fun element => recurse (mkApp args[4]! element)
    return if isSum then terms.foldl (· + ·) 0 else terms.foldl (· * ·) 1
  if e.isAppOfArity `Finset.card 2 then return (← getElements decide args[1]!).length
  if isIntegralType type && !containsDenseType e then
    return ← evaluateNumber none (← withHeartbeatLimit (← get).evaluationHeartbeats e (normalizeValue e))
  let some unfolded ← unfoldNumber? e | failure
  recurse unfolded

/-- The elements of a closed `List`, `Array`, `Finset` or `Multiset`. -/
partial def getElements (decide : Decider) (collection : Expr) : OptionT TestM (List Expr) := do
  if collection.isAppOfArity `Finset.range 1 then
    let count := (← evaluateNumber (some decide) collection.appArg!).num.toNat
    guard (count ≤ (← getLimits).maxElementCount)
    return (List.range count).map mkNatLit
  let type ← whnfR (← inferType collection)
  guard (isCollectionType type)
  if type.isAppOf `Finset && type.appArg!.isConstOf `Real then
    let some elements := getInsertedElements? collection | failure
    let values ← elements.mapM (evaluateNumber (some decide) ·)
    return ← values.eraseDups.mapM fun value => OptionT.mk (mkNumber? type.appArg! value)
  let some elements ← withHeartbeatLimit (← get).evaluationHeartbeats none (reduceToElements? type collection) | failure
  guard (elements.length ≤ (← getLimits).maxElementCount)
  return elements

end

/-- The truth value of `p`, if it compares two numbers whose values are rational. -/
def evaluateComparison (decide : Decider) (p : Expr) : OptionT TestM Bool := do
  let some { relation, left, right, .. } := getComparison? p | failure
  guard (← isLibraryTerm (p.getBoundedAppFn 2))
  -- Other functions on integers are left to the kernel, which reduces them faster than `whnf`.
  let decide? := if containsDenseType p then some decide else none
  let (a, b) := (← evaluateNumber decide? left, ← evaluateNumber decide? right)
  if relation == ``Dvd.dvd then return b.num % a.num == 0
  if relation == ``LE.le then return a ≤ b
  if relation == ``LT.lt then return a < b
  return (a == b) == (relation == ``Eq)

end LspProver.Refute
