"""Provers that the server loads by file path, so that a test controls the search."""

import itertools
import math
import os
import time
from pathlib import Path

import psutil

from prover import BaseProver, BestFirstProver, GoalState, Theorem
from prover.cancellation import CancellationToken
from prover.generators.context import HoleContext
from prover.lean.messages import LiveGoal
from prover.proof.tree import ProofTree
from prover.search.best_first import BestFirstSearch


class BudgetedProver(BestFirstProver):
    """The default prover, for a hole that must be given up. A budget ends its search, where a timeout would vary."""

    def __init__(self, max_heartbeats: float = 5000) -> None:
        super().__init__()
        self.max_heartbeats = max_heartbeats

    def search_hole(self, goal: LiveGoal, context: HoleContext) -> BestFirstSearch:
        # This disables `exact?`, whose index costs more than the whole budget.
        context.environment.has_large_imports = lambda: True
        search = _BudgetedSearch(goal, context, self.generators)
        search.budget_heartbeats = self.max_heartbeats
        return search


class _BudgetedSearch(BestFirstSearch):
    budget_heartbeats: float
    _has_spent_budget = False

    @property
    def is_exhausted(self) -> bool:
        return self._has_spent_budget or super().is_exhausted

    def find_next_proof(self, cancellation: CancellationToken, max_heartbeats: float = math.inf) -> ProofTree | None:
        proof = super().find_next_proof(cancellation, min(max_heartbeats, self.budget_heartbeats))
        self._has_spent_budget = proof is None and self.heartbeats >= self.budget_heartbeats
        return proof


class TwoMethods(BaseProver):
    def next_tactic(self, state: GoalState, goal_id: int) -> str | None:
        target = state.goals[goal_id].target
        return "constructor" if "∧" in target else f"exact ⟨{math.isqrt(int(target.split()[-1]))}, rfl⟩"

    def generate_whole_proof(self, theorem: Theorem) -> str:
        return "rfl"


class BlockingProver(TwoMethods):
    """Tries tactics that fail, until the file that `RELEASE_FILE` names exists."""

    max_steps = max_trials_per_goal = 10**6
    numbers = itertools.count()

    def next_tactic(self, state: GoalState, goal_id: int) -> str | None:
        time.sleep(0.02)
        if "∧" in state.goals[goal_id].target:
            return "constructor"
        return "omega" if Path(os.environ["RELEASE_FILE"]).exists() else f"exact missing{next(self.numbers)}"


class StepLimitedProver(BlockingProver):
    max_steps = 3


class MockLoadProver(BlockingProver):
    """In the server that loads it, a process appears to use every core while the file that `BUSY` names exists."""

    def __init__(self) -> None:
        psutil.Process.cpu_percent = lambda _: 10**6 * Path(os.environ["BUSY"]).exists()


class MarkupProver(TwoMethods):
    def generate_whole_proof(self, theorem: Theorem) -> str:
        return 'exact ⟨"``` $(zap) <b>", by decide⟩'


class RaisingProver(TwoMethods):
    def next_tactic(self, state: GoalState, goal_id: int) -> str | None:
        print("This must not reach the protocol's stream.")
        raise ValueError("no [weights](command:quit)")
