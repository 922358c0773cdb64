"""The mass, centre of mass and inertia of a design's parts, from their sizes and materials."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polhode.formats.openrocket.document import Element
from polhode.formats.openrocket.layout import BODIES, FINS, RINGS, Part, fin_outline, placed
from polhode.physics.rocket.motor import Gyration


class Mass(NamedTuple):
    """Spread evenly around the axis."""

    mass: float
    station: float
    gyration: Gyration

    @staticmethod
    def of_tube(
        density: float, station: float, length: float, outer: float, inner: float
    ) -> "Mass":
        inner = min(max(inner, 0.0), outer)
        mass = density * math.pi * (outer * outer - inner * inner) * length
        return Mass(mass, station + 0.5 * length, Gyration.of_cylinder(outer, length, inner))


def summed(masses: Iterable[Mass], otherwise: float = 0.0) -> Mass:
    """`otherwise` is the station of no mass at all."""
    each = list(masses)
    if not (mass := sum(one.mass for one in each)):
        return Mass(0.0, otherwise, Gyration((0.0,), (0.0,)))
    centre = sum(one.mass * one.station for one in each) / mass
    across = sum(m * (k.transverse[0] + (x - centre) ** 2) for m, x, k in each) / mass
    return Mass(
        mass, centre, Gyration((across,), (sum(m * k.axial[0] for m, _, k in each) / mass,))
    )


def density_of(element: Element, tag: str = "material") -> float:
    material = element.find(tag)
    return material.parsed(material.attributes.get("density", ""), 0.0) if material else 0.0


def cluster_of(tube: Part) -> tuple[int, float]:
    """How many tubes there are, and the radius of a ring on which they would just touch."""
    pattern = tube.element.word("clusterconfiguration", "single")
    count = int(digits[0]) if (digits := re.match(r"\d\d?", pattern)) else 1 + (pattern == "double")
    count += pattern.endswith("-star") and count != 9  # Around one in the middle.
    if count < 2:
        return 1, 0.0
    return count, tube.front_radius * tube.element.number("clusterscale", 1.0) / math.sin(
        math.pi / count
    )


def _shell(part: Part) -> Iterator[Mass]:
    element, density = part.element, density_of(part.element)
    for piece in (each for each in part.pieces if each.length > 0.0):
        outer = math.sqrt(piece.volume / (math.pi * piece.length))
        inner = outer - part.thickness * piece.slant / piece.length
        yield Mass.of_tube(density, piece.station, piece.length, outer, inner)
    for end in ("fore", "aft"):
        radius, length, wall = (
            element.number(f"{end}shoulder{size}", 0.0)
            for size in ("radius", "length", "thickness")
        )
        front = part.station - length if end == "fore" else part.station + part.length
        yield Mass.of_tube(density, front, length, radius, radius - wall)
        if element.word(f"{end}shouldercapped") == "true" and radius > wall:
            yield Mass.of_tube(
                density, front + (end == "aft") * (length - wall), wall, radius - wall, 0.0
            )


def _ring(part: Part) -> Mass:
    inner = part.front_radius - part.thickness
    if part.tag == "centeringring" and part.parent:
        through = [
            each.front_radius
            for each in part.parent.children
            if each.tag == "innertube"
            and -each.length <= each.station - part.station <= part.length
        ]
        given = part.element.unless_automatic("innerradius")
        inner = max(through, default=0.0) if given is None else given
    return Mass.of_tube(
        density_of(part.element), part.station, part.length, part.front_radius, inner
    )


def planform_of(fins: Element) -> tuple[float, float, float]:
    """The area of one fin, and how far aft and out its centroid is."""
    area = aft = out = 0.0
    for (x0, y0), (x1, y1) in itertools.pairwise(fin_outline(fins)):
        area += (triangle := 0.5 * (x1 * y0 - x0 * y1))
        aft, out = aft + triangle * (x0 + x1) / 3.0, out + triangle * (y0 + y1) / 3.0
    return (abs(area), aft / area, out / area) if area else (0.0, 0.0, 0.0)


def _fins(part: Part) -> Iterator[Mass]:
    assert part.parent is not None
    fins, body = part.element, part.parent.radius_at(part.station)
    count = fins.count("fincount", "instancecount")
    per_area, (area, aft, out) = count * density_of(fins) * part.thickness, planform_of(fins)
    yield Mass(
        per_area * area,
        part.station + aft,
        Gyration.of_cylinder(body + 2.0 * out, part.length, body),
    )
    depth, length, offset = (
        fins.number("tabheight", 0.0),
        fins.number("tablength", 0.0),
        fins.find("tabposition"),
    )
    method = offset.attributes.get("relativeto", "") if offset else ""
    method = {"front": "top", "center": "middle", "end": "bottom"}.get(method, method)
    middle = part.station + placed(offset, method, part.length, length) + 0.5 * length
    yield Mass(per_area * depth * length, middle, Gyration.of_cylinder(body, length, body - depth))
    if (fillet := fins.number("filletradius", 0.0)) and body:
        # Between the fin, the body, and a circle that touches both.
        angle, reach = math.asin(fillet / (fillet + body)), math.sqrt(body * (body + 2.0 * fillet))
        section = fillet * reach - body * body * angle - fillet * fillet * (0.5 * math.pi - angle)
        mass = count * density_of(fins, "filletmaterial") * section * part.length
        yield Mass(
            mass, part.station + 0.5 * part.length, Gyration.of_cylinder(body, part.length, body)
        )


def _small(part: Part) -> float:
    """The mass of one that has no shape to speak of."""
    element, density = part.element, density_of(part.element)
    size = element.number
    match part.tag:
        case "parachute":
            lines = (
                size("linecount", 0.0)
                * size("linelength", 0.0)
                * density_of(element, "linematerial")
            )
            return density * 0.25 * math.pi * size("diameter") ** 2 + lines
        case "streamer":
            return density * size("striplength") * size("stripwidth")
        case "shockcord":
            return density * size("cordlength")
        case "launchlug":
            return Mass.of_tube(
                density, 0.0, part.length, size("radius"), size("radius") - part.thickness
            ).mass
        case "railbutton":
            wide = size("baseheight", 0.0) + size("flangeheight", 0.0)
            squares = size("outerdiameter") ** 2 * wide + size("innerdiameter", 0.0) ** 2 * (
                size("height") - wide
            )
            return density * 0.25 * math.pi * squares
    return size("mass", 0.0)


def _own(part: Part) -> Mass:
    middle = part.station + 0.5 * part.length
    if part.tag in (*BODIES, *FINS):
        return summed(_shell(part) if part.tag in BODIES else _fins(part), middle)
    one = (
        _ring(part)
        if part.tag in RINGS
        else Mass(_small(part), middle, Gyration.of_cylinder(0.0, part.length))
    )
    count = 1 if part.tag == "innertube" else part.element.count("instancecount")
    apart = part.element.signed("instanceseparation")
    return summed((one._replace(station=one.station + n * apart) for n in range(count)), middle)


def mass_of(part: Part) -> Mass:
    """With all that is inside it, and with what the designer has overridden."""
    element, is_stage = part.element, part.parent is None
    inside, own = summed(map(mass_of, part.children), part.station), _own(part)
    own = inside._replace(mass=0.0) if is_stage else own

    def covers_all(what: str) -> bool:
        return (
            element.word(f"overridesubcomponents{what}", element.word("overridesubcomponents"))
            == "true"
        )

    if element.find("overridemass"):
        own = own._replace(mass=element.number("overridemass"))
        inside = inside._replace(mass=0.0) if covers_all("mass") else inside
    centre = part.station + element.signed("overridecg")
    whole = summed(
        [own._replace(station=centre) if element.find("overridecg") else own, inside], part.station
    )
    if element.find("overridecg") and covers_all("cg"):
        whole = whole._replace(station=centre)
    count, ring = cluster_of(part)
    return Mass(count * whole.mass, whole.station, whole.gyration.in_a_ring(ring))
