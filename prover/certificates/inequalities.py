"""Hints for `linarith`: the squares and the products of hypotheses that make a goal linear.

With the negated target as one more fact, a certificate is a positive combination of products of facts and squares,
and of multiples of equations, that adds up to 0 although one of its terms is strictly positive.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from prover.cancellation import CancellationToken
from prover.certificates.expressions import parenthesize
from prover.certificates.linear_program import Column, find_combination
from prover.certificates.polynomials import Polynomial, PolynomialRing, create_related_ring, get_degree
from prover.certificates.squares import (
    enumerate_binomials,
    enumerate_term_binomials,
    normalize_bases,
    solve_semidefinite,
)
from prover.errors import Interrupted
from prover.lean.arithmetic import Arithmetic, Expression, Relation

_MAX_VARIABLE_COUNT, _MAX_FACT_COUNT = 8, 12
#: For each kind of term of one linear program.
_MAX_TERM_COUNT = 600
#: The row that makes the weights of the strictly positive terms add up to 1.
_STRICT_ROW = "strict"
_NONNEGATIVE_HEADS = ("Nat.cast", "abs", "Real.sqrt", "Real.exp", "Norm.norm")


@dataclass(frozen=True)
class Certificate:
    hints: Sequence[str]
    #: Whether a hint mentions the negated target.
    is_by_contradiction: bool


@dataclass(frozen=True, eq=False)
class _Term:
    """A polynomial that is known not to be negative."""

    polynomial: Polynomial
    proof: str = ""
    #: Empty unless it is known to be positive.
    strict_proof: str = ""
    #: 0 for what `linarith` knows without a hint.
    cost: float = 0
    is_negated_target: bool = False

    @functools.cached_property
    def degree(self) -> int:
        return get_degree(self.polynomial)

    @functools.cached_property
    def column(self) -> Column:
        return {**self.polynomial, _STRICT_ROW: 1} if self.strict_proof else dict(self.polynomial)


def _multiply_terms(left: _Term, right: _Term) -> _Term:
    is_strict = left.strict_proof and right.strict_proof
    return _Term(
        left.polynomial * right.polynomial,
        f"mul_nonneg {parenthesize(left.proof)} {parenthesize(right.proof)}",
        f"mul_pos {parenthesize(left.strict_proof)} {parenthesize(right.strict_proof)}" if is_strict else "",
        1 + left.cost + right.cost,
        left.is_negated_target or right.is_negated_target,
    )


def find_certificate(
    arithmetic: Arithmetic, negation_name: str, cancellation: CancellationToken, *, is_thorough: bool
) -> Certificate | None:
    """`negation_name` is for the negated target. Without an inequality as the target, it refutes the hypotheses.

    `is_thorough` multiplies by the negated target too, and tries a higher degree.
    """
    facts = [fact for fact in reversed(arithmetic.get_relations("fact")) if fact.operator != "∣"]
    targets = [
        replace(t, operator="<" if t.operator == "≤" else "≤", left=t.right, right=t.left, proof=negation_name)
        for t in arithmetic.get_relations("target")
        if t.operator in "≤<"
    ]
    relations = [*targets, *facts]
    if not relations or not (
        created := create_related_ring(arithmetic, relations[0], relations[1:], _MAX_VARIABLE_COUNT)
    ):
        return None
    problem = _Problem(arithmetic, created[0], [relations[0], *created[1][:_MAX_FACT_COUNT]], cancellation)
    for extra_degree in range(1 + is_thorough):
        if (terms := problem.find_terms(extra_degree, multiplies_target=is_thorough)) is not None:
            hints = [term for term in terms if term.cost]
            proofs = list(dict.fromkeys(hint.strict_proof or hint.proof for hint in hints))
            return Certificate(proofs, any(hint.is_negated_target for hint in hints))
    return None


class _Problem:
    def __init__(
        self, arithmetic: Arithmetic, ring: PolynomialRing, relations: list[Relation], cancellation: CancellationToken
    ) -> None:
        self._ring, self._cancellation, self._carrier = ring, cancellation, relations[0].carrier
        # `linarith` casts natural numbers to integers, where the hints can subtract.
        is_natural = self._carrier.head == "Nat"
        self._texts = [f"({text} : ℤ)" for text in ring.texts] if is_natural else ring.texts
        self._type = "ℤ" if is_natural else self._carrier.text
        self._equations = [(r.proof, ring.convert_difference(r)) for r in relations if r.operator == "="]
        self._facts = [self._create_fact(relation) for relation in relations if relation.operator in "≤<"]
        self._facts += [self._create_positive_square(r) for r in relations if r.operator == "≠" and not is_natural]
        self._facts += self._create_sign_facts(arithmetic)
        self._degree = max(2, *(get_degree(ring.convert_difference(relation)) for relation in relations))
        nodes = (node for relation in relations for node in relation.iterate_nodes())
        powers = [node.operands[0] for node in nodes if node.operator == "^" and self._is_in_ring(node)]
        first = ring.convert_difference(relations[0])
        factors = first.factor_list()[1]
        self._written_bases = [*map(ring.convert, powers), *(factor for factor, count in factors if count > 1)]
        self._written_bases += enumerate_term_binomials(ring, first)

    def find_terms(self, extra_degree: int, *, multiplies_target: bool) -> list[_Term] | None:
        degree, ring = self._degree + extra_degree, self._ring
        factors = [fact for fact in self._facts if fact.degree and (multiplies_target or not fact.is_negated_target)]
        pairs, triples = (
            self._multiply_all(itertools.combinations_with_replacement(factors, n), degree) for n in (2, 3)
        )
        terms = [_Term(ring.ring.one, strict_proof="one_pos"), *self._facts, *pairs, *triples]
        terms += self._multiply_equations(degree)

        def add_squares(bases: Sequence[Polynomial]) -> list[_Term]:
            squares = [
                _Term(base**2, f"sq_nonneg {parenthesize(ring.format(base, self._texts))}", cost=1 + len(base) / 10)
                for base in normalize_bases(bases)
                if 2 * get_degree(base) <= degree
            ]
            products = ((factor, square) for factor in (*factors, *pairs) for square in squares)
            return [*terms, *squares, *self._multiply_all(products, degree)]

        bases = [*self._written_bases, *enumerate_binomials(ring, degree // 2)]
        if (found := self._select_terms(add_squares(bases))) is not None:
            return found
        multipliers = [ring.ring.one, *(factor.polynomial for factor in (*factors, *pairs))]
        columns = [term.column for term in terms]
        solved = solve_semidefinite(ring, columns, {_STRICT_ROW: 1}, multipliers, degree, self._cancellation.is_set)
        return self._select_terms(add_squares([*solved, *bases])) if solved else None

    def _select_terms(self, terms: Sequence[_Term]) -> list[_Term] | None:
        weights = find_combination([term.column for term in terms], [term.cost for term in terms], {_STRICT_ROW: 1})
        if self._cancellation.is_set():
            raise Interrupted
        return None if weights is None else [terms[index] for index in weights]

    def _multiply_all(self, factor_lists: Iterable[Sequence[_Term]], degree: int) -> list[_Term]:
        allowed = (factors for factors in factor_lists if sum(factor.degree for factor in factors) <= degree)
        return [functools.reduce(_multiply_terms, factors) for factors in itertools.islice(allowed, _MAX_TERM_COUNT)]

    def _multiply_equations(self, degree: int) -> Iterator[_Term]:
        for proof, polynomial in self._equations:
            extra_degree = degree - get_degree(polynomial)
            while self._ring.count_monomials(extra_degree) > math.ceil(_MAX_TERM_COUNT / 2 / len(self._equations)):
                extra_degree -= 1
            for monomial in self._ring.get_monomials(extra_degree):
                hint = f"congr({self._ring.format(monomial)} * ${proof if '.' not in proof else f'({proof})'})"
                for sign in (1, -1):
                    yield _Term(sign * monomial * polynomial, hint, cost=1.5 * bool(get_degree(monomial)))

    def _create_fact(self, relation: Relation) -> _Term:
        polynomial, proof = self._ring.convert_difference(relation), relation.proof
        is_strict, is_negated_target = relation.operator == "<", relation.role == "target"
        if self._carrier.head == "Nat" or (self._carrier.is_integral and is_strict):
            polynomial -= int(is_strict)
            proof = f"show (0 : ℤ) ≤ {self._ring.format(polynomial, self._texts)} by linarith"
            return _Term(polynomial, proof, is_negated_target=is_negated_target)
        weak_proof = f"{proof}.le" if is_strict else proof
        if relation.left != Expression("numeral"):
            proof, weak_proof = f"sub_pos.2 {proof}", f"sub_nonneg.2 {weak_proof}"
        return _Term(polynomial, weak_proof, proof * is_strict, is_negated_target=is_negated_target)

    def _create_positive_square(self, relation: Relation) -> _Term:
        nonzero = relation.proof if relation.right == Expression("numeral") else f"(sub_ne_zero.2 {relation.proof})"
        proof = f"sq_pos_of_ne_zero {nonzero}"
        return _Term(self._ring.convert_difference(relation) ** 2, f"({proof}).le", proof, cost=2)

    def _create_sign_facts(self, arithmetic: Arithmetic) -> Iterator[_Term]:
        for (variable, generator), text in zip(self._ring.generators.items(), self._texts, strict=True):
            power = arithmetic.get_atom(variable, "HPow.hPow")
            is_power_of_numeral = power and power.operands[0].operator == "numeral"
            if self._carrier.head == "Nat" or is_power_of_numeral or arithmetic.get_atom(variable, *_NONNEGATIVE_HEADS):
                yield _Term(generator, f"show (0 : {self._type}) ≤ {text} by positivity", cost=0.1)

    def _is_in_ring(self, expression: Expression) -> bool:
        """False for a power within a quotient that is a variable of the ring."""
        return expression in self._ring.generators or (
            expression.operator != "atom" and all(map(self._is_in_ring, expression.operands))
        )
