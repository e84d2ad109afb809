"""The proposals that wait for each goal, and which of them go to Lean together."""

import heapq
from collections.abc import Iterable
from typing import Any

from prover.lean.tactic_runner import TacticRunner
from prover.proof.action import Action, DeferredExpansion, Proposal
from prover.scoring.cost_model import CostModel
from prover.scoring.scorer import Scored, Scorer
from prover.search.and_or import GoalNode
from prover.search.failures import FailureHistory

#: A proposal is queued again if failures and costs have worsened its priority by more than this factor.
_MAX_PRIORITY_DRIFT = 1.3


class Frontier:
    def __init__(self, scorer: Scorer, runner: TacticRunner, *, is_deterministic: bool) -> None:
        self.cost_model = CostModel(scorer.costs, is_deterministic=is_deterministic)
        self.failures = FailureHistory()
        #: The expansions that were selected before they were ready.
        self.waiting: list[tuple[GoalNode, Scored[DeferredExpansion]]] = []
        self._scorer, self._runner = scorer, runner

    def add_proposals(
        self, node: GoalNode, proposals: Iterable[Proposal], source: str = "", origin: Scored[Any] | None = None
    ) -> None:
        batch = [self._scorer.score(proposal, source) for proposal in proposals]
        for scored in batch:
            scored.origin = origin
        self.add_scored(node, batch)

    def add_scored(self, node: GoalNode, batch: Iterable[Scored[Any]]) -> None:
        """A tactic that is proposed again counts once, with its highest hand-set probability."""
        accepted = []
        for scored in batch:
            if isinstance(action := scored.proposal, Action):
                if earlier := node.proposed.get(action.text):
                    if scored.probability <= earlier.probability or action.text in node.started:
                        continue
                    scored.continuation = max(scored.continuation, earlier.continuation)
                node.proposed[action.text] = scored
            accepted.append(scored)
        self._scorer.add_estimates(node.features, accepted)
        for scored in accepted:
            self.enqueue(node, scored)

    def add_retry(self, node: GoalNode, scored: Scored[Action], heartbeats: float) -> None:
        retry = node.proposed[scored.proposal.text] = self._scorer.score_retry(scored, heartbeats)
        self._scorer.add_estimates(node.features, [retry])
        self.enqueue(node, retry)

    def enqueue(self, node: GoalNode, scored: Scored[Any]) -> None:
        node.push(self._get_priority(node, scored), scored)
        node.is_exhausted = False

    def enqueue_ready(self) -> None:
        for node, scored in [entry for entry in self.waiting if entry[1].proposal.is_ready()]:
            self.waiting.remove((node, scored))
            node.pending_count -= 1
            self.enqueue(node, scored)

    def _get_priority(self, node: GoalNode, scored: Scored[Any]) -> float:
        failures = self.failures.describe(node, scored.proposal) if scored.estimate else ()
        return self._scorer.get_priority(scored, self.cost_model.get_ratio(scored), failures)

    def pop_batch(self, node: GoalNode) -> list[Scored[Any]]:
        """One expansion, or the first action of `node` with the cheap ones that follow it. It may be empty."""
        batch: list[Scored[Any]] = []
        costs, first_priority, total_cost = self._scorer.costs, node.queue[0][0], 0.0
        while node.queue:
            queued_priority, _, scored = node.queue[0]
            proposal = scored.proposal
            if queued_priority > first_priority * (costs.batch_priority_ratio if batch else _MAX_PRIORITY_DRIFT):
                break
            if (priority := self._get_priority(node, scored)) > queued_priority * _MAX_PRIORITY_DRIFT:
                heapq.heappop(node.queue)
                node.push(priority, scored)
                continue
            total_cost += self.cost_model.estimate_cost(scored)
            if batch and (isinstance(proposal, DeferredExpansion) or total_cost > costs.batch):
                break
            heapq.heappop(node.queue)
            if isinstance(proposal, DeferredExpansion):
                if proposal.is_ready():
                    return [scored]
                self.waiting.append((node, scored))
                node.pending_count += 1
                break
            if node.proposed[proposal.text] is scored and self._runner.allows_tactic(proposal.text):
                node.started.add(proposal.text)
                batch.append(scored)
        return batch
