"""A model in the default prover's search."""

import threading

import pytest
from mocks import WITNESS_GOAL, WITNESS_PROOF, ScriptedProver

from prover.models.inference import ModelError
from tests.clocks import MockClock
from tests.lsp.provers import BudgetedProver
from tests.lsp.waiting import wait_until
from tests.proving import assert_provable, open_solver, search_holes

INDUCTIVE = """
def total : List Nat → Nat
  | [] => 0
  | x :: xs => x + total xs
theorem total_append (xs ys : List Nat) : total (xs ++ ys) = total xs + total ys := by
  sorry
"""


def get_suggestions(text, prover):
    with open_solver(text) as file:
        return [suggestion for job in search_holes(file, prover) for suggestion in job.suggestions]


def test_the_default_prover_alone_does_not_find_the_witness():
    assert get_suggestions(f"example : {WITNESS_GOAL} := by\n  sorry\n", BudgetedProver(20_000)) == []


def test_the_model_closes_a_subgoal_of_the_default_prover():
    prover = ScriptedProver(
        lambda model_input: ["nonsense (", WITNESS_PROOF] if model_input.goal.endswith(f"⊢ {WITNESS_GOAL}") else []
    )
    assert "123" in assert_provable(f"example (p : Prop) : p → p ∧ {WITNESS_GOAL} := by\n  sorry\n", prover)


@pytest.mark.parametrize(
    "proof",
    [
        f"constructor\n· exact nonsense\n· {WITNESS_PROOF}",
        f"constructor\nexact nonsense\n{WITNESS_PROOF}",
        f"constructor\ncase right => {WITNESS_PROOF}\ncase left => sorry",
        f"constructor\ncase right => {WITNESS_PROOF}\n·",
        f"exact ⟨by rfl, by {WITNESS_PROOF}⟩",
        "have h : a + b = b + a := by\n  rfl\nexact ⟨h, ⟨1234567, rfl⟩⟩",
        f"induction a with\n| succ n ih =>\n  refine ⟨?_, ih.2⟩\n  rfl\n| zero => exact ⟨by rfl, by {WITNESS_PROOF}⟩",
    ],
)
def test_terminal_tactics_complete_a_whole_proof_with_a_failing_branch(proof):
    assert "123" in assert_provable(
        f"example (a b : Nat) : a + b = b + a ∧ {WITNESS_GOAL} := by\n  sorry\n",
        ScriptedProver([proof], "chat"),
    )


def test_a_proof_is_repaired_from_leans_error():
    prover = ScriptedProver(
        lambda model_input: [WITNESS_PROOF if model_input.failures else "exact missing"], "chat", repairs=2
    )
    assert "123" in assert_provable(f"example : {WITNESS_GOAL} := by\n  sorry\n", prover)
    ((proof, error),) = prover.inputs[1].failures
    assert proof == "exact missing" and "Unknown identifier" in error


def test_alone_disables_the_default_generators():
    assert (
        get_suggestions("example (a b : Nat) : a + b = b + a := by\n  sorry\n", ScriptedProver(["rfl"], alone=True))
        == []
    )


def test_a_search_tactic_is_not_left_in_a_proof():
    assert (
        get_suggestions("example : 1 = 1 := by\n  sorry\n", ScriptedProver(["exact?", "skip; simp?"], alone=True)) == []
    )


def raise_model_error(_):
    raise ModelError("inference failed")


@pytest.mark.parametrize("reply", [[], ["skip", "clear xs", "have := 1", "exfalso", "(("], raise_model_error])
@pytest.mark.parametrize("prompt", ["llmstep", "chat"])
def test_invalid_candidates_do_not_prevent_a_proof(reply, prompt):
    assert "induction" in assert_provable(INDUCTIVE, ScriptedProver(reply, prompt))


@pytest.mark.parametrize("blocking_method", ["load_model", "generate_candidates"])
def test_a_hanging_model_does_not_block_the_search(blocking_method):
    released = threading.Event()
    prover = type("BlockingProver", (ScriptedProver,), {blocking_method: lambda *_: released.wait() and []})([])
    try:
        assert "induction" in assert_provable(INDUCTIVE, prover)
    finally:
        released.set()


def test_a_model_error_is_logged_once_or_fails_the_hole_if_alone(caplog):
    text = f"example : ({WITNESS_GOAL}) ∧ True := by\n  sorry\n"
    prover = ScriptedProver(raise_model_error)
    with open_solver(text, timeout=0.1) as file:
        while len(prover.inputs) < 2 or not caplog.text:
            (job,) = search_holes(file, prover)
            job.extend_budget(job.budget)
    assert not job.error and caplog.text.count("inference failed") == 1
    with open_solver(text) as file:
        (job,) = search_holes(file, ScriptedProver(raise_model_error, alone=True))
    assert job.error == "inference failed"


def test_requests_are_limited_per_hole_and_cached():
    prover = ScriptedProver(
        lambda model_input: [f"have h{len(model_input.goal)} := trivial"], alone=True, max_requests=3
    )
    get_suggestions("opaque n : Nat\nexample : n = 2 := by\n  sorry\nexample : n = 3 := by\n  sorry\n", prover)
    assert len(prover.inputs) == 6
    get_suggestions("opaque n : Nat\nexample : n = 2 := by\n  sorry\n", prover)
    assert len(prover.inputs) == len(set(prover.inputs)) == 9


def test_the_time_to_load_a_model_is_outside_the_budget(monkeypatch):
    clock = MockClock(monkeypatch, "prover.solver.clock", "prover.stopwatch", is_paused=True)

    class SlowLoadingProver(ScriptedProver):
        def load_model(self):
            wait_until(lambda: file.jobs[0].clock.running)
            clock.sleep(50)
            return super().load_model()

    with open_solver(f"example : {WITNESS_GOAL} := by\n  sorry\n", timeout=40) as file:
        (job,) = search_holes(file, SlowLoadingProver([WITNESS_PROOF]))
    assert job.is_proved and (job.elapsed_seconds, job.remaining_seconds) == pytest.approx((50, 40))
