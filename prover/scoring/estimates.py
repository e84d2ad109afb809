"""The learned scorer: what an action will do on a goal, given the failures of similar runs so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prover.weights import Features, Matrix, Network

#: The number of values in `FailureHistory.describe`, and in `describe_subgoals`.
FAILURE_FEATURE_COUNT, SUBGOAL_FEATURE_COUNT = 5, 3
#: The network's outputs. The first three are logits, and the fourth is a logarithm.
CLOSES, PROGRESSES, IS_USEFUL, COST = range(4)
CLOSE_PENALTIES = slice(4, 4 + FAILURE_FEATURE_COUNT)
PROGRESS_PENALTIES = slice(CLOSE_PENALTIES.stop, CLOSE_PENALTIES.stop + FAILURE_FEATURE_COUNT)
SUBGOAL_WEIGHTS = slice(PROGRESS_PENALTIES.stop, PROGRESS_PENALTIES.stop + SUBGOAL_FEATURE_COUNT)
OUTPUT_COUNT = SUBGOAL_WEIGHTS.stop
#: It bounds every output, also for a goal that is unlike all that were trained on.
_MAX_OUTPUT = 12


@dataclass(frozen=True, slots=True)
class Estimate:
    outputs: list[float]

    @property
    def cost(self) -> float:
        return math.exp(self.outputs[COST])

    def get_close_probability(self, failures: Sequence[float]) -> float:
        return _sigmoid(self.outputs[CLOSES] - math.sumprod(self.outputs[CLOSE_PENALTIES], failures))

    def get_progress_probability(self, failures: Sequence[float]) -> float:
        """That it leaves goals, other than those that an earlier action left."""
        return _sigmoid(self.outputs[PROGRESSES] - math.sumprod(self.outputs[PROGRESS_PENALTIES], failures))

    def get_usefulness(self, subgoals: Sequence[float] = (0,) * SUBGOAL_FEATURE_COUNT) -> float:
        """The probability that the search can prove all goals that it leaves."""
        return _sigmoid(self.outputs[IS_USEFUL] + math.sumprod(self.outputs[SUBGOAL_WEIGHTS], subgoals))


def describe_subgoals(goal_count: int, growth: float) -> tuple[float, ...]:
    """`growth` is the size of the largest subgoal over that of the goal."""
    return math.log(goal_count), max(0, math.log(growth)), min(0, math.log(growth))


def estimate_proposals(network: Network, goal_sums: Matrix, rows: Sequence[Features]) -> list[Estimate]:
    outputs = network.compute_outputs(network.sum_sparse(rows) + goal_sums).clip(-_MAX_OUTPUT, _MAX_OUTPUT)
    # A failure never raises a probability, so a queue needs to refresh only its first entry.
    penalties = outputs[:, CLOSE_PENALTIES.start : PROGRESS_PENALTIES.stop]
    penalties[:] = np.logaddexp(0, penalties)
    return list(map(Estimate, outputs.tolist()))


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, _MAX_OUTPUT)))
