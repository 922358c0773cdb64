"""COLMAP's images and g2o's vertices."""

import struct
from pathlib import Path

import log_builders as build
import numpy as np
import pytest
from known_motion import TRACK, assert_right

import polhode as ph

FILES = Path(__file__).parent / "exports"
TO_CAMERA = TRACK.attitude.inv()
POSES = np.c_[TO_CAMERA.as_quat(scalar_first=True), -TO_CAMERA.apply(TRACK.position)]


@pytest.mark.parametrize("name", ["colmap_images.txt", "colmap_images_no_points.txt", "graph.g2o"])
def test_poses_with_no_times_are_counted_off(name):
    assert_right(ph.read_trajectory(FILES / name, rate=5), TRACK, "position attitude")
    with pytest.warns(ph.InputWarning, match="no times"):
        assert ph.read_trajectory(FILES / name).time.tolist() == list(range(15))


def images(names):
    """In another order than that of their names, as COLMAP's are."""
    return [(99 - k, POSES[k].tolist(), names[k]) for k in np.random.default_rng(0).permutation(15)]


def test_colmaps_images_go_by_their_names(saved):
    lines = [
        f"{n} {' '.join(map(str, pose))} 1 {name}\n{'1.5 2.5 -1 ' * 100_000}\n"
        for n, pose, name in images([f"frame {k}.jpg" for k in range(15)])
    ]
    log = ph.read_trajectory(saved("".join(lines)), rate=5)
    assert_right(log, TRACK, "position attitude")
    assert (log.world, log.extras["image"][10]) == ("COLMAP", "frame 10.jpg")


def test_an_image_whose_name_is_cut_off_is_left_out(saved):
    text = (FILES / "colmap_images_no_points.txt").read_text().partition("8.jpg")[0]
    with pytest.warns(ph.InputWarning, match="cut off"):
        log = ph.read_trajectory(saved(text), rate=5)
    assert log.extras["image"].tolist() == [f"{k:04}.jpg" for k in range(8)]


def test_colmaps_binary_images_named_for_their_stamps(saved):
    stamps = 1_403_636_579_763_555_584 + 200_000_000 * np.arange(15)
    records = [
        struct.pack("<I7dI", n, *pose, 1) + name.encode() + b"\0" + struct.pack("<Q", 2) + bytes(48)
        for n, pose, name in images([f"{stamp}.png" for stamp in stamps])
    ]
    path = saved(struct.pack("<Q", 15) + b"".join(records), name="images.bin")
    for log in map(ph.read_trajectory, (path, path.parent)):
        assert_right(log, TRACK, "position attitude")
        assert log.stamps_ns.tolist() == stamps.tolist()


def test_a_planar_graph(saved):
    text = "VERTEX_SE2 1 3 4 1.5\nEDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\n"
    text += "VERTEX_XY 7 5 5\nVERTEX_SE2 0 1 2 0\n"
    log = ph.read_trajectory(saved(text), rate=1)
    assert log.position.tolist() == [[1, 2, 0], [3, 4, 0]]
    assert build.yaw_deg(log) == pytest.approx([0, np.degrees(1.5)])
    with pytest.raises(ph.InputError, match="line 1: a VERTEX_SE2 is"):
        ph.read_trajectory(saved(text.replace(" 1.5", "")))
