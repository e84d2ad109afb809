"""Answers every request and dispatches every reply, where pygls would drop a message or leak its future."""

import enum
import logging
from collections import defaultdict, deque
from concurrent.futures import Future
from typing import Any

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcMethodNotFound
from pygls.protocol import LanguageServerProtocol, default_converter

#: A request to the client is cancelled once this many later requests with its method have been sent.
MAX_PENDING_REQUESTS = 64

logger = logging.getLogger(__name__)


def create_converter() -> Converter:
    """A later LSP may add values to an enumeration, and these must not invalidate the message that they are in."""

    def parse_member(value: Any, enumeration: type[enum.Enum]) -> Any:
        try:
            return enumeration(value)
        except ValueError:
            return value

    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(types).values():
        if isinstance(kind, enum.EnumMeta):
            converter.register_structure_hook(kind, parse_member)
    return converter


class ReliableProtocol(LanguageServerProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._sent: defaultdict[str, deque[Future[Any]]] = defaultdict(deque)

    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls calls this for every object within a message, and has no id to reply to if it fails."""
        return data

    def handle_message(self, message: Any) -> None:
        fields = message if isinstance(message, dict) else {}
        method, request_id = fields.get("method"), fields.get("id")
        has_id = isinstance(request_id, int | str)
        if "method" not in fields and "id" in fields:
            if isinstance(request_id, int | str):
                self._handle_reply(request_id, fields)
        elif fields.get("jsonrpc") != self.VERSION or not isinstance(method, str) or has_id != ("id" in fields):
            self.send_error(request_id if has_id else None, JsonRpcInvalidRequest())
        else:
            try:
                self.validate_method(method)
                super().handle_message(self._parse_request(method, fields))
            except JsonRpcException as error:
                if has_id:
                    self.send_error(request_id, error)
                elif isinstance(error, JsonRpcInvalidParams):
                    logger.warning("Dropped %s, whose parameters are not LSP's", method)

    def validate_method(self, method: str) -> None:
        """Raises the error that a request of this method gets for now. A notification is then dropped."""

    def send_error(self, request_id: int | str | None, error: JsonRpcException) -> None:
        # pygls leaves out an id that is null, which JSON-RPC requires.
        self._send_data({"jsonrpc": self.VERSION, "id": request_id, "error": error.to_response_error()})

    def send_request(self, method: str, *arguments: Any, **options: Any) -> Future[Any]:
        sent = self._sent[method]
        sent.append(future := super().send_request(method, *arguments, **options))
        if len(sent) > MAX_PENDING_REQUESTS:
            sent.popleft().cancel()
        self._drop_finished_futures()
        return future

    def _parse_request(self, method: str, fields: dict[str, Any]) -> Any:
        kind = self.get_message_type(method)
        if kind is None or ("id" in kind.__annotations__) != ("id" in fields):
            raise JsonRpcMethodNotFound.of(method)
        try:
            return super().structure_message(fields)
        except JsonRpcException as error:
            raise JsonRpcInvalidParams from error

    def _handle_reply(self, request_id: int | str, fields: dict[str, Any]) -> None:
        if request_id not in self._result_types:
            return
        if fields.get("error") is None:
            fields = {"id": request_id, "result": fields.get("result")}
        try:
            super().handle_message(super().structure_message({**fields, "jsonrpc": self.VERSION}))
        except JsonRpcException:
            self._handle_response(request_id, error=JsonRpcException("its reply is not LSP's").to_response_error())

    def _handle_notification(self, method_name: str, params: Any) -> None:
        super()._handle_notification(method_name, params)
        self._drop_finished_futures()

    def _drop_finished_futures(self) -> None:
        """pygls keeps a future for each notification that it has a handler of its own for."""
        for request_id in [request_id for request_id, future in self._request_futures.items() if future.done()]:
            del self._request_futures[request_id]
            self._result_types.pop(request_id, None)
