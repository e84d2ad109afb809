"""Counterexamples to specifications of programs, and to statements about rationals and Mathlib's types."""

import os
import random
from fractions import Fraction
from pathlib import Path

import pytest
from test_counterexamples import find_counterexample

from prover.cancellation import CancellationToken
from prover.lean.tactic_runner import TacticRunner
from prover.lean.value_queries import find_candidate
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from tests.proving import load_file, open_solver

PRELUDE = """
def Increasing (a : Array Int) : Prop := ∀ i j, i < j → j < a.size → a[i]! < a[j]!
def Sorted : List Nat → Prop | x :: y :: rest => x ≤ y ∧ Sorted (y :: rest) | _ => True
def isValid (l : List Nat) : Bool := l.Nodup && l.all (100 ≤ ·)
def Aligned (a b : List Nat) : Prop := let n := a.length; 6 ≤ n ∧ b.length = n
def InRange (n : Nat) : Prop := 5000 < n ∧ n % 7 = 0
def merge : List Nat → List Nat → List Nat
  | [], b => b
  | a, [] => a
  | x :: a, y :: b => if x < y then x :: merge a (y :: b) else y :: merge (x :: a) b
def findZero (a : Array Int) (_ : 0 < a.size) : Option Nat := Id.run do
  for i in [1:a.size] do
    if a[i]! = 0 then return some i
  return none
def FindsZero (a : Array Int) (result : Option Nat) : Prop :=
  match result with
  | some i => ∃ k, k = i ∧ a[k]! = 0
  | none => ∀ i j, i ≤ j → j < a.size → a[i]! ≠ 0
def countUp (n : Nat) : Nat := Id.run do
  let mut i := 0
  while i < n do i := i + 2
  return i
def sumBelow (n : Nat) : Nat := Id.run do
  let mut sum := 0
  for i in 0...n do sum := sum + i
  return sum
def countBrackets (s : String) : Nat := (s.toList.filter (· = '[')).length
def spin (n : Nat) : Nat := Id.run do
  let mut i := n
  while i ≥ n do i := i + 1
  return i
"""
FALSE = {
    "(l : List Nat) (h : l.Nodup) : l.length < 5": "l = [0, 1, 2, 3, 4]",
    "(a : Array Int) (h : Increasing a) : a.size < 4": "a = #[0, 1, 2, 3]",
    "(l : List Nat) (h : Sorted l) (k : l.Nodup) : l.length < 4": "l = [0, 1, 2, 3]",
    "(l : List Nat) (h : isValid l) : l.length < 2": "l = [100, 101]",
    "(a b : List Nat) (h : Aligned a b) : a = b": "a = [0, 0, 0, 0, 0, 0], b = [0, 0, 0, 0, 0, 1]",
    "(n : Nat) (h : InRange n) : n % 2 = 0": "n = 5005",
    "(a r : List Nat) (h : r = a ++ [7, 7]) : r.length < 3": "a = [0], r = [0, 7, 7]",
    "(a b : List Nat) (ha : a.Nodup) (hb : b.Nodup) : (merge a b).Nodup": "a = [0], b = [0]",
    "(a : Array Int) (h : 0 < a.size) : FindsZero a (findZero a h)": "a = #[0]",
    "(n : Int) (h : ∀ i : Int, -2 ≤ i → i ≤ n → i * i < 9) : n < 2": "n = 2",
    "(n : Nat) : countUp n = n": "n = 1",
    "(n : Nat) : sumBelow n ≤ n": "n = 4",
    "(s : String) : countBrackets s = 0": 's = "["',
    "(x : Rat) (h : 0 < x) : x ≤ x ^ 2": "x = 1 / 2",
    "(x : Rat) : x / x = 1": "x = 0",
    "(x : Rat) (h : 7 * x + 1 = 100) : x < 14": "x = 99 / 7",
}
TRUE = [
    "(a : Array Int) (h : Increasing a) (k : 1 < a.size) : a[0]! < a[1]!",
    "(x : Rat) (h : ∀ e : Rat, 0 < e → x < e) : x < 1 / 1000",
    "(n : Nat) : spin n = spin (n + 0)",
]
MATHLIB_PRELUDE = """
import Mathlib.Tactic.NormNum
import Mathlib.Data.Real.Basic
import Mathlib.Algebra.BigOperators.Intervals
noncomputable def halve : ℕ → ℝ | 0 => 1 | n + 1 => halve n / 2
"""
MATHLIB_FALSE = {
    "(x : ℝ) (h : 0 < x) : x ≤ x ^ 2": "x = 1 / 2",
    "(x : ℝ) : x * x⁻¹ = 1": "x = 0",
    "(x y : ℝ) : |x + y| = |x| + |y|": "x = 1, y = -1",
    "(x y : ℝ) : max x y ≤ x + y": "x = 0, y = -1",
    "(m n : ℕ) : ((m - n : ℕ) : ℝ) = m - n": "m = 0, n = 1",
    "(x : ℝ) (h : 3 * x = 100) : x ≤ 33.3": "x = 100 / 3",
    "(n : ℕ) : ∑ i ∈ Finset.range n, (i : ℝ) ^ 2 = n * (n - 1) / 2": "n = 3",
    "(n : ℕ) : 1 / 5 < halve n": "n = 3",
    ": Monotone fun x : ℝ => x ^ 2": "",
    "(f : ℝ → ℝ) (h : ∀ x, f x = f (-x)) : f 0 = 0": "f = fun y => 1",
    "(x : ℚ) (h : |x| < 1) : x ^ 3 ≤ x": "x = -1 / 2",
    "{K : Type*} [Field K] [LinearOrder K] [IsStrictOrderedRing K] (x : K) (h : 0 < x) : x ≤ x ^ 2": "K = ℚ, x = 1 / 2",
    "(s t : Finset ℕ) : (s ∪ t).card = s.card + t.card": "s = {0}, t = {0}",
    "(s : Finset ℝ) : 0 ≤ ∑ x ∈ s, x": "s = {-1}",
    "(s : Multiset ℕ) : s.Nodup": "s = {0, 0}",
}
MATHLIB_TRUE = [
    "(x y : ℝ) : 2 * x * y ≤ x ^ 2 + y ^ 2",
    "(x y : ℝ) (h : ∀ e > 0, x ≤ y + e) : x ≤ y + 1 / 1000",
    ": ∃ x : ℝ, x ^ 2 = 2",
    "(x : ℝ) : x / 0 = 0",
]


def format_examples(statements):
    return "".join(f"example {statement} := by sorry\n" for statement in statements)


def assert_not_falsified(file, job):
    assert find_counterexample(file, job) is None
    assert not find_candidate(
        TacticRunner(file.buffer.lean), job.hole.goals[0], 300, CancellationToken(), describes=False
    ).is_falsified


@pytest.fixture(scope="module")
def holes():
    statements = [*FALSE, *TRUE]
    with open_solver(PRELUDE + format_examples(statements)) as file:
        load_file(file)
        yield file, dict(zip(statements, file.jobs, strict=True))


@pytest.fixture(scope="module")
def mathlib_holes():
    if "LSP_PROVER_MATHLIB" not in os.environ:
        pytest.skip("LSP_PROVER_MATHLIB does not name a Lake project with Mathlib")
    statements = [*MATHLIB_FALSE, *MATHLIB_TRUE]
    path = Path(os.environ["LSP_PROVER_MATHLIB"]) / "Counterexamples.lean"
    file = FileSolver(path, MATHLIB_PRELUDE + format_examples(statements), SolverOptions(60, 2), {})
    try:
        load_file(file)
        yield file, dict(zip(statements, file.jobs, strict=True))
    finally:
        file.close()


@pytest.mark.parametrize("statement", FALSE)
def test_a_false_specification_gets_a_counterexample(holes, statement):
    file, jobs = holes
    assert find_counterexample(file, jobs[statement]).format_values() == FALSE[statement]


@pytest.mark.parametrize("statement", TRUE)
def test_a_true_specification_is_not_falsified(holes, statement):
    file, jobs = holes
    assert_not_falsified(file, jobs[statement])


@pytest.mark.parametrize("statement", MATHLIB_FALSE)
def test_a_false_statement_about_mathlib_gets_a_counterexample(mathlib_holes, statement):
    file, jobs = mathlib_holes
    assert find_counterexample(file, jobs[statement]).format_values() == MATHLIB_FALSE[statement]


@pytest.mark.parametrize("statement", MATHLIB_TRUE)
def test_a_true_statement_about_mathlib_is_not_falsified(mathlib_holes, statement):
    file, jobs = mathlib_holes
    assert_not_falsified(file, jobs[statement])


def generate_term(rng, type_name, depth):
    if depth == 0:
        return f"({rng.randrange(4)} : {type_name})"
    a, b = (generate_term(rng, type_name, rng.randrange(depth)) for _ in range(2))
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / {b}", f"max {a} {b}", f"min {a} {b}", f"{a} ^ 2"]
    forms += {"Nat": [f"{a} % {b}"], "Int": [f"{a} % {b}", f"-{a}"], "Rat": [f"{a}⁻¹", f"-{a}", f"{a} ^ (-1 : Int)"]}[
        type_name
    ]
    return f"({rng.choice(forms)})"


def test_arithmetic_agrees_with_the_kernel():
    rng = random.Random(15)
    terms = [(name, generate_term(rng, name, 4)) for name in ("Nat", "Int", "Rat") for _ in range(8)]
    with open_solver(format_examples(f"(x : {name}) (h : x = {term}) : False" for name, term in terms)) as file:
        load_file(file)
        for (name, term), job in zip(terms, file.jobs, strict=True):
            # The server computes `x`, and reports it only if the kernel accepts `h` for it.
            ((_, value),) = find_counterexample(file, job).values
            assert name == "Rat" or Fraction(value).denominator == 1, term


def test_an_own_instance_is_not_evaluated_as_the_usual_operator():
    text = "instance (priority := high) : Add Nat := ⟨Nat.mul⟩\nexample (n : Nat) : n + 1 = n := sorry"
    with open_solver(text) as file:
        load_file(file)
        assert_not_falsified(file, file.jobs[0])
