"""Kalman's filter and its adjoint, for sparse Jacobians and one row of a measurement at a time.

The adjoint is the modified Bryson-Frazier smoother, which inverts no matrix.
"""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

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


class Weighed(NamedTuple):
    """One row of a measurement, given the rows before it."""

    shared: Vector  # P hᵀ
    information: float
    innovation: float
    alone: tuple[float, float]  # Its innovation and the variance of that, given none of them.


def row_of(size: int, *pieces: tuple[int, Sequence[float]]) -> Row:
    """With these entries from these places on, and zeros elsewhere."""
    row: Row = [0] * size
    for start, entries in pieces:
        row[start : start + len(entries)] = entries
    return row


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
    rows = [
        [inner(f[j], row) if j in f else row[j] for j in range(i + 1)]
        for i, row in enumerate(half.rows)
    ]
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


def variance_along(p: Symmetric, h: Sequence[float]) -> float:
    return inner(h, p.matrix().times(h))


def weighed(
    error: Vector,
    p: Symmetric,
    rows: Sequence[Sequence[float]],
    residuals: Sequence[float],
    noises: Sequence[float],
    used: Sequence[float],
) -> list[Weighed]:
    """Residuals H · error with independent noises of these variances. Each is `used`, 1, or not, 0.

    P is not touched yet, so that a gate can see them all first.
    """
    found, matrix = list[Weighed](), p.matrix()
    for h, residual, noise, weight in zip(rows, residuals, noises, used, strict=True):
        shared = matrix.times(h)
        alone = innovation, variance = residual - inner(h, error), inner(h, shared) + noise
        for earlier in found:
            common = inner(h, earlier.shared)
            part = common * earlier.information
            shared = tuple(a - part * b for a, b in zip(shared, earlier.shared, strict=True))
            innovation, variance = innovation - part * earlier.innovation, variance - part * common
        found.append(Weighed(shared, weight / variance, innovation, alone))
    return found


def applied(
    error: Vector, p: Symmetric, rows: Sequence[Weighed], used: float | None = None
) -> tuple[Vector, Symmetric, tuple[Update, ...]]:
    """The error gains K ν, and P loses K h P, with K = P hᵀ / S. Nothing does if `used` is 0."""
    lower, updates = p.lower, []
    for shared, information, innovation, _ in rows:
        information = information if used is None else information * used
        gain = tuple(entry * information for entry in shared)
        taken = (k * entry for i, k in enumerate(gain) for entry in shared[: i + 1])
        error = tuple(entry + k * innovation for entry, k in zip(error, gain, strict=True))
        lower = tuple(a - b for a, b in zip(lower, taken, strict=True))
        updates.append(Update(gain, information, innovation))
    return error, Symmetric(lower), tuple(updates)


def pull_before(pull: Vector, h: Sequence[float], update: Update) -> Vector:
    """λ ← Cᵀλ + hᵀν/S, where C = I − K h. The smoothed error is the filter's plus P λ."""
    push = update.innovation * update.information - inner(update.gain, pull)
    return tuple(x if type(e) is int else x + e * push for x, e in zip(pull, h, strict=True))


def adjoint_before(
    pull: Vector, firmness: Symmetric, h: Row, update: Update
) -> tuple[Vector, Symmetric]:
    """With Λ ← CᵀΛC + hᵀh/S. The smoothed covariance is P − P Λ P."""
    matrix, seen = firmness.matrix(), [(i, e) for i, e in enumerate(h) if type(e) is not int]
    along = list(matrix.times(update.gain))
    weight = 0.5 * (inner(update.gain, along) + update.information)
    rows = [list(row) for row in matrix.rows]
    for i, entry in seen:
        along[i] -= entry * weight
    for i, entry in seen:
        for j, other in enumerate(along):
            change = entry * other
            rows[max(i, j)][min(i, j)] -= total([change] * (1 + (i == j)))
    return pull_before(pull, h, update), Symmetric.of(Matrix(rows))
