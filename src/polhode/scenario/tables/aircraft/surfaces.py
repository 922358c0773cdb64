"""[vehicle.surfaces]"""

import math
from typing import Annotated, Any

from polhode import units
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, default, within
from polhode.formats.toml_values import flag
from polhode.physics.aircraft.instruments import UNITS
from polhode.physics.aircraft.servo import Servo
from polhode.physics.aircraft.terms import FLOW
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import number, one_or_each
from polhode.scenario.tables.effector import lag_of
from polhode.scenario.user.names import RESERVED
from polhode.scenario.user.readers import read_word

MAX_SURFACES = 32
PRIMARY = ("elevator", "aileron", "rudder")
USUAL_TRAVEL = math.radians(30.0)


class Surface(TomlTable):
    travel: Annotated[Any, one_or_each(units.ANGLE)] = default(USUAL_TRAVEL)
    """The greatest deflection either way, or the least and the greatest."""
    time_constant: Annotated[Any, number(units.TIME, "zero or positive")] = default(0)
    """The time constant of its first-order lag. 0 is no lag."""
    max_rate: Annotated[Any, number(units.ANGULAR_RATE, "positive")] = None
    """Its greatest rate. It needs a lag."""
    primary: Annotated[bool | None, flag()] = None
    """Whether trim and the autopilot move it. By default they move the elevator, aileron and
    rudder, or every surface if there is no elevator."""

    def build(self, name: str, role: str, step: float, checks: Checks) -> Servo:
        key, travel = f"vehicle.surfaces.{name}", self.travel
        ends = travel if isinstance(travel, tuple) else (-travel, travel)
        message = "it has no room{run}.\nGive one angle above zero, or [least, greatest]."
        checks.refuse(f"{key}.travel", len(ends) != 2 or ends[0] >= ends[1], message)
        message = 'it is past a half turn{run}.\nDegrees are written as "25 deg".'
        checks.refuse(f"{key}.travel", (ends[0] < -math.pi) | (ends[1] > math.pi), message)
        lag = lag_of(key, self.time_constant, step, checks)
        message = "a limit of rate needs a lag.\nAdd a time_constant of a step or more."
        checks.refuse(f"{key}.max_rate", self.max_rate is not None and lag is None, message)
        return Servo(name, role, ends[0], ends[1], lag, self.max_rate)


def read_input_name(given: Any) -> str:
    if (name := read_word(given).lower()) in (*UNITS, *FLOW, *RESERVED, "zero", "yaw", "mass"):
        raise Refusal(f"'{name}' already means something.\nRename it.")
    return name


def _surfaces(given: Any) -> dict[str, Surface]:
    if not isinstance(given, dict) or len(given) > MAX_SURFACES:
        cause = f"this must be a table of up to {MAX_SURFACES} surfaces."
        raise Refusal(
            f'{cause}\nWrite elevator = {{ travel = "25 deg" }} under [vehicle.surfaces].'
        )
    return {
        within(name, read_input_name, name): within(
            name, Surface.model_validate, {} if x is True else x
        )
        for name, x in given.items()
    }


SURFACES = Reader(_surfaces, "named surfaces")
