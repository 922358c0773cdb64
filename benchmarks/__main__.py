"""Runs the benchmarks that are named, or all of them, and writes their tables into the docs.

A table goes below the comment `<!-- benchmark: the first words of its title -->`, in whichever page
has that. One that is not printed, for lack of data or of a peer, stays as it was.
"""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

from polhode.jit.machine import register_lanes

BENCHMARKS = (
    "simulate", "flight", "limits", "integrators", "watching", "studies", "scaling", "start",
    "derivatives", "groups", "preintegration", "navigation", "streaming", "ahrs", "calibration",
    "estimator", "reading", "conventions", "pointing", "accuracy", "detection", "export",
    "rockets", "aircraft", "missions", "splines",
)  # fmt: skip
ROOT = Path(__file__).parents[1]


def place(name: str, title: str, table: str) -> None:
    def replaced(old: re.Match[str]) -> str:
        return f"{old[1]}{table}\n" if title.startswith(old[2]) else old[0]

    for page in (ROOT / "docs").glob("*.md"):
        text = page.read_text(encoding="utf-8")
        new = re.sub(rf"(<!-- {name}: (.*) -->\n\n)(?:\|.*\n)+", replaced, text)
        if new != text:
            page.write_text(new, encoding="utf-8")


def run(name: str) -> None:
    """In a process of its own, so that one peer's threads disturb no other."""
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(printed := done.stdout, flush=True)
    if done.returncode:
        sys.exit(done.returncode)
    for title, table in re.findall(r"^(.+)\n\n((?:\|.*\n)+)", printed, re.MULTILINE):
        place(name, title, table.rstrip())


names = sys.argv[1:] or BENCHMARKS
if names == ["gpu"]:  # Another machine's, whose processor the other tables do not describe.
    run("gpu")
    sys.exit()
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(
        f"There is no benchmark {unknown.pop()}. Give gpu, or any of: {', '.join(BENCHMARKS)}."
    )
machine = (get_host_cpu_name(), os.cpu_count(), register_lanes(), platform.python_version())
hardware = "| Processor | Cores | Lanes of float64 | Python |\n| --- | --- | --- | --- |\n"
hardware += f"| {' | '.join(map(str, machine))} |"
print(hardware)
place("hardware", "Hardware", hardware)
for name in names:
    run(name)
