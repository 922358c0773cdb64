"""What the navigation filter does at its first position fix, and when it keeps refusing them."""

from dataclasses import replace

from polhode.algebra.blocks import Matrix, blocks, diagonal, zeros
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest, least
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.matrix import outer
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import Vec3, along_z, dot
from polhode.estimation import inertial_filter
from polhode.estimation.aids import GATE
from polhode.estimation.inertial_filter import Belief, InertialFilter, Innovation, Measurement
from polhode.estimation.inertial_state import GYRO_BIAS, FilterState
from polhode.estimation.kalman import Update
from polhode.jit import select, value

# When fixes are refused for this long, it is the filter that is wrong. Outliers start with a leap,
# and are waited out for longer than an error that crept past the gate.
_PATIENCE, _SHORT_PATIENCE, _LEAP = 20.0, 1.5, 10.0 * GATE**2
_JUMP = 30.0  # Its cost.
_LEAST_REFUSED, _SETTLED = 2.0, 8.0  # Fixes.
_OUTAGE = 5.0  # After so many seconds without a fix, the filter has to settle again.
UNKNOWN_PLACE = 100.0  # The sigma of a position, in metres or in a fix's sigmas.


@value
class Widening:
    """The variances that a jump adds."""

    level: float
    height: float
    velocity: float  # Not zero where the filter gives in.
    attitude: float


NO_JUMP = Widening(0.0, 0.0, 0.0, 0.0)


@value
class Track:
    """How the position fixes have been faring."""

    placed: tuple[float, float]  # 1 once the level position, or the height, is not from the start.
    last_good: float  # The time.
    misfit: float = 0.0  # The sum of their normalised innovations squared, each up to the gate.
    accepted: float = 0.0
    settled: float = 0.0  # Those accepted since the last outage.
    refused: float = 0.0  # In a row.
    patience: float = 0.0
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)  # The last innovation.
    leap: tuple[float, ...] = (0.0, 0.0, 0.0)  # The first of those refused, if it came suddenly.


@value
class Updated:
    belief: Belief
    track: Track
    innovation: Innovation
    jump: Widening
    updates: tuple[Update, ...]  # For a smoother.


def jump_noise(setting: InertialFilter, state: FilterState, jump: Widening) -> Matrix:
    own = [jump.height if drift.is_offset else 0 for drift in setting.drifts]
    rest = [jump.velocity] * 3 + [jump.attitude] * 3 + [0] * (state.start_of(0) - GYRO_BIAS) + own
    up = state.pose.rotation.conjugate().rotate(along_z(1.0))
    place = Matrix(outer(up, up * (jump.height - jump.level)).rows).plus_diagonal(jump.level)
    return blocks([place, zeros(3, len(rest))], [zeros(len(rest), 3), diagonal(rest)])


def update(
    setting: InertialFilter,
    belief: Belief,
    track: Track,
    seen: Measurement,
    time: float,
    gate: float,
    is_position: bool = True,
    wanted: bool = True,
    is_believed: bool = False,
) -> Updated:
    """`inertial_filter.update`, which keeps track of a reading that `is_position`.

    That is a fix if it has a level part. One that `is_believed` is taken however far off it is.
    """
    east, north, up = (is_position & (sigma > 0.0) for sigma in seen.sigmas[:3])
    is_fix, waited = east | north, time - track.last_good
    counts = is_fix & wanted
    is_lost = (track.refused >= _LEAST_REFUSED) & (waited > track.patience)
    gives_in = counts & (is_lost | is_believed)
    level, height = (
        select(has & wanted, 1.0 - placed, 0.0)
        for has, placed in zip((is_fix, up), track.placed, strict=True)
    )

    pose, residual = belief.state.pose, Vec3(*seen.residual[:3])
    shift = Vec3(residual.x * level, residual.y * level, residual.z * height)
    off = residual - pose.rotation.rotate(Vec3(*belief.error[:3]))
    # Only what has crept in since any leap says that the velocity and the attitude are wrong.
    crept, span = off - Vec3(*track.leap), greatest(waited, 1.0) ** 2
    speed = (dot(crept, crept) + 1e-12) / span
    lost = Widening(dot(off, off), dot(off, off), 4.0 * speed, least(0.04 * speed / span, 0.01))
    unknown = (UNKNOWN_PLACE * greatest(greatest(seen.sigmas[0], seen.sigmas[2]), 1.0)) ** 2
    first = Widening(unknown * level, unknown * height + shift.z * shift.z, 0.0, 0.0)
    jump = select(gives_in, lost, first)
    # A leap that stays must not pass for drift, once the sigmas have grown to cover it.
    leap = Vec3(*track.leap)
    stays = is_fix & (dot(crept, crept) < least(dot(off, off), dot(leap, leap)))
    gate = select(gives_in, gate, select(stays, 0.0, gate))

    state = replace(
        belief.state, pose=Pose(pose.rotation, (pose.vectors[0] + shift, pose.vectors[1]))
    )
    widened = Symmetric.of(belief.covariance.matrix() + jump_noise(setting, state, jump))
    after, innovation, updates = inertial_filter.update(
        replace(belief, state=state, covariance=widened),
        replace(seen, residual=(*(residual - shift), *seen.residual[3:])),
        gate,
        wanted,
        is_fix & (track.refused > 0.0),
    )

    # Fixes that keep one offset are as likely as any. Or the guess that gave in first would win.
    offset, is_refused = innovation.values[:3], innovation.refused > 0.0
    change = Vec3(*offset) - Vec3(*track.offset)
    scatter = dot(change, change) / 6.0 + seen.sigmas[0] * seen.sigmas[0] + 1e-100
    steady = least(belief.cost + 3.0 * log_of_normal(scatter) + 3.0, after.cost)
    cost = select(is_fix & is_refused & (track.refused > 0.0), steady, after.cost)

    leapt = (innovation.squared > _LEAP) & (track.settled >= _SETTLED)
    begun = select(leapt, (_PATIENCE, offset), (_SHORT_PATIENCE, (0.0,) * 3))
    patience, leaped = select(track.refused > 0.0, (track.patience, track.leap), begun)
    seen_too = replace(
        track, misfit=track.misfit + least(innovation.squared, GATE**2), offset=offset
    )
    settled = select((waited > _OUTAGE) & (track.refused == 0.0), 0.0, track.settled) + 1.0
    judged = select(
        is_refused,
        replace(seen_too, refused=track.refused + 1.0, patience=patience, leap=leaped),
        Track(track.placed, time, seen_too.misfit, track.accepted + 1.0, settled, offset=offset),
    )
    placed = track.placed[0] + level, track.placed[1] + height
    after = replace(after, cost=cost + select(gives_in, _JUMP, 0.0))
    return Updated(
        after, replace(select(counts, judged, track), placed=placed), innovation, jump, updates
    )
