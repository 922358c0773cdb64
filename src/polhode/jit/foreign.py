"""Calls from a kernel to a compiled C function that takes three structs.

A kernel's operations are pure, so the structs are made anew for each call, from numbers.
"""

import ctypes
import functools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from polhode.jit.nodes import ARRAY, REAL, Node
from polhode.jit.tracing import current_trace

# By the letters of the module `struct`.
C_TYPES: dict[str, Any] = {"f": ctypes.c_float, "d": ctypes.c_double, "I": ctypes.c_uint32}
WIDTHS = {letter: ctypes.sizeof(kind) for letter, kind in C_TYPES.items()}

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)


class Span(NamedTuple):
    """Numbers of one type that follow each other in one of the structs."""

    struct: int
    offset: int  # In bytes.
    letter: str  # Of `WIDTHS`.
    length: int


class Routine(NamedTuple):
    """How `int f(void *, void *, void *)` is called. Bytes that no span gives are zero."""

    place: str  # That starts a message about it.
    sizes: tuple[int, int, int]
    given: tuple[Span, ...]  # A later one is written over an earlier.
    taken: tuple[Span, ...]

    @property
    def results(self) -> int:
        """What it returns, and then the numbers that are `taken`."""
        return 1 + sum(span.length for span in self.taken)


def call(routine: Routine, address: float, numbers: Sequence[Any]) -> Sequence[Any]:
    """The address is a number like any other, so one compiled loop serves any build of it."""
    if (trace := current_trace()) is None:
        return called(routine, address, *numbers)
    operands = tuple(trace.cast(x, REAL) for x in (address, *numbers))
    results = trace.place(Node("call", operands, routine, ARRAY))
    return [trace.add(Node("entry", (results,), at)) for at in range(routine.results)]


def called(routine: Routine, address: float, *numbers: float) -> list[float]:
    structs = [(ctypes.c_double * (size // 8 + 1))() for size in routine.sizes]
    start = 0
    for which, offset, letter, length in routine.given:
        some: Any = numbers[start : (start := start + length)]
        (C_TYPES[letter] * length).from_buffer(structs[which], offset)[:] = (
            [int(x) for x in some] if letter == "I" else some
        )
    found = [float(_function(address)(*structs))]
    for which, offset, letter, length in routine.taken:
        found += map(float, struct.unpack_from(f"{length}{letter}", structs[which], offset))
    return found


@functools.cache
def _function(address: float) -> Any:
    return _PROTOTYPE(int(address))
