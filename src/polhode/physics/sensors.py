"""What sensors on a body read."""

from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, clipped, cross
from polhode.jit import value


@value
class Triad:
    """The errors of a sensor with three axes. Both sigmas are those of one sample."""

    noise: Diagonal | None
    walk: Diagonal | None
    limit: Vec3 | None

    def read(self, truth: Vec3, bias: Vec3, normal: Vec3) -> Vec3:
        reading = truth + bias if self.noise is None else truth + bias + self.noise @ normal
        return reading if self.limit is None else clipped(reading, self.limit)

    def walked(self, bias: Vec3, normal: Vec3) -> Vec3:
        return bias if self.walk is None else bias + self.walk @ normal


@value
class Imu:
    to_sensor: Mat3  # From body axes.
    lever_arm: Vec3  # In body axes.
    triads: tuple[Triad, ...]  # Gyro, accelerometer, and the magnetometer if there is one.
    field_world: Vec3 | None

    def truth(self, state: State, force_world: Vec3, rate_change: Vec3) -> tuple[Vec3, ...]:
        """ω, the specific force f + ω̇ × r + ω × (ω × r), and the field, in the sensor's axes."""
        rate, arm, to_body = state.angular_velocity, self.lever_arm, state.attitude.conjugate()
        force = (
            rotate(to_body, force_world) + cross(rate_change, arm) + cross(rate, cross(rate, arm))
        )
        field = () if self.field_world is None else (rotate(to_body, self.field_world),)
        return tuple(self.to_sensor @ each for each in (rate, force, *field))


@value
class Receiver:
    """A source of position fixes."""

    lever_arm: Vec3
    noise: Diagonal

    def read(self, state: State, normal: Vec3) -> Vec3:
        return state.position + rotate(state.attitude, self.lever_arm) + self.noise @ normal
