"""The overlapping Allan variance."""

import numpy as np
from numpy.typing import ArrayLike

from polhode import units
from polhode.errors import InputError
from polhode.groups.arrays import as_floats, require_finite
from polhode.groups.forms import SCALAR
from polhode.inertial.readings import magnitude
from polhode.jit.elementwise import Array
from polhode.jit.fold import Fold, Indices, Runs

_RUN = 4000  # Terms that one lane sums. A power of two would have lanes share the cache's sets.


def _with_term(total: float, before: float, middle: float, after: float) -> float:
    """Adds the square of the phase's second difference."""
    bend = (after - middle) - (middle - before)
    return total + bend * bend


_SUM = Fold(_with_term, SCALAR, [], [SCALAR] * 3)


def allan_deviation(samples: ArrayLike, rate: float | str, taus: ArrayLike | None = None) -> Array:
    """The overlapping Allan deviation of evenly spaced readings, in their own unit.

    Args:
        samples: (n,) or (n, k): rates or specific forces, and not their integrals.
        rate: Samples a second.
        taus: Averaging times in seconds, up to half the log. Each is rounded to a whole number of
            samples. By default they are 1, 2, 4, … samples.

    Returns:
        A row for each tau, with a column for each of `samples`.

    >>> from polhode.inertial import allan_deviation
    >>> white = np.random.default_rng(1).normal(size=1_000_000)
    >>> allan_deviation(white, rate=100, taus=[0.01, 1.0]).round(2)
    array([1. , 0.1])
    """
    table = as_floats(samples, "allan_deviation: samples")
    if table.ndim not in (1, 2) or len(table) < 2 or table.size > len(table) ** 2:
        raise InputError(
            f"allan_deviation: samples has the shape {table.shape}. Give (n,) or (n, k), with a "
            "row for each of two times or more. If its times are columns, transpose it."
        )
    require_finite(table, "allan_deviation: samples", 0)
    if not (hertz := magnitude("allan_deviation: rate", rate, units.FREQUENCY)):
        raise InputError("allan_deviation: rate is 0. Give the samples a second.")
    sizes = _sizes(taus, hertz, len(table))
    variances, _ = allan_variance(
        table.reshape(len(table), -1), np.array([[0, len(table)]]), sizes.ravel()
    )
    if not np.isfinite(variances).all():
        raise InputError("allan_deviation: the samples' squares overflow. Use a larger unit.")
    return np.sqrt(variances).reshape(sizes.shape + table.shape[1:])


def _sizes(taus: ArrayLike | None, rate: float, count: int) -> Indices:
    """Of the averages, in samples."""
    if taus is None:
        return 1 << np.arange((count // 2).bit_length())
    seconds = as_floats(taus, "allan_deviation: taus").astype(np.float64)
    require_finite(seconds, "allan_deviation: taus", 0)
    with np.errstate(over="ignore"):
        sizes = np.rint(seconds * rate)
    if len(wrong := seconds[(sizes < 1) | (sizes > count // 2)]):
        raise InputError(
            f"allan_deviation: taus has {wrong[0]:g} s. For {count:,} samples at {rate:g} Hz, give "
            f"times from one sample, {1 / rate:g} s, to half the log, {count // 2 / rate:g} s."
        )
    return sizes.astype(np.int64)


def allan_variance(samples: Array, stretches: Indices, sizes: Indices) -> tuple[Array, Indices]:
    """σ²(m) = ⟨(xᵢ₊₂ₘ − 2xᵢ₊ₘ + xᵢ)²⟩ / 2m², where the phase x is the samples' running sum.

    The mean is over the terms that lie within one of the stretches, each a first row and an end,
    of which one must hold two averages. It comes with the number of terms at each size.
    """
    runs = [_runs(stretches, size) for size in sizes]
    sums = np.empty((len(sizes), samples.shape[1]))
    phase, zero = np.zeros((len(samples) + 1, 1)), np.zeros((1, 1))
    for column, readings in enumerate(samples.T):
        with np.errstate(all="ignore"):
            # An offset changes no term, but its sum would take digits from all of them.
            for first, end in stretches:
                steps = phase[first + 1 : end + 1, 0]
                steps[:] = readings[first:end]
                steps -= steps.mean()
                steps[0] += phase[first, 0]
                np.cumsum(steps, out=steps)
            for row, (size, terms) in enumerate(zip(sizes, runs, strict=True)):
                sums[row, column] = _SUM(terms, zero, phase, phase[size:], phase[2 * size :]).sum()
    counts = np.array([terms.rows for terms in runs], np.int64)
    return sums / (2.0 * counts * np.square(sizes, dtype=float))[:, None], counts


def _runs(stretches: Indices, size: int) -> Runs:
    ends = stretches[:, 1] + 1 - 2 * size
    firsts = [np.arange(first, end, _RUN) for first, end in zip(stretches[:, 0], ends, strict=True)]
    first = np.concatenate(firsts)
    end = np.minimum(first + _RUN, np.repeat(ends, [len(each) for each in firsts]))
    return Runs(first, end, int((end - first).sum()))
