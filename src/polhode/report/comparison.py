"""The page of an estimate against its truth."""

import numpy as np

from polhode.comparison.comparing import Comparison
from polhode.comparison.vertical import index_of
from polhode.frames.turn_names import axis_name
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import place_in_words
from polhode.report.decimation import kept_rows
from polhode.report.page import Page, Plot, Section
from polhode.report.plots import AXIS_COLOURS, INK, curves, in_space, over_time

_ANGLES = ("angle", "heading", "inclination")


def comparison_page(estimate: str, truth: str, comparison: Comparison) -> Page:
    sections, time = [], comparison.truth.time
    if comparison.notes:
        facts = {f"Warning {number}": doubt for number, doubt in enumerate(comparison.notes, 1)}
        sections.append(Section("The figures are in doubt", facts=facts, alert=True))
    if found := comparison.diagnosis:
        facts = {"Cause": found.cause, "Error left by that fit": f"{found.remaining_deg:.3g}° RMS"}
        sections.append(
            Section("The attitudes disagree", "Nothing below is repaired.", facts, alert=True)
        )
    for title, statistics in comparison.statistics().items():
        errors = getattr(comparison, title)
        facts = {
            "{} ({})".format(*name.split("_")).capitalize(): ", ".join(
                f"{k} {v:.4g}" for k, v in figures.items()
            )
            for name, figures in statistics.items()
        }
        plots = []
        if count := max(map(len, errors.values())):
            times = time[np.linspace(0, len(time) - 1, count).round().astype(int)]
            if "position" in errors:
                plots.append(
                    Plot(
                        "Position", over_time(times, errors["position"][:, None], ["distance"], "m")
                    )
                )
            if "angle" in errors:
                angles = np.degrees(np.stack([errors[name] for name in _ANGLES], axis=-1))
                plots.append(
                    Plot("Attitude", over_time(times, angles, ("total", *_ANGLES[1:]), "deg"))
                )
        sections.append(Section(f"{title.capitalize()} error", facts=facts, plots=plots))
    if comparison.truth.position is not None:
        axes = _upright(comparison.vertical)
        paths = (
            ("truth", comparison.truth.position @ axes.T, INK),
            ("estimate", comparison.estimate.position @ axes.T, AXIS_COLOURS[0]),
        )
        traces = [curves([path[kept_rows(path)]], name, colour, 4) for name, path, colour in paths]
        figure = in_space(traces, [f"{axis_name(axis).lstrip('+')} (m)" for axis in axes])
        sections.append(Section("Paths", plots=[Plot("After the alignment", figure, wide=True)]))
    alignment = comparison.alignment
    subtitle = f"Against {truth}. {len(time):,} pairs of rows. Alignment: {alignment.kind}"
    subtitle += f", scale {alignment.scale:.5g}" * (alignment.scale != 1.0) + "."
    subtitle += f" The vertical is {comparison.vertical}." * (comparison.vertical != "+z")
    if (origin := comparison.truth.origin) is not None:
        subtitle += f" Both are measured from {place_in_words(origin)}."
    return Page(estimate, subtitle, sections)


def _upright(vertical: str) -> Array:
    """As rows, right-handed axes whose third is up."""
    up = index_of(vertical)
    axes = np.roll(np.eye(3), 2 - up, axis=0)
    return axes[[1, 0, 2]] * [[1.0], [1.0], [-1.0]] if vertical[0] == "-" else axes
