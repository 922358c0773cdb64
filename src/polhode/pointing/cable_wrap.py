"""Chooses the turn of the cable wrap, the side of the zenith, and when to change either.

Those choices are discrete, so they are made by dynamic programming over cells of azimuth, under
its limits of travel and rate alone. One sweep finds the least worst error, and a second the least
sum of squares among the ways that keep to that.
"""

import itertools
import math
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array
from polhode.pointing.limits import Axes, centred, pointing_error

_CELL = math.radians(3.0)
_STEP = 1.0  # In seconds. A fast mount crosses several cells in one.
_MOST_STEPS = 50_000
_OVER_THE_TOP, _OFF_CENTRE = 1e-11, 1e-13  # Added to a squared error in rad², to settle ties.


def rough_azimuths(axes: Axes, time: Array, target: Array, is_up: Any) -> Array:
    """At each of the times, for (n, 2) angles of a target that counts only while it `is_up`."""
    from scipy.ndimage import minimum_filter1d

    low, high, rate, _ = axes.azimuth
    is_endless = high - low == math.inf
    low, high = (0.0, math.tau) if is_endless else (low, high)
    cells = max(1, math.ceil((high - low) / _CELL))
    width, span = (high - low) / cells, time[-1] - time[0]
    middles = low + width * (np.arange(cells) + 0.5)
    step = max(_STEP, span / _MOST_STEPS)
    reach = cells if rate * step >= high - low else math.ceil(rate * step / width)
    step = step if reach == cells else reach * width / rate
    instants = time[0] + step * np.arange(math.ceil(span / step) + 1)
    rows = np.minimum(time.searchsorted(instants), len(time) - 1)

    off = centred(middles - target[rows, :1])
    off -= np.clip(off, -0.5 * width, 0.5 * width)  # A cell is as good as its best place.
    behind = centred(middles - target[rows, :1] - math.pi)
    off = np.where(np.abs(behind) <= 0.5 * width, math.pi, off)
    elevation = axes.best_elevation(off, target[rows, 1:])
    errors = pointing_error(off, elevation, target[rows, 1:]) * is_up[rows, None]

    def reachable(costs: Array) -> Any:
        return minimum_filter1d(costs, 2 * reach + 1, mode="wrap" if is_endless else "nearest")

    worst = errors[0]
    for each in errors[1:]:
        worst = np.maximum(reachable(worst), each)
    costs = np.where(errors <= worst.min() + 1e-9, errors * errors, np.inf)
    costs += _OVER_THE_TOP * (elevation > 0.5 * math.pi)
    costs += _OFF_CENTRE * np.abs(middles - 0.5 * (low + high)) * (not is_endless)
    for before, now in itertools.pairwise(costs):
        now += reachable(before - before.min())

    cell, way = int(costs[-1].argmin()), np.empty(len(costs))
    moves = np.array(sorted(range(-reach, reach + 1), key=abs))
    for index in range(len(costs) - 1, -1, -1):
        near = cell + moves if is_endless else np.clip(cell + moves, 0, cells - 1)
        way[index] = cell = near[costs[index].take(near, mode="wrap").argmin()]
    rough: Array = np.interp(time, instants, low + width * (way + 0.5))
    return rough
