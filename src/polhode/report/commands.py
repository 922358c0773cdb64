"""The section for what the controller asked for, and whether the rotors could give it."""

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs.legend import COMMANDS, SATURATED
from polhode.logs.timing import spans_of
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Section
from polhode.report.plots import shade
from polhode.report.runs import of_featured, rows_flown
from polhode.report.signals import plotted, table_of

_FINEST = 1e-3  # Of the plot's width. Stretches closer than this are shaded as one.


def commands(log: Trajectory) -> Section | None:
    section, facts = plotted(log, COMMANDS), {}
    text, plots = section.text, section.plots
    if (flags := table_of(log, SATURATED)) is not None:
        saturated, flown = flags[..., 0] > 0.0, rows_flown(log)
        time = log.time[flown]
        stretches = _stretches(time, of_featured(log, flags)[flown, 0])
        facts["Saturated"] = _share(time, stretches)
        if log.runs is not None:
            facts["Runs that saturated"] = f"{saturated.any(axis=1).sum():,} of {log.runs:,}"
        if len(stretches):
            text += " In the shaded stretches the rotors were asked for more than they can give."
            for plot in plots:
                shade(plot.figure, _joined(stretches, _FINEST * np.ptp(time)), "saturated")
    return Section(COMMANDS, text, facts, plots) if plots or facts else None


def _stretches(time: Array, flags: Array) -> Array:
    """The start and end of each stretch, (k, 2). A row's flag holds until the next row."""
    return np.asarray(time.take(spans_of(flags > 0.0), mode="clip"))


def _joined(stretches: Array, nearest: float) -> Array:
    apart = stretches[1:, 0] - stretches[:-1, 1] > nearest
    return np.stack([stretches[np.r_[True, apart], 0], stretches[np.r_[apart, True], 1]], axis=1)


def _share(time: Array, stretches: Array) -> str:
    if not (count := len(stretches)):
        return "in none of the rows"
    seconds = np.diff(stretches).sum()
    percent = 100.0 * seconds / (np.ptp(time) or 1.0)
    return (
        f"{percent:.3g}% of the flight: {seconds:.4g} s in {count:,} "
        f"stretch{'es' * (count > 1)}, from {stretches[0, 0]:g} s"
    )
