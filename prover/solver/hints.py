"""Hints for a hole that is given up: the best premises, and the goal at which the best path is stuck."""

from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext, HoleContext, SearchContext
from prover.lean.messages import LiveGoal
from prover.lean.value_queries import find_candidate
from prover.search.best_first import BestFirstSearch
from prover.search.interface import Search

_PREMISE_COUNT = 5
_VALUE_TEST_HEARTBEATS = 700


@dataclass(frozen=True)
class Hints:
    #: Each as `name : statement`.
    premises: tuple[str, ...] = ()
    stuck_goal: str = ""


def collect_hints(goal: LiveGoal, search: Search, hole: HoleContext, cancellation: CancellationToken) -> Hints:
    context = search.context if isinstance(search, BestFirstSearch) else SearchContext(goal, hole)
    ranking, lean = GoalContext.query(goal, (), context, cancellation).rank_premises(cancellation), hole.runner.lean
    ranked = ranking.select_premises(2 * _PREMISE_COUNT)
    statements = lean.get_statements(
        goal, [premise.name for premise in ranked if premise.name not in hole.refuted], cancellation
    )

    def is_false(subgoal: LiveGoal) -> bool:
        return find_candidate(hole.runner, subgoal, _VALUE_TEST_HEARTBEATS, cancellation, describes=False).is_falsified

    stuck_goal = search.get_stuck_goal(is_false)
    return Hints(tuple(statements[:_PREMISE_COUNT]), lean.print_goal(stuck_goal, cancellation) if stuck_goal else "")
