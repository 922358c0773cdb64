"""From a scenario to its `Plant`."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

from polhode import memory
from polhode.errors import InputError
from polhode.scenario.checks import Checks
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.simulation.options import Options
from polhode.simulation.setup import Setup, Unflown, Untrimmed
from polhode.simulation.trimming.plant import Plant

_BYTES_A_RUN = 20_000  # For a few Jacobians.


def plant_of(
    scenario: ScenarioLike | ScenarioSource,
    runs: Any,
    seed: Any,
    overrides: Overrides | None,
    time: Any = 0.0,
    *,
    controlled: bool = True,
) -> Plant:
    """With no `runs` it is the nominal vehicle.

    Unless it is `controlled`, the scenario's own trim and autopilot are not worked out.
    """
    source = load(scenario, overrides, "float64")
    if holder := source.scenario.vehicle.holder:
        message = "it holds the vehicle still.\nRemove it, and start in flight with [initial]."
        raise InputError(source.about(holder, message))
    options = Options.of(source.runs(runs), seed, None)
    memory.require(options.bodies * _BYTES_A_RUN, f"{options.bodies:,} runs", "Ask for fewer.")
    if not (isinstance(time, Real) and 0.0 <= float(time) < math.inf):
        raise InputError(f"time must be seconds from the start, and not {time!r:.40}.")
    kind = Untrimmed if source.scenario.needs_trim and not controlled else Unflown
    setup = kind(Nominal(source), options.seed if options.runs else None, range(options.bodies))
    setup.warn()
    return flown_in(setup, options, float(time))


def flown_in(setup: Setup, options: Options, time: float = 0.0) -> Plant:
    model, checks = replace(setup.model, estimator=None), Checks(setup.checks.name, setup.runs)
    start = replace(setup.start, steps=round(time / model.step), estimate=None)
    speeds, is_estimated = setup.vehicle.hover_speeds, setup.model.estimator is not None
    return Plant(model, start, speeds, checks, options, is_estimated, setup.scenario.initial.trim)
