"""Each edit that the server sends replaces one `sorry`, once, and is labelled with what it risks."""

import random

import pytest

from tests.lsp.lean import EASY, assert_accepted, make_project
from tests.lsp.waiting import wait_until

DEFINITION = "def first (xs : Array Nat) := if h : 1 < xs.size then xs[0]'sorry else 0\n"
DEPENDENT = (
    "theorem later (xs : Array Nat) (h : ¬ 1 < xs.size) : first xs = 0 := by\n  unfold first\n  exact if_neg h\n"
)


def send_command(file, action):
    command = action["command"]
    return file.client.start_request(
        "workspace/executeCommand", command=command["command"], arguments=command["arguments"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_and_repeated_commands(start_server, seed):
    generator = random.Random(seed)
    client = start_server(encoding=["utf-8", "utf-16", "utf-32"][seed])
    file = client.open_file("\n".join(f"example (a : Nat) : a < a + {n} := /- 🙂 -/ by sorry" for n in range(1, 8)))
    replaced_texts = []

    def apply_and_record(edits, apply=file.apply_edits):
        replaced_texts.extend(
            file.text[file.get_offset(e["range"]["start"]) : file.get_offset(e["range"]["end"])] for e in edits
        )
        apply(edits)

    file.apply_edits = apply_and_record
    changes = [
        lambda text: text.replace("\r\n", "\n") if "\r" in text else text.replace("\n", "\r\n"),
        lambda text: text[1:] if text.startswith("\ufeff") else "\ufeff" + text,
        lambda text: text.replace("example", "-- é\nexample", 1),
        lambda text: text.replace(" := /-", "  := /-"),
        lambda text: text.rstrip() if text.endswith("\n") else text + "\n",
    ]
    while hole_count := file.text.count("sorry"):
        # The last hole is on an unterminated line.
        action = file.wait_for_action(hole=generator.choice([hole_count - 1, generator.randrange(hole_count)]))
        for change in generator.choices(changes, k=generator.randrange(3)):
            file.change_text(change(file.text))
            # The command arrives before or after Lean has read the change.
            if generator.random() < 0.5:
                file.wait_for_states(*["proved"] * hole_count)
        for request_id in [send_command(file, action) for _ in range(generator.randint(1, 3))]:
            client.wait_for_reply(request_id)
        assert file.text.count("sorry") == hole_count - 1
    assert replaced_texts == ["sorry"] * 7 and client.messages == []
    assert_accepted(file.text.removeprefix("\ufeff"))


def test_no_second_edit_is_sent_before_the_editor_reports_the_first(start_server):
    client = start_server()
    file = client.open_file(EASY + EASY.replace("easy", "other"))
    actions = file.wait_for_action(hole=0), file.wait_for_action(hole=1)
    client.reply_overrides["workspace/applyEdit"] = {"result": {"applied": True}}
    file.execute_action(actions[0])
    request_ids = [send_command(file, action) for action in actions]
    file.get_hover()
    (sent,) = client.get_received("workspace/applyEdit")
    client.reply_overrides.clear()
    file.apply_edits(sent["edit"]["documentChanges"][0]["edits"])
    for request_id in request_ids:
        client.wait_for_reply(request_id)
    assert len(client.get_received("workspace/applyEdit")) == 2 and client.messages == []
    assert_accepted(file.text)


@pytest.mark.parametrize("padding", ["", "-- " + "x" * 5000 + "\n"], ids=["short", "long"])
def test_an_edit_that_breaks_a_later_declaration_is_reported(start_server, padding):
    client = start_server()
    file = client.open_file(text := DEFINITION + DEPENDENT + padding)
    file.wait_for_action("Prove")
    file.run_command("apply", 0)
    file.run_command("applyAll")
    assert file.text == text and all("break later on line 2" in message for message in client.messages)
    assert len(client.messages) == 2 and not file.wait_for_action("Prove, breaking later on line 2")["isPreferred"]
    file.change_text(DEFINITION + padding)
    file.execute_action(file.wait_for_action())
    assert_accepted(file.text)


def test_a_proof_is_labelled_once_an_import_is_out_of_date(start_server, tmp_path):
    make_project(tmp_path, "def base := 3\n")
    file = start_server().open_file("import Base\nexample : base = 3 := sorry\n")
    file.wait_for_action("Prove this sorry: ")
    (tmp_path / "Base.lean").write_text("def base := 4\n")
    file.wait_for_action("Prove this sorry (imports out of date): ")
    assert "out of date" in file.get_hover()
    (tmp_path / "Base.lean").write_text("def base := 3\n")
    file.execute_action(file.wait_for_action("Prove this sorry: "))
    wait_until(lambda: "sorry" not in file.text)
