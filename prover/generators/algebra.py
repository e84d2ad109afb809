"""`a b : ℝ ⊢ (a + b) ^ 2 = …` gets `ring`: Mathlib's decision procedures and normal forms, by the goal's shape."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import format_expression
from prover.generators.context import GoalContext
from prover.generators.shapes import (
    ADDITIVE,
    DIVISIONS,
    INEQUALITIES,
    INTEGRAL_TYPES,
    MODULAR,
    MULTIPLICATIVE,
    OPERATIONS,
    RELATIONS,
    follows_computed_step,
    has_arithmetic,
    is_numeric,
    mentions_any,
)
from prover.lean.arithmetic import Expression
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_DENOMINATOR_COUNT = 4
#: For each relation, the lemmas that clear a division on both sides, on the left, and on the right.
_CLEARING_LEMMAS = {
    "=": ("div_eq_div_iff", "div_eq_iff", "eq_div_iff"),
    "≤": ("div_le_div_iff₀", "div_le_iff₀", "le_div_iff₀"),
    "<": ("div_lt_div_iff₀", "div_lt_iff₀", "lt_div_iff₀"),
}
#: For a quotient on the left of 0, and on its right.
_SIGN_LEMMAS = {"≤": ("div_nonpos_iff", "div_nonneg_iff"), "<": ("div_neg_iff", "div_pos_iff")}


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if follows_computed_step(context):
        yield from context.select_available(_generate_retries(context))
    if has_arithmetic(context.facts):
        yield from context.select_available(_generate_procedures(context))
        yield from context.select_available(_generate_normalizations(context))
    divisions = (
        s for s in context.facts.statements if mentions_any(s, DIVISIONS) and s.carrier_head not in INTEGRAL_TYPES
    )
    if "field_simp" in context.keywords and any(divisions) and not context.count_steps("field_simp"):
        yield DeferredExpansion("algebra.expand_denominators", partial(_clear_denominators, context))


def _generate_retries(context: GoalContext) -> Iterator[Action]:
    """These have mostly failed on the previous goal, which says little about this one."""
    yield Action("algebra.retry_omega", "omega")
    yield Action("algebra.retry_grind", "grind")
    if context.facts.is_closed:
        yield Action("algebra.retry_closed", "norm_num")
        yield Action("algebra.retry_closed", "decide +kernel")
    if any(statement.carrier_head in ("Real", "Rat") for statement in context.facts.statements):
        yield Action("algebra.retry_linarith", "linarith")


def _generate_procedures(context: GoalContext) -> Iterator[Action]:
    target = context.facts.target
    features = {"is_integral": target.carrier_head in INTEGRAL_TYPES}
    if target.head == "Eq" and mentions_any(target, OPERATIONS):
        yield Action("algebra.ring", "ring", executed_tactic="ring1")
        if not target.carrier_head or target.carrier_head not in (*INTEGRAL_TYPES, "Real", "Rat"):
            yield from [Action("algebra.abel", "abel", executed_tactic="abel1")] * mentions_any(target, ADDITIVE)
            yield from [Action("algebra.group", "group")] * mentions_any(target, MULTIPLICATIVE)
            yield Action("algebra.noncommutative", "noncomm_ring")
            yield from [Action("algebra.noncommutative", "module")] * ("HSMul.hSMul" in target.constants)
    if target.head in RELATIONS - {"Ne"} or target.head == "False":
        features["is_equation_without_hypotheses"] = target.head == "Eq" and not context.facts.proofs
        yield Action("algebra.linarith", "linarith", features=features)
        if any(mentions_any(statement, MULTIPLICATIVE) for statement in context.facts.statements):
            yield Action("algebra.nlinarith", "nlinarith", features=features | {"is_equation": target.head == "Eq"})
    if target.head in RELATIONS - {"Eq"} and "OfNat.ofNat" in target.constants:
        yield Action("algebra.positivity", "positivity")
    if target.head in INEQUALITIES:
        yield Action("algebra.bound", "bound")
    if target.head == "Eq" and is_numeric(target) and context.facts.proofs:
        yield Action("algebra.antisymmetry", "apply", "le_antisymm", features=features)


def _generate_normalizations(context: GoalContext) -> Iterator[Action]:
    target, proofs = context.facts.target, context.facts.proofs
    yield Action("algebra.norm_num_closed" if context.facts.is_closed else "algebra.norm_num", "norm_num")
    if proofs and not context.count_steps("norm_num"):
        yield Action("algebra.norm_num_hypotheses", "norm_num", lemmas=["*"])
        yield Action("algebra.norm_num_everywhere", "norm_num", location="*")
    if not context.count_steps("ring_nf") and any(mentions_any(s, MULTIPLICATIVE) for s in context.facts.statements):
        features = {"has_remainder": mentions_any(target, MODULAR)}
        yield Action("algebra.ring_nf", "ring_nf", location="*" * bool(proofs), features=features)
    # Each defining equation, such as `∀ x, f x = 2 * x`, unfolds its function in the other statements.
    definitions = [h.name for h in reversed(proofs) if h.head == "∀" and "Eq" in h.constants]
    others = [h.name for h in reversed(proofs) if h.head != "∀" and is_numeric(h)]
    if definitions and "norm_num" in context.keywords:
        yield Action("algebra.definitions", "norm_num", lemmas=definitions)
        yield Action("algebra.evaluate_definitions", "norm_num", lemmas=["*"])
        if others:
            yield Action("algebra.definitions", "simp only", lemmas=definitions, location=f"{' '.join(others)} ⊢")
    if "abs" in target.constants:
        for lemma in (
            ("abs_le", "abs_lt", "← sq_le_sq", "← sq_lt_sq")
            if target.head in INEQUALITIES
            else ("← abs_mul", "abs_of_nonneg")
        ):
            yield Action("algebra.absolute_value", "rw", lemmas=[lemma])
        if target.head == "Eq":
            yield Action(
                "algebra.absolute_product",
                "simp only",
                lemmas=["← abs_mul", "← abs_pow", "← abs_div"],
                suffix="<;> ring_nf",
                has_optional_lemmas=True,
            )
    if any("abs" in statement.constants for statement in context.facts.statements) and not context.count_steps("split"):
        yield Action("algebra.absolute_bounds", "simp only", lemmas=["abs_lt", "abs_le"], location="*")
        preamble = ["simp only [abs_eq_max_neg, max_def] at *"]
        yield Action("algebra.absolute_cases", "split_ifs", location="*", preamble=preamble)


def _clear_denominators(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    denominators: dict[str, None] = {}
    locations: dict[str, None] = {}
    for relation in arithmetic.get_relations("target", "fact"):
        location = relation.proof.partition(".")[0]
        for node in relation.iterate_nodes():
            if node.operator == "/" and arithmetic.get_atom_indices(node.operands[1]):
                denominators[format_expression(arithmetic, node.operands[1])] = locations[location or "⊢"] = None
        sides = [side.operator == "/" for side in (relation.left, relation.right)]
        if any(sides) and relation.operator in _CLEARING_LEMMAS and location == relation.proof:
            lemma = _CLEARING_LEMMAS[relation.operator][0 if all(sides) else 1 + sides[1]]
            yield Action("algebra.clear_division", "rw", lemmas=[lemma], location=location)
        if any(sides) and relation.operator in "≤<" and Expression("numeral") in (relation.left, relation.right):
            lemma = _SIGN_LEMMAS[relation.operator][sides[1]]
            yield Action("algebra.quotient_sign", "simp only", lemmas=[lemma], location=location)
    if not denominators:
        return
    location = " ".join(sorted(locations, key=lambda name: name == "⊢")) if locations.keys() != {"⊢"} else ""
    yield Action("algebra.field_simp", "field_simp", location=location)
    for rank, template in enumerate(("have : 0 < {} := by linarith", "have : {} ≠ 0 := by grind")):
        preamble = [template.format(denominator) for denominator in list(denominators)[:_MAX_DENOMINATOR_COUNT]]
        yield Action(
            "algebra.field_simp", "field_simp", location=location, preamble=preamble, features={"rank": rank + 1}
        )
