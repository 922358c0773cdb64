"""The values that describe a run: all that stays the same, and all that changes.

A part that a scenario lacks is None, which is settled while tracing and costs nothing.
"""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from polhode.algebra.elementary import greatest
from polhode.algebra.interpolation import Polyline
from polhode.algebra.noise import Noise
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, dot
from polhode.control.mixer import Actuation
from polhode.engine.delay import Issued
from polhode.engine.events import Event, Occurrence
from polhode.engine.monitor import StepMonitor
from polhode.engine.motion import Motion
from polhode.engine.rates import Every
from polhode.integrators.system import Integrator
from polhode.jit import Exact, leaves, rebuild, sqrt, value
from polhode.physics.atmosphere import Atmosphere
from polhode.physics.battery import Conditions
from polhode.physics.body import Body
from polhode.physics.camera import Camera
from polhode.physics.effector import Effector, Numbers, Output, Range, Traits
from polhode.physics.ground import CRASHED, Ground, Pad
from polhode.physics.obstacles import Nearness
from polhode.physics.world import Earth, World

if TYPE_CHECKING:
    from polhode.engine.estimator import Estimate, Estimator
    from polhode.engine.metrics import Metrics
    from polhode.engine.pilot import Pilot
    from polhode.engine.proximity import Proximity
    from polhode.engine.sensors import BarometerSampler, Channel, FixSampler, ImuSampler
    from polhode.engine.turbulence import Turbulence


class Stage(NamedTuple):
    """A task's update, or one of its parts that has a rate of its own."""

    every: Every | None
    update: Callable[["Model", "Flight"], "Flight"]
    is_large: bool = (
        False  # Whether it changes so many numbers that other steps must not touch them.
    )


@value
class Task:
    """What runs between steps, at its own rate. Its state is a field of `Flight`."""

    every: Every | Any  # None for every step.

    @property
    def stages(self) -> list[Stage]:
        return [Stage(self.every, self.update)]

    def is_idle(self, flight: "Flight") -> bool:
        """Whether it has nothing to do in this scenario."""
        return False

    @property
    def changes(self) -> Every | None:
        """When what it holds for the effectors may change."""
        return None

    def update(self, model: "Model", flight: "Flight") -> "Flight":
        raise NotImplementedError

    def begin(self, model: "Model", flight: "Flight") -> "Flight":
        return self.update(model, flight)

    def outputs(self, model: "Model", flight: "Flight", extra_time: float) -> Iterable[Output]:
        return ()


@value
class Model:
    integrator: Integrator
    step: float
    body: Body
    effectors: tuple[Effector, ...]
    world: World
    atmosphere: Atmosphere
    wind: Vec3 | Polyline[Vec3] | None  # In local axes, perhaps against altitude.
    ground: Ground | None
    pad: Pad | None
    events: tuple[Event, ...]
    flags: tuple[str, ...]  # The events that take effect within the step in which they occur.
    gusts: "Turbulence | None"
    pilot: "Pilot"
    balance: Task | None  # Keeps the momentum when a share of the mass jumps.
    imu: "ImuSampler | None"
    fixes: "FixSampler | None"
    barometer: "BarometerSampler | None"
    estimator: "Estimator | None"
    metrics: "Metrics | None"
    noise: Noise | None
    alarms: tuple[float, ...] = ()  # A monitor's. With no monitor, a run that sets one off is NaN.
    whole_step: Every | None = None  # If the scenario's own step is cut, for the same noise.
    supply: Task | None = None  # Of a battery.
    proximity: "Proximity | None" = None
    camera: Camera | None = None

    @property
    def sensing(self) -> list[Task]:
        """The tasks that come before the controller, and tell it what they find."""
        imu, estimator = (
            x if x and not x.FOLLOWS_PILOT else None for x in (self.imu, self.estimator)
        )
        return [task for task in (imu, self.barometer, self.fixes, estimator) if task]

    @property
    def tasks(self) -> list[Task]:
        """In the order in which they run. An IMU that is only logged follows the controller."""
        imu, estimator = (x if x and x.FOLLOWS_PILOT else None for x in (self.imu, self.estimator))
        first = self.gusts, self.supply, self.proximity, *self.sensing
        each = *first, self.pilot, estimator, self.balance, imu, self.metrics
        return [task for task in each if task]

    @property
    def reading_names(self) -> tuple[str, ...]:
        """Of the sensors' readings that are taken in flight."""
        return reading_names(self.pilot.controller, self.estimator)

    @property
    def traits(self) -> list[Traits]:
        return [effector.traits() for effector in self.effectors]

    @property
    def ranges(self) -> list[Range]:
        return [each for effector in self.effectors for each in effector.ranges()]

    def watched(self, motion: Motion) -> Numbers:
        pairs = zip(self.effectors, motion.own, strict=True)
        return tuple([x for effector, states in pairs for x in effector.watched(states)])

    def channels(self, motion: Motion) -> tuple[Numbers, ...]:
        """What a `StepMonitor` looks at."""
        state, own = motion.state, self.watched(motion)
        return (tuple(state.velocity), tuple(state.angular_velocity), own)[: 3 if own else 2]


def reading_names(*readers: Any) -> tuple[str, ...]:
    return tuple(name for each in readers for name in getattr(each, "reading_names", ()))


@value
class Score:
    """Sums over the controller's updates."""

    updates: int
    squared_error: float
    worst: float  # The greatest of those squares.

    @property
    def rms(self) -> float:
        return sqrt(self.squared_error / greatest(self.updates, 1))


@value
class Peaks:
    """The greatest so far, in forms that are cheap to keep."""

    tilt: float  # sin² of half of it.
    speed: float  # Squared.
    height: float
    altitude: float | Any  # On a round Earth.

    @staticmethod
    def at(world: World, state: State, earlier: State) -> "Peaks":
        """The altitude is that of a step earlier, where the air has often needed it already."""
        q, v = state.attitude, state.velocity
        altitude = world.altitude(earlier.position) if isinstance(world, Earth) else None
        return Peaks(q.x * q.x + q.y * q.y, dot(v, v), state.position.z, altitude)

    def raised(self, other: "Peaks") -> "Peaks":
        return rebuild(self, map(greatest, leaves(self), leaves(other)))


@value
class Weighing:
    """The extremes of a mass that changes, until the run diverges."""

    least_left: float = math.inf  # Of the mass or a moment of inertia, against the body's own.
    least_added: float = math.inf
    most_added: float = -math.inf

    @property
    def is_massless(self) -> Any:
        """The cause, if the run diverged: the motion blows up a little before zero is reached."""
        return self.least_left < 0.02


@value
class Jolt:
    """What touching down has done at once, since the IMU's last sample."""

    velocity: Vec3  # In world axes.
    turn: Vec3  # In body axes.


@value
class Flight:
    """A pickled `Simulation` holds these numbers in this order."""

    motion: Motion
    carried: Exact  # By the integrator.
    status: float | Any  # If there is ground, or an event.
    weighing: Weighing | Any  # If the mass can change.
    occurred: tuple[Occurrence, ...]
    measures: tuple[float | Any, ...]  # The last of each event whose measure may jump.
    actuation: Actuation | Any  # A controller's last command.
    memory: Any  # And its own state.
    pending: tuple[Issued, ...]  # Its earlier commands, the latest first, if they are delayed.
    score: Score | Any
    peaks: Peaks | Any  # Only in a study.
    gusts: Any
    biases: tuple[Vec3, ...]
    reading: tuple[Vec3, ...]  # The last of an IMU that is read between its samples.
    tallies: Numbers  # Of the metrics.
    steps: int  # How many the run took before it diverged or ended, or so far.
    jolt: Jolt | Any = None  # If the IMU is read in flight, and there is a surface to land on.
    fixes: "Channel | Any" = None
    barometer: "Channel | Any" = None
    estimate: "Estimate | Any" = None
    excesses: Numbers = ()  # The furthest so far outside each of the effectors' ranges.
    battery: Conditions | Any = None
    nearness: Nearness | Any = None  # To any obstacles.
    least_clearance: float | Any = None
    detour: Exact = None  # Around them.
    monitor: StepMonitor | Any = None  # Of a fixed step's accuracy.

    @property
    def has_ended(self) -> Any:
        return False if self.status is None else self.status >= CRASHED

    @property
    def top_speed(self) -> float | None:
        """Of the rotors, if a battery sets it."""
        return self.battery.top_speed if self.battery else None
