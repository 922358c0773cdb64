"""The range, mean and spread of some runs over time, in a form that can be merged."""

import base64
import zlib
from dataclasses import dataclass

import numpy as np

from polhode.jit.devices import on_host
from polhode.jit.elementwise import Array

NAMES = ("px", "py", "pz", "vx", "vy", "vz", "tilt", "tracking_error")


@dataclass(frozen=True, eq=False)
class Envelope:
    """A quantity over time. A run counts until it diverges, and one that has ended stays as it was.

    Attributes:
        time, count, min, max, mean, std: (n,) each.
    """

    time: Array
    count: Array
    min: Array
    max: Array
    mean: Array
    std: Array


def summed(values: Array) -> Array:
    """Over the first axis, stacked: count, min, max, mean and Σ(x − mean)².

    Values that are on a GPU are summed there.
    """
    count, total, gaps = np.full_like(values[0], len(values)), values.sum(axis=0), None
    least, most = values.min(axis=0), values.max(axis=0)
    if np.isnan(total).any():
        gaps = np.isnan(values)
        count, total = np.isfinite(values).sum(axis=0, dtype=float), np.nansum(values, axis=0)
        least = np.where(count > 0, np.where(gaps, np.inf, values).min(axis=0), np.nan)
        most = np.where(count > 0, np.where(gaps, -np.inf, values).max(axis=0), np.nan)
    offsets = values - (mean := total / np.maximum(count, 1.0))
    offsets = offsets if gaps is None else np.where(gaps, 0.0, offsets)
    sums = np.stack([count, least, most, mean, np.square(offsets, out=offsets).sum(axis=0)])
    on_the_host: Array = on_host(sums)
    return on_the_host


def merged(a: Array, b: Array) -> Array:
    """Chan, Golub and LeVeque's update."""
    count, gap = a[0] + b[0], b[3] - a[3]
    share = b[0] / np.maximum(count, 1.0)
    squares = a[4] + b[4] + gap * gap * a[0] * share
    return np.stack([count, np.fmin(a[1], b[1]), np.fmax(a[2], b[2]), a[3] + gap * share, squares])


def as_text(sums: Array) -> str:
    return base64.b64encode(zlib.compress(sums.astype("<f8").tobytes(), 1)).decode()


def from_text(text: str, times: int) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f8").reshape(5, times, -1)


def of_one(time: Array, sums: Array, index: int) -> Envelope:
    count, least, most, mean, squares = sums[..., index]
    std = np.sqrt(squares / np.maximum(count - 1.0, 1.0))
    return Envelope(
        time, count, least, most, *(np.where(count > 0, x, np.nan) for x in (mean, std))
    )
