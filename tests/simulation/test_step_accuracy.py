"""A run whose step was too long says so, and one whose step was short enough does not.

Warnings are errors in these tests, so a run that is simply flown has given none.
"""

import json
import math
import warnings

import numpy as np
import pytest
from support import cli, same_bits, states, toml

import polhode as ph

FIXED = ["rk4", "rkmk4", "euler", "semi_implicit_euler", "splitting"]


def body(inertia=(1, 2, 3), **changes):
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": list(inertia)}
    free = {"duration": 10, "step": 0.01, "sample_rate": 10, "world": {"gravity": 0}}
    return free | {"vehicle": vehicle} | changes


def spring(state, k):
    return {"force_world": state.position * -k}


def on_a_spring(radians_a_step, **changes):
    k = radians_a_step if isinstance(radians_a_step, dict) else (100 * radians_a_step) ** 2
    model = {"function": spring, "parameters": {"k": k}}
    return body(initial={"position": [0.01, 0, 0]}, model=model, **changes)


def said(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("integrator", FIXED)
def test_a_spring_that_blows_up_has_diverged_long_before_it_overflows(integrator):
    with pytest.warns(ph.DivergenceWarning, match="Shorten the step"):
        run = ph.simulate(on_a_spring(3.2, integrator=integrator, duration=1, sample_rate=100))
    assert run.diverged[0] < 0.3
    assert np.nanmax(np.abs(run.position)) < 1000


def test_eulers_slow_blow_up_is_divergence_too():
    with pytest.warns(ph.DivergenceWarning):
        assert ph.simulate(on_a_spring(0.3, integrator="euler")).diverged == {0: 10}


@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "euler"])
@pytest.mark.parametrize("turn", [0.003, 0.02, 0.1, 0.3, 0.5, 0.9, 1.7, 2.6])
def test_a_spring_warns_when_and_only_when_its_amplitude_is_wrong(turn, integrator):
    run, words = said(lambda: ph.simulate(on_a_spring(turn, integrator=integrator)))
    amplitude = math.hypot(run.position[-1, 0], run.velocity[-1, 0] / (100 * turn)) / 0.01
    assert ("step" in words) != (abs(amplitude - 1) < 0.02), amplitude


@pytest.mark.parametrize("integrator", FIXED)
@pytest.mark.parametrize("rate", [0.1, 3, 20, 90])
def test_a_free_tumble_that_loses_or_gains_energy_warns(rate, integrator):
    initial = {"angular_velocity": [0.6 * rate, 0.6 * rate, 0.5 * rate]}
    run, words = said(
        lambda: ph.simulate(body(duration=100, integrator=integrator, initial=initial))
    )
    with np.errstate(over="ignore"):
        energy = run.angular_velocity**2 @ [1, 2, 3]
    assert ("step" in words) != (abs(energy[-1] / energy[0] - 1) < 0.02)


def test_a_spin_whose_attitude_falls_behind_says_by_how_much():
    spinning = body(duration=100, initial={"angular_velocity": [0, 0, 70]})
    with pytest.warns(ph.InputWarning, match=r"attitude about 0.84 rad off.*rkmk4"):
        run = ph.simulate(spinning)
    assert run.attitude[-1].angle_to(ph.SO3.exp_map([0, 0, 7000])) == pytest.approx(0.84, abs=0.01)
    ph.simulate(spinning | {"integrator": "rkmk4"})


@pytest.mark.parametrize("integrator", ["rk4", "semi_implicit_euler"])
@pytest.mark.parametrize("turn", [0.1, 3, 10])
def test_a_bounce_that_is_over_within_a_step_warns(turn, integrator):
    def floor(state):
        return {"force_world": [0, 0, (100 * turn) ** 2 * max(0, -state.position.z)]}

    drop = body(world={}, initial={"position": [0, 0, 1]}, model={"function": floor})
    run, words = said(lambda: ph.simulate(drop | {"integrator": integrator, "duration": 2}))
    assert ("step" in words) != (run.position[:, 2].max() < 1.02)


def test_a_stiff_state_of_the_users_diverges():
    model = {"function": lambda x: {"x_rate": (1 - x) / 0.003}, "state": {"x": 0}}
    with pytest.warns(ph.DivergenceWarning):
        assert ph.simulate(body(model=model, duration=1)).diverged[0] < 0.5


def test_jumps_in_a_force_are_no_fault():
    def forces(t, state):
        chute = ph.math.where(state.position.z < 50, 0.4, 0.001) * state.velocity.norm()
        friction = ph.Vec3(-ph.math.copysign(2.0, state.velocity.x), 0, 0)
        thrust = ph.Vec3(0, 0, ph.math.where(t < 1.003, 40.0, 0.0))
        return {"force_world": thrust + friction - state.velocity * chute}

    initial = {"position": [0, 0, {"min": 100, "max": 300}], "velocity": [3, 0, 0]}
    run = ph.simulate(body(world={}, duration=30, initial=initial, model={"function": forces}), 500)
    assert run.velocity[:, -1, 2] == pytest.approx(-math.sqrt(9.81 / 0.4), rel=1e-3)


def test_a_study_fails_the_runs_that_blow_up_and_marks_those_that_drift():
    scenario = on_a_spring({"min": 1, "max": 1.6e5})
    study, words = said(lambda: ph.study(scenario, 256, chunk=64))
    turn = 0.01 * np.sqrt(study["model.parameters.k"])
    gain = np.abs(1 - turn**2 / 2 + turn**4 / 24 + 1j * (turn - turn**3 / 6))
    gain = np.minimum(gain, 2) ** 1000
    assert words.count("Shorten the step") == 1
    assert (study["outcome"][gain > 1e4] == "diverged").all()
    assert (study["outcome"][gain < 1e2] == "completed").all()
    stable = gain < 1
    assert study["inaccurate"][stable].tolist() == (gain[stable] < 0.98).tolist()


def test_a_study_warns_of_a_long_step_at_the_start():
    with pytest.warns(ph.InputWarning, match="at the start.*turns 2.1"):
        study = ph.study(body((1, 1, 1), initial={"angular_velocity": [150, 150, 10]}), 8)
    assert study["inaccurate"].all()


@pytest.mark.parametrize("steps", [1, 7, 1000])
def test_a_stepped_simulation_is_watched_too(steps):
    def stepped(turn):
        sim = ph.Simulation(on_a_spring(turn))
        for _ in range(1000 // steps):
            sim.step(steps=steps)
        return sim

    sim = stepped(0.1)
    whole = ph.simulate(on_a_spring(0.1, duration=sim.time))
    assert same_bits(sim.state, states(whole)[-1])
    with pytest.warns(ph.InputWarning, match="Shorten the step"):
        stepped(0.9)
    assert 0 in said(lambda: stepped(2.9))[0].diverged


@pytest.mark.filterwarnings("ignore::polhode.DivergenceWarning")
def test_the_command_fails_on_a_blow_up_and_gives_no_error_bound_for_it(tmp_path):
    (tmp_path / "spring.py").write_text(
        "def f(state):\n    return {'force_world': state.position * -1e6}"
    )
    scenario = on_a_spring(1, duration=0.2) | {"model": {"function": "spring.py:f"}}
    (file := tmp_path / "a.toml").write_text(toml(scenario))
    done = cli("simulate", file, "--check", "--json")
    error = json.loads(done.stdout)["estimated_error"]
    assert (done.exit_code, error["position"], error["diverged_in_both"]) == (1, None, 1)


@pytest.mark.parametrize("rtol", [1e-9, 1e-5])
@pytest.mark.parametrize(
    ("force", "impulse"),
    [
        (lambda t: 10.0 if 20 < t < 30 else 0.0, 100),
        (lambda t: ph.math.where(abs(t - 71.3) < 0.02, 100.0, 0.0), 4),
        (lambda t: ph.math.exp(-((t - 60) ** 2) * 4), math.sqrt(math.pi) / 2),
    ],
    ids=["burn", "kick", "smooth"],
)
def test_dopri5_passes_over_no_pulse_that_lasts_a_tick(force, impulse, rtol):
    model = {"function": lambda t: {"force_world": [force(t), 0, 0]}}
    run = ph.simulate(body(model=model, duration=100, integrator="dopri5", rtol=rtol))
    assert run.velocity[-1, 0] == pytest.approx(impulse, rel=1000 * rtol)


def test_dopri5_passes_over_no_layer_of_wind():
    scenario = body(duration=100, initial={"velocity": [0, 0, {"min": 90, "max": 110}]})
    scenario["vehicle"]["drag"] = 1e-4
    scenario["wind"] = {
        "altitudes": [3000, 3001, 3050, 3051],
        "velocities": [[0, 0, 0], [50, 0, 0], [50, 0, 0], [0, 0, 0]],
    }
    drift = ph.simulate(scenario | {"step": 0.001}, 8).position[:, -1, 0]
    run = ph.simulate(scenario | {"integrator": "dopri5"}, 8)
    assert drift.min() > 10
    assert run.position[:, -1, 0] == pytest.approx(drift, rel=1e-4)


def test_dopri5_keeps_its_long_steps_where_a_users_force_is_smooth():
    calls = []

    def counted(state):
        calls.append(1)
        return spring(state, 0.01)

    scenario = on_a_spring(1, integrator="dopri5", duration=5) | {"model": {"function": counted}}
    run = ph.simulate(scenario, compiled=False)
    assert run.position[-1, 0] == pytest.approx(0.01 * math.cos(0.5), abs=1e-8)
    assert len(calls) < 700  # One for each of 500 ticks, where steps of a tick would take 3,500.


@pytest.mark.parametrize("onset", [0, 3])
def test_single_steps_meet_a_blow_up_at_once_whenever_it_begins(onset):
    def stiffens(t, state):
        return spring(state, ph.math.where(t < onset, 1.0, 1e6))

    scenario = on_a_spring(1, duration=onset + 0.1) | {"model": {"function": stiffens}}
    sim = ph.Simulation(scenario)
    _, words = said(lambda: [sim.step() for _ in range(100 * onset + 10)])
    assert "diverged" in words
    assert sim.diverged == said(lambda: ph.simulate(scenario))[0].diverged


def test_single_steps_meet_a_stiff_bounce_and_give_the_bits_of_a_whole_run():
    def gear(state):
        return {"force_world": [0, 0, -1e6 * min(state.position.z, 0)]}

    drop = body(world={}, initial={"position": [0, 0, 5]}, model={"function": gear}, duration=1.5)
    sim = ph.Simulation(drop)
    assert "faster than a step" in said(lambda: [sim.step() for _ in range(150)])[1]
    assert same_bits(sim.state, states(said(lambda: ph.simulate(drop))[0])[-1])


def test_a_torque_between_two_checks_is_not_taken_for_drift():
    spinning = body(initial={"angular_velocity": [20, 0, 0]})
    spinning["vehicle"]["type"] = "quadrotor"
    sim = ph.Simulation(spinning)
    for step in range(600):
        sim.step([0, -4, 0, 0] if 70 < step < 100 else None)
    assert sim.angular_velocity[0] == pytest.approx(20 - 4 * 0.29)


@pytest.mark.parametrize(
    ("integrator", "step"), [("euler", 1), ("rk4", 300), ("rk4", 30), ("semi_implicit_euler", 0.5)]
)
def test_an_orbit_that_grows_or_shrinks_warns(integrator, step):
    world = {"type": "round", "rotating": False, "radius": 6.4e6, "gm": 4e14, "altitude": 5e5}
    orbit = body(world=world, initial={"velocity": [math.sqrt(4e14 / 6.9e6), 0, 0]})
    orbit |= {"duration": 6e4, "step": step, "sample_rate": 1 / 6e4, "integrator": integrator}
    run, words = said(lambda: ph.simulate(orbit))
    assert ("orbit's size" in words) != (abs(run.geodetic[-1, 2] - 5e5) < 7e3)


def test_an_actuator_that_follows_a_jump_is_no_fault():
    def lags(t, x):
        return {"x_rate": (ph.math.where(t > 0.503, 1.0, 0.0) - x) / 0.05}

    run = ph.simulate(body(model={"function": lags, "state": {"x": 0}}, duration=2))
    assert run.extras["model_x"][-1] == pytest.approx(1)


def test_single_steps_take_no_fright_at_an_ignition_from_rest():
    model = {"function": lambda t: {"force_world": [ph.math.where(t > 0.633, 50.0, 0.0), 0, 0]}}
    sim = ph.Simulation(body(model=model))
    for _ in range(200):
        sim.step()
    assert sim.velocity[0] == pytest.approx(50 * (2 - 0.633), rel=0.01)


def test_the_runs_that_drift_are_found_wherever_they_are_in_a_large_ensemble():
    scenario = body(initial={"angular_velocity": [0, 0, {"mean": 0, "std": 20}]}, sample_rate=0.1)
    run, words = said(lambda: ph.simulate(scenario, 10_000, workers=2))
    rate = run.parameters["initial.angular_velocity[2]"]
    wrong = run.attitude[:, -1].angle_to(ph.SO3.exp_map(np.outer(10 * rate, [0, 0, 1]))) > 0.1
    assert f"in run {wrong.argmax()} " in words
    assert f"too long for {wrong.sum()} of 10,000 runs" in words
