"""Straight lines between the rows of a table."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from polhode.algebra.elementary import greatest
from polhode.jit import Table, leaves, value

T = TypeVar("T")


@value
class Polyline(Generic[T]):
    """Past either end it keeps the value there."""

    pieces: Table[tuple[float, Any, Any]]  # Where each starts, its value there, and its slope.

    @staticmethod
    def through(keys: Sequence[Any], values: Sequence[Any]) -> "Polyline[Any]":
        """The keys must rise. Any number may be an array with an entry for each body."""
        rows = [leaves(pair) for pair in zip(keys, values, strict=True)]
        table = np.stack(np.broadcast_arrays(*(number for row in rows for number in row)), axis=-1)
        table = table.reshape(-1, len(rows), len(rows[0]))
        steps = np.diff(table, axis=1)
        slopes = np.pad(steps[..., 1:] / steps[..., :1], [(0, 0), (0, 1), (0, 0)])
        return Polyline(
            Table((0.0, values[0], values[0]), np.concatenate([table, slopes], axis=-1))
        )

    def at(self, key: float) -> T:
        start, there, slope = self.pieces.find(key)
        found: T = there + slope * greatest(key - start, 0.0)
        return found
