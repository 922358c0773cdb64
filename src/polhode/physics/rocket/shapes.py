"""The outlines of nose cones and fins, and the areas and moments that follow from them."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest
from polhode.algebra.exponential import exp
from polhode.jit import sqrt

# Shares of the length from the tip. They crowd at the ends, where an outline bends the most.
STATIONS = tuple(math.sin(0.5 * math.pi * i / 48) ** 2 for i in range(49))


def _ogive(x: float, k: float, fineness: float) -> float:
    """An arc that would be tangent to the body at 1 / k of the length."""
    length = greatest(2.0 * fineness, 1.0)  # In radii.
    ahead = length / k
    below = 0.5 * (length * (2.0 * ahead - length) - 1.0)  # Of the arc's centre, from the axis.
    return sqrt(below * below + length * x * (2.0 * ahead - length * x)) - below


def _haack(x: float, k: float, _: float) -> float:
    angle = math.acos(1.0 - 2.0 * x)
    return sqrt((angle - 0.5 * math.sin(2.0 * angle) + k * math.sin(angle) ** 3) / math.pi)


class NoseShape(NamedTuple):
    radius: Callable[[float, float, float], float]  # From the station, parameter and fineness.
    parameter: float | None = None  # By default, if it has one.


NOSE_SHAPES = {
    "conical": NoseShape(lambda x, k, _: x),
    "ogive": NoseShape(_ogive, 1.0),
    "tangent_ogive": NoseShape(lambda x, _, fineness: _ogive(x, 1.0, fineness)),
    "elliptical": NoseShape(lambda x, k, _: math.sqrt(x * (2.0 - x))),
    "parabolic": NoseShape(lambda x, k, _: x * (2.0 - k * x) / (2.0 - k), 1.0),
    "power": NoseShape(lambda x, k, _: exp(k * math.log(x)), 0.5),
    "haack": NoseShape(_haack, 0.0),
    "von_karman": NoseShape(lambda x, _, fineness: _haack(x, 0.0, fineness)),
}


def outline(shape: str, parameter: float, fineness: float) -> list[float]:
    """The radius at each of `STATIONS`, as a share of the base's (Niskanen 2013, appendix A)."""
    return [0.0, *(NOSE_SHAPES[shape].radius(x, parameter, fineness) for x in STATIONS[1:])]


class Frustum(NamedTuple):
    """A piece of the body. A station is a distance aft of the nose's tip."""

    station: float
    length: float
    front_radius: float
    rear_radius: float

    @property
    def widening(self) -> float:
        """Of its cross-section, from front to rear."""
        return math.pi * (
            self.rear_radius * self.rear_radius - self.front_radius * self.front_radius
        )

    @property
    def volume(self) -> float:
        a, b = self.front_radius, self.rear_radius
        return math.pi / 3.0 * self.length * (a * a + a * b + b * b)

    @property
    def slant(self) -> float:
        rise = self.rear_radius - self.front_radius
        return sqrt(self.length * self.length + rise * rise)

    @property
    def wetted_area(self) -> float:
        return math.pi * (self.front_radius + self.rear_radius) * self.slant

    @property
    def side_area(self) -> float:
        return (self.front_radius + self.rear_radius) * self.length

    @property
    def center_of_pressure(self) -> float:
        """Of a cone's part, by slender-body theory: (l A_rear − V) / (A_rear − A_front)."""
        a, b = self.front_radius, self.rear_radius
        return self.station + self.length * (a + 2.0 * b) / (3.0 * (a + b))


class NoseCone(NamedTuple):
    shape: str
    parameter: float
    length: float
    radius: float

    @property
    def fineness(self) -> float:
        return 0.5 * self.length / self.radius

    @property
    def pieces(self) -> list[Frustum]:
        points = zip(STATIONS, outline(self.shape, self.parameter, self.fineness), strict=True)
        return [
            Frustum(a * self.length, (b - a) * self.length, r * self.radius, s * self.radius)
            for (a, r), (b, s) in itertools.pairwise(points)
        ]

    @property
    def center_of_pressure(self) -> float:
        """l − V / A."""
        volume: float = total([piece.volume for piece in self.pieces])
        return self.length - volume / (math.pi * self.radius * self.radius)


class Planform(NamedTuple):
    """Of one fin, whose chord is c(y) at y from its root."""

    span: float
    area: float
    first_moment: float  # ∫ c y dy.
    second_moment: float  # ∫ c y² dy.
    mean_chord: float  # The aerodynamic one, ∫ c² dy / area.
    center_of_pressure: float  # A quarter of the way along that, aft of the root's leading edge.
    mid_sweep: float  # The tangent of the sweep of the half-chord line.
    edge_cos_squared: float  # Of the leading edge's sweep, averaged over the span.

    @staticmethod
    def trapezoidal(root: float, tip: float, span: float, sweep: float) -> "Planform":
        """`sweep` is how far the tip's leading edge is aft of the root's."""
        chords = root + tip
        mean_chord = 2.0 / 3.0 * (chords - root * tip / chords)
        return Planform(
            span,
            0.5 * span * chords,
            span * span * (root + 2.0 * tip) / 6.0,
            span * span * span * (root + 3.0 * tip) / 12.0,
            mean_chord,
            sweep * (root + 2.0 * tip) / (3.0 * chords) + 0.25 * mean_chord,
            (sweep + 0.5 * (tip - root)) / span,
            span * span / (span * span + sweep * sweep),
        )

    @staticmethod
    def elliptical(root: float, span: float) -> "Planform":
        mean_chord, strips = 8.0 * root / (3.0 * math.pi), 16
        slopes = (y / math.sqrt(1.0 - y * y) for y in ((i + 0.5) / strips for i in range(strips)))
        sweeps = [0.5 * root / span * slope for slope in slopes]
        return Planform(
            span,
            0.25 * math.pi * root * span,
            root * span * span / 3.0,
            math.pi / 16.0 * root * span * span * span,
            mean_chord,
            0.5 * root - 0.25 * mean_chord,
            0.0,
            total([1.0 / (1.0 + sweep * sweep) for sweep in sweeps]) / strips,
        )


class FinSet(NamedTuple):
    number: int  # Of fins.
    station: float  # Of the root's leading edge.
    planform: Planform
    body_radius: float
    thickness: float
    cross_section: str


class Outline(NamedTuple):
    """All of a rocket that the air meets."""

    nose: NoseCone
    body: list[Frustum]  # Behind the nose. Tubes and transitions take turns, from a tube.
    fins: list[FinSet]

    @property
    def transitions(self) -> list[Frustum]:
        return self.body[1::2]

    @property
    def length(self) -> float:
        return self.body[-1].station + self.body[-1].length
