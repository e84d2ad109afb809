"""Owns every Lean process, task and edit. A method waits for Lean only if its docstring says that it blocks."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError
from prover.lean.buffer import SorryUse
from prover.session.blocking import keep_loaded, run_with_lean
from prover.session.document import Document, DocumentOptions
from prover.session.repairs import RepairService
from prover.session.scheduler import Scheduler
from prover.session.status import DocumentStatus, HoleState, HoleStatus, SearchProfile
from prover.solver.breakage import get_check_start
from prover.solver.counterexample import Counterexample
from prover.solver.job import HoleJob
from prover.solver.new_lemmas import NewLemmas, declare_lemmas
from prover.solver.refuter import Refuter
from prover.solver.suggestion import Suggestion

#: The least interval between two checks of a file's imports that `focus_document` makes.
_REFRESH_INTERVAL_SECONDS = 2.0


class HoleChanged(ProverError):
    """The hole of an id is no longer in the text."""

    def __init__(self) -> None:
        super().__init__("That sorry has been changed or deleted.")


class Session:
    def __init__(
        self, on_change: Callable[[], None] = lambda: None, *, max_concurrent_files: int = 1, is_editor: bool = False
    ) -> None:
        """`on_change` is called, from any thread, whenever a status may have changed."""
        self._scheduler = Scheduler(on_change, max_concurrent_files, is_editor=is_editor)
        self._repairs = RepairService(self._scheduler)
        self.repair_proof, self.repair_file = self._repairs.repair_proof, self._repairs.repair_file

    def close(self) -> None:
        self._scheduler.is_closed = True
        self._repairs.close()
        for document in self._scheduler.documents:
            self.close_document(document)

    def open_document(
        self,
        path: Path,
        text: str,
        options: DocumentOptions,
        *,
        is_automatic: bool = True,
        on_searched: Callable[[SearchProfile], None] | None = None,
    ) -> Document:
        """If `is_automatic`, every hole is searched without a request."""
        document = Document(path, text, options, is_automatic=is_automatic)
        if on_searched:
            document.solver.on_searched = lambda job: on_searched(SearchProfile.from_job(job))
        with self._scheduler.open_transaction():
            document.is_closed = self._scheduler.is_closed
            self._scheduler.documents = [*self._scheduler.documents, document]
        return document

    def close_document(self, document: Document) -> None:
        with self._scheduler.open_transaction():
            self._scheduler.documents = [other for other in self._scheduler.documents if other is not document]
            document.is_closed = True
            document.cancellation.set()
        self._repairs.handle_change(document)
        document.solver.close(wait=False)

    def update_text(self, document: Document, text: str) -> None:
        with self._scheduler.open_transaction():
            if text != document.solver.source.text:
                self._scheduler.load_monitor.record_edit()
                document.invalidate_load()
                document.is_stopping = False
                document.focus_offset, document.focus_time = document.solver.update_text(text), time.monotonic()
        self._repairs.handle_change(document)

    def set_automatic(self, document: Document, *, is_automatic: bool) -> None:
        with self._scheduler.open_transaction():
            if is_automatic != document.is_automatic:
                document.is_automatic, document.is_file_requested = is_automatic, False

    def focus_document(self, document: Document, offset: int | None = None) -> None:
        """The user is viewing `document`. A hole at `offset` gets priority, and a failed load is tried again."""
        now = time.monotonic()
        if now - document.refresh_time > _REFRESH_INTERVAL_SECONDS:
            document.refresh_time = now
            self.refresh_document(document)
            if document.error and document.solver.buffer is None and not document.is_loading:
                with self._scheduler.open_transaction():
                    document.invalidate_load()
        if offset is not None and document.get_jobs((offset, offset)):
            with self._scheduler.open_transaction():
                document.focus_offset, document.focus_time = offset, now

    def refresh_document(self, document: Document) -> None:
        """Withdraws the suggestions and loads again, if the imports, the lakefile or the toolchain have changed."""
        self._scheduler.refresh_document(document)

    def get_status(self, document: Document) -> DocumentStatus:
        with self._scheduler.lock:
            return document.get_status()

    def get_holes(self, document: Document, span: tuple[int, int] | None = None) -> list[HoleStatus]:
        """The holes that stand for proofs, in text order. With `span`, only those that touch it."""
        return [document.get_hole_status(job) for job in document.get_jobs(span)]

    def get_hole(self, document: Document, hole_id: int) -> HoleStatus:
        return document.get_hole_status(_get_job(document, hole_id))

    def count_states(self, document: Document) -> Counter[HoleState]:
        return Counter(map(document.get_state, document.get_jobs()))

    def start_search(self, document: Document, hole_id: int | None = None, *, timeout_factor: float = 1) -> None:
        """Searches one hole before all others, or else the whole file. A finished search gets a new timeout."""
        with self._scheduler.open_transaction():
            if hole_id is None:
                document.is_file_requested, document.is_stopping, document.stopped_ids = True, False, set()
                jobs = [job for job in document.get_jobs() if document.get_state(job) == "gave up"]
            else:
                document.requested_ids.add(hole_id)
                document.stopped_ids.discard(hole_id)
                document.last_requested_id = hole_id
                jobs = [j for j in document.get_jobs() if j.id == hole_id and (j.stage == "done" or timeout_factor > 1)]
            for job in jobs:
                job.extend_budget(timeout_factor * document.options.solver.timeout)
            document.invalidate_queues()

    def search_holes(self, document: Document, hole_ids: Collection[int], timeout_seconds: float) -> None:
        """Gives each of these holes `timeout_seconds` more, unless it is proved. They are time-sliced.

        With 0, a search ends, and still gets its partial proof and hints.
        """
        with self._scheduler.open_transaction():
            # A running search has read its old timeout, so it is cancelled here and resumed below.
            jobs = [job for job in document.get_jobs() if job.id in hole_ids and not job.hole.is_skipped]
            document.requested_ids.difference_update(hole_ids)
            document.stopped_ids.update(hole_ids)
            document.invalidate_queues()
        with self._scheduler.open_transaction():
            document.stopped_ids.difference_update(hole_ids)
            document.requested_ids.update(job.id for job in jobs)
            for job in jobs:
                if not job.is_proved and (timeout_seconds or job.stage != "done"):
                    job.extend_budget(0)
                    job.budget = job.clock.read().charged_seconds + timeout_seconds
            document.invalidate_queues()

    def stop_search(self, document: Document, hole_id: int | None = None) -> None:
        """Stops the search of one hole, or else of all that the current text has."""
        with self._scheduler.open_transaction():
            for job in document.get_jobs():
                if hole_id in (None, job.id):
                    document.stopped_ids.add(job.id)
                    document.requested_ids.discard(job.id)
                    job.cancel_model_requests()
            if hole_id is None:
                document.is_stopping = not document.is_loaded and document.get_status().is_busy
                document.is_file_requested = False
            document.invalidate_queues()

    def wait_until_idle(self, document: Document, timeout_seconds: float | None = None) -> bool:
        """Blocks until no work is left, or none can be done. Returns false on a timeout."""
        with self._scheduler.lock:
            return self._scheduler.lock.wait_for(lambda: not document.get_status().is_busy, timeout_seconds)

    def wait_until_loaded(
        self, document: Document, timeout_seconds: float | None = None, cancellation: CancellationToken | None = None
    ) -> None:
        """Blocks until the holes of the latest text are known, and their earlier suggestions are checked."""
        with keep_loaded(self._scheduler, document, timeout_seconds, cancellation or CancellationToken()):
            pass

    def get_edit(
        self, document: Document, hole_id: int, select: Callable[[HoleStatus], Suggestion], timeout_seconds: float
    ) -> tuple[str, Suggestion]:
        """Blocks until the suggestion that `select` chooses is checked in the whole text. Returns both."""
        deadline, checked_text = time.monotonic() + timeout_seconds, None

        def check_later_commands(cancellation: CancellationToken) -> str:
            text = document.solver.source.text
            for job in document.get_jobs():
                if job.id == hole_id:
                    document.solver.find_breakage(job, select(document.get_hole_status(job)), cancellation)
            return text

        while True:
            with self._scheduler.lock:
                source, hole = document.solver.source, self.get_hole(document, hole_id)
                is_current = any(job.is_valid and job.stage != "check" for job in document.get_jobs(hole.span))
            if not is_current:
                self.wait_until_loaded(document, max(0, deadline - time.monotonic()))
                continue
            suggestion = select(hole)
            if suggestion.breakage or source.text == checked_text or get_check_start(source, [suggestion]) is None:
                return source.text, suggestion
            checked_text = run_with_lean(self._scheduler, document, check_later_commands, timeout_seconds)

    def get_new_lemmas(
        self, document: Document, hole_id: int, select: Callable[[HoleStatus], Suggestion], timeout_seconds: float
    ) -> tuple[str, NewLemmas]:
        """Blocks. Like `get_edit`, but the suggestion's lemmas are declared above its theorem."""

        def create_edits(cancellation: CancellationToken) -> tuple[str, NewLemmas]:
            text, job, buffer = document.solver.source.text, _get_job(document, hole_id), document.solver.buffer
            if buffer is None:
                raise Interrupted
            return text, declare_lemmas(buffer, job.hole, select(document.get_hole_status(job)), cancellation)

        return run_with_lean(self._scheduler, document, create_edits, timeout_seconds)

    def get_edits(
        self,
        document: Document,
        *,
        allow_unproved: bool = False,
        allow_partial: bool = False,
        hole_ids: Collection[int] | None = None,
        accepted: Mapping[int, Suggestion] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> tuple[str, dict[int, Suggestion]]:
        """Blocks. Returns a text, and by hole id the suggestions for it that Lean accepts together.

        They are `accepted`, which an earlier call returned for other holes, and those of `hole_ids`, or of all holes.
        """

        def select_edits(cancellation: CancellationToken) -> tuple[str, dict[int, Suggestion]]:
            text, solver = document.solver.source.text, document.solver
            if not document.get_jobs():
                return text, {}
            fills = solver.select_fills(
                cancellation,
                allow_unproved=allow_unproved,
                partial=allow_partial,
                jobs=[job for job in document.get_jobs() if hole_ids is None or job.id in hole_ids],
                accepted={job: accepted[job.id].script for job in solver.jobs if accepted and job.id in accepted},
            )
            return text, {job.id: suggestion for job, suggestion in fills}

        return run_with_lean(self._scheduler, document, select_edits, cancellation=cancellation)

    def find_unlisted_sorries(
        self, document: Document, cancellation: CancellationToken | None = None
    ) -> list[SorryUse]:
        """Blocks. See `FileSolver.find_unlisted_sorries`."""
        return run_with_lean(
            self._scheduler, document, document.solver.find_unlisted_sorries, cancellation=cancellation
        )

    def find_counterexample(
        self, document: Document, hole_id: int, timeout_seconds: float, cancellation: CancellationToken
    ) -> Counterexample | None:
        """Blocks. Tests the goals of a hole as a search of `timeout_seconds` does, but searches for no proof."""

        def test_values(token: CancellationToken) -> Counterexample | None:
            job = _get_job(document, hole_id)
            refuter = Refuter(job.hole.goals)
            if not (job.counterexample or job.is_proved):
                refuter.finish_rounds(document.solver.create_context(job), timeout_seconds, token)
            return job.counterexample or refuter.counterexample

        return run_with_lean(self._scheduler, document, test_values, cancellation=cancellation)


def _get_job(document: Document, hole_id: int) -> HoleJob:
    if job := next((job for job in document.get_jobs() if job.id == hole_id), None):
        return job
    raise HoleChanged
