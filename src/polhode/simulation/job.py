"""Flies some runs of a scenario to its end, and makes logs of what was recorded."""

from dataclasses import replace
from typing import Any

import numpy as np

from polhode.engine import readout
from polhode.groups.so3 import SO3
from polhode.jit.threads import Progress
from polhode.logs.imu import ImuLog
from polhode.logs.legend import FreeBody, Legend
from polhode.logs.trajectory import Trajectory
from polhode.scenario.source import ScenarioSource
from polhode.simulation.depth import DepthImages
from polhode.simulation.endings import events_of, refuse_collapse, warn_diverged
from polhode.simulation.options import Options
from polhode.simulation.outcome import Outcome
from polhode.simulation.preparation import prepared


class Job:
    """An ensemble that is checked and ready to run."""

    def __init__(self, source: ScenarioSource, options: Options, compiled: bool = True) -> None:
        self._source, self._options = source, options
        runs = range(options.first, options.first + options.bodies)
        self._ready = ready = prepared(source, options.seed, runs, compiled)
        self._recorder = recorder = ready.recorder()
        self._setup = recorder.setup
        source.traced.update(self._setup.nominal.source.traced)
        self._setup.warn()
        self._rows = recorder.rows(readout.row, readout.row_between, ready.widths)
        self._sensors = {kind: recorder.samples(*each) for kind, each in ready.sensors.items()}
        self.stepper = recorder.stepper(options.device)

    def run(self, progress: Progress | None = None) -> Trajectory:
        options, source = self._options, self._source
        is_open = self._setup.nominal.is_open_ended
        all_rows = not is_open or options.device != "cpu"
        outcome = self._recorder.fly(self.stepper, options.workers, progress, all_rows)
        diverged = outcome.times(outcome.diverged)
        refuse_collapse(source, diverged, outcome.last)
        warn_diverged(source, diverged, outcome.last)
        time, kept = self._recorder.time, slice(None)
        if (
            (options.runs is None or is_open)
            and not diverged
            and (end := outcome.end.max()) < time[-1]
        ):
            kept = slice(1 + time.searchsorted(end))
            time = np.minimum(time[kept], end)
        position, velocity, wxyz, rate, geodetic, extras = (
            options.shaped(output[:, kept]) for output in self._rows.outputs
        )
        self._setup.warn()
        return Trajectory._of(
            time=time,
            epoch_ns=source.scenario.epoch or 0,
            origin=self._ready.origin,
            position=position,
            velocity=velocity,
            attitude=SO3._of(wxyz, wxyz.dtype),
            angular_velocity=rate,
            geodetic=geodetic if geodetic.size else None,
            extras={name: extras[..., index] for index, name in enumerate(self._ready.extras)},
            parameters=self._parameters(),
            diverged=diverged,
            crashed=outcome.times(outcome.crashed),
            events=events_of(self._setup.model, outcome.occurred, options.shaped),
            imu=self._sensor_log(ImuLog, outcome),
            fixes=self._sensor_log(Trajectory, outcome),
            depth=self._depth(outcome),
            scenario=source.written,
            seed=options.seed,
            replay=options.first or None,
            _legend=self._legend(),
        )

    def _parameters(self) -> dict[str, Any]:
        own: Any = np.array if self._ready.is_shared else np.asarray
        return {key: self._options.shaped(own(each)) for key, each in self._setup.drawn.items()}

    def _legend(self) -> Legend:
        if not (self._ready.is_shared and (free := self._ready.legend.free_body)):
            return self._ready.legend
        copied = FreeBody(free.inertia.copy(), free.spin.copy())
        return replace(self._ready.legend, free_body=copied)

    def _depth(self, outcome: Outcome) -> DepthImages | None:
        if (recording := self._sensors.get(DepthImages)) is None:
            return None
        time, (poses,) = recording.after_step / self._ready.schedule.physics_rate, recording.outputs
        scene, runs = self._ready.legend.scene, np.arange(len(poses))[:, None]
        assert scene is not None
        if self._options.runs is not None:
            return DepthImages(scene, time, poses, runs)
        kept = time <= outcome.end[0] * (1.0 + 1e-12)
        return DepthImages(scene, time[kept], poses[0, kept], 0)

    def _sensor_log(self, kind: Any, outcome: Outcome) -> Any:
        """A lone run's log stops where the run ends. In an ensemble it is NaN from then on.

        Likewise a fix that an outage took is no row of the one, and NaN in the other.
        """
        if (recording := self._sensors.get(kind)) is None:
            return None
        time = recording.after_step / self._ready.schedule.physics_rate
        kept = np.where(
            outcome.cut_short, time.searchsorted(outcome.end * (1.0 - 1e-12)), len(time)
        )
        for run in np.flatnonzero(outcome.cut_short):
            for output in recording.outputs:
                output[run, kept[run] :] = np.nan
        rows: Any = slice(kept[0] if self._options.runs is None else None)
        if self._options.runs is None and kind is Trajectory:
            rows = np.flatnonzero(~np.isnan(recording.outputs[0][0, rows, 0]))
        readings = [self._options.shaped(output[:, rows]) for output in recording.outputs]
        found: dict[str, Any] = {"origin": self._ready.origin} if kind is Trajectory else {}
        if kind is ImuLog and self._setup.model.barometer:
            found["extras"] = {"pressure_altitude": readings.pop()[..., 0]}
        found |= zip(kind._QUANTITIES, readings, strict=False)
        return kind(time=time[rows], epoch_ns=self._source.scenario.epoch or 0, **found)
