"""The navigation filter as a scan over events, and the smoother's pass back through them.

An event is a leg, which may be empty, and then one reading of any aid, which may be none. So the
code has one prediction and one update, however many aids there are.
"""

from dataclasses import replace

from polhode.algebra.covariance import Symmetric
from polhode.algebra.se3 import Pose
from polhode.estimation import kalman, recovery
from polhode.estimation.aids import AidReading, Position
from polhode.estimation.inertial_filter import (
    Belief,
    InertialFilter,
    Innovation,
    Measurement,
    measurement,
    predict,
    process,
    process_noise,
)
from polhode.estimation.inertial_state import GYRO_BIAS, TURN, FilterState, advanced
from polhode.estimation.kalman import Update, Vector
from polhode.estimation.leg import NO_LEG, ImuLeg, ImuSample, Pair, extended
from polhode.estimation.recovery import Track, Widening
from polhode.jit import Table, leaves, rebuild, repeat, select, sqrt, value
from polhode.physics.world import World


@value
class ImuStep:
    """From the sample before to this one."""

    dt: float
    sample: ImuSample
    missed: Pair


@value
class FilterEvent:
    time: float
    aid: float  # Its index.
    wanted: float  # 0 for a reading that is only compared with the prediction, or for none.
    believed: float  # 1 for a fix that must be taken, however far off it is.
    fitted: float  # 1 where the sigmas are to be scaled by `Setting.fix_variance`.
    imu: ImuSample
    reading: AidReading


@value
class Setting:
    filter: InertialFilter
    fix_variance: float
    legs: Table[ImuLeg]
    events: Table[FilterEvent]
    follows: float  # 1 to linearise about its own estimate, and 0 about these states:
    about: Table[FilterState]


@value
class Running:
    belief: Belief
    track: Track
    innovation: Innovation
    jump: Widening
    trail: tuple[tuple[Vector, Update], ...]  # The rows of H and what they did, for a smoother.


def leg_of(tables: tuple[Table[ImuStep], Table[tuple[float, float]]], index: float) -> ImuLeg:
    """The second table has the rows of the samples at which each leg starts and ends."""
    steps, (first, last) = tables[0], tables[1][index]

    def onward(
        so_far: tuple[float, ImuSample, ImuSample, ImuLeg],
    ) -> tuple[float, ImuSample, ImuSample, ImuLeg]:
        row, earlier, before, leg = so_far
        step = steps[row + 1.0]
        leg = extended(leg, (earlier, before, step.sample), step.dt, step.missed)
        return row + 1.0, before, step.sample, leg

    start = first, steps[select(first > 0.0, first - 1.0, first)].sample, steps[first].sample
    return repeat(lambda so_far: so_far[0] < last, onward, (*start, NO_LEG))[3]


def _measured(setting: Setting, state: FilterState, event: FilterEvent) -> Measurement:
    """By the event's aid. H keeps the zeros that all aids share."""
    sigmas, none = event.reading.sigmas, (0,) * state.size
    models = []
    for aid in range(len(setting.filter.aids)):
        seen = measurement(setting.filter, state, aid, event.imu, event.reading)
        spare = len(sigmas) - len(seen.rows)
        models.append(leaves((seen.residual, (0,) * spare, seen.rows, (none,) * spare, seen.bend)))
    live = [at for at, each in enumerate(zip(*models, strict=True)) if {*map(type, each)} != {int}]
    first, *others = (tuple(0.0 if type(x[at]) is int else x[at] for at in live) for x in models)
    for aid, numbers in enumerate(others, 1):
        first = select(event.aid == aid, numbers, first)
    chosen = dict(zip(live, first, strict=True))
    like = sigmas, (none,) * len(sigmas), (0.0, 0.0)
    residual, rows, bend = rebuild(like, (chosen.get(at, 0) for at in range(len(models[0]))))
    scale = select(event.fitted > 0.0, sqrt(setting.fix_variance), 1.0)
    residual = tuple(select(s > 0.0, x, 0.0) for s, x in zip(sigmas, residual, strict=True))
    bend = select(setting.follows > 0.0, bend, (0.0, 0.0))
    return Measurement(residual, rows, tuple(sigma * scale for sigma in sigmas), bend)


def step(setting: Setting, now: Running, row: float) -> Running:
    event, about, follows = setting.events[row], setting.about[row], setting.follows > 0.0
    belief = predict(setting.filter, now.belief, setting.legs[row], follows)
    defects = zip(belief.error, belief.state.minus(about), strict=True)
    none = (0.0,) * len(belief.error)
    state, error = select(follows, (belief.state, none), (about, tuple(a + b for a, b in defects)))

    seen, is_position = _measured(setting, state, event), False
    for index, aid in enumerate(setting.filter.aids):
        if isinstance(aid, Position):
            is_position = is_position | (event.aid == index)
    done = recovery.update(
        setting.filter,
        replace(belief, state=state, error=error),
        now.track,
        seen,
        event.time,
        event.reading.gate,
        is_position,
        event.wanted > 0.0,
        event.believed > 0.0,
    )
    taken, left = select(follows, (done.belief.error, none), (none, done.belief.error))
    belief = replace(replace(done.belief, error=taken).absorbed(), error=left)
    rows = (tuple(0.0 if type(x) is int else x for x in each) for each in seen.rows)
    trail = now.trail and tuple(zip(rows, done.updates, strict=True))
    return Running(belief, done.track, done.innovation, done.jump, trail)


Forward = tuple[Setting, Table[Running]]  # A pass that did not follow its own estimate.
Back = tuple[float, Vector]  # An event, and λ after it.


def step_back(given: Forward, later: Back, _: float) -> Back:
    """The modified Bryson-Frazier smoother."""
    (setting, forward), (row, pull) = given, later
    for h, update in reversed(forward[row].trail):
        pull = kalman.pull_before(pull, h, update)
    rows = process(setting.filter, forward[row - 1.0].belief.state, setting.legs[row])[1]
    return row - 1.0, kalman.transformed(kalman.transposed(rows, len(pull)), pull)


def smoothed(given: Forward, now: Back, _: float) -> tuple[FilterState, Vector]:
    """With the angle by which it has moved."""
    belief = given[1][now[0]].belief
    changes = zip(belief.error, belief.covariance.matrix().times(now[1]), strict=True)
    error = tuple(a + b for a, b in changes)
    return belief.state.plus(error), error[TURN:GYRO_BIAS]


def onward(
    given: tuple[InertialFilter, Table[ImuLeg], Table[tuple[FilterState, Widening]]], row: float
) -> tuple[Vector, Symmetric]:
    """F by rows and Q, over a leg from a state and through the jump that follows."""
    setting, leg, (state, jump) = given[0], given[1][row], given[2][row]
    (after, rows), size = process(setting, state, leg), state.size
    carry = (x for i in range(size) for x in rows.get(i) or kalman.row_of(size, (i, [1.0])))
    noise = process_noise(setting, state, leg) + recovery.jump_noise(setting, after, jump)
    return tuple(0.0 if type(x) is int else x for x in carry), Symmetric.of(noise)


Between = tuple[
    World, Table[ImuStep], Table[tuple[float, FilterState]]
]  # With each keyframe's row.


def between(given: Between, now: tuple[Pose, float], row: float) -> tuple[Pose, float]:
    """To the next sample, starting afresh at each keyframe. The state counts the keyframes."""
    world, steps, keyframes = given
    fresh = keyframes[now[1] + 1.0][0] == row
    frame = now[1] + select(fresh, 1.0, 0.0)
    state, step = keyframes[frame][1], steps[row + 1.0]
    pose = select(fresh, state.pose, now[0])
    return advanced(world, state, pose, steps[row].sample, step.sample, step.dt), frame
