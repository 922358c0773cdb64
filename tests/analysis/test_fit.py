import warnings
from types import SimpleNamespace

import log_builders
import numpy as np
import pytest
from support import GRAVITY, MASS, ROTORS, flight

import polhode as ph
from polhode.analysis.wording import fitted_numbers

R = "vehicle.rotors."
TRUTH = {
    R + "thrust_coefficient": 1e-5,
    R + "time_constant": 0.04,
    R + "drag": 1.5e-4,
    "vehicle.inertia[0]": 0.02,
}
GUESS = {
    key: value * factor
    for (key, value), factor in zip(TRUTH.items(), (1.3, 0.5, 2, 1.6), strict=True)
}
WEAVE = {
    "type": "lissajous",
    "center": [0, 0, 2],
    "amplitude": [0.8, 0.5, 0.3],
    "frequency": [0.3, 0.45, 0.6],
}


def vehicle(**changes):
    rotors = ROTORS | {"time_constant": 0.04, "drag": 1.5e-4, "max_speed": 1000}
    usual = {
        "vehicle__inertia": [0.02, 0.025, 0.04],
        "vehicle__rotors": rotors,
        "control": {"type": "geometric", "rate": 100, "log_commands": True},
        "mission": [WEAVE | {"duration": 12, "ramp": 2}],
        "imu": {"rate": 100, "gyro_noise": 3e-4, "accel_noise": 5e-3},
        "duration": 12,
        "step": 0.005,
    }
    return flight(**usual | changes)


def commands(run):
    return {name: each for name, each in run.extras.items() if name.startswith("command_")}


def imu_alone(run):
    return ph.ImuLog(time=run.time, gyro=run.imu.gyro, accel=run.imu.accel, extras=commands(run))


def errors(found):
    """In sigmas."""
    return np.array([(found.values[key] - TRUTH[key]) / found.sigmas[key] for key in found.values])


def fitted(log, keys=TRUTH, tree=None, **options):
    return ph.fit(
        tree or vehicle(), log, list(keys), overrides={k: GUESS[k] for k in keys}, **options
    )


def coloured(run, rng):
    """With a correlation time of 0.1 s, for which plain sigmas are four times too small."""
    from scipy.signal import lfilter

    def drift(size):
        return size * lfilter([0.436], [1, -0.9], rng.normal(size=run.imu.gyro.shape), axis=0)

    gyro, accel = run.imu.gyro + drift(0.005), run.imu.accel + drift(0.1)
    return [ph.ImuLog(time=run.time, gyro=gyro, accel=accel), run]


@pytest.mark.parametrize("kind", ["imu alone", "coloured"])
def test_the_truth_is_within_the_sigmas_as_often_as_they_say(kind, rng):
    runs = (ph.simulate(vehicle(), seed=seed) for seed in range(15))
    found = [fitted(imu_alone(run) if kind == "imu alone" else coloured(run, rng)) for run in runs]
    misses = np.array([*map(errors, found)])
    assert 0.7 < np.sqrt(np.mean(misses**2)) < 1.3  # Of 60, so to about 10%.
    assert np.abs(misses).max() < 4
    assert all(each.sigmas[key] < 0.05 * TRUTH[key] for each in found for key in TRUTH)


def test_a_pose_alone_is_enough_and_the_stretch_that_is_held_out_is_matched():
    run = ph.simulate(vehicle())
    found = fitted(
        ph.Trajectory(
            time=run.time, position=run.position, attitude=run.attitude, extras=commands(run)
        )
    )
    assert found.values == pytest.approx(TRUTH, rel=0.01)
    assert found.held_out.time[0] > 9.4
    assert all(after < 0.1 * before for before, after in map(found.held_out.rms.get, ("vz", "wx")))


def test_commands_that_are_logged_slower_than_they_are_given_do_not_bias_the_lag():
    run = ph.simulate(vehicle(step=0.002, control__rate=500, imu={"rate": 500}, sample_rate=50))
    assert fitted(run).values == pytest.approx(TRUTH, rel=0.04)  # Holding them would cost 22%.


def test_a_mounted_and_biased_imu_a_delay_the_ground_a_gap_and_a_knock(tmp_path):
    imu = {"rate": 100, "mounting": {"euler": [1, 0, 3], "sequence": "ZYX"}, "accel_noise": 2e-3}
    imu |= {"lever_arm": [0.05, 0, 0.02], "gyro_bias": [0.02, 0, -0.01], "gyro_noise": 1e-4}
    mission = [{"type": "hover", "duration": 2}, {"type": "line", "to": [0, 0, 2], "duration": 3}]
    mission += [WEAVE | {"duration": 12, "ramp": 2}, {"type": "land", "duration": 3}]
    tree = vehicle(imu=imu, mission=mission, duration=23, initial={}, control__delay=0.01)
    log = imu_alone(ph.simulate(tree))
    log.accel[900:905] += 40
    kept = (log.time < 12) | (log.time > 12.6)
    rows = np.c_[log.time, log.gyro, log.accel, *log.extras.values()][kept]
    header = "t;gx;gy;gz;ax;ay;az;" + ";".join(log.extras).upper()
    np.savetxt(path := tmp_path / "log.csv", rows, delimiter=";", header=header, comments="")
    with pytest.warns(ph.InputWarning, match="1 gap"):
        found = fitted(path, tree=tree)
    assert np.abs(errors(found)).max() < 4
    assert found.values == pytest.approx(TRUTH, rel=0.03)


def test_commands_may_have_rows_a_file_and_units_of_their_own(tmp_path):
    log, keys = imu_alone(ph.simulate(vehicle(duration=5))), [R + "time_constant"]
    readings, rpm = np.c_[log.gyro, log.accel], np.c_[*log.extras.values()] * 30 / np.pi
    readings[1::2] = np.nan
    names = [f"{name} [rpm]" for name in log.extras]
    sensors = ["gx", "gy", "gz", "ax", "ay", "az"]

    def saved(name, header, *columns):
        np.savetxt(
            tmp_path / name,
            np.c_[log.time, *columns],
            delimiter=",",
            header=",".join(["t", *header]),
            comments="",
        )
        return tmp_path / name

    with pytest.warns(ph.InputWarning, match="left out"):
        one = fitted(saved("both.csv", sensors + names, readings, rpm), keys)
    with pytest.warns(ph.InputWarning, match="left out"):
        two = fitted([saved("imu.csv", sensors, readings), saved("commands.csv", names, rpm)], keys)
    assert one.values == two.values
    assert abs(errors(one)) < 3


def test_commands_that_the_model_would_cut_off_are_warned_of():
    run = ph.simulate(vehicle(duration=4))
    with pytest.warns(ph.InputWarning) as said:
        fitted(run, [R + "thrust_coefficient"], vehicle(vehicle__rotors__max_speed=580))
    assert "beyond its limits" in str(said[0].message)


def test_what_acts_only_together_or_not_at_all_is_named(tmp_path):
    tree = vehicle(vehicle__rotors__drag=0)
    keys = ["vehicle.mass", "vehicle.inertia", R + "thrust_coefficient", R + "moment_coefficient"]
    with pytest.warns(ph.InputWarning, match="does not determine"):
        found = ph.fit(tree, ph.simulate(tree), [*keys, R + "max_speed", R + "time_constant"])
    assert found.undetermined == (*keys, R + "max_speed")
    assert found.sigmas["vehicle.mass"] == np.inf
    found.write(tmp_path / "fitted.toml")
    assert "do not rely on them: vehicle.mass, " in (tmp_path / "fitted.toml").read_text()
    assert ph.Simulation(tmp_path / "fitted.toml").step_size == 0.005
    assert found.values["vehicle.mass"] == pytest.approx(MASS, rel=0.05)


def test_a_users_model_and_its_input():
    def jet(throttle, power, gain, lag):
        return {"force_body": ph.Vec3(0, 0, gain * power), "power_rate": (throttle - power) / lag}

    model = {"function": jet, "inputs": {"throttle": [0, 1]}, "state": {"power": 0.5}}
    control = {"function": lambda t: {"throttle": 0.5 + 0.3 * ph.math.sin(t * t)}, "rate": 100}
    tree = flight(
        vehicle__type="rigid_body", control=control, duration=5, imu={"accel_noise": 1e-3}
    )
    run = ph.simulate(tree | {"model": model | {"parameters": {"gain": 25, "lag": 0.1}}})
    guess = tree | {"model": model | {"parameters": {"gain": 10, "lag": 0.3}}}
    found = ph.fit(guess, run, ["model.parameters.gain", "model.parameters.lag"])
    assert [*found.values.values()] == pytest.approx([25, 0.1], rel=0.01)


def in_frd(run):
    shares = np.c_[*commands(run).values()][:, [1, 3, 0, 2]] / 1000  # Front right, rear left, ...
    stamps = np.rint(1e6 * (run.time + 5)).astype(int).tolist()
    return stamps, run.imu.gyro * [1, -1, -1], run.imu.accel * [1, -1, -1], shares


def test_px4s_motors_are_found_by_their_places_and_its_thrust_curve(tmp_path):
    stamps, gyro, accel, shares = in_frd(ph.simulate(vehicle()))
    formats = {
        "sensor_combined": "uint64_t timestamp;float[3] gyro_rad;float[3] accelerometer_m_s2",
        "actuator_motors": "uint64_t timestamp;float[6] control",
    }
    topics = {
        "sensor_combined": [(t, *g, *a) for t, g, a in zip(stamps, gyro, accel, strict=True)],
        "actuator_motors": [
            (t, *s**2, np.nan, np.nan) for t, s in zip(stamps, shares, strict=True)
        ],
    }
    path = log_builders.ulog(tmp_path, formats, topics, THR_MDL_FAC=1)
    assert np.abs(errors(fitted(path))).max() < 4
    with pytest.warns(ph.InputWarning) as said:
        fitted(path, [R + "time_constant"], vehicle(vehicle__rotors__spins=["ccw", "cw"] * 2))
    assert "spin the other way" in str(said[0].message)
    assert "in gz the fitted model is further from the log" in str(said[1].message)
    assert fitted(ph.read_imu(path)).values == pytest.approx(TRUTH, rel=0.03)


def test_ardupilots_motors_are_found_by_their_functions_and_their_range(tmp_path):
    stamps, gyro, accel, shares = in_frd(ph.simulate(vehicle()))
    parameters = {"MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900, "FRAME_TYPE": 1}
    parameters |= {f"SERVO{n}_FUNCTION": 37 - n for n in (1, 2, 3, 4)}
    messages = [("PARM", 0, name.encode(), x) for name, x in parameters.items()]
    for t, g, a, s in zip(stamps, gyro, accel, shares, strict=True):
        messages += [("IMU", t, *g, *a), ("RCOU", t, *np.rint(1100 + 800 * s[::-1]).astype(int))]
    assert fitted(log_builders.dataflash(tmp_path, messages)).values == pytest.approx(
        TRUTH, rel=0.03
    )


CRAZYFLIE = {
    "step": 0.001,
    "vehicle": {
        "type": "quadrotor",
        "mass": 0.027,
        "inertia": [1.03e-5, 1.1e-5, 1.96e-5],
        "rotors": ROTORS | {"arm": 0.0396, "max_speed": 1000, "time_constant": 0.04},
    },
}
ROUGH = {R + "thrust_coefficient": 1e-7, R + "moment_coefficient": 5e-10}


def of_a_real_log(path, keys, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ph.InputWarning)
        return ph.fit(CRAZYFLIE, path, keys, overrides=ROUGH, **options)


def test_a_crazyflies_lag_and_thrust_are_those_of_plain_least_squares(data):
    keys = [R + "time_constant", R + "thrust_coefficient", "vehicle.inertia"]
    found = of_a_real_log(data / "multirotor/crazyflie_log10.bin.gz", keys)
    assert found.values[keys[0]] == pytest.approx(0.0926, rel=0.05)  # As far as the data support.
    assert 1e6 * found.values[keys[1]] == pytest.approx(0.1618, rel=0.02)
    assert found.undetermined == ("vehicle.inertia",)


def test_a_figure_of_eight_tells_the_rotors_drag_but_not_their_lag(data):
    keys = [R + "drag", R + "thrust_coefficient", R + "time_constant"]
    found = of_a_real_log(data / "multirotor/nanobench_B3_figure8_fast_rep1.csv.gz", keys)
    assert found.values[keys[0]] * 4 * 840 / 0.027 == pytest.approx(0.405, rel=0.05)
    assert 1e6 * found.values[keys[1]] / 0.027 == pytest.approx(3.49, rel=0.02)
    assert found.undetermined == (keys[2],)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda extras: {}, "no commands.*\nAdd the columns command_rotor_1, "),
        (lambda extras: dict([*extras.items()][:3]), "no column command_rotor_4"),
        (lambda extras: {k: x / 1000 for k, x in extras.items()}, "speeds in rad/s"),
        (lambda extras: {k: x * np.nan for k, x in extras.items()}, "commands are empty"),
    ],
)
def test_a_log_without_sound_commands_is_refused(change, said):
    log = imu_alone(ph.simulate(vehicle(duration=3)))
    with pytest.raises(ph.InputError, match=said):
        fitted(ph.ImuLog(time=log.time, gyro=log.gyro, accel=log.accel, extras=change(log.extras)))


def test_other_bad_input_is_refused():
    run = ph.simulate(vehicle(duration=3))
    for keys, options, said in [
        (["control.position.kp"], {}, "cannot tell this"),
        ([R + "drag"], {"start": 2.9, "end": 1}, "must be seconds that rise"),
        ([R + "drag"], {"end": 0.2}, "too few"),
        ([R + "drag"], {"start": 50}, "runs from 0 to 3 s"),
        ([R + "time_constant"], {"overrides": {R + "time_constant": 0}}, "Start it at a guess"),
    ]:
        with pytest.raises(ph.InputError, match=said):
            ph.fit(vehicle(), run, keys, **options)
    still = np.zeros((500, 3))
    idle = {f"command_rotor_{n}": np.r_[np.full(100, 570.0), np.zeros(400)] for n in (1, 2, 3, 4)}
    log = ph.ImuLog(
        time=np.arange(500) / 100, gyro=still, accel=np.add(still, [0, 0, GRAVITY]), extras=idle
    )
    with pytest.raises(ph.InputError, match="too little flight"):
        fitted(log)


def test_only_an_undetermined_key_and_its_entries_are_marked_so():
    values = {"lift.alpha": 5.0, "lift.alpha_dot": 1.0, "inertia": [1.0, 2.0]}
    fit = SimpleNamespace(values=values, sigmas=values, original=values)
    fit.undetermined = ("lift.alpha", "inertia")
    marked = [key for key, said in fitted_numbers(fit).items() if "undetermined" in said]
    assert marked == ["lift.alpha", "inertia[0]", "inertia[1]"]
