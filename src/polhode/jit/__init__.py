"""Runs the maths of one body as plain Python, or compiled into vector lanes on threads.

A kernel is an ordinary function of floats and `value` types. To compile it, it is called once
with symbols in place of the floats, and the operations that it performs are written out as LLVM
vector instructions. LLVM itself is imported only then.
"""

from polhode.jit.operations import copysign, rarely, select, sqrt
from polhode.jit.tables import Table
from polhode.jit.tracing import branches, repeat
from polhode.jit.values import leaves, rebuild, value

__all__ = [
    "Table",
    "branches",
    "copysign",
    "leaves",
    "rarely",
    "rebuild",
    "repeat",
    "select",
    "sqrt",
    "value",
]
