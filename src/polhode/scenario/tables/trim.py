"""[initial.trim]"""

from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.formats.toml_values import flag
from polhode.scenario.quantities import number
from polhode.scenario.user.readers import VALUES, read_word

SPEEDS = ("airspeed", "equivalent_airspeed", "mach")
CLIMBS, TURNS = ("climb_rate", "flight_path_angle"), ("heading_rate", "bank")


def _names(given: Any) -> tuple[str, ...]:
    names = given if isinstance(given, list) else [given]
    return tuple(within(index, read_word, name) for index, name in enumerate(names))


class Trim(TomlTable):
    """Each run starts in its own steady flight. With no speed, it is at `initial.velocity`."""

    airspeed: Annotated[Any, number(units.SPEED, "zero or positive")] = None
    """The true airspeed."""
    equivalent_airspeed: Annotated[Any, number(units.SPEED, "zero or positive")] = None
    """In place of `airspeed`: the speed that gives the same dynamic pressure at sea level."""
    mach: Annotated[Any, number(units.RATIO, "zero or positive")] = None
    """The Mach number, in place of `airspeed`."""
    heading: Annotated[Any, number(units.ANGLE)] = default(0)
    """The direction of flight through the air, clockwise from north."""
    climb_rate: Annotated[Any, number(units.SPEED)] = None
    """The rate of climb through the air. By default zero, or whatever a glider or a held throttle
    gives."""
    flight_path_angle: Annotated[Any, number(units.ANGLE)] = None
    """The angle of climb through the air, in place of `climb_rate`."""
    heading_rate: Annotated[Any, number(units.ANGULAR_RATE)] = None
    """The rate of turn, positive to the right."""
    bank: Annotated[Any, number(units.ANGLE)] = None
    """The roll angle of a turn, in place of `heading_rate`. Positive with the right wing down."""
    longitudinal: Annotated[bool, flag()] = False
    """Trim in the plane of symmetry only: the wings stay level, the aileron and rudder are not
    moved, and any side force remains."""
    hold: Annotated[Any, VALUES] = default({})
    """Values of inputs or outputs by name, as for `ph.trim`."""
    free: Annotated[Any, Reader(_names, "names")] = ()
    """Names of further variables to solve for, as for `ph.trim`."""

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for keys in (SPEEDS, CLIMBS, TURNS):
            if (given := [key for key in keys if key in self.model_fields_set])[1:]:
                raise Refusal(f"{given[0]} is given too.\nKeep one.", given[1])
        for key in () if self.has_speed else self.model_fields_set & {"heading", *CLIMBS}:
            raise Refusal("it needs a speed beside it.\nAdd airspeed or mach.", key)
        for key in self.model_fields_set & set(TURNS) if self.longitudinal else ():
            raise Refusal("a longitudinal trim has its wings level.\nKeep one.", key)
        return self

    @property
    def has_speed(self) -> bool:
        return not self.model_fields_set.isdisjoint(SPEEDS)

    @property
    def is_straight(self) -> bool:
        """With no turn or sideslip, whatever its numbers are."""
        return not (self.hold or self.free or self.model_fields_set.intersection(TURNS))
