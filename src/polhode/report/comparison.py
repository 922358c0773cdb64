"""The page of an estimate against its truth."""

from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from polhode.comparison import lines
from polhode.comparison.result import Comparison
from polhode.comparison.table import ComparisonTable
from polhode.comparison.vertical import upright_axes
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import place_in_words
from polhode.report.decimation import kept_rows
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import (
    AXIS,
    AXIS_COLOURS,
    FAINT,
    INK,
    RIVALS,
    as_text,
    curves,
    figure_of,
    in_space,
    over_time,
)

_ANGLES = ("angle", "heading", "inclination")
_ABSOLUTE = {"position": "Position error", "angle": "Attitude error"}


def comparison_page(title: str, comparison: Comparison) -> Page:
    sections, time = [], comparison.truth.time
    if facts := comparison._warning_facts():
        sections.append(Section("The figures are in doubt", facts=facts, alert=True))
    if found := comparison.diagnosis:
        facts = {"Cause": found.cause, "Error left by that fit": f"{found.remaining_deg:.3g}° RMS"}
        sections.append(
            Section("The attitudes disagree", "Nothing below is repaired.", facts, alert=True)
        )
    plots = _errors(time, comparison.absolute)
    sections.append(Section("Absolute error", "", comparison._error_facts("absolute"), plots))
    facts, text, plots = comparison._error_facts("relative") | comparison._drift_facts(), "", []
    if comparison.segments is not None:
        text = f"Over segments of {comparison.delta}, each drawn where it ends."
        plots = _errors(time[comparison.segments[:, 1]], comparison.relative)
    plots += _drift({"drift": comparison}, {})
    sections.append(Section("Relative error", text, facts, plots))
    if comparison.truth.position is not None:
        axes = upright_axes(comparison.vertical)
        paths = (
            ("truth", comparison.truth.position @ axes.T, INK),
            ("estimate", comparison.estimate.position @ axes.T, AXIS_COLOURS[0]),
        )
        traces = [curves([path[kept_rows(path)]], name, colour, 4) for name, path, colour in paths]
        figure = in_space(traces, lines.axis_labels(axes))
        sections.append(Section("Paths", plots=[Plot("After the alignment", figure, wide=True)]))
    alignment = comparison.alignment
    subtitle = f"{len(time):,} pairs of rows. Alignment: {alignment.kind}"
    subtitle += f", scale {alignment.scale:.5g}" * (alignment.scale != 1.0) + "."
    subtitle += f" The vertical is {comparison.vertical}." * (comparison.vertical != "+z")
    if (origin := comparison.truth.origin) is not None:
        subtitle += f" Both are measured from {place_in_words(origin)}."
    return Page(title, subtitle, sections)


def _errors(time: Array, errors: dict[str, Array]) -> list[Plot]:
    plots = []
    if len(errors.get("position", ())):
        figure = over_time(time, errors["position"][:, None], ["distance"], "m")
        plots.append(Plot("Position", figure))
    if len(errors.get("angle", ())):
        angles = np.degrees(np.stack([errors[name] for name in _ANGLES], axis=-1))
        plots.append(Plot("Attitude", over_time(time, angles, ("total", *_ANGLES[1:]), "deg")))
    return plots


def _plots(title: str, drawn: lines.Lines, colours: dict[str, str], **y: str) -> list[Plot]:
    """One, unless there is no line."""
    if not drawn.points:
        return []
    traces = [
        go.Scatter(
            x=kept[:, 0],
            y=kept[:, 1],
            name=as_text(name or "truth"),
            mode="lines+markers" if len(kept) < 12 else "lines",
            line={"color": colours.get(name, INK), "width": 1.5 if name else 3.5},
        )
        for name, rows in drawn.points.items()
        for kept in [rows[kept_rows(rows)]]
    ]
    axes = {"xaxis": AXIS | {"title": drawn.x_label}, "yaxis": AXIS | {"title": drawn.y_label} | y}
    return [Plot(title, figure_of(traces, 380, **axes))]


def _drift(row: lines.Row, colours: dict[str, str]) -> list[Plot]:
    return _plots("Drift", lines.drift(row), colours, rangemode="tozero")


def comparison_table_page(title: str, table: ComparisonTable) -> Page:
    sections = [Section("Errors", "The least is in bold.", table=table._grid())]
    if doubts := table._facts():
        sections.append(Section("The figures are in doubt", facts=doubts, alert=True))
    colours = dict(zip(table.estimates, cycle(RIVALS))) | {lines.TRUTH: FAINT}
    for sequence, row in table._found.items():
        plots = _plots("From above", lines.from_above(row), colours, scaleanchor="x")
        for key, name in _ABSOLUTE.items():
            plots += _plots(name, lines.absolute_error(row, key), colours)
        sections.append(Section(sequence or "Plots", plots=plots + _drift(row, colours)))
    return Page(title, f"{table._headline()}.", sections)
