"""[limits]"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict

from polhode import units
from polhode.errors import InputError
from polhode.formats.toml_tables import Reader, Refusal, TomlTable, within
from polhode.formats.toml_values import fixed, read_fixed


def _ends(given: Any) -> dict[str, Any]:
    """As they are written, since the metric's unit is not known yet."""
    ends = given if isinstance(given, dict) else {"max": given}
    if not ends or ends.keys() - {"min", "max"}:
        raise Refusal("this is no limit.\nGive the greatest value, or { min = ..., max = ... }.")
    return ends


def _bounds(ends: dict[str, Any], unit: str) -> tuple[float, float]:
    dimension = units.dimension_of(unit)
    read = {key: read_fixed(each, dimension) for key, each in ends.items()}
    if (least := read.get("min", -math.inf)) > (most := read.get("max", math.inf)):
        raise Refusal("min is above max.\nSwap them.")
    return least, most


class Limits(TomlTable):
    """Any of `[metrics]` can be a key too: its greatest value, or `{ min = ..., max = ... }`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[Any, Reader(_ends, "bounds")]]

    peak_tilt: Annotated[float | None, fixed(units.ANGLE)] = None
    """The greatest angle of body z from upright."""
    peak_speed: Annotated[float | None, fixed(units.SPEED)] = None
    """The greatest speed relative to the world."""
    peak_height: Annotated[float | None, fixed(units.LENGTH)] = None
    """The greatest height above the origin, along the launch site's vertical."""
    peak_altitude: Annotated[float | None, fixed(units.LENGTH)] = None
    """The greatest altitude above sea level, which on a round Earth curves away below the launch
    site."""
    tracking_rmse: Annotated[float | None, fixed(units.LENGTH)] = None
    """The RMS distance from the mission's reference position."""
    peak_tracking_error: Annotated[float | None, fixed(units.LENGTH)] = None
    """The greatest distance from the mission's reference position."""

    def bounds(self, units: Mapping[str, str]) -> dict[str, tuple[float, float]]:
        """The least and the greatest of each, given the metrics' units."""
        usual = {name: (-math.inf, most) for name, most in vars(self).items() if most is not None}
        own = self.__pydantic_extra__.items()
        return usual | {name: within(name, _bounds, ends, units[name]) for name, ends in own}

    def require_no_tracking(self, name: str) -> None:
        if self.tracking_rmse or self.peak_tracking_error:
            raise InputError(
                f"{name}, limits: there is no mission to track.\nAdd one, or remove that limit."
            )
