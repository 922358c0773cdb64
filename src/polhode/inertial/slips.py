"""When a log's aids fit badly, sees whether a usual slip in the IMU's readings explains it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polhode.errors import InputError
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.estimator import LogEstimator
from polhode.inertial.readings import in_degrees

_DECISIVE = 60.0  # A drop in cost, which is a likelihood e³⁰ times as great.
_BY_CHANCE = 0.2  # And for each reading, since any two filters' costs wander apart.
_A_TURN = 2.0  # deg/s


def check_readings(
    name: str, samples: BridgedLog, tried: Callable[[BridgedLog], LogEstimator], is_anchored: bool
) -> None:
    """Aids that have no axes of the world do not tell up from down."""
    slips = replace(samples, gyro=np.radians(samples.gyro)), replace(samples, accel=-samples.accel)
    as_given = tried(samples)
    cost, decisive = as_given.cost, _DECISIVE + _BY_CHANCE * as_given.readings
    in_radians, reversed_sign = (
        (cost - each.cost) * each.takes_the_fixes for each in map(tried, slips)
    )
    if is_anchored and reversed_sign > max(decisive, in_radians):
        raise InputError(
            f"{name}: the accelerometer seems to have the wrong sign, as the fixes fit far better "
            "with it negated. It must read +g upwards at rest. Negate it, or check that its axes "
            "and those of the fixes are right-handed, with the fixes' z up."
        )
    # A ground vehicle's fixes may fit better with no gyro at all. In deg/s it would show turns.
    if in_radians > decisive and np.quantile(np.abs(samples.gyro).max(axis=1), 0.99) > _A_TURN:
        raise in_degrees(name, "the fixes fit far worse with it")
