"""Invariants for the loops of `do` blocks, with our own rules and with `mvcgen`."""

import pytest
from test_programs import fill_with_generator

from prover.cancellation import CancellationToken
from prover.generators import loops
from prover.lean.program_queries import infer_do_invariant
from tests.proving import load_file, open_solver

PROGRAMS = """\
def hasZero (l : List Nat) : Bool := Id.run do
  for x in l do
    if x = 0 then return true
  return false
example (l : List Nat) : hasZero l ↔ 0 ∈ l := by
  sorry

def double (n : Nat) : Nat := Id.run do
  let mut i := 0
  let mut total := 0
  while i < n do
    i := i + 1
    total := total + 2
  return total
example (n : Nat) : double n = 2 * n := by
  sorry
"""
NESTED = """
def multiply (m n : Nat) : Nat := Id.run do
  let mut total := 0
  for _ in [0:m] do
    for j in List.range n do
      if n ≤ j then break
      total := total + 1
  return total
example (m n : Nat) : multiply m n = m * n := by
  sorry
"""
LOOPS = """\
example (l : List Nat) :
    (forIn (m := Id) l 0 fun x n => pure (if x = 0 then .done n else .yield (n + 1))).run ≤ l.length := sorry
example (l : List Nat) :
    (forIn (m := Id) l 0 fun x n => pure (if x = 0 then .done n else .yield (n + 1))).run = l.length := sorry
example (n : Nat) :
    (forIn (m := Id) Lean.Loop.mk n fun _ i => pure (if i = 0 then .done i else .yield (i - 1))).run = 0 := sorry
example (n : Nat) :
    (forIn (m := Id) Lean.Loop.mk n fun _ i => pure (if i = 0 then .done i else .yield (i + 1))).run = 0 := sorry
"""


@pytest.fixture(scope="module")
def invariants():
    with open_solver(LOOPS) as file:
        load_file(file)
        goals = [job.hole.goals[0] for job in file.jobs]
        return [infer_do_invariant(file.buffer.lean, goal, goal, [""], CancellationToken()) for goal in goals]


def test_early_exits_while_loops_and_nested_loops_are_proved_without_imports():
    filled = fill_with_generator(PROGRAMS + NESTED, loops)
    assert "refine list_rule" in filled and filled.count("refine range_rule") == 2
    assert "refine while_rule (fun (i, total) =>" in filled


def test_mvcgen_is_used_where_it_is_imported():
    assert fill_with_generator(f"import Std.Tactic.Do\n{PROGRAMS}", loops, "loops.rule").count("mvcgen invariants") == 2


def test_a_loop_with_a_break_gets_an_invariant_only_for_a_true_goal(invariants):
    assert invariants[0].has_exit and "pre.length" in invariants[0].invariant
    assert invariants[1] is None


def test_a_while_loop_gets_an_invariant_only_if_it_terminates(invariants):
    assert invariants[2].measure == invariants[2].variables[0]
    assert invariants[3] is None
