"""Where arrays are: NumPy's on the host, or CuPy's on a GPU.

NumPy's functions hand a CuPy array on to CuPy's, so most code serves both. It must only never mix
the two, and must make its new arrays by these functions.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from polhode.errors import InputError
from polhode.jit.elementwise import Array

DEVICES = ("cpu", "cuda")

_DLPACK_CUDA = 2
_WORTH_ASKING = 1 << 24  # Bytes. For fewer, the driver's answer takes longer than the copy.
_ON_THE_CPU = 'or run on the CPU with device="cpu" (--device cpu).'
_INSTALL = f'Run pip install ".[cuda]" in a clone of polhode, {_ON_THE_CPU}'


def require_gpu() -> Any:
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


@contextlib.contextmanager
def room_for(size: int) -> Iterator[Any]:
    """Gives CuPy, to put so many bytes on the GPU."""
    import cupy

    if size > _WORTH_ASKING:  # What an earlier call let go of is still in CuPy's pool.
        free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        if size > 0.9 * free:
            raise _too_large(size, f"{free / 1e9:,.1f} GB is free")
    try:
        yield cupy
    except MemoryError:
        raise _too_large(size, "CuPy could not allocate that") from None


def _too_large(size: int, cause: str) -> InputError:
    amount = f"{size / 1e9:,.1f} GB" if size else "more"
    return InputError(
        f'device "cuda": the runs and their rows would take {amount} of the '
        f"GPU's memory, and {cause}.\n"
        "Lower sample_rate (1 / duration keeps the start and the end) and the sensors' rates, "
        "or ask for fewer runs at a time."
    )


def is_on_gpu(array: Any) -> bool:
    """Of an array of any library that has DLPack."""
    where = getattr(array, "__dlpack_device__", None)
    return where is not None and bool(where()[0] == _DLPACK_CUDA)


def on_host(array: Any) -> Any:
    """A copy of what is on a GPU. Anything else stays as it is."""
    if type(array) is np.ndarray or not is_on_gpu(array):
        return array
    return on_device("cuda", array).get()


def on_device(device: str, array: Any, order: str = "F") -> Any:
    """On a GPU the first axis, the bodies', is by default the one that is adjacent in memory.

    Neighbouring threads then read neighbouring words, which the GPU joins into one read.
    """
    if device == "cpu":
        return on_host(array)
    with room_for(0 if (is_there := is_on_gpu(array)) else array.nbytes) as cupy:
        return cupy.from_dlpack(array) if is_there else cupy.asarray(array, order=order)


def empty(device: str, shape: Sequence[int]) -> Array:
    """Laid out as by `on_device`."""
    if device == "cpu":
        return np.empty(shape)
    with room_for(8 * int(np.prod(shape))) as cupy:
        made: Array = cupy.empty(tuple(shape), np.float64, order="F")
        return made


def running_on(device: str) -> contextlib.AbstractContextManager[Any]:
    """For work whose arrays in passing may not fit a GPU."""
    return room_for(0) if device == "cuda" else contextlib.nullcontext()
