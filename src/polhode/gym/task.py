"""Turns a scenario into one that a policy flies."""

import math
from numbers import Real
from typing import Any

from polhode.errors import InputError
from polhode.gym import first_release
from polhode.jit.elementwise import Array
from polhode.scenario.checks import Checks
from polhode.scenario.nominal import Nominal
from polhode.scenario.rates import every
from polhode.scenario.source import ScenarioSource, checked
from polhode.scenario.user import binder
from polhode.simulation.options import Options
from polhode.simulation.stepwise import Simulation

_USUAL_RATE, _USUAL_DURATION = 50.0, 10.0

first_release.admit()


def positive(name: str, given: Any, unit: str, *, finite: bool = True) -> float:
    is_number = isinstance(given, Real) and not isinstance(given, bool)
    if not (is_number and given > 0.0) or (finite and math.isinf(given)):
        raise InputError(f"{name} must be a positive number of {unit}, not {given!r}.")
    return float(given)


class _Prepared(Simulation):
    """Of a checked scenario, which keeps its name for messages and its folder for user code."""

    def __init__(self, source: ScenarioSource, options: Options, *, warn: bool) -> None:
        self._prepare(source, options, compiled=True)
        if not any("thrust" in each.obeys for each in self._model.traits):
            message = 'a rigid_body takes no thrust.\nSet it to "quadrotor".'
            raise InputError(source.about("vehicle.type", message))
        if warn:
            self._slots.setup.warn()


def lagging_speeds(simulation: Simulation) -> tuple[Array, ...]:
    """Of each rotor, if they lag. These are views, where `extras` would compute every column."""
    speeds: tuple[Array, ...] = (
        simulation._flights.motion.own[0] if simulation._model.pilot.mixer else ()
    )
    return speeds


class Task:
    """An action is held for `substeps` of the physics, and an episode has `length` actions."""

    def __init__(self, source: ScenarioSource, rate: float | None, duration: float | None) -> None:
        given, step = source.scenario, source.scenario.step
        if given.vehicle.IS_AIRCRAFT:
            message = "no action here moves an aircraft's surfaces.\nStep it with ph.Simulation."
            raise InputError(source.about("vehicle.type", message))
        key = "control.rate" if rate is None else "rate"
        rate = given.control.rate if rate is None else positive("rate", rate, "Hz")
        when = every(key, rate, step, Checks(source.name, range(1)), usual=_USUAL_RATE)
        self.substeps = int(when.steps)
        self.rate = 1.0 / (self.substeps * step)

        # Tracking is scored at control.rate, so that is made no faster than the policy.
        changes: dict[str, Any] = {
            "control": {"rate": self.rate, "knows_draws": given.control.knows_draws}
        }
        if inputs := source.given.get("control", {}).get("inputs"):
            changes["control"]["inputs"] = inputs
        if not given.mission:
            changes["mission"] = [{"type": "hover", "duration": _USUAL_DURATION, "ramp": 0.0}]
        self._source = checked(source.name, source.given | changes, source.folder)
        nominal = Nominal(self._source)
        self.known = nominal.known
        seconds = positive("duration", nominal.duration if duration is None else duration, "s")
        self.length = max(1, math.ceil(round(seconds * self.rate, 6)))

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        text = source.name, source.given, source.folder, binder.stored(source.traced)
        return {"text": text, "substeps": self.substeps, "rate": self.rate, "length": self.length}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        old = saved.get("_source")
        name, given, folder, programs = (
            (old.name, old.given, old.folder, None) if old else saved["text"]
        )
        self.substeps, self.rate, self.length = saved["substeps"], saved["rate"], saved["length"]
        self._source = checked(name, given, folder)
        self._source.traced.update(binder.restored(programs))
        self.known = Nominal(self._source).known

    @property
    def has_estimator(self) -> bool:
        return self._source.scenario.estimator is not None

    @property
    def camera(self) -> Any:
        return self._source.scenario.camera

    def simulation(self, options: Options, *, warn: bool = False) -> Simulation:
        return _Prepared(self._source, options, warn=warn)
