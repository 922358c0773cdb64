"""Integers as 64 unsigned bits, for exponents and random numbers.

In plain Python a word is an `int`, so a kernel must mask it before it could outgrow 64 bits. It
must be below 2⁵² where it is compared, subtracted, divided, stored or used as a real number. In
float32, a word that is made of a rough number has 32 bits and must be below 2²³ there.
"""

import struct
from typing import cast

from polhode.jit.nodes import REAL, WORD
from polhode.jit.precision import in_each_format, suited
from polhode.jit.tracing import Symbol, current_trace

_FLOAT, _WORD = struct.Struct("d"), struct.Struct("Q")
_WHOLE = in_each_format(lambda f: 2.0**f.fraction)  # Up to twice this, the mantissa counts in ones.
_WHOLE_BITS = in_each_format(lambda f: f.bits(2.0**f.fraction))
MANTISSA = in_each_format(lambda f: 2**f.fraction - 1)


def bits(x: float) -> int:
    if isinstance(x, Symbol):
        return cast(int, x.trace.apply("bits", x, gives=WORD))
    return int(_WORD.unpack(_FLOAT.pack(x))[0])


def from_bits(word: int) -> float:
    if isinstance(word, Symbol):
        return cast(float, word.trace.apply("from_bits", word, takes=WORD))
    return float(_FLOAT.unpack(_WORD.pack(word))[0])


def to_word(whole: float) -> int:
    """For a word, or a whole number from 0 to below 2⁵².

    A constant over 2⁵³ must be made a word before it passes through an `if` or a loop.
    """
    if isinstance(whole, Symbol | int) and (trace := current_trace()):
        return cast(int, trace.symbol(trace.cast(whole, WORD)))
    return whole if type(whole) is int else mantissa_of_whole(whole)


def to_float(word: int) -> float:
    if isinstance(word, Symbol):
        return cast(float, word.trace.symbol(word.trace.cast(word, REAL)))
    return whole_of_mantissa(word)


def mantissa_of_whole(whole: float) -> int:
    mask: int = suited(whole, *MANTISSA)
    return bits(whole + suited(whole, *_WHOLE)) & mask


def whole_of_mantissa(word: int) -> float:
    return from_bits(word ^ suited(word, *_WHOLE_BITS)) - suited(word, *_WHOLE)
