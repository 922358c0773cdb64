"""The kinds of plot that pages are made of, in one style."""

import html
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from polhode.jit.elementwise import Array
from polhode.logs.timing import gaps
from polhode.report.decimation import kept_rows

# Okabe and Ito's colours, which stay apart for colour-blind readers, for x, y and z.
AXIS_COLOURS = ("#d55e00", "#009e73", "#0072b2")
INK, GRID, FAINT, WARNING = "#1d2433", "#e4e7ed", "#b4bcc9", "#e69f00"
WANTED, ALARM = "#e69f00", "#cc0000"
_SERIES = (*AXIS_COLOURS, "#cc79a7", "#e69f00", "#56b4e9", INK, "#8a93a3")
RIVALS = (AXIS_COLOURS[2], *AXIS_COLOURS[:2], *_SERIES[3:])  # For what are no axes.

_MOST_IN_THE_SKY, _MOST_POINTS = 50_000, 5000
_FARTHEST = 1e100  # A diverging run goes further, to where squares overflow.
_MOST_GAPS = 200  # The longest are shaded. Lines are broken at all of them.
AXIS = {"gridcolor": GRID, "zeroline": False, "automargin": True}
MARGIN = {"l": 64, "r": 12, "t": 30, "b": 44}
_OVERLAY = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}


def figure_of(traces: Sequence[Any], height: int, **layout: Any) -> go.Figure:
    style = {
        "template": "none",
        "height": height,
        "margin": MARGIN,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
    }
    return go.Figure(list(traces), style | layout)


def as_text(name: str) -> str:
    """Plotly reads tags in names and titles."""
    return html.escape(name, quote=False)


def _colours(names: Sequence[str]) -> list[str]:
    """An axis has the same colour in every plot."""
    if set(names) <= set("wxyz"):
        return [(INK, *AXIS_COLOURS)["wxyz".index(name)] for name in names]
    return [INK] if len(names) == 1 else [c for c, _ in zip(cycle(_SERIES), names, strict=False)]


def over_time(
    time: Array,
    columns: Array,
    names: Sequence[str],
    unit: str,
    *,
    ensemble: Array | None = None,
    period: float | None = None,
    least: float = 0.0,
) -> go.Figure:
    """A line for each column of an (n, k) table.

    The range of an `ensemble` (runs, n, k) is shaded. Lines are broken at gaps, and where a
    quantity wraps with `period`. The axis reaches ±`least`, so that rounding looks like nothing.
    """
    traces, holes = [], gaps(time)
    for index, (text, colour) in enumerate(zip(names, _colours(names), strict=True)):
        name = as_text(text)
        if ensemble is not None:
            traces.append(_band(time, ensemble[..., index], name, colour))
        rows = kept_rows(columns[:, index, None])
        x, y = time[rows], columns[rows, index]
        wraps = np.abs(np.diff(columns[:, index])) > (period or np.inf) / 2
        breaks = np.unique(x.searchsorted(np.r_[time[1:][wraps], holes[:, 1]]))
        x, y = np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan)
        line = {"color": colour, "width": 1.6}
        mode = "lines+markers" if len(time) < 30 else "lines"
        traces.append(go.Scatter(x=x, y=y, name=name, legendgroup=name, mode=mode, line=line))
    still = not any((np.abs(trace.y) >= least).any() for trace in traces)
    axis = AXIS | {"exponentformat": "e"}
    return figure_of(
        traces,
        300,
        xaxis=axis | {"title": "time (s)", "exponentformat": "none"},
        yaxis=axis | {"title": as_text(unit)} | ({"range": [-least, least]} if still else {}),
        hovermode="x unified",
        shapes=[_shade(*holes[index]) for index in np.argsort(-np.diff(holes)[:, 0])[:_MOST_GAPS]],
    )


def _shade(start: float, end: float) -> dict[str, Any]:
    """A gap. Its outline keeps it in sight, however short it is."""
    where = {"type": "rect", "x0": start, "x1": end, "y0": 0, "y1": 1, "yref": "paper"}
    look = {"fillcolor": WARNING, "opacity": 0.35, "line": {"color": WARNING, "width": 1}}
    return where | look | {"layer": "below"}


def mark(figure: go.Figure, time: Array, values: Array, name: str) -> None:
    """Ring some points of a plot over time."""
    if len(time):
        rows = kept_rows(values[:, None])
        marker = {"color": ALARM, "size": 7, "symbol": "circle-open"}
        figure.add_scatter(
            x=time[rows], y=values[rows], name=as_text(name), mode="markers", marker=marker
        )


def dashed(figure: go.Figure, time: Array, columns: Array, name: str) -> None:
    """Lay one column or three over the lines of a plot over time, as one entry in its legend."""
    for index, axis in enumerate("xyz" if columns.shape[1] > 1 else [""]):
        rows = kept_rows(columns[:, index, None])
        figure.add_scatter(
            x=time[rows],
            y=columns[rows, index],
            name=name if index == 0 else f"{name} {axis}",
            legendgroup=name,
            showlegend=index == 0,
            hovertemplate=f"{name} {axis} : %{{y}}<extra></extra>",
            mode="lines",
            line={"color": INK, "width": 1.1, "dash": "3px,5px"},
        )


def level(figure: go.Figure, time: Array, height: float, name: str, colour: str) -> None:
    """Rule a line across a plot over time."""
    line = {"color": colour, "width": 1.4, "dash": "dash"}
    figure.add_scatter(
        x=time[[0, -1]], y=[height] * 2, name=name, mode="lines", line=line, hoverinfo="skip"
    )


def shade(figure: go.Figure, stretches: Array, name: str) -> None:
    """Shade (k, 2) stretches of a plot over time. The outline keeps the shortest in sight."""
    figure.add_scatter(
        x=np.c_[stretches[:, [0, 0, 1, 1]], np.full(len(stretches), np.nan)].ravel(),
        y=np.tile([-1.0, 2.0, 2.0, -1.0, np.nan], len(stretches)),
        yaxis="y2",
        name=name,
        mode="lines",
        line={"color": ALARM, "width": 0.7},
        fill="toself",
        fillcolor=ALARM,
        opacity=0.14,
        hoverinfo="skip",
    )
    figure.update_layout(yaxis2=_OVERLAY)


def instants(figure: go.Figure, texts: Mapping[float, str], name: str, colour: str) -> None:
    """Rule a plot over time at some times, each with a text that shows under the pointer."""
    if texts:
        figure.add_scatter(
            x=np.repeat([*texts], 3),
            y=np.tile([-1.0, 0.98, np.nan], len(texts)),
            text=np.repeat([*map(as_text, texts.values())], 3),
            yaxis="y2",
            name=name,
            mode="lines+markers",
            line={"color": colour, "width": 1, "dash": "dot"},
            marker={"symbol": "triangle-down", "size": 7},
            hovertemplate="%{text}<extra></extra>",
        )
        figure.update_layout(yaxis2=_OVERLAY)


def _band(time: Array, by_run: Array, name: str, colour: str) -> go.Scatter:
    edges = np.stack([np.fmin.reduce(by_run), np.fmax.reduce(by_run)], axis=1)
    rows = kept_rows(edges)
    rows = rows[np.isfinite(edges[rows, 0])]
    return go.Scatter(
        x=np.r_[time[rows], time[rows[::-1]]],
        y=np.r_[edges[rows, 0], edges[rows[::-1], 1]],
        mode="none",
        fill="toself",
        fillcolor=colour,
        opacity=0.16,
        legendgroup=name,
        showlegend=False,
        hoverinfo="skip",
    )


def bars(series: Mapping[str, Mapping[str, float]], unit: str) -> go.Figure:
    """A row for each name within a series, and a colour for each series."""
    traces = [
        go.Bar(
            x=[*each.values()],
            y=[*map(as_text, each)],
            name=as_text(name),
            orientation="h",
            marker_color=colour,
        )
        for (name, each), colour in zip(series.items(), cycle(RIVALS))
    ]
    return figure_of(
        traces,
        100 + 20 * sum(map(len, series.values())),
        xaxis=AXIS | {"title": as_text(unit)},
        yaxis=AXIS | {"autorange": "reversed", "type": "category", "ticksuffix": " "},
        showlegend=len(series) > 1,
    )


def curves(pieces: Sequence[Array] | Array, name: str, colour: str, width: float) -> go.Scatter3d:
    """One line in space through each of several (n, 3) tables of points."""
    x, y, z = np.concatenate([np.vstack([piece, np.full(3, np.nan)]) for piece in pieces]).T
    line = {"color": colour, "width": width}
    return go.Scatter3d(x=x, y=y, z=z, name=name, mode="lines", line=line)


def point(where: Array, name: str, colour: str = INK, size: float = 4) -> go.Scatter3d:
    x, y, z = where[:, None]
    marker = {"color": colour, "size": size}
    return go.Scatter3d(x=x, y=y, z=z, name=name, mode="markers", marker=marker)


def in_space(
    traces: Sequence[Any], titles: Sequence[str], around: Array | None = None
) -> go.Figure:
    """Traces in a box that has the same scale on all axes, and no side too thin to read.

    The box holds the (n, 3) points of `around`, or else all that the traces have.
    """
    if around is None:
        around = np.vstack([np.c_[trace.x, trace.y, trace.z] for trace in traces])
    around = np.clip(around, -_FARTHEST, _FARTHEST)
    low, high = np.nanmin(around, axis=0), np.nanmax(around, axis=0)
    longest = (high - low).max() or 1.0
    sides = 1.05 * np.maximum(high - low, 0.45 * longest)
    scene: dict[str, Any] = {
        f"{axis}axis": {
            "title": title,
            "range": [middle - side / 2, middle + side / 2],
            "gridcolor": GRID,
            "zeroline": False,
            "nticks": 6,
            "tickfont": {"size": 11},
        }
        for axis, title, middle, side in zip("xyz", titles, (low + high) / 2, sides, strict=True)
    }
    scene["aspectratio"] = dict(zip("xyz", 1.9 * sides / np.linalg.norm(sides), strict=True))
    # The plot is wider than it is high, so a low box is seen from nearer, and more from above.
    tall = np.clip((sides[2] / sides[:2].max() - 0.45) / 0.55, 0.0, 1.0)
    eye = (1.0 - tall) * np.array([0.8, -1.55, 0.95]) + tall * np.array([1.35, -1.85, 0.8])
    scene["camera"] = {
        "eye": dict(zip("xyz", eye, strict=True)),
        "center": {"z": 0.1 * tall - 0.22},
    }
    return figure_of(traces, 560, margin={"l": 0, "r": 0, "t": 30, "b": 0}, scene=scene)


def _in_the_sky(directions: Array) -> Array:
    east, north, up = directions[:: len(directions) // _MOST_IN_THE_SKY + 1].T
    return np.degrees([np.arctan2(east, north), np.arctan2(up, np.hypot(east, north))])


def sky(directions: Array, target: Array | None = None) -> go.Figure:
    """East-north-up directions by compass bearing and elevation, with the zenith in the middle."""
    bearing, elevation = _in_the_sky(directions)
    hover = "azimuth %{theta:.2f}, elevation %{r:.2f}°<extra></extra>"
    traces = [
        go.Scatterpolar(
            r=elevation,
            theta=bearing,
            name="boresight",
            mode="lines",
            line_color=AXIS_COLOURS[2],
            hovertemplate=hover,
        ),
        go.Scatterpolar(
            r=elevation[:1],
            theta=bearing[:1],
            name="start",
            mode="markers",
            marker={"color": INK, "size": 9},
        ),
    ]
    if target is not None:
        theta, r = _in_the_sky(target)
        line = {"color": WANTED, "dash": "dot"}
        r[r < min(0.0, elevation.min())] = np.nan
        traces.append(go.Scatterpolar(r=r, theta=theta, name="target", mode="lines", line=line))
    compass = {
        "tickvals": list(range(0, 360, 45)),
        "ticktext": ["N", "NE", "E", "SE", "S", "SW", "W", "NW"],
    }
    polar = {
        "radialaxis": {
            "range": [90, min(0.0, elevation.min())],
            "dtick": 15,
            "ticksuffix": "°",
            "gridcolor": GRID,
            "showline": False,
        },
        "angularaxis": {"direction": "clockwise", "rotation": 90, "gridcolor": GRID, **compass},
    }
    return figure_of(traces, 560, margin={"l": 40, "r": 40, "t": 50, "b": 30}, polar=polar)


def from_above(lines: Mapping[str, Array], points: Array | None) -> go.Figure:
    """Paths and fixes in east and north, to one scale."""
    traces = []
    if points is not None:
        x, y, _ = points[:: len(points) // _MOST_POINTS + 1].T
        traces.append(
            go.Scatter(x=x, y=y, name="fixes", mode="markers", marker={"color": WANTED, "size": 5})
        )
    for (name, path), dash in zip(lines.items(), ("solid", "dot"), strict=False):
        x, y, _ = path[kept_rows(path)].T
        traces.append(
            go.Scatter(
                x=x, y=y, name=name, mode="lines", line={"color": INK, "width": 1.5, "dash": dash}
            )
        )
    return figure_of(
        traces,
        480,
        xaxis=AXIS | {"title": "east (m)"},
        yaxis=AXIS | {"title": "north (m)", "scaleanchor": "x"},
    )
