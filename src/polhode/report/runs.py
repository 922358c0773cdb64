"""Which run of an ensemble is drawn in full, and how the others are drawn around it."""

from collections.abc import Sequence

import numpy as np

from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot
from polhode.report.plots import over_time

_MOST_BANDS = 4  # More would hide one another.


def featured(log: Trajectory) -> int:
    return log._featured


def of_featured(log: Trajectory, table: Array) -> Array:
    return table if log.runs is None else table[featured(log)]


def featured_attitude(log: Trajectory) -> SO3:
    return log.attitude if log.runs is None else log.attitude[featured(log)]


def rows_flown(log: Trajectory) -> slice:
    """The featured run's rows, without those that only repeat a crash."""
    return slice(int(log.time.searchsorted(log.crashed.get(featured(log), np.inf))) + 1)


def plot_of_runs(
    log: Trajectory, title: str, table: Array, names: Sequence[str], unit: str, wide: bool = False
) -> Plot:
    """The featured run's columns over time, inside the range of the ensemble's."""
    # A run grows without bound before it diverges, and would flatten all the others.
    kept = [run for run in range(log.runs or 0) if run not in log.diverged]
    ensemble = None
    if kept and len(names) <= _MOST_BANDS:
        ensemble = table[kept] if log.diverged else table
    columns = of_featured(log, table)
    figure = over_time(log.time, columns, names, unit, ensemble=ensemble, least=1e-6)
    return Plot(title, figure, wide)
