"""One file, from its text to checked edits. It holds a `HoleJob` for each hole."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import replace
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError, ServerDied, ServerError
from prover.generators.context import HoleContext
from prover.lean.buffer import Breakage, Buffer, CommandFailed, SorryUse
from prover.lean.build import ActivityCallback
from prover.lean.crashes import CrashHistory
from prover.lean.hole import Hole
from prover.lean.tactic_runner import TacticRunner
from prover.premises.environment_cache import EnvironmentCache
from prover.premises.prefetch import IndexPrefetch
from prover.proof.action import Action
from prover.script.render import Script
from prover.search.interface import HoleProver
from prover.solver.breakage import find_breakage
from prover.solver.compatible import Fill, select_fills
from prover.solver.crashes import CrashTracker
from prover.solver.graph_cache import GraphCache
from prover.solver.hole_tracker import HoleTracker
from prover.solver.job import HoleJob
from prover.solver.job_runner import JobRunner
from prover.solver.options import SolverOptions
from prover.solver.preloading import start_preloading
from prover.solver.suggestion import Suggestion
from prover.text import MAX_CHARACTERS, SourceText, measure_common_affixes
from prover.weights import load_weights

MAX_HOLES = 10_000
#: A changed header is imported only after this delay, since the user may be typing it.
_HEADER_DELAY_SECONDS = 0.4
#: The time for which Lean keeps normal priority after a request, since it may not be permitted to regain it.
_FOREGROUND_SECONDS = 2.0
_DETERMINISTIC_WATCHDOG_SECONDS = 60.0

logger = logging.getLogger(__name__)


class FileSolver:
    """`update_text` and the attributes never wait for Lean. One `load_holes` and one `run_job` may run at a time."""

    def __init__(
        self, path: Path, text: str, options: SolverOptions, stored: MutableMapping[str, list[Script]]
    ) -> None:
        self.path, self.options = path, options
        self.source = SourceText(text)
        self.buffer: Buffer | None = None
        #: Called when a hole's search has ended, while it still has its graphs.
        self.on_searched: Callable[[HoleJob], object] = lambda _: None
        self._last_buffer: Buffer | None = None
        self.environment: EnvironmentCache | None = None
        self._stored = stored
        self._lock = threading.Lock()
        self._tracker = HoleTracker(stored)
        self._solved: dict[str, Action] = {}
        self._refuted: set[str] = set()
        #: The `jobs` that `_refuted` was computed from.
        self._refuted_jobs: Sequence[HoleJob] = ()
        self._graphs, self._crashes, self._crash_history = GraphCache(), CrashTracker(), CrashHistory()
        self._foreground_until = 0.0
        self._hole_error: str | None = None
        #: The number of finished loads, and of the last one after which no deferred proof was left.
        self._load_count = 0
        self._verified_load_count: float = 0

    @property
    def jobs(self) -> tuple[HoleJob, ...]:
        return self._tracker.jobs

    @property
    def is_alive(self) -> bool:
        return self.buffer is not None and self.buffer.lean.is_alive

    @property
    def has_deferred_proofs(self) -> bool:
        """Whether `elaborate_deferred_proofs` may have something to do."""
        return self.options.defers_proofs and self.is_alive and self._verified_load_count < self._load_count

    @property
    def has_minimization_backlog(self) -> bool:
        return self._graphs.has_minimization_backlog

    @property
    def load_error(self) -> str | None:
        """Why Lean does not read the whole file, if it does not."""
        return self._crashes.describe_failing_command(self.path.name)

    @property
    def error(self) -> str | None:
        """Why some holes have no result. The results of the others are valid."""
        return self.load_error or self._hole_error

    @property
    def has_stale_imports(self) -> bool:
        return self._last_buffer is not None and self._last_buffer.has_stale_imports

    @property
    def modification_times(self) -> dict[Path, int | None]:
        """The files besides this one that the suggestions depend on."""
        return self._last_buffer.modification_times if self._last_buffer else {}

    def get_memory_bytes(self) -> int:
        buffer = self._last_buffer
        return buffer.lean.get_memory_bytes() if buffer else 0

    def is_outdated(self) -> bool:
        """Whether the imports, the lakefile or the toolchain have changed since the last load."""
        return self._last_buffer is not None and self._last_buffer.is_outdated()

    def invalidate_suggestions(self) -> None:
        """No suggestion is valid until it is checked again."""
        with self._lock:
            for job in self.jobs:
                job.is_bound = job.is_valid = False

    def update_priority(self, *, is_awaited: bool) -> None:
        """`is_awaited` says whether the user is waiting for a result."""
        if is_awaited:
            self._foreground_until = time.monotonic() + _FOREGROUND_SECONDS
        lean = self._last_buffer.lean if self._last_buffer else None
        if (
            lean
            and lean.is_alive
            and not lean.set_background(self._is_background)
            and is_awaited
            and lean.starvation.is_starving
        ):
            # The next load starts a process at normal priority.
            lean.close(wait=False)

    def clear_jobs(self) -> None:
        """For a text without holes."""
        with self._lock:
            self._tracker.retain_jobs(lambda _: False)

    def update_text(self, text: str) -> int:
        """Returns the offset of the first difference."""
        with self._lock:
            old = self.source.text
            head, tail = measure_common_affixes(old, text)
            self.source, self._hole_error = SourceText(text), None
            self._crashes.record_edit(head)
            self._tracker.apply_edit(old, text, head, tail)
        return head

    def load_holes(
        self,
        cancellation: CancellationToken,
        report: ActivityCallback = lambda _: None,
        on_holes: Callable[[], None] = lambda: None,
    ) -> None:
        """Finds the holes of the latest text. `on_holes` is called as they arrive."""
        source = self.source
        if len(source.text) > MAX_CHARACTERS or len(source.sorries) > MAX_HOLES:
            raise ProverError(
                f"{self.path.name} is over the limit of {MAX_CHARACTERS:,} characters or {MAX_HOLES:,} holes. Split it."
            )
        if source.for_lean.count("\r") > source.for_lean.count("\n"):
            raise ProverError(f"{self.path.name} ends its lines with CR, which Lean refuses. Save it with LF or CRLF.")
        buffer = self.buffer
        if buffer and not buffer.can_serve(source, cancellation):
            is_typing = self.is_alive and not buffer.is_outdated()
            if self.is_alive:
                self.invalidate_suggestions()
            self.close()
            buffer = None
            if is_typing and cancellation.wait(_HEADER_DELAY_SECONDS):
                raise Interrupted
        buffer = buffer or self._open_buffer(source, report)
        report("Reading the file")
        self._load_buffer(buffer, source, cancellation, on_holes)

    def elaborate_deferred_proofs(self) -> None:
        """Elaborates a few deferred proofs, so that no check has to. It may run at any time."""
        buffer, load_count = self.buffer, self._load_count
        try:
            if buffer is None or buffer.elaborate_deferred_proofs():
                self._verified_load_count = load_count
        except (Interrupted, ServerError) as error:
            # A proof that hangs or kills Lean would do so again. It is left to the checks that need it.
            if not isinstance(error, ServerDied) or error.is_suspect:
                self._verified_load_count = math.inf

    def create_context(self, job: HoleJob) -> HoleContext:
        """The input of a search in the hole of `job`."""
        buffer, environment, options = self.buffer, self.environment, self.options
        if buffer is None or environment is None:
            raise Interrupted
        runner = TacticRunner(buffer.lean, options.banned_tactics, job.crash_history, options.extra_tactics)
        location = job.hole.declaration or "goal", job.hole.source.to_byte(job.hole.start)
        return HoleContext(
            runner,
            environment,
            *location,
            options.workers,
            options.extra_tactics,
            # A counterexample ends a search at a point that depends on timing, and so would its entries here.
            {} if options.is_deterministic else self._solved,
            self._refuted,
            lambda: job.model_requests,
            load_weights(options.weights_file),
        )

    def run_job(self, job: HoleJob, prover: HoleProver, cancellation: CancellationToken) -> None:
        buffer, context = self._require_buffer(), self.create_context(job)
        job.unchecked_scripts = [
            script for script in job.unchecked_scripts if context.runner.allows_tactic("\n".join(script))
        ]
        self._graphs.add_job(job, self._tracker.contains_job)
        if self._refuted_jobs is not self.jobs:
            self._update_refuted()
        self._crashes.last_job = job
        finds_alternatives = self.options.finds_alternatives and not self.has_minimization_backlog
        options = replace(self.options, finds_alternatives=finds_alternatives)
        try:
            JobRunner(job, buffer, context, options, cancellation).run_stage(prover)
        except ServerDied, Interrupted:
            raise
        except ProverError as error:
            self._fail_job(job, str(error))
        except (Exception, SystemExit) as error:
            logger.info("The prover raised", exc_info=True)
            remedy = (
                "Please report this."
                if type(prover).__module__.startswith("prover.")
                else "Fix it, or choose another prover."
            )
            self._fail_job(job, f"The prover {type(prover).__name__} raised {type(error).__name__}: {error}. {remedy}")
        if job.counterexample:
            self._update_refuted()
        if job.stage == "done" and job.searches:
            self.on_searched(job)
        if job.stage == "done" and job.suggestions:
            self._stored[repr(job.hole.key)] = job.scripts
        self._graphs.evict_graphs(buffer.lean)

    def select_fills(
        self,
        cancellation: CancellationToken,
        *,
        allow_unproved: bool = False,
        partial: bool = False,
        jobs: Sequence[HoleJob] | None = None,
        accepted: Mapping[HoleJob, Script] | None = None,
    ) -> list[Fill]:
        """`accepted`, and the best suggestion of each of `jobs` that compiles with the others.

        With `partial`, a hole without one gets its partial proof.
        """
        jobs = self.jobs if jobs is None else jobs
        return select_fills(
            self._require_buffer(), jobs, accepted or {}, cancellation, allow_unproved=allow_unproved, partial=partial
        )

    def find_breakage(self, job: HoleJob, suggestion: Suggestion, cancellation: CancellationToken) -> Breakage | None:
        if not job.is_bound:
            raise Interrupted
        if breakage := find_breakage(self._require_buffer(), [(job.hole, suggestion)], cancellation):
            job.mark_breakage(suggestion, breakage)
        return breakage

    def find_unlisted_sorries(self, cancellation: CancellationToken) -> list[SorryUse]:
        """The proofs that are left to `sorry` without being holes, as by `stop`, a macro or a default argument."""
        buffer, listed = self._require_buffer(), {job.hole.start for job in self.jobs}
        uses = {use.start: use for use in buffer.find_sorries(self.source, self.options.workers, cancellation)}
        return [use for start, use in sorted(uses.items()) if start not in listed]

    def close(self, *, wait: bool = True) -> None:
        """Releases the Lean process and its indexes. The results stay, and `load_holes` opens another buffer."""
        with self._lock:
            opened, self.buffer, self.environment = self.buffer, None, None
            for job in self.jobs:
                job.is_bound = False
                job.cancel_model_requests()
            self._hole_error = self._crashes.record_exit(opened.lean if opened else None, self.jobs) or self._hole_error
            self._graphs.release_idle_graphs()
        if buffer := self._last_buffer:
            buffer.lean.close(wait=wait)

    @property
    def _is_background(self) -> bool:
        return self.options.is_background and time.monotonic() > self._foreground_until

    def _require_buffer(self) -> Buffer:
        if (buffer := self.buffer) is None:
            raise Interrupted
        return buffer

    def _open_buffer(self, source: SourceText, report: ActivityCallback) -> Buffer:
        self._crashes.record_start(has_new_imports=self.is_outdated())
        self._last_buffer = None
        is_deterministic, prefetch = self.options.is_deterministic, IndexPrefetch()
        buffer = self._last_buffer = Buffer(
            self.path,
            self.options.memory,
            report,
            is_background=self._is_background,
            shares_process=self.options.shares_process and not (is_deterministic or self._crashes.is_isolated),
        )
        with contextlib.ExitStack() as on_error:
            on_error.callback(buffer.lean.close)
            on_error.callback(self._crashes.isolate_if_suspect, buffer.lean)
            report("Loading imports")
            buffer.import_header(source, lambda key: start_preloading(self.options, prefetch, key))
            if buffer.has_stale_imports and self.options.requires_built_imports:
                raise ProverError(
                    f"The imports of {self.path.name} are out of date. "
                    f"Run `lake build` in {buffer.project.directory}, "
                    "or `lake setup-file FILE` if that is not enough."
                )
            on_error.pop_all()
        if is_deterministic:
            buffer.lean.min_watchdog_seconds = _DETERMINISTIC_WATCHDOG_SECONDS
        self.environment = EnvironmentCache(
            buffer.lean, buffer.own_modules, self._crash_history, is_deterministic=is_deterministic, prefetch=prefetch
        )
        self.buffer = buffer
        return buffer

    def _fail_job(self, job: HoleJob, error: str) -> None:
        job.record_failure(error)
        self._hole_error = error

    def _update_refuted(self) -> None:
        """Running searches share the same set."""
        jobs = self._refuted_jobs = self.jobs
        refuted = {job.hole.declaration for job in jobs if job.counterexample and job.hole.declaration}
        for job in jobs if refuted - self._refuted else ():
            job.withdraw_dependents(refuted)
        self._refuted &= refuted
        self._refuted |= refuted

    def _load_buffer(
        self, buffer: Buffer, source: SourceText, cancellation: CancellationToken, on_holes: Callable[[], None]
    ) -> None:
        with self._lock:
            self._tracker.unbind_jobs()

        def bind_holes(holes: list[Hole]) -> None:
            with self._lock:
                if source is self.source and not cancellation.is_set():
                    self._tracker.bind_jobs(holes, self.options.timeout, crashed=self._crashes.was_restarted)
            on_holes()

        try:
            buffer.load_text(
                source,
                cancellation,
                bind_holes,
                defers_proofs=self.options.defers_proofs,
                failing_command_end=self._crashes.failing_command_end,
                to_end=self.options.reads_to_end,
            )
        except CommandFailed as failure:
            with self._lock:
                if source is self.source:
                    self._crashes.record_command_failure(source.text, failure)
            raise
        with self._lock:
            if cancellation.is_set() or source is not self.source:
                raise Interrupted
            self._tracker.retain_jobs(lambda job: job.is_bound)
            self._load_count += 1
