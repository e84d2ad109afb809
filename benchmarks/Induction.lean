/-!
Inductive problems in the style of the IsaPlanner and CLAM sets. Each is an `example`, so none can serve as a lemma for
another. Run them with `lsp-prover prove`.
-/
namespace Peano
inductive N | z | s (n : N)
open N
def plus : N → N → N | z, b => b | s a, b => s (plus a b)
def times : N → N → N | z, _ => z | s a, b => plus b (times a b)
def minus : N → N → N | z, _ => z | a, z => a | s a, s b => minus a b
def double : N → N | z => z | s a => s (s (double a))
def half : N → N | z => z | s z => z | s (s a) => s (half a)
def even : N → Bool | z => true | s z => false | s (s a) => even a
def le : N → N → Bool | z, _ => true | _, z => false | s a, s b => le a b
def larger : N → N → N | z, b => b | a, z => a | s a, s b => s (larger a b)
def timesAcc : N → N → N → N | z, _, r => r | s a, b, r => timesAcc a b (plus b r)

example (a b : N) : plus a b = plus b a := by sorry
example (a : N) : double a = plus a a := by sorry
example (a : N) : half (plus a a) = a := by sorry
example (a : N) : even (plus a a) = true := by sorry
example (a b : N) : minus (plus b a) a = b := by sorry
example (a b : N) : le a (plus b a) = true := by sorry
example (a b c : N) : larger (larger a b) c = larger a (larger b c) := by sorry
example (a b c : N) : times (plus a b) c = plus (times a c) (times b c) := by sorry
example (a b : N) : times a b = times b a := by sorry
example (a b : N) : timesAcc a b z = times a b := by sorry

inductive L (α : Type) | nil | cons (x : α) (xs : L α)
open L
def app : L α → L α → L α | nil, b => b | cons x a, b => cons x (app a b)
def len : L α → N | nil => z | cons _ a => s (len a)
def rev : L α → L α | nil => nil | cons x a => app (rev a) (cons x nil)
def revAcc : L α → L α → L α | nil, r => r | cons x a, r => revAcc a (cons x r)
def drop : N → L α → L α | z, a => a | _, nil => nil | s n, cons _ a => drop n a
def take : N → L α → L α | z, _ => nil | _, nil => nil | s n, cons x a => cons x (take n a)
def map (f : α → β) : L α → L β | nil => nil | cons x a => cons (f x) (map f a)
def rotate : N → L α → L α | z, a => a | _, nil => nil | s n, cons x a => rotate n (app a (cons x nil))

example (a : L α) : rev (rev a) = a := by sorry
example (a : L α) : len (rev a) = len a := by sorry
example (a b : L α) : len (app a b) = len (app b a) := by sorry
example (a : L α) : revAcc a nil = rev a := by sorry
example (a b : L α) : rev (app (rev a) (rev b)) = app b a := by sorry
example (a : L α) : len (app a a) = double (len a) := by sorry
example (n : N) (a : L α) : app (take n a) (drop n a) = a := by sorry
example (f : α → β) (a : L α) : map f (rev a) = rev (map f a) := by sorry
example (n : N) (a : L α) : len (rotate n a) = len a := by sorry
example (a : L α) : rotate (len a) a = a := by sorry
end Peano

namespace Lists
def ins (x : Nat) : List Nat → List Nat
  | [] => [x]
  | y :: ys => if x ≤ y then x :: y :: ys else y :: ins x ys
def isort : List Nat → List Nat | [] => [] | x :: xs => ins x (isort xs)
def sorted : List Nat → Bool | [] => true | [_] => true | x :: y :: ys => x ≤ y && sorted (y :: ys)
def occurrences (x : Nat) : List Nat → Nat
  | [] => 0
  | y :: ys => if x = y then occurrences x ys + 1 else occurrences x ys
def merge : List Nat → List Nat → List Nat
  | [], ys => ys
  | xs, [] => xs
  | x :: xs, y :: ys => if x ≤ y then x :: merge xs (y :: ys) else y :: merge (x :: xs) ys
def rev : List α → List α | [] => [] | x :: xs => rev xs ++ [x]
def total : List Nat → Nat | [] => 0 | x :: xs => x + total xs
def totalAcc : List Nat → Nat → Nat | [], r => r | x :: xs, r => totalAcc xs (r + x)
def fact : Nat → Nat | 0 => 1 | n + 1 => (n + 1) * fact n
def factAcc : Nat → Nat → Nat | 0, r => r | n + 1, r => factAcc n ((n + 1) * r)
def sumArray (a : Array Nat) : Nat := Id.run do
  let mut s := 0
  for x in a do s := s + x
  return s

example (l : List Nat) : (isort l).Pairwise (· ≤ ·) ∧ (isort l).Perm l := by sorry
example (l : List Nat) : sorted (isort l) = true := by sorry
example (l : List Nat) : (isort l).length = l.length := by sorry
example (x : Nat) (l : List Nat) : occurrences x (isort l) = occurrences x l := by sorry
example (x : Nat) (l : List Nat) : x ∈ isort l ↔ x ∈ l := by sorry
example (x : Nat) (l : List Nat) : occurrences x (rev l) = occurrences x l := by sorry
example (a b : List Nat) (ha : a.Pairwise (· ≤ ·)) (hb : b.Pairwise (· ≤ ·)) : (merge a b).Pairwise (· ≤ ·) := by sorry
example (l : List Nat) : totalAcc l 0 = total l := by sorry
example (l : List Nat) : total (rev l) = total l := by sorry
example (n : Nat) : factAcc n 1 = fact n := by sorry
example (a : Array Nat) : sumArray a = total a.toList := by sorry
end Lists

namespace Trees
inductive Tree | leaf | node (l : Tree) (x : Nat) (r : Tree)
open Tree
def mirror : Tree → Tree | leaf => leaf | node l x r => node (mirror r) x (mirror l)
def size : Tree → Nat | leaf => 0 | node l _ r => size l + 1 + size r
def flatten : Tree → List Nat | leaf => [] | node l x r => flatten l ++ x :: flatten r
def flattenAcc : Tree → List Nat → List Nat | leaf, a => a | node l x r, a => flattenAcc l (x :: flattenAcc r a)
def add (v : Nat) : Tree → Tree
  | leaf => node leaf v leaf
  | node l x r => if v < x then node (add v l) x r else node l x (add v r)
def build : List Nat → Tree | [] => leaf | x :: xs => add x (build xs)
def IsOrdered : Tree → Prop
  | leaf => True
  | node l x r => (∀ y ∈ flatten l, y < x) ∧ (∀ y ∈ flatten r, x ≤ y) ∧ IsOrdered l ∧ IsOrdered r

example (t : Tree) : flattenAcc t [] = flatten t := by sorry
example (t : Tree) : flatten (mirror t) = Lists.rev (flatten t) := by sorry
example (l : List Nat) : size (build l) = l.length := by sorry
example (v : Nat) (l : List Nat) : v ∈ flatten (build l) ↔ v ∈ l := by sorry
example (v : Nat) (t : Tree) (h : IsOrdered t) : IsOrdered (add v t) := by sorry
example (l : List Nat) : IsOrdered (build l) := by sorry
example (t : Tree) : Lists.total (flatten (mirror t)) = Lists.total (flatten t) := by sorry

inductive Term | number (n : Int) | name (x : String) | sum (a b : Term) | negation (a : Term)
inductive Instruction | push (n : Int) | load (x : String) | sum | negation
def Term.eval (ρ : String → Int) : Term → Int
  | number n => n | name x => ρ x | sum a b => a.eval ρ + b.eval ρ | negation a => -a.eval ρ
def compile : Term → List Instruction
  | .number n => [.push n] | .name x => [.load x]
  | .sum a b => compile a ++ compile b ++ [.sum] | .negation a => compile a ++ [.negation]
def run (ρ : String → Int) : List Instruction → List Int → Option (List Int)
  | [], s => some s
  | .push n :: p, s => run ρ p (n :: s)
  | .load x :: p, s => run ρ p (ρ x :: s)
  | .sum :: p, b :: a :: s => run ρ p ((a + b) :: s)
  | .negation :: p, a :: s => run ρ p (-a :: s)
  | _, _ => none
def increment : List Bool → List Bool | [] => [true] | false :: b => true :: b | true :: b => false :: increment b
def toBinary : Nat → List Bool | 0 => [] | n + 1 => increment (toBinary n)
def fromBinary : List Bool → Nat | [] => 0 | d :: b => d.toNat + 2 * fromBinary b

example (ρ : String → Int) (e : Term) : run ρ (compile e) [] = some [e.eval ρ] := by sorry
example (n : Nat) : fromBinary (toBinary n) = n := by sorry
end Trees
