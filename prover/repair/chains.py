"""Searches for a chain such as `induction l <;> simp_all [f]`, in which each tactic acts on all remaining goals."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prover.lean.messages import LiveGoal
from prover.lean.tactic_cache import TacticCache
from prover.proof.action import Action
from prover.repair.action_space import MIN_COST, ActionSpace
from prover.repair.squeeze import squeeze_action
from prover.script.render import Script
from prover.solver.suggestion import count_script_tokens
from prover.text import split_words

_MAX_GOAL_COUNT, _MAX_STEP_COUNT, _MAX_TACTIC_HEARTBEATS = 12, 5, 1200
#: A longer line is broken after a `<;>`.
_MAX_LINE_LENGTH = 90
#: Before minimization, a chain has more lemmas, and so may take this multiple of its limit.
_UNMINIMIZED_FACTOR = 1.6
#: A lemma list counts as this many entries before minimization.
_EXPECTED_LEMMA_COUNT = 1


@dataclass(frozen=True)
class _Step:
    action: Action
    goals: tuple[LiveGoal, ...]
    #: Whether `action` fails on some of `goals`, and so needs `try`.
    is_optional: bool


@dataclass(frozen=True)
class _Chain:
    #: The goals that remain.
    goals: tuple[LiveGoal, ...]
    #: The generated names of hypotheses, which a script cannot mention.
    inaccessible_names: frozenset[str]
    steps: tuple[_Step, ...] = ()
    heartbeats: int = 0

    @property
    def actions(self) -> list[Action]:
        return [step.action for step in self.steps]

    def render_script(self, max_lemma_count: int | None = None) -> Script:
        lines, is_joinable = list[str](), False
        for step in self.steps:
            action = replace(step.action, lemmas=step.action.lemmas[:max_lemma_count])
            text = "try " * step.is_optional + action.text
            if len(step.goals) > 1 and is_joinable:
                joined = f"{lines[-1]} <;> {text}"
                lines[-1:] = [joined] if len(joined) <= _MAX_LINE_LENGTH else [f"{lines[-1]} <;>", f"  {text}"]
            else:
                lines.append("all_goals " * (len(step.goals) > 1) + text)
            # A `<;>` would continue the nested tactic.
            is_joinable = {"try", "by"}.isdisjoint(split_words(text))
        return tuple(lines)


class ChainSearch:
    """A best-first search, in which a chain's priority is the sum of the costs of its options."""

    def __init__(self, goal: LiveGoal, space: ActionSpace, cache: TacticCache) -> None:
        self._space, self._cache = space, cache
        self._root = _Chain((goal,), frozenset(goal.renamed))
        #: An entry without an action represents all options of its chain.
        self._queue: list[tuple[float, int, _Chain, Action | None]] = [(MIN_COST, 0, self._root, None)]
        self._sequence_numbers = itertools.count(1)
        self._seen: set[tuple[str, ...]] = {(goal.key,)}

    @property
    def priority(self) -> float:
        """Of the next step. It is infinite once the search is exhausted."""
        return self._queue[0][0] if self._queue else math.inf

    def run_step(self, max_token_count: float, max_heartbeats: float) -> Script | None:
        """Extends one chain by one action, and returns the proof that this completes within both limits, if any."""
        (priority, _, parent, action), limit = heapq.heappop(self._queue), _UNMINIMIZED_FACTOR * max_heartbeats
        if action is None:
            # The last goal is usually the hardest, and has the most hypotheses.
            for cost, option in self._space.get_options(parent.goals[-1]):
                self._enqueue_chain(priority - MIN_COST + cost, parent, option)
            return None
        planned = replace(parent, steps=(*parent.steps, _Step(action, parent.goals, is_optional=False)))
        is_short = count_script_tokens(planned.render_script(_EXPECTED_LEMMA_COUNT)) <= max_token_count
        if not (is_short and (chain := self._extend_chain(parent, action, limit))):
            return None
        if not chain.goals:
            scripts = (
                c.render_script() for c in self._generate_versions(chain, limit) if c.heartbeats <= max_heartbeats
            )
            return next((script for script in scripts if count_script_tokens(script) <= max_token_count), None)
        if len(chain.steps) < _MAX_STEP_COUNT and (keys := tuple(goal.key for goal in chain.goals)) not in self._seen:
            self._seen.add(keys)
            self._enqueue_chain(priority + _get_progress_cost(parent, chain, limit) + MIN_COST, chain, None)
        return None

    def _enqueue_chain(self, priority: float, chain: _Chain, action: Action | None) -> None:
        heapq.heappush(self._queue, (priority, next(self._sequence_numbers), chain, action))

    def _extend_chain(self, chain: _Chain, action: Action, limit: float) -> _Chain | None:
        if not chain.inaccessible_names.isdisjoint(word.partition(".")[0] for word in split_words(action.text)):
            return None
        goals, heartbeats, failure_count, names = list[LiveGoal](), chain.heartbeats, 0, set[str]()
        for goal in chain.goals:
            result = self._cache.run_tactic(goal, action.text, min(_MAX_TACTIC_HEARTBEATS, max(1, limit - heartbeats)))
            if result.status == "timeout" or result.unproved_dependencies:
                return None
            heartbeats += result.heartbeats
            failure_count += result.status == "failed"
            goals += [goal] if result.status == "failed" else result.goals
            names.update(name for subgoal in result.goals for name in subgoal.renamed)
        if failure_count == len(chain.goals) or len(goals) > _MAX_GOAL_COUNT or any(g.has_metavariables for g in goals):
            return None
        if action.text == "intros" and len(chain.goals) == 1 and goals and goals[0].renamed:
            return self._extend_chain(chain, Action(action.rule, "intro", " ".join(goals[0].renamed)), limit)
        step = _Step(action, chain.goals, is_optional=failure_count > 0)
        return _Chain(tuple(goals), chain.inaccessible_names | names, (*chain.steps, step), heartbeats)

    def _replay_actions(self, actions: Sequence[Action], limit: float) -> _Chain | None:
        """The chain of the first `actions` that close the goal, if any do."""
        chain: _Chain | None = self._root
        for action in actions:
            chain = chain and (self._extend_chain(chain, action, limit) if chain.goals else chain)
        return chain if chain and not chain.goals else None

    def _generate_versions(self, chain: _Chain, limit: float) -> Iterator[_Chain]:
        """The minimized `chain`, and then a faster but longer version."""
        yield (chain := self._minimize_chain(chain, limit))
        actions = [squeeze_action(self._cache, step.action, step.goals) for step in chain.steps]
        yield from filter(None, [self._replay_actions(actions, limit)])

    def _minimize_chain(self, chain: _Chain, limit: float) -> _Chain:
        def replace_action(index: int, *actions: Action) -> _Chain:
            edited = [*chain.actions[:index], *actions, *chain.actions[index + 1 :]]
            shorter = self._replay_actions(edited, limit) if index < len(chain.steps) else None
            return shorter if shorter and len(shorter.steps) == len(edited) else chain

        for index in reversed(range(len(chain.steps) - 1)):
            chain = replace_action(index)
        for index in reversed(range(len(chain.steps))):
            chunk_size = len(chain.actions[index].lemmas) if chain.actions[index].tactic != "rw" else 0
            while chunk_size:
                for start in reversed(range(0, len(chain.actions[index].lemmas), chunk_size)):
                    action = chain.actions[index]
                    lemmas = [*action.lemmas[:start], *action.lemmas[start + chunk_size :]]
                    chain = replace_action(index, replace(action, lemmas=lemmas))
                chunk_size = min(chunk_size, len(chain.actions[index].lemmas)) // 2
            for name in chain.actions[index].generalizing:
                names = [other for other in chain.actions[index].generalizing if other != name]
                chain = replace_action(index, replace(chain.actions[index], generalizing=names))
        return chain


def _get_progress_cost(parent: _Chain, chain: _Chain, limit: float) -> float:
    """Negative for a step that closes some goals. It grows as the chain uses up its heartbeats."""
    return min(0, math.log(len(chain.goals) / len(parent.goals))) + (chain.heartbeats - parent.heartbeats) / limit
