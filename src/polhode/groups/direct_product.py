"""Several groups side by side, as one."""

import functools
import itertools
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from polhode.algebra.blocks import MATRIX_TOLERANCE
from polhode.errors import InputError
from polhode.groups.actions import TransformGroup
from polhode.groups.arrays import is_finite
from polhode.groups.family import Family, Unnamed
from polhode.groups.group import Group, operation
from polhode.groups.operation import Engine, require_member
from polhode.groups.signatures import MATRIX, SIGNATURES, Axes, Definition
from polhode.jit.elementwise import Array

Factors = tuple[type[Group], ...]
_AXES = ("element", "tangent", "point", "matrix")


def _spans(factors: Factors, axis: str) -> list[slice]:
    """Each factor's part of an axis."""
    ends = itertools.accumulate((each._definition.sizes[axis] for each in factors), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _define(factors: Factors) -> Definition:
    spans = {axis: _spans(factors, axis) for axis in _AXES} | {"one": [slice(1)] * len(factors)}

    def part(index: int, axes: Axes) -> tuple[Any, ...]:
        return (..., *(spans[axis][index] for axis in axes))

    def engine(name: str) -> Engine:
        inputs, output = SIGNATURES[name]

        def run(arrays: Sequence[Array], batch: tuple[int, ...]) -> tuple[Array, bool]:
            result, finite = np.zeros(batch + definition.shape(output)), True
            for index, factor in enumerate(factors):
                own = [
                    a[part(index, axes)] for a, axes in zip(arrays, inputs.values(), strict=True)
                ]
                result[part(index, output)], fine = operation(factor, name).engine(own, batch)
                finite = finite and fine
            if name == "from_matrix":
                outside = np.abs(arrays[0])
                for index in range(len(factors)):
                    outside[part(index, MATRIX)] = 0.0
                result[~(outside.max(axis=(-1, -2)) <= MATRIX_TOLERANCE)] = np.nan
            if "matrix" in inputs:
                finite = all(map(is_finite, (*arrays, result)))
            return result, finite

        return run

    def running_products(numbers: Array) -> Array:
        pairs = zip(factors, spans["element"], strict=True)
        parts = [factor._definition.running_products(numbers[..., span]) for factor, span in pairs]
        return np.concatenate(parts, axis=-1)

    def shifted(axis: str, parts: Callable[[Definition], Sequence[slice]]) -> tuple[slice, ...]:
        return tuple(
            slice(span.start + (inner.start or 0), span.start + inner.stop)
            for factor, span in zip(factors, spans[axis], strict=True)
            for inner in parts(factor._definition)
        )

    definition = Definition(
        {axis: spans[axis][-1].stop for axis in _AXES},
        engine,
        running_products,
        shifted("element", lambda each: each.unit_parts),
        shifted("matrix", lambda each: each.rotation_blocks),
        shifted("element", lambda each: each.scales),
        shifted("matrix", lambda each: each.scaled_blocks),
    )
    return definition


class DirectProduct(TransformGroup, metaclass=Family):
    """`DirectProduct[SE23, Rn[6]]` is a group, and `DirectProduct(X, b)` an element of it.

    Every operation works factor by factor. Tangents, and the points that `transform` takes, are the
    factors' in a row. Matrices and Jacobians are block diagonal.

    >>> state = ph.DirectProduct(ph.SO3.identity(), ph.Rn([0.0, 0.0]))
    >>> attitude, bias = state.plus([0, 0, 0.1, 1, 2]).factors
    >>> type(state).__name__, state.dof, bias
    ('DirectProduct[SO3, Rn[2]]', 5, Rn([1., 2.]))
    """

    __slots__ = ()
    _definition = Unnamed("DirectProduct[SO3, Rn[3]].identity()")
    _members: ClassVar[dict[Any, Any]] = {}
    _key: ClassVar[Factors]

    def __new__(cls, *factors: Group) -> Self:
        for index, factor in enumerate(factors):
            if not isinstance(factor, Group):
                raise InputError(
                    f"DirectProduct: factor {index} is no element of a group. Wrap a vector in Rn, "
                    "and name a group with brackets: DirectProduct[SO3, Rn[3]]."
                )
        element: Self = object.__new__(DirectProduct[tuple(map(type, factors))])
        require_member(element, f"{cls.__name__}: the factors", cls)
        element._assemble([each._numbers for each in factors], [each.dtype for each in factors])
        return element

    @staticmethod
    def _member(key: Any) -> tuple[Factors, str, Callable[[], Definition]]:
        factors = key if isinstance(key, tuple) else (key,)
        if not factors or not all(isinstance(f, type) and issubclass(f, Group) for f in factors):
            raise InputError("DirectProduct takes one or more groups: DirectProduct[SO3, Rn[3]].")
        return factors, ", ".join(f.__name__ for f in factors), functools.partial(_define, factors)

    @property
    def factors(self) -> tuple[Any, ...]:
        """An element of each factor, in this batch's shape."""
        pairs = zip(self._key, _spans(self._key, "element"), strict=True)
        return tuple(group._of(self._numbers[..., span], self._dtype) for group, span in pairs)

    def __repr__(self) -> str:
        lines = textwrap.indent(",\n".join(map(repr, self.factors)), "    ")
        return f"DirectProduct(\n{lines},\n)"
