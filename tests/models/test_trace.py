import json
import subprocess

import pytest

from prover import ProverError
from prover.training import records
from tests.commands import run_cli

PROOFS = """\
import Demo.Basic
namespace Demo
theorem swap (p q : Prop) (h : p ∧ q) : q ∧ p := by
  constructor
  · first | exact h.1 | exact h.2
  · exact h.1
private theorem twice_eq (n : Nat) : twice n = n + n := by
  induction n with
  | zero => rfl
  | succ n ih => simp [twice, Nat.two_mul]
theorem unfinished : True ∧ True := by
  constructor
  · trivial
  · sorry
theorem broken : 1 = 2 := by
  intros
  rfl
"""


def run_trace(directory, *arguments):
    return run_cli(directory, "trace", *arguments)


@pytest.fixture(scope="module")
def trace_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    (directory / "Demo").mkdir()
    (directory / "lakefile.toml").write_text('name = "demo"\n[[lean_lib]]\nname = "Demo"\n')
    (directory / "Demo" / "Basic.lean").write_text("def twice (n : Nat) := 2 * n\n")
    (directory / "Demo.lean").write_text(PROOFS)
    subprocess.run(["lake", "build", "Demo.Basic"], cwd=directory, check=True, capture_output=True)
    process = run_trace(directory, ".")
    assert process.returncode == 0 and "none from 1 commands with errors" in process.stderr
    return directory / "traces.jsonl"


def test_a_trace_has_the_steps_of_complete_proofs(trace_path):
    steps = list(records.read_records(trace_path))
    assert [(record.declaration, record.tactic) for record in steps] == [
        ("Demo.swap", "constructor"),
        ("Demo.swap", "first | exact h.1 | exact h.2"),
        ("Demo.swap", "exact h.2"),
        ("Demo.swap", "exact h.1"),
        ("Demo.twice_eq", "induction n with\n| zero => rfl\n| succ n ih => simp [twice, Nat.two_mul]"),
        ("Demo.twice_eq", "rfl"),
        ("Demo.twice_eq", "simp [twice, Nat.two_mul]"),
    ]
    assert (steps[0].file, steps[0].line, steps[0].goal) == ("Demo.lean", 4, "p q : Prop\nh : p ∧ q\n⊢ q ∧ p")
    assert steps[-1].premises == ["twice", "Nat.two_mul"]


def test_datasets_loads_a_trace(trace_path, tmp_path):
    datasets = pytest.importorskip("datasets")
    loaded = datasets.Dataset.from_json(str(trace_path), cache_dir=str(tmp_path))
    assert loaded.to_list() == [record.model_dump() for record in records.read_records(trace_path)]


def test_invalid_files_are_skipped_and_no_empty_trace_is_written(trace_path, tmp_path):
    (tmp_path / "A.lean").write_text("import Missing\n")
    previous_trace = trace_path.read_text()
    (tmp_path / "traces.jsonl").write_text(previous_trace)
    assert run_trace(tmp_path, "A.lean", "Absent.lean").returncode == 2
    assert sorted(file.name for file in tmp_path.iterdir()) == ["A.lean", "traces.jsonl"]
    assert (tmp_path / "traces.jsonl").read_text() == previous_trace
    (tmp_path / "B.lean").write_text("example : True := by trivial\n")
    assert run_trace(tmp_path, ".").returncode == 1
    assert json.loads((tmp_path / "traces.jsonl").read_text())["tactic"] == "trivial"


@pytest.mark.parametrize(("line", "message"), [('{"format": 2}', "format 2"), ('{"format": 1}', "file"), ("{", "JSON")])
def test_an_invalid_record_is_reported_with_its_line(line, message, tmp_path):
    (tmp_path / "t.jsonl").write_text(f"\n{line}\n")
    with pytest.raises(ProverError, match=f"t.jsonl:2 .*{message}"):
        list(records.read_records(tmp_path / "t.jsonl"))
