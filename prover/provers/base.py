"""The class that researchers subclass."""

import logging
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from prover.lean.messages import LiveGoal
from prover.lean.model_queries import forbid_declaration
from prover.pantograph.circularity import is_circular
from prover.pantograph.client import Client
from prover.pantograph.goals import GoalState, Tactic
from prover.provers.depth_first import DepthFirstSearch
from prover.provers.in_hole import HoleSearch, hole_theorem
from prover.provers.theorem import Theorem, render_theorem
from prover.search.graph import Digraph, find_shortest_path
lazy from prover.generators.context import HoleContext
lazy from prover.search.interface import Search

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchResult:
    n_goals_root: int
    duration: float
    success: bool
    steps: int


class BaseProver(ABC):
    """A subclass implements `next_tactic` and `generate_whole_proof`."""

    max_steps = 100
    max_trials_per_goal = 5
    #: The graph of the last `search`.
    search_graph: Digraph | None = None
    _theorem: Theorem | None = None

    @property
    def theorem(self) -> Theorem | None:
        """The theorem of the current search. In a hole it is per thread, because one prover serves several files."""
        return hole_theorem.get(self._theorem)

    @theorem.setter
    def theorem(self, theorem: Theorem | None) -> None:
        self._theorem = theorem

    @abstractmethod
    def next_tactic(self, state: GoalState, goal_id: int) -> Tactic | None:
        """A tactic to try on `state.goals[goal_id]`, or `None` to backtrack."""

    @abstractmethod
    def generate_whole_proof(self, theorem: Theorem) -> str:
        """A tactic block from one inference, with no search."""

    def guidance(self, state: GoalState) -> list[float]:
        """A weight for each goal. The highest is tried first."""
        return [1 / (len(goal.variables) + 1) for goal in state.goals]

    def reset(self) -> None:  # noqa: B027
        """Called before each search, to clear the attributes that belong to one search."""

    def search(
        self, server: Client, goal: str | None = None, theorem: Theorem | None = None, verbose: bool = False
    ) -> tuple[SearchResult, list[str] | None]:
        """Proves the proposition `goal`, or a `theorem` of the server's environment without using that theorem.

        The returned lines, in order, are the proof.
        """
        if (goal is None) == (theorem is None):
            raise ValueError("Give exactly one of `goal` and `theorem`")
        if not server.is_automatic():
            raise ValueError("The server must be in automatic mode: remove `automaticMode` from its options")
        start_time = time.monotonic()
        name = theorem.full_name if theorem else None
        statement = server.env_inspect(name)["type"]["pp"] if name else str(goal)
        root = server.goal_start(statement)
        # Our server rejects each circular step during the search. With other servers, the complete proof is checked.
        rejects_circular_steps = not name or forbid_declaration(server.run, root.state_id, name)
        self.reset()
        theorem = theorem or Theorem("goal")
        # LeanDojo's own class of theorems is accepted too.
        if isinstance(theorem, Theorem) and not theorem.theorem_statement:
            theorem = replace(theorem, theorem_statement=render_theorem(theorem.full_name, [], statement))
        self.theorem = theorem
        lines, step_count = self._search_state(server, root, verbose)
        if lines and name and not rejects_circular_steps and is_circular(server, name, statement, lines):
            lines = None
        return SearchResult(len(root.goals), time.monotonic() - start_time, lines is not None, step_count), lines

    def search_hole(self, goal: LiveGoal, context: HoleContext) -> Search:
        """The search that the editor and the command line run on a hole."""
        return HoleSearch(self, goal, context)

    def get_uncounted_seconds(self) -> float:
        """A running total of the prover's one-time or competing work, which is excluded from a hole's budget."""
        return 0

    def _search_state(self, server: Client, root: GoalState, verbose: bool) -> tuple[list[str] | None, int]:
        search = DepthFirstSearch(self, server, root, verbose=verbose)
        self.search_graph = search.graph.digraph
        lines = None
        while lines is None and not search.is_exhausted:
            lines = search.run_step()
        return lines, search.step_count

    def _find_shortest_path_to_solved(
        self, search_graph: Digraph, solved_node_id: int
    ) -> list[tuple[int, str, int]] | None:
        """The fewest steps from node 0, each as the node reached, the tactic and the goal id."""
        path = find_shortest_path(search_graph, solved_node_id)
        if path is None:
            logger.warning("No path leads from the root to node %s", solved_node_id)
        return path
