"""The steps of a filter that takes its samples as they come."""

from dataclasses import replace

from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.attitude import filter
from polhode.estimation.attitude.clock import UNSTARTED, Clock, ticked
from polhode.estimation.attitude.filter import Filter
from polhode.estimation.attitude.model import Sensing
from polhode.estimation.attitude.north import NO_ESTIMATE, NOT_FOUND, HeadedEstimate, North
from polhode.estimation.attitude.sums import EMPTY, SampleSums, added
from polhode.estimation.attitude.tuning import Tuning
from polhode.jit import select, value


@value
class StreamInput:
    dt: float
    gyro: Vec3
    accel: Vec3
    field: Vec3
    has_magnetometer: float  # 1 if there is one, though it may have no reading now.


@value
class Stream:
    sample: StreamInput  # The latest.
    clock: Clock
    block: SampleSums  # So far.
    seeks_north: float  # 1 once there has been a magnetometer.
    estimate: HeadedEstimate
    north: North  # A sample touches nothing from here on, which is most of the numbers.
    filter: Filter


def initial(tuning: Tuning) -> Stream:
    sample, start = (
        StreamInput(0.0, ZERO, ZERO, ZERO, 0.0),
        replace(filter.initial(tuning), last=None),
    )
    return Stream(sample, UNSTARTED, EMPTY, 0.0, NO_ESTIMATE, NOT_FOUND, start)


def after_sample(old: Stream) -> Stream:
    """Where the clock then `ends_block`, `after_block` is due."""
    sample, before = old.sample, old.clock.step.rate
    clock = ticked(old.clock, sample.dt, sample.gyro, sample.accel)
    block = select(old.clock.ends_block > 0.0, EMPTY, old.block)
    return replace(
        old,
        clock=clock,
        block=added(block, before, clock.step, sample.accel, sample.field),
        seeks_north=select(sample.has_magnetometer > 0.0, 1.0, old.seeks_north),
        estimate=old.estimate.carried(before, clock.step),
    )


def after_block(tuning: Tuning, sensing: Sensing, old: Stream) -> Stream:
    now = replace(filter.step(tuning, old.filter, old.block, sensing), last=None)
    north = old.north.after(now.knot, old.seeks_north > 0.0)
    return replace(old, estimate=HeadedEstimate.of(now.knot, north), north=north, filter=now)
