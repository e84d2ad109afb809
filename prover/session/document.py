"""An open file, with the user's requests for it and the priorities of its holes."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.lean.hole import is_file_skipped
from prover.search.interface import HoleProver
from prover.session.process_pool import ProcessHolder, Rank
from prover.session.proof_store import ProofStore
from prover.session.status import DocumentStatus, HoleState, HoleStatus
from prover.solver.file import FileSolver
from prover.solver.hints import Hints
from prover.solver.job import HoleJob
from prover.solver.options import SolverOptions

#: Every hole is searched for the first before any for the second, and for the second before any for its whole timeout.
_PASS_SECONDS = (0.3, 2.0)


@dataclass(frozen=True)
class DocumentOptions:
    solver: SolverOptions = field(default_factory=SolverOptions)
    #: As `load_prover` takes it.
    prover: str = ""
    stores_proofs: bool = False


class Document(ProcessHolder):
    """A front end only passes it to the session. It changes within `Scheduler.open_transaction`."""

    def __init__(self, path: Path, text: str, options: DocumentOptions, *, is_automatic: bool) -> None:
        self.options = options
        proof_store = ProofStore(path, options.prover) if options.stores_proofs else {}
        super().__init__(FileSolver(path, text, replace(options.solver, shares_process=True), proof_store))
        self.prover: HoleProver | None = None
        #: Set, and replaced, when the text changes or the document closes.
        self.cancellation = CancellationToken()
        self.is_closed = self.is_loaded = self.is_throttled = False
        self.activity = ""
        self.error: str | None = None
        self.crash_count = 0
        #: Whether every hole is searched: by the setting, and by a request for the whole file.
        self.is_automatic, self.is_file_requested = is_automatic, False
        #: Whether the holes that the next load finds are stopped too.
        self.is_stopping = False
        #: The number of commands that need the file to be loaded.
        self.command_count = 0
        self.requested_ids: set[int] = set()
        self.stopped_ids: set[int] = set()
        self.last_requested_id: int | None = None
        self.focus_offset = 0
        self.refresh_time = self.focus_time
        #: The pending jobs by stage, in text order, and those of them that the user requested. Both may contain jobs
        #: that have finished since.
        self._queues: dict[str, list[HoleJob]] = {}
        self._requested_jobs: list[HoleJob] = []
        #: The `solver.jobs` that they were taken from, and the flags that `is_pending` read then.
        self._queued_jobs: tuple[HoleJob, ...] = ()
        self._queue_flags: tuple[bool, ...] | None = None

    @property
    def has_no_holes(self) -> bool:
        must_be_read = self.command_count and self.solver.options.reads_to_end
        return self.is_loaded and not self.solver.jobs and not must_be_read

    @property
    def needs_load(self) -> bool:
        return not ((self.is_loaded and self.solver.is_alive) or self.has_no_holes)

    @property
    def needs_lean(self) -> bool:
        return self.solver.options.reads_to_end or self.solver.source.mentions_sorry

    @property
    def is_awaited(self) -> bool:
        """Whether the user is waiting for a command, or for a hole that they requested."""
        self._update_queues()
        while self._requested_jobs and not self.is_pending(self._requested_jobs[-1]):
            self._requested_jobs.pop()
        return bool(self.command_count or self._requested_jobs)

    @property
    def is_skipped(self) -> bool:
        return is_file_skipped(self.solver.source)

    def get_jobs(self, span: tuple[int, int] | None = None) -> list[HoleJob]:
        """The jobs of the holes that stand for proofs, and that touch `span` if it is given."""
        jobs = self.solver.jobs
        if span:
            first = bisect_left(jobs, span[0], key=lambda job: job.span[1])
            jobs = jobs[first : bisect_right(jobs, span[1], key=_get_start)]
        return [job for job in jobs if job.hole.kind != "data"]

    def is_pending(self, job: HoleJob) -> bool:
        if job.stage == "done" or self.error:
            return False
        if job.stage == "check" or job.id in self.requested_ids:
            return True
        return self._searches_all and job.id not in self.stopped_ids and not job.hole.is_skipped

    def get_priority(self, job: HoleJob) -> tuple[Rank, float, int]:
        distance = max(job.span[0] - self.focus_offset, self.focus_offset - job.span[1], 0)
        if job.stage == "check":
            rank = Rank.CHECK
        elif job.reply_search:
            # Holes that only wait for a model run after all others, round-robin in slices of 1 s.
            return Rank.LAST_PASS, math.inf, int(job.served_seconds)
        elif job.id == self.last_requested_id:
            rank = Rank.REQUESTED
        elif job.stage == "minimize":
            rank = Rank.REQUESTED if self.solver.has_minimization_backlog else Rank.MINIMIZATION
        elif job.served_seconds < _PASS_SECONDS[0]:
            rank = Rank.FIRST_PASS
        else:
            rank = Rank.SECOND_PASS if job.served_seconds < _PASS_SECONDS[1] or not distance else Rank.LAST_PASS
        return rank, -self.focus_time, distance

    def can_throttle(self, job: HoleJob) -> bool:
        return self.get_priority(job)[0] > Rank.MINIMIZATION

    def select_job(self) -> HoleJob | None:
        """The first of the jobs that Lean can run now."""
        if not (self.prover and self.solver.is_alive):
            return None
        if self.solver.options.is_deterministic:
            # Each hole sees the results of all holes above it, and no other work runs in its process.
            return min(self._get_candidates(), key=_get_start, default=None) if self.is_loaded else None
        return min(self._get_candidates(is_bound=True), key=self.get_priority, default=None)

    def get_process_priority(self) -> tuple[Rank, float] | None:
        if self.error or self.is_closed:
            return None
        if self.command_count:
            return Rank.CHECK, -self.focus_time
        if not self.is_loaded and (self._searches_all or self.solver.jobs):
            return Rank.FIRST_PASS, -self.focus_time
        return min((self.get_priority(job)[:2] for job in self._get_candidates()), default=None)

    def invalidate_load(self) -> None:
        """Cancels the work on the current text, and forgets its error."""
        cancellation, self.cancellation = self.cancellation, CancellationToken()
        cancellation.set()
        self.is_loaded, self.error, self.crash_count = False, None, 0

    def invalidate_queues(self) -> None:
        """Must follow each change of `requested_ids`, of `stopped_ids` or of a job's budget, and each load."""
        self._queue_flags = None

    def requeue_job(self, job: HoleJob) -> None:
        """Must follow each change of `job.stage` by a task."""
        if self.is_pending(job):
            queue = self._queues.get(job.stage, [])
            index = bisect_left(queue, job.span[0], key=_get_start)
            if job not in queue[index : index + 1] and job in self.get_jobs(job.span):
                insort(queue, job, key=_get_start)

    def get_state(self, job: HoleJob) -> HoleState:
        if job.hole.kind == "unreached":
            return "unreached"
        if job.hole.is_skipped and job.id not in self.requested_ids:
            return "skipped"
        if job.is_valid and job.is_proved:
            return "conditional" if job.suggestions[0].breakage else "proved"
        if job.counterexample:
            return "refuted" if job.is_valid else "queued"
        if job.scripts and (job.stage == "check" or not job.is_valid):
            return "checking"
        if job.stage == "search" and self.is_pending(job):
            return "searching" if job.clock.running else "queued"
        if job.suggestions:
            return "conditional"
        return "gave up" if job.stage in ("done", "check") else "idle"

    def get_hole_status(self, job: HoleJob) -> HoleStatus:
        # A worker may change `job` meanwhile. Its state must not promise a value that the snapshot lacks.
        while True:
            suggestions, is_valid, counterexample = job.suggestions, job.is_valid, job.counterexample
            state = self.get_state(job)
            if (suggestions, is_valid, counterexample) == (job.suggestions, job.is_valid, job.counterexample):
                break
        is_shown = is_valid and state != "skipped"
        return HoleStatus(
            job.id,
            job.span,
            job.hole.command_end_offset,
            job.hole.declaration,
            state,
            job.hole.goals,
            suggestions if is_shown else (),
            job.partial_proof if is_shown else None,
            counterexample,
            () if state == "proved" else job.get_best_path(),
            job.hints if job.stage == "done" else Hints(job.hints.premises),
            job.error,
            job.hole.error,
            None if self.solver.options.is_deterministic else job.elapsed_seconds,
            job.tactic_count,
            self.is_pending(job),
            job.id in self.stopped_ids,
            job.stage == "search" or job.remaining_seconds <= 0 or job.heartbeats >= self.options.solver.max_heartbeats,
            self.is_throttled and state == "queued" and self.can_throttle(job),
            self.solver.has_stale_imports,
        )

    def get_status(self) -> DocumentStatus:
        solver, is_busy = self.solver, self.is_loading or self.get_process_priority() is not None
        is_unread = not (self.is_loaded or self.error or is_busy or self.is_skipped)
        return DocumentStatus(
            solver.source,
            self.is_loaded,
            is_busy,
            self.is_skipped,
            self.activity,
            self.error,
            solver.error,
            solver.source.sorries if is_unread else (),
            solver.has_stale_imports,
            solver.modification_times,
        )

    @property
    def _searches_all(self) -> bool:
        return (self.is_automatic or self.is_file_requested) and not self.is_stopping

    def _update_queues(self) -> None:
        """A load mostly appends jobs, and then only those are visited."""
        jobs, flags = self.solver.jobs, (self._searches_all, bool(self.error))
        if jobs is self._queued_jobs and flags == self._queue_flags:
            return
        if flags != self._queue_flags or jobs[: len(self._queued_jobs)] != self._queued_jobs:
            self._queues = {stage: [] for stage in ("check", "search", "minimize")}
            self._requested_jobs, self._queued_jobs = [], ()
        for job in filter(self.is_pending, jobs[len(self._queued_jobs) :]):
            # A task may finish it meanwhile.
            self._queues.get(job.stage, []).append(job)
            if job.id in self.requested_ids:
                self._requested_jobs.append(job)
        self._queued_jobs, self._queue_flags = jobs, flags

    def _get_candidates(self, *, is_bound: bool = False) -> Iterator[HoleJob]:
        """Pending jobs that include the one of highest priority. Its cost does not grow with the other jobs."""
        self._update_queues()

        def is_eligible(job: HoleJob) -> bool:
            return (job.is_bound or not is_bound) and self.is_pending(job)

        if self.last_requested_id:
            yield from (job for job in self._requested_jobs if job.id == self.last_requested_id and is_eligible(job))
        for stage, queue in self._queues.items():
            middle, moved = bisect_left(queue, self.focus_offset, key=_get_start), []
            for indices in (reversed(range(middle)), range(middle, len(queue))):
                for index in indices:
                    if is_eligible(job := queue[index]):
                        yield job
                    if job.stage != stage:
                        moved.append(index)
                    elif is_eligible(job) and (stage != "search" or job.served_seconds < _PASS_SECONDS[0]):
                        break
            for index in sorted(moved, reverse=True):
                self.requeue_job(queue.pop(index))


def _get_start(job: HoleJob) -> int:
    return job.span[0]
