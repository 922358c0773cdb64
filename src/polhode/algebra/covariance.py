"""Symmetric matrices, and the algebra of a Kalman filter on them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.blocks import Matrix, total
from polhode.jit import sqrt, value


@value
class Symmetric:
    lower: tuple[float, ...]  # The lower triangle, row by row.

    @staticmethod
    def of(matrix: Matrix) -> "Symmetric":
        rows = enumerate(matrix.rows)
        return Symmetric(
            tuple(0.0 if type(e) is int else e for i, row in rows for e in row[: i + 1])
        )

    def matrix(self) -> Matrix:
        places = _places(len(self.lower)).tolist()
        return Matrix([[self.lower[at] for at in row] for row in places])


@functools.cache
def _places(count: int) -> NDArray[np.intp]:
    """Where each entry of the matrix is in its lower triangle."""
    i, j = np.indices((math.isqrt(2 * count),) * 2)
    row = np.maximum(i, j)
    return np.asarray(row * (row + 1) // 2 + np.minimum(i, j))


def unpacked(lower: Any) -> Any:
    """(..., n, n) from an array with a `Symmetric` along its last axis."""
    return lower.take(_places(lower.shape[-1]), axis=-1)


def lower_product(a: Matrix, b: Matrix) -> Matrix:
    """The lower triangle of A Bᵀ, for a product that is known to be symmetric."""
    size = len(a.rows)
    return Matrix(
        [
            (*Matrix(b.rows[: i + 1]).times(row), *(0,) * (size - 1 - i))
            for i, row in enumerate(a.rows)
        ]
    )


def congruent(f: Matrix, p: Symmetric) -> Matrix:
    """The lower triangle of F P Fᵀ."""
    return lower_product(f @ p.matrix(), f)


def cholesky(lower: Matrix) -> list[list[float]]:
    """The rows of L, with L Lᵀ the symmetric matrix of this lower triangle."""
    factor: list[list[float]] = []
    for i, row in enumerate(lower.rows):
        start = solved(factor, row[:i])
        factor.append([*start, sqrt(row[i] - total([0.0, *(x * x for x in start)]))])
    return factor


def solved(factor: Sequence[Sequence[float]], right: Sequence[float]) -> list[float]:
    """L⁻¹ b, by forward substitution."""
    found: list[float] = []
    for row, entry in zip(factor, right, strict=True):
        for known, weight in zip(found, row, strict=False):
            entry -= known * weight
        found.append(entry * (1.0 / row[-1]))
    return found
