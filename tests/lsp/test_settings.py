"""Settings from the editor, from the project's file and from comments."""

import psutil
import pytest

from scripts import write_settings
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, SWAP
from tests.lsp.waiting import wait_until

#: The witness is known only to the tactic `magic`.
NEEDS_EXTRA_TACTIC = (
    'macro "magic" : tactic => `(tactic| exact ⟨1234567, by decide⟩)\n'
    "example : ∃ n, n * n * n + n = 1881672302291796830 := by\n  sorry\n"
)


def test_the_manifest_and_the_docs_follow_the_settings_class():
    assert write_settings.MANIFEST.read_text(encoding="utf-8") == write_settings.render_manifest(), "Run ./run settings"
    assert write_settings.PAGE.read_text(encoding="utf-8") == write_settings.render_page(), "Run ./run settings"


def test_the_project_file_is_followed_as_it_changes(start_server, tmp_path):
    settings = tmp_path / "lsp-prover.toml"
    settings.write_text('extraTactics = ["magic"]\nexclude = ["Archive"]\n')
    client = start_server()
    excluded_file, file = (
        client.open_file(EASY, "Archive/Old.lean"),
        client.open_file(NEEDS_EXTRA_TACTIC, "Deep/Magic.lean"),
    )
    file.wait_for_action("Prove this sorry: magic")
    assert excluded_file.get_hover() == "" and excluded_file.get_lenses() == []
    settings.write_text('extraTactics = ["magic"]\nbannedTactics = ["magic"]\n')
    excluded_file.wait_for_action()
    wait_until(lambda: file.states in (["searching"], ["gave up"]) and "magic" not in str(file.get_actions()))


def test_the_editor_overrides_the_project(start_server, tmp_path):
    (tmp_path / "lsp-prover.toml").write_text("timeout = 600\n")
    client = start_server(prover_class="BlockingProver")
    file = client.open_file(EASY)
    file.wait_for_states("searching")
    client.send_settings(prover=f"{PROVERS}:BlockingProver", timeout=0.2)
    file.wait_for_states("gave up")
    client.send_settings()
    file.wait_for_states("proved")


@pytest.mark.parametrize(
    "content, cause",
    [('prover = "theirs.py:Theirs"', "Remove `prover`"), ("timeout = -1", "timeout"), ("timeout = [", "Correct")],
)
def test_a_bad_project_file_gets_one_message_until_it_is_fixed(start_server, tmp_path, content, cause):
    (tmp_path / "lsp-prover.toml").write_text(content)
    client = start_server()
    file, _ = client.open_file(EASY), client.open_file(SWAP, "Other.lean")
    wait_until(lambda: client.messages)
    (tmp_path / "lsp-prover.toml").unlink()
    file.wait_for_action()
    (message,) = client.messages
    assert cause in message and "lsp-prover.toml" in message


def test_bad_settings_get_one_message_and_change_nothing(start_server):
    client = start_server()
    file = client.open_file(EASY)
    file.wait_for_action()
    client.send_settings(timeout="long", colour="red")
    assert file.get_actions()
    (message,) = client.messages
    assert "timeout" in message and "colour" in message


def test_an_invalid_setting_does_not_discard_the_valid_ones(start_server):
    client = start_server(timeout=0, automatic=False)
    assert "not searched" in client.open_file(EASY).get_hover()
    (message,) = client.messages
    assert "timeout" in message


def test_apply_searches_a_hole_that_is_not_searched(start_server):
    file = start_server(automatic=False).open_file(EASY)
    file.run_command("apply", 0)
    assert "sorry" not in file.text


def test_the_status_has_display_names_and_marks_an_excluded_file(start_server):
    client = start_server(exclude=["Archive"])
    excluded_file = client.open_file(EASY, "Archive/Old.lean")
    file = client.open_file(
        "instance : Nonempty { n : Nat // n = 0 } := sorry\n"
        "namespace A\nexample : True := sorry\ntheorem first_example : True := sorry\n"
    )
    wait_until(lambda: len(file.states) == 3)
    statuses = {status["uri"]: status for status in client.get_received("lspProver/status")}
    instance, example, theorem = (hole["declaration"] for hole in statuses[file.uri]["holes"])
    assert (example, theorem) == (None, "A.first_example")
    assert instance.startswith("instNonempty") and "stdin" not in instance
    assert statuses[excluded_file.uri]["excluded"] and not statuses[file.uri]["excluded"]


def test_hiding_the_lenses_keeps_what_was_found(start_server):
    client = start_server()
    file = client.open_file(EASY)
    file.wait_for_states("proved")
    refreshes = len(client.get_received("workspace/codeLens/refresh"))
    client.send_settings(lens=False)
    assert file.get_lenses() == [] and file.get_actions()[0]["title"].startswith("Prove this sorry")
    wait_until(lambda: len(client.get_received("workspace/codeLens/refresh")) > refreshes)


def test_on_request_nothing_runs_until_it_is_asked_for(start_server, release_file):
    client = start_server(prover_class="BlockingProver", automatic=False, timeout=600)
    file = client.open_file("".join(EASY.replace("easy", name) for name in ("one", "two", "three")))
    assert "not searched" in file.get_hover() and len(file.get_lenses()) == 3
    assert psutil.Process(client.process.pid).children() == []
    file.execute_action(file.wait_for_action("Search for a proof"))
    file.run_command("search", 2)
    file.wait_for_states("queued", "idle", "searching")
    release_file.touch()
    file.wait_for_states("proved", "idle", "proved")
    client.send_settings(prover=f"{PROVERS}:BlockingProver", timeout=600)
    file.wait_for_states("proved", "proved", "proved")


def test_comments_leave_holes_open(start_server):
    client = start_server()
    skipped_text = EASY.replace("sorry", "sorry -- lsp-prover: skip") + SWAP.replace(
        "  sorry", "  -- lsp-prover: skip\n  sorry"
    )
    file = client.open_file(skipped_text + "example : 1 < 2 := sorry\n")
    file.wait_for_states("skipped", "skipped", "proved")
    assert "on purpose" in file.get_hover() and len(file.get_lenses()) == 1
    file.run_command("applyAll")
    assert file.text.startswith(skipped_text) and file.text.count("sorry") == 2
    file.change_text(EASY)
    file.wait_for_states("proved")
    file.change_text(EASY + "-- lsp-prover: skip-file\n")
    file.wait_for_states()
    assert file.get_lenses() == file.get_actions() == []
