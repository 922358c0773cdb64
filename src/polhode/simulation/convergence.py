"""Estimates a simulation's error by running it again more finely."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.jit.threads import Progress
from polhode.logs.trajectory import Trajectory
from polhode.scenario.checks import Checks
from polhode.scenario.nominal import Nominal
from polhode.scenario.schedule import Schedule
from polhode.scenario.schema import LEAST_RTOL
from polhode.scenario.source import ScenarioSource
from polhode.simulation.job import Job
from polhode.simulation.options import Options
from polhode.simulation.setup import Unflown

_TIGHTER = 100.0


def _finer(source: ScenarioSource) -> tuple[ScenarioSource, str, float]:
    """The scenario to compare with, what differs in it, and the error for each unit of change."""
    scenario, step = source.scenario, source.scenario.step
    nominal = Nominal(source)
    changes, substeps = _sensors(nominal), 1
    if scenario.method.ADAPTIVE:
        rtol, atol = max(scenario.rtol / _TIGHTER, 0.1 * LEAST_RTOL), scenario.atol / _TIGHTER
        changes |= {"rtol": rtol, "atol": atol}
        how, gain = f"rtol = {rtol:g} and atol = {atol:g}", 1.0
    else:
        # Whatever ran at every step, or near some rate, must keep the rate that it had.
        changes["step"], substeps = 0.5 * step, 2
        changes["sample_rate"] = Schedule.of(source, nominal.duration).sample_rate
        changes["control"] = scenario.control.model_copy(
            update={"rate": scenario.control.rate or 1.0 / step}
        )
        if gusts := scenario.wind and scenario.wind.gusts:
            steps = gusts.updates(step, Checks(source.name, range(1))).steps
            held = gusts.model_copy(update={"rate": 1.0 / (steps * step)})
            changes["wind"] = scenario.wind.model_copy(update={"gusts": held})
        how, gain = (
            f"step = {0.5 * step:g}",
            1.0 / (1.0 - 0.5**scenario.method.ORDER),
        )
    finer = replace(source, scenario=scenario.model_copy(update=changes), substeps=substeps)
    return finer, how, gain


def _sensors(nominal: Nominal) -> dict[str, Any]:
    """None unless they are read in flight, and else with the rates and delays that they had."""
    scenario = nominal.source.scenario
    model = Unflown(nominal, None, range(1)).model if scenario.imu or scenario.fixes else None
    if model is None or not model.reading_names:
        return {"imu": None, "magnetometer": None, "fixes": None}
    kept = {}
    for key in (key for key in ("imu", "fixes", "barometer") if getattr(model, key)):
        sampler = getattr(model, key)
        same = {"rate": 1.0 / (sampler.every.steps * model.step)}
        same |= {} if key == "imu" else {"delay": sampler.delay * model.step}
        kept[key] = getattr(scenario, key).model_copy(update=same)
    return kept


def estimated_error(
    source: ScenarioSource, options: Options, run: Trajectory, progress: Progress | None = None
) -> dict[str, Any]:
    """The greatest over all rows and runs, by Richardson's extrapolation where the order is known.

    Runs that diverge, or crash in only one of the two, have no such error. They are counted.
    """

    def flown(source: ScenarioSource) -> Trajectory:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The first run gave them, and what differs is counted.
            return Job(source, options).run(progress)

    double = replace(source, scenario=source.scenario.model_copy(update={"precision": "float64"}))
    finer, how, gain = _finer(double)
    is_single = source.scenario.precision == "float32"
    return {
        "against": how + " in float64" * is_single,
        **_differences(run, flown(finer), gain),
        "from_float64": _differences(run, flown(double), 1.0) if is_single else None,
    }


def _differences(run: Trajectory, finer: Trajectory, gain: float) -> dict[str, Any]:
    diverged = run.diverged.keys() | finer.diverged.keys()
    differ = (run.diverged.keys() ^ finer.diverged.keys()) | (
        run.crashed.keys() ^ finer.crashed.keys()
    )
    alike = np.ones(run.runs or 1, bool)
    alike[list(differ | diverged)] = False

    def greatest(differences: Any) -> float:
        by_run = np.abs(differences).reshape(len(alike), -1)[alike]
        return gain * float(np.fmax.reduce(by_run, axis=None, initial=np.nan))

    rows = min(len(run), len(finer))  # A lone run's last row is where it ended.
    ours, theirs = (np.r_[: rows - 1, len(each) - 1] for each in (run, finer))
    errors = {
        name: greatest(
            np.linalg.norm(
                getattr(run, name)[..., ours, :] - getattr(finer, name)[..., theirs, :], axis=-1
            )
        )
        for name in ("position", "velocity", "angular_velocity")
    }
    errors["attitude"] = greatest(run.attitude[..., ours].angle_to(finer.attitude[..., theirs]))
    times = {name: greatest(e.time - finer.events[name].time) for name, e in run.events.items()}
    return {
        **errors,
        "event_times": times,
        "outcomes_that_differ": len(differ),
        "diverged_in_both": len(diverged - differ),
    }
