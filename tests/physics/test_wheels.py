"""Reaction wheels, against the conservation of momentum and closed forms."""

import numpy as np
import pytest
from lane_code import faults
from support import TENSOR, cli, columns, same_bits, states, toml

import polhode as ph
from polhode.report.logs import log_page
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

PYRAMID = np.array([[1, 0, 1], [0, 1, 1], [-1, 0, 1], [0, -1, 1]]) / np.sqrt(2)
J = 4e-4


def satellite(wheels=None, **changes):
    usual = {"inertia": J, "max_torque": 0.01, "max_speed": 600}
    vehicle = {"type": "rigid_body", "mass": 9, "inertia": TENSOR, "wheels": usual | (wheels or {})}
    return {"duration": 10, "step": 0.01, "world": {"gravity": 0}, "vehicle": vehicle} | changes


def speeds(run, count=3):
    return columns(run, *(f"wheel_speed_{n + 1}" for n in range(count)))


def point(state, inertia, wheel_momentum):
    rate = state.angular_velocity
    feedback = inertia @ (state.attitude.vector * -0.5 - rate)
    return {"torque": feedback + rate.cross(inertia @ rate + wheel_momentum)}


@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "dopri5"])
def test_the_momentum_of_the_body_and_its_wheels_is_kept_while_it_is_pointed(integrator):
    wheels = {"axes": PYRAMID, "friction": 1e-6, "initial_speed": [100, -50, 0, 20]}
    flight = satellite(wheels, duration=80, integrator=integrator, sample_rate=2)
    flight |= {"initial": {"angular_velocity": [0.1, -0.2, 0.3]}}
    run = ph.simulate(flight | {"control": {"function": point, "rate": 10}})
    momentum = run.attitude.rotate(run.angular_velocity @ TENSOR + J * speeds(run, 4) @ PYRAMID)
    assert np.abs(momentum - momentum[0]).max() < 1e-8 * np.linalg.norm(momentum[0])
    assert np.abs(run.attitude[-1].log_map()).max() < 0.02  # Friction leaves this much.


def test_a_motors_torque_turns_the_rest_of_the_body_the_other_way():
    flight = satellite({"axes": [[0, 0, 2]]}, control={"inputs": {"wheel_torque_1": 0.002}})
    flight["vehicle"]["inertia"] = [0.04, 0.05, 0.07]
    run = ph.simulate(flight)
    rate = -0.002 * run.time / (0.07 - J)
    assert np.allclose(run.angular_velocity[:, 2], rate, 1e-12, 0)
    assert np.allclose(run.extras["wheel_speed_1"], 0.002 * run.time / J - rate, 1e-12, 0)


def test_friction_slows_a_wheel_against_the_body_exponentially():
    flight = satellite({"axes": [[0, 0, 1]], "friction": 1e-4, "initial_speed": 100}, duration=0.5)
    flight["vehicle"]["inertia"] = [0.04, 0.05, 0.07]
    run, decay = ph.simulate(flight, compiled=False), 1e-4 * (1 / J + 1 / (0.07 - J))
    assert np.allclose(run.extras["wheel_speed_1"], 100 * np.exp(-decay * run.time), 1e-10, 0)


def test_a_command_is_shared_with_the_least_norm_and_keeps_its_direction_when_it_is_too_much():
    sim, command = ph.Simulation(satellite({"axes": PYRAMID})), np.array([1e-3, -2e-3, 3e-3])
    least = -np.linalg.pinv(PYRAMID.T) @ command
    for scale, expected in ((1, least), (100, least * 0.01 / np.abs(least).max())):
        sim.step([0, *command * scale])
        given = [sim.extras[f"wheel_torque_{n}"] for n in (1, 2, 3, 4)]
        assert np.allclose(given, expected, 1e-12, 0)


def test_a_wheel_does_not_pass_its_top_speed():
    run = ph.simulate(satellite({"max_speed": 50}, control={"torque": [0, 0, -0.01]}))
    assert 49.99 < speeds(run)[:, 2].max() < 50.01


def test_they_run_in_the_lanes_to_the_bits_of_plain_python():
    flight = satellite({"inertia": {"min": J, "max": 2 * J}}, duration=0.1)
    flight |= {"initial": {"angular_velocity": [0.1, 0.2, 0]}, "control": {"function": point}}
    assert faults(Job(load(flight), Options.of(8, 0, 1)).stepper.text) == set()
    assert same_bits(*(states(ph.simulate(flight, 3, compiled=c)) for c in (True, False)))


def test_their_states_are_in_a_study_and_on_the_page(tmp_path):
    flight = satellite({"max_torque": {"min": 0.001, "max": 0.002}}, control={"torque": [1, 0, 0]})
    study = ph.study(flight, 16)
    assert same_bits(study["wheel_speed_1"], ph.simulate(flight, 16).extras["wheel_speed_1"][:, -1])
    assert np.allclose(study["wheel_speed_1"], -10 * study["vehicle.wheels.max_torque"] / J, 0.02)
    (file := tmp_path / "wheels.toml").write_text(toml(flight))
    assert cli("simulate", file, "--report", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("Reaction wheels", "Wheel speeds", "Motor torques"))
    assert "Free body" not in page


def test_a_satellite_that_follows_no_mission_is_not_scored_or_drawn_as_a_quadrotor():
    run = ph.simulate(satellite(control={"function": point}, duration=1))
    sections = {section.title: section for section in log_page("a", run).sections}
    assert "Tracking" not in sections
    assert list(sections["Replay"].plots[0].frames["parts"]) == ["body x", "body y", "body z"]


@pytest.mark.parametrize(
    ("wheels", "changes", "message"),
    [
        ({"axes": [[1, 0, 0], [0, 0, 0]]}, {}, r"wheels.axes\[1\]: it has no length"),
        ({"axes": [[1, 0, 0], [0, 1, 0], [1, 1, 0]]}, {}, "wheels.axes: .* in one plane"),
        ({"inertia": 0.1}, {}, "wheels.inertia: .* more inertia than the whole vehicle"),
        ({"max_speed": [1, 2]}, {}, "2 entries for 3 wheels"),
        ({}, {"control": {"thrust": 1}}, "takes no thrust"),
        ({}, {"control": {"type": "pid"}}, "takes no thrust"),
        ({}, {"integrator": "splitting"}, "do not suit reaction wheels"),
    ],
)
def test_what_cannot_work_is_refused(wheels, changes, message):
    with pytest.raises(ph.InputError, match=message):
        ph.simulate(satellite(wheels, **changes))
