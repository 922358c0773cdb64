"""From the estimates at the ends of blocks to one for each sample, by the gyro."""

import numpy as np
from numpy.typing import NDArray

from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import ZERO, Vec3
from polhode.inertial.ahrs.blocks import IDENTITY, rotation_vector
from polhode.inertial.ahrs.samples import Sensors
from polhode.jit import Table, branches, select, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan


@value
class _Anchor:
    row: float
    attitude: Quat
    bias: Vec3


@value
class _Cursor:
    attitude: Quat
    bias: Vec3
    next: float  # The anchor that is due next.


@branches
def _step(given: tuple[Sensors, Table[_Anchor]], old: _Cursor, row: float) -> _Cursor:
    sensors, anchor = given[0], given[1][old.next]
    if anchor.row == row:
        return _Cursor(anchor.attitude, anchor.bias, old.next + 1.0)
    before, rate = sensors.rate[select(row > 0.0, row - 1.0, row)], sensors.rate[row]
    turn = rotation_vector(before - old.bias, rate - old.bias, sensors.timing[row].turning)
    return _Cursor(old.attitude @ ROTATIONS.exp_map(turn), old.bias, old.next)


def _seen(_given: object, now: _Cursor, _: float) -> tuple[Quat, Vec3]:
    return now.attitude, now.bias


_SCAN = Scan(_step, _Cursor(IDENTITY, ZERO, 0.0), {_seen: [4, 3]}, compiled=True)
_ANCHORS = Table.empty(_Anchor(0.0, IDENTITY, ZERO))


def filled(
    sensors: Sensors, ends: NDArray[np.int64], wxyz: Array, turn: Array, bias: Array
) -> list[Array]:
    """Quaternions and biases for all rows, from those at `ends` and a turn about the vertical."""
    # Unwrapped, so that the quaternions keep their sign where north passes behind.
    half = 0.5 * np.unwrap(turn)[:, None]
    turned = np.cos(half) * wxyz + np.sin(half) * wxyz[:, ::-1] * [-1.0, -1.0, 1.0, 1.0]
    anchors = _ANCHORS.holding(np.column_stack([ends, turned, bias]))
    after = np.arange(1, len(sensors.rate) + 1)
    return [each[0] for each in _SCAN.rows((sensors, anchors), after)]
