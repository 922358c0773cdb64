"""Pointing that passes through given angles at given times."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, choice, warn
from polhode.pointing.curve import FEWEST, Curve, in_order
from polhode.pointing.path import Interpolated, finite


class Waypoints(Interpolated):
    """Angles between waypoints, held before the first and after the last.

    As in FERS, the angles are interpolated as they are written, so 350° to 10° goes the long way.
    Waypoints may come in any order. `degrees` and `azimuth_from` are as for `FixedRate`.

    Args:
        interpolation: "linear", "cubic" (a natural spline), or "static" to keep the first waypoint.
        short_way: Add whole turns to the azimuths, so that no step between two is over 180°.

    >>> sweep = ph.pointing.Waypoints(
    ...     time=[0, 2], azimuth=[350, 10], elevation=[0, 20], degrees=True, short_way=True
    ... )
    >>> np.degrees(sweep.angles([0.5, 9])).round(9)
    array([[355.,   5.],
           [ 10.,  20.]])
    """

    def __init__(
        self,
        *,
        time: ArrayLike,
        azimuth: ArrayLike,
        elevation: ArrayLike,
        interpolation: str = "linear",
        short_way: bool = False,
        degrees: bool = False,
        azimuth_from: str = "north",
    ) -> None:
        super().__init__(azimuth_from)
        given = {"time": time, "azimuth": azimuth, "elevation": elevation}
        columns = [finite(each, f"Waypoints: {name}", 1) for name, each in given.items()]
        kind = choice("Waypoints: the interpolation", interpolation, FEWEST)
        if len(set(counts := [*map(len, columns)])) > 1:
            raise InputError(
                "Waypoints: there are {} times, {} azimuths and {} elevations. ".format(*counts)
                + "Give as many of each."
            )
        times, angles = in_order("Waypoints", kind, columns[0], np.column_stack(columns[1:]))
        angles = np.radians(angles) if degrees else angles
        if short_way:
            angles[:, 0] = np.unwrap(angles[:, 0])
        jumps = np.abs(np.diff(angles[:, 0]))
        if kind != "static" and (long := jumps > math.pi * (1.0 + 1e-12)).any():
            warn(
                f"Waypoints: the azimuth jumps by {np.degrees(jumps[long.argmax()]):.6g}° after "
                f"t = {times[long.argmax()]:g} s, and goes the long way round. For the short way, "
                "set short_way, or pass --short-way."
            )
        self._curve, self._is_static = Curve(times, angles, kind), kind == "static"

    @property
    def _span(self) -> tuple[float, float] | None:
        return None if self._is_static else super()._span

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update({"_is_static": False} | saved)
        if "_final" in saved:  # The first release held SciPy's polynomial itself.
            pieces = saved["_curve"]
            angles, kind = (
                np.r_[pieces.c[-1], [saved["_final"]]],
                "cubic" if len(pieces.c) > 2 else "linear",
            )
            self._curve = Curve(pieces.x, angles, kind)
