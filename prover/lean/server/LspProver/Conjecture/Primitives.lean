import Lean

/-! The interpreter's values, and the functions that it computes natively. -/
open Lean

namespace LspProver.Conjecture

inductive Value where
  | nat (value : Nat)
  | int (value : Int)
  /-- An evaluated proposition. -/
  | truth (value : Bool)
  /-- A constructor with its fields, or a type with its arguments. A string has one field, its list of characters. -/
  | data (name : Name) (fields : Array Value)
  | closure (body : Expr) (scope arguments : List Value)
  /-- A random function: the hash of its argument selects a result. -/
  | table (results : Array Value)
  /-- An unevaluated term without bound variables. -/
  | code (term : Expr)
  /-- An index into `State.heap`. -/
  | thunk (index : Nat)
  | erased
  deriving Inhabited, BEq, Hashable

partial def Value.getElements (collection : Value) : List Value := match collection with
  | .data ``List.cons #[head, tail] => head :: tail.getElements
  | .data ``Array.mk #[list] => list.getElements
  | _ => []

private partial def Value.getElement? (collection : Value) (index : Nat) : Option Value := match collection with
  | .data ``List.cons #[head, tail] => if index == 0 then head else tail.getElement? (index - 1)
  | .data ``Array.mk #[list] => list.getElement? index
  | _ => none

/-- Whether a value is fully evaluated, and at most `maxDepth` deep. -/
partial def Value.isNormal (maxDepth : Nat) : Value → Bool
  | .data _ fields => maxDepth > 0 && fields.all (isNormal (maxDepth - 1))
  | .closure .. | .code _ | .thunk _ => false
  | _ => true

def Value.ofList (elements : List Value) : Value :=
  elements.foldr (fun head tail => .data ``List.cons #[head, tail]) (.data ``List.nil #[])

private def Value.isSequence : Value → Bool
  | .data name _ => name == ``List.cons || name == ``List.nil || name == ``Array.mk
  | _ => false

/-- Applies `f` to the elements of a list or of an array. -/
private def Value.mapSequence? (f : List Value → List Value) (sequence : Value) : Option Value :=
  if !sequence.isSequence then none else
  let list := Value.ofList (f sequence.getElements)
  if sequence matches .data ``Array.mk _ then Value.data ``Array.mk #[list] else list

def Value.isPermutation (a b : Value) : Bool := a.getElements.isPerm b.getElements

def ofBool (value : Bool) : Value := .data (if value then ``Bool.true else ``Bool.false) #[]
private def ofDecision (value : Bool) : Value :=
  .data (if value then ``Decidable.isTrue else ``Decidable.isFalse) #[.erased]

/-- A function that is computed natively from its fully evaluated arguments, after `skippedCount` others. -/
structure Primitive where
  skippedCount : Nat
  strictCount : Nat
  run : List Value → Option Value

def getPrimitive? (name : Name) : Option Primitive :=
  let unary (skipped : Nat) (f : Value → Option Value) := some ⟨skipped, 1, fun | [a] => f a | _ => none⟩
  let binary (skipped : Nat) (f : Value → Value → Option Value) := some ⟨skipped, 2, fun | [a, b] => f a b | _ => none⟩
  let onNats (f : Nat → Nat → Value) := binary 0 fun | .nat a, .nat b => f a b | _, _ => none
  let onInts (f : Int → Int → Value) := binary 0 fun | .int a, .int b => f a b | _, _ => none
  let onString (f : Value → Value) := unary 0 fun | .data ``String #[list] => f list | _ => none
  -- A product is bounded, because heartbeats do not count the time of arithmetic.
  let isSmall (n : Nat) := n < 2 ^ 256
  -- Notation on numbers is computed directly, since unfolding its instances would take most of the time.
  let arithmetic (skipped : Nat) (f : Int → Int → Int) := binary skipped fun
    | .nat a, .nat b => if isSmall a && isSmall b then some (.nat (f a b).toNat) else none
    | .int a, .int b => some (if isSmall a.natAbs && isSmall b.natAbs then .int (f a b) else .erased)
    | _, _ => none
  let comparison (f : Int → Int → Bool) := binary 2 fun
    | .nat a, .nat b => some (.truth (f a b)) | .int a, .int b => some (.truth (f a b)) | _, _ => none
  match name with
  | ``HAdd.hAdd => arithmetic 4 (· + ·) | ``HSub.hSub => arithmetic 4 (· - ·) | ``HMul.hMul => arithmetic 4 (· * ·)
  | ``HDiv.hDiv => arithmetic 4 (· / ·) | ``HMod.hMod => arithmetic 4 (· % ·)
  | ``Max.max => arithmetic 2 max | ``Min.min => arithmetic 2 min
  | ``LT.lt => comparison (· < ·) | ``LE.le => comparison (· ≤ ·)
  | ``GT.gt => comparison (· > ·) | ``GE.ge => comparison (· ≥ ·)
  | ``Not => unary 0 fun | .truth holds => some (.truth !holds) | _ => none
  | ``Ne => binary 1 (Value.truth <| · != ·)
  | ``GetElem?.getElem! => binary 6 fun | collection, .nat index => collection.getElement? index | _, _ => none
  | ``GetElem.getElem => binary 5 fun | collection, .nat index => collection.getElement? index | _, _ => none
  | ``GetElem?.getElem? => binary 5 fun
    | collection, .nat index => if !collection.isSequence then none else
      some ((collection.getElement? index).elim (.data ``Option.none #[]) (.data ``Option.some #[·]))
    | _, _ => none
  | ``Membership.mem => binary 3 fun collection element =>
    if collection.isSequence then some (.truth (collection.getElements.contains element)) else none
  | ``BEq.beq => binary 2 fun
    | .nat a, .nat b => ofBool (a == b) | .int a, .int b => ofBool (a == b) | _, _ => none
  | ``HAppend.hAppend => binary 4 fun a b => if b.isSequence then a.mapSequence? (· ++ b.getElements) else none
  | ``List.reverse | ``Array.reverse => unary 1 (Value.mapSequence? List.reverse)
  | ``List.take => binary 1 fun | .nat count, list => list.mapSequence? (·.take count) | _, _ => none
  | ``List.drop => binary 1 fun | .nat count, list => list.mapSequence? (·.drop count) | _, _ => none
  | ``List.range => unary 0 fun
    | .nat count => if count ≤ 256 then Value.ofList ((List.range count).map .nat) else none
    | _ => none
  | ``Array.push => binary 1 fun array element => array.mapSequence? (·.concat element)
  | ``Array.setIfInBounds => some ⟨1, 3, fun
    | [array, .nat index, element] => array.mapSequence? (·.set index element)
    | _ => none⟩
  | ``Nat.add => onNats (.nat <| · + ·) | ``Nat.sub => onNats (.nat <| · - ·)
  | ``Nat.div => onNats (.nat <| · / ·) | ``Nat.mod => onNats (.nat <| · % ·)
  | ``Nat.mul => onNats fun a b => if isSmall a && isSmall b then .nat (a * b) else .erased
  | ``Nat.pow => onNats fun a b => if isSmall a && b ≤ 128 then .nat (a ^ b) else .erased
  | ``Nat.le => onNats (.truth <| · ≤ ·) | ``Nat.lt => onNats (.truth <| · < ·)
  | ``Nat.beq => onNats (ofBool <| · == ·) | ``Nat.ble => onNats (ofBool <| · ≤ ·)
  | ``Nat.decLe => onNats (ofDecision <| · ≤ ·) | ``Nat.decLt => onNats (ofDecision <| · < ·)
  | ``Nat.succ => unary 0 fun | .nat n => some (.nat (n + 1)) | _ => none
  | ``Int.ofNat => unary 0 fun | .nat n => some (.int n) | _ => none
  | ``Int.negSucc => unary 0 fun | .nat n => some (.int (.negSucc n)) | _ => none
  | ``Int.add => onInts (.int <| · + ·) | ``Int.sub => onInts (.int <| · - ·)
  | ``Int.le => onInts (.truth <| · ≤ ·) | ``Int.lt => onInts (.truth <| · < ·)
  | ``Int.decLe => onInts (ofDecision <| · ≤ ·) | ``Int.decLt => onInts (ofDecision <| · < ·)
  | ``Nat.decEq | ``Int.decEq | ``String.decEq => binary 0 (ofDecision <| · == ·)
  | ``Eq => binary 1 (Value.truth <| · == ·) | ``Iff => binary 0 (Value.truth <| · == ·)
  | ``List.Mem => binary 1 fun element list => Value.truth (list.getElements.contains element)
  | ``List.Perm => binary 1 (Value.truth <| ·.isPermutation ·)
  | ``List.length | ``Array.size => unary 1 (Value.nat ·.getElements.length)
  | ``Array.get!Internal => binary 2 fun | array, .nat index => array.getElement? index | _, _ => none
  | ``String.ofList | `String.mk => unary 0 (Value.data ``String #[·])
  | ``String.toList | `String.data => onString id
  | ``String.length => onString (.nat ·.getElements.length)
  | ``String.append => binary 0 fun
    | .data _ #[a], .data _ #[b] => Value.data ``String #[.ofList (a.getElements ++ b.getElements)]
    | _, _ => none
  | _ => none

end LspProver.Conjecture
