"""The polynomials whose squares may prove an inequality."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction

import clarabel
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_matrix, eye_array, vstack
from sympy import QQ

from prover.certificates.linear_program import Column, create_matrix
from prover.certificates.polynomials import Polynomial, PolynomialRing, get_degree

#: The most monomials of one Gram matrix, and the most entries of all.
_MAX_BASIS_SIZE, _MAX_ENTRY_COUNT = 21, 600
#: The solver is only this accurate when an inequality is tight, since its problem then has no interior point.
_TOLERANCE = 2e-3
_DENOMINATORS = (1, 2, 4, 6, 12, 30, 100, 500)


def normalize_bases(bases: Iterable[Polynomial]) -> list[Polynomial]:
    """Distinct polynomials with coprime integer coefficients, none of them constant."""
    return list(dict.fromkeys(base.monic().clear_denoms()[1] for base in bases if get_degree(base)))


def enumerate_binomials(ring: PolynomialRing, max_degree: int) -> list[Polynomial]:
    """The monomials up to `max_degree`, with their sums and differences, as far as the limit on size allows."""
    degree = max(d for d in range(max_degree + 1) if ring.count_monomials(d) <= _MAX_BASIS_SIZE)
    return _add_binomials(ring.get_monomials(degree))


def enumerate_term_binomials(ring: PolynomialRing, polynomial: Polynomial) -> list[Polynomial]:
    """The sums and differences of the square roots of its terms, for when there are too many monomials to enumerate."""
    even = [exponents for exponents in polynomial if not any(exponent % 2 for exponent in exponents)]
    roots = [ring.ring({tuple(exponent // 2 for exponent in exponents): 1}) for exponents in even[:_MAX_BASIS_SIZE]]
    return _add_binomials(roots)


def _add_binomials(monomials: Sequence[Polynomial]) -> list[Polynomial]:
    return [*monomials, *(binomial for a, b in itertools.combinations(monomials, 2) for binomial in (b - a, b + a))]


def solve_semidefinite(
    ring: PolynomialRing,
    columns: Sequence[Column],
    goal: Column,
    multipliers: Sequence[Polynomial],
    max_degree: int,
    is_cancelled: Callable[[], bool],
) -> list[Polynomial]:
    """Writes `goal` as a positive combination of `columns`, plus a sum of squares times each of `multipliers`.

    Returns the bases of those squares, rounded. They are only candidates: a linear program finds their exact weights.
    """
    bases: list[list[Polynomial]] = []
    entries: list[Column] = []
    traces: list[float] = []
    for multiplier in multipliers:
        degree = (max_degree - get_degree(multiplier)) // 2
        size = ring.count_monomials(degree)
        if 1 < size <= _MAX_BASIS_SIZE and len(entries) + math.comb(size + 1, 2) <= _MAX_ENTRY_COUNT:
            bases.append(basis := ring.get_monomials(degree))
            # Clarabel takes the upper triangle by columns, with √2 times each entry off the diagonal.
            for row, column in zip(*np.tril_indices(size), strict=True):
                scale, product = 1 if row == column else math.sqrt(2), multiplier * basis[row] * basis[column]
                entries.append({monomial: scale * float(value) for monomial, value in product.items()})
                traces.append(float(row == column))
    if not bases:
        return []
    matrix, vector = create_matrix([*columns, *entries], goal)
    count, settings = matrix.shape[1], clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.max_threads = False, 50, 1
    cones = [clarabel.ZeroConeT(len(vector)), clarabel.NonnegativeConeT(len(columns))]
    solver = clarabel.DefaultSolver(
        csc_matrix((count, count)),
        np.array([*[1e-3] * len(columns), *traces]),
        csc_matrix(vstack([matrix, -eye_array(count)])),
        np.concatenate([vector, np.zeros(count)]),
        [*cones, *(clarabel.PSDTriangleConeT(len(basis)) for basis in bases)],
        settings,
    )
    solver.set_termination_callback(lambda _: is_cancelled())
    solution = solver.solve()
    if "Infeasible" in str(solution.status) or not np.isfinite(solution.x).all():
        return []
    values, found = iter(solution.x[len(columns) :]), []
    for basis in bases:
        gram = np.zeros((len(basis), len(basis)))
        for row, column in zip(*np.tril_indices(len(basis)), strict=True):
            gram[row, column] = gram[column, row] = next(values) / (1 if row == column else math.sqrt(2))
        for coefficients in _complete_squares(gram):
            found.append(sum(m * _round_coefficient(c) for m, c in zip(basis, coefficients, strict=True)))
    return found


def _complete_squares(gram: NDArray[np.float64]) -> Iterator[NDArray[np.float64]]:
    """The rows of a pivoted LDL decomposition."""
    threshold = max(1e-7, 1e-5 * gram.max())
    for _ in gram:
        pivot = gram.diagonal().argmax()
        if gram[pivot, pivot] > threshold:
            row = gram[pivot] / gram[pivot, pivot]
            gram = gram - np.outer(gram[pivot], row)
            yield row


def _round_coefficient(value: float) -> Polynomial:
    fractions = (Fraction(value).limit_denominator(denominator) for denominator in _DENOMINATORS)
    return QQ(*next(fraction for fraction in fractions if abs(fraction - value) <= _TOLERANCE).as_integer_ratio())
