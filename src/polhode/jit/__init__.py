"""Runs the maths of one body as plain Python, or compiled into vector lanes on threads.

A kernel is an ordinary function of floats and `value` types. To compile it, it is called once
with symbols in place of the floats. The operations that it performs are a `Program`, which a back
end writes out. LLVM and CuPy are imported only then.
"""

from polhode.jit.nil import NIL
from polhode.jit.operations import copysign, rarely, select, sqrt, to_integer
from polhode.jit.precision import exact, rough, suited, summed
from polhode.jit.tables import Lookup, Table
from polhode.jit.tracing import branches, repeat
from polhode.jit.values import Exact, leaves, rebuild, value

__all__ = [
    "NIL",
    "Exact",
    "Lookup",
    "Table",
    "branches",
    "copysign",
    "exact",
    "leaves",
    "rarely",
    "rebuild",
    "repeat",
    "rough",
    "select",
    "sqrt",
    "suited",
    "summed",
    "to_integer",
    "value",
]
