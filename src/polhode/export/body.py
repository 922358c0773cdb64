"""A program as statements that read like their source, in which no operation changes its turn."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polhode.export.identifiers import Variables
from polhode.jit.backends.c import EXPRESSIONS, TYPES, C
from polhode.jit.nodes import ARRAY, REAL, SINGLE, Node, is_narrow
from polhode.jit.plan import Place, Plan
from polhode.jit.primitives import NATIVE
from polhode.jit.program import Program

_LONGEST = 44  # Characters of an expression that is written into another.

# How tightly each operator binds. Those of words get brackets always, as compilers like it.
_LOOSE, _COMPARISON, _SUM, _PRODUCT, _UNARY, _ATOM = range(6)
_BINDING = dict.fromkeys(("less", "less_equal", "equal", "not_equal"), _COMPARISON)
_BINDING |= {"add": _SUM, "subtract": _SUM, "multiply": _PRODUCT, "divide": _PRODUCT}
_LOGICAL = {"and": "&&", "or": "||"}
_OWN = {
    "number": "({real}){0}",
    "row": "{0}[index_within({1}, {0}_last)]",
    "gather": "{0}[index_within({1}, {detail})]",
}


class _Expression(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def literal(number: float, real: str) -> str:
    """The shortest that gives these bits."""
    if not math.isfinite(number):
        return "-" * (number < 0.0) + f"({real}){'NAN' if math.isnan(number) else 'INFINITY'}"
    return f"{np.float32(number)!s}f" if real == "float" else repr(float(number))


def operations(program: Program) -> int:
    """The arithmetic and comparisons on all sides of its `if`s, with a loop's counted once."""
    work = Plan(program).work.values()
    return sum(program.nodes[x].operation in NATIVE for indices in work for x in indices)


class Body(C):
    """What is used once and has no label is written into its user, and all else is a variable.

    `inputs` are the expressions that read the program's inputs, and `in_use` the names that
    variables must leave alone. If the outputs `overwrite` inputs, each is a variable.
    """

    LEAVE_UNLESS = "if (!({})) break;"

    def __init__(
        self,
        program: Program,
        real: str,
        inputs: Sequence[str],
        tables: dict[bytes, str],
        in_use: Collection[str],
        overwrite: bool = False,
    ) -> None:
        self._real, self._labels, self._variables = real, program.labels, Variables(in_use)
        self._named, self._values = dict[int, str](), dict[int, _Expression]()
        super().__init__(plan := Plan(program), inputs, tables)
        work = [index for indices in plan.work.values() for index in indices]
        for indices in plan.results.values():
            indices.sort()
        results = [index for indices in plan.results.values() for index in indices]
        loops = [index for index in work if self.nodes[index].operation == "loop"]
        self._uses = Counter(x for index in work for x in plan.needs(index))
        self._uses.update(plan.outputs * (1 + overwrite))
        self._outputs = set(plan.outputs)
        self._places = {x: place for place, indices in plan.work.items() for x in indices}
        self._choices = set[int]()  # The forks that are written as `? :`.
        for index in sorted({*work, *results, *(x for at in loops for x in plan.loop(at)[0])}):
            self._settle(index)
        read = (x for x in plan.outputs if overwrite and self.nodes[x].operation == "input")
        self._copies = {index: self._variables.new("was") for index in dict.fromkeys(read)}

    def statements(self, targets: Sequence[str]) -> list[str]:
        """That give each output to its target."""
        copies = [f"const {self._real} {new} = {self._name(x)};" for x, new in self._copies.items()]
        values = [self._copies.get(x) or self._name(x) for x in self._plan.outputs]
        lines = [*self.lines(self._plan.work[()]), *copies, *self.assigned(targets, values)]
        return [re.sub("^ +", lambda indent: indent[0] * 4, line) for line in lines]

    def literal(self, node: Node) -> str:
        is_real = node.kind in (REAL, SINGLE)
        return literal(node.number, self._real) if is_real else super().literal(node)

    def _settle(self, index: int) -> None:
        node = self.nodes[index]
        if node.operation in ("fork", "loop"):
            return
        if value := self._value(node):
            self._values[index] = value
            is_slight = len(value.text) <= _LONGEST and index not in self._labels
            if (
                (is_slight or index in self._outputs)
                and self._uses[index] == 1
                and node.kind != ARRAY
            ):
                return
        usual = "row" if node.operation == "row" else f"v{len(self._named) + 1}"
        self._named[index] = self._variables.new(self._labels.get(index, usual))

    def _value(self, node: Node) -> _Expression | None:
        """None for what is assigned by an `if` or a loop."""
        operation, operands, detail, _ = node
        if operation in ("result", "carried"):
            return self._choice(operands[0]) if operands else None
        parts = [*map(self._operand, operands)]
        if operation == "array":
            return _Expression(f"{{{', '.join(part.text for part in parts)}}}")
        if operation in _LOGICAL:
            alike = (self.nodes[x].operation == operation for x in operands)
            sides = (
                x.within(_LOOSE if same else _COMPARISON)
                for x, same in zip(parts, alike, strict=True)
            )
            return _Expression(f" {_LOGICAL[operation]} ".join(sides), _LOOSE)
        if operation == "add" and re.fullmatch(r"-[\d.]+(e[+-]\d+)?f?", parts[1].text):
            operation, parts[1] = "subtract", _Expression(parts[1].text[1:])
        template = _OWN.get(operation) or EXPRESSIONS[operation]
        if binding := _BINDING.get(operation, _LOOSE):
            texts = [parts[0].within(binding), parts[1].within(binding + 1)]
        elif template.endswith((")", "]")):
            binding, texts = _ATOM, [part.text for part in parts]
        else:
            binding = _UNARY if len(parts) == 1 else _LOOSE
            texts = [part.within(_ATOM) for part in parts]
        f = "f" * is_narrow(node, self.nodes)
        return _Expression(template.format(*texts, detail=detail, f=f, real=self._real), binding)

    def _choice(self, fork: int) -> _Expression | None:
        plan = self._plan
        if self.nodes[fork].operation != "fork" or len(plan.results[fork]) > 1:
            return None
        sides = [(*self._places[fork], (fork, outcome)) for outcome in (True, False)]
        if not all(self._is_silent(x) for side in sides for x in plan.work.get(side, ())):
            return None
        self._choices.add(fork)
        condition, yes, no = (self._operand(x).within(_COMPARISON) for x in plan.needs(fork))
        return _Expression(f"{condition} ? {yes} : {no}", _LOOSE)

    def _is_silent(self, index: int) -> bool:
        """Whether it needs no statement."""
        if index in self._choices:
            return self._plan.results[index][0] not in self._named
        return index in self._values and index not in self._named

    def _operand(self, index: int) -> _Expression:
        if index in self._values and index not in self._named:
            return self._values[index]
        text = self._named.get(index) or super()._name(index)
        return _Expression(text, _UNARY if text.startswith(("-", "(")) else _ATOM)

    def _name(self, index: int) -> str:
        return self._operand(index).text

    def lines(self, indices: Iterable[int], place: Place = ()) -> Iterator[str]:
        for index in (x for x in indices if not self._is_silent(x)):
            if index in self._choices or index in self._values:
                yield self._definition(
                    self._plan.results[index][0] if index in self._choices else index
                )
            else:
                yield from super().lines([index], place)

    def _definition(self, index: int) -> str:
        node, name, value = self.nodes[index], self._named[index], self._values[index].text
        if node.kind == ARRAY:
            name = f"{name}[]" if node.operation == "array" else f"*const {name}"
        return f"const {self._real if node.kind == ARRAY else TYPES[node.kind]} {name} = {value};"

    def loop_head(self, loop: Node) -> str:
        assert loop.detail is not None, "Flight code has only loops that state their most turns."
        turn = self._variables.new("turn")
        return f"for (int {turn} = 0; {turn} <= {loop.detail}; ++{turn}) {{"
