"""Each kind of aid in `navigate`, against closed-form motions and real logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from drives import DENSITIES, NOISE, comma, imu_of, motion
from navigation import kitti, quietly, rotations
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
    assert found.aids["range"].mean_nis == pytest.approx(1, abs=0.2)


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
    assert [use.mean_nis for use in found.aids.values()] == pytest.approx([1] * 5, abs=0.3)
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
    assert said["aids"]["wheel speed"]["mean_nis"] < 0.2
    assert list(said["aids"]["wheel speed"]) == ["used", "refused", "mean_nis"]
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
        (lambda: Aid.function([0, 1], [1, 2], lambda state: state.position.x, 1), "cannot place"),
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


def resting(seconds, rng, rate=20):
    time = np.arange(seconds * rate) / rate
    noises = (DENSITIES[f"{k}_noise"] * rate**0.5 for k in ("gyro", "accel"))
    gyro, accel = (rng.normal(0, sigma, (len(time), 3)) for sigma in noises)
    return ph.ImuLog(time=time, gyro=gyro, accel=accel + np.array([0, 0, 9.81]))


@both_ways
def test_a_barometers_noise_at_rest_is_not_taken_for_an_error_of_scale(rng, causal):
    imu = resting(140, rng)
    phase = np.pi * np.clip((imu.time - 120) / 20, 0, 1)
    height, climbs = 25 * (1 - np.cos(phase)), (imu.time > 120) * 25 * (np.pi / 20) ** 2
    imu.accel[:, 2] += climbs * np.cos(phase)
    fixes = ph.Trajectory(time=imu.time[:2400:20], position=rng.normal(0, 0.5, (120, 3)))
    aid = Aid.barometer(imu.time, rng.normal(height + 300, 0.5), 0.5)
    found = quietly(navigate, imu, fixes, fix_sigma=0.5, noise=NOISE, aids=[aid], causal=causal)
    error = abs(found.trajectory.position[-1, 2] - height[-1])
    assert error < 3 * found.trajectory.extras["sigma_pz"][-1] < 6


def test_ranges_to_a_body_at_rest_do_not_reveal_its_heading(rng):
    imu = resting(300, rng)
    beacon = np.resize(BEACONS, (1500, 3))
    aid = Aid.range(imu.time[::4], rng.normal(np.linalg.norm(beacon, axis=1), 0.1), beacon, 0.1)
    with pytest.warns(ph.InputWarning, match="heading is not revealed"):
        assert np.abs(navigate(imu, aids=[aid], noise=NOISE).trajectory.position).max() < 0.2


@both_ways
def test_a_depth_places_the_height_alone(rng, causal):
    imu = resting(60, rng)
    depth = Aid.position(imu.time[::2], [0, 0, -800], [np.inf, np.inf, 0.1])
    far = Aid.position(imu.time[600::20], [3000, 0, -800], 1.0, name="far")
    still = Aid.velocity(imu.time[::10], [0, 0, 0], 0.01)
    alone, placed = (
        quietly(navigate, imu, aids=[depth, still, *more], noise=NOISE, causal=causal)
        for more in ([], [far])
    )
    assert alone.trajectory.position[-1] == pytest.approx([0, 0, -800], abs=0.1)
    assert alone.trajectory.extras["sigma_px"][-1] < 0.2
    assert placed.trajectory.position[-1] == pytest.approx([3000, 0, -800], abs=0.1)
    assert placed.aids["far"].refused == 0


def test_a_lever_arm_swings_at_the_present_rate(rng):
    true = motion("loop")
    imu, swing = imu_of(true, rng), true.turn.apply(np.cross(true.gyro, 2 * ARM))
    seen = rng.normal(true.velocity + swing, 0.01)[::10]
    aid = Aid.velocity(true.time[::10], seen, 0.01, lever_arm=2 * ARM)
    assert navigate(imu, aids=[aid], noise=NOISE).aids["velocity"].mean_nis < 1.4


def test_after_a_lasting_step_in_the_fixes_the_filter_does_not_overshoot(rng):
    imu, places = resting(120, rng), rng.normal(size=(120, 3))
    places[20:, 0] += 200
    fixes = ph.Trajectory(time=imu.time[::20], position=places)
    found = quietly(navigate, imu, fixes, fix_sigma=1, noise=NOISE, causal=True)
    assert np.abs(found.trajectory.position[900:] - [200, 0, 0]).max() < 15


def test_a_receivers_velocities_are_in_the_axes_of_its_own_place(tmp_path):
    """East along the equator, where those turn by the longitude."""
    time, radius, speed, spin = np.arange(4001) / 10, 6378137, 250, 7.292115e-5
    rate, zeros = speed / radius, np.zeros(401)
    lift = 9.7803253 - 2 * spin * speed - speed**2 / radius
    imu = ph.ImuLog(time=time, gyro=[[0, spin + rate, 0]] * 4001, accel=[[0, 0, lift]] * 4001)
    rows = np.c_[
        time[::10], zeros, np.degrees(rate * time[::10]), zeros, zeros + speed, zeros, zeros
    ]
    header = "t,latitude,longitude,altitude,vel_e,vel_n,vel_u"
    np.savetxt(tmp_path / "a.csv", rows, "%.12f", ",", header=header, comments="")
    fixes = quietly(ph.read_trajectory, tmp_path / "a.csv")
    found = quietly(navigate, imu, fixes, noise=NOISE, fix_delay=0)
    assert np.abs(found.trajectory.geodetic[:, 2]).max() < 0.05


def test_a_doppler_log_and_a_barometer_do_not_condemn_the_accelerometers_sign(rng):
    true = motion("car")
    own = rng.normal(true.turn.inv().apply(true.velocity), 0.01)[::25]
    aids = [Aid.body_velocity(true.time[::25], own, 0.01), Aid.barometer(*heights(true, rng), 0.1)]
    found = quietly(navigate, imu_of(true, rng), aids=aids)
    speed = np.linalg.norm(found.trajectory.velocity, axis=1)
    assert speed == pytest.approx(np.linalg.norm(true.velocity, axis=1), rel=0.05)
    assert not found.heading_found


def test_without_fixes_ranges_judge_a_logs_other_aids_and_the_page_has_a_path(rng, tmp_path):
    true = motion("loop")
    time, beacon = true.time[::5], np.resize(BEACONS, (801, 3))
    distance = rng.normal(np.linalg.norm(true.position[::5] - beacon, axis=1), 0.1)
    mirrored = true.turn.inv().apply(true.velocity)[::5] * [1, -1, -1]
    header = "t,range,beacon_x,beacon_y,beacon_z,dvl_vx,dvl_vy,dvl_vz"
    imu, aids, out, page = (tmp_path / x for x in ("imu.csv", "aids.csv", "out.csv", "a.html"))
    np.savetxt(aids, np.c_[time, distance, beacon, mirrored], "%.6f", ",", header=header)
    ph.write(imu_of(true, rng), imu)
    done = quietly(cli, "navigate", imu, "--aids", aids, "-o", out, "--report", page, "--json")
    assert "the body velocity was not used" in json.loads(done.stdout)["notes"][0]
    assert list(json.loads(done.stdout)["aids"]) == ["range"]
    assert np.abs(ph.read_trajectory(out).position - true.position)[1000:].max() < 0.3
    assert all(title in page.read_text() for title in ("From above", "How far each reading"))


def test_an_aids_times_may_be_the_unix_stamps_of_its_file(rng):
    true, epoch = motion("loop", 10.0), 1_700_000_000
    imu = replace(imu_of(true, rng), epoch_ns=epoch * 10**9)
    counted, stamped = (
        quietly(navigate, imu, aids=[Aid.position(time, true.position[::25], 0.1)], noise=NOISE)
        for time in (true.time[::25], true.time[::25] + epoch)
    )
    assert stamped.trajectory.position == pytest.approx(counted.trajectory.position, abs=1e-6)


def test_after_an_outage_the_filter_does_not_wait_out_good_fixes(data):
    imu, fixes, _ = kitti(data)
    found = quietly(navigate, imu, fixes, causal=True, drop_fixes=[(200, 260)])
    later = (fixes.time - imu.time[0] > 266) & (fixes.time < imu.time[-1])
    ours = found.trajectory.at(fixes.time[later]).position
    assert np.linalg.norm(ours - fixes.position[later], axis=1).max() < 10
