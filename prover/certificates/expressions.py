"""Prints and evaluates the expression trees of a goal."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prover.lean.arithmetic import Arithmetic, Atom, Expression

type Values = NDArray[np.float64]

RING_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_PRECEDENCES = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
#: Larger integers have no exact floating-point value.
_MAX_EXACT_VALUE = 2**53
_SIEVE_SIZE, _MAX_FACTORIAL_ARGUMENT = 2**20, 200


def _divide(dividend: Values, divisor: Values) -> Values:
    return np.where(divisor == 0, 0, dividend / divisor)


def _take_remainder(dividend: Values, divisor: Values) -> Values:
    if np.any(np.abs(dividend) > _MAX_EXACT_VALUE):
        raise OverflowError
    return np.where(divisor == 0, dividend, dividend % np.abs(divisor))


def _compute_gcd(left: Values, right: Values) -> Values:
    return np.asarray(np.gcd(left.astype(int), right.astype(int)), float)


def _compute_factorial(argument: Values) -> Values:
    factorials = np.cumprod([1.0, *range(1, _MAX_FACTORIAL_ARGUMENT)])
    return np.asarray(np.take(factorials, argument.astype(int), mode="clip"))


@functools.cache
def _create_sieve() -> NDArray[np.bool_]:
    is_prime = np.arange(_SIEVE_SIZE) > 1
    for number in range(2, int(_SIEVE_SIZE**0.5)):
        if is_prime[number]:
            is_prime[number * number :: number] = False
    return is_prime


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **RING_OPERATIONS,
    "/": _divide,
    "^": np.power,
    "HPow.hPow": np.power,
    "HMod.hMod": _take_remainder,
    "HDiv.hDiv": lambda a, b: _divide(a - _take_remainder(a, b), b),
    "HSub.hSub": lambda a, b: np.maximum(a - b, 0),
    "Nat.gcd": _compute_gcd,
    "Int.gcd": _compute_gcd,
    "Nat.lcm": lambda a, b: _divide(a * b, _compute_gcd(a, b)),
    "Nat.factorial": _compute_factorial,
    "Nat.sqrt": lambda a: np.floor(np.sqrt(a)),
    "Max.max": np.maximum,
    "Min.min": np.minimum,
    "Int.natAbs": np.abs,
    "Nat.cast": np.positive,
    "Int.cast": np.positive,
    "abs": np.abs,
    "=": lambda a, b: np.isclose(a, b, 1e-12, 1e-9),
    "≠": operator.ne,
    "≤": operator.le,
    "<": operator.lt,
    "∣": lambda a, b: _take_remainder(b, a) == 0,
    "∧": np.logical_and,
    "∨": np.logical_or,
    "¬": np.logical_not,
    "→": operator.le,
    "↔": operator.eq,
    # A number beyond the sieve counts as composite.
    "Nat.Prime": lambda a: np.take(_create_sieve(), a.astype(int), mode="clip"),
    "Nat.Coprime": lambda a, b: _compute_gcd(a, b) == 1,
    "Even": lambda a: a % 2 == 0,
    "Odd": lambda a: a % 2 == 1,
    "IsSquare": lambda a: np.sqrt(a) % 1 == 0,
}


def format_expression(arithmetic: Arithmetic, expression: Expression, min_precedence: int = 0) -> str:
    if expression.operator == "numeral":
        return str(expression.value)
    if expression.operator == "atom":
        return arithmetic.atoms[expression.value].text
    (left, right), precedence = expression.operands, _PRECEDENCES[expression.operator]
    right_text = format_expression(arithmetic, right, precedence + 1)
    if expression.operator == "-" and left == Expression("numeral"):
        text = f"-{right_text}"
    else:
        left_text = format_expression(arithmetic, left, precedence + (expression.operator == "^"))
        text = f"{left_text} {expression.operator} {right_text}"
    return text if precedence >= min_precedence else f"({text})"


def format_argument(arithmetic: Arithmetic, expression: Expression) -> str:
    return parenthesize(format_expression(arithmetic, expression))


def parenthesize(text: str) -> str:
    """`text` as the argument of a function."""
    is_enclosed = text.startswith("(") and text.find(")") == len(text) - 1
    return f"({text})" if (" " in text and not is_enclosed) or text.startswith("-") else text


def evaluate_expression(arithmetic: Arithmetic, expression: Expression, values: Mapping[int, Any]) -> Values | None:
    """In floating point, with arrays of `values` for some atoms. `None` if it needs the value of another atom."""
    if expression.operator == "numeral":
        return np.array(float(expression.value)) if expression.value.bit_length() < 1000 else None
    if expression.operator != "atom":
        return _apply_operation(arithmetic, expression.operator, expression.operands, values)
    if expression.value in values:
        return np.asarray(values[expression.value], float)
    atom: Atom = arithmetic.atoms[expression.value]
    return _apply_operation(arithmetic, atom.head, atom.operands, values)


def evaluate_integer(arithmetic: Arithmetic, expression: Expression, values: Mapping[int, Any] = {}) -> int | None:
    """`None` unless it has an exact integer value."""
    value = evaluate_expression(arithmetic, expression, values)
    return int(value) if value is not None and abs(value) < _MAX_EXACT_VALUE and value % 1 == 0 else None


def _apply_operation(
    arithmetic: Arithmetic, name: str, operands: tuple[Expression, ...], values: Mapping[int, Any]
) -> Values | None:
    arguments = [evaluate_expression(arithmetic, operand, values) for operand in operands]
    if name not in _OPERATIONS or any(argument is None for argument in arguments):
        return None
    with np.errstate(all="ignore"):
        try:
            return np.asarray(_OPERATIONS[name](*arguments))
        except TypeError, OverflowError:
            # A `TypeError` is from a partial application, or from applying a function that the operation returns.
            return None
