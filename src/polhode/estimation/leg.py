"""The IMU's samples from one keyframe of the navigation filter to the next, preintegrated."""

from polhode.algebra.blocks import Matrix, blocks, zeros
from polhode.algebra.elementary import least
from polhode.algebra.se3 import POSES, Pose
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation import undersampling
from polhode.estimation.imu_step import IDENTITY, StepJacobians, twist_of
from polhode.jit import select, value


@value
class ImuSample:
    gyro: Vec3
    accel: Vec3

    def __add__(self, other: "ImuSample") -> "ImuSample":
        return ImuSample(self.gyro + other.gyro, self.accel + other.accel)

    def __sub__(self, other: "ImuSample") -> "ImuSample":
        return ImuSample(self.gyro - other.gyro, self.accel - other.accel)

    def __mul__(self, scale: float) -> "ImuSample":
        return ImuSample(self.gyro * scale, self.accel * scale)


NO_SAMPLE = ImuSample(ZERO, ZERO)
Samples = tuple[ImuSample, ImuSample, ImuSample]  # The last three, the oldest first.
Pair = tuple[float, float]  # Variances of an angle and of a speed, on each axis.


@value
class ImuLeg:
    """The biases are taken as zero, and `corrected` for afterwards."""

    duration: float
    delta: Pose
    by_gyro: tuple[tuple[float, ...], ...]  # The 9 × 3 Jacobian of `delta` in the gyro's bias.
    by_accel: tuple[tuple[float, ...], ...]  # The 6 × 3 in the other, which turns nothing.
    integral: ImuSample
    vibration: float  # The variance of speed that it would add, if it were all white noise.
    missed: Pair  # What gaps, clipping and a slow rate add.

    @property
    def by_bias(self) -> Matrix:
        return blocks([Matrix(self.by_gyro), blocks([Matrix(self.by_accel)], [zeros(3, 3)])])

    @property
    def mean(self) -> ImuSample:
        return self.integral * (1.0 / (self.duration + 1e-30))

    def corrected(self, bias: ImuSample) -> Pose:
        return POSES.plus(self.delta, twist_of(self.by_bias.times((*bias.gyro, *bias.accel))))


NO_LEG = ImuLeg(0.0, IDENTITY, ((0.0,) * 3,) * 9, ((0.0,) * 3,) * 6, NO_SAMPLE, 0.0, (0.0, 0.0))


def held(before: ImuSample, now: ImuSample) -> ImuSample:
    """A step holds the mean of the samples at its ends, which is right to second order."""
    return (before + now) * 0.5


def extended(leg: ImuLeg, samples: Samples, dt: float, missed: Pair = (0.0, 0.0)) -> ImuLeg:
    """With the step of `dt` that ends at the last sample. `missed` is what is known to be lost."""
    mean = held(*samples[1:])
    step = StepJacobians.of(mean.gyro, mean.accel, dt)
    delta, by_bias = step.applied(leg.delta, leg.by_bias)
    turn = undersampling.squared_error(samples[0].gyro, samples[1].gyro, samples[2].gyro, dt)
    speed = undersampling.squared_error(samples[0].accel, samples[1].accel, samples[2].accel, dt)
    slow = (
        _if_over(turn, undersampling.LEAST_ANGLE, undersampling.MOST_ANGLE),
        _if_over(speed, undersampling.LEAST_SPEED, undersampling.MOST_SPEED),
    )
    white = 16.0 / 18.0  # Three axes of white noise have a second difference of 18 variances.
    return ImuLeg(
        leg.duration + dt,
        delta,
        tuple(tuple(row[:3]) for row in by_bias.rows),
        tuple(tuple(row[3:]) for row in by_bias.rows[:6]),
        leg.integral + mean * dt,
        leg.vibration + white * speed,
        (leg.missed[0] + missed[0] + slow[0], leg.missed[1] + missed[1] + slow[1]),
    )


def _if_over(variance: float, lowest: float, highest: float) -> float:
    return select(variance > lowest * lowest, least(variance, highest * highest), 0.0)
