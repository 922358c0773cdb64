"""[[events]]: one table a kind of event."""

from typing import Annotated, Any

from polhode import units
from polhode.engine import events
from polhode.engine.user import UserEvent
from polhode.formats.toml_tables import TomlTable, default
from polhode.formats.toml_values import flag, one_of
from polhode.scenario.quantities import number
from polhode.scenario.tables.model import Code
from polhode.scenario.user.binder import Binder, Scope
from polhode.scenario.user.readers import WORD

MAX_EVENTS = 16
_DIRECTIONS = {"up": 1.0, "down": -1.0, "either": 0.0}


class Event(TomlTable):
    name: Annotated[str | None, WORD] = None
    """By default its type, or its function's name. Functions read its flag by this name."""
    stop: Annotated[bool, flag()] = False
    """Whether it ends the run."""

    @property
    def label(self) -> str:
        return self.name or type(self).__name__.lower()

    def build(self, key: str, elevation: Any, binder: Binder, scope: Scope) -> events.Event:
        raise NotImplementedError


class Apogee(Event):
    """The climb turns into a descent."""

    def build(self, key: str, elevation: Any, binder: Binder, scope: Scope) -> events.Event:
        return events.Apogee(self.label, -1.0, float(self.stop))


class Altitude(Event):
    altitude: Annotated[Any, number(units.LENGTH)]
    """Above sea level."""
    direction: Annotated[str, one_of(*_DIRECTIONS)] = "either"
    """Which way it must be crossed."""

    def build(self, key: str, elevation: Any, binder: Binder, scope: Scope) -> events.Event:
        direction = _DIRECTIONS[self.direction]
        return events.Crossing(self.label, direction, float(self.stop), self.altitude)


class Impact(Event):
    stop: Annotated[bool, flag()] = True
    """Whether it ends the run."""
    height: Annotated[Any, number(units.LENGTH)] = default(0)
    """The height of the surface that is hit, above the launch site's altitude."""

    def build(self, key: str, elevation: Any, binder: Binder, scope: Scope) -> events.Event:
        return events.Crossing(self.label, -1.0, float(self.stop), elevation + self.height)


class Zero(Code, Event):
    """The number that a function of your own returns passes through zero."""

    direction: Annotated[str, one_of(*_DIRECTIONS)] = "either"
    """Which way it must pass."""

    @property
    def label(self) -> str:
        name = getattr(self.function, "__name__", "")
        return self.name or (name if name.isidentifier() else "function")

    def build(self, key: str, elevation: Any, binder: Binder, scope: Scope) -> events.Event:
        function = binder.of_a_number(key, self, scope)
        return UserEvent(self.label, _DIRECTIONS[self.direction], float(self.stop), function)


EVENTS: dict[str, type[Event]] = {
    "apogee": Apogee,
    "altitude": Altitude,
    "impact": Impact,
    "function": Zero,
}
