"""What a generator can know of a hole, of its search and of one goal."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from prover.cancellation import CancellationToken
from prover.errors import RequestError
from prover.lean.arithmetic import Arithmetic
from prover.lean.client import LeanClient, TacticRequest
from prover.lean.messages import Definition, GoalFacts, Hypothesis, LiveGoal, is_core_module
from prover.lean.tactic_runner import TacticRunner
from prover.premises.environment_cache import EnvironmentCache
from prover.premises.proof_examples import ProofExamples
from prover.premises.ranking import GoalRanking, Ranking
from prover.premises.shard import Shard
from prover.proof.action import Action, Proposal
from prover.weights import SearchWeights, load_weights

#: A definition with this many imported lemmas about it is used through those lemmas, and seldom unfolded.
_LIBRARY_LEMMA_COUNT = 50
_PROBE_HEARTBEATS = 30_000


def is_mathlib_imported(keywords: frozenset[str]) -> bool:
    """Nearly every module of Mathlib imports one of these tactics."""
    return not keywords.isdisjoint(("simp_rw", "linarith", "by_contra!", "gcongr"))


@dataclass(frozen=True)
class HoleContext:
    runner: TacticRunner
    environment: EnvironmentCache
    declaration: str = "goal"
    #: The byte of the buffer at which the hole starts.
    offset: int = 0
    workers: int = 1
    extra_tactics: Sequence[str] = ()
    #: The first action of the proof of each goal that has been solved, by the goal's key.
    solved: dict[str, Action] = field(default_factory=dict)
    #: The declarations with a refuted hole. No proof may depend on them.
    refuted: set[str] = field(default_factory=set)
    #: Returns the token that cancels a request to a model that is made now.
    get_request_cancellation: Callable[[], CancellationToken] = CancellationToken
    weights: SearchWeights = field(default_factory=load_weights)
    #: The actions with lemmas that closed a goal of this hole, by their text, the latest last.
    successes: dict[str, Action] = field(default_factory=dict)


class SearchContext:
    """Shared by all goals of one search. Its caches do not depend on the order in which workers fill them."""

    def __init__(self, root: LiveGoal, hole: HoleContext) -> None:
        self.root = root
        self.hole = hole
        self._is_accepted: dict[str, bool] = {}
        self._values: dict[Hashable, object] = {}
        self._lock = threading.RLock()

    def compute_once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._values:
                self._values[key] = compute()
            return cast("T", self._values[key])

    def get_examples(self, cancellation: CancellationToken) -> ProofExamples:
        def read_examples() -> ProofExamples:
            return ProofExamples(
                self.hole.environment.get_proofs_above(self.hole.offset, cancellation), self.hole.declaration
            )

        return self.compute_once("examples", read_examples)

    def get_ranking(self, cancellation: CancellationToken) -> Ranking:
        imports = self.hole.environment.get_imports(cancellation)

        def create_ranking() -> Ranking:
            file = self.hole.runner.lean.get_file_lemmas(self.root, cancellation)
            citations = self.get_examples(cancellation).get_citations([lemma[0] for lemma in file.lemmas])
            shard = Shard.create(file.lemmas, citations)
            selector, own_modules = self.hole.weights.selector, self.hole.environment.own_modules
            return Ranking(shard, imports, self.hole.declaration, file.unproved, selector, own_modules)

        return self.compute_once("ranking", create_ranking)

    def count_imported_lemmas(self, symbols: Sequence[int], cancellation: CancellationToken) -> int:
        """The number that mention the most frequent of `symbols`. It waits for the premise index."""
        index = self.hole.environment.get_imports(cancellation).index.statements
        return int(index.get_frequencies(np.array(symbols, np.uint32)).max())

    def get_keywords(self, cancellation: CancellationToken) -> frozenset[str]:
        return self.compute_once("keywords", lambda: self.hole.runner.lean.get_keywords(self.root, cancellation))

    def get_scratch_goal(self, cancellation: CancellationToken) -> LiveGoal:
        return self.compute_once("scratch", lambda: self.hole.runner.lean.create_scratch_goal(self.root, cancellation))

    def remove_rejected_lemmas(self, action: Action, cancellation: CancellationToken) -> Action:
        """The equivalent of a lax `action` that runs without `+lax`."""
        lemmas = dict(zip(action.executed_lemmas or action.lemmas, action.lemmas, strict=True))
        accepted = self.filter_lemmas(action.tactic, lemmas, cancellation)
        return replace(action, lemmas=[lemmas[lemma] for lemma in accepted], executed_lemmas=accepted, is_lax=False)

    def filter_lemmas(self, tactic: str, lemmas: Iterable[str], cancellation: CancellationToken) -> list[str]:
        """The `lemmas` that `tactic` accepts. One that it rejects would make a whole list fail."""
        probes, runner = {lemma: f"{tactic} [{lemma}]" for lemma in lemmas}, self.hole.runner
        if unknown := [
            probe for probe in probes.values() if probe not in self._is_accepted and runner.allows_tactic(probe)
        ]:
            requests = [TacticRequest(probe, _PROBE_HEARTBEATS) for probe in unknown]
            # Timing decides which task runs a probe, so it must not add to that task's cache.
            with runner.lean.use_caches(None):
                results = runner.run_batch(self.get_scratch_goal(cancellation), requests, cancellation, is_probe=True)
            for probe, result in zip(unknown, results, strict=True):
                self._is_accepted[probe] = result.status == "ok" and not result.has_warning
        return [lemma for lemma, probe in probes.items() if self._is_accepted.get(probe)]


@dataclass(frozen=True)
class GoalContext:
    goal: LiveGoal
    #: The actions that led here from the hole.
    history: tuple[Action, ...]
    search: SearchContext
    facts: GoalFacts
    #: The definitions that a proof is likely to unfold: those that are not from Lean's core or a developed library.
    own_definitions: Sequence[Definition]
    #: The leading token of each tactic in scope.
    keywords: frozenset[str]
    #: The variables whose type is used through a library's lemmas, such as `ℝ`, and not through its constructor.
    opaque_variables: frozenset[str]
    #: The number of finished theorems about that one of its own recursive functions which has the fewest.
    known_lemma_count: int = 0

    @staticmethod
    def query(
        goal: LiveGoal, history: tuple[Action, ...], search: SearchContext, cancellation: CancellationToken
    ) -> GoalContext:
        facts, keywords = GoalFacts(), frozenset[str]()
        with contextlib.suppress(RequestError):
            facts = search.hole.runner.lean.get_facts(goal, cancellation)
            keywords = search.get_keywords(cancellation)

        def is_from_library(*symbols: int) -> bool:
            return search.count_imported_lemmas(symbols, cancellation) >= _LIBRARY_LEMMA_COUNT

        def count_known(function: Definition) -> int:
            in_file = search.get_examples(cancellation).count_finished(function.symbol)
            return in_file + (search.count_imported_lemmas([function.symbol], cancellation) if function.module else 0)

        def is_library_type(variable: Hypothesis) -> bool:
            # For a user of Mathlib, the first tactics then need not wait for the index.
            is_dependency = variable.module not in search.hole.environment.own_modules
            return (is_dependency and variable.module.startswith("Mathlib.")) or is_from_library(variable.head_symbol)

        def is_standard_library(module: str) -> bool:
            is_container = module.startswith("Std.Data.") and module not in search.hole.environment.own_modules
            return is_container or is_core_module(module)

        own = [definition for definition in facts.definitions if not is_standard_library(definition.module)]
        if any(definition.module or definition.depth for definition in own):
            own = [definition for definition in own if not is_from_library(definition.symbol, definition.root_symbol)]
        structures = (v for v in facts.variables if v.module and not is_core_module(v.module) and v.is_structure)
        opaque = frozenset(v.name for v in structures if not v.is_projected and is_library_type(v))
        recursive = [definition for definition in own if definition.is_recursive]
        outermost = [definition for definition in recursive if not definition.depth] or recursive
        known_count = min(map(count_known, outermost), default=0)
        return GoalContext(goal, history, search, facts, own, keywords, opaque, known_count)

    @property
    def lean(self) -> LeanClient:
        return self.search.hole.runner.lean

    @property
    def has_mathlib(self) -> bool:
        return is_mathlib_imported(self.keywords)

    def select_available(self, actions: Iterable[Action]) -> Iterator[Action]:
        return (action for action in actions if action.keyword in self.keywords)

    def get_arithmetic(self, cancellation: CancellationToken, *, has_formulas: bool = False) -> Arithmetic:
        """Not cached: its cost would otherwise count for whichever expansion happened to ask first."""
        return self.lean.get_arithmetic(self.goal, cancellation, has_formulas=has_formulas)

    def count_steps(self, *keywords: str) -> int:
        """The number of actions in the history whose keyword starts with one of `keywords`."""
        return sum(action.tactic.startswith(keywords) for action in self.history)

    def get_unused_name(self, stem: str) -> str:
        return next(self.iterate_unused_names(stem))

    def iterate_unused_names(self, stem: str) -> Iterator[str]:
        names = (stem + (str(number) if number else "") for number in itertools.count())
        return (name for name in names if name not in self.goal.names)

    def rank_premises(self, cancellation: CancellationToken) -> GoalRanking:
        ranking = self.search.get_ranking(cancellation)
        return self.search.compute_once(("premises", self.goal.key), lambda: ranking.rank_premises(self.facts))


type TacticGenerator = Callable[[GoalContext], Iterable[Proposal]]
