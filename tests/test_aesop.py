"""Aesop as a tactic that the file has. It needs Aesop's and Batteries' compiled files on LEAN_PATH."""

import pytest

from tests.proving import assert_filled, run_lean

pytestmark = pytest.mark.skipif("error" in run_lean("import Aesop"), reason="Aesop is not on LEAN_PATH")


def test_aesop_closes_a_goal_with_the_projects_own_rules():
    text = """
        import Aesop
        @[irreducible] def secret : Prop := True
        @[aesop safe tactic] def reveal : Lean.Elab.Tactic.TacticM Unit := do
          Lean.Elab.Tactic.evalTactic (← `(tactic| (unfold secret; trivial)))
        example (p : Prop) (h : p) : p ∧ secret := by sorry
    """
    assert assert_filled(text, banned_tactics=["secret", "with_unfolding_all", "cbv"]).endswith(":= by aesop\n")
