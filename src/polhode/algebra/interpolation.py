"""Straight lines between the rows of a table."""

import itertools
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from polhode.algebra.elementary import greatest
from polhode.jit import Table, rebuild, value
from polhode.jit.unfilled import table_of

T = TypeVar("T")


@value
class Polyline(Generic[T]):
    """Past either end it keeps the value there."""

    pieces: Table[tuple[float, Any, Any]]  # Where each starts, its value there, and its slope.

    @staticmethod
    def through(keys: Sequence[Any], values: Sequence[Any]) -> "Polyline[Any]":
        """The keys must rise."""
        pairs = itertools.pairwise(zip(keys, values, strict=True))
        slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairs]
        flat = rebuild(values[0], itertools.repeat(0.0))
        return Polyline(table_of(list(zip(keys, values, [*slopes, flat], strict=True))))

    @property
    def has_corners(self) -> bool:
        return len(self.pieces) > 2

    def at(self, key: float) -> T:
        start, there, slope = self.pieces.find(key)
        found: T = there + slope * greatest(key - start, 0.0)
        return found
