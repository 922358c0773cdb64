"""[[mission]]: one table a kind of segment."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.control.mission import Wave
from polhode.control.route import Route, bearing, length
from polhode.control.splines import JERK, SNAP
from polhode.errors import InputError
from polhode.formats.toml_tables import Refusal, TomlTable, default
from polhode.formats.toml_values import flag
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, number, one_or_each, points, stacked, vector
from polhode.scenario.tables.initial import Initial
from polhode.scenario.tables.surroundings import Ground

MAX_SEGMENTS = 1000
MAX_WAYPOINTS = 10_000


def _rows(drawn: Any) -> Any:
    """As `Route` takes a number or a vector."""
    if drawn is None:
        return None
    return np.atleast_2d(stacked(drawn if isinstance(drawn, tuple) else [drawn]))


class Segment(TomlTable):
    def extend(self, route: Route, key: str, checks: Checks) -> None:
        raise NotImplementedError


class _Timed(Segment):
    duration: Annotated[Any, number(units.TIME, "positive")]
    """How long it takes."""
    yaw: Annotated[Any, number(units.ANGLE)] = None
    """At its end, anticlockwise from east. It is not wrapped: 360° more is a whole turn."""


class _Joined(_Timed):
    ramp: Annotated[Any, number(units.TIME, "zero or positive")] = None
    """The time taken to get on to it: by default enough for 3 m/s². 0 is a jump."""

    def _follow(self, route: Route, centre: Any, wave: Wave | None) -> None:
        route.around(centre, wave, _rows(self.duration), _rows(self.ramp), _rows(self.yaw))


class Hover(_Joined):
    position: Annotated[Any, vector(units.LENGTH)] = None
    """By default where the last segment ended."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        self._follow(route, route.position if self.position is None else _rows(self.position), None)


class Line(_Timed):
    to: Annotated[Any, vector(units.LENGTH)]
    """Where it comes to rest, with the least jerk."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        route.through(JERK, [_rows(self.to)], [_rows(self.duration)], [_rows(self.yaw)])


class Circle(_Joined):
    center: Annotated[Any, vector(units.LENGTH)]
    """The circle is level, and starts at its point nearest to the vehicle."""
    radius: Annotated[Any, number(units.LENGTH, "positive")]
    """Its radius."""
    period: Annotated[Any, number(units.TIME, "positive")]
    """The time for one lap."""
    clockwise: Annotated[bool, flag()] = False
    """Seen from above."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        east, north, _ = (route.position - (centre := _rows(self.center))).T
        level = np.array([1.0, 1.0, 0.0])
        rate = (-2.0 if self.clockwise else 2.0) * math.pi / _rows(self.period)
        phase = bearing(east, north)[:, None] + np.array([0.5 * math.pi, 0.0, 0.0])
        self._follow(route, centre, Wave(_rows(self.radius) * level, rate * level, phase))


class Lissajous(_Joined):
    center: Annotated[Any, vector(units.LENGTH)]
    """Each axis is center + amplitude × sin(2π × frequency × t + phase)."""
    amplitude: Annotated[Any, vector(units.LENGTH)]
    """East, north and up."""
    frequency: Annotated[Any, vector(units.FREQUENCY)]
    """In cycles a second."""
    phase: Annotated[Any, vector(units.ANGLE)] = default(ZEROS)
    """At the segment's start."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        rate = 2.0 * math.pi * _rows(self.frequency)
        self._follow(
            route, _rows(self.center), Wave(_rows(self.amplitude), rate, _rows(self.phase))
        )


class Waypoints(Segment):
    points: Annotated[Any, points(MAX_WAYPOINTS)]
    """Passed in order with the least snap, coming to rest at the last."""
    yaws: Annotated[Any, one_or_each(units.ANGLE)] = None
    """At each point, passed with the least jerk. They are not wrapped."""
    durations: Annotated[Any, one_or_each(units.TIME, "positive")] = None
    """Of the leg to each point."""
    duration: Annotated[Any, number(units.TIME, "positive")] = None
    """Or of them all, shared out by the square root of each leg's length."""
    speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """Or the straight length of all legs over that duration."""

    @model_validator(mode="after")
    def _timed_once(self) -> Self:
        if len(self.model_fields_set & {"durations", "duration", "speed"}) != 1:
            raise Refusal("it must be timed in one way.\nGive durations, duration or speed.")
        for key in ("yaws", "durations"):
            if isinstance(given := getattr(self, key), tuple) and len(given) != len(self.points):
                raise Refusal(
                    f"there are {len(given)} entries for {len(self.points)} points.\nGive one for "
                    "each. The first leg is from where the last segment ended.",
                    key,
                )
        return self

    def _for_each(self, drawn: Any) -> list[Any]:
        return list(map(_rows, drawn if isinstance(drawn, tuple) else [drawn] * len(self.points)))

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        places, yaws = self._for_each(self.points), self._for_each(self.yaws)
        durations = self._for_each(self.durations)
        if self.durations is None:
            legs = [length(b - a) for a, b in zip([route.position, *places], places, strict=False)]
            if len(legs) > 1 and not legs[0].real.any():  # The list starts where the vehicle is.
                places, yaws, legs = places[1:], yaws[1:], legs[1:]
            message = "this is where the vehicle already is.\nRemove it, or give durations."
            for index, leg in enumerate(legs, len(self.points) - len(legs)):
                checks.refuse(f"{key}.points[{index}]", not leg.all(), message)
            whole = sum(legs) / _rows(self.speed) if self.duration is None else _rows(self.duration)
            unit = whole / sum(map(np.sqrt, legs))
            durations = [unit * np.sqrt(leg) for leg in legs]
        route.through(SNAP, places, durations, yaws)


class Land(_Timed):
    """Straight down to the ground, with the least jerk."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        below = np.where([False, False, True], route.ground, route.position)  # type: ignore[arg-type]
        route.through(JERK, [below], [_rows(self.duration)], [_rows(self.yaw)])


SEGMENTS: dict[str, type[Segment]] = {
    "hover": Hover,
    "line": Line,
    "circle": Circle,
    "lissajous": Lissajous,
    "waypoints": Waypoints,
    "land": Land,
}


def start_yaw(initial: Initial, checks: Checks) -> Any:
    """The twist about the vertical."""
    try:
        attitude = by_run(lambda each: each.level_attitude(checks), checks, initial)
    except InputError:  # Quaternions that are drawn around zero have no middle.
        return 0.0
    yaw = 2.0 * np.arctan2(attitude.z, attitude.w)
    return yaw - math.tau * np.round(yaw / math.tau)


def planned(
    segments: Sequence[Segment],
    initial: Initial,
    ground: Ground | None,
    checks: Checks,
    yaw: Any = None,
) -> Route:
    """Without segments, the vehicle is to hold still where it starts. `yaw` is the start's."""
    route = Route(
        _rows(initial.position),
        _rows(initial.velocity if segments else (0.0, 0.0, 0.0)),
        _rows(start_yaw(initial, checks) if yaw is None else yaw),
        _rows(ground and ground.height),
    )
    for index, segment in enumerate(segments):
        segment.extend(route, f"mission[{index}]", checks)
        route.ends.append(route.time)
    return route
