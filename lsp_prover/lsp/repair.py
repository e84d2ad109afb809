"""Runs "Repair this proof" and "Shorten this proof", one at a time, and shows their progress."""

import asyncio
from dataclasses import dataclass

from lsp_prover.lsp.progress import Progress
from prover import ProverError
from prover.session import CancellationToken, Document, Operation, Session
from prover.text import TextEdit


@dataclass(frozen=True)
class Rewrite:
    operation: Operation
    title: str
    #: The words for the progress bar and for messages.
    gerund: str
    participle: str
    #: The message if there is no result at the position.
    absence_message: str


REPAIR = Rewrite("repair", "Repair this proof", "Repairing", "repaired", "Lean finds no error in the declaration here.")
SHORTEN = Rewrite("shorten", "Shorten this proof", "Shortening", "shortened", "There is no declaration here.")


class RepairRunner:
    def __init__(self, session: Session, progress: Progress) -> None:
        self._session, self._progress = session, progress
        self._lock = asyncio.Lock()
        self._latest: tuple[Document, CancellationToken] | None = None

    def cancel_repair(self, document: Document | None = None) -> None:
        """Cancels the repair in `document`, or in any."""
        if self._latest and document in (None, self._latest[0]):
            self._latest[1].set()

    async def run_repair(self, document: Document, offset: int, rewrite: Rewrite) -> tuple[str, TextEdit]:
        """Returns a text, and the edit for its declaration at `offset`. It cancels any repair that is running."""
        if offset < 0:
            raise ProverError(f"{rewrite.gerund} needs the position of the proof.")
        self.cancel_repair()
        cancellation, loop = CancellationToken(), asyncio.get_running_loop()
        self._latest = document, cancellation

        def show_activity(activity: str) -> None:
            loop.call_soon_threadsafe(bar.report_progress, activity)

        async with self._lock:
            bar = self._progress.begin_bar(rewrite.gerund, cancellation.set)
            try:
                bar.report_progress("Starting Lean")
                text, repair = await asyncio.to_thread(
                    self._session.repair_proof, document, offset, cancellation, show_activity, rewrite.operation
                )
            finally:
                cancellation.set()
                bar.end_progress()
        if repair is None:
            raise ProverError(rewrite.absence_message)
        if repair.edit is None:
            raise ProverError(f"{repair.declaration or 'This'} cannot be {rewrite.participle}: {repair.reason}.")
        return text, repair.edit
