"""The map for batches of small elements, directly on the caller's arrays."""

import itertools
import math
from abc import ABC, abstractmethod
from array import array as Words
from collections.abc import Callable, Collection, Sequence
from ctypes import addressof, c_char
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.jit import policy, threads
from polhode.jit.backends.llvm_function import LANES
from polhode.jit.operations import run_plain
from polhode.jit.plan import Plan
from polhode.jit.program import Program
from polhode.jit.tracing import Symbol
from polhode.jit.transforms import expanded

Array = NDArray[np.float64]

# In operations, with moving a number counted as four.
_WORTH_A_THREAD = 2_000_000
_CLAIM = 100_000

_LONG_CHAIN = 25  # Operations. A processor overlaps the shorter chains of two blocks by itself.

_FAULTS = 2  # The words start with three counters: rows taken, rows done, and faults.

# Each array's stride between rows, where it is worth compiling in: packed rows, or one row for all.
Strides = tuple[int | None, ...]


@dataclass(frozen=True)
class Form:
    """How one element is laid out in the last axes of an array."""

    shape: tuple[int, ...]
    build: Callable[[Any], Any]  # From the element's `tolist()` to a value.
    flatten: Callable[[Any], Sequence[float]]  # From a value to its numbers in C order.

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def from_flat(self, numbers: Sequence[Any]) -> Any:
        if len(self.shape) == 2:
            width = self.shape[1]
            return self.build([numbers[at : at + width] for at in range(0, self.size, width)])
        return self.build(numbers if self.shape else numbers[0])


class RowKernel(ABC):
    """A kernel on the numbers of rows, run as it is, flattened, or in a compiled loop.

    `untrusted` and `bounded` are as for `Elementwise`.
    """

    def __init__(
        self,
        kernel: Callable[..., Any],
        inputs: Sequence[Form],
        output: Form,
        untrusted: Collection[int] | None = None,
        bounded: bool = False,
    ) -> None:
        self.kernel, self.inputs, self.output = kernel, inputs, output
        self._untrusted = range(len(inputs)) if untrusted is None else untrusted
        self._bounded, self._width = bounded, sum(form.size for form in inputs)
        self._seen = self._calls = 0
        self._loops: dict[Strides, Any] = {}

    @abstractmethod
    def text(self, strides: Strides) -> str:
        """The loop for LLVM."""

    def _compiles(self, count: int) -> bool:
        """Whether so many more calls of the kernel are to be compiled."""
        self._seen += count if count > policy.HANDFUL else 0
        return self._seen > policy.PLAIN_ELEMENTS

    def _launch(self, tables: Sequence[NDArray[Any]], free: int, count: int, calls: int) -> bool:
        """Run the loop for `count` results, which take `calls` of the kernel. False for a fault.

        The strides of the first `free` tables are not compiled in.
        """
        known: list[int | None] = []
        numbers, held = [0, 0, 0], []
        for table in tables:
            table = table if table.flags.carray else _adjacent(table)
            stride = table.strides[0] // 8 if len(table) > 1 else 0
            held.append(table)
            numbers += start_of(table), stride
            known.append(None if len(known) < free or stride not in (0, table.shape[1]) else stride)
        if (loop := self._loops.get(strides := tuple(known))) is None:
            from polhode.jit.machine import load

            loop = self._loops[strides] = load(self.text(strides))
        words = Words("q", numbers)

        def work(alive: object = held) -> None:  # A helper may start late.
            loop(words.buffer_info()[0], 0, count)

        if helpers := min(calls * self._cost // _WORTH_A_THREAD, (count - 1) // LANES):
            threads.offer(work, helpers)
        work()
        # By now it would read only the rows that serve all. Holding a result any longer would keep
        # the next call from reusing its memory while that is in the cache.
        held[:] = [table for table, stride in zip(held, known, strict=True) if stride == 0]
        return not words[_FAULTS]

    def _one(self, numbers: list[float]) -> Sequence[float]:
        self._calls += 1
        if self._calls <= policy.DIRECT_CALLS:
            return run_plain(self._checked, *numbers)
        return self._flattened(*numbers)

    def _checked(self, *numbers: Any) -> tuple[Any, ...]:
        """The kernel on flat numbers. After its results comes zero if all is well, or else NaN."""
        remaining = iter(numbers)
        given = [list(itertools.islice(remaining, form.size)) for form in self.inputs]
        arguments = [form.from_flat(own) for form, own in zip(self.inputs, given, strict=True)]
        results = self.output.flatten(self.kernel(*arguments))
        doubtful = [each for index in self._untrusted for each in given[index]]
        if not self._bounded:
            doubtful += _computed(results) if isinstance(numbers[0], Symbol) else results
        return *results, _pairwise_sum(doubtful) * 0.0 if doubtful else 0.0

    @cached_property
    def _plan(self) -> Plan:
        return Plan(expanded(Program.over(lambda x: self._checked(*x), x=(0.0,) * self._width)))

    @cached_property
    def _flattened(self) -> Callable[..., tuple[float, ...]]:
        return self._plan.program.as_python()

    @cached_property
    def _cost(self) -> int:
        return self._plan.size() + 4 * (self._width + self.output.size)


class Elementwise(RowKernel):
    """A kernel over float64 arrays whose leading axes broadcast.

    Each call also says whether all is well. If it says so, every number of the `untrusted` inputs
    is finite, and so is every number that was computed, unless the kernel is `bounded` and cannot
    fail. Finding that out here saves a pass through memory.
    """

    def __call__(self, arrays: Sequence[Array], batch: tuple[int, ...]) -> tuple[Array, bool]:
        """Apply the kernel to arrays whose leading axes broadcast to `batch`."""
        if not batch:
            numbers: list[float] = []
            for array in arrays:
                numbers += (array if array.ndim == 1 else array.ravel()).tolist()
            *results, zero_or_nan = self._one(numbers)
            result = np.array(results, np.float64)
            if len(self.output.shape) != 1:
                result = result.reshape(self.output.shape)
            return result, zero_or_nan == 0.0
        count = math.prod(batch)
        result = np.empty((count, self.output.size))
        tables = [_as_rows(a, form, batch) for a, form in zip(arrays, self.inputs, strict=True)]
        in_lanes = self._compiles(count) and count >= LANES
        finite = (self.compiled if in_lanes else self.plain)(tables, result)
        return result.reshape(batch + self.output.shape), finite

    def plain(self, tables: Sequence[Array], result: Array) -> bool:
        finite = True
        for row, numbers in enumerate(side_by_side(tables, len(result))):
            *result[row], zero_or_nan = self._one(numbers)
            finite = finite and zero_or_nan == 0.0
        return finite

    def compiled(self, tables: Sequence[Array], result: Array) -> bool:
        """There must be at least `LANES` rows."""
        return self._launch([*tables, result], 0, len(result), len(result))

    def text(self, strides: Strides) -> str:
        from polhode.jit.backends import llvm

        # One long chain, as in a polynomial, leaves room for a second register's worth of lanes.
        chained = self._plan.depth() > max(_LONG_CHAIN, self._plan.size() / 5)
        claim = max(1, _CLAIM // self._cost // LANES) * LANES
        sizes = [form.size for form in self.inputs]
        return llvm.elementwise(self._plan.program, sizes, strides, chained, claim)


def _as_rows(array: Array, form: Form, batch: tuple[int, ...]) -> Array:
    """One row for each element of the batch, or one row for all."""
    if array.size not in (form.size, form.size * math.prod(batch)):
        array = np.broadcast_to(array, batch + form.shape)
    return array.reshape(-1, form.size)


def start_of(array: NDArray[Any]) -> int:
    """Its address. That of a buffer takes a quarter of the time that NumPy's `ctypes` does."""
    is_buffer = array.size and array.flags.carray
    return addressof(c_char.from_buffer(array)) if is_buffer else array.ctypes.data  # type: ignore[arg-type]


def _adjacent(rows: NDArray[Any]) -> NDArray[Any]:
    """With the numbers of each row next to one another. Copies only if it must."""
    is_adjacent = rows.strides[-1] == 8 or rows.shape[1:] in ((), (1,))
    return rows if is_adjacent and rows.flags.aligned else rows.copy()


def side_by_side(tables: Sequence[Array], count: int) -> list[list[float]]:
    """The numbers in each of `count` rows of tables, of which any may have one row for all."""
    rows: list[list[float]] = [[] for _ in range(count)]
    for table in tables:
        for row, numbers in zip(rows, itertools.cycle(table.tolist())):
            row += numbers
    return rows


def _computed(results: Sequence[Any]) -> list[Symbol]:
    """Traced results without constants, repeats and inputs that were only moved."""
    computed = (each for each in results if isinstance(each, Symbol) and each.is_computed)
    return list({each.index: each for each in computed}.values())


def _pairwise_sum(numbers: list[Any]) -> Any:
    half = len(numbers) // 2
    return _pairwise_sum(numbers[:half]) + _pairwise_sum(numbers[half:]) if half else numbers[0]
