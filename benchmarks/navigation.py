"""The smoother against GTSAM's batch solution on real logs, and its memory for an hour."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import polhode as ph
from benchmarks.measure import best_times, print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import navigation
from navigation import quietly, rmse, rotations

SEEDS = 8


def euroc(data: Path) -> None:
    sheet, rows = ph.inertial.ImuNoise.from_kalibr(data / "euroc/imu0_sensor.yaml"), []
    table = {}
    for name in navigation.EUROC:
        imu, truth, fixes = navigation.euroc(data, name)
        there, errors = truth.at(fixes), []
        for seed in range(SEEDS):
            noise = 0.05 * np.random.default_rng(seed).normal(size=there.position.shape)
            fixes = ph.Trajectory(
                time=there.time, epoch_ns=there.epoch_ns, position=there.position + noise
            )
            ours = partial(quietly, ph.inertial.navigate, imu, fixes, fix_sigma=0.05)
            jobs = {"fitted": ours, "sheet": partial(ours, noise=sheet)}
            found = [job().trajectory.at(fixes) for job in jobs.values()]
            jobs["gtsam"] = partial(navigation.batch_on_euroc, imu, truth, fixes)
            solutions = [*((each.position, rotations(each)) for each in found), jobs["gtsam"]()]
            errors.append([rmse(*each, there) for each in solutions])
        seconds = best_times(jobs).values()
        means = zip(np.mean(errors, axis=0), seconds, strict=True)
        table[name] = [(*each, s) for each, s in means]
    table["Mean"] = np.mean([*table.values()], axis=0)
    for name, each in table.items():
        cells = (f"{m * 100:.1f} cm, {d:.2f}°, {s * 1e3:.0f} ms" for m, d, s in each)
        rows.append([name, *cells, f"{each[2][2] / each[1][2]:.1f}"])
    header = ("Sequence", "Defaults", "With the data set's noise", "GTSAM", "Speed with that noise")
    print_table(f"EuRoC: RMSE as a mean over {SEEDS} draws of the fixes, and time", header, rows)


def kitti(data: Path) -> None:
    imu, every, few = navigation.kitti(data)
    withheld, rows = (np.arange(len(every)) % 10 > 0) & (every.time < few.time[-1]), []
    for sigma in (0.07, 0.26):
        jobs = {
            "ours": lambda s=sigma: (
                quietly(ph.inertial.navigate, imu, few, fix_sigma=s)
                .trajectory.at(every.time[withheld])
                .position
            ),
            "gtsam": lambda s=sigma: navigation.batch_on_kitti(imu, every, s)[withheld],
        }
        seconds = best_times(jobs, rounds=3)
        errors = {
            k: np.linalg.norm(job() - every.position[withheld]) / withheld.sum() ** 0.5
            for k, job in jobs.items()
        }
        rows.append(
            [f"{sigma} m", *(f"{errors[k]:.2f} m, {seconds[k] * 1e3:.0f} ms" for k in jobs)]
        )
    print_table(
        "KITTI: RMSE at the nine fixes in ten that are withheld",
        ("Fix sigma", "Defaults", "GTSAM"),
        rows,
    )


def an_hour() -> None:
    loop = {"center": [0, 0, 5], "amplitude": [20, 15, 2], "frequency": [0.03, 0.05, 0.02]}
    flight = ph.simulate(
        {
            "step": 0.005,
            "sample_rate": 1,
            "vehicle": {"type": "quadrotor", "mass": 1, "inertia": [0.01, 0.01, 0.02]},
            "control": {"type": "geometric"},
            "mission": [{"type": "lissajous", "duration": 3600, **loop}],
            "imu": {"gyro_noise": 3e-4, "accel_noise": 4e-3, "gyro_walk": 2e-5, "accel_walk": 1e-3},
            "fixes": {"rate": 10, "noise": 0.3},
        }
    )
    ph.inertial.navigate(flight.imu.between(0, 60), flight.fixes.between(0, 60))
    tracemalloc.start()
    began = time.perf_counter()
    ph.inertial.navigate(flight.imu, flight.fixes, fix_sigma=0.3)
    figures = [
        f"{time.perf_counter() - began:.1f}",
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}",
    ]
    print_table(
        "Smoothing an hour at 200 Hz, with fixes at 10 Hz", ("Seconds", "Peak MB"), [figures]
    )


def first_call() -> None:
    """In a new process, less the same call again."""
    script = """
import time, polhode as ph
run = ph.simulate("mission")
navigate, seconds = ph.inertial.navigate, []
for _ in range(2):
    began = time.perf_counter()
    navigate(run.imu, {}, causal={})
    seconds.append(time.perf_counter() - began)
print(seconds[0] - seconds[1])
"""

    def cold(*arguments: object) -> float:
        with tempfile.TemporaryDirectory() as empty:
            line = [sys.executable, "-c", script.format(*arguments)]
            environment = os.environ | {"POLHODE_CACHE": empty}
            return float(subprocess.check_output(line, env=environment, stderr=subprocess.DEVNULL))

    rows = [
        [name, *(f"{min(cold(fixes, causal) for _ in range(2)):.1f}" for causal in (False, True))]
        for name, fixes in (("With fixes", "run.fixes"), ("The attitude alone", None))
    ]
    print_table("Compiling, in seconds", ("A first `navigate`", "Smoothed", "Causal"), rows)


if __name__ == "__main__":
    if folder := os.environ.get("POLHODE_DATA"):
        euroc(Path(folder))
        kitti(Path(folder))
    an_hour()
    first_call()
