"""Rotors that push along body z.

The model is that of Folk, Paulos and Kumar, "RotorPy", arXiv:2306.04485, without blade flapping.
"""

import operator

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip
from polhode.algebra.matrix import Diagonal
from polhode.algebra.vector import ZERO, Vec3, cross
from polhode.jit import select, value

Speeds = tuple[float, ...]  # In rad/s, one for each rotor.


@value
class Command:
    thrust: float  # Along body z.
    torque: Vec3  # In body axes.

    def __add__(self, other: "Command") -> "Command":
        return Command(self.thrust + other.thrust, self.torque + other.torque)

    def __sub__(self, other: "Command") -> "Command":
        return Command(self.thrust - other.thrust, self.torque - other.torque)

    def __mul__(self, scale: float) -> "Command":
        return Command(self.thrust * scale, self.torque * scale)


IDLE = Command(0.0, ZERO)


@value
class Rotor:
    position: Vec3  # From the centre of mass, in body axes.
    effect: Command  # Of a unit of squared speed.
    fails_at: float | None

    @staticmethod
    def of(position: Vec3, thrust: float, yaw_moment: float, fails_at: float | None) -> "Rotor":
        torque = Vec3(position.y * thrust, -position.x * thrust, yaw_moment)
        return Rotor(position, Command(thrust, torque), fails_at)


@value
class Rotors:
    each: tuple[Rotor, ...]
    slowest: float
    fastest: float
    time_constant: float | None  # None for rotors that take up a speed at once.
    drag: Diagonal | None  # K in each rotor's force −Ω K v.

    @property
    def lag(self) -> float:
        return 0.0 if self.time_constant is None else self.time_constant

    def aims(self, commanded: Speeds, t: float) -> Speeds:
        """The speeds that the rotors tend to. A failed one runs down."""
        possible = (clip(speed, self.slowest, self.fastest) for speed in commanded)
        return tuple(
            speed if rotor.fails_at is None else select(t < rotor.fails_at, speed, 0.0)
            for rotor, speed in zip(self.each, possible, strict=True)
        )

    def accelerations(self, speeds: Speeds, aims: Speeds) -> Speeds:
        """The first-order lag (aim − Ω) / τ."""
        if self.time_constant is None:
            return ()
        rate = 1.0 / self.time_constant
        return tuple((aim - speed) * rate for aim, speed in zip(aims, speeds, strict=True))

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
    """Rotors in the plane of the centre of mass, whose drag needs only six sums over them."""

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
