"""Metrics, against NumPy on a log that has every step."""

import numpy as np
import pytest
from lane_code import faults
from support import LOOP, ROTORS, cli, flight, same_bits, toml, wanted

import polhode as ph
from polhode.scenario.source import load
from polhode.simulation.job import Job
from polhode.simulation.options import Options

BY_NUMPY = {
    "min": lambda x: x.min(axis=-1),
    "max": lambda x: x.max(axis=-1),
    "peak": lambda x: np.abs(x).max(axis=-1),
    "mean": lambda x: x.mean(axis=-1),
    "rms": lambda x: np.sqrt((x * x).mean(axis=-1)),
    "last": lambda x: x[..., -1],
}


def cost(state, wanted, command, weight):
    return (wanted.position - state.position).norm() + weight * command.thrust


def looping(metrics, **changes):
    usual = {"vehicle__rotors": ROTORS, "vehicle__mass": {"min": 1.2, "max": 1.4}, "duration": 0.5}
    usual |= {"control": {"type": "geometric", "rate": 100}, "mission": [LOOP | {"duration": 9}]}
    return flight(**usual | changes, metrics=metrics)


@pytest.mark.parametrize("duration", [0.5, 0.5004])
def test_each_reduction_sees_every_step_whatever_the_rate_of_the_rows(duration):
    metrics = {f"{how}_{of}": {how: of} for how in BY_NUMPY for of in ("vy", "rotor_2")}
    metrics["cost"] = {"mean": cost, "parameters": {"weight": 0.01}}
    metrics["rising"] = {"mean": lambda state: state.velocity.z > 0}
    scenario = looping(metrics, duration=duration, sample_rate=3)
    run, full = ph.simulate(scenario, 3), ph.simulate(scenario | {"sample_rate": 1000}, 3)
    for how, reduce in BY_NUMPY.items():
        assert np.allclose(run.metrics[f"{how}_vy"], reduce(full.velocity[..., 1]), 1e-12, 0)
        assert np.allclose(run.metrics[f"{how}_rotor_2"], reduce(full.extras["rotor_2"]), 1e-12, 0)
    costs = np.linalg.norm(wanted(full) - full.position, axis=-1) + 0.01 * full.extras["thrust"]
    assert np.allclose(run.metrics["cost"], costs.mean(axis=1), 1e-12, 0)
    assert np.allclose(run.metrics["rising"], (full.velocity[..., 2] > 0).mean(axis=1))
    study = ph.study(scenario, 3)
    assert all(same_bits(study[name], run.metrics[name]) for name in metrics)


def test_they_run_in_the_lanes_to_the_bits_of_plain_python():
    scenario = looping(
        {"q": {"max": "dynamic_pressure"}, "e": {"rms": "tracking_error"}}, duration=0.02
    )
    assert faults(Job(load(scenario), Options.of(8, 0, 1)).stepper.text) == set()
    ours, plain = (ph.simulate(scenario, 2, compiled=each).metrics for each in (True, False))
    assert all(same_bits(ours[name], plain[name]) for name in "qe")


def thrown(**changes):
    start = {"position": [0, 0, 0], "velocity": [1, 0, {"min": 5, "max": 10}]}
    metrics = {"top": {"max": "pz"}, "down": {"min": "vz"}, "flown": {"last": "t"}}
    usual = {"initial": start, "duration": 5, "events": [{"type": "impact"}], "metrics": metrics}
    return flight(**usual | changes)


def test_a_metric_can_be_limited_from_above_or_below_and_ends_where_the_run_does():
    study = ph.study(thrown(limits={"top": "400 cm", "flown": {"min": 1.2}}), 200)
    speed = study["initial.velocity[2]"]
    assert np.allclose(study["down"], -speed, 0, 1e-9)
    assert np.allclose(study["flown"], 2 * speed / 9.81, 0, 1e-9)
    fails = (speed**2 / (2 * 9.81) > 4) | (2 * speed / 9.81 < 1.2)
    assert study["failed"].tolist() == fails.tolist()
    assert 40 < fails.sum() < 160
    assert ph.study(thrown(), 200, overrides={"limits.down.min": -7.5})["failed"].sum() == sum(
        speed > 7.5
    )


def test_the_summary_names_the_limits_that_were_exceeded_and_what_moves_a_metric(tmp_path):
    (file := tmp_path / "a.toml").write_text(toml(thrown(limits={"top": 4, "flown": 9})))
    said = cli("simulate", file, "--runs", 64, "--summary", tmp_path / "study").stdout
    study = ph.read_study(tmp_path / "study")
    assert f"Exceeded:    top in {(study['top'] > 4).sum()} runs\n" in said
    assert "Share of the variance of flown" in said
    assert study.influence("flown")["initial.velocity[2]"] > 0.97  # It is a straight line.


def test_a_metric_that_is_no_number_is_within_no_limit():
    metrics = {"late": {"last": "impact_time"}}
    study = ph.study(thrown(duration=1.5, metrics=metrics, limits={"late": 9}), 50)
    assert study["failed"].tolist() == (2 * study["initial.velocity[2]"] / 9.81 > 1.5).tolist()


def test_a_run_that_is_reset_starts_its_metrics_again():
    sim = ph.Simulation(thrown(), 2)
    sim.step(steps=100)
    sim.reset([0])
    assert sim.extras["flown"].tolist() == pytest.approx([0, 0.1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metrics": {"a": {"max": "dynamic_presure"}}}, "(?s)metrics.a.max.*'dynamic_pressure'"),
        ({"metrics": {"a": {"maximum": "pz"}}}, "(?s)metrics.a.maximum: unknown key.*max"),
        ({"metrics": {"a": {"max": "pz", "min": "pz"}}}, "exactly one of"),
        ({"metrics": {"pz": {"max": "pz"}}}, "two columns would be called 'pz'"),
        ({"metrics": {"peak_speed": {"max": "speed"}}}, "a study has a column 'peak_speed'"),
        ({"metrics": {"a": {"max": lambda state: state.position}}}, "Give one number"),
        ({"limits": {"top": "60 kg"}}, "limits.top: 'kg' is the wrong unit for a value in m"),
        ({"limits": {"tops": 3}}, "(?s)limits.tops: unknown key.*'top'"),
        ({"limits": {"top": {"min": 3, "max": 2}}}, "limits.top: min is above max"),
    ],
)
def test_a_mistake_is_refused_with_the_nearest_names(changes, message):
    with pytest.raises(ph.InputError, match=message):
        ph.study(thrown(**changes), 2)
