"""The results of a run. Text, JSON, annotations and the diff are all made from these records."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from lsp_prover.describe import SKIPPED, format_breakage, format_cases, format_first_line, format_summary
from prover.lean.hole import is_marked_skipped
from prover.session import HoleStatus, Repair, RepairStatus, SorryUse, Suggestion
from prover.text import SourceText, TextEdit, apply_edits, require_holes

type Status = Literal["proved", "reduced", "refuted", "open", "skipped"] | RepairStatus
#: These leave no declaration unproved.
COMPLETE_STATUSES = ("proved", "skipped", "repaired", "deprecated", "shortened", "unchanged")
#: In characters. A goal loses its first hypotheses, and a lemma the end of its statement.
_MAX_GOAL_LENGTH, _MAX_LEMMA_LENGTH = 1500, 160
#: A lemma's name, and the implicit binders that follow it. Those with braces in their type do not match.
_IMPLICIT_BINDERS = re.compile(r"\A(\S+ : )∀(?: \{[^{}]*\})+(?:(, )| )")
_INSTANCE_NAME = re.compile(r"(?<=\[)inst\w* : ")


@dataclass(frozen=True)
class OpenHole:
    """What the search learned about a hole that it did not prove."""

    #: Whether a limit ended the search, so that a longer one may succeed.
    timed_out: bool
    goal: str
    #: The goal at which the most advanced attempt stopped.
    stuck_goal: str | None
    #: A checked case split with `sorry` in some cases, or else the tactics of that attempt.
    partial_proof: str | None
    #: Each as `name : statement`, without its leading implicit binders.
    lemmas: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    """One hole, or one rewritten declaration. Lines and columns count from 1, and columns count characters."""

    line: int
    column: int
    declaration: str | None
    status: Status
    #: The result on one line.
    message: str
    #: The best proof, even if it is not applied, and its unproved dependencies.
    proof: str | None = None
    unproved: tuple[str, ...] = ()
    #: What the diff and `--write` do to the file's text.
    edit: TextEdit | None = None
    seconds: float | None = 0
    open_hole: OpenHole | None = None


@dataclass
class FileReport:
    path: Path
    text: str = ""
    results: Sequence[Result] = ()
    error: str | None = None
    #: Of the compiled imports and the project's configuration that the results depend on.
    modification_times: Mapping[Path, int | None] = field(default_factory=dict)
    #: Whether an interrupted run found the results, and whether their edits are in the file.
    is_resumed: bool = False
    is_written: bool = False
    #: Set if the deadline passed before `results` were complete: what was not done.
    timeout: str | None = None

    @property
    def edited_text(self) -> str:
        """Shortenings refer to the text that the repairs leave, and the edits of holes to the text after both."""
        text, stages = self.text, ("repaired", "shortened")
        for status in stages:
            text = apply_edits(
                text, (result.edit for result in self.results if result.edit and result.status == status)
            )
        proofs = [result.edit for result in self.results if result.edit and result.status not in stages]
        require_holes(text, proofs)
        return apply_edits(text, proofs)

    def create_records(self) -> list[dict[str, Any]]:
        """The JSON objects of `--json` and of the MCP tools."""
        records = [asdict(result) for result in self.results]
        for record in records:
            record |= record.pop("open_hole") or {}
            if record["edit"]:
                # The status already says whether an edit is unfinished.
                del record["edit"]["unfinished"]
        failures = {"timeout": self.timeout, "error": self.error}
        records += ({"status": status, "message": message} for status, message in failures.items() if message)
        return [{"file": str(self.path), **record} for record in records]


def get_position(source: SourceText, offset: int) -> tuple[int, int]:
    """The line and the column of a `Result`."""
    return source.get_line_index(offset) + 1, source.get_column_index(offset) + 1


def create_unlisted_result(source: SourceText, use: SorryUse) -> Result:
    origin = source.text[use.start : use.end].split(maxsplit=1) or ["this"]
    message = f"`{origin[0]}` leaves a proof to `sorry` in a way that cannot be filled. Write `sorry` at that goal"
    is_skipped = is_marked_skipped(source, use.start)
    status: Status = "skipped" if is_skipped else "open"
    return Result(*get_position(source, use.start), use.declaration, status, SKIPPED if is_skipped else message)


def create_hole_result(
    source: SourceText, hole: HoleStatus, applied: Suggestion | None, *, allow_unproved: bool
) -> Result:
    """`applied` is the hole's entry among the suggestions that Lean accepts together."""
    suggestion = applied or next(iter(hole.suggestions), None)
    status: Status = "skipped" if hole.state == "skipped" else "refuted" if hole.state == "refuted" else "open"
    if applied and applied.cases:
        status, message = "reduced", f"{format_cases(applied.cases)}: {format_first_line(applied)}"
    elif applied:
        status, message = "proved", format_first_line(applied)
    elif suggestion:
        if suggestion.breakage:
            reason = format_breakage(suggestion.breakage)
        elif hole.has_unconditional_proof or allow_unproved:
            reason = "does not compile with the others"
        else:
            reason = f"needs --unproved, as it uses {', '.join(suggestion.unproved_dependencies)}"
        message = f"{format_first_line(suggestion)} ({reason})"
    else:
        message = format_summary(hole)
        if hole.is_timed_out and hole.state in ("gave up", "idle") and not hole.search_error:
            limit = "--max-heartbeats" if hole.elapsed_seconds is None else f"{hole.elapsed_seconds:.1f} s"
            message = f"Gave up: timed out at {limit}"
        if hole.partial_proof and hole.partial_proof.cases:
            message += f" (with --partial, {format_cases(hole.partial_proof.cases)})"
    return Result(
        *get_position(source, hole.span[0]),
        declaration=hole.declaration,
        status=status,
        message=message,
        proof=suggestion.text if suggestion else None,
        unproved=suggestion.unproved_dependencies if suggestion else (),
        edit=applied.edit if applied else None,
        seconds=None if hole.elapsed_seconds is None else round(hole.elapsed_seconds, 2),
        open_hole=_describe_open_hole(hole) if status in ("open", "reduced") and hole.goals else None,
    )


def create_repair_result(source: SourceText, repair: Repair) -> Result:
    error = repair.error.partition("\n")[0]
    return Result(
        *get_position(source, repair.offset),
        declaration=repair.declaration or None,
        status=repair.status,
        message=f"{error} ({repair.reason})" if repair.status == "broken" else repair.reason,
        edit=repair.edit,
        seconds=round(repair.seconds, 2),
    )


def _describe_open_hole(hole: HoleStatus) -> OpenHole:
    goal, stuck_goal = _truncate_goal(hole.goals[0].text), _truncate_goal(hole.hints.stuck_goal)
    return OpenHole(
        hole.is_timed_out and not hole.search_error,
        goal,
        stuck_goal if stuck_goal not in ("", goal) else None,
        hole.partial_proof.text if hole.partial_proof else "\n".join(hole.best_path) or None,
        tuple(map(abbreviate_lemma, hole.hints.premises)),
    )


def abbreviate_lemma(lemma: str) -> str:
    """Omits the leading implicit binders, as a statement with `autoImplicit` does, and the names of instances."""
    text = _INSTANCE_NAME.sub("", " ".join(lemma.split()))
    text = _IMPLICIT_BINDERS.sub(lambda match: match[1] if match[2] else f"{match[1]}∀ ", text)
    return textwrap.shorten(text, _MAX_LEMMA_LENGTH, placeholder=" …")


def _truncate_goal(goal: str) -> str:
    return goal if len(goal) <= _MAX_GOAL_LENGTH else "…" + goal[-_MAX_GOAL_LENGTH:]
