"""A goal's relations as SymPy's sparse polynomials, and polynomials as Lean's text."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from sympy import QQ
from sympy.polys.orderings import grlex
from sympy.polys.rings import ring

from prover.certificates.expressions import RING_OPERATIONS, format_expression
from prover.lean.arithmetic import Arithmetic, Expression, Relation

#: SymPy's `PolyElement`, which has no type annotations.
type Polynomial = Any

#: A relation above this degree is not expanded.
_MAX_DEGREE = 8
#: A numeral counts for this degree, so that a tower of powers of numerals is not expanded either.
#: A long one counts for more, since it slows down factoring.
_NUMERAL_DEGREE, _BITS_PER_DEGREE = 1 / 16, 64


def is_expandable(relation: Relation) -> bool:
    return relation.operator != "∣" and has_low_degree(relation.left, relation.right)


def has_low_degree(*expressions: Expression) -> bool:
    return max(map(_estimate_degree, expressions)) <= _MAX_DEGREE + 1


def get_atom_nodes(*expressions: Expression) -> list[Expression]:
    return list(dict.fromkeys(node for e in expressions for node in e.iterate_nodes() if node.operator == "atom"))


def _estimate_degree(expression: Expression) -> float:
    match expression:
        case Expression("numeral"):
            return max(_NUMERAL_DEGREE, expression.value.bit_length() / _BITS_PER_DEGREE)
        case Expression("atom"):
            return 1
        case Expression("^", (base, exponent)):
            return _estimate_degree(base) * min(max(1, exponent.value), 1000)
    degrees = map(_estimate_degree, expression.operands)
    return max(degrees) if expression.operator in "+-" else sum(degrees)


def get_degree(polynomial: Polynomial) -> int:
    return max(map(sum, polynomial), default=0)


def get_variables(expression: Expression) -> list[Expression]:
    """Its atoms and its quotients by terms that are not constant, which are atoms for `linarith` too."""
    if expression.operator == "atom" or (expression.operator == "/" and get_variables(expression.operands[1])):
        return [expression]
    return [variable for operand in expression.operands for variable in get_variables(operand)]


class PolynomialRing:
    def __init__(self, arithmetic: Arithmetic, variables: Iterable[Expression]) -> None:
        self.variables = list(dict.fromkeys(variables))
        self.texts = [format_expression(arithmetic, variable, 3) for variable in self.variables]
        self.ring, *generators = ring([f"x{index}" for index in range(len(self.variables))], QQ, grlex)
        self.generators: dict[Expression, Polynomial] = dict(zip(self.variables, generators, strict=True))

    def convert_fraction(self, expression: Expression) -> tuple[Polynomial, Polynomial]:
        """A numerator and a denominator."""
        if expression in self.generators:
            return self.generators[expression], self.ring.one
        if expression.operator == "numeral":
            return self.ring(expression.value), self.ring.one
        (a, b), (c, d) = map(self.convert_fraction, expression.operands)
        if expression.operator == "^":
            exponent = expression.operands[1].value
            return (a**exponent, b**exponent) if exponent else (self.ring.one, self.ring.one)
        if expression.operator == "/":
            return (a * d, b * c) if c else (self.ring.zero, self.ring.one)
        return (a * c if expression.operator == "*" else RING_OPERATIONS[expression.operator](a * d, c * b)), b * d

    def convert(self, expression: Expression) -> Polynomial:
        """The numerator, over a denominator whose leading coefficient is 1."""
        numerator, denominator = self.convert_fraction(expression)
        return numerator.quo_ground(denominator.LC)

    def convert_difference(self, relation: Relation) -> Polynomial:
        """The right side minus the left side."""
        return self.convert(Expression("-", (relation.right, relation.left)))

    def get_monomials(self, max_degree: int) -> list[Polynomial]:
        """In order of degree."""
        factor_lists = (
            itertools.combinations_with_replacement(self.generators.values(), degree)
            for degree in range(max_degree + 1)
        )
        return [math.prod(factors, start=self.ring.one) for factors in itertools.chain(*factor_lists)]

    def count_monomials(self, max_degree: int) -> int:
        return math.comb(len(self.variables) + max_degree, max_degree) if max_degree >= 0 else 0

    def format(self, polynomial: Polynomial, texts: Sequence[str] = ()) -> str:
        """With `texts` for the variables, if given. It starts with a positive term if there is one."""
        terms = polynomial.terms()
        first = next((term for term in terms if term[1] > 0), None)
        pieces = []
        for exponents, coefficient in sorted(terms, key=lambda term: term is not first):
            powers = zip(texts or self.texts, exponents, strict=True)
            factors = [text if exponent == 1 else f"{text} ^ {exponent}" for text, exponent in powers if exponent]
            numerator, denominator = abs(coefficient.numerator), coefficient.denominator
            product = " * ".join([str(numerator)] * (numerator != 1 or not factors) + factors)
            pieces.append(("-" if coefficient < 0 else "+", product + f" / {denominator}" * (denominator != 1)))
        return join_terms(pieces) or "0"


def join_terms(signed_terms: Sequence[tuple[str, str]]) -> str:
    text = " ".join(f"{sign} {term}" for sign, term in signed_terms)
    return f"-{text[2:]}" if text.startswith("-") else text[2:]


def create_related_ring(
    arithmetic: Arithmetic, first: Relation, others: Sequence[Relation], max_variable_count: int
) -> tuple[PolynomialRing, list[Relation]] | None:
    """A ring for `first` and for those of `others` that share variables with it, as far as the limit allows."""

    def get_own_variables(relation: Relation) -> dict[Expression, None]:
        return dict.fromkeys(get_variables(relation.left) + get_variables(relation.right))

    variables, related = get_own_variables(first), []
    if not is_expandable(first) or not 0 < len(variables) <= max_variable_count:
        return None
    for relation in 2 * [other for other in others if other.carrier == first.carrier and is_expandable(other)]:
        own = get_own_variables(relation)
        if relation not in related and own.keys() & variables and len(variables | own) <= max_variable_count:
            variables |= own
            related.append(relation)
    return PolynomialRing(arithmetic, variables), related
