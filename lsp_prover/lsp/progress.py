"""Work-done progress. Nothing here waits for the editor."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from lsprotocol import types

from lsp_prover.lsp.connection import EditorConnection


class ProgressBar:
    """One token. Of the reports made before the editor has accepted it, only the latest is sent."""

    def __init__(self, server: EditorConnection, token: str, title: str, on_cancel: Callable[[], None]) -> None:
        self._server, self.token, self._title, self.on_cancel = server, token, title, on_cancel
        self._message: str | None = None
        self._percentage: int | None = None
        self._has_begun = self.has_ended = False
        if server.get_capability("window.work_done_progress"):
            reply = server.window_work_done_progress_create(types.WorkDoneProgressCreateParams(token))
            reply.add_done_callback(self._begin_progress)

    def report_progress(self, message: str, percentage: int | None = None) -> None:
        # LSP requires that the percentage never decreases.
        percentage = None if percentage is None else max(percentage, self._percentage or 0)
        if not self.has_ended and (message, percentage) != (self._message, self._percentage):
            self._message, self._percentage = message, percentage
            self._send_value(types.WorkDoneProgressReport(message=message, percentage=percentage))

    def end_progress(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self._send_value(types.WorkDoneProgressEnd())

    def _begin_progress(self, reply: Future[Any]) -> None:
        # LSP forbids the use of a token that was refused.
        self._has_begun = not reply.cancelled() and reply.exception() is None
        self._send_value(types.WorkDoneProgressBegin(self._title, message=self._message, percentage=self._percentage))
        if self.has_ended:
            # The editor keeps a token until its end.
            self._send_value(types.WorkDoneProgressEnd())

    def _send_value(self, value: object) -> None:
        if self._has_begun:
            self._server.progress(types.ProgressParams(self.token, value))


class Progress:
    def __init__(self, server: EditorConnection) -> None:
        self._server = server
        self._tokens = (f"lsp-prover/{number}" for number in itertools.count())
        self._bars: list[ProgressBar] = []

    def begin_bar(self, title: str, on_cancel: Callable[[], None]) -> ProgressBar:
        bar = ProgressBar(self._server, next(self._tokens), title, on_cancel)
        self._bars = [*(other for other in self._bars if not other.has_ended), bar]
        return bar

    def cancel_bar(self, token: int | str) -> None:
        for bar in self._bars:
            if bar.token == token and not bar.has_ended:
                bar.end_progress()
                bar.on_cancel()
