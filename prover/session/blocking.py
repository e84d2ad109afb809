"""Runs a caller's work on its own thread, while the latest text of a document is loaded in Lean."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError, ServerDied
from prover.session.document import Document
from prover.session.scheduler import MAX_CRASHES, Scheduler


@contextmanager
def keep_loaded(
    scheduler: Scheduler, document: Document, timeout_seconds: float | None, cancellation: CancellationToken
) -> Iterator[CancellationToken]:
    """The latest text stays loaded within the block, until the token is set. `cancellation` sets it too."""

    def is_ready() -> bool:
        is_available = document.solver.is_alive or document.has_no_holes
        is_loaded = document.is_loaded and not document.is_loading and is_available
        is_checked = is_loaded and all(job.is_bound and job.stage != "check" for job in document.solver.jobs)
        return bool(document.error) or document.is_closed or is_checked or cancellation.is_set()

    scheduler.refresh_document(document)
    with scheduler.open_transaction():
        document.command_count += 1
    try:
        with cancellation.on_cancel(scheduler.update_tasks), scheduler.lock:
            if not scheduler.lock.wait_for(is_ready, timeout_seconds) or document.is_closed:
                raise ProverError("Lean has not finished reading the changed file. Try again.")
            if document.error:
                raise ProverError(document.error)
            if cancellation.is_set():
                raise Interrupted
            text_cancellation = document.cancellation
        with text_cancellation.with_timeout() as token, cancellation.on_cancel(token.set):
            yield token
    finally:
        with scheduler.open_transaction():
            document.command_count -= 1


def run_with_lean[T](
    scheduler: Scheduler,
    document: Document,
    action: Callable[[CancellationToken], T],
    timeout_seconds: float | None = None,
    cancellation: CancellationToken | None = None,
) -> T:
    """Runs `action` while the latest text is loaded, and again if the text changes or Lean exits meanwhile.

    Raises `Interrupted` once `cancellation` is set.
    """
    for _ in range(MAX_CRASHES):
        message = "The file changed repeatedly while its proofs were checked. Try again."
        with keep_loaded(scheduler, document, timeout_seconds, cancellation or CancellationToken()) as token:
            try:
                result = action(token)
            except Interrupted:
                continue
            except ServerDied as error:
                message = f"{error}. That was while checking {document.solver.path.name}."
                continue
            if not token.is_set():
                return result
    raise ProverError(message)
