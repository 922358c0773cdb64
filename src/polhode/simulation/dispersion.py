"""Numbers that differ from run to run."""

import hashlib
from dataclasses import dataclass

import numpy as np

from polhode.jit.elementwise import Array


@dataclass(frozen=True)
class Normal:
    mean: float
    std: float

    @property
    def middle(self) -> float:
        return self.mean

    def quantile(self, probability: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(self.mean + self.std * ndtri(probability))


@dataclass(frozen=True)
class Uniform:
    min: float
    max: float

    @property
    def middle(self) -> float:
        return 0.5 * self.min + 0.5 * self.max

    def quantile(self, probability: Array) -> Array:
        return self.min + (self.max - self.min) * probability


def key_of(seed: int, name: str) -> int:
    """128 bits for a generator."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:16], "little")


def probabilities(seed: int, name: str, runs: range) -> Array:
    """For each run a number in (0, 1) that depends on the seed, the run and the name alone.

    It is word number `run` of the Philox stream (Salmon et al., "Parallel random numbers: as easy
    as 1, 2, 3", SC 2011) whose key is a hash of the seed and the name.
    """
    counter, skipped = divmod(runs.start, 4)  # Each value of the counter gives four words.
    words = np.random.Philox(counter=counter, key=key_of(seed, name)).random_raw(
        skipped + len(runs)
    )[skipped:]
    return ((words >> np.uint64(12)) + 0.5) * 2.0**-52
