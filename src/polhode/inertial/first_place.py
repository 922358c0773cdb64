"""Roughly where a body starts, from its first positions or its first ranges to beacons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polhode.errors import InputError
from polhode.estimation import aids
from polhode.estimation.recovery import UNKNOWN_PLACE
from polhode.inertial import events
from polhode.inertial.events import Series
from polhode.inertial.guesses import NEAR_SIGMA
from polhode.jit.elementwise import Array

_FLAT = 0.05  # Beacons whose thinnest spread is under this share of their widest are in a plane.


class FirstPlace(NamedTuple):
    where: Array
    sigmas: Array  # Of its level part and of its height.
    is_known: Any  # For each of those. Otherwise it is zero, and positions count from there.
    is_needed: bool  # Whether an aid's model depends on it.


def of(series: Sequence[Series]) -> FirstPlace:
    where, sigmas, first = np.zeros(3), np.full(2, NEAR_SIGMA), np.full(2, np.inf)
    for each in (
        x.picked(x.sigmas.any(axis=1) & x.wanted) for x in series if type(x.aid) is aids.Position
    ):
        for part, axes in enumerate((slice(0, 2), slice(2, 3))):
            if (
                len(has := np.flatnonzero(each.sigmas[:, axes.start]))
                and each.time[has[0]] < first[part]
            ):
                first[part], where[axes] = each.time[has[0]], each.values[has[0], axes]
                sigmas[part] = UNKNOWN_PLACE * max(1.0, each.sigmas[has[0]].max())
    is_known, ranges = first < np.inf, [each for each in series if type(each.aid) is aids.Range]
    if ranges and not is_known[0]:
        (where, sigmas[:]), is_known = _by_ranges(ranges), np.ones(2, bool)
    for each in (each for each in series if (is_known < each.aid.needs).any()):
        remedy = "Add one Aid.position of roughly where it starts."
        raise InputError(f"{events.unplaced(f'navigate: {each.name}')} {remedy}")
    return FirstPlace(where, sigmas, is_known, any(any(each.aid.needs) for each in series))


def _by_ranges(ranges: Sequence[Series]) -> tuple[Array, float]:
    """With its sigma. |x − b|² = r² is linear in x and |x|², so four beacons settle it."""
    order = np.concatenate([each.time for each in ranges]).argsort(kind="stable")
    values = np.concatenate([each.values for each in ranges])[order]
    values = values[np.sort(np.unique(values[:, 1:], axis=0, return_index=True)[1])]
    for count in range(4, min(len(values), 16) + 1):
        distance, middle = values[:count, 0], values[:count, 1:].mean(axis=0)
        places = values[:count, 1:] - middle
        if (spread := np.linalg.svd(places, compute_uv=False))[2] > _FLAT * spread[0]:
            rows = np.c_[-2.0 * places, np.ones(count)]
            found = np.linalg.lstsq(rows, distance**2 - (places**2).sum(axis=1))[0]
            return middle + found[:3], 0.1 * float(spread[0])
    raise InputError(
        "navigate: ranges alone place a body only with four beacons that are not in one plane, "
        "as its mirror image fits as well. Add one Aid.position of roughly where it starts."
    )
