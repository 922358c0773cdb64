"""The filter's state, how it moves and is seen, and the Jacobians of both.

The filter has a level frame of its own, in which its first heading is exactly zero. The field in
that frame is a state, so finding north is a linear problem however wrong the first guess was.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from polhode.algebra.blocks import Matrix, blocks, total
from polhode.algebra.elementary import greatest
from polhode.algebra.matrix import Mat3, skew
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3, cross
from polhode.estimation.attitude.sums import NOTHING, SampleSums
from polhode.estimation.attitude.tuning import Tuning, share
from polhode.estimation.kalman import Row, Vector, row_of
from polhode.jit import select, value

# Where each part of the state starts. The true attitude is exp(ANGLE) times the estimate.
ANGLE = 0
BIAS = 3  # Of the gyro.
FIELD = 6  # The Earth's.
REPORTED = 8  # The states before this are the ones that the result needs.
VELOCITY = 9  # Horizontal.
SWAY = 11  # Horizontal displacement, forgotten with time.
SCALE = 13  # The gyro's scale and misalignment, as a matrix by columns.
ACCEL_BIAS = 22
LOCAL = 25  # What the surroundings add to the field.
IRON = 28  # What the body adds to it, in body axes.
DELAY = 31  # Of the magnetometer.
SIZE = 32

Sensing = Literal["inertial", "magnetic"]


@value
class Slopes:
    """All that the Jacobians of one block depend on, in the filter's frame."""

    duration: float
    per_bias: Mat3
    per_scale: tuple[Mat3, ...]
    lift: float  # ∫ f dt, upward.
    sway_kept: float
    local_kept: float
    field_kept: float  # Zero where the field is learned anew.
    motion_kept: float  # Zero where the attitude was lost.
    field: Vec3
    per_iron: Mat3
    per_delay: Vec3


FLAT = Slopes(0.0, NOTHING, (NOTHING,) * 3, 0.0, 0.0, 0.0, 0.0, 0.0, ZERO, NOTHING, ZERO)


def part(state: Sequence[float], start: int) -> Vec3:
    return Vec3(*state[start : start + 3])


@value
class Moved:
    """A block's sums, less the sensors' errors, in the filter's frame."""

    attitude: Quat
    velocity: Vec3
    position: Vec3
    field: Vec3  # The mean.
    slopes: Slopes


def moved_through(start: Quat, block: SampleSums, x: Vector) -> Moved:
    axes, dt, per_reading = as_matrix(start), block.duration, 1.0 / greatest(block.readings, 1.0)
    per_bias, per_scale = axes @ block.per_bias, tuple(axes @ each for each in block.per_scale)
    scaled = total(each @ part(x, SCALE + 3 * i) for i, each in enumerate(per_scale))
    drift = -(per_bias @ part(x, BIAS) + scaled)
    pushed = per_bias @ part(x, ACCEL_BIAS) * (block.pushing / (dt + 1e-9))
    velocity, position = axes @ block.velocity - pushed, axes @ block.position - pushed * (dt / 2)
    per_iron, per_delay = axes @ block.per_iron * per_reading, axes @ block.per_delay * per_reading
    field = axes @ block.field * per_reading
    return Moved(
        ROTATIONS.exp_map(drift) @ start @ block.turn,
        velocity + cross(drift, velocity) * 0.5,
        position + cross(drift, position) * (1.0 / 3.0),
        field + cross(drift, field) * 0.5 - per_delay * x[DELAY],
        Slopes(dt, per_bias, per_scale, velocity.z, 1.0, 1.0, 1.0, 1.0, ZERO, per_iron, per_delay),
    )


def predicted(
    tuning: Tuning, old: Vector, moved: Moved, motion: float, settling: bool, anew: bool
) -> tuple[Vector, Slopes]:
    """`motion` is from 0 to 1. Where the field is learned `anew`, `old` has its first guess."""
    x, dt = list(old), moved.slopes.duration
    kept, field_kept = select(settling, 0.0, 1.0), select(anew, 0.0, 1.0)
    local_kept = field_kept * (1.0 - share(dt * (0.02 + motion), tuning.local_time))
    sway_kept = kept * (1.0 - share(dt, tuning.leak))
    x[LOCAL : LOCAL + 3] = part(x, LOCAL) * local_kept
    for i, gained, went in zip(range(2), moved.velocity, moved.position, strict=False):
        speed = x[VELOCITY + i]
        x[SWAY + i] = x[SWAY + i] * sway_kept + (speed * dt + went) * kept
        x[VELOCITY + i] = (speed + gained) * kept
    return tuple(x), replace(
        moved.slopes,
        sway_kept=sway_kept,
        local_kept=local_kept,
        field_kept=field_kept,
        motion_kept=kept,
        field=part(x, FIELD),
    )


def field_misfit(x: Vector, moved: Moved) -> Vec3:
    return moved.field - part(x, FIELD) - (part(x, LOCAL) + moved.slopes.per_iron @ part(x, IRON))


_row = functools.partial(row_of, SIZE)


def transition(slopes: Slopes) -> dict[int, Row]:
    """The rows of F that differ from the identity's."""
    dt, rows = slopes.duration, dict[int, Row]()
    per_bias, per_scale = (-slopes.per_bias).rows, blocks([-each for each in slopes.per_scale]).rows
    # Heading is left out: it turns a displacement, but cannot make one out of none.
    tilted, kept = ((0, slopes.lift), (-slopes.lift, 0)), slopes.motion_kept
    for i in range(3):
        rows[ANGLE + i] = _row((ANGLE + i, [kept]), (BIAS, per_bias[i]), (SCALE, per_scale[i]))
        rows[FIELD + i] = _row((FIELD + i, [slopes.field_kept]))
        rows[IRON + i] = _row((IRON + i, [slopes.field_kept]))
        rows[LOCAL + i] = _row((LOCAL + i, [slopes.local_kept]))
    for i in range(2):
        gained = Matrix([_row((ANGLE, tilted[i]), (ACCEL_BIAS, per_bias[i]))]) * kept
        moved = Matrix([_row((VELOCITY + i, [dt * kept]), (SWAY + i, [slopes.sway_kept]))])
        rows[VELOCITY + i] = list((gained + Matrix([_row((VELOCITY + i, [kept]))])).rows[0])
        rows[SWAY + i] = list((gained * (0.5 * dt) + moved).rows[0])
    return rows


def field_rows(slopes: Slopes) -> list[Row]:
    """H of the magnetometer's mean, turned into the filter's frame by the estimated attitude."""
    turned, iron, delay = skew(slopes.field, 0).rows, slopes.per_iron.rows, tuple(slopes.per_delay)
    return [
        _row(
            (ANGLE, turned[i]),
            (FIELD + i, [1.0]),
            (LOCAL + i, [1.0]),
            (IRON, iron[i]),
            (DELAY, [delay[i]]),
        )
        for i in range(3)
    ]


def unused(sensing: Sensing) -> set[int]:
    return set() if sensing == "magnetic" else {*range(FIELD, FIELD + 3), *range(LOCAL, SIZE)}


def measurement_rows(slopes: Slopes, sensing: Sensing) -> list[Row]:
    """H of no displacement (2), of no rate at rest (3) and of the field (3)."""
    direct = (SWAY, SWAY + 1, BIAS, BIAS + 1, BIAS + 2)
    rows = [_row((at, [1.0])) for at in direct]
    return rows + field_rows(slopes) if sensing == "magnetic" else rows


MEASUREMENTS = 8
