"""The runs of one search that achieved nothing. They lower the priority of like runs, on that goal and on others."""

import math
from collections import Counter

from prover.proof.action import Action, Proposal
from prover.scoring.features import get_family
from prover.search.and_or import GoalNode


class FailureHistory:
    def __init__(self) -> None:
        #: By goal and family, and by the text of a tactic or the rule of an expansion.
        self._failure_counts: Counter[tuple[GoalNode, str] | str] = Counter()
        self._timeout_counts: Counter[tuple[GoalNode, str] | str] = Counter()
        self._failed: set[tuple[GoalNode, str]] = set()

    def record_failure(self, node: GoalNode, proposal: Proposal, *, is_timeout: bool = False) -> None:
        text = _get_text(proposal)
        self._failed.add((node, text))
        for key in (node, get_family(proposal)), text:
            self._failure_counts[key] += 1
            self._timeout_counts[key] += is_timeout

    def describe(self, node: GoalNode, proposal: Proposal) -> tuple[float, ...]:
        text, family_key = _get_text(proposal), (node, get_family(proposal))
        return (
            math.log1p(self._failure_counts.get(family_key, 0)),
            math.log1p(self._timeout_counts.get(family_key, 0)),
            bool(node.parents) and (node.parents[0].source, text) in self._failed,
            math.log1p(self._failure_counts.get(text, 0)),
            math.log1p(self._timeout_counts.get(text, 0)),
        )


def _get_text(proposal: Proposal) -> str:
    return proposal.text if isinstance(proposal, Action) else proposal.rule
