"""Quick fixes, diagnostics and the edits that they lead to."""

import psutil
import pytest

from lsp_prover import describe
from prover.solver.suggestion import Suggestion
from prover.text import TextEdit
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, ROOTS, SWAP, UNPROVABLE, WIDE, assert_accepted, make_project
from tests.lsp.waiting import assert_terminated, wait_until


def test_a_hole_of_a_lake_project_is_proved_from_the_buffer(start_server, tmp_path):
    project = make_project(tmp_path / "my project", "def double (n : Nat) := n + n\n")
    (project / "My File.lean").write_text("what is saved is not Lean")
    file = start_server(directories=[project]).open_file(
        "import Base\nexample : double 2 = 4 := sorry\n", "My File.lean"
    )
    file.execute_action(file.wait_for_action())
    assert_accepted(file.text, project)
    assert (project / "My File.lean").read_text() == "what is saved is not Lean"


def test_suggestions_are_few_and_distinct_and_carry_no_edit(start_server):
    file = start_server().open_file(EASY)
    file.wait_for_action()
    actions = file.get_actions()
    titles = [action["title"] for action in actions if action["title"].startswith("Prove this sorry: ")]
    assert 1 <= len(set(titles)) == len(titles) <= 3
    assert [action["title"] for action in actions if action["isPreferred"]] == titles[:1]
    assert all(action["kind"] == "quickfix" and "edit" not in action for action in actions)
    assert (
        file.send_request("codeAction", range=file.get_hole_range(), context={"diagnostics": [], "only": ["source"]})
        == []
    )


def test_long_proofs_that_start_alike_have_titles_that_show_the_difference():
    start = ("induction xs with", "| nil => rfl", "| cons x xs ih =>", "  simp only [total, List.cons_append]")
    one, other = (Suggestion((*start, f"  {last}"), TextEdit(0, 0, "")) for last in ("omega", "grind"))
    assert describe.format_title(one).startswith(
        "Prove this sorry: induction xs with | nil => rfl | cons x xs ih => simp"
    )
    assert describe.format_title(other, [one]) == "Prove this sorry: … grind (5 lines)"


def test_a_suggestion_is_on_its_whole_line_and_no_other(start_server):
    file = start_server().open_file(EASY)
    file.wait_for_action()
    for line, suggested in [(0, False), (1, True)]:
        position = {"line": line, "character": 0}
        assert (
            bool(
                file.send_request("codeAction", range={"start": position, "end": position}, context={"diagnostics": []})
            )
            == suggested
        )
        assert file.send_request("hover", position=position) is None


def test_only_proved_holes_have_a_hint_and_closing_clears_it(start_server):
    file = start_server(prover_class="BudgetedProver").open_file(
        UNPROVABLE + "def data : Nat := sorry\nexample : Unknown.x := 1\n" + SWAP
    )
    file.wait_for_states("gave up", "proved")
    assert [(hint["range"], hint["severity"]) for hint in wait_until(lambda: file.diagnostics)] == [
        (file.get_hole_range(2), 4)
    ]
    assert file.get_hover(1) == "" and file.get_actions(1) == []
    file.close()
    wait_until(lambda: not file.diagnostics)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_wide_characters_before_the_hole(start_server, encoding):
    client = start_server(encoding=encoding)
    assert client.capabilities["positionEncoding"] == encoding
    file = client.open_file(WIDE)
    action = file.wait_for_action()
    assert (
        file.send_request("hover", position=file.get_hole_range()["end"])["range"]
        == file.wait_for_lens("Prove")["range"]
        == file.get_hole_range()
    )
    file.execute_action(action)
    before, after = WIDE.split("sorry")
    assert file.text.startswith(before) and file.text.endswith(after)
    assert_accepted(file.text)


def test_a_proof_of_several_lines_is_shown_in_full_and_keeps_crlf(start_server):
    client = start_server(prover_class="TwoMethods")
    file = client.open_file(("\n" + ROOTS).replace("\n", "\r\n"))
    action = file.wait_for_action()
    proof = action["command"]["arguments"][0]["proof"]
    assert "\n" in proof and proof in file.get_hover() and file.wait_for_lens("Prove")["command"]["tooltip"] == proof
    file.execute_action(action)
    assert file.text.count("\n") == file.text.count("\r\n") > 3
    assert len(client.get_received("workspace/applyEdit")) == 1
    assert_accepted(file.text)


def test_a_subclass_with_two_methods_fills_a_hole(start_server, tmp_path):
    (tmp_path / "mine.py").write_text(PROVERS.read_text(encoding="utf-8"), encoding="utf-8")
    file = start_server(prover=f"{tmp_path / 'mine.py'}:TwoMethods").open_file(ROOTS)
    file.execute_action(file.wait_for_action())
    assert all(tactic in file.text for tactic in ("1234", "777"))
    assert_accepted(file.text)


def test_a_proof_that_uses_an_unproved_lemma_is_labelled(start_server):
    text = "opaque P : Prop\ntheorem base : P := sorry -- lsp-prover: skip\ntheorem again : P := sorry\n"
    file = start_server(prover_class="BudgetedProver", extraTactics=["exact base"]).open_file(text)
    file.wait_for_states("skipped", "conditional")
    action = file.wait_for_action("Prove using unproved base", 1)
    assert not action["isPreferred"]
    file.run_command("applyAll")
    file.run_command("apply", 1)
    assert file.text == text and "uses unproved base" in file.client.messages[-1]
    file.execute_action(action)
    assert file.text.count("sorry") == 1


def test_a_proof_stays_text_in_titles_and_markdown(start_server):
    file = start_server(prover_class="MarkupProver").open_file("example : ∃ s : String, s.length = 14 := by\n  sorry\n")
    action = file.wait_for_action()
    assert "$(" not in action["title"] and "````lean\nexact" in file.get_hover()
    file.execute_action(action)
    assert '"``` $(zap) <b>"' in file.text


def test_a_client_with_no_capabilities_and_a_file_with_no_name(start_server):
    client = start_server(is_minimal=True)
    file = client.open_file(EASY, uri="untitled:Untitled-1")
    file.execute_action(file.wait_for_action())
    assert_accepted(file.text)
    assert {message["method"] for message in client.received} <= {
        "textDocument/publishDiagnostics",
        "workspace/applyEdit",
    }


@pytest.mark.parametrize("graceful", [True, False])
def test_lean_runs_at_low_priority_and_ends_with_the_server(start_server, graceful):
    client = start_server(prover_class="BlockingProver", timeout=600, is_forked=False)
    client.open_file(EASY).wait_for_states("searching")
    children = psutil.Process(client.process.pid).children(recursive=True)
    assert [lean.nice() for lean in client.get_lean_processes()] == [19]
    if graceful:
        client.send_request("shutdown")
        client.send_notification("exit")
    client.close()
    assert client.process.returncode == 0
    assert_terminated(children)


def test_a_second_action_declares_the_lemmas_above_the_theorem(start_server, tmp_path):
    definitions = """def rev : List α → List α | [] => [] | x :: xs => rev xs ++ [x]
def onto : List α → List α → List α | [], acc => acc | x :: xs, acc => onto xs (x :: acc)
"""
    file = start_server().open_file(definitions + "theorem onto_nil (l : List α) : onto l [] = rev l := by sorry\n")

    def find_action():
        return next((action for action in file.get_actions() if action["title"].endswith("with 1 new lemma")), None)

    file.execute_action(wait_until(find_action))
    wait_until(lambda: "sorry" not in file.text)
    assert file.text.count("theorem") == 2 and file.text.rindex("theorem") == file.text.index("theorem onto_nil")
    assert_accepted(file.text, tmp_path)
