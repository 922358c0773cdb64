"""Lets a planner for one run's real numbers serve many runs, and a complex step."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array

_DIFFERENCE = 1e-5  # Of a number near one.


class Unplannable(Exception):
    """No path meets a segment's limits. The message has the cause and the remedy."""

    run: int | None = None  # Among those planned together, if they differ.


def for_each_run(plan: Callable[..., Sequence[Array]], *numbers: Array) -> list[Any]:
    """`plan`'s arrays, with a leading axis of runs. The numbers have one, in which 1 is for all.

    An imaginary part is a direction, along which the plan's slope is found by central differences.
    """
    runs, found = max(map(len, numbers)), []
    for run in range(runs):
        own = [each[run % len(each)] for each in numbers]
        try:
            found.append(_with_slopes(plan, own))
        except Unplannable as error:
            error.run = run if runs > 1 else None
            raise
    return [np.stack(each) for each in zip(*found, strict=True)]


def _with_slopes(plan: Callable[..., Sequence[Array]], numbers: list[Any]) -> Sequence[Any]:
    here = plan(*(each.real for each in numbers))
    if not (size := max(np.abs(each.imag).max(initial=0.0) for each in numbers)):
        return here
    ahead, behind = (
        plan(*(each.real + by * (each.imag / size) for each in numbers))
        for by in (_DIFFERENCE, -_DIFFERENCE)
    )
    triples = zip(here, ahead, behind, strict=True)
    return [x + 1j * size * (a - b) / (2.0 * _DIFFERENCE) for x, a, b in triples]
