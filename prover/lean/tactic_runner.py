"""Runs tactics in one hole, except those that are banned or have killed Lean."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean.client import LeanClient, TacticRequest
from prover.lean.crashes import CrashHistory
from prover.lean.messages import LiveGoal, TacticResult
from prover.text import split_words

_SUGGESTION = re.compile(r"Try this:\s*(?:\[apply\]\s*)?(.+)", re.DOTALL)


def get_suggested_tactics(result: TacticResult) -> list[str]:
    """The replacements that a tactic such as `exact?` suggests for itself."""
    return [" ".join(match[1].split()) for match in map(_SUGGESTION.search, result.notes) if match]


class TacticRunner:
    def __init__(
        self,
        lean: LeanClient,
        banned: Collection[str] = (),
        crashes: CrashHistory | None = None,
        requested: Collection[str] = (),
    ) -> None:
        """`requested` are the tactics that the user configured. Only these may have side effects."""
        self.lean = lean
        self._banned, self._requested = frozenset(banned), frozenset(requested)
        self._crashes = crashes or CrashHistory()

    def allows_tactic(self, tactic: str) -> bool:
        return self._crashes.allows_tactic(tactic) and (
            not self._banned or self._banned.isdisjoint(split_words(tactic))
        )

    def record_crashes(self, get_operation: Callable[[], str]) -> AbstractContextManager[None]:
        return self._crashes.record_crashes(self.lean, get_operation)

    def run_batch(
        self,
        goal: LiveGoal,
        requests: Sequence[TacticRequest],
        cancellation: CancellationToken,
        *,
        is_probe: bool = False,
    ) -> list[TacticResult]:
        """The results up to the first unconditional proof, or all of them with `is_probe`."""
        results: list[TacticResult] = []
        if requests:
            with self.record_crashes(lambda: requests[min(len(results), len(requests) - 1)].tactic):
                self.lean.run_tactics(
                    goal, requests, cancellation, results.append, is_probe=is_probe, requested=self._requested
                )
        if len(results) < len(requests) and cancellation.is_set():
            raise Interrupted
        return results

    def run_tactic(self, goal: LiveGoal, request: TacticRequest, cancellation: CancellationToken) -> TacticResult:
        results = self.run_batch(goal, [request] * self.allows_tactic(request.tactic), cancellation)
        return results[0] if results else TacticResult("failed")
