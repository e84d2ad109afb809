"""`h : a < b ⊢ a ≤ b` gets `exact le_of_lt h`: with the premise index, this does the work of `exact?`."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.applications import apply_backward
from prover.generators.context import GoalContext
from prover.generators.shapes import is_arithmetic_goal
from prover.proof.action import Action, DeferredExpansion, Proposal

_CONCLUSION_COUNT, _UNFOLDING_COUNT = 100, 4


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    yield DeferredExpansion(
        "terms.expand_conclusions",
        partial(_match_conclusions, context),
        {"is_arithmetic_query": is_arithmetic_goal(context)},
    )


def _match_conclusions(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    ranked = context.search.get_ranking(cancellation).rank_conclusions(context.facts, _CONCLUSION_COUNT)
    nearby = context.rank_premises(cancellation).select_premises(_UNFOLDING_COUNT, is_nearby=True)
    premises = [premise for premise in ranked if not (premise.is_unproved or premise.is_logical)]
    names = [premise.name for premise in [*premises, *nearby] if not premise.is_unproved]
    matches = context.lean.match_premises(context.goal, names, cancellation, is_backward_only=True)
    for rank, match in enumerate(match for match in matches if match.backward and match.index < len(premises)):
        features = {"lemma_rank": rank, "lemma_score": premises[match.index].score, "is_imported": True}
        yield from (apply_backward("lemmas", application, features) for application in match.backward)
    # `apply` unfolds more than matching can afford to.
    for rank, match in enumerate(match for match in matches if match.index >= len(premises)):
        if not match.backward:
            yield Action("terms.apply", "apply", match.name, suffix="<;> assumption", features={"rank": rank})
