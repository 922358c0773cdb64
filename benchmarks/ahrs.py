"""`estimate_attitude` against VQF, on real logs from `POLHODE_DATA` and on spoiled copies."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from tests.inertial.test_ahrs import BROAD, SPOILERS, VISUAL, Trial, broad, ours, peer, rmse, visual

HEADER = ("Log", "Causal", "VQF", "Smoothed", "Offline VQF")


def scores(trial: Trial) -> list[float]:
    pairs = ((ours(trial, causal).attitude.as_wxyz(), peer(trial, causal)) for causal in (1, 0))
    return [rmse(trial, wxyz) for pair in pairs for wxyz in pair]


def row(name: str, numbers: object) -> list[str]:
    return [name, *(f"{number:.2f}" for number in np.asarray(numbers))]


def accuracy(data: Path) -> Iterator[list[str]]:
    trials = [broad(data, name) for name in BROAD]
    found = [scores(trial) for trial in trials]
    for name, numbers in zip(BROAD, found, strict=True):
        yield row(f"BROAD {name.split('.')[0].replace('_', ' ')}", numbers)
    yield row("**BROAD, mean**", np.mean(found, axis=0))
    for name, spoil in SPOILERS.items():
        yield row(f"BROAD, {name}", np.mean([scores(spoil(each)) for each in trials], axis=0))
    for name in VISUAL:
        yield row(f"`{name}`, tilt", scores(visual(data, name)))


def thread_time(job: Callable[[], object]) -> float:
    began = time.thread_time()
    job()
    return time.thread_time() - began


def speed(data: Path) -> Iterator[list[str]]:
    for name, trial in ("BROAD 07", broad(data, BROAD[1])), (VISUAL[0], visual(data, VISUAL[0])):
        jobs = [partial(call, trial, causal) for causal in (1, 0) for call in (ours, peer)]
        best = np.min([[thread_time(job) for job in jobs] for _ in range(9)], axis=0)
        yield [name, *(f"{each / len(trial.gyro) * 1e9:.0f}" for each in best)]


if __name__ == "__main__" and "POLHODE_DATA" in os.environ:
    folder = Path(os.environ["POLHODE_DATA"])
    print_table("Attitude estimation, RMS error in degrees", HEADER, accuracy(folder))
    print_table("Attitude estimation, ns of CPU time a sample", HEADER, speed(folder))
