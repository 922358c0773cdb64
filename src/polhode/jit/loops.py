"""The two loops: a map over elements, and a scan over steps with a carried state.

In their arguments, each number is one float for all bodies or an array with an entry for each.
Keep one for as long as its kernel is in use: unless it is told, it compiles once that is worth it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode.jit import threads
from polhode.jit.elementwise import Array
from polhode.jit.policy import Tally
from polhode.jit.stepping import Kernel, Recording, Stepper, columns, stay
from polhode.jit.values import Structure, leaves


class Map:
    """`kernel(*arguments)` for each element, as rows of `width` numbers.

    >>> Map(lambda gain, x: (x, gain * x), 2)(10.0, np.arange(3.0))[:, 1]
    array([ 0., 10., 20.])
    """

    def __init__(
        self, kernel: Callable[..., Any], width: int, compiled: bool | None = None
    ) -> None:
        self._observe, self._width, self._tally = _spread(kernel), width, Tally(compiled)

    def __call__(self, *arguments: Any) -> Array:
        return self.bound(*arguments)(threads.available())

    def bound(self, *arguments: Any) -> Callable[[int], Array]:
        """A function of the count of workers. It reads arrays in place, and reuses its rows."""
        count = _bodies(arguments)
        rows, compiled = np.empty((count, 1, self._width)), self._tally.compiles(count)
        seen = Recording(self._observe, np.zeros(1, np.int64), np.zeros(1), [rows])
        stepper = Stepper(stay, arguments, (), count, recordings=[seen], compiled=compiled)

        def mapped(workers: int) -> Array:
            stepper.rewind()
            stepper.advance(0, workers)
            return rows[:, 0]

        return mapped


def by_column(
    kernel: Callable[..., Any], arguments: tuple[Any, ...], bodies: int, rows: int, columns: int
) -> tuple[Array, Array]:
    """Values and Jacobians, from a kernel whose last argument is the column of a `jacobian`."""
    found = [np.empty((bodies, columns, rows)) for _ in range(2)]
    seen = Recording(
        _numbered(kernel), np.zeros(columns, np.int64), np.arange(columns, dtype=float), found
    )
    Stepper(stay, arguments, (), bodies, recordings=[seen]).advance(0, threads.available())
    return found[0][:, 0].copy(), found[1].swapaxes(1, 2)


@cache
def _numbered(kernel: Callable[..., Any]) -> Kernel:
    return lambda arguments, _state, number: kernel(*arguments, number)


def _bodies(item: Any) -> int:
    arrays = (getattr(x, "rows", x) for x in leaves(item))
    return max((len(x) for x in arrays if isinstance(x, np.ndarray) and x.ndim), default=1)


@cache
def _spread(kernel: Callable[..., Any]) -> Kernel:
    return lambda arguments, _state, _number: kernel(*arguments)


class Scan:
    """`state = step(parameters, state, number)` from `start`, for the numbers 0, 1, 2 and so on.

    `observers` gives the widths into which each one's row is cut, and by default has the state
    itself. All of them share one piece of machine code. `weight` is as for a `Stepper`.

    >>> sums = Scan(lambda gain, total, number: total + gain * number, 0.0)
    >>> sums.rows(np.array([1.0, 2.0]), [2, 4], bodies=2)[0][..., 0]
    array([[ 1.,  6.],
           [ 2., 12.]])
    """

    def __init__(
        self,
        step: Kernel,
        start: Any,
        observers: Mapping[Kernel, Sequence[int]] | None = None,
        *,
        weight: int = 1,
        compiled: bool | None = None,
    ) -> None:
        # A filter's state has a thousand numbers, and a walk through them costs as much as a
        # minute of data. So that is done once.
        self._start, self._like = columns(start, _bodies(start)), Structure(start)
        self._observers = observers or {stay: [self._start.shape[1]]}
        self._step, self._weight, self._tally = step, weight, Tally(compiled)

    def rows(
        self,
        parameters: Any,
        after: ArrayLike,
        observe: Kernel | None = None,
        *,
        bodies: int = 1,
        starts: Array | None = None,
    ) -> list[Array]:
        """What an observer sees after these numbers of steps, as (bodies, rows, width) each.

        `starts` has a row for each body, in place of `start`.
        """
        after, observe = np.asarray(after, np.int64), observe or next(iter(self._observers))
        if starts is None:
            starts = np.broadcast_to(self._start, (bodies, self._start.shape[1]))
        recordings = {}
        for each, widths in self._observers.items():
            due = after if each is observe else after[:0]
            outputs = [np.empty((len(starts), len(due), width)) for width in widths]
            recordings[each] = Recording(each, due, np.zeros(len(due)), outputs)
        states = np.array(starts, np.float64, order="C")
        self._run(parameters, states, int(after[-1]), [*recordings.values()])
        return list(recordings[observe].outputs)

    def fold(self, parameters: Any, states: Array, steps: int) -> Array:
        """Step a row for each body in place, and record nothing."""
        self._run(parameters, states, steps, [])
        return states

    def _run(self, parameters: Any, states: Array, steps: int, seen: list[Recording]) -> None:
        Stepper(
            self._step,
            parameters,
            self._like,
            len(states),
            states=states,
            recordings=seen,
            compiled=self._tally.compiles(len(states) * steps),
            weight=self._weight,
        ).advance(steps, threads.available())
