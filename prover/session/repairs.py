"""Runs the session's repairs, each on its caller's thread and with a holder in the process pool."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError, ServerDied
from prover.lean.build import ActivityCallback
from prover.repair.file import Operation, Repairer
from prover.repair.result import Repair
from prover.session.document import Document, DocumentOptions
from prover.session.process_pool import ProcessHolder, Rank
from prover.session.prover_loader import load_prover
from prover.session.scheduler import Scheduler
from prover.text import measure_common_affixes


class _RepairProcess(ProcessHolder):
    idle_timeout_seconds, is_pinned = 60.0, True

    def __init__(self, repairer: Repairer, key: Hashable) -> None:
        """Unless `key` is `None`, the process is kept for the next repair with that key."""
        super().__init__(repairer.solver)
        self.repairer, self.key, self.is_in_use = repairer, key, False

    @property
    def needs_load(self) -> bool:
        return True

    def get_process_priority(self) -> tuple[Rank, float] | None:
        return (Rank.CHECK, -self.focus_time) if self.is_in_use else None


@dataclass(eq=False)
class _RunningRepair:
    """A repair in an open document, which an edit in or above its declaration cancels."""

    document: Document
    #: The text that is repaired, and an offset in its declaration.
    text: str
    offset: int
    cancellation: CancellationToken
    repairer: Repairer | None = None
    #: Whether a change of the document set `cancellation`.
    is_outdated: bool = False

    def cancel_if_outdated(self) -> None:
        # Until Lean has read the declaration, it is only known to contain `offset`.
        end_offset = max(self.offset, self.repairer.command_end_offset if self.repairer else 0)
        current = self.document.solver.source.text
        is_edited = current != self.text and measure_common_affixes(self.text, current)[0] <= end_offset
        if self.document.is_closed or is_edited:
            self.is_outdated = True
            self.cancellation.set()


class RepairService:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._closed = scheduler, CancellationToken()
        self._running_repairs: tuple[_RunningRepair, ...] = ()

    def close(self) -> None:
        self._closed.set()
        self._release_processes(lambda _: True)

    def handle_change(self, document: Document) -> None:
        """Must follow each edit of `document`, and its closing."""
        for running in self._running_repairs:
            running.cancel_if_outdated()
        if document.is_closed:
            self._release_processes(lambda process: process.key is document)

    def repair_proof(
        self,
        document: Document,
        offset: int,
        cancellation: CancellationToken,
        on_activity: ActivityCallback,
        operation: Operation = "repair",
    ) -> tuple[str, Repair | None]:
        """Blocks. Returns a text, and the result for its declaration at `offset`, which no edit has affected."""
        noun, repair = "shortening" if operation == "shorten" else "repair", None
        with cancellation.with_timeout() as token:
            with self._scheduler.lock:
                running = _RunningRepair(document, document.solver.source.text, offset, token)
                self._running_repairs += (running,)

            def report_activity(activity: str) -> None:
                # An edit may have preceded the time at which the declaration's end became known.
                running.cancel_if_outdated()
                on_activity(activity)

            try:
                with (
                    contextlib.suppress(Interrupted),
                    self._open_repairer(document, document.solver.path, document.options, token) as repairer,
                ):
                    running.repairer = repairer
                    repair = next(repairer.run_operation(operation, running.text, token, report_activity, offset), None)
            finally:
                with self._scheduler.lock:
                    self._running_repairs = tuple(other for other in self._running_repairs if other is not running)
                    running.cancel_if_outdated()
                    current = document.solver.source.text
                if document.is_closed or cancellation.is_set():
                    self._release_processes(lambda process: process.key is document)
            if token.is_set():
                raise ProverError(f"The {noun} was stopped{', as the file changed' * running.is_outdated}.")
        return current, repair

    def repair_file(
        self,
        path: Path,
        text: str,
        options: DocumentOptions,
        on_activity: ActivityCallback,
        *,
        operation: Operation = "repair",
        offset: int | None = None,
        cancellation: CancellationToken | None = None,
        on_repair: Callable[[Repair], None] = lambda _: None,
        keeps_process: bool = False,
    ) -> tuple[list[Repair], Mapping[Path, int | None]]:
        """Blocks. Returns the results of `operation`, and the modification times that they depend on.

        Once `cancellation` is set, it returns the results so far.
        """
        repairs: list[Repair] = []
        times: Mapping[Path, int | None] = {}
        with (
            (cancellation or CancellationToken()).with_timeout() as token,
            contextlib.suppress(Interrupted),
            self._open_repairer(path if keeps_process else None, path, options, token) as repairer,
        ):
            for repair in repairer.run_operation(operation, text, token, on_activity, offset):
                repairs.append(repair)
                on_repair(repair)
            times = repairer.solver.modification_times
        return repairs, times

    @contextlib.contextmanager
    def _open_repairer(
        self, key: Hashable, path: Path, options: DocumentOptions, cancellation: CancellationToken
    ) -> Iterator[Repairer]:
        """Closing the session sets `cancellation`. It raises `Interrupted` only if that is set."""
        prover = load_prover(options.prover, is_editor=self._scheduler.is_editor)
        solver_options = replace(options.solver, is_background=False, reads_to_end=False, shares_process=True)
        try:
            with (
                self._closed.on_cancel(cancellation.set),
                self._acquire_process(key, lambda: Repairer(path, solver_options, prover), cancellation) as repairer,
                # Lean cannot interrupt an import, so its process is ended.
                cancellation.on_cancel(repairer.abort_import),
            ):
                repairer.set_options(solver_options, prover)
                yield repairer
        except (Interrupted, ServerDied) as error:
            if cancellation.is_set():
                raise Interrupted from None
            raise ProverError(f"{str(error) or 'Lean was restarted'}. That was while reading {path.name}.") from None

    @contextlib.contextmanager
    def _acquire_process(
        self, key: Hashable, create_repairer: Callable[[], Repairer], cancellation: CancellationToken
    ) -> Iterator[Repairer]:
        """Waits until the pool has capacity for the process."""
        scheduler = self._scheduler
        with scheduler.open_transaction():
            process = next((idle for idle in self._get_idle_processes() if idle.key == key), None)
            if process is None:
                process = _RepairProcess(create_repairer(), key)
                scheduler.repair_processes = [*scheduler.repair_processes, process]
            process.is_in_use, process.focus_time = True, time.monotonic()
        try:
            with cancellation.on_cancel(scheduler.update_tasks), scheduler.lock:
                scheduler.lock.wait_for(lambda: process.is_loading or cancellation.is_set())
            if cancellation.is_set():
                raise Interrupted
            yield process.repairer
        finally:
            with scheduler.lock:
                process.is_in_use = process.is_loading = False
                # The pool may have evicted the others.
                self._release_processes(lambda idle: idle.key is None or scheduler.is_closed or not idle.solver.buffer)

    def _get_idle_processes(self) -> list[_RepairProcess]:
        processes = self._scheduler.repair_processes
        return [process for process in processes if isinstance(process, _RepairProcess) and not process.is_in_use]

    def _release_processes(self, predicate: Callable[[_RepairProcess], bool]) -> None:
        """Ends the idle processes that satisfy `predicate`."""
        scheduler = self._scheduler
        with scheduler.open_transaction():
            for process in filter(predicate, self._get_idle_processes()):
                scheduler.repair_processes = [other for other in scheduler.repair_processes if other is not process]
                process.repairer.close()
