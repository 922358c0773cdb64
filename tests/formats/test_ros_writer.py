"""Bags are read back by Foxglove's own library, which shares nothing with the writer."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation
from support import cli, scenario

import polhode as ph

SENSED = scenario(
    duration=0.3,
    epoch="2030-01-01T00:00:00Z",
    world={"type": "wgs84", "latitude_deg": 47, "longitude_deg": 8, "altitude": 400},
    imu={"rate": 100, "gyro_noise": 1e-3},
    magnetometer={"field": [1e-5, 2e-5, -4e-5]},
    fixes={"rate": 10},
)


def topics(path):
    found = defaultdict(list)
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        assert reader.get_summary().chunk_indexes
        for _, channel, record, message in reader.iter_decoded_messages():
            header = getattr(message, "transforms", [message])[0].header
            assert header.stamp.sec * 10**9 + header.stamp.nanosec == record.log_time
            found[channel.topic].append(message)
    return found


def rows(messages, path, parts="xyz"):
    def part(message, name):
        for step in (*filter(None, path.split(".")), name):
            message = getattr(message, step)
        return message

    return np.array([[part(each, name) for name in parts] for each in messages])


def test_a_run_is_odometry_tf_imu_and_fixes(tmp_path):
    run = ph.simulate(SENSED)
    ph.write(run, tmp_path / "run.mcap")
    bag = topics(tmp_path / "run.mcap")
    odometry, tf = bag["/odom"], [each.transforms[0] for each in bag["/tf"]]
    assert (odometry[0].header.frame_id, odometry[0].child_frame_id) == ("map", "base_link")
    assert odometry[1].header.stamp.sec == 1893456000
    assert (rows(odometry, "pose.pose.position") == run.position).all()
    assert (rows(tf, "transform.translation") == run.position).all()
    assert (rows(tf, "transform.rotation", "wxyz") == run.attitude.as_wxyz()).all()
    turn = Rotation.from_quat(rows(odometry, "pose.pose.orientation", "xyzw"))
    in_world = turn.apply(rows(odometry, "twist.twist.linear"))
    np.testing.assert_allclose(in_world, run.velocity, atol=1e-14)
    assert (rows(odometry, "twist.twist.angular") == run.angular_velocity).all()
    assert (rows(bag["/imu"], "angular_velocity") == run.imu.gyro).all()
    assert (rows(bag["/imu"], "linear_acceleration") == run.imu.accel).all()
    assert bag["/imu"][0].orientation_covariance[0] == -1
    assert (rows(bag["/mag"], "magnetic_field") == run.imu.magnetometer).all()
    places = rows(bag["/fix"], "", ("latitude", "longitude", "altitude")) - [47, 8, 400]
    metres = places[:, [1, 0, 2]] * [76_060.7, 111_177.8, 1]  # Of a degree there.
    np.testing.assert_allclose(metres, run.fixes.position, atol=1e-3)


@pytest.mark.parametrize(
    ("kept", "names"),
    [
        (["position"], {"/tf", "/position"}),
        (["attitude", "angular_velocity"], {"/tf", "/attitude", "/angular_velocity"}),
        (["position", "attitude"], {"/tf", "/pose"}),
        (["position", "attitude", "angular_velocity"], {"/tf", "/odom"}),
        (["velocity"], {"/velocity"}),
    ],
)
def test_what_a_log_lacks_is_not_made_up(tmp_path, kept, names):
    run = ph.simulate(scenario(duration=0.2))
    ph.write(
        ph.Trajectory(time=run.time, **{k: getattr(run, k) for k in kept}), tmp_path / "a.mcap"
    )
    bag = topics(tmp_path / "a.mcap")
    assert bag.keys() == names
    assert np.isnan(rows(bag["/odom"], "twist.twist.linear")).all()


def test_other_columns_go_by_their_names_and_times_start_at_zero(tmp_path):
    extras = {"volts": [12.0, 11.5, 11.0], "mode": ["a", "b", "c"]}
    log = ph.Trajectory(time=[-1, 0, 1], position=[[0, 0, 1], [np.nan] * 3, [0, 0, 3]])
    with pytest.warns(ph.InputWarning) as said:
        ph.write(replace(log, extras=extras), tmp_path / "a.mcap")
    assert ["mode" in str(said[0].message), "1 s is added" in str(said[1].message)] == [True] * 2
    bag = topics(tmp_path / "a.mcap")
    assert [(x.name, *x.position) for x in bag["/signals"]] == [
        (["volts"], v) for v in (12, 11.5, 11)
    ]
    assert [each.header.stamp.sec for each in bag["/position"]] == [0, 2]


def test_the_command_line_writes_a_bag_and_reads_it_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("simulate", "flip", "-o", "flip.mcap").exit_code == 0
    assert (
        cli("convert", "flip.mcap", "a.csv", "--format", "mcap", "--select", "odom").exit_code == 0
    )
    run = ph.simulate("flip")
    np.testing.assert_allclose(ph.read_trajectory("a.csv").velocity, run.velocity, atol=1e-13)
    assert "its own convention" in cli("convert", "a.csv", "b.mcap", "--to", "px4").stderr
    assert "one run" in cli("simulate", "flip", "--runs", 2, "-o", "b.mcap").stderr
    assert not (tmp_path / "b.mcap").exists()


def test_a_depth_image_projects_onto_what_it_saw(tmp_path):
    """By the bag's own camera matrix and transforms, every point is on the ground."""
    camera = {"resolution": [8, 6], "mounting": {"euler": [0.3, 1.2, 0], "sequence": "ZYX"}}
    given = scenario(
        duration=0.1,
        ground=True,
        initial__attitude={"wxyz": [1, 0, 0, 0]},
        camera=camera | {"lever_arm": [0.1, 0, 0.2]},
    )
    ph.write(ph.simulate(given), tmp_path / "a.mcap")
    bag = topics(tmp_path / "a.mcap")
    image, info = bag["/depth/image"][-1], bag["/depth/camera_info"][-1]
    depth = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
    row, column = np.nonzero(np.isfinite(depth))
    rays = np.linalg.solve(np.reshape(info.k, (3, 3)), [column, row, np.ones(len(row))])
    points, frame = (rays * depth[row, column]).T, image.header.frame_id
    latest = {each.transforms[0].child_frame_id: each.transforms[0] for each in bag["/tf"]}
    while frame != "map":
        turn = Rotation.from_quat(rows([latest[frame]], "transform.rotation", "xyzw")[0])
        points = turn.apply(points) + rows([latest[frame]], "transform.translation")
        frame = latest[frame].header.frame_id
    assert len(points) > 20
    np.testing.assert_allclose(points[:, 2], 0, atol=1e-6)
