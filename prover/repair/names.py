"""Replacements for a name that does not resolve: `append_length` becomes `length_append`."""

import difflib
import functools
import heapq
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prover.lean.inspection import CommandScope, Diagnostic, Span
from prover.repair.declaration import Declaration
from prover.repair.edits import Change
from prover.text import TextEdit

_UNKNOWN_NAME = re.compile(r"(Unknown identifier|Unknown constant|The environment does not contain) `([^`]+)`")
_MISMATCH = re.compile(r"(Application type mismatch)|Type mismatch|Tactic `apply` failed|Function expected")
_PRIVATE_PREFIX = re.compile(r"^_private\..*?\.0\.")
_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+")
#: Lean declares these lemmas of a definition only when they are referenced.
_GENERATED_LEMMAS = ("eq_def", "eq_1", "eq_2", "induct")
#: The number of names that are compared by character, which is slow.
_MAX_RERANKED_NAMES = 300


@dataclass(frozen=True)
class UnknownName:
    """A name that does not resolve, without the field projections after it."""

    namespace: str
    base_name: str
    #: Set for a lemma that resolves but has the wrong type. Only that identifier is then replaced.
    span: Span | None = None

    @property
    def is_hypothesis(self) -> bool:
        """Whether its spelling is that of a hypothesis or a variable, and not that of a lemma."""
        name = self.base_name
        is_short = len(name) <= 3 or bool(re.match(r"this|i?h[^_]{0,5}$|i?h_", name))
        return is_short and not (self.namespace or self.span)


def parse_unknown_name(error: Diagnostic) -> UnknownName | None:
    if not (match := _UNKNOWN_NAME.search(error.first_line)):
        return None
    parts = _strip_private_prefix(match[2]).split(".")
    if match[1] == "Unknown identifier":
        indices = (index for index, part in enumerate(parts) if not part[:1].isupper())
    else:
        indices = (index for index, part in enumerate(parts) if "_" in part)
    base_index = next(indices, len(parts) - 1)
    return UnknownName(".".join(parts[:base_index]), parts[base_index])


def find_suppressed_unknown_name(declaration: Declaration, error: Diagnostic) -> UnknownName | None:
    """`try` and `first` suppress the error of an unknown lemma, so this finds an unbound name in an argument list."""
    identifiers, proofs = declaration.local_identifiers, declaration.proofs
    in_lists = [span for span in identifiers if any(span.end == argument.end for argument in declaration.arguments)]
    other_names = {declaration.get_text(span) for span in identifiers if span not in in_lists}
    statement = declaration.get_text(Span(declaration.span.start, proofs[0].start)) if proofs else ""
    for span in in_lists:
        namespace, _, base_name = (name := declaration.get_text(span)).rpartition(".")
        unknown = UnknownName(namespace, base_name)
        is_lemma = "_" in base_name and not namespace[:1].islower() and not unknown.is_hypothesis
        if is_lemma and span.start < error.span.end and name not in other_names and name not in statement:
            return unknown
    return None


def find_mismatched_lemma(declaration: Declaration, error: Diagnostic) -> UnknownName | None:
    """The lemma at the head of the term that has the wrong type, or that is given an argument of the wrong type."""
    if not (match := _MISMATCH.match(error.first_line)):
        return None
    lemmas = sorted(span for span in declaration.global_identifiers if {"_", "."} & set(declaration.get_text(span)))
    if match[1]:
        starts = {node.start for node in declaration.syntax_nodes if node.contains_span(error.span)}
        lemmas = [span for span in reversed(lemmas) if span.start in starts and span.start < error.span.start]
    else:
        lemmas = list(filter(error.span.contains_span, lemmas))
    for span in lemmas[:1]:
        parts = declaration.get_text(span).split(".")
        base_index = next((index for index, part in enumerate(parts) if not part[:1].isupper()), len(parts) - 1)
        return UnknownName(".".join(parts[:base_index]), parts[base_index], span)
    return None


class NameIndex:
    """The declarations that are in scope for a command, and the namespaces that it may omit."""

    def __init__(self, scope: CommandScope, original: Declaration, imported_names: Sequence[str]) -> None:
        path = [*scope.namespace, *original.name.split(".")[:-1]]
        self._open_namespaces = {".".join(path[:length]) for length in range(len(path) + 1)} | {*scope.open_namespaces}
        self._declared_names, self._imported_names = frozenset(scope.declared_names), imported_names
        components = (part for span in original.global_identifiers for part in original.get_text(span).split("."))
        self._cited_word_sets = {_split_name(component) for component in components if "_" in component}

    def find_similar(self, unknown: UnknownName, count: int, rankings: Sequence[Sequence[str]] = ()) -> list[str]:
        """The `count` most probable replacements. The premises in `rankings` qualify whatever their spelling."""
        words = _split_name(unknown.base_name)
        bonuses: dict[str, float] = {}
        for ranking in rankings:
            premises = map(_strip_private_prefix, ranking)
            in_namespace = (
                name for name in premises if not unknown.namespace or f".{unknown.namespace}." in f".{name}"
            )
            bonuses |= {
                name: max(bonuses.get(name, 0), 0.8 / (1 + rank / 15)) for rank, name in enumerate(in_namespace)
            }
        # The lemmas of one proof often share words, as `le_max_left` and `le_max_right` do.
        cited_word_sets = self._cited_word_sets if rankings else set()
        keywords = words.union(word for cited in cited_word_sets for word in cited if len(word) > 2)
        keyword_pattern = re.compile("|".join(map(re.escape, keywords)), re.IGNORECASE)

        def score_by_words(name: str) -> float:
            namespace, _, base_name = name.rpartition(".")
            name_words = _split_name(base_name)
            cited_similarity = max(
                (_compute_jaccard(cited, name_words) for cited in cited_word_sets if cited != name_words), default=0
            )
            locality_prior = self._score_namespace(unknown, namespace) + 0.15 * (name in self._declared_names)
            return _compute_jaccard(words, name_words) + 0.7 * cited_similarity + locality_prior + bonuses.get(name, 0)

        def score_by_characters(name: str) -> float:
            similarity = difflib.SequenceMatcher(None, unknown.base_name, name.rpartition(".")[2]).ratio()
            return score_by_words(name) + 0.6 * similarity

        imported = (
            _strip_private_prefix(name)
            for name in self._imported_names
            if keyword_pattern.search(name, name.rfind(".") + 1)
        )
        if unknown.namespace:
            # A lemma in another namespace qualifies only if it has the same base name.
            imported = (
                name for name in imported if f"{unknown.namespace}." in name or name.endswith(unknown.base_name)
            )
        generated = (f"{unknown.namespace}.{name}" for name in _GENERATED_LEMMAS if unknown.namespace)
        candidates = sorted({*self._declared_names, *imported, *bonuses, *generated})
        candidates = heapq.nlargest(_MAX_RERANKED_NAMES, candidates, key=score_by_words)
        return heapq.nlargest(count, candidates, key=score_by_characters)

    def create_renamings(self, declaration: Declaration, unknown: UnknownName, names: Iterable[str]) -> list[Change]:
        """For each of `names`, replaces every use of `unknown`. Qualified forms follow, for `protected` names."""
        shortest, qualified = [], []
        rename = functools.partial(rename_identifiers, declaration, only_span=unknown.span)
        for name in names:
            namespace, _, base_name = name.rpartition(".")
            if unknown.namespace and _has_suffix(namespace, unknown.namespace):
                shortest.append(rename(unknown.base_name, base_name))
                continue
            old = f"{unknown.namespace}.{unknown.base_name}".removeprefix(".")
            prefixes = (prefix for prefix in self._open_namespaces if name.startswith(f"{prefix}."))
            open_prefix = max(prefixes, key=len, default="")
            shortest.append(rename(old, name.removeprefix(f"{open_prefix}.")))
            if namespace and namespace == open_prefix:
                qualified.append(rename(old, f"{namespace.rpartition('.')[2]}.{base_name}"))
        return list(filter(None, dict.fromkeys([*shortest[:3], *qualified[:1], *shortest[3:], *qualified[1:4]])))

    def _score_namespace(self, unknown: UnknownName, namespace: str) -> float:
        if unknown.namespace:
            return 0.5 * _has_suffix(namespace, unknown.namespace)
        return 0.4 * (namespace in self._open_namespaces)


def rename_identifiers(declaration: Declaration, old: str, new: str, only_span: Span | None = None) -> Change:
    """Replaces the components `old` with `new` in each identifier of the proofs that does not resolve in full."""
    pattern = re.compile(rf"(?<![^.]){re.escape(old)}(?![^.])")
    # `Nat.foo` may be valid where `foo` is unknown, so a global identifier is renamed only if it has an error.
    failing = (
        span
        for span in declaration.global_identifiers
        if any(span.contains_span(error.span) for error in declaration.errors)
    )
    return tuple(
        TextEdit(span.start + match.start(), span.start + match.end(), new)
        for span in ([only_span] if only_span else sorted([*declaration.local_identifiers, *failing]))
        if old != new and (match := pattern.search(declaration.get_text(span)))
    )


def _strip_private_prefix(name: str) -> str:
    return _PRIVATE_PREFIX.sub("", name)


@functools.lru_cache(maxsize=2**16)
def _split_name(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def _compute_jaccard(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / max(1, len(a | b))


def _has_suffix(namespace: str, suffix: str) -> bool:
    return f".{namespace}".endswith(f".{suffix}")
