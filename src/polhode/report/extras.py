"""Finds a simulation's columns among a log's extras, where anything may go by the same names."""

import re

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.scenario.tables.rotors import MAX_ROTORS


def is_numeric(log: Trajectory, name: str) -> bool:
    column = log.extras.get(name)
    return column is not None and column.dtype.kind in "biuf" and bool(np.isfinite(column).any())


def table_of(log: Trajectory, *names: str) -> Array | None:
    """Columns side by side, with NaN for what is not finite. None unless all hold numbers."""
    if not names or not all(is_numeric(log, name) for name in names):
        return None
    table = np.stack([log.extras[name] for name in names], axis=-1, dtype=np.float64)
    table[np.isinf(table)] = np.nan
    return table


def axes_of(log: Trajectory, prefix: str) -> dict[str, str]:
    """Those of a vector's columns that the log has, by axis."""
    return {axis: prefix + axis for axis in "xyz" if is_numeric(log, prefix + axis)}


def rotors_of(log: Trajectory) -> dict[str, str]:
    """The columns of rotor speeds, by the rotor's number."""
    names = [n for n in log.extras if re.fullmatch(r"rotor_[0-9]{1,3}", n) and is_numeric(log, n)]
    names.sort(key=lambda name: (len(name), name))
    return {name.removeprefix("rotor_"): name for name in names[:MAX_ROTORS]}


def wanted_position(log: Trajectory) -> Array | None:
    return table_of(log, "wanted_px", "wanted_py", "wanted_pz")
