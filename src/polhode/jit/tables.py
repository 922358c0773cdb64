"""Rows of values that a kernel looks up."""

import copy
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from polhode.jit.operations import select
from polhode.jit.tracing import Node, Symbol
from polhode.jit.values import Structure, leaves, rebuild

T = TypeVar("T")


class Table(Generic[T]):
    """A sequence of values like `like`, as a parameter of a `Stepper`.

    `rows` is (count, width), or (bodies, count, width) where each body has a table of its own. A
    row holds a value's `leaves`.
    """

    def __init__(self, like: T, rows: NDArray[np.float64]) -> None:
        self._structure, self._width = Structure(like), rows.shape[-1]
        self.rows = np.ascontiguousarray(rows, np.float64).reshape(-1, *rows.shape[-2:])
        self._depth = (len(self) - 1).bit_length()
        self._input: Symbol | None = None

    @classmethod
    def of(cls, columns: T) -> "Table[T]":
        """From one value, whose numbers broadcast to (count,) or (bodies, count)."""
        return cls(columns, np.stack(np.broadcast_arrays(*leaves(columns)), axis=-1))

    def __len__(self) -> int:
        return int(self.rows.shape[1])

    def __getitem__(self, index: float) -> T:
        """The value at a whole number from zero. Out of range it is the last."""
        row: T = rebuild(self._structure.example, self._row(index, self._width))
        return row

    def find(self, key: float) -> T:
        """The last value whose first number is at most `key`, or else the first. By bisection."""
        index = 0.0
        for level in reversed(range(self._depth)):
            further = index + 2.0**level
            index = select(self._row(further, 1)[0] <= key, further, index)
        return self[index]

    def _row(self, index: float, width: int) -> list[Any]:
        if self._input is None:
            return list(self.rows[0, min(int(index) % 2**32, len(self) - 1), :width].tolist())
        trace = self._input.trace
        row = trace.add(Node("row", (self._input.index, trace.number(index)), (self._width, width)))
        return [trace.add(Node("entry", (row.index,), column)) for column in range(width)]

    @property
    def layout(self) -> Any:
        """All that compiled code depends on."""
        return self._structure, self._depth

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def blank(self) -> Self:
        _ = self._structure.example  # Which lets go of any arrays in `like`.
        return self._with(rows=None)

    def of_body(self, body: int) -> Self:
        return self._with(rows=self.rows[body % len(self.rows), None])

    def traced(self, symbol: Symbol) -> Self:
        return self._with(_input=symbol)
