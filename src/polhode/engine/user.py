"""Users' functions as kernel values: what they are offered, and an event and a controller."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from polhode.algebra.vector import ZERO
from polhode.control.tracker import Controller, Situation
from polhode.engine.events import Event
from polhode.jit import leaves, select, value
from polhode.logs.legend import OWN_STATES
from polhode.physics.body import Body
from polhode.physics.effector import AIR_DATA, Command, Instant, Numbers, Output


class Names(Protocol):
    """From flat numbers to named values."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def __call__(self, numbers: Iterable[float]) -> dict[str, Any]: ...


NUMBER = "value"  # The key of the result of a function that returns a bare number.


class Offer(dict[str, Any]):
    """What a function may take, by name. Air data and events are worked out on request."""

    def __init__(self, now: Instant, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.now = now

    def __missing__(self, name: str) -> Any:
        times = self.now.event_times
        if name in AIR_DATA:
            return getattr(self.now, name)
        if name in times:
            return select(self.now.has_passed(name), 1.0, 0.0)
        return times[name.removesuffix("_time")]

    def including(self, entries: Mapping[str, Any]) -> "Offer":
        return Offer(self.now, {**self, **entries})


def vehicle_offer(body: Body, gravity: float) -> dict[str, Any]:
    return {"mass": body.mass, "inertia": body.inertia.tensor, "gravity": gravity}


def effector_offer(now: Instant) -> Offer:
    usual = {name: getattr(now, name) for name in ("t", "state", "air_velocity", "command")}
    usual |= {"rotor_speeds": (), **vehicle_offer(now.body, now.world.gravity)}
    return Offer(now, usual | now.named())


def _results(now: Instant) -> dict[str, Any]:
    return {k: x for effector, own in now.parts for k, x in effector.results(now, own).items()}


def observer_offer(now: Instant) -> Offer:
    """For an event or a metric."""
    return effector_offer(now).including(_results(now))


@value
class UserFunction:
    code: Any  # Takes an `Offer`, and gives a dict.
    parameter_names: Names
    parameters: Numbers

    def completed(self, offer: Offer) -> Offer:
        return offer.including(self.parameter_names(self.parameters))

    def number(self, offer: Offer) -> float:
        found: float = self.code(self.completed(offer))[NUMBER]
        return found


@value
class UserEvent(Event):
    function: UserFunction

    IS_GENERAL = True

    @property
    def reads(self) -> Collection[str]:
        return tuple(self.function.code.reads)

    def measure(self, now: Instant) -> float:
        return self.function.number(observer_offer(now))


@value
class UserController(Controller):
    """Its memory is its states, and then the inputs that it has last set."""

    function: UserFunction
    state_names: Names
    input_names: tuple[str, ...]
    mixer_names: tuple[str, ...]  # Of the inputs that it may set in the mixer's place.
    body: Body  # As it believes it to be.
    gravity: float
    reading_names: tuple[str, ...] = ()  # Of the sensors' readings that it takes.

    def offer(self, now: Situation, memory: Numbers) -> Offer:
        instant = now.instant()
        usual = {name: getattr(now, name) for name in ("t", "dt", "state", "wanted")}
        usual |= {"rotor_speeds": (), **vehicle_offer(self.body, self.gravity)}
        entries = usual | instant.named() | _results(instant) | self.state_names(memory)
        return Offer(instant, entries | {k: instant.readings[k] for k in self.reading_names})

    def update(self, now: Situation, memory: Numbers) -> tuple[Command | Numbers, Any]:
        """Its kind of order may differ from one way to another, so the caller joins them."""
        result = self.function.code(self.function.completed(self.offer(now, memory)))
        order = (
            result.get("rotor_speeds")
            or tuple(result[name] for name in self.mixer_names if name in result)
            or Command(result.get("thrust", 0.0), result.get("torque", ZERO))
        )
        kept = self.state_names(memory) | dict(
            zip(self.input_names, self.inputs(memory), strict=True)
        )
        return order, tuple(leaves(tuple(result.get(name, old) for name, old in kept.items())))

    @property
    def follows_mission(self) -> bool:
        return "wanted" in self.function.code.arguments

    def commands(self, memory: Numbers) -> dict[str, float]:
        each = zip(self.input_names, self.inputs(memory), strict=True)
        return {name: x for name, x in each if name in self.function.code.returns}

    def inputs(self, memory: Numbers) -> Numbers:
        return memory[len(memory) - len(self.input_names) :]

    def outputs(self, memory: Numbers) -> Iterable[Output]:
        return state_outputs("control", self.state_names(memory))

    def watched(self, memory: Numbers) -> Numbers:
        return memory


def state_outputs(owner: str, states: Mapping[str, Any]) -> list[Output]:
    return [Output(OWN_STATES, f"{owner}: {k}", "", f"{owner}_{k}", x) for k, x in states.items()]
