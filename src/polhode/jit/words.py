"""The bits of a float as an unsigned integer, for exponents and random numbers.

In plain Python a word is an `int`, so a kernel must mask it before it could outgrow 64 bits. Words
do not pass through an `if`, and are never a kernel's inputs or results.
"""

import struct
from collections.abc import Callable
from typing import Any, cast

from polhode.jit.tracing import Node, Symbol, Trace

_FLOAT, _WORD = struct.Struct("d"), struct.Struct("Q")
_WHOLE = 2.0**52  # From here to twice as much, the mantissa counts in ones.
MANTISSA = 2**52 - 1


def _records(operation: str) -> Callable[["_Word", Any], "_Word"]:
    def method(self: "_Word", other: Any) -> "_Word":
        if not isinstance(other, _Word):
            other = _Word(self.trace, Node("word", detail=other))
        return _Word(self.trace, Node(operation, (self.index, other.index)))

    return method


class _Word:
    def __init__(self, trace: Trace, node: Node) -> None:
        self.trace, self.index = trace, trace.add(node).index

    __add__ = __radd__ = _records("word_add")
    __mul__ = __rmul__ = _records("word_multiply")
    __and__ = __rand__ = _records("word_and")
    __xor__ = __rxor__ = _records("word_xor")
    __lshift__, __rshift__ = _records("shift_left"), _records("shift_right")


def bits(x: float) -> int:
    if isinstance(x, Symbol):
        return cast(int, _Word(x.trace, Node("bits", (x.trace.number(x),))))
    return int(_WORD.unpack(_FLOAT.pack(x))[0])


def from_bits(word: int) -> float:
    if isinstance(word, _Word):
        return cast(float, word.trace.add(Node("from_bits", (word.index,))))
    return float(_FLOAT.unpack(_WORD.pack(word))[0])


def to_word(whole: float) -> int:
    """For a whole number from 0 to below 2⁵²."""
    return bits(whole + _WHOLE) & MANTISSA


def to_float(word: int) -> float:
    """For a word below 2⁵²."""
    return from_bits(word ^ bits(_WHOLE)) - _WHOLE
