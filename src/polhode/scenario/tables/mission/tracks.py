"""Segments of straight legs at constant speed: through waypoints, or to and fro over a polygon."""

import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from polhode import units
from polhode.control import lawnmower, legs
from polhode.control.each_run import for_each_run
from polhode.control.route import Route
from polhode.formats.toml_tables import Refusal, default
from polhode.formats.toml_values import fixed, fixed_rows, flag
from polhode.jit.elementwise import Array
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import Number, number, one_or_each, points
from polhode.scenario.tables.mission.segment import (
    MAX_WAYPOINTS,
    Home,
    Segment,
    one_for_each,
    rows_of,
    side_by_side,
)

_POINTS = points(MAX_WAYPOINTS)
_FURTHEST = 1e6  # In metres from the launch site.


class Track(Segment):
    max_acceleration: Annotated[Any, number(units.ACCELERATION, "positive")] = default(2.5)
    """The limit on the reference's acceleration, as it speeds up, slows down and turns."""
    acceptance_radius: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(2)
    """How far a rounded corner may pass from its waypoint. The vehicle slows as that needs."""
    climb_speed: Annotated[Any, number(units.SPEED, "positive")] = default(3)
    """A leg is flown more slowly than its speed if it would climb faster than this."""
    descent_speed: Annotated[Any, number(units.SPEED, "positive")] = default(1.5)
    """A leg is flown more slowly than its speed if it would descend faster than this."""
    yaw: Annotated[Any, number(units.ANGLE)] = None
    """A yaw to hold, anticlockwise from east. By default the vehicle faces along the track."""
    max_yaw_rate: Annotated[Any, number(units.ANGULAR_RATE, "positive")] = default("60 deg/s")
    """The limit on the yaw rate, as the vehicle turns to the next leg."""

    HAS_TRACK: ClassVar[bool] = True

    def _fly(self, route: Route, places: list[Any], speeds: list[Any], **others: list[Any]) -> None:
        """The `others` may be each waypoint's `holds`, `radii` or `yaws`. None is the usual."""
        yaw = math.nan if self.yaw is None else self.yaw
        usual = {"radii": self.acceptance_radius, "holds": 0.0, "yaws": yaw}
        given = {key: others.get(key, [None] * len(places)) for key in usual}
        lists = [[rows_of(usual[key]) if x is None else x for x in given[key]] for key in usual]
        limits = self.max_acceleration, self.max_yaw_rate, self.climb_speed, self.descent_speed

        numbers = side_by_side(places), *(side_by_side(each)[..., 0] for each in (speeds, *lists))
        start = side_by_side(route.motion), route.yaw, rows_of(limits)
        route.along(for_each_run(legs.flown, *start, *numbers), places[-1])


def in_metres(home: Home, places: Any, key: str) -> Array:
    """Of latitudes, longitudes and heights."""
    places = np.array(places)
    if (beyond := np.abs(places[:, 0]) > 90.0).any():
        message = "its latitude is past a pole.\nGive the latitude first, in degrees."
        raise Refusal(message, key, int(beyond.argmax()))
    apart = np.linalg.norm(Home(home.place, home.shape or (6.371e6, 0.0)).local(places), axis=1)
    if apart.max() > _FURTHEST:
        message = (
            f"it is {apart.max() / 1e3:,.0f} km from the launch site.\nGive the latitude first, "
            "and check those of [world]."
        )
        raise Refusal(message, key, int(apart.argmax()))
    return home.local(places)


class Legs(Track):
    points: Annotated[Any, _POINTS] = None
    """The waypoints. The vehicle comes to rest at the last."""
    geodetic: Annotated[
        Any, fixed_rows(MAX_WAYPOINTS, units.DEGREES, units.DEGREES, units.LENGTH)
    ] = None
    """In place of `points`: each as a latitude, a longitude and a height above the launch site."""
    speed: Annotated[Any, one_or_each(units.SPEED, "positive")]
    """The ground speed: one for all legs, or one for the leg to each point."""
    holds: Annotated[Any, one_or_each(units.TIME, "zero or positive")] = default(0)
    """The time at rest at each point."""

    @model_validator(mode="after")
    def _placed_once(self) -> Self:
        if (self.points is None) == (self.geodetic is None):
            raise Refusal("its waypoints must be given in one way.\nGive points or geodetic.")
        count = len(self.points or self.geodetic)
        for key in ("speed", "holds"):
            if isinstance(given := getattr(self, key), tuple) and len(given) != count:
                message = f"there are {len(given)} entries for {count} points.\nGive one for each."
                raise Refusal(message, key)
        return self

    @property
    def home(self) -> tuple[float, ...] | None:
        return self.geodetic[0][:2] if self.geodetic else None

    def placed(self, home: Home) -> Self:
        if not self.geodetic:
            return self
        found = in_metres(home, self.geodetic, "geodetic").tolist()
        numbers = tuple(tuple(Number(x, "finite") for x in each) for each in found)
        return self.model_copy(update={"points": numbers})

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        places, speeds, holds = (
            one_for_each(each, len(self.points)) for each in (self.points, self.speed, self.holds)
        )
        route.note_waypoints(f"{key}.{'geodetic' if self.geodetic else 'points'}", places)
        self._fly(route, places, speeds, holds=holds)


class Survey(Track):
    """Parallel lines over a polygon. A vehicle that is below them first climbs straight up."""

    polygon: Annotated[Any, fixed_rows(MAX_WAYPOINTS, units.LENGTH, units.LENGTH)] = None
    """The corners of the area in order, east and north."""
    geodetic: Annotated[Any, fixed_rows(MAX_WAYPOINTS, units.DEGREES, units.DEGREES)] = None
    """In place of `polygon`: each corner as a latitude and a longitude."""
    height: Annotated[Any, number(units.LENGTH)]
    """The height of the lines above the launch site."""
    spacing: Annotated[float, fixed(units.LENGTH)]
    """The distance between the lines. No place in the polygon is more than half of it from one."""
    speed: Annotated[Any, number(units.SPEED, "positive")]
    """The ground speed."""
    direction: Annotated[float | None, fixed(units.ANGLE, "finite")] = None
    """The direction of the lines, anticlockwise from east. By default that of the longest edge."""
    overshoot: Annotated[float, fixed(units.LENGTH, "zero or positive")] = 0.0
    """How far each line goes on beyond the polygon, so that the turns are outside it."""
    go_back: Annotated[bool, flag()] = True
    """Whether it ends above where it began."""

    @model_validator(mode="after")
    def _placed_once(self) -> Self:
        if (self.polygon is None) == (self.geodetic is None):
            raise Refusal("its area must be given in one way.\nGive polygon or geodetic.")
        corners = np.array(self.polygon or self.geodetic)
        if np.linalg.matrix_rank(corners - corners[0], rtol=1e-9) < 2:
            key = "polygon" if self.polygon else "geodetic"
            raise Refusal("it has no area.\nGive three or more corners, not in a line.", key)
        return self

    @property
    def home(self) -> tuple[float, ...] | None:
        return self.geodetic[0] if self.geodetic else None

    def placed(self, home: Home) -> Self:
        if not self.geodetic:
            return self
        found = in_metres(home, [(*each, 0.0) for each in self.geodetic], "geodetic")
        return self.model_copy(update={"polygon": tuple(map(tuple, found[:, :2].tolist()))})

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        area, start = (np.array(self.polygon), self.spacing, self.direction), route.position
        message = f"it would take over {MAX_WAYPOINTS // 2:,} lines, the limit.\nCheck its units."
        checks.refuse(f"{key}.spacing", 2 * lawnmower.line_count(*area) > MAX_WAYPOINTS, message)
        ends = lawnmower.lawnmower(*area, self.overshoot, start[0, :2].real)
        up = rows_of(self.height) * np.eye(3)[2]
        above = start * [1.0, 1.0, 0.0] + up
        places = [np.where(start[:, 2:].real < up[:, 2:].real, above, start)]
        places += [np.r_[each, 0.0] + up for each in ends] + [above] * self.go_back
        self._fly(route, places, [rows_of(self.speed)] * len(places))
