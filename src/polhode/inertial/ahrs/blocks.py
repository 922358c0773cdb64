"""Sums the samples into blocks, so that the filter can run at a low rate and lose nothing."""

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross, dot
from polhode.inertial.ahrs.samples import Sensors
from polhode.inertial.ahrs.scan import scan, width
from polhode.jit import Table, select, value
from polhode.jit.elementwise import Array

_PERIOD = 0.15  # s

IDENTITY = Quat(1.0, 0.0, 0.0, 0.0)
NOTHING = Mat3(ZERO, ZERO, ZERO)


@value
class Block:
    """Sums over a block, where R takes the body's axes to those that it had at the start."""

    duration: float
    pushing: float  # s with a measured force.
    blind: float  # s without a measured rate.
    turn: Quat  # R at the end.
    per_bias: Mat3  # ∫ R dt
    per_scale: Mat3  # ∫ R diag(ω) dt
    velocity: Vec3  # ∫ R f dt
    position: Vec3  # ∬ R f dt²
    angle_body: Vec3  # ∫ ω dt
    velocity_body: Vec3  # ∫ f dt
    spin: float  # ∫ ω² dt
    readings: float  # Of the magnetometer.
    field: Vec3  # Σ R m
    per_iron: Mat3  # Σ R
    per_delay: Vec3  # Σ R (ω × m)


EMPTY = Block(
    0.0, 0.0, 0.0, IDENTITY, NOTHING, NOTHING, ZERO, ZERO, ZERO, ZERO, 0.0, 0.0, ZERO, NOTHING, ZERO
)


def block_ends(time: Array) -> NDArray[np.int64]:
    """The last row of each block. The first row is a block, and no end depends on later rows."""
    ticks = np.floor(time * (1.0 / _PERIOD) + 1e-6)
    return np.flatnonzero(np.concatenate([[True], ticks[1:] > ticks[:-1]])).astype(np.int64)


def rotation_vector(before: Vec3, rate: Vec3, dt: float) -> Vec3:
    """Over a step, from its mean rate and that of the step before: with the coning term."""
    return rate * dt + cross(before, rate) * (dt * dt / 12.0)


def _added(block: Block, sensors: Sensors, row: float) -> Block:
    rate, force, field = sensors.rate[row], sensors.force[row], sensors.field[row]
    timing, before = sensors.timing[row], sensors.rate[select(row > 0.0, row - 1.0, row)]
    half = ROTATIONS.exp_map(rotation_vector(before, rate, timing.turning) * 0.5)
    middle = block.turn @ half
    axes, angle, push = as_matrix(middle), rate * timing.turning, force * timing.pushing
    gained = axes @ push
    read = select(dot(field, field) > 0.0, 1.0, 0.0) * select(timing.blind > 0.0, 0.0, 1.0)
    scaled = (Vec3(e.x * angle.x, e.y * angle.y, e.z * angle.z) for e in (axes.x, axes.y, axes.z))
    return Block(
        block.duration + timing.step,
        block.pushing + timing.pushing,
        block.blind + timing.blind,
        middle @ half,
        block.per_bias + axes * timing.turning,
        block.per_scale + Mat3(*scaled),
        block.velocity + gained,
        block.position + (block.velocity + gained * 0.5) * timing.pushing,
        block.angle_body + angle,
        block.velocity_body + push,
        block.spin + dot(rate, angle),
        block.readings + read,
        block.field + axes @ (field * read),
        block.per_iron + axes * read,
        block.per_delay + axes @ cross(rate, field * read),
    )


def _step(
    given: tuple[Sensors, Table[float]], state: tuple[Block, float], row: float
) -> tuple[Block, float]:
    (sensors, ends), (block, number) = given, state
    block, number = select(row > ends[number], (EMPTY, number + 1.0), (block, number))
    return _added(block, sensors, row), number


def _seen(_given: object, state: tuple[Block, float], _: float) -> Block:
    return state[0]


def summed(sensors: Sensors, ends: NDArray[np.int64]) -> Table[Block]:
    given = sensors, Table(0.0, ends[:, None].astype(np.float64))
    return Table(EMPTY, scan(_step, given, (EMPTY, 0.0), _seen, ends + 1, [width(EMPTY)])[0])
