"""Balanced reaction wheels (Markley and Crassidis, "Fundamentals of spacecraft attitude
determination and control", 2014, section 3.3.5.1).

A wheel's state is its momentum along its axis a, h = J (Ω + a · ω), which only its motor and its
bearing change. The whole momentum is then (I − Σ J a aᵀ) ω + Σ h a.
"""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip, greatest
from polhode.algebra.matrix import outer
from polhode.algebra.vector import Vec3, cross, dot
from polhode.jit import value
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own, Traits
from polhode.physics.mass import Share

_FADE = 0.02  # The share of its top speed over which a motor's torque falls to zero.


@value
class Wheel:
    axis: Vec3
    inertia: float  # J, about that axis.
    max_torque: float
    max_speed: float
    friction: float
    allocation: Vec3 | None  # Its motor's torque for a unit of commanded torque about each axis.

    def speed(self, momentum: float, rate: Vec3) -> float:
        return momentum / self.inertia - dot(self.axis, rate)

    def torque(self, asked: float, speed: float) -> float:
        def most(speed: float) -> float:
            return self.max_torque * clip((1.0 - speed / self.max_speed) / _FADE, 0.0, 1.0)

        return clip(asked, -most(-speed), most(speed))


@value
class Wheels(Effector):
    each: tuple[Wheel, ...]

    def traits(self) -> Traits:
        obeys = ("torque",) if self.each[0].allocation else ()
        return Traits(obeys, twists=True, irreversible="reaction wheels (vehicle.wheels)")

    def limits(self) -> Mapping[str, tuple[float, float]]:
        numbered = enumerate(self.each, 1)
        return {f"wheel_torque_{n}": (-w.max_torque, w.max_torque) for n, w in numbered}

    def states(self) -> tuple[str, ...]:
        return tuple(f"wheel_momentum_{n + 1}" for n in range(len(self.each)))

    def share(self, now: Instant, own: Own) -> Share:
        return Share(inertia=total([outer(w.axis, w.axis * -w.inertia) for w in self.each]))

    def _speeds(self, now: Instant, own: Own) -> Numbers:
        rate = now.state.angular_velocity
        return tuple(w.speed(h, rate) for w, h in zip(self.each, own.states, strict=True))

    def _torques(self, now: Instant, own: Own) -> Numbers:
        """Of the motors. A command that is too much for one is scaled down for all."""
        asked = own.inputs
        if self.each[0].allocation:
            shares = [dot(w.allocation, now.command.torque) for w in self.each if w.allocation]
            loads = (abs(u) / w.max_torque for w, u in zip(self.each, shares, strict=True))
            scale = 1.0 / functools.reduce(greatest, loads, 1.0)
            asked = tuple(u + share * scale for u, share in zip(asked, shares, strict=True))
        return tuple(map(Wheel.torque, self.each, asked, self._speeds(now, own)))

    def _along_axes(self, sizes: Iterable[float]) -> Vec3:
        return total([w.axis * size for w, size in zip(self.each, sizes, strict=True)])

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        each = zip(self.each, self._torques(now, own), self._speeds(now, own), strict=True)
        rates = tuple(torque - wheel.friction * speed for wheel, torque, speed in each)
        gyroscopic = cross(now.state.angular_velocity, self._along_axes(own.states))
        return load.plus(torque=-(self._along_axes(rates) + gyroscopic)), rates

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        speeds = self._speeds(now, own)
        momenta = (w.inertia * speed for w, speed in zip(self.each, speeds, strict=True))
        return {"wheel_speeds": speeds, "wheel_momentum": self._along_axes(momenta)}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        section = "Reaction wheels"
        yield Output(section, "Wheel speeds", "rad/s", "wheel_speed", self._speeds(now, own))
        yield Output(section, "Motor torques", "N m", "wheel_torque", self._torques(now, own))
