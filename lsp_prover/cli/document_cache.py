"""Keeps a file's document open between runs, so that Lean elaborates only the commands that have changed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from prover.session import CancellationToken, Document, DocumentOptions, Session

#: The session ends their processes at its memory limit. This bounds Python's memory.
_MAX_IDLE_COUNT = 32


class DocumentCache:
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        #: The least recently used comes first.
        self._idle: dict[tuple[Path, DocumentOptions], Document] = {}

    @contextmanager
    def acquire_document(
        self, path: Path, text: str, options: DocumentOptions, cancellation: CancellationToken
    ) -> Iterator[Document]:
        """It searches only on request, and with the timeout of that request. Concurrent runs never share one."""
        session, key = self._session, (path, replace(options, solver=replace(options.solver, timeout=0)))
        with self._lock:
            document = self._idle.pop(key, None)
        if document:
            session.update_text(document, text)
        else:
            document = session.open_document(path, text, options, is_automatic=False)
        try:
            yield document
        finally:
            session.stop_search(document)
            status = session.get_status(document)
            # After a deadline, a load continues for the next run. A cancelled one may be stuck in a command.
            is_abandoned = cancellation.is_set() and not status.is_loaded
            unneeded = [document] if is_abandoned or status.error or status.hole_error else []
            with self._lock:
                if not unneeded:
                    unneeded += filter(None, [self._idle.pop(key, None)])
                    self._idle[key] = document
                unneeded += map(self._idle.pop, list(self._idle)[:-_MAX_IDLE_COUNT])
            for other in unneeded:
                session.close_document(other)
