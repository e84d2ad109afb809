"""LSP's base protocol and lifecycle: which message gets which reply."""

import io

import pytest
from lsprotocol import types
from pygls.io_ import StdoutWriter
from pygls.lsp.server import LanguageServer

from lsp_prover.lsp import jsonrpc
from lsp_prover.lsp.lifecycle import StrictProtocol


def get_error_code(client, method, **params):
    return client.wait_for_reply(client.start_request(method, **params))["error"]["code"]


def test_initialize_comes_first_and_once_but_may_be_retried(start_server):
    client = start_server(initialize=False)
    assert get_error_code(client, "shutdown") == get_error_code(client, "textDocument/hover") == -32002
    client.send_notification("textDocument/didOpen")
    assert get_error_code(client, "initialize", capabilities=3, processId="none") == -32602
    assert client.received == []
    assert client.send_request("initialize", **client.initialize_params)["serverInfo"]["name"] == "lsp-prover"
    # A client that never sends `initialized` is served too.
    file = client.open_file("")
    assert get_error_code(client, "initialize", **client.initialize_params) == -32600
    assert file.get_lenses() == []


def test_each_faulty_request_gets_its_error(start_server):
    client = start_server()
    assert get_error_code(client, "textDocument/hover", position="here") == -32602
    assert get_error_code(client, "workspace/executeCommand", command="unknown") == -32602
    assert (
        get_error_code(client, "$/unknown")
        == get_error_code(client, "$/cancelRequest", id=0)
        == get_error_code(client, "exit")
        == -32601
    )
    assert get_error_code(client, "workspace/symbol", query="") == -32601
    for body, request_id, expected in [
        (b'{"jsonrpc": "2.0", "id": "no params", "method": "$/unknown"}', "no params", -32601),
        (b'{"id": "no version", "method": "shutdown"}', "no version", -32600),
        (b'{"jsonrpc": "2.0", "id": [], "method": "shutdown"}', None, -32600),
        (b"[]", None, -32600),
        (b"{", None, -32700),
        (b'"\xff"', None, -32700),
    ]:
        client.write_body(body)
        assert client.wait_for_reply(request_id)["error"]["code"] == expected
    assert client.messages == []


def test_what_needs_no_reply_is_ignored(start_server):
    client = start_server()
    client.write_body(b'{"jsonrpc": "2.0", "method": "$/unknown"}')
    client.write_body(b'{"jsonrpc": "2.0", "id": "never asked", "result": null}')
    client.send_notification("$/cancelRequest", id="never sent")
    client.send_notification("window/workDoneProgress/cancel", token="never made")
    client.send_notification(
        "workspace/didChangeConfiguration", settings={"other": {"jsonrpc": "2.0", "id": 1, "error": 1}}
    )
    document = {"uri": "file:///Unopened.lean", "version": 2}
    client.send_notification("textDocument/didChange", textDocument=document, contentChanges=[{"text": ""}])
    assert client.send_request("shutdown") is None and client.messages == []


def test_values_from_a_later_lsp_are_ignored(start_server):
    symbols = {"symbol": {"symbolKind": {"valueSet": [1, 99]}}}
    client = start_server(
        extra_capabilities={"workspace": symbols, "general": {"positionEncodings": ["utf-7", "utf-8"]}}
    )
    assert client.capabilities["positionEncoding"] == "utf-8"
    file = client.open_file("")
    cursor_range = dict.fromkeys(("start", "end"), file.get_position(0))
    diagnostic = {"range": cursor_range, "message": "", "severity": 9, "tags": [9]}
    assert (
        file.send_request("codeAction", range=cursor_range, context={"diagnostics": [diagnostic], "triggerKind": 9})
        == []
    )


@pytest.fixture
def protocol():
    protocol = LanguageServer("", "", protocol_cls=StrictProtocol, converter_factory=jsonrpc.create_converter).protocol
    protocol.set_writer(StdoutWriter(io.BytesIO()))
    protocol.handle_message({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"capabilities": {}}})
    return protocol


def test_notifications_leave_nothing_behind(protocol):
    protocol.handle_message({"jsonrpc": "2.0", "method": "$/setTrace", "params": {"value": "verbose"}})
    assert protocol.trace == "verbose" and not protocol._request_futures


def test_requests_that_are_never_answered_do_not_accumulate(protocol):
    sent = [protocol.send_request(types.WORKSPACE_CODE_LENS_REFRESH) for _ in range(3 * jsonrpc.MAX_PENDING_REQUESTS)]
    assert len(protocol._request_futures) == len(protocol._result_types) == jsonrpc.MAX_PENDING_REQUESTS
    assert sent[0].cancelled() and not sent[-1].done()
