"""Reads a drag coefficient against Mach number: two columns, or RASAero's export."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.formats.labelled_columns import LabelledColumn, LabelledColumns
from polhode.formats.stored import File
from polhode.formats.thrust_curves import Point, Refuse

_DRAG = "(?:total )?(?:c ?d|drag(?: coefficient)?)"
_FASTEST, _MOST = 100.0, 100.0


def ordered(points: Sequence[Point], refuse: Refuse) -> tuple[Point, ...]:
    """By Mach number, with the mean of those that share one."""
    for index, (mach, drag) in enumerate(points):
        if not (0.0 <= mach <= _FASTEST and 0.0 <= drag <= _MOST):
            cause = f"{mach:g} and {drag:g} are no Mach number and drag coefficient."
            raise refuse(f"{cause} Correct them.", index)
    mach_numbers, group = np.unique([mach for mach, _ in points], return_inverse=True)
    means = np.bincount(group, [drag for _, drag in points]) / np.bincount(group)
    return tuple(zip(mach_numbers.tolist(), means.tolist(), strict=True))


def read_drag(file: File, power: str) -> tuple[Point, ...]:
    """`power` is "on" or "off", for a table that has both."""
    table = LabelledColumns.read(file)
    names = [f"{_DRAG} (power )?{power}|power {power}(?: {_DRAG})?", _DRAG]
    mach, drag = table.pair(["mach.*|ma?"], names, "Mach number and drag coefficient")
    rows: Any = np.flatnonzero(~np.isnan(mach.values + drag.values))
    if len(table.columns) == 2:
        rows = table.whole_rows(mach, drag)
    alpha: LabelledColumn | None = table.find("alpha|aoa|angle of attack")
    if alpha:
        rows = rows[alpha.values[rows] == 0.0]
    if not len(rows):
        raise table.refuse("it has no drag coefficient at zero angle of attack. Add some.")
    points = list(zip(mach.values[rows].tolist(), drag.values[rows].tolist(), strict=True))
    return ordered(points, lambda why, index: table.refuse(why, rows[index]))
