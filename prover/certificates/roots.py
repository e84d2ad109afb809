"""Case splits that follow from a system of equations: a polynomial in its ideal, as a product of factors."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sympy import QQ
from sympy.polys.groebnertools import spoly
from sympy.polys.rings import ring as create_ring

from prover.certificates.polynomials import Polynomial, PolynomialRing, get_atom_nodes, get_degree, is_expandable
from prover.lean.arithmetic import Arithmetic, Atom, Expression, Relation

_MAX_VARIABLE_COUNT, _MAX_NONZERO_COUNT, _MAX_ROOT_COUNT = 8, 3, 6
#: SymPy's own Gröbner bases cannot be cancelled or limited. An incomplete basis only finds fewer consequences.
_MAX_PAIR_COUNT, _MAX_TERM_COUNT, _MAX_COEFFICIENT = 120, 40, 10**40
#: A further variable, which stands for the inverse of the product of the terms that are not 0.
_INVERSE = Expression("numeral", value=-1)
_, _UNKNOWN = create_ring("t", QQ)


@dataclass(frozen=True)
class Equation:
    left: str
    right: str
    #: Set if `left` is one atom and `right` a constant.
    atom: Atom | None = None


def find_splits(arithmetic: Arithmetic, facts: Sequence[Relation]) -> Iterator[list[Equation]]:
    """Lists of equations of which one follows from `facts`, although none is among them. `facts` have one carrier."""
    relations = [fact for fact in facts if fact.operator in "=≠" and is_expandable(fact)]
    nodes = [node for relation in relations for node in relation.iterate_nodes()]
    atoms = get_atom_nodes(*(relation.body for relation in relations))
    if not 0 < len(atoms) <= _MAX_VARIABLE_COUNT:
        return
    ring, is_field = PolynomialRing(arithmetic, [*atoms, _INVERSE]), relations[0].carrier.has_division
    equations = [p for r in relations if r.operator == "=" and (p := ring.convert_difference(r))]
    nonzero = [ring.convert(node.operands[1]) for node in nodes if node.operator == "/"]
    nonzero += [ring.convert_difference(relation) for relation in relations if relation.operator == "≠"]
    inverse = product = ring.generators[_INVERSE]
    for factor in list(dict.fromkeys(p for p in nonzero if not p.is_ground))[:_MAX_NONZERO_COUNT]:
        product *= factor
    basis = _compute_basis(equations + [product - 1] * (is_field and product != inverse))
    if not equations or any(polynomial.is_ground for polynomial in basis):
        return
    stated = {polynomial.monic() for polynomial in equations}
    sides = [
        side
        for target in arithmetic.get_relations("target")
        if is_expandable(target)
        for side in (target.left, target.right)
    ]
    terms = [s for s in sides if set(get_atom_nodes(s)) <= set(atoms)]
    for term in dict.fromkeys([*terms, *atoms]):
        element, denominator = ring.convert_fraction(term)
        if element.is_ground or not denominator.is_ground:
            continue
        element = element.quo_ground(denominator.LC)
        if minimal := _find_minimal_polynomial(element, basis):
            factors = [factor for factor, _ in minimal.factor_list()[1]]
            cases = [_substitute(factor, element) for factor in factors]
            # A variable's only value replaces it, so that split cannot repeat.
            is_solved = len(cases) == 1 and is_field and (atom := arithmetic.get_atom(term)) and atom.is_variable
            is_new = is_solved or stated.isdisjoint(case.monic() for case in cases)
            if is_new and (len(factors) > 1 or factors[0].degree() == 1):
                yield [_create_equation(arithmetic, ring, case, is_field=is_field) for case in cases]
    for polynomial in dict.fromkeys(p.monic() for p in [*equations, *basis] if not p.degree(inverse)):
        factors = polynomial.factor_list()[1]
        is_multivariate = sum(degree > 0 for degree in polynomial.degrees()) > 1
        if (
            is_multivariate
            and sum(count for _, count in factors) > 1
            and stated.isdisjoint(f.monic() for f, _ in factors)
        ):
            yield [_create_equation(arithmetic, ring, factor, is_field=is_field) for factor, _ in factors]


def _compute_basis(polynomials: Sequence[Polynomial]) -> list[Polynomial]:
    """Buchberger's algorithm, for a limited number of steps."""
    basis: list[Polynomial] = []
    pending = deque(sorted(polynomials, key=get_degree))
    for _ in range(_MAX_PAIR_COUNT):
        if not pending:
            break
        remainder = pending.popleft()
        remainder = (remainder.rem(basis) if basis else remainder).monic()
        if 0 < len(remainder) <= _MAX_TERM_COUNT and all(c.denominator < _MAX_COEFFICIENT for c in remainder.values()):
            overlapping = (other for other in basis if any(map(min, other.LM, remainder.LM, strict=True)))
            pending.extend(spoly(other, remainder, remainder.ring) for other in overlapping)
            basis = [*(p for p in basis if remainder.ring.monomial_div(p.LM, remainder.LM) is None), remainder]
            pending = deque(sorted(pending, key=get_degree))
    return basis


def _find_minimal_polynomial(element: Polynomial, basis: Sequence[Polynomial]) -> Polynomial | None:
    """The first linear dependency among the remainders of the powers of `element`."""
    rows: dict[tuple[int, ...], tuple[Polynomial, Polynomial]] = {}
    power = element.ring.one
    for degree in range(_MAX_ROOT_COUNT + 1):
        remainder, polynomial = power, _UNKNOWN**degree
        while remainder and (row := rows.get(remainder.LM)):
            ratio = remainder.LC / row[0].LC
            remainder, polynomial = remainder - row[0] * ratio, polynomial - row[1] * ratio
        if not remainder:
            return polynomial
        if len(power) > _MAX_TERM_COUNT:
            break
        rows[remainder.LM], power = (remainder, polynomial), (power * element).rem(basis)
    return None


def _substitute(univariate: Polynomial, element: Polynomial) -> Polynomial:
    return sum(element**exponent * coefficient for (exponent,), coefficient in univariate.terms())


def _create_equation(arithmetic: Arithmetic, ring: PolynomialRing, factor: Polynomial, *, is_field: bool) -> Equation:
    if not is_field:
        return Equation(ring.format(factor.clear_denoms()[1]), "0")
    constant = factor.monic().coeff(1)
    left = factor.monic() - constant
    atom = next((arithmetic.get_atom(term) for term, g in ring.generators.items() if g == left), None)
    return Equation(ring.format(left), ring.format(ring.ring(-constant)), atom)
