"""The language server's handlers. None of them waits for Lean."""

import asyncio
import contextlib
import functools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO, NoReturn

import psutil
from lsprotocol import types
from pygls.exceptions import FeatureNotificationError, JsonRpcParseError
from pygls.io_ import StdoutWriter, run_async

from lsp_prover.lsp import jsonrpc
from lsp_prover.lsp.actions import SHORTEN_KIND, get_code_actions, get_lenses, get_shorten_actions
from lsp_prover.lsp.commands import Commands
from lsp_prover.lsp.connection import EditorConnection
from lsp_prover.lsp.garbage import IdleCollector
from lsp_prover.lsp.hover import get_hover
from lsp_prover.lsp.lifecycle import StrictProtocol
from lsp_prover.lsp.progress import Progress
from lsp_prover.lsp.publisher import Publisher
from lsp_prover.lsp.reader import ChunkReader
from lsp_prover.lsp.workspace import OpenFile, Workspace
from prover import ProverError
from prover.lean.processes import kill_descendants
from prover.session import Session

SECTION = "lspProver"
#: For the projects' settings. Not every editor watches files, and none above its workspace.
_POLL_SECONDS = 1.0
_LITERALS = "text_document.code_action.code_action_literal_support"


class ProverServer(EditorConnection):
    def __init__(self) -> None:
        super().__init__(
            "lsp-prover",
            version("lsp-prover"),
            # With whole texts, the server's copy cannot diverge from the editor's.
            types.TextDocumentSyncKind.Full,
            protocol_cls=StrictProtocol,
            converter_factory=jsonrpc.create_converter,
        )
        self.progress_bars = Progress(self)
        self.polling_task: asyncio.Task[None] | None = None
        self.publisher: Publisher | None = None
        self._collector = IdleCollector()
        self.session = Session(self.notify_change, is_editor=True)
        self.files = Workspace(self.session)

    def run_until_exit(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        """pygls's `start_io`, with a `ChunkReader`."""
        self._stop_event = stop_event = threading.Event()
        self.protocol.set_writer(StdoutWriter(stdout))
        reader = ChunkReader(stdin.fileno(), self.thread_pool)
        try:
            with contextlib.suppress(BrokenPipeError, KeyboardInterrupt, SystemExit):
                asyncio.run(run_async(stop_event, reader, self.protocol, error_handler=self.report_server_error))
        finally:
            self.shutdown()  # type: ignore[no-untyped-call]

    def report_server_error(self, error: Exception, source: object) -> None:
        """A request's failure is in its reply, and a failure to send cannot be reported."""
        if source is FeatureNotificationError:
            self.show_message(f"Internal error: {error}")
        elif isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
            self.protocol.send_error(None, JsonRpcParseError())

    def notify_change(self) -> None:
        self._collector.is_due = True
        if self.publisher:
            self.publisher.schedule_update()

    @contextlib.contextmanager
    def report_errors(self) -> Iterator[None]:
        try:
            yield
        except ProverError as error:
            self.show_message(str(error))
        self.notify_change()

    @contextlib.contextmanager
    def focus_file(self, uri: str, position: types.Position) -> Iterator[OpenFile | None]:
        """Focusing withdraws outdated suggestions, but also clears an error, which must be shown first."""
        file = self.files.get_file(uri)
        if file and file.document and not file.get_error():
            self._focus_position(file, position)
            yield file
        else:
            yield file
            if file:
                self._focus_position(file, position)

    async def poll_changes(self, editor_pid: int | None) -> None:
        """Polls the projects' settings, and exits with the editor's process, unless a container hides that process."""
        visible_pid = editor_pid if editor_pid and psutil.pid_exists(editor_pid) else None
        try:
            while not visible_pid or psutil.pid_exists(visible_pid):
                if self.files.reload_project_settings():
                    self.notify_change()
                self._collector.collect_if_idle(self.protocol.last_message_time)
                await asyncio.sleep(_POLL_SECONDS)
            _exit_immediately()
        finally:
            # The loop ends only after the commands that wait for Lean.
            self.session.close()

    def _focus_position(self, file: OpenFile, position: types.Position) -> None:
        if file.document:
            self.session.focus_document(file.document, file.positions.to_offset(position))


def on_initialize(ls: ProverServer, params: types.InitializeParams) -> None:
    on_folders_changed(ls, None)
    encoding = ls.workspace.position_encoding
    ls.files.encoding = str(getattr(encoding, "value", encoding))
    ls.publisher = Publisher(ls, ls.files, ls.progress_bars)
    if not ls.get_capability(_LITERALS):
        # Such an editor knows the capability only as a boolean.
        ls.protocol.fm.feature_options.pop(types.TEXT_DOCUMENT_CODE_ACTION, None)
    ls.polling_task = asyncio.ensure_future(ls.poll_changes(params.process_id))
    with ls.report_errors():
        ls.files.update_settings(params.initialization_options)


def on_folders_changed(ls: ProverServer, _: object) -> None:
    ls.files.set_directories([folder.uri for folder in ls.workspace.folders.values()] or [ls.workspace.root_uri or ""])


def on_configuration_changed(ls: ProverServer, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and SECTION in params.settings:
        with ls.report_errors():
            ls.files.update_settings(params.settings[SECTION])


def on_file_opened(ls: ProverServer, params: types.DidOpenTextDocumentParams) -> None:
    with ls.report_errors():
        ls.files.open_file(params.text_document.uri, params.text_document.version, params.text_document.text)


def on_file_changed(ls: ProverServer, params: types.DidChangeTextDocumentParams) -> None:
    ls.files.change_file(params.text_document.uri, params.text_document.version, params.content_changes)
    ls.notify_change()


def on_file_closed(ls: ProverServer, params: types.DidCloseTextDocumentParams) -> None:
    with ls.report_errors():
        ls.files.close_file(params.text_document.uri)


def on_hover(ls: ProverServer, params: types.HoverParams) -> types.Hover | None:
    with ls.focus_file(params.text_document.uri, params.position) as file:
        formats = ls.get_capability("text_document.hover.content_format") or ()
        return get_hover(file, file.positions.to_offset(params.position), formats) if file else None


def on_code_action(ls: ProverServer, params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
    with ls.focus_file(params.text_document.uri, params.range.start) as file:
        if file is None:
            return []
        includes_quick_fixes = {"", types.CodeActionKind.QuickFix}.intersection(params.context.only or [""])
        code_actions = get_code_actions(file, params) if includes_quick_fixes else []
        code_actions += get_shorten_actions(file, params, has_quick_fixes=bool(code_actions))
        if not ls.get_capability("text_document.code_action.is_preferred_support"):
            for action in code_actions:
                action.is_preferred = None
        if ls.get_capability(_LITERALS):
            return [*code_actions]
        return [action.command for action in code_actions if action.command]


def on_code_lens(ls: ProverServer, params: types.CodeLensParams) -> list[types.CodeLens]:
    file = ls.files.get_file(params.text_document.uri)
    if file and file.document and not file.get_error():
        ls.session.focus_document(file.document)
    return get_lenses(file) if file else []


def on_progress_cancelled(ls: ProverServer, params: types.WorkDoneProgressCancelParams) -> None:
    ls.progress_bars.cancel_bar(params.token)


def on_shutdown(ls: ProverServer, _: None) -> None:
    ls.session.close()


_HANDLERS: dict[str, Callable[..., object]] = {
    types.INITIALIZE: on_initialize,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: on_folders_changed,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: on_configuration_changed,
    types.TEXT_DOCUMENT_DID_OPEN: on_file_opened,
    types.TEXT_DOCUMENT_DID_CHANGE: on_file_changed,
    types.TEXT_DOCUMENT_DID_CLOSE: on_file_closed,
    types.TEXT_DOCUMENT_HOVER: on_hover,
    types.TEXT_DOCUMENT_CODE_ACTION: on_code_action,
    types.TEXT_DOCUMENT_CODE_LENS: on_code_lens,
    types.WINDOW_WORK_DONE_PROGRESS_CANCEL: on_progress_cancelled,
    types.SHUTDOWN: on_shutdown,
}
_OPTIONS = {types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions([types.CodeActionKind.QuickFix, SHORTEN_KIND])}


def _exit_immediately(*_: object) -> NoReturn:
    """An orderly exit would wait for the thread that reads standard input."""
    kill_descendants(psutil.Process())
    os._exit(1)


def _leave_workspace() -> None:
    """The editor starts the server in a repository, whose files must not shadow the user's prover or modules."""
    home = Path.home()
    os.chdir(home if home.is_dir() else home.anchor)
    if not sys.flags.safe_path:
        del sys.path[0]


def run_server(stdin: BinaryIO, stdout: BinaryIO) -> int:
    """Returns the exit status."""
    server = ProverServer()
    for method, handler in _HANDLERS.items():
        server.feature(method, _OPTIONS.get(method))(handler)
    commands = Commands(server, server.files, server.progress_bars)
    for name in commands.handlers:
        server.command(name)(functools.partial(commands.run_command, name))
    _leave_workspace()
    IdleCollector.configure_collections()
    # A message changes threads several times, and each time waits this long for a search to release the GIL.
    sys.setswitchinterval(0.001)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _exit_immediately)
    try:
        server.run_until_exit(stdin, stdout)
    finally:
        server.session.close()
        kill_descendants(psutil.Process())
    return server.protocol.exit_status
