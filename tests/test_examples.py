"""Each example runs in an empty folder, and is checked against a result known from elsewhere."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from scipy.spatial.transform import Rotation

import polhode as ph

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    def run(name, *arguments):
        command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    if "POLHODE_DATA" in os.environ:
        monkeypatch.setenv("POLHODE_DATA", os.path.abspath(os.environ["POLHODE_DATA"]))
    monkeypatch.chdir(tmp_path)
    return run


def table(name):
    return np.genfromtxt(name, delimiter=",", names=True)


def vectors(rows, *names):
    return np.stack([rows[name] for name in names or ("px", "py", "pz")], axis=-1)


def test_wind_limit(example):
    limit = float(re.search(r"Wind limit: (\S+)", example("wind_limit"))[1])
    flight = table("flight.csv")
    passed = vectors(flight)[np.searchsorted(flight["t"], np.array([3, 6, 9, 12]) - 1e-6)]
    np.testing.assert_allclose(passed, [[0, 0, 5], [6, 0, 5], [6, 6, 6], [0, 6, 5]], atol=0.15)

    # Count failures from whole paths with other draws. Of 1,000, about 10 should stray.
    scenario = runpy.run_path(str(EXAMPLES / "wind_limit.py"))["scenario"]
    runs = ph.simulate(scenario(limit) | {"sample_rate": 20}, runs=1000, seed=2)
    wanted = vectors(runs.extras, "wanted_px", "wanted_py", "wanted_pz")
    assert 2 <= (np.linalg.norm(runs.position - wanted, axis=-1).max(axis=1) > 0.5).sum() <= 25


def test_survey_wind(example):
    limit = float(re.search(r"Wind limit: (\S+)", example("survey_wind", "32"))[1])
    left = [
        ph.simulate("survey", 32, overrides={"wind.speed": wind}).metrics["charge_left"].min()
        for wind in (limit - 0.1, limit + 0.4)  # As finely as it searches and prints.
    ]
    assert left[0] >= 0.2 > left[1]


def test_fix_estimate(example):
    metrics = pytest.importorskip("evo.core.metrics")
    read = pytest.importorskip("evo.tools.file_interface").read_tum_trajectory_file
    before, after = example("fix_estimate").splitlines()
    assert "world axes differ" in before
    assert "ordinary" in after

    truth, corrected = read("truth.tum"), read("corrected.tum")
    assert corrected.check()[0]
    for relation, sigma in (("translation_part", 0.02), ("rotation_angle_rad", 0.005)):
        error = metrics.APE(metrics.PoseRelation[relation])
        error.process_data((truth, corrected))
        rmse = error.get_statistic(metrics.StatisticsType.rmse)
        assert rmse == pytest.approx(sigma * np.sqrt(3), rel=0.03)


def test_smooth_px4_with_no_log(example, monkeypatch):
    monkeypatch.delenv("POLHODE_DATA", raising=False)
    assert "Verdict: trust it" in example("smooth_px4")
    assert Path("smoothed.html").stat().st_size > 10_000
    found, truth = table("smoothed.csv"), ph.simulate("mission")
    error = np.stack([np.interp(truth.time, found["t"], p) for p in vectors(found).T], axis=-1)
    error -= truth.position
    assert np.sqrt(np.mean(error**2)) < 0.025  # Half the noise of a fix.


def test_smooth_px4_doubts_a_flight_with_an_impact(example):
    log = Path(os.environ.get("POLHODE_DATA", "."), "px4", "ekf_failure.ulg.gz")
    if not log.exists():
        pytest.skip("POLHODE_DATA does not hold the PX4 log")
    pytest.importorskip("pyulog")
    assert "Verdict: take care" in example("smooth_px4")
    # The receiver's own fixes span 104 m from west to east, and 29 m from south to north.
    extent = np.ptp(vectors(table("smoothed.csv"), "px", "py"), axis=0)
    np.testing.assert_allclose(extent, [104, 29], atol=3)


def test_pose_graph(example):
    example("pose_graph")
    with np.load("graph.npz") as graph:
        (a, b), measured, solved = graph["edges"].T, graph["measured"], graph["solved"]
    # At the optimum, chi-squared has the measurements' degrees of freedom less the unknowns'.
    error = np.linalg.inv(solved[a] @ measured) @ solved[b]
    turns = Rotation.from_matrix(error[:, :3, :3]).as_rotvec()
    chi_squared = np.sum((error[:, :3, 3] / 0.05) ** 2) + np.sum((turns / 0.02) ** 2)
    freedom = 6 * (len(a) - len(solved) + 1)
    assert chi_squared == pytest.approx(freedom, abs=3 * np.sqrt(2 * freedom))


def test_own_vehicle(example):
    example("own_vehicle")
    drops = pyarrow.parquet.read_table("landings.parquet")
    assert len(drops) == 100_000
    # Each lands at its terminal speed, and moves with its wind.
    mass, area = (drops[key].to_numpy() for key in ("vehicle.mass", "model.parameters.drag_area"))
    terminal = np.sqrt(2 * mass * 9.81 / (1.225 * area))
    np.testing.assert_allclose(drops["impact_vz"].to_numpy(), -terminal, rtol=1e-3)
    wind = drops["wind.velocity[0]"].to_numpy()
    np.testing.assert_allclose(drops["impact_vx"].to_numpy(), wind, atol=1e-3)


@pytest.mark.parametrize("rate", [72, -36])
def test_scanning_radar(example, rate):
    example("scanning_radar")
    if rate != 72:
        Path("own.xml").write_text(Path("radar.fersxml").read_text().replace(">72<", f">{rate}<"))
        example("scanning_radar", "own.xml", "radar")
    beam, t = table("boresight.csv"), np.linspace(0, 10, 1001)
    bearing, rise = np.radians([30 + rate * t, 2 + 0.5 * t])
    expected = np.c_[np.sin(bearing) * np.cos(rise), np.cos(bearing) * np.cos(rise), np.sin(rise)]
    np.testing.assert_allclose(vectors(beam, "east", "north", "up"), expected, atol=1e-12)


def test_lqr(example):
    said = example("lqr")
    assert "Failed: 0 of 2,000" in said
    # A mass that is 4% off is 2% of the rotors' speed, which the height's gain makes 0.08 m.
    assert float(re.search(r"within (\S+) m", said)[1]) < 0.25
    closed = runpy.run_path(str(EXAMPLES / "lqr.py"))["designed"]()
    margins = ph.margins(closed)
    assert all(margins[f"rotor_{n}"].phase_deg > 55 for n in (1, 2, 3, 4))  # 60 if not sampled.


def test_ilqr_flip(example):
    example("ilqr_flip")
    plan, drone = table("flip.csv"), runpy.run_path(str(EXAMPLES / "ilqr_flip.py"))["DRONE"]
    sim, rolled = ph.Simulation(drone), 0.0
    for speeds in vectors(plan, *(f"command_rotor_{n}" for n in (1, 2, 3, 4)))[:-1]:
        sim.step(rotor_speeds=speeds, steps=5)
        rolled += 0.02 * sim.angular_velocity[0]
    assert rolled == pytest.approx(2 * np.pi, abs=0.05)
    assert np.abs(np.r_[sim.position, sim.velocity]).max() < 0.05
