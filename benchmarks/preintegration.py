"""Preintegration with covariance and bias Jacobians, against GTSAM from Python."""

from functools import partial

import gtsam
import numpy as np

import polhode as ph
from benchmarks.measure import best_times, print_table

DT, SAMPLES = 0.005, 100_000
RNG = np.random.default_rng(0)
GYRO, ACCEL = RNG.normal(size=(2, SAMPLES, 3))
PARAMETERS = gtsam.PreintegrationParams.MakeSharedU(9.81)
EXACT, DEFAULT = gtsam.PreintegratedImuMeasurementsG, gtsam.PreintegratedImuMeasurements
# Intervals, and samples in each.
JOBS = ((2500, 40), (500, 200), (1, SAMPLES), (1, 2000), (1, 200))
# GTSAM's wrapper takes one sample a call. Its rows are cut outside the timing.
PAIRS = list(zip(ACCEL, GYRO, strict=True))


def ours(count: int, length: int) -> ph.inertial.Preintegration:
    keyframes = np.arange(count + 1) * length * DT if count > 1 else None
    used = slice(count * length)
    return ph.inertial.preintegrate(GYRO[used], ACCEL[used], DT, keyframes=keyframes)


def theirs(variant: type, count: int, length: int) -> list:
    intervals = [variant(PARAMETERS) for _ in range(count)]
    for index, interval in enumerate(intervals):
        used = slice(index * length, (index + 1) * length)
        integrate = interval.integrateMeasurement
        for accel, gyro in PAIRS[used]:
            integrate(accel, gyro, DT)
    return intervals


def row(count: int, length: int) -> list[str]:
    found = ours(count, length).delta.as_matrix().reshape(count, 5, 5)[:, :3]
    peers = theirs(EXACT, count, length)
    wanted = [np.c_[p.deltaRij().matrix(), p.deltaVij(), p.deltaPij()] for p in peers]
    difference = abs(found - wanted).max() / abs(found).max()
    assert difference < 1e-10
    jobs = {
        "us": lambda: ours(count, length).covariance,
        "exact": partial(theirs, EXACT, count, length),
        "default": partial(theirs, DEFAULT, count, length),
    }
    # A short job is repeated, since a turn starts with cold caches.
    best = best_times(jobs, rounds=7, calls=max(1, 10_000 // (count * length)))
    us, *others = (time * 1e9 / (count * length) for time in best.values())
    times = [f"{time:,.0f}" for time in (us, *others)]
    return [f"{count:,} × {length:,}", *times, f"{min(others) / us:.1f}", f"{difference:.0e}"]


if __name__ == "__main__":
    header = ("Intervals × samples", "polhode", "GTSAM, exact", "GTSAM, default")
    print_table(
        "Nanoseconds a sample, preintegrated with covariance and bias Jacobians",
        (*header, "Ratio to the faster", "Difference from the exact"),
        (row(*job) for job in JOBS),
    )
    jobs = {
        kind: partial(ph.inertial.strapdown, ph.SE23.identity(), GYRO, ACCEL, DT, kind=kind)
        for kind in ("held", "samples", "increments")
    }
    rows = [(kind, f"{time * 1e9 / SAMPLES:.0f}") for kind, time in best_times(jobs).items()]
    print_table("Nanoseconds a sample of strapdown", ("Kind", "polhode"), rows)
