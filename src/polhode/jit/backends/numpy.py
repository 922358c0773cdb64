"""NumPy: a program on whole arrays, one call an operation, with nothing to compile."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from polhode.jit.nodes import WORD, Node
from polhode.jit.primitives import NATIVE
from polhode.jit.program import Program
from polhode.jit.reach import sides
from polhode.jit.transforms import expanded

_CHUNK = 1 << 14  # Elements at a time, so that what is in use stays in the cache.
_MOST_GATHERED = 1 << 22  # Numbers in the array of a `Lookup`, for all of a chunk's elements.


class _Call(NamedTuple):
    node: int
    function: Callable[..., Any]
    operands: tuple[int, ...]
    spent: list[int]  # Operands that nothing later needs.


@lru_cache(maxsize=64)
def function(program: Program) -> Callable[..., list[Any]]:
    """From the inputs to the outputs. There may be no `repeat` and no `Table`.

    Each input is a float or a 1-D array, and an output that depends on no array is a float. Both
    sides of each fork are worked out.
    """
    program = expanded(program)
    nodes, needed, calls = program.nodes, set(program.outputs), list[_Call]()
    constants, inputs, chunk = dict[int, Any](), dict[int, int](), _CHUNK
    for index in reversed(range(len(nodes))):
        if index not in needed:
            continue
        if (node := nodes[index]).operation == "input":
            inputs[index] = node.detail
        elif node.operation == "constant":
            constants[index] = np.uint64(node.number) if node.kind == WORD else node.number
        elif node.operation == "constants":
            constants[index] = np.frombuffer(node.detail, "<f8")
        else:
            call, operands = _operation(node, nodes)
            calls.append(_Call(index, call, operands, list(set(operands) - needed)))
            needed.update(operands)
            chunk = min(chunk, 1 + _MOST_GATHERED // len(operands))
    calls.reverse()

    @np.errstate(all="ignore")
    def evaluate(*given: Any) -> list[Any]:
        columns = [np.asarray(each, np.float64) for each in given]
        (count,) = np.broadcast_shapes((1,), *{each.shape for each in columns})
        results: list[Any] = [None] * len(program.outputs)
        for start in range(0, count or 1, chunk):
            part, values = slice(start, start + chunk), dict(constants)
            for index, position in inputs.items():
                column = columns[position]
                values[index] = column if column.size == 1 else column[part]
            for index, call, operands, spent in calls:
                values[index] = call(*[values[each] for each in operands])
                for each in spent:
                    del values[each]
            for at, found in enumerate(values[output] for output in program.outputs):
                if not start:
                    results[at] = np.empty(count) if np.ndim(found) else float(found)
                if type(results[at]) is not float:
                    results[at][part] = found
        return results

    return evaluate


def _operation(node: Node, nodes: tuple[Node, ...]) -> tuple[Callable[..., Any], tuple[int, ...]]:
    if node.operation in NATIVE:
        return NATIVE[node.operation].numpy, node.operands
    if node.operation == "array":
        return lambda *entries: np.array(np.broadcast_arrays(*entries)), node.operands
    if node.operation == "gather":
        return partial(_gather, node.detail), node.operands
    if (fork := nodes[node.operands[0]]).operation != "fork":
        raise ValueError("NumPy cannot run a program that has a loop or a Table. Use a Map.")
    return np.where, (fork.operands[0], *sides(nodes, node))


def _gather(last: int, array: Any, index: Any) -> Any:
    rows = np.where(index > 0, np.minimum(index, last), 0).astype(np.intp)
    return array[rows] if array.ndim == 1 else array[rows, np.arange(array.shape[1])]
