"""What kernels look up: rows of values that are passed in, and numbers that they hold."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from polhode.jit.nodes import ARRAY, REAL, Node
from polhode.jit.operations import select
from polhode.jit.tracing import Symbol, Trace
from polhode.jit.values import Structure, leaves, rebuild

T = TypeVar("T")


class Table(Generic[T]):
    """A sequence of values like `like`, as a parameter of a loop.

    `rows` is (count, width), or (bodies, count, width) where each body has a table of its own. A
    row holds a value's `leaves`.
    """

    _in_step = False

    def __init__(self, like: T, rows: NDArray[np.float64]) -> None:
        self._structure, self._width = Structure(like), rows.shape[-1]
        self.rows = np.ascontiguousarray(rows, np.float64).reshape(-1, *rows.shape[-2:])
        self._depth = (len(self) - 1).bit_length()
        self._input: Symbol | None = None

    @classmethod
    def of(cls, columns: T) -> "Table[T]":
        """From one value, whose numbers broadcast to (count,) or (bodies, count)."""
        return cls(columns, np.stack(np.broadcast_arrays(*leaves(columns)), axis=-1))

    @classmethod
    def empty(cls, like: T) -> "Table[T]":
        """For `holding`, which spares a walk through a large value at every call."""
        return cls(like, np.zeros((1, len(leaves(like)))))

    def __len__(self) -> int:
        return int(self.rows.shape[1])

    def __getitem__(self, index: float) -> T:
        """The value at a whole number from zero. Out of range it is the last."""
        row: T = rebuild(self._structure.example, self.row(index, self._width))
        return row

    def find(self, key: float, index: float = 0.0, strides: Sequence[float] | None = None) -> T:
        """The last value whose first number is at most `key`, or else the first. By bisection.

        To search only a part, give the `index` of its first row and the `strides` that span it.
        """
        if strides is None:
            strides = [2.0**level for level in reversed(range(self._depth))]
        for stride in strides:
            further = index + stride
            index = select(self.row(further, 1)[0] <= key, further, index)
        return self[index]

    def row(self, index: float, width: int) -> list[Any]:
        """The first numbers of a row."""
        if self._input is None and isinstance(index, Symbol):
            return [Lookup(column)[index] for column in self.rows[0].T[:width]]
        if self._input is None:
            last = len(self) - 1
            return list(self.rows[0, int(index) if -1 < index < last else last, :width].tolist())
        trace = self._input.trace
        operands = self._input.index, trace.cast(index, REAL)
        row = trace.place(Node("row", operands, (self._width, width, self._in_step), ARRAY))
        return [trace.add(Node("entry", (row,), column)) for column in range(width)]

    def holding(self, rows: NDArray[np.float64]) -> Self:
        """With other rows, for the same compiled code. It can be indexed but not searched."""
        return self._with(rows=np.ascontiguousarray(rows, np.float64)[None])

    def moved(self, rows: Any) -> Self:
        """With other rows of the same length, such as a copy that is on a GPU."""
        return self._with(rows=rows)

    def in_step(self) -> Self:
        """For bodies that share it and ask for the same row, but for laggards that do not matter.

        The lanes of a block then all read one row, the last that any asks for.
        """
        return self._with(_in_step=True)

    @property
    def layout(self) -> Any:
        """All that compiled code depends on."""
        return self._structure, self._depth, self._in_step

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def blank(self) -> Self:
        _ = self._structure.example  # Which lets go of any arrays in `like`.
        return self._with(rows=None)

    def of_body(self, body: int) -> Self:
        return self._with(rows=self.rows[body % len(self.rows), None])

    @property
    def symbol(self) -> Symbol | None:
        """What stands for it in a trace."""
        return self._input

    def traced(self, symbol: Symbol) -> Self:
        return self._with(_input=symbol)


class Lookup:
    """Numbers that a kernel indexes in constant time. Each is a constant or is traced.

    Constants become an array in the machine code. If any number is traced, all are written to an
    array on the stack, which is done ahead of a scan's steps if they depend on parameters alone.

    >>> squares = Lookup([0.0, 1.0, 4.0])
    >>> squares[2], squares[1.0], squares[7], squares[-1], squares[float("nan")]
    (4.0, 1.0, 4.0, 0.0, 0.0)
    """

    def __init__(self, values: Sequence[float] | NDArray[np.float64]) -> None:
        if not len(values):
            raise ValueError("A Lookup needs at least one number.")
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: float) -> float:
        """The index is brought into range and loses any fraction. NaN gives the first number."""
        last = len(self) - 1
        if isinstance(index, Symbol):
            operands = self._array(index.trace), index.trace.cast(index, REAL)
            return cast(float, index.trace.add(Node("gather", operands, last)))
        found = self._values[clamped(index, last)]
        if isinstance(found, Symbol):
            return cast(float, found.trace.symbol(found.trace.cast(found, REAL)))
        is_kept = isinstance(found, float) and not isinstance(self._values, np.ndarray)
        return found if is_kept else float(found)

    def _array(self, trace: Trace) -> int:
        if self._constants:
            return trace.place(Node("constants", (), self._constants, ARRAY))
        entries = tuple([trace.cast(each, REAL) for each in self._values])
        return trace.place(Node("array", entries, None, ARRAY))

    @cached_property
    def _constants(self) -> bytes | None:
        values = self._values
        if isinstance(values, np.ndarray) or not any(isinstance(x, Symbol) for x in values):
            return np.asarray(values, "<f8").tobytes()
        return None


def clamped(index: float, last: int) -> int:
    return (int(index) if index < last else last) if index > 0 else 0
