"""Closed-loop flight with rotors: against Crazyflow, and the cost of users' code, noise and `step`.

Every flight is by RK4 at 1 kHz, from a hover to a set-point 24 cm away. Crazyflow needs Python
3.12, so CRAZYFLOW_PYTHON may name another interpreter that has it.
"""

import importlib.util
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

import polhode as ph
from benchmarks import crazyflow_peer
from benchmarks.crazyflow_peer import PHYSICS_RATE, START, TARGET
from benchmarks.measure import best_times, print_table

RUNS, STEPS, SINGLE_STEPS, TRIAL_STEPS, STEPS_A_CALL = 4096, 3000, 200_000, 100, 5
ARRIVED = 0.015  # In metres from the target.
CORES = sorted(os.sched_getaffinity(0))
CRAZYFLIE = {"preset": "crazyflie2"}
IMU = {"gyro_noise": 1e-4, "gyro_walk": 1e-5, "accel_noise": 1e-3, "accel_walk": 1e-4}
NOISE = {"imu": IMU | {"rate": PHYSICS_RATE}, "wind": {"velocity": [2, 0, 0], "gusts": True}}
Table = dict[str, Any]


def scenario(vehicle: Table, rate: int, steps: int = STEPS) -> Table:
    duration = steps / PHYSICS_RATE
    return {
        "step": 1 / PHYSICS_RATE,
        "integrator": "rk4",
        "sample_rate": 1 / duration,
        "vehicle": vehicle,
        "control": {"type": "geometric", "rate": rate},
        "initial": {"position": list(START)},
        "mission": [{"type": "hover", "position": list(TARGET), "ramp": 0, "duration": duration}],
    }


def ours(flight: Table, runs: int | None = RUNS, overrides: Table | None = None) -> np.ndarray:
    """The last positions. Reading the scenario and setting up are part of the time."""
    return ph.simulate(flight, runs, overrides=overrides, workers=len(CORES)).position[..., -1, :]


def like_crazyflows(theirs: Table) -> Table:
    """Its vehicle, with its curves of thrust, moment, lag and drag matched at a hover."""
    slowest, hover, fastest = (rpm * math.pi / 30 for rpm in theirs["rpm"])
    rpm = theirs["rpm"][1]
    thrust, moment = (np.polyval(theirs[key][::-1], rpm) for key in ("rpm2thrust", "rpm2torque"))
    up, up_squared, down, down_squared = theirs["rotor_dyn_coef"]
    level, _, axial = -np.diag(theirs["drag_matrix"]) / (4 * hover)
    rotors = {
        "layout": "x",
        "arm": theirs["L"] * math.sqrt(2),
        "thrust_coefficient": thrust / hover**2,
        "moment_coefficient": moment / hover**2,
        "time_constant": 2 / (up + down + 2 * rpm * (up_squared + down_squared)),
        "min_speed": slowest,
        "max_speed": fastest,
        "drag": level,
        "axial_drag": axial,
    }
    return {"type": "quadrotor", "mass": theirs["mass"], "inertia": theirs["J"], "rotors": rotors}


class Peer:
    """Processes of Crazyflow that share a job. They are idle between jobs."""

    def __init__(self, processes: list[subprocess.Popen[str]], log: Any) -> None:
        self.processes, self.log = processes, log
        self.vehicle, *_ = self._answers()

    def _answers(self) -> list[Any]:
        lines = [process.stdout.readline() for process in self.processes]
        if not all(lines):
            self.log.seek(0)
            sys.exit(f"{self.log.read()}\nCrazyflow stopped. Check CRAZYFLOW_PYTHON.")
        return list(map(json.loads, lines))

    def fly(self, rate: int, stock: bool, steps: int) -> float:
        """The greatest distance from the target at the end."""
        for process in self.processes:
            request = json.dumps({"rate": rate, "stock": stock, "steps": steps})
            print(request, file=process.stdin, flush=True)
        return float(np.max(self._answers()))


@contextmanager
def crazyflow(python: str, *shares: Table) -> Iterator[Peer]:
    """A process for each table of the arguments of `crazyflow_peer.serve`."""
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        pipes: Table = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        # With -P, our other benchmarks' names cannot hide the modules that it imports.
        commands = ([python, "-P", crazyflow_peer.__file__, json.dumps(each)] for each in shares)
        started = [stack.enter_context(subprocess.Popen(c, text=True, **pipes)) for c in commands]
        yield Peer(started, log)


def race(
    vehicle: Table,
    runs: int | None,
    rate: int,
    steps: int,
    ways: dict[str, Callable[[int], float]],
    *,
    nudged: bool = False,
    precision: str = "float64",
) -> list[str]:
    """Our flight against the fastest of the peer's ways, which each take a number of steps.

    If it is `nudged`, our vehicle has another mass at each call, as in an optimiser's loop.
    """
    masses = (vehicle["mass"] * (1 + 1e-9 * call) for call in itertools.count(1))
    flight, misses = scenario(vehicle, rate, steps) | {"precision": precision}, dict[str, float]()

    def us(_: int) -> float:
        overrides = {"vehicle.mass": next(masses)} if nudged else None
        return np.linalg.norm(ours(flight, runs, overrides) - TARGET, axis=-1).max()

    def fly(name: str, way: Callable[[int], float]) -> None:
        misses[name] = way(steps)
        assert misses[name] < ARRIVED, f"A flight ended short of the target: {misses}"

    jobs = {name: partial(fly, name, way) for name, way in {"": us, **ways}.items()}
    # The first round may compile. A short flight is repeated, since a turn starts with cold caches.
    times = best_times(jobs, rounds=4 if runs else 7, calls=1 if runs or steps > STEPS else 10)
    best, work = min(ways, key=times.__getitem__), (runs or 1) * steps / 1e6
    return [
        f"{runs or 1:,} for {steps / PHYSICS_RATE:g} s" + ", another mass each time" * nudged,
        f"{rate} Hz",
        precision,
        f"{work / times['']:.3g}",
        f"{work / times[best]:.3g}",
        f"{times[best] / times['']:.3g}",
        best,
        f"{misses[''] * 1e3:.1f}, {misses[best] * 1e3:.1f}",
    ]


def against_crazyflow(python: str) -> None:
    count, rows = len(CORES), []
    loops = {"its own loop": True, "control only when due": False}
    shares = [{"vehicles": (RUNS + n) // count, "core": core} for n, core in enumerate(CORES)]
    devices = math.gcd(RUNS, count)  # They must share the vehicles evenly.
    with (
        crazyflow(python, {"vehicles": RUNS}) as whole,
        crazyflow(python, {"vehicles": RUNS, "devices": devices}) as sharded,
        crazyflow(python, *shares) as split,
    ):
        vehicle, version = like_crazyflows(whole.vehicle), whole.vehicle["version"]
        forms = {
            "one device, its own loop": (whole, True),
            f"{devices} devices, control only when due": (sharded, False),
            f"{count} processes, control only when due": (split, False),
        }
        # Whole flights of every form would take minutes, so a short trial chooses among them.
        jobs = {
            name: partial(peer.fly, 500, stock, TRIAL_STEPS)
            for name, (peer, stock) in forms.items()
        }
        times = best_times(jobs, rounds=6)  # The first round compiles.
        ranked = sorted(times, key=times.__getitem__)
        trials = [[name, f"{RUNS * TRIAL_STEPS / times[name] / 1e6:.3g}"] for name in ranked]
        # Its own loop does the same work at any rate, so it cannot gain from the lower one.
        lean = next(name for name in ranked if not forms[name][1])
        races = [(500, lean, "float32"), (500, lean, "float64"), (100, lean, "float32")]
        for rate, name, precision in (*races, (500, next(iter(forms)), "float32")):
            ways = {name: partial(forms[name][0].fly, rate, forms[name][1])}
            rows.append(race(vehicle, RUNS, rate, STEPS, ways, precision=precision))
    with crazyflow(python, {"vehicles": 1}) as peer:
        for rate, steps in ((500, SINGLE_STEPS), (100, SINGLE_STEPS), (500, STEPS)):
            ways = {name: partial(peer.fly, rate, stock) for name, stock in loops.items()}
            rows.append(race(vehicle, None, rate, steps, ways))
        rows.append(race(vehicle, None, rate, steps, ways, nudged=True))
    print_table(
        f"Millions of steps a second: polhode, and Crazyflow {version} in float32",
        (
            "Vehicles",
            "Control",
            "Ours in",
            "polhode",
            "Crazyflow",
            "Ratio",
            "Its fastest way",
            "Misses, mm",
        ),
        rows,
    )
    header = ("Way", "Millions of steps a second")
    print_table(f"Crazyflow's trials with {RUNS:,} vehicles at 500 Hz", header, trials)


def cost(title: str, job: Callable[[], object], base: Callable[[], object]) -> list[str]:
    times = best_times({"job": job, "base": base}, rounds=5)  # The first round may compile.
    rates = [RUNS * STEPS / time / 1e6 for time in times.values()]
    return [title, *(f"{rate:.3g}" for rate in rates), f"{rates[0] / rates[1]:.2f}"]


def body_drag(air_velocity: Any, coefficient: float) -> Table:
    return {"force_world": air_velocity * (-coefficient * air_velocity.norm())}


def own_model() -> list[str]:
    coefficient, plain = 0.01, scenario(CRAZYFLIE, 500)
    built_in = plain | {"vehicle": CRAZYFLIE | {"drag": coefficient}}
    own = plain | {"model": {"function": body_drag, "parameters": {"coefficient": coefficient}}}
    np.testing.assert_allclose(ours(own, 8), ours(built_in, 8), rtol=0, atol=1e-12)
    assert np.abs(ours(own, 8) - ours(plain, 8)).max() > 1e-6, "The drag has no effect."
    title = "Body drag as a `[model]` function, against `vehicle.drag`"
    return cost(title, partial(ours, own), partial(ours, built_in))


def in_float32() -> list[str]:
    double = scenario(CRAZYFLIE, 500)
    single = double | {"precision": "float32"}
    np.testing.assert_allclose(ours(single, 8), ours(double, 8), rtol=0, atol=1e-6)
    return cost("Float32, against float64", partial(ours, single), partial(ours, double))


def noise() -> list[str]:
    """Every IMU sample is logged, which takes about 0.6 GB."""
    quiet = scenario(CRAZYFLIE, 500)
    noisy = quiet | NOISE
    title = "A noisy IMU logged at 1 kHz and gusts, against neither"
    return cost(title, partial(ours, noisy), partial(ours, quiet))


def stepped() -> list[str]:
    """The commands are only copied, so that no controller in NumPy is timed."""
    flight = scenario(CRAZYFLIE, PHYSICS_RATE // STEPS_A_CALL)
    hover = np.tile([0.03 * 9.81, 0.0, 0.0, 0.0], (RUNS, 1))

    def job() -> np.ndarray:
        sim = ph.Simulation(flight, RUNS, workers=len(CORES))
        for _ in range(STEPS // STEPS_A_CALL):
            sim.step(hover.copy(), STEPS_A_CALL)
            state = sim.state
        return state

    np.testing.assert_allclose(job()[:, :3] - START, 0, atol=1e-9)
    title = f"`Simulation.step`, {STEPS_A_CALL} steps a call, against `simulate` at that rate"
    return cost(title, job, partial(ours, flight))


def main() -> None:
    here = sys.executable if importlib.util.find_spec("crazyflow") else None
    if python := os.environ.get("CRAZYFLOW_PYTHON", here):
        against_crazyflow(python)
    else:
        print(
            "\nCrazyflow is left out, since this Python cannot import it. Install it under Python "
            "3.12 or later, and set CRAZYFLOW_PYTHON to that interpreter."
        )
    print_table(
        f"What each part costs: millions of steps a second with {RUNS:,} Crazyflies",
        ("Job", "Its rate", "The other's", "Ratio"),
        [in_float32(), own_model(), noise(), stepped()],
    )


if __name__ == "__main__":
    main()
