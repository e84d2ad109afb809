"""The words of declarations' names, and the substitution that turns one name into another."""

import difflib
import functools
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

#: A word ends at `_`, at `.` and before a capital letter.
_WORD = re.compile(r"[A-Z]*[^\W_A-Z]+|[A-Z]+|[?!]")


def split_name(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def hash_name(name: str) -> int:
    return zlib.crc32(name.encode())


@functools.lru_cache(maxsize=2**16)
def _hash_words(part: str) -> tuple[int, ...]:
    return tuple(map(hash_name, split_name(part)))


def hash_words(name: str) -> set[int]:
    return {word for part in name.replace(".", "_").split("_") for word in _hash_words(part)}


def align_sequences(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The items of `old` that `new` replaces one for one. The first replacement of an item counts."""
    substitution: dict[str, str] = {}
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "replace" and old_end - old_start == new_end - new_start:
            substitution = dict(zip(old[old_start:old_end], new[new_start:new_end], strict=True)) | substitution
    return substitution


class NameSubstitution:
    """From `List.length_take` and `Array.size_take`, it turns `List.length_drop` into `Array.size_drop`."""

    def __init__(self, old: str, new: str, other_pairs: Iterable[tuple[str, str]] = ()) -> None:
        """`other_pairs` are further names that correspond, such as those in the statements of `old` and `new`."""
        (self._old_namespace, _, old), (self._new_namespace, _, new) = old.rpartition("."), new.rpartition(".")
        self._words: dict[str, str] = {}
        for old_name, new_name in [(old, new), *other_pairs]:
            self._words = align_sequences(split_name(old_name), split_name(new_name)) | self._words

    def iterate_variants(self, name: str) -> Iterator[str]:
        """The names that may correspond to `name`, the likeliest first. The last is `name`."""
        # A proof about `left` that cites a lemma about `right` has a counterpart that does the reverse.
        swaps = {new: old for old, new in self._words.items()} | self._words
        moved = name
        if self._old_namespace and name.startswith(f"{self._old_namespace}."):
            moved = f"{self._new_namespace}{name.removeprefix(self._old_namespace)}".lstrip(".")
        variants = [_replace_words(base, words) for words in (swaps, self._words, {}) for base in (moved, name)]
        yield from (variant for variant in dict.fromkeys(variants) if variant != name)
        yield name


def _replace_words(name: str, words: Mapping[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if (word := words.get(match[0].lower())) is None:
            return match[0]
        return word.capitalize() if match[0][0].isupper() else word

    return _WORD.sub(replace, name) if words else name
