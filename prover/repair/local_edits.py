"""Changes that need no goal and no search: `simp [removed, foo]` becomes `simp [foo]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prover.lean.inspection import Diagnostic
from prover.repair.declaration import Declaration
from prover.repair.edits import Change, delete_argument, delete_steps
from prover.repair.names import NameIndex, find_suppressed_unknown_name, parse_unknown_name
from prover.text import TextEdit

_NO_GOALS, _NO_PROGRESS = re.compile("no goals", re.IGNORECASE), re.compile("made no progress")


@dataclass(frozen=True)
class LocalEdit:
    change: Change
    #: Whether the error message points to this change. It may then be correct even if a later step fails.
    is_implied_by_error: bool = False


def generate_local_edits(declaration: Declaration, error: Diagnostic, names: NameIndex) -> Iterator[LocalEdit]:
    """In order of decreasing probability."""
    unknown = parse_unknown_name(error)
    if (lemma := unknown or find_suppressed_unknown_name(declaration, error)) and not lemma.is_hypothesis:
        changes = names.create_renamings(declaration, lemma, names.find_similar(lemma, 3))
        yield from (LocalEdit(change, bool(unknown)) for change in changes)
    for argument in [argument for argument in declaration.arguments if argument.contains_span(error.span)][-1:]:
        yield LocalEdit((delete_argument(declaration, argument),), bool(unknown))
        if not unknown:
            text = declaration.get_text(argument)
            yield LocalEdit((TextEdit(*argument, text[1:].lstrip() if text.startswith("←") else f"← {text}"),))
    for block, index in declaration.find_failing_steps(error)[:1]:
        if 0 < index < len(block) - 1 and _NO_GOALS.search(error.first_line):
            yield LocalEdit((delete_steps(declaration, block, index, len(block) - 1),))
        if index < len(block) > 1:
            has_no_effect = bool(_NO_PROGRESS.search(error.first_line))
            yield LocalEdit((delete_steps(declaration, block, index, index),), has_no_effect)
