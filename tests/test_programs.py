"""Specifications behind definitions, loop invariants, conjectured lemmas, and lemmas as declarations."""

from dataclasses import replace

import pytest

from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.generators import conjectures, programs
from prover.lean.program_queries import find_conjectures, infer_invariant
from prover.proof.action import DeferredExpansion
from prover.script.hoisting import count_lemmas
from prover.solver.new_lemmas import declare_lemmas
from prover.text import apply_edits
from tests.proving import assert_provable, get_filled_text, load_file, open_solver, run_lean, search_holes

PROVABLE = """\
def allPositive (a : Array Int) : Bool := (a.map (· - 1)).all (· ≥ 0)
def AllPositiveSpec (a : Array Int) (result : Bool) : Prop := result ↔ ∀ i, (h : i < a.size) → 0 < a[i]
example (a : Array Int) : AllPositiveSpec a (allPositive a) := by sorry

def findZero (a : Array Nat) : Nat := go 0
where go (i : Nat) : Nat := if i < a.size then if a[i]! = 0 then i else go (i + 1) else a.size
def FindZeroSpec (a : Array Nat) (result : Nat) : Prop := ∀ k < result, a[k]! ≠ 0
-- This comment belongs to the theorem.
/-- So does this one. -/
theorem findZero_correct (a : Array Nat) : FindZeroSpec a (findZero a) := by
  sorry

def rev : List α → List α | [] => [] | x :: xs => rev xs ++ [x]
def onto : List α → List α → List α | [], acc => acc | x :: xs, acc => onto xs (x :: acc)
theorem onto_nil {α : Type} (l : List α) : onto l [] = rev l := sorry
"""
DEPRECATED = """\
set_option linter.deprecated false in
def blank (s : String) : String := String.mk (s.toList.map fun _ => ' ')
example (s : String) : (blank s).length = s.length := by sorry
"""
SUFFIX = """\
def copies : Nat → List Nat | 0 => [] | n + 1 => 1 :: copies n
def total : List Nat → Nat | [] => 0 | x :: xs => total xs + x
theorem sum_copies (n : Nat) (l : List Nat) : total (copies n ++ l) = total l + n := by
  induction n <;> simp_all [copies, total] <;> omega
example (n : Nat) : total (copies n) = n := by sorry
"""
INDEXED = """\
def total (a : Array Int) (i : Nat) : Int := if i < a.size then a[i]! + total a (i + 1) else 0
example (a : Array Int) : total a 0 = a.toList.sum := by sorry
"""
LOOPS = """\
def allBelow (a : Array Nat) (i : Nat) : Bool := if i < a.size then a[i]! < 2 && allBelow a (i + 1) else true
example (a : Array Nat) : allBelow a 0 ↔ ∀ k < a.size, a[k]! < 2 := sorry
def euclid (x y : Nat) : Nat := if y = 0 then x else euclid y (x % y)
decreasing_by exact Nat.mod_lt _ (by omega)
example (a b : Nat) : euclid a b = Nat.gcd a b := sorry
def common : List Nat → List Nat → Nat → Nat
  | x :: xs, y :: ys, n => if x = y then common xs ys (n + 1) else n
  | _, _, n => n
example (l r : List Nat) : common l r 0 ≤ r.length := sorry
"""
CONJECTURES = """\
def ins (x : Nat) : List Nat → List Nat | [] => [x] | y :: ys => if x ≤ y then x :: y :: ys else y :: ins x ys
def isort : List Nat → List Nat | [] => [] | x :: xs => ins x (isort xs)
inductive Sorted : List Nat → Prop
  | nil : Sorted [] | one (x) : Sorted [x] | cons (x y l) : x ≤ y → Sorted (y :: l) → Sorted (x :: y :: l)
example (x l) (ih : Sorted (isort l)) : Sorted (isort (x :: l)) := sorry
example (x l) (ih : (isort l).Perm l) : (isort (x :: l)).Perm (x :: l) := sorry
def ackermann : Nat → Nat → Nat
  | 0, n => n + 1 | m + 1, 0 => ackermann m 1 | m + 1, n + 1 => ackermann m (ackermann (m + 1) n)
example (n : Nat) : n < ackermann (n + 9) n := sorry
def count (n i acc : Nat) : Nat := if i < n then count n (i + 1) (acc + 1) else acc
example (n : Nat) : count n 0 0 = n := sorry
example (n : Nat) : count n 0 0 = n + 1 := sorry
example (l : List Nat) : ∀ x ∈ l, x ≤ l.foldl max 0 := sorry
example (x y z : Nat) (l r : List Nat) : (l ++ r).reverse.take (x * y) = l.drop (z + 1) := sorry
"""
CONJUNCTS = """\
def startsWith : List Nat → List Nat → Bool
  | _, [] => true | [], _ => false | x :: xs, y :: ys => x == y && startsWith xs ys
def smallFirst (l : List Nat) := l.filter (· < 5) ++ l.filter (5 ≤ ·)
def SmallFirstSpec (l result : List Nat) : Prop := startsWith result (l.filter (· < 5)) ∧ (l = [] → result = [])
example (l : List Nat) : SmallFirstSpec l (smallFirst l) := by sorry
"""
POWER = """\
def isPowerOfThree (n : Nat) : Bool := if n < 2 then n == 1 else if n % 3 = 0 then isPowerOfThree (n / 3) else false
example (n : Nat) : isPowerOfThree n ↔ ∃ k, n = 3 ^ k := by sorry
"""


@pytest.fixture(scope="module")
def solved():
    with open_solver(PROVABLE.replace("\n", "\r\n"), finds_alternatives=False) as file:
        search_holes(file)
        yield file


@pytest.fixture(scope="module")
def loaded():
    with open_solver(CONJECTURES) as file:
        load_file(file)
        yield file


def exclude_rules(proposals, rules):
    for proposal in proposals:
        if isinstance(proposal, DeferredExpansion) and proposal.rule not in rules:
            yield replace(proposal, generate=lambda token, p=proposal: exclude_rules(p.generate(token), rules))
        elif proposal.rule not in rules:
            yield proposal


def fill_with_generator(text, generator, *excluded_rules):
    """Each proof is the first that Lean accepts. Minimizing it would take most of the time."""
    prover = BestFirstProver()
    prover.generators = [lambda context: exclude_rules(generator.generate_actions(context), excluded_rules)]
    with open_solver(text, finds_alternatives=False, max_heartbeats=100_000) as file:
        load_file(file)
        for job in file.jobs:
            while job.stage == "search":
                file.run_job(job, prover, CancellationToken())
        filled = get_filled_text(file)
    assert run_lean(filled) == "", filled
    return filled


def get_conjectures(file, index):
    goal = file.jobs[index].hole.goals[0]
    found = find_conjectures(file.buffer.lean, goal, goal, [""], CancellationToken())
    return [f"{each.statement.binders} : {each.statement.conclusion}" for each in found]


def get_invariant(file, index):
    return infer_invariant(file.buffer.lean, file.jobs[index].hole.goals[0], [""], CancellationToken())


def test_programs_are_proved_with_named_lemmas(solved):
    text = get_filled_text(solved)
    assert run_lean(text) == "" and "have go_spec" in text and "?_" not in text


def test_lemmas_become_declarations_above_the_comments_of_their_theorem(solved):
    edits = []
    for job in solved.jobs[1:]:
        declared = declare_lemmas(solved.buffer, job.hole, job.suggestions[0], CancellationToken())
        assert declared.insertion.text.count("theorem") == count_lemmas(job.suggestions[0].script) > 0
        edits += [declared.insertion, declared.fill]
    text = apply_edits(solved.source.text, [solved.jobs[0].suggestions[0].edit, *edits])
    assert run_lean(text) == "" and all(edit.text.count("\n") == edit.text.count("\r\n") for edit in edits)
    assert text.index("theorem go_spec (a : Array Nat)") < text.index("-- This comment")


def test_a_lemma_about_an_introduced_variable_becomes_a_declaration(solved):
    text = "example : ∀ n : Nat, n + 0 = n := by\n  sorry\n"
    script = ("intro n", "have step (m : Nat) : n + m = m + n := by", "  omega", "exact (step 0).trans n.zero_add")
    with open_solver(text) as solver:
        load_file(solver)
        hole = solver.jobs[0].hole
        suggestion = replace(solved.jobs[1].suggestions[0], script=script)
        declared = declare_lemmas(solver.buffer, hole, suggestion, CancellationToken())
    assert declared.insertion.text.startswith("theorem step (n : Nat) (m : Nat)")


def test_a_proof_without_lemmas_cannot_declare_any(solved):
    job = solved.jobs[0]
    with pytest.raises(ProverError, match="no lemma"):
        declare_lemmas(solved.buffer, job.hole, job.suggestions[0], CancellationToken())


def test_a_stuck_step_is_generalized(loaded):
    assert "(a : Nat) (xs : List Nat) (h : Sorted xs) : Sorted (ins a xs)" in get_conjectures(loaded, 0)
    assert "(a : Nat) (xs : List Nat) : (ins a xs).Perm (a :: xs)" in get_conjectures(loaded, 1)


def test_a_conjunct_of_a_specification_gets_a_lemma_with_general_arguments():
    assert "startsWith (xs ++ ys) xs" in assert_provable(CONJUNCTS)


def test_no_invariant_conserves_an_existential_statement():
    with open_solver(POWER) as file:
        load_file(file)
        assert get_invariant(file, 0) is None


def test_no_conjecture_rewrites_a_call_to_a_larger_one():
    text = "def hasZero : List Nat → Bool | [] => false | x :: xs => x == 0 || hasZero xs\n"
    with open_solver(text + "example (l r : List Nat) : hasZero l → hasZero (r.reverse ++ l) := by sorry") as file:
        load_file(file)
        assert not any("= hasZero (xs ++ ys).reverse" in statement for statement in get_conjectures(file, 0))


def test_a_function_that_is_too_slow_to_evaluate_gets_no_invariant(loaded):
    assert get_invariant(loaded, 2) is None
    assert not any("+ 9" in statement for statement in get_conjectures(loaded, 2))


def test_an_invariant_is_inferred_only_for_a_true_goal(loaded):
    invariant = get_invariant(loaded, 3)
    assert invariant.call == "count n i acc" and "i = acc" in invariant.statement.binders
    assert invariant == get_invariant(loaded, 3) and get_invariant(loaded, 4) is None


def test_the_invariant_of_a_fold_is_about_the_consumed_prefix(loaded):
    invariant = get_invariant(loaded, 5)
    assert invariant.consumed == "pre" and "x ∈ pre → x ≤ acc" in invariant.statement.binders


def test_a_recursion_over_indices_gets_a_lemma_about_each_suffix():
    assert "List.drop i a.toList" in fill_with_generator(INDEXED, conjectures, "conjectures.expand")


def test_invariants_cover_boolean_operators_conserved_terms_and_a_second_list():
    with open_solver(LOOPS) as file:
        load_file(file)
        binders = [get_invariant(file, index).statement.binders for index in range(3)]
    assert "k < i → a[k]! < 2" in binders[0]
    assert "x.gcd y = a.gcd b" in binders[1]
    assert "= List.drop pre.length r" in binders[2]


def test_a_deprecated_constant_is_replaced_without_an_option():
    assert fill_with_generator(DEPRECATED, programs).count("set_option") == 1


def test_a_lemma_with_a_list_suffix_is_used_without_the_suffix():
    filled = fill_with_generator(SUFFIX, conjectures, "conjectures.main_induction", "conjectures.expand")
    assert "sum_copies]" in filled


def test_a_recursion_argument_is_a_variable_whose_cases_unfold_a_function(loaded):
    facts = loaded.buffer.lean.get_facts(loaded.jobs[6].hole.goals[0], CancellationToken())
    assert [variable.name for variable in facts.variables if variable.is_recursion_argument] == ["z"]
