from types import SimpleNamespace

import control
import numpy as np
import pytest
from support import GRAVITY, MASS, ROTORS, flight

import polhode as ph
from polhode.analysis.crossings import Crossings

MOMENTS = [0.02, 0.025, 0.04]
LAGGING = ROTORS | {"time_constant": 0.03}
POSITION = {"kp": 6.0, "kd": 4.0, "ki": 2.0, "max_integral": 10}
ATTITUDE = {"kp": 2.0, "kd": 0.4, "ki": 0.0}


def hovering(rate=100, delay=0.0, **changes):
    pid = {"type": "pid", "rate": rate, "delay": delay, "position": POSITION, "attitude": ATTITUDE}
    return flight(
        **{"vehicle__inertia": MOMENTS, "vehicle__rotors": LAGGING, "control": pid} | changes
    )


def height_loop(dt, updates):
    """Force to height and climb through a lag, under PID, from python-control's own parts."""
    plant = control.ss(
        [[0, 1, 0], [0, 0, 1], [0, 0, -1 / 0.03]], [[0], [0], [1 / 0.03]], np.eye(2, 3), 0
    )
    pid = control.ss([[1.0]], [[dt, 0]], [[POSITION["ki"]]], [[POSITION["kp"], POSITION["kd"]]], dt)
    return pid * control.c2d(plant, dt) * control.ss(control.tf([1], [1] + [0] * updates, dt))


@pytest.mark.parametrize("updates", [0, 1])
def test_margins_are_python_controls(updates):
    found = ph.margins(hovering(rate=50, delay=updates / 50))
    ours, loop = found["thrust"], height_loop(0.02, updates)
    rates = np.geomspace(0.1, 157, 4000)
    assert ours.response(rates[::100]) == pytest.approx(
        loop(np.exp(0.02j * rates[::100])), rel=1e-7
    )
    gain, phase, _, at_gain, at_phase, _ = control.stability_margins(control.frd(loop, rates))
    assert (ours.gain_db, ours.phase_deg) == pytest.approx((20 * np.log10(gain), phase), rel=1e-5)
    assert (ours.phase_crossover, ours.gain_crossover) == pytest.approx(
        (at_gain, at_phase), rel=1e-5
    )
    assert ours.delay == pytest.approx(np.radians(phase) / at_phase, rel=1e-5)
    assert ours.disc == pytest.approx(control.disk_margins(loop, rates)[0], rel=1e-5)
    for pole in control.feedback(loop).poles():
        assert np.abs(found.poles - pole).min() < 1e-7


@pytest.mark.parametrize("name", ["torque_y", "rotor_2"])
def test_the_state_space_of_a_broken_loop_has_its_response(name):
    margin, rates = ph.margins(hovering(delay=0.0234))[name], np.array([0.5, 7.0, 200.0])
    assert margin.to_control()(np.exp(0.01j * rates)) == pytest.approx(
        margin.response(rates), rel=1e-6
    )


def grows(tree, overrides):
    """Whether a small upset is larger late than earlier on."""
    upset = {"initial.velocity": [1e-7] * 3, "initial.angular_velocity": [1e-7] * 3, "duration": 40}
    run = ph.simulate(tree, overrides=upset | overrides)
    sizes = np.abs(np.c_[run.velocity, run.angular_velocity]).max(axis=1)
    return sizes[-1000:].max() > max(sizes[1000:2000].max(), 1e-10)


def test_the_flown_loop_goes_unstable_at_the_gain_that_is_predicted():
    tree = hovering(delay=0.01)
    for db in ph.margins(tree)["torque_x"].gain_range_db:
        edge = 10 ** (db / 20)
        for share, is_unstable in ((0.98, False), (1.02, True)):
            factor = edge * share ** np.sign(db)
            gains = {f"control.attitude.{k}[0]": ATTITUDE[k] * factor for k in ("kp", "kd")}
            assert grows(tree, gains) == is_unstable


@pytest.mark.parametrize("rate", [100, 1000])
def test_the_flown_loop_goes_unstable_at_the_delay_that_is_predicted(rate):
    tree = hovering(rate, delay=0.004)
    edge = 0.004 + min(each.delay for name, each in ph.margins(tree).items() if "rotor" not in name)
    assert [grows(tree, {"control.delay": share * edge}) for share in (0.98, 1.02)] == [False, True]


def test_a_users_controller_with_a_state_and_a_set_point_of_its_own():
    def lead(state, dt, seen):
        error = 5.0 - state.position.z
        thrust = MASS * (GRAVITY + 40 * error - 36 * seen)
        return {"thrust": thrust, "seen": seen + 10 * dt * (error - seen)}

    found = ph.margins(flight(control={"function": lead, "rate": 100, "state": {"seen": 0}}))
    law = control.ss([[0.9]], [[0.1]], [[-36]], [[40]], 0.01)
    loop = control.frd(
        law * control.c2d(control.ss(control.tf(1, [1, 0, 0])), 0.01), np.geomspace(0.1, 300, 3000)
    )
    gain, phase, *_ = control.stability_margins(loop)
    assert [*found] == ["thrust"]
    assert (found["thrust"].gain_db, found["thrust"].phase_deg) == pytest.approx(
        (20 * np.log10(gain), phase), rel=1e-5
    )


def test_a_heavier_run_than_the_controller_knows_has_a_lower_loop_gain():
    tree = hovering(vehicle__mass={"min": 1.1, "max": 1.5}, vehicle__rotors=False)
    masses = ph.simulate(tree, 6).parameters["vehicle.mass"]
    nominal = ph.margins(tree)["thrust"].gain_range_db
    wanted = nominal + 20 * np.log10(masses / MASS)[:, None]
    assert ph.margins(tree, runs=6)["thrust"].gain_range_db == pytest.approx(wanted, rel=1e-8)


def test_an_unstable_loop_is_said_to_be_and_has_no_delay_to_spare():
    with pytest.warns(ph.InputWarning, match="the closed loop is unstable"):
        found = ph.margins(hovering(delay=0.1))
    assert not found.stable
    assert (found["torque_x"].delay, found["torque_x"].disc) == (0, 0)


def test_what_has_no_margins_is_refused():
    with pytest.raises(ph.InputError, match="no loop to break"):
        ph.margins("hover")
    with pytest.raises(ph.InputError, match="in a turn"):
        ph.margins(hovering(), ph.trim(hovering(), [3, 0, 0], 0.5))
    with pytest.raises(ph.InputError, match="no steady state"):
        ph.margins(
            flight(
                control={
                    "function": lambda state: {"thrust": 3.0, "torque": -state.angular_velocity}
                }
            )
        )


def test_a_coarse_first_order_flight_is_said_to_have_other_margins():
    with pytest.warns(ph.InputWarning, match="this method at this step"):
        ph.margins(hovering(integrator="semi_implicit_euler", step=0.01))


def test_a_delay_moves_a_crossover_with_a_negative_phase_margin_away_from_instability():
    """L = s² / (2 s² + 0.2 s + 2) has a size of one at two frequencies, on each side of 1 rad/s."""

    def responses(_, frequencies):
        s = 1j * frequencies[:, None]
        return -s * s / (3 * s * s + 0.2 * s + 2)

    poles = np.exp(0.01 * np.roots([3, 0.2, 2]))[None]
    found = Crossings(
        SimpleNamespace(runs=1, period=0.01, poles=poles, responses=responses)
    ).phase()
    low, high = np.sqrt(np.sort(np.roots([3, -7.96, 4])))
    lags = [np.arctan2(0.2 * w, 2 - 2 * w * w) for w in (low, high)]
    assert found["phase_deg"] == pytest.approx(-np.degrees(lags[0]))
    assert found["delay"] == pytest.approx((2 * np.pi - lags[1]) / high)
