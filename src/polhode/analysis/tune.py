"""Tunes a scenario's numbers, such as its gains, for the least of a metric over dispersed runs."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.analysis import least_margins
from polhode.analysis.closed_loop import require_controller
from polhode.analysis.descent import Trial, descend
from polhode.analysis.ends import Slopes, checked_columns, flown
from polhode.analysis.plant import Plant
from polhode.analysis.search_space import SearchSpace
from polhode.analysis.sensitivity import UNREACHED
from polhode.analysis.varied_setup import VariedSetup
from polhode.errors import InputError, warn
from polhode.jit.elementwise import Array
from polhode.jit.threads import Progress
from polhode.jit.values import Structure
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.revision import Revision, text_of
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.simulation.options import Options
from polhode.simulation.outputs import bounds_of
from polhode.simulation.setup import Setup

_DIFFERENCE = 1e-4  # For the margins, in the coordinates of the search.
_HOPELESS = -10.0  # What is spare of a constraint that cannot be worked out.
_MOST_RUNS = 1 << 16


@dataclass(frozen=True, eq=False)
class Tuned(Revision):
    """What `tune` found. The figures are of runs that it did not tune on.

    Attributes:
        values: By the keys that were varied, as floats and lists. They can be `overrides`.
        start: The same, as they were.
        before: The mean of the metric as the scenario was, over the runs that did not diverge.
        after: That with the values.
        runs: How many there were. A scenario with nothing random in it has only the one.
        failed: How many of them crashed, diverged or broke `[limits]`, before and after.
        margins: The least of each kind that was asked for, before and after.
        unmet: The limits and margins that the runs which it tuned on still break.
    """

    start: dict[str, Any]
    before: float
    after: float
    runs: int
    failed: tuple[int, int]
    margins: dict[str, tuple[float, float]]
    unmet: tuple[str, ...]


def tune(
    scenario: ScenarioLike,
    vary: Sequence[str] | Mapping[str, Any],
    minimize: str = "tracking_rmse",
    runs: int = 64,
    seed: int = 0,
    *,
    bounds: Mapping[str, Any] | None = None,
    margins: Mapping[str, float] | None = None,
    overrides: Overrides | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Tuned:
    """Minimise the mean of a metric over dispersed runs, by its exact gradient.

    Every run must stay within the scenario's `[limits]`. Without limits or margins, the least
    tracking error is at gains that are only just stable, so ask for some.

    Args:
        scenario: As for `simulate`, and so are `seed`, `overrides`, `workers` and `progress`.
        vary: Keys of its numbers. Each entry of a list is tuned, and so is each axis of a gain
            that is left to its default.
        minimize: A column of a study, such as "peak_tilt" or one of `[metrics]`.
        runs: How many are tuned on. The next as many are flown to judge the result.
        bounds: (least, greatest) by key. By default a factor of 1,000 for a positive number.
        margins: The least at any input and in any run, of "gain_db", "phase_deg", "delay" and
            "disc". They are taken as `ph.margins` takes them by default.
    """
    source = load(scenario, overrides)
    options, text = Options.of(runs, seed, workers), text_of(scenario)
    if options.bodies > _MOST_RUNS:
        raise InputError(f"runs is over {_MOST_RUNS:,}, the limit. A few hundred are enough.")
    space = SearchSpace(source, vary, bounds)
    for each in (each for each in space.variables.each if each.is_dispersed):
        message = "it is dispersed.\nVary its mean, min or max, as KEY.mean, or give it one value."
        raise InputError(source.about(each.key, message))
    problem = _Tuning(space, minimize, least_margins.checked(margins or {}), options)
    groups = [space.variables.under(key) for key in space.variables.given]
    best = descend(problem, space.starts(), space.limits, groups, progress or (lambda _: None))
    found = space.source(numbers := space.rounded(best.x, 4))
    before, after = problem.judged(source), problem.judged(found, warns=True)
    if unmet := problem.unmet(best):
        message = f"no values were found that meet {', '.join(unmet)}. These come nearest."
        warn(source.about("tune", f"{message} Ask for less, or vary more."))
    return Tuned(
        space.variables.as_written(numbers),
        found,
        text,
        space.variables.as_written(space.start),
        before[0],
        after[0],
        len(problem.runs),
        (before[1], after[1]),
        {kind: (before[2][kind], after[2][kind]) for kind in after[2]},
        unmet,
    )


class _Tuning:
    """Its constraints are each end of each limit in the worst run, and some runs' margins."""

    def __init__(
        self, space: SearchSpace, minimize: Any, margins: dict[str, float], options: Options
    ) -> None:
        self._space, self._margins, self._options = space, margins, options
        nominal = Nominal(space.variables.source)
        is_random = nominal.varies or (nominal.scenario.wind and nominal.scenario.wind.gusts)
        self.runs = range(options.bodies if is_random else 1)
        first = self._setup(space.variables.source)
        if not isinstance(minimize, str):
            raise InputError('minimize is the name of one column of a study, such as "peak_tilt".')
        limits = bounds_of(nominal.source, first.model, first.outputs)
        self._names = (*checked_columns(first, minimize, "minimize"), *limits)
        self._ends = [
            (column, end, sign / (abs(end) or 1.0))
            for column, both in enumerate(limits.values(), 1)
            for end, sign in zip(both, (1.0, -1.0), strict=True)
            if np.isfinite(end)
        ]
        self._inputs: tuple[str, ...] = ()
        if margins:
            require_controller(plant := Plant.flown_in(first, options))
            self._inputs = least_margins.measured(plant.of_runs([0]), margins)[1]
        self._watched: list[int] = []  # The runs whose margins are.
        self._trials: dict[bytes, tuple[Trial, Array]] = {}
        self._slopes = functools.lru_cache(maxsize=2)(self._slopes_at)
        self._require_slopes()
        values = self._values(first)[:, 0]
        sizes = np.abs(values[np.isfinite(values)])
        self._size = sizes.mean() if sizes.any() else 1.0
        self._of_a_loss = 10.0 * max(sizes.max(initial=0.0), self._size)

    def _setup(self, source: ScenarioSource, runs: range | None = None) -> Setup:
        nominal = Nominal(load(source, precision="float64"))
        return Setup(nominal, self._options.seed, runs or self.runs, peaks=True)

    def _varied(self, x: Array) -> Slopes:
        setup = VariedSetup(self._space.varied(x), self._options.seed, self.runs, peaks=True)
        return Slopes(setup, self._names)

    def _require_slopes(self) -> None:
        slopes, about = (
            self._varied(np.zeros(len(self._space.start))),
            self._space.variables.source.about,
        )
        slopes.require_smooth("minimize", self._names[:1])
        if len(unreached := slopes.unreached()) == len(self._space.start):
            raise InputError(about(unreached[0], UNREACHED))
        for key in unreached:
            warn(about(key, UNREACHED))

    def _values(self, setup: Setup) -> Array:
        """NaN for a run that is lost. What it scored until it crashed would flatter it."""
        values, outcome = flown(setup, self._names, self._options.workers)
        return np.where((outcome.crashed | np.isnan(values).any(axis=1))[:, None], np.nan, values)

    def _spare(self, values: Array) -> Array:
        """(runs, ends of limits)."""
        found = [(values[:, column] - end) * weight for column, end, weight in self._ends]
        return np.reshape(found, (-1, len(values))).T

    def _plant(self, x: Array) -> Plant:
        return Plant.flown_in(
            self._setup(self._space.source(self._space.numbers(x))), self._options
        )

    def _spare_margins(self, plant: Plant) -> Array:
        try:
            found, inputs = least_margins.measured(plant, self._margins)
        except InputError:  # It has no steady state.
            inputs = ()
        if inputs != self._inputs:
            return np.full((plant.bodies, len(self._margins) * len(self._inputs)), _HOPELESS)
        return least_margins.spare(found, self._margins)

    def _margins_at(self, points: Array) -> Array:
        """A row for each. They are worked out together where they can be."""
        plants = (self._plant(x).of_runs(self._watched) for x in points)
        alike = itertools.groupby(plants, lambda each: Structure((each.model, each.start)))
        found = [self._spare_margins(Plant.joined(list(each))) for _, each in alike]
        return np.concatenate(found).reshape(len(points), -1)

    def _cost(self, values: Array) -> tuple[float, float]:
        """With its slope in their mean. It is a logarithm until the mean is near zero."""
        mean, floor = np.nan_to_num(values[:, 0], nan=self._of_a_loss).mean(), 1e-3 * self._size
        return float(np.arcsinh(mean / floor)), float(1.0 / np.hypot(mean, floor))

    def trial(self, x: Array) -> Trial:
        if (key := x.tobytes()) not in self._trials:
            count = len(self._margins) * len(self._inputs) * len(self._watched)
            try:
                values = self._values(self._setup(self._space.source(self._space.numbers(x))))
                margins = self._margins_at(x[None])[0] if count else np.zeros(0)
            except InputError:  # These numbers make no scenario.
                values, margins = (
                    np.full((len(self.runs), len(self._names)), np.nan),
                    np.full(count, _HOPELESS),
                )
            limits = np.nan_to_num(np.fmin.reduce(self._spare(values)), nan=_HOPELESS)
            lost = int(np.isnan(values[:, 0]).sum())
            found = Trial(x.copy(), lost, self._cost(values)[0], np.r_[limits, margins])
            self._trials[key] = found, values
        return self._trials[key][0]

    def slopes(self, x: Array) -> Array:
        return self._slopes(x.tobytes()).copy()

    def _slopes_at(self, key: bytes) -> Array:
        trial = self.trial(x := np.frombuffer(key))
        values, rows = self._trials[key][1], np.zeros((1 + len(trial.spare), len(x)))
        if trial.lost == len(self.runs):
            return rows
        slopes = _tamed(self._varied(x)(self._options.workers) * self._space.slopes(x), values)
        rows[0] = slopes[:, 0].mean(axis=0) * self._cost(values)[1]
        for row, (column, _, weight) in enumerate(self._ends):
            rows[1 + row] = slopes[np.nanargmin(self._spare(values)[:, row]), column] * weight
        margins = trial.spare[len(self._ends) :]
        if (margins < 1.0).any():
            steps = np.where(x + _DIFFERENCE < self._space.limits[1], _DIFFERENCE, -_DIFFERENCE)
            rows[1 + len(self._ends) :] = (self._margins_at(x + np.diag(steps)) - margins).T / steps
        return rows

    def review(self, x: Array) -> bool:
        if not self._margins:
            return False
        spare = self._spare_margins(self._plant(x))
        worst = {
            int(spare.min(axis=1).argmin()),
            *spare.argmin(axis=0)[spare.min(axis=0) < 0.0].tolist(),
        }
        if not (new := worst - set(self._watched)) or (self._watched and spare.min() >= 0.0):
            return False
        self._watched += sorted(new, key=lambda run: spare[run].min())[:2]
        self._trials.clear()
        self._slopes.cache_clear()
        return True

    def unmet(self, trial: Trial) -> tuple[str, ...]:
        names = [f"limits.{self._names[column]}" for column, *_ in self._ends]
        names += [f"the margin {kind}" for kind in self._margins for _ in self._inputs] * len(
            self._watched
        )
        broken = [name for name, each in zip(names, trial.spare, strict=True) if each < 0.0]
        return tuple(
            dict.fromkeys(["the need not to crash or diverge"] * bool(trial.lost) + broken)
        )

    def judged(
        self, source: ScenarioSource, warns: bool = False
    ) -> tuple[float, int, dict[str, float]]:
        """On the next runs: the mean of the metric, how many fail, and the least margins."""
        setup = self._setup(source, range(len(self.runs), 2 * len(self.runs)))
        values, outcome = flown(setup, self._names, self._options.workers)
        is_lost = np.isnan(values[:, 0])
        failed = np.count_nonzero(
            is_lost | outcome.crashed | (self._spare(values) < 0.0).any(axis=1)
        )
        if warns:
            setup.warn()
        margins = {}
        if self._margins:
            least = self._least_margins(setup)
            margins = dict(zip(self._margins, least.tolist(), strict=True))
        return (
            float(values[~is_lost, 0].mean()) if not is_lost.all() else np.nan,
            int(failed),
            margins,
        )

    def _least_margins(self, setup: Setup) -> Array:
        try:
            found = least_margins.measured(Plant.flown_in(setup, self._options), self._margins)[0]
        except InputError:
            return np.zeros(len(self._margins))
        least: Array = found.min(axis=(0, 2)).clip(0.0)
        return least


def _tamed(slopes: Array, values: Array) -> Array:
    """A run on the edge of an oscillation has slopes that would drown the others'."""
    with np.errstate(all="ignore"):
        sizes = np.linalg.norm(slopes, axis=2)
        most = 30.0 * (np.abs(values) + np.nanmean(np.abs(values), axis=0))
        tamed = slopes * np.minimum(1.0, most / sizes)[..., None]
    return np.where(np.isfinite(tamed), tamed, 0.0)
