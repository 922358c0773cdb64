"""Dead reckoning from an IMU, over a whole log or one sample at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode import memory
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import ZERO, Vec3
from polhode.errors import InputError
from polhode.estimation import imu_step
from polhode.groups.arrays import as_floats, not_finite
from polhode.groups.forms import SCALAR, VEC3
from polhode.groups.operation import Operation, common_type, require_member
from polhode.groups.se23 import _POSE, SE23
from polhode.inertial.readings import Readings, checked_readings, checked_steps, gravity_vector
from polhode.inertial.strapdown_smooth import deltas
from polhode.jit import Table
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan
from polhode.units import USUAL_GRAVITY

STEP = Operation.of(
    "strapdown_step",
    imu_step.strapdown_step,
    {"self": _POSE, "gyro": VEC3, "accel": VEC3, "dt": SCALAR, "gravity": VEC3},
    _POSE,
    group=SE23,
)


def strapdown(
    start: SE23,
    gyro: ArrayLike,
    accel: ArrayLike,
    dt: ArrayLike,
    *,
    kind: str = "held",
    gravity: ArrayLike = USUAL_GRAVITY,
) -> SE23:
    """The state before and after each of n steps, in a flat world that does not turn.

    Args:
        start: Attitude (body to world), velocity and position, in a batch of any shape.
        gyro: (rows, 3) angular velocity in rad/s, in body axes.
        accel: (rows, 3) specific force in m/s², in body axes.
        dt: Seconds: one number, or (n,) with one for each step.
        kind: "held" rows stay constant for their step, which is integrated exactly. There are n,
            or with an array `dt` also n + 1, of which the last is not used. "samples" are n + 1
            readings of a smooth motion, at the ends of the steps. "increments" are n integrals
            over the steps, in rad and m/s. Those two are of sixth order, with coning and sculling.
        gravity: Its size along −z in m/s², or its vector in world axes.

    Returns:
        An `SE23` of shape (..., n + 1), which begins with `start`.

    >>> gyro, accel = np.tile([0, 0, 1], (10, 1)), np.tile([1, 0, 9.81], (10, 1))
    >>> X = ph.inertial.strapdown(ph.SE23.identity(), gyro, accel, 0.1)
    >>> X.shape, X[-1].velocity[:2].round(6)
    ((11,), array([0.841471, 0.459698]))
    """
    require_member(start, "strapdown: start", SE23)
    readings = checked_readings("strapdown", gyro, accel, dt, kind)
    down = Vec3(*gravity_vector("strapdown", gravity).tolist())
    starts = start._numbers.reshape(-1, 10)
    size = 80.0 * len(starts) * (readings.steps + 1)
    memory.require(size, "strapdown: the states", "Take the log or the starts in parts.")
    states = _states(starts, readings, kind, down)
    # A start that is NaN is a missing one, and passes into the results.
    if (lost := not_finite(states[:, -1], 1) & ~not_finite(starts, 1)).any():
        index = not_finite(states[lost.argmax(), 1:], 1).argmax()
        raise InputError(f"strapdown: the step at index {index} overflows. Check the units.")
    dtype = common_type([start.dtype, readings.dtype])
    return SE23._of(states.reshape(*start.shape, *states.shape[1:]), dtype)


def strapdown_step(
    start: SE23,
    gyro: ArrayLike,
    accel: ArrayLike,
    dt: ArrayLike,
    *,
    gravity: ArrayLike = USUAL_GRAVITY,
) -> SE23:
    """The state after one held reading, with the same bits as `strapdown` gives.

    `start`, `gyro` (..., 3) in rad/s, `accel` (..., 3) in m/s² and `dt` (...) in seconds broadcast.
    Divide increments by `dt`. One step has no neighbours to find coning and sculling from.

    >>> X = ph.inertial.strapdown_step(ph.SE23.identity(), [0, 0, 1], [1, 0, 0], 1.0, gravity=0)
    >>> X.position.round(6)
    array([0.459698, 0.158529, 0.      ])
    """
    place = "strapdown_step"
    require_member(start, f"{place}: start", SE23)
    rate, force = as_floats(gyro, f"{place}: gyro", (3,)), as_floats(accel, f"{place}: accel", (3,))
    end, _ = STEP.run(start, rate, force, checked_steps(place, dt), gravity_vector(place, gravity))
    return SE23._of(end, common_type([start.dtype, rate.dtype, force.dtype]))


def _states(starts: Array, readings: Readings, kind: str, gravity: Vec3) -> Array:
    """(bodies, n + 1, 10) from a row for each body."""
    if not (len(starts) and readings.steps):
        return np.repeat(starts[:, None].astype(np.float64), readings.steps + 1, axis=1)
    tables: tuple[Table[Any], ...]
    if kind == "held":
        scan, tables = _HELD, (Table(ZERO, readings.gyro), Table(ZERO, readings.accel))
    else:
        scan, tables = _SMOOTH, (Table(imu_step.IDENTITY, deltas(readings, kind)),)
    given = (*tables, Table(0.0, readings.dt[:, None]), gravity)
    return scan.rows(given, np.arange(readings.steps + 1), starts=starts)[0]


def _after_reading(
    given: tuple[Table[Vec3], Table[Vec3], Table[float], Vec3], x: Pose, row: float
) -> Pose:
    gyro, accel, dt, gravity = given
    return imu_step.strapdown_step(x, gyro[row], accel[row], dt[row], gravity)


def _after_delta(given: tuple[Table[Pose], Table[float], Vec3], x: Pose, row: float) -> Pose:
    delta, dt, gravity = given
    return imu_step.predicted(x, delta[row], dt[row], gravity)


_HELD, _SMOOTH = Scan(_after_reading, imu_step.IDENTITY), Scan(_after_delta, imu_step.IDENTITY)
