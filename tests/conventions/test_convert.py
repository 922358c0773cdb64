import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import EPS, cli

import polhode as ph
from polhode.conventions import convention, convert
from polhode.frames.presets import PRESETS


def test_the_enu_identity_in_ned():
    ned = convert("ros", "px4", attitude=[0, 0, 0, 1], position_covariance=np.diag([1, 4, 9]))
    assert ned["attitude"].tolist() == [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]
    assert ned["position_covariance"].tolist() == np.diag([4, 1, 9]).tolist()


@pytest.mark.parametrize("name", PRESETS)
def test_quantities_stay_consistent_and_come_back(name, rng):
    theirs, attitude, samples = convention(name), Rotation.random(rng=rng), rng.normal(size=(20, 6))
    ours = {"attitude": attitude.as_quat(scalar_first=True), "matrix": attitude.as_matrix()}
    ours |= {
        "gyro": samples[:, :3],
        "velocity": attitude.apply(samples[:, :3]),
        "position": samples[:, 3:],
    }
    blocks = ["gyro", "position"]
    there = convert("polhode", name, **ours, covariance=np.cov(samples.T), blocks=blocks)
    rotation = Rotation.from_quat(
        there["attitude"], scalar_first=theirs.order == "wxyz"
    ).as_matrix()
    assert np.allclose(rotation.T if theirs.product == "jpl" else rotation, there["matrix"])
    forward = there["matrix"] if theirs.direction == "body_to_world" else there["matrix"].T
    assert np.allclose(there["gyro"] @ forward.T, there["velocity"])
    assert np.allclose(there["covariance"], np.cov(np.c_[there["gyro"], there["position"]].T))
    back = convert(name, "polhode", **there, blocks=blocks)
    assert all(np.abs(back[key] - ours[key]).max() <= 2 * EPS for key in ours)
    assert convention(str(theirs)) == theirs
    assert f"`{name}`" in (Path(__file__).parents[2] / "docs/quaternions.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("px5", "Did you mean 'px4'"),
        ("xyzw,wxyz", "twice"),
        ("ros,NEU", "right-handed"),
        ("", "name"),
    ],
)
def test_an_unknown_convention_gets_the_nearest(text, cause):
    with pytest.raises(ph.InputError, match=cause):
        convention(text)


@pytest.mark.parametrize("names", [["qw", "qx", "qy", "qz"], ["q0", "q1", "q2", "q3"]])
def test_the_command_leaves_other_columns_untouched_and_reverses(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    header = [
        "id",
        "time_us",
        "px",
        "py",
        "pz",
        *names,
        "gx",
        "gy",
        "gz",
        "var_px",
        "var_py",
        "cov_px_pz",
        "cov_py_pz",
        "volts",
    ]
    row = next(
        csv.reader(["007,1700000000000001,1,2,3,0.5,0.5,-0.5,0.5,4,5,6,7,8,0.25,0.75,-11.10"])
    )
    Path("a.csv").write_text("\n".join(map(",".join, (header, row, row))))
    assert cli("convert", "a.csv", "b.csv", "--from", "px4", "--to", "ros").exit_code == 0
    assert cli("convert", "b.csv", "c.csv", "--from", "ros", "--to", "px4").exit_code == 0
    (new_header, ros, _), (last_header, back, _) = (
        csv.reader(Path(n).read_text().splitlines()) for n in ("b.csv", "c.csv")
    )
    assert (last_header, new_header[8]) == (header, "qw" if "qw" in names else "q3")
    assert [(each[0], each[1], each[-1]) for each in (ros, back)] == [("007", row[1], "-11.10")] * 2
    assert ros[2:5] + ros[9:16] == list(map(str, [2, 1, -3, 4, -5, -6, 8, 7, -0.75, -0.25]))
    ned = Rotation.from_quat(np.array(row[5:9], float), scalar_first=True).as_matrix()
    enu = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]]) @ ned @ np.diag([1, -1, -1])
    assert np.allclose(Rotation.from_quat(np.array(ros[5:9], float)).as_matrix(), enu)
    assert np.allclose(np.array(back, float), np.array(row, float), rtol=2 * EPS, atol=0)


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
@pytest.mark.parametrize("first", ["a.parquet", "a.tum", "a.aem"])
@pytest.mark.parametrize("second", ["b.parquet", "b.csv", "b.aem"])
def test_any_format_goes_to_another_convention(tmp_path, first, second):
    ph.write(run := ph.simulate("flip"), tmp_path / first)
    assert cli("convert", tmp_path / first, tmp_path / second, "--to", "spice,NED").exit_code == 0
    given = None if second.endswith("parquet") else "spice,NED"
    assert (
        ph.read_trajectory(tmp_path / second, convention=given)
        .attitude.angle_to(run.attitude)
        .max()
        < 1e-14
    )


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_names_and_units_stay_true_or_the_table_is_refused(tmp_path):
    def run(text, *more):
        (tmp_path / "a.csv").write_text(text)
        return cli(
            "convert", tmp_path / "a.csv", tmp_path / "b.csv", "--from", "px4", "--to", "ros", *more
        )

    run("t,north,east,down\n0,1,2,3\n")
    assert ph.read_trajectory(tmp_path / "b.csv").position.tolist() == [[2, 1, -3]]
    assert "not unit quaternions" in run("t,qw,qx,qy,qz\n0,3,0,0,0\n").stderr
    angles = "t,roll,pitch,yaw\n0,10,20,30\n"
    assert "no unit" in run(angles).stderr
    run(angles, "--columns", "euler[deg]=roll,pitch,yaw")
    assert np.loadtxt(tmp_path / "b.csv", delimiter=",", skiprows=1) == pytest.approx(
        [0, 10, -20, 60]
    )


def test_the_variances_of_rates_in_world_axes_go_with_them(tmp_path):
    """From ENU to NED, x and y change places. Between FLU and FRD they would not."""
    given, written = tmp_path / "a.csv", tmp_path / "b.csv"
    given.write_text("t,qw,qx,qy,qz,wx,wy,wz,var_wx,var_wy,var_wz\n0,1,0,0,0,1,2,3,1,4,9\n")
    cli("convert", given, written, "--from", "isaac-lab-2", "--to", "px4,world_rates")
    assert np.loadtxt(written, delimiter=",", skiprows=1)[5:].tolist() == [2, 1, -3, 4, 1, 9]
    refused = cli("convert", given, written, "--from", "isaac-lab-2", "--to", "ros")
    assert "var_wx cannot go between world and body axes" in refused.stderr
    with pytest.warns(ph.InputWarning, match="has it in world axes"):
        convert("isaac-lab-2", "px4", angular_velocity_covariance=np.eye(3))
