"""One sample of an IMU, as kernels: what it does to a state, and to a preintegrated interval.

All is the mixed exponential and its Jacobians. Errors are on the right, in the order position,
velocity, rotation. Biases are in the order gyro, accelerometer.
"""

from typing import NamedTuple

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix, diagonal
from polhode.algebra.covariance import Symmetric, congruent, lower_product
from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import POSES, Pose, Twist
from polhode.algebra.vector import ZERO, Vec3
from polhode.jit import Table, repeat, value

IDENTITY = Pose(Quat(1.0, 0.0, 0.0, 0.0), (ZERO, ZERO))


@value
class ImuReading:
    """What is held for one step, with the squared densities of its white noise."""

    dt: float
    gyro: Vec3
    accel: Vec3
    gyro_variance: float
    accel_variance: float


def body_twist(gyro: Vec3, accel: Vec3, dt: float) -> Twist:
    return Twist((ZERO, accel * dt), gyro * dt)


def predicted(x: Pose, delta: Pose, dt: float, gravity: Vec3) -> Pose:
    """X after an increment in body axes that took `dt`. `gravity` is the world's acceleration.

    That is `mixed.exp_mixed`, whose increment in world axes has no turn, and so only adds a fall.
    """
    moved, gained = mixed.after_body(x, delta, mixed.Coupling.over(dt)), gravity * dt
    position, velocity = moved.vectors
    return Pose(moved.rotation, (position + gained * (0.5 * dt), velocity + gained))


def increment(gyro: Vec3, accel: Vec3, dt: float) -> Pose:
    """In body axes. It is exact for a rate and a specific force that are held."""
    return mixed.increment(body_twist(gyro, accel, dt), mixed.Coupling.over(dt))


def strapdown_step(x: Pose, gyro: Vec3, accel: Vec3, dt: float, gravity: Vec3) -> Pose:
    return predicted(x, increment(gyro, accel, dt), dt, gravity)


class StepJacobians(NamedTuple):
    """One held reading's increment, and the Jacobians of a preintegration that it extends."""

    dt: float
    increment: Pose
    carry: Matrix  # In the preintegration so far.
    by_input: Matrix  # In the step's angle, and then in its velocity.

    @staticmethod
    def of(gyro: Vec3, accel: Vec3, dt: float) -> "StepJacobians":
        step, coupling = increment(gyro, accel, dt), mixed.Coupling.over(dt)
        twist = body_twist(gyro, accel, dt)
        jacobian = mixed.left_increment_jacobian(IDENTITY, twist, twist, coupling)
        by_input = Matrix([(*row[6:], *row[3:6]) for row in jacobian.rows])
        return StepJacobians(dt, step, mixed.transition(step, coupling), by_input)

    def applied(self, delta: Pose, by_bias: Matrix) -> tuple[Pose, Matrix]:
        """A preintegration and its Jacobian in the biases, after this step."""
        longer = mixed.between(IDENTITY, delta, self.increment, mixed.Coupling.over(self.dt))
        return longer, self.carry @ by_bias + self.by_input * -self.dt


@value
class ImuInterval:
    """Readings that have been preintegrated."""

    duration: float
    delta: Pose
    covariance: Symmetric
    by_bias: tuple[tuple[float, ...], ...]  # The 9 × 6 Jacobian of `delta` in the biases.

    def corrected(self, gyro_bias: Vec3, accel_bias: Vec3) -> Pose:
        """To first order, for biases that are this much more than those that were taken off."""
        return POSES.plus(
            self.delta, twist_of(Matrix(self.by_bias).times((*gyro_bias, *accel_bias)))
        )


EMPTY = ImuInterval(0.0, IDENTITY, Symmetric((0.0,) * 45), ((0.0,) * 6,) * 9)


def twist_of(numbers: tuple[float, ...]) -> Twist:
    return Twist((Vec3(*numbers[:3]), Vec3(*numbers[3:6])), Vec3(*numbers[6:9]))


def extended(interval: ImuInterval, reading: ImuReading) -> ImuInterval:
    """With one more reading.

    The mean of the noise over the step acts as a held input does. How it varies within the step
    moves the position by a further σ² Δt³ / 12, which makes even one step's covariance full rank.
    """
    dt, step = reading.dt, StepJacobians.of(reading.gyro, reading.accel, reading.dt)
    spread = diagonal([reading.gyro_variance * dt] * 3 + [reading.accel_variance * dt] * 3)
    within = diagonal([reading.accel_variance * (dt * dt * dt / 12.0)] * 3 + [0] * 6)
    noise = lower_product(step.by_input @ spread, step.by_input) + within
    delta, by_bias = step.applied(interval.delta, Matrix(interval.by_bias))
    return ImuInterval(
        interval.duration + dt,
        delta,
        Symmetric.of(congruent(step.carry, interval.covariance) + noise),
        tuple(map(tuple, by_bias.rows)),
    )


def preintegrated(
    tables: tuple[Table[ImuReading], Table[tuple[float, float]]], index: float
) -> ImuInterval:
    """One of several intervals. The second table has the first row of each, and its end."""
    readings, (first, end) = tables[0], tables[1][index]
    _, interval = repeat(
        lambda so_far: so_far[0] < end,
        lambda so_far: (so_far[0] + 1.0, extended(so_far[1], readings[so_far[0]])),
        (first, EMPTY),
    )
    return interval
