"""Stamps, gaps, and the samples on either side of a time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polhode.errors import counted, warn
from polhode.jit.elementwise import Array

Stamps = NDArray[np.int64]

# Up to this, float64 seconds hold every nanosecond.
EXACT_SECONDS = 2_000_000
GAP_STEPS = 5.0  # A gap is a step of over this many times the usual one.
HARMLESS_STEP = 0.02  # s. A streaming filter takes no shorter step for a long one.
_LONE, _NEIGHBOURS = 10.0, 4

DAY_NS = 86_400 * 10**9
_AHEAD_OF_TAI = {"TAI": 0.0, "GPS": -19.0, "TT": 32.184}

# Decimal times are not binary fractions: 0.3 / 0.1 is 2.9999999999999996, and means 3.
_ROUNDING = 8 * np.finfo(np.float64).eps


def snapped(ratios: Array) -> Array:
    nearest = np.rint(ratios)
    return np.where(np.abs(ratios - nearest) <= _ROUNDING * nearest, nearest, ratios)


def row_count(duration: float, rate: float) -> int:
    """One for each sample instant before the end, and one for the end."""
    return max(1, math.ceil(snapped(np.array(min(duration * rate, 1e30))))) + 1


def row_times(duration: float, rate: float) -> Array:
    times = np.arange(row_count(duration, rate)) / rate
    times[-1] = duration
    return times


def from_stamps(stamps: Stamps) -> tuple[int, Array]:
    """An epoch in nanoseconds, and the seconds since.

    The epoch is zero for small stamps. Otherwise it is the midnight before the first, so that logs
    of one day share it and their times can be compared as they are.
    """
    first = int(stamps.min()) if stamps.size else 0
    epoch = (
        0 if abs(first) < EXACT_SECONDS // 2 * 10**9 else max(first // DAY_NS * DAY_NS, -(2**63))
    )
    return epoch, (stamps - epoch) / 1e9


def leap_midnights() -> Stamps:
    """The POSIX stamps at which each of UTC's leap seconds ended."""
    import erfa

    table = erfa.leap_seconds.get()
    steps = table[1:][table["year"][:-1] >= 1972]  # Since then, each step is one second.
    months = (steps["year"].astype(np.int64) - 1970) * 12 + steps["month"] - 1
    return np.asarray(months.astype("datetime64[M]").astype("datetime64[ns]").view(np.int64))


def ahead_of_utc(system: str, stamp_ns: int) -> float | None:
    """In seconds, about that date. None for a time system that is not tied to UTC."""
    if system not in _AHEAD_OF_TAI:
        return 0.0 if system == "UTC" else None
    return 10.0 + int(leap_midnights().searchsorted(stamp_ns, "right")) + _AHEAD_OF_TAI[system]


def usual_step(time: Array) -> float:
    """The median of those that advance, or zero."""
    every = len(time) // 100_003 + 1  # A sample of the steps has the same median.
    steps = time[1::every] - time[:-1:every]
    steps = steps[steps > 0.0]
    return float(np.median(steps, overwrite_input=True)) if len(steps) else 0.0


def longest_step(time: Array) -> float:
    """Any longer step is a gap."""
    return GAP_STEPS * usual_step(time)


def is_gap(time: Array) -> NDArray[np.bool_]:
    """For each step."""
    return np.diff(time) > longest_step(time)


def gaps(time: Array) -> Array:
    """The times on both sides of each gap: (gaps, 2)."""
    before = np.flatnonzero(is_gap(time))
    return np.stack([time[before], time[before + 1]], axis=-1)


def spans_of(flags: Any) -> Any:
    """(k, 2): the first index of each stretch of true flags, and that after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def bridged_gaps(place: str, time: Array) -> NDArray[np.intp]:
    """The rows before the gaps that a polynomial must not reach across, with a warning.

    Those are also ten times the steps on either side, and so not just a slower stretch.
    """
    steps = np.diff(time)
    if len(steps) < 3 or steps.max() <= _LONE * steps.min():
        return np.empty(0, np.intp)
    at = np.flatnonzero(is_gap(time))
    first, last = np.maximum(at - _NEIGHBOURS, 0), np.minimum(at + 1 + _NEIGHBOURS, len(steps))
    before = (time[at] - time[first]) / np.maximum(at - first, 1)
    after = (time[last] - time[at + 1]) / np.maximum(last - at - 1, 1)
    if len(at := at[steps[at] > _LONE * np.maximum(before, after)]):
        warn(
            f"{place}: the times have {counted(len(at), 'gap')}, the first of {steps[at[0]]:.3g} s "
            f"after index {at[0]}. A gap is bridged by a straight line, so what follows it is "
            "less sure."
        )
    return at


class Bracket(NamedTuple):
    """For each of some times, the samples around it and how far it is from one to the other."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]
    fraction: Array
    covered: NDArray[np.bool_]  # Inside the samples' span, and not in a gap.

    @staticmethod
    def of(samples: Array, times: Array, longest: float) -> "Bracket":
        before = np.maximum(samples.searchsorted(times, "right") - 1, 0)
        after = np.minimum(before + (samples[before] < times), len(samples) - 1)
        span = samples[after] - samples[before]
        fraction = np.divide(times - samples[before], span, np.zeros(len(times)), where=span > 0.0)
        inside = (samples[0] <= times) & (times <= samples[-1])
        return Bracket(before, after, fraction, inside & (span <= longest))

    def linear(self, rows: Array) -> Any:
        """Along the last axis but one. What is not covered is NaN."""
        start, end = rows[..., self.before, :], rows[..., self.after, :]
        return np.where(
            self.covered[:, None], start + (end - start) * self.fraction[:, None], np.nan
        )
