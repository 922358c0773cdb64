"""Reads the machine code of a lane loop."""

import platform
import re
import shutil
import subprocess
import tempfile
from unittest import mock

from polhode.jit import machine

# Scalar arithmetic, packed arithmetic, and calls.
PATTERNS = {
    "x86_64": (
        r"\bv?(?:add|sub|mul|div|sqrt|min|max|u?comi|cmp\w*)s[sd]\b|\bvfn?m\w+s[sd]\b",
        r"\bv?(?:add|sub|mul|div|sqrt)p[sd]\b",
        r"\bcallq?\b",
    ),
    "arm64": (
        r"\bf(?:add|sub|mul|div|sqrt|cmp|madd)\s+[sd]\d",
        r"\bf(?:add|sub|mul|div|sqrt)(?:\.(?:2d|4s)|\s+v\d+\.(?:2d|4s))",
        r"\bblr?\s",
    ),
}
PATTERNS |= {"amd64": PATTERNS["x86_64"], "aarch64": PATTERNS["arm64"]}


def instructions(text):
    """Read from the cached code that flights run, where objdump can, to compile nothing twice."""
    if (
        platform.machine() != "x86_64"
        or platform.system() != "Linux"
        or not shutil.which("objdump")
    ):
        return machine.assembly(text)
    with tempfile.NamedTemporaryFile() as file:

        def keeping(recipe, make, cached=machine.cached):
            file.write(code := cached(recipe, make))
            file.flush()
            return code

        with mock.patch.object(machine, "cached", keeping):
            machine.load.__wrapped__(text)
        command = ["objdump", "--disassemble", "--no-show-raw-insn", file.name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def faults(text):
    """What keeps a loop from being wholly in vector lanes."""
    code = instructions(text)
    scalar, packed, calls = (len(re.findall(p, code)) for p in PATTERNS[platform.machine().lower()])
    # LLVM merges a few operations, but all that remain must be packed.
    wanted = 0.8 * len(re.findall(r"= f(?:add|sub|mul|div) ", text))
    found = {"scalar arithmetic": scalar, "too little packed": packed < wanted, "calls": calls}
    return {fault for fault, present in found.items() if present}
