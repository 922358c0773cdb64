"""The gains that a built-in controller flies with."""

from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.jit import leaves
from polhode.scenario.nominal import Nominal
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike, ScenarioSource, load
from polhode.scenario.tables.control import Geometric
from polhode.simulation.setup import Unflown


def gains(
    scenario: ScenarioLike | ScenarioSource, *, overrides: Overrides | None = None
) -> dict[str, Any]:
    """The gains of a built-in controller or autopilot by key, with those left to their defaults.

    They are the nominal vehicle's. The result can be passed as `overrides`.

    >>> np.round(ph.gains("dispersion")["control.position.kp"], 2)
    array([ 8.77,  8.77, 36.  ])
    """
    source = load(scenario, overrides)
    if not (isinstance(control := source.scenario.control, Geometric) or control.IS_AUTOPILOT):
        message = 'only the built-in controllers have gains.\nSet type = "pid" or "geometric".'
        raise InputError(source.about("control", message))
    if source.sweeps:
        raise InputError(source.about("overrides", "a sweep has no one set of gains.\nRemove it."))
    controller: Any = Unflown(Nominal(source), None, range(1)).model.pilot.controller
    if control.IS_AUTOPILOT:
        return {
            f"control.gains.{key}": float(getattr(controller.gains, key))
            for key in vars(control.gains)
        }
    tracker = getattr(controller, "tracker", controller)
    return {
        f"control.{loop}.{key}": np.ravel(leaves(getattr(getattr(tracker, loop), key))).tolist()
        for loop in ("position", "attitude")
        for key in vars(getattr(control, loop))
    }
