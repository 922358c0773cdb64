"""Flies a range of runs, and makes a part of them: a Parquet file with a row for each."""

import functools
import hashlib
import json
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import polhode
from polhode.engine import readout, summary
from polhode.engine.model import Flight, Model
from polhode.engine.summary import GEODETIC, STATE
from polhode.errors import InputError
from polhode.jit import leaves
from polhode.jit.devices import on_host, running_on
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording
from polhode.jit.threads import Progress
from polhode.physics.world import Earth
from polhode.scenario.nominal import Nominal
from polhode.scenario.schedule import Schedule
from polhode.scenario.source import ScenarioSource
from polhode.scenario.tables.events import Impact
from polhode.scenario.user import binder
from polhode.simulation import outputs
from polhode.simulation.endings import massless_message
from polhode.simulation.outcome import Outcome
from polhode.simulation.recorder import STATE_WIDTHS, Recorder
from polhode.simulation.setup import Setup, bytes_a_run
from polhode.studies import envelopes

OUTCOMES = ("completed", "stopped", "exceeded", "crashed", "diverged")
FAILURES = OUTCOMES[2:]
UNITS = {
    "tracking_rmse": "m", "peak_tracking_error": "m", "peak_tilt": "rad", "peak_speed": "m/s",
    "peak_height": "m", "peak_altitude": "m", "px": "m", "py": "m", "pz": "m", "t": "s",
}  # fmt: skip
AFTER_FAILURE = {
    "failure_time": "s", "failure_px": "m", "failure_py": "m", "failure_speed": "m/s",
    "failure_drift": "m",
}  # fmt: skip
MOST_OWN = 12  # Of the effectors' and the controller's outputs, among the measures.
_OTHERS = ("outcome", "failed", "inaccurate", "massless")

_STEPS_A_ROW, _FEWEST_ROWS, _MOST_ROWS = 50, 20, 200  # Of the envelopes.
_STEPS_A_PART, _BYTES_A_PART = 1 << 24, 1 << 26  # About a second of one core.


class Part(NamedTuple):
    runs: range
    data: bytes
    doubts: list[str]


def _row(model: Model, flight: Flight, extra_time: float) -> Any:
    state = flight.motion.state
    error = () if model.pilot.mission is None else readout.tracking_error(model, flight, extra_time)
    return state, readout.tilt(state), error, readout.geodetic(model, state)


def _row_between(model: Model, flight: Flight, extra_time: float) -> Any:
    return _row(model, *readout.later(model, flight, extra_time))


def _ends(model: Model, flight: Flight, extra_time: float) -> Any:
    return tuple(summary.measures(model, flight, extra_time).values())


def _ends_between(model: Model, flight: Flight, extra_time: float) -> Any:
    return _ends(model, *readout.later(model, flight, extra_time))


class StudyPlan:
    """All that the parts of one study share."""

    def __init__(self, source: ScenarioSource, seed: int, device: str) -> None:
        self.source, self.seed, self.device, self._nominal = source, seed, device, Nominal(source)
        schedule = Schedule.of(source, self._nominal.duration)
        self._steps = steps = max(1, schedule.ticks(1.0) - 1)
        rows = min(max(steps // _STEPS_A_ROW, _FEWEST_ROWS), _MOST_ROWS)
        self.schedule = replace(
            schedule, sample_rate=schedule.physics_rate / math.ceil(steps / rows)
        )
        self._first = Setup(self._nominal, seed, range(1), peaks=True)
        model = self._first.model
        self.code = binder.digest(source.traced) + source.library + source.data
        self._kept = summary.kept(self._first.outputs)
        self.bounds, self._extremes = (
            outputs.bounds_of(source, model, self._kept),
            [*self._first.look(summary.extremes)],
        )
        at_events = (f"{event.name}_{key}" for event in model.events for key in STATE[:6])
        for name in {*UNITS, *_OTHERS, *self._failure_units, *at_events}.intersection(
            outputs.names(self._kept)
        ):
            message = f"a study has a column '{name}' of its own.\nRename yours."
            raise InputError(
                source.about("metrics" if name in source.scenario.metrics else "model", message)
            )

    @functools.cached_property
    def bytes_a_run(self) -> int:
        return 8 * 20 * self.schedule.rows + bytes_a_run(self._nominal, 10**6)

    def runs_a_part(self) -> int:
        gain = 16 if self.device == "cuda" else 1
        most = min(gain * _STEPS_A_PART // self._steps, gain * _BYTES_A_PART // self.bytes_a_run)
        return 1 << max(6, most.bit_length() - 1)

    @property
    def _measured(self) -> list[str]:
        return [*self._extremes, *outputs.names(self._kept)]

    def _flown(self, setup: Setup, progress: Progress | None) -> tuple[Recording, Array, Outcome]:
        has_mission, on_earth = (
            setup.model.pilot.mission is not None,
            isinstance(setup.model.world, Earth),
        )
        recorder = Recorder(setup, self.schedule, rows_on=self.device)
        rows = recorder.rows(_row, _row_between, (*STATE_WIDTHS, 1 + has_mission, 3 * on_earth))
        observe = _ends if recorder.ends_on_a_step else _ends_between
        measured = recorder.end(observe, len(self._measured)).outputs[0][:, 0].T
        return rows, measured, recorder.fly(recorder.stepper(self.device), 1, progress)

    def _after_failure(self, setup: Setup, progress: Progress | None) -> dict[str, Array]:
        """Where the same runs land if the parachutes that may fail never open."""
        if not (failing := self.source.scenario.vehicle.fallible):
            return {}
        other, events = setup.again(), setup.model.events
        never: Any = {"delay": math.inf}
        other.model = replace(
            setup.model,
            events=tuple(replace(e, **never) if e.name in failing else e for e in events),
        )
        _, measured, outcome = self._flown(other, progress)
        landing = outcome.occurred[[event.name for event in events].index(self.impact or "")]
        figures = (measured[self._measured.index(name)] for name in ("landing_speed", "drift"))
        found: Any = landing.time, *leaves(landing.state.position)[:2], *figures
        return dict(zip(AFTER_FAILURE, found, strict=True))

    def fly(self, runs: range, progress: Progress | None = None) -> Part:
        setup = Setup(self._nominal, self.seed, runs, peaks=True)
        on_earth, names = isinstance(setup.model.world, Earth), self._measured
        rows, measured, outcome = self._flown(setup, progress)
        position, velocity, *_, others, _ = rows.outputs
        *state, _, geodetic = (on_host(output[:, -1]) for output in rows.outputs)
        with np.errstate(all="ignore"), running_on(self.device):
            sums = np.concatenate(
                [envelopes.summed(x) for x in (position, velocity, others)], axis=-1
            )
        last, ends = np.hstack(state), np.where(outcome.diverged, np.nan, measured)
        own = dict(zip(names, ends, strict=True))
        metrics = {name: own.pop(name) for name in self._extremes}
        if not on_earth and "peak_altitude" not in self.bounds:
            del metrics["peak_altitude"]
        columns: dict[str, Any] = {"run": np.arange(runs.start, runs.stop), **setup.drawn}
        columns["outcome"] = self._outcomes(outcome, metrics | own)
        columns |= {"t": outcome.end, **dict(zip(STATE, last.T, strict=True))}
        columns |= dict(zip(GEODETIC, geodetic.T, strict=False))
        for event, past in zip(setup.model.events, outcome.occurred, strict=True):
            columns |= {
                f"{event.name}_{key}": each
                for key, each in zip(("time", *STATE[:6]), leaves(past), strict=False)
            }
        columns |= metrics | {"inaccurate": outcome.inaccurate} | own
        columns |= self._after_failure(setup, progress)
        if weighing := outcome.last.weighing:
            columns["massless"] = weighing.is_massless & outcome.diverged
            gone = {runs[run]: time for run, time in outcome.times(columns["massless"]).items()}
            setup.checks.doubt("model", bool(gone), massless_message(gone))
        about = {
            "study": self.fingerprint,
            "polhode": polhode.__version__,
            "runs": [runs.start, runs.stop],
            "envelopes": envelopes.as_text(sums),
        }
        return Part(runs, written(columns, about), setup.doubts())

    def _outcomes(self, outcome: Outcome, metrics: dict[str, Array]) -> Any:
        exceeded = np.zeros(len(outcome.end), bool)
        for name, (least, most) in self.bounds.items():
            exceeded |= ~((least <= metrics[name]) & (metrics[name] <= most))  # NaN is within none.
        worst = np.select(
            [outcome.diverged, outcome.crashed, exceeded, outcome.stopped], [4, 3, 2, 1], 0
        )
        return pa.array(OUTCOMES).take(worst)

    @property
    def measures(self) -> dict[str, str]:
        """The columns worth showing, with their units."""
        model, limits = self._first.model, self.source.scenario.limits
        has = dict.fromkeys(("tracking_rmse", "peak_tracking_error"), self._first.tracks)
        has["peak_altitude"] = isinstance(model.world, Earth) or bool(
            limits and limits.peak_altitude
        )
        if self.source.scenario.vehicle.landing:  # Its own figures say it better.
            has |= dict.fromkeys(("peak_tilt", "peak_height", "pz", "t"), False)
        usual = {name: unit for name, unit in UNITS.items() if has.get(name, True)}
        times = {f"{event.name}_time": "s" for event in model.events}
        lands = self.source.scenario.vehicle.landing
        shown = (each for each in self._kept if not (lands and each.section == "Mass"))
        own = [(name, each.unit) for each in shown for name in each.columns]
        return (
            usual
            | times
            | dict(own[: len(self.source.scenario.metric_names) + MOST_OWN])
            | self._failure_units
        )

    @property
    def _failure_units(self) -> dict[str, str]:
        return AFTER_FAILURE if self.source.scenario.vehicle.fallible else {}

    @property
    def site(self) -> tuple[float, ...] | None:
        """Its latitude, longitude and altitude, if all the runs start from one on a round Earth."""
        is_drawn = any(key.startswith(("world.lat", "world.long")) for key in self._first.drawn)
        if is_drawn or not isinstance(self._first.model.world, Earth):
            return None
        world = self._nominal.scenario.world
        return world.latitude_deg, world.longitude_deg, world.altitude

    @property
    def impact(self) -> str | None:
        """The name of the vehicle's own landing, or else of the first event of that type."""
        scenario = self.source.scenario
        labels = (each.label for each in scenario.events if isinstance(each, Impact))
        found: str | None = scenario.vehicle.landing or next(labels, None)
        return found

    @functools.cached_property
    def fingerprint(self) -> str:
        identity = json.dumps(
            [self.source.written, self.seed, self.code, self.device], sort_keys=True
        )
        return hashlib.sha256(identity.encode()).hexdigest()[:32]


def written(columns: dict[str, Any], about: dict[str, Any]) -> bytes:
    table, sink = (
        pa.table(columns, metadata={"polhode_part": json.dumps(about)}),
        pa.BufferOutputStream(),
    )
    parquet.write_table(
        table,
        sink,
        use_dictionary=["outcome"],
        compression="none",
        write_statistics=["run"],
        write_page_checksum=True,
        store_schema=True,
    )
    return bytes(sink.getvalue())
