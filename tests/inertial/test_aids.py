"""Each kind of aid in `navigate`, against closed-form motions and real logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from drives import NOISE, comma, imu_of, motion
from navigation import quietly, rotations
from scipy.spatial.transform import Rotation
from support import cli

import polhode as ph
from polhode.inertial import Aid, navigate

ARM = np.array([0.5, -0.3, 0.4])
BEACONS = np.array([[10, 0, 0], [-8, 9, 1], [0, -11, 9], [-9, -4, 3], [3, 8, 12.0]])
both_ways = pytest.mark.parametrize("causal", [False, True], ids=["smoothed", "causal"])


def fixes_of(true, rng, sigma=0.3, every=50):
    places = true.position[::every]
    return ph.Trajectory(time=true.time[::every], position=rng.normal(places, sigma))


def in_sigmas(found, true, rows=slice(1000, None)):
    """The worst errors of position and attitude, in their units and against their sigmas."""
    ours = found.trajectory
    errors = ours.position - true.position, (rotations(ours) * true.turn.inv()).as_rotvec()
    sigmas = [np.stack([ours.extras[f"sigma_{k}{axis}"] for axis in "xyz"], 1) for k in "pr"]
    worst = [np.abs(each[rows]).max() for each in errors]
    assert np.abs(np.divide(errors, sigmas)[:, rows]).max() < 4.5
    return worst


def drift(imu, fixes, span, **options):
    found = quietly(navigate, imu, fixes, causal=True, drop_fixes=[span], **options)
    return found.outages[0], found


def speeds(true, rng, gain=1.015):
    return true.time[::10], rng.normal(gain * np.linalg.norm(true.velocity[::10], axis=1), 0.03)


def heights(true, rng):
    """Through warm air, from a sensor that is 300 m out."""
    return true.time[::20], rng.normal(300 + 1.03 * true.position[::20, 2], 0.1)


@both_ways
def test_ranges_alone_place_it(rng, causal):
    true = motion("loop")
    time, antenna = true.time[::5], (true.position + true.turn.apply(ARM))[::5]
    beacon = np.resize(BEACONS, antenna.shape)
    distance = rng.normal(np.linalg.norm(antenna - beacon, axis=1), 0.03)
    distance[300::50] += 3
    aid = Aid.range(time + 0.1, distance, beacon, 0.03, lever_arm=ARM, delay=0.1)
    found = navigate(imu_of(true, rng), aids=[aid], noise=NOISE, causal=causal)
    assert in_sigmas(found, true) < [0.15, np.inf]
    assert (found.aids["range"].refused, found.heading_found) == (11, True)
    assert found.aids["range"].mean == pytest.approx(1, abs=0.2)


def test_beacons_in_a_plane_need_a_first_position(rng):
    true = motion("loop")
    beacon = np.resize(BEACONS * [1, 1, 0], (801, 3))
    aid = Aid.range(
        true.time[::5], np.linalg.norm(true.position[::5] - beacon, axis=1), beacon, 0.03
    )
    with pytest.raises(ph.InputError, match="mirror image"):
        navigate(imu := imu_of(true, rng), aids=[aid])
    found = navigate(imu, aids=[aid, Aid.position(0, true.position[0] + 0.3, 0.5)], noise=NOISE)
    assert in_sigmas(found, true)[0] < 0.1


def test_a_function_gives_what_the_same_built_in_aid_does_and_bearings_wrap(rng):
    true = motion("loop")
    imu, fixes, time = imu_of(true, rng), fixes_of(true, rng, 1.0, 200), true.time[::10]
    beacon = np.resize(BEACONS, (len(time), 3))
    away = true.turn[::10].inv().apply(beacon - true.position[::10]) - ARM
    distance, bearing = np.linalg.norm(away, axis=1), np.arctan2(away[:, 1], away[:, 0])

    def landmark(state, place):
        seen = state.attitude.conjugate().rotate(place - state.position)
        return seen.norm(), ph.math.atan2(seen.y, seen.x)

    def found(*sigma):
        how = {"parameters": {"place": beacon}, "angles": [False, True], "lever_arm": ARM}
        aid = Aid.function(time, np.c_[distance, bearing % (2 * np.pi)], landmark, sigma, **how)
        return navigate(imu, fixes, fix_sigma=1, noise=NOISE, aids=[aid])

    ranged = Aid.range(time, distance, beacon, 0.05, lever_arm=ARM)
    expected = navigate(imu, fixes, fix_sigma=1, noise=NOISE, aids=[ranged]).trajectory
    # Their first passes weigh a range differently, and the smoother stops short of rounding.
    assert found(0.05, np.inf).trajectory.position == pytest.approx(expected.position, abs=1e-5)
    assert in_sigmas(both := found(0.05, 0.002), true)[1] < 0.005
    assert both.aids["landmark"].refused == 0


@both_ways
def test_several_at_once_each_with_its_own_arm_and_delay(rng, causal):
    true = motion("loop")
    time, turn = true.time[::25], true.turn[::25]
    swing = turn.apply(np.cross(true.gyro[::25], ARM))
    noisy = ph.SO3.from_scipy(turn * Rotation.from_rotvec(rng.normal(0, 0.01, (161, 3))))
    given = [
        Aid.position(
            time + 0.2,
            rng.normal(true.position[::25] + turn.apply(ARM), 0.2),
            0.2,
            lever_arm=ARM,
            delay=0.2,
        ),
        Aid.position(
            time, rng.normal(true.position[::25] - turn.apply(ARM), 0.2), 0.2, lever_arm=-ARM
        ),
        Aid.velocity(time, rng.normal(true.velocity[::25] + swing, 0.02), 0.02, lever_arm=ARM),
        Aid.pose(time, rng.normal(true.position[::25], 0.1), noisy, 0.1, 0.01),
        Aid.magnetometer(time, turn.inv().apply([0, 20, -44]) + rng.normal(0, 0.4, (161, 3)), 0.02),
    ]
    found = navigate(imu_of(true, rng), aids=given, noise=NOISE, causal=causal)
    assert [*found.aids] == ["position", "position 2", "velocity", "pose", "magnetometer"]
    assert [use.mean for use in found.aids.values()] == pytest.approx([1] * 5, abs=0.3)
    assert in_sigmas(found, true)[0] < 0.06


def test_wheels_and_a_barometer_hold_a_car_through_an_outage_however_its_imu_is_mounted(rng):
    true = motion("car")
    imu, fixes, how = imu_of(true, rng), fixes_of(true, rng), {"fix_sigma": 0.3, "noise": NOISE}
    free = drift(imu, fixes, (18, 40), **how)[0].drift
    given = [Aid.barometer(*heights(true, rng), 0.1), Aid.wheel_speed(*speeds(true, rng), 0.03)]
    for mounting in ([0.02, -0.06, 0.03], [1.57, 0, 3.0], [0.5, 0.4, 0.9]):
        turn = Rotation.from_rotvec(mounting)
        turned = replace(imu, gyro=turn.apply(imu.gyro), accel=turn.apply(imu.accel))
        outage, found = drift(turned, fixes, (18, 40), aids=given, **how)
        assert outage.drift < min(0.3 * free, 3 * outage.sigma)
        assert abs(found.trajectory.position[-1, 2] - true.position[-1, 2]) < 0.4


def test_no_slip_and_optical_flow_each_cut_the_drift(rng):
    true = motion("car")
    imu, fixes, how = imu_of(true, rng), fixes_of(true, rng), {"fix_sigma": 0.3, "noise": NOISE}
    seen = true.turn.inv().apply(true.velocity) + np.cross(true.gyro, ARM)
    flow = rng.normal(seen[::10], 0.05) * [1, 1, np.nan]
    free, *held = (
        drift(imu, fixes, (18, 40), aids=[*each, Aid.barometer(*heights(true, rng), 0.1)], **how)[0]
        for each in (
            [],
            [Aid.no_slip(0.03)],
            [Aid.body_velocity(true.time[::10], flow, 0.05, lever_arm=ARM)],
        )
    )
    assert all(each.drift < 3 * each.sigma < 2.4 * free.sigma for each in held)


def test_a_good_gyro_at_a_standstill_finds_north_by_the_earths_turning(rng):
    time, turn = np.arange(3000) / 10, Rotation.from_euler("ZYX", [2.0, 0.1, -0.2])
    spin = 7.292115e-5 * np.array([0, np.cos(np.radians(40)), np.sin(np.radians(40))])
    gyro = rng.normal(turn.inv().apply(spin), 1e-6, (3000, 3))
    accel = rng.normal(turn.inv().apply([0, 0, 9.8017]), 3e-4, (3000, 3))
    noise = ph.inertial.ImuNoise(
        gyro_noise=3e-7, accel_noise=1e-4, gyro_walk=0, accel_walk=0,
        gyro_bias_sigma="0.02 deg/h", accel_bias_sigma=1e-3, gyro_scale_sigma=0,
    )  # fmt: skip
    fixes = ph.Trajectory(time=time[::10], geodetic=np.tile([40.0, 8.0, 0.0], (300, 1)))
    imu, still = (
        ph.ImuLog(time=time, gyro=gyro, accel=accel),
        Aid.standstill(time[5::10], 1e-3, 1e-6),
    )
    found = quietly(navigate, imu, fixes, fix_sigma=0.05, fix_delay=0, noise=noise, aids=[still])
    assert found.heading_found
    assert np.degrees((rotations(found.trajectory)[-1] * turn.inv()).magnitude()) < 0.2
    assert np.degrees(found.trajectory.extras["sigma_rz"][-1]) < 0.5


def test_aids_among_a_logs_columns_are_found_and_one_that_does_not_fit_is_left_out(rng):
    true = motion("car")
    columns = {"pressure_altitude": np.full(4001, np.nan), "wheel_speed": np.full(4001, np.nan)}
    columns["pressure_altitude"][::20], columns["wheel_speed"][::10] = (
        heights(true, rng)[1],
        speeds(true, rng)[1],
    )
    imu, fixes = replace(imu_of(true, rng), extras=columns), fixes_of(true, rng)
    assert set(navigate(imu, fixes, fix_sigma=0.3).aids) == {"position", "barometer", "wheel speed"}
    assert set(navigate(imu, fixes, fix_sigma=0.3, aids=[]).aids) == {"position"}
    columns["wheel_speed"] += 3 * np.sin(true.time)
    with pytest.warns(ph.InputWarning, match="wheel speed (was not used|went unused)"):
        assert "wheel speed" not in navigate(imu, fixes, fix_sigma=0.3).aids
    with pytest.warns(ph.InputWarning, match="wheel speed does not fit"):
        navigate(
            imu,
            fixes,
            fix_sigma=0.3,
            aids=[Aid.wheel_speed(true.time, columns["wheel_speed"], 0.1)],
        )


def test_the_command_takes_aids_and_a_calibration_from_files(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    true, gain = motion("car"), np.diag([1.1, 0.9, 1.05])
    imu = imu_of(true, rng)
    ph.write(replace(imu, accel=imu.accel @ gain + 1.0), "imu.csv")
    ph.write(fixes_of(true, rng), "fixes.csv")
    ph.inertial.Calibration(accel_matrix=gain, accel_bias=[1, 1, 1], gyro_noise=4e-4).write(
        "imu.yaml"
    )
    time, speed = speeds(true, rng)
    np.savetxt(
        "can.csv",
        np.c_[time + 0.3, 3.6 * speed],
        delimiter=",",
        header="t,wheel_speed [km/h]",
        comments="",
    )
    line = (
        "navigate",
        "imu.csv",
        "--fixes",
        "fixes.csv",
        "--calibration",
        "imu.yaml",
        "--aids",
        "can.csv",
    )
    said = json.loads(
        cli(*line, "--set", "wheel_speed.delay=300 ms", "--json", "-o", "a.csv").stdout
    )
    assert (said["aids"]["wheel speed"]["refused"], said["noise"]["gyro_noise"]) == (0, 4e-4)
    assert said["aids"]["wheel speed"]["mean"] < 0.2
    assert abs(ph.read_trajectory("a.csv").extras["accel_bias_z"][-1]) < 0.3
    for bad in ("wheels=3", "barometer.sigma=1", "wheel_speed.lever_arm=1"):
        assert cli(*line, "--set", bad).exit_code == 2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Aid.barometer([0, 1], [1, 2, 3], 1), "altitude has the shape"),
        (lambda: Aid.barometer([0, np.nan], [1, 2], 1), "time"),
        (lambda: Aid.wheel_speed([0, 1], [1, 2], -1), "sigma is negative"),
        (lambda: Aid.attitude([0], [1, 0, 0, 0], 1), "SO3"),
        (lambda: Aid.position([900, 901], [0, 0, 0], 1), "no reading within"),
        (lambda: Aid.barometer([0, 1], [1, 2], 1), "no use for aids"),
    ],
)
def test_a_bad_aid_is_refused(rng, make, cause):
    with pytest.raises(ph.InputError, match=cause):
        navigate(imu_of(motion("loop", 4.0), rng), aids=[make()])


@pytest.mark.parametrize("start", [10, 20, 29])
def test_on_a_real_car_wheel_speed_halves_the_drift_of_a_30_s_outage(data, start):
    imu, fixes, (time, speed) = comma(data)
    wheels = Aid.wheel_speed(time, speed, 0.1)
    free, held = (
        drift(imu, fixes, (start, start + 30), fix_delay=0.1, aids=each)[0]
        for each in ([], [wheels])
    )
    assert held.drift < min(0.5 * free.drift, 3 * held.sigma)
