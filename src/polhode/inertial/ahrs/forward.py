"""The causal filter: one step for each block.

The accelerometer is not taken for gravity. It is integrated, and the measurement is that the body
does not go far: a tilt makes it seem to run away, while shaking of any strength does not.
"""

import itertools
from dataclasses import replace

from polhode.algebra.blocks import Matrix, diagonal, total
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.matrix import outer
from polhode.algebra.quaternion import Quat, as_matrix, unit
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross, dot, inverse_length
from polhode.estimation import kalman
from polhode.estimation.kalman import Update, Vector
from polhode.inertial.ahrs import model
from polhode.inertial.ahrs.blocks import IDENTITY, SampleSums
from polhode.inertial.ahrs.levelling import UNLEVEL, Gap, Level, is_lost, levelled
from polhode.inertial.ahrs.model import Sensing, Slopes, part
from polhode.inertial.ahrs.monitors import Stillness, Trust, share
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit import Table, select, sqrt, value

_BRISK = 0.5  # rad/s that count as full motion.
_FARTHEST = 10.0  # m: a larger displacement is not trusted any less.
_UNFELT = 5.0  # m/s² that may pass while the accelerometer is missing.
_NO_FIELD = Trust(-1.0, 0.0, 0.0, ZERO, 0.0)


@value
class Filter:
    attitude: Quat
    state: Vector  # Its ANGLE is zero between steps.
    covariance: Symmetric
    sway: float  # The recent mean square of the displacement.
    gap: Gap
    level: Level
    stillness: Stillness
    rested: float  # 1 once the body has been at rest.
    trust: Trust
    restarted: float  # The rest is of the last step, for the smoother.
    turn: Quat
    slopes: Slopes
    updates: tuple[Update, ...]


def initial(tuning: Tuning) -> Filter:
    sigmas = [0.0] * model.SIZE
    sigmas[model.BIAS : model.BIAS + 3] = [tuning.bias] * 3
    sigmas[model.SCALE : model.SCALE + 9] = [
        tuning.scale if i % 4 == 0 else tuning.misalignment for i in range(9)
    ]
    sigmas[model.ACCEL_BIAS : model.ACCEL_BIAS + 3] = [tuning.accel_bias] * 3
    sigmas[model.DELAY] = tuning.delay
    zeros = (0.0,) * model.SIZE
    return Filter(
        IDENTITY,
        zeros,
        Symmetric.of(diagonal([sigma * sigma for sigma in sigmas])),
        0.1,
        Gap(0.0, 0.0, 0.0),
        UNLEVEL,
        Stillness(0.0, ZERO, ZERO, ZERO),
        0.0,
        _NO_FIELD,
        0.0,
        IDENTITY,
        model.FLAT,
        (Update(zeros, 0.0, 0.0),) * model.MEASUREMENTS,
    )


@value
class _Moved:
    """A block's sums, less the sensors' errors, in the filter's frame."""

    attitude: Quat
    velocity: Vec3
    position: Vec3
    field: Vec3  # The mean.
    slopes: Slopes


def _moved(start: Quat, block: SampleSums, x: Vector) -> _Moved:
    axes, dt, per_reading = as_matrix(start), block.duration, 1.0 / greatest(block.readings, 1.0)
    per_bias, per_scale = axes @ block.per_bias, tuple(axes @ each for each in block.per_scale)
    scaled = total(each @ part(x, model.SCALE + 3 * i) for i, each in enumerate(per_scale))
    drift = -(per_bias @ part(x, model.BIAS) + scaled)
    pushed = per_bias @ part(x, model.ACCEL_BIAS) * (block.pushing / (dt + 1e-9))
    velocity, position = axes @ block.velocity - pushed, axes @ block.position - pushed * (dt / 2)
    per_iron, per_delay = axes @ block.per_iron * per_reading, axes @ block.per_delay * per_reading
    field = axes @ block.field * per_reading
    return _Moved(
        ROTATIONS.exp_map(drift) @ start @ block.turn,
        velocity + cross(drift, velocity) * 0.5,
        position + cross(drift, position) * (1.0 / 3.0),
        field + cross(drift, field) * 0.5 - per_delay * x[model.DELAY],
        Slopes(dt, per_bias, per_scale, velocity.z, 1.0, 1.0, 1.0, 1.0, ZERO, per_iron, per_delay),
    )


def _predicted(
    tuning: Tuning, old: Vector, moved: _Moved, motion: float, settling: bool, anew: bool
) -> tuple[Vector, Slopes]:
    x, dt = list(old), moved.slopes.duration
    kept, field_kept = select(settling, 0.0, 1.0), select(anew, 0.0, 1.0)
    local_kept = field_kept * (1.0 - share(dt * (0.02 + motion), tuning.local_time))
    sway_kept = kept * (1.0 - share(dt, tuning.leak))
    for i, seen in enumerate(moved.field):
        x[model.FIELD + i] = select(anew, seen, x[model.FIELD + i])
        x[model.LOCAL + i] *= local_kept
        x[model.IRON + i] *= field_kept
    for i, gained, went in zip(range(2), moved.velocity, moved.position, strict=False):
        speed = x[model.VELOCITY + i]
        x[model.SWAY + i] = x[model.SWAY + i] * sway_kept + (speed * dt + went) * kept
        x[model.VELOCITY + i] = (speed + gained) * kept
    return tuple(x), replace(
        moved.slopes,
        sway_kept=sway_kept,
        local_kept=local_kept,
        field_kept=field_kept,
        motion_kept=kept,
        field=part(x, model.FIELD),
    )


def _process_noise(
    tuning: Tuning, block: SampleSums, slopes: Slopes, trust: Trust, tilt: float, heading: float
) -> dict[int, float]:
    dt, strength, anew = block.duration, _strength(slopes), 1.0 - slopes.field_kept
    unfelt = (_UNFELT * clip(dt - block.pushing, 0.0, 1.0)) ** 2 + (1.0 - slopes.motion_kept)
    excess = select(trust.wary > 0.0, 0.0, greatest(trust.misfit - tuning.usual_misfit**2, 0.0))
    local = tuning.local**2 * (1.0 - slopes.local_kept**2) + tuning.local_change * excess * dt
    iron = tuning.iron**2 * anew + (tuning.iron_walk**2 + tuning.iron_change * excess) * dt
    noises = (
        (model.ANGLE, 2, tilt),
        (model.ANGLE + 2, 1, heading),
        (model.BIAS, 3, tuning.bias_walk**2 * dt),
        (model.VELOCITY, 2, tuning.accel_noise**2 * dt + unfelt),
        (model.ACCEL_BIAS, 3, tuning.accel_bias_walk**2 * dt),
        (model.FIELD, 3, strength * anew),
        (model.LOCAL, 3, strength * local),
        (model.IRON, 3, strength * iron),
    )
    return {at + i: variance for at, count, variance in noises for i in range(count)}


def _strength(slopes: Slopes) -> float:
    return dot(slopes.field, slopes.field) + 1e-12


def _judged(tuning: Tuning, misfit: Vec3, p: Symmetric, slopes: Slopes) -> tuple[float, bool]:
    """The part of the squared misfit that the filter's doubt leaves, and whether it is allowed."""
    strength, rows = _strength(slopes), model.field_rows(slopes)
    pairs = [(e * e, kalman.variance_along(p, h)) for e, h in zip(misfit, rows, strict=True)]
    x, y, z = (squared < tuning.gate**2 * strength + 4.0 * doubt for squared, doubt in pairs)
    left = total(greatest(squared - doubt, 0.0) for squared, doubt in pairs)
    return left / strength, x & y & z


def _narrowed(tuning: Tuning, p: Symmetric, force: Vec3, first: bool) -> Symmetric:
    """Without a field, only rest shows the bias about the vertical of a level vehicle.

    A wide prior would let lasting accelerations pass for one, so the first block narrows it.
    """
    up, rows = force * inverse_length(force), [list(row) for row in p.matrix().rows]
    taken = outer(up, up) * select(first, tuning.bias**2 - tuning.vertical_bias**2, 0.0)
    for i, j in itertools.product(range(3), repeat=2):
        rows[model.BIAS + i][model.BIAS + j] -= taken.rows[i][j]
    return Symmetric.of(Matrix(rows))


def step(given: tuple[Tuning, Table[SampleSums], Sensing], old: Filter, number: float) -> Filter:
    tuning, block, sensing = given[0], given[1][number], given[2]
    dt, bias = block.duration, part(old.state, model.BIAS)
    per_time, read = 1.0 / (dt + 1e-9), block.readings > 0.0

    gap, doubt = old.gap.after(block)
    lost = is_lost(old.level, gap, block) | (number == 0.0)
    level = select(lost, UNLEVEL, old.level)
    settling = level.settling()
    level, start = levelled(level, old.attitude, block)
    moved = _moved(start, block, old.state)

    rate = block.angle_body * per_time
    field_body = block.turn.conjugate().rotate(block.field / greatest(block.readings, 1.0))
    stillness = old.stillness.after(
        select(block.blind > 0.0, 0.0, dt),
        rate,
        block.velocity_body * per_time,
        select(read, field_body, old.stillness.field),
    )
    resting = stillness.at_rest(bias) & (block.blind <= 0.0)
    spin = greatest(block.spin * per_time - dot(rate * 2.0 - bias, bias), 0.0)
    motion = select(resting, 0.0, least(sqrt(spin) / _BRISK, 1.0))

    # While settling, each reading starts the field again.
    anew = read & (settling | old.trust.outdone())
    trust = select(
        anew, Trust(0.0, 0.0, 1e-3, moved.field, 0.0), select(lost, _NO_FIELD, old.trust)
    )
    x, slopes = _predicted(tuning, old.state, moved, motion, settling, anew)
    turning = (tuning.gyro_noise**2 + tuning.gyro_noise_turning**2 * spin) * dt + doubt
    turning += least(block.missed, 1.0)
    tilt, heading = select(settling, (level.variance(), 0.0), (turning, turning))
    noise = _process_noise(tuning, block, slopes, trust, tilt, heading)
    p = old.covariance
    if sensing == "inertial":
        p = _narrowed(tuning, p, block.velocity_body, number == 0.0)
        first_rest = select(resting, 1.0 - old.rested, 0.0)
        for i in range(3):
            noise[model.BIAS + i] += first_rest * dot(rate - bias, rate - bias)
    p = kalman.propagated(model.transition(slopes), p, noise)

    east, north = x[model.SWAY : model.SWAY + 2]
    squared = least(0.5 * (east * east + north * north), _FARTHEST**2)
    sway = old.sway + (squared - old.sway) * share(dt, tuning.sway_memory)
    sway_noise = (tuning.sway**2 + greatest(sway, squared) * tuning.sway_time) * per_time
    rest_noise = tuning.rest_noise**2 * per_time + dot(rate - bias, rate - bias)
    measurements = [
        *((-entry, sway_noise, block.pushing > 0.5 * dt) for entry in (east, north)),
        *((entry, rest_noise, resting) for entry in rate - bias),
    ]
    if sensing == "magnetic":
        disturbance = part(x, model.LOCAL) + slopes.per_iron @ part(x, model.IRON)
        misfit, strength = moved.field - slopes.field - disturbance, _strength(slopes)
        size, fits = _judged(tuning, misfit, p, slopes)
        trust = select(read, trust.after(dt, motion, moved.field, size, fits), trust)
        density = strength * (tuning.field_noise**2 + trust.misfit * tuning.misfit_time)
        believed = read & (trust.wary <= 0.0)
        measurements += [(entry, density / greatest(dt, 0.05), believed) for entry in misfit]

    error, updates = (0.0,) * model.SIZE, list(old.updates)
    for i, h in enumerate(model.measurement_rows(slopes, sensing)):
        residual, variance, used = measurements[i]
        error, p, updates[i] = kalman.updated(
            error, p, h, residual, variance, select(used, 1.0, 0.0)
        )
    state = (0.0, 0.0, 0.0, *(a + b for a, b in zip(x[3:], error[3:], strict=True)))
    return Filter(
        unit(ROTATIONS.exp_map(part(error, model.ANGLE)) @ moved.attitude),
        *kalman.without(model.unused(sensing), state, p),
        sway, gap, level, stillness, select(resting, 1.0, old.rested), trust,
        select(lost, 1.0, 0.0), start.conjugate() @ moved.attitude, slopes, tuple(updates),
    )  # fmt: skip
