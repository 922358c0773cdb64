"""What barometers, wheels and optical flow measure, from what any format logs of them."""

from typing import NamedTuple

import numpy as np

from polhode.errors import warn
from polhode.jit.elementwise import Array
from polhode.physics.atmosphere import pressure_altitude

BAROMETER, SPEED, BODY_VELOCITY, RANGE = "barometer", "speed", "body_velocity", "range"

HIGHEST_PRESSURE = 110e3  # In pascals, 700 m under sea level or 0.9 m under water.
_LOWEST_PRESSURE = 300.0  # At 40 km.


class AidColumns(NamedTuple):
    """A `LoggedAid` with one row for each of its stream's, and NaN where there is no reading."""

    kind: str
    name: str
    values: Array
    sigma: Array | None = None
    notes: tuple[str, ...] = ()


def left_out(name: str, cause: str) -> list[AidColumns]:
    warn(f"{name} is not used as an aid, since {cause}.")
    return []


def from_pressure(name: str, pascals: Array, sigma: Array | None = None) -> list[AidColumns]:
    """A sensor that has not started gives zero."""
    pascals = np.where((pascals > 0.0) & (pascals < np.inf), pascals, np.nan)
    if np.isnan(pascals).all():
        return []
    usual, high = np.nanquantile(pascals, [0.5, 0.9])
    if usual < _LOWEST_PRESSURE or high > HIGHEST_PRESSURE:
        size = high if high > HIGHEST_PRESSURE else usual
        return left_out(name, f"{size:,.6g} Pa is no pressure of the open air")
    altitude = pressure_altitude(np.where(pascals > HIGHEST_PRESSURE, np.nan, pascals))
    spread = None if sigma is None else pressure_altitude(pascals - sigma) - altitude
    return [AidColumns(BAROMETER, name, altitude, spread)]


def from_wheels(name: str, speeds: list[Array], sigma: Array | None = None) -> list[AidColumns]:
    """Their mean is the speed of the point between them."""
    if any(np.nansum(speeds[0] * other) < 0.0 for other in speeds[1:]):
        return left_out(name, "the wheels count in opposite directions. Make forward positive")
    return [AidColumns(SPEED, name, np.mean(speeds, axis=0), sigma)]


def from_flow(name: str, flow: Array, gyro: Array, distance: Array) -> list[AidColumns]:
    """From rates about forward and right, (n, 2), as PX4's and ArduPilot's filters take them.

    The flow is the gyro's rate when the body only turns. Moving adds (left, forward) / distance.
    """
    left, forward = (flow - gyro).T * np.where(distance > 0.0, distance, np.nan)
    return [AidColumns(BODY_VELOCITY, name, np.stack([forward, left, np.nan * left], axis=-1))]
