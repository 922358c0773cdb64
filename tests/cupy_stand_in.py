"""As much of CuPy as polhode uses. Its GPU is this processor, and its compiler is `cc`.

It is at least as strict as CuPy: its arrays never mix with the host's, and never turn into them
unasked. It takes only the functions and methods that are listed here, which a test finds in CuPy.
"""

import ctypes
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

FLAGS = ["-std=c99", "-pedantic-errors", "-ffp-contract=off", "-shared", "-fPIC"]
FUNCTIONS = {
    "absolute", "add", "bitwise_and", "bitwise_or", "broadcast_to", "clip",
    "copyto", "cos", "divide", "equal", "exp", "fmin", "full_like", "greater", "greater_equal",
    "invert", "isfinite", "isnan", "less", "maximum", "multiply", "nansum", "negative", "sin",
    "sqrt", "square", "stack", "subtract", "where",
}  # fmt: skip
METHODS = {
    "T", "all", "any", "argmin", "astype", "copy", "dtype", "item", "max", "mean", "min", "nbytes",
    "ndim", "ravel", "reshape", "shape", "size", "strides", "sum", "tolist",
}  # fmt: skip
# CuPy compiles with -ftz=true, which concerns singles alone.
FLUSHING = """
#ifdef __SSE__
#include <xmmintrin.h>
void flush(int on) { _mm_setcsr(on ? _mm_getcsr() | 0x8040 : _mm_getcsr() & ~0x8040); }
#else
void flush(int on) { (void)on; }
#endif
"""
traffic = SimpleNamespace(sent=0, fetched=0)  # In bytes.


def _opened(item):
    if isinstance(item, list | tuple):
        return type(item)(map(_opened, item))
    if isinstance(item, np.ndarray):
        raise TypeError("An array of the host's meets one of the device's.")
    return item._numbers if isinstance(item, DeviceArray) else item


def _called(function, *arguments, **options):
    result = function(*_opened(arguments), **{k: _opened(x) for k, x in options.items()})
    is_array = isinstance(result, np.ndarray | np.generic)
    return DeviceArray(np.asarray(result)) if is_array else result


def _index(part):
    """An index may be on either side."""
    if isinstance(part, tuple):
        return tuple(map(_index, part))
    return part._numbers if isinstance(part, DeviceArray) else part


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, numbers):
        self._numbers = numbers

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, function, method, *arguments, **options):
        assert method == "__call__"
        return self.__array_function__(function, (), arguments, options)

    def __array_function__(self, function, _, arguments, options):
        assert function.__name__ in FUNCTIONS
        return _called(function, *arguments, **options)

    def __dlpack_device__(self):
        return 2, 0

    def __getattr__(self, name):
        if name not in METHODS:
            raise AttributeError(name)
        found = getattr(self._numbers, name)
        return functools.partial(_called, found) if callable(found) else _called(lambda: found)

    def __getitem__(self, part):
        return DeviceArray(np.asarray(self._numbers[_index(part)]))

    def __setitem__(self, part, given):
        self._numbers[_index(part)] = _opened(given)

    def __len__(self):
        return len(self._numbers)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __bool__(self):
        return bool(self._numbers)

    def __float__(self):
        return float(self._numbers)

    def __int__(self):
        return int(self._numbers)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._numbers.ctypes.data)

    def get(self):
        traffic.fetched += self._numbers.nbytes
        return self._numbers.copy()


class Foreign:
    """An array of another library that is on the GPU, and can be had only by DLPack."""

    def __init__(self, numbers):
        self._numbers = np.array(numbers)

    def __dlpack_device__(self):
        return 2, 0


@functools.cache
def compiled(text):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        level = "-O2" if len(text) < 50_000 else "-O0"  # A flight would take seconds to optimise.
        command = ["cc", level, *FLAGS, "-x", "c", "-", "-o", library, "-lm"]
        subprocess.run(command, input=text, text=True, check=True)
        return ctypes.CDLL(str(library))


class RawKernel:
    def __init__(self, code, name, options=()):
        self._function, self._flushes = getattr(compiled(code), name), "(float)" in code
        self._function.restype = None

    def __call__(self, grid, block, args):
        assert all(type(size) is int and size > 0 for size in (*grid, *block))
        arguments, flush = [*map(_argument, args)], compiled(FLUSHING).flush
        flush(self._flushes)
        self._function(*arguments)
        flush(False)


def _argument(given):
    if isinstance(given, DeviceArray):
        return ctypes.c_void_p(given.data.ptr)
    if isinstance(given, np.ndarray):  # CuPy passes one of size 1 by value.
        assert given.size == 1
        assert given.nbytes < 4000
        types = [(k, np.ctypeslib.as_ctypes_type(given.dtype[k])) for k in given.dtype.names]
        return type("Struct", (ctypes.Structure,), {"_fields_": types}).from_buffer_copy(given)
    assert type(given) is np.int64
    return ctypes.c_int64(given)


def _asarray(host, order="K"):
    traffic.sent += host.nbytes
    return DeviceArray(host.copy(order=order))


def install(monkeypatch):
    """Make it what `import cupy` gives, with 8 GB free."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    cupy = ModuleType("cupy")
    cupy.RawKernel, cupy.asarray = RawKernel, _asarray
    cupy.empty = lambda shape, dtype, order: DeviceArray(np.full(shape, -7.0, dtype, order))
    cupy.zeros = lambda shape: DeviceArray(np.zeros(shape))
    cupy.from_dlpack = lambda array: DeviceArray(array._numbers)
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_bytes=lambda: 10**9)
    cupy.cuda = SimpleNamespace(
        is_available=lambda: True,
        get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
        runtime=SimpleNamespace(memGetInfo=lambda: (7 * 10**9, 16 * 10**9)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy
