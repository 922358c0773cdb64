"""Preintegrates many intervals in vector lanes.

A long interval is cut into pieces, which take a lane each and are then joined. Where it is cut
depends on its own length alone, so the other intervals of a call change none of its bits.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric, congruent
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.imu_step import EMPTY, IDENTITY, ImuInterval, ImuReading, extended
from polhode.groups.forms import SCALAR, VEC3, value_form
from polhode.inertial.preintegration_spans import Spans
from polhode.inertial.readings import Readings
from polhode.jit import leaves, select, value
from polhode.jit.elementwise import Array
from polhode.jit.fold import Fold, Runs

_PIECE = 64  # The most samples, or pieces, that one lane takes.
_WEIGHT = 20  # Of a step, in group operations.
_EMPTY = np.array([leaves(EMPTY)])
_NO_ROW = np.array([[-1.0]])  # For every sample's index, when none is trimmed.
_ONE_PIECE = Runs.one(1)


@value
class _Setting:
    """What sets one interval apart."""

    gyro_bias: Vec3
    accel_bias: Vec3
    variances: tuple[float, float]
    trims: tuple[float, float, float, float]  # As in `Spans`.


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


def _with_sample(
    so_far: ImuInterval,
    setting: _Setting,
    row: float,
    dt: float,
    gyro: Vec3,
    accel: Vec3,
) -> ImuInterval:
    first, early, last, late = setting.trims
    dt = dt - select(row == first, early, 0.0) - select(row == last, late, 0.0)
    reading = ImuReading(
        dt, gyro - setting.gyro_bias, accel - setting.accel_bias, *setting.variances
    )
    # The accelerometer's bias turns nothing, and zeros by structure cost nothing.
    by_bias = *so_far.by_bias[:6], *((*row[:3], 0, 0, 0) for row in so_far.by_bias[6:])
    return extended(replace(so_far, by_bias=by_bias), reading)


_INTERVAL = value_form(EMPTY)
_SETTING = value_form(_Setting(ZERO, ZERO, (0.0,) * 2, (0.0,) * 4))
_SAMPLES = Fold(_with_sample, _INTERVAL, [_SETTING], [SCALAR, SCALAR, VEC3, VEC3], _WEIGHT)
_PIECES = Fold(joined, _INTERVAL, [], [_INTERVAL], _WEIGHT)


def intervals(
    readings: Readings,
    spans: Spans,
    variances: tuple[float, float],
    biases: tuple[ArrayLike, ArrayLike],
) -> Array:
    """For each span, the numbers of its `ImuInterval` and then its biases."""
    count = len(spans.samples.first)
    settings, index = np.zeros((count, _SETTING.size)), _NO_ROW
    settings[:, :3], settings[:, 3:6], settings[:, 6:8] = *biases, variances
    if spans.trims is not None:
        settings[:, 8:], index = spans.trims, np.arange(float(readings.steps))[:, None]
    runs, pieces = _cut(spans.samples)
    own = settings.repeat(pieces.end - pieces.first, axis=0) if count > 1 else settings
    rows = _SAMPLES(runs, _EMPTY, own, index, readings.dt[:, None], readings.gyro, readings.accel)
    while len(rows) > count:
        runs, pieces = _cut(pieces)
        rows = _PIECES(runs.after_first(), rows.take(runs.first, axis=0), rows)
    return np.concatenate([rows, settings[:, :6]], axis=1)


def _cut(runs: Runs) -> tuple[Runs, Runs]:
    """Runs as even pieces, and for each the run of its pieces."""
    if len(runs.first) == 1:  # NumPy takes longer over one than the integration does.
        if (length := runs.rows) <= _PIECE:
            return runs, _ONE_PIECE
        start, count = runs.first.item(), -(-length // _PIECE)
        edges = np.array([start + at * length // count for at in range(count + 1)])
        return Runs(edges[:-1], edges[1:], length), Runs.one(count)
    lengths = runs.end - runs.first
    counts = -(-lengths // _PIECE)
    totals = counts.cumsum()
    pieces = Runs(totals - counts, totals, int(totals[-1]))
    starts, lengths, counts, earlier = np.repeat(
        [runs.first, lengths, counts, pieces.first], counts, 1
    )
    place = np.arange(pieces.rows) - earlier
    first, end = (starts + (place + side) * lengths // counts for side in (0, 1))
    return Runs(first, end, runs.rows), pieces
