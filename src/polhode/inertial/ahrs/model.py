"""The filter's state, and how its errors move and are seen.

The filter has a level frame of its own, in which its first heading is exactly zero. The field in
that frame is a state, so finding north is a linear problem however wrong the first guess was.
"""

from collections.abc import Sequence
from typing import Literal

from polhode.algebra.blocks import Matrix, blocks
from polhode.algebra.matrix import Mat3, skew
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.kalman import Row
from polhode.inertial.ahrs.blocks import NOTHING
from polhode.jit import value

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


def _row(*pieces: tuple[int, Sequence[float]]) -> Row:
    row: Row = [0] * SIZE
    for start, entries in pieces:
        row[start : start + len(entries)] = entries
    return row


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
