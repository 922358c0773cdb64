"""How far an estimate can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array

HEADING_LIMIT = np.radians(15.0)  # A heading with a larger sigma has not been found.

_CORRELATED = 0.4
_WANDER_LAGS = (0.4, 1.0, 2.0)  # s: the longest of the short lags, and the range of the long ones.
_SLOWEST_WANDER = 1000.0  # s
_SLACK = 1.4  # On the band of the mean, for noise that is never quite as modelled.


@dataclass(frozen=True, eq=False)
class Innovations:
    """Each position fix less what the filter expected just before it, in metres and world axes.

    Attributes:
        time: (m,), on the IMU's clock.
        values: (m, 3).
        sigma: (m, 3), the size that the filter expected of them.
        squared: (m,), normalised. Its mean should be three.
        refused: (m,) flags for the outliers.
        withheld: (m,) flags for those in `drop_fixes`.
    """

    time: Array
    values: Array
    sigma: Array
    squared: Array
    refused: Any
    withheld: Any

    @property
    def used(self) -> Any:
        return ~self.refused & ~self.withheld

    def _settled(self) -> Any:
        """The first two only give the position and the velocity."""
        return np.flatnonzero(self.used)[2:]

    @property
    def mean(self) -> float:
        """Of `squared`, over three, for the fixes that were used. It should be near one."""
        rows = self._settled()
        return float(self.squared[rows].mean() / 3.0) if len(rows) else np.nan

    @property
    def band(self) -> tuple[float, float]:
        """Where `mean` lies 99 times in 100, by Wilson and Hilferty's form, with some slack."""
        spread = 2.0 / (27.0 * max(len(self._settled()), 1))
        low, high = (max(1.0 - spread + z * np.sqrt(spread), 0.0) ** 3 for z in (-2.58, 2.58))
        return float(low / _SLACK), float(high * _SLACK)

    @property
    def correlation(self) -> float:
        """Of each with the next, where an honest filter has none."""
        white = (self.values / self.sigma)[self._settled()]
        return float((white[1:] * white[:-1]).sum() / ((white * white).sum() + 1e-300))

    @cached_property
    def _wander(self) -> bool:
        """Whether they are small because the filter follows errors that wander slowly.

        For errors of the stated size with a time constant τ, a sixth of the mean square of their
        second difference over a time t grows as 2t / 3τ. White noise, however overstated, gives no
        such growth, and nor does the smooth lag of a filter that heeds its fixes too little.
        """
        if len(rows := self._settled()) <= 9 or not self.mean < self.band[0]:
            return False
        step, white = np.median(np.diff(self.time[rows])), (self.values / self.sigma)[rows]
        brief, first, last = np.rint(np.divide(_WANDER_LAGS, step)).astype(int).tolist()
        lags = np.arange(1, max(brief, 1) + 1), np.arange(max(first, 2), max(last, 2) + 1)
        if 3 * lags[1][-1] > len(rows):
            return False

        def spread(n: int) -> float:
            return float(np.mean((white[2 * n :] - 2.0 * white[n:-n] + white[: -2 * n]) ** 2) / 6.0)

        near, far = (np.mean([*map(spread, each)]) for each in lags)
        least = 2.0 * step * (lags[1].mean() - lags[0].mean()) / (3.0 * _SLOWEST_WANDER)
        chance = 2.0 / np.sqrt(white.size)  # Two sigmas of a correlation.
        return bool(self.correlation > chance and far - near > max(least, chance * near))

    @property
    def persist(self) -> bool:
        """Whether each fix has much the error of the last, as a satellite receiver's do."""
        count = len(self._settled())
        is_correlated = count > 9 and self.correlation > max(_CORRELATED, 2.0 / np.sqrt(count))
        return is_correlated or self._wander

    @property
    def fit(self) -> str:
        """As `Navigation.fit`."""
        if self.refused.sum() > 0.25 * (~self.withheld).sum() or self.mean > self.band[1]:
            return "optimistic"
        if len(self._settled()) < 5:
            return "unknown"
        return "cautious" if self.mean < self.band[0] and not self._wander else "consistent"


@dataclass(frozen=True)
class Outage:
    """The drift while fixes were withheld, in metres from those fixes.

    Attributes:
        start, end: In seconds from the IMU's first sample.
        drift: Of the filter, at the last of them.
        sigma: What the filter expected of that.
        worst: Of the estimate that is returned, at any of them.
    """

    start: float
    end: float
    drift: float
    sigma: float
    worst: float


def outages(
    spans: Sequence[tuple[float, float]], seen: Innovations, zero: float, misses: Array
) -> tuple[Outage, ...]:
    found = []
    for start, end in spans:
        rows = np.flatnonzero(
            seen.withheld & (start <= seen.time - zero) & (seen.time - zero <= end)
        )
        if len(rows):
            drift, sigma = (
                float(np.linalg.norm(each[rows[-1]])) for each in (seen.values, seen.sigma)
            )
            found.append(Outage(start, end, drift, sigma, float(misses[rows].max())))
    return tuple(found)
