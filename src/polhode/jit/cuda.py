"""Steps bodies on an NVIDIA GPU through numba-cuda, which is imported only when it is asked for."""

import importlib.util
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polhode.errors import InputError
from polhode.jit import threads
from polhode.jit.cuda_source import write_kernel
from polhode.jit.elementwise import Array
from polhode.jit.flat import defined
from polhode.jit.operations import run_plain
from polhode.jit.stepping import Leg, Stepper
from polhode.jit.tables import Table
from polhode.jit.values import Structure

_BLOCK = 64  # Threads. Few, since each may take all the registers that a thread can have.

# One launch is meant to last well under the two seconds after which a display's driver ends it,
# even on a card with slow doubles. These come from counts of operations, and not from timings.
_MOST_BODIES = 1 << 17
_MOST_STEPS = 1 << 10
_SLICE = 1 << 23  # In steps of one body.

_ON_THE_CPU = 'or run on the CPU with device="cpu" (--device cpu).'


def require() -> None:
    """Refuse unless there is a GPU to run on, or Numba's simulator is switched on."""
    cuda = _numba_cuda()
    if _simulated() or cuda.is_available():
        return
    if cuda.cudadrv.driver.driver.is_available:
        raise InputError(
            'device "cuda": CUDA\'s compiler library, NVVM, was not found.\n'
            f'Run pip install ".[cuda]" in a clone of polhode, {_ON_THE_CPU}'
        )
    raise InputError(
        'device "cuda": no NVIDIA GPU with a working driver was found.\n'
        f"Check that nvidia-smi lists one and that CUDA_VISIBLE_DEVICES allows it, {_ON_THE_CPU}"
    )


def _numba_cuda() -> Any:
    # Numba has an older `cuda` of its own, so a successful import alone would prove nothing.
    cause = "is not installed"
    if importlib.util.find_spec("numba_cuda"):
        try:
            from numba import cuda
        except (ImportError, AttributeError) as error:  # The latter with too new a NumPy.
            cause = f"cannot be imported ({error})"
        else:
            return cuda
    raise InputError(
        f'device "cuda": numba-cuda {cause}.\n'
        f'Run pip install ".[cuda]" in a clone of polhode, {_ON_THE_CPU}'
    )


def _simulated() -> bool:
    return bool(_numba_cuda().config.ENABLE_CUDASIM)


@cache
def _names() -> dict[str, Any]:
    """What the source calls. The simulator runs it as Python, and has no libdevice."""
    cuda = _numba_cuda()
    if _simulated():
        divide = partial(run_plain, operator.truediv)
        return {"cuda": cuda, "word": int, "multiply": operator.mul, "divide": divide}
    from numba.cuda import libdevice

    return {
        "cuda": cuda,
        "word": np.uint64,
        # numba-cuda has no switch for fused multiply-add, but these two are never fused.
        "multiply": libdevice.dmul_rn,
        "divide": libdevice.ddiv_rn,
        "sqrt": math.sqrt,
        "copysign": math.copysign,
        "bits": libdevice.double_as_longlong,
        "from_bits": libdevice.longlong_as_double,
    }


@lru_cache(maxsize=64)
def _kernel(source: str) -> Any:
    return _numba_cuda().jit(defined(source, "advance", _names()))


@lru_cache(maxsize=64)
def _ptx(source: str, signature: tuple[Any, ...], cc: tuple[int, int]) -> str:
    function = defined(source, "advance", _names())
    return str(_numba_cuda().compile_ptx(function, signature, cc=cc)[0])


class CudaStepper(Stepper):
    """A `Stepper` with one body in each thread of a GPU. Nothing stays there between calls."""

    @property
    def source(self) -> str:
        """The kernel for Numba."""
        observers = tuple(
            (each.observe, tuple(output.shape[2] for output in each.outputs))
            for each in self._recordings
        )
        return write_kernel(self._step, observers, Structure(self._like))

    def ptx(self, cc: tuple[int, int] = (8, 0)) -> str:
        """The kernel in NVIDIA's assembly language, for a compute capability. It needs no GPU."""
        cuda = _numba_cuda()
        if _simulated():
            raise InputError("Numba's simulator compiles nothing.\nUnset NUMBA_ENABLE_CUDASIM.")
        none = Leg(0, 0, 0, 0)
        arrays = [*self._packed(), *self._due(none), np.empty((2, 2))]
        arrays += [np.empty((2, 2, 2)) for _ in self._outputs(none)]
        types = cuda.types
        signature = [
            types.Array(getattr(types, each.dtype.name), each.ndim, "C") for each in arrays
        ]
        return _ptx(self.source, (types.int64,) * (2 + len(none)) + tuple(signature), cc)

    def advance(self, steps: int, workers: int, progress: threads.Progress | None = None) -> None:
        """As on the CPU, but `workers` is not used, and an interrupted call changes nothing."""
        require()
        cuda, last_step = _numba_cuda(), self.steps_done + steps
        last_stop = int(self._stops.after_step.searchsorted(last_step, "right"))
        whole = Leg(self.steps_done, last_step, self._stops_done, last_stop)
        given, outputs = [*self._packed(), *self._due(whole)], list(self._outputs(whole))
        columns = np.zeros((self.states.shape[1] + self._scratch_width, len(self.states)))
        kept, scratch = np.split(columns, [self.states.shape[1]])
        kept[:] = self.states.T
        _require_memory(sum(each.nbytes for each in (*given, columns, *outputs)))

        def allocated(shape: tuple[int, ...]) -> Any:
            """An axis of no length gets one entry, so that every array has an address."""
            return cuda.device_array(tuple(max(1, size) for size in shape), np.float64)

        inputs = [cuda.to_device(each) for each in given]
        states = cuda.to_device(columns) if columns.size else allocated(columns.shape)
        recorded = [allocated(output.shape) for output in outputs]
        kernel = _kernel(self.source)

        def launch(first: int, last: int, leg: Leg) -> None:
            stops = (stop - whole.first_stop for stop in leg[2:])
            with warnings.catch_warnings():  # That few runs leave a GPU idle is no fault.
                warnings.filterwarnings("ignore", "(?s).*Grid size")
                configured = kernel[-(-(last - first) // _BLOCK), _BLOCK]
            configured(first, last, *leg[:2], *stops, *inputs, states, *recorded)
            cuda.synchronize()

        threads.share([self._launches(whole, launch)], 1, progress)
        for device, host in zip((states, *recorded), (columns, *outputs), strict=True):
            _fetch(device, host)
        self.states[:] = kept.T
        self._keep(0, scratch.T)
        self.steps_done, self._stops_done = last_step, last_stop

    def _launches(self, whole: Leg, launch: Callable[[int, int, Leg], None]) -> threads.Task:
        bodies = len(self.states)
        for first in range(0, bodies, _MOST_BODIES):
            size = min(_MOST_BODIES, bodies - first)
            budget = max(1, min(_MOST_STEPS, _SLICE // size) // self._weight)
            for leg in self._legs(whole, budget):
                launch(first, first + size, leg)
                yield _length(leg) * size / (_length(whole) * bodies)

    def _packed(self) -> tuple[Array, NDArray[np.int64]]:
        """The `numbers` and the `layout` of `write_kernel`. Each has a spare entry at its end."""
        parts, layout, start = [], [], 0
        for each in (*self._parameters, 0.0):
            part = each.rows if isinstance(each, Table) else np.reshape(each, (-1, 1))
            layout.append((start, part[0].size * (len(part) > 1), part.shape[1] - 1))
            parts.append(part.ravel())
            start += part.size
        return np.concatenate(parts), np.array(layout, np.int64)

    def _due(self, leg: Leg) -> tuple[NDArray[np.int64], Array]:
        """A leg's `stops` and `arguments`, and a spare one. Rows count from the leg's first."""
        stops, due = self._stops, slice(leg.first_stop, leg.last_stop)
        which = np.searchsorted(stops.first_rows, stops.row[due], "right") - 1
        first_rows = np.add(stops.first_rows[:-1], self._rows_before(leg.first_stop))
        table = np.zeros((len(which) + 1, 3), np.int64)
        table[:-1].T[:] = stops.after_step[due], which, stops.row[due] - first_rows[which]
        return table, np.append(stops.argument[due], 0.0)

    def _rows_before(self, stop: int) -> NDArray[np.intp]:
        """How many rows of each recording come before a stop."""
        which = np.searchsorted(self._stops.first_rows, self._stops.row[:stop], "right") - 1
        return np.bincount(which, minlength=len(self._recordings))

    def _outputs(self, leg: Leg) -> Iterator[Array]:
        """The rows that a leg fills, of each output that has any width."""
        spans = map(slice, self._rows_before(leg.first_stop), self._rows_before(leg.last_stop))
        for recording, rows in zip(self._recordings, spans, strict=True):
            yield from (output[:, rows] for output in recording.outputs if output.shape[2])


def _length(leg: Leg) -> int:
    return leg.last_step - leg.first_step + leg.last_stop - leg.first_stop


def _fetch(device: Any, host: Array) -> None:
    if not host.size:
        return
    if host.flags.c_contiguous:
        device.copy_to_host(host)
    else:
        host[:] = device.copy_to_host()


def _require_memory(size: int) -> None:
    """Refuse a job of `size` bytes unless it fits with a tenth to spare."""
    context = _numba_cuda().current_context()
    if not _simulated():
        # Numba frees an earlier job's arrays only now and then.
        context.memory_manager.deallocations.clear()
    if size > 0.9 * (free := context.get_memory_info().free):
        raise InputError(
            f'device "cuda": the runs and their rows would take {size / 1e9:,.1f} GB of the '
            f"GPU's memory, and {free / 1e9:,.1f} GB is free.\n"
            "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
            "or ask for fewer runs."
        )
