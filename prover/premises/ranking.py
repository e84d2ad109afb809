"""Ranks the lemmas that a hole sees. Hand-set scores select some hundred candidates, which the selector orders."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prover.lean.messages import GoalFacts, PremiseMatch, is_core_module
from prover.premises.imports import Imports, compute_recency
from prover.premises.index import Indices, InvertedIndex, LemmaIndex, Scores, select_best
from prover.premises.names import NameSubstitution, hash_words
from prover.premises.proof_examples import ProofExample
from prover.premises.shard import Hashes, Shard, hash_names
from prover.weights import Network

#: The most similar lemmas vote for what their proofs cite, and the first of them for its analogues too.
_NEIGHBOUR_COUNT, _TRANSLATED_NEIGHBOUR_COUNT = 24, 6
#: The candidates: by the hand-set score, among the lemmas that the file states or cites, and by name.
_CANDIDATE_COUNT, _NEARBY_CANDIDATE_COUNT, _NAME_CANDIDATE_COUNT = 300, 80, 60
#: The hand-set score, and the selector's probability, of a lemma that is clearly about the goal.
_RELEVANT_SCORE, _RELEVANT_PROBABILITY = 30, 0.015
_LOGICAL_RULE = re.compile(
    r"(Eq|HEq|Iff)\.(comm|symm|trans|refl|rfl|congr\w*|mpr?)|(eq|ne|iff)_comm|h?eq_of_h?eq|Or\.in[lr]|symm|rfl"
)
_LOGIC_MODULES = ("Init.Prelude", "Init.Core", "Init.SimpLemmas")
_LINEAR_RULE = re.compile(
    r"(Nat|Int)\.((le|lt|eq|ne|not|of|and|or|iff|add|sub|succ|zero|one|pos|left|right|self|refl|rfl|trans|total|irrefl"
    r"|antisymm|comm|assoc|cancel)(_|'*$))+"
)


@dataclass(frozen=True, slots=True)
class Premise:
    name: str
    #: Empty for the current file.
    module: str = ""
    is_unproved: bool = False
    score: float = _RELEVANT_SCORE

    @property
    def is_logical(self) -> bool:
        """Whether it is a rule of equality or equivalence. Those fit most goals, and automation has them built in."""
        return bool(self.module and _LOGICAL_RULE.fullmatch(self.name))

    @property
    def is_specific(self) -> bool:
        return (self.score >= _RELEVANT_SCORE / 3 and self.module not in _LOGIC_MODULES) or not self.module

    @property
    def is_linear(self) -> bool:
        """Whether it is a rule of linear arithmetic. `grind` decides that, and would instantiate it without end."""
        return is_core_module(self.module) and bool(_LINEAR_RULE.fullmatch(self.name))


def weigh_symbols(facts: GoalFacts) -> dict[int, float]:
    """A query, from the symbols of the target, of the hypotheses and of the definitions that they unfold to."""
    unfolded = dict.fromkeys((definition.symbol for definition in facts.definitions), 0.5)
    return unfolded | dict.fromkeys(facts.context_symbols, 0.75) | dict.fromkeys(facts.target_symbols, 1.0)


def sort_by_applicability(matches: Iterable[PremiseMatch]) -> list[PremiseMatch]:
    """Keeps the order of the ranking, but moves the premises that unify with the goal forward."""
    return sorted(matches, key=lambda match: match.index * (0.4 if match.is_applicable else 1))


@dataclass(frozen=True)
class Candidates:
    """The lemmas that may serve one goal."""

    #: Their indices in the `Ranking`, and their hand-set scores.
    indices: Indices
    scores: Scores
    #: The input of the selector.
    features: Mapping[str, Scores]
    #: The imported lemmas that are most similar to the goal, each with a similarity of up to 1.
    similar: Sequence[tuple[int, float]]

    def stack_features(self) -> Scores:
        return np.stack(list(self.features.values()), axis=1).astype(np.float32)


@dataclass(frozen=True)
class GoalRanking:
    """The candidates for one goal, the best first."""

    ranking: Ranking
    indices: Indices
    scores: Scores
    similar: Sequence[tuple[int, float]]

    def select_premises(self, count: int, *, is_nearby: bool = False) -> list[Premise]:
        """With `is_nearby`, only the lemmas that the file states or cites."""
        positions = np.flatnonzero(self.ranking.is_nearby[self.indices]) if is_nearby else range(len(self.indices))
        return [self.ranking.get_premise(self.indices[at], self.scores[at]) for at in positions[:count]]

    def iterate_examples(self) -> Iterator[tuple[ProofExample, str, float]]:
        """The proofs of similar imported lemmas, each with its module and its similarity."""
        imports = self.ranking.imports
        for index, similarity in self.similar:
            if example := imports.get_example(index):
                yield example, imports.get_module(index), similarity


class Ranking:
    """Its arrays have the file's lemmas first, and then the imported ones."""

    def __init__(
        self,
        file: Shard,
        imports: Imports,
        declaration: str,
        unproved: Collection[str],
        selector: Network | None,
        own_modules: Collection[str] = (),
    ) -> None:
        """`declaration` is the name of the theorem that contains the hole."""
        self.imports, self._declaration, self._unproved, self._selector = imports, declaration, unproved, selector
        self._file, self._file_count = LemmaIndex([file], imports.index), len(file.names)
        indexes = self._file, imports.index
        self._statements, self._words = [index.statements for index in indexes], [index.words for index in indexes]
        self._masses = np.concatenate([index.masses for index in self._statements], axis=1)
        self._total_masses = self._masses.sum(axis=0)
        self._word_masses = np.concatenate([index.masses[0] for index in self._words])
        recency = compute_recency(self._file_count, 4)
        imported_locality = imports.get_locality(declaration, own_modules)
        self._recency = np.concatenate([recency, np.zeros_like(imported_locality)])
        self._locality = np.concatenate([2.5 + 0.6 * recency, imported_locality])
        file_citations = np.concatenate([self._file.popularity, imports.index.count_citations(self._file.citations)])
        self._file_popularity = np.log1p(file_citations, dtype=np.float32)
        self._popularity = np.concatenate([0 * recency, np.log1p(imports.index.popularity, dtype=np.float32)])
        self._prior = self._locality * (1 + 0.25 * self._popularity + 0.6 * self._file_popularity)
        self.is_nearby: NDArray[np.bool_] = (file_citations > 0) | (self._recency > 0)
        (self._name_matches,), name_mass = _match_keys(self._words, dict.fromkeys(hash_words(declaration), 1))
        self._name_similarity = self._name_matches / np.sqrt((self._word_masses + 1) * (name_mass + 1))
        self._similar_names = select_best(self._name_similarity * self._locality, _NAME_CANDIDATE_COUNT)
        self._neighbour_prior = self._locality**1.5 * (1 + 0.5 * self._recency)
        self._analogues: dict[int, Indices] = {}

    def rank_premises(self, facts: GoalFacts) -> GoalRanking:
        candidates = self.find_candidates(facts)
        scores = candidates.scores
        if self._selector and len(scores):
            sums = self._selector.sum_dense(list(candidates.features), candidates.stack_features())
            logits = self._selector.compute_outputs(sums)[:, 0]
            odds = np.exp(logits - logits.max())
            scores = odds / odds.sum() * (_RELEVANT_SCORE / _RELEVANT_PROBABILITY)
        order = np.argsort(-scores, kind="stable")
        return GoalRanking(self, candidates.indices[order], scores[order], candidates.similar)

    def find_candidates(self, facts: GoalFacts) -> Candidates:
        matches, goal_mass = _match_keys(self._statements, weigh_symbols(facts))
        coverage = matches / (self._masses + 1)
        left, right, premises = matches * coverage * coverage
        total = matches.sum(axis=0)
        fit = np.maximum(left, 0.7 * right) + 0.4 * np.minimum(left, right) + 0.5 * premises
        fit /= 1 + 0.02 * (self._total_masses - total)
        similarity = total / np.sqrt((self._total_masses + 1) * (goal_mass + 1))
        resemblance = (similarity + 0.5 * self._name_similarity) * self._neighbour_prior * (total > 0)
        neighbours = select_best(resemblance, _NEIGHBOUR_COUNT)
        votes, analogue_votes = self._count_votes(neighbours, resemblance[neighbours])
        scores = (fit + 4 * similarity) * self._prior + self._file_popularity + 6 * self._recency
        scores += 20 * (votes + analogue_votes)
        scores *= self._locality > 0
        nearby = np.flatnonzero(self.is_nearby)
        best_nearby = nearby[select_best(scores[nearby], _NEARBY_CANDIDATE_COUNT)]
        at = np.unique(np.concatenate([select_best(scores, _CANDIDATE_COUNT), best_nearby, self._similar_names]))

        target_coverage = _match_keys(self._statements, dict.fromkeys(facts.target_symbols, 1))[0][:, at]
        target_coverage /= self._masses[:, at] + 1
        constants = (constant for statement in facts.statements for constant in statement.constants)
        goal_words = {word for constant in constants for word in hash_words(constant)}
        word_matches = _match_keys(self._words, dict.fromkeys(sorted(goal_words), 1))[0][0, at]
        features = {
            "bias": np.ones(len(at), np.float32),
            "score": np.log1p(scores[at]),
            "relative_score": scores[at] / (scores.max(initial=0) + 1),
            "fit": np.log1p(fit[at]),
            "similarity": similarity[at],
            "resemblance": resemblance[at],
            "votes": np.sqrt(votes[at]),
            "analogue_votes": np.sqrt(analogue_votes[at]),
            "name_similarity": self._name_similarity[at],
            "name_coverage": self._name_matches[at] / (self._word_masses[at] + 1),
            "word_coverage": word_matches / (self._word_masses[at] + 1),
            "unmatched_words": np.log1p(np.maximum(self._word_masses[at] - word_matches, 0)),
            "name_mass": np.log1p(self._word_masses[at]),
            "is_in_file": (at < self._file_count).astype(np.float32),
            "recency": np.sqrt(self._recency[at]),
            "locality": self._locality[at],
            "popularity": self._popularity[at],
            "file_popularity": self._file_popularity[at],
        }
        for part, name in enumerate(("left", "right", "premise")):
            features[f"{name}_coverage"] = coverage[part, at]
            features[f"{name}_target_coverage"] = target_coverage[part]
            features[f"{name}_matched"] = np.log1p(matches[part, at])
            features[f"{name}_unmatched"] = np.log1p(np.maximum(self._masses[part, at] - matches[part, at], 0))
        imported = select_best(resemblance[self._file_count :], _NEIGHBOUR_COUNT)
        similarities = (similarity + 0.5 * self._name_similarity)[imported + self._file_count] / 1.5
        return Candidates(at, scores[at], features, list(zip(imported.tolist(), similarities.tolist(), strict=True)))

    def rank_conclusions(self, facts: GoalFacts, count: int) -> list[Premise]:
        """The lemmas whose conclusion may unify with a goal, which is what `exact?` would try.

        The goal has every symbol of such a conclusion. The score is higher for a more specific one, and lower for
        premises whose symbols the goal lacks.
        """
        matches = _match_keys(self._statements, dict.fromkeys([*facts.target_symbols, *facts.context_symbols], 1))[0]
        missing, conclusion = self._masses - matches, matches[0] + matches[1]
        is_covered = (missing[0] + missing[1] < 0.01) & (conclusion > 0)
        scores = is_covered * (conclusion + matches[2]) / (8 + missing[2])
        # A lemma such as `eq_comm`, which fits every equation, gets a score near 1.
        return [self.get_premise(at, (8 * scores[at]) ** 2) for at in select_best(scores * self._prior, count)]

    def rank_successors(self, facts: GoalFacts, indices: Indices, count: int) -> list[list[Premise]]:
        """For each lemma at `indices`, those that may apply after it: they need its symbols, and no others."""
        symbols = dict.fromkeys([*facts.target_symbols, *facts.context_symbols], 1)
        direct = _match_keys(self._statements, symbols)[0].sum(axis=0)
        is_imported = indices >= self._file_count
        file_keys = iter(self._statements[0].get_keys(indices[~is_imported].tolist()))
        imported_keys = iter(self._statements[1].get_keys((indices[is_imported] - self._file_count).tolist()))
        successors = []
        for index in indices:
            keys = next(imported_keys if index >= self._file_count else file_keys)
            total = _match_keys(self._statements, symbols | dict.fromkeys(keys.tolist(), 1))[0].sum(axis=0)
            missing = np.maximum(self._total_masses - total, 0)
            scores = (total - direct > 0.01) * np.sqrt(total) * self._prior / (1 + (missing / 4) ** 2)
            scores[indices] = 0
            successors.append([self.get_premise(at) for at in select_best(scores, count)])
        return successors

    def get_file_names(self) -> Sequence[str]:
        return self._file.names

    def get_premise(self, index: int, score: float = 0) -> Premise:
        if index < self._file_count:
            return Premise(self._file.names[index], "", self._file.names[index] in self._unproved, float(score))
        index -= self._file_count
        return Premise(self.imports.index.names[index], self.imports.get_module(index), False, float(score))

    def _count_votes(self, neighbours: Indices, resemblances: Scores) -> tuple[Scores, Scores]:
        """For what the proofs of `neighbours` cite, and for the analogues of that."""
        votes, analogue_votes = np.zeros_like(self._prior), np.zeros_like(self._prior)
        for rank, (neighbour, resemblance) in enumerate(zip(neighbours, resemblances, strict=True)):
            is_imported = neighbour >= self._file_count
            index = self.imports.index if is_imported else self._file
            cited = self._find_lemmas(index.get_citations(neighbour - is_imported * self._file_count))
            vote = resemblance / resemblances[0] / (1 + len(cited)) ** 0.3
            votes[cited] += vote
            if rank < _TRANSLATED_NEIGHBOUR_COUNT:
                analogue_votes[self._find_analogues(neighbour, cited)] += vote
        return votes, analogue_votes

    def _find_analogues(self, neighbour: int, cited: Indices) -> Indices:
        if neighbour not in self._analogues:
            substitution = NameSubstitution(self.get_premise(neighbour).name, self._declaration)
            names = [self.get_premise(index).name for index in cited]
            variants = (variant for name in names for variant in substitution.iterate_variants(name) if variant != name)
            self._analogues[neighbour] = self._find_lemmas(hash_names(variants))
        return self._analogues[neighbour]

    def _find_lemmas(self, name_hashes: Hashes) -> Indices:
        imported = self._file_count + self.imports.index.find_lemmas(name_hashes)
        return np.concatenate([self._file.find_lemmas(name_hashes), imported])


def _match_keys(indexes: Sequence[InvertedIndex], query: Mapping[int, float]) -> tuple[Scores, float]:
    """`InvertedIndex.match_keys` for the rows of all `indexes`."""
    matches, masses = zip(*(index.match_keys(query) for index in indexes), strict=True)
    return np.concatenate(matches, axis=1), max(masses)
