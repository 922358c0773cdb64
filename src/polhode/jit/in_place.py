"""A large state that stays in memory between calls, and takes one step at each.

A scan turns each body's row into lanes before its steps and back after them. For one step of a
filter that costs more than the step, and takes long to compile. Here the numbers lie in memory as
the lanes hold them, and each stage loads and stores only those that it needs.
"""

from array import array as Words
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from polhode.jit import machine
from polhode.jit.backends.llvm import Evaluation
from polhode.jit.backends.llvm_function import Function
from polhode.jit.elementwise import Array
from polhode.jit.plan import Plan
from polhode.jit.program import Program
from polhode.jit.transforms import expanded
from polhode.jit.values import Structure, leaves


class Stage(NamedTuple):
    kernel: Callable[[Any], Any]  # From the state to the next. All its numbers are real.
    due: int | None = None  # The column that is positive in the bodies that take it, or all do.


class InPlace:
    """The states of some bodies, which read and write as a table with a row for each.

    >>> sums = InPlace(np.array([[1.0, 0.0], [2.0, 0.0]]))
    >>> sums.compile((0.0, 0.0), Stage(lambda state: (state[0], state[0] + state[1])))
    >>> sums.step(), sums.step(), sums[1:2].ravel()
    (None, None, array([2., 4.]))
    """

    def __init__(self, rows: Array) -> None:
        self.bodies, width = rows.shape
        lanes = machine.register_lanes() if self.bodies > 1 else 1
        size = -(-self.bodies // lanes) * width * lanes
        room = np.empty(size + lanes)
        start = -room.ctypes.data // 8 % lanes  # So that no load straddles two cache lines.
        self.table = room[start : start + size].reshape(-1, width, lanes)
        self.words = Words("Q", [self.table.ctypes.data])
        self.loop: Any = None
        self[:] = rows

    def __getitem__(self, columns: slice) -> Array:
        """A copy."""
        part = self.table[:, columns].swapaxes(1, 2).copy()
        return part.reshape(-1, part.shape[2])[: self.bodies]

    def __setitem__(self, columns: slice, rows: Array) -> None:
        """Lanes past the end repeat the last body."""
        by_body = self.table[:, columns].swapaxes(1, 2)
        whole, left = divmod(self.bodies, lanes := by_body.shape[1])
        by_body[:whole] = rows[: whole * lanes].reshape(whole, lanes, by_body.shape[2])
        if left:
            by_body[-1, :left], by_body[-1, left:] = rows[-left:], rows[-1]

    def compile(self, like: Any, *stages: Stage) -> None:
        """From now on, a step is these stages in turn, on a state that is like this one."""
        self.loop = machine.load(_written(Structure(like), stages, self.table.shape[2]))

    def step(self) -> None:
        self.loop(self.words.buffer_info()[0], 0, len(self.table))


@lru_cache(maxsize=16)
def _written(state: Structure, stages: tuple[Stage, ...], lanes: int) -> str:
    function, width = Function(lanes), len(leaves(state.example))
    table = function.word("ptr")
    with function.count("%first", "%last") as block:
        (start,) = function.rows(table, width * lanes, [block])
        for stage in stages:
            program = expanded(Program.over(stage.kernel, "state", state=state.example))
            _write_stage(function, start, Plan(program), stage.due)
    return function.text(compact=True)


def _write_stage(function: Function, start: str, plan: Plan, due: int | None) -> None:
    def place(column: int) -> str:
        return f"ptr {function.offset(start, column * function.lanes)}, align 8"

    def load(column: int) -> str:
        return function.let(f"load {function.number}, {place(column)}")

    taken = due is not None and function.let(
        f"fcmp ogt {function.number} {load(due)}, zeroinitializer"
    )
    with function.when(function.any(taken)) if taken else nullcontext():
        old = [load(at) if at in plan.used else None for at in range(len(plan.outputs))]
        for column, new in enumerate(Evaluation(function, plan, {})(old)):
            if new == old[column]:
                continue
            if taken and function.lanes > 1:
                new = function.choose(taken, function.number, new, load(column))
            function.do(f"store {function.number} {new}, {place(column)}")
