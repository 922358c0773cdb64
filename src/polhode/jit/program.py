"""A function as the operations that it was traced to, which no longer depend on the function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.jit.flat import LenientWriter, flattened
from polhode.jit.plan import Plan
from polhode.jit.tracing import Node, Trace


@dataclass(frozen=True)
class Program:
    """From `inputs` numbers to those of `outputs`. Two that compute alike are equal."""

    inputs: int
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    @staticmethod
    def of(kernel: Callable[[list[Any]], Any], inputs: int) -> "Program":
        """With only the operations that the results depend on. It may not use `repeat`."""
        trace = Trace(kernel, inputs)
        used = set(trace.outputs)
        for index in reversed(range(len(trace.nodes))):
            if index in used:
                used.update(trace.nodes[index].operands)
        # Constants go by value, since what is left out may have been the first to use one.
        constants = [old for old in used if trace.nodes[old].operation == "constant"]
        order = [*sorted(constants, key=trace.nodes.__getitem__), *sorted(used - {*constants})]
        new = {old: index for index, old in enumerate(order)}
        nodes = (trace.nodes[old] for old in new)
        return Program(
            inputs,
            tuple(n._replace(operands=tuple(new[old] for old in n.operands)) for n in nodes),
            tuple(new[old] for old in trace.outputs),
        )

    def inlined(self, trace: Trace, numbers: Sequence[Any]) -> list[Any]:
        """Its outputs as part of another trace. A constant comes back as a float."""
        placed: list[int] = []
        for node in self.nodes:
            if node.operation == "input":
                placed.append(trace.number(numbers[node.detail]))
            else:
                operands = tuple(placed[operand] for operand in node.operands)
                placed.append(trace.add(node._replace(operands=operands)).index)
        return [trace.result(placed[output]) for output in self.outputs]

    def as_python(self) -> Callable[..., tuple[float, ...]]:
        return np.errstate(all="ignore")(flattened(Plan(self), self.inputs, LenientWriter))
