"""Terms that divide a constant: by factoring an equation, by polynomial division, or by Euclid's algorithm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from prover.certificates.expressions import evaluate_integer, format_argument, format_expression, parenthesize
from prover.certificates.polynomials import Polynomial, PolynomialRing, get_atom_nodes, get_degree, has_low_degree
from prover.lean.arithmetic import Arithmetic, Expression, Relation

_MAX_VARIABLE_COUNT = 4


@dataclass(frozen=True)
class Divisor:
    text: str
    #: It is positive.
    multiple: int
    proof: str


def find_divisors(arithmetic: Arithmetic, fact: Relation) -> Iterator[Divisor]:
    """Those that follow from `fact`, whose carrier is integral."""
    if fact.operator == "=":
        yield from _read_operation(arithmetic, fact.left, fact.right, fact.proof)
        yield from _read_operation(arithmetic, fact.right, fact.left, f"{fact.proof}.symm")
    atoms = get_atom_nodes(fact.body)
    if not 0 < len(atoms) <= _MAX_VARIABLE_COUNT or not has_low_degree(fact.left, fact.right):
        return
    ring = PolynomialRing(arithmetic, atoms)

    def format_integer(polynomial: Polynomial) -> str:
        return ring.format(polynomial, [f"({text} : ℤ)" for text in ring.texts] * (fact.carrier.head == "Nat"))

    if fact.operator == "=":
        for factor, cofactor, constant in _factor_equation(ring.convert_difference(fact)):
            is_natural = all(coefficient > 0 for coefficient in [*factor.values(), *cofactor.values()])
            left, right = map(ring.format if is_natural else format_integer, (factor, cofactor))
            yield Divisor(left, constant, f"⟨{right}, by linarith only [{fact.proof}]⟩")
    elif fact.operator == "∣" and get_degree(divisor := ring.convert(fact.left)):
        quotient, remainder = ring.convert(fact.right).div(divisor)
        if quotient and remainder and remainder.is_ground:
            scale, quotient = quotient.clear_denoms()
            constant = int(remainder.LC * scale)
            terms = [f"{scale} * k" if scale > 1 else "k", parenthesize(format_integer(quotient))]
            witness = " - ".join(terms if constant > 0 else reversed(terms))
            proof = f"{fact.proof}.elim fun k hk ↦ ⟨{witness}, by linarith only [hk]⟩"
            yield Divisor(format_integer(divisor), abs(constant), proof)


def _read_operation(arithmetic: Arithmetic, left: Expression, right: Expression, proof: str) -> Iterator[Divisor]:
    atom, value = arithmetic.get_atom(left, "Nat.lcm", "Nat.gcd", "HMod.hMod"), evaluate_integer(arithmetic, right)
    if not atom or atom.carrier.head != "Nat":
        return
    for side, operand in zip(("left", "right"), atom.operands, strict=True):
        text, constant = format_expression(arithmetic, operand), evaluate_integer(arithmetic, operand)
        if atom.head == "Nat.lcm" and value and constant is None:
            yield Divisor(text, value, f"(Nat.dvd_lcm_{side} _ _).trans {proof}.dvd")
        elif atom.head == "Nat.gcd" and constant and value is None:
            divisor = format_expression(arithmetic, right)
            yield Divisor(divisor, constant, f"{proof} ▸ Nat.gcd_dvd_{side} _ _")
        elif atom.head == "HMod.hMod" and side == "left" and constant and value is not None and constant > value:
            modulus = format_argument(arithmetic, atom.operands[1])
            yield Divisor(modulus, constant - value, f"by simpa [{proof}] using @Nat.dvd_sub_mod {modulus} {constant}")


def _factor_equation(polynomial: Polynomial) -> Iterator[tuple[Polynomial, Polynomial, int]]:
    """Pairs of polynomials whose product is a positive constant where `polynomial` is 0."""
    candidates = [polynomial - polynomial.coeff(1)]
    if get_degree(polynomial) == 2 and len(polynomial.ring.gens) == 2:
        # A conic is a pair of lines if it passes through its center.
        x, y = polynomial.ring.gens
        a, b, c, d, e = (polynomial.coeff(monomial) for monomial in (x * x, x * y, y * y, x, y))
        if discriminant := b * b - 4 * a * c:
            candidates.append(candidates[0] - (a * e * e - b * d * e + c * d * d) / discriminant)
    for candidate in candidates:
        factors = candidate.factor_list()[1]
        if candidate == polynomial or len(factors) < 2:
            continue
        # One factor's value gives the other's, but each factor of a monomial needs a bound of its own.
        for factor in sorted((f.clear_denoms()[1] for f, _ in factors), key=get_degree)[
            : 1 if len(candidate) > 1 else None
        ]:
            scale, cofactor = candidate.quo(factor).clear_denoms()
            if (constant := (candidate - polynomial).LC * scale).denominator == 1:
                yield factor, cofactor if constant > 0 else -cofactor, abs(int(constant))
        return


def find_gcd_multiple(arithmetic: Arithmetic, left: Expression, right: Expression) -> Divisor | None:
    """For the `Nat.gcd` of two terms of which a linear combination is constant."""
    atoms = get_atom_nodes(left, right)
    if not atoms or not has_low_degree(left, right):
        return None
    ring = PolynomialRing(arithmetic, atoms)
    a, b = ring.convert(left), ring.convert(right)
    common = math.gcd(int(a.LC), int(b.LC)) or 1
    factors = {"left": int(b.LC) // common, "right": int(a.LC) // common}
    difference = a * factors["left"] - b * factors["right"]
    if not difference or not difference.is_ground:
        return None
    arguments = f"{format_argument(arithmetic, left)} {format_argument(arithmetic, right)}"
    multiples = [f"(Nat.gcd_dvd_{side} {arguments}).mul_left {factor}" for side, factor in factors.items()]
    larger, smaller = multiples if difference.LC > 0 else reversed(multiples)
    proof = f"(Nat.dvd_add_right ({smaller})).1 (({larger}).trans (dvd_of_eq (by ring)))"
    return Divisor(f"Nat.gcd {arguments}", abs(int(difference.LC)), proof)
