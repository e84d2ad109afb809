"""The lemmas of one module, with their proofs, in the form that is cached."""

import functools
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prover.lean.messages import LemmaSymbols
from prover.premises.names import hash_name, hash_words
from prover.premises.proof_examples import ProofExample

type Hashes = NDArray[np.uint32]

#: A longer theorem is seldom a model for another.
_MAX_THEOREM_CHARACTERS = 1500


def hash_names(names: Iterable[str]) -> Hashes:
    return np.fromiter(map(hash_name, names), np.uint32)


@dataclass(frozen=True, eq=False)
class Shard:
    """Each ragged list is stored as the lengths of its rows and their concatenation."""

    names: list[str]
    #: Compressed JSON: by name, the text of a theorem after its name, and the declarations that the text cites.
    theorems: bytes
    symbol_counts: Hashes
    symbols: Hashes
    word_counts: Hashes
    words: Hashes
    citation_counts: Hashes
    citations: Hashes

    @staticmethod
    def create(
        lemmas: Sequence[LemmaSymbols], cited: Mapping[str, Sequence[str]], texts: Mapping[str, str] | None = None
    ) -> Shard:
        names = [lemma[0] for lemma in lemmas]
        theorems = {name: (texts[name], cited.get(name, ())) for name in names if name in texts} if texts else {}
        return Shard(
            names,
            zlib.compress(json.dumps(theorems).encode(), 1),
            *_concatenate([part for lemma in lemmas for part in lemma[1:]]),
            *_concatenate([hash_words(name) for name in names]),
            *_concatenate([list(map(hash_name, cited.get(name, ()))) for name in names]),
        )

    @staticmethod
    def read(lemmas: Sequence[LemmaSymbols], compiled_file: Path, source_file: Path | None) -> Shard:
        """It has no proofs if the `.ilean` file is missing or has another toolchain's format."""
        cited: dict[str, list[str]] = {}
        texts: dict[str, str] = {}
        try:
            references = json.loads(compiled_file.with_suffix(".ilean").read_bytes())
            cited = _collect_citations(references["references"])
            if source_file:
                texts = _extract_theorems(references["decls"], source_file.read_text(encoding="utf-8-sig"))
        except OSError, ValueError, KeyError, TypeError:
            pass
        return Shard.create(lemmas, cited, texts)

    def get_example(self, name: str) -> ProofExample | None:
        theorem = _decompress_theorems(self.theorems).get(name)
        return ProofExample.parse_text(name, *theorem) if theorem else None

    def dump(self) -> tuple[Any, ...]:
        return "\n".join(self.names), self.theorems, *(array.tobytes() for array in list(vars(self).values())[2:])

    @staticmethod
    def load(names: str, theorems: bytes, *arrays: bytes) -> Shard:
        return Shard(names.split("\n") if names else [], theorems, *(np.frombuffer(data, np.uint32) for data in arrays))


@functools.lru_cache(maxsize=32)
def _decompress_theorems(data: bytes) -> Mapping[str, tuple[str, list[str]]]:
    return dict(json.loads(zlib.decompress(data)))


def _concatenate(rows: Sequence[Collection[int]]) -> tuple[Hashes, Hashes]:
    return np.fromiter(map(len, rows), np.uint32), np.fromiter(chain.from_iterable(rows), np.uint32)


def _collect_citations(references: Mapping[str, Any]) -> dict[str, list[str]]:
    cited: dict[str, list[str]] = defaultdict(list)
    for key, reference in references.items():
        # A usage is four numbers for its range, and then the declaration that it is in.
        users = {usage[4] for usage in reference["usages"] if len(usage) > 4}
        name = json.loads(key).get("c", {}).get("n", "") if users else ""
        for user in users - {name} if name else ():
            cited[user].append(name)
    return cited


def _extract_theorems(ranges: Mapping[str, Sequence[int]], source: str) -> dict[str, str]:
    """Each range is the declaration's and then its name's, as a line and a column for the start and for the end."""
    lines = source.split("\n")
    texts = {
        name: "\n".join(lines[name_line : last_line + 1])[name_end_column:]
        for name, (_, _, last_line, _, _, _, name_line, name_end_column) in ranges.items()
    }
    return {name: text for name, text in texts.items() if len(text) <= _MAX_THEOREM_CHARACTERS}
