"""The numbers of a scenario that may differ from run to run, each checked and converted to SI."""

import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode import units
from polhode.algebra.vector import Vec3
from polhode.errors import suggestion
from polhode.formats.toml_tables import Reader, Refusal, within
from polhode.formats.toml_values import Sign, read_fixed, violates
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.scenario.dispersion import Normal, Sweep, Uniform
from polhode.units import INERTIA, Dimension, is_si

ZEROS = [0, 0, 0]


@dataclass(frozen=True)
class Number:
    """A physical number: one for all runs, a distribution or a sweep, and the sign it must have."""

    given: float | Normal | Uniform | Sweep
    sign: Sign
    doubt: str = ""


@dataclass(frozen=True)
class Offset:
    """In the place of a drawn number that is left to its default: so much more than that."""

    by: Any

    def __add__(self, more: Any) -> "Offset":
        return Offset(self.by + more)


def or_default(drawn: Any, default: Any) -> Any:
    return default if drawn is None else default + drawn.by if type(drawn) is Offset else drawn


def _sweep(given: Any, dimension: Dimension, sign: Sign) -> Sweep:
    has_units = given.dtype == object
    values = np.empty(len(given)) if has_units else given
    for run in range(len(given)) if has_units else np.flatnonzero(violates(given, sign)):
        try:
            number = read_fixed(given.item(run), dimension, sign)
        except ValueError as error:
            raise Refusal(f"for run {run}, {error}") from None
        values[run] = number
    return Sweep(values)


def _number(given: Any, dimension: Dimension, sign: Sign) -> Number:
    if isinstance(given, np.ndarray):
        return Number(_sweep(given, dimension, sign), sign)
    if not isinstance(given, dict):
        return Number(read_fixed(given, dimension, sign), sign)

    def part(key: str, sign: Sign) -> float:
        return within(key, read_fixed, given[key], dimension, sign)

    for key in given:
        if key not in (keys := ("mean", "std", "min", "max")):
            raise Refusal(f"unknown key.\n{suggestion(key, keys)}", key)
    if given.keys() == {"mean", "std"}:
        normal = Normal(part("mean", sign), part("std", "zero or positive"))
        return Number(normal, sign, _bare_beside_unit(given, "std", "mean", dimension))
    if given.keys() != {"min", "max"}:
        raise Refusal(
            f"{{ {', '.join(given)} }} is not a distribution.\n"
            "Write { mean = ..., std = ... } or { min = ..., max = ... }."
        )
    uniform = Uniform(part("min", sign), part("max", sign))
    if uniform.min > uniform.max:
        raise Refusal(f"min ({given['min']}) is above max ({given['max']}).\nSwap them.")
    doubt = _bare_beside_unit(given, "min", "max", dimension)
    return Number(uniform, sign, doubt or _bare_beside_unit(given, "max", "min", dimension))


def _bare_beside_unit(given: dict[str, Any], bare: str, other: str, dimension: Dimension) -> str:
    if isinstance(given[bare], str) or not given[bare] or is_si(given[other], dimension):
        return ""
    return (
        f"{bare} = {given[bare]} is taken in {dimension.unit}, whatever the unit of {other} = "
        f'"{given[other]}". Write its unit too.'
    )


def entries_of(given: Any, length: int) -> list[Any]:
    """The entries of a list. A distribution of lists is a list of distributions."""
    if isinstance(given, dict) and any(isinstance(part, list) for part in given.values()):
        parts = {
            key: within(key, entries_of, part, length)
            if isinstance(part, list)
            else [part] * length
            for key, part in given.items()
        }
        return [{key: part[index] for key, part in parts.items()} for index in range(length)]
    if not isinstance(given, list):
        how = f", such as {{ mean = {[0] * length}, std = 1 }}" if isinstance(given, dict) else ""
        raise Refusal(f"{reprlib.repr(given)} is not a list.\nGive {length} entries in [ ]{how}.")
    if len(given) != length:
        commas = ", with a point for decimals and not a comma" if len(given) > length else ""
        raise Refusal(f"there are {len(given)} entries.\nGive {length}{commas}.")
    return given


def _each(given: Any, length: int, read: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(within(i, read, entry) for i, entry in enumerate(entries_of(given, length)))


def _vector(given: Any, dimension: Dimension, length: int, sign: Sign) -> tuple[Number, ...]:
    return _each(given, length, lambda entry: _number(entry, dimension, sign))


def _inertia(given: Any) -> tuple[Any, ...]:
    first = entries_of(given, 3)[0]
    parts = first.values() if isinstance(first, dict) else [first]
    if not any(isinstance(part, list) for part in parts):
        return _vector(given, INERTIA, 3, "positive")
    rows = _each(given, 3, lambda row: _vector(row, INERTIA, 3, "finite"))
    for i, j in ((0, 1), (0, 2), (1, 2)):
        if (upper := rows[i][j]) == (lower := rows[j][i]):
            continue
        # A tensor that was rotated in floating point is symmetric only to rounding.
        size = max(np.abs(_parts(rows[k][k])).max() for k in range(3))
        alike = type(upper.given) is type(lower.given)
        if not (alike and np.allclose(_parts(upper), _parts(lower), rtol=0, atol=1e-12 * size)):
            raise Refusal(
                f"the tensor is not symmetric: entries [{i}][{j}] and [{j}][{i}] differ.\n"
                "Write the same in both."
            )
    # Mirrored entries share one draw, so only the upper triangle is kept.
    return tuple(
        (*[None] * i, replace(row[i], sign="positive"), *row[i + 1 :]) for i, row in enumerate(rows)
    )


def _parts(number: Number) -> list[float]:
    return [number.given] if isinstance(number.given, float) else [*vars(number.given).values()]


def _one_or_each(given: Any, dimension: Dimension, sign: Sign) -> Number | tuple[Number, ...]:
    parts = given.values() if isinstance(given, dict) else [given]
    lengths = [len(part) for part in parts if isinstance(part, list)]
    if lengths == [0]:
        raise Refusal("the list is empty.\nGive at least one number.")
    return (
        _vector(given, dimension, lengths[0], sign) if lengths else _number(given, dimension, sign)
    )


def _axes(given: Any, dimension: Dimension, sign: Sign) -> Number | tuple[Number, ...]:
    one = _one_or_each(given, dimension, sign)
    return one if isinstance(one, Number) else _vector(given, dimension, 3, sign)


def _points(
    given: Any, most: int, planar: bool, dimension: Dimension
) -> tuple[tuple[Number, ...], ...]:
    if isinstance(given, dict) and (lists := [p for p in given.values() if isinstance(p, list)]):
        given = entries_of(given, len(lists[0]))
    if not isinstance(given, list) or not 0 < len(given) <= most:
        raise Refusal(
            f"this must be a list of 1 to {most:,} vectors.\nWrite [[0, 0, 1], [2, 0, 1]]."
        )
    given = [[*p, 0] if planar and isinstance(p, list) and len(p) == 2 else p for p in given]
    return _each(given, len(given), lambda p: _vector(p, dimension, 3, "finite"))


def number(dimension: Dimension, sign: Sign = "finite") -> Reader:
    return Reader(lambda given: _number(given, dimension, sign), "number", dimension.unit)


def vector(dimension: Dimension, length: int = 3) -> Reader:
    return Reader(
        lambda given: _vector(given, dimension, length, "finite"),
        f"{length} numbers",
        dimension.unit,
    )


def axes(dimension: Dimension, sign: Sign = "zero or positive") -> Reader:
    """One number for three axes, or one for each."""
    return Reader(lambda given: _axes(given, dimension, sign), "1 or 3 numbers", dimension.unit)


def some_axes(dimension: Dimension) -> Reader:
    """As `axes`, but an axis that is None keeps its default. Overrides leave them so."""
    whole = axes(dimension)

    def read(given: Any) -> Any:
        if not (isinstance(given, list) and any(each is None for each in given)):
            return whole.read(given)
        numbers = whole.read([0.0 if each is None else each for each in given])
        return tuple(None if each is None else n for each, n in zip(given, numbers, strict=True))

    return replace(whole, read=read)


def one_or_each(dimension: Dimension, sign: Sign = "finite") -> Reader:
    """One number for all things of a kind, or a list with one for each."""
    return Reader(
        lambda given: _one_or_each(given, dimension, sign), "number or list", dimension.unit
    )


def points(most: int, planar: bool = False, dimension: Dimension = units.LENGTH) -> Reader:
    """If `planar`, z may be left out."""
    return Reader(
        lambda given: _points(given, most, planar, dimension), "list of vectors", dimension.unit
    )


def matrix(dimension: Dimension) -> Reader:
    def read(given: Any) -> tuple[Any, ...]:
        return _each(given, 3, lambda row: _vector(row, dimension, 3, "finite"))

    return Reader(read, "3 × 3", dimension.unit)


def inertia() -> Reader:
    """Three principal moments, or three rows of a symmetric tensor."""
    return Reader(_inertia, "3 numbers or 3 × 3", INERTIA.unit)


def vec3(drawn: Any) -> Vec3:
    """Of a `vector` or of `axes`, once drawn."""
    return Vec3(*drawn) if isinstance(drawn, tuple) else Vec3(drawn, drawn, drawn)


def stacked(numbers: Iterable[Any]) -> Array:
    """Drawn numbers side by side, after an axis of runs if any of them has one."""
    numbers = tuple(numbers)
    if all(isinstance(each, float) for each in numbers):  # Ten times as quick.
        return np.array(numbers)
    return np.stack(np.broadcast_arrays(*numbers), axis=-1)


def is_fixed(table: Any) -> bool:
    """Whether none of the numbers of a table, as it is written, is dispersed or swept."""
    numbers = (
        x for each in vars(table).values() for x in (each if type(each) is tuple else [each])
    )
    return all(type(each.given) is float for each in numbers)


def is_constant(drawn: Any) -> bool:
    """Whether all runs share it."""
    return all(issubclass(type(leaf), float) for leaf in leaves(drawn))


def is_zero(drawn: Any) -> bool:
    """Whether it is a constant zero, so that its term need not be computed."""
    return all(issubclass(type(leaf), float) and leaf == 0.0 for leaf in leaves(drawn))
