"""The sections for what a scenario may add: gusts, and the states of users' own code."""

import re

from polhode.logs.trajectory import Trajectory
from polhode.report.extras import axes_of, is_numeric, table_of
from polhode.report.page import Section
from polhode.report.runs import plot_of_runs

_MOST_STATES, _MOST_ENTRIES = 12, 8
_STATE = re.compile(r"(model|control)_(.+?)(?:_([xyz]|[0-9]+))?", re.DOTALL)


def wind(log: Trajectory) -> Section | None:
    columns = axes_of(log, "wind_")
    if (table := table_of(log, *columns.values())) is None:
        return None
    plot = plot_of_runs(log, "Wind velocity", table, list(columns), "m/s")
    return Section("Wind", "The steady wind and its gusts, in world axes.", plots=[plot])


def own_states(log: Trajectory) -> Section | None:
    states: dict[str, dict[str, str]] = {}
    for column in log.extras:
        if (match := _STATE.fullmatch(column)) and is_numeric(log, column):
            owner, name, entry = match.groups()
            states.setdefault(f"{owner}: {name}", {})[entry or name] = column
    plots, shown = [], 0
    for title, columns in list(states.items())[:_MOST_STATES]:
        names = list(columns)[:_MOST_ENTRIES]
        if (table := table_of(log, *map(columns.__getitem__, names))) is not None:
            plots.append(plot_of_runs(log, title, table, names, ""))
            shown += len(names)
    text = "What the scenario's own model and controller keep, in their own units."
    if shown < (count := sum(map(len, states.values()))):
        text += f" These are {shown} of the log's {count:,} such columns."
    return Section("Own states", text, plots=plots) if plots else None
