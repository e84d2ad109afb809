"""The base class of the provers that use a model."""

import re
import threading
import weakref
from abc import abstractmethod
from collections import Counter

from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.lean.messages import LiveGoal
from prover.lean.model_queries import describe_source
from prover.models.inference import Candidate, InferenceClient, RequestBudget, RequestControl
from prover.models.prompts import ModelInput, PromptFormat, extract_goal, render_goal
from prover.models.search import ModelSearch
from prover.pantograph.client import Client, fetch_goals
from prover.pantograph.goals import GoalState
from prover.pantograph.server import Server
from prover.provers.base import BaseProver
from prover.provers.theorem import Theorem
from prover.provers.validation import ValidatingClient, validate_lexically
lazy from prover.generators.context import GoalContext, HoleContext
lazy from prover.lean.tactic_runner import TacticRunner
lazy from prover.search.interface import Search

#: The most loading time that is excluded from a hole's budget. A download can take hours.
_MAX_UNCOUNTED_LOADING_SECONDS = 60.0
#: The default of `late_timeout`: the seconds after a hole's timeout for which a reply is awaited.
LATE_TIMEOUT_SECONDS = 600.0
#: For a theorem without a file. Published provers were trained on files that import Mathlib.
_DEFAULT_HEADER = "import Mathlib\n\n"


class ModelProver(BaseProver):
    """A subclass implements `load_model` and `generate_candidates`.

    In a hole, its candidates are added to those of the default prover, unless `alone` is set.
    """

    #: Whether the model runs on this machine, and so competes with Lean for CPU time.
    is_local = True
    #: Set before `load_model` in the language server, which runs unattended and next to Lean's own server.
    is_in_editor = False

    def __init__(
        self, *, alone: bool, max_requests: int, repairs: int, concurrency: int = 1, late_timeout: float = 0
    ) -> None:
        if not late_timeout >= 0:
            raise ProverError("`late_timeout` must not be negative.")
        self.late_timeout = late_timeout
        self.alone, self.max_requests, self.repairs = alone, max_requests, repairs
        self.inference_client = InferenceClient(self.load_model, self.generate_candidates, concurrency)
        self._request_counts: Counter[str] = Counter()
        self._search_budget: RequestBudget | None = None
        self._search_header = ""
        #: One budget for each hole. The searches of a hole's goals share its `TacticRunner`.
        self._hole_budgets: weakref.WeakKeyDictionary[TacticRunner, RequestBudget] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    @abstractmethod
    def load_model(self) -> PromptFormat:
        """Called once, on a background thread."""

    @abstractmethod
    def generate_candidates(self, model_input: ModelInput, control: RequestControl) -> list[Candidate]:
        """Tactics or proofs, best first."""

    def add_premises(
        self, model_input: ModelInput, context: GoalContext, cancellation: CancellationToken
    ) -> ModelInput:
        return model_input

    def reset(self) -> None:
        self._request_counts = Counter()

    def next_tactic(self, state: GoalState, goal_id: int) -> str | None:
        goal = state.goals[goal_id]
        model_input = ModelInput(
            render_goal(goal),
            Theorem.from_goal("goal", goal).theorem_statement,
            header=self._search_header,
        )
        model_input = self._add_state_premises(model_input, state, goal_id)
        candidates = self.inference_client.wait_for_candidates(
            model_input, self._search_budget or RequestBudget(self.max_requests)
        )
        tactics = [candidate.text for candidate in candidates if not validate_lexically(candidate.text)]
        index = self._request_counts[model_input.goal]
        self._request_counts[model_input.goal] += 1
        return tactics[index] if index < len(tactics) else None

    def generate_whole_proof(self, theorem: Theorem | str) -> str:
        """If the model generates single tactics, returns the best one for the theorem's initial goal."""
        statement = theorem if isinstance(theorem, str) else theorem.theorem_statement
        if not statement:
            raise ValueError("A model needs the theorem's `theorem_statement`")
        header = "" if re.search(r"^import ", statement, re.MULTILINE) else _DEFAULT_HEADER
        model_input = ModelInput(extract_goal(statement), statement, header=header)
        candidates = self.inference_client.wait_for_candidates(model_input, RequestBudget(self.max_requests))
        return candidates[0].text if candidates else ""

    def search_hole(self, goal: LiveGoal, context: HoleContext) -> Search:
        with self._lock:
            budget = self._hole_budgets.setdefault(context.runner, RequestBudget(self.max_requests))
        return ModelSearch(self, budget, goal, context)

    def get_uncounted_seconds(self) -> float:
        """Excludes half of a local model's inference time, so that the other generators keep their CPU time."""
        is_competing = self.is_local and not self.alone
        return (
            min(self.inference_client.loading_stopwatch.seconds, _MAX_UNCOUNTED_LOADING_SECONDS)
            + is_competing * self.inference_client.inference_stopwatch.seconds / 2
        )

    def _add_state_premises(self, model_input: ModelInput, state: GoalState, goal_id: int) -> ModelInput:
        """Like `add_premises`, for a goal of `search`."""
        return model_input

    def _search_state(self, server: Client, root: GoalState, verbose: bool) -> tuple[list[str] | None, int]:
        self._search_budget = RequestBudget(self.max_requests)
        source = describe_source(server.run, root.state_id)
        self._search_header = source.header if source else _DEFAULT_HEADER
        try:
            if not isinstance(server, Server):
                # Pantograph's server cannot validate syntax, so only `validate_lexically` applies.
                return super()._search_state(server, root, verbose)
            # `root` has the caller's text, but models are trained on goals as Lean prints them.
            goals = fetch_goals(server.run, root.state_id)
            return super()._search_state(ValidatingClient(server.run), GoalState(root.state_id, goals), verbose)
        finally:
            self._search_budget = None
