"""Where a body starts, from its first ranges to beacons."""

from collections.abc import Sequence

import numpy as np

from polhode.errors import InputError
from polhode.inertial.events import Series
from polhode.jit.elementwise import Array

_FLAT = 0.05  # Beacons whose thinnest spread is under this share of their widest are in a plane.


def first_place(ranges: Sequence[Series]) -> tuple[Array, float]:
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
