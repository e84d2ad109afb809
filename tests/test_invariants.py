"""The kinds of loop invariant that are inferred, and the tactics for their obligations."""

import pytest
from test_programs import fill_with_generator, get_invariant

from prover.cancellation import CancellationToken
from prover.generators import conjectures
from prover.lean.program_queries import find_conjectures
from tests.proving import load_file, open_solver

#: For each kind, a program with its specification, and a part of a clause that its invariant needs.
PROGRAMS = {
    "shifted_index": (
        """def shift (b : Array Nat) (i : Nat) (r : Array Nat) : Array Nat :=
  if i < b.size + 2 then shift b (i + 1) (r.push b[i - 2]!) else r
example (b : Array Nat) : ∀ k < b.size, (shift b 0 #[])[k + 2]! = b[k]! := sorry""",
        "r[k + 2]! = b[k]!",
    ),
    "descending_index": (
        """def lacksZero (a : Array Nat) : Nat → Bool | 0 => true | i + 1 => if a[i]! = 0 then false else lacksZero a i
example (a : Array Nat) : lacksZero a a.size ↔ 0 ∉ a := sorry""",
        "s ≤ k",
    ),
    "maximum_or_initial_value": (
        """def largest (a : Array Nat) (i m : Nat) : Nat := if i < a.size then largest a (i + 1) (max m a[i]!) else m
example (a : Array Nat) (h : 0 < a.size) : largest a 0 0 ∈ a := sorry""",
        "m = 0 ∨ ∃",
    ),
    "equal_sizes": (
        """def copy (a : Array Nat) (i : Nat) (r : Array Nat) : Array Nat :=
  if i < a.size then copy a (i + 1) (r.set! i a[i]!) else r
example (a b : Array Nat) (h : a.size = b.size) : ∀ k < a.size, (copy a 0 b)[k]! = a[k]! := sorry""",
        "k < i → r[k]! = a[k]!",
    ),
    "tuple_state": (
        """def divide (l : List Nat) : List Nat × List Nat :=
  l.foldl (fun r x => if x < 2 then (x :: r.1, r.2) else (r.1, x :: r.2)) ([], [])
example (l : List Nat) : (∀ x ∈ (divide l).1, x < 2) ∧ ((divide l).1 ++ (divide l).2).Perm l := sorry""",
        "x ∈ acc.fst → x < 2",
    ),
    "property_of_the_prefix": (
        """def repeats (seen : List Nat) : List Nat → Bool
  | [] => false | x :: xs => if x ∈ seen then true else repeats (x :: seen) xs
example (l : List Nat) : repeats [] l = false ↔ l.Nodup := sorry""",
        "List.Pairwise (fun x1 x2 => x1 ≠ x2) pre",
    ),
}
OBLIGATION = """
def ins (x : Nat) : List Nat → List Nat | [] => [x] | y :: ys => if x ≤ y then x :: y :: ys else y :: ins x ys
example (x : Nat) (l pre : List Nat) (h : l.Pairwise (· ≤ ·)) (h1 : pre.Perm l) : (ins x l).Pairwise (· ≤ ·) := sorry
"""
PROVABLE = """\
def position (i : Nat) : List Nat → Nat | [] => i | x :: xs => if x = 0 then i else position (i + 1) xs
example (l : List Nat) : position 0 l ≤ l.length := by sorry

def double : List Nat → List Nat | [] => [] | x :: xs => 2 * x :: double xs
example (l : List Nat) : ∀ i < l.length, (double l)[i]! = 2 * l[i]! := by sorry
"""


@pytest.fixture(scope="module")
def loaded():
    with open_solver("\n".join(program for program, _ in PROGRAMS.values()) + OBLIGATION) as file:
        load_file(file)
        yield file


@pytest.mark.parametrize("kind", PROGRAMS)
def test_an_invariant_has_the_clause_that_its_proof_needs(loaded, kind):
    invariant = get_invariant(loaded, list(PROGRAMS).index(kind))
    assert PROGRAMS[kind][1] in invariant.statement.binders


def test_only_an_obligation_is_restated_without_its_unneeded_hypotheses(loaded):
    def find_restatements(is_obligation):
        root, goal = (loaded.jobs[index].hole.goals[0] for index in (0, -1))
        found = find_conjectures(loaded.buffer.lean, goal, root, [""], CancellationToken(), is_obligation=is_obligation)
        return [each.statement.binders for each in found if "Pairwise" in each.statement.binders]

    assert not find_restatements(False)
    assert ["Perm" in binders for binders in find_restatements(True)] == [False]


def test_a_list_that_is_consumed_or_read_by_index_needs_no_other_generator():
    assert "sorry" not in fill_with_generator(PROVABLE, conjectures)
