"""Calibrations recover known errors within their sigmas, or say that they cannot."""

import json
from dataclasses import replace
from pathlib import Path

import allantools
import calibration_logs as made
import numpy as np
import pytest
import yaml
from scipy.interpolate import CubicSpline
from scipy.signal import butter, lfilter
from scipy.spatial.transform import Rotation
from support import cli

import polhode as ph
from polhode.inertial.calibration import Calibration, allan_deviation, calibrate

TRUTH = made.DENSITIES | {
    "gyro_bias": made.GYRO_BIAS,
    "accel_bias": made.ACCEL_BIAS,
    "accel_matrix": made.ACCEL_MATRIX,
    "hard_iron": made.HARD_IRON,
    "soft_iron": made.SOFT_IRON,
    "lever_arm": made.LEVER_ARM,
}
PLACE = ("time_offset", "mounting", "lever_arm")


def scores(found, *names, **truth):
    """The errors in sigmas."""
    errors = {
        name: (found.mounting.as_scipy() * made.MOUNTING.inv()).as_rotvec()
        if name == "mounting"
        else getattr(found, name) - (TRUTH | truth)[name]
        for name in names
    }
    return np.concatenate([np.ravel(errors[name] / found.sigmas[name]) for name in names])


def recovers(found, *names, **truth):
    return np.abs(scores(found, *names, **truth)).max() < 4.0


def lacks(found, cause, *names):
    return all(getattr(found, n) is None and cause in found.undetermined[n] for n in names)


def test_allan_deviations_are_nists():
    """Table 31 of NIST Special Publication 1065, to its seven digits."""
    series = [1234567890]
    for _ in range(999):
        series.append(16807 * series[-1] % 2147483647)
    found = allan_deviation(np.divide(series, 2147483647), rate=1, taus=[1, 10, 100])
    np.testing.assert_allclose(found, [2.922319e-01, 9.159953e-02, 3.241343e-02], rtol=2e-7)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_allan_deviations_are_allantools_even_beside_a_large_offset(rng, kind):
    samples = (made.noise(rng, 20_011, 200, 2e-3, 1e-3) + np.array([0.0, 9.81, 1e4])).astype(kind)
    found = allan_deviation(samples, rate=200)
    theirs = [allantools.oadev(each, 200, "freq")[1] for each in samples.T.astype(float)]
    np.testing.assert_allclose(found, np.transpose(theirs), rtol=1e-10)
    np.testing.assert_array_equal(
        allan_deviation(samples, "0.2 kHz", [0.0201, 0.005]), found[2::-2]
    )


@pytest.mark.parametrize(
    ("samples", "rate", "taus", "cause"),
    [
        ([1, 2, np.nan, 4], 1, None, "index 2"),
        (np.ones((3, 50)), 1, None, "transpose"),
        ([1], 1, None, "two times"),
        ([1, 2, 3, 4], 0, None, "rate is 0"),
        ([1, 2, 3, 4], 1, [3], "half the log, 2 s"),
        ([1, 2, 3, 4], 1, [0.1], "one sample, 1 s"),
        ([1e200, -1e200, 0, 0], 1, None, "overflow"),
    ],
)
def test_allan_deviation_refuses(samples, rate, taus, cause):
    with pytest.raises(ph.InputError, match=cause):
        allan_deviation(samples, rate, taus)


def test_still_logs_give_the_densities_with_honest_sigmas(rng):
    every = [calibrate(made.still(rng, 900, 20.0)) for _ in range(4)]
    assert 0.5 < np.sqrt(np.mean([scores(each, *made.DENSITIES) ** 2 for each in every])) < 1.5
    found = every[0]
    assert all(found.sigmas[name] < 0.12 * truth for name, truth in made.DENSITIES.items())
    assert found.rate == pytest.approx(20.0)
    assert lacks(found, "too few ways", "accel_bias", "accel_matrix")


def test_a_very_noisy_sensor_can_be_still(rng):
    gyro, accel = (made.noise(rng, 6000, 200, density) for density in (0.01, 0.05))
    with pytest.warns(ph.InputWarning, match="deg/s"):
        found = calibrate(ph.ImuLog(time=np.arange(6000) / 200, gyro=gyro, accel=accel + made.UP))
    assert recovers(found, "gyro_noise", "accel_noise", gyro_noise=0.01, accel_noise=0.05)


def test_times_that_go_back_or_repeat_are_told_of(rng):
    imu = made.still(rng, 10)
    imu.time[[100, 200]] = imu.time[[99, 150]]
    with pytest.warns(ph.InputWarning, match="left out 2 rows"):
        assert recovers(calibrate(imu, only="gyro"), "gyro_bias")


def test_no_walk_is_found_where_there_is_none(rng):
    found = calibrate(made.still(rng, 600, walks=False))
    assert recovers(found, "gyro_noise", "accel_noise", "gyro_bias")
    assert lacks(found, "does not rise", "gyro_walk", "accel_walk")


def test_the_densities_withstand_a_filter_a_hum_a_knock_gaps_and_nan(rng):
    imu = made.still(rng, 900, 100.0)
    gyro = made.GYRO_BIAS + lfilter(*butter(2, 15, fs=100), imu.gyro - made.GYRO_BIAS, axis=0)
    accel = imu.accel + 0.03 * np.sin(2 * np.pi * 23.3 * imu.time)[:, None]
    accel[50_000:50_010] += 2.0
    accel[50_010:] += [0.1, 0.0, 0.0]  # The knock tilts it.
    gyro[::997] = np.nan
    time = imu.time + 600.0 * (imu.time > 700) + rng.uniform(0, 0.004, len(imu))
    found = calibrate(ph.ImuLog(time=time, gyro=gyro, accel=accel))
    assert recovers(found, *made.DENSITIES)
    assert found.rate == pytest.approx(100.0, rel=2e-3)


@pytest.mark.parametrize("axis", [[0.02, 0, 0], [0, 0, 0.05]])
def test_a_steady_turn_is_no_rest(rng, axis):
    imu, _ = made.moved(rng, lambda t: t[:, None] * axis, rate=50.0)
    tilt = ph.SO3.exp_map(-imu.time[:, None] * axis).rotate(made.UP)
    found = calibrate(replace(imu, accel=tilt + made.noise(rng, len(imu), 50, 2e-3)))
    assert lacks(found, "still", "gyro_bias", "gyro_noise")


def test_still_poses_give_the_accelerometers_matrix_and_bias(rng):
    imu = made.posed(rng, np.r_[made.FACES, rng.normal(size=(8, 3))])
    found = calibrate(imu)
    assert recovers(found, "accel_bias", "accel_matrix", "gyro_bias", "accel_noise")
    assert found.sigmas["accel_bias"].max() < 0.003
    at_rest = found.corrected(imu).accel.reshape(14, -1, 3)[:, 100:].mean(axis=1)
    np.testing.assert_allclose(at_rest[:6], made.GRAVITY * made.FACES, atol=0.01)
    scaled = calibrate(imu, gravity=9.78, only="accelerometer").accel_matrix
    np.testing.assert_allclose(scaled * 9.78, found.accel_matrix * 9.81, atol=1e-4)


def test_six_faces_give_no_cross_terms_and_five_give_nothing(rng):
    found = calibrate(made.posed(rng, made.FACES + rng.normal(0, 0.03, (6, 3))))
    assert recovers(found, "accel_bias", "accel_matrix")
    assert np.count_nonzero(found.accel_matrix) == 3
    five = calibrate(made.posed(rng, np.tile(made.FACES[:5], (3, 1))), only="accelerometer")
    assert lacks(five, "too few ways", "accel_bias", "accel_matrix")


def test_a_bias_that_changes_between_poses_is_refused(rng):
    imu = made.posed(rng, np.tile(made.FACES, (3, 1)))
    imu.accel[len(imu) // 2 :] += 0.3
    assert lacks(calibrate(imu, only="accelerometer"), "No one scale", "accel_bias")


def test_tumbling_gives_the_iron_with_honest_sigmas_despite_a_passing_magnet(rng):
    every = []
    for _ in range(5):
        imu, _ = made.moved(rng, made.waves(rng, 2.0, 0.4), rate=50.0)
        imu.magnetometer[200:300] += 40e-6
        imu.magnetometer[::50] = 0.0
        every.append(found := calibrate(imu, only="magnetometer"))
    assert 0.5 < np.sqrt(np.mean([scores(c, "hard_iron", "soft_iron") ** 2 for c in every])) < 1.5
    assert found.sigmas["hard_iron"].max() < 0.1e-6
    strength = np.linalg.norm(found.corrected(imu).magnetometer[300:], axis=1).reshape(-1, 50)
    assert not strength[:, 0].any()
    np.testing.assert_allclose(strength[:, 1:], np.linalg.norm(made.FIELD), atol=2.5e-6)


@pytest.mark.parametrize("sizes", [0.0, 0.2, [0, 0, 4], [0.15, 0.15, 4]])
def test_a_point_a_cap_or_a_ring_gives_no_iron(rng, sizes):
    imu, _ = made.moved(rng, made.waves(rng, sizes, 0.4), rate=50.0)
    assert lacks(calibrate(imu, only="magnetometer"), "too few ways", "hard_iron", "soft_iron")


@pytest.mark.parametrize("late", [-2.5371, 1.7e9])
def test_motion_capture_gives_the_offset_the_mounting_and_the_arm(rng, late):
    imu, poses = made.moved(rng, seconds=20.0, late=late)
    wxyz, position = poses.attitude.as_wxyz(), poses.position
    wxyz[::41], position[::53] = ph.SO3.random(len(wxyz[::41]), rng).as_wxyz(), 5.0
    position[500:600] = imu.gyro[2000:2100] = np.nan
    found = calibrate(imu, replace(poses, attitude=ph.SO3.from_wxyz(wxyz)))
    assert recovers(found, *PLACE, "gyro_bias", time_offset=late)
    assert (np.array([np.max(found.sigmas[name]) for name in PLACE]) < [1e-4, 5e-4, 1e-3]).all()


def test_an_arm_that_is_all_that_an_axis_feels_is_not_shrunk(rng):
    """A multirotor's thrust is along its own z, so its tilt follows its acceleration."""
    time, tilt = np.arange(3000) / 100, made.waves(rng, [0.1, 0.1, 0.3], 0.5)

    def attitude(t):
        return Rotation.from_rotvec(tilt(t))

    fine = np.arange(-1.0, 31.0, 1e-3)
    place = CubicSpline(fine, attitude(fine).apply(made.UP) - made.UP).antiderivative(2)
    imu, _ = made.moved(rng, tilt, rate=100.0, place=place)
    exact = ph.Trajectory(
        time=time, position=place(time), attitude=ph.SO3.from_scipy(attitude(time))
    )
    assert recovers(calibrate(imu, exact, only="mocap"), *PLACE, time_offset=0.0)


def test_clocks_that_drift_are_told_of(rng):
    with pytest.warns(ph.InputWarning, match=r"drift apart by (29|30)\d ppm"):
        found = calibrate(*made.moved(rng, seconds=20.0, drift=3e-4), only="mocap")
    assert abs(found.time_offset) < 1e-4 < 1e-3 < found.sigmas["time_offset"]


def test_turns_about_one_axis_give_the_offset_alone(rng):
    found = calibrate(*made.moved(rng, made.waves(rng, [0, 0, 1], 1.0), 15.0, 0.02), only="mocap")
    assert recovers(found, "time_offset", time_offset=0.02)
    assert lacks(found, "one axis", "mounting", "lever_arm")


def test_poses_that_cannot_be_matched_give_nothing(rng):
    imu, poses = made.moved(rng, seconds=15.0, rate=100.0)
    inverted = replace(poses, attitude=poses.attitude.inverse())
    assert lacks(calibrate(imu, inverted, only="mocap"), "do not match", *PLACE)
    in_feet = replace(poses, position=poses.position / 0.3048)
    assert lacks(calibrate(imu, in_feet, only="mocap"), "in metres", "lever_arm")
    assert lacks(calibrate(imu, poses.between(0, 0.2), only="mocap"), "too few", *PLACE)
    swinging = made.moved(rng, lambda t: np.sin(t[:, None] * [3, 6, 9]) / 2, 15.0, 0.9, rate=100.0)
    assert lacks(calibrate(*swinging, only="mocap"), "repeats", *PLACE)


def test_poses_are_moved_to_the_imu():
    """A body spins about z, and the IMU lies on its side one metre out."""
    time, zeros, spin = np.linspace(0, 1, 1001), np.zeros((1001, 3)), np.array([0.0, 0.0, 2.0])
    attitude = ph.SO3.exp_map(time[:, None] * spin)
    poses = ph.Trajectory(time=time + 0.25, position=zeros, velocity=zeros, attitude=attitude)
    side = [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
    known = Calibration(mounting=side, lever_arm=[1, 0, 0], time_offset="250 ms")
    cos, sin = np.cos(2 * time), np.sin(2 * time)
    for given in (poses, replace(poses, angular_velocity=zeros + spin)):
        found = known.at_imu(given)
        np.testing.assert_allclose(found.time, time, atol=1e-15)
        np.testing.assert_allclose(found.position, np.c_[cos, sin, 0 * cos], atol=1e-14)
        np.testing.assert_allclose(found.velocity, 2 * np.c_[-sin, cos, 0 * cos], atol=3e-3)
        np.testing.assert_allclose(found.attitude.rotate([0, 1, 0]), zeros + spin / 2, atol=1e-14)
    np.testing.assert_allclose(found.angular_velocity[0], [0, 2, 0], atol=1e-14)
    assert Calibration(gyro_noise=1e-3).at_imu(poses) is poses
    with pytest.warns(ph.InputWarning, match="no attitude"):
        known.at_imu(replace(poses, attitude=None))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda imu: imu.gyro, "read_imu"),
        (lambda imu: replace(imu, accel=imu.accel / 9.81), "in g"),
        (lambda imu: replace(imu, gyro=None, accel=imu.accel / 9.81), "in g"),
        (lambda imu: replace(imu, gyro=imu.gyro * 1e200), "no sensor"),
        (lambda imu: imu.between(0, 0), "fewer than two"),
    ],
)
def test_bad_logs_are_refused(rng, spoil, cause):
    with pytest.raises(ph.InputError, match=cause):
        calibrate(spoil(made.still(rng, 5)))


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_on_broad_the_gyro_trails_by_4_ms_and_a_magnet_that_goes_gives_no_iron(data):
    path = data / "broad/33_disturbed_attached_magnet_2cm.hdf5"
    found = calibrate(ph.read_imu(path), ph.read_trajectory(path, columns="wxyz=opt_quat"))
    assert found.time_offset == pytest.approx(-0.004, abs=5e-4)
    assert np.linalg.norm(found.mounting.log_map()) < np.radians(0.5)
    assert lacks(found, "the iron changes", "hard_iron")


def test_a_car_on_a_straight_road_determines_nothing(data):
    def load(name):
        return np.load(data / f"gnss_imu/{name}.npy")

    time, flip = load("imu/gyro_t"), np.array([1, -1, -1])
    held = load("imu/magnetometer_uncalibrated_t").searchsorted(time) - 1
    imu = ph.ImuLog(
        time=time,
        gyro=flip * load("imu/gyro_uncalibrated_value"),
        accel=flip * load("imu/accelerometer_value"),
        magnetometer=1e-6 * flip * load("imu/magnetometer_uncalibrated_value")[held.clip(0)],
    )
    assert not calibrate(imu).sigmas


def saved(name, log):
    np.savetxt(
        name,
        np.column_stack((table := log.to_arrow()).columns),
        "%.9g",
        ",",
        header=",".join(table.column_names),
        comments="",
    )
    return name


def test_several_logs_fill_one_file_that_kalibr_reads(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imu, poses = made.moved(rng, made.waves(rng, 1.5, 0.5), 20.0, 0.01, rate=100.0)
    commands = (
        [saved("still.csv", made.still(rng, 600, 20.0))],
        [saved("faces.csv", made.posed(rng, made.FACES))],
        [saved("imu.csv", imu), "--poses", saved("poses.csv", poses), "--json"],
    )
    still, faces, moving = (cli("calibrate", *each, "-o", "imu.yaml") for each in commands)
    assert "Not determined. It faces too few ways" in still.stdout
    assert "keeps its gyroscope_noise_density, accelerometer_noise_density" in faces.stdout
    said, found = json.loads(moving.stdout), Calibration.read("imu.yaml")
    assert said["undetermined"].keys() == {*made.DENSITIES, "accel_bias", "accel_matrix"}
    np.testing.assert_allclose(found.hard_iron, said["values"]["hard_iron"], rtol=1e-6)
    for name, truth in (TRUTH | {"time_offset": 0.01}).items():
        np.testing.assert_allclose(getattr(found, name), truth, atol=0.3 * np.abs(truth).max())
    assert found.noise == ph.inertial.ImuNoise.from_kalibr("imu.yaml")
    as_kalibr = yaml.safe_load(Path("imu.yaml").read_text())
    assert as_kalibr["gyroscope_random_walk"] == found.gyro_walk
    assert (as_kalibr["rostopic"], as_kalibr["update_rate"]) == ("/imu0", 20.0)


def test_the_command_writes_nothing_that_is_not_determined(rng, tmp_path):
    log, output = saved(tmp_path / "short.csv", made.still(rng, 0.5)), tmp_path / "imu.yaml"
    done = cli("calibrate", log, "-o", output)
    assert (done.exit_code, output.exists()) == (1, False)
    for flags, cause in (
        (["-o", tmp_path / "imu.txt"], ".yaml"),
        (["--only", "magnetometr"], "'magnetometer'"),
        (["--gravity", "32.2"], "On Earth"),
        (["--poses-rate", "100"], "with --poses"),
    ):
        done = cli("calibrate", log, *flags)
        assert (done.exit_code, cause in done.stderr) == (2, True)


def test_a_still_gyro_in_degrees_is_doubted(rng):
    gyro = np.degrees(rng.normal(0.001, 1e-3, (6000, 3)))
    with pytest.warns(ph.InputWarning, match="seems to be in deg/s"):
        calibrate(ph.ImuLog(time=np.arange(6000) / 100, gyro=gyro))


def test_a_matrix_that_is_not_symmetric_is_undone():
    """`calibrate` finds only symmetric ones, but a file may hold any."""
    matrix, true = np.array([[1, 0.1, 0], [0, 1, 0], [-0.05, 0, 1]]), np.array([1.0, 2.0, 9.0])
    imu = ph.ImuLog(time=[0.0], accel=[matrix @ true + 0.1])
    found = Calibration(accel_matrix=matrix, accel_bias=[0.1] * 3).corrected(imu)
    np.testing.assert_allclose(found.accel[0], true, rtol=1e-14)
