"""Tunes a scenario's numbers, such as its gains, for the least of a metric over dispersed runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polhode.analysis import least_margins, wording
from polhode.analysis.descent import descend
from polhode.analysis.search_space import SearchSpace
from polhode.analysis.tuning_problem import TuningProblem
from polhode.errors import InputError, warn
from polhode.jit.threads import Progress
from polhode.result import Result
from polhode.scenario.overrides import Overrides
from polhode.scenario.revision import Revision, text_of
from polhode.scenario.source import ScenarioLike, load
from polhode.simulation.options import Options

_MOST_RUNS = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Tuned(Revision, Result):
    """What `tune` found. The figures are of runs that it did not tune on.

    Attributes:
        values: By the keys that were varied, as floats and lists. They can be `overrides`.
        original: The same, as they were.
        before: The mean of the metric as the scenario was, over the runs that did not diverge.
        after: That with the values.
        runs: How many there were. A scenario with nothing random in it has only the one.
        failed: How many of them crashed, diverged or broke `[limits]`, before and after.
        margins: The least of each kind that was asked for, before and after.
        unmet: The limits and margins that the runs which it tuned on still break.
    """

    original: dict[str, Any]
    before: float
    after: float
    runs: int
    failed: tuple[int, int]
    margins: dict[str, tuple[float, float]]
    unmet: tuple[str, ...]
    _metric: str = "metric"

    def _headline(self) -> str:
        return f"{self._metric} {self.after:.4g}, from {self.before:.4g}"

    def _numbers(self) -> dict[str, str]:
        each, numbers = self.values.items(), wording.numbers
        return {key: f"{numbers(x)}, from {numbers(self.original[key])}" for key, x in each}

    def _figures(self) -> dict[str, str]:
        changes = {self._metric: (self.before, self.after), "failed runs": self.failed}
        changes |= {f"least {kind}": both for kind, both in self.margins.items()}
        return {name: f"{new:.4g}, from {old:.4g}" for name, (old, new) in changes.items()}

    def _facts(self) -> dict[str, str]:
        unmet = {"Not met": ", ".join(self.unmet)} if self.unmet else {}
        return self._numbers() | self._figures() | unmet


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

    Every run must stay within the scenario's `[limits]`. The least tracking error is at gains that
    are barely stable, so ask for `margins` too.

    Args:
        scenario: As for `simulate`, and so are `seed`, `overrides`, `workers` and `progress`.
        vary: Keys of its numbers. Each entry of a list is tuned, and so is each axis of a gain
            that is left to its default.
        minimize: A column of a study, such as "peak_tilt" or one of `[metrics]`.
        runs: How many are tuned on. The next as many are flown to judge the result.
        bounds: (least, greatest) by key. By default a factor of 1,000 for a positive number.
        margins: The least at any input and in any run, of "gain_db", "phase_deg", "delay" and
            "disc". They are taken as `ph.margins` takes them by default. Unless "disc" is given, a
            controller keeps a disc margin of 0.2, or nearly what it had if that is less, and one
            that is unstable is made stable.
    """
    source = load(scenario, overrides)
    options, text = Options.of(runs, seed, workers), text_of(scenario)
    if options.bodies > _MOST_RUNS:
        raise InputError(f"runs is over {_MOST_RUNS:,}, the limit. A few hundred are enough.")
    space = SearchSpace(source, vary, bounds)
    for each in (each for each in space.variables.each if each.is_dispersed):
        message = "it is dispersed.\nVary its mean, min or max, as KEY.mean, or give it one value."
        raise InputError(source.about(each.key, message))
    problem = TuningProblem(space, minimize, least_margins.checked(margins or {}), options)
    groups = [space.variables.under(key) for key in space.variables.given]
    best = descend(problem, space.starts(), space.limits, groups, progress or (lambda _: None))
    for digits in (4, 6, 17):  # As few as keep the constraints.
        written = problem.trial(space.coordinates(numbers := space.rounded(best.x, digits)))
        if written.rank[:2] <= best.rank[:2] or best.rank[1]:
            break
    found = space.source(numbers)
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
        minimize,
    )
