"""Newton's and Euler's equations, which every vehicle obeys."""

import numpy as np

from polhode.algebra import quaternion
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, cross, norm
from polhode.jit import leaves, value
from polhode.jit.elementwise import Array
from polhode.physics.world import World, rate_against_world


@value
class Inertia:
    """About the centre of mass, in body axes."""

    tensor: Mat3 | Diagonal
    inverse: Mat3 | Diagonal

    def as_array(self) -> Array:
        """(3, 3), after an axis of runs if they differ."""
        columns = tuple(self.tensor @ Vec3(*axis) for axis in np.eye(3))
        numbers = np.stack(np.broadcast_arrays(*leaves(columns)), axis=-1)
        return numbers.reshape(*numbers.shape[:-1], 3, 3)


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


def motion(body: Body, world: World, state: State, air: Vec3, load: Load) -> State:
    """The state's derivative. `air` is the velocity through the air, in world axes."""
    rate = state.angular_velocity
    acceleration = load.push_world - world.support(state)
    if body.drag is not None:
        acceleration -= air * (body.drag * body.inverse_mass * norm(air))
    return State(
        state.velocity,
        acceleration,
        quaternion.derivative(state.attitude, rate_against_world(world, state)),
        angular_acceleration(body.inertia, rate, load.torque),
    )
