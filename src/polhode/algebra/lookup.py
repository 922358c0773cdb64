"""Linear interpolation in tables whose numbers are constants, or a user's parameters."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from polhode.algebra.blocks import total
from polhode.algebra.elementary import clip
from polhode.errors import InputError
from polhode.jit import Lookup, leaves, rebuild, select
from polhode.jit.tracing import Symbol, current_trace, refuse

MOST_ENTRIES, MOST_AXES = 1_000_000, 6
_COUNTED = 24  # With up to this many breakpoints, comparing with all is quicker than bisection.

# While a user's function is traced: the neighbouring breakpoints that are not known until a run.
UNCHECKED: ContextVar[list[tuple[Any, Any]]] = ContextVar("unchecked")


def refuse_table(message: str) -> NoReturn:
    if current_trace():
        refuse(message)
    raise InputError(message)


def listed(items: Any) -> list[Any]:
    try:
        return list(items.tolist() if isinstance(items, np.ndarray) else items)
    except TypeError:
        refuse_table(
            f"a table has {items!r:.40} where a list belongs.\nGive one entry a breakpoint."
        )


def _rising(given: Any) -> list[Any]:
    points = [x if isinstance(x, Symbol) else float(x) for x in listed(given)]
    if len(points) < 2:
        refuse_table("a table needs two breakpoints or more on each axis.\nAdd one.")
    for a, b in itertools.pairwise(points):
        if isinstance(a, Symbol) or isinstance(b, Symbol):
            UNCHECKED.get([]).append((a, b))
        elif not -math.inf < a < b < math.inf:
            refuse_table(
                f"a table's breakpoints do not rise: {a:g} is followed by {b:g}.\nSort them."
            )
    return points


Cell = tuple[float, float]  # The number of an interval, and how far along it a point is.


def located(points: Sequence[float], x: float) -> Cell:
    """Past an end it is in the last interval, and the share is outside 0 to 1."""
    inner, at, index = points[1:-1], Lookup(points), 0.0
    if len(points) <= _COUNTED:
        index = total([select(x >= point, 1.0, 0.0) for point in inner] or [0.0])
    else:
        for level in reversed(range(len(inner).bit_length())):
            further = index + 2.0**level
            index = select((further <= len(inner)) & (at[further] <= x), further, index)
    return index, (x - at[index]) / (at[index + 1.0] - at[index])


def _cell(points: Sequence[float], x: float) -> Cell:
    index, share = located(points, x)
    return index, clip(share, 0.0, 1.0)


def _blended(numbers: Any, shape: Sequence[int], cells: Sequence[Cell]) -> float:
    table = Lookup(numbers)
    strides = [float(math.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    corner = total([index * stride for (index, _), stride in zip(cells, strides, strict=True)])

    def along(axis: int, offset: float) -> float:
        if axis == len(cells):
            return table[corner + offset]
        low, high = (along(axis + 1, offset + step) for step in (0.0, strides[axis]))
        return low * (1.0 - cells[axis][1]) + high * cells[axis][1]

    return along(0, 0.0)


def _entries(values: Any, shape: Sequence[int]) -> list[Any]:
    """In the order of C."""
    rows = [values]
    for axis, size in enumerate(shape, 1):
        rows = [listed(row) for row in rows]
        if wrong := [len(row) for row in rows if len(row) != size]:
            cause = f"a table has {wrong[0]:,} values along axis {axis}, for {size:,} breakpoints."
            refuse_table(f"{cause}\nGive one for each. The first axis is the outermost list.")
        rows = [entry for row in rows for entry in row]
    return [tuple(entry) if isinstance(entry, list) else entry for entry in rows]


def interpolated(axes: Sequence[Any], values: Any, place: Sequence[float]) -> Any:
    """Past an end of an axis, the value is that at the end. Entries are numbers or vectors."""
    axes = [_rising(axis) for axis in axes]
    if len(axes) > MOST_AXES or math.prod(shape := [*map(len, axes)]) > MOST_ENTRIES:
        refuse_table(f"a table may have {MOST_AXES} axes and {MOST_ENTRIES:,} entries.\nUse fewer.")
    entries, cells = _entries(values, shape), list(map(_cell, axes, place))
    numbers = [leaves(entry) for entry in entries]
    if len({*map(len, numbers)}) > 1:
        refuse_table("a table's entries differ in length.\nGive all numbers, or all vectors.")
    columns = zip(*numbers, strict=True)
    return rebuild(entries[0], [_blended(each, shape, cells) for each in columns])


@dataclass(frozen=True)
class Grid:
    """A table that has been checked, and that all runs share. Kernels take it for a constant."""

    axes: tuple[tuple[float, ...], ...]
    values: Any = field(compare=False, repr=False)  # An array, in the order of C.
    digest: str

    @staticmethod
    def of(axes: Sequence[Sequence[float]], values: Any) -> "Grid":
        numbers = np.array(values, np.float64).ravel()
        return Grid(tuple(map(tuple, axes)), numbers, hashlib.sha256(numbers.data).hexdigest())

    def __call__(self, *place: float) -> float:
        """Past an end of an axis, the value is that at the end."""
        return self.within(list(map(_cell, self.axes, place)))

    def within(self, cells: Sequence[Cell]) -> float:
        return _blended(self.values, [*map(len, self.axes)], cells)
