"""Watches the accuracy of runs that are stepped from outside, in a call now and then.

A monitor's numbers would cost as much to load and store at every call as a step does. So they are
kept apart, and join the runs' states only for the calls that are checked. The other calls
only listen for its alarms, and one that sets any off is taken again as a checked call.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from polhode.engine.model import Model
from polhode.jit import rebuild
from polhode.jit.devices import on_host
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Stepper, columns
from polhode.simulation import accuracy
from polhode.simulation.slots import Slots

_FIRST, _INTERVAL = 64, 1024  # Steps. The gaps between checks double from the one to the other.
_ALERT = 16  # Steps.


class SpotChecks:
    def __init__(self, slots: Slots) -> None:
        self._slots, self._width = slots, slots.states.shape[1]
        self._like = slots.setup.monitored()
        self._next = _FIRST if self._like.monitor else np.inf
        self._alert_until = 0
        self._flagged_at: Any = np.nan  # For each run, the step since which it has had a finding.
        self.steered = slots.setup.model.pilot.controller is not None  # Or by any call so far.
        self._steppers: dict[Hashable, Stepper] = {}

    @cached_property
    def _table(self) -> Array:
        """The runs' states, and then their monitors."""
        table: Array = self._slots.placed(columns(self._like, len(self._slots.states)))
        return table

    @cached_property
    def _firsts(self) -> Array:
        """Each run's state at its first check, since it may have been put anywhere before that."""
        return np.array(on_host(self._slots.states))

    def with_alarms(self, model: Model) -> Model:
        """For the calls that are not checked. They are read in place."""
        if not (self._like.monitor and self._like.monitor.alarms):
            return model
        return replace(model, alarms=rebuild(self._like, self._table.T).monitor.alarms)

    def was_alarmed(self, before: Array, reached: int) -> bool:
        """In a call that was not checked, from these states. The next calls are then checked."""
        if not (self._like.monitor and self._like.monitor.alarms):
            return False
        alarmed = bool((np.isnan(self._slots.states[:, 0]) > np.isnan(before[:, 0])).any())
        self._alert_until = reached + _ALERT if alarmed else self._alert_until
        return alarmed

    def is_due(self, done: int, steps: int) -> bool:
        """For a call that takes `steps` after those that are `done`."""
        if (reached := done + steps) < self._next:
            return done < self._alert_until
        self._next = reached + min(max(reached, _FIRST), _INTERVAL)
        return True

    def step(self, kind: Hashable, model: Callable[[], Model], steps: int, workers: int) -> None:
        """Under the model for this kind of order, which is None for the scenario's own."""
        setup, states, table = self._slots.setup, self._slots.states, self._table
        if kind not in self._steppers:
            self._steppers[kind] = setup.stepper(model(), table, (), self._slots.device, self._like)
        is_first = on_host(rebuild(self._like, table.T).monitor.looks) == 0.0
        if is_first.any():
            np.copyto(self._firsts, on_host(states), where=is_first[:, None])
        table[:, : self._width] = states
        self._steppers[kind].advance(steps, workers)
        states[:] = table[:, : self._width]

        last: Any = rebuild(self._like, on_host(table).T)
        first = rebuild(setup.start, self._firsts.T)
        findings = accuracy.after(setup.model, first, last, self.steered, "by now")
        live = np.isfinite(last.motion.state.position.x)
        flagged = live & accuracy.any_of(findings)
        # A jump from rest looks large only at first. So a short call's finding must last a while.
        self._flagged_at = np.where(flagged, np.fmin(self._flagged_at, last.steps), np.nan)
        lasting = flagged & ((steps >= _FIRST) | (last.steps >= self._flagged_at + _ALERT))
        setup.judge([each._replace(flags=each.flags & lasting) for each in findings])
        if ((flagged & ~lasting) | (live & (last.steps < last.monitor.spell_end))).any():
            self._next = 0  # To see whether it lasts, or blows up.

    def forget(self, runs: Any) -> None:
        """Of those that are flagged, as they start from somewhere new."""
        if self._steppers:
            alarms = len(self._like.monitor.alarms)  # They stay, or each reset would set them off.
            self._table[np.flatnonzero(runs), self._width : self._table.shape[1] - alarms] = 0.0
