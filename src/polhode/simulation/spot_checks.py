"""Watches the accuracy of runs that are stepped from outside, in a call now and then.

A monitor's numbers would cost as much to load and store at every call as a step does. So they are
kept apart, and join the runs' states only for the calls that are checked.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from polhode.jit import rebuild
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Stepper, columns
from polhode.simulation import accuracy
from polhode.simulation.model import Model
from polhode.simulation.slots import Slots

_FIRST, _INTERVAL = 64, 1024  # Steps. The gaps between checks double from the one to the other.


class SpotChecks:
    def __init__(self, slots: Slots) -> None:
        self._slots, self._width = slots, slots.states.shape[1]
        self._like = slots.setup.monitored()
        self._next = _FIRST if self._like.monitor else np.inf
        self._steppers: dict[Hashable, Stepper] = {}

    @cached_property
    def _table(self) -> Array:
        """The runs' states, and then their monitors."""
        return columns(self._like, len(self._slots.states))

    @cached_property
    def _firsts(self) -> Array:
        """Each run's state at its first check, since it may have been put anywhere before that."""
        return self._slots.states.copy()

    def is_due(self, done: int, steps: int) -> bool:
        """For a call that takes `steps` after those that are `done`."""
        if (reached := done + steps) < self._next:
            return False
        self._next = reached + min(max(reached, _FIRST), _INTERVAL)
        return True

    def step(self, kind: Hashable, model: Callable[[], Model], steps: int, workers: int) -> None:
        """Under the model for this kind of order, which is None for the scenario's own."""
        setup, states, table = self._slots.setup, self._slots.states, self._table
        if kind not in self._steppers:
            self._steppers[kind] = setup.stepper(model(), table, like=self._like)
        last: Any = rebuild(self._like, table.T)
        np.copyto(self._firsts, states, where=last.monitor.looks[:, None] == 0.0)
        table[:, : self._width] = states
        self._steppers[kind].advance(steps, workers)
        states[:] = table[:, : self._width]

        first = rebuild(setup.start, self._firsts.T)
        steered = any(self._steppers) or setup.model.pilot.controller is not None
        findings = accuracy.in_flight(setup.model, first, last, steered)
        findings += accuracy.at_a_state(setup.model, last.motion.state, "by now")
        live = np.isfinite(last.motion.state.position.x)
        setup.judge([each._replace(flags=each.flags & live) for each in findings])
        if (live & (last.steps < last.monitor.spell_end)).any():
            self._next = 0  # To see whether it blows up.

    def forget(self, runs: Any) -> None:
        """Of those that are flagged, as they start from somewhere new."""
        if self._steppers:
            self._table[runs, self._width :] = 0.0
