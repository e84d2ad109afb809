"""`h : x ^ 2 = 3 * x` gets a case for `x = 0` and one for `x = 3`: solving equations, and factoring them."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import format_expression
from prover.generators.context import GoalContext
from prover.generators.shapes import CASTS, OPERATIONS, follows_computed_step, mentions_any
from prover.lean.arithmetic import Arithmetic, Carrier
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.roots import Equation, find_splits

_CARRIERS = ("Real", "Rat", "Complex", "Int")
_MAX_SPLIT_COUNT, _MAX_DEPTH = 3, 4


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    depth = sum(action.rule.startswith("roots.") for action in context.history)
    if "linarith" in context.keywords and depth < _MAX_DEPTH:
        equations = (h for h in context.facts.proofs if h.head in ("Eq", "And") and mentions_any(h, OPERATIONS))
        if any(equation.constants.intersection(_CARRIERS) for equation in equations):
            features = {"follows_step": follows_computed_step(context) and not depth}
            yield DeferredExpansion("roots.expand", partial(_split_roots, context), features)


def _split_roots(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    facts = arithmetic.get_relations("fact")
    for carrier in dict.fromkeys(fact.carrier for fact in facts if fact.carrier.head in _CARRIERS):
        splits = dict.fromkeys(map(tuple, find_splits(arithmetic, [f for f in facts if f.carrier == carrier])))
        # A cast's value says more than a real's: it also fixes the integer or the rational.
        ordered = sorted(splits, key=lambda cases: (len(cases), not (cases[0].atom and cases[0].atom.head in CASTS)))
        for rank, cases in enumerate(itertools.islice(ordered, _MAX_SPLIT_COUNT)):
            arguments = _format_split(arithmetic, carrier, cases, context.get_unused_name("h"))
            yield Action(
                "roots.split", "rcases" if len(cases) > 1 else "obtain", arguments, features={"subst_rank": rank}
            )


def _format_split(arithmetic: Arithmetic, carrier: Carrier, cases: Sequence[Equation], name: str) -> str:
    atom, value = cases[0].atom, cases[0].right
    if len(cases) == 1 and atom and atom.head in CASTS and (inner := arithmetic.get_atom(atom.operands[0])):
        statement = f"{format_expression(arithmetic, atom.operands[0])} = {value}"
        proof = f"rw [← @{inner.carrier.head}.cast_inj {carrier.text}]; push_cast; grind"
        return f"{'rfl' if inner.is_variable else name} : {statement} := by {proof}"
    pattern = " | ".join("rfl" if case.atom and case.atom.is_variable else name for case in cases)
    # `grind` does not know that the integers have no zero divisors.
    proof = "grind" if carrier.has_division or len(cases) == 1 else "simp only [← mul_eq_zero]; grind"
    statement = " ∨ ".join(f"{case.left} = {case.right}" for case in cases)
    return f"(by {proof} : {statement}) with {pattern}" if len(cases) > 1 else f"{pattern} : {statement} := by {proof}"
