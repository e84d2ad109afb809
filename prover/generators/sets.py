"""`h : ∀ n, n ∈ S ↔ n * n < 5 ⊢ S.card = 3` gets `suffices S = {0, 1, 2}`: sets of numbers, and their extrema."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import find_values
from prover.certificates.expressions import parenthesize
from prover.generators.blocks import format_block, format_location
from prover.generators.context import GoalContext
from prover.generators.shapes import INEQUALITIES, NUMBER_TYPES, mentions_any
from prover.lean.arithmetic import Arithmetic, Expression, Relation
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.roots import find_splits

_EXTREMA = {"IsLeast": "mem_lowerBounds", "IsGreatest": "mem_upperBounds"}
#: The constant of the notation `{x | p x}` has two names, by the version of Mathlib.
_BUILDER_LEMMAS = {"Set.ofPred": "Set.mem_ofPred_eq", "setOf": "Set.mem_setOf_eq"}
_MAX_ELEMENT_COUNT, _MAX_RANGE_SIZE = 16, 2500


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts, rules = context.facts, {action.rule for action in context.history}
    if "norm_num" not in context.keywords or not any(s.constants.intersection(NUMBER_TYPES) for s in facts.statements):
        return
    definitions = [h.name for h in facts.proofs if h.head == "∀" and {"Iff", "Membership.mem"} <= h.constants]
    constants = {constant for statement in facts.statements for constant in statement.constants}
    if unfolded := [lemma for name in _EXTREMA if name in constants for lemma in (name, _EXTREMA[name])]:
        builders = [lemma for name, lemma in _BUILDER_LEMMAS.items() if name in constants]
        equations = [h.name for h in facts.proofs if h.head == "Eq" and h.carrier_head == "Set"]
        lemmas = [*unfolded, *builders, *definitions, *equations]
        location = format_location(s for s in facts.statements if s.constants & _EXTREMA.keys())
        if facts.target.head in _EXTREMA:
            preamble = [f"simp only [{', '.join(lemmas)}] at {location}".removesuffix(" at ⊢")]
            name = context.get_unused_name("x")
            yield Action("sets.extremum", "refine", f"⟨?_, fun {name} h{name} ↦ ?_⟩", preamble=preamble)
        else:
            yield Action("sets.extremum", "simp only", lemmas=lemmas, location=location)
    if definitions and "Finset" in constants and rules.isdisjoint(("sets.elements", "sets.range")):
        yield DeferredExpansion("sets.expand_members", partial(_compute_sets, context))
    bounds = (h for h in facts.proofs if h.head in ("∀", "And") and mentions_any(h, INEQUALITIES))
    if "sets.instance" not in rules and any(bounds):
        features = {"follows_step": "sets.extremum" in rules}
        yield DeferredExpansion("sets.expand_instances", partial(_instantiate_extrema, context), features)


def _compute_sets(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    for formula in arithmetic.conjuncts:
        match formula.body:
            case Expression("∀", (variable, Expression("↔", (Expression("∈", (element, collection)), condition)))):
                atom = arithmetic.get_atom(collection)
                if element == variable and atom and atom.carrier.head == "Finset":
                    yield from _compute_set(context, arithmetic, formula.proof, atom.text, variable, condition)


def _compute_set(
    context: GoalContext, arithmetic: Arithmetic, proof: str, name: str, variable: Expression, condition: Expression
) -> Iterator[Action]:
    carrier, conjuncts = arithmetic.atoms[variable.value].carrier, condition.get_conjuncts()
    element = context.get_unused_name("n" if carrier.is_integral else "x")
    member, hypothesis = context.get_unused_name(f"h{element}"), context.get_unused_name(f"h{name}")
    elements: list[str] = []
    if carrier.is_integral:
        values, found = find_values(arithmetic, conjuncts, variable.value)
        if found.low is None or found.high is None:
            return
        elements = list(map(str, values))
        if carrier.head == "Nat" and found.high < _MAX_RANGE_SIZE:
            rewriting = f"rw [← Finset.inter_eq_right.2 {hypothesis}, ← Finset.filter_mem_eq_inter]"
            steps = [rewriting, f"simp only [{proof}]", "decide +kernel"]
            reduction = format_block(f"suffices {hypothesis} : {name} ⊆ Finset.range {found.high + 1} by", steps)
            preamble = [reduction, f"intro {element} {member}", f"rw [{proof}] at {member}"]
            features = {"rank": len(elements) <= _MAX_ELEMENT_COUNT}
            yield Action("sets.range", "rw", lemmas=["Finset.mem_range"], preamble=preamble, features=features)
    else:
        sides = [conjunct.operands for conjunct in conjuncts if conjunct.operator == "="]
        equations = [Relation("fact", "", (), "=", left, right, carrier) for left, right in sides]
        elements = [case.right for case in next(find_splits(arithmetic, equations), []) if case.atom]
    if 0 < len(elements) <= _MAX_ELEMENT_COUNT:
        is_computable = not any("Real" in statement.constants for statement in context.facts.statements)
        evaluation = "decide +kernel" if is_computable else "norm_num"
        reduction = format_block(f"suffices {name} = {{{', '.join(elements)}}} by", ["rw [this]", evaluation])
        lemmas = [proof, *["Finset.mem_insert"] * (len(elements) > 1), "Finset.mem_singleton"]
        preamble = [reduction, f"ext {element}", f"simp only [{', '.join(lemmas)}]"]
        converse = f"rintro ({' | '.join(['rfl'] * len(elements))}) <;> {evaluation}"
        yield Action("sets.elements", "refine", f"⟨fun {member} ↦ ?_, by {converse}⟩", preamble=preamble)


def _instantiate_extrema(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """`∀ b, p b → a ≤ b` says most at the least `b` that satisfies `p`."""
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    for formula in arithmetic.conjuncts:
        if not (parts := formula.split_universal()):
            continue
        variable, premises, conclusion = parts
        is_bound = conclusion.operator in ("≤", "<") and variable in conclusion.operands
        if is_bound and premises and arithmetic.atoms[variable.value].is_integer_variable:
            found = find_values(arithmetic, [c for p in premises for c in p.get_conjuncts()], variable.value)[1]
            if (value := found.high if conclusion.operands[0] == variable else found.low) is not None:
                for tactic in ("decide", "norm_num"):
                    arguments = [formula.proof, parenthesize(str(value)), *[f"(by {tactic})"] * len(premises)]
                    yield Action("sets.instance", "have", f":= {' '.join(arguments)}")
