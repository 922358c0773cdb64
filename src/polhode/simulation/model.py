"""The values that describe a run: all that stays the same, and all that changes.

A part that a scenario lacks is None, which is settled while tracing and costs nothing.
"""

from typing import Any

from polhode.algebra.noise import Noise
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3
from polhode.control.mission import Mission, Wanted
from polhode.control.mixer import Actuation, Mixer
from polhode.control.tracking import Controller
from polhode.integrators.system import Integrator
from polhode.jit import Table, value
from polhode.physics.ground import Ground
from polhode.physics.rotors import Command, Speeds
from polhode.physics.sensors import Imu, Receiver
from polhode.physics.vehicles import Vehicle
from polhode.physics.wind import Gusts, Lags
from polhode.physics.world import FlatWorld
from polhode.simulation.rates import Every
from polhode.simulation.user_kernels import UserModel

GUSTS, IMU_NOISE, IMU_WALK, FIXES = range(4)  # The streams of `Noise`.


@value
class Pilot:
    """What gives the commands: an `order` that is held, or else the `controller`."""

    every: Every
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
    forces: UserModel | None
    pilot: Pilot
    world: FlatWorld
    ground: Ground | None
    wind: Vec3 | None
    gusts: tuple[Every, Gusts] | None
    imu: tuple[Every, Imu] | None
    fixes: tuple[Every, Receiver] | None
    noise: Noise | None


@value
class Motion:
    """All that is integrated."""

    state: State
    rotors: Speeds  # Of rotors that lag.
    own: tuple[float, ...]  # The state of the user's model.

    def __add__(self, other: "Motion") -> "Motion":
        rotors = tuple([a + b for a, b in zip(self.rotors, other.rotors, strict=True)])
        own = tuple([a + b for a, b in zip(self.own, other.own, strict=True)])
        return Motion(self.state + other.state, rotors, own)

    def __mul__(self, scale: float) -> "Motion":
        rotors, own = (tuple([x * scale for x in each]) for each in (self.rotors, self.own))
        return Motion(self.state * scale, rotors, own)

    def with_state(self, state: State) -> "Motion":
        return Motion(state, self.rotors, self.own)


@value
class Score:
    """Sums over the controller's updates."""

    updates: float
    squared_error: float


@value
class Flight:
    motion: Motion
    contact: float | Any  # With the ground, if there is any.
    actuation: Actuation | Any  # A controller's last command.
    memory: Any  # And its own state.
    score: Score | Any
    gusts: Lags | Any
    biases: tuple[Vec3, ...]
    steps: float  # How many the run took before it diverged or crashed, or so far.
