"""The instances that the requests of one search share."""

from contextlib import contextmanager

from prover.cancellation import CancellationToken
from prover.lean.client import TacticRequest
from tests.proving import load_file, open_solver

#: Synthesizing `Chain 40` takes a step for each number.
CHAIN = """
class Chain (n : Nat) : Prop where is_linked : True
instance : Chain 0 := ⟨trivial⟩
instance [Chain n] : Chain (n + 1) := ⟨trivial⟩
class Marked (α : Type) : Prop where is_marked : True
def double : Nat → Nat | 0 => 0 | n + 1 => double n + 2
example (n : Nat) : double (n + 1) = n := by sorry
"""
SYNTHESIZE = "have : Chain 40 := inferInstance"


@contextmanager
def open_runner():
    """Yields a function that runs a tactic on the hole of `CHAIN`, with a list of caches that it updates."""
    with open_solver(CHAIN) as file:
        load_file(file)
        runner, goal = file.create_context(file.jobs[0]).runner, file.jobs[0].hole.goals[0]

        def run_tactic(tactic, cache_ids):
            with runner.lean.use_caches(cache_ids):
                return runner.run_tactic(goal, TacticRequest(tactic, 10_000), CancellationToken())

        yield run_tactic


def test_a_request_sees_exactly_the_caches_that_it_names():
    with open_runner() as run_tactic:
        failed, unrelated = [], []
        uncached = run_tactic(SYNTHESIZE, None).heartbeats
        assert run_tactic(f"{SYNTHESIZE}; fail", failed).status == "failed"
        run_tactic("skip", unrelated)
        assert run_tactic(SYNTHESIZE, list(unrelated)).heartbeats > uncached / 2
        assert run_tactic(SYNTHESIZE, list(failed)).heartbeats < uncached / 4
        assert run_tactic(SYNTHESIZE, unrelated + failed).heartbeats < uncached / 4


def test_the_cache_outlasts_a_tactic_that_needs_equation_lemmas():
    with open_runner() as run_tactic:
        cache_ids, tactic = [], f"simp only [double]; {SYNTHESIZE}"
        first, second = run_tactic(tactic, cache_ids), run_tactic(tactic, cache_ids)
        uncached = run_tactic(SYNTHESIZE, None).heartbeats
        assert first.status == second.status == "ok" and second.heartbeats < uncached / 2


def test_the_variables_of_one_tactic_do_not_affect_another():
    """Both tactics give their local instance the same internal name."""
    with open_runner() as run_tactic:
        cache_ids, tactic = [], "have h : Marked {} := ⟨trivial⟩; have : Marked Nat := inferInstance"
        assert run_tactic(tactic.format("Nat"), cache_ids).status == "ok"
        assert run_tactic(tactic.format("Int"), cache_ids).status == "failed"
        assert run_tactic(tactic.format("Nat"), cache_ids).status == "ok"
