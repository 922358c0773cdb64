"""The plain kinds of value that the keys of a TOML file hold."""

import math
import reprlib
from typing import Any, Literal

import numpy as np

from polhode import units
from polhode.formats.toml_tables import Reader, Refusal, read_name, within
from polhode.jit.elementwise import Array
from polhode.units import Dimension

Sign = Literal["finite", "positive", "zero or positive"]

_LOWEST = {"finite": -math.inf, "positive": math.ulp(0.0), "zero or positive": 0.0}
SHARED = "all runs share this, so it cannot be swept.\nGive one value, and simulate once for each."


def violates(numbers: float | Array, sign: Sign) -> Any:
    return ~(np.isfinite(numbers) & np.greater_equal(numbers, _LOWEST[sign]))


def read_fixed(given: Any, dimension: Dimension, sign: Sign = "finite") -> float:
    if isinstance(given, dict):
        raise Refusal("this cannot be dispersed.\nGive one number for all runs.")
    if isinstance(given, np.ndarray):
        raise Refusal(SHARED)
    number = units.read(given, dimension)
    if number < _LOWEST[sign]:
        raise Refusal(f"{given} is not {sign}.\nGive {dimension.name} that is {sign}.")
    return number


def _whole(given: Any, least: int, most: int) -> int:
    if isinstance(given, bool) or given not in range(least, most + 1):
        raise Refusal(
            f"{reprlib.repr(given)} is no choice.\nGive a whole number, {least} to {most}."
        )
    return int(given)


def _flag(given: Any) -> bool:
    if (word := str(given).strip().lower()) not in ("true", "false"):
        raise Refusal(f"{reprlib.repr(given)} is no choice.\nWrite true or false.")
    return word == "true"


def _text(given: Any) -> str:
    if not isinstance(given, str | int) or not 0 < len(str(given).strip()) <= 200:
        raise Refusal("it must be text of 1 to 200 characters.\nPut it in quotes.")
    return str(given)


def _date(given: Any) -> int:
    from polhode.formats.dates import date_ns, parts_of

    try:
        if "year" not in parts_of(str(given)):
            raise ValueError(f"{reprlib.repr(given)} is no date")
        return date_ns(str(given))
    except ValueError as error:
        raise Refusal(f'{error}.\nWrite it as "2030-01-01T12:00:00Z".') from None


def fixed(dimension: Dimension, sign: Sign = "positive") -> Reader:
    """A number that all runs share."""
    return Reader(lambda given: read_fixed(given, dimension, sign), "fixed", dimension.unit)


def _fixed_row(given: Any, dimensions: tuple[Dimension, ...], sign: Sign) -> tuple[float, ...]:
    if not isinstance(given, list) or len(given) != len(dimensions):
        raise Refusal(
            f"{reprlib.repr(given)} is not {len(dimensions)} numbers.\nGive them in [ ], with a "
            "point for decimals."
        )
    pairs = enumerate(zip(given, dimensions, strict=True))
    return tuple(within(index, read_fixed, *pair, sign) for index, pair in pairs)


def fixed_list(dimension: Dimension, length: int, sign: Sign = "finite") -> Reader:
    takes = f"{length} fixed numbers"
    return Reader(lambda x: _fixed_row(x, (dimension,) * length, sign), takes, dimension.unit)


def fixed_rows(most: int, *dimensions: Dimension) -> Reader:
    def read(given: Any) -> tuple[tuple[float, ...], ...]:
        if not isinstance(given, list) or not 0 < len(given) <= most:
            raise Refusal(f"this must be a list of 1 to {most:,} lists of numbers.")
        return tuple(within(n, _fixed_row, x, dimensions, "finite") for n, x in enumerate(given))

    return Reader(read, "list of fixed lists", ", ".join(each.unit for each in dimensions))


def whole(least: int, most: int) -> Reader:
    return Reader(lambda given: _whole(given, least, most), "whole number")


def text() -> Reader:
    return Reader(_text, "text")


def date() -> Reader:
    """As nanoseconds since 1970."""
    return Reader(_date, "date")


def flag() -> Reader:
    return Reader(_flag, "true or false")


def one_of(*names: str) -> Reader:
    return Reader(lambda given: read_name(given, names), " or ".join(f'"{n}"' for n in names))
