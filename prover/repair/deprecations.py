"""Replaces a deprecated name by the one that its attribute gives: `h.old_name` becomes `h.new_name`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.lean.inspection import Inspector, Span
from prover.lean.listing import Deprecation
from prover.repair.checks import preserves_assumptions, preserves_syntax
from prover.repair.declaration import Declaration, inspect_change
from prover.repair.edits import Change, shift_offset
from prover.text import SourceText, TextEdit, apply_edits

_RECEIVER = re.compile(r"(?<![\w.')\]])([\w'][\w.']*)\.\Z")


def has_deprecation_message(declaration: Declaration) -> bool:
    return any("has been deprecated" in message.text for message in (*declaration.warnings, *declaration.errors))


def find_rejection_reasons(
    inspector: Inspector, source: SourceText, uses: Sequence[Deprecation], cancellation: CancellationToken
) -> dict[str, str]:
    """By deprecated name, why it must not be replaced. Later commands can unfold a definition, but not a proof."""
    reasons = {
        use.name: f"`{use.replacement}` is not definitionally equal" if use.replacement else "Lean names no replacement"
        for use in uses
        if not (use.replacement and use.is_interchangeable)
    }
    definitions = [use for use in uses if not use.is_proof and use.name not in reasons]
    change = tuple(_generate_edits(source, use)[0] for use in definitions)
    if change and (breakage := inspector.find_breakage(source, change, cancellation)):
        reason = f"replacing the deprecated definitions breaks line {breakage.line}"
        reasons |= {use.name: reason for use in definitions}
    return reasons


def shift_use(use: Deprecation, delta: int) -> Deprecation:
    return replace(use, span=Span(use.span.start + delta, use.span.end + delta))


def replace_deprecated_names(
    inspector: Inspector, original: Declaration, uses: Sequence[Deprecation], cancellation: CancellationToken
) -> tuple[Declaration, list[Deprecation]]:
    """`original` with the replacements that add no error, and the other `uses`, at their offsets in that version."""

    def try_change(change: Change) -> Declaration | None:
        new = inspect_change(inspector, original, change, cancellation)
        is_valid = preserves_syntax(original, new) and preserves_assumptions(original, new)
        return new if is_valid and not new.new_errors else None

    candidates = [_generate_edits(original.source, use) for use in uses]
    if not uses or (replaced := try_change(tuple(edits[0] for edits in candidates))) is None:
        replaced, accepted, remaining = original, tuple[TextEdit, ...](), []
        for use, edits in zip(uses, candidates, strict=True):
            # An edit that includes the receiver of `h.foo.bar` overlaps that of `foo`.
            for edit in (edit for edit in edits if not accepted or accepted[-1].end <= edit.start):
                if new := try_change((*accepted, edit)):
                    replaced, accepted = new, (*accepted, edit)
                    break
            else:
                remaining.append(shift_use(use, shift_offset(accepted, use.span.start) - use.span.start))
        return replaced, remaining
    return replaced, []


def force_replacements(declaration: Declaration, uses: Sequence[Deprecation]) -> SourceText:
    """The text with the replacements of those `uses` that are in proofs, whatever errors they cause."""
    edits = [_generate_edits(declaration.source, use)[0] for use in uses if declaration.is_in_proof(use.span)]
    return SourceText(apply_edits(declaration.source.text, edits))


def _generate_edits(source: SourceText, use: Deprecation) -> list[TextEdit]:
    """The spellings of the replacement. The first keeps the author's notation, and changes only `use.span`."""
    assert use.replacement and use.qualified_replacement
    old_namespace, _, old_base_name = use.name.rpartition(".")
    new_namespace, _, new_base_name = use.qualified_replacement.rpartition(".")
    start, end = use.span
    text = source.text[start:end]
    if source.text.endswith(".", 0, start):
        edits = [TextEdit(start, end, new_base_name)]
        if receiver := _RECEIVER.search(source.text, start - source.get_column_index(start), start):
            edits.append(TextEdit(receiver.start(), end, f"({use.replacement} {receiver[1]})"))
        return edits
    spellings = [use.replacement, use.qualified_replacement]
    if old_namespace == new_namespace and text.endswith(old_base_name):
        spellings.insert(0, text.removesuffix(old_base_name) + new_base_name)
    return [TextEdit(start, end, spelling) for spelling in dict.fromkeys(spellings)]
