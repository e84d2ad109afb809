"""Runs tasks on threads, in the order of submission."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.threads import start_thread


@dataclass(eq=False)
class Execution[T]:
    """One run of a task."""

    run: Callable[[CancellationToken], T]
    cancellation: CancellationToken = field(default_factory=CancellationToken)
    is_finished: bool = False
    #: At most one of these is set, and neither if the run was cancelled.
    result: T | None = None
    error: BaseException | None = None


class WorkerPool[T]:
    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Execution[T] | None] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._unfinished: set[Execution[T]] = set()

    @staticmethod
    @contextlib.contextmanager
    def start(thread_count: int, cancellation: CancellationToken) -> Iterator[WorkerPool[T]]:
        """The end of the block cancels all tasks without waiting: one that is slow to stop must not delay a proof."""
        pool = WorkerPool[T]()
        for _ in range(thread_count):
            start_thread(pool._run_tasks)
        try:
            with cancellation.on_cancel(pool._notify_waiters):
                yield pool
        finally:
            with pool._changed:
                unfinished = list(pool._unfinished)
            for execution in unfinished:
                execution.cancellation.set()
            for _ in range(thread_count):
                pool._queue.put(None)

    def submit(self, run: Callable[[CancellationToken], T]) -> Execution[T]:
        execution = Execution(run)
        with self._changed:
            self._unfinished.add(execution)
        self._queue.put(execution)
        return execution

    def wait_for(self, execution: Execution[T], cancellation: CancellationToken) -> T | None:
        """The result, or `None` if `cancellation` is set first. It raises the task's error."""
        with self._changed:
            self._changed.wait_for(lambda: execution.is_finished or cancellation.is_set())
        if execution.error:
            raise execution.error
        return execution.result

    def _notify_waiters(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _run_tasks(self) -> None:
        for execution in iter(self._queue.get, None):
            try:
                if not execution.cancellation.is_set():
                    execution.result = execution.run(execution.cancellation)
            except BaseException as error:
                if not (isinstance(error, Interrupted) and execution.cancellation.is_set()):
                    execution.error = error
            with self._changed:
                execution.is_finished = True
                self._unfinished.discard(execution)
                self._changed.notify_all()
