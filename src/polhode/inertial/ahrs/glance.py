"""A quick look at a few of a magnetometer's readings, which is all that a sound one gets."""

from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array

SLIGHT, GROSS = 0.1, 0.2  # Errors in heading, in radians.
FEW = 0.03  # Of the readings.
EXPLAINED = 0.5  # A fault is found where allowing for it leaves less than this of the misfit.
MOST_BIAS = 0.15  # rad/s. An estimate that needs more may be following a field that is wrong.

_EARTH = (18e-6, 72e-6)  # Tesla: its weakest and strongest field, with room for a sensor's scale.
_LEAST, _MOST = 5, 128  # Readings.


class Glance(NamedTuple):
    strength: float
    gyro_bias: Array
    is_earthly: bool  # In its strength, if its unit is known.
    is_sound: bool


def sample(rows: Any) -> Any:
    """Those to look at, or None if there are too few."""
    return rows[:: len(rows) // _MOST + 1] if len(rows) >= _LEAST else None


def is_in_tesla(strength: float) -> bool:
    return 1e-6 < strength < 1e-3


def glance(field: Array, per_iron: Array, per_delay: Array, bias: Array) -> Glance:
    """By linear regression of the field in world axes on the magnetometer's delay and iron.

    All have a row for each reading.
    """
    middle = len(field) // 2
    strength = float(np.sort(np.linalg.norm(field, axis=1))[middle]) + 1e-30
    bias = np.sort(bias, axis=0)[middle]
    is_earthly = _EARTH[0] < strength < _EARTH[1] or not is_in_tesla(strength)

    usual, slopes = field.mean(axis=0), np.dstack([per_delay / strength, per_iron])
    slopes, off = (slopes - slopes.mean(axis=0)).reshape(-1, 4), (field - usual).ravel()
    normal, pull = slopes.T @ slopes + 1e-3 * np.eye(4), slopes.T @ off
    both, level = np.linalg.solve(normal, pull), np.hypot(*usual[:2])
    left, rest = off - slopes[:, 0] * (pull[0] / normal[0, 0]), off - slopes @ both
    iron = np.linalg.norm(both[1:]) * (rest @ rest < EXPLAINED * (left @ left))
    strays = np.linalg.norm(left.reshape(-1, 3), axis=1) > GROSS * level
    is_steady = iron <= 0.5 * SLIGHT * level and strays.mean() < FEW
    is_sound = is_steady and is_earthly and np.linalg.norm(bias) < MOST_BIAS
    return Glance(strength, bias, is_earthly, bool(is_sound))
