"""Each generator, on a goal that the search cannot close without it."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.generators import (
    cases,
    characterizations,
    class_proofs,
    comparisons,
    definitions,
    hypotheses,
    induction,
    library_tactics,
    logic,
    recursion,
    reuse,
    terminal_tactics,
    values,
)
from prover.lean.client import TacticRequest
from prover.proof.action import Action
from prover.proof.tree import count_tokens
from prover.search import best_first
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from prover.solver.suggestion import check_in_place
from tests.clocks import MockClock
from tests.lsp.waiting import wait_until
from tests.proving import assert_filled, assert_provable, load_file, open_last_goal, open_solver, search_holes

REV = """
def rev : List α → List α | [] => [] | x :: xs => rev xs ++ [x]
def onto : List α → List α → List α | [], acc => acc | x :: xs, acc => onto xs (x :: acc)
"""


def create_prover(*modules):
    prover = BestFirstProver()
    prover.generators = [module.generate_actions for module in modules]
    return prover


def get_last_proof(text):
    return re.split(r":= by\b", text)[-1].strip()


def test_induction_generalises():
    assert "induction" in assert_provable(REV + "example (l acc : List α) : onto l acc = rev l ++ acc := by sorry")


def test_an_accumulator_is_generalised():
    assert_provable(REV + "example (l : List α) : onto l [] = rev l := by sorry")


def test_induction_on_a_derivation_with_a_witness():
    assert_provable("""
        inductive Thirds : Nat → Prop | zero : Thirds 0 | more {n} : Thirds n → Thirds (n + 3)
        example {n} (h : Thirds n) : ∃ k, n = 3 * k := by sorry
    """)


def test_an_index_is_generalised_before_an_induction():
    assert "generalize" in assert_provable("""
        inductive Halts : Bool → Prop | stop : Halts false | again : Halts true → Halts true
        example (h : Halts true) : False := by sorry
    """)


@pytest.mark.parametrize("remaining, is_false", [("n < 1", True), ("n < secret", False)])
def test_a_false_subgoal_gets_only_the_tactics_that_are_in_flight(remaining, is_false):
    failing = [Action("terminal_tactics.cbv", "fail", f'"{index}"') for index in range(30)]
    prover = BestFirstProver()
    prover.generators = [lambda goal: failing if goal.history else [Action("logic.intro", "left")]]
    with open_solver(f"opaque p : Prop\nopaque secret : Nat\nexample (n : Nat) : {remaining} ∨ p := by sorry") as file:
        (job,) = search_holes(file, prover)
    assert job.tactic_count <= 1 + best_first.MAX_TASK_COUNT if is_false else job.tactic_count == 31


def test_a_rejected_proof_may_hold_goals_that_only_shortening_reached():
    with open_solver("example (a b : Nat) : a + b = b + a := by sorry") as file:
        load_file(file)
        (job,) = file.jobs
        hole_search = create_prover(terminal_tactics).search_hole(job.hole.goals[0], file.create_context(job))
        proof = hole_search.find_next_proof(CancellationToken())
        hole_search.reject_proof(replace(proof, branches=(replace(proof, goal=replace(proof.goal, key="unseen")),)))
        assert hole_search.find_next_proof(CancellationToken())


def test_a_hypothesis_is_used_at_the_right_term():
    assert_provable(
        "example (f g : α → α) (hf : ∀ b, ∃ a, f a = b) (c : α) (hg : ∃ b, g b = c) : ∃ a, g (f a) = c := by sorry"
    )


def test_every_variable_is_replaced_by_a_preimage():
    text = "example (f : α → β) (hf : ∀ b, ∃ a, f a = b) (h : ∀ a a', f a = f a') (x y : β) : x = y := by sorry"
    assert "rfl⟩ := hf" in assert_provable(text, create_prover(terminal_tactics, values))


def test_the_fields_of_instances_become_hypotheses():
    text = """
        class Linked (r : α → α → Prop) : Prop where
          link : ∀ a b c, r a b → r b c → r a c
        example (r : α → α → Prop) [Linked r] [Nonempty β] (h : r a b) (k : r b c) : ∃ _ : β, r a c := by sorry
    """
    filled = assert_provable(text, create_prover(class_proofs, terminal_tactics, values))
    assert "‹Linked r›" in filled and "‹Nonempty β›" in filled


def test_a_library_induction_principle_is_used():
    text = """
        structure Count where value : Nat
        theorem Count.induction_on {p : Count → Prop} (c : Count) (zero : p ⟨0⟩) (succ : ∀ n, p ⟨n⟩ → p ⟨n + 1⟩) :
            p c := c.value.rec (motive := fun n => p ⟨n⟩) zero succ
        example (p : Count → Prop) (h : p ⟨0⟩) (k : ∀ n, p ⟨n⟩ → p ⟨n + 1⟩) (c : Count) : p c := by sorry
    """
    assert "using Count.induction_on" in assert_provable(text, create_prover(induction, terminal_tactics))


def test_two_variables_are_compared():
    text = "example (f : Nat → Nat → Prop) (h : ∀ a b, a ≤ b → f a b ∧ f b a) (x y : Nat) : f x y := by sorry"
    prover = create_prover(comparisons, hypotheses)
    assert "le_total" in assert_provable(text, prover)


def test_an_integer_is_split_by_its_sign():
    text = "example (z : Int) : z.natAbs = z ∨ z.natAbs = -z := by sorry"
    with open_last_goal(text) as context:
        token = CancellationToken()
        (action,) = (action for action in cases.generate_actions(context) if action.rule == "cases.sign")
        result = context.search.hole.runner.run_tactic(context.goal, TacticRequest(action.text, 1000), token)
        first, second = (context.lean.print_goal(subgoal, token) for subgoal in result.goals)
    assert "(↑z).natAbs" in first and "(-↑z).natAbs" in second


@pytest.mark.parametrize(
    "statement, lemma",
    [
        ("(p q : Nat → Prop) : (∃ n, (p n ∧ q n) ∧ p 0) ↔ ∃ n, p n ∧ q n ∧ p 0", "and_assoc"),
        ("(p q : Nat → Prop) : (∀ n, p n ∨ q n) ↔ ∀ n, q n ∨ p n", "or_comm"),
        (
            "(f g : Nat → Nat) (p : (Nat → Nat) → Prop) (h : ∀ k : Nat → Nat, p fun n => f (k n)) : p (f ∘ g)",
            "comp_def",
        ),
    ],
)
def test_terms_are_normalized(statement, lemma):
    assert lemma in assert_provable(f"example {statement} := by sorry", create_prover(logic))


def test_an_equation_is_restated_by_its_extensionality_lemma():
    text = """
        @[ext] structure Point where (x y : Nat)
        example (p q : Point) (h : p.x = q.x) : p = q ↔ p.y = q.y := by sorry
    """
    assert "Point.ext_iff" in assert_provable(text, create_prover(characterizations))


def test_a_match_with_many_arms_is_decided_by_cases():
    constructors = "".join(f" | c{index}" for index in range(200))
    arms = "".join(f" | .c{index} => {index}" for index in range(200))
    assert_provable(
        f"inductive C{constructors}\ndef value : C → Nat{arms}\nexample (c : C) : value c < 200 := by sorry",
    )


def test_a_theorem_calls_itself():
    text = REV + "theorem t : ∀ l : List α, (rev l).length = l.length\n  | [] => rfl\n  | x :: xs => by sorry"
    assert "@t" in assert_provable(text, create_prover(terminal_tactics, definitions, recursion))


def test_a_lemma_of_the_file_is_cited():
    text = """
        @[irreducible] def f (n : Nat) : Nat := n.log2
        theorem f_le (n : Nat) : f n ≤ n := by unfold f; exact Nat.log2_le_self n
        example (n : Nat) : f (f n) < n + 1 := by sorry
    """
    assert "f_le" in get_last_proof(assert_provable(text, banned_tactics=["f"]))


def test_an_imported_lemma_is_cited():
    assert_provable("example (l : List Nat) (a : Nat) (h : (a :: l).Nodup) (k : a ∈ l.take 3) : False := by sorry")


TWINS = """
def sums : List Nat → Nat | [] => 0 | x :: xs => x + sums xs
def twos : List Nat → Nat | [] => 0 | _ :: xs => 2 + twos xs
theorem sums_append (a b : List Nat) : sums (a ++ b) = sums a + sums b := by
  induction a with
  | nil => simp [sums]
  | cons x a ih => simp [sums, ih, Nat.add_assoc]
"""
TWIN = "theorem twos_append (a b : List Nat) : twos (a ++ b) = twos a + twos b := by sorry\n"


def test_a_nearby_proof_is_reused_with_its_names_swapped():
    assert "twos" in get_last_proof(assert_filled(TWINS + TWIN, create_prover(reuse)))


def test_a_proof_in_another_file_of_the_project_is_reused(tmp_path):
    (tmp_path / "lakefile.toml").write_text('name = "demo"\n[[lean_lib]]\nname = "Base"\n')
    (tmp_path / "Base.lean").write_text(TWINS)
    subprocess.run(["lake", "build", "Base"], cwd=tmp_path, check=True, timeout=300)
    file = FileSolver(tmp_path / "Use.lean", "import Base\n" + TWIN, SolverOptions(60, 2), {})
    try:
        assert search_holes(file, create_prover(reuse))[0].is_proved
    finally:
        file.close()


SECRET = """
import Lean.Elab.Tactic.Basic
open Lean Elab Tactic
@[irreducible] def secret : Prop := True
"""


def test_the_files_own_tactics_are_used():
    text = SECRET + 'macro "reveal" : tactic => `(tactic| (unfold secret; trivial))\nexample : secret := by sorry'
    filled = assert_filled(text, banned_tactics=["secret", "with_unfolding_all", "cbv"], finds_alternatives=False)
    assert get_last_proof(filled) == "reveal"


def test_a_hole_gets_the_tactics_of_its_own_scope():
    text = """
        example : False := by sorry
        section
        local macro "reveal" : tactic => `(tactic| trivial)
        example : False := by sorry
        example : False := by sorry
        end
        example : False := by sorry
    """
    with open_solver(text) as file:
        load_file(file)
        found = [file.buffer.lean.get_tactics(job.hole.goals[0], [], [], CancellationToken()) for job in file.jobs]
    assert [list(tactics.custom) for tactics in found] == [[], ["reveal"], ["reveal"], []]


def test_a_first_call_longer_than_the_timeout_is_outside_the_budget(tmp_path, monkeypatch):
    started, released = tmp_path / "started", tmp_path / "released"
    tactic = f"""
elab "reveal" : tactic => do
  IO.FS.writeFile "{started.as_posix()}" ""
  while !(← System.FilePath.pathExists "{released.as_posix()}") do IO.sleep 10
  evalTactic (← `(tactic| (unfold secret; trivial)))
"""
    clock = MockClock(monkeypatch, "prover.solver.clock", "prover.stopwatch")
    with (
        open_solver(SECRET + tactic + "example : secret := by sorry", extra_tactics=["reveal"]) as file,
        ThreadPoolExecutor() as pool,
    ):
        searching = pool.submit(search_holes, file, create_prover(library_tactics))
        wait_until(started.exists)
        clock.sleep(2 * file.options.timeout)
        released.touch()
        (job,) = searching.result()
    assert job.suggestions[0].text == "reveal" and job.elapsed_seconds > job.budget and job.remaining_seconds > 0


def test_steps_and_lemmas_that_are_not_needed_are_dropped():
    proof = get_last_proof(assert_filled(REV + "example (a b : List α) : rev (a ++ b) = rev b ++ rev a := by sorry"))
    assert count_tokens(proof) <= 9, proof


def test_a_simp_that_leaves_goals_is_squeezed_where_a_linter_asks():
    text = """
        import Lean.Elab.Command
        open Lean Elab Command
        run_cmd addLinter { run := fun stx => do
          let loose (s : Syntax) := s.isOfKind ``Parser.Tactic.simp && s[3].isNone
          if let some found := stx.find? loose then logWarningAt found "use simp only" }
        opaque p : Nat → Prop
        example (a : Nat) (h : p a) : p ([a] ++ []).length.succ.pred ∧ True ↔ p 1 ∧ p a := by sorry
    """

    prover = BestFirstProver()
    prover.generators = [lambda goal: [Action.parse("logic.intro", "exact fun _ => h" if goal.history else "simp")]]
    assert "simp only" in get_last_proof(assert_provable(text, prover, banned_tactics=["simp_all"]))


def test_a_combinator_with_one_goal_becomes_two_steps_where_a_linter_asks():
    text = """
        import Lean.Elab.Command
        open Lean Elab Command
        run_cmd addLinter { run := fun stx => do
          if let some found := stx.find? (·.isOfKind ``Parser.Tactic.«tactic_<;>_») then logWarningAt found "one goal" }
        opaque p : Nat → Prop
        example (h : ∀ n, p n) : ∀ a b, p (a + b) := by sorry
    """
    prover = BestFirstProver()
    prover.generators = [lambda _: [Action("logic.intro", "intro", "a", suffix="<;> intro b <;> apply h")]]
    proof = get_last_proof(assert_provable(text, prover, banned_tactics=["simp_all"]))
    assert proof.endswith("apply h") and "<;>" not in proof


def test_no_suggestion_takes_more_than_half_of_the_heartbeats():

    text = 'import Lean.Elab.Tactic.Basic\nelab "burn" : tactic => IO.addHeartbeats 300000\n'
    text += "set_option maxHeartbeats {} in\nexample : True := by sorry"
    check_results = []
    for limit in (1000, 3000):
        with open_solver(text.format(limit)) as file:
            load_file(file)
            check_results.append(
                check_in_place(file.buffer, file.jobs[0].hole, ("burn", "burn", "trivial"), CancellationToken())
            )
    assert "heartbeat" in check_results[0] and not isinstance(check_results[1], str)


def test_the_proofs_above_a_hole_follow_the_text():
    text = "theorem a : 1 = 1 := by rfl\ntheorem b : 2 = 2 := by omega\ndef d := 1\nexample : True := sorry"
    with open_solver(text) as file:

        def get_proofs():
            load_file(file)
            return file.environment.get_proofs_above(len(file.source.text), CancellationToken())

        first = get_proofs()
        assert [proof.tactics for proof in first] == [["rfl"], ["omega"]] and get_proofs() == first
        file.update_text(text.replace("omega", "grind"))
        edited = get_proofs()
        assert edited[0] is first[0] and edited[1].tactics == ["grind"]
