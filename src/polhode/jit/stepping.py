"""Steps many independent bodies through time, recording rows on the way."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from polhode.jit import threads
from polhode.jit.elementwise import Array
from polhode.jit.function import LANES
from polhode.jit.operations import run_plain
from polhode.jit.step_loop import Kernel, write_loop
from polhode.jit.tables import Table
from polhode.jit.values import Structure, leaves, rebuild

T = TypeVar("T")

# In steps of one body. A slice takes some tens of milliseconds, and Ctrl-C waits for no more.
_SLICE = 1 << 19
_PLAIN_SLICE = 1 << 9
_WORTH_A_THREAD = 1 << 13
_SCRATCH_ROWS = 1 << 12
_WORTH_COMPILING = 100  # Calls of a kernel.


@dataclass(frozen=True)
class Recording:
    """What to observe of the bodies, when, and where to write what is seen."""

    observe: Kernel  # `observe(parameters, state, argument)` gives a row.
    after_step: NDArray[np.int64]  # For each row, the number of steps before it. Never falls.
    argument: Array  # For each row, a number that is passed to `observe`.
    outputs: Sequence[Array]  # Each (bodies, rows, width). They share an observation's numbers.


class Scratch(NamedTuple):
    """The last numbers of a state, which start each `advance` at zero and are mostly thrown away.

    They exist only for the bodies being stepped, so they take no memory and stay in the cache.
    """

    width: int
    matters: Callable[[Array], NDArray[np.bool_]]  # Which of some bodies' rows to keep.


class Leg(NamedTuple):
    """The steps and stops that one call of the loop covers."""

    first_step: int
    last_step: int
    first_stop: int
    last_stop: int


class Stops:
    """The rows of all recordings, in the order in which they fall due."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        after_step = np.concatenate([np.empty(0, np.int64), *(r.after_step for r in recordings)])
        # Rows are numbered through all recordings, one after the other.
        self.row = np.argsort(after_step, kind="stable").astype(np.int64, copy=False)
        self.first_rows = [0, *itertools.accumulate(len(each.after_step) for each in recordings)]
        self.after_step = after_step[self.row]
        self.argument = np.concatenate([[], *(each.argument for each in recordings)])[self.row]


def columns(item: Any, bodies: int) -> Array:
    """A value as a table with a row for each body."""
    table = np.empty((bodies, len(numbers := leaves(item))))
    table[:] = [0.0 if isinstance(leaf, np.ndarray) else leaf for leaf in numbers]
    for index, leaf in enumerate(numbers):
        if isinstance(leaf, np.ndarray):
            table[:, index] = leaf
    return table


def stay(parameters: Any, state: T, number: float) -> T:
    """The step of a `Stepper` that is only there to record."""
    return state


def first_body(item: T) -> T:
    """A value with plain floats in place of arrays."""
    return rebuild(item, [x if type(x) is float else _of_body(_column(x), 0) for x in leaves(item)])


def _column(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray) and leaf.ndim:
        return np.asarray(leaf, np.float64)
    return leaf if isinstance(leaf, Table) else float(leaf)


def _of_body(column: Any, body: int) -> Any:
    if isinstance(column, np.ndarray):
        return float(column[body % len(column)])
    return column.of_body(body) if isinstance(column, Table) else column


class Stepper:
    """`state = step(parameters, state, number)` again and again, for each of many bodies.

    `parameters` and `state` are values in which each number is one float for all bodies or an
    array with an entry for each. The arrays of `parameters` are read in place, so the caller may
    change them between calls. With `states`, a table from `columns`, that is stepped in place, and
    `state` only shows its structure. A function is traced once for each structure of its
    arguments, so it must be pure. `weight` is for a step that may cost as much as that many.
    `states` lacks the numbers that are `scratch`.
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
        weight: int = 1,
        scratch: Scratch | None = None,
    ) -> None:
        self._weight, self._scratch, self._kept = weight, scratch, list[tuple[Any, Array]]()
        self._scratch_width = scratch.width if scratch else 0
        self._step, self._recordings, self._stops = step, recordings, Stops(recordings)
        self._like, self._compiled = (parameters, state), compiled
        self._parameters = [x if type(x) is float else _column(x) for x in leaves(parameters)]
        self.states = columns(state, bodies) if states is None else states
        self.rewind()

    def rewind(self) -> None:
        """Count steps and rows from the first again. The states stay as they are."""
        self.steps_done = self._stops_done = 0

    def advance(self, steps: int, workers: int, progress: threads.Progress | None = None) -> None:
        """Take `steps` steps and record the rows that fall due. Progress is from 0 to 1."""
        bodies, last_step = len(self.states), self.steps_done + steps
        last_stop = int(self._stops.after_step.searchsorted(last_step, "right"))
        whole = Leg(self.steps_done, last_step, self._stops_done, last_stop)
        length = max(1, steps + last_stop - self._stops_done)
        run = self._compiled_runner() if self._compiled else self._run_plain
        budget = max(1, (_SLICE if self._compiled else _PLAIN_SLICE) // self._weight)

        # Several tasks a worker even out their speeds, but short tasks would not repay a thread.
        workers = max(1, min(workers, bodies * length // _WORTH_A_THREAD))
        size = min(-(-bodies // workers), max(budget // length, bodies >> 12, 1), budget)
        size = min(size, _SCRATCH_ROWS) if self._scratch else size
        size += -size % LANES

        def task(first: int, last: int) -> threads.Task:
            scratch = np.zeros((last - first, self._scratch_width))
            for leg in self._legs(whole, max(1, budget // (last - first))):
                run(first, last, leg, scratch)
                done = leg.last_step - leg.first_step + leg.last_stop - leg.first_stop
                yield done * (last - first) / (length * bodies)
            self._keep(first, scratch)

        tasks = (task(first, min(first + size, bodies)) for first in range(0, bodies, size))
        threads.share(tasks, workers, progress)
        self.steps_done, self._stops_done = last_step, last_stop

    def _keep(self, first: int, scratch: Array) -> None:
        if self._scratch and len(rows := np.flatnonzero(self._scratch.matters(scratch))):
            self._kept.append((first + rows, scratch[rows]))

    def kept_scratch(self) -> Array | None:
        """A row for each body, which is zero unless it mattered. None if none did."""
        if not self._kept:
            return None
        table = np.zeros((len(self.states), self._scratch_width))
        for bodies, rows in self._kept:
            table[bodies] = rows
        return table

    def _legs(self, whole: Leg, budget: int) -> Iterator[Leg]:
        """Cut a leg into legs of at most `budget` steps and as many stops."""
        after_step = self._stops.after_step
        step, stop = whole.first_step, whole.first_stop
        while step < whole.last_step or stop < whole.last_stop:
            last_step = min(step + budget, whole.last_step)
            last_stop = int(after_step.searchsorted(last_step, "right"))
            if last_stop > stop + budget:
                last_stop = stop + budget
                last_step = int(after_step[last_stop - 1])
            yield Leg(step, last_step, stop, last_stop)
            step, stop = last_step, last_stop

    def _run_plain(self, first: int, last: int, leg: Leg, scratch: Array) -> None:
        stops = self._stops
        ends = [*stops.after_step[leg.first_stop : leg.last_stop].tolist(), leg.last_step]
        for body in range(first, last):
            numbers = [_of_body(column, body) for column in self._parameters]
            numbers += self.states[body].tolist() + scratch[body - first].tolist()
            parameters, state = rebuild(self._like, numbers)
            for stop, span in enumerate(
                itertools.pairwise([leg.first_step, *ends]), leg.first_stop
            ):
                for number in range(*span):
                    state = run_plain(self._step, parameters, state, float(number))
                if stop < leg.last_stop:
                    which = bisect.bisect(stops.first_rows, stops.row[stop]) - 1
                    recording, row = (
                        self._recordings[which],
                        stops.row[stop] - stops.first_rows[which],
                    )
                    argument = float(stops.argument[stop])
                    seen = iter(leaves(run_plain(recording.observe, parameters, state, argument)))
                    for output in recording.outputs:
                        output[body, row] = list(itertools.islice(seen, output.shape[2]))
            reached, kept = leaves(state), self.states.shape[1]
            self.states[body], scratch[body - first] = reached[:kept], reached[kept:]

    def _compiled_runner(self) -> Callable[[int, int, Leg, Array], None]:
        loop, fixed = self._loop

        def run(first: int, last: int, leg: Leg, scratch: Array) -> None:
            words = fixed.copy()
            words[: len(leg)] = leg
            if self._scratch:  # Where its row for body 0 would be.
                words[len(leg)] = scratch.ctypes.data - first * scratch.strides[0]
            loop(words.ctypes.data, first, last)

        return run

    @cached_property
    def _loop(self) -> tuple[Any, NDArray[np.int64]]:
        """The machine code, and its words in the order in which `write_loop` reads them."""
        from polhode.jit.machine import load

        stops, words = self._stops, [0] * (len(Leg._fields) + 1)
        words += [array.ctypes.data for array in (stops.after_step, stops.row, stops.argument)]
        words += _address(self.states)
        self._shared = np.array([each if type(each) is float else 0.0 for each in self._parameters])
        for address, each in zip(itertools.count(self._shared.ctypes.data, 8), self._parameters):
            if isinstance(each, Table):
                words += [*_address(each.rows), len(each) - 1]
            else:
                words += [address, 0] if type(each) is float else _address(each)
        for first_row, recording in zip(stops.first_rows, self._recordings, strict=False):
            words += [first_row, len(recording.after_step)]
            words += [word for output in recording.outputs for word in _address(output, 2)]
        return load(self.text), np.array(words, np.int64)

    @property
    def text(self) -> str:
        """The loop for LLVM."""
        from polhode.jit.machine import register_lanes

        lanes = register_lanes() if len(self.states) > 1 else 1
        observers = tuple(
            (each.observe, tuple(output.shape[2] for output in each.outputs))
            for each in self._recordings
        )
        return write_loop(self._step, observers, Structure(self._like), self._scratch_width, lanes)


def for_each(
    kernel: Callable[[Any, float], Any],
    shared: Any,
    numbers: Array,
    width: int,
    compiled: bool = False,
) -> Array:
    """`kernel(shared, number)` for each number, as rows. `shared` may hold tables to look in."""
    results = np.empty((len(numbers), 1, width))
    seen = Recording(_observer(kernel), np.zeros(1, np.int64), np.zeros(1), [results])
    compiled = compiled or len(numbers) >= _WORTH_COMPILING
    stepper = Stepper(
        stay, (shared, numbers), (), len(numbers), recordings=[seen], compiled=compiled
    )
    stepper.advance(0, threads.available())
    return results[:, 0]


@cache
def _observer(kernel: Callable[[Any, float], Any]) -> Kernel:
    return lambda parameters, _state, _argument: kernel(*parameters)


def _address(array: Any, axes: int = 1) -> list[int]:
    """Where an array starts, and the strides of its first axes in words. One entry serves all."""
    sizes = zip(array.strides[:axes], array.shape, strict=False)
    return [array.ctypes.data, *(stride // 8 * (size > 1) for stride, size in sizes)]
