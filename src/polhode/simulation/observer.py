"""Evaluates kernels at the present states of a `Simulation`'s runs, without stepping them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from polhode.jit import leaves
from polhode.jit.devices import empty
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Kernel, Recording, Stepper, stay
from polhode.simulation.orders import Orders
from polhode.simulation.slots import Slots


def observing(
    slots: Slots,
    kernel: Kernel,
    count: int,
    widths: Sequence[int],
    model: Any,
    like: Any,
    **how: Any,
) -> tuple[Stepper, list[Array]]:
    """A stepper that takes no step, and the arrays of (runs, count, width) that it fills.

    The kernel is called with each number below `count`. The rest is as for a `Stepper`.
    """
    bodies = len(slots.states)
    found = [empty(slots.device, (bodies, count, width)) for width in widths]
    seen = Recording(kernel, np.zeros(count, np.int64), np.arange(count, dtype=float), found)
    how |= {"states": slots.states, "device": slots.device, "recordings": [seen]}
    return Stepper(stay, model, like, bodies, **how), found


class Observer:
    """It keeps a loop for each kernel and each kind of order."""

    def __init__(self, slots: Slots, orders: Orders, workers: int) -> None:
        self._slots, self._orders, self._workers = slots, orders, workers
        self._loops: dict[tuple[Kernel, Hashable], tuple[Stepper, list[Array]]] = {}

    def seen(self, kernel: Kernel, width: int, count: int = 1) -> Array:
        """Side by side, what a kernel gives for each of the numbers below `count`."""
        if (key := (kernel, self._orders.key)) not in self._loops:
            setup, model = self._slots.setup, self._orders.model()
            self._loops[key] = observing(
                self._slots, kernel, count, [width], model, setup.start, **setup.arithmetic
            )
        stepper, (rows,) = self._loops[key]
        stepper.rewind()
        stepper.advance(0, self._workers)
        return rows.copy().reshape(len(rows), -1)

    def renew(self, columns: Any, kernel: Kernel, runs: Any) -> None:
        """Put what a kernel gives into these columns of the states, in the flagged runs."""
        if (held := leaves(columns)) and runs.any():
            for column, new in zip(held, self.seen(kernel, len(held)).T, strict=True):
                np.copyto(column, new, where=self._slots.placed(np.atleast_1d(runs)))
