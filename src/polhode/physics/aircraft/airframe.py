"""The air's force and moment on an aircraft, from their coefficients.

The axes and the equations are those of Stevens, Lewis and Johnson, "Aircraft control and
simulation", 3rd edition, section 2.3.
"""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import rotate
from polhode.algebra.vector import Vec3, cross
from polhode.jit import select, sqrt, value
from polhode.physics.aircraft import axes
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Own, Range, Traits

BODY, STABILITY, WIND = "body", "stability", "wind"

_TINY = 1e-6  # In m/s. It keeps the sines and cosines of the flow's angles finite at rest.
_NO_STALL = 0.1  # In radians. A dip in the lift below this is not one.
STILL = 1.0  # In m/s. Below it the flow's angles mean nothing.


class Flow(NamedTuple):
    velocity: Vec3  # u, v and w.
    speed: float
    level: float  # The speed in the plane of symmetry.

    @staticmethod
    def at(now: Instant) -> "Flow":
        return Flow._of(axes.flipped(now.air_velocity_body), now.airspeed)

    @staticmethod
    def _of(velocity: Vec3, speed: float) -> "Flow":
        u, _, w = velocity
        return Flow(velocity, greatest(speed, _TINY), greatest(sqrt(u * u + w * w), _TINY))

    def straightened(self, kept: float) -> "Flow":
        """With only a share of its angles, so that its axes become the body's as that goes."""
        velocity = self.velocity * kept + Vec3(self.speed * (1.0 - kept), 0.0, 0.0)
        return Flow._of(velocity, velocity.norm())

    def _pitched(self, v: Vec3, sign: float) -> Vec3:
        cos, sin = self.velocity.x / self.level, self.velocity.z / self.level * sign
        return Vec3(cos * v.x - sin * v.z, v.y, sin * v.x + cos * v.z)

    def _yawed(self, v: Vec3, sign: float) -> Vec3:
        cos, sin = self.level / self.speed, self.velocity.y / self.speed * sign
        return Vec3(cos * v.x - sin * v.y, sin * v.x + cos * v.y, v.z)

    def to_body(self, frame: str, v: Vec3) -> Vec3:
        if frame == BODY:
            return v
        return self._pitched(self._yawed(v, 1.0) if frame == WIND else v, 1.0)

    def from_body(self, frame: str, v: Vec3) -> Vec3:
        if frame == BODY:
            return v
        return (
            self._yawed(self._pitched(v, -1.0), -1.0) if frame == WIND else self._pitched(v, -1.0)
        )


@value
class Coefficients:
    """Where they come from."""

    def areas(self, now: Instant, alpha_dot: float) -> tuple[Vec3, Vec3]:
        """The force and the moment in body axes, for a unit of dynamic pressure."""
        raise NotImplementedError

    @property
    def signals(self) -> Collection[str]:
        """The names of all that they depend on."""
        raise NotImplementedError

    @property
    def steepest(self) -> float:
        """The angle of attack of the stall, or else the greatest that the data cover."""
        return math.inf

    def ranges(self) -> Sequence[Range]:
        raise NotImplementedError

    def excesses(self, now: Instant) -> Numbers:
        raise NotImplementedError


@value
class Airframe(Effector):
    """It comes last, since the rate of the angle of attack follows from all the other forces."""

    coefficients: Coefficients
    arm: Any  # From the centre of mass to the moments' reference point.

    def traits(self) -> Traits:
        drag, reads = "drag (vehicle.aerodynamics)", self.coefficients.signals
        return Traits(feels_air=True, twists=True, irreversible=drag, reads=reads)

    def _loaded(self, load: Load, now: Instant, alpha_dot: float) -> Load:
        (force, moment), pressure = self.coefficients.areas(now, alpha_dot), now.dynamic_pressure
        return axes.loaded(load, now, self.arm, force * pressure, moment * pressure)

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        """The lift is linear in α̇, which in turn is linear in the lift, so that is solved for."""
        if "alpha_dot" not in self.coefficients.signals:
            return self._loaded(load, now, 0.0), ()
        at_zero, at_one = (_alpha_dot(now, self._loaded(load, now, x)) for x in (0.0, 1.0))
        return self._loaded(load, now, at_zero / (1.0 - (at_one - at_zero))), ()

    def ranges(self) -> Sequence[Range]:
        return self.coefficients.ranges()

    def excesses(self, now: Instant) -> Numbers:
        return tuple(select(now.airspeed > STILL, x, 0.0) for x in self.coefficients.excesses(now))


def _alpha_dot(now: Instant, load: Load) -> float:
    """(u ẇ − w u̇) / (u² + w²), in air that does not accelerate."""
    velocity, level = (flow := Flow.at(now)).velocity, greatest(flow.level, STILL)
    acceleration = axes.flipped(rotate(now.state.attitude.conjugate(), load.per_mass_world))
    change = acceleration - cross(axes.body_rates(now.world, now.state), velocity)
    return (velocity.x * change.z - velocity.z * change.x) / (level * level)


def first_peak(alphas: Sequence[float], lift: Callable[[float], float]) -> float:
    """The angle of attack past which tabulated lift first falls, or else the last."""
    ahead = [alpha for alpha in alphas if alpha > _NO_STALL] or alphas[-1:]
    return next((a for a, b in itertools.pairwise(ahead) if lift(b) < lift(a)), ahead[-1])
