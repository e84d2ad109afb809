"""The first pass defers the elaboration of finished proofs. Deferral must not affect any suggestion."""

import pytest

from prover.cancellation import CancellationToken
from prover.solver.suggestion import check_in_place
from tests.proving import assert_provable, get_filled_text, load_file, open_solver, run_lean, search_holes

FALSE = "example : 2 = 1 := sorry\n"


def create_counting_tactic(file):
    """A tactic that adds a character to a file each time it runs."""
    return f"""import Lean.Elab.Tactic.Basic
elab "mark" : tactic => do (← IO.FS.Handle.mk "{file}" .append).putStr "x"
"""


def test_a_proof_is_elaborated_once_when_it_is_cited_or_verified(tmp_path):
    (marks := tmp_path / "marks").touch()
    theorems = "theorem one : 1 = 1 := by mark; rfl\ntheorem two : 2 = 2 := by mark; rfl\n"
    with open_solver(
        create_counting_tactic(marks) + theorems + "example : True := by mark; trivial\nexample : 1 = 1 := sorry"
    ) as file:
        load_file(file)
        assert marks.read_text() == ""
        for _ in range(2):
            assert (
                check_in_place(
                    file.buffer, file.jobs[0].hole, ("exact one",), CancellationToken()
                ).unproved_dependencies
                == ()
            )
            assert marks.read_text() == "x"
        while file.has_deferred_proofs:
            file.elaborate_deferred_proofs()
        assert marks.read_text() == "xx"


def test_proofs_are_deferred_in_a_mutual_block_and_under_the_projects_own_commands(tmp_path):
    (marks := tmp_path / "marks").touch()
    text = """
macro "given " b:bracketedBinder " in " c:command : command => `(variable $b in $c)
given (n : Nat) in open Nat in theorem same : n = n := by mark; rfl
mutual
theorem one : 1 = 1 := by mark; rfl
theorem two : 2 = 2 := by mark; rfl
end
example : 1 = 1 := sorry"""
    with open_solver(create_counting_tactic(marks) + text) as file:
        load_file(file)
        assert marks.read_text() == ""
        for script, marked in [("exact same 1", "x"), ("exact one", "xxx")]:
            assert (
                check_in_place(file.buffer, file.jobs[0].hole, (script,), CancellationToken()).unproved_dependencies
                == ()
            )
            assert marks.read_text() == marked


HOST = """theorem host (n : Nat) : 0 + n = n := by
  let rec go : ∀ k, 0 + k = k | 0 => rfl | k + 1 => congrArg (· + 1) (go k)
  mark; exact go n
def a := 1
def b := 2
def c := 3
"""


def test_a_proof_with_let_rec_is_deferred_until_the_file_names_what_it_declares(tmp_path):
    (marks := tmp_path / "marks").touch()
    above, hole = create_counting_tactic(marks) + HOST, "example : 0 + 5 = 5 := sorry\n"
    uses = [
        "theorem uses : 0 + 5 = 5 := host.go 5",
        "theorem uses : 0 + 5 = 5 := «host».go 5",
        "open Nat host in theorem uses : 0 + 5 = 5 := go 5",
        "namespace host\ntheorem _root_.uses : 0 + 5 = 5 := go 5",
    ]
    with open_solver("") as file:
        for use in uses:
            marks.write_text("")
            file.update_text(f"{above}open Nat in theorem other : 0 + 5 = 5 := host 5\n{hole}")
            load_file(file)
            assert marks.read_text() == ""
            file.update_text(f"{above}{use}\n{hole}")
            load_file(file)
            assert marks.read_text() == "x"
            assert (
                check_in_place(
                    file.buffer, file.jobs[0].hole, ("exact uses",), CancellationToken()
                ).unproved_dependencies
                == ()
            )
            file.close()


CITED = {
    "mutual\ntheorem a : 1 = 2 := by exact b.symm\ntheorem b : 2 = 1 := by exact a.symm\nend": ("a", "b"),
    "#guard_msgs (drop all) in theorem b : 2 = 1 := by omega": ("b",),
    "theorem a : 1 = 2 := by omega\ntheorem b : 2 = 1 := by exact a.symm": ("a",),
    "theorem b : 2 = 1 := by skip": ("b",),
    "theorem b : 2 = 1 := b": ("b",),
    "axiom given : 1 = 2\ntheorem a : 1 = 2 := by exact given\nprivate theorem b : 2 = 1 := by rw [← a]": ("given",),
    'macro "later" : tactic => `(tactic| sorry)\nopen Nat in @[local simp] theorem b : 2 = 1 := by later': ("b",),
    "theorem a : 1 = 2 := by simp\ndef d : {n // n = 2} := ⟨1, a⟩\ntheorem b : 2 = 1 := by exact d.2.symm": ("a",),
    "axiom given : 2 = 1\ntheorem c : 2 = 1 := let rec go := given; go\ntheorem b : 2 = 1 := c": ("given",),
    "theorem c : 2 = 1 := let rec go : 2 = 1 := go; go\ntheorem b : 2 = 1 := c": ("c", "c.go"),
}


def test_what_a_cited_proof_depends_on_is_named():
    text = "".join(f"namespace N{n}\n{case}\n{FALSE}end N{n}\n" for n, case in enumerate(CITED))
    with open_solver(text) as file:
        load_file(file)
        found = [
            check_in_place(file.buffer, job.hole, ("exact b",), CancellationToken()).unproved_dependencies
            for job in file.jobs
        ]
    assert found == [tuple(f"N{n}.{name}" for name in names) for n, names in enumerate(CITED.values())]


def test_what_later_commands_see_of_a_theorem_is_as_in_lean():
    text = """
        def f (n : Nat) := n + 0
        @[simp] theorem f_eq (n : Nat) : f n = n := rfl
        def g (n : Nat) := n + 0
        @[simp] theorem g_eq (n : Nat) : g n = n := by rfl
        theorem outer : True := by exact trivial
        where inner : 3 < 4 := by decide
        theorem sized (l : List Nat) (h : l.length = 2) : l[0]'(by simp [h]) = l[0] := by
          match l with | _ :: _ => rfl
        section
        variable (n : Nat) (h : 0 < n) (unused : n = 5)
        include h in theorem included : n ≠ 0 := by omega
        end
        example (n : Nat) : f n = n := by sorry
        example (n : Nat) : g n = n := by sorry
        example : 3 < 4 := by sorry
        example : [1, 2][0] = 1 := by sorry
        example : 1 ≠ 0 := by sorry
    """
    scripts = ["dsimp only [f_eq]", "dsimp only [g_eq]", "exact outer.inner", "exact sized [1, 2] rfl"]
    with open_solver(text) as file:
        load_file(file)
        for job, script in zip(file.jobs, [*scripts, "exact included 1 Nat.one_pos"], strict=True):
            suggestion = check_in_place(file.buffer, job.hole, (script,), CancellationToken())
            start, end = job.span
            accepted = "error" not in run_lean(file.source.text[:start] + script + file.source.text[end:])
            assert (
                (not isinstance(suggestion, str) and not suggestion.unproved_dependencies)
                == accepted
                == ("g_eq" not in script)
            )


def test_a_modules_definitions_can_be_run_though_their_compilation_is_deferred():
    text = """
        module
        meta def word := "trivial"
        macro "said" : term => pure (Lean.mkIdent (.mkSimple word))
        def twice (n : Nat) := 2 * n
        def four := twice 2
        theorem evaluated : four = 4 := by decide +native
        def bounded : {n // n < four + 1} × PLift True := (⟨4, by sorry⟩, ⟨said⟩)
    """
    with open_solver(text) as file:
        load_file(file)
        scripts = ["decide", "simp [evaluated]", "decide +native"]
        found = [
            check_in_place(file.buffer, file.jobs[0].hole, (script,), CancellationToken()).unproved_dependencies
            for script in scripts
        ]
    assert found == [(), ("native evaluation",), ("native evaluation",)]


def test_a_broken_lemma_does_not_hide_an_unconditional_proof():
    text = """
        def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2
        @[simp] theorem broken (n : Nat) : twice n = 2 * n := by omega
        example (n : Nat) : twice n = 2 * n := sorry
    """
    with open_solver(text) as file:
        (job,) = search_holes(file)
        assert job.is_proved and "broken" not in job.suggestions[0].text
        assert "sorry" not in get_filled_text(file)


def test_filling_a_lemma_removes_the_unproved_dependency_through_a_proof_that_was_deferred():
    assert_provable("""
        opaque p : Prop
        theorem a (h : p ∧ True) : p := sorry
        theorem b (h : p ∧ True) : p ∨ False := by exact .inl (a h)
        example (h : p ∧ True) : p ∨ False := sorry
    """)
    with open_solver("theorem a : 1 < 2 := sorry\ntheorem b : 1 < 2 := by exact a\nexample : 1 < 2 := sorry") as file:
        load_file(file)
        scripts = zip(file.jobs, ["decide", "exact b"], strict=True)
        fills = [
            (job.hole, check_in_place(file.buffer, job.hole, (script,), CancellationToken())) for job, script in scripts
        ]
        assert fills[1][1].unproved_dependencies == ("a",)
        check_result = file.buffer.check_edits(
            [(hole, suggestion.edit) for hole, suggestion in fills], CancellationToken()
        )
        assert (check_result.rejected, check_result.unproved_dependencies) == (None, ())


@pytest.mark.parametrize("edit", [("by omega", "by decide"), ("1 = 1", "1 = 2")])
def test_an_edit_above_a_cited_proof_is_detected(edit):
    text = "theorem a : 1 = 1 := by omega\ntheorem b : True := by have := a; trivial\nexample : True := sorry"
    with open_solver(text) as file:
        load_file(file)
        assert (
            check_in_place(file.buffer, file.jobs[0].hole, ("exact b",), CancellationToken()).unproved_dependencies
            == ()
        )
        file.update_text(text.replace(*edit))
        load_file(file)
        unproved_dependencies = check_in_place(
            file.buffer, file.jobs[0].hole, ("exact b",), CancellationToken()
        ).unproved_dependencies
        assert unproved_dependencies == (("a",) if "2" in edit[1] else ())
