"""The derivative of a program with no loop along one direction, by the forward mode."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from polhode.jit.nodes import REAL, Node
from polhode.jit.operations import select
from polhode.jit.primitives import PRIMITIVES
from polhode.jit.program import Program
from polhode.jit.tables import Lookup
from polhode.jit.tracing import current_trace

_BOUNDED = ("add", "subtract", "multiply", "negate")  # Their partials are finite where they are.


def tangents(program: Program, numbers: Sequence[Any], rates: Sequence[Any]) -> list[Any]:
    """Of its outputs, within a trace, given those of its inputs. None is a known zero."""
    trace, nodes = current_trace(), program.nodes
    assert trace is not None
    placed, found = program.placed(trace, numbers), list[Any]()

    def tangent(index: int, node: Node) -> Any:
        if node.operation == "input":
            return rates[node.detail]
        if node.kind != REAL or node.operation in ("constant", "fork"):
            return None
        if node.operation == "result":
            condition, *both = nodes[node.operands[0]].operands
            sides = [found[each] for each in both[node.detail :: len(both) // 2]]
            return _zeros_for(sides) and select(trace.result(placed[condition]), *_zeros_for(sides))
        if node.operation == "gather":
            array, at = node.operands
            entries = _zeros_for([found[each] for each in nodes[array].operands])
            return Lookup(entries)[trace.result(placed[at])] if entries else None
        moving = [found[each] for each in node.operands]
        if not _zeros_for(moving):
            return None
        partials = PRIMITIVES[node.operation].partials
        assert partials is not None
        slopes = partials(*(trace.symbol(placed[each]) for each in (index, *node.operands)))
        terms = [
            _times(slope, rate, node.operation in _BOUNDED)
            for slope, rate in zip(slopes, moving, strict=True)
            if rate is not None and not (type(slope) is float and slope == 0.0)
        ]
        return functools.reduce(operator.add, terms) if terms else None

    for index, node in enumerate(nodes):
        found.append(tangent(index, node))
    return [found[output] for output in program.outputs]


def _zeros_for(rates: Sequence[Any]) -> Any:
    """With 0.0 for None, or None if they all are."""
    return [0.0 if x is None else x for x in rates] if any(x is not None for x in rates) else None


def _times(slope: Any, rate: Any, is_bounded: bool) -> Any:
    """What stands still at an infinite slope, as under a root of zero, has no effect."""
    term = rate if type(slope) is float and slope == 1.0 else slope * rate
    return term if is_bounded else select((rate == 0.0) & (term != term), 0.0, term)
