"""Checks the sensors' arrays, and bridges what is missing from them using earlier rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.algebra.vector import ZERO, Vec3
from polhode.errors import InputError
from polhode.groups.arrays import as_floats
from polhode.jit import Table, value
from polhode.jit.elementwise import Array

_HOLD = 0.25  # s for which a rate stands in for missing ones.
_LONG_STEP = 4.5  # Times the usual step.
_LONGEST_STEP = 1.0  # s
_FASTEST = 1e3  # rad/s
_HARDEST = 1e5  # m/s²


@value
class Timing:
    step: float  # s since the sample before.
    turning: float  # s for which the rate is integrated.
    pushing: float  # s for which the force is integrated.
    blind: float  # s of the step without a measured rate.


@value
class Sensors:
    rate: Table[Vec3]
    force: Table[Vec3]
    field: Table[Vec3] | None  # In units of the first reading. Zero where there is none.
    timing: Table[Timing]


_VECTORS, _TIMINGS = Table.empty(ZERO), Table.empty(Timing(0.0, 0.0, 0.0, 0.0))


@dataclass(frozen=True)
class Samples:
    sensors: Sensors
    time: Array
    gaps: NDArray[np.bool_]  # Rows that are incomplete, or come after a long step.
    magnetometer: Array | None = None  # As it was given.
    field_unit: float = 1.0  # The size of its first reading.

    def with_field(self, magnetometer: ArrayLike | None) -> "Samples":
        if magnetometer is None:
            return Samples(replace(self.sensors, field=None), self.time, self.gaps)
        given = _rows(magnetometer, "magnetometer", len(self.time))
        scaled, unit = _scaled(given)
        sensors = replace(self.sensors, field=_VECTORS.holding(scaled))
        return Samples(sensors, self.time, self.gaps, given, unit)


def typical_force(accel: ArrayLike) -> float:
    """The median size of a few hundred of its finite rows."""
    rows = np.asarray(accel)
    sizes = np.linalg.norm(rows[:: len(rows) // 256 + 1].astype(np.float64), axis=1)
    return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else np.nan


def checked(
    gyro: ArrayLike, accel: ArrayLike, dt: ArrayLike, magnetometer: ArrayLike | None
) -> Samples:
    rate = _rows(gyro, "gyro", None)
    count = len(rate)
    force, step = _rows(accel, "accel", count), _steps(dt, count)
    has_rate = _present(rate, "gyro", _FASTEST, "rad/s")
    has_force = _present(force, "accel", _HARDEST, "m/s²")
    time, long = np.cumsum(step), _long(step) if np.ndim(dt) else np.zeros(count, bool)

    timing = np.zeros((count, 4))
    timing[:, 0] = timing[:, 1] = timing[:, 2] = step
    timing[0, 2] = 1e-6  # So that the first force shows which way is up.
    after = np.flatnonzero(long)
    timing[after, 1], timing[after, 2] = np.minimum(step[after], 2 * _HOLD), 0.0
    timing[after, 3] = step[after]
    if not has_rate.all():
        last = np.maximum.accumulate(np.where(has_rate, np.arange(count), 0))
        rate = np.where(has_rate[last, None], rate[last], 0.0)
        timing[~has_rate & (time - time[last] > _HOLD), 1:3] = 0.0
        timing[~has_rate, 3] = step[~has_rate]
    if len(after):
        rate = rate.copy()
        rate[after] = 0.5 * (rate[after - 1] + rate[after])
    if not has_force.all():
        force = np.where(has_force[:, None], force, 0.0)
        timing[~has_force, 2] = 0.0

    timings = _TIMINGS.holding(timing)
    sensors = Sensors(_VECTORS.holding(rate), _VECTORS.holding(force), None, timings)
    return Samples(sensors, time, long | ~has_rate | ~has_force).with_field(magnetometer)


def _rows(given: ArrayLike, name: str, count: int | None) -> Array:
    rows = np.asarray(as_floats(given, f"estimate_attitude: {name}", (3,)), np.float64)
    if rows.ndim != 2 or not len(rows):
        raise InputError(
            f"estimate_attitude: {name} has shape {rows.shape}.\n"
            "Give one log, as an (n, 3) array with at least one row."
        )
    if count not in (None, len(rows)):
        raise InputError(
            f"estimate_attitude: {name} has {len(rows)} rows, and gyro has {count}.\n"
            "Give a row for each gyro sample. A slower magnetometer may repeat rows or have NaN."
        )
    return rows


def _present(rows: Array, name: str, limit: float, unit: str) -> NDArray[np.bool_]:
    if -limit < rows.min() and rows.max() < limit:
        return np.ones(len(rows), bool)
    present = np.asarray(np.isfinite(rows).all(axis=1))
    if not present.any():
        raise InputError(
            f"estimate_attitude: no row of {name} is finite.\nCheck that its columns were read."
        )
    if (wild := present & (np.abs(rows) >= limit).any(axis=1)).any():
        raise InputError(
            f"estimate_attitude: {name}[{wild.argmax()}] is {rows[wild.argmax()]}, which no sensor "
            f"measures.\nGive it in {unit}, with NaN for a missing row."
        )
    return present


def _steps(dt: ArrayLike, count: int) -> Array:
    """The step before each sample, which is zero for the first."""
    given = as_floats(dt, "estimate_attitude: dt")
    if given.shape not in ((), (count - 1,)):
        raise InputError(
            f"estimate_attitude: dt has shape {given.shape}, and there are {count} samples.\n"
            f"Give one step in seconds, or the {count - 1} steps between them: np.diff(time)."
        )
    if (bad := ~((given > 0) & (given < np.inf))).any():
        place = f"dt[{bad.argmax()}]" if given.ndim else "dt"
        raise InputError(
            f"estimate_attitude: {place} is {given.flat[bad.argmax()]}, but time must advance.\n"
            "Give positive, finite steps in seconds. Sort the samples and drop repeated times."
        )
    if given.size > (given.ndim > 0) and given.min() > _LONGEST_STEP:
        raise InputError(
            f"estimate_attitude: dt is at least {given.min():g} s, too long to follow a gyro.\n"
            "Give the step in seconds, not a rate in Hz or a time in smaller units."
        )
    step = np.zeros(count)
    step[1:] = given
    return step


def _long(step: Array) -> NDArray[np.bool_]:
    """Against the geometric mean of the earlier steps, which a gap hardly moves."""
    long, logs = step > _LONGEST_STEP, np.log(step[1:])
    usual = np.cumsum(logs[:-1]) / np.arange(1, len(logs))
    long[2:] |= (logs[1:] > usual + np.log(_LONG_STEP)) & (step[2:] > 0.02)
    return long


def has_reading(field: Array) -> NDArray[np.bool_]:
    """For each row. A logger may write zeros for a magnetometer that is not there."""
    with np.errstate(all="ignore"):
        squared = np.square(field) @ np.ones(3)
    return np.asarray((squared > 0) & (squared < np.inf))


def _scaled(field: Array) -> tuple[Array, float]:
    if not (present := has_reading(field)).any():
        # Not None: the start of a log must be treated as the whole is.
        return np.zeros(field.shape), 1.0
    first = field[present.argmax(), None]
    unit = float(np.sqrt(np.einsum("ij,ij->i", first, first)[0]))
    scaled: Array = field * (1.0 / unit)
    scaled[np.flatnonzero(~present)] = 0.0
    return scaled, unit
