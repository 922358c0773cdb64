"""Plots of many runs at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from polhode.jit.elementwise import Array
from polhode.report.plots import ALARM, AXIS, AXIS_COLOURS, INK, as_text, figure_of

_MARGIN = {"l": 64, "r": 12, "t": 30, "b": 44}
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
    return figure_of(traces, 260, margin=_MARGIN, barmode="overlay", bargap=0.05, **axes)


def bars(shares: Mapping[str, float]) -> go.Figure:
    names = [as_text(name) for name in shares]
    trace = go.Bar(x=list(shares.values()), y=names, orientation="h", marker_color=AXIS_COLOURS[2])
    axes = {
        "xaxis": AXIS | {"tickformat": ".1~%", "rangemode": "tozero"},
        "yaxis": AXIS | {"autorange": "reversed"},
    }
    return figure_of(
        [trace], 90 + 22 * len(names), margin=_MARGIN | {"t": 8}, showlegend=False, **axes
    )


def ellipse(points: Array, failed: Any, centre: Array, half_axes: Array, angle: float) -> go.Figure:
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
    around = np.linspace(0.0, 2.0 * np.pi, 121)
    rim = (half_axes[0] * np.cos(around) + 1j * half_axes[1] * np.sin(around)) * np.exp(1j * angle)
    traces.append(
        go.Scatter(
            x=centre[0] + rim.real,
            y=centre[1] + rim.imag,
            name="95% ellipse",
            mode="lines",
            line_color=INK,
        )
    )
    axes = {
        "xaxis": AXIS | {"title": "east (m)"},
        "yaxis": AXIS | {"title": "north (m)", "scaleanchor": "x"},
    }
    return figure_of(traces, 480, margin=_MARGIN, **axes)
