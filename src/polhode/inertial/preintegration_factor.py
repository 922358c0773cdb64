"""A preintegrated interval as a constraint between two states: its kernels, and Jacobians."""

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix
from polhode.algebra.lie import Linear
from polhode.algebra.se3 import POSES, Pose, Twist
from polhode.algebra.vector import Vec3
from polhode.estimation.imu_step import ImuInterval, predicted, twist_of
from polhode.jit import value


@value
class Measured:
    interval: ImuInterval
    gyro_bias: Vec3  # Those that were taken off the readings.
    accel_bias: Vec3


@value
class Factor:
    """An interval, under the present estimates of the biases."""

    measured: Measured
    gyro_bias: Vec3
    accel_bias: Vec3

    def _changes(self) -> tuple[Vec3, Vec3]:
        return self.gyro_bias - self.measured.gyro_bias, self.accel_bias - self.measured.accel_bias

    def corrected(self) -> Pose:
        return self.measured.interval.corrected(*self._changes())

    def predict(self, gravity: Vec3, start: Pose) -> Pose:
        return predicted(start, self.corrected(), self.measured.interval.duration, gravity)

    def residual(self, gravity: Vec3, start: Pose, end: Pose) -> Twist:
        return POSES.minus(end, self.predict(gravity, start))

    def residual_end_jacobian(self, gravity: Vec3, start: Pose, end: Pose) -> Linear:
        return POSES.minus_minuend_jacobian(end, self.predict(gravity, start))

    def residual_start_jacobian(self, gravity: Vec3, start: Pose, end: Pose) -> Matrix:
        coupling = mixed.Coupling.over(self.measured.interval.duration)
        return self._by_delta(gravity, start, end) @ mixed.transition(self.corrected(), coupling)

    def residual_gyro_bias_jacobian(self, gravity: Vec3, start: Pose, end: Pose) -> Matrix:
        return self._by_delta(gravity, start, end) @ self._delta_by_bias(slice(0, 3))

    def residual_accel_bias_jacobian(self, gravity: Vec3, start: Pose, end: Pose) -> Matrix:
        return self._by_delta(gravity, start, end) @ self._delta_by_bias(slice(3, 6))

    def _by_delta(self, gravity: Vec3, start: Pose, end: Pose) -> Matrix:
        """An error on the right of the increment is the same error of the prediction."""
        return Matrix(POSES.minus_subtrahend_jacobian(end, self.predict(gravity, start)).rows)

    def _delta_by_bias(self, columns: slice) -> Matrix:
        rows, (gyro, accel) = self.measured.interval.by_bias, self._changes()
        correction = twist_of(Matrix(rows).times((*gyro, *accel)))
        return Matrix(POSES.right_jacobian(correction).rows) @ Matrix([r[columns] for r in rows])
