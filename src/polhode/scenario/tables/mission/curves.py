"""Segments that are smooth curves: hovers, lines, waves, and splines through waypoints."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.control.mission import Field, Wave
from polhode.control.route import Route, bearing, length
from polhode.control.splines import JERK, SNAP, STEEPEST
from polhode.formats.toml_tables import Refusal, default
from polhode.formats.toml_values import flag
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, number, one_or_each, points, vector
from polhode.scenario.tables.mission.segment import MAX_WAYPOINTS, Segment, one_for_each, rows_of


class _Timed(Segment):
    duration: Annotated[Any, number(units.TIME, "positive")]
    """How long it takes."""
    yaw: Annotated[Any, number(units.ANGLE)] = None
    """The yaw at its end, anticlockwise from east. It is not wrapped: 360° more is a whole turn."""


class _Joined(_Timed):
    ramp: Annotated[Any, number(units.TIME, "zero or positive")] = None
    """The time taken to blend into this segment: by default enough for 3 m/s². With 0 the reference
    jumps."""

    def _follow(self, route: Route, centre: Any, wave: Wave | None) -> None:
        route.around(centre, wave, rows_of(self.duration), rows_of(self.ramp), rows_of(self.yaw))


class Hover(_Joined):
    position: Annotated[Any, vector(units.LENGTH)] = None
    """Where to hover. By default where the last segment ended."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        if self.position is not None:
            route.waypoints[f"{key}.position"] = rows_of(self.position)
        self._follow(
            route, route.position if self.position is None else rows_of(self.position), None
        )


class Line(_Timed):
    to: Annotated[Any, vector(units.LENGTH)]
    """The end of a minimum-jerk line, where the vehicle comes to rest."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        route.waypoints[f"{key}.to"] = rows_of(self.to)
        route.through(JERK, [rows_of(self.to)], [rows_of(self.duration)], [rows_of(self.yaw)])


class Avoid(Line):
    """A line that a potential field bends around `[obstacles]`."""

    influence: Annotated[Any, number(units.LENGTH, "positive")] = default(1)
    """The clearance d₀ within which a sphere has an effect."""
    repulsion: Annotated[Any, number(units.SPEED, "zero or positive")] = default(0.5)
    """At a clearance d, with n = d₀ / d, the speed away from a sphere is this times (n − 1) n²."""
    vortex: Annotated[Any, number(units.SPEED, "zero or positive")] = default(1)
    """The speed around a sphere that is ahead is this times (n − 1) n, with n as for
    `repulsion`."""
    attraction: Annotated[Any, number(units.FREQUENCY, "positive")] = default(1.5)
    """The speed back to the line, for each metre from it."""
    attraction_range: Annotated[Any, number(units.LENGTH, "positive")] = default(2)
    """Further than this from the line, the attraction grows no more."""
    max_speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The greatest speed of the reference, unless the line is faster. By default 1 m/s over the
    line's greatest."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        peak = STEEPEST * length(rows_of(self.to) - route.position) / rows_of(self.duration)
        gains = self.influence, self.repulsion, self.vortex, self.attraction, self.attraction_range
        most = peak + 1.0 if self.max_speed is None else rows_of(self.max_speed)
        with route.in_field(Field(1.0, *[*map(rows_of, gains), most])):
            super().extend(route, key, checks)


class Circle(_Joined):
    center: Annotated[Any, vector(units.LENGTH)]
    """The centre. The circle is level, and starts at its point nearest to the vehicle."""
    radius: Annotated[Any, number(units.LENGTH, "positive")]
    """Its radius."""
    period: Annotated[Any, number(units.TIME, "positive")]
    """The time for one lap."""
    clockwise: Annotated[bool, flag()] = False
    """Whether it is flown clockwise, seen from above."""
    phase: Annotated[Any, number(units.ANGLE)] = None
    """Where on the circle to start, anticlockwise from east. By default nearest to the vehicle."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        east, north, _ = (route.position - (centre := rows_of(self.center))).T
        level = np.array([1.0, 1.0, 0.0])
        rate = (-2.0 if self.clockwise else 2.0) * math.pi / rows_of(self.period)
        angle = bearing(east, north)[:, None] if self.phase is None else rows_of(self.phase)
        phase = angle + np.array([0.5 * math.pi, 0.0, 0.0])
        self._follow(route, centre, Wave(rows_of(self.radius) * level, rate * level, phase))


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
        rate = 2.0 * math.pi * rows_of(self.frequency)
        self._follow(
            route, rows_of(self.center), Wave(rows_of(self.amplitude), rate, rows_of(self.phase))
        )


class Timed(NamedTuple):
    """Each has an entry for each leg. There may be no durations."""

    places: list[Any]
    yaws: list[Any]
    durations: list[Any]


class Waypoints(Segment):
    points: Annotated[Any, points(MAX_WAYPOINTS)]
    """The waypoints of a minimum-snap path, which comes to rest at the last."""
    yaws: Annotated[Any, one_or_each(units.ANGLE)] = None
    """The yaw at each point, joined with minimum jerk. They are not wrapped."""
    durations: Annotated[Any, one_or_each(units.TIME, "positive")] = None
    """The time of the leg to each point. Give this, `duration` or `speed`."""
    duration: Annotated[Any, number(units.TIME, "positive")] = None
    """The total time, shared among the legs by the square root of their lengths."""
    speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The mean speed: the total time is the length of the straight legs divided by this."""
    stop: Annotated[bool, flag()] = False
    """Whether it comes to rest at every point."""

    @property
    def _times_itself(self) -> bool:
        return False

    @model_validator(mode="after")
    def _timed_once(self) -> Self:
        ways = len(self.model_fields_set & {"durations", "duration", "speed"})
        if ways > 1 or not (ways or self._times_itself):
            raise Refusal("it must be timed in one way.\nGive durations, duration or speed.")
        for key in ("yaws", "durations"):
            if isinstance(given := getattr(self, key), tuple) and len(given) != len(self.points):
                raise Refusal(
                    f"there are {len(given)} entries for {len(self.points)} points.\nGive one for "
                    "each. The first leg is from where the last segment ended.",
                    key,
                )
        return self

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        places, yaws, durations = (
            one_for_each(each, len(self.points))
            for each in (self.points, self.yaws, self.durations)
        )
        route.note_waypoints(f"{key}.points", places)
        if self.durations is None:
            legs = [length(b - a) for a, b in zip([route.position, *places], places, strict=False)]
            if len(legs) > 1 and not legs[0].real.any():  # The list starts where the vehicle is.
                places, yaws, legs = places[1:], yaws[1:], legs[1:]
            message = "this is where the vehicle already is.\nRemove it, or give durations."
            for index, leg in enumerate(legs, len(self.points) - len(legs)):
                checks.refuse(f"{key}.points[{index}]", not leg.all(), message)
            durations = self._shared_out(legs)
        for some in [slice(n, n + 1) for n in range(len(places))] if self.stop else [slice(None)]:
            self._pass(route, key, Timed(places[some], yaws[some], durations[some]), checks)

    def _shared_out(self, legs: list[Any]) -> list[Any]:
        if self.duration is None and self.speed is None:
            return []
        whole = sum(legs) / rows_of(self.speed) if self.duration is None else rows_of(self.duration)
        unit = whole / sum(map(np.sqrt, legs))
        return [unit * np.sqrt(leg) for leg in legs]

    def _pass(self, route: Route, key: str, legs: Timed, checks: Checks) -> None:
        route.through(SNAP, legs.places, legs.durations, legs.yaws)


class Land(_Timed):
    """Straight down to the ground, with the least jerk."""

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        below = np.where([False, False, True], route.ground, route.position)  # type: ignore[arg-type]
        route.through(JERK, [below], [rows_of(self.duration)], [rows_of(self.yaw)])
