"""The values to which formulas confine an integer variable. They are conjectures, from testing small values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prover.certificates.expressions import evaluate_expression, evaluate_integer
from prover.lean.arithmetic import Arithmetic, Expression, Relation

type Integers = NDArray[np.int64]

#: The numbers of values to test for a variable and for each other one, by the number of others.
_AXIS_SIZES = ((20_000, 0), (1000, 80), (300, 18), (100, 10))
#: An end of a range counts only if the values beyond this share of an axis do not move it.
_INNER_SHARE = 0.6
_OBSTRUCTION_MODULI = (2, 3, 4, 5, 7, 8, 9, 11, 13, 16)


@dataclass(frozen=True)
class Range:
    """It includes both ends. `None` is an open end."""

    low: int | None = None
    high: int | None = None

    @property
    def size(self) -> float:
        return math.inf if self.low is None or self.high is None else self.high - self.low + 1


def get_stated_bounds(arithmetic: Arithmetic, atom_index: int) -> dict[Relation, Range]:
    """The hypotheses that compare the variable itself with a constant."""
    variable, bounds = Expression("atom", value=atom_index), {}
    for fact in arithmetic.get_relations("fact"):
        is_upper, is_strict = fact.left == variable, fact.operator == "<"
        is_bound = fact.operator in "≤<" and variable in (fact.left, fact.right)
        if is_bound and (value := evaluate_integer(arithmetic, fact.right if is_upper else fact.left)) is not None:
            bounds[fact] = Range(high=value - is_strict) if is_upper else Range(low=value + is_strict)
    return bounds


def get_stated_range(arithmetic: Arithmetic, atom_index: int) -> Range:
    bounds = [*get_stated_bounds(arithmetic, atom_index).values()]
    bounds += [Range(low=0)] * (not arithmetic.atoms[atom_index].carrier.has_subtraction)
    lows, highs = [b.low for b in bounds if b.low is not None], [b.high for b in bounds if b.high is not None]
    return Range(max(lows, default=None), min(highs, default=None))


def find_values(arithmetic: Arithmetic, formulas: Sequence[Expression], atom_index: int) -> tuple[Integers, Range]:
    """The tested values of a variable in the solutions of `formulas`, and the range that seems to hold them all.

    A formula that cannot be evaluated is ignored.
    """
    atoms = arithmetic.get_atoms(*formulas)
    others = [index for index, atom in atoms.items() if atom.is_integer_variable and index != atom_index]
    others = others[: len(_AXIS_SIZES) - 1]
    size, other_size = _AXIS_SIZES[len(others)]
    sizes = {atom_index: size} | dict.fromkeys(others, other_size)
    axes = {index: _create_axis(get_stated_range(arithmetic, index), size) for index, size in sizes.items()}
    positions = dict(
        zip(axes, np.indices([len(axis) for axis, _ in axes.values()]).reshape(len(axes), -1), strict=True)
    )
    for formula in formulas:
        holds = evaluate_expression(arithmetic, formula, {i: axes[i][0][p] for i, p in positions.items()})
        if holds is not None and holds.ndim:
            positions = {index: position[holds.astype(bool)] for index, position in positions.items()}
    values = axes[atom_index][0][positions[atom_index]]
    inner = values[np.all([axes[index][1][position] for index, position in positions.items()], axis=0)]
    if not inner.size:
        return np.unique(values), Range()
    low, high = int(values.min()), int(values.max())
    return np.unique(values), Range(low if low == inner.min() else None, high if high == inner.max() else None)


def _create_axis(stated: Range, size: int) -> tuple[Integers, NDArray[np.bool_]]:
    """The values to test, and whether each is in the inner part."""
    if stated.low is not None and stated.high is not None:
        values = np.linspace(stated.low, stated.high, int(max(0, min(size, stated.size)))).round().astype(np.int64)
        return values, np.ones(len(values), bool)
    offsets = np.arange(size) - (size // 2 if stated == Range() else 0 if stated.high is None else size - 1)
    return offsets + (stated.low or stated.high or 0), np.abs(offsets) <= _INNER_SHARE * np.abs(offsets).max()


def find_obstruction(arithmetic: Arithmetic, equation: Relation, max_case_count: int) -> tuple[int, list[str]] | None:
    """A modulus for which the sides of `equation` always differ, and the variables that their difference needs."""
    atoms = arithmetic.get_atoms(equation.body)
    if not 0 < len(atoms) <= len(_AXIS_SIZES) or not all(atom.is_integer_variable for atom in atoms.values()):
        return None
    for modulus in _OBSTRUCTION_MODULI:
        values = dict(zip(atoms, np.indices([modulus] * len(atoms)), strict=True))
        difference = evaluate_expression(arithmetic, Expression("-", (equation.left, equation.right)), values)
        if difference is not None and np.all(residues := difference % modulus):
            names = [a.text for axis, a in enumerate(atoms.values()) if np.any(np.diff(residues, axis=axis))]
            if modulus ** len(names) <= max_case_count:
                return modulus, names
    return None
