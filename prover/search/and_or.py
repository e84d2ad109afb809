"""The AND/OR graph of goals and tactic applications, and the choice of the next goal to work on.

There is one priority: cost over probability. For a proposal the cost is expected, and for an application it is what
its subgoals have used. So a proof is found at about the cost of its tactics over the product of their probabilities.
"""

import heapq
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from prover.lean.messages import LiveGoal
from prover.proof.action import Action
from prover.proof.tree import ProofTree
from prover.scoring.scorer import Costs, Scored

_sequence_numbers = itertools.count()


@dataclass(eq=False)
class GoalNode:
    id: int
    goal: LiveGoal
    #: The actions by which the goal was first reached.
    history: tuple[Action, ...]
    #: The input of the learned scorer. It is empty until the generators run.
    features: Mapping[str, float] = field(default_factory=dict)
    #: A heap of the proposals that wait, each after its priority. The lowest runs first.
    queue: list[tuple[float, int, Scored[Any]]] = field(default_factory=list)
    #: For each tactic's text, the one queue entry that is valid.
    proposed: dict[str, Scored[Action]] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    applications: dict[tuple[str, ...], TacticApplication] = field(default_factory=dict)
    parents: list[TacticApplication] = field(default_factory=list)
    #: The cost of this goal and of all below it.
    heartbeats: float = 0
    #: The number of its tasks that are running, and of its expansions that are not ready.
    pending_count: int = 0
    proof: ProofTree | None = None
    is_exhausted: bool = False
    is_refuted: bool = False
    #: Whether it has a proof that lacks only the proofs of tested lemmas.
    is_reduced: bool = False

    @property
    def is_solved(self) -> bool:
        return self.proof is not None and self.proof.is_unconditional

    def push(self, priority: float, scored: Scored[Any]) -> None:
        heapq.heappush(self.queue, (priority, next(_sequence_numbers), scored))


@dataclass(eq=False)
class TacticApplication:
    """An action that succeeded. `step` is its proof without the branches."""

    source: GoalNode
    step: ProofTree
    goals: tuple[LiveGoal, ...]
    children: tuple[GoalNode, ...]
    probability: float
    #: The size of the largest subgoal over that of the goal.
    growth: float
    heartbeats: float = 0
    #: The part of `heartbeats` that went to proposals other than the steps of a plan.
    unplanned_heartbeats: float = 0
    proof: ProofTree | None = None
    is_rejected: bool = False
    is_reduced: bool = False

    @property
    def open_children(self) -> list[GoalNode]:
        if self.step.unproved_dependencies:
            return [child for child in self.children if child.proof is None]
        return [child for child in self.children if not child.is_solved]

    @property
    def is_active(self) -> bool:
        if self.is_rejected or (self.step.unproved_dependencies and self.source.proof):
            return False
        children = self.open_children
        return bool(children) and not any(child.is_exhausted or child.is_refuted for child in children)

    @property
    def is_preliminary(self) -> bool:
        return bool(self.step.action.lemma and self.step.action.lemma.is_preliminary)

    @property
    def progress(self) -> float:
        return 1 - len(self.open_children) / max(1, len(self.children))

    def get_priority(self, costs: Costs) -> float:
        """A plan loses its precedence once its own steps have failed."""
        if self.is_preliminary and self.children[0].is_solved:
            # Its other subgoal has all the proofs that its source has.
            return 0
        priority = (self.heartbeats + costs.new_goal) / self.probability * self._get_risk_factor(costs)
        priority = max(priority, self.unplanned_heartbeats / costs.max_unplanned_weight)
        return priority / (1 + costs.progress_bonus * self.progress)

    def _get_risk_factor(self, costs: Costs) -> float:
        """Multiplies the priority. A stronger goal may be false, and a tested lemma is often useless."""
        if self.step.action.is_strengthening:
            return math.sqrt(1 + self.heartbeats / costs.strengthening_trial)
        if self.is_reduced:
            return 1 / costs.reduction_bonus
        return math.sqrt(1 + self.heartbeats / costs.lemma_trial) if self.step.action.lemma else 1

    def get_child_priority(self, child: GoalNode, costs: Costs) -> float:
        """A lemma waits until the rest of the proof has had the chance to show that it is useful."""
        if self.is_preliminary:
            return child is not self.children[0]
        is_waiting = self.step.action.lemma and child is self.children[0] and not self.is_reduced
        return child.heartbeats + (costs.lemma_delay if is_waiting else 0)


type Path = list[TacticApplication]


def select_goal(node: GoalNode, costs: Costs, visited: set[GoalNode]) -> tuple[GoalNode, Path] | None:
    """The goal whose first proposal should run next, and the path to it."""
    visited.add(node)
    active = [
        (application.get_priority(costs), application)
        for application in node.applications.values()
        if application.is_active
    ]
    for priority, application in sorted(active, key=lambda entry: entry[0]):
        if node.queue and node.queue[0][0] <= priority:
            break
        for child in sorted(application.open_children, key=lambda child: application.get_child_priority(child, costs)):
            if child not in visited and (selected := select_goal(child, costs, visited)):
                return selected[0], [application, *selected[1]]
    if node.queue:
        return node, []
    node.is_exhausted = (
        not node.pending_count and node.proof is None and not any(entry[1].is_active for entry in active)
    )
    return None


def charge_path(node: GoalNode, path: Path, heartbeats: float, *, is_planned: bool) -> None:
    node.heartbeats += heartbeats
    for application in path:
        application.heartbeats += heartbeats
        application.unplanned_heartbeats += 0 if is_planned else heartbeats
        application.source.heartbeats += heartbeats


def find_best_path(root: GoalNode) -> Path:
    """The applications with the most progress, each on the first goal that the previous one leaves open."""
    path: Path = []
    node = root
    while candidates := [
        application for application in node.applications.values() if application.is_active and application.heartbeats
    ]:
        path.append(max(candidates, key=lambda application: (application.progress, application.heartbeats)))
        node = path[-1].open_children[0]
        if any(application.source is node for application in path):
            break
    return path


def propagate_proof(application: TacticApplication) -> Iterator[TacticApplication]:
    """Propagates a new or shorter proof towards the root, and yields each application that it improves."""
    pairs = zip(application.children, application.goals, strict=True)
    branches = tuple(replace(child.proof, goal=goal) for child, goal in pairs if child.proof)
    if application.is_rejected or len(branches) < len(application.children):
        propagate_reduction(application)
        return
    proof = replace(application.step, branches=branches)
    if application.proof and application.proof.rank <= proof.rank:
        return
    application.proof, node = proof, application.source
    is_improvement = node.proof is None or proof.rank < node.proof.rank
    if is_improvement:
        node.proof = proof
    yield application
    for parent in node.parents if is_improvement else ():
        yield from propagate_proof(parent)


def propagate_reduction(application: TacticApplication) -> None:
    """Marks `application` and its ancestors, as far as tested lemmas would complete their proofs."""
    required = application.children[1:] if application.step.action.lemma else application.children
    is_complete = all(child.is_solved or child.is_reduced for child in required)
    if is_complete and application.open_children and not application.is_reduced:
        application.is_reduced = application.source.is_reduced = True
        for parent in application.source.parents:
            propagate_reduction(parent)


def recompute_proofs(nodes: Collection[GoalNode]) -> Iterator[TacticApplication]:
    """Finds every proof again, after an application has been rejected."""
    applications = [application for node in nodes for application in node.applications.values()]
    for node in nodes:
        node.proof = None
    for application in applications:
        application.proof = None
    for application in applications:
        if not application.children:
            yield from propagate_proof(application)
