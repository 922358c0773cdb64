"""Times each sample, bridges what is missing by earlier ones alone, and ends the blocks."""

import math

from polhode.algebra.elementary import floor, least
from polhode.algebra.exponential import log
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.estimation import undersampling
from polhode.jit import branches, select, value
from polhode.logs.timing import GAP_STEPS, HARMLESS_STEP

LONGEST_STEP = 1.0  # s. A longer one is always a gap.
_FOREVER = 1e6  # s. A longer step counts as this, which keeps the variances within range.
_HOLD = 0.25  # s for which a rate stands in for missing ones.
_PERIOD = 0.2  # s of a block.
_GROWTH = 0.25  # No block is a larger part of the time so far, since the first tilts are rough.
_INSTANT = 1e-6  # s for which the first force counts, so that it shows which way is up.


@value
class Step:
    """From one sample to the next."""

    rate: Vec3  # The mean.
    duration: float
    turning: float  # s for which the rate is integrated.
    pushing: float  # s for which the force is integrated.
    blind: float  # s without a measured rate.
    missed: float  # rad² of turn that may have passed between the samples.


@value
class Clock:
    step: Step  # The last.
    ends_block: float  # 1 if that did.
    in_gap: float  # 1 if it was long, or its sample incomplete.
    samples: float
    time: float
    block_start: float
    logs: float  # Σ log dt
    last_log: float
    measured: Vec3  # The last rate that was,
    measured_at: float  # and its time.
    in_a_row: float  # Rates since the last gap.
    earlier: Vec3  # The rate of the step before the last.


NO_STEP = Step(ZERO, 0.0, 0.0, 0.0, 0.0, 0.0)
UNSTARTED = Clock(NO_STEP, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, ZERO, 0.0, 0.0, ZERO)


def is_finite(reading: Vec3) -> bool:
    return dot(reading, reading) < math.inf


@branches
def _log_of_step(old: Clock, dt: float) -> float:
    return old.last_log if dt == old.step.duration else log(dt)


def _is_long(old: Clock, dt: float, log_dt: float) -> bool:
    """The usual step is the geometric mean of the earlier ones, which a gap hardly moves.

    The limit is half a step lower, so that a whole number of steps is never on it.
    """
    steps = old.samples - 1.0
    stands_out = (log_dt - math.log(GAP_STEPS - 0.5)) * steps > old.logs
    return (dt > LONGEST_STEP) | (stands_out & (dt > HARMLESS_STEP) & (steps > 0.0))


def _block_number(time: float) -> float:
    return floor(time * (1.0 / _PERIOD) + 1e-6)


def ticked(old: Clock, dt: float, gyro: Vec3, accel: Vec3) -> Clock:
    """After a sample, whose readings may be NaN. Time starts at the first, whatever its `dt`."""
    is_first, has_rate, has_force = old.samples == 0.0, is_finite(gyro), is_finite(accel)
    dt = select(is_first, 0.0, least(dt, _FOREVER))
    time, log_dt = old.time + dt, _log_of_step(old, dt)
    is_long = _is_long(old, dt, log_dt)

    measured, measured_at = select(has_rate, (gyro, time), (old.measured, old.measured_at))
    rate = select(is_long, (old.measured + measured) * 0.5, measured)
    held = select(time - measured_at > _HOLD, 0.0, dt)
    turning = select(is_long, least(held, 2.0 * _HOLD), held)
    pushing = select(has_force, select(is_first, _INSTANT, select(is_long, 0.0, held)), 0.0)
    blind = select(has_rate, select(is_long, dt, 0.0), dt)

    in_a_row = select(blind > 0.0, 0.0, old.in_a_row + 1.0)
    missed = undersampling.squared_error(old.earlier, old.step.rate, rate, turning)
    is_rough = (missed > undersampling.LEAST_ANGLE**2) & (in_a_row >= 3.0)
    in_gap = select(has_rate & has_force, select(is_long, 1.0, 0.0), 1.0)
    # The edges of a gap end blocks too, so that the doubt which it adds is reported at once.
    ends_block = (
        (_block_number(time) > _block_number(old.time))
        | (time - old.block_start >= _GROWTH * time)
        | (in_gap != old.in_gap)
    )
    return Clock(
        Step(rate, dt, turning, pushing, blind, select(is_rough, missed, 0.0)),
        select(ends_block, 1.0, 0.0), in_gap, old.samples + 1.0, time,
        select(ends_block, time, old.block_start), old.logs + log_dt, log_dt,
        measured, measured_at, in_a_row, old.step.rate,
    )  # fmt: skip
