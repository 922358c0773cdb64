"""A mount that turns in azimuth about the vertical, and then in elevation.

`sense` is −1 for a compass bearing, clockwise from north, and +1 for anticlockwise from east.
"""

import math

from polhode.algebra.elementary import sin_cos
from polhode.algebra.euler import ZYX, from_euler
from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.jit import select

_NORTH = Quat(math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5))  # Takes body x from east to north.


def direction(sense: float, azimuth: float, elevation: float) -> Vec3:
    (across, along), (up, level) = sin_cos(azimuth), sin_cos(elevation)
    east, north = select(sense < 0.0, (across, along), (along, across))
    return Vec3(east * level, north * level, up)


def attitude(sense: float, azimuth: float, elevation: float) -> Quat:
    """Body x is along the boresight, and body y is level and to its left."""
    turned = from_euler(ZYX, True, Vec3(sense * azimuth, -elevation, 0.0))
    return select(sense < 0.0, _NORTH @ turned, turned)


def angular_velocity(
    sense: float, elevation: float, azimuth_rate: float, elevation_rate: float
) -> Vec3:
    """In body axes."""
    up, level = sin_cos(elevation)
    yaw_rate = sense * azimuth_rate
    return Vec3(yaw_rate * up, -elevation_rate, yaw_rate * level)
