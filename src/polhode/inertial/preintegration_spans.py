"""Which samples each interval between keyframes takes, and how much of those at its ends."""

import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.groups.arrays import as_floats, require_finite
from polhode.inertial.readings import Readings
from polhode.jit.elementwise import Array
from polhode.jit.fold import Runs

_NAME = "preintegrate: keyframes"
_ROUNDING = 4.0 * sys.float_info.epsilon


class Spans(NamedTuple):
    samples: Runs
    # For each interval: its first sample and the seconds of it that come before the interval, then
    # its last and the seconds that come after. None if no sample is split.
    trims: Array | None


def whole(readings: Readings) -> Spans:
    return Spans(Runs.one(readings.steps), None)


def between(readings: Readings, keyframes: ArrayLike) -> Spans:
    given = as_floats(keyframes, _NAME).astype(np.float64, copy=False)
    if given.ndim != 1 or len(given) < 2:
        raise InputError(
            f"{_NAME} has the shape {given.shape}. Give one axis of at least two times: k + 1 of "
            "them bound k intervals."
        )
    require_finite(given, _NAME, 0)
    edges = readings.edges()
    slack = _ROUNDING * edges[-1] * len(edges)  # What summing the steps may have lost.
    if (outside := (given < -slack) | (given > edges[-1] + slack)).any():
        at = int(outside.argmax())
        raise InputError(
            f"{_NAME}[{at}] = {given[at]:.17g} is outside the log, which runs from 0 to "
            f"{edges[-1]:.17g} s. Count keyframes from the first sample, and drop those outside."
        )
    times = _snapped(given.clip(0.0, edges[-1]), edges)
    if not (rises := times[1:] > times[:-1]).all():
        at = int(rises.argmin()) + 1
        raise InputError(
            f"{_NAME}[{at}] = {given[at]:.17g} is not after keyframes[{at - 1}] = "
            f"{given[at - 1]:.17g}. Sort them, and keep one of each time."
        )
    first, end = edges.searchsorted(times[:-1], "right") - 1, edges.searchsorted(times[1:])
    trims = np.column_stack([first, times[:-1] - edges[first], end - 1, edges[end] - times[1:]])
    return Spans(Runs(first, end, int((end - first).sum())), trims)


def _snapped(times: Array, edges: Array) -> Array:
    """A time that misses a sample's by rounding is moved onto it, and splits nothing."""
    after = edges.searchsorted(times).clip(1)
    below, above = edges[after - 1], edges[after]
    nearest = np.where(times - below < above - times, below, above)
    return np.where(abs(times - nearest) <= _ROUNDING * times, nearest, times)
