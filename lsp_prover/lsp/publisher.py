"""Sends diagnostics, status and progress to the editor, at a limited rate."""

import asyncio
import contextlib
import logging
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from typing import Any

from lsprotocol import types

from lsp_prover.describe import format_summary
from lsp_prover.lsp.actions import get_error_diagnostic, get_hole_diagnostic
from lsp_prover.lsp.connection import EditorConnection
from lsp_prover.lsp.positions import serialize_position
from lsp_prover.lsp.progress import Progress, ProgressBar
from lsp_prover.lsp.workspace import OpenFile, Workspace
from prover.session import Document, DocumentStatus, HoleState, HoleStatus

#: A notification with a file's holes and their states, for clients that declare support for it.
STATUS = "lspProver/status"
_MIN_INTERVAL_SECONDS = 0.05
#: The pause after an update, as a multiple of its duration. It leaves the event loop to requests.
_PAUSE_FACTOR = 10
#: An update reads the holes of this many characters at a time, and yields to requests at this interval.
_CHUNK_CHARACTERS, _YIELD_INTERVAL_SECONDS = 1000, 0.0005
#: At most this many lens refreshes in this period. VS Code requests the lenses only after a pause of 0.25 s.
_MAX_LENS_REFRESHES, _LENS_PERIOD_SECONDS = 3, 1.2
#: How long work must last before its progress is shown, and an error before its message is.
_PROGRESS_DELAY_SECONDS, _ERROR_DELAY_SECONDS = 0.3, 0.5

logger = logging.getLogger(__name__)


class Publisher:
    def __init__(self, server: EditorConnection, workspace: Workspace, progress: Progress) -> None:
        self._server, self._workspace, self._progress = server, workspace, progress
        self._is_due = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._published: dict[OpenFile, tuple[bool, dict[str, Any]]] = {}
        self._has_stale_lenses = False
        self._refresh_times = deque([-math.inf] * _MAX_LENS_REFRESHES, maxlen=_MAX_LENS_REFRESHES)
        #: The last diagnostics of each file, with its version at that time.
        self._diagnostics: dict[OpenFile, tuple[int, list[dict[str, Any]]]] = {}
        self._error_times: dict[str, float] = {}
        self._shown_errors: set[str] = set()
        self._bar: ProgressBar | None = None
        self._busy_since: float | None = None
        self._task = self._loop.create_task(self._publish_forever())

    def schedule_update(self) -> None:
        """Safe on any thread."""
        if not self._is_due.is_set():
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._is_due.set)

    async def _publish_forever(self) -> None:
        while await self._is_due.wait():
            self._is_due.clear()
            start_time = time.monotonic()
            try:
                await self._publish_files()
                self._refresh_lenses()
                self._show_errors()
                self._report_progress()
            except Exception:
                # An error in one file must not end all updates.
                logger.exception("Publishing failed")
            await asyncio.sleep(max(_MIN_INTERVAL_SECONDS, _PAUSE_FACTOR * (time.monotonic() - start_time)))

    async def _publish_files(self) -> None:
        files = self._workspace.files
        for file in self._published.keys() - files.values():
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(file.uri, []))
            del self._published[file]
            self._diagnostics.pop(file, None)
        for file in list(files.values()):
            await self._publish_file(file)

    async def _publish_file(self, file: OpenFile) -> None:
        """Sends nothing if the file changes meanwhile, which schedules another update."""
        positions, document = file.positions, file.document
        entries: list[dict[str, Any]] = []
        diagnostics: list[dict[str, Any]] = []
        async for hole in _read_holes(file):
            if file.positions is not positions:
                return
            entries.append(_describe_hole(hole, positions.to_position(hole.span[0])))
            diagnostics += filter(None, [get_hole_diagnostic(file, hole)])
        is_open = self._workspace.get_file(file.uri) is file
        if not is_open or file.positions is not positions or file.document is not document:
            return
        status = _create_status(file, entries)
        self._publish_diagnostics(
            file, [get_error_diagnostic(file, status["error"])] if status["error"] else diagnostics
        )
        if (file.shows_lenses, status) != self._published.get(file):
            self._published[file], self._has_stale_lenses = (file.shows_lenses, status), True
            experimental = self._server.get_capability("experimental")
            if isinstance(experimental, dict) and experimental.get("lspProverStatus"):
                self._server.protocol.send_json_notification(STATUS, status)

    def _publish_diagnostics(self, file: OpenFile, diagnostics: list[dict[str, Any]]) -> None:
        last_version, last_diagnostics = self._diagnostics.get(file, (file.version, []))
        # An editor that reads versions has dropped the last diagnostics if the text changed while they were in transit.
        reads_versions = self._server.get_capability("text_document.publish_diagnostics.version_support")
        if diagnostics != last_diagnostics or (reads_versions and last_version != file.version):
            self._diagnostics[file] = file.version, diagnostics
            parameters = {"uri": file.uri, "diagnostics": diagnostics, "version": file.version}
            self._server.protocol.send_json_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, parameters)

    def _refresh_lenses(self) -> None:
        if not (self._has_stale_lenses and self._server.get_capability("workspace.code_lens.refresh_support")):
            return
        if time.monotonic() - self._refresh_times[0] < _LENS_PERIOD_SECONDS:
            self._is_due.set()
        else:
            self._has_stale_lenses = False
            self._refresh_times.append(time.monotonic())
            self._server.workspace_code_lens_refresh(None)

    def _show_errors(self) -> None:
        """Each message is shown once. Its diagnostic stays."""
        now, files = time.monotonic(), self._workspace.files.values()
        errors = (file.get_error() or ((status := file.get_status()) and status.hole_error) for file in files)
        self._error_times = {error: self._error_times.get(error, now) for error in errors if error}
        for error in self._error_times.keys() - self._shown_errors:
            if now - self._error_times[error] < _ERROR_DELAY_SECONDS:
                self._is_due.set()
            else:
                self._shown_errors.add(error)
                self._server.show_message(error)

    def _get_busy_documents(self) -> dict[Document, DocumentStatus]:
        documents = (file.document for file in self._workspace.files.values() if file.document)
        statuses = {document: self._workspace.session.get_status(document) for document in documents}
        return {document: status for document, status in statuses.items() if status.is_busy}

    def _stop_searches(self) -> None:
        for document in self._get_busy_documents():
            self._workspace.session.stop_search(document)

    def _report_progress(self) -> None:
        if not self._server.get_capability("window.work_done_progress"):
            return
        if not (busy := self._get_busy_documents()):
            if self._bar:
                self._bar.end_progress()
            self._bar = self._busy_since = None
            return
        counts = sum(map(self._workspace.session.count_states, busy), Counter[HoleState]())
        total, pending = counts.total() - counts["skipped"], counts["queued"] + counts["searching"] + counts["checking"]
        message = (
            f"{counts['proved']} of {total} proved" if total else next(iter(busy.values())).activity or "Starting Lean"
        )
        if total and not pending and all(status.is_loaded for status in busy.values()):
            message += ", shortening"
        self._busy_since = self._busy_since or time.monotonic()
        if time.monotonic() - self._busy_since < _PROGRESS_DELAY_SECONDS:
            self._is_due.set()
        else:
            self._bar = self._bar or self._progress.begin_bar("Proving", self._stop_searches)
            self._bar.report_progress(message, 100 * (total - pending) // max(1, total))


async def _read_holes(file: OpenFile) -> AsyncIterator[HoleStatus]:
    """In text order. Requests are answered meanwhile, since a long file takes many milliseconds."""
    yield_time = time.monotonic() + _YIELD_INTERVAL_SECONDS
    for start in range(0, len(file.positions.text), _CHUNK_CHARACTERS):
        for hole in file.get_holes((start, start + _CHUNK_CHARACTERS - 1)):
            if hole.span[0] >= start:
                yield hole
        if time.monotonic() > yield_time:
            await asyncio.sleep(0)
            yield_time = time.monotonic() + _YIELD_INTERVAL_SECONDS


def _describe_hole(hole: HoleStatus, start: types.Position) -> dict[str, Any]:
    return {
        "id": hole.id,
        "position": serialize_position(start),
        "declaration": _get_display_name(hole.declaration),
        "state": hole.state,
        "summary": format_summary(hole),
    }


def _create_status(file: OpenFile, holes: list[dict[str, Any]]) -> dict[str, Any]:
    status = file.get_status()
    return {
        "uri": file.uri,
        "holes": holes,
        "unread": len(status.unread_spans) if status else 0,
        "excluded": status is None or status.is_skipped,
        "activity": status.activity if status else "",
        "error": file.get_error(),
    }


def _get_display_name(declaration: str | None) -> str | None:
    """Lean names an `example` `_example`, and appends the module `_stdin` to an instance outside a project."""
    return declaration.replace("__stdin", "") if declaration and declaration != "_example" else None
