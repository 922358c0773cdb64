"""The trim that each run starts in, and the trim and the linear model that an autopilot needs.

Each is solved for on the vehicle alone. `prepare` then builds the flight around the results.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode.engine.model import Flight, Model
from polhode.jit import Table, leaves, rebuild
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.known import Known
from polhode.scenario.prepare import Occasion, prepare
from polhode.scenario.steady import Steady, Trimmed, reading_names
from polhode.scenario.user.binder import Binder
from polhode.simulation.options import Options
from polhode.simulation.trimming.aircraft import solved
from polhode.simulation.trimming.flight_axes import response_at
from polhode.simulation.trimming.plant import Plant, Point, some_runs
from polhode.simulation.trimming.request import KEY, Path, request_for

_AT_A_TIME = 2048  # Runs, each of which takes some Jacobians.
_CRUISE = "control.design_airspeed"
_LEFT_OUT = ("estimator", "imu", "magnetometer", "fixes", "barometer", "limits", "ground")


def vehicle_alone(scenario: Any, binder: Binder, told: Known | None) -> tuple[Model, Flight, Known]:
    """Of a drawn scenario, without its controller, sensors and metrics."""
    changes = {"control": scenario.control.only_inputs(), "mission": (), "metrics": {}}
    alone = scenario.model_copy(update=dict.fromkeys(_LEFT_OUT) | changes)
    kernel = functools.partial(prepare, Occasion(binder, False, None, False, False))
    name = None if scenario.functions else vehicle_alone
    return by_run(kernel, binder.checks, alone, told, Steady(), name=name)


@dataclass(frozen=True)
class _Found:
    trimmed: Trimmed
    response: Any
    failed: Any
    message: str


def _trimmed(plant: Plant, point: Point, outputs: dict[str, Any]) -> Trimmed:
    readings = tuple(outputs[name] for name in reading_names(plant.airframe is not None))
    state = rebuild(plant.start.motion.state, point.state.T)
    return Trimmed.of(state, tuple(point.states.T), tuple(point.inputs.T), readings)


@dataclass(frozen=True)
class Trimmer:
    """For some runs, as they are `drawn` and as a controller knows them: the `nominal` ones."""

    drawn: Any
    nominal: Any
    told: Known | None
    functions: Any  # The programs of the user's, as far as they are known.
    checks: Checks

    def _solve(self, scenario: Any, path: Path, key: str, linear: bool) -> _Found:
        """What all runs share is solved for once."""
        quiet = Checks(self.checks.name, self.checks.runs)
        model, start, known = vehicle_alone(
            scenario, Binder(self.functions, True, quiet), self.told
        )
        whole = model, start, known.hover_speeds, path
        arrays = (x.rows[1:] if isinstance(x, Table) else x for x in leaves(whole))
        differ = any(isinstance(x, np.ndarray) and x.size for x in arrays)
        runs, parts = self.checks.runs if differ else range(1), []
        for first in range(0, len(runs), _AT_A_TIME):
            some = slice(first, first + _AT_A_TIME)
            model, start, speeds, own = some_runs(whole, some)
            options = Options(len(runs[some]) if differ else None, 0, 1)
            plant = Plant(model, start, speeds, Checks(quiet.name, runs[some]), options)
            problem, failed, cause, remedy = solved(plant, request_for(plant, own))
            message = f"there is no such steady flight{{run}}. {cause}\n{remedy}"
            plant.refuse(key, failed & (linear or not differ), message)
            point, _, outputs, _ = problem.described()
            response = response_at(plant, point, "control") if linear else None
            parts.append((_trimmed(plant, point, outputs), response, failed, message))
        numbers = map(np.concatenate, zip(*(leaves(part[:3]) for part in parts), strict=True))
        found = rebuild(parts[0][:3], numbers if differ else (each.item() for each in numbers))
        return _Found(*found, next((part[3] for part in parts if part[2].any()), ""))

    def _start(self) -> _Found:
        """A run with no trim starts as near to one as it can, since a study counts such runs."""
        found = self._solve(self.drawn, Path.of(self.drawn.initial.trim), KEY, False)
        if count := np.count_nonzero(found.failed):
            self._solve(self.nominal, Path.of(self.nominal.initial.trim), KEY, False)
            message = found.message.replace("\n", " ")
            message += f" Those runs start out of trim: {count:,} of {len(self.checks.runs):,}."
            self.checks.doubt(KEY, found.failed, message)
        return found

    def _cruise(self, scenario: Any) -> _Found:
        control, trim = scenario.control, scenario.initial.trim
        if _cruises_as_it_starts(scenario):
            return self._solve(scenario, Path.of(trim), KEY, True)
        path = Path(control.cruise_speed(), speed="start")
        if path.airspeed is None and trim:
            path = replace(
                path,
                airspeed=trim.airspeed,
                mach=trim.mach,
                equivalent_airspeed=trim.equivalent_airspeed,
            )
        if trim and trim.has_speed:
            path = replace(path, heading=trim.heading)
        return self._solve(scenario, path, _CRUISE, True)

    def steady(self) -> Steady:
        scenario, control = self.drawn, self.drawn.control
        start = self._start().trimmed if scenario.initial.trim else None
        if not control.NEEDS_CRUISE:
            return Steady(start)
        found = self._cruise(scenario if control.knows_draws else self.nominal)
        return Steady(
            start, start if _cruises_as_it_starts(scenario) else found.trimmed, found.response
        )

    def slopes(
        self, shift: Callable[[float], tuple[Any, Any, Known | None]], step: float
    ) -> Steady:
        """By central differences. `shift` gives the first three fields, so far along a variable."""
        quiet = Checks(self.checks.name, self.checks.runs)
        ahead, behind = (Trimmer(*shift(x), self.functions, quiet).steady() for x in (step, -step))
        pairs = zip(leaves(ahead), leaves(behind), strict=True)
        return rebuild(ahead, [(a - b) / (2.0 * step) for a, b in pairs])


def _cruises_as_it_starts(scenario: Any) -> bool:
    """Each run's autopilot then works about the run's own trim."""
    trim, is_free = scenario.initial.trim, scenario.control.design_airspeed is None
    return bool(trim and trim.is_straight_and_level and is_free and not scenario.vehicle.has_mixer)
