"""The sixth-order Magnus step for q̇ = ½ q ⊗ (0, ω).

Blanes, Casas and Ros, "Improved high order integrators based on the Magnus expansion", BIT 40,
2000. The rate multiplies on the right here, so their bracket [a, b] is b × a.
"""

import math
from collections.abc import Sequence

from polhode.algebra.vector import Vec3, cross

_INNER = 0.5 / math.sqrt(5.0)
NODES = (0.0, 0.5 - _INNER, 0.5 + _INNER, 1.0)  # Lobatto's, as fractions of the step.


def rotation_vector(turns: Sequence[Vec3], integral: Vec3 | None = None) -> Vec3:
    """From ω Δt at the `NODES`, and from ∫ ω dt if that is known."""
    start, early, late, end = turns
    outer, inner = (start + end) * (1.0 / 12.0), (early + late) * (5.0 / 12.0)
    mean = outer + inner if integral is None else integral
    second_moment = outer * 0.25 + inner * (_INNER * _INNER)
    a1 = mean * 2.25 - second_moment * 15.0
    a2 = (end - start) * 0.5 + (late - early) * (5.0 * _INNER)
    a3 = second_moment * 180.0 - mean * 15.0
    c1 = cross(a2, a1)
    c2 = cross(a1, a3 * 2.0 + c1) * (1.0 / 60.0)
    return mean + cross(a2 + c2, c1 - a1 * 20.0 - a3) * (1.0 / 240.0)
