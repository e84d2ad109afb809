"""The connection to the editor."""

from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from lsp_prover.lsp.lifecycle import StrictProtocol


class EditorConnection(LanguageServer):
    protocol: StrictProtocol

    def get_capability(self, path: str) -> Any:
        """The capability at a path such as `window.work_done_progress`, or `None` if the editor declares none."""
        value: Any = self.client_capabilities
        for name in path.split("."):
            value = getattr(value, name, None)
        return value

    def show_message(self, text: str, kind: types.MessageType = types.MessageType.Error) -> None:
        # VS Code makes a link of `[label](target)`, and a message may quote Lean's text or a model's.
        self.window_show_message(types.ShowMessageParams(kind, "lsp-prover: " + text.replace("](", "]\u200b(")))
