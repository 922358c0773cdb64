"""The cost of flying on an estimate: closed-loop flights with the navigation filter and without.

Every flight is by RK4 at 1 kHz, with the controller and the IMU at 250 Hz.
"""

from functools import partial
from typing import Any

import numpy as np

import polhode as ph
from benchmarks import flight
from benchmarks.measure import best_times, print_table

RATE, STEPS = 250, 10_000


def _spread(sigma: float, count: int = 3) -> dict[str, Any]:
    return {"mean": [0] * count, "std": sigma}


IMU = flight.IMU | {"rate": RATE, "gyro_bias": _spread(0.002), "accel_bias": _spread(0.05)}
FIXES = {"rate": 10, "noise": 0.05}
SCALES = {f"{sensor}_scale": _spread(0.005) for sensor in ("gyro", "accel")}
SCALES |= {f"{sensor}_misalignment": _spread(0.002, 6) for sensor in ("gyro", "accel")}
ALL_AIDS = {
    "fixes": FIXES | {"velocity_noise": 0.05, "drift": 0.1, "delay": 0.15},
    "barometer": {"noise": 0.2, "drift": 0.3},
    "magnetometer": {"noise": 3e-7},
}
CASES = {
    "on the true state, with no sensors": {},
    "IMU and fixes: 15 states": {"estimator": {}, "imu": IMU, "fixes": FIXES},
    "all four aids, and fixes 150 ms late: 20 states": {"estimator": {}, "imu": IMU, **ALL_AIDS},
    "and scale errors: 38 states": {"estimator": {}, "imu": IMU | SCALES, **ALL_AIDS},
}


def _flown(sim: ph.Simulation) -> None:
    sim.reset()
    sim.step(steps=STEPS)
    assert np.isfinite(sim.position).all()


def main() -> None:
    """By `Simulation`, since `simulate` would spend its time and memory on the IMU's log."""
    plain, cores = flight.scenario(flight.CRAZYFLIE, RATE, STEPS), len(flight.CORES)
    sims = {k: ph.Simulation(plain | more, flight.RUNS, workers=cores) for k, more in CASES.items()}
    times = best_times({name: partial(_flown, sim) for name, sim in sims.items()}, rounds=4)
    quickest = next(iter(times.values()))
    print_table(
        f"{flight.RUNS:,} closed-loop flights of {STEPS:,} steps, on {cores} cores",
        ["Flown", "Million steps a second", "Share of the speed"],
        (
            (name, f"{flight.RUNS * STEPS / time / 1e6:.1f}", f"{quickest / time:.2f}")
            for name, time in times.items()
        ),
    )


if __name__ == "__main__":
    main()
