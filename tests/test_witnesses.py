"""Witnesses that are found by evaluation."""

import pytest

from prover.cancellation import CancellationToken
from prover.lean.tactic_runner import TacticRunner
from prover.lean.value_queries import find_candidate, find_tested_witnesses
from tests.proving import assert_provable, load_file, open_solver

PRELUDE = """
def IsOdd (n : Nat) : Prop := ∃ k, n = 2 * k + 1
opaque secret : Nat → Prop
"""
WITNESSES = {
    ": ∃ n : Nat, n * n = 1764": ["42"],
    ": ∃ a b : Nat, 1 < a ∧ a < b ∧ a * b = 391": ["17", "23"],
    ": ∃ i : Int, i ^ 3 = -27": ["-3"],
    ": ∃ x : Rat, 7 * x = 3": ["3 / 7"],
    ": ∃ l : List Nat, l.Nodup ∧ l.length = 4": ["[0, 1, 2, 3]"],
    ": ∃ m : Nat, ∀ n, m ≤ n → 3 * n + 3 < n * n": ["4"],
    ": IsOdd 35": ["17"],
    "(n : Nat) : ∃ k, n < k": ["n + 1"],
    "(n : Nat) : ∃ k, (n + k) % 7 = n % 7 ∧ 0 < k": ["7"],
    "(n k : Nat) (h : n = 4 * k) : ∃ m, n = 2 * m": ["2 * k"],
    "(n : Nat) : ∃ q r, n = 3 * q + r ∧ r < 3": ["n / 3", "n % 3"],
    "(a b : Int) : ∃ c, a + c = b": ["b - a"],
    "(l : List Nat) : ∃ n, l.length < n": ["l.length + 1"],
    "(x : α) (l : List α) : ∃ r : List α, x ∈ r ∧ l.length < r.length": ["x :: l"],
    "(a b : List α) : ∃ c, a.Sublist c ∧ b.Sublist c ∧ c.length = a.length + b.length": ["b ++ a"],
    ": ∃ n, secret n": None,
    "(n : Nat) : ∃ k, k < n": None,
}


@pytest.fixture(scope="module")
def holes():
    with open_solver(PRELUDE + "".join(f"example {statement} := by sorry\n" for statement in WITNESSES)) as file:
        load_file(file)
        yield file, dict(zip(WITNESSES, file.jobs, strict=True))


@pytest.mark.parametrize("statement", WITNESSES)
def test_the_first_witness_is_the_smallest(holes, statement):
    file, jobs = holes
    result = find_tested_witnesses(file.buffer.lean, jobs[statement].hole.goals[0], 2000, CancellationToken())
    assert next(map(list, result.witnesses), None) == WITNESSES[statement]


def test_existentials_are_proved_with_tested_and_with_guessed_witnesses():
    text = """
        example : ∃ a b : Nat, 1 < a ∧ a < b ∧ a * b = 391 := by sorry
        example (n : Nat) : ∃ k, (n + 1) * (n + 1) = n * n + k + 1 := by sorry
        example (n : Nat) : ∃ k, n < k := by sorry
        opaque secret : Nat → Prop
        example (n : Nat) (h : ∀ k, n < k → secret k) : ∃ k, secret k := by sorry
    """
    assert "17, 23" in assert_provable(text)


def test_a_huge_bound_does_not_stop_the_test_on_values():
    with open_solver(f"example : ∃ n, n * n + n = {10**18 + 1} := sorry") as file:
        load_file(file)
        goal = file.jobs[0].hole.goals[0]
        assert find_candidate(TacticRunner(file.buffer.lean), goal, 700, CancellationToken()).test_count > 0
