"""Flights in float32, against closed forms and against float64."""

import json
import pickle

import numpy as np
import pyarrow.parquet
import pytest
from support import ROTORS, cli, flight, same_bits, scenario, states

import polhode as ph
from polhode.examples import examples
from polhode.gym import FlightEnv
from polhode.gym.scenarios import REGISTERED
from polhode.integrators import INTEGRATORS

FREE = {"vehicle": {"type": "rigid_body", "mass": 2, "inertia": [1, 1, 1]}, "precision": "float32"}
HOUR = {"duration": 3600, "step": 0.001, "sample_rate": 1 / 600}
NOISY = flight(
    vehicle__rotors=ROTORS | {"time_constant": 0.02},
    vehicle__drag={"min": 0.01, "max": 0.02},
    control={"type": "pid", "rate": 250},
    wind={"gusts": {"intensity": 1, "length": 9, "speed": 5}},
    imu={"rate": 200, "gyro_noise": 1e-3, "accel_walk": 1e-3},
    duration=1,
    step=0.001,
    sample_rate=10,
)


def both(given, *arguments, **options):
    return [ph.simulate(given, *arguments, precision=p, **options) for p in ("float64", "float32")]


@pytest.mark.filterwarnings("ignore:.*float32 cannot meet")
@pytest.mark.parametrize("name", examples())
def test_every_example_is_near_float64_and_is_not_float64(name):
    double, single = both(name, 3)
    assert not single.diverged
    assert single.crashed == double.crashed
    assert not same_bits(states(single), states(double))
    size = np.abs(double.position).max()
    assert np.abs(single.position - double.position).max() < 2e-6 * size
    assert single.attitude.angle_to(double.attitude).max() < 5e-5
    for key, event in double.events.items():
        np.testing.assert_allclose(single.events[key].time, event.time, rtol=0, atol=1e-5)


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_slow_drift_far_away_and_a_slow_turn_are_not_lost(integrator):
    """Each increment is under a thousandth of what float32 can tell from its sum."""
    start = {"position": [1e5, 0, 0], "velocity": [1e-3, 0, 300], "angular_velocity": [0, 0, 1e-8]}
    start |= {"attitude": {"wxyz": [0.6, 0, 0, 0.8]}}
    given = FREE | {"initial": start, "world": {"gravity": 1e-5}, "integrator": integrator}
    run = ph.simulate(given | {"duration": 100, "step": 0.001, "sample_rate": 0.01})
    assert run.position[-1, 0] - 1e5 == pytest.approx(0.1, rel=1e-4)
    assert run.velocity[-1, 2] - 300 == pytest.approx(-1e-3, rel=1e-4)
    w, _, _, z = run.attitude[-1].as_wxyz()
    assert 2 * (np.arctan2(z, w) - np.arctan2(0.8, 0.6)) == pytest.approx(1e-6, rel=1e-2)


@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "dopri5"])
def test_events_and_rows_between_steps_keep_the_sums(integrator):
    def chute(opened):
        return {"force_world": [0, 0, 3.0 * opened]}

    given = FREE | {"initial": {"position": [1e5, 0, 0], "velocity": [1e-3, 0, 20]}}
    events = [{"type": "apogee"}, {"name": "opened", "function": lambda t: t - 3.0005}]
    given |= {"events": [*events, {"type": "impact", "height": -9}], "model": {"function": chute}}
    run = ph.simulate(
        given | {"duration": 9, "step": 0.001, "sample_rate": 7, "integrator": integrator}
    )
    np.testing.assert_allclose(run.position[:, 0], 1e5 + 1e-3 * run.time, rtol=0, atol=1e-7)
    for event in run.events.values():
        assert event.position[0] == pytest.approx(1e5 + 1e-3 * event.time, rel=0, abs=1e-7)


@pytest.mark.filterwarnings("ignore:.*float32 cannot meet")
@pytest.mark.parametrize("name", ["flip", "dispersion", "tumbling-brick", "mission"])
def test_single_steps_give_the_bits_of_simulate(name):
    sim = ph.Simulation(name, 3, precision="float32")
    for _ in range(300):
        sim.step()
    run = ph.simulate(name, 3, precision="float32", overrides={"duration": sim.time})
    assert same_bits(sim.state, states(run)[:, -1])


@pytest.mark.parametrize("integrator", ["rk4", "rkmk4", "semi_implicit_euler", "splitting"])
def test_a_spin_of_an_hour_keeps_its_unit_length(integrator):
    spin = {"initial": {"angular_velocity": [0.6, 0, 0.8]}, "world": {"gravity": 0}}
    run = ph.simulate(FREE | HOUR | spin | {"integrator": integrator, "step": 0.01})
    assert np.abs(np.linalg.norm(run.attitude.as_wxyz(), axis=-1) - 1).max() < 5e-7
    wanted = ph.SO3.exp_map(np.outer(run.time, [0.6, 0, 0.8]))
    assert run.attitude.angle_to(wanted).max() < 3600 * 3e-7


def shake(t, opened):
    return {"force_world": [ph.math.sin(50.0 * t) * opened, 0, 0]}


def test_an_hour_at_a_kilohertz_keeps_its_clock_its_events_and_its_noise():
    given = FREE | HOUR | {"world": {"gravity": 0}, "model": {"function": shake}}
    given |= {"events": [{"name": "opened", "function": lambda t: t - 3599.00037}]}
    given |= {"imu": {"rate": 1 / 0.007, "gyro_noise": 1e-3, "gyro_walk": 1e-4}}
    double, single = both(given | {"metrics": {"middle": {"mean": "t"}}})
    assert single.events["opened"].time == pytest.approx(3599.00037, abs=1e-10)
    wanted = (np.cos(50 * 3599.00037) - np.cos(50 * 3600)) / (50 * 2)
    assert single.velocity[-1, 0] == pytest.approx(wanted, abs=1e-8)
    assert single.metrics["middle"] == pytest.approx(1800, rel=2e-7)
    assert same_bits(single.imu.time, double.imu.time)
    assert np.abs(single.imu.gyro - double.imu.gyro).max() < 1e-3 * double.imu.gyro.std()


def test_a_round_earth_keeps_centimetres_of_altitude():
    """Float32 itself holds the Earth's radius only to half a metre."""
    drop = {"initial": {"position": [0, 0, 0.5]}, "events": [{"type": "impact"}], "step": 0.001}
    earth = {"world": {"type": "wgs84", "latitude_deg": 45, "longitude_deg": 7}, "duration": 1}
    double, single = both(FREE | drop | earth)
    assert single.events["impact"].time == pytest.approx(np.sqrt(1 / 9.8062), rel=1e-5)
    assert np.abs(single.geodetic - double.geodetic).max() < 1e-6


def test_an_event_on_high_ground_is_not_taken_to_be_below_it():
    given = FREE | {"ground": {"height": 3000.1}, "duration": 2, "step": 0.01}
    given |= {"initial": {"position": [0, 0, {"min": 3001, "max": 3009}]}}
    run = ph.simulate(given | {"events": [{"type": "impact", "height": 3000.1}]}, 200)
    fall = run.parameters["initial.position[2]"] - 3000.1
    np.testing.assert_allclose(run.events["impact"].time, np.sqrt(2 * fall / 9.81), atol=2e-7)


@pytest.mark.parametrize("integrator", ["rk4", "dopri5"])
@pytest.mark.parametrize("height", [100.1, 500.3, 3000.1])
def test_a_flight_from_high_ground_takes_off_and_lands(integrator, height):
    given = flight(vehicle__rotors=ROTORS, control={"type": "pid", "rate": 100}, step=0.01)
    climb = {"type": "line", "to": [0, 0, height + 5], "duration": 4}
    given |= {"ground": {"height": height}, "initial": {"position": [0, 0, height]}}
    given |= {"mission": [climb, {"type": "land", "duration": 5}], "duration": 12}
    double, single = both(given | {"integrator": integrator})
    assert single.position[:, 2].max() == pytest.approx(height + 5, abs=0.1)
    assert single.position[-1, 2] == height
    assert np.abs(single.position - double.position).max() < 2e-3


@pytest.mark.parametrize("integrator", ["rk4", "dopri5", "splitting"])
def test_a_shot_from_a_pad_on_the_earth_meets_its_events(integrator):
    def motor(t):
        return {"force_world": [9, 0, 60 * ph.math.exp(-t)]}

    events = [{"type": "impact"}, {"name": "far", "function": lambda state: state.position.x - 9}]
    given = FREE | {"world": {"type": "wgs84", "latitude_deg": 45, "longitude_deg": 7}}
    given |= {"model": {"function": motor}, "events": events, "integrator": integrator}
    double, single = both(given | {"duration": 20, "step": 0.01})
    for name in ("impact", "far"):
        assert single.events[name].time == pytest.approx(double.events[name].time, abs=1e-5)


def test_a_controllers_timer_ticks_as_in_float64():
    def timer(t, last, ticks):
        is_due = t - last >= 0.1 - 1e-6
        return {"thrust": 0, "last": t if is_due else last, "ticks": ticks + is_due}

    control = {"function": timer, "state": {"last": 0, "ticks": 0}}
    run = ph.simulate(flight(control=control, precision="float32", **HOUR | {"step": 0.01}))
    assert run.extras["control_ticks"][-1] == 36000


def test_a_hexarotor_recovers_from_a_failure_as_in_float64():
    rotors = ROTORS | {"count": 6, "time_constant": 0.02}
    rotors |= {"failure": {"rotor": 2, "time": 1}}
    given = flight(vehicle__rotors=rotors, control={"type": "geometric", "rate": 500})
    double, single = both(given | {"duration": 6, "step": 0.001})
    assert np.abs(double.position - double.position[0]).max() > 1e-3
    assert np.abs(single.position - double.position).max() < 1e-4


def test_the_bits_depend_on_neither_lanes_nor_workers_nor_the_driver():
    run = ph.simulate(NOISY, 70, precision="float32", workers=2)
    alone = ph.simulate(NOISY, replay=69, precision="float32")
    assert same_bits(states(alone), states(run)[69])
    assert same_bits(alone.imu.accel, run.imu.accel[69])
    sim = ph.Simulation(NOISY, 70, precision="float32", workers=1)
    for steps in (1, 99, 333, 567):
        sim.step(steps=steps)
        sim = pickle.loads(pickle.dumps(sim))
    assert same_bits(sim.state, states(run)[:, -1])
    assert same_bits(sim.extras["rotor_1"], run.extras["rotor_1"][:, -1])
    assert same_bits(sim.imu[:, 3:], run.imu.accel[:, -1])
    found = ph.study(NOISY, 70, precision="float32")
    assert found.precision == "float32"
    assert same_bits(found["pz"], run.position[:, -1, 2])


def test_the_argument_takes_the_place_of_the_key():
    single, double = (NOISY | {"precision": each} for each in ("Float32", "float64"))
    flown = [ph.simulate(single), ph.simulate(double, precision=np.float32), ph.simulate(double)]
    flown.append(ph.simulate(single, precision="float64"))
    assert [run.precision for run in flown] == ["float32", "float32", "float64", "float64"]
    assert same_bits(*map(states, flown[:2]))
    assert same_bits(*map(states, flown[2:]))
    assert not same_bits(*map(states, flown[1:3]))


def test_an_environment_takes_a_precision():
    def flown(precision):
        env = FlightEnv(scenario=REGISTERED["polhode/Hover-v0"], precision=precision)
        env.reset(seed=0)
        [env.step([0.9, 0.02, 0.03, 0.04]) for _ in range(9)]
        return env.simulation.state

    assert 0 < np.abs(flown("float32") - flown(None)).max() < 1e-5


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_stored_run_says_which_it_was(precision, tmp_path):
    ph.write(ph.simulate("hover", precision=precision), path := tmp_path / "run.parquet")
    assert ph.read_trajectory(path).precision == precision
    about = json.loads(pyarrow.parquet.read_schema(path).metadata[b"polhode"])
    assert about["precision"] == precision


def test_a_study_is_not_added_to_in_another_precision(tmp_path):
    ph.study("flip", 8, tmp_path, precision="float32")
    assert ph.read_study(tmp_path).precision == "float32"
    with pytest.raises(ph.InputError, match="precision"):
        ph.study("flip", 16, tmp_path)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"precision": "half"}, r"precision: 'half' is not known.\nChoose from: float64, fl"),
        ({}, {"precision": np.float16}, "precision: 'float16' is not known"),
        ({"precision": 32}, {}, "precision: "),
        ({}, {"precision": np.ones(2)}, "precision must be"),
        ({}, {"compiled": False}, "precision: plain Python has no float32"),
        ({"vehicle__mass": 1e39}, {}, r"vehicle.mass: float32 cannot hold 1e\+39, only zero"),
        ({"initial": {"velocity": [0, 1e-40, 0]}}, {}, r"initial.velocity\[1\]: .* hold 1e-40"),
        ({}, {"overrides": {"vehicle.drag": [1, 1e39]}}, r"drag: .* hold 1e\+39 in run 1"),
        (
            {"model": {"function": lambda state: {"force_world": state.velocity * 1e-50}}},
            {},
            "precision: a function uses the number 1e-50",
        ),
    ],
)
def test_what_float32_cannot_do_is_refused(changes, options, message):
    with pytest.raises(ph.InputError, match=message):
        ph.simulate(scenario(**{"precision": "float32"} | changes), **options)


def test_a_tolerance_that_float32_cannot_meet_is_loosened_with_a_warning():
    given = scenario(integrator="dopri5", precision="float32", vehicle__drag=0.1)
    with pytest.warns(ph.InputWarning, match="rtol: float32 cannot meet it, and takes 1e-09"):
        tight = ph.simulate(given | {"rtol": 1e-13})
    assert same_bits(states(tight), states(ph.simulate(given)))


def test_a_command_that_float32_cannot_hold_is_refused():
    with pytest.raises(ph.InputError, match=r"commands for run 0 .* is too large for float32"):
        ph.Simulation("hover", precision="float32").step([1e39, -1e39, 0, 0])


def test_a_run_that_outgrows_float32_says_so():
    given = scenario(initial={"velocity": [1e20, 0, 0]}, vehicle__drag=1e-30)
    assert not ph.simulate(given).diverged
    with pytest.warns(ph.DivergenceWarning, match="outgrown float32"):
        ph.simulate(given, precision="float32")


def test_check_says_how_far_float32_is_from_float64():
    arguments = "simulate", "flip", "--precision", "float32", "--check"
    said = json.loads(cli(*arguments, "--json").stdout)
    double, single = both("flip")
    distance = np.linalg.norm(single.position - double.position, axis=-1).max()
    assert said["precision"] == "float32"
    assert said["estimated_error"]["from_float64"]["position"] == pytest.approx(distance)
    assert said["estimated_error"]["position"] > distance > 0
    assert "Distance from float64" in cli(*arguments).stdout
    assert "float" not in cli("simulate", "flip", "--check").stdout
