"""Builds the integrator that a scenario asks for, or says why it does not suit."""

import math
from typing import Any

import numpy as np

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import Vec3
from polhode.engine.user import UserModel
from polhode.integrators import INTEGRATORS, Dopri5, Splitting
from polhode.integrators.dopri5 import DEFECT
from polhode.integrators.system import Integrator
from polhode.physics.vehicles import Multirotor, Vehicle
from polhode.physics.world import World
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import is_zero
from polhode.scenario.schema import Scenario


def integrator_for(
    scenario: Scenario, vehicle: Vehicle, forces: UserModel | None, world: World, checks: Checks
) -> Integrator:
    method = INTEGRATORS[scenario.integrator]
    if method is Dopri5:
        air, wind = scenario.vehicle.aerodynamics, scenario.wind
        tables = wind and wind.altitudes, air and air.mach
        has_bumps = any(isinstance(keys, tuple) and len(keys) > 2 for keys in tables)
        defect = DEFECT if forces or has_bumps else None
        return Dopri5(scenario.rtol, scenario.atol, scenario.max_step or math.inf, defect)
    if method is not Splitting:
        return method()
    rotors = vehicle.rotors if isinstance(vehicle, Multirotor) else None
    unsuited = {
        "drag (vehicle.drag)": not is_zero(vehicle.body.drag),
        "drag (vehicle.aerodynamics)": scenario.vehicle.aerodynamics,
        "drag (vehicle.rotors.drag)": rotors and rotors.drag,
        "lag (vehicle.rotors.time_constant)": rotors and rotors.time_constant is not None,
        "contact (ground)": scenario.ground,
        "a model with a state of its own": scenario.model and scenario.model.state,
        "a model that depends on velocities": forces
        and scenario.model.feels_motion(forces, vehicle),
    }
    for what, present in unsuited.items():
        message = f'"splitting" takes steps backwards, which do not suit {what}.\nUse "rkmk4".'
        checks.refuse("integrator", bool(present), message)
    inertia = vehicle.body.inertia
    moments, axes = np.linalg.eigh(inertia.as_array())
    rows: Any = np.moveaxis(axes, (-1, -2), (0, 1))
    per_moment = Vec3(*(1.0 / moments).T)
    return Splitting(inertia.tensor, inertia.inverse, Mat3.of(rows), per_moment, world.spin)
