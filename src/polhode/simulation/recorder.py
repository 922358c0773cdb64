"""Arranges what is recorded of some runs, flies them, and works out how each ended."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from polhode.control.mission import timetable
from polhode.engine import readout
from polhode.engine.model import Flight, Model
from polhode.groups.arrays import not_finite
from polhode.jit import leaves, rebuild
from polhode.jit.devices import empty, on_device, on_host
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Kernel, Parameters, Recording, Scratch, Stepper
from polhode.jit.threads import Progress
from polhode.jit.values import Structure, layout
from polhode.physics.ground import CRASHED, FLYING, STOPPED
from polhode.scenario.schedule import Schedule
from polhode.simulation import accuracy, surprises
from polhode.simulation.outcome import Outcome
from polhode.simulation.setup import Setup

STATE_WIDTHS = (3, 3, 4, 3)  # Of position, velocity, attitude and angular velocity.

_LOOKS = 12  # At whether all runs have ended.
_WORTH_A_TIMETABLE = 64  # Runs.
_LONGEST_TIMETABLE = 100_000  # A longer one would not stay in the cache.


class Recorder:
    """Call `rows` first, then perhaps `samples`, then `stepper` and `fly`.

    The `rows` stay on the device that `rows_on` names. All else comes to the host.
    """

    def __init__(self, setup: Setup, schedule: Schedule, rows_on: str = "cpu") -> None:
        self._rows_on = rows_on
        self.setup, self._schedule, self._recordings = setup, schedule, list[Recording]()
        self.time = schedule.times()
        self._after_step, self._extra_time = schedule.in_steps(self.time)
        self.ends_on_a_step = not self._extra_time[-1]
        self._finish: Recording | None = None
        self._begun: Array | None = None

    def again(self) -> Self:
        """For one more flight of the same runs. This one must never record or fly itself.

        What the flights start from is worked out once.
        """
        if self._begun is None:
            _, _, self._begun = self._taken_apart, self._uncarried, self.setup.begun()
        other = copy.copy(self)
        other.setup, other._recordings, other.time = self.setup.again(), [], self.time.copy()
        return other

    def _record(
        self,
        observe: Kernel,
        after_step: Any,
        extra_time: Array,
        widths: Sequence[int],
        on: str = "cpu",
    ) -> Recording:
        outputs = [empty(on, (len(self.setup.runs), len(after_step), width)) for width in widths]
        self._recordings.append(Recording(observe, after_step, extra_time, outputs))
        return self._recordings[-1]

    def rows(self, on_step: Kernel, between: Kernel, widths: Sequence[int]) -> Recording:
        """At the schedule's times. The first of the outputs must be those of the state."""
        observe = between if self._extra_time.any() else on_step
        return self._record(observe, self._after_step, self._extra_time, widths, self._rows_on)

    def samples(self, observe: Kernel, every: int, widths: Sequence[int], first: int) -> Recording:
        """Every so many steps, from a first."""
        after_step = np.arange(first, self._schedule.ticks(1), every)
        return self._record(observe, after_step, np.zeros(len(after_step)), widths)

    def end(self, observe: Kernel, width: int) -> Recording:
        """At the last of the schedule's times. `observe` is given any part of a step to there."""
        return self._record(observe, self._after_step[-1:], self._extra_time[-1:], [width])

    def stepper(self, device: str = "cpu") -> Stepper:
        setup = self.setup
        if not self.ends_on_a_step and setup.start.status is not None:
            self._finish = self.end(readout.finish, 1 + len(leaves(setup.start.occurred)))
        like, scratch, steps = self._like, None, int(self._after_step[-1])
        if like.monitor:

            def matters(rows: Array) -> Any:
                monitor = _monitor(like, rows)
                return np.atleast_1d(accuracy.suspects(setup.model, monitor, steps))

            scratch = Scratch(len(leaves(like.monitor)), matters)
        states = setup.begun() if self._begun is None else self._begun.copy()
        parameters, structure = self._taken_apart
        return setup.stepper(parameters, states, self._recordings, device, structure, scratch)

    @cached_property
    def _taken_apart(self) -> tuple[Parameters, Structure]:
        return Parameters(self.model), Structure(self._like)

    @cached_property
    def _like(self) -> Flight:
        return self.setup.monitored()

    @cached_property
    def model(self) -> Model:
        """As it is flown."""
        model = self.setup.model
        mission, every = model.pilot.mission, model.pilot.every.steps
        shared = mission is not None and len(mission.rows) == 1 and self.setup.compiled
        if mission is None or not shared or len(self.setup.runs) < _WORTH_A_TIMETABLE:
            return model
        if (count := self._schedule.ticks(every)) > _LONGEST_TIMETABLE:
            return model
        table = timetable(mission, np.arange(count) * every * model.step)
        return replace(model, pilot=replace(model.pilot, timetable=table))

    def _fly_until_ended(self, stepper: Any, workers: int, progress: Progress | None) -> None:
        """And on to the next row."""
        stops = self._after_step[np.linspace(0, len(self.time) - 1, _LOOKS + 1).astype(int)[1:]]
        for look, stop in enumerate(stops.tolist(), 1):
            stepper.advance(stop - stepper.steps_done, workers)
            have_ended = (stepper.states[:, self._uncarried[0].status] >= CRASHED).all()
            if progress:
                progress(1.0 if have_ended else look / _LOOKS)
            if have_ended:
                return

    def fly(
        self, stepper: Any, workers: int, progress: Progress | None = None, all_rows: bool = True
    ) -> Outcome:
        """The rows of a run that diverges are made NaN from then on.

        Without `all_rows`, those past the first that follows the end of all runs are not written.
        """
        step, steps = self._schedule.step, int(self._after_step[-1])
        if all_rows or self._finish:
            stepper.advance(steps, workers, progress)
        else:
            self._fly_until_ended(stepper, workers, progress)
        last = self._flights(stepper.states)
        if (monitors := stepper.kept_scratch()) is not None:
            last.monitor = _monitor(self._like, monitors)
        status, occurred = last.status, last.occurred
        if self._finish:
            status, occurred = rebuild((0.0, occurred), self._finish.outputs[0][:, 0].T)
        status = np.full(len(stepper.states), FLYING) if status is None else status
        ended = np.asarray(last.has_ended)

        setup, lost = self.setup, (last.steps < steps) & ~ended
        model = setup.model
        steered = model.pilot.controller is not None
        findings = accuracy.after(model, setup.start, last, steered, "at the end")
        first_bad_step = np.where(lost, last.steps + 1.0, np.inf)
        for each in findings:
            first_bad_step = np.where(each.diverged & ~lost, last.steps, first_bad_step)
        diverged_at = self._blank(first_bad_step)
        end = np.minimum(np.where(ended, last.steps * step, self._schedule.duration), diverged_at)
        for event, past in zip(model.events, occurred, strict=True):
            end = np.fmin(end, past.time) if event.stops else end
        diverged = np.isfinite(diverged_at)
        crashed, stopped = ((status == how) & ~diverged for how in (CRASHED, STOPPED))
        too_long = setup.judge([each._replace(flags=each.flags & ~diverged) for each in findings])
        inaccurate = (too_long | setup.coarse_start) & ~diverged
        surprises.after(
            setup.nominal, model, setup.vehicle.mixer, setup.start, last, occurred, setup.checks
        )
        return Outcome(end, diverged, crashed, stopped, inaccurate, occurred, last)

    @cached_property
    def _uncarried(self) -> tuple[Flight, list[int]]:
        """The start without what an integrator carries, which is most of a row, and its columns."""
        places = replace(layout(self.setup.start), carried=None)
        return places, leaves(places)

    def _flights(self, states: Array) -> Any:
        return rebuild(self._uncarried[0], [states[:, at] for at in self._uncarried[1]])

    def _blank(self, first_bad_step: Array) -> Array:
        """It gives the time at which each run diverged, or infinity."""
        outputs = self._recordings[0].outputs
        first_rows = self._after_step.searchsorted(first_bad_step)
        times = first_bad_step * self._schedule.step
        # A part of a step can overflow just before the whole step does, or at the very end.
        while self._extra_time.any():
            before = np.arange(len(times)), first_rows - 1
            states = outputs[: len(STATE_WIDTHS)]
            early = np.any([not_finite(on_host(each[before]), 1) for each in states], 0)
            early &= first_rows > 1
            if not early.any():
                break
            first_rows[early] -= 1
            times[early] = self.time[first_rows[early]]
        if (lost := np.isfinite(times)).any():
            after = np.arange(len(self.time)) >= first_rows[:, None]
            blank = on_device(self._rows_on, (after & lost[:, None])[..., None])
            for output in outputs:
                np.copyto(output, np.nan, where=blank)
        return times


def _monitor(like: Flight, rows: Array) -> Any:
    """A lone run's has scalars, on which NumPy is ten times as quick as on arrays of one."""
    return rebuild(like.monitor, rows[0] if len(rows) == 1 else rows.T)
