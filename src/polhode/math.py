"""Functions for your own models and controllers, where `math` and NumPy would not compile.

Each takes floats, is right to a few eps, and gives NaN outside its domain. It gives the same bits
as plain Python and in vector lanes.

>>> ph.math.clip(ph.Vec3(-3.0, 0.5, 3.0), -1.0, 1.0), ph.math.atan2(1.0, 0.0)
(Vec3(x=-1.0, y=0.5, z=1.0), 1.5707963267948966)
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from polhode import jit
from polhode.algebra import elementary, exponential
from polhode.algebra.elementary import sin_cos
from polhode.algebra.exponential import expm1
from polhode.algebra.lookup import interpolated, listed, refuse_table
from polhode.jit import leaves, rebuild, select
from polhode.jit.values import Structure

__all__ = [
    "acos",
    "asin",
    "atan2",
    "clip",
    "copysign",
    "cos",
    "exp",
    "floor",
    "interp",
    "log",
    "lookup",
    "sin",
    "sqrt",
    "tan",
    "tanh",
    "where",
]

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def _float(number: Any) -> Any:
    """The polynomials rely on the rounding of float64, which whole numbers and float32 lack."""
    if type(number) is np.ndarray and number.size == 1:
        number = number.item()
    kind = type(number)
    is_other = kind is not np.float64 and issubclass(kind, int | np.number | np.bool_)
    return float(number) if is_other else number


def _on_floats(function: F) -> F:
    @functools.wraps(function)
    def call(*numbers: Any, **named: Any) -> Any:
        return function(*map(_float, numbers), **{k: _float(each) for k, each in named.items()})

    return cast(F, call)


@_on_floats
def sqrt(x: float) -> float:
    """NaN below zero."""
    return jit.sqrt(x)


@_on_floats
def copysign(magnitude: float, sign: float) -> float:
    """`magnitude` with the sign of `sign`."""
    return jit.copysign(magnitude, sign)


@_on_floats
def floor(x: float) -> float:
    """The greatest whole number that is at most x."""
    return elementary.floor(x)


@_on_floats
def exp(x: float) -> float:
    """e to the power x."""
    return exponential.exp(x)


@_on_floats
def log(x: float) -> float:
    """The natural logarithm: −inf at zero, and NaN below."""
    return exponential.log(x)


@_on_floats
def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), from −π to π. It is zero at the origin."""
    return elementary.atan2(y, x)


@_on_floats
def sin(angle: float) -> float:
    """Of an angle in radians."""
    return sin_cos(angle)[0]


@_on_floats
def cos(angle: float) -> float:
    """Of an angle in radians."""
    return sin_cos(angle)[1]


@_on_floats
def tan(angle: float) -> float:
    """Of an angle in radians."""
    return sin(angle) / cos(angle)


@_on_floats
def asin(x: float) -> float:
    """From −π/2 to π/2."""
    return atan2(x, sqrt((1.0 - x) * (1.0 + x)))


@_on_floats
def acos(x: float) -> float:
    """From 0 to π."""
    return atan2(sqrt((1.0 - x) * (1.0 + x)), x)


@_on_floats
def tanh(x: float) -> float:
    """A smooth limit, from −1 to 1."""
    decay = expm1(-2.0 * abs(x))
    return copysign(decay / (decay + 2.0), x)


@_on_floats
def clip(x: T, low: float, high: float) -> T:
    """A number, or each number of a `Vec3` or a tuple, within limits. NaN stays NaN."""
    return rebuild(x, [elementary.clip(number, low, high) for number in leaves(x)])


def interp(x: float, xs: Any, ys: Any) -> Any:
    """Linearly between the points (xs, ys), and past either end the value there, as `np.interp`.

    `xs` must rise. `ys` are numbers or vectors. Each list may be a constant or a parameter.

    >>> ph.math.interp(1.5, [0, 1, 2], [0, 10, 40])
    25.0
    """
    return interpolated([xs], ys, [_float(x)])


def lookup(table: Any, *place: float) -> Any:
    """`interp` in up to six dimensions. `table` is each axis's breakpoints, and then the values.

    `values[i][j]` is at `xs[i]` and `ys[j]`. SciPy's `((xs, ys), values)` is taken too.

    >>> ph.math.lookup(([0, 1], [0, 10], [[1, 2], [3, 4]]), 0.5, 10)
    3.0
    """
    *axes, values = listed(table) or [()]
    if len(axes) == 1 and not _is_number(next(iter(listed(axes[0])), 0.0)):
        axes = listed(axes[0])
    if not 0 < len(axes) == len(place):
        refuse_table(
            f"lookup: the table has {len(axes)} lists of breakpoints, for {len(place)} coordinates."
            "\nWrite lookup((xs, ys, values), x, y)."
        )
    return interpolated(axes, values, [*map(_float, place)])


def where(condition: bool, when_true: T, when_false: T) -> T:
    """One of two numbers or vectors, without the cost of compiling an `if`."""
    both = when_true, when_false
    if Structure(when_true) == Structure(when_false) and all(map(_is_number, leaves(both))):
        return select(condition, *both)
    return when_true if condition else when_false  # Such as text, which lanes cannot hold.


def _is_number(item: Any) -> bool:
    return isinstance(item, float | int | np.number)
