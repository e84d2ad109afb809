"""`⊢ 2 * a * b ≤ a ^ 2 + b ^ 2` gets `linarith [sq_nonneg (a - b)]`: tactics whose arguments Python computes."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.shapes import INEQUALITIES, MULTIPLICATIVE, is_numeric, mentions_any
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.equations import find_linear_combination, solve_witnesses
lazy from prover.certificates.inequalities import find_certificate

_MAX_WITNESS_COUNT = 6


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts, target = context.facts, context.facts.target
    if "linarith" not in context.keywords:
        return
    is_nonlinear = any(mentions_any(statement, MULTIPLICATIVE) for statement in facts.statements)
    if is_nonlinear and ((target.head in INEQUALITIES and is_numeric(target)) or target.head == "False"):
        yield DeferredExpansion("certificates.expand_hints", partial(_find_hints, context, is_thorough=False))
    elif is_nonlinear and any(action.rule == "roots.split" for action in context.history[-1:]):
        # A factor may have no real root.
        yield DeferredExpansion("certificates.expand_refutation", partial(_find_hints, context, is_thorough=False))
    has_equation = any("Eq" in hypothesis.constants and hypothesis.head != "∀" for hypothesis in facts.proofs)
    if target.head == "Eq" and is_numeric(target) and has_equation and "linear_combination" in context.keywords:
        yield DeferredExpansion("certificates.expand_combination", partial(_find_combination, context))
    if target.unfolded_head == "Exists":
        yield DeferredExpansion("certificates.expand_witnesses", partial(_find_witnesses, context))


def _find_hints(context: GoalContext, cancellation: CancellationToken, *, is_thorough: bool) -> Iterator[Proposal]:
    name = context.get_unused_name("h")
    if certificate := find_certificate(
        context.get_arithmetic(cancellation), name, cancellation, is_thorough=is_thorough
    ):
        preamble = [f"by_contra! {name}"] * certificate.is_by_contradiction
        features = {"hint_count": len(certificate.hints)}
        yield Action("certificates.hints", "linarith", lemmas=certificate.hints, preamble=preamble, features=features)
    elif not is_thorough:
        yield DeferredExpansion("certificates.expand_thorough", partial(_find_hints, context, is_thorough=True))


def _find_combination(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    if combination := find_linear_combination(context.get_arithmetic(cancellation)):
        yield Action("certificates.combination", "linear_combination", combination)


def _find_witnesses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    for rank, witness in enumerate(solve_witnesses(context.get_arithmetic(cancellation))[:_MAX_WITNESS_COUNT]):
        yield Action("certificates.witness", "refine", f"⟨{witness}, ?_⟩", features={"rank": rank})
