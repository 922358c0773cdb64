"""Figures for papers, by Matplotlib: a panel for each sequence, and a line for each estimate."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polhode.comparison.result import Comparison
from polhode.comparison.vertical import upright_axes
from polhode.errors import InputError, choice
from polhode.extras import optional_library
from polhode.formats.atomic import check_writable, replacing
from polhode.frames.turn_names import axis_name
from polhode.jit.elementwise import Array
from polhode.logs.timing import is_gap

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

Row = Mapping[str, Comparison]
Looks = Mapping[str, dict[str, Any]]


def _broken(found: Comparison, rows: Array) -> Array:
    """With no line across a gap in time."""
    return np.insert(rows, np.flatnonzero(is_gap(found.truth.time)) + 1, np.nan, axis=0)


def _paths(axes: Any, row: Row, looks: Looks) -> None:
    placed = {name: found for name, found in row.items() if found.truth.position is not None}
    if not placed:
        return
    fullest = max(placed.values(), key=lambda found: len(found.truth))
    level = upright_axes(fullest.vertical)[:2]
    axes.plot(*_broken(fullest, fullest.truth.position @ level.T).T, **looks[""])
    for name, found in placed.items():
        axes.plot(*(found.estimate.position @ level.T).T, **looks[name])
    across, along = (f"{axis_name(axis).lstrip('+')} (m)" for axis in level)
    axes.set(xlabel=across, ylabel=along)
    axes.set_aspect("equal", "datalim")


def _errors(row: Row, part: str) -> tuple[dict[str, Array], str]:
    """Of position, or if none has that, of attitude."""
    each = {name: getattr(found, part) for name, found in row.items()}
    if distances := {k: x["position"] for k, x in each.items() if len(x.get("position", ()))}:
        return distances, "m"
    return {k: np.degrees(x["angle"]) for k, x in each.items() if len(x.get("angle", ()))}, "deg"


def _ate(axes: Any, row: Row, looks: Looks) -> None:
    (errors, unit), start = _errors(row, "absolute"), min(x.truth.time[0] for x in row.values())
    for name, each in errors.items():
        axes.plot(row[name].truth.time - start, each, **looks[name])
    axes.set(xlabel="time (s)", ylabel=f"ATE ({unit})", ylim=(0.0, None))


def _rpe(axes: Any, row: Row, looks: Looks) -> None:
    errors, unit = _errors(row, "relative")
    for name, each in errors.items():
        line = {"color": looks[name]["color"]}
        parts = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "medianprops"), line)
        fliers = {"marker": ".", "markersize": 2, "markeredgecolor": line["color"]}
        at = list(looks).index(name)
        axes.boxplot(each, positions=[at], widths=0.6, flierprops=fliers, **parts)
    label = f"RPE per {next(iter(row.values())).delta} ({unit})"
    axes.set(xticks=[], xlim=(0.4, len(looks) - 0.4), ylabel=label, ylim=(0.0, None))


def _drift(axes: Any, row: Row, looks: Looks) -> None:
    for name, found in row.items():
        if found.drift:
            each = found.drift.by_length
            percent = [drift.translation_percent for drift in each.values()]
            axes.plot([*each], percent, marker="o", markersize=2.5, **looks[name])
    axes.set(xlabel="length of segment (m)", ylabel="drift (%)", ylim=(0.0, None))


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
    from matplotlib import figure, lines, rc_context

    looks: dict[str, Any] = {"": {"color": "#9aa0aa", "linewidth": 1.8}}  # The truth's.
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
                axes.text(0.5, 0.5, "none", ha="center", transform=axes.transAxes)
        if not any(axes.lines for axes in sheet.axes):
            raise InputError(f"{path}: there is no '{kind}' to draw. {why_empty}")
        shown = [name for name in looks if name or kind == "paths"]
        keys = [lines.Line2D([], [], **looks[name]) for name in shown]
        place: dict[str, Any] = {"loc": "outside upper center", "ncols": 3 if across == 1 else 6}
        sheet.legend(keys, [name or "truth" for name in shown], frameon=False, **place)
        with replacing(path) as file:
            format = path.suffix.lower()[1:]
            sheet.savefig(file, format=format, dpi=300, metadata=_UNDATED[format])
