"""The transform from a program in float64 to one that does most of its work in float32.

Three kinds of number keep 53 bits. Counters, `Exact` fields and parameters do, with all that
follows from them alone: so the clock, the schedule and the words of the noise are float64's own.
What a kernel marks as `exact` does. And so does a running sum, such as a position: its increment is
worked out in float32 and added in float64, so that it is not lost however large the sum is.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from polhode.errors import InputError
from polhode.jit.nodes import ARRAY, BOOLEAN, REAL, SHORT, SINGLE, WORD, Kind, Node
from polhode.jit.plan import Plan
from polhode.jit.precision import FLOAT32, FLOAT32_RANGE
from polhode.jit.program import Program
from polhode.jit.transforms import expanded

_SUMS = ("add", "subtract")
_NARROW: dict[Kind, Kind] = {REAL: SINGLE, WORD: SHORT}


def in_float32(step: Program, observers: Sequence[Program]) -> list[Program]:
    """A scan's programs, as the back ends take them. They agree on how the state is held."""
    rough_inputs = {at for at in step.carried if step.inputs[at][1] == REAL}
    step, *observers = (expanded(each, keeps_marks=True) for each in (step, *observers))
    rough, sums = _rough(step, rough_inputs), _running_sums(step)
    replaced = {each for each in rough - sums if step.nodes[each].operation != "input"}
    singles = {at for at, new in zip(step.carried, step.outputs, strict=True) if new in replaced}
    singles &= rough_inputs
    return [
        _Rounding(step, rough, sums, singles).program(),
        *(_Rounding(p, _rough(p, rough_inputs), (), singles).program() for p in observers),
    ]


def _sources(nodes: Sequence[Node], index: int) -> Sequence[int]:
    """The operands that a node's value is made of, and not just chosen by."""
    operation, operands, detail, _ = nodes[index]
    if operation == "result":
        parent, (_, *values), _, _ = nodes[operands[0]]
        return values[detail :: len(values) // (2 if parent == "fork" else 3)]
    if operation == "gather":
        return operands[:1]
    return () if operation in ("exact", "row", "fork", "loop", "number") else operands


def _rough(program: Program, inputs: Collection[int]) -> set[int]:
    """The nodes that depend on the state."""
    nodes, rough, count = program.nodes, set[int](), -1
    while count < (count := len(rough)):  # A loop's state may turn rough in a later turn.
        for index, (operation, operands, detail, kind) in enumerate(nodes):
            if operation == "loop":
                size = len(operands) // 3
                each = (operands[1 + at :: size] for at in range(size))
                rough.update(state for state, *values in each if not rough.isdisjoint(values))
            elif operation == "suited":
                rough.update([index] * (operands[1 + (operands[0] in rough)] in rough))
            elif kind != BOOLEAN and (
                operation == "rough"
                or (operation == "input" and detail in inputs)
                or not rough.isdisjoint(_sources(nodes, index))
            ):
                rough.add(index)
    return rough


def _running_sums(step: Program) -> set[int]:
    """The nodes that take a number of the state to its next value, where that adds to it.

    Of the ways there through sums, products and choices, it is the one with the least arithmetic.
    """
    nodes, carried = step.nodes, set(step.carried)
    lengths: list[dict[int, int]] = []  # For each node, of the way from each input.

    def ways(index: int) -> Sequence[int]:
        operation, operands, _, _ = nodes[index]
        is_choice = operation == "result" and nodes[operands[0]].operation == "fork"
        is_way = is_choice or operation in (*_SUMS, "multiply", "suited")
        return (operands[1:] if operation == "suited" else _sources(nodes, index)) if is_way else ()

    def is_arithmetic(index: int) -> bool:
        return nodes[index].operation not in ("result", "suited")

    for index, node in enumerate(nodes):
        found = {node.detail: 0} if node.operation == "input" and node.detail in carried else {}
        for operand in ways(index):
            for at, length in lengths[operand].items():
                found[at] = min(found.get(at, len(nodes)), length + is_arithmetic(index))
        lengths.append(found)

    def along(at: int, output: int) -> Iterator[int]:
        waiting, seen = [output] * (at in lengths[output]), set[int]()
        while waiting:
            if (index := waiting.pop()) not in seen:
                seen.add(index)
                yield index
                onward = [each for each in ways(index) if at in lengths[each]]
                onward.sort(key=lambda each: lengths[each][at])
                waiting += onward[:1] if is_arithmetic(index) else onward

    paths = ({*along(*pair)} for pair in zip(step.carried, step.outputs, strict=True))
    return set[int]().union(*(p for p in paths if any(nodes[i].operation in _SUMS for i in p)))


class _Rounding:
    """Gives each node a form in each precision. A `Plan` later drops those that are not needed."""

    def __init__(
        self, source: Program, rough: set[int], sums: Collection[int], singles: Collection[int]
    ) -> None:
        """`singles` has the positions of the inputs that are held in float32."""
        self._source, self._rough, self._sums, self._singles = source, rough, sums, singles
        self._uses = Counter(Plan(source).uses())
        # What a later step or an `if` takes over must be the sum itself, rounded, or an event
        # could fall between the end of one step and the start of the next.
        chosen = (_sources(source.nodes, i) for i in sums if source.nodes[i].operation == "result")
        self._settled = set(source.outputs).union(*chosen)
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
        result = replace(source, inputs=(*inputs,), nodes=(*self._nodes,), outputs=(*outputs,))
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
        if operation == "exact":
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
        if operation == "loop":
            state = operands[1 : 1 + len(operands) // 3]
            forms = (self._single if x in self._rough else self._double for x in state * 3)
            values = [form[x] for form, x in zip(forms, operands[1:], strict=True)]
            return (self._place(operation, [doubles[0], *values], kind),) * 2
        if operation == "result" and (fork := self._source.nodes[operands[0]]).operation == "fork":
            double = self._place(operation, doubles, kind, detail)
            if kind == BOOLEAN or index in self._sums:
                return self._from_double(double, kind)
            later = detail + len(fork.operands) // 2
            return double, self._place(operation, doubles, _NARROW[kind], later)
        if operation == "number":
            return self._place(operation, doubles, REAL), self._place(operation, doubles, SINGLE)
        if kind == BOOLEAN:
            compared = doubles if self._rough.isdisjoint(operands) else singles
            return (self._place(operation, compared, kind, detail),) * 2
        is_single = detail in self._singles if operation == "input" else index in self._rough
        if not is_single or kind == ARRAY or operation == "gather":
            return self._from_double(self._place(operation, doubles, kind, detail), kind)
        single = self._fused(node) or self._place(operation, singles, _NARROW[kind], detail)
        if index not in self._sums:
            return self._from_single(single, kind)
        double, rounded = self._from_double(self._place(operation, doubles, kind))
        return double, rounded if index in self._settled else single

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
        """A sum and the product that only it uses, as one multiply-add."""
        nodes, single = self._source.nodes, self._single
        products = [
            (operand, side)
            for side, operand in enumerate(node.operands * (node.operation in _SUMS))
            if nodes[operand].operation == "multiply"
            and self._uses[operand] == 1
            and operand in self._rough
            and operand not in self._settled
        ]
        if not products:
            return None
        product, side = max(products)
        terms = [*(single[x] for x in nodes[product].operands), single[node.operands[1 - side]]]
        if node.operation == "subtract":
            terms[-1 + side] = self._place("negate", [terms[-1 + side]], SINGLE)
        return self._place("fused", terms, SINGLE)
