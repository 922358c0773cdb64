"""Newton's and Euler's equations.

The state is that of the body's origin: a point fixed in it, which is its centre of mass until an
effector adds mass elsewhere.
"""

from typing import Any

from polhode.algebra import quaternion
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, cross
from polhode.jit import value
from polhode.physics.world import World, rate_against_world


@value
class Inertia:
    """About the centre of mass, in body axes."""

    tensor: Mat3 | Diagonal
    inverse: Mat3 | Diagonal

    @staticmethod
    def of(tensor: Mat3 | Diagonal) -> "Inertia":
        return Inertia(tensor, tensor.inverse())


@value
class Body:
    mass: float
    inertia: Inertia
    centre: Vec3 | None = None  # Of mass, in body axes, unless it is the origin.

    @property
    def inverse_mass(self) -> float:
        return 1.0 / self.mass

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """In the first release's pickles of an environment, it has a drag and no centre."""
        for name in self.__dataclass_fields__:
            setattr(self, name, state[1].get(name))


@value
class Load:
    """The sum of the forces on a body, and of their moments about its origin."""

    per_mass_world: Vec3
    torque: Vec3

    def plus(self, per_mass_world: Vec3 | None = None, torque: Vec3 | None = None) -> "Load":
        return Load(_sum(self.per_mass_world, per_mass_world), _sum(self.torque, torque))


NO_LOAD = Load(ZERO, ZERO)


def _sum(a: Vec3, b: Vec3 | None) -> Vec3:
    return a if b is None else b if a is ZERO else a + b


def angular_acceleration(inertia: Inertia, rate: Vec3, torque: Vec3) -> Vec3:
    """Euler's equation in body axes: I⁻¹(τ − ω × Iω)."""
    return inertia.inverse @ (torque - cross(rate, inertia.tensor @ rate))


def motion(body: Body, world: World, state: State, load: Load) -> State:
    """The state's derivative.

    With the centre of mass at c, the moment about it is τ − c × F, and the origin's acceleration
    is F / m − ω̇ × c − ω × (ω × c).
    """
    q, rate, c = state.attitude, state.angular_velocity, body.centre
    acceleration, torque = load.per_mass_world, load.torque
    if c is not None:
        torque -= cross(c, rotate(q.conjugate(), acceleration)) * body.mass
    rate_change = angular_acceleration(body.inertia, rate, torque)
    if c is not None:
        acceleration -= rotate(q, cross(rate_change, c) + cross(rate, cross(rate, c)))
    turning = quaternion.derivative(q, rate_against_world(world, state))
    return State(state.velocity, acceleration, turning, rate_change)
