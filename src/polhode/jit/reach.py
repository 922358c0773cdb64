"""Finds which numbers of a program move with which others, and so which derivatives are zero."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from polhode.errors import InputError
from polhode.jit.nodes import ARRAY, REAL, Node
from polhode.jit.primitives import PRIMITIVES, stepwise
from polhode.jit.tracing import Trace

LOOK_UPS = ("row", "entry", "gather")  # Each is linear in its first operand.


def sides(nodes: Sequence[Node], result: Node) -> tuple[int, ...]:
    """What a fork's result is when its condition holds, and when not."""
    both = nodes[result.operands[0]].operands[1:]
    return both[result.detail :: len(both) // 2]


def turns(loop: Node) -> list[tuple[int, ...]]:
    """For each number of a loop's state: its `carried` node, its first value and its next."""
    operands = loop.operands[1:]
    size = len(operands) // 3
    return [operands[at::size] for at in range(size)]


@functools.cache
def _sloping(operation: str, count: int) -> tuple[int, ...]:
    """The positions of the operands in which a primitive's partial is not always zero."""
    partials = PRIMITIVES[operation].partials
    assert partials is not None, "A program is differentiated before it is expanded."
    if partials is stepwise:
        return ()
    found: list[Any] = []
    Trace(lambda numbers: found.extend(partials(*numbers)), 1 + count)
    return tuple(at for at, x in enumerate(found) if not (type(x) is float and x == 0.0))


def sources(nodes: Sequence[Node], outputs: Iterable[int]) -> dict[int, Any]:
    """For these nodes and all behind them, those that each has a slope in."""
    found, waiting, fed = dict[int, Any](), list(outputs), dict[int, Any]()
    while waiting:
        if (index := waiting.pop()) in found:
            continue
        operation, operands, detail, kind = node = nodes[index]
        own: Sequence[int]
        if kind not in (REAL, ARRAY) or operation == "array":
            own = operands if operation == "array" else ()
        elif operation == "result" and nodes[operands[0]].operation == "loop":
            each = turns(nodes[operands[0]])
            fed |= {carried: values for carried, *values in each}
            own = each[detail][:1]
        elif operation == "result":
            own = sides(nodes, node)
        elif operation in LOOK_UPS:
            own = operands[:1]
        elif operation == "call":
            raise InputError(
                f"{detail.place}: compiled C has no derivative.\n"
                "Use the Python that it was made from."
            )
        elif operation not in PRIMITIVES:
            own = fed.get(index, ())
        elif operation == "multiply" and any(_is_zero(nodes[x]) for x in operands):
            own = ()
        else:
            own = [operands[at] for at in _sloping(operation, len(operands))]
        found[index] = own
        waiting += own
    return found


def _is_zero(node: Node) -> bool:
    return node.operation == "constant" and node.number == 0.0


def reach(sources: Mapping[int, Sequence[int]], seeds: Mapping[int, int]) -> dict[int, int]:
    """For each node, the bits of all the seeds that it has a slope in. Loops make cycles."""
    bits, order = defaultdict(int, seeds), sorted(sources)
    has_cycles = any(each > index for index in order for each in sources[index])
    while True:
        changed = False
        for index in order:
            new = functools.reduce(operator.or_, map(bits.__getitem__, sources[index]), bits[index])
            changed |= new != bits[index]
            bits[index] = new
        if not (changed and has_cycles):
            return bits


def directions(bits: int) -> list[int]:
    return [at for at in range(bits.bit_length()) if bits >> at & 1]
