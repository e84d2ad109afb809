"""Runs a `BaseProver` in a hole: `generate_whole_proof` once, and then the depth-first search."""

import math
import textwrap
from concurrent.futures import wait
from contextvars import ContextVar

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError
from prover.lean.messages import LiveGoal
from prover.lean.model_queries import create_hole_sender, describe_source
from prover.pantograph.client import fetch_goals
from prover.pantograph.goals import GoalState
from prover.proof.action import Action
from prover.proof.tree import ProofTree
from prover.provers.depth_first import DepthFirstSearch
from prover.provers.isolation import isolate_prover
from prover.provers.theorem import Theorem, get_proof_variants
from prover.provers.validation import ValidatingClient
from prover.threads import run_in_background
lazy from prover.generators.context import HoleContext
lazy from prover.provers.base import BaseProver

CALL_TIMEOUT_SECONDS = 300.0
_POLL_SECONDS = 1.0

#: The theorem of the hole for which the current thread calls a prover.
hole_theorem: ContextVar[Theorem] = ContextVar("hole_theorem")


class HoleSearch:
    is_minimizable = False
    #: Its steps are limited by the prover's `max_steps`.
    heartbeats = 0.0

    def __init__(self, prover: BaseProver, goal: LiveGoal, context: HoleContext) -> None:
        self._prover, self._goal = isolate_prover(prover), goal
        # No cancellation token: the prover would not propose an interrupted tactic again when the search resumes.
        client = ValidatingClient(create_hole_sender(context.runner))
        goals = fetch_goals(client.run, goal.state_id)
        source = describe_source(client.run, goal.state_id, context.offset)
        self._theorem = Theorem.from_goal(context.declaration, goals[0], source)
        self._variables = goals[0].variables
        self._search = DepthFirstSearch(self._prover, client, GoalState(goal.state_id, goals), prefers_bullets=True)
        self.graph = self._search.graph
        self._is_started = self._has_proof = False

    @property
    def is_exhausted(self) -> bool:
        return self._has_proof or self._search.is_exhausted

    def find_next_proof(self, cancellation: CancellationToken, max_heartbeats: float = math.inf) -> ProofTree | None:
        while not self.is_exhausted and not cancellation.is_set():
            try:
                lines = self._run_step(cancellation)
            except Interrupted:
                return None
            if lines:
                self._has_proof = True
                return ProofTree(self._goal, Action("prover", "\n".join(lines)))
        return None

    def reject_proof(self, proof: ProofTree) -> None:
        self._has_proof = False

    def get_best_path(self) -> list[str]:
        return [step.tactic for step in self._search.get_best_chain()]

    def get_stuck_goal(self, is_false: object) -> None:
        return None

    def extract_partial_proofs(self) -> list[ProofTree]:
        return []

    def _start_search(self) -> list[str] | None:
        """Returns the prover's whole proof, if it closes the goal."""
        self._is_started = True
        self._prover.reset()
        self._prover.theorem = self._theorem
        try:
            text = self._prover.generate_whole_proof(self._theorem)
        except NotImplementedError:
            return None
        proof = textwrap.dedent(text or "").strip()
        variants = (variant.split("\n") for variant in get_proof_variants(proof, self._variables)) if proof else ()
        return next(filter(self._search.is_proof, variants), None)

    def _run_step(self, cancellation: CancellationToken) -> list[str] | None:
        """Calls the prover on another thread, so that a call that never returns cannot block the scheduler."""

        def call_prover() -> list[str] | None:
            hole_theorem.set(self._theorem)
            return (None if self._is_started else self._start_search()) or self._search.run_step()

        result = run_in_background(call_prover)
        while not wait([result], _POLL_SECONDS).done:
            if cancellation.is_set() and not wait([result], CALL_TIMEOUT_SECONDS).done:
                raise ProverError(
                    f"The prover {type(self._prover).__name__} has not returned for {CALL_TIMEOUT_SECONDS:g} s after "
                    "its search was cancelled. Fix it, or choose another prover."
                )
        return result.result()
