"""Plots of many runs at once."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from polhode.jit.elementwise import Array
from polhode.report.plots import ALARM, AXIS, AXIS_COLOURS, INK, as_text, figure_of

_KINDS = (("succeeded", AXIS_COLOURS[2]), ("failed", ALARM))


def histogram(values: Array, failed: Any, unit: str) -> go.Figure:
    known = np.abs(values) < 1e150
    low, high = values[known].min(initial=1e150), values[known].max(initial=-1e150)
    edges = np.linspace(low, max(high, low + 1e-9 * abs(low) + 1e-300), 61)
    traces = [
        go.Bar(
            x=0.5 * (edges[1:] + edges[:-1]),
            y=np.histogram(values[known & rows], edges)[0],
            name=name,
            marker_color=colour,
            opacity=0.7,
        )
        for (name, colour), rows in zip(_KINDS, (~failed, failed), strict=True)
        if rows.any()
    ]
    axes = {
        "xaxis": AXIS | {"title": as_text(unit)},
        "yaxis": AXIS | {"title": "runs", "type": "log", "dtick": 1},
    }
    return figure_of(traces, 260, barmode="overlay", bargap=0.05, **axes)


def ellipse(points: Array, failed: Any, rim: Array) -> go.Figure:
    traces = [
        go.Scatter(
            x=points[rows, 0],
            y=points[rows, 1],
            name=name,
            mode="markers",
            marker={"color": colour, "size": 3, "opacity": 0.6},
        )
        for (name, colour), rows in zip(_KINDS, (~failed, failed), strict=True)
    ]
    traces.append(
        go.Scatter(x=rim[:, 0], y=rim[:, 1], name="95% ellipse", mode="lines", line_color=INK)
    )
    axes = {
        "xaxis": AXIS | {"title": "east (m)"},
        "yaxis": AXIS | {"title": "north (m)", "scaleanchor": "x"},
    }
    return figure_of(traces, 480, **axes)


def add_failures(figure: go.Figure, points: Array, rim: Array) -> None:
    """To an `ellipse`: the landings with parachute failure, and the launch site."""
    colour, name = "#e69f00", "parachute failure"
    marker = {"color": colour, "size": 3, "opacity": 0.6}
    figure.add_scatter(x=points[:, 0], y=points[:, 1], name=name, mode="markers", marker=marker)
    line = {"color": INK, "dash": "dash"}
    figure.add_scatter(x=rim[:, 0], y=rim[:, 1], name="its 95% ellipse", mode="lines", line=line)
    marker = {"color": INK, "size": 10, "symbol": "triangle-up"}
    figure.add_scatter(x=[0.0], y=[0.0], name="launch site", mode="markers", marker=marker)
