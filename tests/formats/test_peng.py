"""Peng's own configuration. What its keys mean is from its source."""

import re

import numpy as np
import pytest
from support import cli, same_bits, states, wanted

import polhode as ph

pytestmark = pytest.mark.filterwarnings("ignore:.*only steer Peng's viewer")


@pytest.fixture(scope="module")
def quad(data):
    return data / "peng/quad.yaml"


def changed(quad, folder, old, new, encoding="utf-8"):
    text = quad.read_text()
    assert re.search(old, text)
    (folder / "q.yaml").write_bytes(re.sub(old, new, text).encode(encoding))
    return folder / "q.yaml"


def test_it_runs_as_it_is_and_flies_every_planner(quad):
    with pytest.warns(ph.InputWarning) as said:
        run = ph.simulate(quad)
    assert len(said) == 1
    assert re.search(
        "use_rerun, .*rerun_blueprint, camera.rotation_transform, mesh", str(said[0].message)
    )
    assert (len(run), len(run.imu), run.depth.shape) == (1801, 90_001, (1801, 96, 128))
    assert run.tracking_rmse < 0.03
    assert not run.crashed

    def at(*times):
        return wanted(run)[np.rint(20 * np.array(times)).astype(int)]

    time = np.arange(10.0, 25.0)  # Its frequencies are cycles in the 20 s.
    waves = np.sin(2 * np.pi * np.outer((time - 5) / 20, [1, 2, 3]) + [0, np.pi / 2, 0])
    np.testing.assert_allclose(at(*time), [0.5, 0.5, 1] + [0.5, 0.5, 0.2] * waves, atol=1e-12)
    np.testing.assert_allclose(
        at(30), [[0.5 + 0.5 * np.cos(3), 0.5 + 0.5 * np.sin(3), 1]], atol=1e-12
    )
    np.testing.assert_allclose(
        at(1, 3.5, 35, 90), [[0, 0, 0], [0, 0, 1], [-2.5, 0, 1], [0, 0, 0]], atol=1e-6
    )
    assert np.linalg.norm(at(45) - [2.5, 1, 0.5]) < 0.3
    corners = [[1, 1, 1.5], [-1, 1, 1.75], [0, -1, 1], [0, 0, 0.5]]
    np.testing.assert_allclose(at(50, 55, 60, 65, 70, 75, 80, 85), corners * 2, atol=0.03)
    assert np.abs(at(54.95) - at(55.05)).max() < 1e-4 < 0.01 < np.abs(at(74.95) - at(75.05)).max()
    yaws = run.extras["wanted_yaw"][[500, 680, 1000, 1100, 1200]] / np.pi
    np.testing.assert_allclose(yaws, [2, 2, 2.5, 3, 1.5])  # The whole turn is not undone.
    assert run.imu.gyro[:1000].std() == pytest.approx(0.01, rel=0.05)
    assert run.imu.accel[:1000, :2].std() == pytest.approx(0.02, rel=0.05)


def test_as_toml_or_saved_another_way_it_is_the_same_flight(quad, tmp_path):
    assert cli("example", "--from", quad, "-o", tmp_path / "q.toml").exit_code == 0
    short = {"overrides": {"duration": 6}}
    run = states(ph.simulate(quad, **short))
    assert same_bits(run, states(ph.simulate(tmp_path / "q.toml", **short)))
    other = changed(quad, tmp_path, "mass: 1.3(.*)\n", 'Mass: "1,3"\r\n\r\n', "utf-16")
    assert same_bits(run, states(ph.simulate(other, **short)))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "type: Circle",
            "type: Spiral",
            r"line 83, planner_schedule\[2]\.planner_type: 'Spiral' is no planner",
        ),
        (
            "max_velocity: 4.0",
            "max_velocity: 0.3",
            r"\(QPpolyTraj, line 126\): no path within the limits",
        ),
        (r"\[-2.5, 0.0, 1.0]", "[-4.5, 0, 1]", r"\(MinimumJerkLine, line 92\)\.to: .* outside"),
        ("mass: 1.3", "mass: -1", "line 18, quadrotor.mass: -1 is not positive"),
        ("  radius: 0.5", "  radus: 0.5", "line 84, .*it lacks 'radius'.\n.*misspelt as 'radus'"),
        (r"\[128, 96]", "[128, 96", "line 50: this is not valid YAML"),
        ("near: 0.1", "near: " + "[" * 999 + "]" * 999, "nested over 16 deep"),
    ],
    ids=range(7),
)
def test_what_is_wrong_is_named_with_its_line(quad, tmp_path, old, new, said):
    with pytest.raises(ph.InputError, match=said):
        ph.simulate(changed(quad, tmp_path, old, new))
