"""Two lists that make a table to interpolate in."""

import functools
import itertools
import operator
from typing import Any

from polhode.algebra.interpolation import Polyline
from polhode.scenario.checks import Checks


def polyline(key: str, keys: Any, values: Any, what: str, checks: Checks) -> Polyline[Any]:
    """From two drawn lists. `key` is that of the first."""
    counts = [len(each) if isinstance(each, tuple) else 1 for each in (keys, values)]
    message = f"it has {counts[0]} entries for {counts[1]} {what}.\nGive two or more pairs."
    checks.refuse(key, counts[0] != counts[1] or counts[0] < 2, message)
    falls = functools.reduce(operator.or_, (b <= a for a, b in itertools.pairwise(keys)))
    checks.refuse(key, falls, "the entries do not rise{run}.\nSort them, and keep one of each.")
    return Polyline.through(keys, values)
