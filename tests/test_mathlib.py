"""Real Mathlib. `LSP_PROVER_MATHLIB` names a Lake project with the imports of benchmarks/Mathematics.lean."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from tests.proving import get_filled_text, search_holes

PROJECT = os.environ.get("LSP_PROVER_MATHLIB")
pytestmark = pytest.mark.skipif(not PROJECT, reason="LSP_PROVER_MATHLIB is not set")

SOURCE = (Path(__file__).parent.parent / "benchmarks" / "Mathematics.lean").read_text(encoding="utf-8")
HEADER = SOURCE[: SOURCE.index("theorem")]


@pytest.fixture(scope="module")
def fill_holes():
    file = FileSolver(Path(PROJECT) / "Test.lean", "", SolverOptions(60, 2, finds_alternatives=False), {})

    def fill(text):
        """Asserts that Lean accepts the filled text without a message, and returns it without the header."""
        file.update_text(HEADER + text)
        search_holes(file)
        filled = get_filled_text(file)
        command = ["lake", "env", "lean", "--stdin"]
        result = subprocess.run(command, cwd=PROJECT, input=filled, capture_output=True, encoding="utf-8", timeout=300)
        assert (result.returncode, result.stdout) == (0, ""), filled
        return filled.removeprefix(HEADER)

    yield fill
    file.close()


@pytest.mark.parametrize(
    "name, expected",
    [
        ("circle_bound", "sq_nonneg"),
        ("ratio_sum", "field_simp"),
        ("cast_successor", "cast"),
        ("sum_cubes", "sum_range_succ"),
        ("cube_residue", "obtain"),
        ("linear_root", "/"),
        ("coprime_multiples", "dvd_gcd"),
    ],
)
def test_an_idiom_is_used(fill_holes, name, expected):
    (statement,) = re.findall(rf"theorem {name} (?:.|\n)*? := by ", SOURCE)
    assert expected in fill_holes(f"{statement}sorry\n").partition(":= by")[2]


@pytest.mark.parametrize(
    "statement, expected",
    [("(a b : ℝ) : |a + b| ≤ |a| + |b|", "abs_add_le"), ("(a : ℝ) : 0 < a ^ 2 + 1", "positivity")],
)
def test_a_specific_proof_comes_first(fill_holes, statement, expected):
    assert expected in fill_holes(f"lemma checked {statement} := by sorry\n")


@pytest.mark.parametrize(
    "statement",
    [
        "{α} (r : α → α → Prop) [IsTrans α r] [Std.Symm r] (a b : α) (h : r a b) : r b b",
        "(s : Multiset ℕ) : (s.map (· * 0 + 2)).sum = 2 * s.card",
    ],
)
def test_instances_and_library_types_are_used(fill_holes, statement):
    assert "sorry" not in fill_holes(f"lemma checked {statement} := by sorry\n")


COMPETITION_STATEMENTS = {
    "enumeration": [
        "(n : ℕ) (h : 3 ^ n + n = 735) : n = 6",
        "(a b : ℕ) (h : a ^ 2 + b ^ 2 = 146) (k : a < b) : a * b = 55",
        "(n : ℕ) (h : (n : ℝ) * (n + 1) / 2 = 91) : n = 13",
    ],
    "divisors": [
        "(n : ℕ) : Nat.Coprime (4 * n + 1) (6 * n + 1)",
        "(n : ℕ) (h : n + 3 ∣ n ^ 2 + 20) : n = 26",
        "(x : ℤ) (h : x ∣ 14) (k : x < -2) : x % 7 = 0",
    ],
    "residues": ["(n : ℕ) (h : 3 ^ n % 5 = 1) : n % 4 = 0", "(x y : ℤ) : x ^ 2 ≠ 3 * y ^ 2 + 5"],
    "roots": [
        "(q : ℚ) (h : 3 / (q + 1) = 7 / 5) : q.num + q.den = 15",
        "(σ : ℝ ≃ ℝ) (h : ∀ x, σ x = 2 * x ^ 3 - 5) : σ.symm 11 = 2",
    ],
    "sets": [
        "(S : Finset ℝ) (h : ∀ x, x ∈ S ↔ (x - 1) ^ 2 = 16) : ∑ x ∈ S, x = 2",
        "(S : Finset ℕ) (h : ∀ n, n ∈ S ↔ 100 ≤ n ∧ n < 400 ∧ n % 7 = 2) : S.card = 43",
        "(S : Set ℕ) (u : ℕ) (h : ∀ n, n ∈ S ↔ 0 < n ∧ 7 * n % 30 = 1) (k : IsLeast S u) : u = 13",
    ],
    "sequences": [
        ": ∑ k ∈ Finset.Icc (1 : ℕ) 999, (1 : ℝ) / (k * (k + 1)) = 999 / 1000",
        "(a : ℕ → ℚ) (h : a 1 = 2) (k : ∀ n ≥ 1, a (n + 1) = 1 / (1 - a n)) : a 2024 = -1",
    ],
}


@pytest.mark.parametrize("method", COMPETITION_STATEMENTS)
def test_competition_statements_are_proved(fill_holes, method):
    text = "".join(f"example {statement} := by sorry\n" for statement in COMPETITION_STATEMENTS[method])
    assert "sorry" not in fill_holes(text)


def test_the_linter_for_several_goals_holds(fill_holes):
    text = "set_option linter.style.multiGoal true\nexample (a : ℝ) : a < a + 1 ∧ a < a + 2 := by\n  constructor\n"
    assert "·" in fill_holes(text + "  sorry\n  sorry\n")
