"""Checks the numbers that navigation is given besides its logs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.groups.arrays import as_floats, require_finite
from polhode.jit.elementwise import Array


def numbers(
    place: str,
    given: Any,
    shapes: Sequence[tuple[int, ...]],
    least: float = -1e150,
    most: float = 1e150,
) -> Array:
    found = as_floats(given, place).astype(np.float64)
    require_finite(found, place, 0)
    if found.shape not in shapes:
        allowed = " or ".join(str(shape) if shape else "one number" for shape in shapes)
        raise InputError(f"{place} has the shape {found.shape}. Give {allowed}.")
    if ((found < least) | (found > most)).any():
        size = "more than zero" if least > 0.0 else "zero or more"
        remedy = "Give radians." if most == math.pi else f"Give {size}, in SI."
        raise InputError(f"{place} is out of range. {remedy}")
    return found


def declination_of(place: str, given: Any) -> float:
    return float(numbers(f"{place}: declination", given, [()], -math.pi, math.pi))


def size_of(place: str, given: Any) -> float | None:
    """One number that is not negative, if any."""
    return None if given is None else float(numbers(place, given, [()], least=0.0))
