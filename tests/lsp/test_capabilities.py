"""Clients with fewer capabilities, and clients that fail the server's requests."""

import pytest

from tests.lsp.client import CAPABILITIES
from tests.lsp.lean import EASY
from tests.lsp.waiting import wait_until

UNKNOWN = {"error": {"code": -32601, "message": "no such method"}}


def test_an_editor_that_declines_edits_and_jumps_is_sent_neither(start_server):
    client = start_server(
        extra_capabilities={"workspace": {"applyEdit": False}, "window": {"showDocument": {"support": False}}}
    )
    file = client.open_file(EASY)
    file.execute_action(file.wait_for_action())
    file.run_command("next", 0)
    assert "does not support versioned edits" in client.messages[0] and "on line 2" in client.messages[1]
    assert client.get_received("workspace/applyEdit") == client.get_received("window/showDocument") == []


def test_an_editor_without_versioned_edits_is_sent_no_edit(start_server):
    client = start_server(extra_capabilities={"workspace": {"applyEdit": True}})
    file = client.open_file(EASY)
    file.execute_action(file.wait_for_action())
    file.run_command("applyAll")
    assert client.get_received("workspace/applyEdit") == [] and "documentChanges" in client.messages[0]


def test_an_edit_or_a_jump_that_fails_is_explained(start_server):
    client = start_server(is_minimal=True)
    file = client.open_file(EASY)
    action = file.wait_for_action()
    for client.reply_overrides["workspace/applyEdit"], message in [
        (UNKNOWN, "no such method"),
        ({"result": {"applied": False, "failureReason": "It is read-only."}}, "It is read-only. Try"),
        ({"result": None}, "not LSP's"),
        ({"error": "?"}, "not LSP's"),
        ({}, "not LSP's"),
    ]:
        file.execute_action(action)
        assert message in client.messages[-1]
    client.received.clear()
    file.run_command("next", 0)
    assert client.get_received("window/showDocument") and client.messages == []
    for client.reply_overrides["window/showDocument"] in [UNKNOWN, {"result": {"success": False}}, {"result": None}]:
        file.run_command("next", 0)
    assert client.messages == ["lsp-prover: The next proved hole is on line 2."] * 3


@pytest.mark.parametrize("formats", [["plaintext"], ["asciidoc", "plaintext", "markdown"]])
def test_a_hover_in_plain_text(start_server, formats):
    file = start_server(extra_capabilities={"textDocument": {"hover": {"contentFormat": formats}}}).open_file(EASY)
    text = file.wait_for_hover("proved")
    assert text.startswith("lsp-prover: proved") and "\n  ⊢ a ≤ b" in text and "```" not in text
    assert file.send_request("hover", position=file.get_hole_range()["start"])["contents"]["kind"] == "plaintext"


def test_an_editor_that_declares_nothing_gets_the_oldest_forms(start_server):
    client = start_server(is_minimal=True, automatic=False)
    file = client.open_file(EASY)
    assert client.capabilities["codeActionProvider"] is True
    assert file.send_request("hover", position=file.get_hole_range()["start"])["contents"].startswith(
        "**lsp-prover**: "
    )


def test_no_action_is_preferred_unless_the_editor_supports_is_preferred(start_server):
    literals = {**CAPABILITIES["textDocument"]["codeAction"], "isPreferredSupport": False}
    client = start_server(extra_capabilities={"textDocument": {"codeAction": literals}})
    assert client.capabilities["codeActionProvider"] == {"codeActionKinds": ["quickfix", "refactor.rewrite"]}
    assert client.open_file(EASY).wait_for_action().keys() == {"title", "kind", "command"}


def test_an_editor_that_drops_diagnostics_of_old_versions_gets_them_again(start_server, release_file):
    release_file.touch()
    client = start_server(
        prover_class="BlockingProver",
        extra_capabilities={"textDocument": {"publishDiagnostics": {"versionSupport": True}}},
    )
    file = client.open_file(EASY + "def below := 1\n")
    hints = wait_until(lambda: file.diagnostics)
    file.change_text(file.text)
    wait_until(lambda: client.get_received("textDocument/publishDiagnostics")[-1]["version"] == file.version)
    assert file.diagnostics == hints
