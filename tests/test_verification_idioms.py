"""Monadic code, machine integers, and finite types with instances of their own."""

from dataclasses import replace

import pytest
from test_generators import create_prover

from prover.cancellation import CancellationToken
from prover.generators import cases, joint_cases, machine_integers, methods, programs, terminal_tactics
from prover.proof.action import Action
from tests.proving import assert_provable, open_last_goal, run_lean

CHECKED = """
def half (n : Nat) : Except String Nat := if n % 2 = 0 then .ok (n / 2) else .error "odd"
def quarter (n : Nat) : Except String Nat := do half (← half n)
def reserve : StateT Nat (Except String) Nat := do
  let next ← get
  if next > 100 then throw "full"
  modify (· + 1)
  return next
"""
LEVELS = """
inductive Level | low | medium | high
def Level.le : Level → Level → Bool | .low, _ | _, .high | .medium, .medium => true | _, _ => false
instance : LE Level := ⟨fun a b => a.le b⟩
"""


@pytest.mark.parametrize(
    "statement",
    ["(h : quarter n = .ok m) : n = 4 * m", "(h : reserve.run n = .ok (a, m)) : a < m"],
)
def test_a_monad_is_unfolded_and_unused_lemmas_are_dropped(statement):
    prover = create_prover(methods, cases, terminal_tactics)
    assert "Except.mapError" not in assert_provable(f"{CHECKED}example {statement} := by sorry", prover)


def test_an_own_instance_is_unfolded():
    text = """
        structure Interval where (start stop : Nat)
        instance : Membership Nat Interval := ⟨fun i n => i.start ≤ n ∧ n < i.stop⟩
        example (i : Interval) (h : n ∈ i) : i.start ≤ n := by sorry
    """
    assert "Membership.mem" in assert_provable(text, create_prover(methods))


def test_all_enumerations_are_split_at_once():
    text = LEVELS + "example (a b c : Level) (h : a ≤ b) (k : b ≤ c) : a ≤ c := by sorry"
    assert "cases a <;> cases b <;> cases c" in assert_provable(text, create_prover(joint_cases))


@pytest.mark.parametrize(
    "statement",
    [
        "(x : UInt8) : (x >>> 4) * 16 + (x &&& 15) = x",
        "(x : UInt32) (h : x < 1000) : x >>> 3 < 125",
        "(x : UInt64) : (x &&& 15).toNat < 16",
        "(x : BitVec 8) : (x &&& 15#8) ||| ((x >>> 4) <<< 4) = x",
    ],
)
def test_machine_integers(statement):
    prover = create_prover(machine_integers, terminal_tactics)
    assert_provable(f"example {statement} := by sorry", prover)


def test_a_bitwise_function_is_restated_with_its_notation():
    text = """
        def toggle (x key : UInt8) := (x.xor key).xor key
        def IsSame (x result : UInt8) := result = x
        example (x key : UInt8) : IsSame x (toggle x key) := by sorry
    """
    assert "^^^" in assert_provable(text, create_prover(programs, machine_integers, terminal_tactics))


def get_actions_after_unfolding(statement):
    """The texts of the actions for an unfolded specification, by rule."""
    with open_last_goal(f"example {statement} := by sorry") as context:
        (expansion,) = programs.generate_actions(replace(context, history=(Action("programs.unfold", "simp only"),)))
        return {action.rule: action.text for action in expansion.expand(CancellationToken())}


def test_a_variable_of_the_result_is_tried_as_a_witness():
    actions = get_actions_after_unfolding("(a : Array Int) (n unused : Nat) : ∃ k : Nat, a[n]! = a[k]!")
    assert actions["programs.witness"] == "refine ⟨n, ?_⟩"


def test_the_case_of_a_wildcard_pattern_splits_options():
    statement = "(a b : Option Nat) (h : ∀ x y, a = some x → b = some y → False) : a = none ∨ b = none"
    tactic = get_actions_after_unfolding(statement)["programs.grind"]
    assert tactic == "grind [cases Option]"
    assert run_lean(f"example {statement} := by {tactic}") == ""
