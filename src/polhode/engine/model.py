"""The values that describe a run: all that stays the same, and all that changes.

A part that a scenario lacks is None, which is settled while tracing and costs nothing.
"""

from typing import Any

from polhode.algebra.elementary import greatest
from polhode.algebra.interpolation import Polyline
from polhode.algebra.noise import Noise
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, dot
from polhode.control.mission import Mission, Wanted
from polhode.control.mixer import Actuation, Mixer
from polhode.control.tracking import Controller
from polhode.engine.events import Event, Occurrence
from polhode.engine.monitor import StepMonitor
from polhode.engine.motion import Motion
from polhode.engine.rates import Every
from polhode.engine.user import UserModel
from polhode.integrators.system import Integrator
from polhode.jit import Table, leaves, rebuild, value
from polhode.physics.aerodynamics import Aerodynamics
from polhode.physics.ground import CRASHED, Ground, Pad
from polhode.physics.rotors import Command, Speeds
from polhode.physics.sensors import Imu, Receiver
from polhode.physics.vehicles import Vehicle
from polhode.physics.wind import Gusts, Lags
from polhode.physics.world import Earth, World

GUSTS, IMU_NOISE, IMU_WALK, FIXES = range(4)  # The streams of `Noise`.


@value
class Pilot:
    """What gives the commands: an `order` that is held, or else the `controller`."""

    every: Every
    changes: Every | None  # When the command may change.
    order: Command | Speeds | None
    controller: Controller | None
    mixer: Mixer | None
    mission: Mission | None
    timetable: Table[Wanted] | None = None  # The mission at each update, where that saves time.


@value
class Model:
    integrator: Integrator
    step: float
    vehicle: Vehicle
    aerodynamics: Aerodynamics | None
    forces: UserModel | None
    pilot: Pilot
    world: World
    ground: Ground | None
    pad: Pad | None
    events: tuple[Event, ...]
    wind: Vec3 | Polyline[Vec3] | None  # In local axes, perhaps against altitude.
    gusts: tuple[Every, Gusts] | None
    imu: tuple[Every, Imu] | None
    fixes: tuple[Every, Receiver] | None
    noise: Noise | None
    alarms: tuple[float, ...] = ()  # A monitor's. With no monitor, a run that sets one off is NaN.


@value
class Score:
    """Sums over the controller's updates."""

    updates: float
    squared_error: float
    worst: float  # The greatest of those squares.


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
class Flight:
    motion: Motion
    carried: Any  # By the integrator.
    status: float | Any  # If there is ground, or an event.
    occurred: tuple[Occurrence, ...]
    actuation: Actuation | Any  # A controller's last command.
    memory: Any  # And its own state.
    score: Score | Any
    peaks: Peaks | Any  # Only in a study.
    gusts: Lags | Any
    biases: tuple[Vec3, ...]
    reading: tuple[Vec3, ...]  # The last of an IMU that is read between its samples.
    steps: float  # How many the run took before it diverged or ended, or so far.
    monitor: StepMonitor | Any = None  # Of a fixed step's accuracy.

    @property
    def has_ended(self) -> Any:
        return False if self.status is None else self.status >= CRASHED
