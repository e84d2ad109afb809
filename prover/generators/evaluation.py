"""`⊢ sort [3, 1] = [1, 3]` gets `decide`: a test of a program on given values needs no invariant and no lemma."""

from collections.abc import Iterator

from prover.generators.context import GoalContext
from prover.proof.action import Action, Proposal


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if context.facts.is_closed and context.own_definitions and not context.history:
        yield Action("evaluation.decide", "decide")
        yield Action("evaluation.kernel", "decide +kernel")
        if context.facts.target.unfolded_head not in ("∀", "Exists"):
            yield Action("evaluation.cbv", "cbv")
