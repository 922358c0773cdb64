"""Sums the samples into blocks, so that the filter can run at a low rate and lose nothing."""

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross, dot
from polhode.inertial import undersampling
from polhode.inertial.ahrs.samples import Sensors
from polhode.jit import Table, leaves, rebuild, repeat, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map

_PERIOD = 0.2  # s

IDENTITY = Quat(1.0, 0.0, 0.0, 0.0)
NOTHING = Mat3(ZERO, ZERO, ZERO)


@value
class SampleSums:
    """Sums over a block, where R takes the body's axes to those that it had at the start."""

    duration: float
    pushing: float  # s with a measured force.
    blind: float  # s without a measured rate.
    missed: float  # rad² of turn that may have passed between samples.
    turn: Quat  # R at the end.
    per_bias: Mat3  # ∫ R dt
    per_scale: tuple[Mat3, ...]  # ∫ R ωᵢ dt
    velocity: Vec3  # ∫ R f dt
    position: Vec3  # ∬ R f dt²
    angle_body: Vec3  # ∫ ω dt
    velocity_body: Vec3  # ∫ f dt
    spin: float  # ∫ ω² dt
    readings: float  # Of the magnetometer.
    field: Vec3  # Σ R m
    per_iron: Mat3  # Σ R
    per_delay: Vec3  # Σ R (ω × m)


EMPTY = SampleSums(
    0.0,
    0.0,
    0.0,
    0.0,
    IDENTITY,
    NOTHING,
    (NOTHING,) * 3,
    ZERO,
    ZERO,
    ZERO,
    ZERO,
    0.0,
    0.0,
    ZERO,
    NOTHING,
    ZERO,
)


def block_ends(time: Array, gaps: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The last row of each block. The first row is a block, and no end depends on later rows."""
    ticks = np.floor(time * (1.0 / _PERIOD) + 1e-6)
    # The edges of a gap end blocks too, so that the doubt which it adds is reported at once.
    ends = (ticks[1:] > ticks[:-1]) | (gaps[1:] != gaps[:-1])
    return np.flatnonzero(np.append(True, ends)).astype(np.int64)


def rotation_vector(before: Vec3, rate: Vec3, dt: float) -> Vec3:
    """Over a step, from its mean rate and that of the step before: with the coning term."""
    return rate * dt + cross(before, rate) * (dt * dt / 12.0)


def _added(block: SampleSums, sensors: Sensors, row: float) -> SampleSums:
    rate, force = sensors.rate[row], sensors.force[row]
    timing, before = sensors.timing[row], sensors.rate[select(row > 0.0, row - 1.0, row)]
    half = ROTATIONS.exp_map(rotation_vector(before, rate, timing.turning) * 0.5)
    middle = block.turn @ half
    axes, angle, push = as_matrix(middle), rate * timing.turning, force * timing.pushing
    gained = axes @ push
    earlier = sensors.rate[select(row > 1.0, row - 2.0, 0.0)]
    missed = undersampling.squared_error(earlier, before, rate, timing.turning)
    is_rough = (missed > undersampling.LEAST_ANGLE**2) & (timing.blind <= 0.0)
    magnetic = block.readings, block.field, block.per_iron, block.per_delay
    if sensors.field is not None:
        field = sensors.field[row]
        read = select((dot(field, field) > 0.0) & (timing.blind <= 0.0), 1.0, 0.0)
        magnetic = (
            block.readings + read,
            block.field + axes @ (field * read),
            block.per_iron + axes * read,
            block.per_delay + axes @ cross(rate, field * read),
        )
    return SampleSums(
        block.duration + timing.step,
        block.pushing + timing.pushing,
        block.blind + timing.blind,
        block.missed + select(is_rough, missed, 0.0),
        middle @ half,
        block.per_bias + axes * timing.turning,
        tuple(each + axes * by for each, by in zip(block.per_scale, angle, strict=True)),
        block.velocity + gained,
        block.position + (block.velocity + gained * 0.5) * timing.pushing,
        block.angle_body + angle,
        block.velocity_body + push,
        block.spin + dot(rate, angle),
        *magnetic,
    )


def _sum(sensors: Sensors, first: float, last: float) -> SampleSums:
    return repeat(
        lambda at: at[0] <= last,
        lambda at: (at[0] + 1.0, _added(at[1], sensors, at[0])),
        (first, EMPTY),
    )[1]


_WIDTH = len(leaves(EMPTY))
_SUMS, _TABLE = Map(_sum, _WIDTH, compiled=True), Table.empty(EMPTY)


def summed(sensors: Sensors, ends: NDArray[np.int64]) -> Table[SampleSums]:
    """Blocks do not depend on each other, so each has a lane of its own."""
    firsts = np.append(0.0, ends[:-1] + 1.0)
    return _TABLE.holding(_SUMS(sensors, firsts, ends.astype(np.float64)))


_COLUMNS = rebuild(EMPTY, range(_WIDTH))


class Columns:
    """The fields of some blocks, each as an array with a row for each block."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __getitem__(self, name: str) -> Array:
        columns = leaves(getattr(_COLUMNS, name))
        shape = {1: (), 9: (3, 3)}.get(len(columns), (len(columns),))
        return self.rows[:, columns[0] : columns[-1] + 1].reshape(-1, *shape)
