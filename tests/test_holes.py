"""Holes in every syntactic position, and their tracking across edits."""

import gc
import weakref

import pytest

from prover.cancellation import CancellationToken
from tests.lsp.provers import BudgetedProver
from tests.proving import assert_provable, get_filled_text, load_file, open_solver, run_lean, search_holes

POSITIONS = {
    "terms": """
        example (a : Nat) : a ≤ a + 1 ∧ 0 < a + 1 := ⟨sorry, sorry⟩
        example (a : Nat) : a ≤ a + 2 := Nat.le_trans (m := a + 1) sorry sorry
        example (a : Nat) : a + 0 = a := show a + 0 = a from sorry
        example : ∀ a : Nat, a < a + 3 := fun _ => sorry
        example (a : Nat) : a + 1 = 1 + a := (sorry : 1 + a = a + 1).symm
    """,
    "implicit arguments": """
        example : ∀ {p q : Prop}, p ∧ q → q ∧ p := sorry
        def size : List α → Nat | [] => 0 | _ :: t => size t + 1
        example [Inhabited α] : ∀ {l : List α} [BEq α], size l = l.length := by exact sorry
        example : ∀ {l : List α}, size l = l.length := fun {_} => sorry
    """,
    "instance fields": """
        class Bounded (α : Type) where
          size : α → Nat
          small : ∀ a, size a < 2
        instance : Bounded Bool where
          size b := if b then 1 else 0
          small := sorry
        instance : Bounded Unit := { size := fun _ => 0, small := by sorry }
    """,
    "where and mutual": """
        theorem outer (n : Nat) : n + 0 = n := inner n
        where inner (k : Nat) : k + 0 = k := by sorry
        mutual
        def ping : Nat → Fin 2
          | 0 => ⟨0, sorry⟩
          | n + 1 => pong n
        def pong : Nat → Fin 2
          | 0 => ⟨1, by sorry⟩
          | n + 1 => ping n
        end
        def count (n : Nat) : Nat :=
          let rec go (i : Nat) (h : i ≤ n) : Nat := if k : i < n then go (i + 1) sorry else i
          go 0 sorry
    """,
    "do blocks": """
        def first (a : Array Nat) : IO Nat := do
          let mut total := 0
          if h : 1 < a.size then
            total := total + a[0]'sorry
            have : 0 < a.size := by sorry
          for h : i in List.range a.size do
            total := total + a[i]'(by sorry)
          return total
    """,
    "arguments of tactics": """
        example (a b : Nat) (h : b ≤ a) : a - b + b = a := by rw [Nat.sub_add_cancel sorry]
        example (a : Nat) : ∃ b, a < b := by exact ⟨a + 1, sorry⟩
        example (a : Nat) : a ≤ a + 1 ∧ True := by
          refine ⟨sorry, ?_⟩
          trivial
        example (a : Nat) (f : 0 < a + 1 → a = 3) : a = 3 := by simp [f (by sorry)]
        example (a : Nat) : a ≤ a * 2 := by
          have step : a ≤ a + a := sorry
          omega
    """,
    "several goals for one sorry": """
        def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2
        example (n : Nat) : twice n = 2 * n ∧ [n].length = 1 := by
          constructor
          all_goals sorry
        example (b : Bool) : (b || !b) = true := by cases b <;> sorry
        example (n : Nat) : n = 0 ∨ 0 < n := by
          cases n with
          | zero | succ => sorry
    """,
    "repeat": """
        example (a : Nat) : a ≤ a ∧ 0 ≤ a := by
          constructor
          repeat sorry
        def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2
        example (n : Nat) : twice n = 2 * n ∧ twice n = n + n := by
          constructor
          repeat sorry
    """,
    "one line": """
        def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2
        example : 1 < 2 ∧ (∀ n, twice n = 2 * n) ∧ ∀ n, n ≤ twice n := ⟨sorry, sorry, sorry⟩
        example : 1 < 2 ∧ ∀ n, n + 0 = n := ⟨sorry, by intro n
                                                       rfl⟩
    """,
    "interpolated strings": """
        def quote := s!"{'"'}"
        def first (xs : Array Nat) (h : 1 < xs.size) := s!"first = {xs[0]'sorry}"
    """,
    "one of several goals": """
        def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2
        example (n : Nat) (p : Prop) (h : p) : twice n = n + n ∧ p := by
          constructor
          sorry
          exact h
    """,
    "termination, calc and admit": """
        def log (n : Nat) : Nat := if h : n < 2 then 0 else log (n / 2) + 1
        decreasing_by all_goals sorry
        example (a b : Nat) : a + b ≤ b + a + 1 :=
          calc a + b = b + a := sorry
            _ ≤ _ := by admit
    """,
    "scopes": """
        universe u
        namespace Deep
        variable {α : Type u} [DecidableEq α] (l : List α)
        private def both := l ++ l
        scoped notation "#" x:max => List.length x
        omit [DecidableEq α] in
        theorem length_both : #(both l) = #l + #l := sorry
        set_option autoImplicit false in
        example (x : α) : x ∈ both (x :: l) := by sorry
        end Deep
    """,
    "hidden names": """
        def size : List Nat → Nat | [] => 0 | _ :: t => size t + 1
        example : ∀ l : List Nat, ∀ _ : Nat, size l = l.length := by
          intros
          sorry
        example (l : List Nat) (h : l ≠ []) : size l = l.length := by
          have l := 3
          sorry
    """,
    "a module": """
        module
        public import Std.Data.HashSet
        public theorem inserted (s : Std.HashSet Nat) (k : Nat) : k ∈ s.insert k := by sorry
    """,
}


@pytest.mark.parametrize("position", POSITIONS)
def test_is_filled(position):
    assert_provable(POSITIONS[position])


def test_holes_beside_errors_are_filled():
    text = """
        def broken : Nat := "text"
        theorem (
        example (a : Nat) : a = a + 1 ∧ a ≤ a := by
          constructor
          · exact unknown
          · sorry
    """
    with open_solver(text) as file:
        search_holes(file)
        result = get_filled_text(file)
        assert "sorry" not in result
        assert run_lean(result).count(": error") == run_lean(file.source.text).count(": error")


def test_only_proofs_are_holes():
    text = """
        -- sorry
        /- nested /- sorry -/ sorry -/
        def note := "sorry"
        def data : Nat := sorry
        def tactic : List Nat := by sorry
        macro "later" : tactic => `(tactic| sorry)
        /-- warning: declaration uses `sorry` -/
        #guard_msgs in
        example : 1 = 1 := sorry
        def sorry' := 1
        example : 1 = 1 := by rfl; sorry
        example : 2 = 2 := sorry
    """
    with open_solver(text) as file:
        load_file(file)
        assert [job.hole.kind for job in file.jobs] == ["data", "data", "unreached", "term"]


def test_an_edit_elaborates_only_from_the_changed_command():
    with open_solver("example : 1 = 1 := sorry\n\nexample : 2 = 2 := sorry\n") as file:
        first, second = search_holes(file)
        file.update_text(file.source.text.replace("2 = 2", "3 = 3"))
        assert first.is_valid and not second.is_valid
        load_file(file)
        assert file.jobs[0] is first
        assert file.jobs[1].hole.goals[0].text == "⊢ 3 = 3"
        assert not file.jobs[1].suggestions


def test_a_proof_below_an_edit_is_checked_again_and_not_searched():
    with open_solver("def k := 2\nexample : k = 2 := sorry\n") as file:
        (before,) = search_holes(file)
        file.update_text("-- above\n" + file.source.text)
        (after,) = search_holes(file)
        assert after.is_proved and after.tactic_count == before.tactic_count
        assert run_lean(get_filled_text(file)) == ""
        file.update_text(file.source.text.replace("k := 2", "k := 3"))
        assert not search_holes(file)[0].suggestions


def test_a_proof_outlives_a_transient_error_but_old_texts_do_not():
    text = "example (a : Nat) : a < a + 1 := sorry\n"
    with open_solver(text) as file:
        search_holes(file)
        first = weakref.ref(file.source)
        for typed in ("/- " + text, text):
            file.update_text(typed)
            load_file(file)
        assert file.jobs[0].stage == "check" and search_holes(file)[0].is_proved
        gc.collect()
        assert first() is None


def test_a_counterexample_is_withdrawn_when_only_indentation_changes():
    text = "def f (b : Bool) : Nat := Id.run do\n  let mut n := 0\n  if b then\n    n := 5\n    n := 1\n  return n\n"
    with open_solver(text + "example : f false = 1 := sorry\n") as file:
        assert search_holes(file)[0].counterexample
        file.update_text(file.source.text.replace("    n := 1", "  n := 1"))
        assert search_holes(file)[0].is_proved and not file.jobs[0].counterexample


def test_an_exhausted_hole_is_not_searched_until_its_premises_change():
    with open_solver("opaque p : Prop\nexample : p := sorry\n") as file:
        search_holes(file, BudgetedProver(500))
        file.update_text("-- a comment\n" + file.source.text)
        load_file(file)
        assert file.jobs[0].stage == "done"
        file.update_text(file.source.text.replace("example", "theorem t : True := trivial\nexample"))
        load_file(file)
        assert file.jobs[0].stage == "search"


def test_the_lemmas_of_a_file_follow_its_edits():
    text = "theorem base : 1 < 2 := sorry\ntheorem derived : 1 < 2 := base\nexample : 1 < 3 := sorry\n"
    with open_solver(text, defers_proofs=False) as file:

        def get_lemmas():
            load_file(file)
            reply = file.buffer.lean.get_file_lemmas(file.jobs[-1].hole.goals[0], CancellationToken())
            return [lemma[0] for lemma in reply.lemmas], reply.unproved

        assert get_lemmas() == get_lemmas() == (["base", "derived"], {"base", "derived"})
        file.update_text("theorem top : 0 < 1 := by decide\n" + text.replace("sorry", "by decide", 1))
        assert get_lemmas() == (["top", "base", "derived"], set())
