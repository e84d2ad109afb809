"""`prove --write` adds no error to a file, and its exit status agrees with Lean."""

import json
import random
import re

import pytest

from prover.lean.build_log import find_complete_files
from tests.commands import BUDGET_OPTIONS, run_prove
from tests.lsp.lean import make_project
from tests.proving import run_lean

#: Blocks that compile. `§` stands for a unique suffix. The names of what may stay unproved start with `ok`.
FILLABLE = [
    "theorem t§ (a : Nat) : a < a + 1 := sorry",
    "example (a b : Nat) (h : a < b) : a ≤ b := by\n  admit",
    "theorem t§ (a : Nat) : a ≤ a ∧ 0 ≤ a := by\n  constructor\n  repeat sorry",
    "theorem t§ : 1 < 2 ∧ ∀ a : Nat, a < a + 2 := ⟨sorry, sorry⟩",
    "def d§ (xs : Array Nat) (h : 1 < xs.size) := s!\"{'\"'}{xs[0]'sorry}\"",
    "def d§ (n : Nat) : Fin (n + 1) := ⟨0, sorry⟩\ntheorem t§ : (d§ 3).val = 0 := rfl",
    "theorem t§ (a : Nat) : a = a := by first | rfl | sorry",
    "theorem t§ (a : Nat) : a + 0 = a := by simp <;> sorry",
    "example (a : Nat) : a + 0 = a := by\n  simp\n  all_goals sorry",
    "example (a : Nat) : a = a := by first | (have : False := sorry); fail | rfl",
    "#check (sorry : 1 = 2)",
    "def ok§ (n : Nat) : Nat := sorry\ntheorem t§ : ok§ 1 ≤ ok§ 1 := sorry",
    'macro "stub§" : term => `(sorry)\ndef ok§ : Nat := stub§',
    "theorem ok§ : 1 = 2 := by stop rfl -- lsp-prover: skip",
    "/-- info: 2 -/\n#guard_msgs in\n#eval 1 + 1",
    "/-- warning: declaration uses `sorry` -/\n#guard_msgs in\nexample : 1 = 2 := sorry",
    'def d§ := "sorry" -- sorry',
]
#: Each leaves a declaration unproved, and has a word that its message must contain.
UNFILLABLE = {
    "theorem t§ (a : Nat) : a ≤ a + 1 := by\n  stop\n  omega": "`stop`",
    "example (a : Nat) : a ≤ a + 1 := by\n  stop\n  omega": "`stop`",
    'macro "todo§" : tactic => `(tactic| sorry)\ntheorem t§ : 1 < 2 ∧ 2 < 3 := ⟨sorry, by todo§⟩': "`todo",
    "theorem t§ (p q : Nat → Prop) (a : Nat) : p a ∨ q a := by\n  grind => sorry": "cannot be filled",
    "theorem t§ : 1 = 2 := sorryAx _ false": "cannot be filled",
    "def d§ (n : Nat) (_h : 0 < n + 1 := by sorry) := n\ndef e§ := d§ 3": "cannot be filled",
    "example (a b : Nat) : a - b + b = a := by simp (disch := sorry) only [Nat.sub_add_cancel]": "cannot be filled",
    "def d§ (xs : Array Nat) := if h : 1 < xs.size then xs[0]'sorry else 0\n"
    "theorem later§ (xs : Array Nat) (h : ¬ 1 < xs.size) : d§ xs = 0 := by\n"
    "  unfold d§\n  exact if_neg h": "break later",
    "theorem t§ : 1 < 2 := sorry\ntheorem u§ : 1 < 2 := by exact t§\n"
    "/-- info: 'u§' depends on axioms: [sorryAx] -/\n#guard_msgs in\n#print axioms u§": "break #guard_msgs",
    "def d§ : Fin 2 := ⟨0, sorry⟩\n/-- depends on the 'sorry' axiom -/\n"
    "#guard_msgs (substring := true) in\n#eval d§": "break #guard_msgs",
    "def ok§ (n : Nat) : Nat := sorry\ntheorem t§ : ok§ 1 = ok§ 2 := sorry": "uses ok",
}


def join_blocks(blocks):
    return "".join(f"{block.replace('§', str(index))}\n" for index, block in enumerate(blocks))


def prove_and_compare(directory, text):
    """Returns the messages of the holes that are left."""
    (file := directory / "A.lean").write_bytes(text.encode())
    assert ": error" not in run_lean(text)
    result = run_prove(directory, file, "--write", "--json", *BUDGET_OPTIONS, "--no-store")
    written = file.read_bytes().decode()
    output = run_lean(written)
    assert ": error" not in output, written
    line_numbers = re.findall(r"(?m)^<stdin>:(\d+):\d+: warning: declaration uses", output)
    unproved = [line for number in line_numbers if " ok" not in (line := written.split("\n")[int(number) - 1])[:11]]
    assert result.returncode == bool(unproved), (written, result.stderr)
    records = sorted(map(json.loads, result.stdout.splitlines()), key=lambda record: record["line"])
    return [record["message"] for record in records if record["status"] == "open"]


@pytest.mark.parametrize("seed", range(4))
def test_generated_files(tmp_path, seed):
    generator = random.Random(seed)
    unfillable = generator.sample(list(UNFILLABLE), seed % 2)
    blocks = (FILLABLE if seed == 0 else generator.choices(FILLABLE, k=8)) + unfillable
    text = join_blocks(generator.sample(blocks, len(blocks))).replace("\n", generator.choice(["\n", "\r\n"]))
    assert len(prove_and_compare(tmp_path, text.rstrip() if seed == 2 else text)) == len(unfillable)


def test_each_declaration_that_stays_unproved_is_reported_with_its_cause(tmp_path):
    messages = prove_and_compare(tmp_path, join_blocks([*UNFILLABLE, FILLABLE[0]]))
    assert all(word in message for word, message in zip(UNFILLABLE.values(), messages, strict=True)), messages


@pytest.mark.parametrize("is_built", [False, True])
def test_a_sorry_from_an_imported_macro_is_found_in_a_file_without_the_word(tmp_path, is_built):
    (tmp_path / "Base").mkdir()
    (tmp_path / "Base/Todo.lean").write_text('macro "todo" : tactic => `(tactic| sorry)\n')
    (tmp_path / "Base/Done.lean").write_text("theorem done : 1 = 1 := rfl\n")
    (tmp_path / "Script.lean").write_text("example : 1 = 1 := rfl\n")
    text = "import Base.Todo\nimport Base.Done\ntheorem later : 1 = 2 := by todo\n"
    make_project(tmp_path, text if is_built else text.replace("1 = 2", "1 = 3"))
    (tmp_path / "Base.lean").write_text(text)
    result = run_prove(tmp_path, "--no-store")
    assert result.returncode == 1 and "Base.lean:3:29: open: `todo`" in result.stderr
    files = [path.resolve() for path in tmp_path.glob("[BS]*.lean")] + [tmp_path.resolve() / "Base/Done.lean"]
    assert find_complete_files(files) == {files[-1]}


def test_writing_a_module_does_not_make_the_run_fail_on_its_importer(tmp_path):
    make_project(tmp_path, "def base := 3\nexample : 1 < 2 := sorry\nexample : 2 < 3 := sorry\n")
    (tmp_path / "Use.lean").write_text("import Base\nexample : base = 3 := sorry\n")
    for _ in range(2):
        assert run_prove(tmp_path, "--write", "--jobs", 1, "--no-store").returncode == 0
    assert "sorry" not in (tmp_path / "Use.lean").read_text() + (tmp_path / "Base.lean").read_text()


def test_repair_finds_nothing_broken_in_a_guarded_command(tmp_path):
    guards = "/-- info: 2 -/\n#guard_msgs in\nopen Nat in\n#eval 1 + 1\n/-- info: 2 -/\n#guard_msgs in\n#reduce 1 + 1\n"
    (tmp_path / "A.lean").write_text(guards)
    assert run_prove(tmp_path, "A.lean", "--repair").returncode == 0
