"""What a mount's two axes can do, and how far from a target that leaves it."""

import math
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.elementwise import Array

SLACK = 1e-9  # By this share a limit may be exceeded, which is rounding.


class Axis(NamedTuple):
    """In radians and seconds. What is not limited is infinite."""

    low: float
    high: float
    rate: float
    acceleration: float

    def slew_time(self, angle: Any) -> Any:
        """Enough to turn so far from rest to rest by a smoothstep."""
        return np.maximum(1.5 * angle / self.rate, np.sqrt(6.0 * angle / self.acceleration))


class Axes(NamedTuple):
    azimuth: Axis
    elevation: Axis

    @property
    def horizon(self) -> float:
        """The lowest elevation that it can look at, on either side of the zenith."""
        return min(self.elevation.low, math.pi - self.elevation.high)

    @property
    def goes_over(self) -> bool:
        return self.elevation.high > 0.5 * math.pi + SLACK

    def least_error(self, azimuth: Array, elevation: Array) -> Array:
        """That the travel leaves from a target at these angles, however fast the mount is."""
        low, high = self.azimuth[:2] if self.azimuth.high < math.inf else (0.0, math.tau)
        errors = []
        for side in (0.0, math.pi)[: 1 + self.goes_over]:
            middle = 0.5 * (low + high)
            off = np.clip(middle + centred(azimuth + side - middle), low, high) - azimuth
            errors.append(pointing_error(off, self.best_elevation(off, elevation), elevation))
        return np.asarray(np.min(errors, axis=0))

    def best_elevation(self, off: Any, target_elevation: Any) -> Any:
        """Within its travel, for a mount whose azimuth is `off` from the target's."""
        ideal = np.arctan2(np.sin(target_elevation), np.cos(target_elevation) * np.cos(off))
        middle = 0.5 * (self.elevation.low + self.elevation.high)
        return np.clip(middle + centred(ideal - middle), *self.elevation[:2])


def centred(angle: Any) -> Any:
    """Within ±π."""
    return angle - math.tau * np.round(angle / math.tau)


def residual(off: Any, elevation: Any, target_elevation: Any) -> tuple[Array, Array, Array]:
    """The boresight less the line of sight: across the beam, up it, and along it."""
    level, half = np.cos(target_elevation), np.sin(0.5 * off)
    short, higher = 2.0 * level * half * half, elevation - target_elevation
    return (
        level * np.sin(off),
        np.sin(higher) - short * np.sin(elevation),
        2.0 * np.square(np.sin(0.5 * higher)) + short * np.cos(elevation),
    )


def pointing_error(off: Any, elevation: Any, target_elevation: Any) -> Array:
    across, up, along = residual(off, elevation, target_elevation)
    angle: Array = np.arctan2(np.hypot(across, up), 1.0 - along)
    return angle
