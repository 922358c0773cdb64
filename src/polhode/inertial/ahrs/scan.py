"""Compiled loops down the rows of tables.

The filter's values hold a thousand numbers, and walking through them costs as much as filtering a
minute of data. So all that depends only on their structure is kept from one call to the next.
"""

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from polhode.jit import Table, leaves
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Recording, Stepper, columns

T = TypeVar("T")
Kernel = Callable[[Any, Any, float], Any]

_TEXTS: dict[Hashable, str] = {}


class _Stepper(Stepper):
    key: Hashable

    @property
    def text(self) -> str:
        if self.key not in _TEXTS:
            _TEXTS[self.key] = super().text
        return _TEXTS[self.key]


class Loop:
    """Steps from `start`, and can be watched by any one of `observers`, each with its row's widths.

    All of them share one piece of machine code.
    """

    def __init__(self, step: Kernel, start: Any, observers: dict[Kernel, Sequence[int]]) -> None:
        self._step, self._start, self._observers = step, start, observers
        self._numbers = columns(start, 1)

    def run(
        self,
        given: Any,
        variant: Hashable,
        observe: Kernel,
        after: NDArray[np.int64],
        bodies: int = 1,
    ) -> list[Array]:
        """What is seen after these numbers of steps. `variant` names the structure of `given`."""
        recordings = {}
        for each, widths in self._observers.items():
            due = after if each is observe else after[:0]
            outputs = [np.empty((bodies, len(due), width)) for width in widths]
            recordings[each] = Recording(each, due, np.zeros(len(due)), outputs)
        states = np.repeat(self._numbers, bodies, axis=0)
        stepper = _Stepper(
            self._step, given, self._start, bodies, states=states, recordings=[*recordings.values()]
        )
        stepper.key = self._step, *self._observers, variant, bodies > 1
        stepper.advance(int(after[-1]), 1)
        return [output.reshape(-1, output.shape[2]) for output in recordings[observe].outputs]


def width(item: Any) -> int:
    return len(leaves(item))


def blank(like: T) -> Table[T]:
    return Table(like, np.zeros((1, width(like))))


def holding(table: Table[T], rows: Array) -> Table[T]:
    """A table like another, with these rows. It can be indexed but not searched."""
    filled = copy.copy(table)
    filled.rows = np.ascontiguousarray(rows, np.float64)[None]
    return filled
