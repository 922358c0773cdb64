"""What controllers are told, and what the built-in ones share."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import greatest
from polhode.algebra.matrix import Diagonal, Mat3, unskew
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, along_z, dot, inverse_length, shortened
from polhode.control.mission import Wanted
from polhode.control.mixer import Actuation
from polhode.jit import branches, copysign, leaves, rebuild, select, sqrt, value
from polhode.physics.body import Body
from polhode.physics.effector import IDLE, Command, Instant, Numbers, Output
from polhode.physics.rotors import Speeds
from polhode.physics.world import World

_TINY = 1e-30
SINK_SPEED = 0.2  # In m/s, for a vehicle that is not yet down when its landing ends.


@value
class Situation:
    t: float
    dt: float  # The time between updates.
    state: State
    wanted: Wanted
    instant: Callable[[], Instant]  # For all else that can be known.
    resting: bool
    saturated: bool = False  # Whether the last command was more than the rotors could give.
    arriving: tuple[Numbers, ...] = ()  # Earlier inputs, which a delay brings in this period.
    top_speed: float | None = None  # Of the rotors, if a battery sets it.

    @property
    def rotor_speeds(self) -> Speeds:
        speeds: Speeds = self.instant().named()["rotor_speeds"]
        return speeds


@value
class Controller:
    def update(self, now: Situation, memory: Any) -> tuple[Command | Speeds | Actuation, Any]:
        """What to hold until the next update, and what to remember until then."""
        raise NotImplementedError

    @property
    def follows_mission(self) -> bool:
        return True

    @property
    def is_large(self) -> bool:
        """Whether its memory has so many numbers that other steps must not touch them."""
        return False

    @property
    def damps_every_axis(self) -> bool:
        return False

    @property
    def signals(self) -> Collection[str]:
        """What it takes from an instant by name, which flight code must be given."""
        return ()

    def commands(self, memory: Any) -> dict[str, float]:
        """By name, those of its `inputs` that it changes."""
        return {}

    def aim(self, world: World, state: State, memory: Any) -> Wanted | None:
        """Where it wants the vehicle, if it has a path of its own in place of the mission."""
        return None

    def inputs(self, memory: Any) -> Numbers | None:
        """The effectors' inputs that the mixer does not set, if it sets them."""
        return None

    def outputs(self, memory: Any) -> Iterable[Output]:
        return ()

    def watched(self, memory: Any) -> Numbers:
        """The numbers that end a run if they stop being finite."""
        return ()


@value
class Gains:
    kp: Diagonal
    kd: Diagonal
    ki: Diagonal
    max_integral: Vec3


@value
class Tracker(Controller):
    """A controller that points the thrust to correct the position, and turns the body to that."""

    body: Body  # As the controller believes it to be.
    gravity: float
    rotor_drag: tuple[float, float]  # At hover, in 1/s: across body z, and along it.
    position: Gains  # From metres to m/s².
    attitude: Gains  # From radians to N m.
    max_correction: float
    braking: float  # The deceleration that is counted on when approaching from afar.

    def blank_memory(self) -> Any:
        return ()

    def law(self, now: Situation, wanted: Wanted, memory: Any) -> tuple[Command, Any]:
        raise NotImplementedError

    def update(self, now: Situation, memory: Any) -> tuple[Command, Any]:
        """Once a mission has landed, sink until the ground is met and then cut the rotors."""
        wanted = now.wanted
        sunk = along_z(SINK_SPEED * greatest(wanted.landed_for, 0.0))
        flying = self.law(now, replace(wanted, position=wanted.position - sunk), memory)
        parked = (IDLE, rebuild(memory, [0.0] * len(leaves(memory))))
        return select(now.resting & (wanted.landed_for >= 0.0), parked, flying)

    def correction(self, state: State, wanted: Wanted) -> tuple[Vec3, bool]:
        """kp e + kd ė, and whether the vehicle is so far off that the first term is eased."""
        gains = self.position
        linear = Vec3(
            *(
                greatest(self.braking * kd * kd / (kp + _TINY), self.max_correction)
                for kp, kd in zip(gains.kp.entries, gains.kd.entries, strict=True)
            )
        )
        pull, far = _eased(gains.kp @ (wanted.position - state.position), linear)
        return pull + gains.kd @ (wanted.velocity - state.velocity), far

    def push(self, wanted: Wanted, correction: Vec3) -> Vec3:
        """The thrust per unit mass that is wanted: a + g ẑ + d v, and a limited correction."""
        ahead = wanted.acceleration + along_z(self.gravity) + wanted.velocity * self.rotor_drag[0]
        return ahead + shortened(correction, self.max_correction)

    def thrust(self, state: State, wanted: Wanted, push: Vec3) -> float:
        """The part of `push` along the present body z. Rotors cannot pull."""
        across, along = self.rotor_drag
        up = as_matrix(state.attitude).T.z
        return greatest(self.body.mass * dot(push + wanted.velocity * (along - across), up), 0.0)


@branches
def _eased(pull: Vec3, linear: Vec3) -> tuple[Vec3, bool]:
    """Past `linear` it grows as a square root: a speed of approach that can still be braked."""
    if (abs(pull.x) <= linear.x) & (abs(pull.y) <= linear.y) & (abs(pull.z) <= linear.z):
        return pull, False
    eased = (
        select(abs(p) <= most, p, copysign(sqrt(most * abs(2.0 * abs(p) - most)), p))
        for p, most in zip(pull, linear, strict=True)
    )
    return Vec3(*eased), True


@branches
def attitude_error(state: State, axes: Mat3) -> tuple[Vec3, Mat3]:
    """e_R = ½ (R_dᵀR − RᵀR_d)ᵛ, and RᵀR_d. The rows of `axes` are the columns of R_d.

    That has the length sin θ, which would fade again past a quarter turn. There it is kept at one.
    """
    relative = axes @ as_matrix(state.attitude)
    error = unskew(relative)
    if relative.x.x + relative.y.y + relative.z.z < 1.0:
        return error * inverse_length(error), relative.T
    return error, relative.T
