"""Random numbers that are a function of where they are used, so that nothing carries a state."""

import math
from collections.abc import Sequence

from polhode.algebra.elementary import small_sin_cos
from polhode.algebra.exponential import log_of_normal
from polhode.algebra.vector import Vec3
from polhode.jit import rough, sqrt, value
from polhode.jit.words import to_float, to_word

_LOW = 2**32 - 1
_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def philox(counter: Sequence[int], key: Sequence[int]) -> tuple[int, ...]:
    """Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", SC 2011)."""
    a, b, c, d = counter
    for done in range(10):
        first, second = (k + (done * step & _LOW) for k, step in zip(key, _KEY_STEPS, strict=True))
        p, q = (a & _LOW) * _MULTIPLIERS[0], (c & _LOW) * _MULTIPLIERS[1]
        a, b, c, d = (q >> 32) ^ b ^ first, q, (p >> 32) ^ d ^ second, p
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW


def _box_muller(first: int, second: int) -> tuple[float, float]:
    """Two standard normal numbers from two words of 32 bits. They reach 6.7 sigma."""
    radius = sqrt(-2.0 * log_of_normal((rough(to_float(first)) + 0.5) * 2.0**-32))
    centred = rough(to_float(second) - (2.0**31 - 0.5))
    sin, cos = small_sin_cos(centred * (0.5 * math.pi * 2.0**-32))
    for _ in range(2):  # From a quarter of the circle to all of it.
        sin, cos = (sin + sin) * cos, (cos - sin) * (cos + sin)
    return radius * cos, radius * sin


@value
class Noise:
    """All the noise of one run."""

    key: tuple[float, float]  # Of 32 bits each, from the seed.
    run: float

    def vectors(self, stream: int, tick: float, count: int) -> list[Vec3]:
        """Up to 20 vectors of standard normal numbers. `stream` tells one use from another."""
        run, time, key = to_word(self.run), to_word(tick), [to_word(half) for half in self.key]
        normals: list[float] = []
        for block in range(-(-3 * count // 4)):
            words = philox((time, (time >> 32) + (16 * stream + block << 20), run, run >> 32), key)
            normals += (*_box_muller(*words[:2]), *_box_muller(*words[2:]))
        return [Vec3(*normals[3 * index : 3 * index + 3]) for index in range(count)]
