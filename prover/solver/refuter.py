"""Looks for a counterexample to a hole's goals, in a few short rounds beside the search for a proof.

The rounds start at times that depend on the machine, but their costs do not, and they finish before a hole is given up.
"""

import contextlib
import threading
import time
from collections.abc import Sequence

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerError
from prover.generators.context import HoleContext
from prover.lean.messages import LiveGoal, ValueTestResult
from prover.lean.value_queries import find_candidate
from prover.solver.counterexample import Counterexample, confirm_counterexample
from prover.threads import start_thread

#: The seconds of search after which each round starts, and its heartbeats. Most easy proofs precede the first.
ROUNDS = ((0.12, 200), (0.35, 700), (2.5, 2000))
#: A test of arithmetic costs under 1 heartbeat, and one of a specification or of functions up to 100. So a round's
#: heartbeats are scaled by the cost of a test in the previous one, relative to `_TYPICAL_TEST_HEARTBEATS`.
_TYPICAL_TEST_HEARTBEATS, _MIN_SCALE, _MAX_SCALE = 10, 0.5, 3
#: After this many candidates that could not be confirmed, only values that evaluate in full are considered.
_MAX_UNCONFIRMED_COUNT = 3
#: A round that is interrupted after this long does not start again. Heartbeats miss some of the time of an evaluation.
_MAX_REPEATED_SECONDS = 5.0


class Refuter:
    def __init__(self, goals: Sequence[LiveGoal]) -> None:
        self.counterexample: Counterexample | None = None
        self._results = dict.fromkeys(goals, ValueTestResult(is_exhausted=False))
        self._rounds = list(ROUNDS)
        self._unconfirmed_count = 0
        self._lock = threading.Lock()

    def start_rounds(self, context: HoleContext, elapsed_seconds: float, search: CancellationToken) -> None:
        """Runs until `search` is set, and sets it on finding a counterexample."""
        start_time = time.monotonic() - elapsed_seconds

        def run() -> None:
            # The search itself reports a Lean process that has died.
            with self._lock, contextlib.suppress(Interrupted, ServerError):
                while self._rounds and not search.wait(start_time + self._rounds[0][0] - time.monotonic()):
                    round_start_time = time.monotonic()
                    try:
                        self._run_round(context, search)
                    except Interrupted:
                        is_slow = time.monotonic() - round_start_time > _MAX_REPEATED_SECONDS
                        self._rounds = [] if is_slow and not context.environment.is_deterministic else self._rounds
                        raise
                if self.counterexample:
                    search.set()

        if self._rounds:
            start_thread(run)

    def finish_rounds(self, context: HoleContext, timeout_seconds: float, cancellation: CancellationToken) -> None:
        """Runs the remaining rounds that start within `timeout_seconds`."""
        with self._lock:
            while self._rounds and self._rounds[0][0] <= timeout_seconds:
                self._run_round(context, cancellation)

    def _run_round(self, context: HoleContext, cancellation: CancellationToken) -> None:
        """An interrupted round changes nothing."""
        results, unconfirmed_count = dict(self._results), self._unconfirmed_count
        for goal, result in self._results.items():
            remaining = self._rounds[0][1] * _get_scale(result) / len(results)
            while remaining > 0 and not result.is_exhausted:
                is_certain = unconfirmed_count >= _MAX_UNCONFIRMED_COUNT
                result = find_candidate(
                    context.runner, goal, remaining, cancellation, size=result.size, is_certain=is_certain
                )
                if found := confirm_counterexample(result, context, cancellation):
                    self.counterexample, self._rounds = found, []
                    return
                if cancellation.is_set():
                    raise Interrupted
                unconfirmed_count += result.candidate is not None
                remaining = remaining - max(1, result.heartbeats) if result.candidate else 0
            results[goal] = result
        self._results, self._unconfirmed_count = results, unconfirmed_count
        del self._rounds[0]


def _get_scale(previous: ValueTestResult) -> float:
    if not previous.heartbeats:
        return 1
    test_heartbeats = previous.heartbeats / max(1, previous.test_count)
    return min(max(test_heartbeats / _TYPICAL_TEST_HEARTBEATS, _MIN_SCALE), _MAX_SCALE)
