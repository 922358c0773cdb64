"""What the navigation filter does at its first position fix, and when it keeps refusing them."""

from dataclasses import replace

from polhode.algebra.blocks import diagonal
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest, least
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.estimation import inertial_filter
from polhode.estimation.aids import GATE
from polhode.estimation.inertial_filter import Belief, Filter, Innovation, Measurement
from polhode.estimation.inertial_state import GYRO_BIAS, FilterState
from polhode.estimation.kalman import Update
from polhode.jit import leaves, rebuild, select, value

# When fixes are refused for this long, it is the filter that is wrong. Outliers start with a leap,
# and are waited out for longer than an error that crept past the gate.
_PATIENCE, _SHORT_PATIENCE, _LEAP = 20.0, 1.5, 10.0 * GATE**2
_JUMP = 30.0  # Its cost.
_LEAST_REFUSED, _SETTLED = 2.0, 8.0  # Fixes.
UNKNOWN_PLACE = 100.0  # The sigma of a position, in metres or in a fix's sigmas.

Jump = tuple[float, float, float]  # The variances that it adds to position, velocity and attitude.
NO_JUMP = (0.0, 0.0, 0.0)


@value
class Track:
    """How the position fixes have been faring."""

    placed: float  # 1 once the position is the world's, and no longer counts from the start.
    last_good: float  # The time.
    misfit: float = 0.0  # The sum of their normalised innovations squared, each up to the gate.
    accepted: float = 0.0
    refused: float = 0.0  # In a row.
    patience: float = 0.0
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)  # The last innovation.


@value
class Updated:
    belief: Belief
    track: Track
    innovation: Innovation
    jump: Jump
    updates: tuple[Update, ...]  # For a smoother.


def jump_noise(setting: Filter, size: int, jump: Jump) -> list[float]:
    """The diagonal that a jump adds to the covariance."""
    own = [jump[0] if drift.is_offset else 0 for drift in setting.drifts]
    return [each for each in jump for _ in range(3)] + [0] * (size - GYRO_BIAS - len(own)) + own


def _shifted(setting: Filter, state: FilterState, by: Vec3) -> FilterState:
    pose, pairs = state.pose, zip(leaves(state.own), setting.drifts, strict=True)
    own = rebuild(state.own, (x - by.z if drift.is_offset else x for x, drift in pairs))
    return replace(
        state, pose=Pose(pose.rotation, (pose.vectors[0] + by, pose.vectors[1])), own=own
    )


def update(
    setting: Filter,
    belief: Belief,
    track: Track,
    seen: Measurement,
    time: float,
    gate: float,
    is_fix: bool = True,
    wanted: bool = True,
    is_believed: bool = False,
) -> Updated:
    """`inertial_filter.update`, which keeps track of a reading that `is_fix`, of position.

    One that `is_believed` is taken however far off it is.
    """
    counts, waited = is_fix & wanted, time - track.last_good
    is_first = counts & (track.placed == 0.0)
    is_lost = (track.refused >= _LEAST_REFUSED) & (waited > track.patience)
    gives_in = counts & (is_lost | is_believed)

    pose, residual = belief.state.pose, Vec3(*seen.residual[:3])
    shift = select(is_first, residual, ZERO)
    off = residual - pose.rotation.rotate(Vec3(*belief.error[:3]))
    squared, span = dot(off, off), greatest(waited, 1.0) ** 2
    lost = squared, 4.0 * squared / span, least(0.04 * squared / (span * span), 0.01)
    unknown = (UNKNOWN_PLACE * greatest(seen.sigmas[2], 1.0)) ** 2
    jump = select(is_first, (unknown, 0.0, 0.0), select(gives_in, lost, NO_JUMP))

    widened = belief.covariance.matrix() + diagonal(jump_noise(setting, len(belief.error), jump))
    after, innovation, updates = inertial_filter.update(
        replace(
            belief, state=_shifted(setting, belief.state, shift), covariance=Symmetric.of(widened)
        ),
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

    leapt = (innovation.squared > _LEAP) & (track.accepted >= _SETTLED)
    patience = select(
        track.refused > 0.0, track.patience, select(leapt, _PATIENCE, _SHORT_PATIENCE)
    )
    misfit = track.misfit + least(innovation.squared, GATE**2)
    judged = select(
        is_refused,
        Track(1.0, track.last_good, misfit, track.accepted, track.refused + 1.0, patience, offset),
        Track(1.0, time, misfit, track.accepted + 1.0, 0.0, 0.0, offset),
    )
    after = replace(after, cost=cost + select(gives_in, _JUMP, 0.0))
    return Updated(after, select(counts, judged, track), innovation, jump, updates)
