"""Fixes that were dead-reckoned, and so say how the body moved but not where it is."""

import re
from pathlib import PurePath

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory

# What wheels on open ground give: a share of the distance, and radians for each metre.
_SLIP, _VEER = 0.02, 0.002

_WHEELS = re.compile(r"(?<![a-z])(wheels?|encoders?)(?![a-z])|wheelod|dead.?reck")
_ODOMETRY = re.compile(r"odom|(?<![a-z])(odo|vio|vo|lio)(?![a-z])")
_ANCHORED = re.compile(r"truth|mocap|vicon|optitrack|gps|gnss|global|(?<![a-z])(gt|map)(?![a-z])")

NOTE = (
    "the fixes are odometry, which drifts, so position and heading are in its own frame, and their "
    "sigmas are made to grow with the distance travelled (for an absolute track, give GNSS or "
    "motion capture, or if these do not drift, a column dead_reckoned of zeros)"
)


def is_dead_reckoned(log: Trajectory) -> bool:
    """By its column `dead_reckoned`, which ROS's frames give, or else by the names that it has."""
    if (stated := log.extras.get("dead_reckoned")) is not None and stated.dtype.kind in "biuf":
        return bool((stated > 0).any())
    if log.source is None or log.geodetic is not None or log.origin is not None:
        return False
    name = (log.source.stream or PurePath(log.source.path).name).lower()
    # A bag's frames have told already, and its topics are called odom whatever they hold.
    is_named = log.source.format != "rosbag" and _ODOMETRY.search(name)
    return bool(_WHEELS.search(name) or (is_named and not _ANCHORED.search(name)))


def drift(states: Array) -> Array:
    """The variances of position, velocity and attitude that it has gathered at each keyframe.

    The heading is taken to veer in step with the distance s, so the position is out by ∫ s dp.
    """
    steps = np.diff(states[:, 4:7], axis=0, prepend=states[:1, 4:7])
    distance = np.linalg.norm(steps, axis=1).cumsum()
    swept = np.linalg.norm((distance[:, None] * steps[:, :2]).cumsum(axis=0), axis=1)
    heading, along = (_VEER * distance) ** 2, (_SLIP * distance) ** 2
    level = along + (_VEER * np.maximum.accumulate(swept)) ** 2
    speed, none = (states[:, 7:9] ** 2).sum(axis=1), np.zeros(len(states))
    sideways = speed * (_SLIP**2 + np.minimum(heading, 1.0))
    return np.column_stack(
        [level, level, along, sideways, sideways, speed * _SLIP**2, none, none, heading]
    )
