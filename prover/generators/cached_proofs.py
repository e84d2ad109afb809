"""What closed this goal before an edit or in another hole, and what closed other goals of this hole."""

from collections.abc import Iterator
from dataclasses import replace

from prover.generators.context import GoalContext
from prover.proof.action import Proposal

_RECENT_COUNT = 4


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if action := context.search.hole.solved.get(context.goal.key):
        yield replace(action, rule="cached_proofs.same_goal", features={})
    for rank, action in enumerate(reversed(list(context.search.hole.successes.values())[-_RECENT_COUNT:])):
        yield replace(action, rule="cached_proofs.recent", features={"rank": rank})
