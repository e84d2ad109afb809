"""Coefficients for `linear_combination`, witnesses solved from equations, and relations without denominators."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from sympy import QQ

from prover.certificates.expressions import format_expression
from prover.certificates.linear_program import find_combination
from prover.certificates.polynomials import (
    Polynomial,
    PolynomialRing,
    create_related_ring,
    get_atom_nodes,
    get_degree,
    is_expandable,
    join_terms,
)
from prover.lean.arithmetic import Arithmetic, Expression, Relation

_MAX_VARIABLE_COUNT, _MAX_COLUMN_COUNT, _MAX_DENOMINATOR = 10, 1000, 10**6
_MAX_RELATION_COUNT = 6


def find_linear_combination(arithmetic: Arithmetic) -> str | None:
    """The argument of `linear_combination` that proves the target from the hypotheses that are equations."""
    target = next((relation for relation in arithmetic.get_relations("target") if relation.operator == "="), None)
    facts = [fact for fact in arithmetic.get_relations("fact") if fact.operator == "="]
    if not target or not (created := create_related_ring(arithmetic, target, facts, _MAX_VARIABLE_COUNT)):
        return None
    ring, facts = created
    goal, polynomials = ring.convert_difference(target), [ring.convert_difference(fact) for fact in facts]
    min_degree = max(map(get_degree, [goal, *polynomials]))
    for degree in range(min_degree, min_degree + 3) if goal and facts else ():
        extra_degrees = [degree - get_degree(polynomial) for polynomial in polynomials]
        if sum(map(ring.count_monomials, extra_degrees)) > _MAX_COLUMN_COUNT:
            return None
        terms = [(i, sign * m) for i, d in enumerate(extra_degrees) for m in ring.get_monomials(d) for sign in (1, -1)]
        columns = [monomial * polynomials[index] for index, monomial in terms]
        if weights := find_combination(columns, [1 + get_degree(monomial) for _, monomial in terms], goal):
            coefficients = [ring.ring.zero] * len(facts)
            for column_index, weight in weights.items():
                index, monomial = terms[column_index]
                coefficients[index] += monomial * QQ(
                    *Fraction(weight).limit_denominator(_MAX_DENOMINATOR).as_integer_ratio()
                )
            return join_terms(
                [_format_multiple(ring, c, f.proof) for c, f in zip(coefficients, facts, strict=True) if c]
            )
    return None


def _format_multiple(ring: PolynomialRing, coefficient: Polynomial, proof: str) -> tuple[str, str]:
    sign, coefficient = ("-", -coefficient) if coefficient.LC < 0 else ("+", coefficient)
    text = ring.format(coefficient)
    return sign, proof if text == "1" else f"{text} * {proof}" if len(coefficient) == 1 else f"({text}) * {proof}"


def solve_witnesses(arithmetic: Arithmetic) -> list[str]:
    """Values for the target's first witness: the roots of its equations, or else values beside its bounds."""
    conditions = list(filter(is_expandable, arithmetic.get_relations("condition")))[:_MAX_RELATION_COUNT]
    facts = [f for f in arithmetic.get_relations("fact") if f.operator == "=" and is_expandable(f)][
        -_MAX_RELATION_COUNT:
    ]
    atoms = get_atom_nodes(*(relation.body for relation in (*conditions, *facts)))
    indices = dict.fromkeys(index for condition in conditions for index in condition.binders if index is not None)
    unknowns = [Expression("atom", value=index) for index in indices]
    if not unknowns or len(atoms) > _MAX_VARIABLE_COUNT:
        return []
    ring, carrier = PolynomialRing(arithmetic, [*unknowns, *atoms]), arithmetic.atoms[unknowns[0].value].carrier
    first, *others = (ring.generators[unknown] for unknown in unknowns)
    dependent = [g for atom, g in ring.generators.items() if indices.keys() & arithmetic.get_atom_indices(atom)]
    equations = [ring.convert_difference(condition) for condition in conditions if condition.operator == "="]
    for unknown in others:
        equations = _eliminate_unknown(equations, unknown)
    bounds = [ring.convert_difference(condition) for condition in conditions if condition.operator != "="]
    polynomials = [variant for p in equations or bounds for variant in (p, _substitute_facts(ring, p, facts))]
    roots = [
        (-factor.subs(first, 0), factor.diff(first))
        for polynomial in dict.fromkeys(polynomials)
        for factor, _ in polynomial.factor_list()[1]
        if factor.degree(first) == 1
        if all(factor.degree(generator) <= 0 for generator in dependent if generator != first)
    ]
    if not equations:
        midpoints = [(a * d + c * b, 2 * b * d) for (a, b), (c, d) in itertools.pairwise(roots[:2])]
        roots = [*midpoints, *roots, *((a + step * b, b) for a, b in roots for step in (1, -1))]
    texts = (_format_fraction(ring, *root, is_integral=not carrier.has_division) for root in roots)
    return list(dict.fromkeys(filter(None, texts)))


def _eliminate_unknown(equations: Sequence[Polynomial], unknown: Polynomial) -> list[Polynomial]:
    """Substitutes from an equation that is linear in `unknown`. If only that one has it, it can be 0."""
    pivot = next((e for e in equations if e.degree(unknown) == 1 and e.diff(unknown).is_ground), None)
    if pivot is None or sum(equation.degree(unknown) > 0 for equation in equations) == 1:
        return [equation.subs(unknown, 0) for equation in equations]
    value = unknown - pivot.quo_ground(pivot.diff(unknown).LC)
    return [equation.compose(unknown, value) for equation in equations if equation is not pivot]


def _substitute_facts(ring: PolynomialRing, polynomial: Polynomial, facts: Sequence[Relation]) -> Polynomial:
    """Replaces each atom that is one side of a hypothesis by the other side, while the degree stays low."""
    for atom, value in _iterate_definitions(facts):
        numerator, denominator = ring.convert_fraction(value)
        if denominator == 1 and get_degree(numerator) * get_degree(polynomial) <= _MAX_VARIABLE_COUNT:
            polynomial = polynomial.compose(ring.generators[atom], numerator)
    return polynomial


def _iterate_definitions(facts: Sequence[Relation]) -> Iterator[tuple[Expression, Expression]]:
    for fact in facts:
        if "atom" in (fact.left.operator, fact.right.operator):
            yield (fact.left, fact.right) if fact.left.operator == "atom" else (fact.right, fact.left)


def _format_fraction(ring: PolynomialRing, numerator: Polynomial, denominator: Polynomial, *, is_integral: bool) -> str:
    """Empty if `is_integral` is set and the fraction is not a polynomial with integer coefficients."""
    numerator, denominator = numerator.cancel(denominator)
    if denominator == 1:
        return ring.format(numerator)
    dividend, divisor = ring.format(numerator), ring.format(denominator)
    dividend = f"({dividend})" if len(numerator) > 1 else dividend
    return "" if is_integral else f"{dividend} / ({divisor})" if " " in divisor else f"{dividend} / {divisor}"


def find_vertex(arithmetic: Arithmetic, relation: Relation) -> str:
    """The value of its first binder at which a quadratic `relation` has its extremum. Empty if it has none."""
    variable, nodes = Expression("atom", value=relation.binders[0] or 0), get_atom_nodes(relation.body)
    if [node for node in nodes if variable.value in arithmetic.get_atoms(node)] != [variable]:
        return ""
    if len(nodes) > _MAX_VARIABLE_COUNT or not is_expandable(relation):
        return ""
    ring = PolynomialRing(arithmetic, nodes)
    unknown = ring.generators[variable]
    if (slope := ring.convert_difference(relation).diff(unknown)).degree(unknown) != 1:
        return ""
    is_integral = not arithmetic.atoms[variable.value].carrier.has_division
    return _format_fraction(ring, -slope.subs(unknown, 0), slope.diff(unknown), is_integral=is_integral)


@dataclass(frozen=True)
class ClearedRelation:
    statement: str
    #: `Nat` or `Int`.
    type_head: str
    #: The factors that `statement` assumes to be positive, each over the field and over the integers.
    denominators: Sequence[tuple[str, str]]


def clear_denominators(arithmetic: Arithmetic, relation: Relation) -> ClearedRelation | None:
    """`relation` over the integers, if all its atoms are casts of those."""
    nodes = get_atom_nodes(relation.body)
    casts = [cast for node in nodes if (cast := arithmetic.get_atom(node, "Nat.cast", "Int.cast"))]
    if not 0 < len(casts) == len(nodes) <= _MAX_VARIABLE_COUNT or not is_expandable(relation):
        return None
    ring, head = PolynomialRing(arithmetic, nodes), "Int" if any(c.head == "Int.cast" for c in casts) else "Nat"
    numerator, denominator = ring.convert_fraction(Expression("-", (relation.right, relation.left)))
    numerator, denominator = numerator.cancel(denominator)
    difference = (numerator * (1 if denominator.LC > 0 else -1)).clear_denoms()[1]
    if difference.is_ground:
        return None
    texts = [format_expression(arithmetic, cast.operands[0], 4) for cast in casts]
    right = ring.ring({monomial: coefficient for monomial, coefficient in difference.items() if coefficient > 0})
    divisors = (ring.convert(node.operands[1]) for node in relation.iterate_nodes() if node.operator == "/")
    factors = dict.fromkeys(factor for divisor in divisors for factor, _ in divisor.factor_list()[1])
    return ClearedRelation(
        f"{ring.format(right - difference, texts)} {relation.operator} {ring.format(right, texts)}",
        head,
        [(ring.format(factor), ring.format(factor, texts)) for factor in factors],
    )
