"""Puts operations in an order in which a processor can overlap them.

A kernel finishes one formula before it starts the next, so in the order of its trace each chain of
operations waits for itself. A processor looks only some tens of instructions ahead for other work.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from polhode.jit.nodes import Node

# In cycles, roughly, on any recent processor. The other operations take one.
_LATENCIES = {
    "add": 3, "subtract": 3, "multiply": 3, "fused": 4, "divide": 13, "sqrt": 20, "floor": 3,
    "word_multiply": 3, "to_single": 8, "to_double": 7,
}  # fmt: skip
_PULL = 0.75  # Towards the order of the trace, which holds few numbers at a time.


def interleaved(nodes: Sequence[Node], work: Sequence[int]) -> Iterator[int]:
    """The same work. Nothing moves past an `if` or a loop."""
    for branches, (*run,) in itertools.groupby(work, lambda x: nodes[x][0] in ("fork", "loop")):
        yield from run if branches else _by_urgency(nodes, run)


def _by_urgency(nodes: Sequence[Node], run: list[int]) -> list[int]:
    """Each goes midway between the earliest that it could start and the latest that it must."""
    latency = {index: _LATENCIES.get(nodes[index].operation, 1) for index in run}
    done, left = defaultdict[int, int](int), defaultdict[int, int](int)
    for index in reversed(run):
        left[index] += latency[index]
        for operand in nodes[index].operands:
            left[operand] = max(left[operand], left[index])
    rank = {}
    for position, index in enumerate(run):
        start = max([done[operand] for operand in nodes[index].operands])
        done[index], rank[index] = start + latency[index], _PULL * position + start - left[index]
    return sorted(run, key=rank.__getitem__)
