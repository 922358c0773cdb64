"""[limits]"""

from typing import Annotated

from polhode import units
from polhode.errors import InputError
from polhode.formats.toml_tables import Table
from polhode.formats.toml_values import fixed


class Limits(Table):
    peak_tilt: Annotated[float | None, fixed(units.ANGLE)] = None
    """Of body z from upright."""
    peak_speed: Annotated[float | None, fixed(units.SPEED)] = None
    """Against the world."""
    peak_height: Annotated[float | None, fixed(units.LENGTH)] = None
    """Along the launch site's vertical, from the origin."""
    peak_altitude: Annotated[float | None, fixed(units.LENGTH)] = None
    """Above sea level, which on a round Earth curves away below the launch site."""
    tracking_rmse: Annotated[float | None, fixed(units.LENGTH)] = None
    """The RMS distance from the mission."""
    peak_tracking_error: Annotated[float | None, fixed(units.LENGTH)] = None
    """The greatest."""

    def require_no_tracking(self, name: str) -> None:
        if self.tracking_rmse or self.peak_tracking_error:
            raise InputError(
                f"{name}, limits: there is no mission to track.\nAdd one, or remove that limit."
            )
