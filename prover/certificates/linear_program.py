"""Finds a sparse combination of polynomials, with HiGHS."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog
from scipy.sparse import csc_array

#: A coefficient for each row, such as a polynomial's for each monomial.
type Column = Mapping[Hashable, Any]

#: Larger coefficients have no exact floating-point value.
_MAX_COEFFICIENT = 2**53
_MAX_ITERATION_COUNT = 5000


def create_matrix(columns: Sequence[Column], goal: Column) -> tuple[Any, NDArray[np.float64]]:
    """A sparse matrix of `columns`, and `goal` as a vector over the same rows."""
    row_indices: dict[Hashable, int] = {}
    rows, indices, values = [], [], []
    for index, column in enumerate([*columns, goal]):
        for key, value in column.items():
            rows.append(row_indices.setdefault(key, len(row_indices)))
            indices.append(index)
            values.append(float(value) if abs(value) < _MAX_COEFFICIENT else _MAX_COEFFICIENT)
    matrix = csc_array((values, (rows, indices)), (len(row_indices), len(columns) + 1))
    return matrix[:, :-1], matrix[:, [-1]].toarray().ravel()


def find_combination(columns: Sequence[Column], costs: Sequence[float], goal: Column) -> dict[int, float] | None:
    """The cheapest positive weights, by index, with which `columns` add up to `goal`."""
    if not columns:
        return None
    matrix, vector = create_matrix(columns, goal)
    options = {"maxiter": _MAX_ITERATION_COUNT}
    result = linprog(costs, A_eq=matrix, b_eq=vector, method="highs-ds", options=options)
    return {index: weight for index, weight in enumerate(result.x) if weight > 1e-9} if result.success else None
