"""A program written against a release keeps working, and what it stored keeps opening."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import polhode as ph
from tools.surface import surface, ungrouped

STORED = Path(__file__).parent / "stored"


def test_no_name_argument_flag_or_key_goes_away_or_comes_unannounced():
    promised, present = ungrouped((STORED / "surface.txt").read_text(encoding="utf-8")), surface()
    assert promised - present == set(), "These are promised for good. Put them back."
    assert present - promised == set(), "To promise these: python -m tools.surface"


def test_a_table_of_format_version_1_opens():
    """Two bodies were let go from 10 m, with no drag."""
    run = ph.read_trajectory(STORED / "fall-v1.parquet")
    assert (run.runs, run.seed, run.scenario["vehicle"]["mass"]) == (2, 7, 1)
    assert np.allclose(run.position[..., 2], 10 - 9.81 / 2 * np.array([0, 0.25, 1]), 0, 1e-12)
    assert np.allclose(run.attitude[:, -1].log_map(), [0, 0, 0.5])


def test_a_study_of_format_version_1_opens():
    """Twelve throws straight up, which fail above 9 m/s."""
    study = ph.read_study(STORED / "throws-v1")
    speed = study["initial.velocity[2]"]
    assert (study.runs, study.seed, study.parameters) == (12, 7, ("initial.velocity[2]",))
    assert np.allclose(study["impact_time"], 2 * speed / 9.81, 0, 1e-9)
    assert study.failed_runs.tolist() == np.flatnonzero(speed > 9).tolist() != []
    assert study.envelopes["vz"].mean[0] == pytest.approx(speed.mean())
    assert study.to_arrow().num_rows == 12


def test_a_simulation_pickled_by_the_first_release_goes_on():
    """That held these keys, and 14 numbers a run."""
    states = np.array([[0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 5.0]])
    scenario = {"step": 0.1, "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]}}
    saved = {"name": "a", "scenario": scenario, "options": (None, 0, 1), "compiled": True}
    sim = ph.Simulation.__new__(ph.Simulation)
    sim.__setstate__(saved | {"states": states, "steps": 5, "diverged": {}})
    sim = pickle.loads(pickle.dumps(sim))
    sim.step(steps=10)
    assert (sim.time, sim.velocity[2]) == (1.5, pytest.approx(-9.81))


def test_an_unfinished_study_of_the_first_release_goes_on(tmp_path):
    """It lacks runs 4 to 7, of a push of `Power` newtons on 1 kg for 1 s."""
    shutil.copytree(STORED / "unfinished-v1", folder := tmp_path / "copy")
    with pytest.warns(ph.InputWarning, match="known only by its first runs"):
        study = ph.study(folder / "drain.toml", 16, folder / "study", chunk=4)
    assert study["vx"] == pytest.approx(study["model.parameters.power"])
    assert study.to_arrow().num_rows == ph.read_study(folder / "study").runs == 16
    (folder / "drain.py").write_text((folder / "drain.py").read_text().replace("[Power", "[2"))
    with pytest.raises(ph.InputError, match="another version of your own function"):
        ph.study(folder / "drain.toml", 20, folder / "study")


def test_a_simulation_pickled_without_its_imus_last_sample_reads_one():
    """That held the gyro's and the accelerometer's biases before the count of steps."""
    states = np.array([[0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 2, *[0.5] * 6, 15.0]])
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]}
    scenario = {"step": 0.001, "vehicle": vehicle, "imu": {"rate": 100}}
    saved = {"name": "a", "scenario": scenario, "options": (None, 0, 1), "compiled": True}
    sim = ph.Simulation.__new__(ph.Simulation)
    sim.__setstate__(saved | {"states": states, "steps": 15, "diverged": {}})
    assert sim.imu == pytest.approx([0.5, 0.5, 2.5, 0.5, 0.5, 0.5])
    assert sim.elapsed == pytest.approx(0.015)
