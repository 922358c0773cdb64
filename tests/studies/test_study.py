import errno
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from pyarrow import parquet
from scipy import stats
from support import GRAVITY, cli, flight, same_bits, same_table, states, toml

import polhode as ph
from polhode.formats import atomic
from polhode.scenario.dispersion import key_of, sobol_points
from polhode.scenario.source import load
from polhode.studies import folder as folders
from polhode.studies.digest import digest

DRONE = load("dispersion").given | {"duration": 1.001, "limits": {"peak_tracking_error": 0.05}}
DRONE["mission"] = [
    {"type": "line", "to": [1, 0, {"min": 1, "max": 2}], "duration": {"min": 2, "max": 3}}
]


def shot(velocity, **changes):
    return flight(
        initial={"velocity": velocity}, events={"type": "impact"}, step=0.25, duration=9, **changes
    )


@pytest.mark.parametrize("sampling", ["random", "sobol"])
def test_the_table_has_the_same_bits_however_it_is_shared_out_and_a_replay_has_them_too(sampling):
    drone = DRONE | {"sampling": sampling}
    first, *others = (
        ph.study(drone, 150, seed=3, workers=w, chunk=c) for w, c in ((1, 150), (2, 1), (3, 67))
    )
    assert all(same_table(first, other) for other in others)
    for run in (0, 149):
        again = ph.simulate(drone, seed=3, replay=run)
        row = first.to_arrow().slice(run, 1).to_pylist()[0]
        assert same_bits(
            states(again)[-1], np.array([row[name] for name in again.to_arrow().column_names[1:14]])
        )
        assert row["tracking_rmse"] == again.tracking_rmse
        assert all(row[key] == drawn for key, drawn in again.parameters.items())
    assert (first["failed"] == (first["peak_tracking_error"] > 0.05)).all()
    assert 0 < first.outcomes["exceeded"] < 150


def test_the_envelopes_and_peaks_are_those_of_the_whole_ensemble():
    study, runs = ph.study(DRONE, 90, chunk=32), ph.simulate(DRONE | {"sample_rate": 500}, 90)
    tilt = np.arccos(runs.attitude.as_matrix()[..., 2, 2].clip(max=1))
    assert np.allclose(study["peak_tilt"], tilt.max(axis=1), 0, 1e-7)
    assert np.allclose(study["peak_speed"], np.linalg.norm(runs.velocity, axis=-1).max(axis=1))
    ours = study.envelopes["pz"]
    heights = runs.at(ours.time).position[..., 2]
    truth = [heights.min(0), heights.max(0), heights.mean(0), heights.std(0, ddof=1)]
    assert np.allclose([ours.min, ours.max, ours.mean, ours.std], truth, 0, 1e-12)


def test_a_ballistic_spread_has_its_closed_form():
    """The range is 2 v_x v_z / g, a product of independent normal numbers."""
    study = ph.study(shot({"mean": [30, 0, 20], "std": [2, 1, 0.5]}), 40_000)
    landing, scale = digest(study)["landing"], 2 / GRAVITY
    variances = scale**2 * np.array([30**2 * 0.25 + 20**2 * 4 + 4 * 0.25, 20**2 + 0.25])
    assert landing["center"] == pytest.approx([scale * 600, 0], abs=0.15)
    assert landing["half_axes"] == pytest.approx(
        np.sqrt(stats.chi2.ppf(0.95, 2) * variances), rel=0.015
    )
    assert (landing["inside"], np.sin(landing["angle"])) == pytest.approx((0.95, 0), abs=0.01)
    shares = study.influence("impact_px")
    assert list(shares) == [f"initial.velocity[{axis}]" for axis in (0, 2, 1)]
    assert list(shares.values()) == pytest.approx(np.array([1600, 225, 0]) / 1826, abs=0.015)


def test_the_ranking_sees_an_effect_that_no_correlation_would():
    """The peak height is v_z² / 2g, and the sideways speed plays no part."""

    def spring(k):
        return {"force_world": [k * k, 0, 0]}

    model = {"function": spring, "parameters": {"k": {"min": -1, "max": 1}}}
    study = ph.study(
        flight(model=model, step=0.5, initial__velocity={"mean": [0] * 3, "std": 0.01}), 4000
    )
    assert next(iter(study.influence("px").items())) == (
        "model.parameters.k",
        pytest.approx(1, abs=0.05),
    )


def test_intervals_cover_the_truth_at_their_stated_rate():
    """One run in ten is thrown up at over 19 m/s, and the speeds' 80th percentile is 18."""
    throw = shot([0, 0, {"min": 10, "max": 20}], limits={"peak_speed": 19})
    covered = []
    for seed in range(150):
        study = ph.study(throw, 300, seed=seed, chunk=300)
        chance, speed = study.failure_probability(0.8), study.percentiles("peak_speed", 80, 0.8)[80]
        covered.append([chance.low <= 0.1 <= chance.high, speed.low <= 18 <= speed.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.83, 0.83], abs=0.075)
    exact = stats.binomtest(len(study.failed_runs), 300).proportion_ci(0.8)
    assert chance[1:] == pytest.approx(exact)


@pytest.mark.parametrize("start", [0, 37, 10**6, 2**27 - 30])
def test_sobol_points_are_those_that_scipy_walks_to(start):
    engine = stats.qmc.Sobol(3, rng=np.random.default_rng(key_of(5, "sobol")))
    truth = (engine.fast_forward(start) if start else engine).random(64) + 2.0**-31
    ours = sobol_points(5, "abc", range(start, start + 64))
    assert np.array_equal(np.transpose([*ours.values()]), truth)


def test_sobol_points_settle_sooner():
    study = ph.study(shot({"min": [0, 0, 10], "max": [2, 2, 30]}, sampling="sobol"), 4096)
    assert study["impact_px"].mean() == pytest.approx(40 / GRAVITY, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*Shorten the step, or check the units")
def test_runs_that_diverge_are_counted_and_listed(tmp_path):
    wild = flight(vehicle__drag={"min": 0, "max": 60}, initial__velocity=[9, 0, 0], step=0.01)
    (tmp_path / "a.toml").write_text(toml(wild))
    done = cli(
        "simulate", tmp_path / "a.toml", "--runs", 200, "--summary", tmp_path / "s", "--json"
    )
    with pytest.warns((ph.DivergenceWarning, ph.InputWarning)):
        lost = list(ph.simulate(wild, 200).diverged)
    said = json.loads(done.stdout)
    assert (said["failed_runs"], said["percentiles"]["px"]["runs"]) == (lost, 200 - len(lost))
    assert said["failure_probability"]["estimate"] == len(lost) / 200 > 0


def test_a_study_that_is_killed_goes_on_to_the_same_table(tmp_path):
    (tmp_path / "a.toml").write_text(toml(DRONE))
    command = ["simulate", tmp_path / "a.toml", "--runs", "12000", "--summary", tmp_path / "s"]
    with subprocess.Popen([sys.executable, "-m", "polhode", *command, "--chunk", "64"]) as process:
        while len(list(tmp_path.glob("s/runs-*"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        assert "another process" in cli(*command).stderr
        process.kill()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("s/runs-*")}
    with pytest.raises(ph.InputError, match="lacks"):
        ph.read_study(tmp_path / "s")
    assert cli(*command).exit_code == 0
    assert all(path.stat().st_mtime_ns == when for path, when in kept.items())
    assert same_table(ph.read_study(tmp_path / "s"), ph.study(DRONE, 12000))
    assert parquet.read_table(tmp_path / "s")["run"].to_pylist() == list(range(12000))


def test_a_folder_of_other_things_is_left_as_it_was(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ph.InputError, match="other files"):
        ph.study(flight(step=0.5), 2, tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


def test_a_folder_of_another_study_is_refused(tmp_path):
    def pushed(size):
        return flight(model={"function": lambda: {"force_world": [size, 0, 0]}}, step=0.5)

    ph.study(pushed(1), 10, tmp_path)
    for arguments, cause in (
        ((pushed(1), 10, tmp_path, 1), "the seed 0"),
        ((pushed(1) | {"duration": 2}, 10, tmp_path), "differs in duration"),
        ((pushed(2), 10, tmp_path), "your own function"),
        ((pushed(1), 5, tmp_path), "more runs"),
        ((pushed(1), 5, tmp_path.parent), "other files"),
    ):
        with pytest.raises(ph.InputError, match=cause):
            ph.study(*arguments)
    assert ph.study(pushed(1), 30, tmp_path).runs == 30
    (tmp_path / "_study.json").unlink()
    with pytest.raises(ph.InputError, match="Ask for 30 or more"):
        ph.study(pushed(1), 10, tmp_path)


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:700] + b"\xff" * 8 + b[708:]])
def test_a_damaged_part_is_named_and_flown_again(tmp_path, damage):
    whole = ph.study("flip", 300, tmp_path, chunk=100).to_arrow()
    part = sorted(tmp_path.glob("runs-*"))[1]
    part.write_bytes(damage(part.read_bytes()))
    with pytest.raises(ph.InputError, match=f"{part.name} is damaged"):
        ph.read_study(tmp_path).to_arrow()
    with pytest.warns(ph.InputWarning, match="flown again"):
        assert ph.study("flip", 300, tmp_path).to_arrow().equals(whole)


def test_a_full_disk_loses_no_finished_part(tmp_path, monkeypatch):
    def filling(path):
        if len(list(tmp_path.glob("runs-*"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return atomic.replacing(path)

    command = ["simulate", "flip", "--runs", 500, "--summary", tmp_path, "--chunk", 100]
    with monkeypatch.context() as patch:
        patch.setattr(folders, "replacing", filling)
        done = cli(*command)
    assert (
        done.exit_code,
        "No space left on device. The finished parts are kept" in done.stderr,
    ) == (1, True)
    assert len(list(tmp_path.glob("runs-*"))) == 2
    assert cli(*command).exit_code == 0


def test_the_example_has_a_page(tmp_path, show):
    done = cli("simulate", "dispersion", "--runs", 600, "--summary", tmp_path / "s")
    assert "wind.velocity[0]" in done.stdout.partition("variance of")[2].splitlines()[1]
    assert cli("report", tmp_path / "s", "-o", tmp_path / "a.html").exit_code == 0
    assert (
        cli(
            "simulate", "dispersion", "--replay", 7, "--summary", tmp_path / "s", "--seed", 1
        ).exit_code
        == 2
    )
    page = show(tmp_path / "a.html")
    assert {"Influence", "End position", "Envelopes", "Distributions"} < set(
        page.locator("h2").all_inner_texts()
    )


@pytest.mark.parametrize(("runs", "is_bounded"), [(367, False), (368, True)])
def test_a_percentile_with_too_few_runs_for_an_interval_says_so(tmp_path, runs, is_bounded):
    """The least run bounds the first percentile once 0.99ⁿ < 0.025."""
    ph.study(shot({"min": [2, 0, 10], "max": [2, 0, 30]}), runs, tmp_path / "s")
    printed = cli("report", tmp_path / "s", "-o", tmp_path / "a.html").stdout
    assert "± inf" not in printed
    assert ("± ?" not in printed) == ("too few runs" not in printed) == is_bounded


def test_a_study_outlives_a_change_of_directory_and_finds_a_renamed_impact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = shot({"min": [2, 0, 10], "max": [2, 0, 30]})
    scenario["events"] = [{"type": "impact", "name": "hit", "stop": False}]
    study = ph.study(scenario, 64, "kept")
    monkeypatch.chdir(tmp_path.parent)
    assert "hit_px" in study
    assert "impact_px" not in study
    landing = json.loads(cli("report", study.folder, "-o", tmp_path / "a.html", "--json").stdout)
    assert landing["landing"]["center"][0] == pytest.approx(np.nanmean(study["hit_px"]))


@pytest.mark.parametrize("duration", [1, 1.05])
def test_a_study_keeps_the_last_of_the_users_states(duration):
    def battery(power):
        return {"energy_rate": -power, "spin_rate": [1, 2, 3]}

    power, state = {"min": 1, "max": 3}, {"energy": 100, "spin": [0, 0, 0]}
    scenario = {
        "duration": duration,
        "step": 0.1,
        "vehicle": {"type": "quadrotor", "mass": 1, "inertia": [1, 1, 1]},
        "model": {"function": battery, "parameters": {"power": power}, "state": state},
        "control": {"function": lambda calls: {"calls": calls + 1}, "state": {"calls": 0}},
    }
    study = ph.study(scenario, 16)
    assert study["model_energy"] == pytest.approx(100 - duration * study["model.parameters.power"])
    assert study["model_spin_z"] == pytest.approx(3 * duration)
    assert (study["control_calls"] == 11).all()
    assert "model_energy" in study._facts()  # With no unit, since it has none.


def test_peak_altitude_follows_the_curve_of_the_earth():
    """A shot without air is an ellipse, whose apogee follows from its energy and momentum."""
    radius, gm = 6.4e6, 4e14
    scenario = {
        "duration": 900,
        "step": 0.25,
        "world": {"type": "round", "rotating": False, "radius": radius, "gm": gm},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
        "initial": {"velocity": [4000, 0, {"min": 1000, "max": 2000}]},
        "events": [{"type": "impact"}],
        "limits": {"peak_altitude": 150e3},
    }
    study = ph.study(scenario, 16)
    axis = 1 / (2 / radius - (4000**2 + study["initial.velocity[2]"] ** 2) / gm)
    apogee = axis * (1 + np.sqrt(1 - (4000 * radius) ** 2 / (gm * axis))) - radius
    assert study["peak_altitude"] == pytest.approx(apogee, abs=0.1)
    assert (study["peak_height"] < 0.8 * apogee).all()
    assert study["failed"].tolist() == (apogee > 150e3).tolist()
