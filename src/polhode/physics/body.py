"""Newton's and Euler's equations, which every vehicle obeys."""

from polhode.algebra import quaternion
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, cross, norm
from polhode.jit import value
from polhode.physics.world import FlatWorld


@value
class Inertia:
    """About the centre of mass, in body axes."""

    tensor: Mat3 | Diagonal
    inverse: Mat3 | Diagonal


@value
class Body:
    mass: float
    inertia: Inertia
    drag: float | None  # c_d in the force −c_d |v| v, in kg/m.

    @property
    def inverse_mass(self) -> float:
        return 1.0 / self.mass


@value
class Load:
    """What acts on a body besides gravity and drag."""

    push_world: Vec3  # Force per unit mass.
    torque: Vec3  # In body axes.


def angular_acceleration(inertia: Inertia, rate: Vec3, torque: Vec3) -> Vec3:
    """Euler's equation in body axes: I⁻¹(τ − ω × Iω)."""
    return inertia.inverse @ (torque - cross(rate, inertia.tensor @ rate))


def motion(body: Body, world: FlatWorld, state: State, air: Vec3, load: Load) -> State:
    """The state's derivative. `air` is the velocity through the air, in world axes."""
    rate = state.angular_velocity
    acceleration = load.push_world - world.support()
    if body.drag is not None:
        acceleration -= air * (body.drag * body.inverse_mass * norm(air))
    return State(
        state.velocity,
        acceleration,
        quaternion.derivative(state.attitude, rate),
        angular_acceleration(body.inertia, rate, load.torque),
    )
