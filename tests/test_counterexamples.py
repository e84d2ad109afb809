"""False goals get the smallest values that Lean can prove them false for, and true ones get none."""

import random

import pytest

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean import value_queries
from prover.lean.messages import ValueTestResult
from prover.lean.tactic_runner import TacticRunner
from prover.lean.value_queries import find_candidate
from prover.solver.refuter import Refuter
from tests.lsp.provers import BudgetedProver
from tests.proving import get_filled_text, load_file, open_solver, search_holes

PRELUDE = """
inductive Tree (α : Type) | tip | fork (l : Tree α) (v : α) (r : Tree α)
def Tree.flip : Tree α → Tree α | tip => tip | fork l v r => fork r.flip v l.flip
structure Span where
  low : Nat
  high : Nat
  ordered : low ≤ high
inductive Colour | red | green | blue
inductive Thirds : Nat → Prop | zero : Thirds 0 | more {n} : Thirds n → Thirds (n + 3)
def halvings (n : Nat) : Nat := if h : n < 2 then 0 else halvings (n / 2) + 1
def unwritten (n : Nat) : Nat := sorry
class Trivial (α : Type) : Type where
  all_equal : ∀ a b : α, a = b
axiom all_equal (a b : α) : a = b
instance : Trivial α := ⟨all_equal⟩
"""
FALSE = {
    "(a b : Nat) : a - b = b - a": "a = 0, b = 1",
    "(i : Int) : i.natAbs = i": "i = -1",
    "(p q : Bool) : (p && q) = p": "p = true, q = false",
    "(p q : Prop) (h : p ∨ q) : p": "p = False, q = True",
    "(n : Nat) (i : Fin (n + 1)) : i.val = 0": "n = 1, i = 1",
    "(c : Char) : c.isAlpha": "c = ' '",
    "(s t : String) : s ++ t = t ++ s": 's = "a", t = "b"',
    "(l : List α) : l.reverse = l": "α = Fin 2, l = [0, 1]",
    "(a : Array Nat) (h : 0 < a.size) : a[0] = 0": "a = #[1]",
    "(o : Option (Nat × Bool)) : o.isNone": "o = some (0, false)",
    "(x : UInt8) : x ≤ x + 1": "x = 255",
    "(t : Tree Nat) : t.flip = t": "t = Tree.tip.fork 0 (Tree.tip.fork 0 Tree.tip)",
    "(s : Span) : s.low = s.high": "s = { low := 0, high := 1, ordered := ⋯ }",
    "(c : Colour) : c = .red ∨ c = .green": "c = Colour.blue",
    "(f : Nat → Nat) (n : Nat) : f n = n": "f = fun y => 0, n = 1",
    "[DecidableEq α] (l : List α) (x : α) : x ∉ l.erase x": "α = Fin 2, l = [0, 0], x = 0",
    "(n : Nat) (h : Thirds n) : n % 2 = 0": "n = 3",
    "(n : Nat) : ∃ k, n = 2 * k": "n = 1",
    "(n : Nat) : halvings n < 2": "n = 4",
    "(n : Nat) : n * n < 1000": "n = 32",
    "(n : Nat) (i : Fin n) : 0 < n ∧ n ≠ 100": "n = 100",
    "(s : Span) : s.low * s.low < 1000": "s = { low := 999, high := 999, ordered := ⋯ }",
    ": ∀ n : Nat, 0 < n": "n = 0",
    ": 2 + 2 = 5": "",
    ": ¬ Thirds 12": "",
    "(m : Nat) : m = m ∧ ∀ n : Nat, n * n ≠ 49 + m": "m = 0",
    "(f : α → β) (b : β) : ∃ a, f a = f a ∨ b = b": "α = Fin 0, β = Fin 1, f = Fin.elim0, b = 0",
}
TRUE = [
    "(n : Nat) : ∃ k, k * k > n + 5000",
    "(f : Nat → Nat) (h : ∀ n, n < 900 ∨ f n < 0) : False",
    "(n : Nat) (h : Thirds n) : Thirds (n + 300)",
    "(e : Empty) (n : Nat) : n = 1",
    "(n : Nat) : let m := n; m = n",
    "(n : Nat) : unwritten n = n + 1",
    "[Trivial α] (a b : α) : a = b",
]


def find_counterexample(file, job):
    refuter = Refuter(job.hole.goals)
    refuter.finish_rounds(file.create_context(job), 60, CancellationToken())
    return refuter.counterexample


@pytest.fixture(scope="module")
def holes():
    statements = [*FALSE, *TRUE]
    with open_solver(PRELUDE + "".join(f"example {statement} := by sorry\n" for statement in statements)) as file:
        load_file(file)
        yield file, dict(zip(statements, file.jobs[1:], strict=True))


@pytest.mark.parametrize("statement", FALSE)
def test_a_false_statement_gets_its_smallest_counterexample(holes, statement):
    file, jobs = holes
    found = find_counterexample(file, jobs[statement])
    assert found and found.is_whole
    assert ", ".join(f"{name} = {value}" for name, value in found.values) == FALSE[statement]


@pytest.mark.parametrize("statement", TRUE)
def test_no_counterexample_for_what_is_true_or_not_yet_defined(holes, statement):
    file, jobs = holes
    assert find_counterexample(file, jobs[statement]) is None


@pytest.mark.parametrize(("is_deterministic", "expected_round_count"), [(False, 0), (True, 3)])
def test_a_slow_round_starts_again_only_in_a_deterministic_search(
    holes, monkeypatch, is_deterministic, expected_round_count
):
    file, jobs = holes
    job, search, rounds = jobs[TRUE[0]], CancellationToken(), []
    context, refuter = file.create_context(job), Refuter(job.hole.goals)

    def run_round(*_, **__):
        if not search.is_set():
            search.set()
            raise Interrupted
        rounds.append(ValueTestResult(is_exhausted=False))
        return rounds[-1]

    monkeypatch.setattr("prover.solver.refuter._MAX_REPEATED_SECONDS", -1)
    monkeypatch.setattr("prover.solver.refuter.find_candidate", run_round)
    monkeypatch.setattr(context.environment, "is_deterministic", is_deterministic)
    refuter.start_rounds(context, 0, search)
    search.wait(60)
    refuter.finish_rounds(context, 60, CancellationToken())
    assert len(rounds) == expected_round_count


def test_random_inequalities_are_refuted_by_their_least_solution():
    rng = random.Random(6)
    cases = [(rng.randrange(1, 4), rng.randrange(3, 30)) for _ in range(8)]
    with open_solver("".join(f"example (n : Nat) : {a} * n < {b} := sorry\n" for a, b in cases)) as file:
        load_file(file)
        for (a, b), job in zip(cases, file.jobs, strict=True):
            assert find_counterexample(file, job).values == (("n", str(-(-b // a))),)


def test_each_side_is_evaluated(holes):
    file, jobs = holes
    assert find_counterexample(file, jobs["(l : List α) : l.reverse = l"]).sides == (
        ("l.reverse", "[1, 0]"),
        ("l", "[0, 1]"),
    )
    assert find_counterexample(file, jobs["(i : Int) : i.natAbs = i"]).sides == (("↑i.natAbs", "1"), ("i", "-1"))


def test_a_false_step_is_distinguished_from_a_false_theorem():
    with open_solver("example (n : Nat) : n ≤ n := by\n  have : n < 1 := by sorry\n  omega") as file:
        (job,) = search_holes(file)
        assert job.counterexample.values == (("n", "1"),) and not job.counterexample.is_whole
        assert job.stage == "done" and job.remaining_seconds > 0


@pytest.mark.parametrize("order", [1, -1])
def test_no_suggestion_depends_on_a_refuted_lemma(order):
    text = """
        opaque secret : Nat
        theorem absurdity (n : Nat) : n = 1 := sorry
        example : secret = 1 := sorry
    """
    with open_solver(text) as file:
        search_holes(file, BudgetedProver(), order)
        assert [job.suggestions for job in file.jobs] == [(), ()]
        assert get_filled_text(file, allow_unproved=True) == file.source.text


def test_a_counterexample_is_removed_when_the_definition_is_fixed():
    text = "def double (n : Nat) := n + 2\nexample (n : Nat) : double n = 2 * n := sorry\n"
    with open_solver(text) as file:
        assert search_holes(file)[0].counterexample
        file.update_text("-- a comment\n" + text)
        load_file(file)
        assert file.jobs[0].counterexample and file.jobs[0].stage == "done"
        file.update_text(text.replace("n + 2", "n + n"))
        (job,) = search_holes(file)
        assert job.is_proved and not job.counterexample


def test_a_value_that_does_not_terminate_leaves_lean_alive(short_watchdog):
    text = "def tower : Nat → Nat | 0 => 9 | n + 1 => (List.range (tower n ^ 9)).length\n"
    with open_solver(text + "example (n : Nat) : 0 < tower n := sorry") as file:
        load_file(file)
        tested = find_candidate(
            TacticRunner(file.buffer.lean), file.jobs[0].hole.goals[0], 3000, CancellationToken(), describes=False
        )
        assert file.is_alive and not tested.is_falsified


def test_a_broken_lemma_confirms_nothing():
    text = """
        theorem broken (n : Nat) : ¬ ∃ k, k * k > n + 5000 := by omega
        example (n : Nat) : ∃ k, k * k > n + 5000 := sorry
    """
    with open_solver(text) as file:
        load_file(file)
        assert find_counterexample(file, file.jobs[0]) is None


def test_the_limits_of_a_test_come_from_its_request(holes, monkeypatch):
    file, jobs = holes
    monkeypatch.setitem(value_queries._TEST_LIMITS, "maxSideLength", 0)
    counterexample = find_counterexample(file, jobs["(i : Int) : i.natAbs = i"])
    assert counterexample.values and counterexample.sides == ()
