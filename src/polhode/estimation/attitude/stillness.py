"""Decides when the body is at rest."""

from polhode.algebra.elementary import least
from polhode.algebra.vector import Vec3, norm
from polhode.estimation.attitude.tuning import share
from polhode.jit import select, value

_STEADY_RATE = 0.01  # rad/s
_STEADY_FORCE = 0.2  # m/s²
_STEADY_FIELD = 0.04
_MOST_BIAS = 0.2  # rad/s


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
