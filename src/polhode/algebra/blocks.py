"""Matrices of any small size, put together from blocks."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from polhode.algebra.matrix import Rows
from polhode.jit import select

T = TypeVar("T")

# How far a matrix may be from a group and still be taken for a rounded member of it. Printing four
# decimals leaves up to 2e-4.
MATRIX_TOLERANCE = 1e-3


class Block(Protocol):
    @property
    def rows(self) -> Rows: ...


@dataclass(slots=True)
class Matrix:
    """An entry that is the integer 0 is zero by structure, and arithmetic passes over it."""

    rows: Rows

    def __neg__(self) -> "Matrix":
        return Matrix([[-entry for entry in row] for row in self.rows])

    def __mul__(self, scale: float) -> "Matrix":
        return Matrix([[e * scale if _present(e) else 0 for e in row] for row in self.rows])

    def __matmul__(self, other: "Matrix") -> "Matrix":
        columns = list(zip(*other.rows, strict=True))
        return Matrix([[_dot(row, column) for column in columns] for row in self.rows])

    def __add__(self, other: "Matrix") -> "Matrix":
        pairs = zip(self.rows, other.rows, strict=True)
        return Matrix([[_sum(a, b) for a, b in zip(*pair, strict=True)] for pair in pairs])

    @property
    def T(self) -> "Matrix":
        return Matrix(list(zip(*self.rows, strict=True)))

    def times(self, vector: Sequence[float]) -> tuple[float, ...]:
        return tuple(_dot(row, vector) for row in self.rows)

    def plus_diagonal(self, amount: float) -> "Matrix":
        rows = enumerate(self.rows)
        return Matrix([[e + amount if i == j else e for j, e in enumerate(row)] for i, row in rows])


def _present(entry: float) -> bool:
    return type(entry) is not int


def _sum(a: float, b: float) -> float:
    return (a + b if _present(b) else a) if _present(a) else b


def _dot(row: Sequence[float], column: Sequence[float]) -> float:
    terms = [a * b for a, b in zip(row, column, strict=True) if _present(a) and _present(b)]
    return total(terms) if terms else 0


def total(terms: Iterable[T]) -> T:
    """The sum from left to right. Python's `sum` compensates floats, which lanes would not."""
    return functools.reduce(operator.add, terms)


def column(entries: Iterable[float]) -> Matrix:
    return Matrix([(entry,) for entry in entries])


def diagonal(entries: Sequence[float]) -> Matrix:
    return Matrix([(0,) * i + (e,) + (0,) * (len(entries) - 1 - i) for i, e in enumerate(entries)])


def zeros(height: int, width: int) -> Matrix:
    return Matrix([(0,) * width] * height)


def blocks(*bands: Sequence[Block]) -> Matrix:
    """The matrix with these rows of blocks."""
    return Matrix(
        [
            [entry for part in parts for entry in part]
            for band in bands
            for parts in zip(*(block.rows for block in band), strict=True)
        ]
    )


def bordered(corner: Block, columns: Sequence[Iterable[float]], diagonal: float) -> Matrix:
    """[[corner, columns], [0, diagonal · I]]: a homogeneous matrix, or with 0 a wedge."""
    rows = [(*row, *beside) for row, *beside in zip(corner.rows, *columns, strict=True)]
    size = len(rows[0])
    rows += [(0,) * i + (diagonal,) + (0,) * (size - 1 - i) for i in range(len(rows), size)]
    return Matrix(rows)


def border_defects(rows: Rows, size: int) -> list[float]:
    """How far the rows below a corner of this size are from those of the identity."""
    return [e - float(i == j) for i in range(size, len(rows)) for j, e in enumerate(rows[i])]


def sum_of_squares(numbers: Iterable[float]) -> float:
    return total(each * each for each in numbers)


def one_if_rigid(rows: Rows, size: int) -> float:
    """1 if a homogeneous matrix has a rotation of this size in its corner, to rounding. Else NaN.

    Whether the corner is a reflection is left to the caller.
    """
    axes = list(zip(*(row[:size] for row in rows[:size]), strict=True))
    defects = [_dot(axes[i], axes[j]) - float(i == j) for i in range(size) for j in range(i + 1)]
    defects += border_defects(rows, size)
    within = functools.reduce(operator.and_, (abs(each) <= MATRIX_TOLERANCE for each in defects))
    return select(within, 1.0, math.nan)
