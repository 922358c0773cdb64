"""What kernels may use besides operators. Each is exactly rounded, so all modes agree."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from polhode.jit.nodes import BOOLEAN, INTEGER
from polhode.jit.tracing import Symbol
from polhode.jit.values import leaves, rebuild

T = TypeVar("T")


def sqrt(x: float) -> float:
    """The square root, and NaN below zero."""
    if type(x) is float:
        return math.sqrt(x) if x >= 0.0 else math.nan
    return cast(float, x.trace.apply("sqrt", x) if isinstance(x, Symbol) else np.sqrt(x))


def copysign(magnitude: float, sign: float) -> float:
    """`magnitude` with the sign bit of `sign`."""
    for operand in (sign, magnitude):
        if isinstance(operand, Symbol):
            return cast(float, operand.trace.apply("copysign", magnitude, sign))
    result = math.copysign(magnitude, sign)
    return np.float64(result) if type(sign) is np.float64 else result  # As `run_plain` needs.


def floor(x: float) -> float:
    """The greatest whole number that is at most x, as a float."""
    if isinstance(x, Symbol):
        return cast(float, x.trace.apply("floor", x))
    return x // 1.0 if abs(x) < math.inf else x


def to_integer(x: float) -> int:
    """`floor` as an integer. Infinity and NaN stay as they are."""
    if isinstance(x, Symbol):
        return cast(int, x.trace.symbol(x.trace.cast(x, INTEGER)))
    return math.floor(x) if abs(x) < math.inf else cast(int, x)


def rarely(condition: bool) -> bool:
    """The condition of an `if` that is seldom taken, whose code then lies outside the loop."""
    if isinstance(condition, Symbol):
        return cast(bool, condition.trace.apply("rarely", condition, takes=BOOLEAN, gives=BOOLEAN))
    return condition


def select(condition: bool, when_true: T, when_false: T) -> T:
    """A conditional expression, for kernels that are not marked with `branches`."""
    if isinstance(condition, Symbol):
        return cast(T, condition.trace.choose(condition.as_condition(), when_true, when_false))
    return when_true if condition else when_false


def run_plain(kernel: Callable[..., T], *arguments: Any) -> T:
    """Call a kernel as Python, but let x / 0 and overflow give inf or NaN as compiled code does."""
    try:
        return kernel(*arguments)
    except (ZeroDivisionError, OverflowError):
        result = run_lenient(kernel, *arguments)
        return rebuild(result, map(float, leaves(result)))


def run_lenient(kernel: Callable[..., T], *arguments: Any) -> T:
    """On NumPy's scalars, which are slower than floats but do not raise."""
    with np.errstate(all="ignore"):
        return kernel(*rebuild(arguments, map(_lenient, leaves(arguments))))


def _lenient(leaf: Any) -> Any:
    return np.float64(leaf) if isinstance(leaf, float | int) else leaf
