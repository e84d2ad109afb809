"""The conditions that an edited declaration must meet, besides having no new error."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from prover.lean.inspection import Span
from prover.repair.declaration import Declaration, EditedDeclaration
from prover.text import TextEdit, split_words

_NATIVE_EVALUATION = re.compile(r"\b(native_decide|bv_decide|bv_check)\b|\+native\b")


def preserves_syntax(old: Declaration, new: EditedDeclaration) -> bool:
    """Whether `new` parses, has the comments of `old`, and ends before the same command."""

    def split_comments(declaration: Declaration) -> list[str]:
        return " ".join(map(declaration.get_text, declaration.comments)).split()

    return new.is_parsed and new.comparison.has_same_end and split_comments(old) == split_comments(new)


def preserves_assumptions(original: Declaration, new: EditedDeclaration) -> bool:
    """Whether `new` changes no signature, and adds to `original` no `sorry` and no unproved dependency."""
    uses_native_evaluation = _NATIVE_EVALUATION.search(original.get_text(original.span))
    allowed = original.unproved_dependencies | ({"native evaluation"} if uses_native_evaluation else set())
    # An error also puts `sorryAx` in the term.
    has_hidden_sorry = new.has_sorry_term and not (new.errors or new.sorry_count)
    return (
        new.sorry_count <= original.sorry_count
        and not (has_hidden_sorry or new.comparison.has_changed_signature)
        and new.unproved_dependencies <= allowed
    )


def preserves_interface(original: Declaration, new: EditedDeclaration) -> bool:
    """Whether `new` declares every name that `original` does, as by `where`, and has no additional warning."""
    old_warnings, new_warnings = (Counter(w.first_line for w in version.warnings) for version in (original, new))
    return not new.comparison.missing_names and new_warnings <= old_warnings


def adds_banned_word(old: Declaration, change: Sequence[TextEdit], banned_words: Collection[str]) -> bool:
    """An edit may keep the author's uses of a word."""
    removed = Counter(word for edit in change for word in split_words(old.get_text(Span(edit.start, edit.end))))
    inserted = Counter(word for edit in change for word in split_words(edit.text))
    return not (inserted - removed).keys().isdisjoint(banned_words)
