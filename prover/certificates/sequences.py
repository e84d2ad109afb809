"""Closed forms of sums, of products and of recurrences, fitted to their first terms."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from sympy import QQ
from sympy.polys.matrices import DomainMatrix

from prover.certificates.expressions import evaluate_expression, evaluate_integer
from prover.certificates.polynomials import Polynomial, PolynomialRing, get_atom_nodes, get_degree, has_low_degree
from prover.lean.arithmetic import Arithmetic, Expression, Summand

_NUMERATOR_SIZE, _DENOMINATOR_SIZE, _SAMPLE_COUNT = 6, 4, 14
_MAX_DENOMINATOR, _MAX_COEFFICIENT, _MAX_TERM_COUNT = 10**6, 10**30, 12
_MAX_ORDER, _MAX_STRIDE, _MAX_DEGREE, _VALUE_COUNT = 4, 12, 3, 52


def fit_closed_form(
    arithmetic: Arithmetic, summand: Summand, first_index: int, offset: int, variable: str
) -> tuple[str, str] | None:
    """A numerator and a denominator in `variable`, for the terms from `first_index` to `variable - offset`."""
    indices = range(first_index, first_index + _SAMPLE_COUNT)
    terms = evaluate_expression(arithmetic, summand.body, {summand.binder.value: indices})
    if terms is None or not terms.ndim or not all(map(math.isfinite, terms)):
        return None
    combine = Fraction.__mul__ if arithmetic.atoms[summand.atom_index].head == "Finset.prod" else Fraction.__add__
    totals = itertools.accumulate((Fraction(term).limit_denominator(_MAX_DENOMINATOR) for term in terms), combine)
    rows = [
        [QQ(n**i) for i in range(_NUMERATOR_SIZE)]
        + [-QQ(total.numerator * n**i, total.denominator) for i in range(_DENOMINATOR_SIZE)]
        for n, total in enumerate(totals, first_index + offset)
    ]
    solutions = DomainMatrix.from_list(rows, QQ).nullspace().to_list()
    if not solutions:
        return None
    ring = PolynomialRing(arithmetic, [summand.binder])
    parts = solutions[0][:_NUMERATOR_SIZE], solutions[0][_NUMERATOR_SIZE:]
    numerator, denominator = (ring.ring({(i,): c for i, c in enumerate(part)}) for part in parts)
    numerator, denominator = numerator.cancel(denominator)
    return ring.format(numerator, [variable]), ring.format(denominator, [variable])


@dataclass(frozen=True)
class Recurrence:
    """`equation` holds from `first_value` of `binder`, and has the sequence `name` at `binder` plus each shift."""

    name: str
    equation: Expression
    binder: Expression
    first_value: int
    shifts: Mapping[Expression, int]

    @property
    def order(self) -> int:
        return max(self.shifts.values()) - min(self.shifts.values())


@dataclass(frozen=True)
class Solution:
    """The sequence at `stride * k + start + i` is `terms[i]`, a polynomial in `k`."""

    start: int
    stride: int
    terms: Sequence[str]


def solve_recurrence(arithmetic: Arithmetic, recurrence: Recurrence, variable: str) -> Solution | None:
    """With `variable` for `k`. An initial value that no hypothesis states stays symbolic."""
    order, nodes = recurrence.order, get_atom_nodes(recurrence.equation)
    if not 0 < order <= _MAX_ORDER or not has_low_degree(*recurrence.equation.operands):
        return None
    known = {
        evaluate_integer(arithmetic, atom.operands[0]): fact.right
        for fact in arithmetic.get_relations("fact")
        if fact.operator == "=" and (atom := arithmetic.get_atom(fact.left, recurrence.name)) and atom.operands
        if not get_atom_nodes(fact.right) and has_low_degree(fact.right)
    }
    first = max(0, recurrence.first_value + min(recurrence.shifts.values()))
    start = next((i for i in range(first, first + 3) if all(i + j in known for j in range(order))), first)
    symbols = [Expression("numeral", value=-number) for number in range(1, order + 2)]
    ring = PolynomialRing(arithmetic, [*symbols, *nodes])
    counter, *unknowns = (ring.generators[symbol] for symbol in symbols)
    values = [ring.convert(known[i]) if i in known else unknown for i, unknown in enumerate(unknowns, start)]
    if not _extend_values(arithmetic, recurrence, ring, start, values):
        return None
    texts = [variable, *(f"{recurrence.name} {start + i}" for i in range(order)), *ring.texts[len(symbols) :]]
    for stride in range(1, _MAX_STRIDE + 1):
        fitted = [_interpolate(values[i::stride], counter) for i in range(max(stride, order))]
        if all(polynomial is not None for polynomial in fitted):
            return Solution(start, stride, [ring.format(polynomial, texts) for polynomial in fitted])
    return None


def _extend_values(
    arithmetic: Arithmetic, recurrence: Recurrence, ring: PolynomialRing, start: int, values: list[Polynomial]
) -> bool:
    """Appends the next terms to `values`, unless one is not determined or is too large."""
    difference = ring.convert(Expression("-", recurrence.equation.operands))
    last, last_shift = max(recurrence.shifts.items(), key=lambda item: item[1])
    unknown, binder = ring.generators[last], recurrence.binder.value
    while len(values) < _VALUE_COUNT:
        substitution = []
        for node in get_atom_nodes(recurrence.equation):
            if node in recurrence.shifts:
                value = (
                    values[recurrence.shifts[node] - last_shift] if recurrence.shifts[node] < last_shift else unknown
                )
            elif binder in arithmetic.get_atoms(node):
                if (value := evaluate_integer(arithmetic, node, {binder: start + len(values) - last_shift})) is None:
                    return False
            else:
                continue
            substitution.append((ring.generators[node], value))
        equation = difference.compose(substitution)
        if equation.degree(unknown) != 1 or not (slope := equation.diff(unknown)).is_ground:
            return False
        values.append(unknown - equation.quo_ground(slope.LC))
        sizes = (abs(c.numerator) * c.denominator for c in values[-1].values())
        if (
            max(sizes, default=0) > _MAX_COEFFICIENT
            or len(values[-1]) > _MAX_TERM_COUNT
            or get_degree(values[-1]) > _MAX_DEGREE
        ):
            return False
    return True


def _interpolate(values: Sequence[Polynomial], variable: Polynomial) -> Polynomial | None:
    """Newton's forward differences. At least two of the last order must be 0."""
    result, basis = variable.ring.zero, variable.ring.one
    for degree in range(min(_MAX_DEGREE + 1, len(values) - 2)):
        result, basis = result + values[0] * basis, basis * (variable - degree) * QQ(1, degree + 1)
        if not any(values := [b - a for a, b in itertools.pairwise(values)]):
            return result
    return None
