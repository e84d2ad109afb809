"""Compares lemmas with a goal by the rare symbols, and the rare words of names, that they share."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from prover.premises.shard import Hashes, Shard, hash_names

type Scores = NDArray[np.float32]
type Indices = NDArray[np.intp]

#: A statement has symbols for its left side or conclusion, for its right side, and for its premises.
_STATEMENT_PART_COUNT = 3
#: Without a background index, rarity is computed as if there were this many more rows.
_PRIOR_ROW_COUNT = 100


class InvertedIndex:
    """Each row has `part_count` sets of keys. The rarity of a key counts the rows of `background` too."""

    def __init__(self, counts: Hashes, keys: Hashes, part_count: int, background: InvertedIndex | None) -> None:
        self.row_count = len(counts) // part_count
        cells = np.arange(len(counts), dtype=np.uint64).reshape(part_count, self.row_count).T.ravel()
        pairs = np.sort(keys.astype(np.uint64) << np.uint64(32) | np.repeat(cells, counts))
        self._cells = pairs.astype(np.uint32)
        ordered = (pairs >> np.uint64(32)).astype(np.uint32)
        starts = np.flatnonzero(np.diff(ordered, prepend=ordered[:1] + np.uint32(1)))
        self._keys, self._bounds = ordered[starts], np.append(starts, len(ordered))
        frequencies = np.diff(self._bounds)
        total_frequencies = frequencies + (background.get_frequencies(self._keys) if background else 0)
        total_row_count = self.row_count + (background.row_count if background else _PRIOR_ROW_COUNT)
        self._rarity = np.log1p(total_row_count / (total_frequencies + 1)).astype(np.float32)
        masses = np.bincount(self._cells, np.repeat(self._rarity, frequencies), len(counts))
        #: By part and row, the sum of its keys' rarities.
        self.masses: Scores = masses.astype(np.float32).reshape(part_count, self.row_count)

    def get_frequencies(self, keys: Hashes) -> NDArray[np.int64]:
        indices, is_known = _find_sorted(self._keys, keys)
        frequencies = np.zeros(len(keys), np.int64)
        frequencies[is_known] = self._bounds[indices + 1] - self._bounds[indices]
        return frequencies

    def get_keys(self, row_indices: Sequence[int]) -> list[Hashes]:
        """For each of these rows, the keys of all its parts. It reads the whole index."""
        is_selected = np.zeros(self.masses.shape, np.bool_)
        is_selected[:, row_indices] = True
        positions = np.flatnonzero(is_selected.ravel()[self._cells])
        keys = self._keys[np.searchsorted(self._bounds, positions, "right") - 1]
        return [keys[self._cells[positions] % self.row_count == row_index] for row_index in row_indices]

    def match_keys(self, query: Mapping[int, float]) -> tuple[Scores, float]:
        """The mass that each part of each row shares with `query`, whose weights are up to 1, and the query's mass."""
        indices, is_known = _find_sorted(self._keys, np.fromiter(query, np.uint32, len(query)))
        weights = np.fromiter(query.values(), np.float32, len(query))[is_known] * self._rarity[indices]
        shared = np.zeros(self.masses.size, np.float32)
        for index, weight in zip(indices, weights, strict=True):
            shared[self._cells[self._bounds[index] : self._bounds[index + 1]]] += weight
        return shared.reshape(self.masses.shape), float(weights.sum())


class LemmaIndex:
    def __init__(self, shards: Sequence[Shard], background: LemmaIndex | None = None) -> None:
        def concatenate(field: str) -> Hashes:
            return np.concatenate([np.empty(0, np.uint32), *(getattr(shard, field) for shard in shards)])

        self.names = [name for shard in shards for name in shard.names]
        self.shard_indices = np.repeat(np.arange(len(shards)), [len(shard.names) for shard in shards])
        self.statements: InvertedIndex = InvertedIndex(
            concatenate("symbol_counts"),
            concatenate("symbols"),
            _STATEMENT_PART_COUNT,
            background.statements if background else None,
        )
        self.words: InvertedIndex = InvertedIndex(
            concatenate("word_counts"), concatenate("words"), 1, background.words if background else None
        )
        hashes = hash_names(self.names)
        self._hash_order = np.argsort(hashes)
        self._hashes = hashes[self._hash_order]
        self.citations = concatenate("citations")
        self._citation_bounds = np.concatenate([[0], np.cumsum(concatenate("citation_counts"), dtype=np.int64)])
        self.popularity = self.count_citations(self.citations)

    def find_lemmas(self, name_hashes: Hashes) -> Indices:
        """The indices of those names that are here."""
        return self._hash_order[_find_sorted(self._hashes, name_hashes)[0]]

    def count_citations(self, name_hashes: Hashes) -> Indices:
        return np.bincount(self.find_lemmas(name_hashes), minlength=len(self.names))

    def get_citations(self, lemma_index: int) -> Hashes:
        return self.citations[self._citation_bounds[lemma_index] : self._citation_bounds[lemma_index + 1]]


def select_best(scores: Scores, count: int) -> Indices:
    """The indices of the highest positive `scores`, the highest first."""
    threshold = np.partition(scores, -count)[-count] if len(scores) > count else 0
    best = np.flatnonzero(scores >= threshold if threshold > 0 else scores > 0)
    return best[np.argsort(-scores[best], kind="stable")[:count]]


def _find_sorted(ordered: Hashes, keys: Hashes) -> tuple[Indices, NDArray[np.bool_]]:
    """The indices in `ordered` of the `keys` that it has, and which those are."""
    indices = np.searchsorted(ordered, keys)
    is_known = indices < len(ordered)
    is_known[is_known] = ordered[indices[is_known]] == keys[is_known]
    return indices[is_known], is_known
