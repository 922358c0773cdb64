"""Functions for your own models and controllers, where `math` and NumPy would not compile.

Each takes floats, is right to a few eps, and gives NaN outside its domain. It gives the same bits
as plain Python and in vector lanes.

>>> ph.math.clip(ph.Vec3(-3.0, 0.5, 3.0), -1.0, 1.0), ph.math.atan2(1.0, 0.0)
(Vec3(x=-1.0, y=0.5, z=1.0), 1.5707963267948966)
"""

from typing import TypeVar

from polhode.algebra import elementary
from polhode.algebra.elementary import atan2, floor, sin_cos
from polhode.algebra.exponential import exp, expm1, log
from polhode.jit import copysign, leaves, rebuild, select, sqrt

__all__ = [
    "acos", "asin", "atan2", "clip", "copysign", "cos", "exp", "floor", "log", "sin", "sqrt", "tan",
    "tanh", "where",
]  # fmt: skip

T = TypeVar("T")


def sin(angle: float) -> float:
    """Of an angle in radians."""
    return sin_cos(angle)[0]


def cos(angle: float) -> float:
    """Of an angle in radians."""
    return sin_cos(angle)[1]


def tan(angle: float) -> float:
    """Of an angle in radians."""
    return sin(angle) / cos(angle)


def asin(x: float) -> float:
    """From −π/2 to π/2."""
    return atan2(x, sqrt((1.0 - x) * (1.0 + x)))


def acos(x: float) -> float:
    """From 0 to π."""
    return atan2(sqrt((1.0 - x) * (1.0 + x)), x)


def tanh(x: float) -> float:
    """A smooth limit, from −1 to 1."""
    decay = expm1(-2.0 * abs(x))
    return copysign(decay / (decay + 2.0), x)


def clip(x: T, low: float, high: float) -> T:
    """A number, or each number of a `Vec3` or a tuple, within limits. NaN stays NaN."""
    return rebuild(x, [elementary.clip(number, low, high) for number in leaves(x)])


def where(condition: bool, when_true: T, when_false: T) -> T:
    """One of two numbers or vectors, without the cost of compiling an `if`."""
    return select(condition, when_true, when_false)
