"""Checks a GPU against the CPU, and then times it, beside JAX if that has a GPU too.

It needs only CuPy besides polhode's own dependencies, and exits with 1 if any result differs.
"""

import importlib.util
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import polhode as ph
from benchmarks import flight, quadrotor
from benchmarks.measure import best_times, print_table
from polhode.examples import examples
from polhode.jit.devices import on_device, on_host, require_gpu
from polhode.jit.precision import PRECISIONS

# The flights are long, since the host draws and checks each run in about a microsecond.
RUNS, STEPS, CHECKED_RUNS = 1 << 18, 20_000, 100
NOISY = flight.scenario(flight.CRAZYFLIE, 500, 200) | flight.NOISE
NOISY["initial"] = {"position": {"mean": list(flight.START), "std": 0.1}}


def simulated(scenario: Any, **how: Any) -> np.ndarray:
    run = ph.simulate(scenario, CHECKED_RUNS, **how)
    parts = [run.position, quadrotor.ends(run), *run.extras.values()]
    parts += [run.imu.gyro, run.imu.accel] if run.imu is not None else []
    return np.concatenate([each.ravel() for each in parts])


def studied(**how: Any) -> np.ndarray:
    """Its envelopes are summed in another order on a GPU, but their ends are exact."""
    found = ph.study(NOISY, CHECKED_RUNS, **how)
    height = found.envelopes["pz"]
    return np.concatenate([found["pz"], found["peak_tilt"], height.min, height.max])


def stepped(**how: Any) -> np.ndarray:
    sim = ph.Simulation(NOISY, CHECKED_RUNS, **how)
    sim.step(steps=100)
    sim.reset([1, 2], redraw=True)
    sim.step(on_device(how["device"], np.tile([0.3, 1e-5, 0.0, 0.0], (CHECKED_RUNS, 1))), 10)
    return np.hstack([on_host(each) for each in (sim.state, sim.imu, sim.wanted)])


def checked(name: str, job: Callable[..., np.ndarray], precision: str) -> list[str]:
    began = time.perf_counter()
    ours = job(precision=precision, device="cuda")
    seconds, theirs = time.perf_counter() - began, job(precision=precision, device="cpu")
    if np.array_equal(ours, theirs, equal_nan=True):
        return [name, precision, "equal", f"{seconds:.1f}"]
    return [name, precision, f"DIFFERS by {np.abs(ours - theirs).max():.2g}", f"{seconds:.1f}"]


def jax_forms(masses: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    if not importlib.util.find_spec("jax"):
        return {}
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or it takes most memory.
    from benchmarks import jax_peer

    if jax_peer.jax.default_backend() != "gpu":
        return {}
    return {name: jax_peer.in_jax(masses, STEPS, pack, 1) for name, pack in jax_peer.FORMS.items()}


def timed(precision: str) -> Iterator[list[str]]:
    def flown(scenario: Any) -> np.ndarray:
        return quadrotor.ends(ph.simulate(scenario, RUNS, precision=precision, device="cuda"))

    def rate(seconds: float) -> str:
        return f"{RUNS * STEPS / seconds / 1e9:.3g}"

    open_loop = partial(flown, quadrotor.scenario(STEPS))
    masses = ph.Simulation(quadrotor.scenario(STEPS), RUNS).parameters["vehicle.mass"]
    peers, tolerance = jax_forms(masses.astype(precision)), 1e-7 if precision == "float64" else 0.05
    for peer in peers.values():
        np.testing.assert_allclose(peer(), open_loop(), rtol=tolerance, atol=tolerance)
    closed = flight.scenario(flight.CRAZYFLIE, 500, STEPS) | {"initial": NOISY["initial"]}
    times = best_times({"open": open_loop, "closed": partial(flown, closed), **peers}, rounds=3)
    best = min((times[name] for name in peers), default=0.0)
    beside = [rate(best), f"{best / times['open']:.3g}"] if peers else ["", ""]
    yield ["Open loop", precision, rate(times["open"]), *beside]
    yield ["Closed loop with rotors, at 500 Hz", precision, rate(times["closed"]), "", ""]


def main() -> int:
    jobs = {name: partial(simulated, name) for name in examples()}
    jobs |= {"Noise": partial(simulated, NOISY), "A study": studied, "A Simulation": stepped}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ph.InputWarning)
        rows = [checked(*job, precision) for job in jobs.items() for precision in PRECISIONS]
    header = ("Job", "Precision", "Against the CPU", "Seconds, compiling included")
    print_table("Checks", header, rows)
    if any(row[2] != "equal" for row in rows):
        return 1
    header = ("Job", "Precision", "polhode", "JAX at its best", "Ratio")
    rows = [row for precision in PRECISIONS for row in timed(precision)]
    print_table(f"Billions of steps a second, in {RUNS:,} runs", header, rows)
    return 0


if __name__ == "__main__":
    try:
        cuda = require_gpu().cuda
    except ph.InputError as error:
        sys.exit(str(error))
    print(cuda.runtime.getDeviceProperties(cuda.runtime.getDevice())["name"].decode())
    sys.exit(main())
