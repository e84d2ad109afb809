"""The best-first search with a model as one of its generators."""

import time

from prover.generators import GENERATORS
from prover.generators.context import HoleContext
from prover.lean.messages import LiveGoal
from prover.models.inference import RequestBudget
from prover.models.tactic_generator import ModelTacticGenerator
from prover.search.best_first import BestFirstSearch
lazy from prover.models.base import ModelProver


class ModelSearch(BestFirstSearch):
    def __init__(self, prover: ModelProver, budget: RequestBudget, goal: LiveGoal, context: HoleContext) -> None:
        self._model_prover, self._request_budget = prover, budget
        self._model_generator = ModelTacticGenerator(prover, budget)
        super().__init__(goal, context, [*(() if prover.alone else GENERATORS), self._model_generator.propose_actions])

    def create_reply_search(self) -> BestFirstSearch | None:
        """It needs no state of this search: the inference cache returns the pending request for the same input."""
        prover = self._model_prover
        if not (prover.late_timeout and self._model_generator.is_awaiting_root_reply):
            return None
        generator = ModelTacticGenerator(prover, self._request_budget, time.monotonic() + prover.late_timeout)
        return BestFirstSearch(self.context.root, self.context.hole, [generator.propose_root_actions])
