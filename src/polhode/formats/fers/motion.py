"""A FERS platform's <motionpath>, in which x, y and altitude are east, north and up."""

import functools
import math

import numpy as np
import pyarrow as pa

from polhode.errors import choice, warn
from polhode.formats.fers.document import FersScenario, Platform, number_or_nan
from polhode.formats.platforms import built
from polhode.formats.stored import GROUPS, TRAJECTORY, Candidate, Column, File, Stored
from polhode.jit.elementwise import Array
from polhode.logs import origins
from polhode.pointing.curve import FEWEST, Curve, in_order, subdivided
from polhode.pointing.tracking import Body, Tracking

COORDINATES = ("x", "y", "altitude")

_FEWEST_STEPS, _MOST_STEPS = 1000, 1_000_000
_CHORD = 1e-3  # In metres: how far a line between two rows may be from a cubic.


def curve_of(platform: Platform) -> tuple[Curve, Array]:
    """With the times of its waypoints."""
    path = platform.one("<motionpath>", "motionpath")
    place, points = platform.place(path), path.all("positionwaypoint")
    given = path.attributes.get("interpolation", "static")
    kind = choice(f"{place}: the interpolation", given, FEWEST)
    rows = [[platform.number(each, key) for key in ("time", *COORDINATES)] for each in points]
    table = np.reshape(rows, (-1, 4))
    time, position = in_order(f"{place}, <motionpath>", kind, table[:, 0], table[:, 1:])
    return Curve(time, position, kind), time[: 0 if kind == "static" else None]


def _rows(curve: Curve, waypoints: Array, start: float, end: float) -> Array:
    """The waypoints and both ends, with even steps between each two."""
    knots = np.union1d(waypoints, [start, end])
    span, steps = knots[-1] - knots[0], np.diff(knots)
    bend = np.linalg.norm(curve.rate(knots, 2), axis=1).max()
    step = min(span / _FEWEST_STEPS, 4.0 * np.median(steps), math.sqrt(8 * _CHORD / (bend + 1e-99)))
    return subdivided(knots, step, _MOST_STEPS)[0]


def _origin(scenario: FersScenario, notes: list[str]) -> Array | None:
    system, origin = map(scenario.settings.get, ("coordinatesystem", "origin"))
    if system and (frame := system.attributes.get("frame", "ENU").strip().upper()) != "ENU":
        notes.append(
            f"its map is in {frame[:20]}, but FERS points as if it were east, north and up"
        )
        return None
    if origin is None:
        return None
    keys = {"latitude": "", "longitude": "", "altitude": "0"}
    place = [number_or_nan(origin.attributes.get(key, usual)) for key, usual in keys.items()]
    return origins.checked(f"{origin.file}, line {origin.line}", place)


def _stored(scenario: FersScenario, platform: Platform) -> Stored:
    curve, waypoints = curve_of(platform)
    start, end = scenario.start, scenario.start + (scenario.duration or 0.0)
    if scenario.duration is None:
        start, end = waypoints[[0, -1]] if len(waypoints) else (start, start + 1.0)
    time, notes = _rows(curve, waypoints, start, end), list[str]()
    names = ("t", *GROUPS["position"], *GROUPS["velocity"])
    table = pa.table([time, *curve.at(time).T, *curve.rate(time).T], names=names)
    units = ("s", *["m"] * 3, *["m/s"] * 3)
    roles = {name: Column(name, unit) for name, unit in zip(names, units, strict=True)}
    return Stored("fers", table, roles, origin=_origin(scenario, notes), notes=notes)


def candidates(file: File) -> list[Candidate]:
    scenario = FersScenario(file)
    if not scenario.platforms:
        raise file.refuse("it has no <platform>. Give a FERS scenario that has one.")
    return [
        Candidate(name, (TRAJECTORY,), functools.partial(_stored, scenario, each), "platform")
        for name, each in scenario.platforms.items()
    ]


def tracking(
    scenario: FersScenario, mount: Platform, target: Platform, duration: float
) -> Tracking:
    """From one platform to another, on their paths as FERS has them."""
    _origin(scenario, notes := list[str]())
    for note in notes:
        warn(f"{scenario.file.name}: {note}.")
    bodies = []
    for name, platform in (("target", target), ("platform", mount)):
        curve, waypoints = curve_of(platform)
        time = _rows(curve, waypoints, scenario.start, scenario.start + duration)
        bodies.append(Body(name, time, curve, math.inf))
    return built(mount.place(mount.element), lambda: Tracking._between(*bodies))
