"""Shortens finished proofs, and checks the edits with real Lean."""

import contextlib
import re

import pytest

from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.lean.tactic_cache import TacticCache
from prover.proof.action import Action
from prover.proof.tree import ProofTree
from prover.repair.declaration import inspect_declaration
from prover.repair.file import Repairer
from prover.repair.squeeze import squeeze_grind
from prover.repair.trimming import generate_trimming_edits
from prover.solver.options import SolverOptions
from prover.text import SourceText, apply_edits
from tests.proving import SEARCH_TIMEOUT, load_file, open_solver, run_lean

UNUSED_STEPS = """\
theorem steps (a b c : Nat) (h : a < b) (g : b < c) : a < c + 1 := by
  -- first é
  have h1 : a < c := by
    apply Nat.lt_trans h /- second -/
    exact g
  have h2 : c < c + 1 := by omega -- third
  omega -- fourth
"""
REV = """\
def rev : List α → List α
  | [] => []
  | x :: xs => rev xs ++ [x]
"""
INDUCTION = """\
theorem rev_append (a b : List α) : rev (a ++ b) = rev b ++ rev a := by
  induction a with
  | nil =>
    simp only [List.nil_append]
    simp only [rev]
    simp only [List.append_nil]
  | cons x xs ih =>
    -- the step
    simp only [List.cons_append]
    simp only [rev]
    rw [ih]
    simp only [List.append_assoc]
"""
EQUATIONS = """\
theorem rev_length : ∀ a : List α, (rev a).length = a.length
  | [] => by simp [rev]
  | x :: xs => by
    have ih := rev_length xs
    simp only [rev, List.length_append, List.length_cons, List.length_nil]
    omega
"""


@pytest.fixture(scope="module")
def repairer(tmp_path_factory):
    path = tmp_path_factory.mktemp("shorten") / "Test.lean"
    with contextlib.closing(Repairer(path, SolverOptions(SEARCH_TIMEOUT, 2), BestFirstProver())) as repairer:
        yield repairer


@pytest.fixture
def shorten(repairer):
    def shorten_text(text, word=None):
        offset = word and text.index(word)
        results = list(repairer.run_operation("shorten", text, CancellationToken(), lambda _: None, offset))
        return apply_edits(text, (result.edit for result in results if result.edit)), results

    return shorten_text


def test_proofs_get_shorter_and_no_slower_and_keep_their_comments_and_line_ends(shorten):
    text = "\ufeff" + (UNUSED_STEPS + REV + INDUCTION + EQUATIONS).replace("\n", "\r\n").rstrip()
    shortened, results = shorten(text)
    assert [result.declaration for result in results] == ["steps", "rev_append", "rev_length"]
    for result in results:
        old_tokens, new_tokens, old_heartbeats, new_heartbeats = map(int, re.findall(r"\d+", result.reason))
        assert 2 * new_tokens <= old_tokens and new_heartbeats <= old_heartbeats
    comments = re.compile(r"--[^\r]*|/-.*?-/")
    assert comments.findall(shortened) == comments.findall(text) and shortened.count("\n") == shortened.count("\r\n")
    assert run_lean(shortened.removeprefix("\ufeff")) == ""


def test_a_branch_is_shortened_within_a_definition(shorten):
    prefix = "def bounded (a b : Nat) (h : a < b) : Fin (b + 1) × Fin (b + 2) :=\n  (⟨a, by\n    "
    suffix = "⟩, ⟨b, by omega⟩)\n"
    shortened, _ = shorten(
        prefix + "have g : b < b + 1 := by omega\n    have k : a ≤ b := by omega\n    omega" + suffix
    )
    assert re.fullmatch(rf"{re.escape(prefix)}\w+{re.escape(suffix)}", shortened)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("example : 1 = 1 ∧ 2 = 2 := by\n  constructor\n  · exact rfl\n  · sorry", "`sorry`"),
        ("example : 1 = 1 ∧ 2 = 2 := by\n  constructor\n  · exact rfl", "an error"),
        ("example : Nat := by\n  apply Nat.succ\n  exact 1 + 1 + 1", "no proof"),
        ("-- lsp-prover: skip\nexample : 1 = 1 := by\n  have : 2 = 2 := by omega\n  rfl", "skipped"),
    ],
    ids=["sorry", "error", "data", "skipped"],
)
def test_a_declaration_that_stays_has_a_reason(shorten, text, reason):
    shortened, (result,) = shorten(text, "example")
    assert shortened == text and result.status == "unchanged" and reason in result.reason


def test_a_shorter_proof_uses_nothing_unproved_and_breaks_nothing_below(shorten):
    text = """\
opaque P : Nat → Prop
theorem open_lemma : P 0 := sorry
theorem longer (h : ∀ n, n < 9 → P n) : P 0 := by
  have k : 0 < 9 := by omega
  exact h 0 k
theorem parent : 1 + 1 = 2 := by
  have k : 0 < 9 := by omega
  rfl
where helper : 2 = 2 := rfl
example : 2 = 2 := parent.helper
theorem observed (p : Prop) (h : p) : p := by
  have k := Classical.em p
  exact k.elim id fun _ => h
/-- info: 'observed' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms observed
"""
    shortened, results = shorten(text)
    assert [result.declaration for result in results] == ["longer", "parent"]
    assert shortened.count("open_lemma") == 1 and "error" not in run_lean(shortened)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("b\n  intro h", "b h"),
        ("Nat.add_zero, ", ""),
        (" only [Nat.add_zero, Nat.mul_one]", ""),
        ("k : b = a :=", "k :="),
        ("(Nat.le_refl a)", "(by omega)"),
        ("  have k : b = a := h.symm\n", ""),
        ("| inl _ => rfl\n  | inr x => rw [g]\n  | neither => rfl", "| inr x => rw [g]\n  | _ => rfl"),
    ],
    ids=["merged steps", "lemma", "lemma list", "type", "term", "step", "merged arms"],
)
def test_a_trimming_edit_is_generated(repairer, old, new):
    text = """\
inductive Choice | inl (n : Nat) | inr (n : Nat) | neither
example (f : Nat → Nat) (c : Choice) : ∀ a b, a = b → b = 0 → f (a + 0) = f 0 := by
  intro a b
  intro h g
  have k : b = a := h.symm
  have bound : a < (a + 1) := Nat.lt_succ_of_le (Nat.le_refl a)
  simp only [Nat.add_zero, Nat.mul_one] -- kept
  simp only [h]
  cases c with
  | inl _ => rfl
  | inr x => rw [g]
  | neither => rfl
"""
    source, cancellation, start = SourceText(text), CancellationToken(), text.index("example")
    inspector = repairer.open_inspector(source, cancellation, lambda _: None)
    inspector.find_failing_command(source, start, start, cancellation)
    edits = generate_trimming_edits(inspect_declaration(inspector, source, start, cancellation))
    versions = [apply_edits(text, [edit]) for edit in edits]
    assert old in text and text.replace(old, new) in versions
    assert not any("a < _" in version for version in versions)


def test_a_shorter_proof_that_is_slower_is_not_taken(shorten):
    text = (
        "example (a b c : Nat) (h : a < b) (g : b ≤ c) : a < c + 1 :=\n  Nat.lt_succ_of_lt (Nat.lt_of_lt_of_le h g)\n"
    )
    assert run_lean(text.partition(":=")[0] + ":= by omega") == ""
    shortened, (result,) = shorten(text, "example")
    assert shortened == text and "as fast to check" in result.reason


def test_a_shorter_proof_adds_no_banned_word(tmp_path):
    text = "example (a : Nat) : a + 0 = a ∧ 0 + a = a :=\n  ⟨Eq.trans (Nat.add_zero a) (Eq.refl a), Nat.zero_add a⟩\n"
    options = SolverOptions(SEARCH_TIMEOUT, 2, banned_tactics=["rfl"])
    with contextlib.closing(Repairer(tmp_path / "Test.lean", options, BestFirstProver())) as repairer:
        (result,) = repairer.run_operation("shorten", text, CancellationToken(), lambda _: None)
    assert result.edit and "rfl" not in result.edit.text


def test_grind_is_restricted_to_the_lemmas_that_it_used():
    text = REV + "example (a : α) : (rev [a]).length = 1 := by sorry\n"
    with open_solver(text) as file:
        load_file(file)
        (job,) = file.jobs
        proof = ProofTree(job.hole.goals[0], Action.parse("test", "grind [rev, Nat.gcd_comm]"))
        tactic = squeeze_grind(TacticCache(file.create_context(job).runner, CancellationToken()), proof).action.text
    assert tactic.startswith("grind only [") and "gcd" not in tactic and run_lean(text.replace("sorry", tactic)) == ""
