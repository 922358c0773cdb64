"""Runs the benchmarks that are named, or all of them, and prints their tables as Markdown."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

BENCHMARKS = (
    "simulate",
    "flight",
    "integrators",
    "preintegration",
    "navigation",
    "ahrs",
    "studies",
    "scaling",
    "start",
    "groups",
    "accuracy",
    "reading",
    "conventions",
    "detection",
    "pointing",
)

names = sys.argv[1:] or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.")
print(
    f"{get_host_cpu_name()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True
)
for name in names:  # Each in a process of its own, so that one peer's threads disturb no other.
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
