"""From the knots at the ends of blocks to an estimate for each sample, by the gyro."""

import numpy as np

from polhode.estimation.attitude.knot import Knot
from polhode.estimation.attitude.north import NO_ESTIMATE, NOT_FOUND, HeadedEstimate, North
from polhode.inertial.ahrs.samples import Samples, Sensors
from polhode.jit import Table, branches, value
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan


@value
class _Cursor:
    estimate: HeadedEstimate
    block: float  # The one that ends next.


@branches
def _step(
    given: tuple[Sensors, Table[Knot], Table[tuple[float, North]]], old: _Cursor, row: float
) -> _Cursor:
    sensors, knots, norths = given
    end, north = norths[old.block]
    if end == row:
        return _Cursor(HeadedEstimate.of(knots[old.block], north), old.block + 1.0)
    return _Cursor(old.estimate.carried(*sensors.stepping_to(row)), old.block)


def _seen(_given: object, now: _Cursor, _: float) -> HeadedEstimate:
    return now.estimate


_SCAN = Scan(_step, _Cursor(NO_ESTIMATE, 0.0), {_seen: [4, 3, 3]}, compiled=True)
_NORTHS = Table.empty((0.0, NOT_FOUND))


def filled(log: Samples, knots: Table[Knot], turn: Array, variance: Array) -> list[Array]:
    """Quaternions, biases and sigmas for all rows, given each block's heading."""
    norths = _NORTHS.holding(np.column_stack([log.ends, turn, variance, np.zeros(len(turn))]))
    given = log.with_field(None).sensors, knots, norths
    return [each[0] for each in _SCAN.rows(given, np.arange(1, len(log.time) + 1))]
