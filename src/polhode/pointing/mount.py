"""A mount with limits, and its plan for following a path."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, warn
from polhode.jit.elementwise import Array
from polhode.logs.timing import spans_of
from polhode.pointing.cable_wrap import rough_azimuths
from polhode.pointing.curve import Curve, subdivided
from polhode.pointing.lead import within_limits
from polhode.pointing.limits import Axes, Axis, centred, pointing_error
from polhode.pointing.path import Base, Interpolated, Path, finite, wrapped
from polhode.pointing.wording import plan_facts, target_facts
from polhode.result import Result

_MOST_TURNS = 10
_LONGEST_STEP = 1.0  # In seconds. A keyhole could lie between two times that are further apart.
_MOST_ADDED = 2_000_000
_UNREACHED = 1e-9  # In radians.


class Mount:
    """An elevation-over-azimuth mount. A limit that is left out does not bind.

    Args:
        azimuth: The ends of its travel, such as (-270, 270) degrees for a cable wrap.
        elevation: The same, by default from level to the zenith. Past that it goes over the top.
        azimuth_rate, elevation_rate, azimuth_acceleration, elevation_acceleration: The greatest.
        beamwidth: The beam's full width. A target is in the beam within half of that.
        degrees: Whether these arguments are in degrees. Results are always in radians.

    >>> plane = ph.Trajectory(time=[0, 60], position=[[-6000, 100, 5000], [6000, 100, 5000]])
    >>> mount = ph.pointing.Mount(azimuth_rate=10, beamwidth=2, degrees=True)
    >>> plan = mount.plan(ph.pointing.Tracking(target=plane), np.linspace(0, 60, 601))
    >>> round(float(np.degrees(plan.worst_error)), 1), plan.out_of_beam.shape
    (6.4, (2, 2))
    """

    def __init__(
        self,
        *,
        azimuth: ArrayLike | None = None,
        elevation: ArrayLike | None = None,
        azimuth_rate: float | None = None,
        elevation_rate: float | None = None,
        azimuth_acceleration: float | None = None,
        elevation_acceleration: float | None = None,
        beamwidth: float | None = None,
        degrees: bool = False,
    ) -> None:
        unit = math.radians(1.0) if degrees else 1.0

        def most(name: str, given: Any) -> float:
            if given is not None and not finite(given, f"Mount: {name}", 0) > 0.0:
                raise InputError(f"Mount: {name} is {given}. Give more than zero, or leave it out.")
            return math.inf if given is None else float(given) * unit

        def travel(name: str, given: Any, low: float, high: float) -> tuple[float, float]:
            ends = finite(given, f"Mount: {name}", 1) * unit
            if len(ends) != 2 or not low - 1e-9 <= ends[0] < ends[1] <= high + 1e-9:
                raise InputError(
                    f"Mount: {name} is {np.degrees(ends).round(6).tolist()} degrees. Give the "
                    f"lower end of its travel and then the upper, within {math.degrees(low):g}° to "
                    f"{math.degrees(high):g}°, and check the unit."
                )
            return float(ends[0]), float(ends[1])

        turns = _MOST_TURNS * math.tau
        around = (
            (-math.inf, math.inf) if azimuth is None else travel("azimuth", azimuth, -turns, turns)
        )
        up = (0.0, 0.5 * math.pi)
        if elevation is not None:
            up = travel("elevation", elevation, -0.5 * math.pi, 1.5 * math.pi)
        self._axes = Axes(
            Axis(
                *around,
                most("azimuth_rate", azimuth_rate),
                most("azimuth_acceleration", azimuth_acceleration),
            ),
            Axis(
                *up,
                most("elevation_rate", elevation_rate),
                most("elevation_acceleration", elevation_acceleration),
            ),
        )
        self._beamwidth = None if beamwidth is None else most("beamwidth", beamwidth)

    def plan(self, path: Path, times: ArrayLike) -> "Plan":
        """The motion within the limits whose worst error from a path is least, at rising times.

        The path counts while it is above the mount's lowest elevation. A pass that the mount's
        travel does not cover gets a warning, and it is an error if there is no other.
        """
        if not isinstance(path, Path):
            raise InputError("Mount.plan takes a FixedRate, Waypoints or Tracking, and then times.")
        given, axes = finite(times, "Mount.plan: times", 1), self._axes
        if len(given) < 2 or not (np.diff(given) > 0.0).all():
            raise InputError("Mount.plan: give two or more times, each later than the last.")
        time, rows_given = subdivided(given, _LONGEST_STEP, _MOST_ADDED)
        target = np.column_stack(wrapped(*path.mount_angles(time).T))
        is_up = target[:, 1] >= axes.horizon - _UNREACHED
        if not is_up.any():
            raise InputError(
                f"The mount cannot reach the target, which rises only to "
                f"{np.degrees(target[:, 1].max()):.4g}°, at t = {time[target[:, 1].argmax()]:g} s. "
                f"Lower the mount's elevation from {math.degrees(axes.horizon):.4g}°."
            )
        _require_reach(time, is_up, axes.least_error(*target.T))
        rough, before = np.zeros(len(time)), math.pi
        for first, last in self._sessions(time, is_up):
            rows = slice(first, last)
            rough[rows] = rough_azimuths(axes, time[rows], target[rows], is_up[rows])
            if axes.azimuth.high == math.inf:  # Whole turns are then all alike.
                rough[rows] += before + centred(rough[first] - before) - rough[first]
                before = rough[last - 1]
        wanted = self._nearest(rough, target)
        guess = np.column_stack([rough, axes.best_elevation(rough - target[:, 0], target[:, 1])])
        for angles in (wanted, guess):
            self._slew_between_passes(time, is_up, angles)
        angles = within_limits(axes, time, wanted, guess, target, is_up)
        angles = np.clip(angles, *np.array(axes).T[:2])
        error = pointing_error(angles[:, 0] - target[:, 0], angles[:, 1], target[:, 1])
        return Plan(path, Curve(time, angles, "linear"), error, is_up, rows_given, self._beamwidth)

    def _sessions(self, time: Array, is_up: Any) -> list[tuple[int, int]]:
        """The rows of passes, joined where the mount could not get anywhere between two."""
        enough = max(axis.slew_time(min(axis.high - axis.low, 2 * math.tau)) for axis in self._axes)
        firsts, lasts = spans_of(is_up).T
        apart = time[firsts[1:]] - time[lasts[:-1] - 1] > enough
        return [*zip(firsts[np.r_[True, apart]], lasts[np.r_[apart, True]], strict=True)]

    def _nearest(self, rough: Array, target: Array) -> Array:
        """The angles near those azimuths that point best within the travel."""
        axes, (bearing, height) = self._axes, target.T
        is_over = np.abs(centred(bearing - rough)) > 0.5 * math.pi
        is_over &= (height >= math.pi - axes.elevation.high) & axes.goes_over
        azimuth = np.clip(rough + centred(bearing + math.pi * is_over - rough), *axes.azimuth[:2])
        return np.column_stack([azimuth, axes.best_elevation(azimuth - bearing, height)])

    def _slew_between_passes(self, time: Array, is_up: Any, angles: Array) -> None:
        """It waits, turns in the middle of the gap, and waits again."""
        for first, last in spans_of(~is_up):
            if first == 0 or last == len(time):
                angles[first:last] = angles[first - 1 if first else last]
                continue
            before, (start, end) = angles[first - 1], time[[first - 1, last]]
            turn = angles[last] - before
            needed = max(map(Axis.slew_time, self._axes, np.abs(turn)))
            taken = min(end - start, max(needed, 1.0))
            share = np.clip((time[first:last, None] - 0.5 * (start + end)) / taken + 0.5, 0.0, 1.0)
            angles[first:last] = before + turn * (share * share * (3.0 - 2.0 * share))


def _require_reach(time: Array, is_up: Any, least: Array) -> None:
    is_out = is_up & (least > _UNREACHED)
    if not is_out.any():
        return
    stretches, at = spans_of(is_out), np.where(is_out, least, 0.0).argmax()
    start, end = time[stretches[stretches[:, 0] <= at][-1] - [0, 1]]
    cause = (
        f"The mount cannot reach the target from t = {start:g} to {end:g} s, where it is up to "
        f"{np.degrees(least[at]):.3g}° outside the mount's travel"
    )
    cause += f", nor at {len(stretches) - 1:,} other times" * (len(stretches) > 1)
    if (is_out == is_up).all():
        raise InputError(f"{cause}. Widen its azimuth or its elevation.")
    warn(f"{cause}. It points as near as it can.")


class Plan(Result, Interpolated):
    """What a mount does to follow a path. It is a path itself, and is linear between its times.

    Between two that are over a second apart it has others, which count for all but `error`.

    Attributes:
        time: (n,), as they were given.
        error: (n,): the angle from the boresight to the target, in and between passes.
        passes: (k, 2): the first and last time of each stretch above the lowest elevation.
        worst_error, worst_time: The greatest error in any pass, and when that is.
        out_of_beam: (m, 2): the first and last time of each stretch of a pass in which the error is
            over half the beamwidth. None if the mount has no beamwidth.
    """

    def __init__(
        self,
        path: Path,
        angles: Curve,
        error: Array,
        is_up: Any,
        rows: Any,
        beamwidth: float | None,
    ) -> None:
        self._path, self._sense, self._curve = path, path._sense, angles
        time = angles.time
        self.time, self.error, self._is_up = time[rows], error[rows], is_up[rows]
        self.passes: Array = time[spans_of(is_up) - [0, 1]]
        worst = np.where(is_up, error, -1.0).argmax()
        self.worst_error, self.worst_time = float(error[worst]), float(time[worst])
        self.out_of_beam: Array | Any = None
        if beamwidth is not None:
            self.out_of_beam = time[spans_of(is_up & (error > 0.5 * beamwidth)) - [0, 1]]

    def _base(self, times: Array) -> Base | None:
        return self._path._base(times)

    def _facts(self) -> dict[str, str]:
        return target_facts(self._path, self.time) | plan_facts(self)

    def _headline(self) -> str:
        worst = f"{round(math.degrees(self.worst_error), 6):.3g}° at t = {self.worst_time:g} s"
        return f"{len(self.time):,} times, with a worst error of {worst}"
