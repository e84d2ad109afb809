"""Finds a step or a name with which the existing steps succeed: `intro h` before `exact h.symm` on `⊢ a = b → b = a`.

A candidate runs on the goal before those steps, which costs much less than elaborating the declaration.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from prover.cancellation import CancellationToken
from prover.generators import GENERATORS
from prover.generators.context import GoalContext, HoleContext, SearchContext
from prover.lean.client import TacticRequest
from prover.lean.inspection import Span
from prover.lean.messages import LiveGoal
from prover.proof.action import Action, DeferredExpansion
from prover.repair.declaration import Declaration
from prover.repair.edits import Change, extract_tactics, insert_steps
from prover.repair.names import NameIndex, UnknownName, rename_identifiers
from prover.repair.templates import HoleTemplate
from prover.scoring.scorer import get_scorer
from prover.script.render import BLANK
from prover.text import split_words

_BINDER = re.compile(
    r"(?:\b(?:r?intros?|obtain|have|let|fun|next|case|rename_i|with|ext|funext|by_cases|generalize|suffices)\b|[∀∃λ|])"
    r"(?:(?!:=|=>|↦| : |;|\n).)*\Z"
)
#: The limit for a new step, and the highest expected cost of a deferred expansion.
_MAX_STEP_HEARTBEATS, _MAX_EXPANSION_HEARTBEATS = 2000, 400
_HEARTBEATS_PER_SECOND = 10_000
#: The number of lemmas that are tried for an unknown name, and of name assignments for a step's new hypotheses.
_MAX_LEMMAS, _MAX_ASSIGNMENTS = 120, 16


class StepInsertion:
    def __init__(
        self,
        declaration: Declaration,
        template: HoleTemplate,
        goal: LiveGoal,
        context: HoleContext,
        replay_seconds: float,
    ) -> None:
        """`replay_seconds` limits each run of the text in `template.replaced_span`."""
        assert template.replaced_span
        self._declaration, self._replaced_span = declaration, template.replaced_span
        self._truncation = template.truncation
        self._goal, self._runner, self._workers = goal, context.runner, context.workers
        self._max_replay_heartbeats = replay_seconds * _HEARTBEATS_PER_SECOND
        self._search_context = SearchContext(goal, context)
        self._accessible_names = [name for name in goal.names if name not in goal.renamed]

    def generate_renamings(
        self, unknown: UnknownName, names: NameIndex, cancellation: CancellationToken
    ) -> Iterator[Change]:
        """The replacements of `unknown` with which the existing text closes the goal."""
        if unknown.is_hypothesis:
            changes = [
                rename_identifiers(self._declaration, unknown.base_name, name)
                for name in reversed(self._accessible_names)
            ]
        else:
            ranking = GoalContext.query(self._goal, (), self._search_context, cancellation).rank_premises(cancellation)
            rankings = [
                [premise.name for premise in ranking.select_premises(3 * _MAX_LEMMAS, is_nearby=is_nearby)]
                for is_nearby in (True, False)
            ]
            changes = names.create_renamings(
                self._declaration, unknown, names.find_similar(unknown, _MAX_LEMMAS, rankings)
            )

        def try_renaming(change: Change, cancellation: CancellationToken) -> Change | None:
            return change if change and self._closes_goal("skip", change, cancellation) else None

        yield from self._try_in_parallel(changes, try_renaming, cancellation)

    def generate_insertions(self, cancellation: CancellationToken) -> Iterator[Change]:
        """The insertions of one step after which the existing steps close the goal."""
        if not self._truncation:
            return
        unbound_names = self._find_unbound_names()
        # Every hypothesis of a `LiveGoal` is named, so `rename_i` can only be tested by elaborating the declaration.
        assignments = _generate_assignments(unbound_names, len(self._goal.renamed))
        for assignment in itertools.islice(assignments, 4 if unbound_names else 0):
            yield self._insert_step(_format_rename_i(assignment))
        visited_keys: set[tuple[str, ...]] = {(self._goal.key,)}

        def try_tactic(tactic: str, cancellation: CancellationToken) -> Change | None:
            result = self._runner.run_tactic(self._goal, TacticRequest(tactic, _MAX_STEP_HEARTBEATS), cancellation)
            keys = tuple(goal.key for goal in result.goals)
            if not keys or keys in visited_keys or result.unproved_dependencies:
                return None
            visited_keys.add(keys)
            steps = itertools.islice(_generate_variants(tactic, result.goals, unbound_names), _MAX_ASSIGNMENTS)
            return next((self._insert_step(step) for step in steps if self._closes_goal(step, (), cancellation)), None)

        for tactics in self._generate_tactic_batches(cancellation):
            yield from self._try_in_parallel(tactics, try_tactic, cancellation)

    def _try_in_parallel[T](
        self,
        candidates: Sequence[T],
        try_candidate: Callable[[T, CancellationToken], Change | None],
        cancellation: CancellationToken,
    ) -> Iterator[Change]:
        """Yields in the order of `candidates`. Closing the iterator cancels the remaining calls."""
        with ThreadPoolExecutor(self._workers) as pool, cancellation.with_timeout() as token:
            yield from filter(None, pool.map(try_candidate, candidates, itertools.repeat(token)))

    def _insert_step(self, step: str) -> Change:
        assert self._truncation
        return (insert_steps(self._declaration, *self._truncation, step.split("\n")),)

    def _closes_goal(self, step: str, change: Change, cancellation: CancellationToken) -> bool:
        """Runs `step`, and then the replaced text with `change` applied."""
        source = self._declaration.source
        text = extract_tactics(source, self._replaced_span, change)
        if self._truncation:
            block, _ = self._truncation
            prefix = " " * source.get_column_index(block[0].start) + "(" + step.replace("\n", "; ") + ");"
        else:
            prefix = "exact"
        request = TacticRequest(f"{prefix}\n{text}", self._max_replay_heartbeats, must_close=True)
        return self._runner.run_batch(self._goal, [request], cancellation)[0].status == "ok"

    def _find_unbound_names(self) -> list[str]:
        """The hypotheses and variables that the existing steps use, and that neither they nor the goal bind."""
        text, first_uses = self._declaration.source.text, dict[str, Span]()
        for span in filter(self._replaced_span.contains_span, self._declaration.local_identifiers):
            if text[span.start - 1] not in ".+-":
                first_uses.setdefault(self._declaration.get_text(span).partition(".")[0], span)
        return [
            name
            for name, span in first_uses.items()
            if name not in (*self._accessible_names, "this", "rfl")
            and not text.startswith(" :=", span.end)
            and not _BINDER.search(text, self._replaced_span.start, span.start)
        ]

    def _generate_tactic_batches(self, cancellation: CancellationToken) -> Iterator[list[str]]:
        """The default generators' tactics for the goal: first the immediate actions, then those of expansions."""
        context = GoalContext.query(self._goal, (), self._search_context, cancellation)
        proposals = [proposal for generator in GENERATORS for proposal in generator(context)]
        while proposals:
            scored = list(map(get_scorer().score, proposals))
            steps = (
                entry.proposal for entry in sorted(scored, key=lambda entry: -entry.continuation) if entry.continuation
            )
            tactics = dict.fromkeys(step.text for step in steps if isinstance(step, Action) and "\n" not in step.text)
            yield [tactic for tactic in tactics if set(split_words(tactic)).isdisjoint(self._goal.renamed)]
            inexpensive = (
                entry.proposal
                for entry in sorted(scored, key=lambda entry: -entry.probability)
                if entry.cost <= _MAX_EXPANSION_HEARTBEATS
            )
            expansions = [entry for entry in inexpensive if isinstance(entry, DeferredExpansion) and entry.is_ready()]
            proposals = [proposal for expansion in expansions for proposal in expansion.expand(cancellation)]


def _generate_variants(tactic: str, goals: Sequence[LiveGoal], names: Sequence[str]) -> Iterator[str]:
    """The forms of `tactic` that bind `names`. `goals` are those that `tactic` leaves."""
    fresh_count = len(goals[0].renamed) if len(goals) == 1 else 0
    assignments = _generate_assignments(names, fresh_count)
    if tactic == "intros":
        for count in range(max(1, len(names)), fresh_count + 1):
            yield from ("intro " + " ".join(assignment) for assignment in _generate_assignments(names, count))
    elif not names:
        yield tactic
    elif tactic == "ext":
        yield from ("ext " + " ".join(assignment) for assignment in assignments)
    elif len(segments := BLANK.split(tactic)) == fresh_count + 1 > 1:
        for assignment in assignments:
            yield "".join(segment + name for segment, name in zip(segments, [*assignment, ""], strict=True))
    else:
        yield from (f"{tactic}\n{_format_rename_i(assignment)}" for assignment in assignments)
        yield tactic


def _generate_assignments(names: Sequence[str], count: int) -> Iterator[list[str]]:
    """Each assignment of `names` to `count` hypotheses, with `_` for the others. The last hypotheses come first."""
    for indices in itertools.permutations(reversed(range(count)), len(names)):
        names_by_index = dict(zip(indices, reversed(names), strict=True))
        yield [names_by_index.get(index, "_") for index in range(count)]


def _format_rename_i(assignment: Iterable[str]) -> str:
    return " ".join(["rename_i", *itertools.dropwhile("_".__eq__, assignment)])
