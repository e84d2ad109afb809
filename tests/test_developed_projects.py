"""Holes in a project that already has lemmas, where a conjecture would take the budget from simpler steps."""

from dataclasses import replace

import pytest
from test_generators import REV, create_prover

from prover.cancellation import CancellationToken
from prover.generators import (
    cached_proofs,
    cases,
    conjectures,
    definitions,
    evaluation,
    induction,
    joint_cases,
    recursion,
    reuse,
    terminal_tactics,
)
from prover.premises.ranking import Premise
from prover.proof.action import Action
from prover.scoring.scorer import get_scorer
from tests.proving import assert_provable, load_file, open_last_goal, open_solver

COUNT_UP = "def up (n i acc : Nat) : Nat := if i < n then up n (i + 1) (acc + i) else acc\n"


def get_conjecture_weights(text):
    with open_last_goal(text) as context:
        proposals = conjectures.generate_actions(context)
        return {proposal.rule: get_scorer().score(proposal).probability for proposal in proposals}


def test_finished_lemmas_about_a_function_lower_the_weight_of_conjectures():
    lemmas = "".join(f"theorem rev_{n} : rev [{n}] = [{n}] := by PROOF\n" for n in range(8))
    goal = "example (l : List Nat) : rev (rev l) = l := by sorry"
    finished, unfinished = (get_conjecture_weights(REV + lemmas.replace("PROOF", p) + goal) for p in ("rfl", "sorry"))
    assert unfinished == get_conjecture_weights(REV + goal)
    assert "conjectures.main_induction" in unfinished
    assert finished == pytest.approx({rule: weight / 8 for rule, weight in unfinished.items()})


def test_a_case_of_an_induction_starts_no_planned_induction():
    text = (
        "example (l : List Nat) : rev (rev l) = l := by\n  induction l with\n  | nil => rfl\n  | cons x l ih => sorry"
    )
    assert "conjectures.main_induction" not in get_conjecture_weights(REV + text)


def test_an_invariant_for_an_ordinary_goal_has_a_lower_weight():
    with open_last_goal(REV + "example (l : List Nat) : onto l [] = rev l := by sorry") as context:
        (expansion,) = (p for p in conjectures.generate_actions(context) if p.rule == "conjectures.expand_invariant")
        (action,) = expansion.expand(CancellationToken())
    assert get_scorer().get_multiplier(action.features) == pytest.approx(0.1)


def test_the_containers_of_the_standard_library_stay_folded():
    text = """
        import Std.Data.HashSet
        def distinct (l : List Nat) := (l.foldl (·.insert ·) (∅ : Std.HashSet Nat)).toList
        example (l : List Nat) : (distinct l).Nodup := by sorry
    """
    with open_last_goal(text) as context:
        assert [definition.name for definition in context.own_definitions] == ["distinct"]


@pytest.mark.parametrize(
    "text",
    [
        COUNT_UP + "example : up 10 0 0 = 45 := by sorry",
        "def small (n : Nat) := n * n < 90000\ninstance : DecidablePred small := fun _ => Nat.decLt ..\n"
        "example : ∀ n < 300, small n := by sorry",
    ],
)
def test_a_program_is_evaluated_on_given_values(text):
    assert_provable(text, create_prover(evaluation))


def test_the_argument_that_blocks_a_match_is_split():
    text = """
        def nth : List Nat → Nat → Option Nat | [], _ => none | x :: _, 0 => x | _ :: l, i + 1 => nth l i
        example (l : List Nat) (i j k : Nat) (h : nth (j :: l) i = nth l k) : j < k := by sorry
    """
    with open_last_goal(text) as context:
        assert [a.text for a in cases.generate_actions(context) if a.rule == "cases.blocking"] == ["cases i"]


def test_a_blocked_function_of_the_library_is_unfolded_in_each_case():
    text = "example (a : Nat) (l m : List Nat) (h : (a :: l).isPrefixOf? m = some r) : m ≠ [] := by sorry"
    assert "cases m <;> simp_all [List.isPrefixOf?]" in assert_provable(text, create_prover(cases))


def test_a_case_of_any_induction_gets_simp_and_grind():
    text = REV + "example (l : List Nat) : (rev l).length = l.length := by sorry"
    with open_last_goal(text) as context:
        case = replace(context, history=(Action("induction.variable", "induction", "l"),))
        (expansion,) = (p for p in conjectures.generate_actions(case) if p.rule == "conjectures.expand_unplanned")
        assert next(iter(expansion.expand(CancellationToken()))).text == "simp_all [rev] <;> grind"


def test_a_fact_about_one_more_unit_of_fuel_extends_to_any_larger_fuel():
    text = """
        @[irreducible] def run (n : Nat) : Nat → Option Nat
          | 0 => none
          | f + 1 => if n = 0 then some 0 else run (n / 2) f
        example (step : ∀ f, run n f = some r → run n (f + 1) = some r) (le : f ≤ g) (h : run n f = some r) :
            run n g = some r := by sorry
    """
    with open_last_goal(text) as context:
        assert [a.text for a in induction.generate_actions(context) if a.rule == "induction.bound"] == ["induction le"]
    assert_provable(text)


def test_a_theorem_with_a_termination_hint_is_applied_to_the_recursive_call():
    text = """
theorem le_up (n i acc low : Nat) (h : low ≤ acc) : low ≤ up n i acc := by
  unfold up
  split
  · sorry
  · exact h
termination_by n - i
"""
    assert "le_up" in assert_provable(COUNT_UP + text, create_prover(terminal_tactics, definitions, recursion))[-90:]


def get_reused_tactics(text):
    with open_last_goal(text) as context:
        proposals = next(reuse.generate_actions(context)).expand(CancellationToken())
    return [proposal.text for proposal in proposals if isinstance(proposal, Action)]


def test_a_reused_step_calls_the_theorem_only_after_a_case_split():
    text = """
theorem length_rev (l : List Nat) : (rev l).length = l.length := by
  cases l <;> simp [rev, length_rev]
theorem sum_rev (l : List Nat) : (rev l).sum = l.sum := by sorry
"""
    assert {tactic for tactic in get_reused_tactics(REV + text) if "sum_rev" in tactic} == {
        "cases l <;> simp [rev, sum_rev]"
    }


def test_a_reused_proof_may_cite_a_theorem_with_the_same_last_name():
    text = """
        opaque Fits : Nat → Prop
        def Some (n : Nat) := ∃ k, Fits (n + k)
        axiom Fits.down {n} : Fits n → Fits (n / 2)
        theorem Some.half (h : Fits n) : Some (n / 2) := ⟨0, h.down⟩
        theorem Some.down (h : Fits n) : Some (n / 2) := sorry
    """
    assert "exact ⟨0, h.down⟩" in get_reused_tactics(text)


@pytest.mark.parametrize(
    "name, module, is_linear",
    [
        ("Nat.le_trans", "Init.Prelude", True),
        ("Int.add_le_add_left", "Init.Data.Int.Order", True),
        ("Nat.mul_le_mul", "Init.Data.Nat.Basic", False),
        ("Nat.le_step", "", False),
        ("Nat.le_self", "Project", False),
    ],
)
def test_lemmas_of_linear_arithmetic_are_recognized(name, module, is_linear):
    assert Premise(name, module).is_linear == is_linear


def test_names_that_are_keywords_are_escaped():
    text = """
        inductive Stmt | skip | «if» (a b : Stmt) | «while» (a : Stmt)
        namespace Stmt
        def «prefix» : Stmt → Nat | .skip => 1 | .if a b => a.prefix + b.prefix | .while a => a.prefix + 1
        def «from» : Stmt → Stmt | .skip => .skip | .if a b => .if b.from a.from | .while a => .while a.from
        example («at» : Stmt) : «at».from.prefix = «at».prefix := by sorry
    """
    with open_last_goal(text) as context:
        assert {definition.name for definition in context.own_definitions} == {"«from»", "«prefix»"}
        (variable,) = context.facts.variables
        assert (variable.name, list(variable.constructors)) == ("«at»", ["skip", "«if»", "«while»"])
    assert_provable(text)


def test_a_library_function_with_few_lemmas_is_unfolded():
    text = "example (l : List Nat) : Nat.repeat f (n + 1) l.reverse = f (Nat.repeat f n l.reverse) := by sorry"
    with open_last_goal(text) as context:
        (expansion,) = (p for p in definitions.generate_actions(context) if p.rule == "definitions.expand_rare")
        assert [a.text for a in expansion.expand(CancellationToken())] == [
            "simp_all [Nat.repeat]",
            "grind [Nat.repeat]",
        ]


def test_a_recursive_call_keeps_the_type_parameters_of_its_theorem():
    text = """
theorem length_mapped {α β : Type} (f : α → β) : ∀ l : List α, (l.map f).length = l.length
  | [] => rfl
  | x :: l => by sorry
"""
    with open_last_goal(text) as context:
        (action,) = next(recursion.generate_actions(context)).expand(CancellationToken())
    assert action.text == "have ih := fun x1 => @length_mapped α β x1 l"


def test_a_case_of_an_induction_makes_no_recursive_call():
    text = """
theorem length_rev (l : List Nat) : (rev l).length = l.length := by
  induction l with
  | nil => rfl
  | cons x l ih => sorry
termination_by l
"""
    with open_last_goal(REV + text) as context:
        assert [proposal.rule for proposal in recursion.generate_actions(context)] == ["recursion.expand"]


def test_joint_cases_see_through_a_do_block():
    text = """
        def plus (a b : Option Nat) : Option Nat := Id.run do
          let some x := a | none
          let some y := b | none
          some (x + y)
        example (a b : Option Nat) : (plus a b).isSome = (plus b a).isSome := by sorry
    """
    assert "Id.run" in assert_provable(text, create_prover(joint_cases))


def test_a_tactic_that_closes_one_goal_of_a_hole_is_proposed_for_the_others():
    text = REV + "example (n : Nat) : rev [n] = [n] ∧ rev [n, 0] = [0, n] := by constructor <;> sorry"
    with open_solver(text) as file:
        load_file(file)
        context, (first, second) = file.create_context(file.jobs[0]), file.jobs[0].hole.goals
        token, prover = CancellationToken(), create_prover(definitions)
        expected = prover.search_hole(first, context).find_next_proof(token)
        proof = create_prover(cached_proofs).search_hole(second, context).find_next_proof(token)
    assert proof.action.text == expected.action.text
