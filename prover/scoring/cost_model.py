"""Adapts the scorer's costs to one search, whose goals may be a hundred times larger than another's."""

import math
from typing import Any

from prover.proof.action import Action
from prover.scoring.scorer import Costs, Scored

#: The range of the ratio of actual to expected cost that one run can contribute.
_MIN_RATIO, _MAX_RATIO = 0.2, 20
#: The weight of a tactic's own runs against those of its keyword: a `simp` that loops says little about others.
_OWN_WEIGHT = 0.6
#: For a limit, a cost above this counts as this: such tactics usually fail early.
_TYPICAL_COST = 200
#: An expansion that is cheaper than this only waits for something, so its cost is not adapted.
_MIN_ADAPTED_COST = 100
#: It is halfway between two powers of two, on a logarithmic scale.
_MIN_MEASURED_COST = 2**7.5
_AUTOMATION_KEYWORDS = ("simp", "simp_all", "grind", "aesop")


class CostModel:
    """Holds running geometric means of actual cost over expected cost."""

    def __init__(self, costs: Costs, *, is_deterministic: bool) -> None:
        self._costs, self._is_deterministic = costs, is_deterministic
        #: Over first runs: by keyword or by an expansion's rule, and by the text of a tactic.
        self._ratios: dict[str, float] = {}
        self._own_ratios: dict[str, float] = {}
        #: By keyword, over the runs that did not time out. Otherwise each timeout would raise the next limit.
        self._completed_ratios: dict[str, float] = {}

    def estimate_cost(self, scored: Scored[Any]) -> float:
        return scored.expected_cost * self.get_ratio(scored)

    def get_ratio(self, scored: Scored[Any]) -> float:
        proposal = scored.proposal
        if not isinstance(proposal, Action):
            return self._ratios.get(proposal.rule, 1)
        if scored.limit:
            return 1
        ratio = self._ratios.get(proposal.keyword, 1)
        return float(ratio ** (1 - _OWN_WEIGHT) * self._own_ratios.get(proposal.text, ratio) ** _OWN_WEIGHT)

    def round_cost(self, scored: Scored[Any], heartbeats: float) -> float:
        """The cost that the search counts for a run that Lean measured at `heartbeats`.

        Lean's count varies by about one between runs, since some of its tables hash addresses. That would reorder a
        deterministic search, so there a cheap run counts as expected, and another as the nearest power of two.
        """
        if not self._is_deterministic:
            return heartbeats
        if heartbeats < _MIN_MEASURED_COST:
            return min(scored.expected_cost, _MIN_MEASURED_COST)
        return float(2 ** round(math.log2(heartbeats)))

    def get_limit(self, scored: Scored[Action]) -> float:
        ratio = max(1, self._completed_ratios.get(scored.proposal.keyword, 1))
        is_bare = scored.proposal.text.endswith(_AUTOMATION_KEYWORDS)
        base = self._costs.bare_limit_base if is_bare else self._costs.limit_base
        return scored.limit or base + self._costs.limit_factor * scored.cost * ratio

    def record_action(self, scored: Scored[Action], heartbeats: float, *, is_timeout: bool) -> None:
        action, ratio = scored.proposal, heartbeats / scored.expected_cost
        if not scored.limit:
            self._update_mean(self._ratios, action.keyword, ratio)
            self._own_ratios.setdefault(action.text, max(_MIN_RATIO, ratio))
            self._update_mean(self._own_ratios, action.text, ratio)
        if not is_timeout:
            self._update_mean(self._completed_ratios, action.keyword, heartbeats / min(scored.cost, _TYPICAL_COST))

    def record_expansion(self, scored: Scored[Any], heartbeats: float) -> None:
        if scored.cost >= _MIN_ADAPTED_COST:
            self._update_mean(self._ratios, scored.proposal.rule, max(1, heartbeats / scored.expected_cost))

    def _update_mean(self, means: dict[str, float], key: str, ratio: float) -> None:
        rate = self._costs.learning_rate
        means[key] = means.get(key, 1) ** (1 - rate) * min(_MAX_RATIO, max(_MIN_RATIO, ratio)) ** rate
