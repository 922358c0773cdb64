"""Running products along the second axis of (sequences, length, size of an element)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array, Form
from polhode.jit.fold import Fold, Runs

# Elements that one lane multiplies up. Longer runs round more, and with a power of two the lanes
# would share sets of the cache.
_RUN = 60


class RunningProducts:
    """Runs are multiplied up in lanes, and then each is moved by the product of all before it.

    Where they are cut depends on an element's index alone, and so does the rounding.
    """

    def __init__(self, product: Callable[[Any, Any], Any], element: Form) -> None:
        self._chained = Fold(product, element, [], [element])
        self._moved = Fold(lambda _, start, x: product(start, x), element, [element], [element])

    def __call__(self, numbers: Array) -> Array:
        sequences, length, width = numbers.shape
        if length == 1:
            return numbers
        given, rows = numbers.reshape(-1, width), np.empty((sequences * length, width))
        runs = Runs.along(sequences, length, _RUN)
        result = rows.reshape(numbers.shape)
        result[:, ::_RUN] = numbers[:, ::_RUN]
        totals = self._chained(runs.after_first(), given.take(runs.first, 0), given, record=rows)
        if length > _RUN:
            starts = self(totals.reshape(sequences, -1, width)[:, :-1]).reshape(-1, width)
            later = Runs.along(sequences, length, _RUN, skip=_RUN)
            self._moved(later, starts, starts, rows, record=rows)
        return result


def running_sums(numbers: Array) -> Array:
    """By pairs, since the error of `numpy.cumsum` grows with the length."""
    result = numbers.copy()
    if numbers.shape[1] > 1:
        with np.errstate(all="ignore"):
            result[:, 1::2] = running_sums(numbers[:, :-1:2] + numbers[:, 1::2])
            result[:, 2::2] += result[:, 1:-1:2]
    return result
