"""Where a mount cannot follow a target, finds the motion whose worst pointing error is least.

In such a window each axis is a quadratic B-spline, whose angle, rate and acceleration are within
limits if its coefficients and their differences are. The error is not convex in the angles, so
it is linearised, and cone programmes are solved until it stops falling.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from polhode.conic import Affine, minimised
from polhode.jit.elementwise import Array
from polhode.logs.timing import spans_of
from polhode.pointing.limits import SLACK, Axes, Axis, pointing_error, residual

_PIECES, _LONGEST_PIECE = 100, 1.0  # Of a window's spline, unless its samples are further apart.
_MEAN_WEIGHT = 0.01  # Beside the worst error, so that the mount is on target wherever it can be.
_MOST_ROUNDS, _SETTLED = 30, 2e-4
_INSIDE = 1.0 - 1e-6  # Of a limit, for the solver's tolerance.
_DAMPING = 1e-3  # On a step, which settles what the error leaves open.


def within_limits(
    axes: Axes, time: Array, wanted: Array, rough: Array, target: Array, is_up: Any
) -> Array:
    """The (n, 2) angles that are `wanted`, changed where the limits forbid them.

    `rough` says which way round to go there.
    """
    troubled = _troubled(axes, time, wanted)
    solved: dict[tuple[int, int], tuple[Array, bool] | None] = {}
    while True:
        windows = [(first, last) for first, last in spans_of(troubled).tolist()]
        for first, last in (each for each in windows if each not in solved):
            window = _Window(axes, time, wanted, slice(first, last), target, is_up)
            solved[first, last] = window.solved(rough[first:last])
        short = [w for w in windows if not (solved[w] or (0, False))[1] and w != (0, len(time))]
        if not short:
            break
        for first, last in short:
            more = (last - first) // 2 + 2
            troubled[max(first - more, 0) : last + more] = True
    angles = wanted.copy()
    for first, last in windows:
        found = solved[first, last]
        assert found is not None, "A mount that is free at both ends can always stand still."
        angles[first:last] = found[0]
    return angles


def _troubled(axes: Axes, time: Array, wanted: Array) -> Any:
    """Flags the samples that a limit may bear on."""
    changes = np.zeros(len(time) + 1, np.int64)
    for axis, angle in zip(axes, wanted.T, strict=True):
        for at, margin in _faults(axis, time, angle):
            starts = np.maximum(time.searchsorted(time[at] - margin) - 3, 0)
            stops = np.minimum(time.searchsorted(time[at] + margin) + 4, len(time))
            np.add.at(changes, starts, 1)
            np.add.at(changes, stops, -1)
    flags = changes.cumsum()[:-1] > 0
    for first, last in spans_of(~flags):  # Between two windows, each needs a rate to join on to.
        flags[first:last] |= last - first < 2
    return flags


def _faults(axis: Axis, time: Array, angle: Array) -> Iterator[tuple[Any, Any]]:
    """Indices where the axis cannot follow, and the seconds around each that it needs."""
    rates = np.diff(angle) / np.diff(time)
    if np.abs(rates).max() > axis.rate * (1.0 + SLACK):
        # To be on target at one time and at another that is out of reach is impossible.
        run, apart = axis.rate * (time - time[0]), np.zeros(len(time))
        for signed in (angle, -angle):
            ahead, behind = signed - run, (signed + run)[::-1]
            apart = np.maximum(apart, ahead - np.minimum.accumulate(ahead))
            apart = np.maximum(apart, (behind - np.minimum.accumulate(behind))[::-1])
        yield np.flatnonzero(apart > 0.0), 2.5 * axis.rate / axis.acceleration
    allowed = 0.5 * (time[2:] - time[:-2]) * axis.acceleration
    sudden = np.flatnonzero(np.abs(np.diff(rates)) > allowed * (1.0 + SLACK))
    speeds = np.minimum(np.maximum(np.abs(rates[sudden]), np.abs(rates[sudden + 1])), axis.rate)
    yield sudden + 1, 2.5 * speeds / axis.acceleration


class _Window:
    """Its unknowns are the coefficients of the azimuth and then of the elevation."""

    def __init__(
        self, axes: Axes, time: Array, wanted: Array, rows: slice, target: Array, is_up: Any
    ) -> None:
        from scipy import sparse
        from scipy.interpolate import BSpline

        self._axes, own = axes, time[rows]
        pieces = min(len(own) - 1, max(_PIECES, math.ceil((own[-1] - own[0]) / _LONGEST_PIECE)))
        knots = np.linspace(own[0], own[-1], pieces + 1)[np.r_[0, 0, : pieces + 1, -1, -1]]
        self._basis = BSpline.design_matrix(own, knots, 2).tocsr()
        self._greville = 0.5 * (knots[1:-2] + knots[2:-1])
        self._time, self._target, self._is_up = own, target[rows], is_up[rows]

        def derivative(spans: Array) -> Any:
            shape = len(spans), len(spans) + 1
            return sparse.diags_array([-1.0 / spans, 1.0 / spans], offsets=[0, 1], shape=shape)

        self._angle = sparse.eye_array(pieces + 2, format="csr")
        self._rate = derivative(np.diff(self._greville)).tocsr()
        self._acceleration = derivative(np.diff(knots[2:-2])) @ self._rate
        # The place of each end that must join on, with the angles and the rates there.
        beside = [(0, rows.start, rows.start - 1), (-1, rows.stop - 1, rows.stop)]
        self._joins = [
            (end, wanted[own], (wanted[own] - wanted[other]) / (time[own] - time[other]))
            for end, own, other in beside
            if 0 <= other < len(time)
        ]

    def solved(self, rough: Array) -> tuple[Array, bool] | None:
        """The angles, and whether they rejoin the target in good time. None if they cannot."""
        now = np.column_stack([np.interp(self._greville, self._time, each) for each in rough.T])
        up = np.flatnonzero(self._is_up)
        checked = up[:: max(1, len(up) // (2 * len(now)))]
        merit = math.inf
        for _ in range(_MOST_ROUNDS):
            errors = self._errors(now)
            peaks = up[1:-1][(errors[1:-1] > errors[:-2]) & (errors[1:-1] >= errors[2:])]
            ends = up[[0, -1]] if len(up) else up
            step = self._step(now, np.union1d(checked, np.r_[peaks, ends]))
            if step is None:
                break
            # Both ends of a step are within the limits, and so is all between, but for the first.
            shares = [1.0] if merit == math.inf else 0.5 ** np.arange(6.0)
            tried = [self._merit(now + share * step) for share in shares]
            before, merit = merit, min(*tried, merit)
            now = now + shares[np.argmin(tried)] * step * (merit < before)
            if before - merit <= _SETTLED * merit + 1e-8:
                break
        if merit == math.inf:
            return None
        return self._basis @ now, self._rejoins(now)

    def _errors(self, coefficients: Array) -> Array:
        (azimuth, elevation), target = (self._basis @ coefficients).T, self._target.T
        errors: Array = pointing_error(azimuth - target[0], elevation, target[1])[self._is_up]
        return errors

    def _merit(self, coefficients: Array) -> float:
        errors = self._errors(coefficients)
        return float(errors.max() + _MEAN_WEIGHT * errors.mean()) if len(errors) else 0.0

    def _rejoins(self, coefficients: Array) -> bool:
        """If so, a longer window would not help, since no limit holds it next to an end."""
        rates, accelerations = self._rate @ coefficients, self._acceleration @ coefficients
        most = 0.99 * np.array(self._axes).T
        is_held = np.abs(accelerations) > most[3]
        is_held |= (np.abs(rates[1:]) > most[2]) | (np.abs(rates[:-1]) > most[2])
        return not any(is_held[end].any() for end, _, _ in self._joins)

    def _step(self, now: Array, rows: Any) -> Array | None:
        """The unknowns are that, a bound on the error at each of the rows, and one on them all."""
        from scipy import sparse

        size, count = len(now), len(rows)
        widths = size, size, count, 1

        def placed(matrix: Any, block: int) -> Any:
            parts = [sparse.csr_array((matrix.shape[0], width)) for width in widths]
            return sparse.hstack([*parts[:block], matrix, *parts[block + 1 :]], "csr")

        zero, positive = list[Affine](), list[Affine]()
        for block, (axis, own) in enumerate(zip(self._axes, now.T, strict=True)):
            rate, acceleration = _INSIDE * axis.rate, _INSIDE * axis.acceleration
            for matrix, low, high in (
                (self._angle, axis.low, axis.high),
                (self._rate / rate, -1.0, 1.0),
                (self._acceleration / acceleration, -1.0, 1.0),
            ):
                if high < math.inf and matrix.count_nonzero():
                    value, slope = matrix @ own, placed(matrix, block)
                    positive += [Affine(slope, value - low), Affine(-slope, high - value)]
            for end, angles, rates in self._joins:
                for matrix, value in ((self._angle[[end]], angles), (self._rate[[end]], rates)):
                    zero.append(Affine(placed(matrix, block), matrix @ own - value[block]))

        basis, target = self._basis[rows], self._target[rows].T
        azimuth, elevation = (basis @ now).T
        across, up, along = residual(azimuth - target[0], elevation, target[1])
        bounds = placed(sparse.eye_array(count), 2)
        positive.append(Affine(placed(sparse.csr_array(np.ones((count, 1))), 3) - bounds, 0.0))
        worst = placed(sparse.eye_array(1), 3)
        positive.append(Affine(worst, 0.0))
        cone = [
            Affine(bounds, 0.0),
            Affine(placed(sparse.diags_array(np.cos(elevation)) @ basis, 0), across),
            Affine(placed(basis, 1), up),
            Affine(0.0 * bounds, along),
        ]
        damping = np.r_[np.full(2 * size, _DAMPING / size), np.zeros(count + 1)]
        cost = np.r_[np.zeros(2 * size), np.full(count, _MEAN_WEIGHT / max(count, 1)), 1.0]
        limits = {"zero": zero, "positive": positive}
        found = minimised(sparse.diags_array(damping), cost, **limits, cones=[cone] * bool(count))
        return None if found is None else found[: 2 * size].reshape(2, size).T
