"""Samples a path as finely as its own motion needs, and finds its peak rates."""

from typing import NamedTuple

import numpy as np

from polhode.jit.elementwise import Array
from polhode.pointing.path import Path

_EVEN_SAMPLES = 4000
_MANY_PIECES = 50_000  # So many are sampled at their halves, and fewer at their quarters.
_WIDEST_STEP = np.radians(2.0)
_MOST_ADDED, _MOST_HALVINGS = 200_000, 64
_MOST_CANDIDATES, _FEWEST_CANDIDATES, _CLIMBS = 16_384, 16, 20


class Survey(NamedTuple):
    times: Array  # Uneven, and with each peak among them.
    peak_rates: dict[str, float]  # In rad/s: of the mount's two axes, and against the world.


def survey(path: Path, start: float, end: float) -> Survey:
    times = _resolved(path, _pieces(path, start, end))
    rates, peaks = _rates(path, times), {}
    for column, name in enumerate(("azimuth", "elevation", "total")):
        peaks[name] = _peak(path, column, times, rates[:, column])
    return Survey(
        np.union1d(times, [time for time, _ in peaks.values()]),
        {name: rate for name, (_, rate) in peaks.items()},
    )


def _rates(path: Path, times: Array) -> Array:
    total = np.linalg.norm(path.angular_velocity(times), axis=1)
    return np.column_stack([np.abs(path.mount_rates(times)), total])


def _pieces(path: Path, start: float, end: float) -> Array:
    """Times on both sides of each corner and between every two, however close they are."""
    corners = path._corners
    edges = np.r_[start, corners[(start < corners) & (corners < end)], end]
    shares = np.arange(0.0, 1.0, 0.25 if len(edges) < _MANY_PIECES else 0.5)
    within = edges[:-1, None] + np.diff(edges)[:, None] * shares
    even = np.linspace(start, end, _EVEN_SAMPLES, endpoint=False)
    return np.unique(np.r_[within.ravel(), np.nextafter(edges[1:], start), even])


def _resolved(path: Path, times: Array) -> Array:
    """Halves the steps in which an angle moves far, as the azimuth does close to the zenith."""
    angles, found, budget = path.mount_angles(times), [times], _MOST_ADDED
    steps = np.column_stack([times, angles])
    before, after = steps[:-1], steps[1:]
    for _ in range(_MOST_HALVINGS):
        middles = 0.5 * (before[:, 0] + after[:, 0])
        moves = np.abs(after - before)[:, 1:].max(axis=1)
        wide = np.flatnonzero(
            (moves > _WIDEST_STEP) & (before[:, 0] < middles) & (middles < after[:, 0])
        )
        wide = wide[_greatest(moves[wide], budget // 2)]
        if not len(wide):
            break
        between = np.column_stack([middles[wide], path.mount_angles(middles[wide])])
        before, after = np.r_[before[wide], between], np.r_[between, after[wide]]
        found.append(between[:, 0])
        budget -= len(wide)
    return np.sort(np.concatenate(found))


def _peak(path: Path, column: int, times: Array, size: Array) -> tuple[float, float]:
    """The time and the size of one rate's peak, by closing in on the highest samples."""
    left, at, right = np.r_[times[0], times[:-1]], times, np.r_[times[1:], times[-1]]
    for climb in range(_CLIMBS):
        kept = _greatest(size, max(_MOST_CANDIDATES >> climb, _FEWEST_CANDIDATES))
        left, at, right, rows = left[kept], at[kept], right[kept], np.arange(len(kept))
        tried = np.stack([left, 0.5 * (left + at), at, 0.5 * (at + right), right])
        earlier, later = _rates(path, tried[1::2].ravel())[:, column].reshape(2, -1)
        sizes = np.stack([earlier, size[kept], later])
        best = sizes.argmax(axis=0)
        left, at, right = (tried[best + step, rows] for step in range(3))
        size = sizes[best, rows]
    return float(at[size.argmax()]), float(size.max())


def _greatest(sizes: Array, count: int) -> np.ndarray:
    """The indices of at most so many."""
    return np.argpartition(-sizes, count)[:count] if count < len(sizes) else np.arange(len(sizes))
