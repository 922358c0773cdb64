"""A log's samples, checked and timed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polhode.algebra.vector import ZERO, Vec3
from polhode.errors import InputError
from polhode.estimation.attitude.clock import LONGEST_STEP, NO_STEP, UNSTARTED, Clock, Step, ticked
from polhode.inertial.readings import checked_readings, checked_rows
from polhode.jit import Table, leaves, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan

_NUMBERS, _VECTORS, _STEPS = Table.empty(0.0), Table.empty(ZERO), Table.empty(NO_STEP)


@value
class Sensors:
    steps: Table[Step]
    force: Table[Vec3]
    field: Table[Vec3] | None

    def stepping_to(self, row: float) -> tuple[Vec3, Step]:
        """The rate of the step before, and the step."""
        return self.steps[select(row > 0.0, row - 1.0, row)].rate, self.steps[row]


@dataclass(frozen=True)
class Samples:
    sensors: Sensors
    time: Array
    ends: NDArray[np.intp]  # The last row of each block.
    gaps: NDArray[np.bool_]  # Rows that are incomplete, or come after a long step.
    magnetometer: Array | None = None

    def with_field(self, field: Array | None) -> "Samples":
        table = None if field is None else _VECTORS.holding(field)
        return replace(self, sensors=replace(self.sensors, field=table), magnetometer=field)


def _tick(given: tuple[Table[float], Table[Vec3], Table[Vec3]], old: Clock, row: float) -> Clock:
    steps, gyro, accel = given
    return ticked(old, steps[row - 1.0], gyro[row], accel[row])


def _seen(_given: object, now: Clock, _: float) -> tuple[Step, float, float, float]:
    return now.step, now.time, now.ends_block, now.in_gap


_CLOCK = Scan(_tick, UNSTARTED, {_seen: [len(leaves(NO_STEP)), 1, 1, 1]}, compiled=True)


def too_long(place: str, dt: float) -> InputError:
    return InputError(
        f"{place}: dt is at least {dt:g} s, too long to follow a gyro.\n"
        "Give the step in seconds, not a rate in Hz or a time in smaller units."
    )


def checked(
    gyro: ArrayLike, accel: ArrayLike, dt: ArrayLike, magnetometer: ArrayLike | None
) -> Samples:
    given = checked_readings("estimate_attitude", gyro, accel, dt, "samples", may_miss=True)
    if (given.steps > 1 or not np.ndim(dt)) and given.dt.min() > LONGEST_STEP:
        raise too_long("estimate_attitude", given.dt.min())
    count, field = len(given.gyro), None
    if magnetometer is not None:
        field = checked_rows("estimate_attitude: magnetometer", magnetometer, count)
        field = field.astype(np.float64, copy=False)
    durations = _NUMBERS.holding(given.dt[:, None] if len(given.dt) else np.zeros((1, 1)))
    rate, force = _VECTORS.holding(given.gyro), _VECTORS.holding(given.accel)
    steps, *marks = _CLOCK.rows((durations, rate, force), np.arange(1, count + 1))
    time, ends, gaps = (each.ravel() for each in marks)
    sensors = Sensors(_STEPS.holding(steps[0]), force, None)
    return Samples(sensors, time, np.flatnonzero(ends > 0.0), gaps > 0.0).with_field(field)


def has_reading(field: Array) -> NDArray[np.bool_]:
    """For each row. A logger may write zeros for a magnetometer that is not there."""
    with np.errstate(all="ignore"):
        squared = np.square(field) @ np.ones(3)
    return np.asarray((squared > 0) & (squared < np.inf))
