"""The thirteen numbers that describe a rigid body's motion."""

from polhode.algebra.quaternion import Quat, unit
from polhode.algebra.vector import Vec3
from polhode.jit import value


@value
class State:
    """The state of one body, or its derivative in time. Integrators treat it as a vector.

    Attributes:
        position: In metres east, north and up.
        velocity: In m/s and world axes.
        attitude: Takes body vectors to the world.
        angular_velocity: In rad/s and body axes.
    """

    position: Vec3
    velocity: Vec3
    attitude: Quat
    angular_velocity: Vec3

    def __add__(self, other: "State") -> "State":
        return State(
            self.position + other.position,
            self.velocity + other.velocity,
            self.attitude + other.attitude,
            self.angular_velocity + other.angular_velocity,
        )

    def __mul__(self, scale: float) -> "State":
        return State(
            self.position * scale,
            self.velocity * scale,
            self.attitude * scale,
            self.angular_velocity * scale,
        )

    __rmul__ = __mul__

    def renormalized(self) -> "State":
        return State(self.position, self.velocity, unit(self.attitude), self.angular_velocity)
