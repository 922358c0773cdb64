"""What a kernel may say about its precision. In float64 none of it changes anything.

In float32 a number is *rough* if it depends on the state, and only rough numbers are rounded to 24
bits. What follows from counters and parameters alone, such as the time, stays in float64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from polhode.jit.nodes import REAL, WORD, Node
from polhode.jit.tracing import Symbol, current_trace
from polhode.jit.values import leaves, rebuild

T = TypeVar("T")

PRECISIONS = ("float64", "float32")
MARKS = ("exact", "rough", "summed", "suited")


class Format(NamedTuple):
    """Of a binary floating-point number."""

    fraction: int  # Its bits.
    bias: int  # Of the exponent.
    dtype: type[np.floating]

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction

    @property
    def least(self) -> float:
        """The least normal number."""
        return 2.0 ** (1 - self.bias)

    def bits(self, x: float) -> int:
        return int.from_bytes(np.array(x, np.dtype(self.dtype).newbyteorder(">")).tobytes(), "big")

    @np.errstate(over="ignore")
    def cannot_hold(self, x: Any) -> Any:
        """Whether a finite number would become infinite, or lose its digits next to zero."""
        size = np.abs(x)
        return np.isfinite(x) & (np.isinf(self.dtype(size)) | ((size > 0.0) & (size < self.least)))


FLOAT64, FLOAT32 = Format(52, 1023, np.float64), Format(23, 127, np.float32)
MOST_FLOAT32 = float(np.finfo(np.float32).max)
FLOAT32_RANGE = f"{FLOAT32.least:.2g} to {MOST_FLOAT32:.2g}"


def in_each_format(constant: Callable[[Format], T]) -> tuple[T, T]:
    """The last two arguments of `suited`."""
    return constant(FLOAT64), constant(FLOAT32)


def suited(like: float, double: T, single: T) -> T:
    """`single` where `like` is rough, and else `double`. Both are floats, or both are words."""
    if type(like) is float or not isinstance(like, Symbol):
        return double
    trace, kind = like.trace, WORD if type(double) is int else REAL
    operands = like.index, trace.cast(double, kind), trace.cast(single, kind)
    return cast(T, trace.result(trace.place(Node("suited", operands, None, kind))))


def with_no_double(like: float, usual: T, other: Callable[[], T]) -> T:
    """`other()` in flight code that has only float32, unless `like` is a constant."""
    if not isinstance(like, Symbol):
        return usual
    pairs = zip(leaves(usual), leaves(other()), strict=True)
    return rebuild(usual, [suited(exact(like), *pair) for pair in pairs])


def exact(item: T) -> T:
    """A number or a value that is no longer rough: what follows from it alone is in float64."""
    return _marked("exact", item)


def rough(item: T) -> T:
    """Rounded as if it depended on the state, so that what follows from it is in float32."""
    return _marked("rough", item)


def summed(item: T) -> T:
    """A later value of some of the state, whose increments are to be added in float64.

    The next value in a scan's step is known for one without this. What follows from it is rough,
    and sees the whole sum rounded, just as the next step will.
    """
    return _marked("summed", item)


def _marked(mark: str, item: T) -> T:
    if (trace := current_trace()) is None:
        return item
    return rebuild(item, [trace.apply(mark, x) if type(x) is Symbol else x for x in leaves(item)])
