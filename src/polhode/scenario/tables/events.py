"""[[events]]: one table a kind of event."""

import re
from typing import Annotated, Any

from polhode import units
from polhode.engine import events
from polhode.formats.toml_tables import Reader, Refusal, Table, default
from polhode.formats.toml_values import flag, one_of
from polhode.scenario.quantities import number

MAX_EVENTS = 16
_DIRECTIONS = {"up": 1.0, "down": -1.0, "either": 0.0}


def _name(given: Any) -> str:
    if not isinstance(given, str) or not re.fullmatch(r"[A-Za-z]\w{0,63}", given, re.ASCII):
        raise Refusal("it must be a word of letters, digits and underscores.\nRename it.")
    return given


class Event(Table):
    name: Annotated[str | None, Reader(_name, "text")] = None
    """By default its type."""
    stop: Annotated[bool, flag()] = False
    """Whether it ends the run."""

    @property
    def label(self) -> str:
        return self.name or type(self).__name__.lower()

    def build(self, elevation: Any) -> events.Event:
        raise NotImplementedError


class Apogee(Event):
    """The climb turns into a descent."""

    def build(self, elevation: Any) -> events.Event:
        return events.Event(self.label, None, -1.0, float(self.stop))


class Altitude(Event):
    altitude: Annotated[Any, number(units.LENGTH)]
    """Above sea level."""
    direction: Annotated[str, one_of(*_DIRECTIONS)] = "either"
    """Which way it must be crossed."""

    def build(self, elevation: Any) -> events.Event:
        return events.Event(
            self.label, self.altitude, _DIRECTIONS[self.direction], float(self.stop)
        )


class Impact(Event):
    stop: Annotated[bool, flag()] = True
    """Whether it ends the run."""
    height: Annotated[Any, number(units.LENGTH)] = default(0)
    """Of the surface that is hit, above the launch site's altitude."""

    def build(self, elevation: Any) -> events.Event:
        return events.Event(self.label, elevation + self.height, -1.0, float(self.stop))


EVENTS: dict[str, type[Event]] = {"apogee": Apogee, "altitude": Altitude, "impact": Impact}
