"""Makes a legend for a log that has none, from the first release's column names and its scenario.

A log may come from anyone, so no file or function that its scenario names is ever opened.
"""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from polhode.errors import InputError
from polhode.logs import legend
from polhode.logs.legend import FreeBody, Legend, Signal
from polhode.logs.log import Log
from polhode.logs.trajectory import Trajectory
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.draws import Draws
from polhode.scenario.quantities import stacked
from polhode.scenario.schema import Scenario
from polhode.scenario.source import checked
from polhode.scenario.tables.control import Constant
from polhode.scenario.tables.effector import EffectorTable
from polhode.simulation.outputs import free_body_of

L = TypeVar("L", bound=Log)

_NAME = "the log's scenario"
_OWN = re.compile(r"(model|control)_(.+?)(?:_([xyz]|[0-9]+))?", re.DOTALL)


def with_legend(log: L) -> L:
    if not isinstance(log, Trajectory) or log._legend is not None:
        return log
    stored = log.scenario if isinstance(log.scenario, Mapping) else {}
    times = (name for name in log.extras if name.endswith("_time") and not _OWN.fullmatch(name))
    events = tuple(name.removesuffix("_time") for name in times if stored.get("events"))
    found = Legend(_signals_in(log.extras), events)
    with contextlib.suppress(InputError):  # The page then does without.
        nominal = _drawn({"vehicle": stored.get("vehicle")}, None, Checks(_NAME, range(1)))
        found = replace(found, rotors=nominal.vehicle.rotor_positions)
        found = replace(found, free_body=_free_body(log, stored))
    return replace(log, _legend=found)


def _signals_in(names: Collection[str]) -> tuple[Signal, ...]:
    return tuple(
        Signal(*which, unit, tuple(present.values()), tuple(present))
        for which, unit, columns in _candidates(names)
        if (present := {label: name for label, name in columns.items() if name in names})
    )


def _candidates(names: Collection[str]) -> Iterator[tuple[tuple[str, str], str, dict[str, str]]]:
    """A signal's section and title, its unit, and its columns by their labels."""

    def axes(prefix: str) -> dict[str, str]:
        return {axis: prefix + axis for axis in "xyz"}

    rotors = [name for name in names if re.fullmatch(r"rotor_[0-9]{1,3}", name)]
    rotors.sort(key=lambda name: (len(name), name))
    yield legend.WANTED_POSITION, "m", axes("wanted_p")
    yield legend.WANTED_YAW, "rad", {"yaw": "wanted_yaw"}
    yield legend.TRACKING_RMS, "m", {"RMS": "tracking_rmse"}
    yield (legend.COMMANDS, "Thrust"), "N", {"thrust": "thrust"}
    yield (legend.COMMANDS, "Torque"), "N m", axes("torque_")
    yield legend.ROTOR_SPEEDS, "rad/s", {name.removeprefix("rotor_"): name for name in rotors}
    yield legend.SATURATED, "", {"saturated": "saturated"}
    yield (legend.WIND, "Wind velocity"), "m/s", axes("wind_")
    states: dict[str, dict[str, str]] = {}
    for match in filter(None, map(_OWN.fullmatch, names)):
        owner, name, entry = match.groups()
        states.setdefault(f"{owner}: {name}", {})[entry or name] = match[0]
    for title, columns in states.items():
        yield (legend.OWN_STATES, title), "", columns


def _is_free(drawn: Scenario) -> bool:
    """Whether no torque can act on any of its runs."""
    vehicle, control = drawn.vehicle, drawn.control
    damped = vehicle.aerodynamics and vehicle.aerodynamics.damping
    tables = (each for each in vars(vehicle).values() if isinstance(each, EffectorTable))
    if damped or any(each is not vehicle.aerodynamics for each in tables):
        return False
    return isinstance(control, Constant) and not stacked(control.torque).any()


def _drawn(tables: dict[str, Any], seed: int | None, checks: Checks) -> Scenario:
    return Draws(seed, checks).of(checked(_NAME, tables | {"step": 1.0}, Path()).scenario)


def _free_body(log: Trajectory, stored: Mapping[str, Any]) -> FreeBody | None:
    """Of the run that a page shows."""
    control, run = stored.get("control") or {}, log.replay or log._featured
    if not (isinstance(control, Mapping) and isinstance(log.seed, int) and isinstance(run, int)):
        return None
    if str(stored.get("sampling")).strip().lower() == "sobol":  # A draw then depends on all keys.
        return None
    if any(stored.get(key) not in (None, False) for key in ("model", "ground", "mission")):
        return None
    if "function" in control or str(control.get("type", "constant")).strip().lower() != "constant":
        return None
    harmless = {key: stored[key] for key in ("vehicle", "world", "control") if key in stored}
    drawn = _drawn(harmless, log.seed, checks := Checks(_NAME, range(run, run + 1)))
    if not _is_free(drawn):
        return None
    built = by_run(lambda s: (s.vehicle.body(checks), s.world.build(checks)), checks, drawn)
    one = free_body_of(*built).of_run(0)
    return one and one._replace(only_run=log._featured)
