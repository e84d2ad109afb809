"""Document changes during and after a search."""

import random

import pytest

from tests.lsp.lean import EASY, SWAP, WIDE, assert_accepted


def test_a_proof_survives_edits_that_do_not_affect_it(start_server, release_file):
    release_file.touch()
    file = start_server(prover_class="BlockingProver", timeout=600).open_file(EASY + "\ndef below := 1\n")
    file.wait_for_action()
    # From here on, a search would find nothing.
    release_file.unlink()
    file.change_text(file.text + "def further := 2\n")
    assert file.get_actions()[0]["title"] == "Prove this sorry: omega"
    file.change_text("def above := 0\n" + file.text)
    file.wait_for_action()
    text = file.text
    file.change_text(text.replace("theorem", "theore"))
    file.wait_for_states("unreached")
    file.change_text(text)
    file.execute_action(file.wait_for_action())
    assert file.text == text.replace("sorry", "omega")


@pytest.mark.parametrize("typed", ["-- 🙂\n\n", "example : 1 = 1 := by\n  sorry\n"])
def test_typing_above_between_a_suggestion_and_its_use(start_server, typed):
    file = start_server().open_file(EASY)
    action = file.wait_for_action()
    file.change_text(typed + EASY)
    file.execute_action(action)
    assert file.text.startswith(typed)
    assert_accepted(file.text.removeprefix(typed))


@pytest.mark.parametrize("old, new", [("a ≤ b", "b ≤ a"), ("sorry", "skip"), ("0", "5")])
def test_a_suggestion_that_no_longer_holds_is_not_applied(start_server, old, new):
    file = start_server(extraTactics=["unfold limit; omega"]).open_file(
        "def limit := 0\nexample (a b : Nat) (h : a < b) : limit + a ≤ b := by\n  sorry\n"
    )
    action = file.wait_for_action()
    file.change_text(text := file.text.replace(old, new))
    file.execute_action(action)
    assert file.text == text and len(file.client.messages) == 1


def test_a_keystroke_that_crosses_the_edit_makes_the_editor_reject_it(start_server):
    client = start_server()
    file = client.open_file(EASY)
    client.before_edit = lambda: file.change_text("\n" + EASY)
    file.execute_action(file.wait_for_action())
    assert file.text == "\n" + EASY and "Try again" in client.messages[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_changes_with_ranges_are_applied_in_order(start_server, encoding):
    client = start_server(encoding=encoding)
    file = client.open_file("-- gone\n")
    file.text, changes = WIDE, [{"text": WIDE}]
    for old, new in [("by sorry", "by\r\n  sorry"), ("🙂🙂", "é"), ("theorem", "\n\ntheorem")]:
        index = file.text.index(old)
        changes.append(
            {"range": {"start": file.get_position(index), "end": file.get_position(index + len(old))}, "text": new}
        )
        file.text = file.text.replace(old, new)
    file.version += 1
    document = {"uri": file.uri, "version": file.version}
    client.send_notification("textDocument/didChange", textDocument=document, contentChanges=changes)
    file.execute_action(file.wait_for_action())
    assert_accepted(file.text)


def test_a_file_that_is_closed_and_opened_at_once_is_reported_again(start_server):
    client = start_server(automatic=False)
    file = client.open_file(EASY)
    file.run_command("search", 0)
    file.wait_for_states("proved")
    file.close()
    file = client.open_file(EASY)
    file.wait_for_states()
    assert file.diagnostics == []


@pytest.mark.parametrize("seed, encoding, line_end", [(1, "utf-8", "\n"), (2, "utf-16", "\r\n"), (3, "utf-32", "\n")])
def test_after_any_edits_every_hole_is_filled_correctly(start_server, seed, encoding, line_end):
    generator = random.Random(seed)
    kinds = [EASY, SWAP, WIDE, "-- 🙂 é\n", "\n", "def data := 1\n", "theorem term : 2 < 3 := sorry\n"]
    blocks, suggested = [EASY], []
    file = start_server(encoding=encoding).open_file(EASY.replace("\n", line_end))

    def change_to_blocks(parts):
        file.change_text("".join(parts).replace("\n", line_end))

    for number in range(25):
        index = generator.randrange(len(blocks) + 1)
        if len(blocks) > 2 and generator.random() < 0.4:
            del blocks[index - 1]
        else:
            block = f"namespace N{number}\n{generator.choice(kinds)}end N{number}\n"
            for length in sorted(generator.sample(range(len(block)), 3)):
                change_to_blocks([*blocks[:index], block[:length], *blocks[index:]])
            blocks.insert(index, block)
        change_to_blocks(blocks)
        if (holes := file.text.count("sorry")) and generator.random() < 0.3:
            suggested.append(file.wait_for_action(hole=generator.randrange(holes)))
    change_to_blocks([*blocks, SWAP])
    assert suggested
    # Some of these are for holes that no longer exist.
    for action in suggested:
        file.execute_action(action)
    for hole in range(file.text.count("sorry")):
        file.wait_for_action(hole=hole)
    assert [lens["range"] for lens in file.get_lenses()] == [
        file.get_hole_range(n) for n in range(file.text.count("sorry"))
    ]
    file.run_command("applyAll")
    assert file.text.count("\n") == file.text.count(line_end)
    assert_accepted(file.text)
