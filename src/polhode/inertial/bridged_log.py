"""Makes an IMU log whole: rising times, no NaN and no long steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.errors import InputError
from polhode.estimation.undersampling import (
    LEAST_ANGLE,
    LEAST_SPEED,
    MOST_ANGLE,
    MOST_SPEED,
    squared_error,
)
from polhode.groups.arrays import not_finite
from polhode.inertial import undersampling
from polhode.inertial.events import trailing_mean
from polhode.inertial.readings import require_si
from polhode.jit.elementwise import Array
from polhode.logs.imu import LEAST_RANGE, ImuLog, clipped
from polhode.logs.timing import GAP_STEPS, usual_step
from polhode.units import STANDARD_GRAVITY

LONG_STEP = 1.5  # In usual steps. A straight line through a longer one adds variance.
FILL_STEP, _MOST_FILLED = 0.05, 2000  # In a gap, in seconds, and the most samples put into one.
_SMOOTH_FOR = 0.25  # Seconds, within which a straight line follows most of a motion.
_CLIPPED_FOR = 0.02


@dataclass(frozen=True)
class BridgedLog:
    time: Array
    gyro: Array
    accel: Array
    field: Array | None  # It may have NaN.
    missed: Array  # (n − 1, 2): the variance of angle and speed that each step adds to the noise.
    shown: Any  # The rows at the log's own times.
    as_logged: tuple[Array, ...] = ()  # The gyro and the accelerometer there, with any NaN.

    @cached_property
    def steps(self) -> Array:
        """A row for each sample, as `inertial_scan.ImuStep`."""
        rows = np.zeros((len(self.time), 9))
        rows[1:, 0], rows[1:, 7:] = np.diff(self.time), self.missed
        rows[:, 1:4], rows[:, 4:7] = self.gyro, self.accel
        return rows


def name_of(log: Any, otherwise: str) -> str:
    return str(log.source.path) if log.source else otherwise


def cleaned(log: ImuLog, notes: list[str]) -> BridgedLog:
    name = name_of(log, "imu")
    if log.runs is not None or log.gyro is None or log.accel is None:
        lack = (
            "is an ensemble. Pick one run"
            if log.runs
            else "needs both a gyro and an accelerometer. Check its columns"
        )
        raise InputError(f"{name} {lack}.")
    rows: Any = slice(None)
    if not (log.time[1:] > log.time[:-1]).all():
        rows = np.unique(log.time, return_index=True)[1]
        notes.append(f"its times repeat or go back, so {len(log) - len(rows):,} rows were left out")
    time, gyro, accel = log.time[rows], log.gyro[rows], log.accel[rows]
    good = ~(not_finite(gyro, 1) | not_finite(accel, 1))
    if good.sum() < 2:
        raise InputError(f"{name} has fewer than two whole samples. Give a longer log.")
    if not good.all():
        notes.append(
            f"{(~good).sum():,} samples are NaN, the first at t = {time[good.argmin()]:.3f} s"
        )
    whole = (time, gyro, accel) if good.all() else (time[good], gyro[good], accel[good])
    require_si(name, *whole)
    field = None if log.magnetometer is None else log.magnetometer[rows]
    return replace(_filled(time, *whole, field, notes), as_logged=(gyro, accel))


def _note_undersampling(
    time: Array, usual: float, gyro: Array, accel: Array, notes: list[str]
) -> None:
    """The filter widens its sigmas there by itself."""
    steps = np.diff(time)
    sensors = (
        ("gyro", gyro, LEAST_ANGLE),
        ("accelerometer", accel, LEAST_SPEED),
    )
    for sensor, readings, least in sensors:
        axes = np.ascontiguousarray(readings.T)
        if np.linalg.norm(np.ptp(axes, axis=1)) * steps.max() < 4.0 * least:
            continue  # No second difference is over twice the range.
        first, second, third = (Vec3(*each) for each in (axes[:, :-2], axes[:, 1:-1], axes[:, 2:]))
        squared: Any = squared_error(first, second, third, steps[1:])  # type: ignore[arg-type]
        at = np.flatnonzero(squared > (2.0 * least) ** 2)
        if len(at := at[steps[at] + steps[at + 1] < GAP_STEPS * usual]):  # Not at a gap.
            worst = time[at[squared[at].argmax()] + 1]
            notes.append(undersampling.note(sensor, usual, time[at], worst))


def missed_in(time: Array, gyro: Array, accel: Array, long: Any) -> Array:
    """The variances of angle and speed that a straight line leaves, after some rows."""
    squares = np.stack(
        [(gyro * gyro).sum(axis=1), (np.linalg.norm(accel, axis=1) - STANDARD_GRAVITY) ** 2], 1
    )
    after, before = (trailing_mean(time, squares, rows, 1.0) for rows in (long + 1, long))
    span = (time[long + 1] - time[long])[:, None]
    unknown = np.sqrt(after + before) + np.array([0.02, 0.3])
    sigma = unknown * np.minimum(1.0, span / _SMOOTH_FOR) * span
    return np.asarray(np.minimum(sigma, (MOST_ANGLE, MOST_SPEED)) ** 2)


def _filled(
    shown: Array, known: Array, gyro: Array, accel: Array, field: Array | None, notes: list[str]
) -> BridgedLog:
    """Straight lines bridge what is missing, and `missed` says how wrong they may be."""
    steps, usual = np.diff(known), usual_step(known)
    _note_undersampling(known, usual, gyro, accel, notes)
    missed = np.zeros((len(steps), 2))  # For each second.
    for column, (sensor, readings) in enumerate({"gyro": gyro, "accel": accel}.items()):
        if (flags := clipped(readings, LEAST_RANGE[sensor])).any():
            at = np.flatnonzero(flags.any(axis=1))
            notes.append(
                f"{sensor} clips in {len(at):,} samples, the first at t = {known[at[0]]:.3f} s"
            )
            missed[np.maximum(at - 1, 0), column] += (
                0.25 * np.abs(readings[at]).max()
            ) ** 2 * _CLIPPED_FOR
    long = np.flatnonzero(steps > LONG_STEP * usual)
    if len(long):
        missed[long] += missed_in(known, gyro, accel, long) / steps[long, None]
    if len(gaps := long[steps[long] > GAP_STEPS * usual]):
        worst = gaps[steps[gaps].argmax()]
        notes.append(
            f"gaps were bridged: {len(gaps):,}, the longest {steps[worst]:.3g} s "
            f"after t = {known[worst]:.3f} s"
        )
    counts = np.minimum(steps[gaps] // FILL_STEP, _MOST_FILLED).astype(int)
    added = [
        np.linspace(known[at], known[at + 1], n + 2)[1:-1]
        for at, n in zip(gaps, counts, strict=True)
    ]
    if not counts.any() and len(known) == len(shown):
        return BridgedLog(known, gyro, accel, field, missed * steps[:, None], slice(None))
    time = np.unique(np.concatenate([shown, *added]))
    gyro, accel = (
        np.stack([np.interp(time, known, x) for x in each.T], 1) for each in (gyro, accel)
    )
    rows, within = (
        time.searchsorted(shown),
        np.clip(known.searchsorted(time[:-1], "right") - 1, 0, len(steps) - 1),
    )
    if field is not None:
        field, given = np.full((len(time), 3), np.nan), field
        field[rows] = given
    return BridgedLog(time, gyro, accel, field, missed[within] * np.diff(time)[:, None], rows)
