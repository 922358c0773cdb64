"""Figures for papers, by Matplotlib: a panel for each sequence, and a line for each estimate."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polhode.comparison import lines
from polhode.comparison.lines import TRUTH, Row
from polhode.errors import InputError, choice
from polhode.extras import optional_library
from polhode.formats.atomic import check_writable, replacing

# Okabe and Ito's colours, with dashes that also tell the lines apart in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666")
_DASHES = ("-", "--", "-.", ":")
_COLUMN, _PAGE = 3.5, 7.16  # Inches: the widths of one column and of two.
_MOST_PANELS = 48
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ed",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "text.parse_math": False,  # Names stay text.
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "svg.hashsalt": "polhode",
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}

Looks = Mapping[str, dict[str, Any]]


def _draw(axes: Any, drawn: lines.Lines, looks: Looks, **more: Any) -> None:
    for name, points in drawn.points.items():
        axes.plot(*points.T, **looks[name], **more)
    axes.set(xlabel=drawn.x_label, ylabel=drawn.y_label)


def _paths(axes: Any, row: Row, looks: Looks) -> None:
    if (drawn := lines.from_above(row)).points:
        _draw(axes, drawn, looks)
        axes.set_aspect("equal", "datalim")


def _shown(row: Row) -> str:
    """The error of position, or if none has that, of attitude."""
    return "position" if any("position" in found.absolute for found in row.values()) else "angle"


def _ate(axes: Any, row: Row, looks: Looks) -> None:
    _draw(axes, lines.absolute_error(row, _shown(row)), looks)
    axes.set_ylim(0.0, None)


def _rpe(axes: Any, row: Row, looks: Looks) -> None:
    scale, unit = lines.UNITS[key := _shown(row)]
    for name, found in row.items():
        if len(errors := found.relative.get(key, np.empty(0))):
            line = {"color": looks[name]["color"]}
            parts = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "medianprops"), line)
            fliers = {"marker": ".", "markersize": 2, "markeredgecolor": line["color"]}
            at = list(looks).index(name)
            axes.boxplot(scale * errors, positions=[at], widths=0.6, flierprops=fliers, **parts)
    label = f"RPE per {next(iter(row.values())).delta} ({unit})"
    axes.set(xticks=[], xlim=(0.4, len(looks) - 0.4), ylabel=label, ylim=(0.0, None))


def _drift(axes: Any, row: Row, looks: Looks) -> None:
    _draw(axes, lines.drift(row), looks, marker="o", markersize=2.5)
    axes.set_ylim(0.0, None)


KINDS: dict[str, tuple[Callable[[Any, Row, Looks], None], str]] = {
    "paths": (_paths, 'The logs have no positions. Draw "ate".'),
    "ate": (_ate, ""),
    "rpe": (_rpe, "No path is as long as one segment. Lower --delta."),
    "drift": (_drift, "It needs whole poses, and a path longer than a segment. Lower --lengths."),
}


def check_destination(path: Path, kind: str) -> str:
    if path.suffix.lower()[1:] not in _UNDATED:
        raise InputError(f"{path}: end a figure's name in .pdf, .svg or .png.")
    check_writable(path)
    optional_library("matplotlib", "A figure", "figures")
    return choice("The kind of figure", kind, KINDS)


def write_figure(
    found: Mapping[str, Row], estimates: Sequence[str], path: str | os.PathLike[str], kind: str
) -> None:
    draw, why_empty = KINDS[kind := check_destination(path := Path(path), kind)]
    if len(found) > _MOST_PANELS:
        raise InputError(f"{path}: a figure holds up to {_MOST_PANELS} sequences. Compare fewer.")
    from matplotlib import figure, rc_context
    from matplotlib.lines import Line2D

    looks: dict[str, Any] = {TRUTH: {"color": "#9aa0aa", "linewidth": 1.8}}
    for at, name in enumerate(estimates):
        looks[name] = {"color": _COLOURS[at % len(_COLOURS)], "linestyle": _DASHES[at % 4]}
    across = 2 if len(found) == 4 else min(len(found), 3)
    down, width = math.ceil(len(found) / across), _COLUMN if across == 1 else _PAGE
    height = width / across * (0.9 if kind == "paths" else 0.65) * down + 0.3
    with rc_context(_STYLE):  # type: ignore[arg-type]
        sheet = figure.Figure((width, height), layout="constrained")
        for number, (sequence, row) in enumerate(found.items(), 1):
            draw(axes := sheet.add_subplot(down, across, number, title=sequence), row, looks)
            if not axes.lines:
                axes.set(xticks=[], yticks=[], xlabel="", ylabel="")
                axes.text(
                    0.5,
                    0.5,
                    "too short" if kind in ("rpe", "drift") else "none",
                    ha="center",
                    transform=axes.transAxes,
                )
        if not any(axes.lines for axes in sheet.axes):
            raise InputError(f"{path}: there is no '{kind}' to draw. {why_empty}")
        shown = [name for name in looks if name or kind == "paths"]
        keys = [Line2D([], [], **looks[name]) for name in shown]
        place: dict[str, Any] = {"loc": "outside upper center", "ncols": 3 if across == 1 else 6}
        sheet.legend(keys, [name or "truth" for name in shown], frameon=False, **place)
        with replacing(path) as file:
            format = path.suffix.lower()[1:]
            sheet.savefig(file, format=format, dpi=300, metadata=_UNDATED[format])
