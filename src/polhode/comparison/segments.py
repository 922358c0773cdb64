"""The stretches of a path over which relative errors are taken, each as its first and last row."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode import units
from polhode.errors import InputError
from polhode.jit.elementwise import Array

Rows = tuple[NDArray[np.intp], NDArray[np.intp]]

_TOLERANCE = 0.1  # Of the length of a segment, among overlapping ones. It is evo's default.
_KITTI_STRIDE = 10


def travelled(position: Array) -> Array:
    """The distance along a path to each of its rows."""
    return np.asarray(np.r_[0.0, np.linalg.norm(np.diff(position, axis=0), axis=1).cumsum()])


@dataclass(frozen=True)
class Delta:
    size: float
    unit: str  # "pairs", "m" or "s".

    @staticmethod
    def of(given: Any) -> "Delta":
        text = given.strip() if isinstance(given, str) else ""
        if text.isdecimal() or isinstance(given, numbers.Integral):
            if 1 <= int(given) < 2**62:
                return Delta(int(given), "pairs")
        elif text[-1:].isalpha():
            for dimension in (units.LENGTH, units.TIME):
                try:
                    if (size := units.read(text, dimension)) > 0.0:
                        return Delta(size, dimension.unit)
                except ValueError:
                    continue
        raise InputError(
            f"delta is {given!r:.80}. Give a whole number of pairs from 1, a distance such as "
            '"100 m", or a time such as "1 s".'
        )

    def __str__(self) -> str:
        return f"{self.size:g} {self.unit.removesuffix('s') if self == ONE_PAIR else self.unit}"

    def segments(self, time: Array, position: Array | None, overlapping: bool) -> Rows:
        """End to end, or one from every row. By pairs and by distance they are those of evo."""
        if self.unit == "pairs":
            first = np.arange(0, len(time) - (count := int(self.size)), 1 if overlapping else count)
            return first, first + count
        if self.unit == "s":
            along = time - time[0]
        elif position is None:
            raise InputError("delta is a distance, which needs positions. Give pairs or seconds.")
        else:
            along = travelled(position)
        # A time that is a whole number of steps must not take one more for its rounding.
        size = self.size - 1e-6 * min(self.size, 1.0) * (self.unit == "s")
        return _from_every_row(along, self.size) if overlapping else _end_to_end(along, size)


ONE_PAIR = Delta(1, "pairs")


def _end_to_end(along: Array, size: float) -> Rows:
    """Each ends at the first row that is far enough."""
    after = np.maximum(along.searchsorted(along + size), np.arange(1, len(along) + 1)).tolist()
    ends = [0]
    while after[ends[-1]] < len(along):
        ends.append(after[ends[-1]])
    return np.array(ends[:-1], np.intp), np.array(ends[1:], np.intp)


def _from_every_row(along: Array, size: float) -> Rows:
    """Each ends at the earliest of the rows that come nearest to the size."""
    first = np.arange(len(along) - 1)
    beyond = np.clip(along.searchsorted(along[first] + size), first + 1, len(along) - 1)
    short = np.maximum(along.searchsorted(along[beyond - 1]), first + 1)
    misses = [np.abs(along[each] - along[first] - size) for each in (short, beyond)]
    kept = np.minimum(*misses) <= _TOLERANCE * size
    return first[kept], np.where(misses[0] <= misses[1], short, beyond)[kept]


def of_kitti(along: Array, length: float) -> Rows:
    """From every tenth row to the first that is more than a length further."""
    first = np.arange(0, len(along), _KITTI_STRIDE)
    last = along.searchsorted(along[first] + length, "right")
    return first[last < len(along)], last[last < len(along)]
