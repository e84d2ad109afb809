"""Repairs failing proofs, and checks the edits with real Lean."""

import contextlib
import textwrap

import pytest

from lsp_prover.cli.results import create_repair_result
from lsp_prover.settings import Settings
from prover.cancellation import CancellationToken
from prover.repair.file import Repairer
from prover.session import Session
from prover.solver.options import SolverOptions
from prover.text import SourceText, apply_edits
from tests.commands import run_prove
from tests.lsp.client import PROVERS
from tests.lsp.provers import BudgetedProver
from tests.proving import run_lean

#: Each stage of a repair gets a twentieth of this or more. No stage reaches that, since each search has a budget.
SEARCH_TIMEOUT = 600
REV = """\
def rev : List α → List α
  | [] => []
  | x :: xs => rev xs ++ [x]

theorem rev_append (a b : List α) : rev (a ++ b) = rev b ++ rev a := by
  induction a <;> simp_all [rev]

"""


@pytest.fixture(scope="module")
def repairer(tmp_path_factory):
    path = tmp_path_factory.mktemp("repair") / "Test.lean"
    with contextlib.closing(Repairer(path, SolverOptions(SEARCH_TIMEOUT, 2), BudgetedProver())) as instance:
        yield instance


def run_repairer(repairer, text, offset=None):
    return list(repairer.run_operation("repair", text, CancellationToken(), lambda _: None, offset))


def apply_repairs(text, repairs):
    return apply_edits(text, (repair.edit for repair in repairs if repair.edit))


def check_repair(repairer, text):
    """Repairs every declaration of `text`, and asserts that Lean accepts the result."""
    text = textwrap.dedent(text)
    repairs = run_repairer(repairer, text)
    assert repairs and all(repair.edit for repair in repairs), repairs
    output = run_lean(result := apply_repairs(text, repairs))
    assert "error" not in output and ("sorry" in text or "sorry" not in output), f"{result}\n{output}"
    return result


def repair_in_session(tmp_path, text, **settings):
    defaults = {"timeout": SEARCH_TIMEOUT, "prover": f"{PROVERS}:BudgetedProver(2000)"}
    with contextlib.closing(Session()) as session:
        options = Settings.parse_values(defaults | settings, "test").get_options()
        repairs, _ = session.repair_file(tmp_path / "Test.lean", text, options, lambda _: None)
    return [create_repair_result(SourceText(text), repair) for repair in repairs]


def get_failure_reasons(tmp_path, text, **settings):
    repairs = repair_in_session(tmp_path, textwrap.dedent(text), **settings)
    assert not any(repair.edit for repair in repairs), repairs
    return [repair.message.rpartition(" (")[2].removesuffix(")") for repair in repairs]


@pytest.mark.parametrize(
    ("broken", "old", "new"),
    [
        ("example (a b : Nat) : a * b = b * a := Nat.comm_mul a b", "comm_mul", "mul_comm"),
        ("example (a b : Nat) (h : a < b) : a ≤ b := by\n  exact Nat.le_from_lt h", "le_from_lt", "le_of_lt"),
        ("example (a b : List Nat) (h : a.Perm b) : a.length = b.length := h.eq_length", "eq_length", "length_eq"),
        (
            REV + "example (a : List Nat) : rev (a ++ []) = rev [] ++ rev a := by rw [append_rev]",
            "append_rev",
            "rev_append",
        ),
        (
            REV + "example (a : List Nat) : rev (rev a) = a := by\n  induction a <;> simp_all [rev, old_fact]",
            "old_fact",
            "rev_append",
        ),
        ("example (a b : Nat) (h : a = b) : a + 0 = b := by\n  simp [zzz_qqq, h]", "zzz_qqq, ", ""),
        ("example (a : Nat) : a + 0 = a := by\n  simp\n  rfl -- done", "\n  rfl", ""),
        ("example (p : Prop) (h : p) : p := by\n  simp only []; exact h", "simp only []; ", ""),
        ("example (f : Nat → Nat) (h : f 0 = 1) (g : f 0 < f 2) : 1 < f 2 := by\n  rw [ h]; exact g", "[ h]", "[ ← h]"),
        (
            REV + "example (a : List Nat) : rev (a ++ a) = rev a ++ rev a := by\n  try simp only [append_rev]",
            "append_rev",
            "rev_append",
        ),
    ],
    ids=[
        "term",
        "step",
        "field",
        "local",
        "dissimilar",
        "unused",
        "no goals",
        "no progress",
        "direction",
        "suppressed",
    ],
)
def test_local_error_is_repaired_by_local_edit(repairer, broken, old, new):
    assert check_repair(repairer, broken) == broken.replace(old, new)


@pytest.mark.parametrize(
    ("expected", "step"),
    [
        ("example (p q : Prop) : p ∧ q → q ∧ p := by\n  intro both\n  exact ⟨both.2, both.1⟩", "intro both\n  "),
        (
            "example (p q : Prop) (a : p) (b : q) : p ∧ q := by\n  constructor\n  · exact id a\n  · exact id b",
            "constructor\n  ",
        ),
        (
            "example (p : Nat → Prop) (h : ∃ n, p n) : ∃ n, p (n + 0) := by obtain ⟨k, hk⟩ := h; exact ⟨k, hk⟩",
            "obtain ⟨k, hk⟩ := h; ",
        ),
        (
            "example (p q : Nat → Prop) (h : ∀ n, p n → q n) : ∀ n, p n → q n := by\n"
            "  intro m hp\n  have k := h m hp\n  exact k",
            "intro m hp\n  ",
        ),
    ],
    ids=["intro", "constructor", "obtain", "two names"],
)
def test_missing_step_is_inserted_and_later_steps_are_preserved(repairer, expected, step):
    assert check_repair(repairer, expected.replace(step, "")) == expected


def test_steps_are_appended_for_unsolved_goals(repairer):
    text = "theorem t (a b : Nat) (h : a < b) : a ≤ b ∧ a ≠ b ∧ 0 < b := by\n  refine ⟨?_, ?_, ?_⟩\n  · omega -- first"
    result = check_repair(repairer, text)
    assert result.startswith(text) and [line[:4] for line in result.split("\n")[3:]] == ["  · ", "  · "]


def test_arm_is_added_for_new_constructor(repairer):
    text = "example (n : Nat) : n = 0 ∨ 0 < n := by\n  cases n with\n  | zero => left; rfl -- base"
    assert check_repair(repairer, text).startswith(text + "\n  | succ => ")


def test_multiple_repairs_preserve_other_steps_and_comments(repairer):
    result = check_repair(
        repairer,
        """\
        theorem first (a b : Nat) (h : a < b) : a * b = b * a ∧ a + 1 ≤ b + 7 ∧ a = a := by
          refine ⟨?_, ?_, ?_⟩
          · exact Nat.comm_mul a b -- one
          · have mine : a < b := h
            -- two
            apply Nat.zero_le /- three -/
            -- four
            exact mine.elim
          · exact Eq.refl a

        theorem sound : 1 = 1 := rfl

        theorem second (a b c : Nat) : a * b + c = c + b * a := by
          rw [Nat.comm_mul a b]
          rw [Nat.comm_add]
        """,
    )
    expected_fragments = [
        "Nat.mul_comm a b -- one",
        "have mine",
        "-- two",
        "/- three -/",
        "-- four",
        "· exact Eq.refl a",
    ]
    assert all(fragment in result for fragment in expected_fragments), result
    assert result.endswith("  rw [Nat.mul_comm a b]\n  rw [Nat.add_comm]\n")


def test_repairs_proof_in_definition_and_proof_with_existing_sorry(repairer, monkeypatch):
    # As on a slow machine, the delay before the search for a counterexample is over before the first repair.
    monkeypatch.setattr("prover.repair.refutation._DELAY_SECONDS", -SEARCH_TIMEOUT)
    result = check_repair(
        repairer,
        """\
        def bounded (n : Nat) : Fin (n + 2) := ⟨n, by exact Nat.le_refl n⟩
        example (a : Nat) : a ≠ a ∧ a < a + 3 := by
          constructor
          · sorry
          · exact Nat.le_refl a
        """,
    )
    assert ":= ⟨n, by " in result and result.count("sorry") == 1


def test_handles_crlf_byte_order_mark_and_multibyte_characters(repairer):
    prefix = "\ufeff-- 🙂\r\ntheorem wide (𝓝 é : Nat) : 𝓝 < é → 𝓝 ≤ é ∧ 0 < é := /- 🙂 -/ by\r\n    intro h\r\n"
    text = prefix + "    constructor -- é\r\nexample (𝓝 é : Nat) : 𝓝 * é = é * 𝓝 := /- 🙂 -/ Nat.comm_mul 𝓝 é"
    repairs = run_repairer(repairer, text)
    result = apply_repairs(text, repairs)
    assert [text[repair.offset :][:2] for repair in repairs] == ["by", "Na"]
    assert result.startswith(prefix + "    constructor -- é\r\n    · ") and result.count("\n") == result.count("\r\n")
    assert run_lean(result.removeprefix("\ufeff")) == ""


def test_later_repair_can_use_repaired_lemma(repairer):
    text = REV.replace("simp_all [rev]", "simp_all [rev, zzz_qqq]")
    text += "example (a b : List Nat) : rev (a ++ b) = rev b ++ rev a := append_rev a b\n"
    assert check_repair(repairer, text).endswith(":= rev_append a b\n")


def test_offset_selects_one_declaration(repairer):
    text = "example : 1 = 1 := Eq.symm_symm\ntheorem fine : 2 = 2 := rfl\ntheorem last : 2 < 3 := by skip\n"

    for word, expected in [("skip", ["last"]), ("fine", []), ("theorem last", ["last"])]:
        assert [repair.declaration for repair in run_repairer(repairer, text, text.index(word))] == expected


def test_errors_in_statements_data_and_syntax_are_not_repaired(tmp_path):
    text = """\
        theorem statement (a : Nat) : Nat.sucz a = a + 1 := by simp
        def data (a : Nat) : Nat := by exact Nat.sucz a
        /-- info: 1 -/
        #guard_msgs in example : 1 = 1 := by exact Eq.rfll
        example : 1 = 1 := by (rfl
        """
    assert get_failure_reasons(tmp_path, text) == ["the error is not in a proof"] * 3 + ["it does not parse"]


def test_repair_adds_no_sorry_axiom_or_section_variable(tmp_path):
    text = """\
        opaque P : Nat → Prop
        theorem p_of_zero : P 0 := sorry
        axiom p_of_one : P 1
        theorem zero : P 0 := p_zero
        example : P 1 := by exact p_one
        variable (h : P 2)
        def two : { n // P n } := ⟨2, by exact hh⟩
        """
    assert get_failure_reasons(tmp_path, text) == ["no repair was found"] * 3


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("theorem t (n : Nat) : n < 2 * n := by omega", ". Counterexample: n = 0"),
        ("example (n : Nat) : n < 2 * n := Nat.zzz_qqq n", ". Counterexample: n = 0"),
        (
            "theorem t (n : Nat) : n * n ≠ 4 := by\n  cases n with\n  | zero => decide\n  | succ k => omega",
            ". Counterexample: n = 2",
        ),
        ("theorem t : ∀ n : Nat, n ≠ 3\n  | 0 => by omega\n  | k + 1 => by omega", ". Counterexample: n = 3"),
        (
            "theorem t (n : Nat) : n ≤ n ∧ n ≠ 3 where\n  left := Nat.le_refl n\n  right := by omega",
            ". Counterexample: n = 3",
        ),
        ("theorem t (n : Nat) : n + 0 ≠ 3 := by\n  rw [Nat.add_zeroo]\n  omega", ". Counterexample: n = 3"),
        ("theorem t : 1 = 2 := by omega", ""),
    ],
    ids=["tactic", "term", "branch", "equations", "structure", "later error", "no variables"],
)
def test_false_statement_ends_repair_with_counterexample(repairer, text, suffix):
    (repair,) = run_repairer(repairer, text + "\n")
    assert (repair.edit, repair.reason) == (None, "the statement is false" + suffix)


def test_false_step_of_true_statement_is_repaired(repairer):
    text = "theorem t (n : Nat) : n < 3 ∨ 2 < n := by\n  left\n  omega\n"
    assert "left\n  omega" not in check_repair(repairer, text)


def test_repair_adds_no_banned_word(repairer, tmp_path):
    text = "example (a b : Nat) : a * b = b * a := by exact Nat.comm_mul a b\n"
    repairs = repair_in_session(tmp_path, text, bannedTactics=["mul_comm"])
    assert (
        repairs[0].edit
        and "mul_comm" not in apply_repairs(text, repairs)
        and "mul_comm" in check_repair(repairer, text)
    )


def test_existing_unproved_dependency_is_allowed(repairer):
    text = (
        "axiom big : 7 ∣ 2 ^ 99 - 1\nexample (a b : Nat) : a * b = b * a → 7 ∣ 2 ^ 99 - 1 := by\n  rw [Nat.comm_mul]\n"
    )
    assert check_repair(repairer, text + "  exact fun _ => big\n").endswith("  exact fun _ => big\n")


def test_configured_prover_is_used(tmp_path):
    text = "example : ∃ n, n * n = 1522756 := by\n  exact ⟨1233, rfl⟩\n"
    (repair,) = repair_in_session(tmp_path, text, prover=f"{PROVERS}:TwoMethods")
    assert repair.message == "replaced `1233` with `1234`"
    assert apply_repairs(text, [repair]) == text.replace("1233", "1234")


def test_skipped_file_is_not_repaired(tmp_path):
    text = "-- lsp-prover: skip-file\nexample (a b : Nat) : a * b = b * a := Nat.comm_mul a b\n"
    (path := tmp_path / "Test.lean").write_text(text)
    process = run_prove(tmp_path, path.name, "--repair", "--write")
    assert process.returncode == 0 and path.read_text() == text, process.stderr


DEPRECATED = """\
def double (n : Nat) := 2 * n
theorem Eq.new_symm {a b : Nat} (h : a = b) : b = a := h.symm
theorem flip_eq {a b : Nat} (h : a = b) : b = a := h.symm
theorem flip_at (a b : Nat) (h : a = b) : b = a := h.symm
section
set_option linter.deprecated false
@[deprecated double (since := "1")] def twice (n : Nat) := double n
@[deprecated double (since := "1")] def thrice (n : Nat) := 3 * n
@[deprecated Eq.new_symm (since := "1")] theorem Eq.old_symm {a b : Nat} (h : a = b) : b = a := h.symm
@[deprecated flip_eq "It moved." (since := "1")] theorem Eq.moved {a b : Nat} (h : a = b) : b = a := h.symm
@[deprecated flip_at (since := "1")] theorem old_flip {a b : Nat} (h : a = b) : b = a := h.symm
@[deprecated "It is gone." (since := "1")] theorem gone : 1 = 1 := rfl
@[deprecated Nat.mul_comm (since := "1")] theorem old_comm (a b : Nat) : a * b = b * a := Nat.mul_comm a b
end
"""


def test_deprecated_names_are_replaced_as_their_attributes_say(repairer):
    symmetry = "example (é b : Nat) (h : é = b) : b = é := "
    cases = [
        (symmetry + "h.old_symm", "old_symm", "new_symm"),
        (symmetry + "Eq.old_symm h.old_symm.old_symm", "old_symm", "new_symm"),
        (symmetry + "by exact (id h).old_symm", "old_symm", "new_symm"),
        (symmetry + "h.moved", "h.moved", "(flip_eq h)"),
        ("theorem t : twice 2 = 4 := by simp [twice]", "twice", "double"),
        ("set_option warningAsError true in\nexample (a : Nat) : a * 2 = 2 * a := old_comm a 2", "old_", "Nat.mul_"),
    ]
    text = DEPRECATED + "".join(f"{line}\n" for line, _, _ in cases)
    repairs = run_repairer(repairer, text := text.replace("\n", "\r\n"))
    expected = DEPRECATED + "".join(f"{line.replace(old, new)}\n" for line, old, new in cases)
    assert apply_repairs(text, repairs) == expected.replace("\n", "\r\n") and run_lean(expected) == ""
    assert repairs[0].reason == "replaced `h.old_symm` with `h.new_symm`"
    assert [repair.edit for repair in run_repairer(repairer, text, repairs[2].offset)] == [repairs[2].edit]


def test_a_deprecation_is_repaired_with_the_errors_beside_it_or_that_it_causes(repairer):
    text = DEPRECATED + "example (a b : Nat) (h : a = b) : b = a := old_flip h\n"
    text += "example (a b c : Nat) : a * b + c = c + b * a := by\n  rw [old_comm a b]\n  rw [Nat.comm_add]\n"
    result = check_repair(repairer, text)
    assert result.endswith("  rw [Nat.mul_comm a b]\n  rw [Nat.add_comm]\n") and run_lean(result) == ""


def test_the_message_names_only_the_deprecated_names_that_stay(repairer):
    text = DEPRECATED + "example (a b : Nat) (h : a = b) : b = a ∧ 1 = 1 := ⟨old_flip h, gone⟩\n"
    (repair,) = run_repairer(repairer, text)
    assert "old_flip" not in apply_repairs(text, [repair]).removeprefix(DEPRECATED)
    assert "`gone` is deprecated" in repair.reason and "`old_flip` is deprecated" not in repair.reason


def test_a_deprecated_name_stays_if_its_replacement_could_change_or_break_something(repairer):
    text = DEPRECATED + "example : 1 = 1 := gone\ndef six := thrice 2\ndef four := twice 2\n"
    text += "set_option linter.deprecated false in\nexample : four = double 2 := by rw [four, twice]\n"
    repairs = run_repairer(repairer, text)
    assert [(repair.status, repair.edit) for repair in repairs] == [("deprecated", None)] * 3
    causes = ["names no replacement", "not definitionally equal", "breaks line 18"]
    assert all(cause in repair.reason for cause, repair in zip(causes, repairs, strict=True)), repairs


@pytest.mark.parametrize(
    ("broken", "old", "new"),
    [
        ("example (a b : Nat) : a * b = b * a := Nat.add_comm a b", "add_comm", "mul_comm"),
        ("example (a b : Nat) (h : a < b) : a ≤ b := by\n  exact Nat.le_of_eq h", "le_of_eq", "le_of_lt"),
        ("example (a b : Nat) : a ≤ max a b := by\n  apply Nat.le_max_right", "max_right", "max_left"),
    ],
    ids=["term", "argument", "apply"],
)
def test_a_type_mismatch_gets_a_similar_lemma_before_automation(repairer, broken, old, new):
    assert check_repair(repairer, broken) == broken.replace(old, new)


#: As in Mathlib, the keyword and the rest are a `group`.
LEMMA = """\
syntax (name := lemma) declModifiers group("lemma " declId declSig declVal) : command
@[macro «lemma»] def expandLemma : Lean.Macro := fun stx =>
  let node := (stx[1].setArg 0 (Lean.mkAtomFrom stx[1][0] "theorem" true)).setKind `Lean.Parser.Command.theorem
  pure ((stx.setArg 1 node).setKind `Lean.Parser.Command.declaration)
"""


def test_a_lemma_macro_is_repaired_and_refuted_as_a_theorem_is(repairer):
    text = LEMMA + "lemma term (a b : Nat) : a * b = b * a := zzz_qqq\n"
    text += "@[simp] lemma step (a b : Nat) (h : a < b) : a ≤ b := by\n  exact Nat.le_from_lt h\n"
    text += "lemma arm : ∀ n : Nat, n < n + 3\n  | 0 => by omega\n  | n + 1 => Nat.le_refl n\n"
    assert "Nat.le_of_lt h" in check_repair(repairer, text)
    (repair,) = run_repairer(
        repairer, LEMMA + "lemma wrong : ∀ n : Nat, n ≠ 3\n  | 0 => by omega\n  | k + 1 => by omega\n"
    )
    assert (repair.declaration, repair.reason) == ("wrong", "the statement is false. Counterexample: n = 3")
