"""The Kalman filter on SE₂(3): over a leg, and through one reading."""

from dataclasses import replace

from polhode.algebra import mixed
from polhode.algebra.blocks import Matrix, blocks, diagonal, total, zeros
from polhode.algebra.covariance import Symmetric, congruent
from polhode.algebra.elementary import greatest, least, tiny
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.matrix import outer, skew
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.se3 import Pose
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, dot, inverse_length
from polhode.estimation import kalman
from polhode.estimation.aids import OWN, AidReading, Epoch, MeasurementModel, OwnError
from polhode.estimation.inertial_state import (
    GYRO_BIAS,
    POSITION,
    SCALES,
    TURN,
    FilterState,
    carried,
    gravity_at,
)
from polhode.estimation.kalman import Row, Update, Vector
from polhode.estimation.leg import NO_SAMPLE, ImuLeg, ImuSample
from polhode.jit import leaves, rebuild, select, value
from polhode.physics.world import Earth, World

_WIDEST_GATE = 6.0  # Times its usual square.
_OUTLIER = 14.0  # The cost of being one: about one measurement in a thousand.
_LASTING = 2.0  # Seconds for which an error of second order keeps its sign.
_MANOEUVRE = 1.0  # And one of scale.
# The share of an accelerometer's vibration, in variance, that does not cancel in its integral. A
# gyro gets none: it shakes far less, and most of what it reads of that is a true turn and back.
_ALIASED = 0.1


@value
class Variances:
    """The squares of an IMU's noise densities, and of any error of scale that has no states."""

    gyro_noise: float
    accel_noise: float
    gyro_walk: float
    accel_walk: float
    scale: float = 0.0


@value
class InertialFilter:
    """All that stays the same."""

    world: World
    noise: Variances
    aids: tuple[MeasurementModel, ...]

    @property
    def drifts(self) -> list[OwnError]:
        return [drift for aid in self.aids for drift in aid.drifts()]


@value
class Prior:
    """Sigmas at the start."""

    position: float
    velocity: float
    attitude: float
    gyro_bias: float
    accel_bias: float
    # None, or for each sensor that of a scale factor and of a cross-axis term. They become states.
    scales: tuple[tuple[float, float], ...] = ()


@value
class Belief:
    """The estimate is `state.plus(error)`."""

    state: FilterState
    error: Vector
    covariance: Symmetric
    cost: float  # −2 log of the likelihood of all measurements so far, less a constant.

    @staticmethod
    def at_first(setting: InertialFilter, pose: Pose, prior: Prior) -> "Belief":
        sigmas = [each for each in leaves(replace(prior, scales=())) for _ in range(3)]
        sigmas += [pair[i % 4 > 0] for pair in prior.scales for i in range(9)]
        sigmas += [drift.sigma for drift in setting.drifts]
        own = tuple((0.0,) * len(aid.drifts()) for aid in setting.aids)
        state = FilterState(pose, NO_SAMPLE, (skew(ZERO),) * len(prior.scales), own)
        covariance = Symmetric.of(diagonal([sigma * sigma for sigma in sigmas]))
        return Belief(state, (0.0,) * len(sigmas), covariance, 0.0)

    def absorbed(self) -> "Belief":
        """With the error in the state. The covariance keeps its directions in the world."""
        back = as_matrix(ROTATIONS.exp_map(Vec3(*self.error[TURN:GYRO_BIAS]))).T.rows
        size = len(self.error)
        turn = {i: kalman.row_of(size, (i - i % 3, back[i % 3])) for i in range(GYRO_BIAS)}
        covariance = kalman.propagated(turn, self.covariance, {})
        return Belief(self.state.plus(self.error), (0.0,) * size, covariance, self.cost)


def process(
    setting: InertialFilter, state: FilterState, leg: ImuLeg
) -> tuple[FilterState, dict[int, Row]]:
    """The next state, and the rows of the error's transition F that differ from the identity's."""
    t, size, mean, by_bias = leg.duration, state.size, leg.mean, leg.by_bias
    delta = leg.corrected(state.error_of(mean))
    pose = carried(setting.world, state.pose, delta, t)
    parts = [mixed.transition(delta, mixed.Coupling.over(t)), by_bias]
    if state.scales:  # Over a leg, an error S r is taken as the bias that its mean would give.
        by_column = zip(by_bias.T.rows, [mean.gyro] * 3 + [mean.accel] * 3, strict=True)
        parts += [Matrix([slopes]).T @ Matrix([tuple(r)]) for slopes, r in by_column]
    top = blocks(parts)
    if isinstance(setting.world, Earth):
        top = _on_the_earth(setting.world, pose, t, top)
    rows = {i: kalman.row_of(size, (0, row)) for i, row in enumerate(top.rows)}
    own = leaves(state.own)
    for i, drift in enumerate(setting.drifts):
        if (kept := drift.over(t)[0]) is not None:
            own[i], at = own[i] * kept, state.start_of(0) + i
            rows[at] = kalman.row_of(size, (at, [kept]))
    return FilterState(pose, state.bias, state.scales, rebuild(state.own, own)), rows


def _on_the_earth(earth: Earth, pose: Pose, t: float, top: Matrix) -> Matrix:
    """The velocity's error gains (Γ δp − 2 Ω × δv) t, with the gradient Γ = μ (3 û ûᵀ − I) / r³.

    That gives Schuler's oscillation, and the vertical channel's instability. The body's axes turn
    back by Ω t as well, which adds Ω t × to both errors.
    """
    to_body, centre = as_matrix(pose.rotation).T, earth.site + pose.vectors[0]
    per_r = inverse_length(centre)
    up = to_body @ centre * per_r
    gradient = Matrix(outer(up, up * 3.0).rows).plus_diagonal(-1.0)
    position, velocity, turn = (Matrix(top.rows[at : at + 3]) for at in (0, 3, 6))
    gained = gradient * (earth.gm * per_r * per_r * per_r * t) @ position
    if earth.spin is not None:
        spun = Matrix(skew(to_body @ earth.spin * t, 0).rows)
        position, gained = position + spun @ position, gained + -spun @ velocity
    return blocks([position], [velocity + gained], [turn])


def process_noise(setting: InertialFilter, state: FilterState, leg: ImuLeg) -> Matrix:
    """The lower triangle of Q, for noise that is alike on all axes and a steady specific force.

    A turn δθ at a share s of the leg from its end adds −s [Δv]× δθ to the velocity, and
    −½ s² t [Δv]× δθ to the position.
    """
    noise, t = setting.noise, leg.duration
    mean = leg.mean - state.bias
    # An error of scale grows with what is measured. Its steady part passes for a bias.
    push = mean.accel + as_matrix(state.pose.rotation).T @ gravity_at(
        setting.world, state.pose.vectors[0], ZERO
    )
    scaled = noise.scale * _MANOEUVRE * t
    angle = noise.gyro_noise * t + leg.missed[0] + scaled * dot(mean.gyro, mean.gyro)
    speed = greatest(noise.accel_noise * t, _ALIASED * leg.vibration) + leg.missed[1]
    speed += scaled * dot(push, push)

    gained = as_matrix(leg.delta.rotation).T @ leg.delta.vectors[1]
    turned = Matrix(skew(gained, 0).rows)
    swept = turned @ turned.T * angle
    pp = (swept * (t * t / 20.0)).plus_diagonal(speed * t * t / 3.0)
    vp = (swept * (t / 8.0)).plus_diagonal(speed * t / 2.0)
    vv, none = (swept * (1.0 / 3.0)).plus_diagonal(speed), zeros(3, 3)
    last = turned * (angle * t / 6.0), turned * (angle / 2.0), diagonal([angle] * 3)
    pose = blocks([pp, none, none], [vp, vv, none], last)
    walks = [noise.gyro_walk * t] * 3 + [noise.accel_walk * t] * 3
    walks += [0] * (state.start_of(0) - SCALES) + [drift.over(t)[1] for drift in setting.drifts]
    return blocks([pose, zeros(9, len(walks))], [zeros(len(walks), 9), diagonal(walks)])


def _second_order(belief: Belief, leg: ImuLeg) -> tuple[float, float]:
    """While the attitude is far off, products of two errors are counted as noise."""
    p, t = belief.covariance.matrix().rows, leg.duration
    turn, gyro, accel = (total(p[i][i] for i in range(at, at + 3)) for at in (6, 9, 12))
    # The variance of δθ × Δv / Δt, which is the error of first order.
    swept = Matrix(skew(leg.delta.vectors[1] / (t + 1e-9), 0).rows)
    first = congruent(swept, Symmetric.of(Matrix([row[6:9] for row in p[6:9]]))).rows
    share = turn * t * (_LASTING / 3.0)
    return share * 0.25 * gyro, share * (0.25 * (first[0][0] + first[1][1] + first[2][2]) + accel)


def predict(setting: InertialFilter, belief: Belief, leg: ImuLeg, follows: bool = True) -> Belief:
    """Unless it `follows` its own estimate, it is a pass of Gauss and Newton, and is linear."""
    turn, speed = select(follows, _second_order(belief, leg), (0.0, 0.0))
    leg = replace(leg, missed=(leg.missed[0] + turn, leg.missed[1] + speed))
    state, rows = process(setting, belief.state, leg)
    spread = kalman.propagated(rows, belief.covariance, {}).matrix()
    covariance = Symmetric.of(spread + process_noise(setting, belief.state, leg))
    return Belief(state, kalman.transformed(rows, belief.error), covariance, belief.cost)


@value
class Measurement:
    residual: Vector  # What was measured, less what the belief's state would give.
    rows: tuple[Vector, ...]  # H
    sigmas: Vector  # Zero for a row that is not measured.
    bend: tuple[float, float] = (0.0, 0.0)  # As `Residual.bend`.


def measurement(
    setting: InertialFilter, state: FilterState, aid: int, imu: ImuSample, reading: AidReading
) -> Measurement:
    """Of the aid with this index."""
    residual, slopes, bend = setting.aids[aid].model(
        Epoch(setting.world, state, imu), state.own[aid], reading
    )
    starts = {(state.start_of(aid) if at == OWN else at): block for at, block in slopes.items()}
    rows = (
        kalman.row_of(state.size, *((at, block.rows[i]) for at, block in starts.items()))
        for i in range(len(residual))
    )
    return Measurement(residual, tuple(map(tuple, rows)), reading.sigmas[: len(residual)], bend)


@value
class Innovation:
    values: Vector
    variances: Vector
    squared: float  # Normalised.
    refused: float  # 1 for an outlier, or else 0.


def _underweight(belief: Belief, seen: Measurement) -> float:
    """Terms of second order, as a share of the prediction's variance, which counts as noise."""
    p = belief.covariance.matrix().rows
    spreads = (total(p[i][i] for i in range(at, at + 3)) for at in (POSITION, TURN))
    share = total(bend * spread for bend, spread in zip(seen.bend, spreads, strict=True))
    return least(share, 1.0)  # With more, a filter that is lost would stop listening.


def update(
    belief: Belief, seen: Measurement, gate: float, wanted: bool = True, is_wary: bool = False
) -> tuple[Belief, Innovation, tuple[Update, ...]]:
    """The error is left for `absorbed`. A reading beyond `gate` sigmas changes only the cost.

    Where the prediction is far less sure than the measurement, it is also the likelier to be at
    fault, so the gate opens up, unless the filter `is_wary`.
    """
    present = [select(sigma > 0.0, 1.0, 0.0) for sigma in seen.sigmas]
    p, under = belief.covariance, _underweight(belief, seen)
    noises = [
        select(sigma > 0.0, sigma * sigma + under * kalman.variance_along(p, h), 1.0)
        for sigma, h in zip(seen.sigmas, seen.rows, strict=True)
    ]
    each = kalman.weighed(
        belief.error, belief.covariance, seen.rows, seen.residual, noises, present
    )
    values = tuple(on * row.alone[0] for on, row in zip(present, each, strict=True))
    variances = tuple(on * row.alone[1] for on, row in zip(present, each, strict=True))
    squared = total(row.innovation * row.innovation * row.information for row in each)

    noise = total(sigma * sigma for sigma in seen.sigmas)
    unsure = select(is_wary, 0.0, 1.0 - noise / (total(variances) + tiny(variances[0])))
    limit = gate * gate * (1.0 + (_WIDEST_GATE - 1.0) * (unsure * unsure) * (unsure * unsure))
    used, refused = wanted & (squared < limit), select(squared < limit, False, wanted)
    error, covariance, updates = kalman.applied(
        belief.error, belief.covariance, each, select(used, 1.0, 0.0)
    )
    # An outlier is as likely as its own size allows, whatever the belief.
    size = 1.0
    for row in each:
        size = size * select(row.information > 0.0, row.information, 1.0)
    log = log_of_normal(select(used, size, total(x * x for x in values) + 1e-100))
    cost = select(used, squared - log, select(refused, log * total(present) + _OUTLIER, 0.0))
    innovation = Innovation(values, variances, squared, select(refused, 1.0, 0.0))
    return Belief(belief.state, error, covariance, belief.cost + cost), innovation, updates
