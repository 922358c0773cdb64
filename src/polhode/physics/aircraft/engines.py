"""What drives an aircraft: a propeller, or thrust from a table."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest
from polhode.algebra.vector import Vec3, dot
from polhode.jit import select, value
from polhode.logs.legend import CONTROLS
from polhode.physics.aircraft import axes
from polhode.physics.aircraft.terms import Term, Terms, excesses_of, ranges_of, summed
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own, Range, Traits

_STOPPED = 1e-3  # Of a propeller's n D, in m/s.


@value
class Engine(Effector):
    key: str
    label: str  # Of its columns.
    arm: Any  # From the centre of mass.

    def effort(self, now: Instant) -> tuple[Vec3, Vec3 | None]:
        """Its force and its moment."""
        raise NotImplementedError

    def thrust(self, now: Instant) -> float:
        raise NotImplementedError

    def traits(self) -> Traits:
        return Traits(feels_air=True, twists=True, irreversible=f"an engine ({self.key})")

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        return axes.loaded(load, now, self.arm, *self.effort(now)), ()

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        title = f"{self.label.replace('_', ' ').capitalize()} thrust"
        yield Output(CONTROLS, title, "N", f"{self.label}_thrust", self.thrust(now))


@value
class Jet(Engine):
    """Or any other whose thrust is given directly."""

    direction: Vec3
    terms: Terms

    def traits(self) -> Traits:
        return Engine.traits(self)._replace(
            reads={x for each in self.terms for x in each.variables}
        )

    def thrust(self, now: Instant) -> float:
        return summed(self.terms, now.signal)

    def effort(self, now: Instant) -> tuple[Vec3, Vec3 | None]:
        return self.direction * self.thrust(now), None

    def ranges(self) -> Sequence[Range]:
        return ranges_of(self.key, self.terms)

    def excesses(self, now: Instant) -> Numbers:
        return excesses_of(self.ranges(), now.signal)


@value
class Propeller(Engine):
    """T = ρ n² D⁴ C_T(J) and Q = ρ n² D⁵ C_Q(J), at the advance ratio J = V / (n D).

    Each coefficient is a table, or the terms of a quadratic, which holds down to n = 0.
    """

    direction: Vec3
    throttle: str
    diameter: float
    max_speed: float  # In rad/s.
    thrust_coefficient: Term | Numbers
    torque_coefficient: Term | Numbers | None
    spin: float  # 1 for clockwise as seen from behind, or −1.

    def _speeds(self, now: Instant) -> tuple[float, float]:
        """n D, and V along its axis."""
        own = now.signal(self.throttle) * (self.max_speed * self.diameter / math.tau)
        return own, dot(axes.flipped(now.air_velocity_body), self.direction)

    def _advance_ratio(self, now: Instant) -> float:
        own, inflow = self._speeds(now)
        return inflow / greatest(own, _STOPPED)

    def _force(self, now: Instant, coefficient: Term | Numbers) -> float:
        own, inflow = self._speeds(now)
        if isinstance(coefficient, Term):
            squares = own * own * coefficient.at(lambda _: self._advance_ratio(now))
        else:
            powers = own * own, own * inflow, inflow * abs(inflow)
            squares = total(c * x for c, x in zip(coefficient, powers, strict=False))
        return now.density * (self.diameter * self.diameter) * squares

    def thrust(self, now: Instant) -> float:
        return self._force(now, self.thrust_coefficient)

    def effort(self, now: Instant) -> tuple[Vec3, Vec3 | None]:
        force = self.direction * self.thrust(now)
        if self.torque_coefficient is None:
            return force, None
        torque = self._force(now, self.torque_coefficient) * (self.diameter * self.spin)
        return force, self.direction * -torque

    def ranges(self) -> Sequence[Range]:
        both = self.thrust_coefficient, self.torque_coefficient
        return ranges_of(self.key, (each for each in both if isinstance(each, Term)))

    def excesses(self, now: Instant) -> Numbers:
        found = excesses_of(self.ranges(), lambda _: self._advance_ratio(now))
        return tuple(select(self._speeds(now)[0] > _STOPPED, x, 0.0) for x in found)
