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
    """Or that which gives the same dynamic pressure at sea level."""
    mach: Annotated[Any, number(units.RATIO, "zero or positive")] = None
    """Or the Mach number."""
    heading: Annotated[Any, number(units.ANGLE)] = default(0)
    """Of the flight through the air at that speed, clockwise from north."""
    climb_rate: Annotated[Any, number(units.SPEED)] = None
    """Through the air. By default zero, or whatever a glider or a held throttle gives."""
    flight_path_angle: Annotated[Any, number(units.ANGLE)] = None
    """Or the angle of that climb."""
    heading_rate: Annotated[Any, number(units.ANGULAR_RATE)] = None
    """Of a turn, positive to the right."""
    bank: Annotated[Any, number(units.ANGLE)] = None
    """Or its roll angle, positive with the right wing down."""
    longitudinal: Annotated[bool, flag()] = False
    """Keep the wings level and the aileron and rudder as they are, and leave any side force."""
    hold: Annotated[Any, VALUES] = default({})
    """Values of inputs or outputs by name, as for `ph.trim`."""
    free: Annotated[Any, Reader(_names, "names")] = ()
    """More to solve for, as for `ph.trim`."""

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
