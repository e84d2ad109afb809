"""What the editor shows of a hole that has no proof."""

from tests.lsp.waiting import wait_until


def test_a_counterexample_is_a_warning_and_hover_evaluates_its_sides(start_server):
    file = start_server().open_file("theorem wrong (a b : Nat) : a + 2 * b = a + b := by\n  sorry\n")
    file.wait_for_states("refuted")
    (warning,) = wait_until(lambda: file.diagnostics)
    assert (warning["message"], warning["severity"]) == ("Counterexample: a = 0, b = 1", 2)
    assert warning["range"] == file.get_hole_range() and file.get_actions() == []
    assert "a + 2 * b\n  -- evaluates to\n2" in file.get_hover()
    file.change_text(file.text.replace("2 * b", "1 * b"))
    file.wait_for_states("proved")
    wait_until(lambda: [diagnostic["severity"] for diagnostic in file.diagnostics] == [4])


def test_a_false_step_is_reported_with_any_prover(start_server):
    file = start_server(prover_class="BlockingProver").open_file(
        "example (n : Nat) : n ≤ n := by\n  have : n < 1 := by sorry\n  omega\n"
    )
    file.wait_for_hover("Counterexample: n = 1. This step's goal is false; the theorem may not be.")


def test_a_partial_proof_is_suggested_but_never_preferred(start_server):
    file = start_server(prover_class="BudgetedProver").open_file(
        "opaque p : Prop\nexample (b : Bool) : if b then p else True := by\n  sorry\n"
    )
    action = file.wait_for_action("Reduce this sorry: 1 of 2 cases proved")
    assert not action["isPreferred"] and "It is blocked by:" in file.wait_for_hover("gave up")
    before = file.text
    file.run_command("applyAll")
    file.run_command("apply", hole=0)
    assert file.text == before
    file.execute_action(action)
    assert file.text != before and file.text.count("sorry") == 1
