import math
import pickle
import random

import numpy as np
import pytest
from lane_code import faults
from support import DRAG, ROTORS, cli, columns, flight, same_bits, scenario, states, toml

import polhode as ph
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options


def drag(air_velocity, Cd):
    return {"force_world": air_velocity * (-Cd * air_velocity.norm())}


def wheels(state, command, momentum, limit):
    torque = ph.math.clip(command.torque, -limit, limit)
    return {
        "torque_body": torque - state.angular_velocity.cross(momentum),
        "momentum_rate": -torque,
    }


def pointing(t, dt, state, inertia, updates, kp=4.0):
    error = state.attitude.vector * (1 if state.attitude.w >= 0 else -1)
    torque = inertia @ (error * -kp - 3 * state.angular_velocity) * (t > 0.01)
    return {"torque": torque, "updates": updates + (dt > 0)}


SATELLITE = scenario(
    world__gravity=0,
    vehicle__type="rigid_body",
    vehicle__drag=0,
    model={
        "function": wheels,
        "parameters": {"limit": {"min": "50 mN m", "max": "0.1 N m"}},
        "state": {"momentum": [0, 0, 0]},
    },
    control={"function": pointing, "rate": 50, "state": {"updates": 0}},
    duration=30,
    step=0.002,
)


def test_a_users_drag_is_the_built_in_one():
    model = {"function": drag, "parameters": {"Cd": DRAG}}
    own = ph.simulate(scenario(vehicle__drag=0, model=model))
    assert np.abs(states(own) - states(ph.simulate(scenario()))).max() < 1e-12


def test_wheels_take_up_a_satellites_angular_momentum():
    run, inertia = ph.simulate(SATELLITE, runs=6), np.array(SATELLITE["vehicle"]["inertia"])
    stored = columns(run, *(f"model_momentum_{axis}" for axis in "xyz"))
    whole = run.attitude.rotate(run.angular_velocity @ inertia + stored)
    assert np.abs(whole - whole[:, :1]).max() < 1e-9
    assert np.abs(run.attitude[:, -1].log_map()).max() < 1e-3
    fastest = np.abs(np.diff(stored, axis=1)).max(axis=(1, 2)) / 0.1
    assert np.allclose(fastest, run.parameters["model.parameters.limit"])
    assert (run.extras["control_updates"][:, -1] == 1501).all()


def test_own_code_runs_in_lanes_to_the_bits_of_plain_python():
    short = SATELLITE | {"duration": 0.1}
    assert faults(Job(load(short), Options.of(8, 0, 1)).stepper.text) == set()
    assert same_bits(states(ph.simulate(short, 5)), states(ph.simulate(short, 5, compiled=False)))
    sim = ph.Simulation(short, 5)
    sim = pickle.loads(pickle.dumps(sim))
    sim.step(steps=50)
    assert same_bits(sim.state, states(ph.simulate(short, 5))[:, -1])


def test_uncompiled_it_is_given_plain_floats_and_may_do_anything():
    seen = []

    def spy(t, state):
        seen.append((type(state), type(state.position.x)))
        return {"force_body": [0, 0, math.sin(t)]}

    ph.simulate(scenario(model={"function": spy}, duration=0.01), compiled=False)
    assert set(seen) == {(ph.State, float)}


def test_a_controller_can_drive_the_rotors_along_the_mission():
    def lift(state, wanted, mass, gravity):
        push = gravity + 9 * (wanted.position.z - state.position.z) - 6 * state.velocity.z
        return {"rotor_speeds": [(mass * push / 4e-5) ** 0.5] * 4}

    mission = [{"type": "line", "to": [0, 0, 3], "duration": 2}]
    run = ph.simulate(
        flight(vehicle__rotors=ROTORS, control={"function": lift}, mission=mission, duration=9)
    )
    assert np.allclose(run.position[-1], [0, 0, 3], atol=1e-6)


def test_a_changed_closure_is_compiled_afresh():
    def push():
        return {"force_world": ph.Vec3(size, 0, 0)}

    for size in (1.3, 2.6):
        assert ph.simulate(flight(model={"function": push})).velocity[-1, 0] == pytest.approx(
            size / 1.3
        )


def uses_math(state):
    return {"thrust": math.sin(state.position.x)}


def uses_numpy(state):
    return {"thrust": np.exp(state.position.x)}


def loops(t):
    while t > 1:
        t = t / 2
    return {"thrust": t}


def misspells(state):
    return {"thrust": state.postion.z}


def latching():
    high = set()

    def push(state):
        if state.position.z > 3:
            high.add(True)
        return {"force_body": [0, 0, 1 if high else 2]}

    return push


def raises_to_a_power(t):
    return {"thrust": t**1.5}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (uses_math, r"math.sin\(.*\n.*ph.math"),
        (uses_numpy, r"NumPy cannot be compiled.*\n.*np.exp"),
        (loops, r"loops must have a length.*\n *while t > 1"),
        (misspells, "no attribute 'postion'"),
        (raises_to_a_power, r"\*\* compiles only"),
    ],
)
def test_a_compile_failure_points_at_the_users_line(function, cause):
    place = (
        rf"test_user_code.py, line {function.__code__.co_firstlineno + 1}, in {function.__name__}"
    )
    with pytest.raises(ph.InputError, match=rf"(?s)control.function.*{place}.*{cause}"):
        ph.simulate(flight(control={"function": function}))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"function": lambda stat: {}}, "takes 'stat'.*Did you mean 'state'"),
        ({"function": lambda: None}, "returns None"),
        ({"function": lambda: {"torque": ph.Vec3(0, 0, 0)}}, "Did you mean 'torque_body'"),
        ({"function": lambda: {"force_body": 1}}, "Give a Vec3"),
        ({"function": lambda fuel: {}, "state": {"fuel": 1}}, "does not return 'fuel_rate'"),
        ({"function": lambda: {}, "parameters": {"k": 1}}, "parameters.k: .*no argument"),
        ({"function": lambda: {"force_body": [random.random(), 0, 0]}}, "different at each call"),
        ({"function": latching()}, "different at each call"),
        ({"function": lambda g: {}, "parameters": {"g": "2 g"}}, "two ways"),
        ({"function": "absent.py:f"}, "no file"),
        ({"function": "drag"}, "file.py:function"),
    ],
)
def test_a_function_that_does_not_fit_is_explained(model, cause):
    with pytest.raises(ph.InputError, match=f"(?s){cause}"):
        ph.simulate(flight(model=model))


def test_a_nan_command_names_its_run():
    def root(t, until):
        return {"thrust": ph.math.sqrt(until - t)}

    control = {"function": root, "parameters": {"until": {"min": 0.5, "max": 1.5}}}
    with pytest.warns(ph.DivergenceWarning, match=r"run \d at t = .*NaN command"):
        run = ph.simulate(
            flight(control=control, vehicle__rotors=ROTORS, ground={"height": -9}), runs=8
        )
    assert (
        list(run.diverged)
        == np.flatnonzero(run.parameters["control.parameters.until"] < 1).tolist()
    )


def test_a_file_beside_the_scenario_is_run_to_simulate_and_never_to_report(tmp_path):
    code = tmp_path / "own.py"
    code.write_text("print('loaded')\ndef push(k):\n    return {'force_world': [k, 0, 0]}\n")
    model = {"function": f"{code}:push", "parameters": {"k": 1}}
    (tmp_path / "a.toml").write_text(
        toml(scenario(model=model | {"function": "own.py:push"}, control=None))
    )
    assert "loaded" in cli("simulate", tmp_path / "a.toml").stdout
    ph.write(ph.simulate(scenario(model=model, control=None)), tmp_path / "a.parquet")
    done = cli("report", tmp_path / "a.parquet", "-o", tmp_path / "a.html")
    assert (done.exit_code, "loaded" in done.stdout) == (0, False)
    code.write_text("def push(k:\n")
    done = cli("simulate", tmp_path / "a.toml")
    assert (done.exit_code, "own.py, line 1" in done.stderr) == (2, True)
