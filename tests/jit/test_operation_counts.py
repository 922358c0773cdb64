"""The loops whose speed the docs state may not grow unseen.

A count is of one step, with both sides of every `if` but the rare ones. If a change must raise one,
measure what that costs with `python -m benchmarks`. If it lowers one, write the new count here.
"""

import pytest

from benchmarks import flight, quadrotor
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:.*float32 cannot meet")

CLOSED = flight.scenario(flight.CRAZYFLIE, 500, 10)
LOOPS = {
    "open loop": (quadrotor.scenario(10), 453, 395),
    "closed loop": (CLOSED, 1744, 1401),
    "closed loop with an IMU and gusts": (CLOSED | flight.NOISE, 2786, 2240),
    "dopri5 on a round Earth": ("nasa-9", 8019, 7302),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_reference_loop_has_the_operations_that_it_had(name):
    given, *counts = LOOPS[name]
    jobs = (Job(load(given, None, each), Options.of(64, 0, 1)) for each in ("float64", "float32"))
    assert [job.stepper.operations for job in jobs] == counts
