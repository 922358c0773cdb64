"""The truth is the scenario with the same change written into it by hand."""

import json
import pickle
import re

import numpy as np
import pytest
from support import ROTORS, TENSOR, cli, flight, same_bits, same_table, scenario, states

import polhode as ph
from polhode.cli.settings import overrides_of
from polhode.scenario.source import load

NORMAL = {"mean": 1.4, "std": 0.1}
ROUTE = [{"type": "hover", "duration": 0.3}, {"type": "line", "to": [0.1, 0, 2], "duration": 1}]


def push(Cd, offset, gain=1.0):
    return {"force_body": [gain * Cd + offset.x, 0.0, 0.0]}


def steered(**changes):
    vehicle = {"vehicle__rotors": ROTORS, "vehicle__drag": {"min": 0.1, "max": 0.2}}
    rest = {"step": 0.01, "control": {"type": "pid"}, "mission": ROUTE, "wind": {}, "duration": 1}
    return flight(**vehicle | rest | changes)


def own(**parameters):
    return {"function": push, "parameters": {"Cd": 0.5, "offset": [0, 0, 0]} | parameters}


@pytest.mark.parametrize(
    ("before", "overrides", "after"),
    [
        ({}, {"Vehicle.MASS": "1400 g"}, {"vehicle__mass": "1400 g"}),
        ({}, {"sample-rate": np.int64(5)}, {"sample_rate": 5}),
        ({}, {"integrator": "euler"}, {"integrator": "euler"}),
        ({}, {"vehicle.mass": {"MEAN": 1.4, "std": 0.1}}, {"vehicle__mass": NORMAL}),
        ({"vehicle__mass": NORMAL}, {"vehicle.mass": 2}, {"vehicle__mass": 2}),
        (
            {"vehicle__mass": NORMAL},
            {"vehicle.mass.std": 0},
            {"vehicle__mass": NORMAL | {"std": 0}},
        ),
        ({}, {"vehicle.drag": None}, {"vehicle__drag": None}),
        ({}, {"wind.velocity[1]": 3}, {"wind__velocity": [0, 3, 0]}),
        ({}, {"wind.velocity": np.arange(3)}, {"wind__velocity": [0, 1, 2]}),
        ({}, {"wind.velocity[0]": 9, "wind.velocity": (1, 2, 3)}, {"wind__velocity": [9, 2, 3]}),
        ({"imu__gyro_noise": 2}, {"imu.gyro_noise[2]": 1}, {"imu__gyro_noise": [2, 2, 1]}),
        ({"imu": True}, {"imu.gyro_noise": [1, 2, 3]}, {"imu__gyro_noise": [1, 2, 3]}),
        ({}, {f"imu.gyro_range[{i}]": i + 1 for i in range(3)}, {"imu__gyro_range": [1, 2, 3]}),
        ({}, {"imu.mounting.wxyz[3]": 1}, {"imu__mounting": {"wxyz": [1, 0, 0, 1]}}),
        ({}, {"vehicle.inertia": np.diag([1, 2, 2])}, {"vehicle__inertia": np.diag([1, 2, 2])}),
        (
            {"vehicle__inertia": np.eye(3)},
            {"vehicle.inertia[0][2]": 0.1},
            {"vehicle__inertia": [[1, 0, 0.1], [0, 1, 0], [0.1, 0, 1]]},
        ),
        (
            {"initial__position": {"mean": [1, 2, 3], "std": 1}},
            {"initial.position[1]": 7},
            {"initial__position": [{"mean": 1, "std": 1}, 7, {"mean": 3, "std": 1}]},
        ),
        (
            {},
            {"world.latitude_deg": 40, "world.Type": "wgs84"},
            {"world": {"type": "wgs84", "latitude_deg": 40}},
        ),
        ({}, {"control": {"Type": "pid"}}, {"control": {"type": "pid"}}),
        ({}, {"events[0]": {"type": "apogee"}}, {"events": [{"type": "apogee"}]}),
        (
            {"events": {"type": "apogee"}},
            {"events[0].stop": True},
            {"events": {"type": "apogee", "stop": True}},
        ),
        (
            {"mission": ROUTE},
            {"mission[1].to[2]": 5},
            {"mission": [ROUTE[0], ROUTE[1] | {"to": [0.1, 0, 5]}]},
        ),
        ({"model": own()}, {"model.parameters.cd": 2}, {"model": own(Cd=2)}),
        ({"model": own()}, {"model.parameters.gain": 2}, {"model": own(gain=2)}),
        (
            {"model": own()},
            {"model.parameters.offset": [1, 2, 3]},
            {"model": own(offset=[1, 2, 3])},
        ),
    ],
)
def test_an_override_is_the_same_as_an_edit(before, overrides, after):
    given = scenario(**before)
    kept = repr((given, overrides))
    assert load(given, overrides).given == load(scenario(**after)).given
    assert repr((given, overrides)) == kept


def test_a_preset_keeps_its_other_keys_and_is_not_changed():
    run = ph.simulate("figure-eight", overrides={"vehicle.inertia[2]": 2e-5, "duration": 0.1})
    assert run.scenario["vehicle"] == {"preset": "crazyflie2", "inertia": [1.43e-5, 1.43e-5, 2e-5]}
    vehicle = load("figure-eight", {"vehicle.rotors.arm": 0.05}).scenario.vehicle
    assert (vehicle.rotors.arm.given, vehicle.rotors.max_speed.given) == (0.05, 2500)
    assert vehicle.inertia[2].given == 2.86e-5


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("vehicle.mass", np.array([1.0, 1.2, 1.7])),
        ("vehicle.mass", ["1 kg", 1.5]),
        ("vehicle.rotors.arm", [0.15, 0.3]),
        ("vehicle.inertia[0][1]", [0.001, 0.004]),
        ("vehicle.inertia", np.multiply.outer([1, 2], TENSOR)),
        ("world.gravity", range(8, 10)),
        ("control.position.kp", [2, 9]),
        ("control.position.kd[0]", [1, 2, 3]),
        ("wind.velocity", [[1, 0, 0], [0, 2, 0], [0, 0, 3]]),
        ("initial.position[0]", [0.1, 0.2]),
        ("mission[1].duration", [0.8, 1.5]),
        ("model.parameters.cd", [0.1, 0.2, 0.3]),
    ],
)
def test_each_run_of_a_sweep_is_the_lone_run_with_its_value(key, values):
    given = steered(model=own(), sampling="sobol")
    sweep = ph.simulate(given, seed=3, overrides={key: values})
    assert sweep.runs == len(values)
    assert not same_bits(*states(sweep)[:2])
    for run, value in enumerate(values):
        lone = ph.simulate(given, seed=3, replay=run, overrides={key: value})
        assert same_bits(states(lone), states(sweep)[run])
    again = ph.simulate(given, seed=3, replay=1, overrides={key: values})
    assert same_bits(states(again), states(sweep)[1])


@pytest.mark.parametrize(
    ("key", "values", "columns"),
    [
        ("imu.gyro_noise", [[1], [2], [3]], {"": [1, 2, 3]}),
        ("imu.gyro_noise", [[1, 2, 3]], {"[0]": [1], "[1]": [2], "[2]": [3]}),
        ("vehicle.rotors.moment_coefficient", np.arange(1, 5), {"": [1, 2, 3, 4]}),
        ("vehicle.rotors.moment_coefficient", [1, 2, 3, 4], {}),
        ("initial.angular_velocity[0]", ["180 deg/s", 1], {"": [np.pi, 1]}),
        ("vehicle.mass", [1], {"": [1]}),
    ],
)
def test_the_shape_of_a_value_says_whether_it_is_a_sweep(key, values, columns):
    found = ph.Simulation(flight(vehicle__rotors=ROTORS), overrides={key: values}).parameters
    assert {k.removeprefix(key): v.tolist() for k, v in found.items()} == columns


def test_one_axis_of_a_gain_leaves_the_others_automatic():
    """At 100 Hz the level bandwidth is 20 / 4 rad/s, and the gain is its square."""
    given = steered(vehicle__rotors=None)
    one = ph.simulate(given, overrides={"control.position.kp[2]": 4})
    whole = ph.simulate(given, overrides={"control.position.kp": [25, 25, 4]})
    assert same_bits(states(one), states(whole))
    assert not same_bits(states(one), states(ph.simulate(given)))


def test_runs_last_as_long_as_the_longest_swept_mission():
    run = ph.simulate(steered(duration=None), overrides={"mission[1].duration": [2, 1, 1.5]})
    assert run.time[-1] == 2.3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"vehicle.mas": 1}, "override vehicle.mas: unknown key.\nDid you mean 'vehicle.mass'"),
        ({"vehicel.mass": 1}, "Did you mean 'vehicle.mass'"),
        ({"mass": 1}, "Did you mean 'vehicle.mass'"),
        ({"control.thrust": 1}, 'a key of type = "constant"'),
        ({"model.parameters.cdd": 1}, "no argument 'cdd'.\nDid you mean 'model.parameters.Cd'"),
        ({"seed": 1}, "seed=N"),
        ({"vehicle..mass": 1}, "this is no key"),
        ({3: 1}, "this is no key"),
        ([("step", 1)], "overrides is a dict"),
        ({"step": 1, "Step": 2}, "given twice"),
        ({"wind.velocity[3]": 1}, "override wind.velocity[3]: wind.velocity has 3 entries"),
        ({"wind.velocity[-1]": 1}, "Give an index from 0 to 2"),
        ({"wind.velocity.x": 1}, "Use an index"),
        ({"mission[2].duration": 1}, "mission has 2 entries"),
        ({"mission.duration": 1}, "as in mission[0].duration"),
        ({"vehicle.mass[0]": 1}, "Leave out the index"),
        ({"vehicle[0].mass": 1}, "Leave out the index"),
        ({"vehicle.rotors.thrust_coefficient[0]": 1}, "Set the whole list"),
        ({"imu.gyro_range[0]": 1}, "no value for the other entries"),
        ({"step": [0.01, 0.02]}, "override step: all runs share this"),
        ({"integrator": ["rk4", "euler"]}, "override integrator: all runs share this"),
        ({"control.knows_draws": [True, False]}, "all runs share this"),
        ({"vehicle.drag.max": [1, 2]}, "override vehicle.drag.max: all runs share this"),
        ({"vehicle.mass": [1, 2], "vehicle.drag": [1, 2, 3]}, "3 values, and vehicle.mass has 2"),
        ({"vehicle.mass": []}, "override vehicle.mass: it is empty"),
        ({"wind.velocity[0]": np.empty(0)}, "override wind.velocity[0]: it is empty"),
        ({"vehicle.mass": np.nan}, "override vehicle.mass: nan is not a finite"),
        ({"vehicle.mass": [1, np.nan]}, "override vehicle.mass: for run 1, nan is not a finite"),
        ({"vehicle.mass": np.ma.masked_less([1, 2], 2)}, "for run 0, nan"),
        ({"vehicle.mass": [1, -1]}, "for run 1, -1.0 is not positive"),
        ({"vehicle.mass": [1, "2 m"]}, "for run 1, 'm' is the wrong unit"),
        ({"initial.attitude": ph.SO3.identity()}, "override initial.attitude: this must be a"),
        ({"vehicle.mass": [1, True]}, "a sweep holds numbers"),
        ({"vehicle.mass": [NORMAL, NORMAL]}, "a sweep holds numbers"),
        ({"wind.velocity": [[1, 2, 3], [1, 2]]}, "in the same shape"),
        ({"wind.velocity": [1, 2]}, "override wind.velocity: there are 2 entries"),
        ({"control.position.kp": np.ones(3)}, "could be one list, or one for each of 3 runs"),
        ({"initial.attitude.euler": [0, 0, 1]}, "override initial.attitude.euler, initial.att"),
    ],
)
def test_a_bad_override_is_refused_with_its_place_and_a_remedy(overrides, message):
    with pytest.raises(ph.InputError, match=re.escape(message)):
        ph.simulate(steered(model=own()), overrides=overrides)


def test_a_new_type_says_what_to_do_with_the_old_types_keys():
    with pytest.raises(ph.InputError, match=r"(?s)override control\.type, .*set all of control"):
        ph.simulate("hover", overrides={"control.type": "pid"})


def test_runs_and_replay_must_fit_the_sweep():
    overrides = {"vehicle.mass": [1, 2]}
    assert ph.simulate(scenario(), 2, overrides=overrides).runs == 2
    with pytest.raises(ph.InputError, match="2 values, but runs is 4"):
        ph.simulate(scenario(), 4, overrides=overrides)
    with pytest.raises(ph.InputError, match="from 0 to 1"):
        ph.simulate(scenario(), replay=2, overrides=overrides)


def test_a_million_values_fly_and_are_stored_by_their_hash():
    speeds = np.linspace(0, 1, 10**6)
    brief = scenario(duration=0.001, sample_rate=None, vehicle__drag=0)
    run = ph.simulate(brief, overrides={"initial.velocity[0]": speeds}, replay=777_777)
    assert run.velocity[0, 0] == speeds[777_777]
    assert len(json.dumps(run.scenario)) < 1000
    speeds[500_000] = 0
    assert load(brief, {"initial.velocity[0]": speeds}).written != run.scenario


def test_resets_go_through_a_sweep_again_and_a_pickle_keeps_it():
    masses = np.array([1.0, 1.2, 1.7])
    sim = ph.Simulation(steered(), overrides={"vehicle.mass": masses})
    masses[:] = 9
    sim.reset([2], redraw=True)
    sim.step(steps=20)
    sim = pickle.loads(pickle.dumps(sim))
    sim.step(steps=80)
    assert sim.run_numbers.tolist() == [0, 1, 3]
    assert sim.parameters["vehicle.mass"].tolist() == [1, 1.2, 1]
    lone = ph.simulate(steered(), replay=3, overrides={"vehicle.mass": 1})
    assert same_bits(sim.state[2], states(lone)[-1])


def test_a_study_has_its_sweep_as_a_column_and_resumes_only_with_it(tmp_path):
    overrides = {"initial.velocity[2]": np.arange(10.0), "vehicle.drag": 0}
    fall = scenario(control=None)
    study = ph.study(fall, folder=tmp_path, overrides=overrides, chunk=4)
    assert study.parameters == ("initial.velocity[2]",)
    assert np.allclose(study["vz"], np.arange(10) - 9.81)
    about = json.loads((tmp_path / "_study.json").read_text())
    assert about["overrides"] == {"initial.velocity[2]": {"sweep": [*range(10)]}, "vehicle.drag": 0}
    next(tmp_path.glob("runs-*4-*")).unlink()
    with pytest.raises(ph.InputError, match=r"other overrides of vehicle\.drag"):
        ph.study(fall, folder=tmp_path, overrides=overrides | {"vehicle.drag": 1})
    resumed = ph.study(fall, folder=tmp_path, overrides=overrides)
    assert same_table(resumed, ph.study(fall, overrides=overrides))


def test_episodes_take_a_sweep_in_turn():
    import gymnasium

    import polhode.gym  # noqa: F401

    env = gymnasium.make("polhode/Hover-v0", overrides={"vehicle.mass": [0.03, 0.035]})
    seen = []
    for seed in (0, None, None):
        env.reset(seed=seed)
        seen += env.unwrapped.simulation.parameters["vehicle.mass"].tolist()
    assert seen == [0.03, 0.035, 0.03]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.4", 1.4),
        (" 1.4 kg", "1.4 kg"),
        ("rk4", "rk4"),
        ('"a, b=c"', "a, b=c"),
        ("false", False),
        ("none", None),
        ("my.py:push", "my.py:push"),
        ("[90deg, 0, '1 rad', 2 m/s^2 ]", ["90deg", 0, "1 rad", "2 m/s^2"]),
        ("{mean = 1.4kg, std=1e-2}", {"mean": "1.4kg", "std": 0.01}),
        ("{euler=[90°,0,0],sequence=ZYX}", {"euler": ["90°", 0, 0], "sequence": "ZYX"}),
    ],
)
def test_set_reads_toml_and_bare_text(text, value):
    assert overrides_of([f"key ={text}"]) == {"key": value}


@pytest.mark.parametrize("setting", ["step", "step=", "=1", "vehicle.mass=1,2", "a=[1", "b=1"])
def test_a_bad_setting_is_bad_input(setting):
    done = cli("simulate", "hover", "--set", "b=1", "--set", setting)
    assert done.exit_code == 2
    assert done.stderr.startswith(f"--set {setting}: ")


def test_the_command_sweeps_studies_and_replays(tmp_path):
    sets = "--set", "control.thrust=[0, 1.3 N]", "--set", "duration=1s", "--set", "vehicle.drag=0"
    assert cli("simulate", "hover", *sets, "-o", tmp_path / "a.parquet", "--check").exit_code == 0
    run = ph.read_trajectory(tmp_path / "a.parquet")
    assert np.allclose(run.velocity[:, -1, 2], [-9.81, -8.81])
    assert run.scenario["control"]["thrust"] == {"sweep": [0, "1.3 N"]}
    study = "simulate", "hover", *sets, "--summary", tmp_path / "study", "--json"
    assert json.loads(cli(*study).stdout)["runs"] == 2
    assert json.loads(cli(*study, "--replay", 1).stdout)["final"]["velocity"][2] == pytest.approx(
        -8.81
    )
