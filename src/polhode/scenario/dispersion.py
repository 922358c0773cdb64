"""Numbers that differ from run to run."""

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array

MAX_SOBOL = 2000
_SOBOL_BITS = 30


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

    @property
    def std(self) -> float:
        return (self.max - self.min) / math.sqrt(12.0)

    def quantile(self, probability: Array) -> Array:
        return self.min + (self.max - self.min) * probability


@dataclass(frozen=True, eq=False)
class Sweep:
    """A value for each run. Runs past the last, which a reset may ask for, start it over."""

    values: Array

    @property
    def middle(self) -> float:
        return float(self.values[len(self.values) // 2])

    def of(self, runs: range) -> Array:
        return self.values[np.arange(runs.start, runs.stop) % len(self.values)]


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


@functools.lru_cache(maxsize=4)
def _sobol_basis(seed: int, dimensions: int) -> tuple[Any, Any]:
    """SciPy's first point and direction numbers. It can only walk to a point, and we jump.

    The points 2ᵏ − 1 and 2ᵏ differ by direction number k, wherever the walk has been before.
    """
    from scipy.stats import qmc

    rng = np.random.default_rng(key_of(seed, "sobol"))
    engine = qmc.Sobol(dimensions, bits=_SOBOL_BITS, rng=rng)
    pairs = np.empty((_SOBOL_BITS, 2, dimensions), np.uint32)
    for bit in range(_SOBOL_BITS):
        engine.num_generated = 2**bit - 1
        pairs[bit] = engine.random(2) * 2.0**_SOBOL_BITS
    return pairs[0, 0], pairs[:, 0] ^ pairs[:, 1]


def sobol_points(seed: int, names: Sequence[str], runs: range) -> dict[str, Array]:
    """For each name a coordinate, in (0, 1), of the points with the runs' numbers."""
    shift, directions = _sobol_basis(seed, len(names))
    numbers = np.arange(runs.start, runs.stop)
    points, gray = np.tile(shift, (len(runs), 1)), numbers ^ (numbers >> 1)
    for bit, direction in enumerate(directions[: runs.stop.bit_length()]):
        points ^= direction * ((gray >> bit) & 1).astype(points.dtype)[:, None]
    return dict(zip(names, (points.T + 0.5) * 2.0**-_SOBOL_BITS, strict=True))
