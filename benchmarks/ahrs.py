"""`estimate_attitude` against VQF, on real logs from `POLHODE_DATA` and on spoiled copies."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from polhode.inertial import AttitudeFilter
from tests.inertial.test_ahrs import (
    BROAD,
    SPOILERS,
    VISUAL,
    Trial,
    broad,
    coning,
    ours,
    peer,
    rmse,
    visual,
)

HEADER = ("Log", "Causal", "VQF", "Smoothed", "Offline VQF")
STREAMING = ("Log", "`update`", "VQF", "With `attitude`", "VQF with `getQuat9D`")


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
        yield [name, *nanoseconds([*jobs], len(trial.gyro))]


def streams(trial: Trial) -> list[Callable[[], None]]:
    """Loops as a user would write them, over rows that are arrays already."""
    from vqf import VQF

    fields = [None] * len(trial.gyro) if trial.field is None else trial.field
    dt, rows = trial.dt, list(zip(trial.gyro, trial.accel, fields, strict=True))

    def update() -> None:
        ahrs = AttitudeFilter()
        for gyro, accel, field in rows:
            ahrs.update(dt, gyro, accel, field)

    def update_vqf() -> None:
        vqf = VQF(dt)
        for gyro, accel, field in rows:
            vqf.update(gyro, accel, field)

    def read() -> None:
        ahrs = AttitudeFilter()
        for gyro, accel, field in rows:
            ahrs.update(dt, gyro, accel, field)
            _ = ahrs.attitude

    def read_vqf() -> None:
        vqf = VQF(dt)
        for gyro, accel, field in rows:
            vqf.update(gyro, accel, field)
            _ = vqf.getQuat9D()

    return [update, update_vqf, read, read_vqf]


def nanoseconds(jobs: list[Callable[[], object]], samples: int) -> list[str]:
    best = np.min([[thread_time(job) for job in jobs] for _ in range(9)], axis=0)
    return [f"{each / samples * 1e9:.0f}" for each in best]


def streaming_speed(data: Path) -> Iterator[list[str]]:
    cone = coning(200.0)
    for name, trial in (
        ("BROAD 07, 286 Hz", broad(data, BROAD[1])),
        (f"{VISUAL[0]}, 200 Hz, no magnetometer", visual(data, VISUAL[0])),
        ("Coning, 100 Hz", cone),
        ("Coning, 100 Hz, no magnetometer", cone._replace(field=None)),
    ):
        yield [name, *nanoseconds([*streams(trial)], len(trial.gyro))]


if __name__ == "__main__" and "POLHODE_DATA" in os.environ:
    folder = Path(os.environ["POLHODE_DATA"])
    print_table("Attitude estimation, RMS error in degrees", HEADER, accuracy(folder))
    print_table("Attitude estimation, ns of CPU time a sample", HEADER, speed(folder))
    print_table("Streaming attitude, ns of CPU time a sample", STREAMING, streaming_speed(folder))
