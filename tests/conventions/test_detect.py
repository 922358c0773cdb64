import json
import shlex

import motions
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import cli

import polhode as ph

pytestmark = pytest.mark.filterwarnings("ignore::polhode.InputWarning")


@pytest.mark.parametrize("name", motions.REAL)
def test_real_logs_rewritten_every_way_are_never_wrong(data, name):
    motion = motions.real(data, name)
    for way in motions.WAYS:
        # With x up, the numbers are also those of a remounted IMU with z up.
        open_question = name in motions.STILL or "x" in way[2]
        assert motions.outcome(motions.detect(motion, way), way) == (
            "undecided" if open_question else "right"
        ), way


@pytest.mark.parametrize("kind", motions.KINDS)
def test_synthetic_motions_are_never_wrong(kind):
    for found, way, late in motions.sweep(kind, 30):
        allowed = {"still": ["undecided"], "tumbling": ["right"], "offset": ["right"]}
        assert motions.outcome(found, way) in allowed.get(kind, ["right", "undecided"])
        if kind == "offset":
            assert found.time_offset == pytest.approx(late, abs=2e-3)


def test_mounting_and_rates_in_the_world_are_found(rng):
    time, attitude, _, gyro, accel, _ = motions.synthetic("tumbling", rng)
    mounting, given = Rotation.random(rng=rng), {"time": time, "quaternion": attitude.as_quat()}
    found = ph.conventions.detect(
        **given, gyro=mounting.inv().apply(gyro), accel=mounting.inv().apply(accel)
    )
    assert (found.order, found.rate_axes, found.accel_unit) == ("xyzw", "body", "m/s^2")
    assert np.allclose(found.mounting, mounting.as_matrix(), atol=0.01)
    found = ph.conventions.detect(**given, gyro=attitude.apply(gyro), accel=accel)
    assert (found.order, found.direction, found.rate_axes) == ("xyzw", "body_to_world", "world")
    assert "rate axes" in found.against("ros")[0]


def remounted(motion, mounting):
    time, attitude, imu_time, gyro, accel = motion[:5]
    turned = (mounting.inv().apply(np.array(each)) for each in (gyro, accel))
    return motions.detect((time, attitude, imu_time, *turned), motions.WAYS[0])


def degrees_between(matrix, rotation):
    return np.degrees((Rotation.from_matrix(matrix) * rotation.inv()).magnitude())


@pytest.mark.parametrize(
    "name",
    [
        "tumvi/room4/groundtruth.csv.gz",
        "px4/ekf_failure.ulg.gz",
        "ros/robot_localization_test1.bag",
    ],
)
def test_a_mounting_of_a_few_degrees_is_reported(data, name):
    motion = motions.real(data, name)
    for turn in ([0, 7, 0], [-2, 0, 0], [0, 0, 3], [5, -6, 9]):
        found = remounted(motion, mounting := Rotation.from_rotvec(turn, degrees=True))
        assert degrees_between(found.mounting, mounting) < 0.5
        assert "remounted, by" in found.answer


def test_a_few_degrees_from_any_exchange_of_axes_are_found_and_said(rng):
    motion, turn = motions.synthetic("tumbling", rng), Rotation.from_euler("y", 3, degrees=True)
    for square in Rotation.create_group("O"):
        if np.allclose(square.as_rotvec(), [0, -np.pi / 2, 0]):
            continue  # These are also the numbers of a world with x up, and stay undecided.
        found = remounted(motion, turn * square)
        assert degrees_between(found.mounting, turn * square) < 0.05
        assert "3.0° about +y" in found.answer
        assert ("x→" in found.answer) == (square.magnitude() > 0)
        assert "°" not in remounted(motion, square).answer


@pytest.mark.parametrize("name", [name for name in motions.REAL if name not in motions.STILL])
def test_real_logs_have_no_mounting_but_for_ardupilots_trim(data, name):
    """That log's parameters AHRS_TRIM_X and AHRS_TRIM_Y are 1.18° and 0.30°."""
    found = motions.detect(motions.real(data, name), motions.WAYS[0])
    if "ardupilot" in name:
        trim = Rotation.from_rotvec([1.18, -0.30, 0], degrees=True)  # Our y is to the left.
        assert degrees_between(found.mounting, trim) < 0.5
    else:
        assert np.array_equal(found.mounting, np.eye(3))


@pytest.mark.parametrize("kind", ["noisy", "yaw alone", "one axis"])
def test_noise_is_not_taken_for_a_mounting(kind, rng):
    for _ in range(25):
        found = motions.detect(motions.synthetic(kind, rng), motions.WAYS[0])
        assert found.mounting is None or np.array_equal(found.mounting, np.eye(3))
        assert "axes go to" not in str(found)


def test_turning_about_one_axis_shows_how_far_that_axis_is_off(rng):
    mounting = Rotation.from_euler("x", 5, degrees=True)
    time, _, _, gyro, *_ = motions.synthetic("still", rng)
    attitude = Rotation.from_rotvec(np.outer(np.sin(time), [0, 0, 1]))
    gyro, accel = gyro + np.outer(np.cos(time), [0, 0, 1]), np.outer(time**0, [0, 0, 9.81])
    found = remounted((time, attitude, time, gyro, accel), mounting)
    assert found.mounting is None
    assert "That axis is 5.0° apart" in str(found)


def test_a_header_that_lies_is_caught_and_the_command_mends_it(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    time, attitude, _, gyro, accel, _ = motions.synthetic("tumbling", rng)
    table = np.c_[time, attitude.inv().as_quat(), np.degrees(gyro), accel]
    np.savetxt("log.csv", table, delimiter=",", header="t,qw,qx,qy,qz,gx,gy,gz,ax,ay,az")
    done = cli("detect", "log.csv", "--json", "--expect", "ros")
    found = json.loads(done.stdout)
    assert [found[key] for key in motions.FIELDS] == ["xyzw", "world_to_body", "+z", "deg/s"]
    assert (done.exit_code, len(found["contradictions"]), len(found["unexpected"])) == (1, 3, 1)
    assert cli("detect", "log.csv", "--expect", "xyzw,jpl,body_to_world").exit_code == 0
    for command in found["commands"]:
        assert cli(*shlex.split(command)[1:]).exit_code == 0
    assert np.allclose(
        ph.read_trajectory("converted.csv").attitude.as_matrix(), attitude.as_matrix()
    )
    assert np.allclose(ph.read_imu("converted-imu.csv").gyro, gyro)


@pytest.mark.parametrize(
    ("name", "imu", "answers"),
    [
        ("px4/ekf_failure.ulg.gz", None, ["wxyz", "body_to_world", "-z", "rad/s"]),
        ("px4/sample_log_small.ulg.gz", None, [None] * 4),
        ("ardupilot/log171.bin.gz", None, ["wxyz", "body_to_world", "-z", "rad/s"]),
        ("ros/robot_localization_test1.bag", None, ["xyzw", "body_to_world", "+z", "rad/s"]),
        (
            "trajectories/tum/V102.txt",
            "euroc/V1_02_medium/imu0.csv.gz",
            ["xyzw", "body_to_world", "+z", "rad/s"],
        ),
        ("trajectories/kitti/KITTI_00_gt.txt.gz", None, [None] * 4),
    ],
)
def test_files_as_they_are(data, name, imu, answers):
    found = ph.conventions.detect(data / name, imu and data / imu)
    assert [getattr(found, key) for key in motions.FIELDS] == answers
    assert not found.contradictions
    assert "kitti" not in name or "along body +z" in str(found)


def test_bad_input_is_named(rng):
    time, attitude, _, gyro, _, _ = motions.synthetic("tumbling", rng)
    with pytest.raises(ph.InputError, match="do not overlap"):
        ph.conventions.detect(
            time=time, quaternion=attitude.as_quat(), gyro=gyro, imu_time=time + 99
        )
    with pytest.raises(ph.InputError, match="not unit quaternions"):
        ph.conventions.detect(time=time, quaternion=3 * attitude.as_quat(), gyro=gyro)
    short = ph.conventions.detect(time=time[:2], quaternion=attitude[:2].as_quat(), gyro=gyro[:2])
    assert short.order is None


def test_files_and_arrays_are_not_mixed():
    with pytest.raises(ph.InputError, match="with a file has no use for gyro"):
        ph.conventions.detect("log.csv", gyro=np.zeros((2, 3)))
    with pytest.raises(ph.InputError, match="with arrays has no use for imu"):
        ph.conventions.detect(imu="imu.csv", time=[0, 1], quaternion=[[1, 0, 0, 0]] * 2)
