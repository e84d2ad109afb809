"""Chains of applications and rewrites, found with no other generator."""

import pytest
from test_generators import create_prover, get_last_proof

from prover.generators import compositions
from tests.proving import assert_filled, assert_provable

OPERATION = """
opaque op : Nat → Nat → Nat
opaque Good : Nat → Prop
class Laws : Prop where
  assoc (a b c) : op (op a b) c = op a (op b c)
  comm (a b) : op a b = op b a
theorem op_assoc [Laws] (a b c) : op (op a b) c = op a (op b c) := Laws.assoc a b c
theorem op_comm [Laws] (a b) : op a b = op b a := Laws.comm a b
"""
GOALS = {
    "an introduction behind a definition": """
        def Mono (f : Nat → Nat) := ∀ ⦃a b⦄, a ≤ b → f a ≤ f b
        example {f g} (hf : Mono f) (hg : Mono g) : Mono fun x => f (g x) := by sorry
    """,
    "an implicit binder": """
        example {p q : Nat → Prop} (h : (∀ {n}, p n → q n) → False) (k : ∀ n, p n → q n ∧ True) : False := by sorry
    """,
    "projections and a witness": """
        example {p q : Nat → Prop} {n} (h : ∀ m, p m ↔ q (m * m) ∧ p 0) (k : p n) : ∃ m, q m ∧ p 0 := by sorry
    """,
    "an existential premise": "example {p q : Nat → Prop} (h : ∀ n, p n → q n) : (∃ n, p n) → ∃ n, q n := by sorry",
    "a field of a variable": """
        structure Sized (p : Nat → Prop) where (size : Nat) (valid : p size)
        example {p q : Nat → Prop} (s : Sized p) (h : ∀ n, p n → q n) : q s.size := by sorry
    """,
    "rewrites in both directions": OPERATION + "example [Laws] (a b c) : op a (op b c) = op b (op a c) := by sorry",
    "a rewrite of the second instance": OPERATION
    + "example [Laws] (a b c) (h : Good (op (op b a) c)) : Good (op (op a b) c) := by sorry",
    "a premise for omega": "example {p : Nat → Prop} (h : ∀ n, 2 < n + 3 → p n) (n) : p n ∨ False := by sorry",
}


@pytest.mark.parametrize("text", GOALS.values(), ids=GOALS)
def test_goal_is_proved(text):
    assert_provable(text, create_prover(compositions))


def test_two_lemmas_are_composed():
    text = """
        def P (n : Nat) : Prop := n % 2 = 0
        def Q (n : Nat) : Prop := n % 2 = 1
        def R (n : Nat) : Prop := n % 4 = 2
        theorem P.toQ {n} (h : P n) : Q (n + 1) := by grind [P, Q]
        theorem Q.toR {n} (h : Q n) : R (2 * n) := by grind [Q, R]
        example {n} (h : P n) : R (2 * (n + 1)) := by sorry
    """
    assert get_last_proof(assert_filled(text, create_prover(compositions))) == "exact Q.toR (P.toQ h)"
