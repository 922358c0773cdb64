"""What acts on a body, and what it is told of the present instant."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from polhode.algebra.elementary import atan2, clip
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, dot, norm
from polhode.jit import select, sqrt, value
from polhode.physics.atmosphere import Air, Atmosphere, air_at
from polhode.physics.body import NO_LOAD, Body, Load
from polhode.physics.mass import Share
from polhode.physics.world import World
from polhode.units import STANDARD_GRAVITY

Numbers = tuple[float, ...]


@value
class Command:
    thrust: float  # Along body z.
    torque: Vec3  # In body axes.

    def __add__(self, other: "Command") -> "Command":
        return Command(self.thrust + other.thrust, self.torque + other.torque)

    def __sub__(self, other: "Command") -> "Command":
        return Command(self.thrust - other.thrust, self.torque - other.torque)

    def __mul__(self, scale: float) -> "Command":
        return Command(self.thrust * scale, self.torque * scale)


IDLE = Command(0.0, ZERO)


class Own(NamedTuple):
    """An effector's own numbers at an instant."""

    states: Numbers
    inputs: Numbers  # As `Effector.held` gave them.


class Output(NamedTuple):
    """A quantity in a run's log. A vector or a tuple is a column for each of its numbers."""

    section: str  # Of the page.
    title: str
    unit: str
    name: str
    value: Any
    joiner: str = "_"

    @property
    def labelled(self) -> dict[str, float]:
        if isinstance(self.value, Vec3 | Quat):
            return dict(zip(self.value.__dataclass_fields__, self.value, strict=True))
        if isinstance(self.value, tuple):
            return {str(number): each for number, each in enumerate(self.value, 1)}
        return {"": self.value}

    @property
    def columns(self) -> dict[str, float]:
        return {self.name + self.joiner * bool(k) + k: x for k, x in self.labelled.items()}


class Traits(NamedTuple):
    """What must be known of an effector before a run."""

    obeys: tuple[str, ...] = ()  # The parts of a command that it takes: "thrust" and "torque".
    lags: str = ""  # The key that makes its answer to commands depend on its states.
    feels_air: bool = False
    twists: bool = False  # Whether it may exert a torque or change the inertia, if not commanded.
    irreversible: str = ""  # What in it rules out a step backwards in time.
    pulses: bool = False  # Whether a long step could pass over something that it does.
    is_unchecked: bool = False  # Users' code may be stiff or NaN, so every step of it is watched.
    reads: Collection[str] = ()  # The flags and times of events that it depends on.
    is_large: bool = False  # Whether it takes many hundreds of operations.
    changes_mass: bool = False
    jumps: bool = False  # Whether its share may jump: see `Effector.caught_up`.


def obeyed(traits: Iterable[Traits]) -> set[str]:
    """The parts of a command that some effector takes."""
    return {part for each in traits for part in each.obeys}


class Jump(NamedTuple):
    """From one set of an effector's states to another, in no time."""

    is_due: bool
    before: Numbers
    after: Numbers


class Range(NamedTuple):
    """What an effector's data cover, of one variable."""

    key: str  # Of the scenario.
    name: str
    unit: str
    low: float
    high: float
    beyond: str = "holds its last value"
    within: str = "its data"

    def excess(self, x: float) -> float:
        return x - clip(x, self.low, self.high)


@value
class Effector:
    """Its fields are its parameters. It overrides only the methods for what it has."""

    SHEDS_MASS = False  # Whether it loses mass, but never more than it added.

    def traits(self) -> Traits:
        return Traits()

    def limits(self) -> Mapping[str, tuple[float, float]]:
        """The least and the greatest of each of its inputs, by name."""
        return {}

    def states(self) -> tuple[str, ...]:
        """The names of its states, but for any last ones that follow from the rest."""
        return ()

    def held(self, inputs: Numbers, t: float) -> Numbers:
        """What it makes of its inputs, through the step whose middle is at `t`."""
        return tuple(clip(x, *ends) for x, ends in zip(inputs, self.limits().values(), strict=True))

    def share(self, now: "Instant", own: Own) -> Share | None:
        """Of the mass. Here `now.body` is still without any."""
        return None

    def act(self, load: Load, now: "Instant", own: Own) -> tuple[Load, Numbers]:
        """The load with its force and torque added, and the rates of its states."""
        return load, ()

    def jump_times(self) -> Iterable[float]:
        """When `held` changes by itself."""
        return ()

    def corner_after(self, t: float) -> float | None:
        """The next time at which its force has a corner or a jump, where that is known."""
        return None

    def caught_up(self, now: "Instant", own: Own) -> Jump | None:
        """Between steps, a jump in its share. The body's momentum is the same on both sides."""
        return None

    def named(self, now: "Instant", own: Own) -> Mapping[str, Any]:
        """What users' functions may take from it, which its states and inputs alone determine."""
        return {}

    def results(self, now: "Instant", own: Own) -> Mapping[str, Any]:
        """What they may take besides, unless they are effectors themselves."""
        return {}

    def outputs(self, now: "Instant", own: Own) -> Iterable[Output]:
        return ()

    def ranges(self) -> Sequence[Range]:
        """A flight that leaves one is reported."""
        return ()

    def excesses(self, now: "Instant") -> Numbers:
        """How far above each of its `ranges` this instant is, or below, or else zero."""
        return ()

    def watched(self, states: Numbers) -> Numbers:
        """Those of its states whose accuracy is in doubt."""
        return ()

    def braking(self, body: Body, state: State) -> float | None:
        """The share of the speed that it takes in a second, where that can be told beforehand."""
        return None


@dataclass(slots=True)
class Instant:
    """One stage of a step. A trace holds each operation once, however many effectors ask for it."""

    t: float
    state: State
    air_velocity: Vec3  # Through the air, in world axes.
    body: Body
    world: World
    atmosphere: Atmosphere
    command: Command
    parts: list[tuple[Effector, Own]]
    event_times: Mapping[str, float]  # NaN until they occur.
    readings: Mapping[str, Any] | Any = None  # Of the sensors, for a controller.
    nearness: Any = None  # To any obstacles, as it was last worked out.
    battery: Any = None  # Its conditions, likewise.

    def named(self) -> dict[str, Any]:
        return {k: x for effector, own in self.parts for k, x in effector.named(self, own).items()}

    def signal(self, name: str) -> Any:
        """Any one thing that a function could take by name."""
        for effector, own in self.parts:
            if name in (named := effector.named(self, own)):
                return named[name]
        if name in AIR_DATA or name in ("t", "load_factor"):
            return getattr(self, name)
        if name in self.event_times:
            return select(self.has_passed(name), 1.0, 0.0)
        each = (effector.results(self, own) for effector, own in self.parts)
        return next(results[name] for results in each if name in results)

    def acted(self) -> tuple[Load, tuple[Numbers, ...]]:
        """The load of all the effectors, and the rates of their states."""
        load, rates = NO_LOAD, []
        for effector, own in self.parts:
            load, own_rates = effector.act(load, self, own)
            rates.append(own_rates)
        return load, tuple(rates)

    def has_passed(self, event: str) -> bool:
        time = self.event_times.get(event, math.nan)
        return time == time

    @property
    def altitude(self) -> float:
        return self.world.altitude(self.state.position)

    @property
    def air(self) -> Air:
        return air_at(self.atmosphere, self.altitude)

    @property
    def density(self) -> float:
        return self.air.density

    @property
    def airspeed(self) -> float:
        return norm(self.air_velocity)

    @property
    def mach(self) -> float:
        return self.airspeed / self.air.speed_of_sound

    @property
    def dynamic_pressure(self) -> float:
        return 0.5 * self.density * dot(self.air_velocity, self.air_velocity)

    @property
    def air_velocity_body(self) -> Vec3:
        return rotate(self.state.attitude.conjugate(), self.air_velocity)

    @property
    def angle_of_attack(self) -> float:
        """Positive when the air comes from below the nose, which is body x."""
        forward, _, up = self.air_velocity_body
        return atan2(0.0 - up, forward)

    @property
    def sideslip(self) -> float:
        """Positive when the air comes from the right."""
        forward, left, up = self.air_velocity_body
        return atan2(0.0 - left, sqrt(forward * forward + up * up))

    @property
    def load_factor(self) -> float:
        """The specific force upwards through the body, in units of the site's gravity."""
        felt = self.acted()[0].per_mass_world + self.world.support(self.state)
        gravity = select(self.world.gravity > 0.0, self.world.gravity, STANDARD_GRAVITY)
        return rotate(self.state.attitude.conjugate(), felt).z / gravity


# The properties of an instant that users may ask for by name, with their units.
AIR_DATA = {
    "altitude": "m", "density": "kg/m³", "airspeed": "m/s", "mach": "", "dynamic_pressure": "Pa",
    "air_velocity_body": "m/s", "angle_of_attack": "rad", "sideslip": "rad",
}  # fmt: skip
