"""Relative errors by distance, KITTI's drift, and tables and figures of several comparisons."""

import csv
import gzip
import json
import re
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import numpy as np
import pytest
from evo.core import metrics, sync
from evo.tools import file_interface
from support import cli

import polhode as ph

pytestmark = pytest.mark.filterwarnings("ignore::polhode.InputWarning")


def drive(scale=1.0, veer=0.0, count=1001):
    """Along x at 1 m a row and 10 rows a second. Its heading is off by `veer` for each metre."""
    along = np.arange(count, dtype=float)
    attitude = ph.SO3.exp_map(np.outer(along, [0, 0, veer]))
    position = np.outer(along * scale, [1, 0, 0])
    return ph.Trajectory(time=along / 10, position=position, attitude=attitude)


@pytest.mark.parametrize("from_truth", [False, True])
@pytest.mark.parametrize("all_pairs", [False, True])
@pytest.mark.parametrize(("delta", "unit"), [(0.5, "m"), (7, "frames")])
def test_segments_and_their_errors_are_evos(data, delta, unit, all_pairs, from_truth):
    names = "freiburg1_xyz-rgbdslam.txt", "freiburg1_xyz-groundtruth.txt"
    paths = [data / "trajectories/tum" / name for name in names]
    estimate, truth = map(file_interface.read_tum_trajectory_file, paths)
    how = {"all_pairs": all_pairs, "pairs_from_reference": from_truth}
    theirs = metrics.RPE(metrics.PoseRelation.translation_part, delta, metrics.Unit(unit), **how)
    theirs.process_data(sync.associate_trajectories(truth, estimate))
    given = f"{100 * delta} cm" if unit == "m" else delta
    ours = ph.compare(*paths, delta=given, all_pairs=all_pairs, pairs_from_truth=from_truth)
    assert ours.segments[:, 1].tolist() == theirs.delta_ids
    assert np.allclose(ours.relative["position"], theirs.error, rtol=0, atol=1e-9)


def test_a_stop_on_the_way_ends_a_segment_where_evo_ends_it():
    along = np.repeat(np.arange(12.0), [1, 3, 1, 1, 4, 1, 2, 1, 1, 1, 5, 2])
    log = ph.Trajectory(time=range(len(along)), position=np.outer(along, [1, 0, 0]))
    poses = ph.SE3(translation=log.position).as_matrix()
    for size, every in [(2.0, False), (2.05, False), (2.05, True), (1.95, True)]:
        theirs = metrics.id_pairs_from_delta(poses, size, metrics.Unit.meters, all_pairs=every)
        ours = ph.compare(log, log, delta=f"{size} m", all_pairs=every).segments
        assert [*map(tuple, ours)] == theirs


@pytest.mark.parametrize("all_pairs", [False, True])
def test_a_delta_in_seconds_spans_that_time(all_pairs):
    found = ph.compare(drive(1.01), drive(), delta="2s", all_pairs=all_pairs)
    assert np.median(found.relative["position"]) == pytest.approx(0.2)
    assert (np.diff(found.segments[:-2]) == 20).all()


def test_drift_has_the_closed_form_of_a_scale_error_and_of_a_veer():
    """KITTI ends a segment one row past its length, and divides by the length."""
    drift = ph.compare(drive(1.02), drive()).drift
    counts = {length: (999 - length) // 10 + 1 for length in range(100, 900, 100)}
    assert {length: each.segments for length, each in drift.by_length.items()} == counts
    each = [2 * (length + 1) / length for length in counts]
    assert drift.translation_percent == pytest.approx(np.average(each, weights=[*counts.values()]))
    veering = ph.compare(drive(veer=1e-4), drive(), lengths=[50]).drift
    assert veering.rotation_deg_per_100m == pytest.approx(np.degrees(1e-4) * 102)
    assert ph.compare(drive(count=100), drive(count=100)).drift is None


def test_drift_on_kitti_00_is_that_of_the_matrices_and_of_orb_slam2s_paper(data):
    """Mur-Artal and Tardós, IEEE T-RO 2017, table I: 0.70% and 0.25 deg/100 m."""
    paths = [data / f"trajectories/kitti/KITTI_00_{name}.txt.gz" for name in ("ORB", "gt")]
    with gzip.open(paths[0], "rt") as first, gzip.open(paths[1], "rt") as second:
        ours, true = (
            np.array(file_interface.read_kitti_poses_file(x).poses_se3) for x in (first, second)
        )
    along = np.r_[0, np.linalg.norm(np.diff(true[:, :3, 3], axis=0), axis=1).cumsum()]
    errors = []
    for i, length in np.ndindex(455, 8):
        i, length = 10 * i, 100 * (length + 1)
        if (beyond := along > along[i] + length).any():
            moves = (np.linalg.solve(x[i], x[beyond.argmax()]) for x in (ours, true))
            errors.append(100 * np.linalg.norm(np.linalg.solve(*moves)[:3, 3]) / length)
    drift = ph.compare(*paths).drift
    assert drift.translation_percent == pytest.approx(np.mean(errors), rel=1e-6)
    assert round(drift.translation_percent, 2) == 0.70
    assert round(drift.rotation_deg_per_100m, 2) == 0.25


def shifted(by, count=1001):
    return replace(log := drive(count=count), position=log.position + np.array([0, by, 0]))


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offsets = {"gt/{}.tum": (0, 0), "new/{}.tum": (0.1, 0.4), "old/{}/out.tum": (0.2, 0.3)}
    for pattern, each in offsets.items():
        for sequence, by in zip(("s_1", "s_2"), each, strict=True):
            (path := tmp_path / pattern.format(sequence)).parent.mkdir(parents=True, exist_ok=True)
            ph.write(shifted(by, 151), path)
    return "new/{sequence}.tum", "old/{sequence}/*.tum", "gt/{sequence}.tum"


MARKDOWN = r"""| Sequence | ATE RMSE (m), new | ATE RMSE (m), old |
| :-- | --: | --: |
| s\_1 | **0.100** | 0.200 |
| s\_2 | 0.400 | **0.300** |
| Mean | **0.250** | **0.250** |
"""


def test_one_call_gives_the_table_in_each_form_and_the_figures(folders, tmp_path):
    files = [f"-ot.{ending}" for ending in ("md", "tex", "csv")]
    files += [f"--figure={each}" for each in ("p.pdf", "ate=a.svg", "rpe=r.png", "drift=d.svg")]
    done = cli("compare", *folders, *files, "--metrics", "ate", "--json", "--report", "t.html")
    assert done.exit_code == 0, done.stderr
    assert (tmp_path / "t.md").read_text() == MARKDOWN
    assert r"s\_2 & 0.400 & \textbf{0.300} \\" in (tmp_path / "t.tex").read_text()
    rows = [*csv.DictReader((tmp_path / "t.csv").read_text().splitlines())]
    said = json.loads(done.stdout)["comparisons"]
    for row, each, error in zip(rows, said, (0.1, 0.2, 0.4, 0.3), strict=True):
        assert (row["estimate"], row["sequence"]) == (each["estimate"], each["sequence"])
        assert float(row["ate_position_m_max"]) == pytest.approx(error)
        assert each["absolute"]["position_m"]["rmse"] == pytest.approx(error)
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in (tmp_path / "p.pdf").read_bytes()
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert "<b>0.300</b>" in (tmp_path / "t.html").read_text()
    assert ph.compare([*folders[:2]], folders[2]).to_markdown("ate") == MARKDOWN


def test_a_missing_run_leaves_its_cell_and_its_mean_empty():
    truths = {"a": drive(), "b": drive(), "unused": drive()}
    with pytest.warns(ph.InputWarning, match="'lost' has no b"):
        table = ph.compare(
            {"lost": {"a": shifted(1)}, "kept": {"a": shifted(2), "b": shifted(4)}}, truths
        )
    assert table.to_markdown("ate").splitlines()[3:] == ["| b | – | 4.00 |", "| Mean | – | 3.00 |"]
    assert table["kept", "b"].absolute["position"].max() == 4
    assert "Drift (deg/100 m)" in str(table)


def test_the_lines_of_a_table_are_in_degrees_and_the_truths_does_not_cross_a_gap():
    rows = np.r_[:100, 200:301]
    table = ph.compare({"veers": drive(veer=1e-3)[rows], "left": shifted(2)[rows]}, drive())
    truth, _, left = table.plot("From above").data
    assert np.array_equal(truth.x, np.r_[:100, np.nan, 200:301], equal_nan=True)
    assert set(left.y) == {2}
    veers, _ = table.plot("Attitude error").data
    assert (veers.x[-1], veers.y[-1]) == pytest.approx((30, 17.188734))  # 0.3 rad.


def test_a_cameras_path_from_above_is_not_mirrored():
    """Its x is to the right and its z ahead, so a right turn goes up the page and then right."""
    log = ph.Trajectory(time=range(3), position=[[0, 0, 0], [0, 0, 5], [2, 0, 5]])
    truth, _ = ph.compare([log], log, vertical="-y").plot("From above").data
    assert np.c_[truth.x, truth.y].tolist() == [[0, 0], [0, 5], [2, 5]]


def test_each_metric_and_statistic_of_a_table_is_the_one_named():
    """It veers by 1° a row for 10 rows, and each step of 1 m is seen turned by the veer so far."""
    table = ph.compare({"veers": drive(veer=np.radians(1), count=11)}, drive(count=11))
    text = table.to_markdown("ate,ate_rotation,rpe,rpe_rotation", "max", digits=4)
    numbers = [*map(float, text.splitlines()[2].split("|")[2:-1])]
    assert numbers == pytest.approx([0, 10, 2 * np.sin(np.radians(9 / 2)), 1], rel=1e-3)


NAME = r"=<i>$x^2$ & 50%|\input{a}_[~#"


def test_names_stay_text_in_every_form(tmp_path):
    table = ph.compare({NAME: shifted(1), "_b": shifted(2)}, drive())
    assert r"=\<i\>\$x^2\$ \& 50%\|\\input{a}\_\[\~#" in table.to_markdown()
    assert "<i>" not in table._repr_html_()
    bare = re.sub(r"\\text[a-z]+\{\}|\\[$&%#_{}]", "", table.to_latex("ate").splitlines()[4])
    assert bare == r"=ix2  50inputa{[} & \textbf{1.00} \\"
    table.write(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1].lstrip('"').startswith("'=")
    table.figure(tmp_path / "t.svg")
    assert "<!-- _b -->" in (tmp_path / "t.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--delta", "100 kg"], 'a distance such as "100 m"'),
        (["--delta", "2.5"], "whole number of pairs"),
        (["--lengths", "0"], "positive distances"),
        (["--metrics", "ape"], "Did you mean 'ate'|Did you mean 'rpe'"),
        (["--lengths", "900", "--metrics", "drift"], "lower --delta or --lengths"),
        (["--lengths", "900", "--figure", "drift=x.png"], "no 'drift' to draw"),
        (["-o", "x.xlsx"], r"\.md, \.tex, \.csv"),
        (["--figure", "x.jpg"], r"\.pdf, \.svg or \.png"),
        (["--time-offset", "99"], "new on s_1: .*--time-offset"),
        (["--figure", "x.svg", "--figure", "ate=x.svg"], "named twice"),
        (["gt/s_1.tum"], "only one of the estimate"),
        (["nowhere/{sequence}.tum"], "no file has such a name"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(folders, tmp_path, arguments, message):
    done = cli("compare", *folders, "-o", "x.md", *arguments)
    assert done.exit_code == 2
    assert re.search(message, done.stderr, re.DOTALL)
    assert not list(tmp_path.glob("x.*"))


def test_a_table_is_not_written_over_a_log_that_a_pattern_names(tmp_path):
    ph.write(drive(count=9), log := tmp_path / "a.csv")
    done = cli("compare", *[tmp_path / "{sequence}.csv"] * 2, "-o", log)
    assert "would be overwritten" in done.stderr
    assert len(ph.read_trajectory(log)) == 9
