"""Extracts the records of a file's complete proofs."""

import math
import textwrap
from dataclasses import dataclass
from pathlib import Path

from prover.lean.buffer import Buffer
from prover.lean.build import ActivityCallback
from prover.lean.model_queries import trace_tactics
from prover.models.prompts import render_goal
from prover.pantograph.goals import parse_goals
from prover.text import SourceText
from prover.training.records import FORMAT_VERSION, Record


@dataclass(frozen=True)
class Trace:
    records: list[Record]
    #: The number of commands that were skipped because of errors.
    failed_command_count: int


def trace_file(path: Path, text: str, on_activity: ActivityCallback) -> Trace:
    source, buffer = SourceText(text), Buffer(path.resolve(), math.inf, on_activity)
    try:
        buffer.import_header(source)
        steps, failed_command_count = trace_tactics(buffer.lean, source, path)
    finally:
        buffer.lean.close()
    records = [
        Record(
            format=FORMAT_VERSION,
            file=path.as_posix(),
            declaration=step.declaration or "",
            line=step.line,
            goal=render_goal(parse_goals([step.goal])[0]),
            tactic=_dedent_tactic(step.tactic, step.column),
            premises=step.premises,
        )
        for step in steps
    ]
    return Trace(records, failed_command_count)


def _dedent_tactic(tactic: str, column: int) -> str:
    """After `· ` or `:= by `, a tactic's later lines can be indented less than its first."""
    first, _, rest = tactic.partition("\n")
    aligned = textwrap.dedent(" " * column + tactic)
    if not aligned.startswith(" "):
        return aligned
    return f"{first}\n{textwrap.indent(textwrap.dedent(rest), '  ')}"
