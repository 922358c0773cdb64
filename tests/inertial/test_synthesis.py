from dataclasses import replace

import numpy as np
import pytest
from known_motion import G, Motion

import polhode as ph
from polhode.inertial import ImuNoise, synthesize_imu


def recorded(time):
    motion = Motion(time)
    attitude = ph.SO3.from_scipy(motion.attitude)
    return ph.Trajectory(time=time, position=motion.position, attitude=attitude, epoch_ns=10**18)


def test_the_readings_are_those_of_a_motion_in_closed_form():
    """As turns do not commute, the error of the rate falls only as the square of the spacing."""
    found = synthesize_imu(recorded(np.arange(401) / 100), "0.2 kHz", gravity=G)
    truth = Motion(np.arange(801) / 200)
    assert np.allclose(found.imu.time, truth.time, rtol=0, atol=1e-14)
    assert found.imu.epoch_ns == 10**18
    assert np.abs(found.imu.gyro - truth.gyro).max() < 1e-6
    assert np.abs(found.imu.accel - truth.accel).max() < 1e-6
    assert np.abs(found.velocity - truth.velocity).max() < 1e-5


def test_the_errors_have_the_sizes_that_were_asked_for():
    still = ph.Trajectory(time=range(99), position=np.zeros((99, 3)), attitude=ph.SO3.identity(99))
    noise = ImuNoise(gyro_noise=1e-3, accel_walk=1e-2, gyro_bias_sigma=0, accel_bias_sigma=0)
    imu = synthesize_imu(still, 100, noise=noise, spacing=20).imu
    assert imu.gyro.std() == pytest.approx(1e-3 * 10, rel=0.02)
    assert np.diff(imu.accel, axis=0).std() == pytest.approx(1e-2 / 10, rel=0.02)

    noise = ImuNoise(accel_bias_sigma=0, accel_scale_sigma=0.01, accel_misalignment_sigma=0.001)
    drawn = [synthesize_imu(still[:6], 1, noise=noise, seed=seed).imu for seed in range(40)]
    assert np.std([each.gyro[0] for each in drawn]) == pytest.approx(0.05, rel=0.2)
    spread = np.std([each.accel[0] for each in drawn], axis=0) / 9.81
    assert spread == pytest.approx([0.001, 0.001, 0.01], rel=0.35)


@pytest.mark.parametrize("start", [1000, 12345.6])
def test_the_last_sample_is_kept_wherever_the_clock_starts(start):
    path = recorded(np.arange(30) / 10)
    assert len(synthesize_imu(replace(path, time=start + path.time), 10)) == 30


def test_attitudes_against_the_local_level_turn_with_it(tmp_path):
    """A level flight east along the equator pitches down at its speed over the Earth's radius."""
    time, rate = np.arange(20.0), 250 / 6378137
    rows = np.c_[time, 0 * time, np.degrees(rate * time), 0 * time, [[1, 0, 0, 0]] * 20]
    header = "t,latitude,longitude,altitude,qw,qx,qy,qz"
    np.savetxt(tmp_path / "a.csv", rows, "%.14f", ",", header=header, comments="")
    gyro = synthesize_imu(ph.read_trajectory(tmp_path / "a.csv"), 1, spacing=10).imu.gyro
    assert np.abs(gyro - [0, rate, 0]).max() < 1e-3 * rate


def test_a_world_with_no_known_up_needs_its_gravity():
    path = replace(recorded(np.arange(9.0) / 9), world="camera")
    with pytest.warns(ph.InputWarning, match="up is not known"):
        synthesize_imu(path, 10)
    synthesize_imu(path, 10, gravity=[0, 9.81, 0])


def test_a_gap_is_warned_of():
    with pytest.warns(ph.InputWarning, match="1 gap, the longest from 0.96 to 2 s"):
        synthesize_imu(recorded(np.r_[0:25, 50:75] / 25), 100)


def test_motion_capture_gives_what_the_real_imu_read(data):
    """But for its bias, once its vibration is averaged out. The motion is 20 to 50 times more."""
    folder = data / "euroc/V1_02_medium"
    path, real = ph.read_trajectory(folder), ph.read_imu(folder)
    path = path.between(path.time[0] + 10, path.time[0] + 20)[::10]
    ours = synthesize_imu(path, 200, spacing=0.1).imu
    rows = np.abs(real.time - ours.time[0]).argmin() + np.arange(1950)
    for sensor, most in (("gyro", 0.01), ("accel", 0.08)):
        error = (getattr(ours, sensor)[:1950] - getattr(real, sensor)[rows]).reshape(-1, 50, 3)
        assert error.mean(axis=1).std(axis=0).max() < most


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path": "log.csv"}, "one run of a Trajectory"),
        ({"path": ph.Trajectory(time=[0], position=[[0, 0, 0]])}, "both position and attitude"),
        ({"path": recorded(np.arange(5.0))}, "has 5 finite poses"),
        ({"rate": 0}, "rate is zero"),
        ({"rate": 1e15}, "GB of memory"),
        ({"noise": {"gyro_noise": 1}}, "must be an ImuNoise"),
        ({"seed": -1}, "whole number from zero"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ph.InputError, match=message):
        synthesize_imu(**{"path": recorded(np.arange(9.0) / 9), "rate": 100} | changes)
