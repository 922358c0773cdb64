"""Where a design's parts are, and their sizes, with those that are automatic worked out."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from polhode.formats.openrocket.document import Element
from polhode.physics.rocket import shapes
from polhode.physics.rocket.shapes import STATIONS, Frustum

BODIES = ("nosecone", "bodytube", "transition")
FINS = ("trapezoidfinset", "ellipticalfinset", "freeformfinset")
RINGS = ("innertube", "tubecoupler", "engineblock", "centeringring", "bulkhead")
PACKED = ("parachute", "streamer", "shockcord", "masscomponent")
KNOWN = (*BODIES, *FINS, *RINGS, *PACKED, "launchlug", "railbutton")
MAX_PARTS = 5000
_SHAPES = {"ellipsoid": "elliptical"} | {
    k: k for k in ("conical", "ogive", "power", "parabolic", "haack")
}
_ALONG = {"top": 0.0, "middle": 0.5, "bottom": 1.0}


@dataclass(eq=False)
class Part:
    """A station is a distance aft of the nose's tip."""

    element: Element
    station: float
    length: float
    parent: "Part | None" = None
    front_radius: float = 0.0  # Outside.
    rear_radius: float = 0.0
    children: list["Part"] = field(default_factory=list)

    @property
    def tag(self) -> str:
        return self.element.tag

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def thickness(self) -> float:
        if self.element.word("thickness") == "filled" or self.tag == "bulkhead":
            return max(self.front_radius, self.rear_radius)
        return self.element.number("thickness", 0.0)

    @property
    def shape(self) -> tuple[str, float | None]:
        """Its name here, and its parameter if it has one."""
        if (shape := _SHAPES.get(self.element.word("shape", "conical"))) is None:
            raise self.element.refuse(
                f"has the shape '{self.element.word('shape')[:30]}', which is not known"
            )
        if (usual := shapes.NOSE_SHAPES[shape].parameter) is None:
            return shape, None
        parameter = min(self.element.number("shapeparameter", usual), 1.0)
        return ("conical", None) if shape == "ogive" and parameter < 1e-3 else (shape, parameter)

    @property
    def pieces(self) -> list[Frustum]:
        small, large = sorted((self.front_radius, self.rear_radius))
        if small == large:
            return [Frustum(self.station, self.length, large, large)]
        shape, parameter = self.shape
        shares = shapes.outline(shape, parameter or 0.0, 0.5 * self.length / (large - small))
        radii = [small + (large - small) * share for share in shares]
        points = zip(STATIONS, radii if small == self.front_radius else radii[::-1], strict=True)
        return [
            Frustum(self.station + a * self.length, (b - a) * self.length, r, s)
            for (a, r), (b, s) in itertools.pairwise(points)
        ]

    def radius_at(self, station: float) -> float:
        piece = next((p for p in reversed(self.pieces) if p.station <= station), None)
        if piece is None or not piece.length:
            return self.front_radius
        share = min((station - piece.station) / piece.length, 1.0)
        return piece.front_radius + (piece.rear_radius - piece.front_radius) * share


def fin_outline(fins: Element) -> list[tuple[float, float]]:
    """Aft and outwards, from the root's leading edge round to its trailing edge."""
    if fins.tag == "freeformfinset":
        points = [point for each in fins.all("finpoints") for point in each.all("point")]
        found = [
            (p.parsed(p.attributes.get("x", "")), p.parsed(p.attributes.get("y", "")))
            for p in points
        ]
        if len(found) < 3:
            raise fins.refuse("has fewer than three points")
        return found
    root, span = fins.number("rootchord"), fins.number("height")
    if fins.tag == "ellipticalfinset":
        return [(root * x, 2.0 * span * math.sqrt(x * (1.0 - x))) for x in STATIONS]
    sweep = fins.signed("sweeplength")
    return [(0.0, 0.0), (sweep, span), (sweep + fins.number("tipchord"), span), (root, 0.0)]


def placed(offset: Element | None, method: str, room: float, length: float) -> float:
    """How far behind the front of its parent, which is `room` long, a part starts."""
    shift = offset.parsed(offset.text) if offset else 0.0
    return shift + _ALONG.get(method, 0.0) * (room - length)


def _length(element: Element) -> float:
    if element.tag in FINS:
        return fin_outline(element)[-1][0]
    if element.tag in PACKED:
        return element.number("packedlength", 0.0)
    return element.number("length", None if element.tag in (*BODIES, *RINGS) else 0.0)


def _attach(parent: Part) -> None:
    after = parent.station
    for element in (each for each in parent.element.parts if each.tag in KNOWN):
        offset, length = element.find("axialoffset", "position"), _length(element)
        method = (
            offset.attributes.get("method") or offset.attributes.get("type", "") if offset else ""
        )
        front = {"absolute": 0.0, "after": after}.get(method, parent.station)
        part = Part(element, front + placed(offset, method, parent.length, length), length, parent)
        if element.tag in RINGS:
            radius = element.unless_automatic("outerradius")
            bore = (
                min(map(parent.radius_at, (part.station, part.station + length))) - parent.thickness
            )
            part.front_radius = part.rear_radius = max(bore, 0.0) if radius is None else radius
        parent.children.append(part)
        after = part.station + length
        _attach(part)


def _radii(bodies: list[Element]) -> list[list[float]]:
    """Of the front and rear of each. One that is automatic is its neighbour's."""

    def tags(each: Element) -> tuple[str, str]:
        return ("radius", "radius") if each.tag == "bodytube" else ("foreradius", "aftradius")

    def ends(each: Element) -> list[float | None]:
        found = [each.unless_automatic(tag) for tag in tags(each)]
        if each.tag != "nosecone":
            return found
        return [found[1], 0.0] if each.word("isflipped") == "true" else [0.0, found[1]]

    radii = [ends(each) for each in bodies]
    order = list(range(len(bodies)))
    for near, far, indices in ((0, 1, order), (1, 0, order[::-1])):
        for previous, index in itertools.pairwise(indices):
            if radii[index][near] is None:
                radii[index][near] = radii[previous][far] or None
                if bodies[index].tag == "bodytube":
                    radii[index][far] = radii[index][near]

    def stored(each: Element, tag: str) -> float:
        return 0.025 if each.word(tag, "auto") == "auto" else each.number(tag)

    return [
        [stored(each, tag) if r is None else r for r, tag in zip(found, tags(each), strict=True)]
        for each, found in zip(bodies, radii, strict=True)
    ]


def stages_of(rocket: Element, stages: list[Element]) -> list[Part]:
    """From the nose down."""
    if sum(1 for _ in itertools.islice(rocket.walk(), MAX_PARTS + 1)) > MAX_PARTS:
        raise rocket.refuse(f"has over {MAX_PARTS:,} parts, the limit")
    bodies = [each for stage in stages for each in stage.parts if each.tag in BODIES]
    if not bodies:
        raise rocket.refuse("has no body")
    radii, found, station = dict(zip(bodies, _radii(bodies), strict=True)), [], 0.0
    for element in stages:
        found.append(stage := Part(element, station, 0.0))
        for body in (each for each in element.parts if each.tag in BODIES):
            front, rear = radii[body]
            stage.children.append(part := Part(body, station, _length(body), stage, front, rear))
            station += part.length
            _attach(part)
        stage.length = station - stage.station
    return found
