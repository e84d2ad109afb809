"""Gives each proposal its probabilities and its expected cost, from the weights in `weights.toml`.

Those are the prior of the learned scorer, and apply alone to the rules that it was not trained on.
"""

import functools
import math
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prover.proof.action import Action, Proposal
from prover.scoring.estimates import Estimate, describe_subgoals, estimate_proposals
from prover.scoring.features import describe_proposal, get_rule_feature
from prover.weights import Features, Network

_WEIGHTS_FILE = Path(__file__).with_name("weights.toml")


@dataclass(slots=True, eq=False)
class Scored[P: Proposal]:
    proposal: P
    #: The generator that profiles attribute it to.
    source: str
    #: That it is part of the proof, if the goal has one. The values are relative, and may exceed 1.
    probability: float
    #: The weight of the goals that it leaves. At 0, it must leave none.
    continuation: float
    #: In heartbeats, like `limit`.
    cost: float
    #: 0 if the cost model chooses it.
    limit: float = 0
    retry_count: int = 0
    #: The expansion that generated it.
    origin: Scored[Any] | None = None
    #: `None` where the hand-set weights apply alone.
    estimate: Estimate | None = None

    @property
    def expected_cost(self) -> float:
        return self.estimate.cost if self.estimate and not self.retry_count else self.cost

    def describe(self) -> dict[str, float]:
        return describe_proposal(self.proposal, self.probability, self.cost, self.retry_count)


@dataclass(frozen=True, slots=True)
class _Feature:
    factor: float = 1
    decay: float = 0
    exponent: float = 0
    scale: float = 1
    floor: float = 0
    cap: float = math.inf
    cost: float = 0

    def get_multiplier(self, value: float) -> float:
        power = min(max(value / self.scale, self.floor), self.cap) ** self.exponent if self.exponent else 1
        return float(self.factor**value * power / (1 + self.decay * value))


@dataclass(frozen=True)
class Costs:
    new_goal: float
    strengthening_trial: float
    progress_bonus: float
    reduction_bonus: float
    lemma_trial: float
    lemma_delay: float
    batch: float
    overhead: float
    limit_base: float
    bare_limit_base: float
    limit_factor: float
    learning_rate: float
    batch_priority_ratio: float
    learned_share: float
    learned_scale: float
    subgoal_cost_factor: float
    max_learned_prior: float
    max_unplanned_weight: float
    max_retry_probability: float


class Scorer:
    def __init__(self, network: Network | None = None) -> None:
        self._network, weights = network, _read_weights()
        self.costs = Costs(**weights["costs"])
        self._rules = {f"{group}.{name}": row for group, rows in weights["rules"].items() for name, row in rows.items()}
        self._unlearned = tuple(f"{group}." for group in weights["unlearned_groups"])
        self._default_rule = weights["default_rule"]
        # A feature without a row has no effect.
        self._features = defaultdict(_Feature, {name: _Feature(**row) for name, row in weights["features"].items()})
        self._limits, self._retries = weights["limits"], weights["retries"]

    def score[P: Proposal](self, proposal: P, source: str = "") -> Scored[P]:
        """`source` is that of the expansion that generated `proposal`, if any."""
        probability, continuation, cost = self._rules.get(proposal.rule, self._default_rule)
        multiplier = self.get_multiplier(proposal.features)
        cost += sum(self._features[name].cost * value for name, value in proposal.features.items())
        source = (not isinstance(proposal, Action) and proposal.source) or source or proposal.rule.partition(".")[0]
        return Scored(
            proposal,
            source,
            probability * multiplier,
            continuation * multiplier,
            cost,
            self._limits.get(proposal.rule, 0),
        )

    def score_retry(self, scored: Scored[Action], heartbeats: float) -> Scored[Action]:
        """For an action that timed out after `heartbeats`."""
        probability, cost, limit = self._retries.get(scored.proposal.keyword, self._retries["other"])
        return replace(
            scored,
            probability=min(probability * scored.probability, self.costs.max_retry_probability),
            cost=cost * heartbeats,
            limit=limit * heartbeats,
            retry_count=scored.retry_count + 1,
        )

    def add_estimates(self, goal: Features, batch: Sequence[Scored[Any]]) -> None:
        """`goal` has the features of the goal for which `batch` is proposed."""
        if (network := self._network) and goal:
            learned = [s for s in batch if self.is_learnable(s) and get_rule_feature(s.proposal) in network.indices]
            if learned:
                estimates = estimate_proposals(network, network.sum_sparse([goal]), [s.describe() for s in learned])
                for scored, estimate in zip(learned, estimates, strict=True):
                    scored.estimate = estimate

    def is_planned(self, scored: Scored[Any]) -> bool:
        return scored.probability >= self.costs.max_learned_prior

    def is_learnable(self, scored: Scored[Any]) -> bool:
        return not (self.is_planned(scored) or scored.proposal.rule.startswith(self._unlearned))

    def get_priority(self, scored: Scored[Any], cost_ratio: float, failures: Sequence[float]) -> float:
        """Expected cost over probability. `cost_ratio` and `failures` are what this search has seen so far."""
        costs, estimate = self.costs, scored.estimate
        # An action that cannot close its goal is useful only with budget for the goals that it leaves.
        subgoal_cost = costs.new_goal if scored.continuation >= scored.probability else 0
        prior = (scored.cost * cost_ratio + subgoal_cost) / scored.probability
        if not estimate:
            return prior
        cost, closes = scored.expected_cost * cost_ratio, estimate.get_close_probability(failures)
        learned = cost / closes
        if scored.continuation:
            progresses = estimate.get_progress_probability(failures)
            cost += progresses * costs.subgoal_cost_factor * costs.new_goal
            learned = min(learned, cost / (closes + progresses * estimate.get_usefulness()))
        return self._blend_with_prior(prior, learned / costs.learned_scale)

    def get_continuation(
        self, scored: Scored[Action], goal_count: int, growth: float, *, is_conditional: bool
    ) -> float:
        """The weight of the goals that `scored` has left."""
        continuation = scored.continuation * self.get_multiplier({"growth": growth})
        if scored.estimate and goal_count:
            usefulness = scored.estimate.get_usefulness(describe_subgoals(goal_count, growth))
            continuation = self._blend_with_prior(
                continuation, usefulness * self.costs.learned_scale / self.costs.subgoal_cost_factor
            )
        return continuation * self.get_multiplier({"is_conditional": is_conditional})

    def _blend_with_prior(self, prior: float, learned: float) -> float:
        return float(prior ** (1 - self.costs.learned_share) * learned**self.costs.learned_share)

    def get_multiplier(self, features: Mapping[str, float]) -> float:
        return math.prod(self._features[name].get_multiplier(value) for name, value in features.items() if value)


@functools.cache
def _read_weights() -> dict[str, Any]:
    return tomllib.loads(_WEIGHTS_FILE.read_text(encoding="utf-8"))


#: With no argument, it has the hand-set weights alone.
get_scorer = functools.lru_cache(maxsize=8)(Scorer)
