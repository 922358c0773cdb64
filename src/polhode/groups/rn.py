"""Vectors under addition. They may be of any length, so their maths is NumPy's and not a kernel."""

import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.blocks import MATRIX_TOLERANCE
from polhode.errors import InputError
from polhode.groups.actions import TransformGroup
from polhode.groups.arrays import Floats, as_floats, call_text, is_finite, require_finite
from polhode.groups.cumulative import running_sums
from polhode.groups.family import Family, Unnamed
from polhode.groups.operation import Engine
from polhode.groups.signatures import SIGNATURES, Definition
from polhode.jit.elementwise import Array

MAX_DIMENSION = 10**6


def _bordered(vector: Array, diagonal: float) -> Array:
    matrix = np.zeros(vector.shape[:-1] + (vector.shape[-1] + 1,) * 2)
    np.einsum("...ii->...i", matrix)[...] = diagonal
    matrix[..., :-1, -1] = vector
    return matrix


def _from_matrix(matrix: Array) -> Array:
    vector = matrix[..., :-1, -1]
    defect = np.abs(matrix - _bordered(vector, 1.0)).max(axis=(-1, -2))
    return np.where(defect[..., None] <= MATRIX_TOLERANCE, vector, np.nan)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "exp_map": np.positive,
    "log_map": np.positive,
    "inverse": np.negative,
    "product": np.add,
    "plus": np.add,
    "act": np.add,
    "minus": np.subtract,
    "interpolate": lambda start, end, t: start + (end - start) * t[..., None],
    "interpolate_fraction_jacobian": lambda start, end, t: (end - start)[..., None],
    "as_matrix": lambda vector: _bordered(vector, 1.0),
    "from_matrix": _from_matrix,
    "wedge": lambda vector: _bordered(vector, 0.0),
    "vee": lambda matrix: matrix[..., :-1, -1],
}

# All other operations give a multiple of the identity matrix, which is 1 unless it is here.
_MULTIPLES: dict[str, Callable[..., Any]] = {
    "small_adjoint": lambda tangent: 0.0,
    "inverse_jacobian": lambda x: -1.0,
    "minus_subtrahend_jacobian": lambda y, x: -1.0,
    "interpolate_start_jacobian": lambda start, end, t: 1.0 - t[..., None],
    "interpolate_end_jacobian": lambda start, end, t: t[..., None],
}


def _define(dimension: int) -> Definition:
    def engine(name: str) -> Engine:
        def run(arrays: Sequence[Array], batch: tuple[int, ...]) -> tuple[Array, bool]:
            result = np.zeros(batch + definition.shape(SIGNATURES[name].output))
            with np.errstate(all="ignore"):
                if name in _FORMULAS:
                    result[...] = _FORMULAS[name](*arrays)
                else:
                    multiple = _MULTIPLES[name](*arrays) if name in _MULTIPLES else 1.0
                    np.einsum("...ii->...i", result)[...] = multiple
            return result, all(map(is_finite, (*arrays, result)))

        return run

    sizes = dict.fromkeys(("element", "tangent", "point"), dimension) | {"matrix": dimension + 1}
    definition = Definition(sizes, engine, running_sums)
    return definition


class Rn(TransformGroup, metaclass=Family):
    """Vectors under addition. `Rn[3]` is the group of 3-vectors, and `Rn(vector)` an element.

    The matrix is [[I, v], [0, 1]], and `transform` adds v to a point.

    >>> ph.Rn([1, 2]) @ ph.Rn[2].exp_map([10, 20])
    Rn([11., 22.])
    """

    __slots__ = ()
    _definition = Unnamed("Rn[3].identity()")
    _members: ClassVar[dict[Any, Any]] = {}

    def __new__(cls, vector: ArrayLike) -> Self:
        given = as_floats(vector, "Rn: vector")
        if not given.ndim:
            raise InputError(
                f"Rn takes a vector. For the group of that size, write Rn[{vector!r}]."
            )
        group = Rn[given.shape[-1]] if cls is Rn else cls
        require_finite(as_floats(given, f"{cls.__name__}: vector", (group.dof,)), "Rn: vector", 1)
        return group._of(given.astype(np.float64, order="C"), given.dtype)

    @staticmethod
    def _member(dimension: Any) -> tuple[int, str, Callable[[], Definition]]:
        if not isinstance(dimension, numbers.Integral) or not 1 <= int(dimension) <= MAX_DIMENSION:
            raise InputError(f"Rn takes a size from 1 to {MAX_DIMENSION:,}, not {dimension!r}.")
        return int(dimension), str(dimension), functools.partial(_define, int(dimension))

    @property
    def vector(self) -> Floats:
        """(..., n)."""
        return self._vector(0, self.dof)

    def __repr__(self) -> str:
        return call_text("Rn", self.vector)
