"""Enforces LSP's lifecycle where pygls is lenient, and replaces some of its built-in handlers."""

import time
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcServerNotInitialized

from lsp_prover.lsp.jsonrpc import ReliableProtocol

#: pygls would keep texts and progress tokens of its own, and report what does not fit them.
_REPLACED_METHODS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WINDOW_WORK_DONE_PROGRESS_CANCEL,
)


class StrictProtocol(ReliableProtocol):
    #: 1 after an `exit` with no `shutdown` before it.
    exit_status = 0
    last_message_time = 0.0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        for method in _REPLACED_METHODS:
            del self.fm.builtin_features[method]
        self.fm.builtin_features[types.WORKSPACE_EXECUTE_COMMAND] = self._execute_command

    def send_json_notification(self, method: str, parameters: dict[str, Any]) -> None:
        """Skips pygls's conversion to JSON, which for hundreds of diagnostics would delay requests."""
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": parameters})

    def handle_message(self, message: Any) -> None:
        self.last_message_time = time.monotonic()
        super().handle_message(message)

    def validate_method(self, method: str) -> None:
        # An `initialize` that failed sets no capabilities, and may be sent again.
        is_initialized = hasattr(self, "server_capabilities")
        if method == types.EXIT:
            self.exit_status = int(not self._shutdown)
        elif self._shutdown:
            raise JsonRpcInvalidRequest("The server is shut down.")
        elif is_initialized and method == types.INITIALIZE:
            raise JsonRpcInvalidRequest("The server is initialized already.")
        elif not is_initialized and method != types.INITIALIZE:
            raise JsonRpcServerNotInitialized

    async def _execute_command(self, params: types.ExecuteCommandParams) -> None:
        """pygls runs a command apart from its request, so that it goes on to edit the file after `$/cancelRequest`."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command}.")
        await self.fm.commands[params.command](*params.arguments or ())
