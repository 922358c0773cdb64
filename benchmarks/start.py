"""The wait for a first result, against a script that only imports NumPy."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.measure import best_times, print_table

BARE = "`import numpy`"


def python(*arguments: str, cache: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"POLHODE_CACHE": cache or empty}
        subprocess.run(
            [sys.executable, *arguments],
            check=True,
            capture_output=True,
            env=environment,
            cwd=empty,
        )


if __name__ == "__main__":
    first = ("-m", "polhode", "simulate", "figure-eight", "-o", "f.csv", "--report", "f.html")
    hover = ("-m", "polhode", "simulate", "hover")
    with tempfile.TemporaryDirectory() as warm:
        times = best_times(
            {
                BARE: partial(python, "-c", "import numpy"),
                "The README's first command, cold cache": partial(python, *first),
                "The README's first command, warm cache": partial(python, *first, cache=warm),
                "`polhode simulate hover`, warm cache": partial(python, *hover, cache=warm),
                "`polhode simulate hover`, cold cache": partial(python, *hover),
                "`import polhode`": partial(python, "-c", "import polhode"),
            },
            rounds=4,
        )
    rows = [(name, f"{time:.2f}", f"{time / times[BARE]:.2f}") for name, time in times.items()]
    print_table("Whole processes", ("Command", "Seconds", "Against NumPy"), rows)
