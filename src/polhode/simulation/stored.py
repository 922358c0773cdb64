"""What can be told from a scenario that was stored with a log.

A log may come from anyone, so no file or function that its scenario names is ever opened.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polhode.algebra.vector import ZERO
from polhode.errors import InputError
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.physics.body import Body
from polhode.scenario.checks import Checks
from polhode.scenario.draws import Draws
from polhode.scenario.source import checked
from polhode.scenario.tables.control import Constant

_NAME = "the log's scenario"


def torque_free(stored: Mapping[str, Any], seed: int, run: int) -> tuple[Body, Any] | None:
    """The body of a run and the spin of its world, if no torque can have acted on it."""
    control = stored.get("control") or {}
    if str(stored.get("sampling")).strip().lower() == "sobol":  # A draw then depends on all keys.
        return None
    if any(stored.get(key) not in (None, False) for key in ("model", "ground", "mission")):
        return None
    if "function" in control or str(control.get("type", "constant")).strip().lower() != "constant":
        return None
    harmless = {key: stored[key] for key in ("vehicle", "world", "control") if key in stored}
    harmless["step"] = 1.0
    checks = Checks(_NAME, range(run, run + 1))
    scenario = Draws(seed, checks).of(checked(_NAME, harmless, Path()).scenario)
    assert isinstance(scenario.control, Constant)
    damped = scenario.vehicle.aerodynamics and scenario.vehicle.aerodynamics.damping
    if damped or scenario.vehicle.rotors or any(map(np.any, leaves(scenario.control.torque))):
        return None
    return scenario.vehicle.body(checks), np.hstack(
        leaves(scenario.world.build(checks).spin or ZERO)
    )


def rotor_positions(stored: Any) -> Array | None:
    """Those of the nominal vehicle, if it has any."""
    if not isinstance(stored, Mapping):
        return None
    harmless = {"step": 1.0, "vehicle": stored.get("vehicle")}
    checks = Checks(_NAME, range(1))
    try:
        nominal = Draws(None, checks).of(checked(_NAME, harmless, Path()).scenario)
        rotors = nominal.vehicle.rotors and nominal.vehicle.rotors.positions_in_body()
    except InputError:
        return None
    return (
        np.array([list(each) for each in rotors]) if rotors and any(leaves(tuple(rotors))) else None
    )
