"""A log's samples, summed into blocks."""

import numpy as np

from polhode.estimation.attitude.sums import EMPTY, SampleSums, added
from polhode.inertial.ahrs.samples import Samples, Sensors
from polhode.jit import Table, leaves, repeat
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.jit.values import layout


def _sum(sensors: Sensors, first: float, last: float) -> SampleSums:
    def with_row(row: float, block: SampleSums) -> tuple[float, SampleSums]:
        field = None if sensors.field is None else sensors.field[row]
        return row + 1.0, added(block, *sensors.stepping_to(row), sensors.force[row], field)

    return repeat(lambda at: at[0] <= last, lambda at: with_row(*at), (first, EMPTY))[1]


_WIDTH = len(leaves(EMPTY))
_SUMS, _TABLE = Map(_sum, _WIDTH, compiled=True), Table.empty(EMPTY)


def summed(log: Samples) -> Table[SampleSums]:
    """Blocks do not depend on each other, so each has a lane of its own."""
    firsts = np.append(0.0, log.ends[:-1] + 1.0)
    return _TABLE.holding(_SUMS(log.sensors, firsts, log.ends.astype(np.float64)))


_COLUMNS = layout(EMPTY)


class Columns:
    """The fields of some blocks, each as an array with a row for each block."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows

    def __getitem__(self, name: str) -> Array:
        columns = leaves(getattr(_COLUMNS, name))
        shape = {1: (), 9: (3, 3)}.get(len(columns), (len(columns),))
        return self.rows[:, columns[0] : columns[-1] + 1].reshape(-1, *shape)
