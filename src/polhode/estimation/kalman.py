"""Kalman's filter and its adjoint, for sparse Jacobians and one measurement at a time.

The adjoint is the modified Bryson-Frazier smoother, which inverts no matrix.
"""

from collections.abc import Container, Mapping, Sequence

from polhode.algebra.blocks import Matrix, total
from polhode.algebra.covariance import Symmetric
from polhode.jit import value

Vector = tuple[float, ...]
Row = list[float]  # As in a `Matrix`, the integer 0 is zero by structure.


@value
class Update:
    gain: Vector  # K
    information: float  # 1 / S, and zero for a measurement that is not used.
    innovation: float


def inner(row: Sequence[float], vector: Sequence[float]) -> float:
    terms = [a * b for a, b in zip(row, vector, strict=True) if int not in (type(a), type(b))]
    return total(terms) if terms else 0


def transformed(f: Mapping[int, Row], vector: Sequence[float]) -> Vector:
    """F x, given the rows of F that differ from the identity's."""
    return tuple(inner(f[i], vector) if i in f else entry for i, entry in enumerate(vector))


def transposed(f: Mapping[int, Row], size: int) -> dict[int, Row]:
    rows = [f.get(i) or [1.0 if i == j else 0 for j in range(size)] for i in range(size)]
    return dict(enumerate(map(list, zip(*rows, strict=True))))


def propagated(f: Mapping[int, Row], p: Symmetric, noise: Mapping[int, float]) -> Symmetric:
    """F P Fᵀ + diag(noise)."""
    half = Matrix([transformed(f, row) for row in p.matrix().rows]).T
    rows = [list(transformed(f, row)) for row in half.rows]
    for i, variance in noise.items():
        rows[i][i] += variance
    return Symmetric.of(Matrix(rows))


def without(unused: Container[int], vector: Vector, p: Symmetric) -> tuple[Vector, Symmetric]:
    """With zeros for these states, so that the work of finding them is never compiled."""
    rows = [
        [0 if i in unused or j in unused else entry for j, entry in enumerate(row)]
        for i, row in enumerate(p.matrix().rows)
    ]
    kept = tuple(0.0 if i in unused else entry for i, entry in enumerate(vector))
    return kept, Symmetric.of(Matrix(rows))


def variance_along(p: Symmetric, h: Row) -> float:
    return inner(h, p.matrix().times(h))


def updated(
    error: Vector, p: Symmetric, h: Row, residual: float, noise: float, used: float
) -> tuple[Vector, Symmetric, Update]:
    """After a residual h · error with this variance. `used` is 1 or 0."""
    shared = p.matrix().times(h)
    information, innovation = used / (inner(h, shared) + noise), residual - inner(h, error)
    gain = tuple(entry * information for entry in shared)
    taken = (k * entry for i, k in enumerate(gain) for entry in shared[: i + 1])
    return (
        tuple(entry + k * innovation for entry, k in zip(error, gain, strict=True)),
        Symmetric(tuple(a - b for a, b in zip(p.lower, taken, strict=True))),
        Update(gain, information, innovation),
    )


def adjoint_before(
    pull: Vector, firmness: Symmetric, h: Row, update: Update
) -> tuple[Vector, Symmetric]:
    """λ ← Cᵀλ + hᵀν/S and Λ ← CᵀΛC + hᵀh/S, where C = I − K h."""
    push = update.innovation * update.information - inner(update.gain, pull)
    matrix, seen = firmness.matrix(), [(i, e) for i, e in enumerate(h) if type(e) is not int]
    along = list(matrix.times(update.gain))
    weight = 0.5 * (inner(update.gain, along) + update.information)
    pulled, rows = list(pull), [list(row) for row in matrix.rows]
    for i, entry in seen:
        pulled[i] += entry * push
        along[i] -= entry * weight
    for i, entry in seen:
        for j, other in enumerate(along):
            change = entry * other
            rows[max(i, j)][min(i, j)] -= total([change] * (1 + (i == j)))
    return tuple(pulled), Symmetric.of(Matrix(rows))
