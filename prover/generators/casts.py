"""`h : (m : ℝ) < n ⊢ m < n` gets `exact_mod_cast h`: moving casts, and moving a goal to a type with subtraction."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.blocks import format_block
from prover.generators.context import GoalContext
from prover.generators.shapes import CASTS, INTEGRAL_TYPES, MULTIPLICATIVE, mentions_any
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.equations import clear_denominators

_MAX_HYPOTHESIS_COUNT = 4
_CAST_LEMMAS = {"Eq": "cast_inj", "LE.le": "cast_le", "LT.lt": "cast_lt"}
_OPERATOR_LEMMAS = {"=": "cast_inj", "≤": "cast_le", "<": "cast_lt"}
_FIELD_NOTATIONS = {"Rat": "ℚ", "Real": "ℝ"}


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    target, proofs = context.facts.target, context.facts.proofs
    is_in_target, cast_proofs = mentions_any(target, CASTS), [h for h in proofs if mentions_any(h, CASTS)]
    # `omega` and `grind` handle the casts of Lean's core.
    features = {"is_core_cast": "linarith" not in context.keywords}
    related = [h for h in (proofs if is_in_target else cast_proofs) if h.carrier_head and target.carrier_head]
    for rank, hypothesis in enumerate(related[:_MAX_HYPOTHESIS_COUNT]):
        yield Action("casts.exact", "exact_mod_cast", hypothesis.name, features=features | {"rank": rank})
    if (is_in_target or cast_proofs) and not context.count_steps("push_cast", "norm_cast"):
        location = "*" * bool(cast_proofs)
        yield Action("casts.push", "push_cast", location=location, features=features)
        yield Action("casts.normalize", "norm_cast", location=location, features=features)
    if target.carrier_head == "Nat" and "HSub.hSub" in target.constants and mentions_any(target, MULTIPLICATIVE):
        bounds = [h.name for h in proofs if h.carrier_head == "Nat" and h.head in ("LE.le", "GE.ge")]
        yield from context.select_available([Action("casts.zify", "zify", lemmas=bounds, location="*" * bool(proofs))])
    if target.carrier_head in INTEGRAL_TYPES and target.head in _CAST_LEMMAS:
        for field in dict.fromkeys(h.carrier_head for h in cast_proofs if h.carrier_head in _FIELD_NOTATIONS):
            lemma = f"@{target.carrier_head}.{_CAST_LEMMAS[target.head]} {_FIELD_NOTATIONS[field]}"
            yield Action("casts.to_field", "push_cast", preamble=[f"rw [← {lemma}]"])
    is_restated = any(action.rule == "casts.to_integers" for action in context.history)
    if (
        "linarith" in context.keywords
        and not is_restated
        and any(h.constants & _FIELD_NOTATIONS.keys() for h in cast_proofs)
    ):
        yield DeferredExpansion("casts.expand_integers", partial(_restate_in_integers, context))


def _restate_in_integers(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """`(n : ℝ) / 3 < 5` becomes `n < 15`."""
    arithmetic, statements = context.get_arithmetic(cancellation), []
    for fact in arithmetic.get_relations("fact"):
        if fact.carrier.head in _FIELD_NOTATIONS and fact.operator in _OPERATOR_LEMMAS:
            if not (cleared := clear_denominators(arithmetic, fact)):
                continue
            steps = [f"rw [← @{cleared.type_head}.{_OPERATOR_LEMMAS[fact.operator]} {fact.carrier.text}]", "push_cast"]
            sign = "≠" if fact.operator == "=" else ">"
            steps += [f"have : {a} {sign} 0 := mod_cast (by omega : {b} {sign} 0)" for a, b in cleared.denominators]
            steps += [f"have := {fact.proof}", "field_simp at this"] * bool(cleared.denominators) + ["linarith"]
            statements.append(format_block(f": {cleared.statement} := by", steps))
    if statements:
        *earlier, last = statements[:_MAX_HYPOTHESIS_COUNT]
        yield Action("casts.to_integers", "have", last, preamble=[f"have {statement}" for statement in earlier])
