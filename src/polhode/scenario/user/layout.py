"""Gives a user's flat numbers their names and shapes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polhode.algebra import blocks
from polhode.algebra.vector import Vec3
from polhode.jit import leaves, value
from polhode.scenario.user.names import folded
from polhode.scenario.user.readers import shape_of


def _vector(numbers: Sequence[float]) -> Any:
    return Vec3(*numbers) if len(numbers) == 3 else tuple(numbers)


@value
class ParameterMatrix:
    """A parameter that is a list of lists. It has `@`, `.T`, `len` and indices."""

    rows: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __getitem__(self, index: Any) -> Any:
        found: Any = self.rows
        for step in index if isinstance(index, tuple) else (index,):
            found = found[step]
        return found

    @property
    def T(self) -> "ParameterMatrix":
        return ParameterMatrix(tuple(zip(*self.rows, strict=True)))

    def __neg__(self) -> "ParameterMatrix":
        return ParameterMatrix(tuple(map(tuple, (-blocks.Matrix(self.rows)).rows)))

    def __matmul__(self, other: Any) -> Any:
        """With a matrix, or with numbers and vectors that fill a row. Three make a `Vec3`."""
        if isinstance(other, ParameterMatrix):
            return ParameterMatrix(tuple(tuple(other.T @ row) for row in self.rows))
        numbers = [x * 1.0 for x in leaves(tuple(other))]
        if len(numbers) != len(self.rows[0]):
            raise ValueError(
                f"a matrix of {len(self.rows[0])} columns meets {len(numbers)} numbers"
            )
        return _vector(blocks.Matrix(self.rows).times(numbers))


@dataclass(frozen=True)
class Layout:
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()

    @staticmethod
    def of(named: Mapping[str, Any]) -> "Layout":
        return Layout(tuple((folded(name, named), shape_of(each)) for name, each in named.items()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.shapes)

    def __call__(self, numbers: Iterable[float]) -> dict[str, Any]:
        """From the first of these."""
        remaining = iter(numbers)

        def nested(shape: tuple[int, ...]) -> tuple[Any, ...]:
            if len(shape) == 1:
                return tuple(itertools.islice(remaining, shape[0]))
            return tuple(nested(shape[1:]) for _ in range(shape[0]))

        def shaped(shape: tuple[int, ...]) -> Any:
            if not shape:
                return next(remaining)
            return _vector(nested(shape)) if len(shape) == 1 else ParameterMatrix(nested(shape))

        return {name: shaped(shape) for name, shape in self.shapes}


def flat(named: Mapping[str, Any]) -> tuple[float, ...]:
    return tuple(leaves(tuple(named.values())))
