"""The tactic runner for shortening, where a tactic that is slower than the original proof is of no use."""

from collections.abc import Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.lean.client import LeanClient, TacticRequest
from prover.lean.messages import LiveGoal, TacticResult
from prover.lean.tactic_runner import TacticRunner
from prover.solver.options import SolverOptions


class LimitedRunner(TacticRunner):
    """A tactic that exceeds `max_heartbeats` fails, and so the search does not queue it again."""

    def __init__(self, lean: LeanClient, options: SolverOptions, max_heartbeats: float) -> None:
        super().__init__(lean, options.banned_tactics, requested=options.extra_tactics)
        self._max_heartbeats = max_heartbeats

    def run_batch(
        self,
        goal: LiveGoal,
        requests: Sequence[TacticRequest],
        cancellation: CancellationToken,
        *,
        is_probe: bool = False,
    ) -> list[TacticResult]:
        # These are replaced by their results, which cost less.
        queries = ("exact?", "grind?")
        is_limited = [r.max_heartbeats > self._max_heartbeats and not r.tactic.startswith(queries) for r in requests]
        limited = [
            replace(request, max_heartbeats=self._max_heartbeats) if has_limit else request
            for request, has_limit in zip(requests, is_limited, strict=True)
        ]
        results = super().run_batch(goal, limited, cancellation, is_probe=is_probe)
        return [
            replace(result, status="failed") if has_limit and result.status == "timeout" else result
            for result, has_limit in zip(results, is_limited, strict=False)
        ]
