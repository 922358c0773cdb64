"""Steady wind, and Dryden's gusts (MIL-F-8785C).

With T = L / V, the gust along the wind is white noise through 1 / (1 + Ts). The two across it are
white noise through (1 + √3 Ts) / (1 + Ts)², which is √3 of that first lag and 1 − √3 of a second.
"""

import math

from polhode.algebra.elementary import clip, greatest, least, tiny
from polhode.algebra.exponential import exp, gamma_p3, log
from polhode.algebra.interpolation import Polyline
from polhode.algebra.lookup import Grid
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import Vec3
from polhode.jit import sqrt, value
from polhode.units import FOOT

_OF_FIRST = Diagonal(Vec3(1.0, math.sqrt(1.5), math.sqrt(1.5)))
_OF_SECOND = Diagonal(Vec3(0.0, math.sqrt(0.5) - math.sqrt(1.5), math.sqrt(0.5) - math.sqrt(1.5)))


@value
class Profile(Polyline[Vec3]):
    """A measured wind against altitude, turned and scaled, with a steady wind added."""

    turn: tuple[float, float]  # The scale times the sine and the cosine of a turn clockwise.
    added: Vec3

    def at(self, key: float) -> Vec3:
        (east, north, _), (sin, cos) = Polyline.at(self, key), self.turn
        return Vec3(east * cos + north * sin, north * cos - east * sin, 0.0) + self.added


@value
class Lags:
    """The outputs of two lags in a row, on each axis. Their covariance is [[1, ½], [½, ½]]."""

    first: Vec3
    second: Vec3

    @staticmethod
    def settled(a: Vec3, b: Vec3) -> "Lags":
        """A draw from that distribution, given standard normal numbers."""
        return Lags(a, (a + b) * 0.5)


@value
class Gusts:
    intensity: Diagonal  # σ along the wind, across it, and up.
    downwind: tuple[float, float]  # East and north.
    decay: Diagonal
    coupling: Diagonal
    drive: tuple[Diagonal, Diagonal, Diagonal]  # The Cholesky factor of a period's noise.

    @staticmethod
    def of(intensity: Vec3, downwind: tuple[float, float], period_over_t: Vec3) -> "Gusts":
        """Sampled exactly, at any period, given its ratio to T on each axis."""
        by_axis = zip(*map(_sampled, period_over_t), strict=True)
        decay, coupling, first, cross, second = (Diagonal(Vec3(*each)) for each in by_axis)
        return Gusts(Diagonal(intensity), downwind, decay, coupling, (first, cross, second))

    def advanced(self, lags: Lags, a: Vec3, b: Vec3) -> Lags:
        """One period later, given standard normal numbers."""
        first, cross, second = self.drive
        return Lags(
            self.decay @ lags.first + first @ a,
            self.decay @ lags.second + self.coupling @ lags.first + cross @ a + second @ b,
        )

    def velocity(self, lags: Lags) -> Vec3:
        """In world axes."""
        along, across, up = self.intensity @ (_OF_FIRST @ lags.first + _OF_SECOND @ lags.second)
        east, north = self.downwind
        return Vec3(along * east - across * north, along * north + across * east, up)


def _sampled(h: float) -> tuple[float, ...]:
    """The covariance of a period's noise is [[P₁, P₂/2], [P₂/2, P₃/2]].

    Pₙ = e⁻ˣ Σ xᵏ / k! from k = n on, at x = 2h, is the incomplete gamma function.
    """
    h = least(h, 1000.0)
    x, decay, fade = h + h, exp(-h), exp(-2.0 * h)
    p3 = gamma_p3(x)
    p2 = p3 + 0.5 * x * x * fade
    first = sqrt(p2 + x * fade)
    cross = 0.5 * p2 / greatest(first, tiny(first))
    return decay, h * decay, first, cross, sqrt(0.5 * p3 - cross * cross)


def low_altitude(altitude: float) -> tuple[Vec3, Vec3]:
    """Intensities for each m/s of wind, and scale lengths, up to 1000 ft (MIL-F-8785C, 3.7.3.4)."""
    factor = 0.177 + 0.000823 * altitude / FOOT
    intensity, length = 0.1 * exp(-0.4 * log(factor)), altitude * exp(-1.2 * log(factor))
    return Vec3(intensity, intensity, 0.1), Vec3(length, length, altitude)


_LOWEST, _LOW, _HIGH, _LONGEST = (feet * FOOT for feet in (10.0, 1000.0, 2000.0, 1750.0))
# For each severity, the wind at 20 ft in knots, and σ in ft/s against the altitude in feet. They
# are exceeded with the chances 1e-2, 1e-3 and 1e-5 (MIL-F-8785C, 3.7.3.3 and figure 7).
_ALTITUDES = (500, 1750, 3750, 7500, 15e3, 25e3, 35e3, 45e3, 55e3, 65e3, 75e3, 80e3)
SEVERITIES = {
    "light": (15.0, (6.6, 6.9, 7.4, 6.7, 4.6, 2.7, 0.4, 0.0, 0.0, 0.0, 0.0, 0.0)),
    "moderate": (30.0, (8.6, 9.6, 10.6, 10.1, 8.0, 6.6, 5.0, 4.2, 2.7, 0.0, 0.0, 0.0)),
    "severe": (45.0, (15.6, 17.6, 23.0, 23.6, 22.1, 20.0, 16.0, 15.1, 12.1, 7.9, 6.2, 5.1)),
}


def at_any_height(height: float, wind: float, severity: str | None) -> tuple[Vec3, Vec3]:
    """Intensities and scale lengths, given the wind at 20 ft.

    From 1000 ft to 2000 ft they pass linearly to those of isotropic turbulence, whose intensity is
    the severity's. With none it stays as it is at 1000 ft.
    """
    per_wind, length = low_altitude(clip(height, _LOWEST, _LOW))
    intensity, aloft = per_wind * wind, 0.1 * wind
    if severity:
        table = Grid.of([_ALTITUDES], SEVERITIES[severity][1])
        aloft = table(greatest(height, _HIGH) / FOOT) * FOOT
    share = clip((height - _LOW) / (_HIGH - _LOW), 0.0, 1.0)

    def blended(low: Vec3, high: float) -> Vec3:
        return low + (Vec3(high, high, high) - low) * share

    return blended(intensity, aloft), blended(length, _LONGEST)
