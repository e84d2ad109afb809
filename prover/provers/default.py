"""The prover that needs no model."""

from collections import Counter
from collections.abc import Sequence

from prover.cancellation import CancellationToken
from prover.generators import GENERATORS
from prover.generators.context import HoleContext, TacticGenerator
from prover.lean.messages import LiveGoal
from prover.lean.processes import count_usable_cores
from prover.lean.tactic_runner import TacticRunner
from prover.pantograph.client import Client
from prover.pantograph.goals import GoalState
from prover.pantograph.server import Server
from prover.premises.environment_cache import EnvironmentCache
from prover.provers.base import BaseProver
from prover.provers.theorem import Theorem
from prover.script.minimize import ProofMinimizer
from prover.script.render import render_script
from prover.search.best_first import BestFirstSearch

DEFAULT_WORKERS = min(4, count_usable_cores())
_FALLBACK_TACTICS = ("omega", "simp_all", "grind", "intros", "constructor")


class BestFirstProver(BaseProver):
    """Searches best first, for up to `timeout` seconds in `search`. A hole's budget comes from the settings."""

    generators: Sequence[TacticGenerator] = GENERATORS

    def __init__(self, timeout: float = 10) -> None:
        self.timeout = timeout
        self._request_counts: Counter[str] = Counter()

    def reset(self) -> None:
        self._request_counts = Counter()

    def next_tactic(self, state: GoalState, goal_id: int) -> str | None:
        """Fixed tactics, for a client that cannot query a goal's facts."""
        goal = str(state.goals[goal_id])
        index = self._request_counts[goal]
        self._request_counts[goal] += 1
        return _FALLBACK_TACTICS[index] if index < len(_FALLBACK_TACTICS) else None

    def generate_whole_proof(self, theorem: Theorem) -> str:
        return "first | omega | (simp_all; done) | grind"

    def search_hole(self, goal: LiveGoal, context: HoleContext) -> BestFirstSearch:
        return BestFirstSearch(goal, context, self.generators)

    def _search_state(self, server: Client, root: GoalState, verbose: bool) -> tuple[list[str] | None, int]:
        if not isinstance(server, Server):
            return super()._search_state(server, root, verbose)
        lean = server.connection
        goal = lean.focus_goals(root.state_id)[0]
        context = HoleContext(TacticRunner(lean), EnvironmentCache(lean), workers=DEFAULT_WORKERS)
        search = BestFirstSearch(goal, context, self.generators, verbose=verbose)
        self.search_graph = search.graph.digraph
        try:
            with CancellationToken().with_timeout(self.timeout) as cancellation:
                proof = search.find_unconditional_proof(cancellation)
            lines = (
                list(render_script(ProofMinimizer(context.runner, CancellationToken()).minimize(proof)))
                if proof
                else None
            )
            # Check the rendered script, as in a hole: it can fail although the proof tree is valid.
            return lines if lines and server.is_solved_by(root, "\n".join(lines)) else None, search.graph.step_count
        finally:
            lean.release_goals([goal])
