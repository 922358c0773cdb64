"""Runs a scan's C on an NVIDIA GPU through CuPy, which is imported only when it is asked for."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from polhode.jit import devices, threads
from polhode.jit.backends import c
from polhode.jit.backends.base import BackEnd, Stretch
from polhode.jit.devices import on_device
from polhode.jit.tables import Table

# For NVRTC. CuPy adds -ftz=true, so subnormal singles are zero, as they are in the lanes.
OPTIONS = ("--fmad=false",)

_BLOCK = 64  # Threads. Few, since each may take all the registers that a thread can have.

# One launch is meant to last well under the two seconds after which a display's driver ends it,
# even on a card with slow doubles. These come from counts of operations, and not from timings.
_MOST_BODIES = 1 << 18
_MOST_STEPS = 1 << 10
_SLICE = 1 << 25  # In steps of one body.
_FETCHED = 1 << 24  # Numbers at a time, since they are first transposed on the GPU.


@lru_cache(maxsize=64)
def _kernel(cupy: Any, text: str) -> Any:
    """CuPy compiles it at its first launch, and keeps the result on disk."""
    return cupy.RawKernel(text, "advance", options=OPTIONS)


class Gpu(BackEnd):
    """One body in each thread. Arrays that are on the GPU are used in place.

    The host's are copied at each call, and one that is interrupted leaves them as they were.
    """

    @cached_property
    def _source(self) -> c.Source:
        shared = (at for at, x in enumerate(self.parameters.numbers) if type(x) is float)
        return self.written(c.scan, self.scratch_width, frozenset(shared))

    @property
    def text(self) -> str:
        return self._source.text

    @cached_property
    def _shared(self) -> tuple[Any, Any]:
        """What all bodies share: as an argument of the kernel, and in the GPU's memory."""
        return self._source.constants(self.parameters.shared), on_device(
            "cuda", self.parameters.shared
        )

    def advance(self, whole: Stretch, workers: int, progress: threads.Progress | None) -> None:
        bodies, outputs = len(self.states), list(self._outputs(whole))
        numbers = self.parameters.numbers
        own: dict[int, Any] = {
            at: getattr(x, "rows", x) for at, x in enumerate(numbers) if type(x) is not float
        }
        copied = (x for x in (*own.values(), self.states, *outputs) if type(x) is np.ndarray)
        size = sum(each.nbytes for each in copied) + 8 * bodies * self.scratch_width
        with devices.room_for(size) as cupy:
            constants, shared = self._shared
            own = {at: _sent(each, "C") for at, each in own.items()}  # A table's rows stay whole.
            states, scratch = _sent(self.states), cupy.zeros((self.scratch_width, bodies)).T
            rows = [x if devices.is_on_gpu(x) else devices.empty("cuda", x.shape) for x in outputs]
            words = [[shared.data.ptr + 8 * at, 0, 0, 0] for at in range(len(numbers))]
            for at, each in own.items():
                last_row = each.shape[1] - 1 if isinstance(numbers[at], Table) else 0
                words[at] = [*_words(each)[:2], last_row, 0]
            words += map(_words, (states, scratch, *rows))
            due = [_sent(each, "C") for each in (np.array(words, np.int64), *self._due(whole))]
            kernel = _kernel(cupy, self.text)

            def launch(first: int, last: int, stretch: Stretch) -> None:
                stops = (stop - whole.first_stop for stop in stretch[2:])
                counts = map(np.int64, (first, last, *stretch[:2], *stops))
                kernel((-(-(last - first) // _BLOCK),), (_BLOCK,), (*counts, *due, constants))
                cupy.cuda.get_current_stream().synchronize()

            threads.share([self._launches(whole, launch)], 1, progress)
            for result, target in zip((states, *rows), (self.states, *outputs), strict=True):
                if type(target) is np.ndarray:
                    _fetch(result, target)
            if self.scratch:
                self.keep(0, scratch.T.get().T)

    def _launches(
        self, whole: Stretch, launch: Callable[[int, int, Stretch], None]
    ) -> threads.Task:
        bodies = len(self.states)
        for first in range(0, bodies, _MOST_BODIES):
            size = min(_MOST_BODIES, bodies - first)
            budget = max(1, min(_MOST_STEPS, _SLICE // size) // self.weight)
            for stretch in self.stops.stretches(whole, budget):
                launch(first, first + size, stretch)
                yield stretch.length * size / (whole.length * bodies)

    def _due(self, stretch: Stretch) -> tuple[Any, Any]:
        """A stretch's `stops` and `arguments`. Rows count from the stretch's first."""
        stops, due = self.stops, slice(stretch.first_stop, stretch.last_stop)
        which = np.searchsorted(stops.first_rows, stops.row[due], "right") - 1
        first_rows = np.add(stops.first_rows[:-1], self._rows_before(stretch.first_stop))
        table = np.column_stack([stops.after_step[due], which, stops.row[due] - first_rows[which]])
        return table.astype(np.int64), stops.argument[due]

    def _rows_before(self, stop: int) -> Any:
        """How many rows of each recording come before a stop."""
        which = np.searchsorted(self.stops.first_rows, self.stops.row[:stop], "right") - 1
        return np.bincount(which, minlength=len(self.recordings))

    def _outputs(self, stretch: Stretch) -> Iterator[Any]:
        """The rows that a stretch fills, of each output."""
        firsts, lasts = (self._rows_before(stop).tolist() for stop in stretch[2:])
        for recording, first, last in zip(self.recordings, firsts, lasts, strict=True):
            yield from (output[:, first:last] for output in recording.outputs)


def _sent(array: Any, order: str = "F") -> Any:
    return on_device("cuda", array, order) if type(array) is np.ndarray else array


def _words(array: Any) -> list[int]:
    """Its address, and the strides of up to three axes. An axis of one entry serves all."""
    strides = [by // 8 * (size > 1) for by, size in zip(array.strides, array.shape, strict=True)]
    return [array.data.ptr, *strides, 0, 0][:4]


def _fetch(result: Any, target: Any) -> None:
    count = max(1, _FETCHED * len(target) // max(1, target.size))
    for first in range(0, len(target) * bool(target.size), count):
        target[first : first + count] = result[first : first + count].get()
