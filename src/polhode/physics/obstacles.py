"""A room and spheres, which bounce between its walls, and a vehicle's clearance from them."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from polhode.algebra.elementary import greatest, least, nearest_integer
from polhode.algebra.vector import Vec3, norm
from polhode.jit import Table, branches, repeat, select, value

T = TypeVar("T")


@value
class Sphere:
    center: Vec3  # At the start.
    velocity: Vec3
    radius: float


@value
class Room:
    lower: Vec3
    upper: Vec3


def _bounced(start: float, travel: float, low: float, high: float) -> float:
    """Between two ends, which give way to a start that is beyond one."""
    low, high = least(low, start), greatest(high, start)
    lap = 2.0 * (high - low) + 1e-30
    laps = (start + travel - low) / lap
    return low + lap * abs(laps - nearest_integer(laps))


def centre_of(sphere: Sphere, room: Room | None, t: float) -> Vec3:
    if room is None:
        return sphere.center + sphere.velocity * t
    lows, highs = (x + sphere.radius for x in room.lower), (x - sphere.radius for x in room.upper)
    return Vec3(*map(_bounced, sphere.center, sphere.velocity * t, lows, highs))


@value
class Obstacles:
    room: Room | None
    spheres: Table[Sphere] | None
    count: float  # Of those.
    fastest: float
    vehicle_radius: float
    ground: float | None  # Its height. It takes the place of the floor.

    def centre(self, sphere: Sphere, t: float) -> Vec3:
        return centre_of(sphere, self.room, t)

    def folded(self, include: Callable[[T, Sphere], T], total: T) -> T:
        """Over all the spheres."""
        if (spheres := self.spheres) is None:
            return total

        def onward(so_far: tuple[float, T]) -> tuple[float, T]:
            return so_far[0] + 1.0, include(so_far[1], spheres[so_far[0]])

        return repeat(lambda so_far: so_far[0] < self.count, onward, (0.0, total))[1]

    def _walls(self, position: Vec3) -> float:
        if not self.room:
            return math.inf
        *sides, floor = position - self.room.lower
        gaps = [*sides, *(self.room.upper - position), *[floor] * (self.ground is None)]
        return functools.reduce(least, gaps) - self.vehicle_radius

    def _gap(self, sphere: Sphere, position: Vec3, t: float) -> float:
        return norm(position - self.centre(sphere, t)) - sphere.radius - self.vehicle_radius

    def nearness(self, position: Vec3, t: float) -> "Nearness":
        def ranked(so_far: Any, sphere: Sphere) -> Any:
            (count, index, first, second), gap = so_far, self._gap(sphere, position, t)
            index, second = select(gap < first, (count, first), (index, least(second, gap)))
            return count + 1.0, index, least(first, gap), second

        _, index, first, second = self.folded(ranked, (0.0, 0.0, math.inf, math.inf))
        return Nearness(t, position, least(first, self._walls(position)), index, second)

    def clearance(self, position: Vec3, t: float) -> float:
        """From the vehicle's surface to the nearest obstacle's. It is negative in a collision."""
        return self.nearness(position, t).clearance

    def lost(self, since: "Nearness", position: Vec3, t: float) -> float:
        """The most that any gap can have closed by."""
        return norm(position - since.position) + self.fastest * abs(t - since.t)

    @branches
    def watched(self, past: "Nearness", position: Vec3, t: float, within: float) -> "Nearness":
        """Its clearance is exact if that is `within` this. Few steps need look at every sphere."""
        if past.clearance - (lost := self.lost(past, position, t)) > within:
            return past
        own, others = self._walls(position), past.others - lost
        if self.spheres is not None:
            own = least(own, self._gap(self.spheres[past.nearest], position, t))
        if others > least(own, within):
            return Nearness(t, position, least(own, others), past.nearest, others)
        return self.nearness(position, t)


@value
class Nearness:
    """What was known at a time and a place."""

    t: float
    position: Vec3
    clearance: float  # At least.
    nearest: float  # The index of a sphere.
    others: float  # The least that the clearance from any other was.
