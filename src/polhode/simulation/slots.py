"""A fixed number of places in which runs fly, start again, and give way to new runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.jit import leaves, rebuild
from polhode.jit.devices import on_device
from polhode.jit.elementwise import Array
from polhode.jit.tables import Table
from polhode.scenario.nominal import Nominal
from polhode.simulation.options import Options
from polhode.simulation.setup import Setup

Indices = NDArray[np.intp]

_LEAST_DRAWN = 1024  # Runs are drawn ahead in batches, as a few cost nearly as much as this many.


def _by_run(setup: Setup) -> list[Any]:
    """All its arrays whose first axis could be that of the runs, in an order that never changes."""
    numbers = [getattr(leaf, "rows", leaf) for leaf in leaves(setup.model)]
    return [each for each in (*numbers, *setup.drawn.values()) if np.ndim(each)]


class Slots:
    """The arrays of `setup`, `model` and `states` have a row for each slot, and change in place.

    The last two are on the device.
    """

    def __init__(self, nominal: Nominal, options: Options, compiled: bool) -> None:
        self._nominal, self._seed, self._compiled = nominal, options.seed, compiled
        self.device, seed, count = options.device, options.seed, options.bodies
        self.setup = setup = Setup(nominal, seed, range(count), compiled, stepped=True)
        self.states = self.placed(setup.begun())
        self.run_numbers = np.arange(count)
        self._arrays = _by_run(setup)
        self._copies: dict[int, Array] = {}  # Of those on a GPU, by the `id` of the host's.
        self.model = setup.model
        if self.device != "cpu":
            self.model = rebuild(setup.model, map(self._copy_of, leaves(setup.model)))
        self._starts: Array | None = None  # Kept only once a run is reset.
        self._ahead: tuple[range, list[Any], Array] | None = None

    def placed(self, array: Any) -> Any:
        return on_device(self.device, array)

    def _copy_of(self, leaf: Any) -> Any:
        if not np.ndim(rows := getattr(leaf, "rows", leaf)):
            return leaf
        if id(rows) not in self._copies:
            self._copies[id(rows)] = on_device(self.device, np.asarray(rows, np.float64), "C")
        return (
            leaf.moved(self._copies[id(rows)])
            if isinstance(leaf, Table)
            else self._copies[id(rows)]
        )

    def flights_of(self, states: Array) -> Any:
        """A table of states as a `Flight` whose numbers are its columns."""
        return rebuild(self.setup.start, states.T)

    def restart(self, slots: Indices) -> None:
        self.states[slots] = self._kept_starts()[slots]

    def replace(self, slots: Indices) -> None:
        """Give these slots, in order, the next runs that have not been flown."""
        first = int(self.run_numbers.max()) + 1
        self.load(slots, np.arange(first, first + len(slots)))
        self.restart(slots)

    def load(self, slots: Indices, runs: Indices) -> None:
        """Put the draws and the starts of these runs, which must rise, in these slots."""
        starts, done, ahead = self._kept_starts(), 0, self._ahead
        changes = []
        while done < len(runs):  # All are drawn before any is placed, as a draw may be refused.
            if ahead is None or runs[done] not in ahead[0]:
                drawn = range(runs[done], runs[done] + max(_LEAST_DRAWN, len(self.states)))
                setup = Setup(self._nominal, self._seed, drawn, self._compiled, stepped=True)
                ahead = drawn, _by_run(setup), setup.begun()
            stop = int(runs.searchsorted(ahead[0].stop))
            changes.append((slots[done:stop], runs[done:stop] - ahead[0].start, ahead))
            done = stop
        for places, rows, (drawn, arrays, begun) in changes:
            starts[places] = self.placed(begun[rows])
            for ours, theirs in zip(self._arrays, arrays, strict=True):
                if len(theirs) == len(drawn):
                    ours[places] = theirs[rows]
                    if id(ours) in self._copies:
                        self._copies[id(ours)][places] = self.placed(theirs[rows])
        self.run_numbers[slots], self._ahead = runs, ahead

    def _kept_starts(self) -> Array:
        if self._starts is None:
            self._starts = self.placed(self.setup.begun())
        return self._starts
