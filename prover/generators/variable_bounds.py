"""`h : 3 ^ n + n = 735` gets `have hn : n ≤ 6`: bounds that testing suggests, with proofs that suit their sources."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import Range, find_values, get_stated_bounds, get_stated_range
from prover.certificates.expressions import evaluate_integer, format_expression
from prover.generators.blocks import format_block
from prover.generators.context import GoalContext
from prover.generators.shapes import CASTS
from prover.lean.arithmetic import Arithmetic, Expression, Relation
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.inequalities import find_certificate

#: A stated range is too large to enumerate above this size, which the kernel's recursion depth sets for `decide`.
MAX_RANGE_SIZE = 1500
_MAX_FACT_COUNT, _MAX_BOUND_COUNT, _MAX_FACTORIAL_ARGUMENT = 8, 4, 20


@dataclass(frozen=True)
class _Bound:
    atom_index: int
    value: int
    is_upper: bool
    #: The one inequality that implies it. `None` if it needs several hypotheses.
    source: Relation | None

    @property
    def sides(self) -> tuple[Expression, Expression]:
        variable, constant = Expression("atom", value=self.atom_index), Expression("numeral", value=self.value)
        return (variable, constant) if self.is_upper else (constant, variable)

    @property
    def source_steps(self) -> list[str]:
        """Empty if the source is a hypothesis."""
        return [f"have := {self.source.proof}"] if self.source and " " in self.source.proof else []


def _find_bounds(arithmetic: Arithmetic, atom_index: int) -> Iterator[_Bound]:
    """For the ends that no hypothesis states, if the variable has finitely many values."""
    stated = get_stated_range(arithmetic, atom_index)
    facts = [fact for fact in arithmetic.get_relations("fact") if atom_index in arithmetic.get_atoms(fact.body)]
    facts.sort(key=lambda fact: fact.operator != "∣")
    sources = [source for fact in facts[:_MAX_FACT_COUNT] for source in _relax_fact(arithmetic, fact)]
    found: dict[Relation | None, Range] = {s: find_values(arithmetic, [s.body], atom_index)[1] for s in sources}
    if facts:
        found[None] = find_values(arithmetic, [conjunct.body for conjunct in arithmetic.conjuncts], atom_index)[1]
    low = min((bounds.low for bounds in found.values() if bounds.low is not None), default=None)
    high = max((bounds.high for bounds in found.values() if bounds.high is not None), default=None)
    if low is None or high is None:
        return
    # Of the sources of one bound, a linear one has the cheapest proof.
    found = dict(sorted(found.items(), key=lambda item: not _is_linear(arithmetic, item[0])))
    seen = {("low", stated.low), ("high", stated.high)}
    for source, bounds in found.items():
        for side, value in (("high", bounds.high), ("low", bounds.low)):
            is_open = getattr(stated, side) is None or (side == "high" and math.inf > stated.size > MAX_RANGE_SIZE)
            if value is not None and is_open and (side, value) not in seen:
                seen.add((side, value))
                yield _Bound(atom_index, value, side == "high", source)


def _relax_fact(arithmetic: Arithmetic, fact: Relation) -> Iterator[Relation]:
    """Inequalities that follow from `fact`. They hold for real values too, which makes their bounds easy to prove."""
    if any(atom.head == "Nat.lcm" for atom in arithmetic.get_atoms(fact.body).values()):
        return
    if fact.operator in "≤<":
        yield fact
    elif fact.operator == "=":
        yield replace(fact, operator="≤", proof=f"{fact.proof}.le")
        yield replace(fact, operator="≤", left=fact.right, right=fact.left, proof=f"{fact.proof}.ge")
    elif fact.operator == "∣" and (evaluate_integer(arithmetic, fact.right) or 0) > 0:
        proof = f"{fact.carrier.head}.le_of_dvd (by norm_num) {fact.proof}"
        yield replace(fact, operator="≤", proof=proof)
        if fact.carrier.has_subtraction:
            negated = Expression("-", (Expression("numeral"), fact.left))
            yield replace(fact, operator="≤", left=negated, proof=f"{proof}.neg_left")


def state_bounds(context: GoalContext, arithmetic: Arithmetic, atom_indices: Sequence[int]) -> Iterator[Proposal]:
    """Those that `omega` is sure to prove are one step, so that the search does not try them in every order."""
    bounds = [bound for index in atom_indices for bound in _find_bounds(arithmetic, index)]
    bounds = sorted([bound for bound in bounds if bound.source] or bounds, key=lambda bound: abs(bound.value))
    linear = {(b.atom_index, b.is_upper): b for b in reversed(bounds) if _is_linear(arithmetic, b.source)}
    if linear:
        *earlier, last = (_format_bound(context, arithmetic, b, [*b.source_steps, "omega"]) for b in linear.values())
        yield Action("enumeration.linear_bound", "have", last, preamble=[f"have {bound}" for bound in earlier])
        return
    for rank, bound in enumerate(bounds[:_MAX_BOUND_COUNT]):
        features, steps = {"subst_rank": rank / 2, "is_joint_bound": not bound.source}, bound.source_steps
        if consequences := list(_apply_monotonicity(arithmetic, bound)):
            steps = [f"by_contra! {_get_bound_name(context, arithmetic, bound)}", *steps, *consequences]
        else:
            certify = partial(_certify_bound, context, arithmetic, bound, features)
            yield DeferredExpansion("enumeration.expand_bound", certify, features)
        for rule, tactic in (("enumeration.linear_bound", "omega"), ("enumeration.bound", "nlinarith")):
            yield Action(rule, "have", _format_bound(context, arithmetic, bound, [*steps, tactic]), features=features)


def _get_bound_name(context: GoalContext, arithmetic: Arithmetic, bound: _Bound) -> str:
    return context.get_unused_name(f"h{arithmetic.atoms[bound.atom_index].text}" + "'" * (not bound.is_upper))


def _format_bound(context: GoalContext, arithmetic: Arithmetic, bound: _Bound, steps: Sequence[str]) -> str:
    left, right = (format_expression(arithmetic, side) for side in bound.sides)
    opening = f"{_get_bound_name(context, arithmetic, bound)} : {left} ≤ {right} := by"
    return format_block(opening, steps) if len(steps) > 1 else f"{opening} {steps[0]}"


def _certify_bound(
    context: GoalContext,
    arithmetic: Arithmetic,
    bound: _Bound,
    features: Mapping[str, float],
    cancellation: CancellationToken,
) -> Iterator[Action]:
    facts, name = arithmetic.get_relations("fact"), _get_bound_name(context, arithmetic, bound)
    if bound.source:
        variables = arithmetic.get_atoms(bound.source.body)
        facts = [*(fact for index in variables for fact in get_stated_bounds(arithmetic, index)), bound.source]
    target = Relation("target", "", (), "≤", *bound.sides, arithmetic.atoms[bound.atom_index].carrier)
    problem = replace(arithmetic, relations=[target, *facts])
    if certificate := find_certificate(problem, name, cancellation, is_thorough=True):
        steps = [f"by_contra! {name}"] * certificate.is_by_contradiction + bound.source_steps
        arguments = _format_bound(context, arithmetic, bound, [*steps, f"linarith [{', '.join(certificate.hints)}]"])
        yield Action("enumeration.certified_bound", "have", arguments, features=features)


def _is_linear(arithmetic: Arithmetic, relation: Relation | None) -> bool:
    if not relation or not all(atom.is_integer_variable for atom in arithmetic.get_atoms(relation.body).values()):
        return False
    return not any(
        arithmetic.get_atoms(node.operands[0]) and (node.operator == "^" or arithmetic.get_atoms(node.operands[1]))
        for node in relation.iterate_nodes()
        if node.operator in ("*", "^")
    )


def _apply_monotonicity(arithmetic: Arithmetic, bound: _Bound) -> Iterator[str]:
    """What the negation of `bound` implies for the casts, the powers and the factorials in its source."""
    index, is_upper = bound.atom_index, bound.is_upper
    value, relation = (bound.value + 1, "≤") if is_upper else (bound.value - 1, "≥")
    for atom in arithmetic.get_atoms(bound.source.body).values() if bound.source else ():
        if index not in arithmetic.get_atoms(*atom.operands[-1:]):
            continue
        if (argument := evaluate_integer(arithmetic, atom.operands[-1], {index: value})) is None:
            continue
        first = format_expression(arithmetic, atom.operands[0])
        if atom.head in CASTS and not atom.carrier.is_integral:
            yield f"have : {argument} {relation} {atom.text} := mod_cast (by omega : {argument} {relation} {first})"
        elif atom.head == "HPow.hPow" and is_upper and first.isdigit():
            power = f"({first} : {atom.carrier.text}) ^ {argument}"
            yield f"have : {power} ≤ {atom.text} := pow_le_pow_right₀ (by norm_num) (by omega)"
        elif atom.head == "Nat.factorial" and is_upper and argument <= _MAX_FACTORIAL_ARGUMENT:
            yield f"have : {math.factorial(argument)} ≤ {atom.text} := Nat.factorial_le (m := {argument}) (by omega)"
