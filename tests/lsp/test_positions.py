"""The server's positions against the test client's, which counts in another way."""

import random

import pytest
from lsprotocol.types import Position

from lsp_prover.lsp.positions import Positions
from tests.lsp.client import offset_to_position

CHARACTERS = [
    "a",
    " ",
    "\t",
    "é",
    "∀",
    "𝓝",
    "🙂",
    "e\u0301",
    "\n",
    "\r\n",
    "\r",
    "\f",
    "\v",
    "\x85",
    "\u2028",
    "\ufeff",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_of_random_texts(encoding):
    generator = random.Random(0)
    for _ in range(300):
        text = "".join(generator.choices(CHARACTERS, k=generator.randrange(25)))
        positions = Positions(text, encoding)
        offsets = [offset for offset in range(len(text) + 1) if not (offset and text.startswith("\r\n", offset - 1))]
        expected = {offset: Position(**offset_to_position(text, offset, encoding)) for offset in offsets}
        for offset, position in expected.items():
            assert positions.to_position(offset) == position, (text, offset)
        # A position within a character, or past an end, is at the last boundary before it.
        for position in [
            *expected.values(),
            *(Position(generator.randrange(9), generator.randrange(20)) for _ in range(9)),
        ]:
            assert positions.to_offset(position) == max(o for o in offsets if expected[o] <= position), (text, position)
