"""Looks up what a log's legend names, and plots each signal under its section."""

from collections.abc import Iterator

import numpy as np

from polhode.jit.elementwise import Array
from polhode.logs import legend
from polhode.logs.legend import Legend, Signal
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.runs import plot_of_runs

_APART = (legend.SATURATED, legend.WANTED_POSITION, legend.WANTED_YAW, legend.TRACKING_RMS)
_PLACED = (
    legend.COMMANDS,
    legend.METRICS,
    legend.STABILITY,
    legend.AIRFLOW,
    legend.MOTORS,
    legend.AIR,
    legend.FLIGHT_PATH,
    legend.CONTROLS,
    legend.AUTOPILOT,
    legend.TRIM,
    legend.ESTIMATE,
    legend.ESTIMATION_ERRORS,
    legend.ESTIMATION_SCORES,
)
_TEXTS = {
    legend.COMMANDS: "Thrust and torque are as commanded, in body axes.",
    legend.WIND: "The steady wind and its gusts, in world axes.",
    legend.OWN_STATES: "What the scenario's own model and controller keep, in their own units.",
}
_MOST_SECTIONS = 24
# The most plots in a section, and lines in a plot. A user's function may keep a thousand numbers.
_MOST, _MOST_OWN = (32, legend.MOST_ROTORS), (12, 8)


def legend_of(log: Trajectory) -> Legend:
    return log._legend or Legend()


def is_rocket(log: Trajectory) -> bool:
    return any(each.section == legend.STABILITY for each in legend_of(log).signals)


def is_aircraft(log: Trajectory) -> bool:
    return any(each.section == legend.FLIGHT_PATH for each in legend_of(log).signals)


def _present(log: Trajectory, section: str) -> Iterator[Signal]:
    """With only those columns that the log has, and that hold some number."""
    numeric: dict[str, bool] = {}
    for signal in (each for each in legend_of(log).signals if each.section == section):
        for name in set(signal.columns) - numeric.keys():
            column = log._numeric(name)
            numeric[name] = column is not None and bool(np.isfinite(column).any())
        pairs = zip(signal.columns, signal.labels, strict=True)
        if kept := {name: label for name, label in pairs if numeric[name]}:
            yield signal._replace(columns=tuple(kept), labels=tuple(kept.values()))


def signal_of(log: Trajectory, which: tuple[str, str]) -> Signal | None:
    """By its section and title."""
    return next((each for each in _present(log, which[0]) if each.title == which[1]), None)


def table_of(log: Trajectory, which: tuple[str, str], width: int = 1) -> Array | None:
    """A signal's columns side by side. None unless it has this many."""
    signal = signal_of(log, which)
    return _table(log, signal.columns) if signal and len(signal.columns) == width else None


def _table(log: Trajectory, columns: tuple[str, ...]) -> Array:
    table = np.stack([log.extras[name] for name in columns], axis=-1, dtype=np.float64)
    table[np.isinf(table)] = np.nan
    return table


def plotted(log: Trajectory, section: str) -> Section:
    """It may have no plots."""
    signals = [each for each in _present(log, section) if each[:2] not in _APART]
    most_plots, most_lines = _MOST_OWN if section == legend.OWN_STATES else _MOST
    plots, shown = list[Plot](), 0
    for each in signals[:most_plots]:
        table, labels = _table(log, each.columns[:most_lines]), each.labels[:most_lines]
        wide = each[:2] == legend.ROTOR_SPEEDS
        title = each.title.replace("Wanted ", "Reference ")  # Stored legends have the first.
        plots.append(plot_of_runs(log, title, table, labels, each.unit, wide))
        shown += len(labels)
    text = _TEXTS.get(section, "")
    if shown < (count := sum(len(each.columns) for each in signals)):
        text += f" These are {shown} of the log's {count:,} such columns."
    return Section(section, text.strip(), plots=plots)


def other_signals(log: Trajectory) -> list[Section]:
    """All sections but those that have a place of their own, in the legend's order."""
    names = [*dict.fromkeys(each.section for each in legend_of(log).signals)]
    names = [name for name in names if name not in _PLACED]
    sections = [each for name in names[:_MOST_SECTIONS] if (each := plotted(log, name)).plots]
    if more := names[_MOST_SECTIONS:]:
        sections.append(Section("More", f"The log has {len(more):,} more sections of columns."))
    return sections
