"""The Lean server's counterexamples for bounded types, and its in-place check: `warningAsError`, inserted lemmas."""

import re
from pathlib import Path

import pytest

import prover
from prover.cancellation import CancellationToken
from prover.lean.hoisting_queries import check_lemmas
from prover.solver.refuter import Refuter
from prover.text import TextEdit
from tests.proving import get_filled_text, load_file, open_solver, run_lean, search_holes

COUNTEREXAMPLES = {
    "(a : Fin 7) : a ≤ a + 1": ("6", ["6", "0"]),
    "(a : Fin 100) : a ≤ a + 1": ("99", ["99", "0"]),
    "(a : Fin 100) : a.val < 9": ("9", ["9"]),
    "(a : UInt8) : a ≤ a + 1": ("255", ["255", "0"]),
    "(a : UInt8) : a.toNat + 1 < 256": ("255", ["256"]),
    "(a : UInt32) : a ≤ a + 1": ("4294967295", ["4294967295", "0"]),
    "(a : BitVec 4) : a ≤ a + 1": ("15", ["15", "0"]),
    "(a : Int8) : a ≤ a + 1": ("127", ["127", "-128"]),
    "(a : Int8) : a - 1 ≤ a": ("-128", ["127", "-128"]),
}
STRICT = "set_option warningAsError true\n"
THEOREM = "theorem t (a b : Nat) (h : a < 5) : a + b = b + a := sorry\n"


@pytest.fixture(scope="module")
def false_statements():
    with open_solver("".join(f"example {statement} := sorry\n" for statement in COUNTEREXAMPLES)) as file:
        load_file(file)
        yield file, dict(zip(COUNTEREXAMPLES, file.jobs, strict=True))


@pytest.mark.parametrize("statement", COUNTEREXAMPLES)
def test_a_bounded_type_is_tested_at_its_bounds_and_prints_as_a_numeral(false_statements, statement):
    file, jobs = false_statements
    refuter = Refuter(jobs[statement].hole.goals)
    refuter.finish_rounds(file.create_context(jobs[statement]), 60, CancellationToken())
    expected_value, expected_sides = COUNTEREXAMPLES[statement]
    assert refuter.counterexample.values == (("a", expected_value),)
    assert [value for _, value in refuter.counterexample.sides] == expected_sides


def check_proof(text, proof):
    with open_solver(text) as file:
        load_file(file)
        (job,) = file.jobs
        edit = TextEdit(job.hole.start, job.hole.end, proof)
        return file.buffer.check_edits([(job.hole, edit)], CancellationToken())


def test_an_unused_hypothesis_may_replace_the_error_about_sorry():
    with open_solver(STRICT + THEOREM) as file:
        search_holes(file)
        edited_text = get_filled_text(file)
    assert "sorry" not in edited_text and "induction" not in edited_text
    assert "linter.unusedVariables" in run_lean(edited_text)
    assert run_lean(edited_text).count(": error") == run_lean(STRICT + THEOREM).count(": error") == 1


@pytest.mark.parametrize(
    ("text", "proof"),
    [
        pytest.param("set_option warn.sorry false\n" + THEOREM, "Nat.add_comm a b", id="no previous error"),
        pytest.param("theorem t (a : Nat) : a < 5 → a = a := sorry\n", "fun h => Eq.refl a", id="binder in the edit"),
        pytest.param("theorem t (a : Nat) : a < 5 → a = a := fun h => sorry\n", "rfl", id="binder in the proof"),
    ],
)
def test_any_other_unused_variable_error_rejects_the_edit(text, proof):
    result = check_proof(STRICT + text, proof)
    assert "`h`" in result.rejected


@pytest.mark.parametrize(
    ("lemma", "proof", "expected_reason"),
    [
        ("theorem step : f 0 = f 0 := rfl", "exact step", None),
        ("theorem step : f 0 = f 0 := by omega\ntheorem other : 1 = 2 := missing", "exact step", "`missing`"),
        ("theorem step (h : 1 = 1) : f 0 = f 0 := rfl", "exact step rfl", "`h`"),
        ("theorem step : f 0 = f 0 := given.elim", "exact step", "depends on given"),
        ("theorem step : f 0 = f 0 := rfl", "exact given.elim", "depends on given"),
        ("theorem step : f 0 = f 0 := rfl", "sorry", "contains `sorry`"),
        ("theorem step : f 0 = f 0 := rfl", "simp [Nat.mul_comm]", "warning"),
    ],
)
def test_a_proof_with_inserted_lemmas_gets_the_same_check(lemma, proof, expected_reason):
    text = "axiom given : False\ndef f (n : Nat) : Nat := sorry\n-- A comment.\nexample : f 0 = f 0 := by sorry\n"
    with open_solver(text) as file:
        load_file(file)
        hole, offset = file.jobs[-1].hole, text.index("--")
        edits = TextEdit(offset, offset, lemma + "\n\n"), TextEdit(hole.start, hole.end, proof)
        reason = check_lemmas(file.buffer, hole, *edits, CancellationToken())
    assert reason is None if expected_reason is None else expected_reason in reason


def test_the_server_has_every_command_that_the_client_sends():
    """The search treats an unknown command as a disabled feature, so a misspelled one raises no error."""

    def find_commands(pattern):
        sources = (file.read_text(encoding="utf-8") for file in Path(prover.__file__).parent.rglob(pattern))
        return {name for source in sources for name in re.findall(r'"((?:goal|env|buffer|frontend)\.\w+)"', source)}

    sent = find_commands("*.py")
    assert "goal.keywords" in sent and sent <= find_commands("*.lean")
