"""`navigate` is no surer than it has reason to be. The truth is a simulation's own state."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation
from support import cli, same_bits

import polhode as ph
from polhode.inertial import estimate_attitude, navigate
from polhode.jit import cache

HUSKY = "ros/robot_localization_test1.bag"
both_ways = pytest.mark.parametrize("causal", [False, True], ids=["smoothed", "causal"])
both_aids = pytest.mark.parametrize("with_fixes", [False, True], ids=["alone", "with fixes"])


def circling(radius=3, period=10, duration=60, yaw=0, rate=100, **more):
    circle = {"center": [radius, 0, 20], "radius": radius, "period": period, "yaw": yaw}
    scenario = {
        "step": 0.001,
        "sample_rate": rate,
        "vehicle": {"type": "quadrotor", "mass": 1.3, "inertia": [0.02, 0.02, 0.035]},
        "control": {"type": "pid"},
        "initial": {"position": [0, 0, 20]},
        "mission": [{"type": "circle", "duration": duration, **circle}],
        "imu": {"rate": rate, "gyro_noise": 1e-4, "accel_noise": 2e-3},
        "magnetometer": {"noise": "0.3 uT"},
        "fixes": {"rate": 5, "noise": 0.05},
    }
    return ph.simulate(scenario | more)


@pytest.fixture(scope="module")
def turning():
    return circling(yaw="1080 deg")


@pytest.fixture(scope="module")
def mission():
    """With a row at each of the IMU's samples."""
    run = ph.simulate("mission")
    return run.at(run.imu)


def rotations(log):
    return Rotation.from_quat(log.attitude.as_xyzw())


def yaw_error(found, run):
    """In degrees, for each row of a run that has the IMU's times."""
    east, north, _ = (rotations(found) * rotations(run).inv()).apply([1, 0, 0]).T
    return np.degrees(np.unwrap(np.arctan2(north, east)))


def sigmas(found, stem, axes):
    return np.sqrt(sum(found.trajectory.extras[stem + axis] ** 2 for axis in axes))


def told(cause, *arguments, **options):
    with pytest.warns(ph.InputWarning, match=cause) as caught:
        found = navigate(*arguments, **options)
    assert [each.filename for each in caught] == [__file__]
    return found


def misread(run, matrix=None, iron=(0, 0, 0)):
    field = run.imu.magnetometer @ (np.eye(3) if matrix is None else np.transpose(matrix))
    return replace(run.imu, magnetometer=field + 1e-6 * np.array(iron))


def disturbed(run, strength, world):
    added = rotations(run).inv().apply(1e-6 * np.outer(strength, world))
    return replace(run.imu, magnetometer=run.imu.magnetometer + added)


@both_ways
@both_aids
def test_a_sound_magnetometer_gets_no_word(turning, with_fixes, causal):
    found = navigate(turning.imu, turning.fixes if with_fixes else None, causal=causal)
    assert found.heading_found
    error = np.abs(yaw_error(found.trajectory, turning))
    assert (error < 3 * np.degrees(sigmas(found, "sigma_r", "z")))[1000:].all()


@both_aids
@pytest.mark.parametrize("iron", [(60, 0, 0), (-8, 6, 3)])
def test_hard_iron_is_named_and_taken_off(turning, iron, with_fixes):
    found = told("hard-iron", misread(turning, iron=iron), turning.fixes if with_fixes else None)
    said = re.search(r"about \((.*?)\) µT", found.notes[0])[1]
    assert np.array(said.split(","), float) == pytest.approx(iron, abs=1)
    assert found.heading_found
    assert np.abs(yaw_error(found.trajectory, turning)).max() < 1


FAULTS = {
    "soft iron": [[1.5, 0.3, 0], [0.3, 0.6, 0.1], [0, 0.1, 1]],
    "swapped": np.eye(3)[[1, 0, 2]],
    "upside down": np.diag([1, -1, -1]),
    "turned": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
}


@both_ways
@pytest.mark.parametrize("fault", FAULTS)
def test_a_magnetometer_that_does_not_fit_leaves_the_yaw_to_the_gyro(turning, fault, causal):
    found = told("magnetometer.*not used", misread(turning, FAULTS[fault]), causal=causal)
    assert not found.heading_found
    assert np.ptp(yaw_error(found.trajectory, turning)) < 10
    assert sigmas(found, "sigma_r", "z").min() > 1


@pytest.mark.parametrize("matrix", [*FAULTS.values(), -np.eye(3)], ids=[*FAULTS, "negated"])
def test_the_fixes_give_the_heading_where_the_magnetometer_does_not_fit(turning, matrix):
    found = told("magnetometer.*not used", misread(turning, matrix), turning.fixes)
    assert found.heading_found
    assert np.abs(yaw_error(found.trajectory, turning)).max() < 1


def test_a_declination_that_was_not_given_is_named_and_taken_off(mission):
    field = Rotation.from_euler("z", -20, degrees=True).apply([0, 20, -44]) - [0, 20, -44]
    imu = disturbed(mission, np.ones(len(mission)), field)
    found = told("20° too far east.*declination", imu, mission.fixes)
    assert np.abs(yaw_error(found.trajectory, mission)).max() < 1
    assert navigate(imu, mission.fixes, declination=np.radians(20)).notes == ()


@both_ways
def test_estimate_attitude_judges_the_magnetometer_in_any_unit(turning, causal):
    imu = misread(turning, iron=(60, 0, 0))
    with pytest.warns(ph.InputWarning, match="hard-iron"):
        found = estimate_attitude(imu.gyro, imu.accel, 0.01, imu.magnetometer * 1e7, causal=causal)
    error = yaw_error(found, turning)
    assert np.ptp(error) < 10
    assert (np.abs(error) < 3 * np.degrees(found.sigma[:, 2])).all()
    assert found.disturbed.all() == causal


def test_a_field_that_the_earth_does_not_have_gives_no_heading(mission):
    imu = misread(mission, iron=(90, 0, 0)).between(0, 3)
    assert not told("magnetometer", imu).heading_found


@both_aids
@pytest.mark.parametrize("world", [(25, -5, 10), (20, -20, 0)], ids=["stronger", "only turned"])
def test_a_disturbance_at_the_start_is_left_out(turning, world, with_fixes):
    imu = disturbed(turning, turning.time < 12, world)
    found = told("disturbed", imu, turning.fixes if with_fixes else None)
    assert found.heading_found
    assert np.abs(yaw_error(found.trajectory, turning)).max() < 2


def test_a_causal_filter_that_began_in_a_disturbance_has_not_found_the_heading(turning):
    imu = disturbed(turning, turning.time < 12, (20, -20, 0))
    assert not told("field changes", imu, causal=True).heading_found


def test_two_fields_that_hold_equally_long_give_no_heading(turning):
    found = told("magnetometer", disturbed(turning, turning.time < 30, (25, -5, 10)))
    assert not found.heading_found


def knocked(rate, load):
    def knock(t):
        begun, half, done = (ph.math.where(t > each, 1.0, 0.0) for each in (15.06, 15.1, 15.14))
        if load == "gyro":  # 37 deg of yaw in 0.08 s.
            return {"torque_body": ph.Vec3(0, 0, 14 * (begun - 2 * half + done))}
        return {"force_body": ph.Vec3(0, 0, 40 * (begun - done))}

    imu = {"rate": rate, "gyro_noise": 1e-3, "accel_noise": 2e-2}
    run = circling(5, 15, 20, rate=rate, model={"function": knock}, imu=imu)
    return run, replace(run.imu, magnetometer=None)


@pytest.mark.parametrize("rate", [10, 20])
def test_a_gyro_that_is_too_slow_is_named_and_the_sigmas_cover_it(rate):
    run, imu = knocked(rate, "gyro")
    found = told(rf"{rate} Hz the gyro is too slow.*t = 15\.1", imu, run.fixes)
    error = (rotations(found.trajectory) * rotations(run).inv()).magnitude()
    assert (error / sigmas(found, "sigma_r", "xyz")).max() < 3
    with pytest.warns(ph.InputWarning, match=f"{rate} Hz the gyro is too slow"):
        alone = estimate_attitude(imu.gyro, imu.accel, 1 / rate)
    assert abs(yaw_error(alone, run)[-1]) < 3 * np.degrees(alone.sigma[-1, 2])


def test_an_accelerometer_that_is_too_slow_is_named_and_the_sigmas_cover_it():
    run, imu = knocked(10, "accel")
    found = told("10 Hz the accelerometer is too slow", imu, run.fixes)
    error = np.linalg.norm(found.trajectory.velocity - run.velocity, axis=1)
    assert (error / sigmas(found, "sigma_v", "xyz")).max() < 4


def test_an_imu_that_follows_the_same_motion_gets_no_word():
    run, imu = knocked(500, "gyro")
    assert navigate(imu, run.fixes).notes == ()


@both_ways
@pytest.mark.parametrize(("memory", "white"), [(60, 0), (600, 0), (60, 0.5)])
def test_a_receiver_that_is_as_far_off_as_it_says_is_not_called_overstated(
    mission, memory, white, causal, rng
):
    kept, shape = np.exp(-0.2 / memory), mission.fixes.position.shape
    wander = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(0, 1.5, (30000, 3)), axis=0)
    error = wander[-shape[0] :] + rng.normal(0, white, shape)
    fixes = replace(mission.fixes, position=mission.fixes.position + error)
    found = told("errors persist", mission.imu, fixes, fix_sigma=1.5, causal=causal)
    assert found.fit == "consistent"
    assert sigmas(found, "sigma_p", "x").min() > 1.5


@pytest.mark.filterwarnings("ignore:.*errors persist")
@pytest.mark.parametrize("sigma", [0.15, 1.5, 5])
def test_sigmas_that_are_far_too_large_are_called_overstated(mission, sigma):
    assert navigate(mission.imu, mission.fixes, fix_sigma=sigma).fit == "cautious"


def poses(run, rng, turn=None, noise=0.002):
    """At 10 Hz, between the IMU's samples."""
    time = np.arange(0.0025, run.time[-1], 0.1)
    there = run.at(time)
    attitude = rotations(there) * Rotation.from_rotvec(rng.normal(0, noise, (len(time), 3)))
    return ph.Trajectory(
        time=time,
        position=there.position + rng.normal(0, 0.02, there.position.shape),
        attitude=ph.SO3.from_scipy(attitude if turn is None else turn(attitude)),
    )


@pytest.fixture(scope="module")
def unguided(mission):
    return replace(mission.imu, magnetometer=None)


@both_ways
def test_attitudes_among_the_fixes_give_the_heading_of_a_take_off(mission, unguided, rng, causal):
    run, imu = mission.between(0, 5), unguided.between(0, 5)
    fixes = poses(run, rng)
    found = navigate(imu, fixes, fix_sigma=0.02, causal=causal)
    assert found.heading_found
    assert np.abs(yaw_error(found.trajectory, run)[1:]).max() < 0.5
    assert not told("not revealed", imu, fixes, fix_sigma=0.02, attitudes=False).heading_found


def test_noisy_attitudes_are_weighed_by_their_scatter(mission, unguided, rng):
    found = navigate(unguided, poses(mission, rng, noise=0.03))
    assert 0.03 <= found.attitude_sigma < 0.06
    error = np.abs(yaw_error(found.trajectory, mission))
    assert (error < 3 * np.degrees(sigmas(found, "sigma_r", "z"))).all()


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (lambda r: r.inv(), "tilt"),
        (lambda r: r * Rotation.from_euler("x", 5, degrees=True), "tilt is 5°"),
        (lambda r: Rotation.from_euler("z", 20, degrees=True) * r, "heading is 20°"),
    ],
    ids=["inverse", "mounted", "another north"],
)
def test_attitudes_that_do_not_fit_are_named_and_change_nothing(
    mission, unguided, rng, turn, cause
):
    fixes = poses(mission, rng, turn)
    found = told(f"attitudes were not used, as their {cause}", unguided, fixes)
    without = navigate(unguided, replace(fixes, attitude=None))
    assert found.attitude_sigma is None
    assert same_bits(found.trajectory.attitude.as_wxyz(), without.trajectory.attitude.as_wxyz())


def test_attitudes_that_flip_are_refused_even_at_the_start(mission, unguided, rng):
    def flip(r):
        return r * Rotation.from_rotvec(np.outer(np.arange(len(r)) % 100 < 4, [0, 0, 3]))

    found = told("attitudes refused as outliers: 36,", unguided, poses(mission, rng, flip))
    assert np.abs(yaw_error(found.trajectory, mission)).max() < 0.5


def test_the_command_uses_attitudes_unless_told_not_to(mission, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ph.write(mission.imu.between(0, 5), "imu.csv")
    ph.write(poses(mission.between(0, 5), rng), "poses.csv")
    line = ("navigate", "imu.csv", "--fixes", "poses.csv", "--json")
    said = [
        json.loads(cli(*line, *flags).stdout)["fixes"]["attitude_sigma"]
        for flags in (["--attitude-sigma", "1 deg"], ["--no-attitudes"])
    ]
    assert said == [pytest.approx(np.radians(1)), None]


@pytest.mark.parametrize(
    ("name", "drifts"),
    [("wheel_odom", True), ("vio", True), ("mocap_odom", False), ("flywheel", False)],
)
def test_a_table_is_known_for_odometry_by_its_name(mission, unguided, tmp_path, name, drifts):
    ph.write(mission.fixes, tmp_path / f"{name}.csv")
    fixes = ph.read_trajectory(tmp_path / f"{name}.csv")
    found = told("odometry", unguided, fixes) if drifts else navigate(unguided, fixes)
    assert (found.heading_found, sigmas(found, "sigma_p", "xy")[-1] > 0.3) == (not drifts, drifts)
    stated = replace(fixes, extras={"dead_reckoned": np.zeros(len(fixes))})
    assert navigate(unguided, stated).heading_found


def test_the_sigmas_of_wheel_odometry_cover_its_distance_from_the_gps(data):
    imu, gps = ph.read_imu(data / HUSKY), ph.read_trajectory(data / HUSKY, select="/fix")
    odometry = ph.read_trajectory(data / HUSKY, select="/husky_velocity_controller/odom")
    found = told("odometry, which drifts", imu, odometry)
    ours, time = found.trajectory, gps.in_frame_of(imu).time
    level = [np.interp(time, ours.time, ours.position @ [1, 1j, 0]), gps.position @ [1, 1j, 0]]
    wheels, truth = (each - each[0] for each in level)
    turn = np.vdot(wheels, truth)
    error = np.abs(wheels * turn / abs(turn) - truth)
    sigma = np.interp(time, ours.time, sigmas(found, "sigma_p", "xy"))
    assert 0.1 < np.sqrt(np.mean(error**2) / np.mean(sigma**2)) < 2
    assert not found.heading_found


@pytest.mark.filterwarnings("always::polhode.InputWarning")
def test_a_ground_robot_gets_its_heading_from_its_wheels_or_is_told_how(data, tmp_path):
    said = json.loads(cli("navigate", data / HUSKY, "--json", "-o", tmp_path / "a.parquet").stdout)
    assert (said["heading_found"], [*said["aids"]]) == (True, ["position", "wheel speed"])
    ours = ph.read_trajectory(tmp_path / "a.parquet")
    own = ph.read_trajectory(data / HUSKY, select="/imu/data").at(ours, max_gap=9)
    # The IMU's own yaw is a compass's, whose deviation is a constant and a sine of the heading.
    east, north, _ = ours.attitude.rotate([0, 0, -1]).T
    terms, error = np.c_[east, north, np.ones(len(ours))], yaw_error(ours, own)
    assert np.std(error - terms @ np.linalg.lstsq(terms, error)[0]) < 8
    assert "orientation in /imu/data" in cli("navigate", data / HUSKY, "--no-aids").stderr


def test_the_estimate_has_the_origin_of_its_fixes(mission):
    fixes = replace(mission.fixes, origin=[47.0, 8.0, 500.0])
    assert navigate(mission.imu, fixes).trajectory.origin.tolist() == [47.0, 8.0, 500.0]


def test_a_long_compilation_is_announced_once_and_only_when_it_happens(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("POLHODE_CACHE", str(tmp_path))

    @cache.announcing
    def notices(*recipes):
        caplog.clear()
        for recipe in recipes:
            cache.cached(recipe, lambda: b"code")
        return [each.startswith("notices is compiling") for each in caplog.messages]

    long = "a" * 10**6, "b" * 10**6
    assert (notices("short"), notices(*long), notices(*long)) == ([], [True], [])
