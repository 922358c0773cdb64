"""How near one core comes to its floating-point peak, without fused multiply-add."""

from functools import partial

import polhode as ph
from benchmarks import flight, quadrotor
from benchmarks.measure import best_times, print_table
from polhode.jit.backends.base import planned
from polhode.jit.stepping import Stepper
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

RUNS, STEPS, CHAINS, LINKS = 1024, 2000, 6, 32


def busy(gains: tuple[float, float], chains: tuple[float, ...], _: float) -> tuple[float, ...]:
    """Independent multiplications and additions, as many of each, that fit in registers twice."""
    for _ in range(LINKS):
        chains = tuple(x * gains[0] + gains[1] for x in chains)
    return chains


def operations(scenario: dict[str, object]) -> float:
    """In a step: its main line, and the next longest, which is the controller, at every other."""
    scan = Job(load(scenario), Options.of(RUNS, 0, 1)).stepper.back_end
    plan = planned("float64", scan.step, (), scan.parameters.structure, scan.like).step
    usual = (work for at, work in plan.work.items() if not any(plan.is_rare(*side) for side in at))
    physics, control, *_ = [*sorted(map(len, usual), reverse=True), 0]
    physics -= len(plan.once)
    return physics + control / 2


if __name__ == "__main__":
    scenarios = {
        "Open loop": quadrotor.scenario(STEPS),
        "Closed loop with rotors, at 500 Hz": flight.scenario(flight.CRAZYFLIE, 500, STEPS),
    }
    peak = Stepper(busy, (0.5, 1.0), tuple(map(float, range(CHAINS))), RUNS)
    jobs = {name: partial(ph.simulate, each, RUNS, workers=1) for name, each in scenarios.items()}
    seconds = best_times({"The peak": partial(peak.advance, STEPS, 1)} | jobs, rounds=15)
    counts = {"The peak": 2 * CHAINS * LINKS} | {k: operations(v) for k, v in scenarios.items()}
    rates = {name: counts[name] * RUNS * STEPS / seconds[name] / 1e9 for name in seconds}
    rows = [
        (name, f"{counts[name]:,.0f}", f"{rate:.1f}", f"{rate / rates['The peak']:.0%}")
        for name, rate in rates.items()
    ]
    print_table("One core", ("Loop", "Operations a step", "GFLOP/s", "Of the peak"), rows)
