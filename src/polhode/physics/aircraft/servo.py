"""A named input that follows its command with a lag, within limits of travel and rate."""

from collections.abc import Iterable, Mapping
from typing import Any

from polhode.algebra.elementary import clip
from polhode.jit import value
from polhode.logs.legend import CONTROLS
from polhode.physics.body import Load
from polhode.physics.effector import Effector, Instant, Numbers, Output, Own, Traits

# Trim and the autopilot move the first two kinds, and leave the third, such as a flap, where it is.
SURFACE, THROTTLE, SETTING = "surface", "throttle", "setting"


@value
class Servo(Effector):
    name: str
    role: str
    low: float
    high: float
    time_constant: float | None
    max_rate: float | None

    @property
    def lag(self) -> float:
        return 0.0 if self.time_constant is None else self.time_constant

    def traits(self) -> Traits:
        return Traits(irreversible=f"the lag of the {self.name}" * bool(self.states()))

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {self.name: (self.low, self.high)}

    def states(self) -> tuple[str, ...]:
        return () if self.time_constant is None else (f"{self.name}_position",)

    def act(self, load: Load, now: Instant, own: Own) -> tuple[Load, Numbers]:
        if self.time_constant is None:
            return load, ()
        rate = (own.inputs[0] - own.states[0]) * (1.0 / self.time_constant)
        return load, (rate if self.max_rate is None else clip(rate, -self.max_rate, self.max_rate),)

    def named(self, now: Instant, own: Own) -> Mapping[str, Any]:
        return {self.name: (own.states or own.inputs)[0]}

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        unit = "" if self.role == THROTTLE else "rad"
        title = self.name.replace("_", " ").capitalize()
        yield Output(CONTROLS, title, unit, self.name, (own.states or own.inputs)[0])
        if own.states:
            yield Output(CONTROLS, f"{title} command", unit, f"{self.name}_command", own.inputs[0])
