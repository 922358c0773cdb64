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
from polhode.algebra.elementary import clip, floor
from polhode.errors import InputError
from polhode.jit import Lookup, leaves, rebuild, select
from polhode.jit.tracing import Symbol, current_trace, refuse

MOST_ENTRIES, MOST_AXES = 1_000_000, 6
_MOST_IN_CELLS = 1 << 16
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
    # For each cell, the coefficients of 1, s, t, s t and so on, in the shares of its sides. With
    # one index for them all, the lanes load them as one row. A large table has none.
    cells: Any = field(compare=False, repr=False)

    @staticmethod
    def of(axes: Sequence[Sequence[float]], values: Any) -> "Grid":
        numbers, cells = np.array(values, np.float64).ravel(), None
        if axes and numbers.size << len(axes) <= _MOST_IN_CELLS:
            cells = numbers.reshape(1, *map(len, axes))
            for axis in range(len(axes), 0, -1):
                cells = np.concatenate([np.delete(cells, -1, axis), np.diff(cells, axis=axis)])
            cells = cells.reshape(len(cells), -1)
        digest = hashlib.sha256(numbers.data).hexdigest()
        return Grid(tuple(map(tuple, axes)), numbers, digest, cells)

    def __call__(self, *place: float) -> float:
        """Past an end of an axis, the value is that at the end."""
        pairs = zip(self.axes, place, strict=True)
        return self.within([on_grid(axis, clip(x, axis[0], axis[-1])) for axis, x in pairs])

    def within(self, cells: Sequence[Cell]) -> float:
        if self.cells is None:
            return _blended(self.values, [*map(len, self.axes)], cells)
        number = cells[0][0]
        for (index, _), points in zip(cells[1:], self.axes[1:], strict=True):
            number = number * (len(points) - 1.0) + index
        terms = [Lookup(each)[number] for each in self.cells]
        for _, share in reversed(cells):
            terms = [a + share * b for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]


def on_grid(points: tuple[float, ...], x: float) -> Cell:
    """As `located`, but with no search where the breakpoints are evenly spaced."""
    count, span = len(points) - 1, points[-1] - points[0]
    evenly = (points[0] + span * at / count for at in range(count))
    if any(abs(a - b) > 1e-15 * span for a, b in zip(points, evenly, strict=False)):
        return located(points, x)
    steps = (x - points[0]) * (count / span)
    index = clip(floor(steps), 0.0, count - 1.0)
    return index, steps - index
