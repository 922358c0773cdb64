"""The transform to a program that runs by itself, on a processor with one precision."""

from dataclasses import replace
from typing import Any

import numpy as np

from polhode.jit.nodes import BOOLEAN, NARROW, REAL, WORD, Node
from polhode.jit.precision import FLOAT32, MARKS
from polhode.jit.primitives import NATIVE
from polhode.jit.program import Program
from polhode.jit.reach import sides
from polhode.jit.transforms import Expanding, retraced

# The constant that leaves the other operand as it is, to the sign of a zero.
_NEUTRAL = {"multiply": 1.0, "divide": 1.0, "add": -0.0, "subtract": 0.0, "and": 1.0, "or": 0.0}


class BeyondFloat32(ArithmeticError):
    """Its argument is a constant that float32 cannot hold."""


def standalone(program: Program, single: bool) -> Program:
    """Expanded, with all that follows from constants alone worked out in float64.

    That changes no bit. If it is `single`, all the rest is in float32, whatever is marked `exact`.
    No product is fused with a sum, so that every processor rounds alike.
    """
    settled = retraced(program, _SettlingSingle if single else _Settling).pruned()
    return replace(settled, nodes=tuple(map(_narrowed, settled.nodes))) if single else settled


class _Settling(Expanding):
    SUITED = 1  # Which operand of that mark it takes.

    def place(self, node: Node) -> int:
        operation, operands, _, kind = node
        known = [self.nodes[x].operation == "constant" for x in operands]
        if operation == "suited":
            return operands[self.SUITED]
        if operation in (*MARKS, "rarely"):
            return operands[0]
        if operation == "multiply_add":
            return self.place(
                Node("add", (self.place(Node("multiply", operands[:2])), operands[2]))
            )
        if operation == "result" and (fork := self.nodes[operands[0]]).operation == "fork":
            (yes, no), condition = sides(self.nodes, node), self.nodes[fork.operands[0]]
            if yes == no or condition.operation == "constant":
                return yes if yes == no or condition.number else no
        if operation in NATIVE and all(known) and kind != WORD:
            with np.errstate(all="ignore"):
                return self.cast(NATIVE[operation].numpy(*map(self._number, operands)).item(), kind)
        if operation in _NEUTRAL and any(known):
            fixed, other = operands[::-1] if known[1] else operands
            is_neutral = self.nodes[fixed].detail == _NEUTRAL[operation].hex()
            if is_neutral and (known[1] or operation not in ("divide", "subtract")):
                return other
            if kind == BOOLEAN:
                return fixed
        return super().place(node)

    def _number(self, index: int) -> Any:
        node = self.nodes[index]
        return np.uint64(node.number) if node.kind == WORD else node.number


class _SettlingSingle(_Settling):
    SUITED = 2


def _narrowed(node: Node) -> Node:
    detail = node.detail
    if node.operation == "constant" and node.kind == WORD:
        detail = hex(node.number % 2**32)
    elif node.operation == "constant" and node.kind == REAL:
        if FLOAT32.cannot_hold(node.number):
            raise BeyondFloat32(node.number)
        detail = float(np.float32(node.number)).hex()
    elif node.operation == "constants":
        detail = rounded(np.frombuffer(detail, "<f8")).astype("<f8").tobytes()
    return node._replace(detail=detail, kind=NARROW.get(node.kind, node.kind))


@np.errstate(over="ignore", under="ignore")
def rounded(numbers: Any) -> Any:
    """Data in float64 that float32 holds exactly. What is next to zero may vanish."""
    numbers = np.asarray(numbers, np.float64)
    narrow = numbers.astype(np.float32).astype(np.float64)
    if (lost := np.isinf(narrow) & np.isfinite(numbers)).any():
        raise BeyondFloat32(float(numbers[lost].flat[0]))
    return narrow
