"""Studies: speed against the raw ensemble, memory against size, and Dask against threads."""

import logging
import resource
import subprocess
import sys
import time
from typing import Any

import polhode as ph
from benchmarks.measure import best_times, print_table

STEPS = 1000
FLIGHT = {
    "duration": 1,
    "step": 1 / STEPS,
    "sample_rate": 1,
    "vehicle": {"preset": "crazyflie2", "mass": {"mean": 0.03, "std": 0.001}},
    "control": {"type": "geometric", "rate": 500},
    "initial": {"position": {"mean": [0, 0, 1], "std": 0.1}},
}


def timed(job: Any) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def one_size(runs: int) -> None:
    """In a process of its own. The raw ensemble is timed before and after, and is kept small."""
    from polhode.studies.digest import digest

    digest(ph.study(FLIGHT, 1000))
    raw = [timed(lambda: ph.simulate(FLIGHT, 32_768)) for _ in range(3)]
    seconds = timed(lambda: digest(ph.study(FLIGHT, runs)))
    raw += [timed(lambda: ph.simulate(FLIGHT, 32_768)) for _ in range(2)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(seconds, 32_768 * STEPS / sorted(raw)[2] / 1e6, peak)


def sizes() -> None:
    rows = []
    for runs in (10**5, 10**6):
        code = f"from benchmarks.studies import one_size; one_size({runs})"
        seconds, raw, peak = map(
            float, subprocess.check_output([sys.executable, "-c", code]).split()
        )
        rate = runs * STEPS / seconds / 1e6
        rows.append(
            [
                f"{runs:,}",
                f"{seconds:.1f}",
                f"{rate:.1f}",
                f"{raw:.1f}",
                f"{rate / raw:.0%}",
                f"{peak:.0f}",
            ]
        )
    header = ("Runs", "Seconds", "M steps a second", "Raw ensemble", "Share", "Peak MB")
    print_table("Closed-loop flights of 1 s, with their statistics", header, rows)


def dask() -> None:
    import distributed

    runs, local = (
        1_600_000,
        {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR},
    )
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        found: dict[str, Any] = {}  # Each in a new folder, since a finished one is not flown again.
        jobs = {
            "threads": lambda: found.update(a=ph.study(FLIGHT, runs, workers=2)),
            "dask": lambda: found.update(b=ph.study(FLIGHT, runs, cluster=client)),
        }
        seconds = best_times(jobs, rounds=2)
        assert (found["a"]["tracking_rmse"] == found["b"]["tracking_rmse"]).all()
        # The scheduler shares this process with the client, so this is the cost of both.
        began = time.process_time()
        ph.study(FLIGHT, 400 * 64, cluster=client, chunk=64)
        cost = (time.process_time() - began) / 400
    row = [
        *(f"{each:.1f}" for each in seconds.values()),
        f"{seconds['threads'] / seconds['dask']:.0%}",
        f"{cost * 1e3:.1f}",
    ]
    header = ("Two threads, s", "Two Dask workers, s", "Share", "Scheduler and client, ms a task")
    print_table(f"Dask against threads, on {runs:,} such flights", header, [row])


if __name__ == "__main__":
    sizes()
    dask()
