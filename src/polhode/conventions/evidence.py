"""How well each way of reading four numbers explains what a gyro and an accelerometer saw."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polhode import units
from polhode.conventions.mounting import Mounting
from polhode.frames.turn_names import axis_name
from polhode.groups.matrices import nearest_rotations
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.offsets import likely_offsets, refined
from polhode.logs.timing import GAP_STEPS, is_gap, longest_step

READINGS = list(itertools.product(("wxyz", "xyzw"), ("body_to_world", "world_to_body")))
FORCE_UNITS = {unit: units.scale(unit, units.ACCELERATION) for unit in ("m/s^2", "g")}
RATE_UNITS = {unit: units.scale(unit, units.ANGULAR_RATE) for unit in ("rad/s", "deg/s")}
GRAVITY = {unit: units.STANDARD_GRAVITY / size for unit, size in FORCE_UNITS.items()}

MIN_WINDOWS = 20
_MOST_WINDOWS = 3000
_WINDOW_SECONDS = (0.4, 0.2, 0.1, 0.05, 0.02, 0.0)
_WINDOW_TURN = 0.2  # rad. Over more, the mean of a gyro's readings is no longer the turn.
_KEPT = 0.95  # The share of windows that count, so that a crash or a reset does not.
_TIGHT = 0.15  # A misfit this small, against the motion, needs no search for a distant offset.


class Series(NamedTuple):
    time: Array
    values: Array


def read_as(numbers: Array, order: str, direction: str) -> SO3:
    rotation = SO3.from_wxyz(numbers) if order == "wxyz" else SO3.from_xyzw(numbers)
    return rotation if direction == "body_to_world" else rotation.inverse()


@dataclass(frozen=True)
class Explanation:
    order: str
    direction: str
    rate_axes: str
    mounting: Array | None  # Takes the IMU's vectors to the body's. None if they are the same.
    misfit: float  # rad/s
    up: str | None = None
    upright: bool = True  # Whether gravity is along z, or for all that is known could be.


class Evidence:
    """The turn of the attitude over short windows, against the gyro's mean over the same."""

    def __init__(self, attitude: Series, gyro: Series, accel: Series | None) -> None:
        self._gyro, self._accel, self.offset = gyro, accel, 0.0
        steps = np.diff(gyro.time)[:, None] * (gyro.values[1:] + gyro.values[:-1])
        self._integral = np.c_[np.zeros(3), np.cumsum(0.5 * steps.T, axis=1)]
        self._gaps_before = np.r_[0, np.cumsum(is_gap(gyro.time))]
        first, last, speeds = _windows(attitude)
        self._speeds = Series((attitude.time[first] + attitude.time[last]) / 2.0, speeds)
        chosen = _telling(speeds)
        first, last = first[chosen], last[chosen]
        self._ends = attitude.time[first], attitude.time[last]
        self.window = float(np.median(self._ends[1] - self._ends[0])) if len(first) else 0.0
        self._speed = speeds[chosen]
        self._attitudes, self._rates = {}, {}
        for reading in READINGS:
            before, after = (read_as(attitude.values[rows], *reading) for rows in (first, last))
            turn = after.minus(before)
            self._attitudes[reading] = before.plus(0.5 * turn)
            self._rates[*reading, "body"] = turn / (self._ends[1] - self._ends[0])[:, None]
            self._rates[*reading, "world"] = before.rotate(self._rates[*reading, "body"])
        self.unit = self._likelier_unit()

    def _mean_gyro(self, start: Array, stop: Array) -> tuple[Array, Any]:
        """As stored, and which of the windows the gyro covers."""
        time = self._gyro.time
        ends = np.stack([start, stop])
        totals = np.array([np.interp(ends, time, axis) for axis in self._integral])
        gaps = self._gaps_before[np.clip(time.searchsorted(ends) - [[1], [0]], 0, len(time) - 1)]
        covered = (start >= time[0]) & (stop <= time[-1]) & (gaps[0] == gaps[1])
        return ((totals[:, 1] - totals[:, 0]) / (stop - start)).T, covered

    def _likelier_unit(self) -> str:
        means, covered = self._mean_gyro(*self._ends)
        if not covered.any():
            return "rad/s"
        pair = means[covered], self._rates[*READINGS[0], "body"][covered]
        theirs, ours = (np.quantile(np.linalg.norm(r - np.median(r, 0), axis=1), 0.9) for r in pair)
        return "deg/s" if theirs > 7.5 * ours else "rad/s"

    def _observed(self, offset: float) -> tuple[Array, Array]:
        """The gyro's mean in rad/s, and a weight that keeps violent windows from ruling the fit."""
        means, covered = self._mean_gyro(self._ends[0] + offset, self._ends[1] + offset)
        means = means * RATE_UNITS[self.unit]
        usual = max(float(np.quantile(self._speed, 0.9)), 0.1)
        size = np.maximum(np.maximum(self._speed, np.linalg.norm(means, axis=1)), usual)
        return means, covered * usual / size

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self._observed(self.offset)[1])) if len(self._speed) else 0

    @property
    def motion(self) -> float:
        """How much the gyro's reading varies: the misfit of an attitude that never changes."""
        gyro, weights = self._observed(self.offset)
        return _fit(np.zeros_like(gyro), gyro, weights, free=False)[0]

    def least_misfit(self, offset: float) -> float:
        gyro, weights = self._observed(offset)
        # With the mounting free, the readings as xyzw fit exactly as those as wxyz do.
        keys = [key for key in self._rates if key[0] == "wxyz" or key[2] == "world"]
        return min(_fit(self._rates[key], gyro, weights, key[2] == "body")[0] for key in keys)

    def find_offset(self) -> None:
        """Set `offset` to how late the gyro's stamps are."""
        reach = max(0.02, self.window / 2)
        best = refined(self.least_misfit, 0.0, reach)
        if best[0] > _TIGHT * self.motion:
            middles = self._gyro.time[:: max(1, len(self._gyro.time) // 100_000)]
            means, _ = self._mean_gyro(middles - self.window / 2, middles + self.window / 2)
            for guess in likely_offsets(*self._speeds, middles, np.linalg.norm(means, axis=1)):
                if abs(guess - best[1]) > reach and self.least_misfit(guess) < 0.9 * best[0]:
                    best = min(best, refined(self.least_misfit, guess, reach))
        self.offset = best[1]

    def explanations(self) -> list[Explanation]:
        gyro, weights = self._observed(self.offset)
        found = []
        for (order, direction, axes), rates in self._rates.items():
            for free in (False, True) if axes == "body" else (False,):
                misfit, mounting, _ = _fit(rates, gyro, weights, free)
                found.append(
                    Explanation(order, direction, axes, mounting if free else None, misfit)
                )
        return sorted(found, key=lambda each: each.misfit)

    def mounting(self, explanation: Explanation) -> Mounting:
        """The one that fits this reading best, however small."""
        rates = self._rates[explanation.order, explanation.direction, "body"]
        gyro, weights = self._observed(self.offset)
        _, matrix, weights = _fit(rates, gyro, weights, free=True)
        return Mounting.of(
            matrix, *(_centred(rows, weights)[weights > 0.0] for rows in (rates, gyro))
        )

    def lone_axis(self, noise: float) -> Array | None:
        """The one axis, in the IMU's, about which all the turning was. None if there were more."""
        gyro, weights = self._observed(self.offset)
        centred = _centred(gyro, weights)
        variances, axes = np.linalg.eigh(centred.T @ centred / np.count_nonzero(weights))
        return axes[:, 2] if variances[1] < noise**2 else None

    def force(self) -> Array | None:
        """The accelerometer's reading in the middle of each window."""
        if self._accel is None:
            return None
        middles = (self._ends[0] + self._ends[1]) / 2.0 + self.offset
        return np.stack([np.interp(middles, self._accel.time, a) for a in self._accel.values.T], -1)

    def up(self, explanation: Explanation, force: Array, gravity: float) -> str | None:
        """The axis that the mean specific force lies along, if it is one and the force is g."""
        mounted = force if explanation.mounting is None else force @ explanation.mounting.T
        in_world = self._attitudes[explanation.order, explanation.direction].rotate(mounted)
        mean = np.average(in_world, axis=0, weights=self._observed(self.offset)[1]) / gravity
        along = np.abs(mean).max()
        return (
            axis_name(mean) if 0.8 < along < 1.2 and along > 0.97 * np.linalg.norm(mean) else None
        )


def _windows(attitude: Series) -> tuple[Any, Any, Array]:
    """The rows at both ends of the longest windows that turn little, and the speed in each."""
    time, rows = attitude.time, len(attitude.time)
    longest = longest_step(time)
    gaps_before = np.r_[0, np.cumsum(is_gap(time))]
    for seconds in _WINDOW_SECONDS:
        length = max(1, round(GAP_STEPS * seconds / (longest or 1.0)))
        first = np.arange(0, rows - length, max(length, rows // 50_000))
        first = first[gaps_before[first] == gaps_before[first + length]]
        ends = [SO3.from_wxyz(attitude.values[each]) for each in (first, first + length)]
        turns = ends[0].angle_to(ends[1])
        if length == 1 or (
            len(first) >= 10 * MIN_WINDOWS and np.quantile(turns, 0.95) < _WINDOW_TURN
        ):
            break
    return first, first + length, turns / (time[first + length] - time[first])


def _telling(speeds: Array) -> Any:
    """Some of the windows, with no more still ones than moving ones."""
    moving = speeds > 0.1 * np.quantile(speeds, 0.98) if len(speeds) else speeds > 0.0
    parts = []
    for group, most in ((moving, _MOST_WINDOWS), (~moving, min(moving.sum(), _MOST_WINDOWS) // 2)):
        parts.append(np.flatnonzero(group)[:: max(1, -(-int(group.sum()) // max(1, most)))])
    return np.sort(np.concatenate(parts))


def _centred(rows: Array, weights: Array) -> Array:
    """Weighted, and less the mean, which takes out a gyro's bias."""
    return np.asarray((rows - weights**2 @ rows / (weights @ weights)) * weights[:, None])


def _fit(rates: Array, gyro: Array, weights: Array, free: bool) -> tuple[float, Array, Array]:
    """The RMS of rates − mounting · gyro − bias, the mounting, and the weights that they rest on.

    Those are zero but in the windows that fit best.
    """
    mounting, covered = np.eye(3), weights > 0.0
    if covered.sum() < MIN_WINDOWS:
        return np.inf, mounting, weights
    for is_last in (False, True):
        a, b = _centred(rates, weights), _centred(gyro, weights)
        if free:
            mounting = nearest_rotations(a.T @ b)
        squares = np.square(a - b @ mounting.T) @ np.ones(3)
        if not is_last:
            kept = int(_KEPT * covered.sum())
            weights = weights * (squares <= np.partition(squares[covered], kept)[kept])
    return float(np.sqrt(squares.sum() / np.count_nonzero(weights))), mounting, weights
