"""The turns that a function of time gives, by Magnus steps that are halved until they agree.

The rate does not depend on the attitude, so all steps of one length are judged together.
"""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from polhode.algebra import magnus
from polhode.errors import InputError
from polhode.groups.forms import VEC3
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array, Elementwise

MAX_CALLS = 10**7

_EPS = float(np.finfo(np.float64).eps)
_STEP = Elementwise(lambda *turns: magnus.rotation_vector(turns), [VEC3] * 4, VEC3)


def _sampled(rate: Callable[[float], Any], times: Array) -> Array:
    rates = np.empty((len(times), 3))
    for row, t in enumerate(times.tolist()):
        given = rate(t)
        try:
            rates[row, 0], rates[row, 1], rates[row, 2] = given
        except (TypeError, ValueError):
            raise InputError(
                f"propagate: at t = {t:.12g} the function gave {reprlib.repr(given)}. Return three "
                "numbers, in rad/s."
            ) from None
    if not (finite := np.isfinite(rates).all(axis=1)).all():
        at = int(finite.argmin())
        raise InputError(
            f"propagate: at t = {times[at]:.12g} the function gave {rates[at].tolist()}, which is "
            "not finite. Make it finite over all the times."
        )
    return rates


def _step(
    rate: Callable[[float], Any], start: Array, end: Array, first: Array, last: Array
) -> Array:
    length = end - start
    inner = [_sampled(rate, start + node * length) for node in magnus.NODES[1:3]]
    return _STEP([each * length[:, None] for each in (first, *inner, last)], length.shape)[0]


def turns(rate: Callable[[float], Any], times: Array, tolerance: float) -> tuple[SO3, Any]:
    """The turn of each step in order, and for each of `times` the number of steps before it."""
    at_times = _sampled(rate, times)
    start, end, first, last = times[:-1], times[1:], at_times[:-1], at_times[1:]
    whole, calls = _step(rate, start, end, first, last), 0
    # Times are rounded too, so a jump in the rate can be placed no better than this.
    usual = np.abs(whole / (end - start)[:, None]).max(initial=0.0)
    floor = 8.0 * _EPS * np.abs(times).max() * usual
    ends, done = [np.empty(0)], [np.empty((0, 4))]
    while len(start):
        middle, calls = 0.5 * (start + end), calls + 5 * len(start)
        if (collapsed := (middle <= start) | (middle >= end)).any() or calls > MAX_CALLS:
            raise InputError(
                f"propagate: the step size collapsed near t = {start[collapsed.argmax()]:.12g}. "
                "The rate is unbounded or rough there, or the span needs over "
                f"{MAX_CALLS:,} calls. Loosen the tolerance, or give samples."
            )
        between = _sampled(rate, middle)
        halves = [(start, middle, first, between), (middle, end, between, last)]
        early, late = (_step(rate, *half) for half in halves)
        sane = np.abs(np.c_[whole, early, late]).max(axis=1) < 1e3  # Or they could not be compared.
        coarse, a, b = (SO3.exp_map(np.where(sane[:, None], x, 0.0)) for x in (whole, early, late))
        good = sane & (coarse.angle_to(fine := a @ b) <= tolerance + floor)
        ends.append(end[good])
        done.append(fine.as_wxyz()[good])
        both = zip((*halves[0], early), (*halves[1], late), strict=True)
        start, end, first, last, whole = (np.concatenate([x[~good], y[~good]]) for x, y in both)
    order = (finished := np.concatenate(ends)).argsort()
    return SO3.from_wxyz(np.concatenate(done)[order]), finished[order].searchsorted(times, "right")
