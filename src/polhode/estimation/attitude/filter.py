"""The causal filter: one step for each block.

The accelerometer is not taken for gravity. It is integrated, and the measurement is that the body
does not go far: a tilt makes it seem to run away, while shaking of any strength does not.
"""

import itertools
from dataclasses import replace

from polhode.algebra.blocks import Matrix, diagonal, total
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import clip, greatest, least
from polhode.algebra.matrix import outer, skew
from polhode.algebra.quaternion import Quat, as_matrix, unit
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, dot, inverse_length, norm
from polhode.estimation import kalman
from polhode.estimation.attitude import model
from polhode.estimation.attitude.knot import BLANK, Knot, reported_rows
from polhode.estimation.attitude.levelling import UNLEVEL, Gap, Level, is_lost, levelled
from polhode.estimation.attitude.model import Moved, Sensing, Slopes, part
from polhode.estimation.attitude.stillness import Stillness
from polhode.estimation.attitude.sums import IDENTITY, SampleSums
from polhode.estimation.attitude.trust import BRISK, NO_FIELD, FieldHistory, Trust
from polhode.estimation.attitude.tuning import Tuning, share
from polhode.estimation.kalman import Row, Update, Vector
from polhode.jit import select, sqrt, value

_FARTHEST = 10.0  # m: a larger displacement is not trusted any less.
_UNFELT = 5.0  # m/s² that may pass while the accelerometer is missing.
_TIMING = 1e-3  # s by which a sample may be early or late.


@value
class LastStep:
    """What the smoother needs of it."""

    turn: Quat
    slopes: Slopes
    updates: tuple[Update, ...]


_NO_UPDATE = Update((0.0,) * model.SIZE, 0.0, 0.0)


@value
class Filter:
    knot: Knot  # With the attitude.
    state: Vector  # Its ANGLE is zero between steps.
    covariance: Symmetric
    sway: float  # The recent mean square of the displacement.
    gap: Gap
    level: Level
    stillness: Stillness
    started: float  # 1 once there has been a block,
    rested: float  # and once the body has been at rest.
    per_unit: float  # 1 / the size of the magnetometer's first reading, and zero before that.
    trust: Trust
    last: LastStep | None  # It is never read, so a filter that is not smoothed may drop it.


def initial(tuning: Tuning) -> Filter:
    sigmas = [0.0] * model.SIZE
    sigmas[model.BIAS : model.BIAS + 3] = [tuning.vertical_bias] * 3
    sigmas[model.SCALE : model.SCALE + 9] = [
        tuning.scale if i % 4 == 0 else tuning.misalignment for i in range(9)
    ]
    sigmas[model.ACCEL_BIAS : model.ACCEL_BIAS + 3] = [tuning.accel_bias] * 3
    zeros, covariance = (0.0,) * model.SIZE, Symmetric.of(diagonal([x * x for x in sigmas]))
    return Filter(
        BLANK, zeros, covariance, tuning.first_sway**2,
        Gap(0.0, 0.0, 0.0), UNLEVEL, Stillness(0.0, ZERO, ZERO, ZERO), 0.0, 0.0, 0.0, NO_FIELD,
        LastStep(IDENTITY, model.FLAT, (_NO_UPDATE,) * model.MEASUREMENTS),
    )  # fmt: skip


def _in_first_unit(block: SampleSums, per_unit: float) -> tuple[SampleSums, float]:
    per_unit = select(per_unit > 0.0, per_unit, block.readings / (norm(block.field) + 1e-150))
    scaled = replace(block, field=block.field * per_unit, per_delay=block.per_delay * per_unit)
    return scaled, per_unit


def _widened(tuning: Tuning, p: Symmetric, force: Vec3, level: bool, vertical: bool) -> Symmetric:
    """The gyro's bias gets its full variance about the level axes or the vertical.

    Without a field, only rest shows the bias about the vertical of a level vehicle, and a wide
    prior would let lasting accelerations pass for one.
    """
    up, rows = force * inverse_length(force), [list(row) for row in p.matrix().rows]
    across, along = (
        select(each, tuning.bias**2 - tuning.vertical_bias**2, 0.0) for each in (level, vertical)
    )
    added = skew(ZERO, across) + outer(up, up) * (along - across)
    for i, j in itertools.product(range(3), repeat=2):
        rows[model.BIAS + i][model.BIAS + j] += added.rows[i][j]
    return Symmetric.of(Matrix(rows))


def _strength(slopes: Slopes) -> float:
    return dot(slopes.field, slopes.field) + 1e-12


def _process_noise(
    tuning: Tuning, block: SampleSums, slopes: Slopes, trust: Trust, tilt: float, heading: float
) -> dict[int, float]:
    dt, strength, anew = block.duration, _strength(slopes), 1.0 - slopes.field_kept
    unfelt = (_UNFELT * clip(dt - block.pushing, 0.0, 1.0)) ** 2 + (1.0 - slopes.motion_kept)
    excess = select(trust.wary > 0.0, 0.0, greatest(trust.misfit - tuning.usual_misfit**2, 0.0))
    local = tuning.local**2 * (1.0 - slopes.local_kept**2) + tuning.local_change * excess * dt
    iron = (tuning.iron**2 + trust.fit.variance) * anew
    iron += (tuning.iron_walk**2 + tuning.iron_change * excess) * dt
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


def _field_chosen(
    old: Filter, trust: Trust, moved: Moved, read: bool, settling: bool
) -> tuple[Vector, Trust, bool]:
    """The state, with the rival's field and iron if it takes over, as it does while settling."""
    x, slopes, known = list(old.state), moved.slopes, part(old.state, model.FIELD)
    unknown_delay = old.covariance.matrix().rows[model.DELAY][model.DELAY]
    blur = unknown_delay * dot(slopes.per_delay, slopes.per_delay)
    surveyed = trust.surveyed(slopes.duration, moved.field, slopes.per_iron, blur)
    trust = select(read, surveyed, replace(trust, silence=trust.silence + slopes.duration))
    anew = read & (settling | trust.is_outdone(known))
    for at, found in (model.FIELD, trust.fit.field), (model.IRON, trust.fit.iron):
        x[at : at + 3] = select(anew, found, part(x, at))
    return tuple(x), select(anew, trust.renewed(known), trust), anew


def _judged(tuning: Tuning, misfit: Vec3, p: Symmetric, slopes: Slopes) -> tuple[float, bool]:
    """The part of the squared misfit that the filter's doubt leaves, and whether it is allowed."""
    strength, rows = _strength(slopes), model.field_rows(slopes)
    pairs = [(e * e, kalman.variance_along(p, h)) for e, h in zip(misfit, rows, strict=True)]
    x, y, z = (squared < tuning.gate**2 * strength + 4.0 * doubt for squared, doubt in pairs)
    left = total(greatest(squared - doubt, 0.0) for squared, doubt in pairs)
    return left / strength, x & y & z


def _knot(tuning: Tuning, attitude: Quat, now: Filter, anew: bool, lost: bool) -> Knot:
    field, trust = part(now.state, model.FIELD), now.trust
    iron = part(now.state, model.IRON)
    disturbed = (trust.wary > 0.0) | (dot(iron, iron) > tuning.gate**2 * dot(field, field))
    rest: Row = [0] * (model.SIZE - model.REPORTED)
    x, y, z, free = (
        kalman.variance_along(now.covariance, row + rest) + _TIMING**2 * now.gap.spin
        for row in reported_rows(field.x, field.y, trust.evidence.total)
    )
    return Knot(
        attitude, part(now.state, model.BIAS), field.x, field.y, Vec3(x, y, z), free,
        trust.evidence.total, select(disturbed, 1.0, 0.0), select(anew, 0.0, 1.0),
        select(lost, 1.0, 0.0), trust.contested(field),
    )  # fmt: skip


def step(tuning: Tuning, old: Filter, block: SampleSums, sensing: Sensing) -> Filter:
    """Until the first reading, either `sensing` gives the same, and "inertial" is less work."""
    dt, bias, is_first = block.duration, part(old.state, model.BIAS), old.started == 0.0
    per_time, read = 1.0 / (dt + 1e-9), block.readings > 0.0
    block, per_unit = _in_first_unit(block, old.per_unit)

    gap, doubt = old.gap.after(block)
    lost = is_lost(old.level, gap, block) | is_first
    level, trust = select(lost, (UNLEVEL, NO_FIELD), (old.level, old.trust))
    settling = level.settling()
    level, start = levelled(level, old.knot.attitude, block)
    moved = model.moved_through(start, block, old.state)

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
    motion = select(resting, 0.0, least(sqrt(spin) / BRISK, 1.0))

    x, anew = old.state, False
    if sensing == "magnetic":
        rival = trust.rival.turned(as_matrix(start @ old.knot.attitude.conjugate()))
        trust = replace(trust, rival=select(settling, rival, trust.rival))
        x, trust, anew = _field_chosen(old, trust, moved, read, settling)
    x, slopes = model.predicted(tuning, x, moved, motion, settling, anew)
    turning = (tuning.gyro_noise**2 + tuning.gyro_noise_turning**2 * spin) * dt + doubt
    turning += least(block.missed, 1.0)
    tilt, heading = select(settling, (level.variance(), 0.0), (turning, turning))
    noise = _process_noise(tuning, block, slopes, trust, tilt, heading)
    first_rest = select(resting & (per_unit == 0.0), 1.0 - old.rested, 0.0)
    for i in range(3):
        noise[model.BIAS + i] += first_rest * dot(rate - bias, rate - bias)
    first_reading = read & (old.per_unit == 0.0)
    noise[model.DELAY] = select(first_reading, tuning.delay**2, 0.0)
    shows_vertical = first_reading & (old.rested == 0.0)
    p = _widened(tuning, old.covariance, block.velocity_body, is_first, shows_vertical)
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
        # A new field has this reading in it already, among others.
        misfit = select(anew, ZERO, model.field_misfit(x, moved))
        size, fits = _judged(tuning, misfit, p, slopes)
        gained = FieldHistory.of(dt, motion, resting)
        trust = select(read, trust.judged(gained, dt, slopes.field, size, fits), trust)
        density = _strength(slopes) * (tuning.field_noise**2 + trust.misfit * tuning.misfit_time)
        believed = read & (trust.wary <= 0.0)
        measurements += [(entry, density / greatest(dt, 0.05), believed) for entry in misfit]

    (residuals, noises, used), error = zip(*measurements, strict=True), (0.0,) * model.SIZE
    rows, weights = model.measurement_rows(slopes, sensing), [select(x, 1.0, 0.0) for x in used]
    error, p, made = kalman.applied(
        error, p, kalman.weighed(error, p, rows, residuals, noises, weights)
    )
    updates = made + (_NO_UPDATE,) * (model.MEASUREMENTS - len(made))
    state = (0.0, 0.0, 0.0, *(a + b for a, b in zip(x[3:], error[3:], strict=True)))
    now = Filter(
        old.knot, *kalman.without(model.unused(sensing), state, p), sway, gap, level, stillness,
        1.0, select(resting, 1.0, old.rested), per_unit, trust,
        LastStep(start.conjugate() @ moved.attitude, slopes, updates),
    )  # fmt: skip
    attitude = unit(ROTATIONS.exp_map(part(error, model.ANGLE)) @ moved.attitude)
    return replace(now, knot=_knot(tuning, attitude, now, anew, lost))
