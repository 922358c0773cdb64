"""Positions along a rocket's axis."""

from typing import Any, NamedTuple

from polhode.physics.rocket.motor import Place
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import is_zero


class Axis(NamedTuple):
    """A station is a distance aft of the nose's tip, and a position is as the builders give it."""

    tip: Any  # Its position.
    forward: float  # 1 if positions grow towards the nose, or else −1.
    origin: Any  # The position of the body's origin.
    length: Any  # Of the whole rocket.

    def station(self, position: Any) -> Any:
        return (self.tip - position) * self.forward

    def require_along(self, key: str, station: Any, checks: Checks, room: Any = None) -> None:
        """That a station is between these two. By default it may be a little behind the tail."""
        front, rear = room or (0.0, 1.25 * self.length)
        message = (
            "it is {:.4g} m behind the nose's tip{run}, where it must be from {:.4g} to {:.4g} m.\n"
            "Check its unit, and measured_from."
        )
        checks.refuse(key, (station < front) | (station > rear), message, station, front, rear)

    def require_smaller(self, key: str, size: Any, checks: Checks) -> None:
        message = (
            'it is {:.4g} m{run}, more than the rocket is long.\nGive its unit, as in "120 mm".'
        )
        checks.refuse(key, size > self.length, message, size)

    def in_body(self, station: Any, offset: tuple[Any, ...] = (0.0, 0.0)) -> Place:
        return Place(self.station(self.origin) - station, None if is_zero(offset) else offset)
