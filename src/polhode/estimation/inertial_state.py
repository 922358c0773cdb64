"""What the navigation filter estimates, and how an IMU moves it on.

The error of the pose is on the right, so its transition depends on the readings and not on the
state (Barrau and Bonnabel, "The invariant extended Kalman filter as a stable observer", IEEE TAC
62, 2017). The errors are in the order of the fields: position, velocity and rotation, both biases,
any scale errors, and the aids' own.
"""

import operator
from collections.abc import Sequence
from typing import Any

from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import rotate
from polhode.algebra.se3 import POSES, Pose
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, along_z, cross
from polhode.estimation.imu_step import increment, predicted, twist_of
from polhode.estimation.leg import ImuSample, held
from polhode.jit import leaves, rebuild, value
from polhode.physics.world import FlatWorld, World

POSITION, VELOCITY, TURN, GYRO_BIAS, ACCEL_BIAS, SCALES = range(0, 18, 3)  # Where each starts.


@value
class FilterState:
    """Of the IMU itself, in its own axes."""

    pose: Pose
    bias: ImuSample
    scales: tuple[Mat3, ...]  # None, or both sensors' S: a reading r is too large by S r.
    own: tuple[tuple[float, ...], ...]  # For each aid.

    @property
    def _others(self) -> tuple[Any, ...]:
        return self.bias, self.scales, self.own

    def start_of(self, aid: int) -> int:
        """Where its own errors are."""
        return SCALES + 9 * len(self.scales) + sum(map(len, self.own[:aid]))

    @property
    def size(self) -> int:
        return self.start_of(len(self.own))

    def plus(self, error: Sequence[float]) -> "FilterState":
        others = rebuild(self._others, map(operator.add, leaves(self._others), error[GYRO_BIAS:]))
        return FilterState(POSES.plus(self.pose, twist_of(tuple(error[:GYRO_BIAS]))), *others)

    def minus(self, other: "FilterState") -> tuple[float, ...]:
        others = map(operator.sub, leaves(self._others), leaves(other._others))
        return *POSES.minus(self.pose, other.pose), *others

    def error_of(self, reading: ImuSample) -> ImuSample:
        if not self.scales:
            return self.bias
        return self.bias + ImuSample(self.scales[0] @ reading.gyro, self.scales[1] @ reading.accel)


def gravity_at(world: World, position: Vec3, velocity: Vec3) -> Vec3:
    """The acceleration of a free body: on a turning Earth, with Coriolis's."""
    if isinstance(world, FlatWorld):
        return along_z(-world.gravity)
    return -world.support(State(position, velocity, ROTATIONS.exp_map(ZERO), ZERO))


def carried(world: World, pose: Pose, delta: Pose, t: float) -> Pose:
    """After an increment in body axes that took `t`.

    On the Earth, gravity is that of half way, and the axes turn by Ω t under the increment. Both
    are right to second order in `t`.
    """
    (p, v), (went, gained) = pose.vectors, (rotate(pose.rotation, x) for x in delta.vectors)
    halfway = v + (gained + gravity_at(world, p, v) * t) * 0.5
    end = predicted(pose, delta, t, gravity_at(world, p + (v + halfway) * (0.25 * t), halfway))
    if world.spin is None:
        return end
    back, (p, v) = world.spin * -t, end.vectors
    vectors = p + cross(back, went) * (1.0 / 3.0), v + cross(back, gained) * 0.5
    return Pose(ROTATIONS.product(ROTATIONS.exp_map(back), end.rotation), vectors)


def advanced(
    world: World, state: FilterState, pose: Pose, before: ImuSample, now: ImuSample, dt: float
) -> Pose:
    """A pose by strapdown from one sample to the next, less the errors that `state` knows of."""
    mean = held(before, now)
    mean -= state.error_of(mean)
    return carried(world, pose, increment(mean.gyro, mean.accel, dt), dt)
