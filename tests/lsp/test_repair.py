"""`Repair this proof`, requested through LSP."""

import threading

import psutil

from tests.lsp.lean import assert_accepted
from tests.lsp.waiting import assert_terminated, wait_until

CANCEL = "window/workDoneProgress/cancel"
RENAMED = "theorem wide (𝓝 é : Nat) : 𝓝 * é = é * 𝓝 := /- 🙂🙂 -/ by\r\n  /- 🙂 -/ exact Nat.comm_mul 𝓝 é\r\n"
#: Only a search repairs it, and `BlockingProver` blocks that search until the test releases it.
FAILING = "theorem slow (a b : Nat) (h : a < b) : a ≤ b + 2 := by\n  exact trivial\n\ntheorem below : 1 = 1 := rfl\n"


def get_repair_actions(file, word, severity=1):
    cursor_range = dict.fromkeys(("start", "end"), file.get_position(file.text.index(word)))
    diagnostic = {"range": cursor_range, "message": "from Lean", "severity": severity}
    return file.send_request("codeAction", range=cursor_range, context={"diagnostics": [diagnostic]})


def start_repair(client, file):
    """Starts a repair, and returns once it is searching."""
    reports = len(client.get_received("$/progress"))
    (thread := threading.Thread(target=file.execute_action, args=get_repair_actions(file, "trivial"))).start()
    wait_until(
        lambda: any(p["value"].get("message") == "Repairing slow" for p in client.get_received("$/progress")[reports:])
    )
    return thread


def test_an_error_gets_the_action_at_once_and_its_command_repairs(start_server):
    client = start_server()
    file = client.open_file("\ufeff" + RENAMED)
    assert get_repair_actions(file, "Nat.comm", severity=2) == []
    (action,) = get_repair_actions(file, "Nat.comm")
    assert get_repair_actions(file, "Nat.comm", severity=None) == [action]
    assert action["title"] == "Repair this proof" and not psutil.Process(client.process.pid).children()
    file.execute_action(action)
    assert file.text == "\ufeff" + RENAMED.replace("comm_mul", "mul_comm")
    file.execute_action(action)
    assert "no error" in client.messages[-1] and len(client.get_received("workspace/applyEdit")) == 1
    wait_until(lambda: [p["value"]["kind"] for p in client.get_received("$/progress")].count("end") == 2)


def test_an_edit_above_or_a_stop_ends_it_and_an_edit_below_does_not(start_server, release_file):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(FAILING)
    for interrupt, message in [
        (lambda: file.change_text("\n" + file.text), "file changed"),
        (lambda: file.run_command("stop"), "stopped."),
        (lambda: client.send_notification(CANCEL, token=client.get_received("$/progress")[-1]["token"]), "stopped."),
    ]:
        thread = start_repair(client, file)
        interrupt()
        thread.join()
        assert message in client.messages[-1] and not client.get_received("workspace/applyEdit")
    thread = start_repair(client, file)
    file.change_text(file.text.replace("1 = 1", "2 = 2"))
    release_file.touch()
    thread.join()
    assert file.text == "\n" + FAILING.replace("exact trivial", "omega").replace("1 = 1", "2 = 2")
    assert_accepted(file.text)


def test_a_cancelled_request_ends_the_repair_and_edits_nothing(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(FAILING)
    number = client.start_request("workspace/executeCommand", **get_repair_actions(file, "trivial")[0]["command"])
    wait_until(lambda: any(p["value"].get("message") == "Repairing slow" for p in client.get_received("$/progress")))
    children = psutil.Process(client.process.pid).children()
    client.send_notification("$/cancelRequest", id=number)
    assert client.wait_for_reply(number)["error"]["code"] == -32800
    assert_terminated(children)
    assert client.get_received("$/progress")[-1]["value"]["kind"] == "end" and file.text == FAILING


def test_a_rejected_token_is_not_used(start_server):
    client = start_server()
    client.reply_overrides["window/workDoneProgress/create"] = {"error": {"code": -32603, "message": "no"}}
    file = client.open_file(RENAMED)
    file.execute_action(*get_repair_actions(file, "Nat.comm"))
    assert (
        "mul_comm" in file.text
        and client.get_received("window/workDoneProgress/create")
        and not client.get_received("$/progress")
    )


def test_it_reports_why_there_is_no_repair(start_server):
    client = start_server(prover_class="BlockingProver", timeout=0.5, is_minimal=True)
    file = client.open_file(FAILING)
    target = {"uri": file.uri, "position": file.get_position(0)}
    client.send_request("workspace/executeCommand", command="lspProver.repair", arguments=[target])
    assert client.messages == ["lsp-prover: slow cannot be repaired: no repair was found."]
    file.run_command("repair")
    assert "position" in client.messages[-1] and file.text == FAILING


def test_a_prover_that_raises_is_named(start_server):
    client = start_server(prover_class="RaisingProver")
    file = client.open_file(FAILING)
    file.execute_action(*get_repair_actions(file, "trivial"))
    assert "RaisingProver raised ValueError" in client.messages[-1] and file.text == FAILING


def test_no_process_outlives_an_editor_that_leaves_during_a_repair(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(FAILING)
    command = get_repair_actions(file, "trivial")[0]["command"]
    client._send_message({"id": "left", "method": "workspace/executeCommand", "params": command})
    wait_until(lambda: any(p["value"].get("message") == "Repairing slow" for p in client.get_received("$/progress")))
    children = psutil.Process(client.process.pid).children()
    client.close()
    assert_terminated(children)


def test_a_deprecation_is_repaired_and_a_proof_is_shortened_on_request(start_server):
    client = start_server(timeout=60)
    old = '@[deprecated Nat.le_refl (since := "1")] theorem old (a : Nat) : a ≤ a := Nat.le_refl a\n'
    long_proof = "example (a : Nat) : a < a + 2 := by\n  have h : a < a + 1 := by omega -- 🙂\n  omega\n"
    file = client.open_file(old + "example : 1 ≤ 1 := old 1\n" + long_proof)

    def get_actions(word, **context):
        cursor_range = dict.fromkeys(("start", "end"), file.get_position(file.text.index(word)))
        diagnostics = [{"range": cursor_range, **diagnostic} for diagnostic in context.pop("diagnostics", [])]
        return file.send_request("codeAction", range=cursor_range, context={"diagnostics": diagnostics, **context})

    file.execute_action(*get_actions("old 1", diagnostics=[{"message": "`old` has been deprecated", "severity": 2}]))
    assert get_actions("have", triggerKind=2) == get_actions("have", triggerKind=1, only=["quickfix"]) == []
    assert get_actions("have", only=["refactor"]) == get_actions("have", triggerKind=1)
    file.execute_action(*get_actions("have", triggerKind=1))
    expected = old + "example : 1 ≤ 1 := Nat.le_refl 1\n" + long_proof.replace("have h : a < a + 1 := by omega ", "")
    # The last word is any one tactic.
    assert file.text.rsplit(maxsplit=1)[0] == expected.rsplit(maxsplit=1)[0]
    file.execute_action(*get_actions("🙂", triggerKind=1))
    assert client.messages[-1] == "lsp-prover: This cannot be shortened: it is short already."
