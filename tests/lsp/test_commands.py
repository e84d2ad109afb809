"""Each of the server's commands."""

import re

import pytest

from tests.lsp.lean import EASY, SWAP, UNPROVABLE, assert_accepted
from tests.lsp.waiting import wait_until


def repeat_search(file, command, hole, condition):
    """Runs `command` whenever the file's one hole has timed out, until `condition` holds."""
    while not condition():
        file.run_command(command, hole)
        wait_until(lambda: re.search("gave up|proved", file.get_hover()))


def test_apply_takes_the_hole_nearest_to_the_cursor(start_server):
    file = start_server().open_file("example : 1 < 2 ∧ 2 < 3 := ⟨sorry, sorry⟩\n")
    file.wait_for_states("proved", "proved")
    file.run_command("apply", 1)
    assert "⟨sorry, " in file.text and file.text.count("sorry") == 1


def test_fill_all_is_one_edit_that_leaves_the_other_holes(start_server):
    client = start_server(prover_class="BudgetedProver")
    file = client.open_file(EASY + SWAP + UNPROVABLE)
    file.wait_for_states("proved", "proved", "gave up")
    file.execute_action(file.wait_for_action("Fill every proved hole in the file (2)"))
    assert len(client.get_received("workspace/applyEdit")) == 1 and file.text.endswith(UNPROVABLE)
    assert_accepted(file.text.removesuffix(UNPROVABLE))


def test_next_cycles_through_the_proved_holes(start_server):
    client = start_server(prover_class="BudgetedProver")
    file = client.open_file(EASY + UNPROVABLE + EASY.replace("easy", "other"))
    file.wait_for_states("proved", "gave up", "proved")
    for cursor_hole, expected_hole in [(0, 2), (1, 2), (2, 0)]:
        file.run_command("next", cursor_hole)
        assert (
            client.get_received("window/showDocument")[-1]["selection"]["start"]
            == file.get_hole_range(expected_hole)["start"]
        )


@pytest.mark.parametrize(("command", "hole"), [("searchLonger", 0), ("search", None)])
def test_a_search_that_timed_out_is_resumed(start_server, release_file, command, hole):
    file = start_server(prover_class="BlockingProver", timeout=0.2).open_file(EASY)
    assert file.wait_for_action("Search longer")["command"]["command"] == "lspProver.searchLonger"
    repeat_search(file, command, hole, lambda: file.get_tactic_count() > 2)
    tactic_count = file.get_tactic_count()
    release_file.touch()
    repeat_search(file, command, hole, lambda: "proved" in file.get_hover())
    assert file.get_tactic_count() > tactic_count


def test_stop_one_hole_then_all_then_search_again(start_server, release_file):
    file = start_server(prover_class="BlockingProver", timeout=600).open_file(EASY + EASY.replace("easy", "other"))
    file.execute_action(file.wait_for_lens("Searching"))
    wait_until(lambda: sorted(file.states) == ["idle", "searching"])
    file.run_command("stop")
    file.wait_for_states("idle", "idle")
    release_file.touch()
    file.execute_action(file.wait_for_action("Search for a proof", 1))
    file.wait_for_states("idle", "proved")
    file.run_command("search")
    file.wait_for_states("proved", "proved")


def test_a_command_that_cannot_act_reports_why(start_server):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file(EASY + "def data : Nat := sorry\n")
    file.wait_for_states("searching")
    excluded = client.open_file(EASY, ".lake/packages/other/Other.lean")
    for target_file, command, hole, reason in [
        (file, "apply", 0, "no proof to apply. Searching"),
        (file, "apply", 1, "No sorry on this line"),
        (file, "applyAll", None, "No hole in this file has a proof"),
        (file, "next", 0, "No hole in this file has a proof"),
        (excluded, "search", 0, "is excluded"),
    ]:
        count = len(client.messages)
        target_file.run_command(command, hole)
        assert len(client.messages) == count + 1 and reason in client.messages[-1]
    assert not client.get_received("workspace/applyEdit")


def test_malformed_arguments_are_rejected(start_server):
    client = start_server()
    for arguments in [[], [3], [{"uri": 3}], [{"uri": "x:", "position": {"line": -1, "character": 0}}]]:
        with pytest.raises(AssertionError, match="-32602"):
            client.send_request("workspace/executeCommand", command="lspProver.apply", arguments=arguments)
    assert client.open_file("").get_lenses() == [] and client.messages == []
