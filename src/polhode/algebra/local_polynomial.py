"""The polynomial through the samples around one step of a log, whose times may be uneven.

It takes up to eight, from both sides in turn. It never reaches across a gap, and in a gap it is a
straight line. It passes over a sample that crowds the last one taken, which would magnify noise.
"""

from typing import Any

import numpy as np

from polhode.jit import Table, repeat, select, value
from polhode.jit.elementwise import Array

_SAMPLES = 8
_CROWDED = 0.4  # Of the step.


@value
class Sample:
    time: float
    first: float  # The rows of the stretch without a gap that this one is in.
    last: float
    value: Any


def sample_table(like: Any, times: Array, values: Array, gaps: Any) -> Table[Sample]:
    """`values` is (logs, n, width), and the logs follow one another in the table."""
    logs, count, width = values.shape
    starts = np.concatenate([[0], gaps + 1, [count]])
    rows, offsets = np.empty((logs, count, 3 + width)), count * np.arange(logs)[:, None]
    rows[..., 0], rows[..., 3:] = times, values
    rows[..., 1] = offsets + np.repeat(starts[:-1], np.diff(starts))
    rows[..., 2] = offsets + np.repeat(starts[1:] - 1, np.diff(starts))
    return Table(Sample(0.0, 0.0, 0.0, like), rows.reshape(-1, 3 + width))


@value
class Newton:
    """A polynomial in Newton's form, in the fraction of the step."""

    step: float
    nodes: tuple[float, ...]
    coefficients: tuple[Any, ...]

    def at(self, fraction: float) -> tuple[Any, Any]:
        """Its value, and its derivative in the fraction."""
        value, slope = self.coefficients[-1], self.coefficients[-1] * 0.0
        for node, coefficient in zip(self.nodes[-2::-1], self.coefficients[-2::-1], strict=True):
            value, slope = (
                value * (fraction - node) + coefficient,
                slope * (fraction - node) + value,
            )
        return value, slope


def around(samples: Table[Sample], row: float) -> Newton:
    """For the step from this row to the next."""
    start, end = samples[row], samples[row + 1.0]
    step, bridging = end.time - start.time, start.last == row
    first, last = select(bridging, (row, row + 1.0), (start.first, start.last))

    def exists(index: float) -> bool:
        return (first <= index) & (index <= last)

    def beyond(index: float, time: float, way: float) -> float:
        def crowds(index: float) -> bool:
            return exists(index) & (abs(samples[index].time - time) < _CROWDED * step)

        return repeat(crowds, lambda index: index + way, index + way)

    earlier, later = beyond(row, start.time, -1.0), beyond(row + 1.0, end.time, 1.0)
    nodes, differences = [0.0, 1.0], [end.value, end.value - start.value]
    coefficients = [start.value, differences[1]]
    for count in range(2, _SAMPLES):
        back = select(exists(later), False, True) if count % 2 else exists(earlier)
        index, way = select(back, (earlier, -1.0), (later, 1.0))
        sample = samples[index]
        node = select(exists(index), (sample.time - start.time) * (1.0 / step), -1e3 * count)
        fresh = [sample.value]
        for difference, other in zip(differences, nodes[::-1], strict=True):
            fresh.append((fresh[-1] - difference) * (1.0 / (node - other)))
        nodes, differences = [*nodes, node], fresh
        coefficients.append(select(exists(index), fresh[-1], start.value * 0.0))
        following = beyond(index, sample.time, way)
        earlier, later = select(back, (following, later), (earlier, following))
    return Newton(step, tuple(nodes), tuple(coefficients))
