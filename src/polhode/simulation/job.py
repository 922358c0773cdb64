"""Flies some runs of a scenario to its end, and makes logs of what was recorded."""

from typing import Any

import numpy as np

from polhode import memory
from polhode.engine import readout, sensors
from polhode.errors import warn
from polhode.groups.so3 import SO3
from polhode.jit.threads import Progress
from polhode.logs.imu import ImuLog
from polhode.logs.legend import Legend
from polhode.logs.trajectory import Trajectory
from polhode.physics.world import Earth
from polhode.scenario.nominal import Nominal
from polhode.scenario.quantities import stacked
from polhode.scenario.schedule import Schedule
from polhode.scenario.source import ScenarioSource
from polhode.simulation import accuracy, outputs
from polhode.simulation.endings import events_of, refuse_collapse, warn_diverged
from polhode.simulation.options import Options
from polhode.simulation.outcome import Outcome
from polhode.simulation.recorder import STATE_WIDTHS, Recorder
from polhode.simulation.setup import Setup, bytes_a_run

_BYTES_A_ROW = 80  # For the schedule, which all runs share.


class Job:
    """An ensemble that is checked and ready to run."""

    def __init__(self, source: ScenarioSource, options: Options, compiled: bool = True) -> None:
        self._source, self._options, bodies = source, options, options.bodies
        nominal = Nominal(source)
        self._schedule = schedule = Schedule.of(source, nominal.duration)
        self._require([(schedule.rows, STATE_WIDTHS)], bytes_a_run(nominal, bodies, compiled))
        self._setup = setup = Setup(
            nominal, options.seed, range(options.first, options.first + bodies), compiled
        )
        setup.warn()
        control = source.scenario.control
        if source.scenario.mission and control.is_idle and control.rate is None:
            warn(
                source.about(
                    "control", 'nothing flies the mission. Add type = "geometric" or "pid".'
                )
            )
        model, self._extras = setup.model, outputs.names(setup.outputs)
        widths = (*STATE_WIDTHS, 3 * isinstance(model.world, Earth), len(self._extras))
        sampled: dict[Any, Any] = {}
        if model.imu:
            sampled[ImuLog] = sensors.imu, model.imu.every.steps, (3,) * len(setup.start.biases)
        if model.fixes:
            sampled[Trajectory] = sensors.fix, model.fixes.every.steps, (3,)
        counts = [(schedule.ticks(every), widths) for _, every, widths in sampled.values()]
        self._require([(schedule.rows, widths), *counts], 0)

        self._recorder = recorder = Recorder(setup, schedule)
        self._rows = recorder.rows(readout.row, readout.row_between, widths)
        self._sensors = {kind: recorder.samples(*sensor) for kind, sensor in sampled.items()}
        self.stepper = recorder.stepper(options.device)

    def _require(self, tables: list[tuple[int, tuple[int, ...]]], besides: int) -> None:
        bodies, rows = self._options.bodies, sum(count for count, _ in tables)
        numbers = sum(count * sum(widths) for count, widths in tables)
        memory.require(
            bodies * (8 * numbers + besides) + rows * _BYTES_A_ROW,
            f"{self._source.name}: {rows:,} rows for each of {bodies:,} runs",
            "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
            "or ask for fewer runs.",
        )

    def run(self, progress: Progress | None = None) -> Trajectory:
        options, source = self._options, self._source
        outcome = self._recorder.fly(self.stepper, options.workers, progress)
        diverged = outcome.times(outcome.diverged)
        refuse_collapse(source, diverged, outcome.last)
        warn_diverged(source, diverged, outcome.last)
        time, kept = self._recorder.time, slice(None)
        if options.runs is None and not diverged and outcome.end[0] < time[-1]:
            kept = slice(1 + time.searchsorted(outcome.end[0]))
            time = np.minimum(time[kept], outcome.end[0])
        position, velocity, wxyz, rate, geodetic, extras = (
            options.shaped(output[:, kept]) for output in self._rows.outputs
        )
        self._setup.warn()
        return Trajectory(
            time=time,
            epoch_ns=source.scenario.epoch or 0,
            origin=self._origin(),
            position=position,
            velocity=velocity,
            attitude=SO3._of(wxyz, wxyz.dtype),
            angular_velocity=rate,
            geodetic=geodetic if geodetic.size else None,
            extras={name: extras[..., index] for index, name in enumerate(self._extras)},
            parameters={key: options.shaped(drawn) for key, drawn in self._setup.drawn.items()},
            diverged=diverged,
            crashed=outcome.times(outcome.crashed),
            events=events_of(self._setup.model, outcome.occurred, options.shaped),
            imu=self._sensor_log(ImuLog, outcome),
            fixes=self._sensor_log(Trajectory, outcome),
            scenario=source.written,
            seed=options.seed,
            replay=options.first or None,
            _legend=self._legend(),
        )

    def _legend(self) -> Legend:
        setup, model = self._setup, self._setup.model
        is_free = accuracy.is_free_of_torque(model, model.pilot.controller is not None)
        return Legend(
            outputs.signals(setup.outputs, setup.tracks),
            tuple(event.name for event in model.events),
            tuple(setup.scenario.metrics),
            rotors=outputs.rotors_of(setup.nominal.scenario),
            free_body=outputs.free_body_of(model.body, model.world) if is_free else None,
            is_multirotor=setup.scenario.vehicle.is_driven,
        )

    def _origin(self) -> Any:
        """The launch site on a round Earth, if the runs share one."""
        if not isinstance(self._setup.model.world, Earth):
            return None
        world = self._setup.scenario.world
        sites = np.atleast_2d(stacked((world.latitude_deg, world.longitude_deg, world.altitude)))
        site = sites[0] - [0.0, 360.0 * round(sites[0, 1] / 360.0), 0.0]
        return site if len(sites) == 1 else None

    def _sensor_log(self, kind: Any, outcome: Outcome) -> Any:
        """A lone run's log stops where the run ends. In an ensemble it is NaN from then on."""
        if (recording := self._sensors.get(kind)) is None:
            return None
        time = recording.after_step / self._schedule.physics_rate
        kept = np.where(
            outcome.cut_short, time.searchsorted(outcome.end * (1.0 - 1e-12)), len(time)
        )
        for run in np.flatnonzero(outcome.cut_short):
            for output in recording.outputs:
                output[run, kept[run] :] = np.nan
        rows = slice(kept[0] if self._options.runs is None else None)
        readings = (self._options.shaped(output[:, rows]) for output in recording.outputs)
        found: dict[str, Any] = dict(zip(kind._QUANTITIES, readings, strict=False))
        found |= {"origin": self._origin()} if kind is Trajectory else {}
        return kind(time=time[rows], epoch_ns=self._source.scenario.epoch or 0, **found)
