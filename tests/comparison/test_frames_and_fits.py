"""The origin, the vertical, alignments that the motion leaves open, and ordinary error."""

import json
import re
from dataclasses import replace

import earth
import numpy as np
import pytest
from earth import HERE, THERE, flight, track
from scipy.signal import lfilter
from support import cli

import polhode as ph
from polhode.report.comparison import comparison_page

quietly = pytest.mark.filterwarnings("ignore::polhode.InputWarning")

TIME = np.arange(1500) / 50
MOVING = np.sin(np.outer(TIME, [0.4, 0.3, 0.5]))
LINE = np.outer(TIME, [0.6, 0.8, 0.0])
TUMBLING = ph.SO3.exp_map(np.sin(np.outer(TIME, [0.7, 1.3, 0.3])))


def turn(*degrees):
    return ph.SO3.exp_map(np.radians(degrees))


def turned(log, by):
    return replace(log, position=by.rotate(log.position), attitude=by @ log.attitude)


def path(position):
    return ph.Trajectory(time=TIME[: len(position)], position=position)


def wander(rng, sigma, rows=300):
    kept = np.exp(-1 / rows)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(0, sigma, (3000, 3)), 0)[1500:]


def worst_degrees(found):
    return [np.degrees(found.absolute[k].max()) for k in ("angle", "heading", "inclination")]


# Origins and clocks


def test_tracks_that_are_kilometres_apart_are_that_far_apart(tmp_path):
    ours, true = (
        np.linspace(start, start + np.array([0.005, 0, 0]), 50) for start in (THERE, HERE)
    )
    found = ph.compare(track(tmp_path / "e.csv", ours), track(tmp_path / "t.csv", true))
    chords = np.linalg.norm(earth.centred(ours) - earth.centred(true), axis=1)
    assert found.absolute["position"] == pytest.approx(chords, rel=1e-12)
    assert np.array_equal(found.estimate.origin, HERE)


def test_one_motion_from_two_origins_has_no_error_even_with_holes():
    there = flight(THERE)
    there.position[7] = np.nan
    with pytest.warns(ph.InputWarning, match="1 rows with NaN"):
        errors = ph.compare(there, flight(HERE)).absolute
    assert (errors["position"].max() < 1e-7, errors["angle"].max() < 1e-12) == (True, True)


def test_an_unknown_origin_is_in_the_notes_unless_an_alignment_finds_it():
    local, truth = flight(THERE, geodetic=None), flight(HERE)
    with pytest.warns(ph.InputWarning, match="estimate does not say where its own is"):
        found = ph.compare(local, truth)
    assert "origin" in str(comparison_page("a", found).sections[0].facts)
    assert ph.compare(local, truth, align="rigid").notes == ()


@quietly
def test_an_autopilots_estimate_meets_fixes_that_start_elsewhere(data):
    """Its first fix here is 40 m from its origin. The receiver states an accuracy of metres."""
    onboard = ph.read_trajectory(log := data / "px4/ekf_failure.ulg.gz")
    gnss = ph.read_trajectory(log, select="gnss").between(78.8, 110)
    fixes = ph.Trajectory(time=gnss.time, geodetic=gnss.geodetic, velocity=gnss.velocity)
    found = ph.inertial.navigate(ph.read_imu(log).between(78.7, 110), fixes)
    assert np.median(ph.compare(found.trajectory, onboard).absolute["position"]) < 4.0


def test_clocks_that_cannot_be_related_get_an_offset_that_works(tmp_path):
    ph.write(replace(path(MOVING), time=TIME + 81.5), tmp_path / "boot.csv")
    ph.write(replace(path(MOVING), epoch_ns=1_709_294_400 * 10**9), tmp_path / "dated.csv")
    words = "compare", tmp_path / "boot.csv", tmp_path / "dated.csv", "--json"
    said = cli(*words).stderr
    assert re.search("2024-03-01T12:00.* truth has dates, and the estimate counts", said)
    found = json.loads(cli(*words, *re.search(r"--time-offset \S+", said)[0].split()).stdout)
    assert (found["pairs"], found["absolute"]["position_m"]["max"]) == (1500, 0.0)


# Alignments that the motion does not determine


@pytest.mark.parametrize("align", ["yaw", "rigid", "similarity"])
@pytest.mark.parametrize("noise", [1e-12, 1e-3, 2.0])
def test_a_truth_that_is_still_but_for_noise_is_refused(rng, align, noise):
    still = path(rng.normal([1.1, 2.3, 0.7], noise, MOVING.shape))
    for estimate in (MOVING, rng.normal(0, 0.01, MOVING.shape)):
        with pytest.raises(ph.InputError, match="truth stands still"):
            ph.compare(path(estimate), still, align=align)


def test_a_truth_that_only_wanders_gives_no_scale(rng):
    drifting = path(rng.normal(0, 0.1, MOVING.shape).cumsum(axis=0))
    with pytest.raises(ph.InputError, match="truth stands still"):
        ph.compare(drifting, path(wander(rng, 1e-3)), align="similarity")
    for estimate, truth in ((drifting, wander(rng, 1.0)), (path(MOVING), 1e-4 * MOVING)):
        with pytest.warns(ph.InputWarning, match="scale is not determined"):
            ph.compare(estimate, path(truth), align="similarity")


@pytest.mark.parametrize(
    ("line", "align"), [(LINE, "rigid"), (LINE, "similarity"), (np.outer(TIME, [0, 0, 1]), "yaw")]
)
def test_a_line_leaves_the_turn_about_it_open(rng, line, align):
    for error in (lambda sigma: rng.normal(0, sigma, line.shape), lambda sigma: wander(rng, sigma)):
        with pytest.warns(ph.InputWarning, match="one line.* not determined"):
            ph.compare(path(line + error(0.05)), path(line + error(0.002)), align=align)


def test_too_few_rows_for_an_alignment_are_named(rng):
    with pytest.warns(ph.InputWarning, match=r"too few pairs of rows \(3\)"):
        ph.compare(path(np.eye(3) + rng.normal(0, 0.01, (3, 3))), path(np.eye(3)), align="rigid")


@pytest.mark.parametrize("align", ["yaw", "rigid", "similarity"])
def test_an_alignment_that_is_determined_is_not_doubted(rng, align):
    noisy = MOVING + rng.normal(0, 0.3, MOVING.shape)
    pairs = [(noisy, MOVING), (MOVING + wander(rng, 0.1), MOVING), (noisy / 1e3, MOVING / 1e3)]
    pairs += [(noisy * size, MOVING * size) for size in (1e-100, 1e100)]
    pairs += [(1e3 * noisy, MOVING), (LINE + wander(rng, 0.05), LINE)][: 1 + (align == "yaw")]
    for pair in pairs:
        assert ph.compare(*map(path, pair), align=align).notes == ()


# The vertical


@pytest.fixture
def kitti(data):
    return ph.read_trajectory(data / "trajectories/kitti/KITTI_00_gt.txt.gz")


@pytest.mark.parametrize("stop", [5, 100, 500])  # It drives straight on for the first 8 s.
def test_heading_is_about_the_vertical_of_kitti_poses(kitti, stop):
    truth = kitti.between(stop=stop)
    for by, align, expected in (
        (turn(0, 5, 0), "none", [5, 5, 0]),
        (turn(0, 5, 0), "yaw", [0, 0, 0]),
        (turn(0, 0, 5), "none", [5, 0, 5]),
    ):
        found = ph.compare(turned(truth, by), truth, align=align)
        assert worst_degrees(found) == pytest.approx(expected, abs=1e-9)


def test_a_page_of_kitti_poses_is_upright(kitti):
    page = comparison_page("a", ph.compare(kitti, kitti))
    figure = page.sections[-1].plots[0].figure
    assert (figure.layout.scene.zaxis.title.text, "vertical is -y" in page.subtitle) == (
        "-y (m)",
        True,
    )
    assert np.nanmax(figure.data[0].z) == pytest.approx(-kitti.position[:, 1].min(), rel=1e-6)


@quietly
def test_poses_in_kittis_format_whose_z_is_up_are_known_by_their_path(kitti, tmp_path):
    lidar = ph.SO3.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    truth = turned(replace(kitti, attitude=kitti.attitude @ lidar.inverse()), lidar)
    ph.write(truth, tmp_path / "lidar.kitti")
    found = ph.compare(turned(truth, turn(0, 0, 5)), tmp_path / "lidar.kitti")
    assert worst_degrees(found) == pytest.approx([5, 5, 0], abs=1e-9)


def test_the_vertical_of_another_world_is_read_from_its_name_or_asked_for():
    truth = ph.Trajectory(time=TIME, position=MOVING, attitude=TUMBLING)
    for world, given, by in (("EUS", None, turn(0, 5, 0)), ("COLMAP", "-x", turn(5, 0, 0))):
        log = replace(truth, world=world)
        for each in (turned(log, by), replace(turned(log, by), position=None)):
            found = [ph.compare(each, log, align=kind, vertical=given) for kind in ("none", "yaw")]
            errors = worst_degrees(found[0]) + worst_degrees(found[1])
            assert errors == pytest.approx([5, 5, 0, 0, 0, 0], abs=1e-9)
    with pytest.warns(ph.InputWarning, match="COLMAP, has no known vertical"):
        ph.compare(log, log)
    with pytest.raises(ph.InputError, match="'up' is no axis"):
        ph.compare(log, log, vertical="up")


# Ordinary error, and faults of frames

KITTI = "kitti/KITTI_00_ORB.txt.gz", "kitti/KITTI_00_gt.txt.gz"
TUM = "tum/freiburg1_xyz-rgbdslam.txt", "tum/freiburg1_xyz-groundtruth.txt"


@quietly
@pytest.mark.parametrize("pair", [KITTI, TUM], ids=["kitti", "tum"])
def test_real_slam_results_have_no_fault_of_frames_until_they_are_given_one(data, pair):
    estimate, truth = (ph.read_trajectory(data / "trajectories" / name) for name in pair)
    for align in ("none", "rigid", "similarity"):
        assert ph.compare(estimate, truth, align=align).diagnosis is None
    assert ph.compare(turned(estimate, turn(0, 30, 0)), truth, align="rigid").diagnosis is None
    mounted = replace(estimate, attitude=estimate.attitude @ turn(0, 5, 0))
    found = ph.compare(mounted, truth, align="rigid").diagnosis
    assert re.fullmatch(r"body axes differ: 5\.\d° about \+y", found.cause)
    found = ph.compare(turned(estimate, turn(0, 0, 5)), truth).diagnosis
    assert re.fullmatch(r"world axes differ: [45]\.\d° about [^a-y]*", found.cause)


def test_drift_is_ordinary_and_a_small_mounting_is_not(rng):
    truth = ph.Trajectory(time=TIME, attitude=TUMBLING)

    def cause(degrees, mounting):
        attitude = ph.SO3.exp_map(np.radians(degrees)) @ TUMBLING @ turn(0, mounting, 0)
        found = ph.compare(replace(truth, attitude=attitude), truth).diagnosis
        return found and found.cause

    for _ in range(5):
        assert cause(rng.normal(0, 0.04, MOVING.shape).cumsum(axis=0), 0) is None
        assert cause(np.outer(TIME / 30, rng.normal(0, 2, 3)), 0) is None
    assert cause(rng.normal(0, 0.2, MOVING.shape), 1) == "body axes differ: 1.0° about +y"
    assert cause(rng.normal([0, 0, 1], 0.2, MOVING.shape), 0).endswith("1.0° about -z")
    assert re.fullmatch(r"body axes differ: [23]\.\d° about \+y", cause(wander(rng, 0.3), 3))
