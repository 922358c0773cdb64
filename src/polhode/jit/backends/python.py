"""Python: a program as one flat function, and a scan that calls its kernels as they are."""

import bisect
import ctypes
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from polhode.jit.backends.base import OnThreads, Stretch
from polhode.jit.backends.statements import Statements, indented
from polhode.jit.elementwise import Array
from polhode.jit.foreign import Routine, Span, called
from polhode.jit.nodes import INTEGER, SHORT, SINGLE, Node
from polhode.jit.operations import copysign, floor, run_plain, sqrt, to_integer
from polhode.jit.plan import Plan
from polhode.jit.primitives import NATIVE
from polhode.jit.program import Program
from polhode.jit.tables import Table, clamped
from polhode.jit.transforms import expanded
from polhode.jit.values import leaves, named, rebuild
from polhode.jit.words import bits, from_bits

_EXPRESSIONS = {name: row.python for name, row in NATIVE.items()} | {
    "row": "{0}.row({1}, {detail[1]})",
    "entry": "{0}[{detail}]",
    "gather": "{0}[clamped({1}, {detail})]",
}
_SCOPE: dict[str, Any] = {
    each.__name__: each
    for each in (Routine, Span, bits, called, clamped, copysign, floor, from_bits, sqrt)
}
# One operation in float64 on singles, once it is rounded, is just what float32 gives.
_NARROWED = {SINGLE: "c_float({}).value", SHORT: "({}) & 0xFFFFFFFF"}
_NARROW_SCOPE = {
    "c_float": ctypes.c_float,
    "bits": lambda x: struct.unpack("I", struct.pack("f", x))[0],
    "from_bits": lambda word: struct.unpack("f", struct.pack("I", word))[0],
}


class _Python(Statements):
    IF, ELSE, FOREVER, LEAVE_UNLESS = "if {}:", "else:", "while True:", "if not {}: break"
    ASSIGN, END = "{} = {}", ()

    def literal(self, node: Node) -> str:
        return repr(node.number)

    def define(self, name: str, node: Node, operands: Sequence[str]) -> str:
        if node.operation == "array":
            return f"{name} = {', '.join(operands)},"
        if node.operation == "call":
            return f"{name} = called({node.detail}, {', '.join(operands)})"
        expression = _EXPRESSIONS[node.operation].format(*operands, detail=node.detail)
        return f"{name} = {_NARROWED.get(node.kind, '{}').format(expression)}"


def function(program: Program) -> Callable[..., tuple[float, ...]]:
    """With no calls and no records, it is several times as fast as the kernel itself."""
    return as_it_stands(expanded(program))


def as_it_stands(program: Program) -> Callable[..., tuple[float, ...]]:
    """Of one that is expanded, and is all in float64 or all in float32."""
    plan, arrays = Plan(program), dict[bytes, str]()
    writer = _Python(plan, arguments := [f"x{at}" for at in range(len(program.inputs))], arrays)
    body = [*writer.lines(plan.work[()]), f"return ({''.join(f'{x}, ' for x in writer.outputs)})"]
    text = "\n".join([f"def flat({', '.join(arguments)}):", *indented(body)])
    scope: dict[str, Any] = {"fabs": abs, "inf": math.inf, "nan": math.nan, **_SCOPE}
    scope |= _NARROW_SCOPE if any(node.kind == SINGLE for node in program.nodes) else {}
    scope |= {name: np.frombuffer(data, "<f8").tolist() for data, name in arrays.items()}
    exec(compile(text, "<flattened kernel>", "exec"), scope)
    flat: Callable[..., tuple[float, ...]] = scope["flat"]
    return flat


def of_body(column: Any, body: int) -> Any:
    if isinstance(column, np.ndarray):
        return float(column[body % len(column)])
    return column.of_body(body) if isinstance(column, Table) else column


class Plain(OnThreads):
    """Nothing is traced, so a kernel may be any Python, and a debugger can stop in it."""

    SLICE = 1 << 9

    @cached_property
    def _examples(self) -> tuple[Any, list[int]]:
        """The parameters and the state, and which of their leaves are counters."""
        like = self.parameters.structure.example, self.like.example
        return like, [at for at, (_, kind) in enumerate(named(like, "")) if kind == INTEGER]

    def runner(self) -> Callable[[int, int, Stretch, Array], None]:
        return self._run

    def _run(self, first: int, last: int, stretch: Stretch, scratch: Array) -> None:
        (like, counters), kept = self._examples, self.states.shape[1]
        after = self.stops.after_step[stretch.first_stop : stretch.last_stop].tolist()
        ends = [*after, stretch.last_step]
        spans = list(enumerate(itertools.pairwise([stretch.first_step, *ends]), stretch.first_stop))
        for body in range(first, last):
            numbers = [of_body(column, body) for column in self.parameters.numbers]
            numbers += self.states[body].tolist() + scratch[body - first].tolist()
            for at in counters:
                numbers[at] = to_integer(numbers[at])
            parameters, state = rebuild(like, numbers)
            for stop, span in spans:
                for number in range(*span):
                    state = run_plain(self.step, parameters, state, float(number))
                if stop < stretch.last_stop:
                    self._record(stop, body, parameters, state)
            reached = leaves(state)
            self.states[body], scratch[body - first] = reached[:kept], reached[kept:]

    def _record(self, stop: int, body: int, parameters: Any, state: Any) -> None:
        stops = self.stops
        which = bisect.bisect(stops.first_rows, stops.row[stop]) - 1
        recording, row = self.recordings[which], stops.row[stop] - stops.first_rows[which]
        argument = float(stops.argument[stop])
        seen = iter(leaves(run_plain(recording.observe, parameters, state, argument)))
        for output in recording.outputs:
            output[body, row] = list(itertools.islice(seen, output.shape[2]))
