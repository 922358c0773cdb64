"""Builds and runs exported C, on this machine and on an emulated Cortex-M4F."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

STRICT = ["-Wall", "-Wextra", "-Wdouble-promotion", "-pedantic", "-Werror"]
SANITISED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
BOARD = Path(__file__).with_name("cortex_m4")


def require(*programs):
    for program in (each for each in programs if not shutil.which(each)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run(*command):
    require(*(each for each in command[:1] if isinstance(each, str)))
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, (done.stdout + done.stderr)[:3000]
    return done.stdout


def sources(folder, name):
    return Path(folder, f"{name}.c"), Path(folder, "test", f"{name}_selftest.c")


def selftest(folder, name, compiler="gcc", *flags):
    """What it prints. It must build with no warning, and pass."""
    program = Path(folder, "selftest")
    run(compiler, *STRICT, *flags, *sources(folder, name), "-lm", "-o", program)
    return run(program)


def check_everywhere(folder, name, level="-O2"):
    """Both compilers, both languages, and the sanitisers."""
    for compiler, *flags in (
        ("gcc", "-std=c99", level),
        ("clang", "-std=c99", "-O0", *SANITISED),
    ):
        assert "self-test passed" in selftest(folder, name, compiler, *flags)
    for compiler in ("g++", "clang++"):
        run(compiler, *STRICT, "-std=c++11", "-fsyntax-only", "-x", "c++", *sources(folder, name))


def shared(folder, name, level="-O1"):
    library = Path(folder, f"lib{name}.so")
    run("cc", level, "-shared", "-fPIC", sources(folder, name)[0], "-lm", "-o", library)
    return library


def structs(folder, name):
    """NumPy's types for those in a header, by what follows NAME_."""
    text = re.sub(r"/\*.*?\*/", "", Path(folder, f"{name}.h").read_text(), flags=re.DOTALL)
    types = {"float": "f4", "double": "f8", "uint64_t": "u8", "uint32_t": "u4"}
    for members, title in re.findall(r"typedef struct \{(.*?)\} (\w+);", text, re.DOTALL):
        fields = [
            (field, types[kind], tuple(map(int, re.findall(r"\d+", axes))))
            for kind, field, axes in re.findall(r"(\w+) (\w+)(.*?);", members)
        ]
        types[title] = np.dtype(fields, align=True)
    return {key.removeprefix(f"{name}_"): kind for key, kind in types.items()}


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


class Loaded:
    """An export, as a C program would use it. Its structs are arrays with no axis."""

    def __init__(self, folder, name, level="-O1"):
        self.name, self.types = name, structs(folder, name)
        self.library = ctypes.CDLL(str(shared(folder, name, level)))

    def new(self, struct, **fields):
        made = np.zeros((), self.types[struct])
        for key, numbers in fields.items():
            made[key] = numbers
        return made

    def call(self, suffix, *arrays):
        return self.library[self.name + suffix](*map(pointer, arrays))

    def __call__(self, **arguments):
        self.call("", self.new("in", **arguments), out := self.new("out"))
        return out

    def started(self):
        self.call("_init", state := self.new("state"))
        return state


class OnTarget(NamedTuple):
    printed: str
    flash: int  # Bytes of code and constants, with all that they take from libraries.
    symbols: str
    instructions: list[int]  # Of each call to `step`.
    stack: int  # Bytes, in the deepest call.
    state: int  # Bytes.


def on_cortex_m4(folder, name, is_scenario=True):
    """Run the self-test under QEMU, with each call of `NAME_step` measured."""
    require("arm-none-eabi-gcc", "qemu-system-arm")
    code, test = sources(folder, name)
    compiled, program, alone = (Path(folder, each) for each in ("m4.o", "m4.elf", "alone.elf"))
    gcc = ["arm-none-eabi-gcc", *M4F, "-std=c99", "-O2", "-fno-math-errno", *STRICT]
    run(*gcc, "-c", code, "-o", compiled)
    wrap = [f"-DSTEP={name}_step", f"-DSTATE={name}_state", "-include", code.with_suffix(".h")]
    wrap = [*wrap, f"-Wl,--wrap={name}_step"] * is_scenario
    board = [BOARD / "startup.c", "-T", BOARD / "mps2.ld", "--specs=rdimon.specs"]
    run(*gcc, *wrap, *board, test, compiled, "-lm", "-o", program)
    run(*gcc, "-nostartfiles", "-Wl,-e,0", compiled, "-lm", "-o", alone)
    printed = run(
        *("qemu-system-arm", "-machine", "mps2-an386", "-display", "none", "-monitor", "none"),
        *("-serial", "none", "-nic", "none", "-semihosting-config", "enable=on,target=native"),
        *("-icount", "shift=7", "-kernel", program),
    )
    text, data = map(int, run("arm-none-eabi-size", alone).splitlines()[1].split()[:2])
    calls = np.array(re.findall(r"measured (\d+) (\d+) (\d+)", printed), int).reshape(-1, 3)
    # At that shift an instruction takes 128 ns, and the board's timer counts at 25 MHz.
    counts = np.rint(calls[:, 0] * 40 / 128).astype(int).tolist()
    stack, state = calls[:, 1:].max(axis=0, initial=0).tolist()
    return OnTarget(printed, text + data, run("arm-none-eabi-nm", alone), counts, stack, state)


def in_double(symbols):
    """The routines among these with which an Arm does double arithmetic."""
    return re.findall(r"__aeabi_(?:d\w+|\w+2d)\b", symbols)
