"""Finished proofs, and the ranking of those above a hole by the similarity of their statements to a goal."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prover.lean.messages import AuthoredProof, Excerpt
from prover.premises.names import hash_words

_BRANCH_MARKS = re.compile(r"^\s*(?:[·.] |(?:\||case |next )[^\n]*?=> ?)*")
_COMMENT = re.compile(r"\s*--.*")


def find_proof_start(text: str, start: int, end: int) -> int | None:
    """The offset of the `:=` or the first `|` that follows a theorem's statement, which is at `start`."""
    depth = 0
    for match in re.compile(r"[(\[{⟨⦃]|([)\]}⟩⦄])|(:=|^ *(?=\| ))", re.MULTILINE).finditer(text, start, end):
        if match[2] is None:
            depth += -1 if match[1] else 1
        elif depth == 0:
            return match.start() if match[2] == ":=" else match.end()
    return None


@dataclass(frozen=True)
class ProofExample:
    name: str
    statement: str
    #: Its text from `:=` on, if that is short and has no hole.
    proof: str
    tactics: Sequence[str]
    cited: Sequence[str] = ()
    projections: Sequence[str] = ()
    symbols: frozenset[int] = frozenset()
    #: Whether the proof matches on patterns, and so may be recursive.
    has_match: bool = False
    #: Whether the proof has a termination hint, or mentions its own theorem.
    is_recursive: bool = False

    @staticmethod
    def parse(proof: AuthoredProof) -> ProofExample:
        texts = proof.name or "", _dedent_excerpt(proof.statement), proof.proof[0] if proof.proof else ""
        tactics = list(dict.fromkeys(map(_dedent_excerpt, proof.tactics)))
        return ProofExample(
            *texts, tactics, proof.cited, proof.projections, proof.symbols, proof.has_match, proof.is_recursive
        )

    @staticmethod
    def parse_text(name: str, text: str, cited: Sequence[str]) -> ProofExample | None:
        """`text` follows the theorem's name. Without a parser for its file, each line counts as a tactic."""
        start = find_proof_start(text, 0, len(text))
        if start is None or "sorry" in text:
            return None
        proof = _COMMENT.sub("", text[start:]).rstrip()
        lines = proof.partition("by")[2].split("\n") if re.match(r":=\s*by\b", proof) else ()
        tactics = (piece.strip() for line in lines for piece in _BRANCH_MARKS.sub("", line).split("<;>"))
        return ProofExample(name, text[:start], proof, list(dict.fromkeys(filter(None, tactics))), cited)

    def get_tactic_weight(self) -> float:
        """The component of each tactic in the proof's unit vector."""
        return 1 / math.sqrt(max(1, len(self.tactics)))


def _dedent_excerpt(excerpt: Excerpt | None) -> str:
    return textwrap.dedent(" " * excerpt[1] + excerpt[0]).strip() if excerpt else ""


class ProofExamples:
    def __init__(self, proofs: Sequence[ProofExample], declaration: str) -> None:
        #: The theorem that contains the hole.
        self.current = proofs[-1] if proofs and f".{proofs[-1].name}".endswith(f".{declaration}") else None
        self.earlier = [proof for proof in proofs if proof is not self.current]
        frequencies = Counter(symbol for proof in proofs for symbol in proof.symbols)
        self._idf = {symbol: math.log(1 + (len(proofs) + 10) / count) ** 2 for symbol, count in frequencies.items()}
        self._norms = [math.sqrt(sum(self._idf[symbol] for symbol in proof.symbols) + 1) for proof in self.earlier]
        words = hash_words(declaration.rpartition(".")[2])
        others = (hash_words(proof.name.rpartition(".")[2]) for proof in self.earlier)
        self._name_similarities = [len(words & other) / (len(words | other) + 1) for other in others]

    def count_finished(self, symbol: int) -> int:
        """The earlier theorems that mention `symbol`, and are not known to have a hole."""
        mentioning = (proof for proof in self.earlier if symbol in proof.symbols)
        return sum(bool(proof.proof or (proof.tactics and "sorry" not in proof.tactics)) for proof in mentioning)

    def get_citations(self, lemmas: Sequence[str]) -> dict[str, list[str]]:
        """What each proof cites. A projection, as in `h.foo`, counts for the `lemmas` with that last component."""
        by_last_component = defaultdict(list)
        for name in lemmas:
            by_last_component[name.rpartition(".")[2]].append(name)
        return {
            proof.name: [*proof.cited, *(name for last in proof.projections for name in by_last_component[last][-3:])]
            for proof in self.earlier
        }

    def find_similar(self, query: Mapping[int, float], count: int) -> list[tuple[ProofExample, float]]:
        """The most similar proofs, each with a score up to about 1. A similar name and proximity add to it."""
        weights = {symbol: weight * self._idf[symbol] for symbol, weight in query.items() if symbol in self._idf}
        query_norm = math.sqrt(sum(weights.values()) + 1)
        scored = []
        for distance, index in enumerate(reversed(range(len(self.earlier)))):
            proof = self.earlier[index]
            shared = sum(weights[symbol] for symbol in proof.symbols & weights.keys())
            similarity = shared / query_norm / self._norms[index] + 0.5 * self._name_similarities[index]
            scored.append((proof, 0.8 * similarity + 0.25 / (1 + distance)))
        return sorted(scored, key=lambda entry: -entry[1])[:count]
