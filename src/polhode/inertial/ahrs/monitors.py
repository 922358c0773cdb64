"""Decides when the body is at rest, and when the magnetometer is to be believed."""

from polhode.algebra.elementary import atan2, clip, greatest, least
from polhode.algebra.vector import Vec3, cross, dot, norm
from polhode.jit import select, value

_STEADY_RATE = 0.01  # rad/s
_STEADY_FORCE = 0.2  # m/s²
_STEADY_FIELD = 0.04
_MOST_BIAS = 0.2  # rad/s

_SAME_FIELD = 0.08
_WARY = 1.0  # s after a disturbance in which the field is still not believed.
_LEAST_EVIDENCE = 3.0
ENOUGH_EVIDENCE = 40.0


def share(dt: float, memory: float) -> float:
    """The weight of a new value in a mean that forgets with this time constant."""
    return dt / (dt + memory)


@value
class Stillness:
    """The sensors' means in body axes, since they last changed."""

    time: float
    rate: Vec3
    force: Vec3
    field: Vec3

    def after(self, dt: float, rate: Vec3, force: Vec3, field: Vec3) -> "Stillness":
        steady = (
            (norm(rate - self.rate) < _STEADY_RATE)
            & (norm(force - self.force) < _STEADY_FORCE)
            & (norm(field - self.field) < _STEADY_FIELD)
            & (norm(rate) < _MOST_BIAS)
        )
        weight = select(steady, share(dt, least(self.time, 10.0) + dt + 1e-9), 1.0)
        return Stillness(
            select(steady, self.time + dt, 0.0),
            self.rate + (rate - self.rate) * weight,
            self.force + (force - self.force) * weight,
            self.field + (field - self.field) * weight,
        )

    def at_rest(self, bias: Vec3) -> bool:
        """A slow, even turn looks like a bias, so a larger one must last longer to be believed."""
        return self.time > 1.0 + 15.0 * norm(self.rate - bias)


@value
class Trust:
    """How well the known field has held, and its rival: one that is steady but different.

    Evidence is in seconds of motion. A field that stays the same while the body moves is likely to
    be the Earth's, but any field stays the same at rest, so that counts for little.
    """

    evidence: float  # Negative while no field is known.
    wary: float  # s until the field is believed again.
    misfit: float  # The recent peak of the squared residual, as a part of the field's square.
    rival: Vec3
    rival_evidence: float

    def outdone(self) -> bool:
        return (self.evidence < 0.0) | (
            self.rival_evidence > clip(self.evidence, _LEAST_EVIDENCE, ENOUGH_EVIDENCE)
        )

    def contested(self, field: Vec3) -> float:
        """The squared angle between the bearings of the field and its rival, times the odds."""
        angle = atan2(cross(field, self.rival).z, field.x * self.rival.x + field.y * self.rival.y)
        odds = self.rival_evidence / (self.rival_evidence + greatest(self.evidence, 1e-3))
        return select(self.rival_evidence > 0.0, angle * angle * odds, 0.0)

    def after(self, dt: float, motion: float, field: Vec3, misfit: float, fits: bool) -> "Trust":
        gained, change = dt * (0.15 + 0.85 * motion), field - self.rival
        same = dot(change, change) < _SAME_FIELD**2 * dot(field, field)
        wary = select(fits, greatest(self.wary - dt, 0.0), _WARY)
        return Trust(
            self.evidence + select(wary > 0.0, 0.0, gained),
            wary,
            greatest(least(misfit, 0.04), self.misfit * (1.0 - share(dt, 1.0))),
            select(same, self.rival + change * share(dt, 2.0), field),
            select(same & (wary > 0.0), self.rival_evidence + gained, 0.0),
        )
