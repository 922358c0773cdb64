"""A FERS platform's <fixedrotation> or <rotationpath>."""

import math

from polhode.errors import warn
from polhode.formats.fers.document import FersScenario, Platform, children, number_or_nan
from polhode.formats.platforms import built
from polhode.formats.xml import Element
from polhode.pointing import FixedRate, Waypoints
from polhode.pointing.path import Path

_FIXED = {"azimuth": "startazimuth", "elevation": "startelevation"}
_FIXED |= {"azimuth_rate": "azimuthrate", "elevation_rate": "elevationrate"}
# FERS once took radians, anticlockwise from east, in the same elements. Its script for migrating
# a file leaves the numbers as they are.
ANGLES = ("compass", "legacy")
_ONLY_IN_OLD_FILES = ("pulse", "interprate", "export", "multipath")
_ROTATIONS = ("fixedrotation", "rotationpath")


def doubt_age(scenario: FersScenario, angles: str | None) -> None:
    """`angles` is one of `ANGLES`, or None to take them as today's and warn if they look older."""
    is_stated = "rotationangleunit" in scenario.settings
    if angles is None and not is_stated and (sign := _looks_old(scenario.root, scenario.settings)):
        warn(
            f"{scenario.file.name}: its angles are taken as compass degrees, but {sign}. Older "
            "FERS took radians, anticlockwise from east. Say which with --fers-angles legacy or "
            "compass."
        )


def read(scenario: FersScenario, platform: Platform, short_way: bool, angles: str | None) -> Path:
    degrees = scenario.in_degrees(angles)
    doubt_age(scenario, angles)

    def value(parent: Element, key: str) -> float:
        """With an azimuth as a compass has it."""
        if angles == "legacy" and "azimuth" in key:
            return math.pi / 2.0 * (not key.endswith("rate")) - platform.number(parent, key)
        return platform.number(parent, key)

    place = platform.place(rotation := platform.one("rotation", *_ROTATIONS))
    if rotation.tag == "fixedrotation":
        arguments = {argument: value(rotation, key) for argument, key in _FIXED.items()}
        return built(place, FixedRate, **arguments, degrees=degrees)
    points = rotation.all("rotationwaypoint")
    columns = {key: [value(x, key) for x in points] for key in ("time", "azimuth", "elevation")}
    kind = rotation.attributes.get("interpolation", "")
    how = {"interpolation": kind, "short_way": short_way, "degrees": degrees}
    return built(place, Waypoints, **columns, **how)


def _looks_old(root: Element, settings: dict[str, Element]) -> str:
    """Why it seems so, going by every platform's angles. Empty if it does not."""
    rotations = [r for each in root.all("platform") for r in children(each, *_ROTATIONS)]
    holders = [*rotations, *(point for each in rotations for point in each.all("rotationwaypoint"))]

    def sizes_of(*tags: str) -> list[float]:
        return [abs(number_or_nan(x.text)) for each in holders for x in children(each, *tags)]

    sizes = sizes_of("azimuth", "elevation", _FIXED["azimuth"], _FIXED["elevation"])
    rates = sizes_of("azimuthrate", "elevationrate")
    if any(size > 4.0 * math.pi for size in sizes):
        return ""
    if old := [name for name in _ONLY_IN_OLD_FILES if root.all(name) or name in settings]:
        return f"it has <{old[0]}>, which only older files do"
    if any(sizes) and max(sizes) <= 2.0 * math.pi + 0.01:
        return "they are all within 2π, as radians would be"
    in_turns = [
        rate / math.pi * 12.0 for rate in sizes + rates if 0.0 < rate < math.inf and rate % 1.0
    ]
    if in_turns and all(abs(each - round(each)) < 1e-3 * each for each in in_turns):
        return "they are simple fractions of π, as radians would be"
    return ""
