"""`ph.simulate` against JAX, C and MuJoCo: RK4, with the results checked to be equal."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import mujoco
import mujoco.rollout
import numpy as np

import polhode as ph
from benchmarks.flight import CRAZYFLIE
from benchmarks.flight import scenario as closed_loop
from benchmarks.jax_peer import FORMS, in_jax
from benchmarks.measure import best_times, print_table
from benchmarks.quadrotor import DRAG, GRAVITY, INERTIA, START, STEP, THRUST, TORQUE, ends, scenario
from polhode.jit.precision import PRECISIONS

RUNS, STEPS, SINGLE_STEPS, MUJOCO_RUNS = 4096, 2000, 2_000_000, 64
CORES = os.cpu_count() or 1
MUJOCO_ORDER = [0, 1, 2, 6, 7, 8, 9, 3, 4, 5, 10, 11, 12]  # It has positions, then velocities.
Job = Callable[[], np.ndarray]

jax.config.update("jax_num_cpu_devices", CORES)


def ours(flight: dict[str, Any], runs: int | None, workers: int) -> np.ndarray:
    return ends(ph.simulate(flight, runs, workers=workers))


def in_c(flags: str, masses: np.ndarray, steps: int) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("quadrotor.c"), f"{folder}/quadrotor.so"
        options = f"-O3 -march=native -shared -fPIC {flags}".split()
        subprocess.run(["cc", *options, source, "-o", library, "-lm"], check=True)
        fly = ctypes.CDLL(library).fly
    fly.argtypes = [ctypes.c_long] * 2 + [ctypes.c_double] + [np.ctypeslib.ndpointer()] * 3

    def job() -> np.ndarray:
        states = np.tile(START, (len(masses), 1))
        shared = np.array([DRAG, GRAVITY, THRUST, *TORQUE, *INERTIA])
        fly(len(masses), steps, STEP, masses, shared, states)
        return states

    return job


def free_body() -> Any:
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco><option timestep="{STEP}" integrator="RK4" gravity="0 0 -{GRAVITY}">
        <flag constraint="disable" contact="disable"/></option><worldbody><body><freejoint/>
        <inertial pos="0 0 0" mass="1.3" diaginertia="{" ".join(map(str, INERTIA))}"/>
        </body></worldbody></mujoco>""")


def in_mujoco() -> Job:
    model, start = free_body(), np.tile([0.0, *np.take(START, MUJOCO_ORDER)], (MUJOCO_RUNS, 1))
    data = [mujoco.MjData(model) for _ in range(CORES)]

    def job() -> np.ndarray:
        states, _ = mujoco.rollout.rollout(model, data, start, nstep=STEPS)
        return states[:, -1, 1:][:, np.argsort(MUJOCO_ORDER)]

    return job


def compare(
    title: str, steps: int, us: Job, peers: dict[str, Job], tolerance: float = 1e-9
) -> list[list[str]]:
    """A row of the table for each way of running the peer, the fastest first."""
    for job in peers.values():
        np.testing.assert_allclose(job().squeeze(), us(), rtol=tolerance, atol=tolerance)
    rates = {name: steps / time / 1e6 for name, time in best_times({"": us, **peers}).items()}
    return [
        [title, f"{rates['']:.3g}", name, f"{rates[name]:.3g}", f"{rates[''] / rates[name]:.3g}"]
        for name in sorted(peers, key=rates.__getitem__, reverse=True)
    ]


def one_step_a_call(free: dict[str, Any]) -> list[list[str]]:
    """MuJoCo has the free body in every row."""
    data = mujoco.MjData(model := free_body())
    data.qpos[:], data.qvel[:] = np.split(np.take(START, MUJOCO_ORDER), [7])

    def theirs() -> np.ndarray:
        mujoco.mj_step(model, data)
        return data.qpos.copy()

    def stepping(given: dict[str, Any], commands: Any = None) -> Job:
        sim = ph.Simulation(given)

        def job() -> np.ndarray:
            sim.step(commands)
            return sim.state

        return job

    crazyflie, hover = closed_loop(CRAZYFLIE, 500), np.array([0.03 * GRAVITY, 0.0, 0.0, 0.0])
    jobs = {
        "A free body": stepping(free),
        "A Crazyflie under its controller": stepping(crazyflie),
        "A Crazyflie that is given commands": stepping(crazyflie, hover),
    }
    for _ in range(STEPS):
        np.testing.assert_allclose(jobs["A free body"]()[MUJOCO_ORDER[:7]], theirs(), atol=1e-7)
    times = best_times({"": theirs, **jobs}, rounds=15, calls=4096)
    return [
        [
            name,
            f"{times[name] * 1e6:.1f}",
            f"{times[''] * 1e6:.1f}",
            f"{times[''] / times[name]:.2f}",
        ]
        for name in jobs
    ]


def main() -> None:
    flight, long = scenario(STEPS), scenario(SINGLE_STEPS)
    masses = ph.Simulation(flight, RUNS).parameters["vehicle.mass"]
    free = flight | {"control": None}
    free["vehicle"] = {"type": "rigid_body", "mass": 1.3, "inertia": INERTIA}

    def c_builds(masses: np.ndarray, steps: int) -> dict[str, Job]:
        flags = ("", "-fno-math-errno")
        return {f"C {flag}".strip(): in_c(flag, masses, steps) for flag in flags}

    def jax_forms(dtype: type) -> dict[str, Job]:
        return {
            f"JAX, {name}, {n} device{'s' * (n > 1)}": in_jax(masses.astype(dtype), STEPS, pack, n)
            for name, pack in FORMS.items()
            for n in {1, CORES}
        }

    double, single = (partial(ours, flight | {"precision": p}, RUNS, CORES) for p in PRECISIONS)
    work = RUNS * STEPS
    rows = [
        *compare("4,096 runs, all cores", work, double, jax_forms(np.float64)),
        # JAX's sums are in float32 too, which loses it three digits.
        *compare("The same in float32", work, single, jax_forms(np.float32), 1e-3)[:2],
        *compare("The same in float32", work, single, {"polhode in float64": double}, 1e-5),
        *compare(
            "4,096 runs, one worker",
            work,
            partial(ours, flight, RUNS, 1),
            c_builds(masses, STEPS),
        ),
        # Two million steps of tumbling magnify the peers' different rounding.
        *compare(
            "One run",
            SINGLE_STEPS,
            partial(ours, long, None, 1),
            c_builds(masses[:1], SINGLE_STEPS),
            tolerance=1e-5,
        ),
        # MuJoCo's RK4 is of second order in attitude.
        *compare(
            f"{MUJOCO_RUNS} free bodies, all cores",
            MUJOCO_RUNS * STEPS,
            partial(ours, free, MUJOCO_RUNS, CORES),
            {"MuJoCo rollout": in_mujoco()},
            tolerance=1e-7,
        ),
    ]
    header = ("Job", "polhode", "Peer", "Peer's rate", "Ratio")
    print_table("Millions of RK4 steps a second", header, rows)
    header = ("Vehicle", "polhode", "MuJoCo", "Ratio")
    print_table("Microseconds for one step and the state", header, one_step_a_call(free))


if __name__ == "__main__":
    main()
