"""A step's Jacobians against CasADi's C, and a flight's gradient against JAX's."""

import ctypes
import os
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import casadi as ca
import jax
import jax.numpy as jnp
import numpy as np

import polhode as ph
from benchmarks import quadrotor
from benchmarks.jax_peer import FORMS, derivative, rk4_step
from benchmarks.measure import best_times, print_table
from benchmarks.quadrotor import GRAVITY, INERTIA, STEP, THRUST, TORQUE
from tests import casadi_quadrotor

RUNS, FLIGHTS, STEPS = 4096, 256, 3000
CORES = os.cpu_count() or 1
TARGET, NOMINAL_MASS = (0.2, -0.1, 0.1), 1.3
GAINS = {
    "control.position.kp": [6.0, 7.0, 9.0],
    "control.position.kd": [4.0, 4.5, 5.0],
    "control.attitude.kp": [5.0, 6.0, 3.0],
    "control.attitude.kd": [0.8, 1.0, 0.9],
}
_LOOP = """
void all(long count, const double *x, const double *u, const double *mass, double *a, double *b) {
  for (long n = 0; n < count; n++) {
    const double *given[] = {x + 13 * n, u + 4 * n, mass + n};
    double *found[] = {a + SIZE_A * n, b + SIZE_B * n};
    f(given, found, 0, 0, 0);
  }
}
"""

jax.config.update("jax_num_cpu_devices", CORES)


def in_casadi(states: Any, commands: Any, masses: Any) -> Callable[[], list[Any]]:
    """The same 12 × 12 and 12 × 4, from a loop in C that writes into arrays which it keeps."""
    x, u, mass = ca.SX.sym("x", 13), ca.SX.sym("u", 4), ca.SX.sym("mass")
    after = ca.vertcat(
        *rk4_step(ca, tuple, partial(derivative, ca, mass, ca.vertsplit(u)), ca.vertsplit(x))
    )
    both = [each.T for each in casadi_quadrotor.local_step_jacobians(x, u, after)]
    generator = ca.CodeGenerator("f")
    generator.add(ca.Function("f", [x, u, mass], both, {"cse": True}))
    with tempfile.TemporaryDirectory() as folder:
        sizes = [f"-DSIZE_{name}={each.nnz()}" for name, each in zip("AB", both, strict=True)]
        flags = ["-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC", "-x", "c", "-"]
        command = ["cc", *sizes, *flags, "-o", f"{folder}/f.so", "-lm"]
        subprocess.run(command, input=generator.dump() + _LOOP, text=True, check=True)
        loop = ctypes.CDLL(f"{folder}/f.so").all
    loop.argtypes = [ctypes.c_long] + [np.ctypeslib.ndpointer(flags="C")] * 5
    found = [np.empty((RUNS, each.nnz())) for each in both]

    def job() -> list[Any]:
        loop(RUNS, states, commands, masses, *found)
        return list(zip(found, (each.sparsity().find() for each in both), strict=True))

    return job


def step_jacobians() -> list[list[str]]:
    sim = ph.Simulation(quadrotor.scenario(1), RUNS, workers=1)
    commands = np.r_[THRUST, TORQUE] * np.random.default_rng(0).uniform(0.5, 1.5, (RUNS, 4))
    sim.step(commands, 100)
    given, ours = (
        (sim.state, commands, sim.parameters["vehicle.mass"]),
        partial(sim.step_jacobian, commands),
    )
    peers = {"CasADi's C": in_casadi(*given)}
    for job in peers.values():
        for mine, (theirs, places) in zip(ours(), job(), strict=True):
            np.testing.assert_allclose(
                mine.reshape(RUNS, -1)[:, places], theirs, rtol=0, atol=1e-11
            )
    micro = {k: 1e6 * time / RUNS for k, time in best_times({"": ours, **peers}, 30, 10).items()}
    return [
        [f"{micro['']:.3f}", k, f"{micro[k]:.3f}", f"{micro[k] / micro['']:.3g}"] for k in peers
    ]


def closed_loop(steps: int) -> dict[str, Any]:
    return {
        "step": STEP,
        "vehicle": quadrotor.scenario(1)["vehicle"],
        "initial": {"velocity": [0.1, 0.1, 0]},
        "control": {"type": "geometric"},
        "mission": [{"type": "hover", "position": TARGET, "ramp": 0, "duration": steps * STEP}],
    }


def gradient(steps: int = STEPS) -> np.ndarray:
    """Of the mean tracking error. Setting up, and a flight that is checked, are timed too."""
    slopes = ph.sensitivity(closed_loop(steps), "tracking_rmse", [*GAINS], FLIGHTS, overrides=GAINS)
    return np.array([each.mean(axis=0) for each in slopes["tracking_rmse"].values()])


def _cross(a: Any, b: Any) -> list[Any]:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def geometric(gains: Any, state: Any) -> list[Any]:
    """Our controller at a set-point, less its limits, which this flight does not reach."""
    w, x, y, z = state[6:10]
    body = (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )
    push = [gains[0, i] * (TARGET[i] - state[i]) - gains[1, i] * state[3 + i] for i in range(3)]
    push[2] += GRAVITY
    up = [each * jax.lax.rsqrt(_dot(push, push)) for each in push]
    level = jax.lax.rsqrt(up[0] * up[0] + up[2] * up[2])
    nose = up[2] * level, 0.0, -up[0] * level
    aim, rate = (nose, _cross(up, nose), up), state[10:]
    error = [
        0.5 * (_dot(aim[i - 1], body[i - 2]) - _dot(aim[i - 2], body[i - 1])) for i in range(3)
    ]
    gyroscopic = _cross(rate, [INERTIA[i] * rate[i] for i in range(3)])
    torque = [gyroscopic[i] - gains[2, i] * error[i] - gains[3, i] * rate[i] for i in range(3)]
    return [NOMINAL_MASS * _dot(push, body[2]), *torque]


def in_jax(masses: Any, form: str, way: str, devices: int) -> Callable[[], np.ndarray]:
    pack = FORMS[form]

    def cost(gains: Any, mass: Any) -> Any:
        def squared(state: Any) -> Any:
            return sum((state[i] - TARGET[i]) ** 2 for i in range(3))

        def step(carried: Any, _: None) -> Any:
            slope = partial(derivative, jnp, mass, geometric(gains, carried[0]))
            state = rk4_step(jnp, pack, slope, carried[0])
            return (state, carried[1] + squared(state)), None

        start = pack([each + 0 * mass for each in (0, 0, 0, 0.1, 0.1, 0, 1, 0, 0, 0, 0, 0, 0)])
        taken = jax.checkpoint(step, prevent_cse=False) if "checkpoint" in way else step
        (_, total), _ = jax.lax.scan(taken, (start, squared(start)), length=STEPS)
        return jnp.sqrt(total / (STEPS + 1)).sum() / FLIGHTS

    compiled = jax.jit(jax.grad(cost))
    gains = [jax.device_put(np.array([*GAINS.values()]), each) for each in jax.devices()]
    shares = list(map(jax.device_put, np.split(masses, devices), jax.devices()))
    return lambda: sum(map(np.asarray, list(map(compiled, gains, shares))))


def gradients() -> list[list[str]]:
    masses = ph.Simulation(closed_loop(1), FLIGHTS).parameters["vehicle.mass"]
    peers = {
        f"JAX, {way}, {form}, {devices} device{'s' * (devices > 1)}": in_jax(
            masses, form, way, devices
        )
        for way in ("grad", "grad with checkpoint")
        for form, devices in (("13 arrays", CORES), ("13 arrays", 1), ("one array", CORES))
    }
    for job in peers.values():
        np.testing.assert_allclose(job(), gradient(), rtol=1e-8, atol=1e-14)
    milli = {name: 1e3 * time for name, time in best_times({"": gradient, **peers}, 5).items()}
    fastest = sorted(peers, key=milli.__getitem__)
    return [
        [f"{milli['']:.0f}", k, f"{milli[k]:.0f}", f"{milli[k] / milli['']:.3g}"] for k in fastest
    ]


def peak_megabytes(steps: int) -> str:
    gradient(steps)
    tracemalloc.start()
    gradient(steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f}"


if __name__ == "__main__":
    header = ["polhode", "Peer", "Peer's time", "Ratio"]
    print_table("Microseconds for both Jacobians of a step", header, step_jacobians())
    print_table("Milliseconds for a gradient", header, gradients())
    rows = [[f"{steps:,}", peak_megabytes(steps)] for steps in (STEPS, 10 * STEPS, 100 * STEPS)]
    print_table("Memory for a gradient", ["Steps", "Peak, MB"], rows)
