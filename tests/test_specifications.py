"""The lemmas and invariants for specifications over strings, hash tables, helpers, fuel and accumulators."""

import pytest

from prover.cancellation import CancellationToken
from prover.lean.program_queries import find_closed_form, find_conjectures, infer_invariant
from tests.proving import assert_provable, load_file, open_solver

GOALS = """\
import Std.Data.HashMap
def fresh : List Int → List Int → List Int
  | [], _ => [] | x :: r, seen => if x ∈ seen then fresh r seen else x :: fresh r (x :: seen)
theorem membership (l : List Int) : ∀ x, x ∈ fresh l [] → x ∈ l := sorry
def peaks (m : Int) : List Int → List Int | [] => [] | y :: r => max m y :: peaks (max m y) r
theorem bound (l : List Int) (m : Int) : (m :: peaks m l).Pairwise (· ≤ ·) := sorry
def pairs : Nat → List Int → List (List Int)
  | 0, _ => [] | fuel + 1, l => if l.isEmpty then [] else l.take 2 :: pairs fuel (l.drop 2)
theorem fuel (l : List Int) : (pairs l.length l).flatten = l := sorry
def sums (s : Int) : List Int → List Int | [] => [] | x :: r => (s + x) :: sums (s + x) r
theorem accumulator (l : List Int) : ∀ i < l.length, (sums 0 l)[i]! = (l.take (i + 1)).sum := sorry
def below (k : Int) : List Int → List Int | [] => [] | x :: r => if x < k then x :: below k r else below k r
theorem helper (l : List Int) : (below 3 l).length ≤ l.length := sorry
theorem stated (l : List Int) (h : ∀ k l, below k l = l.filter (· < k)) : (below 3 l).length ≤ l.length := sorry
theorem table (l : List Nat) (k : Nat) :
    (l.foldl (fun (m : Std.HashMap Nat Nat) x => m.insert x (m.getD x 0 + 1)) {}).getD k 0 = l.count k := sorry
theorem string (l : List Char) : (l.foldl String.push "").toList = l := sorry
def depth : List Char → Nat → Bool
  | [], d => d == 0
  | c :: r, d => if c = '(' then depth r (d + 1) else if c = ')' then d != 0 && depth r (d - 1) else depth r d
theorem literals (l : List Char) : depth l 0 → l.count '(' = l.count ')' := sorry
def bits (n k p : Nat) : Nat → Nat | 0 => k | fuel + 1 => if n ≤ p then k else bits n (k + 1) (2 * p) fuel
theorem power (n : Nat) : n ≤ 2 ^ bits n 0 1 n ∧ ∀ k < bits n 0 1 n, 2 ^ k < n := sorry
"""
HELPER = """\
def has (v : Int) : List Int → Bool | [] => false | y :: r => y == v || has v r
def within (ys : List Int) : List Int → Bool | [] => true | x :: r => if has x ys then within ys r else false
def WithinSpec (xs ys : List Int) (result : Bool) : Prop := result ↔ xs.all (· ∈ ys)
def isSubset (xs ys : List Int) := within ys xs
example (xs ys : List Int) : WithinSpec xs ys (isSubset xs ys) := by sorry
"""
LIBRARY = """\
def distinct (l : List Int) := l.eraseDups
def DistinctSpec (l result : List Int) : Prop := result.Nodup ∧ result.all (· ∈ l)
example (l : List Int) : DistinctSpec l (distinct l) := by sorry
def hasSpace (s : String) := s.any (· == ' ')
def HasSpaceSpec (s : String) (result : Bool) : Prop := result ↔ ' ' ∈ s.toList
example (s : String) : HasSpaceSpec s (hasSpace s) := by sorry
"""


@pytest.fixture(scope="module")
def query():
    with open_solver(GOALS) as file:
        load_file(file)
        goals = {job.hole.declaration: job.hole.goals[0] for job in file.jobs}
        yield lambda name: (file.buffer.lean, goals[name])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("membership", "a ∈ fresh xs ys ↔ a ∈ xs ∧ ¬a ∈ ys"),
        ("bound", "(h : b ∈ peaks a xs) : a ≤ b"),
        ("fuel", "(h : xs.length ≤ a) : (pairs a xs).flatten = xs"),
        ("accumulator", "(sums b xs)[a]! = b + (List.take (a + 1) xs).sum"),
    ],
)
def test_a_conjunct_gets_a_lemma(query, name, expected):
    lean, goal = query(name)
    found = find_conjectures(lean, goal, goal, [""], CancellationToken(), is_conjunct=name != "membership")
    statements = [f"{each.statement.binders} : {each.statement.conclusion}" for each in found]
    assert any(expected in statement for statement in statements), statements


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table", "acc.getD y 0 = List.count y pre"),
        ("string", "acc.toList = pre"),
        ("literals", "List.count '(' pre = List.count ')' pre + "),
        ("power", "p = 2 ^ k"),
    ],
)
def test_a_loop_gets_an_invariant(query, name, expected):
    assert expected in infer_invariant(*query(name), [""], CancellationToken()).statement.binders


def test_a_helper_gets_a_closed_form_unless_a_hypothesis_states_one(query):
    found = find_closed_form(*query("helper"), [""], CancellationToken())
    assert found.statement.conclusion == "below a xs = List.filter (fun x => decide (x < a)) xs"
    assert find_closed_form(*query("stated"), [""], CancellationToken()) is None


def test_the_search_continues_after_a_closed_form():
    assert "have has_eq" in assert_provable(HELPER)


def test_specifications_get_the_lemmas_that_the_library_lacks_or_does_not_apply():
    assert "have nodup_eraseDups" in assert_provable(LIBRARY)
