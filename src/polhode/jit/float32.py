"""The transform from a program in float64 to one that does most of its work in float32.

Three kinds of number keep 53 bits. Counters, `Exact` fields and parameters do, with all that
follows from them alone: so the clock, the schedule and the words of the noise are float64's own.
What a kernel marks as `exact` does. And so does a running sum, such as a position: its increment is
worked out in float32 and added in float64, so that it is not lost however large the sum is.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from polhode.errors import InputError
from polhode.jit.nodes import ARRAY, BOOLEAN, NARROW, REAL, SHORT, SINGLE, WORD, Kind, Node
from polhode.jit.plan import Plan
from polhode.jit.precision import FLOAT32, FLOAT32_RANGE
from polhode.jit.program import Program
from polhode.jit.roughness import copies, rough_nodes, running_sums, stamps
from polhode.jit.transforms import expanded


def in_float32(step: Program, observers: Sequence[Program]) -> list[Program]:
    """A scan's programs, as the back ends take them. They agree on how the state is held."""
    rough_inputs = {at for at in step.carried if step.inputs[at][1] == REAL}
    step, *observers = (expanded(each, keeps_marks=True) for each in (step, *observers))
    stepped = rough_inputs.difference(stamps(step, rough_nodes(step, rough_inputs)))
    rough, sums = rough_nodes(step, stepped), running_sums(step, stepped)
    replaced = {x for x in rough - copies(step.nodes, sums) if step.nodes[x].operation != "input"}
    singles = {at for at, new in zip(step.carried, step.outputs, strict=True) if new in replaced}
    singles &= stepped
    programs = [_Rounding(step, rough, sums, singles).program()]
    for each in observers:
        rough, sums = rough_nodes(each, rough_inputs), running_sums(each, rough_inputs)
        programs.append(_Rounding(each, rough, sums, singles).program())
    return programs


class _Rounding:
    """Gives each node a form in each precision. A `Plan` later drops those that are not needed."""

    def __init__(
        self, source: Program, rough: set[int], sums: Collection[int], singles: Collection[int]
    ) -> None:
        """`singles` has the positions of the inputs that are held in float32."""
        self._source, self._rough, self._sums, self._singles = source, rough, sums, singles
        compared = (node.operands for node in source.nodes if node.kind == BOOLEAN)
        self._unfused = set(sums).union(*compared)
        self._nodes: dict[Node, int] = {}
        self._unheld: dict[int, float] = {}
        self._double: list[int] = []
        self._single: list[int] = []
        for index, node in enumerate(source.nodes):
            double, single = self._forms(index, node)
            self._double.append(double)
            self._single.append(single)

    def program(self) -> Program:
        source = self._source
        held = enumerate(source.inputs)
        inputs = [(name, SINGLE if at in self._singles else kind) for at, (name, kind) in held]
        outputs = [self._double[output] for output in source.outputs]
        for row, at in enumerate(source.carried):
            outputs[row] = (self._single if at in self._singles else self._double)[
                source.outputs[row]
            ]
        result = replace(
            source, inputs=(*inputs,), nodes=(*self._nodes,), outputs=(*outputs,), labels={}
        )
        for index in self._unheld.keys() & Plan(result).given:
            raise InputError(
                f'precision: a function uses the number {self._unheld[index]:g}, and "float32" '
                f'holds only sizes from {FLOAT32_RANGE}.\nChange it, or use "float64".'
            )
        return result

    def _place(
        self, operation: str, operands: Sequence[int], kind: Kind, detail: object = None
    ) -> int:
        node = Node(operation, tuple(operands), detail, kind)
        return self._nodes.setdefault(node, len(self._nodes))

    def _from_double(self, index: int, kind: Kind = REAL) -> tuple[int, int]:
        return index, self._place("to_single", [index], SINGLE) if kind == REAL else index

    def _from_single(self, index: int, kind: Kind = REAL) -> tuple[int, int]:
        return self._place("to_double", [index], REAL) if kind == REAL else index, index

    def _forms(self, index: int, node: Node) -> tuple[int, int]:
        operation, operands, detail, kind = node
        doubles, singles = ([form[x] for x in operands] for form in (self._double, self._single))
        if operation == "constant":
            return self._place(operation, (), kind, detail), self._constant(node)
        if operation in ("exact", "summed"):
            return self._from_double(doubles[0])
        if operation == "rough":
            return self._from_single(singles[0])
        if operation == "suited":
            which = 1 + (operands[0] in self._rough)
            return doubles[which], singles[which]
        if operation == "fork":  # Its results in float64, and then in float32.
            cut = 1 + len(operands) // 2
            sides = [*doubles[:cut], *singles[1:cut], *doubles[cut:], *singles[cut:]]
            return (self._place(operation, sides, kind),) * 2
        if operation == "loop":  # It may hand on a running sum, so its state is in float64.
            return (self._place(operation, doubles, kind),) * 2
        if operation == "result" and (fork := self._source.nodes[operands[0]]).operation == "fork":
            double = self._place(operation, doubles, kind, detail)
            if kind == BOOLEAN or index in self._sums:
                return self._from_double(double, kind)
            later = detail + len(fork.operands) // 2
            return double, self._place(operation, doubles, NARROW[kind], later)
        if operation == "number":
            return self._place(operation, doubles, REAL), self._place(operation, doubles, SINGLE)
        if kind == BOOLEAN:
            compared = doubles if self._rough.isdisjoint(operands) else singles
            return (self._place(operation, compared, kind, detail),) * 2
        is_single = detail in self._singles if operation == "input" else index in self._rough
        if not is_single or kind == ARRAY or operation in ("gather", "carried", "result"):
            return self._from_double(self._place(operation, doubles, kind, detail), kind)
        single = self._fused(node) or self._place(operation, singles, NARROW[kind], detail)
        if index not in self._sums:
            return self._from_single(single, kind)
        return self._place(operation, doubles, kind), single

    def _constant(self, node: Node) -> int:
        if node.kind == BOOLEAN:
            return self._place(node.operation, (), node.kind, node.detail)
        if node.kind == WORD:
            return self._place("constant", (), SHORT, hex(node.number % 2**32))
        if FLOAT32.cannot_hold(number := node.number):
            # It is no other constant's node, since only this one is at fault if it is needed.
            self._unheld[index := self._place("constant", (), SINGLE, node.detail)] = number
            return index
        nearest = float(FLOAT32.dtype(number)) if math.isfinite(number) else number
        return self._place("constant", (), SINGLE, nearest.hex())

    def _fused(self, node: Node) -> int | None:
        """A sum with a product in it, as one multiply-add.

        That goes by the sum alone, so a step rounds alike whatever else a program does with it.
        But a product that is compared stays as it was then: if p ≤ 1, 1 − p must not be negative.
        """
        nodes, single = self._source.nodes, self._single
        sides = [
            side
            for side, x in enumerate(node.operands * (node.operation in ("add", "subtract")))
            if nodes[x].operation == "multiply" and x in self._rough and x not in self._unfused
        ]
        if not sides or node.operands[0] == node.operands[1]:
            return None
        product = node.operands[side := sides[-1]]
        terms = [*(single[x] for x in nodes[product].operands), single[node.operands[1 - side]]]
        if node.operation == "subtract":
            terms[-1 + side] = self._place("negate", [terms[-1 + side]], SINGLE)
        return self._place("fused", terms, SINGLE)
