"""The record of a search: a node for each distinct state, and an edge for each tactic tried."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

lazy import networkx as nx

from prover.lean.messages import LiveGoal

type Digraph = nx.DiGraph[int]

ROOT = 0


class PrintedState(Protocol):
    """Pantograph's `GoalState`."""

    @property
    def goals(self) -> Sequence[Any]: ...


@dataclass(eq=False)
class SearchState:
    """What a node holds under the key `state`."""

    #: Printed, in a depth-first search; as Lean holds them, in a best-first one; `None` after a failed tactic.
    goal_state: PrintedState | tuple[LiveGoal, ...] | None
    depth: int

    @property
    def is_solved(self) -> bool:
        goals = self.goal_state
        return goals is not None and not (goals if isinstance(goals, tuple) else goals.goals)


class SearchGraph:
    """Edges hold `tactic`, `goal_id`, `step` and a `label`: `success`, `failure`, or `part` to one goal of several."""

    def __init__(self) -> None:
        self.digraph: Digraph = nx.DiGraph()
        self.step_count = 0
        self._nodes: dict[Hashable, int] = {}

    def get_node(self, key: Hashable, state: SearchState) -> tuple[int, bool]:
        """The node of the state with this key, and whether it is new."""
        if key in self._nodes:
            return self._nodes[key], False
        self._nodes[key] = self._add_node(state)
        return self._nodes[key], True

    def add_success(self, source: int, target: int, tactic: str, goal_id: int = 0) -> None:
        """Of several tactics between two states, the edge shows the shortest, and lists all under `tactics`."""
        self.step_count += 1
        if not self.digraph.has_edge(source, target):
            self.digraph.add_edge(source, target, label="success", tactics=[])
        edge: dict[str, Any] = self.digraph.edges[source, target]
        if all(len(tactic) < len(other) for other in edge["tactics"]):
            edge.update(tactic=tactic, goal_id=goal_id, step=self.step_count)
        edge["tactics"].append(tactic)

    def add_failure(self, source: int, tactic: str, reason: str, goal_id: int = 0) -> None:
        self.step_count += 1
        target = self._add_node(SearchState(None, self.digraph.nodes[source]["state"].depth + 1))
        self.digraph.add_edge(
            source, target, label="failure", tactic=tactic, goal_id=goal_id, step=self.step_count, error=reason
        )

    def add_part(self, source: int, target: int, goal_id: int) -> None:
        self.digraph.add_edge(source, target, label="part", tactic=None, goal_id=goal_id, step=self.step_count)

    def _add_node(self, state: SearchState) -> int:
        node = len(self.digraph)
        self.digraph.add_node(node, state=state)
        return node


def find_shortest_path(digraph: Digraph, node: int) -> list[tuple[int, str, int]] | None:
    """Each step from the root as the node reached, the tactic and the goal that it was applied to."""
    try:
        path = nx.shortest_path(digraph, ROOT, node)
    except nx.NetworkXNoPath, nx.NodeNotFound:
        return None
    edges = ((target, digraph.edges[source, target]) for source, target in nx.utils.pairwise(path))
    return [(target, edge["tactic"], edge["goal_id"]) for target, edge in edges]
