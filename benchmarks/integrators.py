"""NASA's cases, error against time spent, and speed against SciPy and numpy-quaternion.

It writes docs/integrators.svg, and reads NASA's runs from POLHODE_DATA.
"""

import itertools
import os
import sys
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import quaternion
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import polhode as ph
from benchmarks.measure import best_times, print_table
from polhode.examples import examples

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import nasa  # noqa: E402
from motions import tumble  # noqa: E402
from support import Coning, angle_between  # noqa: E402

FOOT, SLUG, SPIN = 0.3048, 14.593902937206364, 7.292115e-5
GM, RADIUS, J2, SQUASH = 3.986004418e14, 6378137.0, 0.00108262982, 1 - 1 / 298.257223563
RUNS = 4096


def check_cases(data: Path) -> None:
    rows = []
    for case in range(1, 11):
        theirs = {n: run for n in (1, 4, 6) if (run := nasa.reference(data, case, n))}
        ours = nasa.as_nasa_gives_it(ph.simulate(f"nasa-{case}"))
        spread = np.max(
            [nasa.apart(*pair) for pair in itertools.combinations(theirs.values(), 2)], 0
        )
        errors = (*nasa.apart(ours, theirs[4]), *nasa.apart(ours, theirs[6]), *spread)
        rows.append([case, *(f"{each:.0e}" for each in errors)])
    header = [
        f"{what}, {unit}" for what in ("From 04", "From 06", "Spread") for unit in ("ft", "deg")
    ]
    print_table("NASA's cases: the greatest differences in 30 s", ["Case", *header], rows)


def error_against_time() -> None:
    moments, rate, duration, runs = (1, 2, 3), (1, 0.5, 0.7), 100, 256
    truth = tumble(moments, rate, [duration])[1][0]
    free = {
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": moments},
        "world": {"gravity": 0},
    }
    free |= {
        "initial": {"angular_velocity": rate},
        "duration": duration,
        "sample_rate": 1 / duration,
    }
    settings = {
        **{
            name: [{"step": 10.0**-n} for n in (2, 3, 4)]
            for name in ("euler", "semi_implicit_euler")
        },
        **{
            name: [{"step": 0.2 / 2**n} for n in range(8)] for name in ("rk4", "rkmk4", "splitting")
        },
        "dopri5": [{"step": duration, "rtol": 10.0**-n, "atol": 10.0**-n} for n in range(5, 15)],
    }
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, each in settings.items():
        points = []
        for keys in each:
            sim = ph.Simulation(free | keys | {"integrator": name}, runs, workers=1)

            def fly(sim: ph.Simulation = sim) -> None:
                sim.reset()
                sim.step(steps=round(duration / sim.step_size))

            seconds = best_times({name: fly}, rounds=3)[name]
            error = (truth.inv() * Rotation.from_quat(sim.attitude[0].as_xyzw())).magnitude()
            points.append((seconds / runs * 1e6, error))
        axes.loglog(*np.transpose(points), "o-", markersize=4, label=name)
    axes.set(xlabel="microseconds a run, on one core", ylabel="attitude error after 100 s (rad)")
    axes.grid(color="0.9")
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs/integrators.svg", metadata={"Date": None})


def cannonball(t: float, y: np.ndarray) -> np.ndarray:
    """Case 9 as one would write it for SciPy. It stays in the troposphere."""
    position, velocity, (w, x, y_, z), rate = y[:3], y[3:6], y[6:10], y[10:]
    r = position + np.array([0.0, 0.0, RADIUS])  # East, north and up at the equator.
    distance, north = np.sqrt(r @ r), r[1]
    oblate = 1 + 1.5 * J2 * (RADIUS / distance) ** 2 * (
        np.array([1, 3, 1]) - 5 * (north / distance) ** 2
    )
    turning = np.array([SPIN * r[0] - 2 * velocity[2], 0.0, SPIN * r[2] + 2 * velocity[0]]) * SPIN
    out = np.hypot(r[0], r[2])
    reduced, eccentric = np.arctan2(north, SQUASH * out), 1 - SQUASH**2
    latitude = np.arctan2(
        north + eccentric / SQUASH * RADIUS * np.sin(reduced) ** 3,
        out - eccentric * RADIUS * np.cos(reduced) ** 3,
    )
    sin = np.sin(latitude)
    altitude = out * np.cos(latitude) + north * sin - RADIUS * np.sqrt(1 - eccentric * sin**2)
    temperature, gas = (
        288.15 - 0.0065 * 6356766 * altitude / (6356766 + altitude),
        8314.32 / 28.9644,
    )
    density = 101325 * (temperature / 288.15) ** (9.80665 / gas / 0.0065) / (gas * temperature)
    drag = 0.05 * 0.1963495 * FOOT**2 / SLUG * density * np.sqrt(velocity @ velocity) * velocity
    p, q, s = rate - SPIN * np.array(
        [2 * (x * y_ + w * z), 1 - 2 * (x * x + z * z), 2 * (y_ * z - w * x)]
    )
    spin = np.array([[0, -p, -q, -s], [p, 0, s, -q], [q, -s, 0, p], [s, q, -p, 0]]) @ y[6:10] / 2
    acceleration = turning - GM / distance**3 * oblate * r - drag
    return np.concatenate([velocity, acceleration, spin, np.zeros(3)])  # A sphere's rate stays.


def case_nine() -> None:
    case = tomllib.loads(examples()["nasa-9"]) | {"events": [], "step": 0.1}
    start, times = ph.Simulation(case).state, np.arange(301) / 10
    exact = solve_ivp(cannonball, (0, 30), start, "DOP853", times, rtol=3e-14, atol=1e-13).y[:3].T

    def scipy(method: str, tolerance: float) -> np.ndarray:
        options = {"rtol": tolerance, "atol": tolerance}
        return solve_ivp(cannonball, (0, 30), start, method, times, **options).y[:3].T

    def ours(runs: int | None, workers: int | None = None) -> np.ndarray:
        return ph.simulate(case, runs, workers=workers).position

    error = np.abs(ours(None) - exact).max()
    jobs: dict[str, Any] = {}
    for method in ("RK45", "DOP853"):  # Each at the loosest tolerance that is as good as we are.
        tolerances = (10 ** (-n / 4) for n in range(32, 54))
        enough = next(
            t for t in tolerances if np.abs(scipy(method, t) - exact).max() <= error * 1.05
        )
        jobs[method] = partial(scipy, method, enough)
    sim = ph.Simulation(case)

    nudges = itertools.count(1)

    def nudged() -> None:
        """As an optimiser would call it."""
        ph.simulate(case, overrides={"vehicle.mass": SLUG * (1 + 1e-9 * next(nudges))})

    def again() -> None:
        sim.reset()
        sim.step(steps=300)

    ways = {
        "One run by `simulate`, called again with the same scenario": (partial(ours, None), 1),
        "One run by `simulate`, with another mass at each call": (nudged, 1),
        "One run by `Simulation.reset` and `step`, to its end alone": (again, 1),
        f"Each of {RUNS:,} runs, one worker": (partial(ours, RUNS, 1), RUNS),
        f"Each of {RUNS:,} runs, all cores": (partial(ours, RUNS), RUNS),
    }
    spent = best_times(jobs | {name: job for name, (job, _) in ways.items()}, calls=3)
    rows = [
        [
            name,
            f"{spent[name] / runs * 1e3:.3g}",
            *(f"{spent[m] * runs / spent[name]:.3g}" for m in jobs),
        ]
        for name, (_, runs) in ways.items()
    ]
    header = ["Job", "ms", *(f"Against {m}'s {spent[m] * 1e3:.3g} ms" for m in jobs)]
    print_table(f"NASA's case 9 by dopri5, to {error:.0e} m", header, rows)


def coning() -> None:
    times = np.arange(10_001) / 100
    rates, end = Coning.rate(times[:, None]), Coning.attitude(100.0)

    def ours(kind: str) -> np.ndarray:
        return ph.attitude.propagate(ph.SO3.identity(), times, rates, kind=kind)[-1].as_wxyz()

    def peer() -> np.ndarray:
        """It takes rates in world axes, which −ω is for the inverse attitude."""
        _, found = quaternion.integrate_angular_velocity((times, -rates), times[0], times[-1])
        return quaternion.as_float_array(found[-1].conjugate())

    jobs = {"numpy-quaternion": peer, "`propagate`": partial(ours, "samples")}
    jobs['`propagate`, `kind="held"`'] = partial(ours, "held")
    spent = best_times(jobs)
    rows = [
        [
            name,
            f"{spent[name] * 1e3:.3g}",
            f"{spent['numpy-quaternion'] / spent[name]:.3g}",
            f"{angle_between(job(), end):.1e}",
        ]
        for name, job in jobs.items()
    ]
    print_table("Coning at 100 Hz for 100 s", ("Method", "ms", "Ratio", "Error, rad"), rows)


if __name__ == "__main__":
    if folder := os.environ.get("POLHODE_DATA"):
        check_cases(Path(folder))
    case_nine()
    coning()
    error_against_time()
