"""Bridges what is missing from the sensors' arrays, using earlier rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.algebra.vector import ZERO, Vec3
from polhode.errors import InputError
from polhode.inertial.readings import checked_readings, checked_rows
from polhode.jit import Table, value
from polhode.jit.elementwise import Array
from polhode.logs.timing import is_gap_so_far

_HOLD = 0.25  # s for which a rate stands in for missing ones.
_LONGEST_STEP = 1.0  # s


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
        given = checked_rows("estimate_attitude: magnetometer", magnetometer, len(self.time))
        given = given.astype(np.float64, copy=False)
        scaled, unit = _scaled(given)
        sensors = replace(self.sensors, field=_VECTORS.holding(scaled))
        return Samples(sensors, self.time, self.gaps, given, unit)


def checked(
    gyro: ArrayLike, accel: ArrayLike, dt: ArrayLike, magnetometer: ArrayLike | None
) -> Samples:
    given = checked_readings("estimate_attitude", gyro, accel, dt, "samples", may_miss=True)
    if (given.steps > 1 or not np.ndim(dt)) and given.dt.min() > _LONGEST_STEP:
        raise InputError(
            f"estimate_attitude: dt is at least {given.dt.min():g} s, too long to follow a gyro.\n"
            "Give the step in seconds, not a rate in Hz or a time in smaller units."
        )
    rate, force, has_rate, has_force = given.gyro, given.accel, given.has_gyro, given.has_accel
    step = np.zeros(count := len(rate))  # Before each sample.
    step[1:] = given.dt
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


def _long(step: Array) -> NDArray[np.bool_]:
    """A gap of a few milliseconds does no harm, and a step of a second always does."""
    long = step > _LONGEST_STEP
    long[2:] |= is_gap_so_far(step[1:]) & (step[2:] > 0.02)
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
