"""Pointing that passes through given angles at given times."""

import math

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, choice, warn
from polhode.jit.elementwise import Array
from polhode.pointing.path import Pair, Path, finite

_FEWEST = {"static": 1, "linear": 2, "cubic": 2}


class Waypoints(Path):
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
        from scipy.interpolate import CubicSpline, PPoly

        super().__init__(azimuth_from)
        given = {"time": time, "azimuth": azimuth, "elevation": elevation}
        columns = [finite(each, f"Waypoints: {name}", 1) for name, each in given.items()]
        kind = choice("Waypoints: the interpolation", interpolation, _FEWEST)
        times, angles = _in_order(kind, columns)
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
        if kind == "static":
            times, angles = np.array([0.0, 1.0]), angles[[0, 0]]
        with np.errstate(all="ignore"):
            slopes = np.diff(angles, axis=0) / np.diff(times)[:, None]
        if not (np.abs(slopes) < 1e100).all():
            raise InputError("Waypoints: the rate between two of them overflows. Check the times.")
        if kind == "cubic":
            self._curve = CubicSpline(times, angles, bc_type="natural")
        else:
            self._curve = PPoly(np.stack([slopes, angles[:-1]]), times)
        self._first, self._last, self._final = times[0], times[-1], angles[-1]

    def _mount_angles(self, times: Array) -> Pair:
        angles = self._curve(np.clip(times, self._first, self._last))
        angles[times >= self._last] = self._final
        return angles[:, 0], angles[:, 1]

    def _mount_rates(self, times: Array) -> Pair:
        within = np.clip(times, self._first, self._last)
        rates = self._curve(within, 1) * (within == times)[:, None]
        return rates[:, 0], rates[:, 1]


def _in_order(kind: str, columns: list[Array]) -> tuple[Array, Array]:
    counts = list(map(len, columns))
    if len(set(counts)) > 1:
        raise InputError(
            "Waypoints: there are {} times, {} azimuths and {} elevations. ".format(*counts)
            + "Give as many of each."
        )
    if counts[0] < _FEWEST[kind]:
        raise InputError(
            f"Waypoints: {kind} needs at least {_FEWEST[kind]}, and there are {counts[0]}. Add one"
            + ", or make it static." * bool(counts[0])
            + "." * (not counts[0])
        )
    table = np.stack(columns, axis=-1)[np.argsort(columns[0])]
    if (repeated := table[1:, 0] == table[:-1, 0]).any():
        raise InputError(
            f"Waypoints: the time {table[repeated.argmax(), 0]:g} s is repeated. Keep one."
        )
    return table[:, 0], table[:, 1:]
