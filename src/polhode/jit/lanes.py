"""Writes a traced kernel as vector instructions, one body in each lane."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from polhode.jit.function import Function
from polhode.jit.plan import Place, Plan
from polhode.jit.tracing import Node

# No fast-math flags and no fused multiply-add: lanes must round as plain Python does.
_INSTRUCTIONS = {
    "add": "fadd {number} {0}, {1}",
    "subtract": "fsub {number} {0}, {1}",
    "multiply": "fmul {number} {0}, {1}",
    "divide": "fdiv {number} {0}, {1}",
    "negate": "fneg {number} {0}",
    "abs": "call {number} @llvm.fabs({number} {0})",
    "sqrt": "call {number} @llvm.sqrt({number} {0})",
    "copysign": "call {number} @llvm.copysign({number} {0}, {number} {1})",
    "less": "fcmp olt {number} {0}, {1}",
    "less_equal": "fcmp ole {number} {0}, {1}",
    "equal": "fcmp oeq {number} {0}, {1}",
    "not_equal": "fcmp une {number} {0}, {1}",
    "and": "and {condition} {0}, {1}",
    "or": "or {condition} {0}, {1}",
    "rarely": "or {condition} {0}, zeroinitializer",
    "number": "uitofp {condition} {0} to {number}",
    "bits": "bitcast {number} {0} to {word}",
    "from_bits": "bitcast {word} {0} to {number}",
    "word_add": "add {word} {0}, {1}",
    "word_multiply": "mul {word} {0}, {1}",
    "word_and": "and {word} {0}, {1}",
    "word_xor": "xor {word} {0}, {1}",
    "shift_left": "shl {word} {0}, {1}",
    "shift_right": "lshr {word} {0}, {1}",
}

# One side of an `if` with more operations than this is jumped over when no lane takes it.
_WORTH_A_JUMP = 8


class Evaluation:
    """Writes the operations of a plan into a function.

    What depends only on the `fixed` inputs, given by position, is written at once. So make this
    before a loop, and call it inside.
    """

    def __init__(self, function: Function, plan: Plan, fixed: Mapping[int, Any]) -> None:
        self.function, self.plan, self.nodes = function, plan, plan.nodes
        self.names: dict[int, Any] = {}  # A table and a row of it have several names each.
        self._name_given(fixed)
        self._active = "splat (i1 true)"  # The lanes that the present place is meant for.
        # For a rare fork's result, a place and what the result is in the lanes that are not there.
        self._elsewhere: dict[int, tuple[Place, str]] = {}
        steady: list[bool] = []
        for node in self.nodes:
            given = (
                node.detail in fixed if node.operation == "input" else node.operation != "carried"
            )
            steady.append(given and all(steady[operand] for operand in node.operands))
        self._early: set[int] = set()
        early = [index for index in plan.work.get((), ()) if steady[index]]
        self._write(early, ())
        self._early.update(early)

    def __call__(self, inputs: Sequence[Any]) -> list[str]:
        """Write the rest, and name the outputs."""
        self._name_given(dict(enumerate(inputs)))
        self.write(())
        return [self.names[index] for index in self.plan.outputs]

    def _name_given(self, inputs: Mapping[int, Any]) -> None:
        for index in self.plan.given:
            node = self.nodes[index]
            if node.operation != "input":
                self.names[index] = _constant(node)
            elif node.detail in inputs:
                self.names[index] = inputs[node.detail]

    def write(self, place: Place) -> None:
        self._write([i for i in self.plan.work.get(place, ()) if i not in self._early], place)

    def _write(self, indices: Sequence[int], place: Place) -> None:
        for index in indices:
            if self.nodes[index].operation == "fork":
                self._write_fork(index, place)
            elif self.nodes[index].operation == "loop":
                self._write_loop(index, place)
            else:
                self.names[index] = self._operation(self.nodes[index])

    def _operation(self, node: Node) -> Any:
        function, operands = self.function, [self.names[operand] for operand in node.operands]
        if node.operation == "row":
            stride, width = node.detail
            return function.load(function.table_rows(operands[0], stride, operands[1]), width)
        if node.operation == "entry":
            return operands[0][node.detail]
        types = {"number": function.number, "condition": function.condition, "word": function.words}
        return function.let(_INSTRUCTIONS[node.operation].format(*operands, **types))

    def _write_fork(self, fork: int, place: Place) -> None:
        function, condition = self.function, self.names[self.nodes[fork].operands[0]]
        opposite = function.let(f"xor {function.condition} {condition}, splat (i1 true)")
        sides = [((*place, (fork, True)), condition), ((*place, (fork, False)), opposite)]
        (shorter, its_lanes), (longer, lanes) = sorted(sides, key=lambda s: self.plan.size(s[0]))
        others = self._write_side(shorter, its_lanes, None)
        names = self._write_side(longer, lanes, others)
        self.names.update(zip(self.plan.results[fork], names, strict=True))
        if self.plan.is_rare(*longer[-1]):
            pairs = zip(self.plan.results[fork], others, strict=True)
            self._elsewhere |= {result: (longer, other) for result, other in pairs}

    def _write_side(self, place: Place, taken: str, others: list[str] | None) -> list[str]:
        """Name the results of a side in the lanes that take it, and `others` in the rest."""
        function, side = self.function, self.plan.side(*place[-1])
        kinds, active = [self._type(index) for index in side], self._among_active(taken)
        is_rare = self.plan.is_rare(*place[-1])
        taken = active if is_rare else taken

        def chosen(kind: str, index: int, other: str) -> str:
            inner, elsewhere = self._elsewhere.get(index, ((), ""))
            if elsewhere == other and inner[: len(place)] == place:  # An inner `if` has chosen.
                return str(self.names[index])
            return function.choose(taken, kind, self.names[index], other)

        def written() -> list[str]:
            self._write_for(place, active)
            if others is None:
                return [self.names[index] for index in side]
            return list(map(chosen, kinds, side, others))

        if self.plan.size(place) <= _WORTH_A_JUMP:
            return written()
        kept = list(map(function.variable, kinds, others or ["zeroinitializer"] * len(side)))
        with function.when(function.any(active), is_rare):
            for variable, name in zip(kept, written(), strict=True):
                variable.set(name)
        return [variable.get() for variable in kept]

    def _write_for(self, place: Place, lanes: str) -> None:
        outer, self._active = self._active, lanes
        self.write(place)
        self._active = outer

    def _among_active(self, lanes: str) -> str:
        return self.function.let(f"and {self.function.condition} {self._active}, {lanes}")

    def _write_loop(self, loop: int, place: Place) -> None:
        """Lanes on another side of an `if` hold anything at all, and must not keep it going."""
        function, names, (carried, first, following) = (
            self.function,
            self.names,
            self.plan.loop(loop),
        )
        state = [function.variable(function.number, names[index]) for index in first]
        with function.repeat() as leave_if:
            names.update(zip(carried, (variable.get() for variable in state), strict=True))
            self.write((*place, (loop, True)))
            going = self._among_active(names[self.nodes[loop].operands[0]])
            leave_if(function.let(f"xor i1 {function.any(going)}, true"))
            self._write_for((*place, (loop, True), (loop, False)), going)
            for variable, old, new in zip(state, carried, following, strict=True):
                variable.set(function.choose(going, function.number, names[new], names[old]))
        for result in self.plan.results[loop]:
            names[result] = state[self.nodes[result].detail].get()

    def _type(self, index: int) -> str:
        return self.function.condition if self.nodes[index].is_condition else self.function.number


def _constant(node: Node) -> str:
    if node.operation == "word":
        return f"splat (i64 {node.detail})"
    number = float.fromhex(node.detail)
    if node.is_condition:
        return f"splat (i1 {'true' if number else 'false'})"
    return f"splat (double 0x{struct.pack('>d', number).hex()})"
