"""What an autopilot is to hold: set-points that change in steps, or the legs between waypoints."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from polhode.algebra.elementary import atan2, clip, greatest, has_come, least
from polhode.algebra.vector import Vec3, dot
from polhode.jit import Table, select, value
from polhode.jit.unfilled import table_of
from polhode.physics.aircraft.axes import level_length

_ENDLESS = 1e15  # Metres.


@value
class SetPoint:
    altitude: float
    airspeed: float
    course: float


@value
class Change:
    """None leaves a set-point as it is."""

    time: float
    altitude: float | None
    airspeed: float | None
    course: float | None

    def of(self, old: SetPoint, t: float) -> SetPoint:
        given = {
            key: x for key in SetPoint.__annotations__ if (x := getattr(self, key)) is not None
        }
        return select(has_come(self.time, t), replace(old, **given), old)


@value
class Leg:
    start: Vec3  # East, north, and the altitude.
    along: Vec3  # Level, and of unit length.
    length: float
    slope: float
    corner: float  # The tangent of half the turn at its end.
    room: float  # The furthest before its end that the turn may start.
    following: float  # The number of the next leg.
    waypoint: float  # The one that it leads to, from 1.

    def flown(self, place: Vec3) -> float:
        return dot(place - self.start, self.along)

    def to_the_right(self, place: Vec3) -> float:
        offset = place - self.start
        return offset.x * self.along.y - offset.y * self.along.x

    def nearest(self, place: Vec3) -> Vec3:
        flown = clip(self.flown(place), 0.0, self.length)
        return self.start + Vec3(self.along.x, self.along.y, self.slope) * flown

    def course(self, place: Vec3, reach: float) -> float:
        """Towards the point of its line that is `reach` ahead."""
        return atan2(self.along.x, self.along.y) - atan2(self.to_the_right(place), reach)

    def is_done(self, place: Vec3, radius: float, lead: float) -> bool:
        """A turn of this radius, begun `lead` early, would meet the next leg at a tangent."""
        return self.length - self.flown(place) <= least(radius * self.corner + lead, self.room)


def legs_through(start: Vec3, waypoints: Sequence[Vec3], repeats: bool) -> Table[Leg]:
    """From the start to the first. After the last, back to the first or else straight on."""
    places = [start, *waypoints, *waypoints[: int(repeats)]]
    legs = []
    for number, (a, b) in enumerate(itertools.pairwise(places)):
        length = level_length(b - a)
        size = greatest(length, 1e-9)
        along = select(length < size, Vec3(0.0, 1.0, 0.0), Vec3(b.x - a.x, b.y - a.y, 0.0) / size)
        numbers = number + 1.0, number % len(waypoints) + 1.0
        legs.append(Leg(a, along, length, (b.z - a.z) / size, 0.0, 0.0, *numbers))
    if repeats:
        legs[-1].following = 1.0
    else:
        numbers = float(len(legs)), len(legs) + 1.0
        legs.append(Leg(places[-1], legs[-1].along, _ENDLESS, 0.0, 0.0, 0.0, *numbers))
    for leg in legs:
        after = legs[math.floor(leg.following)]
        leg.corner = level_length(after.along - leg.along) / greatest(
            level_length(after.along + leg.along), 1e-3
        )
        leg.room = 0.5 * least(leg.length, after.length)
    return table_of(legs)
