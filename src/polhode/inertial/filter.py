"""The kernels of the Kalman filter on SE₂(3), from one keyframe to the next.

The error is on the right, so its transition depends on the readings and not on the state (Barrau
and Bonnabel, "The invariant extended Kalman filter as a stable observer", IEEE TAC 62, 2017). It is
position, velocity, rotation, both biases, and the magnetometer's error in heading.
"""

from collections.abc import Sequence
from dataclasses import replace

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix, blocks, diagonal, total, zeros
from polhode.algebra.covariance import Symmetric, cholesky, congruent, lower_product, solved
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.matrix import skew
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.se3 import POSES, Pose
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3
from polhode.estimation.imu_step import ImuInterval, predicted, twist_of
from polhode.jit import branches, select, value

SIZE = 16

# Of a normalised innovation squared, which three honest numbers pass all but once in 65,000 times.
# Where the prediction is far less sure than the measurement, it is also the likelier to be at
# fault, so the gate opens up to the second.
GATE, _WIDEST_GATE = 25.0, 150.0

_OUTLIER = 14.0  # The cost of being one: about one measurement in a thousand.
_LASTING = 2.0  # Seconds for which an error of second order keeps its sign.
_HEADING_WALK = 0.001  # Of the magnetometer's error, in rad/√s.


@value
class FilterState:
    pose: Pose
    gyro_bias: Vec3
    accel_bias: Vec3
    heading_error: float

    def plus(self, error: Sequence[float]) -> "FilterState":
        return FilterState(
            POSES.plus(self.pose, twist_of(tuple(error[:9]))),
            self.gyro_bias + Vec3(*error[9:12]),
            self.accel_bias + Vec3(*error[12:15]),
            self.heading_error + error[15],
        )

    def minus(self, other: "FilterState") -> tuple[float, ...]:
        biases = (*(self.gyro_bias - other.gyro_bias), *(self.accel_bias - other.accel_bias))
        return (
            *POSES.minus(self.pose, other.pose),
            *biases,
            self.heading_error - other.heading_error,
        )


@value
class Variances:
    """Variances: the squares of `ImuNoise`'s densities, and a factor on those of the fixes."""

    gyro_noise: float
    accel_noise: float
    gyro_walk: float
    accel_walk: float
    fixes: float


@value
class FilterLeg:
    """From the last keyframe. Its covariance is that of unit noise in the gyro alone."""

    interval: ImuInterval
    turn_doubt: float  # What gaps and clipping add to the variance of the attitude,
    speed_doubt: float  # and of the velocity.


@value
class Belief:
    """The estimate is `state.plus(error)`."""

    state: FilterState
    error: tuple[float, ...]
    covariance: Symmetric
    cost: float  # −2 log of the likelihood of all measurements so far, less a constant.

    def absorbed(self) -> "Belief":
        """With the error in the state. The covariance keeps its directions in the world."""
        back = as_matrix(ROTATIONS.exp_map(Vec3(*self.error[6:9]))).T
        none = zeros(3, 3)
        turn = blocks(*([back if i == j else none for j in range(3)] for i in range(3)))
        covariance = Symmetric.of(congruent(_extended(turn, zeros(9, 6)), self.covariance))
        return Belief(self.state.plus(self.error), (0.0,) * SIZE, covariance, self.cost)


def _extended(pose: Matrix, by_bias: Matrix) -> Matrix:
    return blocks([pose, by_bias, zeros(9, 1)], [zeros(7, 9), diagonal([1.0] * 7)])


def process(
    state: FilterState, leg: FilterLeg, tuning: Variances, gravity: Vec3
) -> tuple[FilterState, Matrix, Matrix]:
    """The next state, the error's transition F, and the lower triangle of the noise Q."""
    interval, t = leg.interval, leg.interval.duration
    delta = interval.corrected(state.gyro_bias, state.accel_bias)
    carry = _extended(mixed.transition(delta, mixed.Coupling.over(t)), Matrix(interval.by_bias))
    # White noise that is the same on all axes of the accelerometer does not care how they turn.
    speed = tuning.accel_noise * t + leg.speed_doubt
    walks = [tuning.gyro_walk * t] * 3 + [tuning.accel_walk * t] * 3 + [_HEADING_WALK**2 * t]
    noise = diagonal([speed * t * t / 3.0] * 3 + [speed] * 3 + [leg.turn_doubt] * 3 + walks)
    noise += blocks(
        [zeros(3, SIZE)], [diagonal([0.5 * speed * t] * 3), zeros(3, 13)], [zeros(10, SIZE)]
    )
    noise += blocks(
        [interval.covariance.matrix() * tuning.gyro_noise, zeros(9, 7)], [zeros(7, SIZE)]
    )
    return replace(state, pose=predicted(state.pose, delta, t, gravity)), carry, noise


def _with_second_order(belief: Belief, leg: FilterLeg) -> FilterLeg:
    """While the attitude is far off, products of two errors are counted as noise."""
    p, t = belief.covariance.matrix().rows, leg.interval.duration
    turn, gyro, accel = (total(p[i][i] for i in range(at, at + 3)) for at in (6, 9, 12))
    # The variance of δθ × Δv / Δt, which is the error of first order.
    swept = Matrix(skew(leg.interval.delta.vectors[1] / (t + 1e-9)).rows)
    first = congruent(swept, Symmetric.of(Matrix([row[6:9] for row in p[6:9]]))).rows
    share = turn * t * (_LASTING / 3.0)
    speed = share * (0.25 * (first[0][0] + first[1][1] + first[2][2]) + accel)
    return FilterLeg(leg.interval, leg.turn_doubt + share * 0.25 * gyro, leg.speed_doubt + speed)


def predict(
    belief: Belief, leg: FilterLeg, tuning: Variances, gravity: Vec3, about: FilterState | None
) -> Belief:
    """With `about`, the error is taken from that state, as in a step of Gauss and Newton."""
    if about is None:
        leg = _with_second_order(belief, leg)
    state, carry, noise = process(belief.state, leg, tuning, gravity)
    covariance = Symmetric.of(congruent(carry, belief.covariance) + noise)
    if about is None:
        return Belief(state, belief.error, covariance, belief.cost)
    error = zip(carry.times(belief.error), state.minus(about), strict=True)
    return Belief(
        about, tuple(carried + defect for carried, defect in error), covariance, belief.cost
    )


@value
class Measurement:
    residual: tuple[float, ...]  # What was measured, less what the belief's state would give.
    rule: tuple[tuple[float, ...], ...]
    variances: tuple[float, ...]


@value
class Innovation:
    values: tuple[float, ...]
    variances: tuple[float, ...]
    squared: float  # Normalised.
    refused: float  # 1 for an outlier, or else 0.


@branches
def update(
    belief: Belief, seen: Measurement, wanted: bool = True, in_a_run: bool = False
) -> tuple[Belief, Innovation]:
    """With S = L Lᵀ and W = P Hᵀ L⁻ᵀ, the error gains W L⁻¹ z and P loses W Wᵀ."""
    rule = Matrix(seen.rule)
    spread = rule @ belief.covariance.matrix()
    expected = lower_product(spread, rule) + diagonal(seen.variances)
    factor = cholesky(expected)
    values = tuple(z - h for z, h in zip(seen.residual, rule.times(belief.error), strict=True))
    white = solved(factor, values)
    squared = total(x * x for x in white)
    variances = tuple(row[i] for i, row in enumerate(expected.rows))
    unsure = select(in_a_run, 0.0, 1.0 - total(seen.variances) / total(variances))
    gate = GATE + (_WIDEST_GATE - GATE) * (unsure * unsure) * (unsure * unsure)
    innovation = Innovation(
        values, variances, squared, select(wanted & (squared >= gate), 1.0, 0.0)
    )
    if not wanted:
        return belief, innovation
    if not squared < gate:  # An outlier is as likely as its own size allows, whatever the belief.
        size = log_of_normal(total(x * x for x in values) + 1e-100) * len(values)
        return replace(belief, cost=belief.cost + size + _OUTLIER), innovation
    cost = belief.cost + squared + 2.0 * total(log_of_normal(row[-1]) for row in factor)
    gain = Matrix([solved(factor, column) for column in spread.T.rows])
    error = tuple(e + change for e, change in zip(belief.error, gain.times(white), strict=True))
    lost = Symmetric.of(lower_product(gain, gain)).lower
    covariance = Symmetric(tuple(p - w for p, w in zip(belief.covariance.lower, lost, strict=True)))
    return Belief(belief.state, error, covariance, cost), innovation
