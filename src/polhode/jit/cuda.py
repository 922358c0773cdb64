"""Runs a scan's C on an NVIDIA GPU through CuPy, which is imported only when it is asked for."""

import itertools
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError
from polhode.jit import threads
from polhode.jit.backends import c
from polhode.jit.backends.base import BackEnd, Stretch
from polhode.jit.elementwise import Array
from polhode.jit.tables import Table

OPTIONS = ("--fmad=false",)  # For NVRTC.

_BLOCK = 64  # Threads. Few, since each may take all the registers that a thread can have.

# One launch is meant to last well under the two seconds after which a display's driver ends it,
# even on a card with slow doubles. These come from counts of operations, and not from timings.
_MOST_BODIES = 1 << 17
_MOST_STEPS = 1 << 10
_SLICE = 1 << 23  # In steps of one body.

_ON_THE_CPU = 'or run on the CPU with device="cpu" (--device cpu).'
_INSTALL = f'Run pip install ".[cuda]" in a clone of polhode, {_ON_THE_CPU}'


def require() -> Any:
    """CuPy, if it has a GPU to run on and a compiler."""
    try:
        import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else f"cannot be imported ({error})"
        raise InputError(f'device "cuda": CuPy {cause}.\n{_INSTALL}') from None
    if not cupy.cuda.is_available():
        raise InputError(
            'device "cuda": no NVIDIA GPU with a working driver was found.\nCheck that '
            f"nvidia-smi lists one and that CUDA_VISIBLE_DEVICES allows it, {_ON_THE_CPU}"
        )
    try:
        cupy.cuda.nvrtc.getVersion()
    except (ImportError, OSError, RuntimeError):
        raise InputError(
            f'device "cuda": CUDA\'s compiler library, NVRTC, was not found.\n{_INSTALL}'
        ) from None
    return cupy


@lru_cache(maxsize=64)
def _kernel(cupy: Any, text: str) -> Any:
    """CuPy compiles it at its first launch, and keeps the result on disk."""
    return cupy.RawKernel(text, "advance", options=OPTIONS)


class Gpu(BackEnd):
    """One body in each thread. Nothing stays on the GPU between calls."""

    @property
    def text(self) -> str:
        return self.written(c.scan)

    def advance(self, whole: Stretch, workers: int, progress: threads.Progress | None) -> None:
        """An interrupted call changes nothing."""
        cupy, bodies, outputs = require(), len(self.states), list(self._outputs(whole))
        tables = [
            x.rows if isinstance(x, Table) else np.reshape(x, (-1, 1)) for x in self.parameters
        ]
        numbers = np.concatenate([[], *(table.ravel() for table in tables)])
        layout = np.array([*_layout(tables), *(places := _layout(outputs))], np.int64)
        columns = np.zeros((self.states.shape[1] + self.scratch_width, bodies))
        kept, scratch = np.split(columns, [self.states.shape[1]])
        kept[:] = self.states.T
        given = [numbers, layout, *self._due(whole), columns]
        size = sum(each.nbytes for each in (*given, *outputs))
        # What an earlier call let go of is still in CuPy's pool.
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        if size > 0.9 * free:
            raise _too_large(size, f"{free / 1e9:,.1f} GB is free")
        try:
            *inputs, states = map(cupy.asarray, given)
            recorded = cupy.empty(sum(output.size for output in outputs), np.float64)
        except MemoryError:
            raise _too_large(size, "CuPy could not allocate that") from None
        kernel = _kernel(cupy, self.text)

        def launch(first: int, last: int, stretch: Stretch) -> None:
            stops = (stop - whole.first_stop for stop in stretch[2:])
            counts = map(np.int64, (first, last, bodies, *stretch[:2], *stops))
            blocks = -(-(last - first) // _BLOCK)
            kernel((blocks,), (_BLOCK,), (*counts, *inputs, states, recorded))
            cupy.cuda.get_current_stream().synchronize()

        threads.share([self._launches(whole, launch)], 1, progress)
        _fetch(states, columns)
        for (start, _, _), output in zip(places, outputs, strict=True):
            _fetch(recorded[start : start + output.size], output)
        self.states[:] = kept.T
        self.keep(0, scratch.T)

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

    def _due(self, stretch: Stretch) -> tuple[NDArray[np.int64], Array]:
        """A stretch's `stops` and `arguments`. Rows count from the stretch's first."""
        stops, due = self.stops, slice(stretch.first_stop, stretch.last_stop)
        which = np.searchsorted(stops.first_rows, stops.row[due], "right") - 1
        first_rows = np.add(stops.first_rows[:-1], self._rows_before(stretch.first_stop))
        table = np.column_stack([stops.after_step[due], which, stops.row[due] - first_rows[which]])
        return table.astype(np.int64), stops.argument[due]

    def _rows_before(self, stop: int) -> NDArray[np.intp]:
        """How many rows of each recording come before a stop."""
        which = np.searchsorted(self.stops.first_rows, self.stops.row[:stop], "right") - 1
        return np.bincount(which, minlength=len(self.recordings))

    def _outputs(self, stretch: Stretch) -> Iterator[Array]:
        """The rows that a stretch fills, of each output."""
        spans = map(
            slice, self._rows_before(stretch.first_stop), self._rows_before(stretch.last_stop)
        )
        for recording, rows in zip(self.recordings, spans, strict=True):
            yield from (output[:, rows] for output in recording.outputs)


def _layout(arrays: list[Array]) -> list[tuple[int, int, int]]:
    """Where each starts when they are joined, its stride from body to body, and its last row."""
    starts = itertools.accumulate((each.size for each in arrays), initial=0)
    return [
        (start, each[0].size * (len(each) > 1), each.shape[1] - 1)
        for start, each in zip(starts, arrays, strict=False)
    ]


def _fetch(device: Any, host: Array) -> None:
    if host.size and host.flags.c_contiguous:
        device.reshape(host.shape).get(out=host)
    elif host.size:
        host[:] = device.get().reshape(host.shape)


def _too_large(size: int, cause: str) -> InputError:
    return InputError(
        f'device "cuda": the runs and their rows would take {size / 1e9:,.1f} GB of the '
        f"GPU's memory, and {cause}.\n"
        "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
        "or ask for fewer runs."
    )
