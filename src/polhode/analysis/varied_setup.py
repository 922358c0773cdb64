"""Sets up runs with the tangents of their model and start, in some of a scenario's numbers."""

import math
from typing import Any, cast

import numpy as np

from polhode.algebra.elementary import atan2
from polhode.engine.model import Flight, Model
from polhode.errors import InputError
from polhode.jit import Table, leaves, rebuild
from polhode.jit.tangent_scan import Direction
from polhode.jit.tangents import differentiated
from polhode.jit.tracing import Symbol
from polhode.jit.unfilled import Unfilled
from polhode.jit.values import named
from polhode.scenario.by_run import by_run
from polhode.scenario.checks import Checks
from polhode.scenario.known import Known
from polhode.scenario.nominal import Nominal, known_of
from polhode.scenario.prepare import Occasion, prepare
from polhode.scenario.sensing import STATED
from polhode.scenario.steady import Steady
from polhode.scenario.tables.mission import planned, start_yaw
from polhode.scenario.tables.onboard_filter import NavigationFilter
from polhode.scenario.variables import Variable, Variables, drawn_at, shifted, value_of
from polhode.simulation.setup import Setup, Unflown

_TINY = 2.0**-200  # A complex step.
_DIFFERENCE = 1e-5  # Of a number. Rounding and curvature then each cost some 1e-10 of a slope.
_MOVES_NO_TRIM = (  # Which only saves time.
    "control.gains", "control.position", "control.attitude", "control.parameters", "mission",
    "estimator", "metrics", "imu", "magnetometer", "fixes", "barometer",
)  # fmt: skip
_MISSION = "model.pilot.mission"


class VariedSetup(Setup):
    """Each variable has an offset of zero that `prepare` is differentiated in.

    So all that follows from the number moves with it, and a term that a zero leaves out is there.
    """

    def __init__(
        self, variables: Variables, seed: int | None, runs: range, *, peaks: bool = False
    ) -> None:
        self.variables, self._tangents = variables, dict[tuple[str, int], Any]()
        _require_fixed_spreads(variables)
        super().__init__(Nominal(variables.source), seed, runs, peaks=peaks)

    def _prepared(self, occasion: Occasion) -> tuple[Model, Flight, Known]:
        each, checks, is_told = self.variables.each, self.checks, self._is_told_nominal
        drawn, nominal = self.scenario, self.nominal.of_runs(self.runs)
        weights = [x.weights(drawn_at(drawn, x.path)) for x in each]
        places: list[tuple[str, int]] = []

        steady = self._steady_with_slopes(weights)

        def kernel(drawn: Any, nominal: Any, weights: Any, zeros: Any, steady: Any) -> Any:
            own, told = (
                shifted(tree, each, (zero * w[at] for zero, w in zip(zeros, weights, strict=True)))
                for at, tree in enumerate((drawn, nominal))
            )
            known = known_of(checks, told.vehicle, told.world, told.step) if is_told else None
            built = prepare(
                occasion, own.model_copy(update={"mission": ()}), known, _moved(steady, zeros)
            )
            found = {"model": built[0], "start": built[1]}
            if occasion.has_mission:
                q = (own if self._knows_start else told).initial.level_attitude(_quiet(checks))
                found["yaw"] = 2.0 * atan2(q.z, q.w)
            tangents = _tangents(found, zeros)
            places.extend(tangents)
            return built, tuple(tangents.values())

        zeros = tuple(np.zeros(1) for _ in each)
        found = by_run(kernel, checks, drawn, nominal, tuple(weights), zeros, steady)
        built, tangents = rebuild(found, map(_shared, leaves(found)))
        self._tangents = dict(zip(places, tangents, strict=True))
        for direction in range(len(each)) if occasion.has_mission else ():
            self._differentiate_mission(direction, (drawn, nominal), weights[direction])
        return cast(tuple[Model, Flight, Known], built)

    def _steady_with_slopes(self, weights: Any) -> tuple[Steady, tuple[Steady | None, ...]]:
        """A trim is searched for outside `prepare`, so its slopes are by central differences."""
        if not self.scenario.needs_trim:
            return Steady(), (None,) * len(weights)
        here = (trimmer := self._trimmer()).steady()

        def slopes(variable: Variable, weight: Any) -> Steady | None:
            if variable.key.startswith(_MOVES_NO_TRIM):
                return None

            def shift(by: float) -> Any:
                pairs = zip((trimmer.drawn, trimmer.nominal), weight, strict=True)
                own, told = (shifted(tree, [variable], [by * each]) for tree, each in pairs)
                return own, told, trimmer.told

            return trimmer.slopes(
                here, shift, _DIFFERENCE * (abs(value_of(variable) or 0.0) or 1.0)
            )

        return here, tuple(map(slopes, self.variables.each, weights))

    @property
    def _knows_start(self) -> bool:
        return bool(self.scenario.control.knows_draws)

    def _differentiate_mission(self, direction: int, trees: Any, weights: Any) -> None:
        """NumPy plans it, so it takes a complex step."""
        variable, checks = self.variables.each[direction], _quiet(self.checks)
        if variable.path[0] not in ("mission", "initial", "ground"):
            return
        pairs = zip(trees, weights, strict=True)
        own, told = (shifted(tree, [variable], [1j * _TINY * weight]) for tree, weight in pairs)
        start, plain = (own, trees[0]) if self._knows_start else (told, trees[1])
        turned = 1j * _TINY * self._tangents.get(("yaw", direction), 0.0)
        yaw = start_yaw(plain.initial, checks) + turned
        route = planned(own.mission, start.initial, start.ground, checks, yaw)
        checks = self.checks
        message = (
            "it changes how long the mission lasts, and the derivatives are for runs that end at "
            "the same time whatever it is. Give a duration."
        )
        ends = np.abs(route.time.imag) > 1e-9 * _TINY
        checks.doubt(variable.key, self.scenario.duration is None and bool(ends.any()), message)
        table = route.finished(lambda numbers: np.imag(numbers) / _TINY)
        if table.rows.any():
            self._tangents[_MISSION, direction] = table

    @property
    def moves_mission(self) -> bool:
        return any(name == _MISSION for name, _ in self._tangents)

    def tangents(self, **values: Any) -> list[list[Any]]:
        """By direction, for each number of a `model` like its own or a `start`. None is zero."""
        names = [name for root, each in values.items() for name, _ in named(each, root)]
        directions = range(len(self.variables.each))
        return [[self._tangents.get((name, at)) for name in names] for at in directions]

    def directions(self, model: Model) -> list[Direction]:
        return [*map(Direction, self.tangents(model=model), self.tangents(start=self.start))]


class UnflownVariedSetup(Unflown, VariedSetup):
    pass


def _require_fixed_spreads(variables: Variables) -> None:
    """The built-in filter takes a sigma from such a distribution, and not by way of `prepare`."""
    source = variables.source
    for each in variables.each if isinstance(source.scenario.estimator, NavigationFilter) else ():
        if each.part and each.key.startswith(STATED):
            message = (
                "the estimator's sigmas follow from this distribution, and have no derivative.\n"
                "Try values of it by an override, and compare the results."
            )
            raise InputError(source.about(each.key, message))


def _moved(with_slopes: tuple[Steady, Any], zeros: Any) -> Steady:
    steady, slopes = with_slopes
    numbers = leaves(steady)
    for along, zero in ((x, zero) for x, zero in zip(slopes, zeros, strict=True) if x):
        numbers = [x + zero * slope for x, slope in zip(numbers, leaves(along), strict=True)]
    return rebuild(steady, numbers)


def _quiet(checks: Checks) -> Checks:
    return Checks(checks.name, checks.runs)


def _tangents(values: dict[str, Any], zeros: tuple[Symbol, ...]) -> dict[tuple[str, int], Any]:
    """By the name of the number and the direction, those that are not known to be zero."""
    names = [name for root, each in values.items() for name, _ in named(each, root)]
    flat = dict(zip(names, leaves(tuple(values.values())), strict=True))
    numbers = {
        name: x.numbers if type(x) is Unfilled else [x]
        for name, x in flat.items()
        if issubclass(type(x), Symbol | Unfilled)
    }
    seeds = [(zero, {at: 1.0}) for at, zero in enumerate(zeros)]
    rates = iter(differentiated([x for each in numbers.values() for x in each], seeds, False)[1])
    found: dict[tuple[str, int], Any] = {}
    for name, each in numbers.items():
        own = [next(rates) for _ in each]
        for direction in sorted({direction for x in own for direction in x}):
            slopes = [x.get(direction, 0.0) for x in own]
            is_table = type(flat[name]) is Unfilled
            found[name, direction] = flat[name].holding(slopes) if is_table else slopes[0]
    return found


def _shared(leaf: Any) -> Any:
    """What follows from the offsets alone is the same in all runs."""
    is_one = not isinstance(leaf, Table) and np.ndim(leaf) and math.prod(leaf.shape) == 1
    return leaf.item() if is_one else leaf
