"""The causal filter: one step for each block.

The accelerometer is not taken for gravity. It is integrated, and the measurement is that the body
does not go far: a tilt makes it seem to run away, while shaking of any strength does not.
"""

import functools
import operator

from polhode.algebra.blocks import diagonal
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.quaternion import Quat, as_matrix, unit
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross, dot, inverse_length, norm
from polhode.inertial.ahrs import kalman, model
from polhode.inertial.ahrs.blocks import IDENTITY, Block
from polhode.inertial.ahrs.kalman import Update
from polhode.inertial.ahrs.model import Slopes, Vector, part
from polhode.inertial.ahrs.monitors import Stillness, Trust, share
from polhode.inertial.ahrs.tuning import Tuning
from polhode.jit import Table, branches, select, sqrt, value

_LOST = 0.5  # rad of doubt, beyond which the filter starts its attitude and field again.
_UP = Vec3(0.0, 0.0, 9.8)
_NO_FIELD = Trust(-1.0, 0.0, 0.0, ZERO, 0.0)


@value
class Gap:
    blind: float  # s since the last block with all its rates.
    doubt: float  # rad² that this has added.
    spin: float  # The recent mean of ω².
    force: Vec3  # The recent mean, in the filter's frame.


@value
class Filter:
    attitude: Quat
    state: Vector  # Its ANGLE is zero between steps.
    covariance: Symmetric
    sway: float  # The recent mean square of the displacement.
    gap: Gap
    stillness: Stillness
    trust: Trust
    slopes: Slopes  # These two are of the last step, for the smoother.
    updates: tuple[Update, ...]


def initial(tuning: Tuning, attitude: Quat = IDENTITY) -> Filter:
    sigmas = [0.0] * model.SIZE
    sigmas[model.BIAS : model.BIAS + 3] = [tuning.bias] * 3
    sigmas[model.SCALE : model.SCALE + 3] = [tuning.scale] * 3
    sigmas[model.ACCEL_BIAS : model.ACCEL_BIAS + 3] = [tuning.accel_bias] * 3
    sigmas[model.DELAY] = tuning.delay
    zeros = (0.0,) * model.SIZE
    return Filter(
        attitude,
        zeros,
        Symmetric.of(diagonal([sigma * sigma for sigma in sigmas])),
        0.1,
        Gap(0.0, 1.0, 0.0, _UP),
        Stillness(0.0, ZERO, ZERO, ZERO),
        _NO_FIELD,
        model.FLAT,
        (Update(zeros, 0.0, 0.0),) * model.MEASUREMENTS,
    )


@branches
def _levelled(attitude: Quat, force_start: Vec3, lost: bool) -> Quat:
    """After the shortest turn that puts the force upward, if the attitude is lost."""
    if not lost:
        return attitude
    up = attitude.rotate(force_start)
    up = up * inverse_length(up)
    return unit(Quat(1.0 + up.z, up.y + select(up.z < -0.999999, 1.0, 0.0), -up.x, 0.0)) @ attitude


def _widened(gap: Gap, block: Block) -> tuple[Gap, float, bool]:
    """With the variance that missing rates add to the attitude, and whether it is lost."""

    def doubt(time: float) -> float:
        """The rate is taken to change by its own size in a quarter of a second."""
        return least((0.01 + spin) * (time * share(time, 0.25)) ** 2, 3.0)

    dt, measured = block.duration, block.duration - block.blind
    spin = gap.spin + (block.spin - gap.spin * least(dt, 0.3)) * select(measured > 0.0, 1.0, 0.0)
    added = doubt(gap.blind + block.blind) - doubt(gap.blind)
    # A mean force far from upward means that the gyro has failed, as when it saturates.
    lost = (gap.doubt + added > _LOST**2) | (gap.force.z < 0.5 * norm(gap.force) - 1.0)
    waiting = (block.blind > 0.5 * dt) | (lost & (block.pushing <= 0.0))
    blind, total = select(waiting, (gap.blind + block.blind, gap.doubt + added), (0.0, 0.0))
    return Gap(blind, total, spin, gap.force), added, lost


def step(given: tuple[Tuning, Table[Block]], old: Filter, number: float) -> Filter:
    tuning, block, x = given[0], given[1][number], list(old.state)
    dt, bias = block.duration, part(x, model.BIAS)
    per_time, per_reading = 1.0 / (dt + 1e-9), 1.0 / greatest(block.readings, 1.0)
    gap, doubt, lost = _widened(old.gap, block)
    kept = select(lost, 0.0, 1.0)

    # The block's sums, less the sensors' errors, in the filter's frame.
    start = _levelled(old.attitude, block.velocity, lost)
    axes = as_matrix(start)
    per_bias, per_scale = axes @ block.per_bias, axes @ block.per_scale
    drift = -(per_bias @ bias + per_scale @ part(x, model.SCALE))
    attitude = ROTATIONS.exp_map(drift) @ start @ block.turn
    pushed = per_bias * (block.pushing * per_time) @ part(x, model.ACCEL_BIAS)
    velocity, position = axes @ block.velocity - pushed, axes @ block.position - pushed * (dt / 2)
    velocity += cross(drift, velocity) * 0.5
    position += cross(drift, position) * (1.0 / 3.0)
    per_iron, per_delay = axes @ block.per_iron * per_reading, axes @ block.per_delay * per_reading
    field = axes @ block.field * per_reading
    field += cross(drift, field) * 0.5 - per_delay * x[model.DELAY]
    gap = Gap(
        gap.blind,
        gap.doubt,
        gap.spin,
        select(lost, _UP, gap.force + (velocity - gap.force * block.pushing) * 0.4),
    )

    rate, read = block.angle_body * per_time, block.readings > 0.0
    field_body = block.turn.conjugate().rotate(block.field * per_reading)
    stillness = old.stillness.after(
        select(block.blind > 0.0, 0.0, dt),
        rate,
        block.velocity_body * per_time,
        select(read, field_body, old.stillness.field),
    )
    resting = stillness.at_rest(bias) & (block.blind <= 0.0)
    spin = greatest(block.spin * per_time - dot(rate * 2.0 - bias, bias), 0.0)
    motion = select(resting, 0.0, least(sqrt(spin) / 0.5, 1.0))

    trust = select(lost, _NO_FIELD, old.trust)
    anew = read & trust.outdone()
    trust = select(anew, Trust(0.0, 0.0, 0.0, field, 0.0), trust)
    field_kept = select(anew, 0.0, 1.0)
    local_kept = field_kept * (1.0 - share(dt * (0.02 + motion), tuning.local_time))
    sway_kept = kept * (1.0 - share(dt, tuning.leak))
    for i, (gained, moved, seen) in enumerate(zip(velocity, position, field, strict=True)):
        x[model.FIELD + i] = select(anew, seen, x[model.FIELD + i])
        x[model.LOCAL + i] *= local_kept
        x[model.IRON + i] *= field_kept
        if i < 2:
            speed = x[model.VELOCITY + i]
            x[model.SWAY + i] = x[model.SWAY + i] * sway_kept + (speed * dt + moved) * kept
            x[model.VELOCITY + i] = (speed + gained) * kept
    earth = part(x, model.FIELD)
    strength = dot(earth, earth) + 1e-12
    slopes = Slopes(
        dt, per_bias, per_scale, velocity, sway_kept, local_kept, field_kept, kept,
        earth, per_iron, per_delay,
    )  # fmt: skip

    turning = (tuning.gyro_noise**2 + tuning.gyro_noise_turning**2 * spin) * dt + doubt
    numb = clip(dt - block.pushing, 0.0, 1.0)
    noises = (
        (model.ANGLE, 2, select(lost, _LOST**2, turning)),
        (model.ANGLE + 2, 1, turning * kept),
        (model.BIAS, 3, tuning.bias_walk**2 * dt),
        (model.VELOCITY, 2, tuning.accel_noise**2 * dt + (5.0 * numb) ** 2 + (1.0 - kept)),
        (model.ACCEL_BIAS, 3, tuning.accel_bias_walk**2 * dt),
        (model.FIELD, 3, strength * (1.0 - field_kept)),
        (model.LOCAL, 3, strength * tuning.local**2 * (1.0 - local_kept**2)),
        (model.IRON, 3, strength * select(anew, tuning.iron**2, tuning.iron_walk**2 * dt)),
    )
    noise = {at + i: variance for at, count, variance in noises for i in range(count)}
    p = kalman.propagated(model.transition(slopes), old.covariance, noise)

    misfit = field - earth - part(x, model.LOCAL) - per_iron @ part(x, model.IRON)
    fits = functools.reduce(
        operator.and_,
        (
            entry * entry < tuning.gate**2 * strength + 4.0 * kalman.variance_along(p, h)
            for entry, h in zip(misfit, model.field_rows(slopes), strict=True)
        ),
    )
    trust = select(
        read, trust.after(dt, motion, field, dot(misfit, misfit) / strength, fits), trust
    )

    sway_x, sway_y = x[model.SWAY], x[model.SWAY + 1]
    squared = least(0.5 * (sway_x * sway_x + sway_y * sway_y), 100.0)
    sway = old.sway + (squared - old.sway) * share(dt, tuning.sway_memory)
    sway_noise = (tuning.sway**2 + greatest(sway, squared) * tuning.sway_time) * per_time
    turned = rate - bias
    rest_noise = tuning.rest_noise**2 * per_time + dot(turned, turned)
    field_noise = strength * (tuning.field_noise**2 + trust.misfit * tuning.misfit_time)
    field_noise /= greatest(dt, 0.05)
    measurements = (
        *((-entry, sway_noise, block.pushing > 0.5 * dt) for entry in (sway_x, sway_y)),
        *((entry, rest_noise, resting) for entry in turned),
        *((entry, field_noise, read & (trust.wary <= 0.0)) for entry in misfit),
    )
    error, updates = (0.0,) * model.SIZE, []
    for h, (residual, variance, used) in zip(
        model.measurement_rows(slopes), measurements, strict=True
    ):
        error, p, update = kalman.updated(error, p, h, residual, variance, select(used, 1.0, 0.0))
        updates.append(update)

    attitude = unit(ROTATIONS.exp_map(part(error, model.ANGLE)) @ attitude)
    state = (0.0, 0.0, 0.0, *(a + b for a, b in zip(x[3:], error[3:], strict=True)))
    return Filter(attitude, state, p, sway, gap, stillness, trust, slopes, tuple(updates))
