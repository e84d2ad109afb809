"""Runs each tactic once on equal goals, and counts the cost."""

import math
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean.client import TacticRequest
from prover.lean.messages import LiveGoal, TacticResult
from prover.lean.tactic_runner import TacticRunner

#: A tactic that timed out runs again only if its limit has grown by this factor.
_RETRY_FACTOR = 1.5


class TacticCache:
    """The goals of its results must not be released while it is in use."""

    def __init__(self, runner: TacticRunner, cancellation: CancellationToken, budget: float = math.inf) -> None:
        """`budget` is in heartbeats, for all runs together."""
        self.cancellation, self._runner, self._budget = cancellation, runner, budget
        self.heartbeats = self.run_count = 0
        self._results: dict[tuple[str, str], tuple[TacticResult, float]] = {}

    def run_tactic(self, goal: LiveGoal, tactic: str, max_heartbeats: float) -> TacticResult:
        """Raises `Interrupted` if the result is not cached, and `cancellation` is set or `budget` is spent."""
        result, limit = self._results.get((goal.key, tactic), (None, 0))
        if result is None or (result.status == "timeout" and max_heartbeats > _RETRY_FACTOR * limit):
            if self.cancellation.is_set() or self.heartbeats >= self._budget:
                raise Interrupted
            result = self._runner.run_tactic(goal, TacticRequest(tactic, max_heartbeats), self.cancellation)
            self._results[goal.key, tactic] = result, max_heartbeats
            self.heartbeats += result.heartbeats
            self.run_count += 1
        return replace(result, status="timeout") if result.heartbeats > max_heartbeats else result
