"""A file's text, and the same text as Lean reads it: UTF-8, with LF line ends and no byte order mark."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prover.errors import ProverError

MAX_CHARACTERS = 5_000_000
BOM = "\ufeff"
SORRIES = ("sorry", "admit")
# Each alternative starts with a literal, and looks behind only then: `re` skips to those four times as fast.
_TOKEN = re.compile(
    r"""--[^\r\n]*|/-|r(?<![\w']r)(\#*)".*?"\1|"(?:[^"\\]|\\.)*"|'(?<![\w'\]]')(?:[^'\\]|\\.)'|«[^»]*»"""
    r"|sorry(?<!\wsorry)(?!\w)|admit(?<!\wadmit)(?!\w)",
    re.DOTALL,
)
#: For the text after a string that may be interpolated, whose end only Lean's parser can find.
_UNLEXED_TOKEN = re.compile(r"\b(?:sorry|admit)\b|--[ \t]*lsp-prover: [\w-]+[ \t]*(?=\r?$)", re.MULTILINE)
#: A command that can fail once a proof no longer contains `sorry`.
_PROOF_OBSERVER = re.compile(
    r"/--(?:(?!-/|/--).)*?sorr(?:(?!-/|/--).)*+-/\s*#guard_msgs|sorryAx|collectAxioms", re.DOTALL
)
_QUALIFIED_NAME = re.compile(r"[\w.'?!]+")
_WORD = re.compile(r"[\w'?!]+")
_NESTING = re.compile(r"/-|-/")


@dataclass(frozen=True)
class TextEdit:
    """Replaces `start:end` of a text."""

    start: int
    end: int
    text: str
    #: Whether the text is meant to contain `sorry`, as only a partial proof is.
    unfinished: bool = False


def apply_edits(text: str, edits: Iterable[TextEdit]) -> str:
    pieces, copied = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[copied : edit.start], edit.text]
        copied = edit.end
    return "".join(pieces) + text[copied:]


def measure_common_affixes(old: str, new: str) -> tuple[int, int]:
    """How many characters two texts share at their start, and then at their end."""
    head = _measure_common_prefix(old, new)
    return head, _measure_common_prefix(old[head:][::-1], new[head:][::-1])


def _measure_common_prefix(one: str, other: str) -> int:
    """A bisection that compares only the undecided range: this runs at each keystroke."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def split_qualified_names(text: str) -> list[str]:
    return _QUALIFIED_NAME.findall(text)


def count_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def to_code_points(text: str) -> NDArray[np.uint32]:
    """For finding a long text's lines at each keystroke."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def _find_line_starts(codes: NDArray[Any]) -> list[int]:
    return list((np.flatnonzero(codes == ord("\n")) + 1).tolist())


def _may_hide_code(literal: str) -> bool:
    """Whether a string, if it is interpolated, has a `sorry` or a quote in one of its terms."""
    return "{" in literal and (literal.count("{") != literal.count("}") or any(word in literal for word in SORRIES))


def require_holes(text: str, edits: Iterable[TextEdit]) -> None:
    """The last check before proofs are written: each edit must replace one `sorry`, and only spaces with it."""
    for edit in edits:
        if (replaced := text[edit.start : edit.end]).lstrip(" ") not in SORRIES:
            raise ProverError(f"The proof was not applied: it would replace {replaced!r}. Please report this.")


@dataclass(frozen=True)
class SourceText:
    text: str

    @cached_property
    def for_lean(self) -> str:
        return self.text.removeprefix(BOM).replace("\r\n", "\n")

    @cached_property
    def _starts(self) -> list[int]:
        """Where each of Lean's lines starts in the text."""
        return [int(self.text.startswith(BOM)), *_find_line_starts(to_code_points(self.text))]

    @cached_property
    def _byte_starts(self) -> list[int]:
        return [0, *_find_line_starts(np.frombuffer(self.for_lean.encode(errors="replace"), np.uint8))]

    def get_line_index(self, offset: int) -> int:
        return max(0, bisect_right(self._starts, offset) - 1)

    def get_line(self, line_index: int) -> str:
        start, *rest = self._starts[line_index : line_index + 2]
        return self.text[start : rest[0] - 1].removesuffix("\r") if rest else self.text[start:]

    def get_column_index(self, offset: int) -> int:
        return max(0, offset - self._starts[self.get_line_index(offset)])

    def to_byte(self, offset: int) -> int:
        line_index = self.get_line_index(offset)
        return self._byte_starts[line_index] + count_bytes(self.get_line(line_index)[: self.get_column_index(offset)])

    def from_byte(self, byte: int) -> int:
        line_index = bisect_right(self._byte_starts, byte) - 1
        head = self.get_line(line_index).encode(errors="replace")[: byte - self._byte_starts[line_index]]
        return self._starts[line_index] + len(head.decode())

    def get_line_ending(self, offset: int) -> str:
        """How the line at `offset` ends; for a last line without an end, how the one above does."""
        end = self.text.find("\n", offset)
        end = end if end >= 0 else self.text.rfind("\n")
        return "\r\n" if end > 0 and self.text[end - 1] == "\r" else "\n"

    @cached_property
    def sorries(self) -> list[tuple[int, int]]:
        """The span of each `sorry` that is not certainly in a comment or a string. Lean decides which are holes."""
        return [token.span() for token in self._tokens if token[0] in SORRIES] if self.mentions_sorry else []

    @cached_property
    def mentions_sorry(self) -> bool:
        """Much faster than `sorries`."""
        return any(word in self.text for word in SORRIES)

    def find_sorries_between(self, start: int, end: int) -> list[tuple[int, int]]:
        return self.sorries[bisect_left(self.sorries, (start,)) : bisect_left(self.sorries, (end,))]

    @cached_property
    def last_observer_offset(self) -> int:
        """The offset of the last command that inspects a proof for `sorry`, or -1."""
        return max((match.start() for match in _PROOF_OBSERVER.finditer(self.text)), default=-1)

    @cached_property
    def comments(self) -> dict[int, str]:
        """The text of each `--` comment, by its line."""
        return {self.get_line_index(t.start()): t[0][2:].strip() for t in self._tokens if t[0].startswith("--")}

    @cached_property
    def _tokens(self) -> list[re.Match[str]]:
        tokens: list[re.Match[str]] = []
        offset = 0
        while token := _TOKEN.search(self.text, offset):
            if token[0].startswith('"') and _may_hide_code(token[0]):
                return [*tokens, *_UNLEXED_TOKEN.finditer(self.text, token.start())]
            offset, depth = token.end(), int(token[0] == "/-")
            while depth and (mark := _NESTING.search(self.text, offset)):
                offset, depth = mark.end(), depth + (1 if mark[0] == "/-" else -1)
            if depth:
                break
            tokens.append(token)
        return tokens
