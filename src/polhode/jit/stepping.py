"""A scan in progress: it steps many independent bodies through time, and records rows."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from polhode.jit import threads
from polhode.jit.backends.base import (
    WORTH_A_THREAD,
    BackEnd,
    Kernel,
    Parameters,
    Plans,
    Recording,
    Scratch,
    Stretch,
    column,
)
from polhode.jit.backends.python import Plain, of_body
from polhode.jit.elementwise import Array
from polhode.jit.values import Structure, leaves, rebuild

__all__ = [
    "Kernel",
    "Parameters",
    "Recording",
    "Scratch",
    "Stepper",
    "columns",
    "first_body",
    "stay",
]

T = TypeVar("T")


def columns(item: Any, bodies: int) -> Array:
    """A value as a table with a row for each body."""
    table = np.empty((bodies, len(numbers := leaves(item))))
    table[:] = [0.0 if isinstance(leaf, np.ndarray) else leaf for leaf in numbers]
    for index, leaf in enumerate(numbers):
        if isinstance(leaf, np.ndarray):
            table[:, index] = leaf
    return table


def stay(parameters: Any, state: T, number: float) -> T:
    """The state itself: a step that changes nothing, or an observer that sees all."""
    return state


def first_body(item: T) -> T:
    """A value with plain floats in place of arrays."""
    return rebuild(item, [x if type(x) is float else of_body(column(x), 0) for x in leaves(item)])


def _usual_size(plans: Plans) -> int:
    return plans.step.usual_size()


def _back_end(compiled: bool, device: str) -> type[BackEnd]:
    if device == "cuda":
        from polhode.jit.cuda import Gpu

        return Gpu
    if compiled:
        from polhode.jit.backends.llvm import Lanes

        return Lanes
    return Plain


class Stepper:
    """`state = step(parameters, state, number)` again and again, for each of many bodies.

    `parameters` and `state` are values in which each number is one float for all bodies or an
    array with an entry for each. The arrays of `parameters` are read in place, so the caller may
    change them between calls. With `states`, a table from `columns`, that is stepped in place, and
    `state` only shows its structure. A function is traced once for each structure of its
    arguments, so it must be pure. `weight` is for a step that may cost as much as that many.
    `states` lacks the numbers that are `scratch`. `precision` is one of `PRECISIONS`, and `device`
    one of `DEVICES`. To spare a walk through a large value, give `Parameters` or a `Structure`.
    """

    def __init__(
        self,
        step: Kernel,
        parameters: Any,
        state: Any,
        bodies: int,
        *,
        states: Array | None = None,
        recordings: Sequence[Recording] = (),
        compiled: bool = True,
        precision: str = "float64",
        device: str = "cpu",
        weight: int = 1,
        scratch: Scratch | None = None,
    ) -> None:
        self.states = columns(state, bodies) if states is None else states
        self.back_end = _back_end(compiled, device)(
            step,
            parameters if isinstance(parameters, Parameters) else Parameters(parameters),
            state if isinstance(state, Structure) else Structure(state),
            self.states,
            recordings,
            weight,
            precision,
            scratch,
        )
        # The most steps that are worth no thread, no slices and no progress.
        is_busy = scratch or len(self.back_end.stops.row)
        self._few = -1 if is_busy else WORTH_A_THREAD // (max(1, bodies) * weight)
        self.rewind()

    def rewind(self) -> None:
        """Count steps and rows from the first again. The states stay as they are."""
        self.steps_done = self._stops_done = 0

    def advance(self, steps: int, workers: int, progress: threads.Progress | None = None) -> None:
        """Take `steps` steps and record the rows that fall due. Progress is from 0 to 1."""
        last_step = self.steps_done + steps
        if steps <= self._few and not progress:
            self.back_end.briefly(self.steps_done, last_step)
            self.steps_done = last_step
            return
        last_stop = int(self.back_end.stops.after_step.searchsorted(last_step, "right"))
        whole = Stretch(self.steps_done, last_step, self._stops_done, last_stop)
        self.back_end.advance(whole, workers, progress)
        self.steps_done, self._stops_done = last_step, last_stop

    def kept_scratch(self) -> Array | None:
        """A row for each body, which is zero unless it mattered. None if none did."""
        if not self.back_end.kept:
            return None
        table = np.zeros((len(self.states), self.back_end.scratch_width))
        for bodies, rows in self.back_end.kept:
            table[bodies] = rows
        return table

    @property
    def operations(self) -> int:
        """How many a step has, but for those that it seldom reaches."""
        return self.back_end.written(_usual_size)

    @property
    def text(self) -> str:
        """The loop as its compiler gets it."""
        return self.back_end.text
