"""Straight lines between the rows of a table."""

import itertools
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from polhode.algebra.elementary import greatest
from polhode.jit import Table, leaves, rebuild, value
from polhode.jit.unfilled import table_of

T = TypeVar("T")


@value
class Member(Generic[T]):
    """One of several tables, which all runs share though each run may look in another."""

    rows: Table[T]  # Of each table in turn, padded to a power of two.
    first: float
    strides: tuple[float, ...]  # Of the bisection.

    @staticmethod
    def first_of(tables: Sequence[Sequence[T]]) -> "Member[T]":
        depth = (max(map(len, tables)) - 1).bit_length()
        rows = np.empty((len(tables), 1 << depth, len(leaves(tables[0][0]))))
        for padded, table in zip(rows, tables, strict=True):
            padded[: len(table)] = [leaves(row) for row in table]
            padded[len(table) :] = padded[len(table) - 1]
        strides = tuple(2.0**level for level in reversed(range(depth)))
        return Member(Table(tables[0][0], rows.reshape(-1, rows.shape[2])), 0.0, strides)

    def __len__(self) -> int:
        return 1 << len(self.strides)

    def numbered(self, index: float) -> "Member[T]":
        return Member(self.rows, index * len(self), self.strides)

    def find(self, key: float) -> T:
        return self.rows.find(key, self.first, self.strides)


def pieces_through(keys: Sequence[Any], values: Sequence[Any]) -> list[tuple[float, Any, Any]]:
    """Where each straight line starts, its value there, and its slope. The keys must rise."""
    pairs = itertools.pairwise(zip(keys, values, strict=True))
    slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairs]
    flat = rebuild(values[0], itertools.repeat(0.0))
    return list(zip(keys, values, [*slopes, flat], strict=True))


@value
class Polyline(Generic[T]):
    """Past either end it keeps the value there."""

    pieces: Table[tuple[float, Any, Any]] | Member[tuple[float, Any, Any]]

    @staticmethod
    def through(keys: Sequence[Any], values: Sequence[Any]) -> "Polyline[Any]":
        return Polyline(table_of(pieces_through(keys, values)))

    @property
    def has_corners(self) -> bool:
        return len(self.pieces) > 2

    def at(self, key: float) -> T:
        start, there, slope = self.pieces.find(key)
        found: T = there + slope * greatest(key - start, 0.0)
        return found
