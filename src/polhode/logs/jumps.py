"""Finds the steps in a logged position or attitude that the motion around them does not explain."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from polhode.jit.elementwise import Array
from polhode.logs.status import Reset
from polhode.logs.timing import is_gap, spans_of
from polhode.logs.trajectory import Trajectory

_NEIGHBOURS = 10  # Steps on each side, whose median is the motion where no rate is logged.
_OUTSTANDING = 10.0  # Times the misfit that a twentieth of the steps exceed.
_CALM = 0.1  # The most misfit around a jump, over its own, where no rate is logged.
# The least rate of a jump, its least size, and how that is shown.
_KINDS = {
    "position": (2.0, 0.5, 1.0, "m"),
    "attitude": (1.0, np.radians(5.0), np.degrees(1.0), "deg"),
}
_CHUNK = 1 << 16


@np.errstate(all="ignore")
def jumps(log: Trajectory) -> list[Reset]:
    """Of one run. A jump that resampling has spread over several rows counts as one."""
    if len(log) <= 2 * _NEIGHBOURS + 1:
        return []
    steps, found = np.diff(log.time), list[Reset]()
    steps[is_gap(log.time) | (steps <= 0.0)] = np.nan
    if log.position is not None:
        found += _outstanding(
            "position", log.time, np.diff(log.position, axis=0), steps, log.velocity
        )
    if log.attitude is not None:
        turns = log.attitude[1:].minus(log.attitude[:-1])
        found += _outstanding("attitude", log.time, turns, steps, log.angular_velocity)
    return sorted(found)


def _running_median(rates: Array) -> Array:
    padded = np.pad(rates, ((_NEIGHBOURS, _NEIGHBOURS), (0, 0)), "reflect")
    windows = sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0)
    parts = np.array_split(windows, len(windows) // _CHUNK + 1)
    return np.concatenate([np.sort(part)[..., _NEIGHBOURS] for part in parts])


def _outstanding(
    quantity: str, time: Array, moves: Array, steps: Array, logged: Array | None
) -> list[Reset]:
    least_rate, least_size, scale, unit = _KINDS[quantity]
    rates = moves / steps[:, None]
    expected = _running_median(rates) if logged is None else 0.5 * (logged[1:] + logged[:-1])
    misfit = np.linalg.norm(unexplained := rates - expected, axis=1)
    if logged is not None:  # Between its samples, a rate that changes fast could have been any.
        misfit -= np.linalg.norm(np.diff(logged, axis=0), axis=1)
    if not (known := np.isfinite(misfit)).any():
        return []
    is_off = known & (misfit > max(least_rate, _OUTSTANDING * np.quantile(misfit[known], 0.95)))
    found = []
    for first, last in spans_of(is_off):
        size = np.linalg.norm(steps[first:last] @ unexplained[first:last])
        around = np.r_[misfit[max(0, first - _NEIGHBOURS) : first], misfit[last:][:_NEIGHBOURS]]
        is_alone = not (around > _CALM * misfit[first:last].max()).any()  # Unlike in a tumble.
        if size > least_size and (is_alone or logged is not None):
            found.append(Reset(float(time[last]), quantity, f"jump of {scale * size:.3g} {unit}"))
    return found
