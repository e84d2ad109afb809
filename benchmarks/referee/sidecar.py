"""Drives the product through LSP only."""

import contextlib
import queue
import time
from pathlib import Path
from typing import Any

from lsp import Client, offset_to_position, position_to_offset

PROOF, PARTIAL_PROOF = "Prove this sorry", "Reduce this sorry"


class Sidecar:
    def __init__(self, command: list[str], root: Path, file: Path, budget: float) -> None:
        self.client = Client(command, root, file, {"timeout": budget, "storeProofs": False})

    def apply_suggestion(self, text: str, offset: int, title: str = PROOF) -> str | None:
        """The text after the first quick fix currently available at this offset, if there is one."""
        here = offset_to_position(text, offset)
        params = {
            "textDocument": {"uri": self.client.uri},
            "range": {"start": here, "end": here},
            "context": {"diagnostics": [], "triggerKind": 2},
        }
        for action in self.client.request("textDocument/codeAction", params, timeout=30) or []:
            if not action["title"].startswith(title) or action.get("disabled"):
                continue
            if action.get("edit"):
                return apply_edits(text, action["edit"])
            call = {"command": action["command"]["command"], "arguments": action["command"].get("arguments", [])}
            self.client.request("workspace/executeCommand", call, timeout=30)
            with contextlib.suppress(queue.Empty):
                return apply_edits(text, self.client.edits.get(timeout=1))
        return None

    def wait_for_suggestion(self, text: str, offset: int, timeout: float) -> str | None:
        deadline = time.monotonic() + timeout
        while (fixed := self.apply_suggestion(text, offset)) is None and time.monotonic() < deadline:
            time.sleep(0.04)
        return fixed

    def has_counterexample(self) -> bool:
        return any(diagnostic["message"].startswith("Counterexample") for diagnostic in self.client.diagnostics)

    def wait_for_cpu_idle(self, deadline: float) -> None:
        """Waits for the deadline, or until the product has stopped working."""
        while time.monotonic() < deadline:
            before = self.client.cpu_seconds()
            time.sleep(0.2)
            if self.client.cpu_seconds() - before < 0.03:
                return


def apply_edits(text: str, edit: dict[str, Any]) -> str:
    groups = [change["edits"] for change in edit.get("documentChanges") or []] or edit["changes"].values()
    spans = [
        (position_to_offset(text, e["range"]["start"]), position_to_offset(text, e["range"]["end"]), e["newText"])
        for group in groups
        for e in group
    ]
    for start, end, new_text in sorted(spans, reverse=True):
        text = text[:start] + new_text + text[end:]
    return text
