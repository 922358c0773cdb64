"""From thrust and torque to the speeds of the rotors."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from polhode.algebra.elementary import clip, greatest, least, tiny
from polhode.jit import branches, select, sqrt, value
from polhode.physics.effector import Command
from polhode.physics.rotors import Rotors, Speeds


@value
class Actuation:
    command: Command
    inputs: Speeds  # Those that the mixer sets, which are the first of all the effectors'.
    saturated: float  # 1 if the rotors were asked for more than they can give, or else 0.


@value
class Mixer:
    rotors: Rotors  # As the controller believes them to be.
    shares: tuple[Command, ...]  # Each rotor's squared speed for a unit of each part of a command.

    def held_to(self, top_speed: float | None) -> "Mixer":
        """For rotors that a battery slows."""
        if top_speed is None:
            return self
        fastest = clip(top_speed, self.rotors.slowest, self.rotors.fastest)
        return replace(self, rotors=replace(self.rotors, fastest=fastest))

    def actuate(self, order: Command | Speeds | Actuation) -> Actuation:
        if isinstance(order, Actuation):  # From a controller that does its own allocation.
            return order
        if isinstance(order, Command):
            squares, saturated = self._squares(order)
            return Actuation(order, tuple(map(sqrt, squares)), saturated)
        possible = _within(order, self.rotors.slowest, self.rotors.fastest)
        return Actuation(self.rotors.lift(order), order, select(possible, 0.0, 1.0))

    @branches
    def _squares(self, command: Command) -> tuple[Speeds, float]:
        """If all cannot be had, yaw is given up first, then thrust, and roll and pitch last."""
        low, high = (limit * limit for limit in (self.rotors.slowest, self.rotors.fastest))
        (roll, pitch, yaw), shares = command.torque, self.shares
        tilts = [share.torque.x * roll + share.torque.y * pitch for share in shares]
        turns = [share.torque.z * yaw for share in shares]

        def lifted(thrust: float) -> list[float]:
            return [tilt + share.thrust * thrust for tilt, share in zip(tilts, shares, strict=True)]

        squares = tuple(map(operator.add, lifted(command.thrust), turns))
        if _within(squares, low, high):
            return squares, 0.0

        def thrusts_at(limit: float) -> list[float]:
            return [
                (limit - tilt) / share.thrust for tilt, share in zip(tilts, shares, strict=True)
            ]

        floor = functools.reduce(greatest, thrusts_at(low))
        ceiling = functools.reduce(least, thrusts_at(high))
        middle = 0.5 * (floor + ceiling)
        thrust = clip(command.thrust, least(floor, middle), greatest(ceiling, middle))
        bases, kept = [clip(base, low, high) for base in lifted(thrust)], 1.0
        for base, turn in zip(bases, turns, strict=True):
            room = select(turn > 0.0, high - base, base - low)
            guard = tiny(room + turn)  # In the precision of either, since one may be a constant.
            kept = least(kept, room / greatest(abs(turn), guard))
        turned = (base + turn * kept for base, turn in zip(bases, turns, strict=True))
        # One that is on its lower limit has the limit's slope, as the root would magnify rounding.
        return tuple(select(x <= low, low, least(x, high)) for x in turned), 1.0


def _within(numbers: Sequence[float], low: float, high: float) -> bool:
    return functools.reduce(operator.and_, [(low <= x) & (x <= high) for x in numbers])
