"""LSP positions and string offsets. pygls's own conversion also breaks lines at form feeds and U+2028."""

from bisect import bisect_right
from functools import cached_property

import numpy as np
from lsprotocol import types

from prover.text import to_code_points

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def serialize_position(position: types.Position) -> dict[str, int]:
    return {"line": position.line, "character": position.character}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self.text, self._encoding = text, encoding
        self._codec, self._unit = _CODECS[encoding]

    @cached_property
    def _starts(self) -> list[int]:
        codes = to_code_points(self.text)
        feeds, returns = codes == ord("\n"), codes == ord("\r")
        returns[:-1] &= ~feeds[1:]
        return [0, *(np.flatnonzero(feeds | returns) + 1).tolist()]

    def to_offset(self, position: types.Position) -> int:
        """A position past the end of its line, or of the text, is at that end."""
        if position.line >= len(self._starts):
            return len(self.text)
        start, *rest = self._starts[position.line : position.line + 2]
        line = self.text[start : rest[0] if rest else None].rstrip("\r\n")
        head = line.encode(self._codec, "replace")[: position.character * self._unit]
        return start + len(head.decode(self._codec, "ignore"))

    def to_position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        head = self.text[self._starts[line] : offset]
        return types.Position(line, len(head.encode(self._codec, "replace")) // self._unit)

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> Positions:
        """The server requests full synchronization, but some editors still send ranges."""
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = sorted(map(self.to_offset, (change.range.start, change.range.end)))
            return Positions(self.text[:start] + change.text + self.text[end:], self._encoding)
        return Positions(change.text, self._encoding)

    def get_line_span(self, offset: int) -> tuple[int, int]:
        """The line that contains `offset`, without its line ending."""
        line = bisect_right(self._starts, offset) - 1
        return self._starts[line], self.to_offset(types.Position(line, len(self.text)))

    def to_range(self, start: int, end: int) -> types.Range:
        return types.Range(self.to_position(start), self.to_position(end))
