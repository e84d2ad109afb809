"""`ih : p → q, h : p ⊢ q` gets `exact ih h`: a hypothesis applied, rewritten with, or instantiated."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.applications import apply_backward, apply_forward
from prover.generators.context import GoalContext
from prover.lean.messages import TARGET
from prover.proof.action import Action, DeferredExpansion, Proposal


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if context.facts.proofs:
        yield DeferredExpansion("hypotheses.expand", partial(_use_hypotheses, context))
    if context.facts.target.unfolded_head == "Exists":
        yield DeferredExpansion("hypotheses.expand_witnesses", partial(_use_witnesses, context))


def _use_hypotheses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    for match in context.lean.match_premises(context.goal, None, cancellation):
        name = match.name
        yield from (apply_backward("hypotheses", application, {}) for application in match.backward)
        for application in match.forward:
            yield from apply_forward("hypotheses", context, application, {})
        if TARGET in match.rewrite_locations:
            yield Action("hypotheses.simp", "simp", lemmas=[name])
        for location in match.rewrite_locations if match.is_equation else ():
            yield Action(
                "hypotheses.rw" if location == TARGET else "hypotheses.rw_at", "rw", lemmas=[name], location=location
            )
        if TARGET in match.reverse_locations:
            yield Action("hypotheses.rw_reverse", "rw", lemmas=[f"← {name}"])
            yield Action("hypotheses.simp_reverse", "simp", lemmas=[f"← {name}"])
        yield Action("hypotheses.simpa", "simpa", suffix=f"using {name}")


def _use_witnesses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    for application in context.lean.find_witnesses(context.goal, cancellation):
        yield apply_backward("hypotheses", application, {})
