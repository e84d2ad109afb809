"""`⊢ ∃ n, n * n = 49` gets `refine ⟨7, ?_⟩`: small values and terms that satisfy an existential in tests."""

from collections.abc import Iterator, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import find_values
from prover.errors import RequestError
from prover.generators.context import GoalContext
from prover.generators.values import get_witness_terms
from prover.lean.messages import is_core_module
from prover.lean.value_queries import WitnessResult, find_tested_witnesses
from prover.proof.action import Action, DeferredExpansion, Proposal

_FIRST_HEARTBEATS, _RETRY_HEARTBEATS = 200, 2000


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if context.facts.target.unfolded_head == "Exists":
        yield DeferredExpansion("witnesses.expand", partial(_find_witnesses, context))
    if context.facts.target.head == "Exists" and context.facts.is_closed and context.has_mathlib:
        yield DeferredExpansion("witnesses.expand_numerals", partial(_find_numerals, context))


def _find_witnesses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    result = _run_tests(context, _FIRST_HEARTBEATS, cancellation)
    yield from _use_witnesses(context, result.witnesses)
    yield from _guess_witnesses(context, cancellation)
    if result.is_timeout and not result.witnesses:
        yield DeferredExpansion(
            "witnesses.expand_longer",
            lambda token: _use_witnesses(context, _run_tests(context, _RETRY_HEARTBEATS, token).witnesses),
        )


def _run_tests(context: GoalContext, max_heartbeats: float, cancellation: CancellationToken) -> WitnessResult:
    try:
        return find_tested_witnesses(context.lean, context.goal, max_heartbeats, cancellation)
    except RequestError:
        return WitnessResult()


def _use_witnesses(context: GoalContext, witnesses: Sequence[Sequence[str]]) -> Iterator[Action]:
    has_predicate = any(
        hypothesis.is_recursive and not is_core_module(hypothesis.module) for hypothesis in context.facts.proofs
    )
    for rank, terms in enumerate(witnesses):
        arguments, features = ", ".join(terms), {"rank": rank, "is_poorly_tested": has_predicate}
        closer = "decide" if context.facts.is_closed else "omega"
        yield Action("witnesses.exact", "exact", f"⟨{arguments}, by {closer}⟩", features=features)
        yield Action("witnesses.refine", "refine", f"⟨{arguments}, ?_⟩", features=features)


def _guess_witnesses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """Tests mislead or find nothing if a statement cannot be evaluated, as with an inductive predicate."""
    for rank, term in enumerate(get_witness_terms(context, cancellation)):
        if term.type_head in ("Nat", "Int") and not term.text.isdigit():
            yield Action(
                "witnesses.successor_omega", "exact", f"⟨{term.argument} + 1, by omega⟩", features={"rank": rank}
            )
            yield Action("witnesses.successor", "refine", f"⟨{term.argument} + 1, ?_⟩", features={"rank": rank})
    for constant in ("0", "1", "[]", "default"):
        yield Action("witnesses.constant", "refine", f"⟨{constant}, ?_⟩")


def _find_numerals(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """NumPy tests far more integers than Lean does."""
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    body = arithmetic.formulas[0].body
    if body.operator != "∃" or not arithmetic.atoms[(variable := body.operands[0]).value].is_integer_variable:
        return
    while body.operator == "∃":
        body = body.operands[1]
    if len(values := find_values(arithmetic, body.get_conjuncts(), variable.value)[0]):
        yield Action("witnesses.numeral", "refine", f"⟨{min(values, key=abs)}, ?_⟩")
