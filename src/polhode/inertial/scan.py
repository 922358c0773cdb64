"""The filter's step through the keyframes, with its handling of fixes that do not fit."""

from dataclasses import replace

from polhode.algebra.blocks import diagonal
from polhode.algebra.covariance import Symmetric
from polhode.algebra.elementary import greatest, least
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.vector import Vec3, dot
from polhode.inertial import measurements
from polhode.inertial.filter import (
    GATE,
    Belief,
    FilterLeg,
    FilterState,
    Innovation,
    Variances,
    predict,
    update,
)
from polhode.inertial.measurements import Aids
from polhode.jit import Table, branches, select, sqrt, value

# When fixes are refused for this long, it is the filter that is wrong. Outliers start with a leap,
# and are waited out for longer than an error that crept past the gate.
PATIENCE, _SHORT_PATIENCE, _LEAP = 20.0, 1.5, 10.0 * GATE
_JUMP = 30.0  # Its cost.
_LEAST_REFUSED, _SETTLED = 2.0, 8.0  # Fixes.


@value
class Setting:
    legs: Table[FilterLeg]
    aids: Table[Aids]
    about: (
        Table[FilterState] | None
    )  # Where to linearise. Without it, the filter follows its estimate.
    tuning: Variances
    gravity: Vec3
    lever_arm: Vec3
    declination: float
    present: tuple[str, ...]  # Which aids the log has at all.


@value
class Track:
    """How the fixes have been faring."""

    misfit: float  # The sum of their normalised innovations squared, each up to the gate.
    accepted: float
    refused: float  # In a row.
    last_good: float
    patience: float
    offset: Vec3  # The last innovation.


@value
class Running:
    belief: Belief
    track: Track
    innovation: Innovation  # Of this keyframe's position fix.
    widened: tuple[float, float, float]  # The variances of a jump in position, velocity and angle.


NO_INNOVATION = Innovation((0.0,) * 3, (0.0,) * 3, 0.0, 0.0)
NO_JUMP = (0.0, 0.0, 0.0)


def jump_noise(widened: tuple[float, ...]) -> list[float]:
    return [variance for variance in widened for _ in range(3)] + [0] * 7


@branches
def _fixed(setting: Setting, aids: Aids, now: Running) -> Running:
    if not aids.position_sigma.x > 0.0:
        return now
    belief, track, wanted = now.belief, now.track, aids.withheld == 0.0
    seen = measurements.position(belief.state, aids, setting.lever_arm, sqrt(setting.tuning.fixes))
    waited = aids.time - track.last_good
    lost = (track.refused >= _LEAST_REFUSED) & (waited > track.patience)
    off = Vec3(*seen.residual) - belief.state.pose.rotation.rotate(Vec3(*belief.error[:3]))
    squared, span = dot(off, off), greatest(waited, 1.0)
    jump = (
        squared,
        4.0 * squared / (span * span),
        least(0.04 * squared / (span * span * span * span), 0.01),
    )
    widened = select(wanted & (lost | (aids.jump > 0.0)), jump, NO_JUMP)
    covariance = Symmetric.of(belief.covariance.matrix() + diagonal(jump_noise(widened)))
    belief, innovation = update(
        replace(belief, covariance=covariance), seen, wanted, track.refused > 0.0
    )
    offset = Vec3(*innovation.values)
    # Fixes that keep one offset are as likely as any. Or the guess that gave in first would win.
    change = offset - track.offset
    steady = (
        now.belief.cost + 3.0 * log_of_normal(dot(change, change) / 6.0 + seen.variances[0]) + 3.0
    )
    cost = select(
        (innovation.refused > 0.0) & (track.refused > 0.0), least(steady, belief.cost), belief.cost
    )
    belief = replace(belief, cost=cost + select(widened[0] > 0.0, _JUMP, 0.0))
    leapt = (innovation.squared > _LEAP) & (track.accepted >= _SETTLED)
    patience = select(track.refused > 0.0, track.patience, select(leapt, PATIENCE, _SHORT_PATIENCE))
    misfit = track.misfit + least(innovation.squared, GATE)
    judged = select(
        innovation.refused == 0.0,
        Track(misfit, track.accepted + 1.0, 0.0, aids.time, 0.0, offset),
        Track(misfit, track.accepted, track.refused + 1.0, track.last_good, patience, offset),
    )
    return Running(belief, select(wanted, judged, track), innovation, widened)


@branches
def _aided(belief: Belief, is_there: bool, measure: object, *arguments: object) -> Belief:
    assert callable(measure)
    return update(belief, measure(belief.state, *arguments))[0] if is_there else belief


def step(setting: Setting, now: Running, row: float) -> Running:
    aids, about = setting.aids[row], None if setting.about is None else setting.about[row]
    belief = predict(now.belief, setting.legs[row], setting.tuning, setting.gravity, about)
    now = _fixed(setting, aids, Running(belief, now.track, NO_INNOVATION, NO_JUMP))
    others = {
        "velocity": (aids.velocity_sigma.x, measurements.velocity, aids, setting.lever_arm),
        "attitude": (aids.attitude_sigma, measurements.attitude, aids),
        "magnetometer": (aids.has_field, measurements.heading, aids, setting.declination),
        "standstill": (aids.still, measurements.standstill, aids),
        "level": (aids.level, measurements.level, aids, setting.gravity),
    }
    belief = now.belief
    for flag, *measure in (others[name] for name in setting.present):
        belief = _aided(belief, flag > 0.0, *measure)  # type: ignore[operator]
    return replace(now, belief=belief.absorbed() if about is None else belief)
