"""Which proofs are suggested, and which are rejected."""

import pytest
from test_generators import create_prover

from prover.cancellation import CancellationToken
from prover.generators import terminal_tactics
from prover.solver.suggestion import Suggestion, check_in_place
from tests.lsp.provers import BudgetedProver
from tests.proving import (
    assert_filled,
    assert_provable,
    get_filled_text,
    load_file,
    open_last_goal,
    open_solver,
    run_lean,
    search_holes,
)

SKIP_KERNEL = "set_option debug.skipKernelTC true"
MUTUAL = "mutual\ntheorem a : 1 = 1 := {}\ntheorem b : 1 = 1 := sorry\nend"
RECURSIVE = "theorem t (n : Nat) : 1 = 2 := by sorry\ntermination_by n\ndecreasing_by all_goals {}"
UNPROVABLE = {
    "itself": "theorem wrong (n : Nat) : n + 1 ≤ n := by sorry",
    "itself as a simp lemma": "@[simp] theorem wrong : 1 = 2 := sorry",
    "a later axiom": "example : False := sorry\naxiom later : False",
    "its mutual partner": "mutual\ntheorem a : 1 = 2 := sorry\ntheorem b : 1 = 2 := a\nend",
}


@pytest.mark.parametrize("case", UNPROVABLE)
def test_nothing_is_suggested(case):
    with open_solver(UNPROVABLE[case]) as file:
        assert [job.suggestions for job in search_holes(file, BudgetedProver())] == [()]


def check_in_last_hole(text, *script):
    """Returns the result of checking `script` in the last hole of `text`."""
    with open_solver(text) as file:
        load_file(file)
        return check_in_place(file.buffer, file.jobs[-1].hole, script, CancellationToken())


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("theorem t (n : Nat) : n < n := by sorry", "exact t n"),
        ("theorem t (n : Nat) : n < n ∧ 1 = 2 := ⟨by sorry, oops⟩", "exact (t n).1"),
        ("example : 1 = 2 ∧ 1 = 2 := ⟨sorry, by sorry⟩", "admit"),
        ("example : 1 = 2 := by sorry", "exact sorryAx _ false"),
        ("example : 1 = 1 ∧ 2 = 2 := by sorry", "refine ⟨rfl, ?_⟩"),
        ("example : 1 = 1 := by sorry", "rfl\naxiom smuggled : False"),
        ("example (a : Nat) : a + 0 = a := by sorry", "simp [Nat.mul_comm]"),
        (f"{SKIP_KERNEL}\ntheorem t : 1 = 2 := by sorry", "decide +kernel"),
        (f"{SKIP_KERNEL} in\nexample : 1 = 2 := sorry", "decide +kernel"),
    ],
)
def test_the_check_rejects(text, script):
    assert isinstance(check_in_last_hole(text, script), str)


def test_the_check_accepts_recursion_that_lean_accepts():
    text = "theorem t : ∀ n : Nat, 0 + n = n\n  | 0 => rfl\n  | n + 1 => by sorry"
    assert isinstance(check_in_last_hole(text, "exact congrArg (· + 1) (t n)"), Suggestion)


@pytest.mark.parametrize(
    ("text", "script", "unproved_dependencies"),
    [
        ("theorem open_ : 1 = 2 := sorry\nexample : 2 = 1 := sorry", "exact open_.symm", ("open_",)),
        ("theorem a : 1 = 2 := sorry\ntheorem b : 2 = 1 := a.symm\nexample : 2 = 1 := sorry", "exact b", ("a",)),
        ("axiom given : 1 = 2\nexample : 2 = 1 := sorry", "exact given.symm", ("given",)),
        ("theorem t : 2 ^ 10 = 1024 := sorry", "native_decide", ("native evaluation",)),
        ("variable (n : Nat) (h : 0 < n)\ndef zero : Fin n := ⟨0, sorry⟩", "exact h", ("h",)),
        ("def f : Nat := sorry\nexample : f = f := sorry", "rfl", ()),
        ("example (p : Prop) : p ∨ ¬p := sorry", "exact Classical.em p", ()),
        (f"{SKIP_KERNEL}\ntheorem t : 1 = 1 := by sorry", "decide +kernel", ()),
        (MUTUAL.format("sorry"), "exact a", ("a",)),
        (MUTUAL.format("rfl"), "exact a", ()),
        ("axiom given : 1 = 1\n" + MUTUAL.format("given"), "exact a", ("given",)),
        ("theorem t : 1 = 2 :=\n  let rec a : 1 = 2 := sorry\n  by sorry", "exact a", ("t.a",)),
        ('macro "later" : tactic => `(tactic| sorry)\n' + RECURSIVE.format("later"), "exact t (n + 1)", ("t",)),
        ("axiom given : False\n" + RECURSIVE.format("exact given.elim"), "exact t (n + 1)", ("given",)),
        ("unsafe def f (n : Nat) : Nat := f n\nunsafe def g : Fin (f 0 + 1) := ⟨0, sorry⟩", "omega", ()),
    ],
)
def test_unproved_dependencies_are_named(text, script, unproved_dependencies):
    assert check_in_last_hole(text, script).unproved_dependencies == unproved_dependencies


def test_a_proof_with_unproved_dependencies_is_suggested_but_not_filled():
    with open_solver("opaque p : Nat → Prop\naxiom given : ∀ n, p n\nexample : p 3 := sorry") as file:
        (job,) = search_holes(file, create_prover(terminal_tactics))
        assert [suggestion.unproved_dependencies for suggestion in job.suggestions][:1] == [("given",)]
        assert get_filled_text(file) == file.source.text
        assert run_lean(get_filled_text(file, allow_unproved=True)) == ""


def test_filling_a_lemma_removes_the_unproved_dependency_of_the_proof_that_uses_it():
    text = """
        @[irreducible] def f (n : Nat) := n + n
        theorem f_eq (n : Nat) : f n = 2 * n := by unfold f; sorry
        example : f 4 = 2 * 4 := sorry
    """
    with open_solver(text) as file:
        load_file(file)
        for job, script in zip(file.jobs, ["omega", "exact f_eq 4"], strict=True):
            job.suggestions = (check_in_place(file.buffer, job.hole, (script,), CancellationToken()),)
        assert file.jobs[1].suggestions[0].unproved_dependencies == ("f_eq",)
        assert run_lean(get_filled_text(file)) == ""


def test_a_definition_keeps_its_type():
    assert_provable(
        "section\nvariable (n : Nat) (h : 1 < n + 2)\ndef one : Fin (n + 2) := ⟨1, sorry⟩\nend\ndef u : Fin 5 := one 3"
    )


def test_suggestions_are_few_different_and_shortest_first():
    with open_solver("example (a b : Nat) (h : a < b) : a ≤ b := by sorry") as file:
        texts = [suggestion.text for suggestion in search_holes(file)[0].suggestions]
    assert 1 <= len(texts) <= 3
    assert len({text.split()[0] for text in texts}) == len(texts)
    assert len(texts[0].split()) == 1


def test_a_banned_tactic_is_never_suggested():
    result = assert_filled("example (a b : Nat) (h : a < b) : a ≤ b := by sorry", banned_tactics=["omega", "grind"])
    assert "omega" not in result and "grind" not in result


def test_the_users_evals_do_not_run(tmp_path):
    witness = (tmp_path / "ran").as_posix()
    check_text = f'#eval IO.FS.writeFile "{witness}" ""\nexample : 1 = 1 := sorry'
    with open_solver(check_text) as file:
        assert search_holes(file)[0].is_proved
    assert not (tmp_path / "ran").exists()


def test_an_eval_that_declares_something_runs():
    assert_provable("""
        import Lean
        #eval show Lean.Elab.Command.CommandElabM Unit from do
          Lean.Elab.Command.elabCommand (← `(def $(Lean.mkIdent `made) := 3))
        example : made = 3 := sorry
    """)


PENDING_BOUND = """
theorem t (p : Prop) (a : Array Nat) (h : i + 1 < a.size) (zero : ∀ j (_ : j < a.size), a[j] + 1 = 1)
    (rule : ∀ j (_ : j < a.size), a[j] = 0 ∧ (∀ n, a[j] * n = 0) → p) : p := by
  apply rule i
  · sorry
  · """


def test_a_goal_may_mention_a_side_condition_that_a_later_step_proves():
    with open_last_goal(PENDING_BOUND + "omega") as context:
        assert not context.goal.has_metavariables
    assert_provable(PENDING_BOUND + "omega")


@pytest.mark.parametrize("later_step", ["sorry", "exact missing"])
def test_a_goal_may_mention_a_side_condition_that_has_no_proof(later_step):
    with open_solver(PENDING_BOUND + later_step) as file:
        load_file(file)
        checked = check_in_place(file.buffer, file.jobs[0].hole, ("grind",), CancellationToken())
    assert checked.unproved_dependencies == ()
