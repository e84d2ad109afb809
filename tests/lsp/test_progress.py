"""What hover, lenses and work-done progress show while a search runs."""

import re
import time

from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, ROOTS, UNPROVABLE
from tests.lsp.waiting import wait_until


def get_latest_progress(client):
    return next((report["value"] for report in reversed(client.get_received("$/progress"))), {})


def test_a_hole_goes_from_searching_to_proved(start_server, release_file):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(EASY)
    wait_until(lambda: re.search(r"searching · \d+\.\d s, [1-9]\d+ tactics tried", file.get_hover()))
    assert "⊢ a ≤ b" in file.get_hover()
    assert file.wait_for_lens("Searching")["range"] == file.get_hole_range()
    wait_until(lambda: client.get_received("$/progress"))
    refreshes = len(client.get_received("workspace/codeLens/refresh"))
    release_file.touch()
    assert "omega" in file.wait_for_hover("proved")
    wait_until(lambda: len(client.get_received("workspace/codeLens/refresh")) > refreshes)
    wait_until(lambda: client.get_received("$/progress")[-1]["value"]["kind"] == "end")
    assert client.get_received("$/progress")[0]["value"]["kind"] == "begin"
    assert (
        client.get_received("$/progress")[0]["token"]
        == client.get_received("window/workDoneProgress/create")[0]["token"]
    )
    file.execute_action(file.wait_for_lens("Prove this sorry: omega"))
    assert file.text == EASY.replace("sorry", "omega")


def test_one_hole_is_queued_while_another_is_searched_and_both_are_scheduled(start_server):
    file = start_server(prover_class="BlockingProver", timeout=600).open_file(EASY + UNPROVABLE)
    wait_until(lambda: sorted(file.states) == ["queued", "searching"])
    # A hover gives its hole priority.
    wait_until(lambda: any("queued · " in file.get_hover(hole) for hole in (0, 1)))
    for hole in (0, 1):
        wait_until(lambda hole=hole: file.get_tactic_count(hole))


def test_hover_shows_the_best_path_and_then_that_it_gave_up(start_server):
    file = start_server(prover_class="BlockingProver", timeout=600).open_file(ROOTS)
    file.wait_for_hover("Most promising so far:\n\n```lean\nconstructor")
    file.client.send_settings(prover=f"{PROVERS}:StepLimitedProver")
    assert re.search(r"gave up · \d+\.\d s, [1-9]\d* tactics tried", file.wait_for_hover("gave up"))
    assert file.wait_for_lens("Gave up")["command"]["command"] == "lspProver.searchLonger"


def test_a_hole_after_an_error_reports_why_it_is_not_searched(start_server):
    file = start_server().open_file("example : True ∧ True := by\n  exact missing\n  sorry\n")
    assert "fix the error" in file.wait_for_hover("no goal")
    assert file.get_lenses() == file.get_actions() == []


def test_progress_does_not_count_holes_that_are_left_open(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    client.open_file(EASY + UNPROVABLE.replace("sorry", "sorry -- lsp-prover: skip")).wait_for_states(
        "searching", "skipped"
    )
    wait_until(
        lambda: (
            [report["value"].get("message") for report in client.get_received("$/progress")][-1:] == ["0 of 1 proved"]
        )
    )


def test_the_percentage_does_not_fall_when_holes_are_added(start_server, release_file):
    release_file.touch()
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(EASY + UNPROVABLE)
    wait_until(lambda: get_latest_progress(client).get("message") == "1 of 2 proved")
    before = get_latest_progress(client)["percentage"]
    file.change_text(file.text + "example : secret = 2 := sorry\n")
    wait_until(lambda: get_latest_progress(client).get("message") == "1 of 3 proved")
    assert get_latest_progress(client)["percentage"] >= before >= 50


def test_cancelling_the_progress_stops_the_searches(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(EASY)
    file.wait_for_states("searching")
    token = wait_until(lambda: client.get_received("$/progress"))[-1]["token"]
    client.send_notification("window/workDoneProgress/cancel", token=token)
    file.wait_for_states("idle")
    assert [report["value"]["kind"] for report in client.get_received("$/progress") if report["token"] == token][
        -1
    ] == "end"


def test_a_token_that_is_accepted_after_its_work_is_released(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    client.reply_overrides["window/workDoneProgress/create"] = None
    file = client.open_file(EASY)
    file.wait_for_states("searching")
    create = wait_until(lambda: [message for message in client.received if message["method"].endswith("/create")])[0]
    file.close()
    wait_until(lambda: client.get_received("textDocument/publishDiagnostics"))
    assert not client.get_received("$/progress")
    client._send_message({"id": create["id"], "result": None})
    wait_until(lambda: [report["value"]["kind"] for report in client.get_received("$/progress")] == ["begin", "end"])


def test_the_client_is_not_flooded(start_server):
    client = start_server()
    start_time = time.monotonic()
    file = client.open_file("".join(f"example : {n} + 1 = {n + 1} := sorry\n" for n in range(25)))
    file.wait_for_states(*["proved"] * 25)
    refresh_count = len(wait_until(lambda: client.get_received("workspace/codeLens/refresh")))
    # A limit on the rate, which holds at any speed of the machine.
    assert refresh_count <= 3 + 3 * (time.monotonic() - start_time)
