"""A report as the content of a tool's result, in few tokens."""

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Any

from lsp_prover.cli.results import FileReport, Result

#: The further lines of a hypothesis or a target are indented.
_ENTRY_START = re.compile(r"\n(?! )")
#: The open holes of one result's records divide this many lemmas. Each keeps at least one.
_SHARED_LEMMA_COUNT = 10


def create_compact_records(report: FileReport) -> list[dict[str, Any]]:
    """The structured content: the records of `prove --json`, with shorter hints."""
    records = report.create_records()
    open_records = [record for record in records if "lemmas" in record]
    for record in open_records:
        record["lemmas"] = record["lemmas"][: max(1, _SHARED_LEMMA_COUNT // len(open_records))]
        record["stuck_goal"] = record["stuck_goal"] and _omit_shared_hypotheses(record["stuck_goal"], record["goal"])
    return records


def format_report(report: FileReport) -> str:
    """The text content. It omits what only a program needs, such as offsets."""
    stated_lemmas = set[str]()
    lines = [line for result in report.results for line in _format_result(result, stated_lemmas)]
    if any(result.status in ("repaired", "shortened") for result in report.results):
        diff = difflib.unified_diff(report.text.split("\n"), report.edited_text.split("\n"), n=0, lineterm="")
        lines += (line.removesuffix("\r") for line in itertools.islice(diff, 2, None))
    lines += filter(None, [report.timeout, report.error and f"error: {report.error}", "Written." * report.is_written])
    return "\n".join(lines)


def _format_result(result: Result, stated_lemmas: set[str]) -> Iterator[str]:
    """A lemma in `stated_lemmas` is only named. The others are added to it."""
    # The edit has the `by`, the parentheses and the indentation that its position needs.
    detail = result.edit.text if result.edit and result.status == "proved" else result.message
    yield f"{result.line}:{result.column} {result.status}: {detail}"
    if hole := result.open_hole:
        sections = {
            "goal": hole.goal,
            "partial proof": hole.partial_proof,
            "stuck at": hole.stuck_goal and _omit_shared_hypotheses(hole.stuck_goal, hole.goal),
            "lemmas": "\n".join(
                lemma.partition(" : ")[0] if lemma in stated_lemmas else lemma for lemma in hole.lemmas
            ),
        }
        stated_lemmas.update(hole.lemmas)
        yield from (f"[{title}]\n{text}" for title, text in sections.items() if text)


def _omit_shared_hypotheses(stuck_goal: str, goal: str) -> str:
    """Each run of hypotheses that `goal` also has becomes `…`."""
    shared = {entry for entry in _ENTRY_START.split(goal) if not entry.startswith("⊢")}
    groups = itertools.groupby(_ENTRY_START.split(stuck_goal), shared.__contains__)
    return "\n".join("…" if is_shared else "\n".join(entries) for is_shared, entries in groups)
