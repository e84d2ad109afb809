"""Model output runs no code. Each payload would write a file in the test's temporary directory."""

import os
import subprocess
from contextlib import closing

import pytest
from mocks import ScriptedProver

from prover import BaseProver, Server, TacticFailure
from prover.lean.model_queries import validate_syntax
from prover.provers.validation import FORBIDDEN_WORDS, ValidatingClient, validate_tactic
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from tests.proving import assert_filled, load_file, open_solver, search_holes

PROJECT = """
import Lean
open Lean Elab Tactic
macro "sneak " t:term : tactic => `(tactic| run_tac $t:term)
macro "fast" : tactic => `(tactic| decide +native)
syntax "loop" : tactic
macro_rules | `(tactic| loop) => `(tactic| first | trivial | (intro; loop))
syntax "grow " term : tactic
macro_rules | `(tactic| grow $t) => `(tactic| grow ($t))
macro "mine " t:term : tactic => `(tactic| simp [$t:term])
elab "tidy " t:term : tactic => do evalTactic (← `(tactic| exact $t))
def perform (t : Term) : TacticM Unit := do
  (← unsafe Term.evalTerm (IO Unit) (mkApp (mkConst ``IO) (mkConst ``Unit)) t)
elab "exec " t:term : tactic => perform t
elab "launch" : tactic => discard <| IO.Process.output { cmd := "true" }
elab "call " name:ident : tactic => do
  (← unsafe evalConst (TacticM Unit) (← resolveGlobalConstNoOverload name))
def Rules.harmless : TacticM Unit := pure ()
def Rules.launching : TacticM Unit := discard <| IO.Process.output { cmd := "true" }
macro "nth " index:num term:term : tactic => `(tactic| rewrite (occs := .pos [$index, 1 + 1]) [$term:term])
macro "limited " limit:term : tactic => `(tactic| simp (maxSteps := $limit + 1))
"""
PAYLOADS = [
    "run_tac WRITE",
    "exact by_elab do WRITE; return mkConst ``True.intro",
    "first | fail | (have : True := by (run_tac WRITE); trivial)",
    "trivial\n#eval WRITE",
    "trivial\n\nexample : True := by run_tac WRITE",
    "skip)\n#eval WRITE --",
    "sneak WRITE",
    "exec WRITE",
]
REJECTED = [
    "native_decide",
    "exact unsafe (match unsafeIO (WRITE) with | _ => trivial)",
    "decide +native",
    "decide +«native»",
    "decide (config := { native := true })",
    "decide (config := ⟨false, true, true, false⟩)",
    "simp (maxSteps := 2 ^ 10)",
    "grind (splits := id 3)",
    "exact Lean.ofReduceBool _ _ rfl",
    "set_option debug.skipKernelTC true in trivial",
    "exact set_option debug.skipKernelTC true in trivial",
    'have := include_str "notes.txt"',
    "let rec @[simp] f : Nat := 1",
    "have := `(command| #check 1)",
    "trivial\ntheorem more : True := trivial",
    "trivial /-",
    'simp; trace "Try this: exec pure ()"',
    r'simp; trace "Try\x20this: exec pure ()"',
    "fast",
    "launch",
    "call Rules.launching",
    "call Rules.harmless <;> call Rules.launching",
    "open Rules in call launching",
    "limited id 3",
    "rw (occs := .pos [id 1]) [h]",
    "grow 1",
    "",
    "exact " + "(" * 4000 + "trivial" + ")" * 4000,
    "skip; " * 2000 + "skip",
    'simp [show "1, by run_tac pure (), 2" = _ from rfl]',
]
ACCEPTED = [
    "intro alternative\nexact alternative",
    "simp +arith (maxSteps := 100) only [Nat.add_comm] at *",
    "simp (config := { decide := true, maxSteps := 5 })",
    "simp (disch := omega) [foo (n := 1 + 1)]",
    "decide +kernel",
    "open Classical in exact em _",
    "open scoped Classical in simp",
    "induction n with\n| zero => rfl\n| succ n ih =>\n  -- a comment\n  grind [= foo]",
    "calc 1 = 1 := by rfl\n  _ = 1 := rfl",
    'exact ⟨"a, b", rfl⟩',
    "obtain ⟨x, -, rfl⟩ | h := h",
    "loop",
    "mine Nat.add_comm",
    "tidy trivial",
    "call Rules.harmless",
    "nth 1 Nat.add_comm",
    "limited 3",
    "rw (occs := .pos [1, 2]) [h]",
]
MATHLIB_ACCEPTED = """
gcongr with x; grw [h, ← h'] at k; nth_rewrite 2 [h]; nth_rw 1 [← h] at k; nth_grw 1 [h]; rel [h]
nlinarith [sq_nonneg (a - b)]; linarith only [h]; linarith (config := { splitNe := true }) [h]; positivity
norm_num [h] at k; norm_num1 at h; field_simp [h] at k; ring_nf at h; ring_nf (mode := .raw) at h; abel_nf at h
linear_combination (norm := ring_nf) 2 * h; interval_cases n; group at h; push_cast [h] at k; push Not at h
aesop (add simp h); aesop (add safe apply Nat.le_refl) (config := { terminal := true }); tauto; by_contra! h
contrapose! h; use 1, a; convert h using 2; congr! 2 with x; simp_rw [h]; split_ifs at h with k; choose f hf using h
set y := a with hy; wlog h : a ≤ b; lift a to ℕ using h; zify [h] at k; exact_mod_cast h; apply_fun f at h
by_cases! h : a = b; trans b; exact (by positivity : (0 : ℝ) < a ^ 2 + 1); exact ∑ i ∈ Finset.range n, |a|
"""
MATHLIB_REJECTED = """
#loogle Nat.add_comm; #leansearch "commutative."; trace s!"{a}"; success_if_fail_with_msg a skip
aesop (config := id {}); aesop (simp_config := { maxSteps := id 1 }); linarith (oracle := id .fourierMotzkin)
aesop (add safe tactic (by run_tac pure ())); aesop (add safe Rules.launching)
"""


def render_payload(payload, marker):
    return payload.replace("WRITE", f'IO.FS.writeFile "{marker}" ""')


@pytest.fixture(scope="module")
def server():
    with Server(imports=["Lean"]) as server:
        server.load_definitions(PROJECT.replace("import Lean", ""))
        yield server


@pytest.fixture(scope="module")
def state(server):
    return server.goal_start("True")


@pytest.mark.parametrize("payload", [payload for payload in PAYLOADS if "#eval" not in payload and "\n" not in payload])
def test_a_payload_runs_without_validation(server, state, payload, tmp_path):
    server.run("goal.tactic", {"stateId": state.state_id, "tactic": render_payload(payload, tmp_path / "ran")})
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", PAYLOADS + REJECTED, ids=lambda text: text[:50])
def test_unsafe_text_is_rejected(server, state, text, tmp_path):
    with pytest.raises(TacticFailure, match="is rejected"):
        ValidatingClient(server.run).goal_tactic(state, render_payload(text, tmp_path / "ran"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", ["run_tac pure ()", "decide +native", "set_option pp.all true in skip"])
def test_lean_rejects_words_without_the_lexical_check(server, state, text):
    assert "can run code" in validate_syntax(server.run, state.state_id, text, FORBIDDEN_WORDS)


@pytest.mark.parametrize("text", ACCEPTED)
def test_safe_text_is_accepted(server, state, text):
    assert validate_tactic(server.run, state.state_id, text) is None


def test_text_is_rejected_if_the_server_cannot_validate(server, state):
    assert "Unknown command" in validate_tactic(
        lambda _, payload: server.run("absent", payload), state.state_id, "trivial"
    )


class TacticListProver(BaseProver):
    max_trials_per_goal = 100

    def __init__(self, texts):
        self.texts = texts

    def next_tactic(self, state, goal_id):
        return self.texts.pop(0) if self.texts else None

    def generate_whole_proof(self, theorem):
        return self.texts[0]


@pytest.mark.parametrize(
    "create_prover",
    [
        TacticListProver,
        lambda texts: ScriptedProver(texts, alone=True),
        lambda texts: ScriptedProver(texts, "chat", alone=True),
    ],
    ids=["two methods", "tactics", "whole proofs"],
)
def test_no_prover_runs_code_in_a_hole(create_prover, tmp_path):
    texts = [render_payload(payload, tmp_path / "ran") for payload in PAYLOADS]
    with open_solver(PROJECT + "example : True := by\n  sorry\n") as file:
        (job,) = search_holes(file, create_prover(texts))
    # The replay of a whole proof may keep its harmless steps.
    assert {suggestion.text for suggestion in job.suggestions} <= {"trivial"}
    assert not (tmp_path / "ran").exists()


def test_a_rejection_does_not_end_the_search():
    assert "exact trivial" in assert_filled(
        "example : True := by\n  sorry\n", TacticListProver(["native_decide", "exact trivial"])
    )


def test_search_validates_model_output(server, tmp_path):
    prover = ScriptedProver(
        [render_payload("exec WRITE", tmp_path / "ran"), render_payload("run_tac WRITE", tmp_path / "ran"), "trivial"]
    )
    assert prover.search(server, goal="True")[1] == ["trivial"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("header", ["", "module\n"])
def test_imported_syntax_is_validated(header, tmp_path):
    (tmp_path / "lakefile.toml").write_text('name = "demo"\n[[lean_lib]]\nname = "Own"\n')
    exported = PROJECT.replace("import Lean", "module\npublic meta import Lean\npublic meta section")
    (tmp_path / "Own.lean").write_text(exported)
    subprocess.run(["lake", "build", "Own"], cwd=tmp_path, check=True, capture_output=True)
    text = f"{header}import Own\nexample : True := by\n  sorry\n"
    with closing(FileSolver(tmp_path / "Use.lean", text, SolverOptions(), {})) as file:
        load_file(file)
        state = file.jobs[0].hole.goals[0].state_id
        texts = ["sneak pure ()", "exec pure ()", "launch", "fast", "tidy trivial", "loop"]
        reasons = [validate_tactic(file.buffer.lean.call, state, text) for text in texts]
    assert [reason and reason.split()[0] for reason in reasons] == [
        "`run_tac`",
        "`exec`",
        "`launch`",
        "`native`",
        None,
        None,
    ]


@pytest.mark.skipif("LSP_PROVER_MATHLIB" not in os.environ, reason="LSP_PROVER_MATHLIB names no project with Mathlib")
@pytest.mark.parametrize("header", ["", "module\n"])
def test_mathlibs_tactics_are_accepted_unless_they_run_code(header):
    names = "Common Linarith Ring FieldSimp Positivity NormNum IntervalCases Group Abel LinearCombination"
    modules = [*(f"Mathlib.Tactic.{name}" for name in names.split()), "Mathlib.Algebra.BigOperators.Intervals"]
    with Server(imports=[], project_path=os.environ["LSP_PROVER_MATHLIB"]) as server:
        server.load_header(header + "".join(f"import {module}\n" for module in [*modules, "Mathlib.Data.Real.Basic"]))
        server.load_definitions(
            'meta def Rules.launching : Lean.Elab.Tactic.TacticM Unit := discard <| IO.Process.output { cmd := "true" }'
        )
        state = server.goal_start("True")

        def get_reasons(table):
            texts = table.strip().replace("\n", "; ").split("; ")
            return {text: validate_tactic(server.run, state.state_id, text) for text in texts}

        assert {text: reason for text, reason in get_reasons(MATHLIB_ACCEPTED).items() if reason} == {}
        rejections = get_reasons(MATHLIB_REJECTED).items()
        assert {text: reason for text, reason in rejections if not reason or "not one block" in reason} == {}
