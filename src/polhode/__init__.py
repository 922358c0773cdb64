"""Rigid-body motion: describe it, propagate it, and simulate it by the million.

Quaternions are Hamilton's, stored w, x, y, z, and take body vectors to an east-north-up world.
Units are SI and radians. docs/conventions.md has the rest.
"""

import importlib
from typing import TYPE_CHECKING, Any

from polhode.errors import DivergenceWarning, InputError, InputWarning

if TYPE_CHECKING:
    from polhode import attitude, conventions, inertial, math, pointing
    from polhode.algebra.quaternion import Quat
    from polhode.algebra.state import State
    from polhode.algebra.vector import Vec3
    from polhode.analysis.fit import fit
    from polhode.analysis.gains import gains
    from polhode.analysis.linearize import linearize
    from polhode.analysis.margins import margins
    from polhode.analysis.sensitivity import sensitivity
    from polhode.analysis.trim import trim
    from polhode.analysis.tune import tune
    from polhode.comparison.comparing import compare
    from polhode.export.function import export_c
    from polhode.export.groups import export_groups
    from polhode.export.scenario import export_scenario
    from polhode.formats.daveml.model import read_daveml
    from polhode.formats.reader import read_imu, read_trajectory
    from polhode.formats.writers import write
    from polhode.groups.direct_product import DirectProduct
    from polhode.groups.planar import SE2, SO2
    from polhode.groups.rn import Rn
    from polhode.groups.se3 import SE3
    from polhode.groups.se23 import SE23
    from polhode.groups.sim3 import Sim3
    from polhode.groups.so3 import SO3
    from polhode.groups.spline import Spline
    from polhode.logs.imu import ImuLog
    from polhode.logs.trajectory import Trajectory
    from polhode.passes.point import point
    from polhode.simulation.simulate import simulate
    from polhode.simulation.stepwise import Simulation
    from polhode.studies.driver import study
    from polhode.studies.result import Study, read_study

__version__ = "0.1.0"

__all__ = [
    "SE2",
    "SE3",
    "SE23",
    "SO2",
    "SO3",
    "DirectProduct",
    "DivergenceWarning",
    "ImuLog",
    "InputError",
    "InputWarning",
    "Quat",
    "Rn",
    "Sim3",
    "Simulation",
    "Spline",
    "State",
    "Study",
    "Trajectory",
    "Vec3",
    "attitude",
    "compare",
    "conventions",
    "export_c",
    "export_groups",
    "export_scenario",
    "fit",
    "gains",
    "inertial",
    "linearize",
    "margins",
    "math",
    "point",
    "pointing",
    "read_daveml",
    "read_imu",
    "read_study",
    "read_trajectory",
    "sensitivity",
    "simulate",
    "study",
    "trim",
    "tune",
    "write",
]

# Each name is imported when it is first used, so that a program pays only for what it needs.
_SUBPACKAGES = ("attitude", "conventions", "inertial", "math", "pointing")
_HOMES = {
    "Study": "studies.result",
    "read_study": "studies.result",
    "study": "studies.driver",
    "Quat": "algebra.quaternion",
    "State": "algebra.state",
    "Vec3": "algebra.vector",
    "DirectProduct": "groups.direct_product",
    "Rn": "groups.rn",
    "SE2": "groups.planar",
    "SE3": "groups.se3",
    "SE23": "groups.se23",
    "Sim3": "groups.sim3",
    "SO2": "groups.planar",
    "SO3": "groups.so3",
    "Spline": "groups.spline",
    "Simulation": "simulation.stepwise",
    "Trajectory": "logs.trajectory",
    "ImuLog": "logs.imu",
    "read_daveml": "formats.daveml.model",
    "read_imu": "formats.reader",
    "read_trajectory": "formats.reader",
    "compare": "comparison.comparing",
    "export_c": "export.function",
    "export_groups": "export.groups",
    "export_scenario": "export.scenario",
    "point": "passes.point",
    "simulate": "simulation.simulate",
    "write": "formats.writers",
    **{
        name: f"analysis.{name}"
        for name in ("fit", "gains", "linearize", "margins", "sensitivity", "trim", "tune")
    },
}


def _import(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"polhode.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'polhode' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"polhode.{_HOMES[name]}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.
    __getattr__ = _import


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
