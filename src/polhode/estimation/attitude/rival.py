"""The field that the latest readings show by themselves, whatever the filter believes.

In the filter's frame a reading is y = f + A h, where f is the Earth's field, A the attitude and h
the body's iron. Both are found by ridge regression, from moments that forget.
"""

from polhode.algebra.elementary import least
from polhode.algebra.matrix import Mat3, skew
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.estimation.attitude.sums import NOTHING
from polhode.estimation.attitude.tuning import share
from polhode.jit import select, value

_MEMORY = 4.0  # s
_NOISE, _IRON = 0.03, 0.5  # The usual error of a reading and size of iron, in units of the field.
_UNEXPLAINED = 0.25  # Iron is found where it leaves less than this of the readings' variance.


@value
class FieldFit:
    """It has no iron, unless the readings need some."""

    field: Vec3
    iron: Vec3
    variance: float  # Of both, as a part of the field's square. Zero without iron.
    misfit: float  # The readings' mean squared residual, as a part of the same.


@value
class Rival:
    time: float  # s of readings.
    reading: Vec3  # ȳ
    axes: Mat3  # Ā
    scatter: float  # The mean of |y − ȳ|²,
    pull: Vec3  # of (A − Ā)ᵀ (y − ȳ),
    spread: Mat3  # and of (A − Ā)ᵀ (A − Ā).

    @staticmethod
    def of(dt: float, reading: Vec3, axes: Mat3) -> "Rival":
        return Rival(dt, reading, axes, 0.0, ZERO, NOTHING)

    def turned(self, turn: Mat3) -> "Rival":
        """With the filter's frame."""
        reading, axes = turn @ self.reading, turn @ self.axes
        return Rival(self.time, reading, axes, self.scatter, self.pull, self.spread)

    def after(self, dt: float, reading: Vec3, axes: Mat3) -> "Rival":
        """By Welford's recurrence."""
        weight = share(dt + 1e-9, least(self.time, _MEMORY))
        change, turn = reading - self.reading, axes - self.axes
        return Rival(
            self.time + dt,
            self.reading + change * weight,
            self.axes + turn * weight,
            (self.scatter + dot(change, change) * weight) * (1.0 - weight),
            (self.pull + turn.T @ change * weight) * (1.0 - weight),
            (self.spread + turn.T @ turn * weight) * (1.0 - weight),
        )

    def _inverse(self) -> Mat3:
        return (self.spread + skew(ZERO, (_NOISE / _IRON) ** 2)).inverse()

    def residual(self, reading: Vec3, axes: Mat3) -> Vec3:
        """Of a reading, with any iron allowed."""
        return reading - self.reading - (axes - self.axes) @ (self._inverse() @ self.pull)

    def fitted(self) -> FieldFit:
        inverse, strength = self._inverse(), dot(self.reading, self.reading) + 1e-12
        iron = inverse @ self.pull
        left = self.scatter - dot(iron, self.pull * 2.0 - self.spread @ iron)
        east, north = self.axes.x, self.axes.y
        variance = _NOISE**2 * (dot(east, inverse @ east) + dot(north, inverse @ north))
        has_iron = (self.scatter > _NOISE**2 * strength) & (left < _UNEXPLAINED * self.scatter)
        return select(
            has_iron,
            FieldFit(self.reading - self.axes @ iron, iron, variance, left / strength),
            FieldFit(self.reading, ZERO, 0.0, self.scatter / strength),
        )


NO_RIVAL = Rival.of(0.0, ZERO, NOTHING)
