"""Users' controllers and estimators that take the sensors' readings."""

import numpy as np
import pytest
from support import GRAVITY, MASS, columns, flight, same_bits, states

import polhode as ph

SENSORS = {
    "imu": {"rate": 100, "gyro_noise": 1e-3, "accel_noise": 1e-2, "accel_walk": 1e-2},
    "magnetometer": {"noise": 1e-6},
    "barometer": {"rate": 20, "noise": 0.1, "delay": 0.02},
    "fixes": {
        "rate": 10,
        "noise": 0.1,
        "velocity_noise": 0.1,
        "delay": 0.15,
        "outage": {"start": 0.4, "duration": 0.2},
    },
}
XYZ = ("x", "y", "z")


def echo(t, gyro, accel, magnetometer, pressure_altitude, fix, fix_velocity, fix_fresh):
    vectors = {"g": gyro, "a": accel, "m": magnetometer, "p": fix, "v": fix_velocity}
    return {"thrust": MASS * (GRAVITY + t), "h": pressure_altitude, "new": fix_fresh, **vectors}


def test_a_controller_takes_the_readings_as_they_are_logged():
    state = {key: [0, 0, 0] for key in "gampv"} | {"h": 0, "new": 0}
    tree = flight(control={"function": echo, "rate": 100, "state": state}, step=0.005, **SENSORS)
    run = ph.simulate(tree)

    def took(name):
        return columns(run, *(f"control_{name}_{axis}" for axis in XYZ))

    imu, fresh = run.imu, run.extras["control_new"] == 1
    assert same_bits(
        np.c_[took("g"), took("a"), took("m")], np.c_[imu.gyro, imu.accel, imu.magnetometer]
    )
    assert np.allclose(run.time[fresh], [0.15, 0.25, 0.35, 0.45, 0.75, 0.85, 0.95])
    assert same_bits(
        np.c_[took("p"), took("v")][fresh], np.c_[run.fixes.position, run.fixes.velocity]
    )
    assert same_bits(took("p")[74], run.fixes.position[3])  # It holds through the outage.
    assert same_bits(run.extras["control_h"][2::5], imu.extras["pressure_altitude"][2::5])
    # It is sampled before the update, and so feels the command before.
    assert np.abs(imu.accel[1:, 2] - GRAVITY - run.time[:-1]).mean() < 0.1
    assert same_bits(took("a"), ph.simulate(tree, compiled=False).imu.accel)


def test_a_name_that_a_function_has_for_itself_stays_its_own():
    def pilot(gyro, fix, accel=3.0):
        return {"thrust": gyro + fix + accel}

    control = {"function": pilot, "parameters": {"gyro": 1}, "state": {"fix": 2}}
    run = ph.simulate(flight(control=control, duration=0.01, **SENSORS), compiled=False)
    assert (run.extras["thrust"] == 6).all()


def test_an_imu_that_is_read_in_flight_feels_the_touch_down():
    tilted = {"euler": [0, 0, 0.1], "sequence": "ZYX"}
    initial = {"position": [0, 0, 0.02], "velocity": [0.3, 0, 0], "attitude": tilted}
    tree = flight(control={"function": lambda gyro: {}}, initial=initial, ground=True, duration=0.1)
    imu = ph.simulate(tree | {"imu": {"rate": 200}}, compiled=False).imu
    assert imu.gyro.sum(axis=0) / 200 == pytest.approx([-0.1, 0, 0])
    # From 0.3 m/s to rest, within the sample at which gravity begins to be felt.
    gained = imu.accel[1:].sum(axis=0) / 200 - [0, 0, 0.1 * GRAVITY]
    assert gained == pytest.approx([-0.3, 0, 0], abs=GRAVITY / 200)


def smoother(fix, fix_fresh, position, share, lift):
    seen = position + (fix - position) * share if fix_fresh else position
    return {"position": seen, "velocity": ph.Vec3(0, 0, lift)}


def test_the_controller_sees_what_a_users_estimator_returns_and_the_truth_of_the_rest():
    estimator = {
        "function": smoother,
        "state": {"position": [0, 0, 2]},
        "parameters": {"share": 0.5, "lift": 0.1},
    }
    control = {"function": lambda state: {"thrust": 12 + state.position.z, "seen": state.velocity}}
    control |= {"state": {"seen": [0, 0, 0]}, "rate": 100}
    fixes = {"rate": 10, "lever_arm": [0, 0, 1]}
    tree = flight(control=control, estimator=estimator, fixes=fixes, step=0.01)
    tree["metrics"] = {"worst": {"max": "position_error"}}
    run, height = ph.simulate(tree), 2.0
    for row, fix in zip(range(0, 101, 10), run.fixes.position[:, 2], strict=True):
        height += 0.5 * (fix - height)
        assert run.extras["thrust"][row : row + 10] == pytest.approx(12 + height)
    assert (run.extras["control_seen_z"] == 0.1).all()
    errors = run.extras["estimated_pz"] - run.position[:, 2]
    assert np.array_equal(run.extras["error_pz"], errors)
    assert run.extras["position_error_rms"][-1] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert run.metrics["worst"] == pytest.approx(np.abs(errors).max())
    assert not run.extras["attitude_error"].any()
    assert same_bits(states(run), states(ph.simulate(tree, compiled=False)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"control": {"function": lambda fix: {}}},
            r"takes 'fix', which no sensor .*Add \[fixes\]",
        ),
        (
            {"estimator": {"function": lambda fix_velocity: {}}, "fixes": True},
            "Give fixes.velocity_n",
        ),
        ({"estimator": {"function": lambda state: {}}}, "estimator.function: .* takes 'state'"),
        ({"estimator": {"function": lambda gyro: {}}, "imu": True}, "estimates nothing"),
        ({"estimator": {"function": dict, "state": {"attitude": 1}}}, "attitude: .*Give 4 numbers"),
    ],
)
def test_a_function_that_cannot_have_what_it_takes_is_refused(changes, cause):
    with pytest.raises(ph.InputError, match=f"(?s){cause}"):
        ph.simulate(flight(**changes))


def test_a_controller_that_takes_readings_has_no_margins():
    control = {"function": lambda gyro: {"thrust": MASS * GRAVITY, "torque": gyro * -0.1}}
    with pytest.raises(ph.InputError, match="takes 'gyro', and sensors have no linear model"):
        ph.margins(flight(control=control, imu=True))


def test_a_policy_observes_the_estimate_and_is_rewarded_for_the_truth():
    pytest.importorskip("gymnasium")
    from polhode.gym import FlightEnv

    estimator = {"function": lambda fix: {"position": fix}}
    env = FlightEnv(scenario=flight(estimator=estimator, fixes={"lever_arm": [5, 0, 0]}))
    assert env.reset(seed=0)[0][:3] == pytest.approx([-5, 0, 0])
    observation, reward, terminated, *_ = env.step(np.zeros(4))
    assert (observation[0], reward, terminated) == (-5, pytest.approx(1), False)


def test_a_study_keeps_each_runs_score_and_can_limit_it():
    tree = flight(estimator={"function": lambda fix: {"position": fix}}, fixes={"rate": 1000})
    changes = {"fixes.lever_arm[0]": np.array([0.1, 0.3]), "limits.position_error_rms": "20 cm"}
    study = ph.study(tree, overrides=changes)
    assert study["position_error_rms"] == pytest.approx([0.1, 0.3])
    assert study["outcome"].tolist() == ["completed", "exceeded"]
