"""Attitude from body rates."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.attitude import adaptive, sampled
from polhode.errors import InputError, suggestion, warn
from polhode.groups.arrays import as_floats, require_finite
from polhode.groups.operation import require_member
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.timing import bridged_gaps

# For each kind of reading, how many more rows than steps it may come with.
KINDS = {"samples": (1,), "increments": (0,), "held": (1, 0)}
LEAST_TOLERANCE = 1e-15


def propagate(
    initial: SO3,
    times: ArrayLike,
    rates: ArrayLike | Callable[[float], ArrayLike],
    *,
    kind: str = "samples",
    tolerance: float = 1e-12,
) -> SO3:
    """The attitude at each time, from the one at the first and the angular velocity in body axes.

    Args:
        initial: Body to world. Its shape broadcasts with any leading axes of `rates`.
        times: (n,) seconds, rising. They need not be even.
        rates: A function from a time to three rates in rad/s, which is integrated adaptively, or
            an array of the `kind` below.
        kind: "samples" are (..., n, 3) rates of a smooth motion, at `times`. "increments" are
            (..., n − 1, 3) integrals of the rate over each step, in radians, as navigation-grade
            gyros give them. "held" rates stay constant from their own time to the next.
        tolerance: For a function, the error in radians that is allowed in each step.

    Returns:
        An `SO3` of shape (..., n).

    >>> t = np.linspace(0, 1, 11)
    >>> R = ph.attitude.propagate(ph.SO3.identity(), t, np.outer(t**2, [0, 0, 3]))
    >>> R[-1].log_map().round(12)
    array([0., 0., 1.])
    """
    initial, times = require_member(initial, "propagate: initial", SO3), _checked_times(times)
    require_kind("propagate", kind)
    if not callable(rates):
        given = as_floats(rates, "propagate: rates", (3,))
        since_start = _accumulated(_sampled_turns(times, given, kind), given.dtype)
    elif kind != "samples":
        raise InputError(
            f"propagate: a function gives rates, and not the kind {kind!r}. Leave it out."
        )
    elif not isinstance(tolerance, numbers.Real) or not LEAST_TOLERANCE <= tolerance < 1.0:
        raise InputError(
            f"propagate: a tolerance of {tolerance!r} is below rounding, or is no small angle. "
            f"Give from {LEAST_TOLERANCE:g} to 0.1."
        )
    else:
        turns, counts = adaptive.turns(rates, times, tolerance)
        since_start = _accumulated(turns._numbers, turns._numbers.dtype)[counts]
    return initial[..., None] @ since_start


def require_kind(place: str, kind: str) -> None:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"{place}: the kind {kind!r} is not known. {suggestion(str(kind), KINDS)}")


def _checked_times(given: ArrayLike) -> Array:
    times = as_floats(given, "propagate: times").astype(np.float64, copy=False)
    if times.ndim != 1 or not len(times):
        raise InputError(f"propagate: times has the shape {times.shape}. Give one axis of times.")
    require_finite(times, "propagate: times", 0)
    if not (rises := times[1:] > times[:-1]).all():
        at = int(rises.argmin()) + 1
        raise InputError(
            f"propagate: times[{at}] = {times[at]:.17g} is not after times[{at - 1}] = "
            f"{times[at - 1]:.17g}. Sort the rows, and keep one of each time."
        )
    return times


def _sampled_turns(times: Array, given: Any, kind: str) -> Array:
    count = len(times)
    allowed = [count - 1 + more for more in KINDS[kind]]
    if given.ndim < 2 or given.shape[-2] not in allowed:
        raise InputError(
            f"propagate: rates has the shape {given.shape}. For {count:,} times and the kind "
            f"{kind!r}, give ({allowed[0]}, 3)."
            + " If each row is the increment up to its time, drop the first."
            * (kind == "increments")
        )
    require_finite(given, "propagate: rates", 1)
    batch, given = given.shape[:-2], given.astype(np.float64, copy=False)
    if kind != "held" and count > 1 and given.size:
        turn = np.abs(given).max() * (
            1.0 if kind == "increments" else (times[-1] - times[0]) / (count - 1)
        )
        if np.pi < turn < 1e100:
            warn(f"propagate: the body turns up to {turn:.3g} rad a sample. Check the units.")
    if kind == "held" or count == 1 or not given.size:
        return SO3.exp_map(given[..., : count - 1, :] * np.diff(times)[:, None])._numbers
    gaps = bridged_gaps("propagate", times)
    method = sampled.turns_from_rates if kind == "samples" else sampled.turns_from_increments
    turns = method(times, given.reshape(math.prod(batch), -1, 3), gaps)
    if not math.isfinite(turns.sum()):
        at = int(np.isfinite(turns).all(axis=(0, 2)).argmin())
        raise InputError(f"propagate: the turn after index {at} overflows. Check the units.")
    return turns.reshape(*batch, count - 1, 4)


def _accumulated(turns: Array, dtype: Any) -> SO3:
    """Starting with the identity."""
    chain = np.empty((*turns.shape[:-2], turns.shape[-2] + 1, 4))
    chain[..., 0, :], chain[..., 1:, :] = (1.0, 0.0, 0.0, 0.0), turns
    return SO3._of(chain, dtype).cumulative_product(axis=-1)
