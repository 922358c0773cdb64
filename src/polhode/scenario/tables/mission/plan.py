"""A segment that flies a ground station's mission file."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from polhode import units
from polhode.control.route import Route
from polhode.formats import mission_plans as mavlink
from polhode.formats.mission_plans import Item, MissionPlan
from polhode.formats.toml_tables import Reader, Refusal
from polhode.formats.toml_values import fixed
from polhode.scenario.checks import Checks
from polhode.scenario.data_files import Data, from_file
from polhode.scenario.quantities import number
from polhode.scenario.tables.mission.segment import MAX_WAYPOINTS, Home, rows_of
from polhode.scenario.tables.mission.tracks import Track, in_metres

_USUAL_SPEED = 5.0
_SETTLING = 1.0  # Seconds at rest, before a descent to the ground and after it.
_PLACED = (mavlink.WAYPOINT, mavlink.SPLINE, mavlink.LOITER_TIME, mavlink.LAND, mavlink.TAKEOFF)
_FRAMES = (*mavlink.ABOVE_SEA, *mavlink.ABOVE_HOME, *mavlink.ABOVE_TERRAIN)


def _is_somewhere(item: Item) -> bool:
    """Zeros stand for wherever the vehicle is."""
    place = item.parameters[4:6]
    return item.command in _PLACED and any(place) and not any(map(math.isnan, place))


class Plan(Track):
    """Flown as `legs`. There is ground, and the launch site is the file's home."""

    file: Annotated[Any, Reader(lambda given: from_file(given, mavlink.read_plan), "path")]
    """A `.plan` of QGroundControl, or a `.waypoints` of Mission Planner."""
    speed: Annotated[Any, number(units.SPEED, "positive")] = None
    """The speed until a command of the file changes it. By default the file's, or else 5 m/s."""
    return_height: Annotated[float, fixed(units.LENGTH, "zero or positive")] = 15.0
    """A return to launch first climbs to this, if it is lower."""

    @property
    def home(self) -> tuple[float, ...] | None:
        plan: MissionPlan = self.file.content
        first = next((each.parameters[4:6] for each in plan.items if _is_somewhere(each)), None)
        return plan.home or first

    def placed(self, home: Home) -> Self:
        """Each item's last three numbers become east, north and up, or NaN for no change."""
        plan: MissionPlan = self.file.content
        items = []
        for item in plan.items:
            *first, latitude, longitude, altitude = item.parameters
            if item.command in _PLACED and item.frame not in _FRAMES:
                message = f"frame {item.frame} has no latitude and longitude.\nUse 0, 3 or 10."
                raise Refusal(f"{item.place}: {message}", "file")
            is_above_sea = item.command in _PLACED and item.frame in mavlink.ABOVE_SEA
            if is_above_sea and abs(altitude) > 0.0 and not home.has_altitude:
                message = "it is above sea level, and the file has no home.\nGive world.altitude."
                raise Refusal(f"{item.place}: {message}", "file")
            height = altitude - home.place[2] * is_above_sea
            place = [math.nan, math.nan, height if altitude else math.nan]
            if _is_somewhere(item):
                try:
                    there = in_metres(home, [(latitude, longitude, np.nan_to_num(height))], "")[0]
                except Refusal as error:
                    raise Refusal(f"{item.place}: {error}", "file") from None
                place = [*there[:2], math.nan if math.isnan(place[2]) else there[2]]
            items.append(item._replace(parameters=(*first, *map(float, place))))
        placed = Data(
            plan._replace(items=tuple(items)), f"{self.file.digest}{home}", self.file.name
        )
        return self.model_copy(update={"file": placed})

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        plan: MissionPlan = self.file.content
        usual = (plan.speed or _USUAL_SPEED) if self.speed is None else self.speed
        walk = _Walk(route, rows_of(usual), self.return_height, plan.has_yaws)
        for item in plan.items:
            walk.take(item, f"{key}.file", checks)
        checks.refuse(f"{key}.file", not walk.stops, "it goes nowhere.\nAdd a waypoint.")
        message = f"it has over {MAX_WAYPOINTS:,} legs, the limit.\nRepeat less of it."
        checks.refuse(f"{key}.file", len(walk.stops) > MAX_WAYPOINTS, message)
        for commands, frames, message in (
            ([mavlink.SPLINE], (), "a spline waypoint is flown as a plain one."),
            (mavlink.REGIONS_OF_INTEREST, (), "the vehicle does not face a region of interest."),
            ((), mavlink.ABOVE_TERRAIN, "the terrain is taken as level with the launch site."),
        ):
            for item in [x for x in plan.items if x.command in commands or x.frame in frames][:1]:
                checks.doubt(f"{key}.file", True, f"{item.place}: {message}")
        route.waypoints |= {f"{key}.file: {each.item}": each.place for each in walk.stops}
        columns = [[*each] for each in zip(*(vars(x).values() for x in walk.stops), strict=True)]
        _, places, speeds, holds, radii, yaws = columns
        self._fly(route, places, speeds, holds=holds, radii=radii, yaws=yaws)


@dataclass
class _Stop:
    item: str
    place: Any
    speed: Any
    hold: Any
    radius: Any = None
    yaw: Any = None


class _Walk:
    """Turns a mission's items into the ends of legs."""

    def __init__(self, route: Route, speed: Any, return_height: float, has_yaws: bool) -> None:
        self.stops: list[_Stop] = []
        self._start, self._ground, self._has_yaws = route.position, route.ground, has_yaws
        self._usual = self._speed = speed
        self._first_yaw = route.yaw
        self._return_height, self._yaw = return_height, None

    @property
    def _here(self) -> Any:
        return self.stops[-1].place if self.stops else self._start

    @property
    def _facing(self) -> Any:
        """As last commanded, or along the last leg that was not straight up or down."""
        places = [self._start, *(each.place for each in self.stops)]
        for stop, before in zip(self.stops[::-1], places[-2::-1], strict=False):
            east, north, _ = (stop.place - before).real.T
            if stop.yaw is not None or np.hypot(east, north).max() > 1e-3:
                return np.arctan2(north, east)[:, None] if stop.yaw is None else stop.yaw
        return self._first_yaw

    def _go(self, item: Item, east: Any, north: Any, up: Any, hold: float = 0.0) -> _Stop:
        given = np.hstack(np.broadcast_arrays(*map(np.atleast_2d, (east, north, up))))
        place = np.where(np.isnan(given), self._here, given)
        is_turned = self.stops and self._yaw is not None and self._yaw is not self.stops[-1].yaw
        if self.stops and np.abs(place - self._here).max() < 1e-3 and not is_turned:
            self.stops[-1].hold = self.stops[-1].hold + hold
        else:
            self.stops.append(_Stop(item.place, place, self._speed, rows_of(hold), None, self._yaw))
        return self.stops[-1]

    def _land(self, item: Item, east: Any, north: Any) -> None:
        self._go(item, east, north, math.nan, _SETTLING)
        self._go(item, east, north, self._ground, _SETTLING)

    def take(self, item: Item, key: str, checks: Checks) -> None:
        first, second, third, fourth, east, north, up = item.parameters
        command, seconds = item.command, first if first > 0.0 else 0.0
        if command == mavlink.SPEED and first in (0.0, 1.0):
            self._speed = (
                rows_of(second) if second > 0.0 else self._usual if second == -2.0 else self._speed
            )
        elif command == mavlink.SPEED:
            message = "it is left out. Give climb_speed or descent_speed."
            checks.doubt(key, True, f"{item.place}: {message}")
        elif command == mavlink.YAW:
            turn = math.radians(first) * (1.0 if third < 0.0 else -1.0)
            self._yaw = (
                self._facing + turn if fourth == 1.0 else rows_of(math.radians(90.0 - first))
            )
        elif command == mavlink.DELAY:
            message = "it waits for a time of day.\nGive seconds."
            checks.refuse(key, first < 0.0, f"{item.place}: {message}")
            self._go(item, math.nan, math.nan, math.nan, seconds)
        elif command == mavlink.RETURN:
            self._go(item, math.nan, math.nan, np.maximum(self._here[:, 2:], self._return_height))
            self._land(item, 0.0, 0.0)
        elif command == mavlink.LAND:
            self._land(item, east, north)
        elif command == mavlink.TAKEOFF:
            self._go(item, math.nan, math.nan, up).radius = rows_of(0.0)
            self._go(item, *((east, north) if self._has_yaws else (math.nan,) * 2), up)
        elif command in _PLACED:
            if self._has_yaws and not math.isnan(fourth):
                self._yaw = rows_of(math.radians(90.0 - fourth))
            stop = self._go(item, east, north, up, seconds)
            if command == mavlink.WAYPOINT and second > 0.0:
                stop.radius = rows_of(second)
            self._yaw = None
