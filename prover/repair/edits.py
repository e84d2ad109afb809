"""Edits that insert, replace and delete steps. They follow the file's layout and keep every comment."""

import re
from collections.abc import Sequence

from prover.lean.inspection import Block, Span
from prover.repair.declaration import Declaration, join_spans
from prover.text import SourceText, TextEdit, apply_edits, measure_common_affixes

#: Edits of one text, sorted by offset, that are applied together.
type Change = tuple[TextEdit, ...]

_INDENTATION = re.compile(r"[ ·.]*")
_REST_OF_LINE = re.compile(r";?[ \t]*(?:--[^\r\n]*)?(?=\r?\n|\Z)")
_COMMA_AFTER, _COMMA_BEFORE = re.compile(r"\s*,\s*"), re.compile(r",\s*\Z")


def shift_offset(change: Change, offset: int) -> int:
    """Maps `offset` from the text before `change` to the text after it."""
    return offset + sum(len(edit.text) - (edit.end - edit.start) for edit in change if edit.end <= offset)


def get_inserted_spans(change: Change) -> list[Span]:
    """The span of each edit's `text` after `change` is applied."""
    starts = (shift_offset(change[:index], edit.start) for index, edit in enumerate(change))
    return [Span(start, start + len(edit.text)) for start, edit in zip(starts, change, strict=True)]


def compute_edit(old: str, new: str) -> TextEdit:
    """The single edit from `old` to `new`, extended to word boundaries."""
    prefix_length, suffix_length = measure_common_affixes(old, new)
    while prefix_length and old[prefix_length - 1] not in " \n":
        prefix_length -= 1
    while suffix_length and (old[-suffix_length] not in " \r\n" or old[-suffix_length - 1] == "\r"):
        suffix_length -= 1
    return TextEdit(prefix_length, len(old) - suffix_length, new[prefix_length : len(new) - suffix_length])


def replace_span(declaration: Declaration, span: Span, text: str) -> TextEdit:
    """The comments in `span` move above `text`."""
    newline = _get_indented_newline(declaration, span.start)
    return TextEdit(*span, "".join(comment + newline for comment in get_comments(declaration, span)) + text)


def insert_steps(declaration: Declaration, block: Block, index: int, steps: Sequence[str]) -> TextEdit:
    """Inserts `steps` before `block[index]`, or appends them if `index` is `len(block)`."""
    separator = _choose_separator(declaration, block, index)
    if index < len(block):
        return TextEdit(block[index].start, block[index].start, "".join(step + separator for step in steps))
    end = skip_trailing_comment(declaration, block[-1].end) if "\n" in separator else block[-1].end
    return TextEdit(end, end, "".join(separator + step for step in steps))


def skip_trailing_comment(declaration: Declaration, offset: int) -> int:
    """The offset at which to insert a line, so that a comment after `offset` stays on the line of its step."""
    match = _REST_OF_LINE.match(declaration.source.text, offset)
    return match.end() if match else offset


def replace_with_holes(declaration: Declaration, block: Block, index: int, goal_count: int) -> TextEdit:
    """Replaces `block[index:]` with `goal_count` holes."""
    separator = _choose_separator(declaration, block, index)
    nearest_step = declaration.get_text(block[min(index, len(block) - 1)])
    needs_bullets = "\n" in separator and (goal_count > 1 or nearest_step.startswith("·"))
    steps = ["· sorry" if needs_bullets else "sorry"] * goal_count
    if index == len(block):
        return insert_steps(declaration, block, index, steps)
    return replace_span(declaration, join_spans(block[index:]), separator.join(steps))


def delete_steps(declaration: Declaration, block: Block, first: int, last: int) -> TextEdit:
    """Deletes `block[first : last + 1]`, which must not be the whole block."""
    if first == 0:
        return replace_span(declaration, Span(block[0].start, block[last + 1].start), "")
    gap = Span(block[first - 1].end, block[first].start)
    start = max([gap.start, *(comment.end for comment in declaration.comments if gap.contains_span(comment))])
    is_next_on_same_line = last + 1 < len(block) and "\n" not in declaration.get_text(
        join_spans(block[last : last + 2])
    )
    if is_next_on_same_line and "\n" in declaration.get_text(gap):
        return replace_span(declaration, Span(block[first].start, block[last + 1].start), "")
    span, newline = Span(start, block[last].end), _get_indented_newline(declaration, block[0].start)
    return TextEdit(*span, "".join(newline + comment for comment in get_comments(declaration, span)))


def delete_argument(declaration: Declaration, argument: Span) -> TextEdit:
    """Also deletes the brackets if `argument` is the only entry of its list."""
    text, start = declaration.source.text, argument.start
    if comma := _COMMA_AFTER.match(text, argument.end):
        return TextEdit(start, comma.end(), "")
    if comma := _COMMA_BEFORE.search(text, declaration.span.start, start):
        return TextEdit(comma.start(), argument.end, "")
    is_only_entry = text.endswith(" [", 0, start) and text.startswith("]", argument.end)
    return TextEdit(start - 2, argument.end + 1, "") if is_only_entry else TextEdit(*argument, "")


def extract_tactics(source: SourceText, span: Span, edits: Sequence[TextEdit] = ()) -> str:
    """The text of `span` after the `edits` within it. Each line keeps its column, since Lean's parser reads those."""
    inner = [edit for edit in edits if span.contains_span(Span(edit.start, edit.end))]
    text = apply_edits(source.text[: span.end], inner)[span.start :]
    return " " * source.get_column_index(span.start) + text.replace("\r\n", "\n")


def get_comments(declaration: Declaration, span: Span) -> list[str]:
    return [declaration.get_text(comment) for comment in declaration.comments if span.contains_span(comment)]


def _get_indented_newline(declaration: Declaration, offset: int) -> str:
    return declaration.source.get_line_ending(offset) + " " * declaration.source.get_column_index(offset)


def _choose_separator(declaration: Declaration, block: Block, index: int) -> str:
    """A newline, or `; ` if the steps around `index` share a line."""
    source = declaration.source

    def starts_line(step: Span) -> bool:
        return bool(_INDENTATION.fullmatch(source.text, step.start - source.get_column_index(step.start), step.start))

    if 0 < index < len(block):
        needs_newline = starts_line(block[index])
    else:
        # After `;`, a step would be parsed as part of a nested block at the end of `block[-1]`.
        ends_with_nested_block = index > 0 and any(
            block[-1].contains_span(join_spans(other)) and other[-1].end == block[-1].end
            for other in declaration.blocks
            if other != block
        )
        needs_newline = ends_with_nested_block or any(map(starts_line, block))
    return _get_indented_newline(declaration, block[0].start) if needs_newline else "; "
