"""Writes a traced kernel as one flat Python function, with no calls and no records.

That is several times faster than the kernel itself, and needs no compiler. The same lines are
the body of a GPU's kernel, in `cuda_source.py`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from polhode.jit.operations import copysign, sqrt
from polhode.jit.plan import Place, Plan
from polhode.jit.words import bits, from_bits

_EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negate": "-{}",
    "abs": "abs({})",
    "sqrt": "sqrt({})",
    "copysign": "copysign({}, {})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "and": "{} & {}",
    "or": "{} | {}",
    "rarely": "{}",
    "number": "1.0 * {}",
    "bits": "bits({})",
    "from_bits": "from_bits({})",
    "row": "{0} + {detail[0]} * (int({1}) if -1.0 < {1} < {0}_last else {0}_last)",
    "entry": "float(numbers[{} + {detail}])",
    "word": "{}",
    "word_add": "{} + {}",
    "word_multiply": "{} * {}",
    "word_and": "{} & {}",
    "word_xor": "{} ^ {}",
    "shift_left": "{} << {}",
    "shift_right": "{} >> {}",
}


class Writer:
    """Writes the operations of a plan as lines of Python, indented by one space a level.

    `inputs` names the trace's inputs, and the names of all other nodes start with `prefix`. An
    input `table` is the position at which it starts in an array `numbers`, and `table_last` is the
    index of its last row.
    """

    EXPRESSIONS: ClassVar[Mapping[str, str]] = _EXPRESSIONS

    def __init__(self, plan: Plan, inputs: Sequence[str], prefix: str = "v") -> None:
        self._plan, self._inputs, self._prefix = plan, inputs, prefix
        self.outputs = self._names(plan.outputs)

    def lines(self, place: Place = ()) -> Iterator[str]:
        for index in self._plan.work.get(place, ()):
            node = self._plan.nodes[index]
            if node.operation == "fork":
                yield from self._fork(index, place)
            elif node.operation == "loop":
                yield from self._loop(index, place)
            else:
                expression = self.EXPRESSIONS[node.operation]
                operands = self._names(node.operands)
                yield f"{self._name(index)} = {expression.format(*operands, detail=node.detail)}"

    def hand_over(self, via: str, targets: Sequence[str], sources: Sequence[str]) -> list[str]:
        """At the end of one of several ways that meet, give each target its source."""
        return [f"{target} = {source}" for target, source in zip(targets, sources, strict=True)]

    def take_over(self, via: str, targets: Sequence[str]) -> list[str]:
        """Where those ways meet. `via` is a name that is free for the two to use."""
        return []

    def _fork(self, fork: int, place: Place) -> Iterator[str]:
        plan, via = self._plan, self._name(fork)
        condition, results = (
            self._name(plan.nodes[fork].operands[0]),
            self._names(plan.results[fork]),
        )
        for outcome, head in ((True, f"if {condition}:"), (False, "else:")):
            yield head
            yield from indented(self.lines((*place, (fork, outcome))))
            yield from indented(self.hand_over(via, results, self._names(plan.side(fork, outcome))))
        yield from self.take_over(via, results)

    def _loop(self, loop: int, place: Place) -> Iterator[str]:
        plan, via = self._plan, self._name(loop)
        carried, first, following = map(self._names, plan.loop(loop))
        # Under names of their own at first, since one's next value may be another's present one.
        coming = [f"{name}_next" for name in carried]
        yield from self.hand_over(via, coming, first)
        yield "while True:"
        yield from indented(self.take_over(via, coming))
        yield from (f" {name} = {name}_next" for name in carried)
        yield from indented(self.lines((*place, (loop, True))))
        yield f" if not {self._name(plan.nodes[loop].operands[0])}: break"
        yield from indented(self.lines((*place, (loop, True), (loop, False))))
        yield from indented(self.hand_over(via, coming, following))
        for result in plan.results[loop]:
            yield f"{self._name(result)} = {carried[plan.nodes[result].detail]}"

    def _names(self, indices: Sequence[int]) -> list[str]:
        return [self._name(index) for index in indices]

    def _name(self, index: int) -> str:
        node = self._plan.nodes[index]
        if node.operation == "input":
            return self._inputs[int(node.detail)]
        if node.operation == "word":
            return self.EXPRESSIONS["word"].format(node.detail)
        if node.operation != "constant":
            return f"{self._prefix}{index}"
        number = float.fromhex(node.detail)
        return repr(bool(number) if node.is_condition else number)


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [" " * levels + line for line in lines]


def defined(text: str, name: str, names: Mapping[str, Any]) -> Callable[..., Any]:
    """The function `name` of some source, in which `names` add to those of plain Python."""
    scope: dict[str, Any] = {"sqrt": sqrt, "copysign": copysign, "inf": math.inf, "nan": math.nan}
    scope |= {"bits": bits, "from_bits": from_bits, "__name__": __name__, **names}
    exec(compile(text, "<flattened kernel>", "exec"), scope)
    function: Callable[..., Any] = scope[name]
    return function


class LenientWriter(Writer):
    """With NumPy's division, so that x / 0 is what it is in compiled code."""

    EXPRESSIONS: ClassVar[Mapping[str, str]] = {**_EXPRESSIONS, "divide": "float(divide({}, {}))"}


def flattened(
    plan: Plan, inputs: int, kind: type[Writer] = Writer
) -> Callable[..., tuple[float, ...]]:
    """A function from the trace's inputs, as floats, to a tuple of its outputs."""
    writer = kind(plan, arguments := [f"x{position}" for position in range(inputs)])
    body = [*writer.lines(), f"return ({', '.join(writer.outputs)},)"]
    return defined(
        "\n".join([f"def flat({', '.join(arguments)}):", *indented(body)]),
        "flat",
        {"divide": np.divide},
    )
