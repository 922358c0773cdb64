"""Numbers between waypoints, held before the first and after the last."""

from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.jit.elementwise import Array

FEWEST = {"static": 1, "linear": 2, "cubic": 2}  # Waypoints, for each kind of interpolation.


class Curve:
    """Of (n, k) values at rising times. A cubic with no `slopes` is a natural spline."""

    def __init__(self, time: Array, values: Array, kind: str, slopes: Array | None = None) -> None:
        from scipy.interpolate import CubicHermiteSpline, CubicSpline, PPoly

        if kind == "static":
            time, values = np.array([0.0, 1.0]), values[[0, 0]]
        chords = np.diff(values, axis=0) / np.diff(time)[:, None]
        self._pieces: Any
        if kind != "cubic":
            self._pieces = PPoly(np.stack([chords, values[:-1]]), time)
        elif slopes is None:
            self._pieces = CubicSpline(time, values, bc_type="natural")
        else:
            self._pieces = CubicHermiteSpline(time, values, slopes)
        self.time, self._final, self._given = time, values[-1], (time, values, kind, slopes)

    def __reduce__(self) -> tuple[Any, ...]:
        """By its points, since one SciPy cannot always read another's pickles."""
        return Curve, self._given

    def at(self, times: Array) -> Array:
        values: Array = self._pieces(np.clip(times, self.time[0], self.time[-1]))
        values[times >= self.time[-1]] = self._final
        return values

    def rate(self, times: Array, order: int = 1) -> Array:
        within = np.clip(times, self.time[0], self.time[-1])
        rates: Array = self._pieces(within, order) * (within == times)[:, None]
        return rates


def in_order(name: str, kind: str, time: Array, values: Array) -> tuple[Array, Array]:
    """Waypoints as a user gave them, sorted and checked."""
    if len(time) < FEWEST[kind]:
        raise InputError(
            f"{name}: {kind} needs at least {FEWEST[kind]}, and there are {len(time)}. "
            f"Add one{', or make it static' * bool(len(time))}."
        )
    time, values = time[order := np.argsort(time)], values[order]
    if (repeated := time[1:] == time[:-1]).any():
        raise InputError(f"{name}: the time {time[repeated.argmax()]:g} s is repeated. Keep one.")
    with np.errstate(all="ignore"):
        chords = np.diff(values, axis=0) / np.diff(time)[:, None]
    if kind != "static" and not (np.abs(chords) < 1e100).all():
        raise InputError(f"{name}: the rate between two of them overflows. Check the times.")
    return time, values


def subdivided(knots: Array, step: float, most_added: int) -> tuple[Array, Any]:
    """Rising times with even steps of at most `step` between each two, and where they are now."""
    longest = max(step, (knots[-1] - knots[0]) / most_added)
    places = np.r_[0, np.ceil(np.diff(knots) / longest * (1.0 - 1e-6)).astype(int).cumsum()]
    return np.interp(np.arange(places[-1] + 1), places, knots), places
