"""Suggestions for several holes of a file, checked together."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.lean.buffer import Buffer
from prover.script.layout import align_edits
from prover.script.render import Script
from prover.solver.breakage import find_breakage
from prover.solver.job import HoleJob
from prover.solver.suggestion import Suggestion

type Fill = tuple[HoleJob, Suggestion]


def select_fills(
    buffer: Buffer,
    jobs: Sequence[HoleJob],
    accepted: Mapping[HoleJob, Script],
    cancellation: CancellationToken,
    *,
    allow_unproved: bool,
    partial: bool,
) -> list[Fill]:
    kept = [
        (job, suggestion)
        for job, script in accepted.items()
        for suggestion in (*job.suggestions, job.partial_proof)
        if suggestion and suggestion.script == script
    ]
    select = functools.partial(_select_compatible, buffer, cancellation=cancellation, allow_unproved=allow_unproved)
    jobs = [job for job in jobs if job.is_bound and not job.hole.is_skipped]
    fills = select(
        kept, [(job, job.suggestions[0]) for job in jobs if job.suggestions and not job.suggestions[0].breakage]
    )
    filled = dict(fills)
    partial_proofs = [(job, job.partial_proof) for job in jobs if partial and job.partial_proof and job not in filled]
    return _align_fills(select(fills, partial_proofs))


def _select_compatible(
    buffer: Buffer,
    accepted: list[Fill],
    candidates: list[Fill],
    cancellation: CancellationToken,
    *,
    allow_unproved: bool,
) -> list[Fill]:
    """`accepted`, and as many of `candidates` as leave the file without a new error, the earlier first.

    Without `allow_unproved`, a proof is left out if it still has an unproved dependency after the other edits.
    """

    def find_unproved(fills: list[Fill]) -> set[str] | None:
        """The dependencies that are not allowed, or `None` if the edits do not compile."""
        if len(fills) <= 1:
            return {name for _, suggestion in fills for name in suggestion.unproved_dependencies if not allow_unproved}
        result = buffer.check_edits(
            [(job.hole, suggestion.edit) for job, suggestion in _align_fills(fills)], cancellation
        )
        return None if result.rejected else set() if allow_unproved else set(result.unproved_dependencies)

    def extend_fills(kept: list[Fill], added: list[Fill], *, compiles: bool = False) -> list[Fill]:
        """Bisects `added`, so that a few rejected edits among many take few checks."""
        fills = [*kept, *added]
        if compiles or find_unproved(fills) == set():
            breakage = find_breakage(
                buffer, [(job.hole, suggestion) for job, suggestion in _align_fills(fills)], cancellation
            )
            if breakage is None:
                return fills
            if len(added) == 1:
                added[0][0].mark_breakage(added[0][1], breakage)
        middle = len(added) // 2
        return extend_fills(extend_fills(kept, added[:middle]), added[middle:]) if middle else kept

    unproved: set[str] | None = None
    while candidates and (unproved := find_unproved(accepted + candidates)):
        remaining = [fill for fill in candidates if unproved.isdisjoint(fill[1].unproved_dependencies)]
        if remaining == candidates:
            break
        candidates = remaining
    return extend_fills(accepted, candidates, compiles=unproved == set()) if candidates else accepted


def _align_fills(fills: list[Fill]) -> list[Fill]:
    edits = align_edits(fills[0][0].hole.source, [suggestion.edit for _, suggestion in fills]) if fills else []
    return [(job, replace(suggestion, edit=edit)) for (job, suggestion), edit in zip(fills, edits, strict=True)]
