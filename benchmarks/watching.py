"""What it costs to watch a fixed step's accuracy."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import polhode as ph
from benchmarks import flight, quadrotor
from benchmarks.measure import best_times, print_table
from polhode.integrators import INTEGRATORS


def spring(state: Any) -> dict[str, Any]:
    return {"force_world": -state.position, "torque_body": -state.attitude.vector}


def row(title: str, scenario: dict[str, Any], job: Callable[[dict[str, Any]], Any]) -> list[str]:
    def unwatched() -> Any:
        with mock.patch.object(INTEGRATORS[scenario.get("integrator", "rk4")], "MONITOR_EVERY", 0):
            return job(scenario)

    np.testing.assert_array_equal(job(scenario), unwatched())
    times = best_times({"with": partial(job, scenario), "without": unwatched}, rounds=25)
    cost = times["with"] / times["without"] - 1
    return [title, *(f"{1e3 * each:.1f}" for each in times.values()), f"{cost:+.1%}"]


def ensemble(scenario: dict[str, Any], runs: int | None = 1024) -> Any:
    return ph.simulate(scenario, runs, workers=1).position


def study(scenario: dict[str, Any]) -> Any:
    return ph.study(scenario, 2048, workers=1, chunk=2048)["px"]


def main() -> None:
    open_loop, closed = quadrotor.scenario(2000), flight.scenario(flight.CRAZYFLIE, 500, 2000)
    own = {"model": {"function": spring}}
    rows = [
        row("Open loop, 1,024 runs", open_loop, ensemble),
        row("The same by Euler's method", open_loop | {"integrator": "euler"}, ensemble),
        row("The same with a `[model]`", open_loop | own, ensemble),
        row(
            "Open loop, one run of 500 s", quadrotor.scenario(500_000), partial(ensemble, runs=None)
        ),
        row("Closed loop, 1,024 runs", closed, ensemble),
        row("Closed loop, a study of 2,048", closed, study),
    ]
    print_table("The cost of watching, in ms", ("Job", "With", "Without", "Cost"), rows)


if __name__ == "__main__":
    main()
