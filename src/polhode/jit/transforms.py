"""From a program to a program."""

from dataclasses import replace
from typing import Any

from polhode.jit.nodes import EXACT, INTEGER, REAL, Kind, Node
from polhode.jit.precision import MARKS
from polhode.jit.primitives import PRIMITIVES, Composite
from polhode.jit.program import Program
from polhode.jit.tracing import Trace, current_trace

_ONE = Node.constant(1.0, REAL)


def _held(kind: Kind) -> Kind:
    return REAL if kind in (INTEGER, EXACT) else kind


class Expanding(Trace):
    def place(self, node: Node) -> int:
        operation, operands, detail, kind = node
        if type(row := PRIMITIVES.get(operation)) is Composite:
            return self.cast(row.meaning(*map(self.result, operands)), kind)
        return Trace.place(self, Node(operation, operands, detail) if kind == INTEGER else node)

    def cast(self, operand: Any, kind: Kind) -> int:
        return Trace.cast(self, operand, _held(kind))


class _KeepingMarks(Expanding):
    def place(self, node: Node) -> int:
        if node.operation == "multiply" and self.nodes[node.operands[1]] == _ONE:
            return node.operands[0]  # Which would hide that a user's function hands a number on.
        return Trace.place(self, node) if node.operation in MARKS else super().place(node)


def expanded(program: Program, keeps_marks: bool = False) -> Program:
    """As the back ends take it: with no composite, with integers as reals, and with real outputs.

    A float64 holds a counter exactly, and AVX2 can neither divide nor convert 64-bit integers.
    The marks of `precision.py` are for `in_float32`.
    """
    return retraced(program, _KeepingMarks if keeps_marks else Expanding)


def retraced(program: Program, kind_of_trace: type[Expanding]) -> Program:
    def kernel(numbers: list[Any]) -> tuple[Any, ...]:
        trace = current_trace()
        assert trace is not None
        return tuple([trace.symbol(trace.cast(x, REAL)) for x in program.inlined(trace, numbers)])

    inputs = tuple((name, _held(kind)) for name, kind in program.inputs)
    trace = kind_of_trace(kernel, [kind for _, kind in inputs])
    nodes, outputs = tuple(trace.nodes), tuple(trace.outputs)
    return replace(program, inputs=inputs, nodes=nodes, outputs=outputs, labels=trace.labels)
