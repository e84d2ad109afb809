"""An edit in words: "replaced `le_from_lt` with `le_of_lt`; deleted `rfl`"."""

import difflib
import re

from prover.text import TextEdit

_TOKEN = re.compile(r"[\w.'?!]+|\S")
#: Changes with no more equal tokens than this between them are reported as one.
_MAX_GAP_TOKENS = 1
_MAX_CHANGES, _MAX_QUOTE_LENGTH = 4, 60


def summarize_edit(text: str, edit: TextEdit) -> str:
    old, new = (list(_TOKEN.finditer(version)) for version in (text[edit.start : edit.end], edit.text))
    matcher = difflib.SequenceMatcher(None, [token[0] for token in old], [token[0] for token in new], autojunk=False)
    hunks: list[tuple[int, int, int, int]] = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        if hunks and old_start - hunks[-1][1] <= _MAX_GAP_TOKENS:
            old_start, _, new_start, _ = hunks.pop()
        hunks.append((old_start, old_end, new_start, new_end))
    changes = list(dict.fromkeys(_describe_hunk(old[a:b], new[c:d]) for a, b, c, d in hunks))
    omitted = [f"{len(changes) - _MAX_CHANGES} more changes"] if len(changes) > _MAX_CHANGES else []
    return "; ".join([*changes[:_MAX_CHANGES], *omitted]) or "changed the indentation"


def _describe_hunk(old: list[re.Match[str]], new: list[re.Match[str]]) -> str:
    if old and new:
        return f"replaced {_quote_tokens(old)} with {_quote_tokens(new)}"
    return f"deleted {_quote_tokens(old)}" if old else f"inserted {_quote_tokens(new)}"


def _quote_tokens(tokens: list[re.Match[str]]) -> str:
    first_line, *other_lines = tokens[0].string[tokens[0].start() : tokens[-1].end()].splitlines()
    is_truncated = bool(other_lines) or len(first_line) > _MAX_QUOTE_LENGTH
    return f"`{first_line[:_MAX_QUOTE_LENGTH].strip(' ,;')}{' …' * is_truncated}`"
