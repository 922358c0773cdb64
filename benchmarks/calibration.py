"""The Allan deviation of a day at 200 Hz against allantools, and calibrations of real logs."""

import os
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import allantools
import numpy as np

import polhode as ph
from benchmarks.measure import best_times, print_table
from polhode.inertial.calibration import allan_deviation, calibrate

RATE, SAMPLES = 200.0, 86_400 * 200
VISUAL = ("tumvi/room4", "euroc/V1_02_medium", "euroc/V2_01_easy", "euroc/MH_04_difficult")


def peak_megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def allan() -> Iterator[list[str]]:
    """allantools is given one contiguous axis, and the same octaves."""
    rng = np.random.default_rng(0)
    gyro = 0.01 + rng.normal(0.0, 2e-3, SAMPLES) + rng.normal(0.0, 1e-6, SAMPLES).cumsum()
    taus = 2.0 ** np.arange(24) / RATE
    jobs = {
        "polhode": lambda: allan_deviation(gyro, RATE, taus),
        "allantools": lambda: allantools.oadev(gyro, RATE, "freq", taus)[1],
    }
    np.testing.assert_allclose(*(job() for job in jobs.values()), rtol=1e-10)
    times = best_times(jobs, rounds=3)
    for name, job in jobs.items():
        speed = f"{times['allantools'] / times[name]:.1f}×"
        yield [name, f"{times[name]:.2f}", speed, f"{peak_megabytes(job):.0f}"]


def real(data: Path) -> Iterator[list[str]]:
    logs = {
        f"`{name}`": (data / name / "imu0.csv.gz", data / name / "groundtruth.csv.gz", None)
        for name in VISUAL
    }
    for path in sorted((data / "broad").glob("[0-9]*")):
        logs[f"BROAD {path.name[:2]}"] = (path, path, "wxyz=opt_quat")
    for name, (imu, poses, columns) in logs.items():
        found = calibrate(ph.read_imu(imu), ph.read_trajectory(poses, columns=columns))
        sizes = (
            ("time_offset", found.time_offset, 1e3),
            ("mounting", np.linalg.norm(found.mounting.log_map()), np.degrees(1.0)),
            ("lever_arm", np.linalg.norm(found.lever_arm), 1e3),
        )
        yield [name] + [
            f"{unit * size:z.2f} ± {unit * np.linalg.norm(found.sigmas[key]):.2f}"
            for key, size, unit in sizes
        ]


if __name__ == "__main__":
    header = ("", "Seconds", "Speed", "Peak memory (MB)")
    print_table("Allan deviation of one axis, a day at 200 Hz, 24 taus", header, allan())
    if "POLHODE_DATA" in os.environ:
        warnings.simplefilter("ignore", ph.InputWarning)
        header = ("Log", "Time offset (ms)", "Mounting (deg)", "Lever arm (mm)")
        print_table("Against motion capture", header, real(Path(os.environ["POLHODE_DATA"])))
