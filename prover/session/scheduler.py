"""Starts and cancels the loads and searches of all documents. One hole at a time has all of its file's workers."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError, ServerDied
from prover.lean.connection import Connection
from prover.session.document import Document
from prover.session.load_monitor import LeanServerLoadMonitor
from prover.session.process_pool import ProcessHolder, allocate_processes
from prover.session.prover_loader import load_prover
from prover.solver.job import HoleJob
from prover.threads import start_thread

MAX_CRASHES = 3
#: The interval at which the priority of a running search is evaluated again.
_TICK_SECONDS = 0.05
#: The interval at which idle processes are compared with their timeouts.
_IDLE_TICK_SECONDS = 15.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Task:
    job: HoleJob
    cancellation: CancellationToken


class Scheduler:
    def __init__(self, on_change: Callable[[], None], max_concurrent_files: int, *, is_editor: bool) -> None:
        """If `is_editor`, idle time goes to deferred proofs, and long searches yield to Lean's own server."""
        self.documents: list[Document] = []
        #: They run on their callers' threads, once the pool has set `is_loading`.
        self.repair_processes: list[ProcessHolder] = []
        self.load_monitor = LeanServerLoadMonitor()
        self.lock = threading.Condition()
        self.is_closed = False
        self._on_change = on_change
        self._max_concurrent_files, self.is_editor = max_concurrent_files, is_editor
        self._tasks: dict[Document, _Task] = {}
        self._is_verifying = self._is_throttled = False
        start_thread(self._supervise_tasks)

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Documents change only within this block. At its end, tasks are started and cancelled to match."""
        with self.lock:
            yield
            self._dispatch_tasks()
            self.lock.notify_all()
        self._on_change()

    def update_tasks(self) -> None:
        with self.open_transaction():
            pass

    def refresh_document(self, document: Document) -> None:
        """Withdraws the suggestions and loads again, if the imports, the lakefile or the toolchain have changed."""
        if document.solver.is_outdated():
            with self.open_transaction():
                document.invalidate_load()
                document.solver.invalidate_suggestions()

    @property
    def _holders(self) -> list[ProcessHolder]:
        return [*self.documents, *self.repair_processes]

    @property
    def _is_busy(self) -> bool:
        is_loading = any(holder.is_loading for holder in self._holders)
        return bool(self._tasks) or self._is_verifying or self._is_throttled or is_loading

    def _supervise_tasks(self) -> None:
        while not self.is_closed:
            with self.lock:
                self.lock.wait_for(
                    lambda: self._is_busy or self.is_closed or any(holder.solver.buffer for holder in self._holders)
                )
                self.lock.wait_for(lambda: self._is_busy or self.is_closed, _IDLE_TICK_SECONDS)
            if self._is_busy:
                # Not a wait on the lock, which each command of a long file would end.
                time.sleep(_TICK_SECONDS)
                if self.is_editor:
                    self.load_monitor.sample_load()
            with self.lock:
                self._dispatch_tasks()
            if self._tasks:
                self._on_change()

    def _dispatch_tasks(self) -> None:
        if self.is_closed:
            return
        for document in self.documents:
            document.solver.update_priority(is_awaited=document.is_awaited)
        to_load, ended = allocate_processes(self._holders, self._max_concurrent_files)
        for holder in to_load:
            holder.is_loading = True
            self.lock.notify_all()
            if isinstance(holder, Document):
                start_thread(self._load_document, holder, holder.cancellation, ended)
        jobs = {document: job for document in self.documents if (job := document.select_job())}
        urgent = [document for document, job in jobs.items() if not document.can_throttle(job)]
        unverified = [document for document in self.documents if self.is_editor and document.solver.has_deferred_proofs]
        self._is_throttled = self.load_monitor.is_busy and bool(len(jobs) > len(urgent) or unverified)
        for document in self.documents:
            document.is_throttled = self._is_throttled
        selected = sorted(urgent if self._is_throttled else jobs, key=lambda d: d.get_priority(jobs[d]))
        del selected[self._max_concurrent_files :]
        for document, task in self._tasks.items():
            if document not in selected or jobs[document] is not task.job:
                task.cancellation.set()
        for document in selected:
            if document not in self._tasks and len(self._tasks) < self._max_concurrent_files:
                task = self._tasks[document] = _Task(jobs[document], CancellationToken())
                start_thread(self._run_task, document, task)
        if unverified and not (self._tasks or self._is_verifying or self._is_throttled):
            self._is_verifying = True
            start_thread(self._verify_proofs, max(unverified, key=lambda document: document.focus_time))

    def _load_document(self, document: Document, cancellation: CancellationToken, ended: list[Connection]) -> None:
        """It first waits for the `ended` processes, whose memory it needs."""

        def set_activity(activity: str) -> None:
            document.activity = activity
            self._on_change()

        def on_holes() -> None:
            # While a task runs, the next tick is soon enough.
            if document not in self._tasks:
                self.update_tasks()

        for process in ended:
            process.close()
        solver, is_loaded = document.solver, False
        with self._record_error(document, cancellation):
            if (solver.source.sorries or solver.options.reads_to_end) and not document.is_skipped:
                document.prover = load_prover(document.options.prover, is_editor=self.is_editor)
                solver.load_holes(cancellation, set_activity, on_holes)
            else:
                solver.clear_jobs()
            is_loaded = True
        with self.open_transaction():
            document.is_loading, document.activity, document.refresh_time = False, "", time.monotonic()
            document.is_loaded = is_loaded and not cancellation.is_set()
            if document.is_loaded and document.is_stopping:
                document.stopped_ids.update(job.id for job in solver.jobs)
                document.is_stopping = False
            document.invalidate_queues()
        if document.is_closed:
            solver.close()

    def _run_task(self, document: Document, task: _Task) -> None:
        assert document.prover
        with self._record_error(document, document.cancellation):
            try:
                with document.cancellation.on_cancel(task.cancellation.set):
                    document.solver.run_job(task.job, document.prover, task.cancellation)
            except ServerDied as error:
                logger.info("%s", error)
        with self.open_transaction():
            del self._tasks[document]
            document.requeue_job(task.job)

    def _verify_proofs(self, document: Document) -> None:
        try:
            document.solver.elaborate_deferred_proofs()
        finally:
            with self.lock:
                self._is_verifying = False
                self._dispatch_tasks()

    @contextmanager
    def _record_error(self, document: Document, cancellation: CancellationToken) -> Iterator[None]:
        """An exception becomes `document.error`, unless `cancellation` says that the text has changed."""
        message = None
        try:
            yield
        except Interrupted:
            pass
        except ServerDied as error:
            document.crash_count += error.is_suspect
            if document.crash_count >= MAX_CRASHES:
                message = f"{error}. That was while reading {document.solver.path.name}."
        except ProverError as error:
            message = str(error)
        except Exception as error:
            logger.info("Internal error", exc_info=True)
            message = f"Reading the file raised {type(error).__name__}: {error}. Please report this."
        if message and not cancellation.is_set():
            with self.lock:
                document.error = message
