"""Flights on the built-in filter's estimate. One structure is compiled, and the rest are short."""

import json
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from support import LOOP, ROTORS, cli, columns, flight, same_bits, scenario, states, toml

import polhode as ph
from polhode.report.logs import log_page

RUNS = 300


def spread(sigma, count=3):
    return {"mean": [0] * count, "std": sigma}


MOUNTED = {"mounting": {"euler": [1, 0.5, 2], "sequence": "ZYX"}, "lever_arm": [0.05, -0.03, 0.02]}
ERRORS = {"gyro_noise": 2e-4, "gyro_walk": 2e-5, "accel_noise": 2e-3, "accel_walk": 5e-4}
ERRORS |= {"gyro_bias": spread(0.005), "accel_bias": spread(0.1), "accel_vibration": 0.1}
ERRORS |= {f"{sensor}_scale": spread(0.01) for sensor in ("gyro", "accel")}
ERRORS |= {f"{sensor}_misalignment": spread(0.005, 6) for sensor in ("gyro", "accel")}
SURVEY = flight(
    step=0.004,
    duration=24,
    sample_rate=10,
    vehicle__rotors=ROTORS | {"time_constant": 0.03},
    control={"type": "geometric", "delay": 0.008},
    mission=[
        LOOP
        | {"amplitude": [3, 2, 0.5], "frequency": [0.1, 0.2, 0.15], "yaw": 6}
        | {"ramp": 4, "duration": 24}
    ],
    estimator={},
    imu=MOUNTED | ERRORS,
    fixes={
        "rate": 5,
        "noise": [0.1, 0.1, 0.2],
        "delay": 0.06,
        "lever_arm": [0, 0.1, 0.2],
        "outage": {"start": 12, "duration": 4},
    },
)


@pytest.fixture(scope="module")
def survey():
    return ph.simulate(SURVEY, RUNS)


def vectors(run, name):
    return columns(run, *(name + axis for axis in "xyz"))


def test_nees_stays_in_its_band_with_scale_errors_and_misalignment(survey):
    """At each of 25 times, which a perfect filter would all pass but once in a thousand seeds."""
    low, high = np.array(chi2.interval(1 - 0.001 / 25, 9 * RUNS)) / RUNS
    means = survey.extras["nees"][:, ::10].mean(axis=0)
    assert low < means.min() <= means.max() < high
    low, high = np.array(chi2.interval(0.95, 9 * RUNS)) / RUNS
    assert low < means.mean() < high
    assert survey.extras["nees_mean"][:, -1] == pytest.approx(survey.extras["nees"].mean(axis=1))


def test_the_errors_are_those_of_the_estimate_and_each_has_its_sigma(survey):
    estimated, true = (
        Rotation.from_quat(each.reshape(-1, 4))
        for each in (
            columns(survey, *(f"estimated_q{k}" for k in "xyzw")),
            survey.attitude.as_xyzw(),
        )
    )
    errors = {
        "p": vectors(survey, "estimated_p") - survey.position,
        "v": vectors(survey, "estimated_v") - survey.velocity,
        "r": (estimated * true.inv()).as_rotvec().reshape(RUNS, -1, 3),
    }
    for letter, error in errors.items():
        assert np.allclose(vectors(survey, f"error_{letter}"), error, 0, 1e-12)
        # Even if a run's errors never changed, this would have a standard error of 0.04.
        assert np.allclose(
            (error / vectors(survey, f"sigma_{letter}")).std(axis=(0, 1)), 1, atol=0.12
        )


def test_the_vehicle_strays_with_its_estimate_in_an_outage(survey):
    off_course = survey.position - vectors(survey, "wanted_p")
    before, within = (off_course[:, row, 0] for row in (119, 159))
    assert within.std() > 3 * before.std()
    assert np.corrcoef(within, survey.extras["error_px"][:, 159])[0, 1] < -0.95


def test_a_filter_that_trusts_its_fixes_too_much_shows_it_in_its_nees():
    run = ph.simulate(SURVEY, 64, overrides={"estimator.fix_noise": 0.04, "duration": 10})
    assert run.extras["nees_mean"][:, -1].mean() > 20


def test_plain_python_gives_the_same_bits(survey):
    plain = ph.simulate(SURVEY | {"duration": 0.5}, compiled=False)
    assert same_bits(states(plain), states(survey)[0, :6])
    assert all(same_bits(x, survey.extras[name][0, :6]) for name, x in plain.extras.items())


def test_the_page_shows_the_errors_within_their_sigmas(survey):
    (section,) = (each for each in log_page("", survey).sections if each.title == "Estimation")
    assert [plot.title for plot in section.plots][:4] == [
        *("Position error", "Velocity error", "Attitude error", "NEES")
    ]
    dotted = [trace for trace in section.plots[0].figure.data if trace.line.dash == "dot"]
    assert dotted[0].y.max() == 3 * survey.extras["sigma_px"][0].max()
    assert "nees_mean" in section.facts
    (outage,) = (trace for trace in section.plots[0].figure.data if trace.name == "no fixes")
    assert outage.x[[0, 2]] == pytest.approx([12, 16], abs=0.3)


def test_late_readings_of_every_aid_are_applied_at_their_own_time():
    """At 10 m/s and 1 rad/s, one that was a sample out would be 100 mm or 10 mrad off."""
    arm = [0.3, 0.1, -0.2]
    tree = scenario(
        step=0.01,
        duration=1.5,
        initial__velocity=[8, -4, 5],
        initial__angular_velocity=[0.5, -0.7, 0.4],
        estimator={"gyro_noise": 1e-3, "accel_noise": 1e-2},
        imu=MOUNTED,
        magnetometer=True,
        barometer={"rate": 20, "delay": 0.11, "lever_arm": arm},
        fixes={"rate": 5, "delay": 0.235, "velocity_noise": 0, "lever_arm": arm},
    )
    found = ph.simulate(tree, compiled=False).extras
    assert found["position_error"][0] > 0.05
    assert found["position_error"][-5:].max() < 2e-3
    assert found["attitude_error"][-5:].max() < 1e-3
    assert found["readings_rejected"][-1] == 0


def test_iron_is_estimated():
    """A bias of 5 µT, or soft iron of 5%, would put the attitude 0.05 to 0.2 rad out."""
    iron = {"bias": [5e-6, -3e-6, 0], "soft_iron": [[1.05, 0.03, 0], [0, 1, 0], [-0.02, 0, 0.96]]}
    tree = scenario(step=0.01, duration=3, estimator={}, imu=True, magnetometer=iron)
    found = ph.simulate(tree | {"fixes": {"rate": 5}}, compiled=False).extras
    assert found["attitude_error"][-1] < 2e-3
    assert found["nees_mean"][-1] < 20


def test_a_simulation_flies_on_it_and_starts_it_from_a_state_that_is_set():
    tree = flight(step=0.01, control={"type": "pid"}, estimator={}, imu=True, fixes={"rate": 10})
    sim = ph.Simulation(tree, compiled=False)
    sim.step(steps=15)
    (copy := pickle.loads(pickle.dumps(sim))).step(steps=15)
    run = ph.simulate(tree | {"duration": 0.3}, compiled=False)
    assert same_bits(copy.state, states(run)[-1])
    assert same_bits(copy.estimate[:3], vectors(run, "estimated_p")[-1])
    sim.state = sim.state + 50 * np.eye(13)[0]
    assert abs(sim.estimate[0]) < 1  # In flight it is not told.
    sim.reset()
    sim.state = sim.state + 50 * np.eye(13)[0]
    assert abs(sim.estimate[0] - 50) < 1


def test_margins_and_linear_models_leave_it_out():
    plain = flight(control={"type": "pid", "rate": 250})
    estimated = plain | {"estimator": {}, "imu": {"rate": 250}, "fixes": True}
    with pytest.warns(ph.InputWarning, match="estimator: margins are those .* on the true state"):
        assert ph.margins(estimated)["thrust"].phase_deg == ph.margins(plain)["thrust"].phase_deg
    with pytest.raises(ph.InputError, match="there is no 'estimated_px'"):
        ph.linearize(estimated, outputs=["estimated_px"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, r"estimator: the filter needs \[imu\] and \[fixes\]"),
        ({"barometer": True, "fixes": True}, r"the filter needs \[imu\],"),
        ({"imu": True}, r"needs \[fixes\], .*dead reckoning"),
        ({"imu": {"rate": 250}, "fixes": {"rate": 4}}, "fixes.rate: 4 Hz does not divide imu.rate"),
        (
            {"imu": True, "fixes": {"delay": 0.2}, "estimator": {"rate": 100}},
            "over 8 of its updates",
        ),
        ({"imu": True, "fixes": True, "estimator": {"position_sigma": 0}}, "0 is not positive"),
    ],
)
def test_a_filter_that_cannot_run_is_refused(changes, cause):
    with pytest.raises(ph.InputError, match=f"(?s){cause}"):
        ph.simulate(flight(estimator=True) | changes)


@pytest.mark.parametrize(
    ("estimator", "doubt"),
    [({"rate": 2}, "fixes.rate: .* 1 in 5"), ({"barometer_noise": 1}, "has no barometer")],
)
def test_what_it_does_not_use_is_said(estimator, doubt):
    tree = flight(duration=0.001, imu=True, fixes={"rate": 10}, estimator=estimator)
    with pytest.warns(ph.InputWarning, match=doubt):
        ph.simulate(tree, compiled=False)


def test_a_check_at_half_the_step_flies_on_the_same_readings(tmp_path):
    """With other noise it would end centimetres away, as another seed does."""
    noisy = flight(step=0.004, duration=2, control={"type": "geometric"}, estimator={})
    noisy |= {"imu": {"accel_noise": 2e-3}, "fixes": {"rate": 10, "noise": 0.1, "delay": 0.021}}
    (tmp_path / "a.toml").write_text(toml(noisy))
    summary = json.loads(cli("simulate", tmp_path / "a.toml", "--check", "--json").stdout)
    assert 0 < summary["estimated_error"]["position"] < 1e-7
    assert np.ptp(ph.simulate(noisy, 4).position[:, -1, 0]) > 0.01
