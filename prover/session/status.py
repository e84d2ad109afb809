"""Snapshots of a document and of its holes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prover.lean.messages import LiveGoal
from prover.search.best_first import BestFirstSearch
from prover.search.picture import render_svg
from prover.solver.counterexample import Counterexample
from prover.solver.hints import Hints
from prover.solver.job import HoleJob
from prover.solver.suggestion import Suggestion
from prover.text import SourceText

type HoleState = Literal[
    "queued", "searching", "checking", "proved", "conditional", "refuted", "gave up", "idle", "skipped", "unreached"
]


@dataclass(frozen=True, slots=True)
class HoleStatus:
    #: It stays the same across edits, as long as the hole's goals do.
    id: int
    #: Offsets in the latest text.
    span: tuple[int, int]
    command_end_offset: int
    declaration: str | None
    state: HoleState
    goals: Sequence[LiveGoal]
    #: Both are empty while they are not known to be valid in the latest text.
    suggestions: Sequence[Suggestion]
    partial_proof: Suggestion | None
    counterexample: Counterexample | None
    best_path: Sequence[str]
    hints: Hints
    #: Why the search failed, and Lean's first error in the hole's command.
    search_error: str | None
    lean_error: str | None
    #: `None` in a deterministic run, whose output must not depend on time.
    elapsed_seconds: float | None
    tactic_count: int
    #: Whether work on it is queued or running.
    is_pending: bool
    is_stopped: bool
    #: Whether a limit or a stop ended its search, and not a lack of tactics to try.
    is_timed_out: bool
    #: Whether its search waits for Lean's own server to become idle.
    is_throttled: bool
    has_stale_imports: bool

    @property
    def has_unconditional_proof(self) -> bool:
        return any(not suggestion.unproved_dependencies for suggestion in self.suggestions)


@dataclass(frozen=True, slots=True)
class DocumentStatus:
    source: SourceText
    #: Whether the holes of `source` are known, and whether work is queued or running.
    is_loaded: bool
    is_busy: bool
    is_skipped: bool
    #: The current step of a load.
    activity: str
    #: Why the document has no results, and why only some of its holes have none.
    error: str | None
    hole_error: str | None
    #: The span of each `sorry`, if Lean does not read the file until a search is requested.
    unread_spans: Sequence[tuple[int, int]]
    has_stale_imports: bool
    #: Of the other files that the results depend on.
    modification_times: Mapping[Path, int | None]


@dataclass(frozen=True)
class SearchProfile:
    """The cost and the graphs of one hole's finished search."""

    source: SourceText
    offset: int
    elapsed_seconds: float
    tactic_count: int
    heartbeats_by_generator: Counter[str]
    #: One for each goal of the hole.
    svg_pictures: Sequence[str]

    @staticmethod
    def from_job(job: HoleJob) -> SearchProfile:
        heartbeats: Counter[str] = Counter()
        for search in job.searches:
            if isinstance(search, BestFirstSearch):
                heartbeats.update({generator: round(cost) for generator, cost in search.profile.items()})
        pictures = [render_svg(search.graph.digraph.copy()) for search in job.searches]
        return SearchProfile(
            job.hole.source, job.hole.start, job.elapsed_seconds, job.tactic_count, +heartbeats, pictures
        )
