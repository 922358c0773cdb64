"""Rotors that push along body z.

The model is that of Folk, Paulos and Kumar, "RotorPy", arXiv:2306.04485, without blade flapping.
"""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.matrix import Diagonal
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.vector import Vec3, along_z, cross
from polhode.jit import select, value
from polhode.logs.legend import ROTOR_SPEEDS
from polhode.physics.actuators import thrusting
from polhode.physics.body import Load
from polhode.physics.effector import Command, Effector, Instant, Output, Own, Traits

Speeds = tuple[float, ...]  # In rad/s, one for each rotor.


@value
class Rotor:
    position: Vec3  # In body axes.
    effect: Command  # Of a unit of squared speed.
    fails_at: float | None

    @staticmethod
    def of(position: Vec3, thrust: float, yaw_moment: float, fails_at: float | None) -> "Rotor":
        torque = Vec3(position.y * thrust, -position.x * thrust, yaw_moment)
        return Rotor(position, Command(thrust, torque), fails_at)


@value
class Rotors(Effector):
    each: tuple[Rotor, ...]
    slowest: float
    fastest: float
    time_constant: float | None  # None for rotors that take up a speed at once.
    drag: Diagonal | None  # K in each rotor's force −Ω K v.

    @property
    def lag(self) -> float:
        return 0.0 if self.time_constant is None else self.time_constant

    def traits(self) -> Traits:
        lags = "" if self.time_constant is None else "vehicle.rotors.time_constant"
        irreversible = "drag (vehicle.rotors.drag)" if self.drag else lags and f"lag ({lags})"
        return Traits(("thrust", "torque"), lags, bool(self.drag), True, irreversible)

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {f"rotor_{n + 1}": (self.slowest, self.fastest) for n in range(len(self.each))}

    def states(self) -> tuple[str, ...]:
        count = 0 if self.time_constant is None else len(self.each)
        return tuple(f"rotor_speed_{n + 1}" for n in range(count))

    def held(self, inputs: Speeds, t: float) -> Speeds:
        """The speeds that the rotors tend to. A failed one runs down."""
        return tuple(
            speed if rotor.fails_at is None else select(t < rotor.fails_at, speed, 0.0)
            for rotor, speed in zip(self.each, Effector.held(self, inputs, t), strict=True)
        )

    def jump_times(self) -> Iterable[float]:
        return [rotor.fails_at for rotor in self.each if rotor.fails_at is not None]

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Speeds]:
        """Rotors that lag have their speeds as states, with the rates (aim − Ω) / τ."""
        speeds, rates, state = own.states or own.inputs, [], now.state
        if self.time_constant is not None:
            per_lag = 1.0 / self.time_constant
            rates = [(aim - speed) * per_lag for aim, speed in zip(own.inputs, speeds, strict=True)]
        lift = self.lift(speeds)
        if self.drag is None:
            return thrusting(load, now, lift), tuple(rates)
        to_world = as_matrix(state.attitude)
        air_body = to_world.T @ now.air_velocity
        force, moment = self.resistance(speeds, air_body, state.angular_velocity)
        per_mass = to_world @ ((along_z(lift.thrust) - force) * now.body.inverse_mass)
        return load.plus(per_mass, lift.torque - moment), tuple(rates)

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {"rotor_speeds": own.states or own.inputs}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        yield Output(*ROTOR_SPEEDS, "rad/s", "rotor", own.states or own.inputs)

    def lift(self, speeds: Speeds) -> Command:
        """Thrust Σ k_f Ω², and the torque of those thrusts and of the yaw moments ± k_m Ω²."""
        pairs = zip(self.each, speeds, strict=True)
        return total([rotor.effect * (speed * speed) for rotor, speed in pairs])

    def resistance(self, speeds: Speeds, air_body: Vec3, rate: Vec3) -> tuple[Vec3, Vec3]:
        """Σ Ω K (v + ω × r) and its moment, in body axes. Drag is their negative."""
        assert self.drag is not None
        forces = [
            self.drag @ (air_body + cross(rate, rotor.position)) * speed
            for rotor, speed in zip(self.each, speeds, strict=True)
        ]
        pairs = zip(self.each, forces, strict=True)
        return total(forces), total([cross(rotor.position, force) for rotor, force in pairs])


class LevelRotors(Rotors):
    """Rotors in the plane of the body's origin, whose drag needs only six sums over them."""

    def resistance(self, speeds: Speeds, air_body: Vec3, rate: Vec3) -> tuple[Vec3, Vec3]:
        assert self.drag is not None
        places = [(rotor.position.x, rotor.position.y) for rotor in self.each]
        weights = zip(*((x, y, x * x, x * y, y * y) for x, y in places), strict=True)
        x, y, xx, xy, yy = (total(map(operator.mul, speeds, each)) for each in weights)
        (u, v, w), (p, q, r), (across, _, along) = air_body, rate, self.drag.entries
        force = air_body * total(speeds) + Vec3(-(r * y), r * x, p * y - q * x)
        return self.drag @ force, Vec3(
            along * (w * y + p * yy - q * xy),
            along * (q * xx - w * x - p * xy),
            across * (v * x - u * y + r * (xx + yy)),
        )
