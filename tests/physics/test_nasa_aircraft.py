"""NASA's check cases 11 to 17 and orbital case 6A, with the tolerances of the data's README."""

from contextlib import nullcontext

import numpy as np
import pytest

import polhode as ph
from benchmarks import aircraft


@pytest.mark.parametrize(("name", "count"), [("aero", 16), ("prop", 9)])
def test_the_f16s_own_check_cases_pass(data, name, count):
    cases = ph.read_daveml(data / "nesc_f16" / "models" / f"F16_{name}.dml").check()
    assert [case.passed for case in cases] == [True] * count


@pytest.mark.parametrize("case", aircraft.F16)
def test_the_f16_flies_as_simulation_04_did(data, case):
    said = {"12": "mach reaches 2.01", "13p1": "elevator"}
    with pytest.warns(ph.InputWarning, match=said[case]) if case in said else nullcontext():
        found = aircraft.against_nasa(data / "nesc_f16", case)[1]
    assert (found[-1] < [1, 40, 0.1]).all()
    assert (found.max(axis=0) < [2, 40, 1.5]).all()


def test_the_f16s_trim_is_the_readmes(data):
    point = ph.trim(aircraft.scenario(data, "11"))
    angles = np.degrees([point.outputs["pitch"], point.inputs["elevator"]])
    assert angles == pytest.approx([2.63894, -3.23276], abs=2e-5)
    assert point.inputs["throttle"] == pytest.approx(0.138738, abs=2e-6)
    rates = np.degrees([*point.state.angular_velocity]) * [1, -1, -1]
    assert rates == pytest.approx([0.0024967, -0.0039393, -0.0023445], abs=2e-7)


def test_the_rocket_meets_simulation_06_at_its_first_burnout(data):
    run, found = aircraft.against_nasa(data, "17")
    assert (found[373] < [127, 124, 0.05]).all()
    assert run.extras["mass"][[0, 1000, -1]] == pytest.approx([314_000, 134_000, 19_000])


@pytest.mark.parametrize("simulation", "BC")
def test_the_orbit_ends_within_a_decimetre(data, simulation):
    assert aircraft.orbit_against(data, simulation) < 0.1
