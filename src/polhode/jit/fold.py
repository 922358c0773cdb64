"""The loop along runs of consecutive rows, directly on the caller's arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polhode.jit.backends.llvm_function import LANES
from polhode.jit.elementwise import Array, Form, RowKernel, Strides, side_by_side

Indices = NDArray[np.int64]

# In operations.
_SLICE = 1 << 29  # Some tens of milliseconds, for which Ctrl-C waits.
_SMALL = 200  # Of a kernel for which the loop's own work counts.

_ZERO = np.array([0])


class Runs(NamedTuple):
    """The first row of each run, and the row after its last. None may end before row 1."""

    first: Indices
    end: Indices
    rows: int  # In all.

    @staticmethod
    def one(length: int) -> "Runs":
        return Runs(_ZERO, np.array([length]), length)

    @staticmethod
    def along(sequences: int, length: int, size: int, skip: int = 0) -> "Runs":
        """Equally long sequences, one after another, each cut up after its first `skip` rows."""
        edges = np.arange(skip, length + size, size)
        edges[-1] = length
        first, end = edges[:-1], edges[1:]
        if sequences != 1:
            offsets = np.arange(sequences)[:, None] * length
            first, end = (offsets + first).ravel(), (offsets + end).ravel()
        return Runs(first, end, sequences * (length - skip))

    def after_first(self) -> "Runs":
        """Without the first row of each, which can then be its first state."""
        return Runs(self.first + 1, self.end, self.rows - len(self.first))


class Fold(RowKernel):
    """`state = kernel(state, *own, *rows)` for one row after another, with a run in each lane.

    It sets nothing up, so it suits jobs of microseconds, for which a `Scan` is too slow. `weight`
    is for a kernel that takes as long in Python as that many of an `Elementwise`.

    >>> from polhode.groups.forms import SCALAR
    >>> sums = Fold(lambda total, gain, x: total + gain * x, SCALAR, [SCALAR], [SCALAR])
    >>> gains, numbers = np.array([[1.0], [10.0]]), np.arange(5.0)[:, None]
    >>> sums(Runs.along(1, 5, 3), np.zeros((1, 1)), gains, numbers)
    array([[ 3.],
           [70.]])
    """

    def __init__(
        self,
        kernel: Callable[..., Any],
        state: Form,
        own: Sequence[Form],
        rows: Sequence[Form],
        weight: int = 1,
    ) -> None:
        super().__init__(kernel, [state, *own, *rows], state, untrusted=(), bounded=True)
        self._by_run, self._weight = 1 + len(own), weight

    def __call__(self, runs: Runs, *tables: Array, record: Array | None = None) -> Array:
        """The state at the end of each run.

        The tables are the kernel's inputs. Those of the first state and of `own` have a row for
        each run, and any may have one row for all. `record` gets the state after each row, and
        may be one of the tables. An empty run may write its state to the row before it.
        """
        (first, end, calls), count = runs, len(runs.first)
        states = np.empty((count, self.output.size))
        if not (calls and self._compiles(calls * self._weight)):
            self._plain(runs, tables, states, record)
            return states
        everything = [first, end, states, *tables, *(() if record is None else [record])]
        by_run = 3 + self._by_run  # How many of them have a row for each run.
        # A large kernel is compiled once, whatever the strides.
        free = by_run if self._is_small else len(everything)
        if (size := max(LANES, _SLICE * count // (calls * self._cost))) >= count:
            self._launch(everything, free, count, calls)
            return states
        for start in range(0, count, size):
            some = [_part(table, start, start + size) for table in everything[:by_run]]
            self._launch(some + everything[by_run:], free, len(some[0]), calls * size // count)
        return states

    def _plain(
        self, runs: Runs, tables: Sequence[Array], states: Array, record: Array | None
    ) -> None:
        by_run, by_row = tables[: self._by_run], tables[self._by_run :]
        width = self.output.size
        for run, numbers in enumerate(side_by_side(by_run, len(states))):
            first, end = runs.first[run], runs.end[run]
            rows = side_by_side([_part(table, first, end) for table in by_row], end - first)
            for row, given in enumerate(rows, first):
                numbers[:width] = self._one(numbers + given)[:width]
                if record is not None:
                    record[row] = numbers[:width]
            states[run] = numbers[:width]

    @property
    def _is_small(self) -> bool:
        return self._plan.size() < _SMALL

    def text(self, strides: Strides) -> str:
        from polhode.jit import fold_lanes

        sizes = [form.size for form in self.inputs]
        return fold_lanes.text(self._plan.program, sizes, self._by_run, strides, self._is_small)


def _part(table: NDArray[Any], first: int, end: int) -> NDArray[Any]:
    return table[first:end] if len(table) > 1 else table
