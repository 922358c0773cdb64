"""Positions along a rocket's axis."""

from typing import Any, NamedTuple

from polhode.physics.rocket.motor import Place
from polhode.scenario.quantities import is_zero


class Axis(NamedTuple):
    """A station is a distance aft of the nose's tip, and a position is as the builders give it."""

    tip: Any  # Its position.
    forward: float  # 1 if positions grow towards the nose, or else −1.
    origin: Any  # The position of the body's origin.

    def station(self, position: Any) -> Any:
        return (self.tip - position) * self.forward

    def in_body(self, station: Any, offset: tuple[Any, ...] = (0.0, 0.0)) -> Place:
        return Place(self.station(self.origin) - station, None if is_zero(offset) else offset)


def listed(key: str, given: Any) -> dict[str, Any]:
    """By their keys, the tables of a key that takes one or a list."""
    if isinstance(given, tuple):
        return {f"{key}[{index}]": each for index, each in enumerate(given)}
    return {key: given} if given else {}
