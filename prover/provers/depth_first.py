"""Depth-first search over whole states, by a prover's `next_tactic` and `guidance`, on any Pantograph client."""

from collections import Counter
from dataclasses import dataclass, field

from prover.pantograph.chain import ChainStep, render_scripts, render_tactic
from prover.pantograph.client import Client
from prover.pantograph.goals import GoalState, Site
from prover.search.graph import SearchGraph, SearchState
lazy from prover.provers.base import BaseProver


@dataclass
class _Frame:
    node: int
    state: GoalState
    step: ChainStep | None
    trial_counts: Counter[int] = field(default_factory=Counter)


class DepthFirstSearch:
    def __init__(
        self,
        prover: BaseProver,
        server: Client,
        root: GoalState,
        *,
        verbose: bool = False,
        prefers_bullets: bool = False,
    ) -> None:
        self.graph = SearchGraph()
        self.step_count = 0
        self._deepest_chain: list[ChainStep] = []
        self._prover, self._server, self._root = prover, server, root
        self._verbose, self._prefers_bullets = verbose, prefers_bullets
        self._stack = [_Frame(self._get_node(root, 0)[0], root, None)]

    @property
    def is_exhausted(self) -> bool:
        return not self._stack or self.step_count >= self._prover.max_steps

    def get_best_chain(self) -> list[ChainStep]:
        """The steps to the current state or, after the search has ended, to the deepest state."""
        return self._deepest_chain if self.is_exhausted else self._get_current_chain()

    def _get_current_chain(self) -> list[ChainStep]:
        return [frame.step for frame in self._stack[:] if frame.step]

    def run_step(self) -> list[str] | None:
        """Tries one tactic or backtracks. Returns the lines of a proof, if that completes one."""
        frame = self._stack[-1]
        weights = self._prover.guidance(frame.state)
        goal_id = max(range(len(frame.state.goals)), key=weights.__getitem__)
        is_at_limit = frame.trial_counts[goal_id] >= self._prover.max_trials_per_goal
        proposal = None if is_at_limit else self._prover.next_tactic(frame.state, goal_id)
        self.step_count += 1
        if self._verbose:
            goal, depth = frame.state.goals[goal_id], len(self._stack) - 1
            print(f"step {self.step_count}, depth {depth}, goal {goal_id}: {proposal or 'backtrack'}\n{goal}")
        if not proposal:
            self._stack.pop()
            return None
        tactic = render_tactic(proposal)
        frame.trial_counts[goal_id] += 1
        next_state = self._apply_tactic(frame.state, tactic, goal_id)
        if isinstance(next_state, str):
            self.graph.add_failure(frame.node, tactic, next_state, goal_id)
            return None
        node, is_new = self._get_node(next_state, len(self._stack))
        self.graph.add_success(frame.node, node, tactic, goal_id)
        step = ChainStep(frame.state, goal_id, tactic, next_state)
        if not next_state.goals:
            return self._render_proof(node, [*self._get_current_chain(), step])
        if is_new:
            self._stack.append(_Frame(node, next_state, step))
            self._deepest_chain = max(self._deepest_chain, self._get_current_chain(), key=len)
        return None

    def _apply_tactic(self, state: GoalState, tactic: str, goal_id: int = 0) -> GoalState | str:
        """Returns the resulting state, or the error message."""
        try:
            return self._server.goal_tactic(state, tactic, Site(goal_id))
        except Exception as error:
            # PyPantograph's client raises its own class of this name.
            if type(error).__name__ != "TacticFailure":
                raise
            return str(error)

    def is_proof(self, lines: list[str]) -> bool:
        next_state = self._apply_tactic(self._root, "\n".join(lines))
        return not isinstance(next_state, str) and not next_state.goals

    def _get_node(self, state: GoalState, depth: int) -> tuple[int, bool]:
        key = tuple((tuple(map(str, goal.variables)), goal.target) for goal in state.goals)
        return self.graph.get_node(key, SearchState(state, depth))

    def _render_proof(self, solved_node: int, current_chain: list[ChainStep]) -> list[str] | None:
        path = self._prover._find_shortest_path_to_solved(self.graph.digraph, solved_node) or []
        # States are merged by their printed form, which can hide a difference, so the shortest path is replayed.
        shortest_chain = self._replay_steps([(tactic, goal_id) for _, tactic, goal_id in path], current_chain)
        candidates = (
            lines
            for chain in (shortest_chain, current_chain)
            if chain
            for lines in render_scripts(chain, prefers_bullets=self._prefers_bullets)
        )
        return next(filter(self.is_proof, candidates), None)

    def _replay_steps(self, steps: list[tuple[str, int]], current_chain: list[ChainStep]) -> list[ChainStep]:
        if steps == [(step.tactic, step.goal_id) for step in current_chain]:
            return []
        chain, state = [], self._root
        for tactic, goal_id in steps:
            next_state = self._apply_tactic(state, tactic, goal_id) if goal_id < len(state.goals) else "no such goal"
            if isinstance(next_state, str):
                return []
            chain.append(ChainStep(state, goal_id, tactic, next_state))
            state = next_state
        return chain
