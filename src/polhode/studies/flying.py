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
from polhode.algebra.elementary import atan2
from polhode.algebra.state import State
from polhode.algebra.vector import norm
from polhode.jit import leaves, sqrt
from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress
from polhode.physics.world import Earth
from polhode.simulation import observing, own_functions
from polhode.simulation.model import Flight, Model
from polhode.simulation.nominal import Nominal
from polhode.simulation.outcome import Outcome
from polhode.simulation.parts.events import Impact
from polhode.simulation.recorder import STATE_WIDTHS, Recorder
from polhode.simulation.schedule import Schedule
from polhode.simulation.setup import Setup, bytes_a_run
from polhode.simulation.source import Source
from polhode.studies import envelopes

OUTCOMES = ("completed", "stopped", "exceeded", "crashed", "diverged")
FAILURES = OUTCOMES[2:]
STATE = ("px", "py", "pz", "vx", "vy", "vz", "qw", "qx", "qy", "qz", "wx", "wy", "wz")

_STEPS_A_ROW, _FEWEST_ROWS, _MOST_ROWS = 50, 20, 200  # Of the envelopes.
_STEPS_A_PART, _BYTES_A_PART = 1 << 24, 1 << 26  # About a second of one core.


class Part(NamedTuple):
    runs: range
    data: bytes
    doubts: list[str]


def _tilt(state: State) -> float:
    q = state.attitude
    return 2.0 * atan2(sqrt(q.x * q.x + q.y * q.y), sqrt(q.w * q.w + q.z * q.z))


def _row(model: Model, flight: Flight, extra_time: float) -> Any:
    state = flight.motion.state
    error: Any = ()
    if model.pilot.mission is not None:
        error = norm(observing.wanted_now(model, flight, extra_time).position - state.position)
    geodetic = model.world.geodetic(state.position) if isinstance(model.world, Earth) else ()
    return state, _tilt(state), error, geodetic


def _row_between(model: Model, flight: Flight, extra_time: float) -> Any:
    return _row(model, *observing.later(model, flight, extra_time))


def _own_states(model: Model, flight: Flight, extra_time: float) -> Any:
    return tuple(observing.own_states(model, flight).values())


def _own_states_between(model: Model, flight: Flight, extra_time: float) -> Any:
    return _own_states(model, *observing.later(model, flight, extra_time))


class Plan:
    """All that the parts of one study share."""

    def __init__(self, source: Source, seed: int, device: str) -> None:
        self.source, self.seed, self.device, self._nominal = source, seed, device, Nominal(source)
        schedule = Schedule.of(source, self._nominal.duration)
        self._steps = steps = max(1, schedule.ticks(1.0) - 1)
        rows = min(max(steps // _STEPS_A_ROW, _FEWEST_ROWS), _MOST_ROWS)
        self.schedule = replace(
            schedule, sample_rate=schedule.physics_rate / math.ceil(steps / rows)
        )
        model, limits = Setup(self._nominal, seed, range(1)).model, source.scenario.limits
        if limits and model.pilot.mission is None:
            limits.require_no_tracking(source.name)
        # A function is known by what it computes, and not by its name.
        self.code = own_functions.digest(source.traced)

    @functools.cached_property
    def bytes_a_run(self) -> int:
        return 8 * 20 * self.schedule.rows + bytes_a_run(self._nominal, 10**6)

    def runs_a_part(self) -> int:
        gain = 16 if self.device == "cuda" else 1
        most = min(gain * _STEPS_A_PART // self._steps, gain * _BYTES_A_PART // self.bytes_a_run)
        return 1 << max(6, most.bit_length() - 1)

    def fly(self, runs: range, progress: Progress | None = None) -> Part:
        setup = Setup(self._nominal, self.seed, runs, peaks=True)
        has_mission, on_earth = (
            setup.model.pilot.mission is not None,
            isinstance(setup.model.world, Earth),
        )
        recorder = Recorder(setup, self.schedule)
        rows = recorder.rows(_row, _row_between, (*STATE_WIDTHS, 1 + has_mission, 3 * on_earth))
        own = list(observing.own_states(setup.model, setup.start))
        observe = _own_states if recorder.ends_on_a_step else _own_states_between
        own_last = recorder.end(observe, len(own)).outputs[0][:, 0].T if own else ()
        outcome = recorder.fly(recorder.stepper(self.device), 1, progress)
        position, velocity, *_, others, geodetic = rows.outputs
        with np.errstate(all="ignore"):
            sums = np.concatenate(
                [envelopes.summed(x) for x in (position, velocity, others)], axis=-1
            )
            last = np.hstack([output[:, -1] for output in rows.outputs[:4]])
            metrics = _metrics(outcome, last, others[:, -1, 0])
            if on_earth:
                metrics["peak_altitude"] = np.maximum(
                    outcome.last.peaks.altitude, geodetic[:, -1, 2]
                )
            elif self.source.scenario.limits and self.source.scenario.limits.peak_altitude:
                metrics["peak_altitude"] = metrics["peak_height"] + setup.model.world.elevation
        columns: dict[str, Any] = {"run": np.arange(runs.start, runs.stop), **setup.drawn}
        columns["outcome"] = self._outcomes(outcome, metrics)
        columns |= {"t": outcome.end, **dict(zip(STATE, last.T, strict=True))}
        columns |= dict(
            zip(("latitude_deg", "longitude_deg", "altitude"), geodetic[:, -1].T, strict=False)
        )
        for event, past in zip(setup.model.events, outcome.occurred, strict=True):
            columns |= {
                f"{event.name}_{key}": each
                for key, each in zip(("time", *STATE[:6]), leaves(past), strict=False)
            }
        columns |= metrics | {"inaccurate": outcome.inaccurate}
        columns |= {
            k: np.where(outcome.diverged, np.nan, x) for k, x in zip(own, own_last, strict=True)
        }
        about = {
            "study": self.fingerprint,
            "polhode": polhode.__version__,
            "runs": [runs.start, runs.stop],
            "envelopes": envelopes.as_text(sums),
        }
        return Part(runs, written(columns, about), setup.doubts())

    def _outcomes(self, outcome: Outcome, metrics: dict[str, Array]) -> Any:
        limits, exceeded = self.source.scenario.limits, np.zeros(len(outcome.end), bool)
        for name, most in vars(limits).items() if limits else ():
            exceeded |= False if most is None else metrics[name] > most
        worst = np.select(
            [outcome.diverged, outcome.crashed, exceeded, outcome.stopped], [4, 3, 2, 1], 0
        )
        return pa.array(OUTCOMES).take(worst)

    @property
    def impact(self) -> str | None:
        """The name of the first event of that type."""
        events = self.source.scenario.events
        return next((each.label for each in events if isinstance(each, Impact)), None)

    @functools.cached_property
    def fingerprint(self) -> str:
        identity = json.dumps(
            [self.source.written, self.seed, self.code, self.device], sort_keys=True
        )
        return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _metrics(outcome: Outcome, last: Array, last_tilt: Array) -> dict[str, Array]:
    """A run that diverged has none."""
    peaks, score = outcome.last.peaks, outcome.last.score
    metrics = {
        "peak_tilt": np.fmax(2.0 * np.arcsin(np.sqrt(peaks.tilt.clip(0.0, 1.0))), last_tilt),
        "peak_speed": np.fmax(np.sqrt(peaks.speed), np.linalg.norm(last[:, 3:6], axis=1)),
        "peak_height": np.fmax(peaks.height, last[:, 2]),
    }
    if score:
        metrics["tracking_rmse"] = np.sqrt(score.squared_error / score.updates)
        metrics["peak_tracking_error"] = np.sqrt(score.worst)
    return {name: np.where(outcome.diverged, np.nan, each) for name, each in metrics.items()}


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
