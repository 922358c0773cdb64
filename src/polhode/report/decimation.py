"""Keeps a page small, however long the log, without losing a peak."""

import numpy as np
from numpy.typing import NDArray

from polhode.jit.elementwise import Array

_BUCKETS = 2000


def kept_rows(columns: Array) -> NDArray[np.intp]:
    """The rows of an (n, k) table to draw.

    They are both ends and, in each short stretch, each column's least, greatest and first NaN.
    """
    count = len(columns)
    if count <= 3 * _BUCKETS:
        return np.arange(count)
    size = -(-count // _BUCKETS)
    starts, kept = np.arange(0, count, size), [np.array([0, count - 1])]
    for column in columns.T:
        buckets = np.pad(column, (0, -count % size), "edge").reshape(-1, size)
        missing = np.isnan(buckets)
        kept.append(starts + np.where(missing, np.inf, buckets).argmin(axis=1))
        kept.append(starts + np.where(missing, -np.inf, buckets).argmax(axis=1))
        kept.append((starts + missing.argmax(axis=1))[missing.any(axis=1)])
    return np.unique(np.concatenate(kept))
