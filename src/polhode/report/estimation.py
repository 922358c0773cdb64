"""The section for how far a simulated estimator was from the truth, and whether it knew that."""

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs import legend
from polhode.logs.spread import Spread
from polhode.logs.timing import usual_step
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import AXIS_COLOURS, FAINT, level, over_time, shade
from polhode.report.runs import of_featured, plot_of_runs
from polhode.report.signals import legend_of, signal_of, table_of

_PARTS = {"position": ("m", 1.0), "velocity": ("m/s", 1.0), "attitude": ("deg", 180.0 / np.pi)}
_AXES, _FREEDOM = ("east", "north", "up"), 9


def estimation(log: Trajectory) -> Section | None:
    plots = [plot for part in _PARTS if (plot := _error(log, part))]
    text = "The estimate less the truth, in world axes."
    if (nees := table_of(log, legend.NEES)) is not None:
        plots.append(_nees(log, nees))
        text += (
            " Dotted lines are at three of the filter's sigmas. If those are right, the normalised "
            f"estimation error squared (NEES) has a mean of {_FREEDOM}, and is mostly in its band."
        )
    if len(outages := _outages(log)):
        for plot in plots:
            shade(plot.figure, outages, "no fixes")
    for which in legend.BIASES:
        if (signal := signal_of(log, which)) and (bias := table_of(log, which, 3)) is not None:
            plots.append(
                plot_of_runs(log, f"Estimated {which[1].lower()}", bias, "xyz", signal.unit)
            )
    facts = {
        legend.with_unit(name, unit): str(Spread.of(column[..., -1]))
        for name, unit in legend_of(log).score_units.items()
        if (column := log._numeric(name)) is not None
    }
    return Section("Estimation", text, facts, plots) if plots else None


def _outages(log: Trajectory) -> Array:
    """The spans in which the featured run had no fix."""
    if log.fixes is None or len(log.fixes) < 2:
        return np.empty((0, 2))
    has_fix = np.isfinite(of_featured(log, log.fixes.position)[:, 0])
    edges = np.r_[log.time[0], log.fixes.time[has_fix], log.time[-1]]
    is_long = np.diff(edges) > 3.5 * usual_step(log.fixes.time)
    return np.column_stack([edges[:-1][is_long], edges[1:][is_long]])


def _sound(log: Trajectory, table: Array) -> Array:
    """With an axis of runs, and without those of an ensemble that diverged."""
    return table[None] if log.runs is None else np.delete(table, [*log.diverged], axis=0)


def _error(log: Trajectory, part: str) -> Plot | None:
    (unit, scale), which = _PARTS[part], legend.error_of(part)
    if (errors := table_of(log, which, 3)) is None:
        return None
    plot = plot_of_runs(log, which[1], errors * scale, _AXES, unit)
    if (sigmas := table_of(log, legend.sigma_of(part), 3)) is not None:
        bounds = of_featured(log, sigmas) * (3.0 * scale)
        for side in (bounds, -bounds):
            dotted = over_time(log.time, side, _AXES, unit).data
            for trace, colour in zip(dotted, AXIS_COLOURS, strict=True):
                line = {"color": colour, "dash": "dot", "width": 1.1}
                plot.figure.add_trace(trace.update(line=line, showlegend=False, hoverinfo="skip"))
        # A touch-down can widen the sigmas tenfold, which would flatten all the flight before it.
        top = np.fmax(
            np.nanquantile(bounds.max(axis=1), 0.8),
            np.nanmax(np.abs(_sound(log, errors)), initial=0.0) * scale,
        )
        plot.figure.update_yaxes(range=[-1.2 * top, 1.2 * top])
    return plot


def _nees(log: Trajectory, nees: Array) -> Plot:
    """The mean of n runs' is χ² with 9 n degrees of freedom, over n."""
    from scipy.special import chdtri

    by_run = _sound(log, nees)
    count = max(len(by_run), 1)
    name = f"mean of {count:,} runs" if count > 1 else "NEES"
    figure = over_time(log.time, by_run.sum(axis=0) / count, [name], "")
    for chance in (0.975, 0.025):
        level(figure, log.time, chdtri(_FREEDOM * count, chance) / count, "95% band", FAINT)
    figure.data[-1].showlegend = False
    return Plot("NEES", figure)
