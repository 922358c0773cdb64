"""The exception and warning types."""

import difflib
import itertools
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the place, cause and remedy."""


class InputWarning(UserWarning):
    """The input was used, but is suspect or had to be repaired."""


class DivergenceWarning(RuntimeWarning):
    """A run's state blew up, or stopped being finite. Its rows from then on are NaN."""


def warn(message: str, category: type[Warning] = InputWarning) -> None:
    """Warn at the user's own line, however deep inside the package the cause was found."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def suggestion(given: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them when none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(given.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[near[0]]}'?"
    return f"Choose from: {', '.join(by_lower.values())}."


def choice(place: str, given: object, choices: Collection[str]) -> str:
    """One of `choices`, which the user may have written in any case."""
    if (name := str(given).strip().lower().replace("-", "_")) not in choices:
        raise InputError(f"{place} '{given}' is unknown. {suggestion(name, choices)}")
    return name


def choices(place: str, given: object, among: Collection[str]) -> list[str]:
    """Some of them, as a list or with commas between."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names: Any = given if is_list else str(given).split(",")
    return list(dict.fromkeys(choice(place, name, among) for name in names))


def counted(number: int, thing: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{number:,} {thing}{'s' * (number != 1)}"


def listed(names: Collection[str], most: int) -> str:
    """Such as "a, b, and 7 more"."""
    more = len(names) - most
    return ", ".join([*itertools.islice(names, most), *[f"and {more:,} more"] * (more > 0)])
