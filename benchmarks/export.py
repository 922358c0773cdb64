"""Exported C: its size on a Cortex-M4F, its errors in float, and its speed on this machine."""

import ctypes
import importlib.util
import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import polhode as ph
from benchmarks import estimator, flight, generated_peers
from benchmarks.generated_peers import FORMULAS
from benchmarks.measure import best_times, print_table
from polhode.export.scenario import export_scenario

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import c_code
import exact

from tests.export import test_groups

CASES, REPEATS = 256, 200
FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC", "-lm"]
_LOOP = """
void loop(void (*f)(const double *, double *), const double *in, double *out, long width, long size)
{
    for (int again = 0; again < REPEATS; ++again)
        for (long at = 0; at < CASES; ++at) f(in + at * width, out + at * size);
}
"""
_HEXACOPTER = {"layout": "x", "count": 6, "arm": 0.3, "time_constant": 0.03, "max_speed": 900}
_HEXACOPTER |= {"thrust_coefficient": 1e-5, "moment_coefficient": 2e-7}
_HEXACOPTER |= {"failure": {"rotor": 1, "time": 1}}


def _scenarios() -> dict[str, tuple[Any, Any]]:
    """With their overrides."""
    hover = flight.scenario(flight.CRAZYFLIE, estimator.RATE)
    failing = {
        "type": "multirotor",
        "mass": 2,
        "inertia": [0.03, 0.03, 0.05],
        "rotors": _HEXACOPTER,
    }
    filters = {name: more for name, more in estimator.CASES.items() if more}
    return {
        "`figure-eight`: mission, geometric control and allocation": ("figure-eight", None),
        "The same with PID": ("figure-eight", {"control.type": "pid"}),
        "A hexacopter that loses a rotor": (hover | {"vehicle": failing}, None),
        **{f"With the filter; {k}": (hover | more, None) for k, more in filters.items()},
    }


def on_the_target(folder: Path) -> None:
    rows = []
    for at, (title, (scenario, overrides)) in enumerate(_scenarios().items()):
        export_scenario(scenario, folder, name := f"flight{at}", overrides=overrides)
        found = c_code.on_cortex_m4(folder, name)
        counts = (f"{round(x):,}" for x in (np.median(found.instructions), max(found.instructions)))
        rows.append(
            (title, *counts, f"{found.flash / 1e3:.1f}", f"{found.stack:,}", f"{found.state:,}")
        )
    header = [
        "Scenario",
        "Instructions a step",
        "At most",
        "Flash, kB",
        "Stack, bytes",
        "State, bytes",
    ]
    print_table("On a Cortex-M4F", header, rows)


def in_float(folder: Path) -> None:
    library, rows = test_groups.Library(folder, "float"), []
    for name in exact.RIGID:
        each = [test_groups.errors(library, name, seed=seed) for seed in range(8)]
        worst = {operation: max(x[operation] for x in each) for operation in each[0]}
        parts = ([x for k, x in worst.items() if ("jacobian" in k) == is_it] for is_it in (0, 1))
        rows.append(
            (name, *(f"{max(part):.1f}" for part in parts), f"`{max(worst, key=worst.get)}`")
        )
    print_table(
        "The worst error, in eps of float", ["Group", "Operations", "Jacobians", "Worst"], rows
    )


def _ours(folder: Path, *flags: str) -> list[str]:
    export = ["export", "--groups", "--precision", "double", "-o", folder]
    subprocess.run([sys.executable, "-m", "polhode", *export], check=True, capture_output=True)
    lines = ['#include "lie.c"']
    for name, (_, arguments) in FORMULAS.items():
        starts = itertools.accumulate((size for _, size in arguments), initial=0)
        each = zip(arguments, starts, strict=False)
        given = ", ".join(f"{'&' * (kind != 'number')}in[{at}]" for (kind, _), at in each)
        head = f"__attribute__((flatten)) void timed_{name}(const double *in, double *out)"
        lines.append(f"{head} {{ lie_{name}({given}, out); }}")
    (file := folder / "ours.c").write_text("\n".join(lines))
    return ["cc", *flags, "-fno-semantic-interposition", str(file)]


def _built(command: list[str], library: Path) -> ctypes.CDLL:
    subprocess.run([*command, *FLAGS, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def _inputs(name: str) -> np.ndarray:
    """Turns of any size up to a half."""
    chance, parts = np.random.default_rng(0), []
    for kind, size in FORMULAS[name][1]:
        parts.append(numbers := chance.uniform(-1.8, 1.8, (CASES, size)))
        if unit := {"planar": 2, "spatial": 4}.get(kind):
            numbers[:, :unit] /= np.linalg.norm(numbers[:, :unit], axis=1, keepdims=True)
        if kind == "number":
            numbers[:] = chance.uniform(0.1, 1.0, (CASES, 1))
    return np.hstack(parts)


def on_the_host(folder: Path) -> None:
    commands = {"Ours": _ours(folder), "With `POLHODE_FUSE`": _ours(folder, "-DPOLHODE_FUSE")}
    commands["CasADi"] = generated_peers.by_casadi(folder)
    commands["SymForce"] = generated_peers.by_symforce(folder)
    libraries = {k: _built(x, folder / f"{at}.so") for at, (k, x) in enumerate(commands.items())}
    (folder / "loop.c").write_text(_LOOP)
    sizes = f"-DCASES={CASES}", f"-DREPEATS={REPEATS}"
    loop, rows = _built(["cc", *sizes, str(folder / "loop.c")], folder / "loop.so").loop, []
    for name in FORMULAS:
        given, outputs = _inputs(name), {key: np.zeros((CASES, 81)) for key in libraries}
        lengths = ctypes.c_long(given.shape[1]), ctypes.c_long(81)
        jobs = {
            key: partial(
                loop, x[f"timed_{name}"], *map(c_code.pointer, (given, outputs[key])), *lengths
            )
            for key, x in libraries.items()
        }
        times = best_times(jobs, rounds=25)
        for found in outputs.values():
            np.testing.assert_allclose(found, outputs["Ours"], atol=1e-7)
        peer, ours = min(times["CasADi"], times["SymForce"]), [*times.values()][:2]
        cells = (f"{each / CASES / REPEATS * 1e9:.1f}" for each in times.values())
        rows.append((f"`{name}`", *cells, *(f"{peer / each:.2f}" for each in ours)))
    print_table("Nanoseconds a call", ["Function", *libraries, "Ratio", "Fused"], rows)


def in_the_loop(folder: Path) -> None:
    scenario = flight.scenario(flight.CRAZYFLIE, 250)
    flown = {"Built in": scenario}
    for precision in ("double", "float"):
        export_scenario(scenario, folder, name := f"in_{precision}", precision=precision)
        library = str(c_code.shared(folder, name, "-O2"))
        flown[f"Its C in {precision}, as a library"] = scenario | {"control": {"library": library}}
    ends = [ph.simulate(each, flight.RUNS).position for each in flown.values()]
    np.testing.assert_allclose(ends[1:], [ends[0]] * 2, atol=1e-5)
    times = best_times({k: partial(ph.simulate, x, flight.RUNS) for k, x in flown.items()})
    print_table(
        f"Closed-loop flights: {flight.RUNS:,} of them, at 1 kHz with control at 250 Hz",
        ["Controller", "Million steps a second"],
        ((k, f"{flight.RUNS * flight.STEPS / time / 1e6:.0f}") for k, time in times.items()),
    )


def main() -> None:
    parts = [on_the_target, in_float, in_the_loop]
    parts += [on_the_host] * all(map(importlib.util.find_spec, ("casadi", "symforce")))
    for part in (each for each in parts if each.__name__ in (sys.argv[1:] or [each.__name__])):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))


if __name__ == "__main__":
    main()
