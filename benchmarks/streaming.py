"""`Navigator`, one sample a call from Python, against VQF's update."""

import tracemalloc

import numpy as np
import vqf

import polhode as ph
from benchmarks.measure import best_times, print_table

DT, SECONDS, EVERY = 0.005, 60, 40
NOISE = ph.inertial.ImuNoise(gyro_noise=3e-4, accel_noise=4e-3, gyro_walk=2e-5, accel_walk=1e-3)


def main() -> None:
    run = ph.simulate("mission")
    imu = run.imu.between(0, SECONDS)
    gyro, accel = np.ascontiguousarray(imu.gyro), np.ascontiguousarray(imu.accel)
    samples, places = list(zip(gyro, accel, run.at(imu).position, strict=True)), list[object]()

    def peer() -> None:
        update = vqf.VQF(DT).update
        for rate, force, _ in samples:
            update(rate, force)

    def predicting(noise: ph.inertial.ImuNoise | None) -> None:
        navigator = ph.inertial.Navigator(noise)
        for rate, force, _ in samples:
            navigator.predict(DT, rate, force)
        places.append(navigator.position)  # Nothing is left to be done later.

    def reading() -> None:
        navigator = ph.inertial.Navigator(NOISE)
        for rate, force, _ in samples:
            navigator.predict(DT, rate, force)
            navigator.position  # noqa: B018

    def aided(delay: int) -> None:
        navigator = ph.inertial.Navigator(NOISE)
        for row, (rate, force, _) in enumerate(samples):
            navigator.predict(DT, rate, force)
            if row % EVERY == EVERY - 1:
                navigator.update_position(samples[row - delay][2], 0.05, delay=delay * DT)
        places.append(navigator.position)

    jobs = {
        "VQF's `update`": peer,
        "`predict`": lambda: predicting(NOISE),
        "`predict`, with no noise given": lambda: predicting(None),
        "`predict`, and reading `position`": reading,
        "`predict`, and fixes at 5 Hz": lambda: aided(0),
        "`predict`, and fixes at 5 Hz that are 0.15 s late": lambda: aided(30),
    }
    for job in jobs.values():
        job()
    assert np.linalg.norm(places[-1] - samples[-1][2]) < 0.2
    best = best_times(jobs)
    unit = best["VQF's `update`"]
    rows = [[k, f"{x / len(samples) * 1e6:.2f}", f"{x / unit:.1f}"] for k, x in best.items()]
    print_table("Navigator, at 200 Hz", ("A sample", "µs", "Times VQF's"), rows)

    navigator, sizes = ph.inertial.Navigator(NOISE), []
    tracemalloc.start()
    for minute in range(1, 11):
        for row in range(len(samples)):
            navigator.predict(DT, gyro[0] * 0.0, [0.0, 0.0, 9.81])
            if row % EVERY == 0:
                navigator.update_position([0.0, 0.0, 0.0], 1.0)
        sizes.append((minute, tracemalloc.get_traced_memory()[1] // 1000))
    print_table("Memory of a Navigator", ("Minutes", "Peak kB"), [sizes[2], sizes[-1]])


if __name__ == "__main__":
    main()
