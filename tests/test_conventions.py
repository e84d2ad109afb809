"""Mathlib's conventions, with small stand-ins for its commands and linters."""

import pytest
from test_generators import TWIN, TWINS, create_prover, get_last_proof
from test_repair import LEMMA

from prover.generators import idioms, reuse, terminal_tactics, terms
from prover.proof.action import Action
from prover.scoring.scorer import get_scorer
from prover.script.review import get_review_penalty
from tests.proving import assert_filled, load_file, open_solver


def test_the_proof_of_a_lemma_is_reused():
    text = LEMMA + (TWINS + TWIN).replace("theorem", "lemma")
    assert "twos" in get_last_proof(assert_filled(text, create_prover(reuse)))


def test_editing_the_proof_of_a_lemma_keeps_the_environment_of_later_holes():
    text = LEMMA + "lemma a : 1 = 1 := by rfl\nexample : False := sorry"
    hashes = []
    with open_solver("") as file:
        for version in (text, text.replace("by rfl", "by omega"), text.replace("1 = 1", "2 = 2")):
            file.update_text(version)
            load_file(file)
            hashes.append(file.jobs[0].hole.environment_hash)
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_proof_gets_a_bullet_where_a_linter_asks_for_one():
    text = """
        import Lean.Elab.Command
        import Lean.Server.InfoUtils
        open Lean Elab Command
        run_cmd addLinter { run := fun _ => do
          for tree in ← getInfoTrees do
            for stx in tree.foldInfo (init := []) fun
                | _, .ofTacticInfo info, found =>
                  if info.stx.isOfKind ``Parser.Tactic.omega && info.goalsBefore.length > 1 then [info.stx] else found
                | _, _, found => found do
              logWarningAt stx "focus on one goal" }
        example (a : Nat) : a < a + 1 ∧ a < a + 2 := by
          constructor
          sorry
          sorry
    """
    prover = create_prover()
    prover.generators = [lambda _: [Action("terminal_tactics.omega", "omega")]]
    assert assert_filled(text, prover, banned_tactics=["simp", "simp_all"]).endswith("  · omega\n  omega\n")


def test_a_named_lemma_is_preferred_to_automation_only_with_mathlib():
    text = """
        @[irreducible] def f (n : Nat) := n
        theorem f_le (n : Nat) : f n ≤ n := by simp [f]
        grind_pattern f_le => f n
        example (n : Nat) : f n ≤ n := by sorry
    """
    mathlib = '        macro "linarith" : tactic => `(tactic| fail)'
    prover = create_prover(terminal_tactics, terms)
    assert get_last_proof(assert_filled(text, prover)) == "grind"
    assert "f_le" in get_last_proof(assert_filled(mathlib + text, prover))


def test_the_operations_of_the_files_own_instances_are_unfolded():
    text = """
        structure V where x : Int
        instance : Add V := ⟨fun u v => ⟨u.x + v.x⟩⟩
        example (u v : V) : (u + v).x = (v + u).x := by sorry
    """
    assert "change u.x + v.x = v.x + u.x" in assert_filled(
        text, create_prover(terminal_tactics, idioms), banned_tactics=["exact?", "cbv"]
    )


def test_a_tactic_of_mathlib_is_tried_where_it_is_in_scope():
    text = """
        macro "fun_prop" : tactic => `(tactic| exact True.intro)
        def Continuous (_ : Nat → Nat) : Prop := True
        example : Continuous id := by sorry
    """
    assert get_last_proof(assert_filled(text, create_prover(idioms), finds_shorter_proofs=False)) == "fun_prop"


@pytest.mark.parametrize(
    "better, worse",
    [
        (["positivity"], ["grind"]),
        (["cases h <;> simp"], ["cases h <;> aesop"]),
        (["· simp_all", "· rfl"], ["· simp_all", "  rfl"]),
        (["simp_all only [h]", "rfl"], ["simp_all [h]", "rfl"]),
    ],
)
def test_the_review_penalty(better, worse):
    assert get_review_penalty(better) < get_review_penalty(worse)


def test_a_new_generator_needs_no_weights():
    scored = get_scorer().score(Action("new.rule", "omega", features={"new_feature": 2}))
    assert scored.probability > 0 and scored.cost > 0
