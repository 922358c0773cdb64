"""The navigation filter as a flight computer runs it: readings in, and the body's state out.

Each of the IMU's samples extends a leg, and moves the output on by strapdown. The Kalman filter
works only at keyframes, and a few of those behind the present, so that a late reading has arrived
when its time comes. The output is then rebuilt through the legs since. PX4's EKF2 has such a
delayed horizon too.
"""

import math
from dataclasses import replace

from polhode.algebra.blocks import Matrix
from polhode.algebra.covariance import Symmetric, congruent
from polhode.algebra.elementary import greatest
from polhode.algebra.quaternion import Quat, as_matrix, rotate
from polhode.algebra.se3 import Pose
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, cross
from polhode.estimation import inertial_filter, kalman, recovery
from polhode.estimation.aids import AidReading, Position
from polhode.estimation.imu_step import IDENTITY
from polhode.estimation.inertial_filter import Belief, InertialFilter, Prior
from polhode.estimation.inertial_state import GYRO_BIAS, SCALES, FilterState, advanced, gravity_at
from polhode.estimation.leg import NO_LEG, NO_SAMPLE, ImuLeg, ImuSample, extended
from polhode.jit import leaves, rebuild, select, sqrt, value
from polhode.physics.world import rate_against_world


@value
class Source:
    """How the readings of one of the filter's aids come."""

    sigmas: tuple[float, ...]
    lever_arm: Vec3  # From the IMU, in its axes.
    delay: int  # In the IMU's samples.


@value
class Onboard:
    """All that stays the same."""

    filter: InertialFilter
    prior: Prior
    sources: tuple[Source, ...]  # For each aid.
    gate: float
    mounting: Quat  # From the IMU's axes to the body's.
    lever_arm: Vec3  # Of the IMU, in body axes.
    dt: float  # Between its samples.
    leg: int  # Its samples from one keyframe to the next.

    def pose_of_imu(self, body: State) -> Pose:
        q, rate = body.attitude, rate_against_world(self.filter.world, body)
        position = body.position + rotate(q, self.lever_arm)
        velocity = body.velocity + rotate(q, cross(rate, self.lever_arm))
        return Pose(q @ self.mounting, (position, velocity))

    def state_of_body(self, pose: Pose, rate_imu: Vec3) -> State:
        """The inverse of `pose_of_imu`."""
        q, rate = pose.rotation @ self.mounting.conjugate(), rotate(self.mounting, rate_imu)
        there = self.pose_of_imu(State(-pose.vectors[0], -pose.vectors[1], q, rate))
        return State(-there.vectors[0], -there.vectors[1], q, rate)


@value
class Latest:
    """An aid's last reading."""

    values: tuple[float, ...]
    fresh: float  # 1 if it has arrived since the IMU's sample before, and else 0.
    late: float = 0.0  # How long before its keyframe it was taken, once that is known.


@value
class PastLeg:
    leg: ImuLeg
    last: ImuSample


@value
class Memory:
    """Its queues have the oldest first."""

    belief: Belief  # At the horizon.
    track: recovery.Track
    refused: float  # How many readings were beyond the gate.
    behind: tuple[PastLeg, ...]  # From the horizon to the last keyframe.
    waiting: tuple[tuple[Latest, ...], ...]  # For each aid, readings that the horizon is short of.
    spread: Symmetric  # The covariance of the pose at the last keyframe.
    arrived: tuple[Latest, ...]  # For each aid, any reading to be used that has come since then.
    leg: ImuLeg  # Since then.
    samples: tuple[ImuSample, ImuSample]
    pose: Pose  # At the last sample.


def keyframes_late(setting: Onboard) -> list[int]:
    """For each aid. The greatest is how far the horizon is behind."""
    return [math.ceil(source.delay / setting.leg) for source in setting.sources]


def blank(setting: Onboard) -> Memory:
    """Zeros, in queues of the lengths that the delays need."""
    lates = keyframes_late(setting)
    none = tuple(Latest((0.0,) * aid.widths[1], 0.0) for aid in setting.filter.aids)
    shaped = Memory(
        Belief.at_first(setting.filter, IDENTITY, setting.prior),
        recovery.Track((0.0, 0.0), 0.0),
        0.0,
        (PastLeg(NO_LEG, NO_SAMPLE),) * max(lates),
        tuple((each,) * (max(lates) - late) for each, late in zip(none, lates, strict=True)),
        Symmetric((0.0,) * 45),
        none,
        NO_LEG,
        (NO_SAMPLE, NO_SAMPLE),
        IDENTITY,
    )
    return _zeros(shaped)


def _zeros(like: Memory) -> Memory:
    return rebuild(like, [0.0] * len(leaves(like)))


def started(setting: Onboard, like: Memory, body: State, imu: ImuSample) -> Memory:
    """At the IMU's first sample, from a state that is as sure as the prior says.

    Its angular velocity is taken from the gyro.
    """
    pose = setting.pose_of_imu(replace(body, angular_velocity=rotate(setting.mounting, imu.gyro)))
    belief = Belief.at_first(setting.filter, pose, setting.prior)
    return replace(
        _zeros(like),
        belief=belief,
        track=recovery.Track((1.0, 1.0), 0.0),
        behind=(PastLeg(NO_LEG, imu),) * len(like.behind),
        spread=_corner(belief.covariance, GYRO_BIAS),
        leg=NO_LEG,
        samples=(imu, imu),
        pose=pose,
    )


def estimate(setting: Onboard, memory: Memory) -> State:
    """Of the body, at the last sample."""
    imu = memory.samples[1]
    return setting.state_of_body(memory.pose, (imu - memory.belief.state.error_of(imu)).gyro)


def sigmas(memory: Memory) -> tuple[Vec3, Vec3, Vec3]:
    """Of the position, the velocity and the attitude in world axes, at a keyframe."""
    spread, to_world = memory.spread.matrix(), Matrix(as_matrix(memory.pose.rotation).rows)

    def of_block(at: int) -> Vec3:
        block = Symmetric.of(Matrix([row[at : at + 3] for row in spread.rows[at : at + 3]]))
        return Vec3(*(sqrt(row[i]) for i, row in enumerate(congruent(to_world, block).rows)))

    return of_block(0), of_block(3), of_block(6)


def sampled(
    setting: Onboard, memory: Memory, tick: int, imu: ImuSample, readings: tuple[Latest, ...]
) -> Memory:
    """With the IMU's sample of this number, which counts from 1 after `started`.

    If the number is a multiple of `setting.leg`, `fused` must follow.
    """
    # The sample before the first may be from before the vehicle had any thrust.
    older, before = select(tick > 1, memory.samples, (imu, imu))
    arrived = []
    for source, new, old in zip(setting.sources, readings, memory.arrived, strict=True):
        # A real receiver has a clock of its own, so a keyframe takes its nearest reading.
        late = (-tick % setting.leg - -source.delay % setting.leg) * setting.dt
        is_nearest = (old.fresh == 0.0) | (abs(late) <= abs(old.late))
        arrived.append(select((new.fresh > 0.0) & is_nearest, replace(new, late=late), old))
    world, state = setting.filter.world, memory.belief.state
    return replace(
        memory,
        arrived=tuple(arrived),
        leg=extended(memory.leg, (older, before, imu), setting.dt),
        samples=(before, imu),
        pose=advanced(world, state, memory.pose, before, imu, setting.dt),
    )


def fused(setting: Onboard, memory: Memory, tick: int) -> Memory:
    """At a keyframe the horizon moves on by a leg, and takes the readings of its new time."""
    oldest, *behind = *memory.behind, PastLeg(memory.leg, memory.samples[1])
    queues = [(*queue, new) for queue, new in zip(memory.waiting, memory.arrived, strict=True)]
    belief = inertial_filter.predict(setting.filter, memory.belief, oldest.leg)
    track, refused = memory.track, memory.refused
    for index, (source, (due, *_)) in enumerate(zip(setting.sources, queues, strict=True)):
        imu, reading = _when_taken(setting, memory.belief.state, belief.state, oldest, source, due)
        seen = inertial_filter.measurement(setting.filter, belief.state, index, imu, reading)
        if isinstance(setting.filter.aids[index], Position):
            fix = recovery.update(
                setting.filter,
                belief,
                track,
                seen,
                tick * setting.dt,
                setting.gate,
                wanted=due.fresh > 0.0,
            )
            belief, track, innovation = fix.belief, fix.track, fix.innovation
        else:
            belief, innovation, _ = inertial_filter.update(
                belief, seen, setting.gate, due.fresh > 0.0
            )
        refused += innovation.refused
    belief = replace(belief.absorbed(), cost=0.0)  # Nothing asks for the likelihood.
    present = _at_present(setting.filter, belief, [each.leg for each in behind])
    return Memory(
        belief,
        track,
        refused,
        tuple(behind),
        tuple(queue[1:] for queue in queues),
        _corner(present.covariance, GYRO_BIAS),
        tuple(replace(each, fresh=0.0) for each in memory.arrived),
        NO_LEG,
        memory.samples,
        present.state.pose,
    )


def _when_taken(
    setting: Onboard,
    before: FilterState,
    now: FilterState,
    past: PastLeg,
    source: Source,
    due: Latest,
) -> tuple[ImuSample, AidReading]:
    """A reading from up to a leg before or after its keyframe, with the mean specific force since.

    That force is taken as f + j s, at a time s from the keyframe and in its axes. Over the last
    leg, of length T, it gives Δv = f T − j T²/2 and Δp = f T²/2 − j T³/3. One sample would
    bring the vibration with it.
    """
    leg, late, (position, velocity) = past.leg, due.late, now.pose.vectors
    delta, t = leg.corrected(before.error_of(leg.mean)), greatest(leg.duration, setting.dt)
    moved, gained = (rotate(delta.rotation.conjugate(), each) for each in delta.vectors)
    jerk = (gained * (6.0 * t) - moved * 12.0) / (t * t * t)
    force = select(leg.duration > 0.0, gained / t + jerk * (0.5 * t), past.last.accel)
    bent = rotate(now.pose.rotation, force - jerk * (late / 3.0))
    bow = (bent + gravity_at(setting.filter.world, position, velocity)) * (0.5 * late * late)
    arm = source.lever_arm - cross(past.last.gyro, source.lever_arm) * late
    reading = AidReading(source.sigmas, due.values, arm, late, bow=bow)
    return ImuSample(past.last.gyro, force - jerk * (0.5 * late)), reading


def _at_present(setting: InertialFilter, belief: Belief, legs: list[ImuLeg]) -> Belief:
    """Over so short a time, a scale error acts as the bias that it gives at the start.

    So the first 15 states stand for all, at a fraction of the work.
    """
    state, covariance = belief.state, belief.covariance
    if state.scales and legs:
        readings = [legs[0].mean.gyro] * 3 + [legs[0].mean.accel] * 3
        as_bias = {
            GYRO_BIAS + i: kalman.row_of(state.size, (GYRO_BIAS + i, [1.0]), (SCALES + 3 * i, [*r]))
            for i, r in enumerate(readings)
        }
        covariance = kalman.propagated(as_bias, covariance, {})
    brief = Belief(state, (0.0,) * SCALES, _corner(covariance, SCALES), 0.0)
    for leg in legs:
        known = FilterState(brief.state.pose, state.error_of(leg.mean), (), ())
        brief = inertial_filter.predict(replace(setting, aids=()), replace(brief, state=known), leg)
    return brief


def _corner(covariance: Symmetric, size: int) -> Symmetric:
    return Symmetric.of(Matrix(covariance.matrix().rows[:size]))
