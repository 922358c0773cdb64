"""The one family of coefficient functions behind every exponential and Jacobian.

Stumpff's functions are c_k(x) = Σ (−x)ⁿ / (2n + k)!. With x = θ²:

    c₀ = cos θ    c₁ = sin θ / θ    c₂ = (1 − cos θ) / θ²    c₃ = (θ − sin θ) / θ³

The series is used to a little past a half turn, where it is still good to rounding and the closed
forms have long stopped cancelling. So no angle is special, zero least of all.
"""

import math

from polhode.algebra.elementary import Series, polynomial, series, sin_cos, stumpff_coefficient
from polhode.jit import branches, sqrt

SERIES_LIMIT = 10.0  # Of θ².


class Stumpff:
    """Some of the functions, named as in "c2 c3 c2'", where a prime is a derivative in x.

    They are evaluated together so that they share one branch, and one sine beyond it. With
    `half_angle` they are those of θ/2, whose series are shorter.
    """

    def __init__(self, names: str, *, half_angle: bool = False) -> None:
        self._scale = 0.25 if half_angle else 1.0
        self._terms = [(int(name[1]), name.count("'")) for name in names.split()]
        self._series = [_series(k, m, self._scale * SERIES_LIMIT) for k, m in self._terms]

    @branches
    def __call__(self, angle_squared: float) -> tuple[float, ...]:
        x = angle_squared * self._scale
        if angle_squared <= SERIES_LIMIT:
            return tuple([polynomial(coefficients, x) for coefficients in self._series])
        angle = sqrt(x)
        sin, cos = sin_cos(angle)
        return tuple([_closed_form(k, m, x, cos, sin / angle) for k, m in self._terms])


def _series(k: int, m: int, limit: float) -> Series:
    """Of the m-th derivative of c_k."""
    return series(lambda n: math.perm(n + m, m) * stumpff_coefficient(k, n + m), limit)


def _closed_form(k: int, m: int, x: float, c0: float, c1: float) -> float:
    """By x c_(k+2) = 1/k! − c_k, 2 c₀′ = −c₁, and 2x c_k′ = c_(k−1) − k c_k differentiated."""

    def c(k: int, m: int) -> float:
        if m == 0:
            return (c0, c1)[k] if k < 2 else (1.0 / math.factorial(k - 2) - c(k - 2, 0)) / x
        if k == 0:
            return -0.5 * c(1, m - 1)
        return (c(k - 1, m - 1) - (k + 2.0 * (m - 1)) * c(k, m - 1)) / (x + x)

    return c(k, m)
