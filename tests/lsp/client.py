"""An LSP test client that stores documents, computes positions independently and applies the server's edits."""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from tests.forking import ForkedProcess
from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS, is_running, wait_until

Json = dict[str, Any]
PROVERS = Path(__file__).with_name("provers.py")
#: The timeout is only a guard against a hang. A hole that must be given up needs `BudgetedProver`.
DEFAULT_SETTINGS: Json = {"storeProofs": False, "timeout": 120}
CAPABILITIES: Json = {
    "workspace": {
        "applyEdit": True,
        "workspaceEdit": {"documentChanges": True},
        "codeLens": {"refreshSupport": True},
    },
    "textDocument": {
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}, "isPreferredSupport": True},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
    },
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "experimental": {"lspProverStatus": True},
}
MINIMAL_CAPABILITIES: Json = {"workspace": {"workspaceEdit": {"documentChanges": True}}}
_UNITS = {"utf-8": lambda c: len(c.encode()), "utf-16": lambda c: 1 + (ord(c) > 0xFFFF), "utf-32": lambda c: 1}


def offset_to_position(text: str, offset: int, encoding: str) -> Json:
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    return {"line": len(lines) - 1, "character": sum(map(_UNITS[encoding], lines[-1]))}


class Client:
    def __init__(
        self,
        directories: Sequence[Path],
        settings: Json,
        encoding: str,
        environment: dict[str, str],
        *,
        is_minimal: bool,
        editor_pid: int | None = None,
        extra_capabilities: Json | None = None,
        initialize: bool = True,
        is_forked: bool = True,
    ) -> None:
        """If `is_minimal`, it declares only versioned edits; `extra_capabilities` replaces capability groups.

        `editor_pid` is sent as `processId`. If `initialize` is false, the constructor sends no message.
        """
        self.directory, self.encoding = directories[0], encoding
        self.files: dict[str, File] = {}
        self.received: list[Json] = []
        #: Called when an edit arrives, before it is applied.
        self.before_edit: Callable[[], object] = lambda: None
        #: By method, the fields of the reply that overrides the default; `None` for no reply.
        self.reply_overrides: dict[str, Json | None] = {}
        self._replies: dict[int | None, Json] = {}
        self._request_ids = itertools.count()
        self._write_lock = threading.Lock()
        self.process: ForkedProcess | subprocess.Popen[bytes]
        if is_forked:
            self.process = ForkedProcess(["serve"], Path.cwd(), os.environ | environment, captures_stderr=False)
        else:
            command, pipe = [sys.executable, "-m", "lsp_prover", "serve"], subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | environment)
        threading.Thread(target=self._read_messages, daemon=True).start()
        capabilities = {"general": {"positionEncodings": [encoding]}, **CAPABILITIES, **(extra_capabilities or {})}
        self.initialize_params = {
            "processId": editor_pid,
            "rootUri": self.directory.as_uri(),
            "workspaceFolders": [{"uri": directory.as_uri(), "name": directory.name} for directory in directories],
            "capabilities": MINIMAL_CAPABILITIES if is_minimal else capabilities,
            "initializationOptions": settings,
        }
        if initialize:
            self.capabilities = self.send_request("initialize", **self.initialize_params)["capabilities"]
            self.send_notification("initialized")

    def open_file(self, text: str, name: str | Path = "Test.lean", uri: str | None = None) -> File:
        file = File(self, uri or (self.directory / name).as_uri(), text)
        self.files[file.uri] = file
        document = {"uri": file.uri, "languageId": "lean4", "version": file.version, "text": text}
        self.send_notification("textDocument/didOpen", textDocument=document)
        return file

    def send_settings(self, **settings: Any) -> None:
        self.send_notification("workspace/didChangeConfiguration", settings={"lspProver": DEFAULT_SETTINGS | settings})

    def get_lean_processes(self) -> list[psutil.Process]:
        processes = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                processes += [child] if is_running(child) and "pantograph" in child.name() else []
        return processes

    def get_received(self, method: str) -> list[Json]:
        return [message.get("params") for message in self.received if message["method"] == method]

    @property
    def messages(self) -> list[str]:
        return [params["message"] for params in self.get_received("window/showMessage")]

    def start_request(self, method: str, **params: Any) -> int:
        """Sends a request, and does not wait for its reply."""
        request_id = next(self._request_ids)
        self._send_message({"id": request_id, "method": method, "params": params or None})
        return request_id

    def wait_for_reply(self, request_id: int | None) -> Json:
        return wait_until(lambda: self._replies.pop(request_id, None))

    def send_request(self, method: str, **params: Any) -> Any:
        reply = self.wait_for_reply(self.start_request(method, **params))
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def send_notification(self, method: str, **params: Any) -> None:
        self._send_message({"method": method, "params": params})

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(WAIT_TIMEOUT_SECONDS)
        finally:
            self.process.kill()

    def _send_message(self, message: Json) -> None:
        self.write_body(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def write_body(self, body: bytes) -> None:
        with self._write_lock:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read_messages(self) -> None:
        with self.process.stdout as stream:
            while header := stream.readline():
                length = int(header.removeprefix(b"Content-Length:"))
                while stream.readline().strip():
                    pass
                message = json.loads(stream.read(length))
                if "method" not in message:
                    self._replies[message["id"]] = message
                    continue
                reply_overrides = dict(self.reply_overrides)
                self.received.append(message)
                if "id" in message:
                    with contextlib.suppress(ValueError, OSError):
                        if message["method"] not in reply_overrides:
                            self._send_message({"id": message["id"], "result": self._handle_request(message)})
                        elif (fields := reply_overrides[message["method"]]) is not None:
                            self._send_message({"id": message["id"], **fields})

    def _handle_request(self, message: Json) -> Json | None:
        if message["method"] != "workspace/applyEdit":
            return {"success": True} if message["method"] == "window/showDocument" else None
        self.before_edit()
        edit = message["params"]["edit"]
        changes = {}
        for change in edit["documentChanges"]:
            if self.files[change["textDocument"]["uri"]].version != change["textDocument"]["version"]:
                return {"applied": False}
            changes[change["textDocument"]["uri"]] = change["edits"]
        for uri, edits in changes.items():
            self.files[uri].apply_edits(edits)
        return {"applied": True}


class File:
    """Its holes are numbered from 0, by the `sorry`s in its current text."""

    def __init__(self, client: Client, uri: str, text: str) -> None:
        self.client, self.uri, self.text, self.version = client, uri, text, 1

    def change_text(self, text: str) -> None:
        self.text, self.version = text, self.version + 1
        document = {"uri": self.uri, "version": self.version}
        self.client.send_notification("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def close(self) -> None:
        self.client.send_notification("textDocument/didClose", textDocument={"uri": self.uri})

    def apply_edits(self, edits: list[Json]) -> None:
        text = self.text
        for edit in sorted(edits, key=lambda edit: -self.get_offset(edit["range"]["start"])):
            start, end = self.get_offset(edit["range"]["start"]), self.get_offset(edit["range"]["end"])
            text = text[:start] + edit["newText"] + text[end:]
        self.change_text(text)

    def get_position(self, offset: int) -> Json:
        return offset_to_position(self.text, offset, self.client.encoding)

    def get_offset(self, position: Json) -> int:
        return next(offset for offset in range(len(self.text) + 1) if self.get_position(offset) == position)

    def get_hole_range(self, hole: int = 0) -> Json:
        match = list(re.finditer("sorry", self.text))[hole]
        return {"start": self.get_position(match.start()), "end": self.get_position(match.end())}

    def get_hover(self, hole: int = 0) -> str:
        result = self.send_request("hover", position=self.get_hole_range(hole)["start"])
        contents = result["contents"] if result else ""
        return contents if isinstance(contents, str) else contents["value"]

    def wait_for_hover(self, text: str, hole: int = 0) -> str:
        return wait_until(
            lambda: text in (hover := self.get_hover(hole)) and hover, describe_failure=lambda: self.get_hover(hole)
        )

    def get_tactic_count(self, hole: int = 0) -> int:
        match = re.search(r"([\d,]+) tactics tried", self.get_hover(hole))
        return int(match[1].replace(",", "")) if match else 0

    def get_actions(self, hole: int = 0) -> list[Json]:
        start = self.get_hole_range(hole)["start"]
        return self.send_request("codeAction", range={"start": start, "end": start}, context={"diagnostics": []})

    def wait_for_action(
        self, title: str = "Prove this sorry", hole: int = 0, seconds: float = WAIT_TIMEOUT_SECONDS
    ) -> Json:
        """Waits for an action whose title starts with `title`."""
        return wait_until(
            lambda: next((action for action in self.get_actions(hole) if action["title"].startswith(title)), None),
            seconds,
            lambda: (self.get_hover(hole), self.client.messages),
        )

    def get_lenses(self) -> list[Json]:
        return self.send_request("codeLens")

    def wait_for_lens(self, title: str) -> Json:
        return wait_until(
            lambda: next((lens for lens in self.get_lenses() if lens["command"]["title"].startswith(title)), None),
            describe_failure=self.get_lenses,
        )

    def execute_action(self, action: Json) -> None:
        """Runs an action or a lens."""
        command = action if isinstance(action["command"], str) else action["command"]
        self.client.send_request("workspace/executeCommand", command=command["command"], arguments=command["arguments"])

    def run_command(self, command: str, hole: int | None = None) -> None:
        target = {"uri": self.uri, "position": None if hole is None else self.get_hole_range(hole)["start"]}
        self.client.send_request("workspace/executeCommand", command=f"lspProver.{command}", arguments=[target])

    @property
    def diagnostics(self) -> list[Json]:
        return self._get_latest("textDocument/publishDiagnostics").get("diagnostics", [])

    @property
    def states(self) -> list[str]:
        return [hole["state"] for hole in self._get_latest("lspProver/status").get("holes", [])]

    def wait_for_states(self, *states: str) -> None:
        wait_until(lambda: self.states == list(states), describe_failure=lambda: (self.states, self.client.messages))

    def send_request(self, method: str, **params: Any) -> Any:
        return self.client.send_request(f"textDocument/{method}", textDocument={"uri": self.uri}, **params)

    def _get_latest(self, method: str) -> Json:
        return next((params for params in reversed(self.client.get_received(method)) if params["uri"] == self.uri), {})
