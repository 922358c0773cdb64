"""Reads the machine code of a lane loop."""

import platform
import re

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


def faults(text):
    """What keeps a loop from being wholly in vector lanes."""
    code = machine.assembly(text)
    scalar, packed, calls = (len(re.findall(p, code)) for p in PATTERNS[platform.machine().lower()])
    # LLVM merges a few operations, but all that remain must be packed.
    wanted = 0.8 * len(re.findall(r"= f(?:add|sub|mul|div) ", text))
    found = {"scalar arithmetic": scalar, "too little packed": packed < wanted, "calls": calls}
    return {fault for fault, present in found.items() if present}
