"""Finds where an IMU lay still."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from polhode.jit.elementwise import Array
from polhode.jit.fold import Indices
from polhode.logs.imu import ImuLog
from polhode.logs.plausibility import sampled
from polhode.logs.timing import spans_of, usual_step
from polhode.units import STANDARD_GRAVITY

_WINDOW, _LEAST_ROWS = 0.25, 8  # In seconds and in samples.
_LEAST_WINDOWS = 3
_LONGEST_GAP = 1.0  # In seconds. Within a rest, a shorter one is closed up.

# The RMS scatter of an axis, in rad/s and m/s², that always counts as still, and that only does if
# it is white noise.
_GYRO_SCATTER, _ACCEL_SCATTER = (5e-4, 0.02), (5e-3, 0.2)
_OVER_QUIETEST = 2.5
_MOST_BIAS, _MOST_BIAS_CHANGE = 0.3, 0.02  # Of a gyro, in rad/s.
# In radians, how far gravity and the field may stray from their means: always, and never.
_TILT, _SWING, _MOST_STRAY = 0.002, 0.03, 0.15
_CREEP = 2.5e-4  # In rad/s. A steady turn strays by a quarter of its angle, in the median.


@dataclass(frozen=True)
class Rests:
    imu: ImuLog
    windows: Indices  # (k, 2): the first window of each rest, and the one after its last.
    size: int  # Of a window, in samples.

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def rows(self) -> Indices:
        return self.windows * self.size

    @cached_property
    def seconds(self) -> Array:
        first, end = self.rows.T
        return np.asarray(self.imu.time[end - 1] - self.imu.time[first])

    @property
    def rate(self) -> float:
        """The mean, as stamps that jitter or are rounded have a wrong median step."""
        steps = np.concatenate([np.diff(self.imu.time[first:end]) for first, end in self.rows])
        return float(
            1.0 / steps.mean(where=steps <= np.quantile(sampled(steps[:, None]), 0.9) * 1.9)
        )

    def means(self, readings: Array) -> list[Array]:
        """Over each window, for each rest."""
        return [_means(readings[first:end], self.size) for first, end in self.rows]


def rests_of(imu: ImuLog) -> Rests:
    """The log has rising times, and no NaN in its gyro or its accelerometer."""
    size = max(_LEAST_ROWS, round(_WINDOW / max(usual_step(imu.time), 1e-6)))
    count = len(imu) // size
    sensors = [(imu.gyro, _GYRO_SCATTER), (imu.accel, _ACCEL_SCATTER)]
    if count < _LEAST_WINDOWS or (imu.gyro is None and imu.accel is None):
        return Rests(imu, np.empty((0, 2), np.int64), size)
    spans = imu.time[2 * size - 1 :: size] - imu.time[: (count - 1) * size : size]
    quiet = spans < np.median(spans) + _LONGEST_GAP
    for readings, limits in sensors:
        if readings is not None:
            quiet &= _is_quiet(readings, size, *limits)
    first, last = spans_of(quiet).T
    windows = np.stack([first, last + 1], axis=1)[last + 1 - first >= _LEAST_WINDOWS]
    windows[1:, 0] = np.maximum(windows[1:, 0], windows[:-1, 1])
    settling = np.minimum(np.diff(windows) // 8, 4)  # A motion begins and ends unseen.
    windows += settling * [1, -1] * ((windows > 0) & (windows < count))
    rests = Rests(imu, windows, size)
    return Rests(imu, windows[~_is_turning(rests)], size) if len(rests) else rests


def _means(readings: Array, size: int) -> Array:
    return np.asarray(np.einsum("kwi->ki", _in_windows(readings, size)) / size)


def _in_windows(readings: Array, size: int) -> Array:
    return readings[: len(readings) // size * size].reshape(-1, size, 3)


def _is_quiet(readings: Array, size: int, least: float, most: float) -> NDArray[np.bool_]:
    """For each pair of neighbouring windows, against the quietest pairs of the log."""
    windows, means = _in_windows(readings, size), _means(readings, size)
    squares = np.einsum("kwi,kwi->k", windows, windows) / size
    middles = (means[1:] + means[:-1]) / 2.0
    variance = ((squares[1:] + squares[:-1]) / 2.0 - np.vecdot(middles, middles)) / 3.0
    scatter = np.sqrt(variance.clip(0.0))
    limit = max(_OVER_QUIETEST * np.quantile(scatter, 0.02), least)
    if most < limit and not _is_white(readings, size, np.flatnonzero(scatter < limit)):
        limit = most
    return np.asarray(scatter < limit)


def _is_white(readings: Array, size: int, pairs: Indices) -> bool:
    """Whether some pairs of windows have a flat spectrum, which no motion has."""
    rows = readings[pairs[:: len(pairs) // 200 + 1, None] * size + np.arange(2 * size)]
    high = np.mean(np.diff(rows, axis=1) ** 2)
    low = size * np.mean((rows[:, size:] - rows[:, :size]).mean(axis=1) ** 2)
    variance = 2.0 * rows.var(axis=1, ddof=1).mean()
    return bool(abs(high / variance - 1.0) < 0.1 and abs(low / variance - 1.0) < 0.4)


def _is_turning(rests: Rests) -> NDArray[np.bool_]:
    """A steady turn is quiet too. It shows in the gyro's mean, in gravity or in the field."""
    imu, turning = rests.imu, np.zeros(len(rests), bool)
    for index, ((first, end), seconds) in enumerate(zip(rests.rows, rests.seconds, strict=True)):
        if imu.accel is not None:
            forces = _means(imu.accel[first:end], rests.size)
            turning[index] |= _strays(forces, seconds, _TILT)
            turning[index] |= abs(np.linalg.norm(forces.mean(axis=0)) / STANDARD_GRAVITY - 1) > 0.25
        if imu.magnetometer is not None:
            field = sampled(imu.magnetometer[first:end])
            turning[index] |= _strays(field[field.any(axis=1)], seconds, _SWING)
    if imu.gyro is not None:
        rates = np.array([each.mean(axis=0) for each in rests.means(imu.gyro)])
        turning |= np.linalg.norm(rates, axis=1) > _MOST_BIAS
        if not turning.all():
            weights = np.broadcast_to((rests.seconds * ~turning)[:, None], rates.shape)
            usual = np.quantile(rates, 0.5, axis=0, weights=weights, method="inverted_cdf")
            turning |= np.linalg.norm(rates - usual, axis=1) > _MOST_BIAS_CHANGE
    return turning


def _strays(vectors: Array, seconds: float, least: float) -> bool:
    """Whether they leave their mean by more than noise does, and faster than a bias drifts."""
    if len(vectors) < _LEAST_WINDOWS:
        return False
    mean = vectors.mean(axis=0)
    stray = np.median(np.linalg.norm(vectors - mean, axis=1))
    noise = np.median(np.linalg.norm(np.diff(vectors, axis=0), axis=1))
    allowed = np.clip(_CREEP * seconds, least, _MOST_STRAY) * np.linalg.norm(mean)
    return bool(stray > max(allowed, 1.5 * noise))
