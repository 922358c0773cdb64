"""The derivatives of a flight's results with respect to the numbers of its scenario."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from polhode import memory
from polhode.analysis.ends import Slopes, checked_columns, flown
from polhode.analysis.varied_setup import VariedSetup
from polhode.errors import counted, warn
from polhode.jit.elementwise import Array
from polhode.jit.tangents import STEEP
from polhode.jit.threads import Progress
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, load
from polhode.scenario.variables import Variables
from polhode.simulation.endings import runs_in_words, warn_diverged
from polhode.simulation.options import Options
from polhode.simulation.outcome import Outcome
from polhode.simulation.setup import Setup, bytes_a_run

UNREACHED = (
    "the derivative with respect to it is zero. It has no effect on what was asked for, or acts "
    "only through a switch such as the time of a failure. For a switch, compare runs of a sweep."
)


def sensitivity(
    scenario: ScenarioLike,
    of: str | Sequence[str],
    to: str | Sequence[str],
    runs: int | None = None,
    seed: int = 0,
    *,
    overrides: Overrides | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, dict[str, Any]]:
    """The exact derivatives of a flight's results, through its controller, wind and events.

    Args:
        scenario: As for `simulate`, and so are `runs`, `seed`, `overrides` and the rest.
        of: Columns of a study: the last state such as "pz", an event's such as "apogee_time",
            "tracking_rmse", a peak, or any of `[metrics]`.
        to: Keys of the scenario's numbers. A list gives a derivative for each entry.
            A dispersed key stands for what each run drew, and its `.mean`, `.std`, `.min` and
            `.max` are keys too.

    Returns:
        `slopes[column][key]`, in SI units, after an axis of runs if `runs` is given.

    >>> slopes = ph.sensitivity("hover", of=["pz"], to=["vehicle.mass"])
    >>> round(float(slopes["pz"]["vehicle.mass"]), 1)  # −½ g t² / m
    -377.3
    """
    variables = Variables(source := load(scenario, overrides, "float64"), to, "to")
    options = Options.of(source.runs(runs), seed, workers)
    each = bytes_a_run(nominal := Nominal(source), options.bodies) * (2 + 2 * len(variables.each))
    memory.require(
        options.bodies * each, f"The derivatives of {options.bodies:,} runs", "Ask for fewer."
    )
    plain = Setup(nominal, options.seed, range(options.bodies), peaks=True)
    of = [of] if isinstance(of, str) else list(of) if isinstance(of, Iterable) else of
    names = checked_columns(plain, of, "of")
    setup = VariedSetup(variables, options.seed, plain.runs, peaks=True)
    slopes = Slopes(setup, names)
    slopes.require_smooth("of", names)
    values, outcome = flown(plain, names, options.workers)
    for key in slopes.unreached():
        setup.checks.doubt(key, True, UNREACHED)
    found = slopes(options.workers, progress)
    found = _vetted(found, values, names, outcome, setup)
    for doubt in dict.fromkeys([*plain.doubts(), *setup.doubts()]):
        warn(doubt)
    warn_diverged(source, outcome.times(outcome.diverged), outcome.last)
    return {name: variables.by_key(options.shaped(found[:, at])) for at, name in enumerate(of)}


def _vetted(
    slopes: Array, values: Array, names: tuple[str, ...], outcome: Outcome, setup: VariedSetup
) -> Array:
    """NaN where there is no value, and infinite where the slope is. Each is explained."""
    checks, is_missing = setup.checks, np.isnan(values)
    crashes = outcome.times(outcome.crashed)
    message = (
        f"{counted(len(crashes), 'run')} crashed: {runs_in_words(crashes)}. "
        "The derivatives are of the "
        'state at the end of that step. For those at the instant of contact, add an "impact" event.'
    )
    checks.doubt("ground", bool(crashes), message)
    is_steep = ~(np.abs(slopes) < STEEP) & ~is_missing[..., None]
    for at, name in enumerate(names):
        message = (
            "it has no value{run}, as when an event does not occur, so its derivatives are NaN."
        )
        checks.doubt(f"of '{name}'", is_missing[:, at] & ~outcome.diverged, message)
        message = (
            "its derivative with respect to {} is not finite{run}, as for a square root at zero. "
            "Move that a little."
        )
        keys = np.array(setup.variables.keys)[is_steep[:, at].argmax(axis=1)]
        checks.doubt(f"of '{name}'", is_steep[:, at].any(axis=1), message, keys)
    slopes = np.where(np.abs(slopes) >= STEEP, np.copysign(np.inf, slopes), slopes)
    return np.where(is_missing[..., None], np.nan, slopes)
