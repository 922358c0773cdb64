import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from support import GRAVITY, MASS, ROTORS, flight

import polhode as ph
from polhode.physics.battery import induced_velocity

WEIGHT, DENSITY = MASS * GRAVITY, 1.225
CELL = {"capacity": "200 mAh", "voltage": 12, "efficiency": 0.75}
DISCS = {"rotor_diameter": 0.25, "figure_of_merit": 0.7}
IDEAL = WEIGHT**1.5 / np.sqrt(2 * DENSITY * 4 * np.pi * 0.125**2)

too_weak = pytest.mark.filterwarnings("ignore:.*even when full")


def hover(battery, **changes):
    given = {"vehicle__rotors": ROTORS, "control": {"type": "geometric"}, "step": 0.01}
    given |= {"initial": {"position": [0, 0, 0.001]}, "duration": 90, "sample_rate": 10}
    return flight(battery=CELL | battery, **given | changes)


def endurance(battery):
    run = ph.simulate(hover(battery | {"stop": True}))
    assert run.crashed
    assert run.metrics["charge_left"] == pytest.approx(0, abs=1e-9)
    return run.events["battery_empty"].time


def test_hover_endurance_is_that_of_momentum_theory():
    assert endurance(DISCS) == pytest.approx(720 * 12 / (IDEAL / 0.7 / 0.75), rel=1e-5)


def test_with_no_diameter_the_power_is_torque_times_speed():
    shafts = 4 * 2e-7 * (WEIGHT / 4 / 1e-5) ** 1.5
    assert endurance({"other_power": 5}) == pytest.approx(720 * 12 / (shafts / 0.75 + 5), rel=1e-9)


def test_a_curve_and_a_resistance_give_the_integral_of_charge_over_current():
    """The voltage with no load is on average 10 ms old."""
    power, volts, charges = IDEAL / 0.7 / 0.75, [10.5, 11.4, 12.6], [0, 0.2, 1]

    def seconds(charge):
        emf = np.interp(charge, charges, volts)
        return 720 / brentq(lambda current: current * (emf - 0.03 * current) - power, 0, 100)

    battery = DISCS | {"voltage": volts, "charges": charges, "resistance": "30 mohm", "charge": 0.9}
    assert endurance(battery) == pytest.approx(quad(seconds, 0, 0.9, points=[0.2])[0], rel=1e-4)


def test_the_induced_velocity_solves_glauerts_equation(rng):
    for edgewise, climb in rng.uniform(0, 1, (200, 2)) * rng.choice([0, 3, 30], (200, 2)):
        true = brentq(lambda v: v * np.hypot(edgewise, climb + v) - 25, 0, 6)  # noqa: B023
        assert induced_velocity(5.0, float(edgewise), float(climb)) == pytest.approx(true, rel=1e-4)


def test_sag_lowers_the_top_speed_in_step_with_the_voltage():
    full = {"control": {"rotor_speeds": 900}, "duration": 1}
    run = ph.simulate(hover({"resistance": 0.04, "capacity": "9 Ah"}, **full))
    speed, volts, current = (run.extras[name][-1] for name in ("rotor_1", "voltage", "current"))
    assert speed == pytest.approx(900 * volts / 12, rel=1e-6)
    assert volts == pytest.approx(12 - 0.04 * current)
    assert volts * current == pytest.approx(4 * 2e-7 * speed**3 / 0.75)
    assert speed < 800


@too_weak
def test_a_weak_battery_lets_the_vehicle_sink_upright_and_an_empty_one_drops_it():
    tilted = {"position": [0, 0, 50], "angular_velocity": [1, 0.5, 0]}
    run = ph.simulate(
        hover({"rated_voltage": 19.2, "capacity": "10 mAh"}, initial=tilted, duration=5)
    )
    empty = run.events["battery_empty"].time
    before, after = run.between(1.5, empty), run.between(empty + 0.1)
    assert before.extras["rotor_1"].max() <= 900 * 12 / 19.2
    assert before.velocity[-1, 2] < -0.1
    assert np.abs(before.attitude.as_wxyz()[:, 1:3]).max() < 0.01
    np.testing.assert_allclose(np.diff(after.velocity[:, 2]), -0.1 * GRAVITY)


def test_a_study_fails_the_runs_with_too_little_left_and_a_trim_ignores_the_charge():
    given = hover(
        {"capacity": {"min": "110 mAh", "max": "220 mAh"}},
        duration=30,
        limits={"charge_left": {"min": 0.2}},
    )
    found = ph.study(given, 50)
    used = 30 * 4 * 2e-7 * (WEIGHT / 4 / 1e-5) ** 1.5 / 0.75 / 12 / found["battery.capacity"]
    assert ((found["outcome"] == "exceeded") == (used > 0.8)).all()
    assert 5 < found.outcomes["exceeded"] < 45
    assert ph.linearize(given).A.shape == (12, 12)


@pytest.mark.parametrize(
    ("battery", "said"),
    [
        ({"cells": 3}, "in one way"),
        ({"voltage": [12.6, 10]}, "from empty to full"),
        ({"resistance": 25, "other_power": 5}, "milliohms"),
        ({"charge": 80}, "Write 0.8 for 80%"),
        ({"capacity": "50 Wh"}, "battery.capacity"),
    ],
)
def test_a_battery_that_makes_no_sense_is_refused(battery, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(hover(battery))


@too_weak
def test_a_controller_that_watches_for_a_failure_knows_the_top_speed_too():
    six = ROTORS | {"count": 6}
    weak = {"rated_voltage": 24, "resistance": 0.01}
    plain, watching = (
        ph.simulate(hover(weak, vehicle__rotors=six | more, duration=2))
        for more in ({}, {"failure": {"rotor": 1, "time": 100}})
    )
    assert plain.extras["saturated"][-1] == watching.extras["saturated"][-1] == 1
    np.testing.assert_allclose(watching.position, plain.position, atol=1e-9)


@too_weak
def test_the_rotors_never_take_more_than_the_battery_can_give():
    """That is E² / 4R, which falls below the other load as it drains."""
    battery = {"voltage": [6, 12], "resistance": 0.5, "other_power": 40, "capacity": "20 mAh"}
    run = ph.simulate(hover(battery, control={"rotor_speeds": 900}, duration=8))
    emf, rotors = 6 + 6 * run.extras["charge"], 4 * 2e-7 * run.extras["rotor_1"] ** 3 / 0.75
    assert (rotors <= np.maximum(emf**2 / 2 - 40, 0) + 1.5).all()
    assert rotors[0] > 10
    assert rotors[-1] == 0


@pytest.mark.parametrize(
    ("battery", "said"),
    [
        ({"resistance": 0.5}, "battery: even when full"),
        ({"capacity": 5000}, "taken as 5000 coulombs"),
        ({"rotor_diameter": 12}, "reach past the middle"),
    ],
)
def test_a_likely_slip_of_a_unit_is_warned_of(battery, said):
    with pytest.warns(ph.InputWarning, match=said):
        ph.Simulation(hover(battery))


def test_a_trim_gives_the_power_and_the_voltage_of_its_own_flight():
    battery = DISCS | {"voltage": [10, 12], "charge": 0.5}
    found = ph.trim(hover(battery)).outputs
    assert found["power"] == pytest.approx(IDEAL / 0.7 / 0.75, rel=1e-5)
    assert found["voltage"] == pytest.approx(11)


def test_a_trim_that_the_battery_cannot_hold_is_warned_of():
    """With no resistance, the top speed is 900 rad/s × 7 V / 12 V."""
    said = f"takes {np.sqrt(WEIGHT / 4e-5):.4g} rad/s of a rotor, and .* at only 525"
    with pytest.warns(ph.InputWarning, match=said):
        ph.trim(hover(DISCS | {"voltage": [6, 12], "charge": 1 / 6}))
