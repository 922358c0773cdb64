"""What `prepare` is told of steady flight, once that has been solved for without it."""

from collections.abc import Iterable, Mapping
from typing import Any

from polhode.algebra.state import State
from polhode.control.autopilot.gains import Response
from polhode.jit import value
from polhode.logs.legend import TRIM
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own

# Of the outputs at a trim, those that are kept.
READINGS = ("altitude", "airspeed", "mach", "dynamic_pressure", "angle_of_attack")
OF_AN_AIRCRAFT = ("equivalent_airspeed", "roll", "pitch", "heading", "course", "climb_rate")


def reading_names(is_aircraft: bool) -> tuple[str, ...]:
    return READINGS + OF_AN_AIRCRAFT * is_aircraft


@value
class Trimmed:
    state: State
    states: Numbers  # Those of the effectors' that have names.
    command: Numbers
    inputs: Numbers  # Of the effectors.
    readings: Numbers
    failed: float  # 1 if it is only the nearest that there is to a trim.

    def reading(self, name: str) -> float:
        return self.readings[reading_names(True).index(name)]


@value
class Steady:
    start: Trimmed | None = None
    cruise: Trimmed | None = None  # That an autopilot works about.
    response: Response | None = None  # Of the aircraft there.
    airspeed: Any = None  # At the start, for an autopilot.


@value
class TrimPoint(Effector):
    """It exerts nothing, and lets controllers take the start's `trim_elevator` and the like."""

    names: tuple[str, ...]
    values: Numbers
    failed: float

    def results(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {f"trim_{name}": x for name, x in zip(self.names, self.values, strict=True)}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        yield Output(TRIM, "Out of trim", "", "out_of_trim", self.failed)
