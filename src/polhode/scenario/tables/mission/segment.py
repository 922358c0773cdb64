"""What all the segments of a mission share."""

from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from polhode import units
from polhode.control.route import Route
from polhode.formats.toml_tables import TomlTable
from polhode.formats.toml_values import fixed, text
from polhode.frames import geodesy
from polhode.jit.elementwise import Array
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import stacked

MAX_WAYPOINTS = 10_000


def rows_of(drawn: Any) -> Any:
    """As `Route` takes a number or a vector."""
    if drawn is None:
        return None
    return np.atleast_2d(stacked(drawn if isinstance(drawn, tuple) else [drawn]))


def one_for_each(drawn: Any, count: int) -> list[Any]:
    return list(map(rows_of, drawn if isinstance(drawn, tuple) else [drawn] * count))


def side_by_side(rows: list[Any]) -> Any:
    """(runs, count, width), of some that `rows_of` gave."""
    return np.stack(np.broadcast_arrays(*rows), axis=1)


class Home(NamedTuple):
    """The launch site on a map, and the shape of the Earth. With no shape the world is flat."""

    place: tuple[float, float, float]
    shape: tuple[float, float] | None
    has_altitude: bool = True  # Or else it is only taken to be at sea level.
    has_ground: bool = False  # Which is a plane, so that heights must be above that.

    def local(self, places: Array) -> Array:
        """East, north and up, of latitudes and longitudes in degrees and heights above it."""
        origin, heights = np.array(self.place), places[:, 2:]
        there = np.hstack([places[:, :2], origin[2] + heights * bool(self.shape)])
        found = geodesy.east_north_up(there, origin, *self.shape or ())
        return found if self.shape and not self.has_ground else np.hstack([found[:, :2], heights])


class Segment(TomlTable):
    name: Annotated[str | None, text()] = None
    """A label for the segment in warnings and errors."""
    start: Annotated[float | None, fixed(units.TIME, "zero or positive")] = None
    """When it begins. The vehicle hovers until then, or the segment before is cut short."""

    HAS_TRACK: ClassVar[bool] = False  # Whether it is of straight lines, to be scored across.

    @property
    def home(self) -> tuple[float, ...] | None:
        """If it is on a map, where it would have the launch site, perhaps with no altitude."""
        return None

    def placed(self, home: Home) -> Self:
        """With its places in metres."""
        return self

    def extend(self, route: Route, key: str, checks: Checks) -> None:
        raise NotImplementedError
