"""A hole whose search is exhausted gets a partial proof and hints."""

import pytest

from prover.cancellation import CancellationToken
from prover.solver.suggestion import check_in_place
from tests.lsp.provers import BudgetedProver
from tests.proving import get_filled_text, load_file, open_solver, run_lean, search_holes

TEXT = """\
opaque step : Nat → Nat
def walk : List Nat → Nat | [] => 0 | _ :: xs => step (walk xs)
theorem walk_cons (x : Nat) (xs : List Nat) : walk (x :: xs) = step (walk xs) := rfl
theorem short (l : List Nat) : walk [] ≤ l.length ∧ walk l ≤ step 0 := {}
"""


@pytest.mark.parametrize("hole", ["sorry", "by\r\n  sorry"])
def test_a_partial_proof_compiles_and_leaves_only_the_open_case(hole):
    with open_solver(TEXT.format(hole)) as file:
        (job,) = search_holes(file, BudgetedProver(2000))
        assert job.partial_proof.cases == (1, 2) and not job.suggestions
        assert get_filled_text(file) == file.source.text
        partial_text = get_filled_text(file, partial=True)
        assert "error" not in run_lean(partial_text) and partial_text.count("sorry") == 1
        assert any(premise.startswith("walk_cons : ") for premise in job.hints.premises)
        assert "⊢" in job.hints.stuck_goal
        # Only a partial proof may hold `sorry`.
        rejection = check_in_place(file.buffer, job.hole, job.partial_proof.script, CancellationToken())
        assert "sorry" in rejection

        tried = job.tactic_count
        file.update_text("-- moved\n" + file.source.text)
        (job,) = search_holes(file)
        assert get_filled_text(file, partial=True) == "-- moved\n" + partial_text and job.tactic_count == tried

        file.update_text(partial_text)
        load_file(file)
        assert "✝" not in file.jobs[0].hole.goals[0].text


def test_nothing_is_suggested_when_no_case_closes():
    with open_solver("opaque f : List Nat → Nat\nexample (l : List Nat) : f l = 1 := sorry") as file:
        assert search_holes(file, BudgetedProver())[0].partial_proof is None


def test_an_induction_that_closes_only_its_base_case_is_not_suggested():
    text = TEXT.replace("walk [] ≤ l.length ∧ walk l ≤ step 0", "walk l ≤ l.length").format("sorry")
    with open_solver(text) as file:
        (job,) = search_holes(file, BudgetedProver(2000))
        assert job.partial_proof is None and "1 of 2 goals closed" in job.get_best_path()[0]


def test_a_tested_lemma_that_would_finish_the_proof_is_left_open():
    """A proof of the lemma would settle the Collatz conjecture."""
    text = """
        def collatz : Nat → Nat → Bool
          | 0, _ => false
          | fuel + 1, n => n ≤ 1 || collatz fuel (if n % 2 = 0 then n / 2 else 3 * n + 1)
        def countHalting : List Nat → Nat → Nat
          | [], count => count
          | n :: rest, count => countHalting rest (count + (collatz (30 + n * n) n).toNat)
        example (l : List Nat) : countHalting l 0 = l.length := by sorry
    """
    with open_solver(text) as file:
        (job,) = search_holes(file, BudgetedProver(12_000))
        partial_text = get_filled_text(file, partial=True)
        assert job.partial_proof.assumed_lemma and partial_text.count("sorry") == 1
        assert "error" not in run_lean(partial_text)


def test_no_partial_proof_leaves_a_false_goal():
    """The theorem cannot be tested as a whole, as its second half is opaque; its cases can."""
    text = "opaque secret : Nat\nexample : 1 = 1 ∧ secret = 1 ∧ ∀ n : Nat, n * n ≠ 49 := sorry"
    with open_solver(text) as file:
        load_file(file)
        file.jobs[0].refuter._rounds.clear()
        (job,) = search_holes(file, BudgetedProver())
        assert job.searches[0].extract_partial_proofs() and job.partial_proof is None
