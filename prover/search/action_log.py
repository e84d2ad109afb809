"""Every run of one search, with its features, its result and its cost. This is the scorer's training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prover.scoring.estimates import describe_subgoals
from prover.scoring.scorer import Scored, get_scorer
from prover.search.and_or import GoalNode, TacticApplication
from prover.weights import Features


@dataclass(frozen=True, slots=True)
class LoggedRun:
    goal: Features
    proposal: Features
    failures: Sequence[float]
    heartbeats: float
    #: For an expansion: whether one of its proposals led to a proof of the goal.
    closes: bool
    #: The features of the new goals that it left, if any; whether all were proved; and their cost so far.
    subgoals: Sequence[float]
    is_useful: bool
    subgoal_heartbeats: float


class ActionLog:
    def __init__(self) -> None:
        self._entries: list[tuple[GoalNode, Scored[Any], Sequence[float], float, TacticApplication | None]] = []

    def record_run(
        self,
        node: GoalNode,
        scored: Scored[Any],
        failures: Sequence[float],
        heartbeats: float,
        application: TacticApplication | None = None,
    ) -> None:
        self._entries.append((node, scored, failures, heartbeats, application))

    def iterate_runs(self) -> Iterator[LoggedRun]:
        """The results are those that the search has reached by now."""
        productive: set[Scored[Any]] = set()
        for _, scored, _, _, application in self._entries:
            origin = scored.origin if application and _is_solved(application) else None
            while origin:
                productive.add(origin)
                origin = origin.origin
        for node, scored, failures, heartbeats, application in self._entries:
            if node.features and get_scorer().is_learnable(scored):
                children = application.children if application else ()
                is_solved = application is not None and _is_solved(application)
                yield LoggedRun(
                    node.features,
                    scored.describe(),
                    failures,
                    heartbeats,
                    scored in productive or (is_solved and not children),
                    describe_subgoals(len(children), application.growth) if application and children else (),
                    is_solved,
                    sum(child.heartbeats for child in children),
                )


def _is_solved(application: TacticApplication) -> bool:
    return application.proof is not None and application.proof.is_unconditional
