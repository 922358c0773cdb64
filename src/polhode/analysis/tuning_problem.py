"""The cost and the constraints of tuning, with their slopes."""

import contextlib
import functools
import itertools
from typing import Any

import numpy as np

from polhode.analysis import least_margins
from polhode.analysis.closed_loop import WITHOUT_ESTIMATOR, require_controller
from polhode.analysis.descent import Trial
from polhode.analysis.ends import Slopes, checked_columns, flown
from polhode.analysis.plants import flown_in
from polhode.analysis.search_space import SearchSpace
from polhode.analysis.sensitivity import UNREACHED
from polhode.analysis.varied_setup import VariedSetup
from polhode.errors import InputError, warn
from polhode.jit.elementwise import Array
from polhode.jit.values import Structure
from polhode.scenario.nominal import Nominal
from polhode.scenario.source import ScenarioSource, load
from polhode.simulation.options import Options
from polhode.simulation.outputs import bounds_of
from polhode.simulation.setup import Setup
from polhode.simulation.trimming.plant import Plant

_DIFFERENCE = 1e-4  # For the margins, in the coordinates of the search.
_HOPELESS = -10.0  # What is spare of a constraint that cannot be worked out.
_USUAL_DISC, _BARE_DISC = 0.2, 0.05  # The second is sought from a start that is unstable.
_SAMPLED = 16  # Runs in which that is looked at, unless margins were asked for.


class TuningProblem:
    """Its constraints are each end of each limit in the worst run, and some runs' margins."""

    def __init__(
        self, space: SearchSpace, minimize: Any, margins: dict[str, float], options: Options
    ) -> None:
        self._space, self._options = space, options
        nominal = Nominal(space.variables.source)
        self.runs = range(1)
        is_random = nominal.varies or (nominal.scenario.wind and nominal.scenario.wind.gusts)
        if is_random or self._setup(space.variables.source).model.reading_names:
            self.runs = range(options.bodies)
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
        self._asked, self._inputs = [kind for kind in margins if margins[kind]], tuple[str, ...]()
        self._reviewed = self.runs if self._asked else self.runs[:_SAMPLED]
        if self._asked:
            require_controller(plant := flown_in(first, options))
            self._inputs = least_margins.measured(plant.of_runs([0]), {"disc": 1.0})[1]
        wanted = margins if "disc" in margins else margins | {"disc": self._usual_disc(first)}
        self._margins = {kind: least for kind, least in wanted.items() if least}
        if self._margins and first.model.estimator:
            warn(nominal.source.about("estimator", WITHOUT_ESTIMATOR))
        self._watched: list[int] = []  # The runs whose margins are constraints.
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

    def _usual_disc(self, first: Setup) -> float:
        """A short flight does not show that a loop is unstable. Zero if there is none to keep."""
        if not any(each.path[0] == "control" for each in self._space.variables.each):
            return 0.0
        best = -np.inf
        for x in self._space.starts() if first.model.pilot.controller else ():
            with contextlib.suppress(InputError):  # It has no steady state.
                plant = self._plant(x).of_runs(self._reviewed)
                found, self._inputs = least_margins.measured(plant, {"disc": 1.0})
                best = max(best, found.min())
        return 0.0 if np.isinf(best) else min(_USUAL_DISC, 0.9 * best if best > 0.0 else _BARE_DISC)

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
        return flown_in(self._setup(self._space.source(self._space.numbers(x))), self._options)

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
        spare = self._spare_margins(self._plant(x).of_runs(self._reviewed))
        worst = {
            int(spare.min(axis=1).argmin()),
            *spare.argmin(axis=0)[spare.min(axis=0) < 0.0].tolist(),
        }
        if not (new := worst - set(self._watched)) or (
            spare.min() >= 0.0 and (self._watched or not self._asked)
        ):
            return False
        self._watched += sorted(new, key=lambda run: spare[run].min())[:2]
        self._trials.clear()
        self._slopes.cache_clear()
        return True

    def unmet(self, trial: Trial) -> tuple[str, ...]:
        names = [f"limits.{self._names[column]}" for column, *_ in self._ends]
        names += [
            f"the margin {kind}" if kind in self._asked else "a stable loop"
            for kind in self._margins
            for _ in self._inputs
        ] * len(self._watched)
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
        if self._asked:
            least = dict(zip(self._margins, self._least_margins(setup).tolist(), strict=True))
            margins = {kind: least[kind] for kind in self._asked}
        return (
            float(values[~is_lost, 0].mean()) if not is_lost.all() else np.nan,
            int(failed),
            margins,
        )

    def _least_margins(self, setup: Setup) -> Array:
        try:
            found = least_margins.measured(flown_in(setup, self._options), self._margins)[0]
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
