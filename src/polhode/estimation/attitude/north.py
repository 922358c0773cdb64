"""From the filter's frame to east, north and up, and from the end of a block to each sample."""

import math

from polhode.algebra.elementary import atan2, clip, nearest_integer, sin_cos
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.attitude.clock import Step
from polhode.estimation.attitude.knot import Knot
from polhode.estimation.attitude.sums import IDENTITY, rotation_vector
from polhode.jit import select, sqrt, value

UNKNOWN = math.pi**2 / 3  # The variance of an angle that could be anything.
_UNMODELLED = 2e-3  # rad: the alignment of the sensors with the body.


@value
class North:
    turn: float  # About the vertical, unwrapped so that quaternions keep their sign.
    variance: float  # Of the heading.
    starts: float  # How often the filter has levelled.

    def after(self, knot: Knot, is_sought: bool) -> "North":
        """By the field that is believed, and without one from the first heading."""
        is_known, axes = knot.evidence >= 0.0, as_matrix(knot.attitude)
        bearing = atan2(knot.field_x, knot.field_y)
        bearing += math.tau * nearest_integer((self.turn - bearing) / math.tau)
        unaided = select(self.starts == 0.0, -atan2(axes.y.x, axes.x.x), self.turn)
        starts = self.starts + knot.restarted
        free = select((starts > 1.0) | is_sought, UNKNOWN, knot.free_variance)
        turn, variance = select(is_known, (bearing, knot.variance.z), (unaided, free))
        return North(turn, variance + knot.contested, starts)


NOT_FOUND = North(0.0, UNKNOWN, 0.0)


@value
class HeadedEstimate:
    attitude: Quat
    gyro_bias: Vec3
    sigma: Vec3

    @staticmethod
    def of(knot: Knot, north: North) -> "HeadedEstimate":
        sin, cos = sin_cos(0.5 * north.turn)
        x, y, swapped = knot.variance.x, knot.variance.y, (2.0 * sin * cos) ** 2
        variances = x + (y - x) * swapped, y + (x - y) * swapped, north.variance
        sigma = Vec3(*(sqrt(clip(each, 0.0, UNKNOWN) + _UNMODELLED**2) for each in variances))
        return HeadedEstimate(
            ROTATIONS.product(Quat(cos, 0.0, 0.0, sin), knot.attitude), knot.bias, sigma
        )

    def carried(self, before: Vec3, step: Step) -> "HeadedEstimate":
        """Through a step by the gyro. `before` is the rate of the step before."""
        turn = rotation_vector(before - self.gyro_bias, step.rate - self.gyro_bias, step.turning)
        return HeadedEstimate(ROTATIONS.plus(self.attitude, turn), self.gyro_bias, self.sigma)


NO_ESTIMATE = HeadedEstimate(IDENTITY, ZERO, Vec3(*[math.sqrt(UNKNOWN)] * 3))
