"""As much of CuPy as the launcher uses. Its GPU is this processor, and its compiler is `cc`."""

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


class DeviceArray:
    """The host can reach its numbers only by `get`, as with a real one."""

    def __init__(self, numbers):
        self._numbers = numbers

    def __getitem__(self, part):
        return DeviceArray(self._numbers[part])

    def reshape(self, shape):
        return DeviceArray(self._numbers.reshape(shape))

    def get(self, out=None):
        if out is None:
            return self._numbers.copy()
        assert out.flags.c_contiguous
        assert (out.shape, out.dtype) == (self._numbers.shape, self._numbers.dtype)
        out[...] = self._numbers
        return out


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
        self._function = getattr(compiled(code), name)
        self._function.restype = None

    def __call__(self, grid, block, args):
        assert all(type(size) is int and size > 0 for size in (*grid, *block))
        self._function(*map(_argument, args))


def _argument(given):
    if isinstance(given, DeviceArray):
        return ctypes.c_void_p(given._numbers.ctypes.data)
    assert type(given) is np.int64
    return ctypes.c_int64(given)


def install(monkeypatch):
    """Make it what `import cupy` gives, with 8 GB free."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    cupy = ModuleType("cupy")
    cupy.RawKernel = RawKernel
    cupy.asarray = lambda host: DeviceArray(host.copy(order="K"))
    cupy.empty = lambda size, dtype: DeviceArray(np.full(size, -7.0, dtype))
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_bytes=lambda: 10**9)
    cupy.cuda = SimpleNamespace(
        is_available=lambda: True,
        get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
        nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
        runtime=SimpleNamespace(memGetInfo=lambda: (7 * 10**9, 16 * 10**9)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy
