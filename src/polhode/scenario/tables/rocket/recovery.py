"""[[vehicle.parachutes]]"""

import math
from typing import Annotated, Any, Self

from pydantic import model_validator

from polhode import units
from polhode.engine import events
from polhode.formats.toml_tables import Refusal, TomlTable, default
from polhode.formats.toml_values import flag, one_of
from polhode.physics.rocket.restraints import Canopy
from polhode.scenario.quantities import number
from polhode.scenario.user.readers import WORD

APOGEE, BURNOUT = "apogee", "burnout"


class Parachute(TomlTable):
    name: Annotated[str | None, WORD] = None
    """The name of the event at which it opens. By default `parachute`, `parachute_2` and so on."""
    cd_s: Annotated[Any, number(units.AREA, "positive")] = None
    """Its drag coefficient times its area."""
    diameter: Annotated[Any, number(units.LENGTH, "positive")] = None
    """The canopy's diameter, in place of `cd_s`."""
    drag_coefficient: Annotated[Any, number(units.RATIO, "positive")] = default(0.8)
    """The drag coefficient on the area of a circle of `diameter`."""
    trigger: Annotated[str, one_of(APOGEE, BURNOUT, "launch")] = APOGEE
    """The event that deploys it. For a motor's ejection charge, give "burnout", with the motor's
    delay as `lag`."""
    height: Annotated[Any, number(units.LENGTH, "positive")] = None
    """In place of a trigger: it fires below this height above the site, on the way down."""
    lag: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time from the trigger until it opens, which it does instantly."""
    air_volume: Annotated[Any, number(units.VOLUME, "zero or positive")] = default(0)
    """The volume of air that moves with the canopy, as added mass."""
    may_fail: Annotated[bool, flag()] = True
    """Whether it may fail to open. A study flies each run a second time, without the parachutes
    that may."""

    @model_validator(mode="after")
    def _said_once(self) -> Self:
        if (self.cd_s is None) == (self.diameter is None):
            raise Refusal("it needs its size, once.\nGive either cd_s or diameter.")
        if self.cd_s is not None and "drag_coefficient" in self.model_fields_set:
            raise Refusal("cd_s includes it.\nRemove it, or give the diameter.", "drag_coefficient")
        if self.height is not None and self.trigger != APOGEE:
            raise Refusal("it takes the place of the trigger.\nKeep one.", "height")
        return self

    @property
    def drag_area(self) -> Any:
        if self.cd_s is not None:
            return self.cd_s
        return self.drag_coefficient * 0.25 * math.pi * self.diameter * self.diameter

    def canopy(self, name: str) -> Canopy:
        return Canopy(name, self.drag_area, self.air_volume)

    def event_names(self, name: str) -> tuple[str, ...]:
        return (name,) if self.height is None else (f"{name}_trigger", name)

    def events(self, name: str, elevation: Any) -> list[events.Event]:
        if self.height is None:
            after = "" if self.trigger == "launch" else self.trigger
            return [events.Timer.of(name, after, self.lag)]
        trigger = self.event_names(name)[0]
        below = events.Crossing(trigger, -1.0, 0.0, elevation + self.height)
        return [events.Armed.of(APOGEE, below), events.Timer.of(name, trigger, self.lag)]
