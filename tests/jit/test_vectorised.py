"""A loop that left its lanes would still be right, so only its machine code can tell."""

import pytest
from lane_code import faults

from polhode.examples import examples
from polhode.jit import machine
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:.*float32 cannot meet")


def loop_of(name, runs, precision=None):
    return Job(load(name, None, precision), Options.of(runs, 0, 1)).stepper.text


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", examples())
def test_every_example_runs_in_lanes_and_calls_nothing(name, precision):
    assert faults(loop_of(name, 16, precision)) == set()


def test_float32_has_twice_the_lanes_and_fuses():
    lanes, (double, single) = (
        machine.register_lanes(),
        (loop_of("figure-eight", 16, precision) for precision in ("float64", "float32")),
    )
    assert f"fmul <{lanes} x double>" in double
    assert "float>" not in double
    assert "@llvm.fma" not in double
    assert f"call <{2 * lanes} x float> @llvm.fma" in single


def test_a_scalar_loop_would_be_noticed():
    assert faults(loop_of("hover", runs=1)) == {"scalar arithmetic", "too little packed"}


def test_a_call_to_libm_would_be_noticed():
    assert "calls" in faults(loop_of("hover", runs=16).replace("llvm.sqrt", "llvm.sin"))
