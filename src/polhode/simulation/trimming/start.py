"""The trim that each run starts in, and the trim and the linear model that an autopilot needs.

Each is solved for on the vehicle alone. `prepare` then builds the flight around the results.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from polhode.engine.linear import COMMAND
from polhode.engine.model import Flight, Model
from polhode.jit import leaves, rebuild
from polhode.scenario.by_run import by_run, varies
from polhode.scenario.checks import Checks
from polhode.scenario.known import Known
from polhode.scenario.prepare import Occasion, prepare
from polhode.scenario.steady import Steady, Trimmed, reading_names
from polhode.scenario.user.binder import Binder
from polhode.simulation.options import Options
from polhode.simulation.trimming.aircraft import solved
from polhode.simulation.trimming.flight_axes import response_at
from polhode.simulation.trimming.plant import Plant, Point, some_runs
from polhode.simulation.trimming.request import KEY, OF_THE_START, Path, airspeed_of, request_for
from polhode.simulation.trimming.solver import Solution

T = TypeVar("T")

_AT_A_TIME = 2048  # Runs, each of which takes some Jacobians.
_CRUISE = "control.design_airspeed"
_WRAPPED = ("roll", "heading", "course")
_OUT_OF_TRIM = " Such runs start out of trim, and have out_of_trim = 1."
_LEFT_OUT = ("estimator", "imu", "magnetometer", "fixes", "barometer", "limits", "ground")


def _alone(scenario: Any) -> Any:
    changes = {"control": scenario.control.only_inputs(), "mission": (), "metrics": {}}
    return scenario.model_copy(update=dict.fromkeys(_LEFT_OUT) | changes)


def vehicle_alone(scenario: Any, binder: Binder, told: Known | None) -> tuple[Model, Flight, Known]:
    """Of a drawn scenario, without its controller, sensors and metrics."""
    kernel = functools.partial(prepare, Occasion(binder, False, None, False, False))
    name = None if scenario.functions else vehicle_alone
    return by_run(kernel, binder.checks, _alone(scenario), told, Steady(), name=name)


def _trimmed(solution: Solution) -> tuple[Trimmed, Point]:
    plant, (point, _, outputs, _) = solution.problem.plant, solution.problem.described()
    readings = tuple(outputs[name] for name in reading_names(plant.airframe is not None))
    state, (command, inputs) = point.state.T, np.split(point.inputs.T, [len(COMMAND)])
    numbers: Any = tuple(point.states.T), tuple(command), tuple(inputs), readings
    numbers += (solution.failed * 1.0,)
    return Trimmed(rebuild(plant.start.motion.state, state), *numbers), point


def _cruise(plant: Plant, path: Path, key: str) -> Any:
    solution = solved(plant, request_for(plant, path))
    plant.refuse(key, solution.failed, solution.refusal)
    trimmed, point = _trimmed(solution)
    return trimmed, response_at(plant, point, "control", dict(path.hold))


def _design_path(scenario: Any) -> tuple[Path, str]:
    """Straight flight at an autopilot's design speed, with the key that gives that."""
    control, trim = scenario.control, scenario.initial.trim
    if not (trim and trim.has_speed):
        return Path(control.cruise_speed(), speed=OF_THE_START), _CRUISE
    speed = control.cruise_speed() if scenario.vehicle.has_mixer else control.design_airspeed
    if speed is not None:
        return Path(speed, heading=trim.heading), _CRUISE
    return Path(trim.airspeed, trim.equivalent_airspeed, trim.mach, trim.heading), KEY


@dataclass(frozen=True)
class Trimmer:
    """For some runs, as they are `drawn` and as a controller knows them: the `nominal` ones."""

    drawn: Any
    nominal: Any
    told: Known | None
    functions: Any  # The programs of the user's, as far as they are known.
    checks: Checks

    def _of_each(self, scenario: Any, path: Path, find: Callable[[Plant, Path], T]) -> T:
        """What `find` gives, with an array for each number, or a float if all runs are alike."""
        quiet = Checks(self.checks.name, self.checks.runs)
        model, start, known = vehicle_alone(
            scenario, Binder(self.functions, True, quiet), self.told
        )
        differ = varies((_alone(scenario), path, self.told))
        runs, parts = self.checks.runs if differ else range(1), []
        for first in range(0, len(runs), _AT_A_TIME):
            some = slice(first, first + _AT_A_TIME)
            *vehicle, own = some_runs((model, start, known.hover_speeds, path), some)
            options = Options(len(runs[some]) if differ else None, 0, 1)
            place: list[Any] = [*vehicle, Checks(quiet.name, runs[some]), options]
            parts.append(find(Plant(*place), own))
        numbers = map(np.concatenate, zip(*map(leaves, parts), strict=True))
        return rebuild(parts[0], numbers if differ else (each.item() for each in numbers))

    def _start(self, scenario: Any) -> Trimmed:
        """Unless the nominal run has no trim, one that has none starts as near to it as it can."""
        doubts: list[str] = []

        def find(plant: Plant, path: Path) -> Trimmed:
            solution = solved(plant, request_for(plant, path))
            if plant.options.runs is None:
                plant.refuse(KEY, solution.failed, solution.refusal)
            elif solution.failed.any():
                message = solution.refusal.replace("\n", " ") + _OUT_OF_TRIM
                doubts.append(plant.checks.worded(KEY, solution.failed, message))
            return _trimmed(solution)[0]

        found = self._of_each(scenario, Path.of(scenario.initial.trim), find)
        if doubts and scenario is not self.nominal and not varies(self.nominal):
            self._start(self.nominal)
        self.checks.doubts += doubts[:1]
        return found

    def steady(self) -> Steady:
        scenario, control = self.drawn, self.drawn.control
        start = self._start(scenario) if scenario.initial.trim else None
        if not control.IS_AUTOPILOT:
            return Steady(start)
        path, key = _design_path(known := scenario if control.knows_draws else self.nominal)
        path = replace(path, hold=tuple(known.control.inputs.items()))
        cruise, response = self._of_each(known, path, functools.partial(_cruise, key=key))
        speed: Any = (
            start.reading("airspeed") if start else self._of_each(scenario, Path(), airspeed_of)
        )
        return Steady(start, cruise, response, speed)

    def slopes(self, here: Steady, shift: Callable[[float], Any], step: float) -> Steady:
        """By central differences. `shift` gives the first three fields, so far along a variable."""
        quiet = Checks(self.checks.name, self.checks.runs)
        ahead, behind = (
            _beside(Trimmer(drawn, nominal, told, self.functions, quiet).steady(), here)
            for drawn, nominal, told in map(shift, (step, -step))
        )
        pairs = zip(leaves(ahead), leaves(behind), strict=True)
        return rebuild(ahead, [(a - b) / (2.0 * step) for a, b in pairs])


def _beside(steady: Steady, other: Steady) -> Steady:
    """With the quaternions' signs and the angles' whole turns of a near neighbour."""

    def aligned(one: Trimmed | None, like: Any) -> Trimmed | None:
        if one is None:
            return None
        q = one.state.attitude
        sign = np.sign(sum(map(operator.mul, q, like.state.attitude)))
        readings = tuple(
            x - math.tau * np.round((x - near) / math.tau) if name in _WRAPPED else x
            for name, x, near in zip(reading_names(True), one.readings, like.readings, strict=False)
        )
        return replace(one, state=replace(one.state, attitude=q * sign), readings=readings)

    start, cruise = aligned(steady.start, other.start), aligned(steady.cruise, other.cruise)
    return replace(steady, start=start, cruise=cruise)
