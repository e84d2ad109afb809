"""Fits a script into its hole. What parses there is for Lean to say, so there are a few layouts, best first."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from prover.lean.hole import Hole
from prover.proof.action import has_string_or_comment
from prover.script.render import Script
from prover.text import SourceText, TextEdit

COLUMNS = 100
#: Further right, a script that does not fit on the line starts on the next one.
_MAX_ALIGNED_COLUMN = 40

_MARGIN = re.compile(r" *(?:[·.] +)*")
_OPENS_BLOCK = re.compile(r"(?:(?<![\w.'])by|=>|\bdecreasing_by|\ball_goals) +$")
_TAKES_ANY_TERM = re.compile(r"(?:^|:=|=>|↦|[,⟨(]|<\||\bfrom|\bexact)\s*$")
_ENDS_TERM = re.compile(r"\s*(?:$|--|[,⟩)}]|:(?![=:]))")
_CONTINUED_LINE = re.compile(r" *(?!--)\S[^\n]*\n( *)\S")
#: Each later arm, and each line of an arm, would have to line up with this one.
_INLINE_ARM = re.compile(r"\b(with|fun) \| ")
_LOCATION = re.compile(r"(?<= )at(?: [\w'!?⊢*]+)+")
_ENDS_LINE = re.compile(r"\s*(?:$|--)")


def get_layouts(hole: Hole, script: Script) -> list[TextEdit]:
    """The second keeps the column of the text after the hole, if the next line may be aligned with that text."""
    edits, source = _get_basic_layouts(hole, script), hole.source
    end_column = source.get_column_index(hole.end)
    if (following := _CONTINUED_LINE.match(source.text, hole.end)) and len(following[1]) >= end_column:
        edits.insert(1, replace(edits[0], text=edits[0].text + source.get_line_ending(hole.start) + " " * end_column))
    return edits


def align_edits(source: SourceText, edits: Sequence[TextEdit]) -> list[TextEdit]:
    """Indents each edit for the column that it has once the earlier edits of its line are made. Keeps the order."""
    aligned: dict[TextEdit, TextEdit] = {}
    line, column_shift = -1, 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        if source.get_line_index(edit.start) != line:
            line, column_shift = source.get_line_index(edit.start), 0
        column, text = source.get_column_index(edit.start), edit.text
        margin = "\n" + " " * column
        if column_shift and text.count("\n") == text.count(margin):
            text = text.replace(margin, "\n" + " " * (column + column_shift))
        _, line_break, last_line = text.rpartition("\n")
        column_shift = len(last_line) + (0 if line_break else column + column_shift) - source.get_column_index(edit.end)
        aligned[edit] = replace(edit, text=text)
    return [aligned[edit] for edit in edits]


def _get_basic_layouts(hole: Hole, script: Script) -> list[TextEdit]:
    source = hole.source
    line, column = source.get_line(source.get_line_index(hole.start)), source.get_column_index(hole.start)
    before, after = line[:column], line[column + hole.end - hole.start :]
    margin = len(_MARGIN.match(before)[0])  # type: ignore[index]
    first_on_line = margin == column
    newline = source.get_line_ending(hole.start)

    def create_aligned_edit(opening: str = "", closing: str = "", lines: Sequence[str] = script) -> TextEdit:
        indent = column + len(opening)
        return TextEdit(
            hole.start, hole.end, opening + (newline + " " * indent).join(wrap_lines(lines, indent)) + closing
        )

    def create_next_line_edit(opening: str = "", closing: str = "") -> TextEdit:
        start = hole.start if opening else hole.start - (column - len(before.rstrip(" ")))
        text = "".join(newline + " " * (margin + 2) + line for line in wrap_lines(script, margin + 2))
        return TextEdit(start, hole.end, opening + text + closing)

    short = len(script) == 1 and len(before + script[0] + after) + 3 * (hole.kind == "term") <= COLUMNS
    if hole.kind == "tactic":
        layouts = [create_aligned_edit(), create_aligned_edit("(", ")")]
        if not short and not first_on_line and _OPENS_BLOCK.search(before) and _ENDS_TERM.match(after):
            layouts.insert(0, create_next_line_edit())
        elif before.rstrip().endswith("<;>") and len(script) > 1:
            layouts.reverse()
        return layouts
    bare = bool(_TAKES_ANY_TERM.search(before) and _ENDS_TERM.match(after))
    layouts = (
        [create_aligned_edit("by "), create_aligned_edit("(by ", ")")] if bare else [create_aligned_edit("(by ", ")")]
    )
    if not short and (not bare or _ENDS_LINE.match(after) or column > _MAX_ALIGNED_COLUMN):
        layouts.insert(0, create_next_line_edit("by") if bare else create_next_line_edit("(by", ")"))
    if len(script) == 1 and (term := script[0].removeprefix("exact ")) != script[0]:
        layouts.insert(
            0, create_aligned_edit(lines=[term]) if bare or " " not in term else create_aligned_edit("(", ")", [term])
        )
    return layouts


def wrap_lines(lines: Sequence[str], indent: int) -> list[str]:
    wrapped = []
    for line in lines:
        hanging = " " * (len(_MARGIN.match(line)[0]) + 4)  # type: ignore[index]
        width = max(COLUMNS - indent, 40)
        if (
            len(line) <= width
            or indent > _MAX_ALIGNED_COLUMN
            or has_string_or_comment(line)
            or _INLINE_ARM.search(line)
        ):
            wrapped.append(line)
        elif arm := re.fullmatch(r"( *)((?:\||case|next) .*?=>) (.+)", line):
            # A break after the arm's first word would have to line up with that word.
            wrapped += [arm[1] + arm[2], *wrap_lines([f"{arm[1]}  {arm[3]}"], indent)]
        else:
            # Each name of a location must be to the right of its `at`. `textwrap` does not break at a null character.
            joined = _LOCATION.sub(lambda match: match[0].replace(" ", "\0"), line)
            pieces = textwrap.wrap(
                joined, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
            )
            wrapped += [piece.replace("\0", " ") for piece in pieces]
    return wrapped
