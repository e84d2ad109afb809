"""`prove --max-heartbeats` gives the same output, whatever the workers and the load."""

import json
import os
from pathlib import Path

from tests.commands import run_cli

TEXT = (
    (Path(__file__).parent.parent / "examples" / "Exercises.lean").read_text()
    + """
example : True := sorry
theorem wrong (n : Nat) : n * n < 30 := sorry
opaque step : Nat → Nat
def walk : List Nat → Nat | [] => 0 | _ :: xs => step (walk xs)
theorem short (l : List Nat) : walk [] ≤ l.length ∧ walk l ≤ step 0 := sorry
"""
)


def restrict_to_one_core():
    """The workers and Python then preempt each other, as on a busy machine."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_the_output_depends_neither_on_the_workers_nor_on_the_load(tmp_path):
    (tmp_path / "A.lean").write_text(TEXT)

    def prove(workers, preexec_fn=None):
        options = "--json", "--partial", "--max-heartbeats", "8000", "--workers", str(workers)
        result = run_cli(tmp_path, "prove", "A.lean", *options, is_forked=False, preexec_fn=preexec_fn)
        return result.returncode, result.stdout, result.stderr

    expected = prove(1)
    assert prove(4, restrict_to_one_core) == expected
    records = [json.loads(line) for line in expected[1].splitlines()]
    assert [record["status"] for record in records[-3:]] == ["proved", "refuted", "reduced"]
    assert records[-3]["proof"] == "trivial" and {record["seconds"] for record in records} == {None}
