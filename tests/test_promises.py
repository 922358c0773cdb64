"""A program written against a release keeps working, and what it stored keeps opening."""

import pickle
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
