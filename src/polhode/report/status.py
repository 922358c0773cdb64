"""The sections of what an autopilot logged of itself, and the marks of resets and jumps."""

import itertools
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from polhode.errors import counted
from polhode.logs.jumps import jumps
from polhode.logs.log import Log
from polhode.logs.status import LEVELS, Channels, Reset, Stretch
from polhode.logs.trajectory import Trajectory
from polhode.report.page import Plot, Section
from polhode.report.plots import (
    ALARM,
    AXIS,
    INK,
    MARGIN,
    RIVALS,
    as_text,
    figure_of,
    instants,
    over_time,
)

_MOST_MESSAGES, _MOST_LISTED, _MOST_MARKED, _MOST_BATTERIES = 300, 40, 200, 8
_SAME_MOMENT = 0.5  # Seconds within which a jump is taken for a reset that was logged.
_MARKED = {"Position": "position", "Velocity": "velocity"}
_MARKED |= dict.fromkeys(("Euler angles", "Quaternion"), "attitude")
_BATTERY = {"voltage": ("V", 1.0), "current": ("A", 1.0), "remaining": ("%", 100.0)}


def _by_time(rows: Sequence[tuple[float, str]]) -> dict[str, str]:
    """As facts. Those of one hundredth of a second share a line."""
    groups = itertools.groupby(rows, key=lambda row: f"{row[0]:.2f} s")
    return {when: " · ".join(text for _, text in each) for when, each in groups}


def messages(log: Log) -> Section | None:
    if not (log.status and (given := log.status.messages)):
        return None
    runs = [[*each] for _, each in itertools.groupby(given, key=lambda message: message[1:])]
    kept = sorted(sorted(runs, key=lambda run: LEVELS.index(run[0].level))[:_MOST_MESSAGES])
    rows = [
        (
            first.time,
            f"{first.level.capitalize()}: " * (first.level != "info")
            + first.text
            + f" ({len(run):,} times, until {run[-1].time:.2f} s)" * (len(run) > 1),
        )
        for run in kept
        for first in run[:1]
    ]
    counts = {level: sum(each.level == level for each in given) for level in LEVELS[:2]}
    text = f"{counted(len(given), 'message')} from the autopilot, with "
    text += " and ".join(counted(count, level) for level, count in counts.items()) + "."
    text += f" The {_MOST_MESSAGES} most severe are shown." * (len(kept) < len(runs))
    return Section("Messages", text, _by_time(rows), alert=bool(counts["error"]))


def modes(log: Log) -> Section | None:
    if not (log.status and (stretches := (*log.status.modes, *log.status.armed))):
        return None
    names: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        names.setdefault(stretch.name, []).append(stretch)
    traces = [
        go.Bar(
            base=[each.start for each in own],
            x=[each.stop - each.start for each in own],
            y=[as_text(name)] * len(own),
            customdata=[each.stop for each in own],
            hovertemplate="%{base:.2f} to %{customdata:.2f} s<extra></extra>",
            orientation="h",
            marker={"color": colour, "line": {"color": colour, "width": 1}},
        )
        for (name, own), colour in zip(names.items(), itertools.cycle(RIVALS), strict=False)
    ]
    span = min(each.start for each in stretches), max(each.stop for each in stretches)
    figure = figure_of(
        traces,
        70 + 28 * len(names),
        margin=MARGIN | {"t": 8},
        xaxis=AXIS | {"title": "time (s)", "exponentformat": "none", "range": span},
        yaxis=AXIS | {"autorange": "reversed", "type": "category", "ticksuffix": " "},
        barmode="overlay",
        showlegend=False,
    )
    seconds = sum(each.stop - each.start for each in log.status.armed)
    text = f"It was armed for {seconds:,.1f} s." if seconds else "The log shows no arming."
    return Section("Modes", text, plots=[Plot("Flight mode and arming", figure, wide=True)])


def _battery_facts(battery: Channels) -> str:
    time, volts, amperes, left = (battery[key] for key in ("time", *_BATTERY))
    read = volts[np.isfinite(volts)]
    said = [f"from {read[0]:.2f} to {read[-1]:.2f} V, and {read.min():.2f} V at its lowest"]
    if (known := np.isfinite(amperes)).any() and amperes[known].any():
        drawn = np.trapezoid(amperes[known], time[known]) / 3.6
        said.append(f"at most {amperes[known].max():.3g} A, and {drawn:,.0f} mAh in all")
    if len(left := left[np.isfinite(left)]):
        said.append(f"{left[-1]:.0%} left")
    return "; ".join(said)


def batteries(log: Log) -> Section | None:
    if not (log.status and (given := log.status.batteries[:_MOST_BATTERIES])):
        return None
    facts, plots = {}, []
    for number, battery in enumerate(given, 1):
        facts[f"Battery {number}"] = _battery_facts(battery)
        for key, (unit, scale) in _BATTERY.items():
            if np.nan_to_num(battery[key]).any():
                figure = over_time(battery["time"], scale * battery[key][:, None], [key], unit)
                title = key.capitalize() + f" of battery {number}" * (len(given) > 1)
                plots.append(Plot(title, figure))
    return Section("Battery", facts=facts, plots=plots)


def motors(log: Log) -> Section | None:
    if not (log.status and log.status.motors):
        return None
    commands = dict(log.status.motors)
    time, table = commands.pop("time"), np.stack([*commands.values()], axis=1)
    running = table[(table > 0.0).any(axis=1)]
    facts = {
        name.capitalize(): f"{each.mean():.0%} on average while any ran"
        + f", and at its upper limit for {(each >= 1.0).mean():.1%} of that"
        * bool((each >= 1).any())
        for name, each in zip(commands, running.T, strict=True)
    }
    plot = Plot("Commands", over_time(time, 100.0 * table, [*commands], "% of range"), wide=True)
    return Section("Motors", facts=facts, plots=[plot])


def discontinuities(log: Log, sections: Sequence[Section]) -> Section | None:
    """Marks them on the plots of the sections, and lists them. A simulation has none."""
    if not isinstance(log, Trajectory) or log.scenario is not None or log.runs is not None:
        return None
    logged = log.status.resets if log.status else ()
    resets = [each for each in logged if log.time[0] <= each.time <= log.time[-1]]
    found = [jump for jump in jumps(log) if not _is_among(jump, resets[:_MOST_MARKED])]
    for plot in (plot for each in sections for plot in each.plots if plot.title in _MARKED):
        for name, colour, given in (("reset", INK, resets), ("jump", ALARM, found)):
            own = [each for each in given if each.quantity in ("", _MARKED[plot.title])]
            instants(plot.figure, {x.time: x.text for x in own[:_MOST_MARKED]}, name, colour)
    if not (resets or found):
        return None
    rows = [(each.time, each.text) for each in resets]
    rows += [(each.time, f"{each.text} in {each.quantity}") for each in found]
    text = (
        f"{counted(len(resets), 'reset')} that the estimator logged, and "
        f"{counted(len(found), 'other jump')} that the motion around does not explain. "
        "Vertical lines mark them on the plots."
    )
    text += f" The first {_MOST_LISTED} are listed." * (len(rows) > _MOST_LISTED)
    return Section("Resets and jumps", text, _by_time(sorted(rows)[:_MOST_LISTED]))


def _is_among(jump: Reset, resets: Sequence[Reset]) -> bool:
    return any(
        abs(each.time - jump.time) < _SAME_MOMENT and each.quantity in ("", jump.quantity)
        for each in resets
    )
