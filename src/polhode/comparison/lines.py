"""The lines that figures and pages draw of several estimates on one sequence."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from polhode.comparison.result import Comparison
from polhode.comparison.vertical import upright_axes
from polhode.frames.turn_names import axis_name
from polhode.jit.elementwise import Array
from polhode.logs.timing import is_gap

TRUTH = ""  # The name of its line.
UNITS = {"position": (1.0, "m"), "angle": (180.0 / np.pi, "deg")}  # That errors are drawn in.

Row = Mapping[str, Comparison]


class Lines(NamedTuple):
    points: dict[str, Array]  # (n, 2) for each name that has any. A row of NaN breaks a line.
    x_label: str
    y_label: str


def axis_labels(axes: Array) -> list[str]:
    return [f"{axis_name(axis).lstrip('+')} (m)" for axis in axes]


def from_above(row: Row) -> Lines:
    """The truth's line comes first, and does not cross a gap in time."""
    placed = {name: found for name, found in row.items() if found.truth.position is not None}
    if not placed:
        return Lines({}, "", "")
    fullest = max(placed.values(), key=lambda found: len(found.truth))
    level, breaks = upright_axes(fullest.vertical)[:2], np.flatnonzero(is_gap(fullest.truth.time))
    points = {TRUTH: np.insert(fullest.truth.position @ level.T, breaks + 1, np.nan, axis=0)}
    points |= {name: found.estimate.position @ level.T for name, found in placed.items()}
    return Lines(points, *axis_labels(level))


def absolute_error(row: Row, key: str) -> Lines:
    """Of "position" or "angle", from the first time that any has."""
    start = min(found.truth.time[0] for found in row.values())
    scale, unit = UNITS[key]
    points = {
        name: np.c_[found.truth.time - start, scale * found.absolute[key]]
        for name, found in row.items()
        if key in found.absolute
    }
    return Lines(points, "time (s)", f"ATE ({unit})")


def drift(row: Row) -> Lines:
    points = {
        name: np.array([(m, each.translation_percent) for m, each in found.drift.by_length.items()])
        for name, found in row.items()
        if found.drift
    }
    return Lines(points, "length of segment (m)", "drift (%)")
