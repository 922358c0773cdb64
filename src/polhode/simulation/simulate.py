"""Runs a scenario from start to end."""

from dataclasses import replace
from typing import Any

import numpy as np

from polhode import memory
from polhode.algebra.vector import Vec3
from polhode.control.mission import timetable
from polhode.groups.arrays import not_finite
from polhode.groups.so3 import SO3
from polhode.jit import rebuild
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording, Stepper
from polhode.jit.threads import Progress
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory
from polhode.physics.ground import CRASHED
from polhode.simulation import flight, observing
from polhode.simulation.endings import rounded_time, warn_diverged
from polhode.simulation.model import Flight, Model
from polhode.simulation.nominal import Nominal
from polhode.simulation.options import Options
from polhode.simulation.schedule import Schedule
from polhode.simulation.setup import Setup, bytes_a_run
from polhode.simulation.source import ScenarioLike, Source, load

_WIDTHS = (3, 3, 4, 3)  # Of position, velocity, attitude and angular velocity.
_LONGEST_TIMETABLE = 100_000  # A longer one would not stay in the cache.
_BYTES_A_ROW = 80  # For the schedule, which all runs share.


def simulate(
    scenario: ScenarioLike,
    runs: int | None = None,
    seed: int = 0,
    *,
    workers: int | None = None,
    compiled: bool = True,
    progress: Progress | None = None,
) -> Trajectory:
    """Simulate a scenario once, or as an ensemble of runs that each draw their own numbers.

    Args:
        scenario: The path of a TOML file, the name of a bundled example, or a dict.
        runs: Any integer gives the result a leading axis of runs. None gives run 0 without one.
        seed: With a run's number and a number's key, it alone decides what is drawn.
        workers: The number of threads, by default one for each core. Results do not depend on it.
        compiled: False runs the same kernels as plain Python, to the same bits, for a debugger.
        progress: Called from time to time with the fraction that is done.

    A run that diverges gives a `DivergenceWarning` and is listed in the result's `diverged`. One
    that crashes is listed in `crashed`. The sensors' logs are its `imu` and `fixes`.

    >>> run = ph.simulate("hover", runs=8)
    >>> run.position.shape, run.attitude.shape
    ((8, 1001, 3), (8, 1001))
    """
    return Job(load(scenario), Options.of(runs, seed, workers), compiled).run(progress)


def _with_timetable(model: Model, schedule: Schedule) -> Model:
    mission, every = model.pilot.mission, model.pilot.every.steps
    if mission is None or len(mission.rows) > 1 or schedule.ticks(every) > _LONGEST_TIMETABLE:
        return model
    times = np.arange(schedule.ticks(every)) * every * model.step
    return replace(model, pilot=replace(model.pilot, timetable=timetable(mission, times)))


class Job:
    """An ensemble that is checked and ready to run."""

    def __init__(self, source: Source, options: Options, compiled: bool = True) -> None:
        self._source, self._options, bodies = source, options, options.bodies
        nominal = Nominal(source)
        self._schedule = schedule = Schedule.of(source, nominal.duration)
        self._require(schedule.rows, schedule.rows * sum(_WIDTHS), bytes_a_run(nominal, bodies))
        self._setup = setup = Setup(nominal, options.seed, range(bodies), compiled)
        setup.warn()
        model = _with_timetable(setup.model, schedule) if compiled and bodies >= 64 else setup.model
        self._extras = observing.extra_names(model, setup.start)
        widths = (*_WIDTHS, len(self._extras)) if self._extras else _WIDTHS
        sensors = {
            observe: (sensor[0].steps, (3,) * len(getattr(sensor[1], "triads", "p")))
            for observe, sensor in ((observing.imu, model.imu), (observing.fix, model.fixes))
            if sensor
        }
        counts = [(schedule.rows, widths), *((schedule.ticks(n), w) for n, w in sensors.values())]
        self._require(sum(n for n, _ in counts), sum(n * sum(w) for n, w in counts), 0)

        def recording(observe: Any, after_step: Any, extra_time: Array, widths: Any) -> Recording:
            outputs = [np.empty((bodies, len(after_step), width)) for width in widths]
            return Recording(observe, after_step, extra_time, outputs)

        self._time = schedule.times()
        after_step, extra_time = schedule.in_steps(self._time)
        observe = observing.row_between if extra_time.any() else observing.row
        self._rows = recording(observe, after_step, extra_time, widths)
        self._sensors = {
            observe: recording(
                observe, int(n) * np.arange(schedule.ticks(n)), np.zeros(schedule.ticks(n)), widths
            )
            for observe, (n, widths) in sensors.items()
        }
        self.stepper = Stepper(
            flight.step,
            model,
            setup.start,
            bodies,
            states=setup.begun(),
            recordings=[self._rows, *self._sensors.values()],
            compiled=compiled,
        )

    def _require(self, rows: int, numbers: int, besides: int) -> None:
        bodies = self._options.bodies
        memory.require(
            bodies * (8 * numbers + besides) + rows * _BYTES_A_ROW,
            f"{self._source.name}: {rows:,} rows for each of {bodies:,} runs",
            "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
            "or ask for fewer runs.",
        )

    def run(self, progress: Progress | None = None) -> Trajectory:
        options, step = self._options, self._source.scenario.step
        self.stepper.advance(int(self._rows.after_step[-1]), options.workers, progress)
        last: Any = rebuild(self._setup.start, self.stepper.states.T)
        crashed = np.flatnonzero(last.contact == CRASHED).tolist()
        diverged = self._blank_diverged(last, crashed)
        warn_diverged(self._source, diverged)
        position, velocity, wxyz, rate, *extras = map(options.shaped, self._rows.outputs)
        self._setup.check_step(
            "at the end", Vec3(*velocity[..., -1, :].T), Vec3(*rate[..., -1, :].T)
        )
        # A crash leaves no reading at its own step, and a divergence none after the last good one.
        ends = {run: last.steps[run] + (run in diverged) for run in (*crashed, *diverged)}
        return Trajectory(
            time=self._time,
            position=position,
            velocity=velocity,
            attitude=SO3._of(wxyz, wxyz.dtype),
            angular_velocity=rate,
            extras={name: extras[0][..., index] for index, name in enumerate(self._extras)},
            parameters={key: options.shaped(drawn) for key, drawn in self._setup.drawn.items()},
            diverged=diverged,
            crashed={run: rounded_time(last.steps[run] * step) for run in crashed},
            imu=self._sensor_log(observing.imu, ImuLog, ends),
            fixes=self._sensor_log(observing.fix, Trajectory, ends),
            scenario=self._source.written,
            seed=options.seed,
        )

    def _sensor_log(self, observe: Any, kind: Any, ends: dict[int, float]) -> Any:
        """A lone run's log stops where the run ends. In an ensemble it is NaN from then on."""
        if (recording := self._sensors.get(observe)) is None:
            return None
        after_step, kept = recording.after_step, None
        for run, end in ends.items():
            kept = int(after_step.searchsorted(end))
            for output in recording.outputs:
                output[run, kept:] = np.nan
        rows = slice(kept if self._options.runs is None else None)
        readings = (self._options.shaped(output[:, rows]) for output in recording.outputs)
        time = after_step[rows] / self._schedule.physics_rate
        return kind(time=time, **dict(zip(kind._QUANTITIES, readings, strict=False)))

    def _blank_diverged(self, last: Flight, crashed: list[int]) -> dict[int, float]:
        """Make every number NaN from the time a run diverged, and return those times."""
        after_step, extra_time, outputs = (
            self._rows.after_step,
            self._rows.argument,
            self._rows.outputs,
        )
        times: Array = np.where(last.steps < after_step[-1], last.steps + 1.0, np.inf)
        times[crashed] = np.inf
        first_rows = after_step.searchsorted(times)
        times *= self._source.scenario.step
        # A part of a step can overflow just before the whole step does, or at the very end.
        while extra_time.any():
            before = np.arange(len(times)), first_rows - 1
            early = np.any([not_finite(each[before], 1) for each in outputs[: len(_WIDTHS)]], 0)
            if not early.any():
                break
            first_rows[early] -= 1
            times[early] = self._time[first_rows[early]]
        diverged = np.flatnonzero(np.isfinite(times)).tolist()
        for run in diverged:
            for output in outputs:
                output[run, first_rows[run] :] = np.nan
        return {run: rounded_time(times[run]) for run in diverged}
