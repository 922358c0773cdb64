"""A loop that left its lanes would still be right, so only its machine code can tell."""

import pytest
from lane_code import faults

from polhode.examples import examples
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options


def loop_of(name, runs):
    return Job(load(name), Options.of(runs, 0, 1)).stepper.text


@pytest.mark.parametrize("name", examples())
def test_every_example_runs_in_lanes_and_calls_nothing(name):
    assert faults(loop_of(name, runs=16)) == set()


def test_a_scalar_loop_would_be_noticed():
    assert faults(loop_of("hover", runs=1)) == {"scalar arithmetic", "too little packed"}


def test_a_call_to_libm_would_be_noticed():
    assert "calls" in faults(loop_of("hover", runs=16).replace("llvm.sqrt", "llvm.sin"))
