"""Preintegrates many intervals in vector lanes.

A long interval is cut into pieces, which take a lane each and are then joined. Where it is cut
depends on its own length alone, so the other intervals of a call change none of its bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric, congruent
from polhode.algebra.vector import ZERO, Vec3
from polhode.inertial.preintegration_spans import Spans
from polhode.inertial.readings import Readings
from polhode.inertial.step import EMPTY, IDENTITY, ImuInterval, ImuReading, extended
from polhode.jit import Table, branches, leaves, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan

Indices = NDArray[np.intp]

_PIECE = 256  # The most samples, or pieces, that one lane takes.
_WEIGHT = 8  # Of a step, in those of a rigid body.
_EMPTY = np.array(leaves(EMPTY))


@value
class _Source:
    """The log, and what sets one lane's interval apart."""

    gyro: Table[Vec3]
    accel: Table[Vec3]
    dt: Table[float]
    variances: tuple[float, float]
    biases: tuple[Vec3, Vec3]
    span: tuple[float, float, float, float]  # As in `Spans`.

    def __getitem__(self, row: float) -> ImuReading:
        first, last, early, late = self.span
        dt = self.dt[row] - select(row == first, early, 0.0) - select(row == last, late, 0.0)
        gyro, accel = self.gyro[row] - self.biases[0], self.accel[row] - self.biases[1]
        return ImuReading(dt, gyro, accel, *self.variances)


def joined(earlier: ImuInterval, later: ImuInterval) -> ImuInterval:
    """One interval after another. Their noises are independent, and their biases the same."""
    coupling = mixed.Coupling.over(later.duration)
    carry = mixed.transition(later.delta, coupling)
    by_bias = carry @ Matrix(earlier.by_bias) + Matrix(later.by_bias)
    return ImuInterval(
        earlier.duration + later.duration,
        mixed.between(IDENTITY, earlier.delta, later.delta, coupling),
        Symmetric.of(congruent(carry, earlier.covariance) + later.covariance.matrix()),
        tuple(map(tuple, by_bias.rows)),
    )


@branches
def _with_sample(
    given: tuple[_Source, float, float], so_far: ImuInterval, number: float
) -> ImuInterval:
    source, first, count = given
    return extended(so_far, source[first + number]) if number < count else so_far


@branches
def _with_piece(
    given: tuple[Table[ImuInterval], float, float], so_far: ImuInterval, number: float
) -> ImuInterval:
    pieces, first, count = given
    return joined(so_far, pieces[first + number]) if number < count else so_far


_SAMPLES, _PIECES = (Scan(each, EMPTY, weight=_WEIGHT) for each in (_with_sample, _with_piece))


def intervals(
    readings: Readings, spans: Spans, variances: tuple[float, float], biases: Array
) -> Array:
    """A row of an `ImuInterval`'s numbers for each span. `biases` is (spans, 6)."""
    owner, first, count, pieces = _cut(spans.first, spans.last + 1 - spans.first)
    own: Any = np.column_stack([biases, *spans])[owner].T
    source = _Source(
        Table(ZERO, readings.gyro),
        Table(ZERO, readings.accel),
        Table(0.0, readings.dt[:, None]),
        variances,
        (Vec3(*own[:3]), Vec3(*own[3:6])),
        tuple(own[6:]),
    )
    rows = _SAMPLES.fold((source, first, count), np.tile(_EMPTY, (len(first), 1)), int(count.max()))
    while len(rows) > len(pieces):
        _, first, count, pieces = _cut(pieces.cumsum() - pieces, pieces)
        given = Table(EMPTY, rows), first + 1, count - 1
        rows = _PIECES.fold(given, rows[first], int(count.max()) - 1)
    return rows


def _cut(first: Indices, count: Indices) -> tuple[Indices, Indices, Indices, Indices]:
    """Runs of rows as even pieces: each piece's run, first row and length; each run's count."""
    pieces = -(-count // _PIECE)
    owner = np.repeat(np.arange(len(first)), pieces)
    place = np.arange(len(owner)) - (pieces.cumsum() - pieces)[owner]
    start, end = ((place + side) * count[owner] // pieces[owner] for side in (0, 1))
    return owner, first[owner] + start, end - start, pieces
