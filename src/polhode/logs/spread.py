"""One number of each run, summed up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Spread(NamedTuple):
    """Over the `runs` that have a finite number. With none, the rest is NaN."""

    runs: int
    mean: float
    std: float
    min: float
    max: float

    @staticmethod
    @np.errstate(all="ignore")
    def of(by_run: ArrayLike) -> "Spread":
        numbers = np.ravel(by_run).astype(np.float64)
        if not len(known := numbers[np.isfinite(numbers)]):
            return Spread(0, *[np.nan] * 4)
        return Spread(len(known), known.mean(), known.std(), known.min(), known.max())

    def __str__(self) -> str:
        return self.in_words("")

    def in_words(self, unit: str) -> str:
        unit = f" {unit}".rstrip()
        if self.runs < 2:
            return (f"{self.mean + 0.0:.6g}" if self.runs else "none") + unit
        return (
            f"{self.mean + 0.0:.6g} ± {self.std:.3g}{unit}, from {self.min + 0.0:.6g} to "
            f"{self.max + 0.0:.6g} in {self.runs:,} runs"
        )
