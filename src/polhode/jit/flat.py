"""Writes a traced kernel as one flat Python function, with no calls and no records.

That is several times faster than the kernel itself, and needs no compiler.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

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
    "number": "1.0 * {}",
    "bits": "bits({})",
    "from_bits": "from_bits({})",
    "word_add": "{} + {}",
    "word_multiply": "{} * {}",
    "word_and": "{} & {}",
    "word_xor": "{} ^ {}",
    "shift_left": "{} << {}",
    "shift_right": "{} >> {}",
}


def flattened(plan: Plan, inputs: int) -> Callable[..., tuple[float, ...]]:
    """A function from the trace's inputs, as floats, to a tuple of its outputs."""

    def name(index: int) -> str:
        node = plan.nodes[index]
        if node.operation == "word":
            return str(node.detail)
        if node.operation != "constant":
            return f"v{index}"
        number = float.fromhex(node.detail)
        return repr(bool(number) if node.is_condition else number)

    def lines(place: Place) -> Iterator[str]:
        indent = " " * (len(place) + 1)
        for index in plan.work.get(place, ()):
            operation, operands = plan.nodes[index][:2]
            if operation != "fork":
                yield f"{indent}v{index} = {_EXPRESSIONS[operation].format(*map(name, operands))}"
                continue
            for outcome, head in ((True, f"if {name(operands[0])}:"), (False, "else:")):
                yield indent + head
                yield from lines((*place, (index, outcome)))
                for result, source in zip(
                    plan.results[index], plan.side(index, outcome), strict=True
                ):
                    yield f"{indent} v{result} = {name(source)}"

    head = f"def flat({', '.join(map(name, range(inputs)))}):"
    text = "\n".join([head, *lines(()), f" return ({', '.join(map(name, plan.outputs))},)"])
    names: dict[str, Any] = {"sqrt": sqrt, "copysign": copysign, "inf": math.inf, "nan": math.nan}
    names |= {"bits": bits, "from_bits": from_bits}
    exec(compile(text, "<flattened kernel>", "exec"), names)
    function: Callable[..., tuple[float, ...]] = names["flat"]
    return function
