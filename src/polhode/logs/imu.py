"""What an inertial measurement unit read."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from polhode.jit.elementwise import Array
from polhode.logs.log import Log, Quantity

# Just under the narrowest ranges that are sold: 125 deg/s and 2 g.
LEAST_RANGE = {"gyro": 2.0, "accel": 18.0}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImuLog(Log):
    """An IMU's readings at n times, in body axes. A sensor that it lacks is None.

    It also has `time`, `epoch_ns`, `extras` and `source`, as every log does.

    Attributes:
        gyro: (n, 3), in rad/s.
        accel: (n, 3) specific force in m/s², which is +g upwards at rest.
        magnetometer: (n, 3), in tesla.
    """

    gyro: Array | Any = None
    accel: Array | Any = None
    magnetometer: Array | Any = None

    _KIND: ClassVar = "imu"
    _QUANTITIES: ClassVar = {
        "gyro": Quantity.vector("g", "rad/s", "body"),
        "accel": Quantity.vector("a", "m/s^2", "body"),
        "magnetometer": Quantity.vector("m", "T", "body"),
    }


def clipped(readings: Array, least_range: float) -> NDArray[np.bool_]:
    """Which (n, 3) readings sit at the end of the sensor's range.

    A peak is reached once. A limit is a large extreme that several readings share, but not most.
    """
    axes = np.ascontiguousarray(readings.T)
    flags = np.zeros(axes.shape, bool)
    for sign, extreme in ((1.0, np.fmax), (-1.0, np.fmin)):
        limits = extreme.reduce(axes, axis=1, initial=-sign * np.inf)
        for axis in np.flatnonzero(sign * limits >= least_range):
            there = axes[axis] == limits[axis]
            if 3 <= there.sum() < 0.9 * len(there) and (there[1:] & there[:-1]).any():
                flags[axis] |= there
    return flags.T
