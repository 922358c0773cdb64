"""Estimates with confidence intervals, and shares of variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from polhode.jit.elementwise import Array


class Interval(NamedTuple):
    """An estimate, and the ends of its confidence interval."""

    estimate: float
    low: float
    high: float


def proportion(count: int, total: int, confidence: float) -> Interval:
    """Clopper and Pearson's interval, which covers at least as often as it says."""
    tail = 0.5 * (1.0 - confidence)
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1.0 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))


def percentile(ordered: Array, percent: float, confidence: float) -> Interval:
    """Between two order statistics, whatever the distribution. With few runs, unbounded."""
    from scipy.stats import binom

    if not (count := len(ordered)):
        return Interval(np.nan, np.nan, np.nan)
    tail, share = 0.5 * (1.0 - confidence), percent / 100.0
    first, last = (int(rank) for rank in binom.ppf([tail, 1.0 - tail], count, share))
    below, fraction = divmod(share * (count - 1), 1.0)
    a, b = ordered[int(below)], ordered[min(int(below) + 1, count - 1)]
    low, high = ordered[first - 1] if first else -np.inf, ordered[last] if last < count else np.inf
    return Interval(float(a + (b - a) * fraction), float(low), float(high))


def share_of_variance(bins: np.ndarray, values: Array) -> float:
    """Var(E[y | x]) / Var(y), Sobol's first-order index, from bins of x, less what chance gives."""
    counts, offsets = np.bincount(bins), values - values.mean()
    used, whole = counts > 0, float(offsets @ offsets)
    between = float((np.bincount(bins, offsets)[used] ** 2 / counts[used]).sum())
    within = (whole - between) / max(len(values) - used.sum(), 1)
    return max(0.0, (between - (used.sum() - 1) * within) / whole) if whole > 0.0 else 0.0


def share_by_chance(runs: int, parameters: int) -> float:
    """What the greatest share of so many that have no effect exceeds once in twenty studies."""
    from scipy.special import chdtri

    freedom = _bin_count(runs) - 1
    return float((chdtri(freedom, 0.05 / max(parameters, 1)) - freedom) / max(runs - freedom, 1))


def _bin_count(size: int) -> int:
    """Two bins would miss over a third of a straight line's share."""
    return int(np.clip(max(np.sqrt(size) / 4.0, min(size / 5.0, 12.0)), 2, 50))


def binned(values: Array) -> np.ndarray:
    """Into bins of equal count."""
    count = _bin_count(len(values))
    edges = np.quantile(values, np.arange(1, count) / count)
    return edges.searchsorted(values).astype(np.uint8)
