"""Principal axes and least-norm solutions, in a fixed number of operations."""

import itertools
from collections.abc import Sequence

from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import cholesky, lower_product, solved
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.vector import Vec3
from polhode.jit import copysign, select, sqrt

_SWEEPS = 5  # Jacobi's method converges quadratically: four reach rounding for 3 × 3.


def principal_axes(tensor: Mat3 | Diagonal) -> tuple[Vec3, Mat3]:
    """The eigenvalues in rising order, and the axes as rows.

    By Jacobi's rotations (Golub and Van Loan, "Matrix computations", 4th edition, section 8.5).
    """
    a, axes = tensor.full(), Diagonal(Vec3(1.0, 1.0, 1.0)).full()
    pairs = [*itertools.combinations(range(3), 2)] * (0 if tensor is not a else _SWEEPS)
    for p, q in pairs:
        gap, twice = a.rows[q][q] - a.rows[p][p], 2.0 * a.rows[p][q]
        below = gap + copysign(sqrt(gap * gap + twice * twice), gap)
        tan = twice / select(below == 0.0, 1.0, below)
        rows = [[float(i == j) for j in range(3)] for i in range(3)]
        rows[p][p] = rows[q][q] = cos = 1.0 / sqrt(1.0 + tan * tan)
        rows[p][q], rows[q][p] = -tan * cos, tan * cos
        turn = Mat3.of(rows)
        a, axes = turn @ a @ turn.T, turn @ axes
    found = list(zip(a.diagonal, (axes.x, axes.y, axes.z), strict=True))
    for at in (0, 1, 0):
        first, second = found[at : at + 2]
        found[at : at + 2] = select(second[0] < first[0], (second, first), (first, second))
    return Vec3(*(each[0] for each in found)), Mat3(*(each[1] for each in found))


def right_inverse(rows: Sequence[Sequence[float]]) -> list[list[float]]:
    """The rows of Aᵀ (A Aᵀ)⁻¹, for an A whose rows are independent."""
    a = Matrix(rows)
    factor = cholesky(lower_product(a, a))
    # Lᵀ, with its rows and columns both reversed, is lower triangular again.
    size = len(factor)
    back = [[factor[-1 - j][size - 1 - i] for j in range(i + 1)] for i in range(size)]
    return [solved(back, solved(factor, column)[::-1])[::-1] for column in a.T.rows]
