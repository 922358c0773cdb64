"""Turns what a caller passed into an array of numbers, or says why it cannot."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError

Floats = NDArray[Any]  # Of float64, or of float32 where that is what the caller gave.


_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)


def as_floats(given: Any, name: str, trailing: tuple[int, ...] = ()) -> Floats:
    """A float32 or float64 array whose last axes have the shape `trailing`."""
    if (
        type(given) is np.ndarray
        and given.dtype is _DOUBLE
        and given.shape[-len(trailing) :] == trailing
    ):
        return given
    if type(given) is float and not trailing:
        return np.array(given)
    if hasattr(given, "mask") and isinstance(given, np.ma.MaskedArray):
        given = np.where(np.ma.getmaskarray(given), np.nan, given.data)
    try:
        array = np.asarray(given)
        if array.dtype.kind in "iubO" and given is not None:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        array = None
    if array is None or array.dtype.kind != "f":
        kind = type(given).__name__ if array is None or not array.ndim else f"{array.dtype} values"
        raise InputError(f"{name} must be a regular array of real numbers, but got {kind}.")
    if trailing and array.shape[-len(trailing) :] != trailing:
        if array.shape != (0,) and (array.shape, trailing) != ((), (1,)):
            raise InputError(_shape_message(name, array.shape, trailing))
        array = array.reshape(array.shape + trailing)  # An empty list, or a number for one entry.
    if array.dtype not in (_DOUBLE, _SINGLE):
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64)
    return array


def _shape_message(name: str, shape: tuple[int, ...], trailing: tuple[int, ...]) -> str:
    wanted = ", ".join(map(str, trailing))
    remedy = "Put each element's numbers in the last axes."
    if len(trailing) == 1 and len(shape) == 2 and shape[0] == trailing[0]:
        remedy = "If its elements are columns, transpose it."
    return f"{name} must have the shape (..., {wanted}), but has {shape}. {remedy}"


def first_index(flags: NDArray[np.bool_]) -> tuple[int, ...]:
    """The index of the first true flag, of which there must be one."""
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def at(index: tuple[int, ...]) -> str:
    """Words that place an element in its batch, or none for an element that is in none."""
    return f" at index {index[0] if len(index) == 1 else index}" if index else ""


def not_finite(array: Floats, trailing: int) -> NDArray[np.bool_]:
    """For each element of a batch, whether any of its numbers is NaN or infinite."""
    return np.asarray(~np.isfinite(array).all(axis=tuple(range(-trailing, 0))))


def is_finite(array: Floats) -> bool:
    """Counting takes half the time of `all` for a small array, and no longer for a large one."""
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)


def require_finite(array: Floats, name: str, trailing: int) -> None:
    if not is_finite(array):
        index = first_index(not_finite(array, trailing))
        raise InputError(
            f"{name}{at(index)} is {array[index].tolist()}, which is not finite. "
            "Remove or replace the NaN or infinity."
        )


def call_text(function: str, array: Floats) -> str:
    """A call on an array, for a repr. A batch too large to print in full gives its shape."""
    text = np.array2string(array, separator=", ", prefix=f"{function}(")
    return f"{function}({text}{f', shape={array.shape}' if '...' in text else ''})"
