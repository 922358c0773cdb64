"""A mission as its kernels see it: a table of pieces, each a polynomial and perhaps a wave."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import sin_cos
from polhode.algebra.vector import ZERO, Vec3, dot, inverse_length, norm
from polhode.jit import Table, branches, leaves, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map

_AT_REST = 1e-6  # In m/s.

Derivatives = tuple[Vec3, ...]  # Position, velocity, acceleration, jerk and snap.


@value
class Wanted:
    """Where the mission wants the vehicle at one time, in world axes."""

    position: Vec3
    velocity: Vec3
    acceleration: Vec3
    jerk: Vec3
    snap: Vec3
    yaw: float
    yaw_rate: float
    yaw_acceleration: float
    heading: tuple[float, float]  # The sine and cosine of the yaw.
    landed_for: float  # Seconds, and negative while the mission is in the air.


@value
class Wave:
    """A sin(ωτ + φ) along one axis."""

    amplitude: float
    frequency: float  # In rad/s.
    phase: float

    def derivatives(self, elapsed: float, sin_and_cos: Any = sin_cos) -> list[float]:
        sin, cos = sin_and_cos(self.frequency * elapsed + self.phase)
        found = [self.amplitude * sin, self.amplitude * self.frequency * cos]
        for order in range(3):
            found.append(found[order] * -(self.frequency * self.frequency))
        return found


@value
class Field:
    """The gains of a potential field. When it is not on, it only draws the reference back."""

    is_on: float
    influence: float
    repulsion: float
    vortex: float
    attraction: float
    attraction_range: float
    max_speed: float


@value
class Piece:
    start: float
    landed: float  # 1 if it stays still on the ground, or else 0.
    path: tuple[Vec3, ...]  # Coefficients of the powers of the time since `start`.
    yaw: tuple[float, ...]
    waves: tuple[Wave, ...]  # One for each axis, or none in the whole mission.
    field: Field | None = None  # In all pieces, or in none.


ANYWHERE = Wanted(ZERO, ZERO, ZERO, ZERO, ZERO, 0.0, 0.0, 0.0, (0.0, 1.0), 0.0)

Mission = Table[Piece]


def derivatives(coefficients: Sequence[Any], t: Any, count: int) -> list[Any]:
    """A polynomial's value and first derivatives, by dividing out (x − t) again and again."""
    found = []
    for order in range(count):
        *quotient, rest = itertools.accumulate(reversed(coefficients), lambda a, b: a * t + b)
        found.append(rest * float(math.factorial(order)) if order > 1 else rest)
        coefficients = quotient[::-1]
    return found


@branches
def _with_waves(smooth: Derivatives, waves: tuple[Wave, ...], elapsed: float) -> Derivatives:
    if (waves[0].amplitude == 0.0) & (waves[1].amplitude == 0.0) & (waves[2].amplitude == 0.0):
        return smooth
    x, y, z = (wave.derivatives(elapsed) for wave in waves)
    return tuple(base + Vec3(*each) for base, *each in zip(smooth, x, y, z, strict=True))


def wanted_at(mission: Mission, t: float) -> Wanted:
    piece = mission.find(t)
    elapsed = t - piece.start
    motion = tuple(derivatives(piece.path, elapsed, 5))
    if piece.waves:
        motion = _with_waves(motion, piece.waves, elapsed)
    landed_for = piece.landed * elapsed + (piece.landed - 1.0)
    yaw = derivatives(piece.yaw, elapsed, 3)
    fields: list[Any] = [*motion, *yaw, sin_cos(yaw[0]), landed_for]
    return Wanted(*fields)


def cross_track(wanted: Wanted, position: Vec3) -> float:
    """The level distance from the line that the reference moves along, or from it at rest."""
    error, ahead = (replace(each, z=0.0) for each in (position - wanted.position, wanted.velocity))
    ahead = select(dot(ahead, ahead) > _AT_REST**2, ahead * inverse_length(ahead), ZERO)
    return norm(error - ahead * dot(error, ahead))


def timetable(mission: Mission, times: Array) -> Table[Wanted]:
    """`wanted_at` each time, worked out once for all the runs that share a mission."""
    return Table(ANYWHERE, Map(wanted_at, len(leaves(ANYWHERE)))(mission, times)).in_step()
