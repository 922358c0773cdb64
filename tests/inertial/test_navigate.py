import json
from dataclasses import replace

import navigation
import numpy as np
import pytest
from navigation import quietly, rmse, rotations
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from support import cli, same_bits

import polhode as ph
from polhode.algebra.vector import ZERO
from polhode.estimation.inertial_state import gravity_at
from polhode.frames.geodesy import east_north_up
from polhode.inertial import ImuNoise, navigate
from polhode.inertial.worlds import world_of

DENSITIES = {"gyro_noise": 3e-4, "accel_noise": 4e-3, "gyro_walk": 3e-5, "accel_walk": 1e-3}
NOISE = ImuNoise(**DENSITIES, gyro_bias_sigma=0.01, accel_bias_sigma=0.1)
ARM = [0.2, -0.1, 0.3]
LOOP = {"center": [0, 0, 5], "amplitude": [6, 4, 1], "frequency": [0.07, 0.11, 0.05], "yaw": 4}


def flown(runs=None, duration=60, **changes):
    """The IMU's log is in body axes, so the truth is the vehicle's own state."""
    biases = {
        f"{k}_bias": {"mean": [0] * 3, "std": getattr(NOISE, f"{k}_bias_sigma")}
        for k in ("gyro", "accel")
    }
    scenario = {
        "step": 0.005,
        "vehicle": {"type": "quadrotor", "mass": 1, "inertia": [0.01, 0.01, 0.02], "drag": 0.02},
        "control": {"type": "geometric", "knows_draws": True},
        "initial": {
            "position": [0, 0, 5],
            "attitude": {"euler": [{"min": -3, "max": 3}, 0, 0], "sequence": "ZYX"},
        },
        "mission": [{"type": "lissajous", "duration": duration, **LOOP}],
        "imu": DENSITIES | biases,
        "fixes": {"rate": 2, "noise": 0.1},
    }
    return ph.simulate(scenario | changes, runs, seed=4)


@pytest.fixture(scope="module")
def flight():
    return flown()


def errors(found, truth):
    """Of position in metres and of attitude in degrees, at each sample."""
    ours = found.trajectory
    turn = (rotations(ours).inv() * rotations(truth)).magnitude()
    return np.linalg.norm(ours.position - truth.position, axis=1), np.degrees(turn)


def sigma(found, stem="sigma_p"):
    return np.stack([found.trajectory.extras[stem + axis] for axis in "xyz"], axis=1)


def pose(log, rows):
    return ph.SE23(
        rotation=log.attitude[rows], velocity=log.velocity[rows], position=log.position[rows]
    )


@pytest.mark.parametrize("causal", [True, False])
def test_over_200_flights_the_mean_nees_is_in_its_band(causal):
    flights, nees = flown(200, duration=30, fixes={"rate": 2, "noise": 0.1, "lever_arm": ARM}), []
    for run in map(flights.of_run, range(200)):
        found = quietly(
            navigate, run.imu, run.fixes, causal=causal, fix_sigma=0.1, noise=NOISE, lever_arm=ARM
        )
        at = found.keyframes.searchsorted(29.0 if causal else 15.0)
        row = run.time.searchsorted(found.keyframes[at])
        error = pose(run, row).minus(pose(found.trajectory, row))
        nees.append(error @ np.linalg.solve(found.covariance[at, :9, :9], error))
    low, high = chi2.interval(0.95, 9 * 200)
    assert low < np.sum(nees) < high


@pytest.mark.parametrize("causal", [True, False])
def test_it_aligns_any_mounting_and_finds_the_noise_of_the_fixes(flight, causal, rng):
    mounting = Rotation.random(rng=rng)
    imu = replace(
        flight.imu,
        gyro=mounting.apply(flight.imu.gyro) + 0.06,
        accel=mounting.apply(flight.imu.accel),
    )
    found = navigate(imu, flight.fixes, causal=causal)
    turn = (rotations(found.trajectory) * mounting * rotations(flight).inv()).as_rotvec()[4000:]
    assert np.degrees(np.abs(turn).max()) < (3 if causal else 1)
    assert np.abs(turn / sigma(found, "sigma_r")[4000:]).max() < 4
    assert found.heading_found
    assert causal or (found.fit, *found.fix_sigma) == (
        "consistent",
        *[pytest.approx(0.1, rel=0.3)] * 3,
    )


def test_the_causal_estimate_does_not_look_ahead(flight):
    whole, part = (
        navigate(flight.imu.between(0, t), flight.fixes.between(0, t), causal=True)
        for t in (60, 20.3)
    )
    rows = slice(len(part.trajectory) - 1)
    assert same_bits(whole.trajectory.position[rows], part.trajectory.position[rows])
    assert same_bits(sigma(whole, "sigma_r")[rows], sigma(part, "sigma_r")[rows])


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("bad", [[0], [50], range(60, 80), range(20, 120, 7)])
def test_outliers_and_runs_of_them_are_refused(flight, bad, causal):
    places = flight.fixes.position.copy()
    places[list(bad)] += [30, -20, 10]
    with pytest.warns(ph.InputWarning, match="outliers|jumps"):
        found = navigate(
            flight.imu, replace(flight.fixes, position=places), causal=causal, fix_sigma=0.1
        )
    distance = errors(found, flight)[0]
    assert distance[1500:].max() < (5 if len(bad) == 20 else 1)
    assert distance[-1000:].max() < 0.4
    assert bad == [0] or np.flatnonzero(found.innovations.refused).tolist() == list(bad)


@pytest.mark.parametrize("causal", [True, False])
def test_it_gives_in_to_fixes_that_stay_away_from_it(flight, causal):
    shift = np.outer(flight.time >= 20, [500, 0, 0])
    moved = replace(flight.fixes, position=flight.fixes.position + shift[::100])
    with pytest.warns(ph.InputWarning, match="jumps to follow the fixes: 1"):
        found = navigate(flight.imu, moved, causal=causal, fix_sigma=0.1)
    off = np.linalg.norm(found.trajectory.position - flight.position - shift, axis=1)
    assert off[9000 if causal else 4000 :].max() < 0.4
    assert 20 <= found.jumps[0] < 45


@pytest.mark.parametrize("causal", [True, False])
def test_an_outage_shows_its_drift(flight, causal):
    found = navigate(flight.imu, flight.fixes, causal=causal, fix_sigma=0.1, drop_fixes=[(30, 45)])
    (outage,), distance = found.outages, errors(found, flight)[0]
    assert found.innovations.withheld.sum() == 31
    assert outage.worst == pytest.approx(distance[6000:9001].max(), abs=0.4)
    assert 0.3 < outage.drift < 3 * outage.sigma
    assert sigma(found)[7500, 0] > 3 * sigma(found)[5000, 0]


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    ("fault", "said"), [("nan", "NaN"), ("repeat", "repeat"), ("gap", "gaps"), ("clip", "clips")]
)
def test_a_fault_in_the_log_costs_only_its_own_stretch(flight, fault, said, causal):
    rows, gyro = np.arange(len(flight)), flight.imu.gyro.copy()
    if fault == "nan":
        gyro[6050] = np.nan
    if fault == "clip":
        gyro[6050:6054, 0] = 4
    rows = {"repeat": np.insert(rows, 6050, 6050), "gap": np.delete(rows, slice(6050, 6350))}.get(
        fault, rows
    )
    imu = ph.ImuLog(time=flight.time[rows], gyro=gyro[rows], accel=flight.imu.accel[rows])
    options = {"causal": causal, "fix_sigma": 0.1, "noise": NOISE}
    with pytest.warns(ph.InputWarning, match=said):
        found = navigate(imu, flight.fixes, **options)
    clean, ours = navigate(flight.imu, flight.fixes, **options), found.trajectory
    assert np.array_equal(ours.time, np.unique(imu.time))
    distance, angle = errors(found, flight.at(ours))
    assert distance[3000:].max() < 1
    assert max(angle[4000:5000].max(), angle[-1000:].max()) < 3
    after, same = (log.time.searchsorted(32.0) for log in (ours, flight))
    assert fault == "repeat" or sigma(found, "sigma_r")[after, 0] > sigma(clean, "sigma_r")[same, 0]


@pytest.mark.parametrize(
    ("scales", "cause"),
    [((180 / np.pi, 1), "deg/s"), ((1, 1 / 9.81), "seems to be in g"), ((1, -1), "wrong sign")],
)
@pytest.mark.parametrize("source", ["simulated", "euroc", "kitti"])
def test_wrong_units_and_signs_are_named(request, flight, source, scales, cause):
    imu, fixes = flight.imu, flight.fixes
    if source == "euroc":
        imu, _, fixes = navigation.euroc(request.getfixturevalue("data"), "V2_01_easy")
    if source == "kitti":
        imu, fixes, _ = navigation.kitti(request.getfixturevalue("data"))
    with pytest.raises(ph.InputError, match=cause):
        navigate(replace(imu, gyro=imu.gyro * scales[0], accel=imu.accel * scales[1]), fixes)


def test_fixes_on_another_clock_are_reported(flight):
    with pytest.raises(
        ph.InputError, match=r"1000.000 to 1060.000 s\) do not overlap.*0.000 to 60.000"
    ):
        navigate(flight.imu, replace(flight.fixes, epoch_ns=10**12))


@pytest.fixture(scope="module")
def hovering():
    field = {"field": [3e-6, 20e-6, -44e-6], "noise": 3e-7}
    return flown(mission=[{"type": "hover", "duration": 120}], magnetometer=field)


@pytest.mark.parametrize("causal", [True, False])
def test_a_hover_reveals_its_heading_only_to_a_magnetometer(hovering, causal):
    with pytest.warns(ph.InputWarning, match="heading is not revealed"):
        blind = navigate(hovering.imu, hovering.fixes, causal=causal, magnetometer=False)
    assert (blind.heading_found, sigma(blind, "sigma_r")[:, 2].min() > 1) == (False, True)
    found = navigate(hovering.imu, hovering.fixes, causal=causal, declination=np.arctan2(3, 20))
    assert found.heading_found
    assert errors(found, hovering)[1][4000:].max() < 6


@pytest.mark.parametrize("standstill", [True, "flags"])
def test_standstill_holds_it_through_an_outage(hovering, standstill):
    standstill = standstill is True or hovering.time > 1
    free, held = (
        navigate(hovering.imu, hovering.fixes, causal=True, drop_fixes=[(30, 120)], standstill=each)
        .outages[0]
        .worst
        for each in (False, standstill)
    )
    assert held < 0.5 < 10 < free


def test_velocities_help_and_do_alone(flight, rng):
    velocity = flight.velocity[::100] + 0.02 * rng.normal(size=(121, 3))
    alone = navigate(
        flight.imu, ph.Trajectory(time=flight.fixes.time, velocity=velocity), velocity_sigma=0.02
    )
    assert np.abs(alone.trajectory.velocity - flight.velocity).max() < 0.05
    assert alone.heading_found
    both = navigate(flight.imu, replace(flight.fixes, velocity=velocity), velocity_sigma=0.02)
    assert (
        errors(both, flight)[0].mean()
        < 0.9 * errors(navigate(flight.imu, flight.fixes), flight)[0].mean()
    )


def test_a_receivers_latitude_longitude_and_delay(rng):
    run = flown(world={"type": "wgs84", "latitude_deg": 60, "longitude_deg": -179.99999})
    rows = slice(0, None, 40)
    velocity = run.velocity[rows] + 0.05 * rng.normal(size=(301, 3))
    late = ph.Trajectory(time=run.time[rows] + 0.15, geodetic=run.geodetic[rows], velocity=velocity)
    found = quietly(navigate, run.imu, late, fix_sigma=0.05, velocity_sigma=0.05)
    assert found.fix_delay == pytest.approx(0.15, abs=0.013)
    ours, truth = (east_north_up(log.geodetic, run.geodetic[0]) for log in (found.trajectory, run))
    assert np.abs(ours - truth).max() < 0.05


def test_noise_that_is_given_too_small_is_called_optimistic(flight):
    with pytest.warns(ph.InputWarning, match="sigmas are too small"):
        assert navigate(flight.imu, flight.fixes, fix_sigma=0.05, noise=NOISE).fit == "optimistic"
    assert navigate(flight.imu, flight.fixes, fix_sigma=0.3, noise=NOISE).fit == "cautious"


@pytest.mark.parametrize("name", navigation.EUROC)
def test_on_euroc_it_is_as_good_as_gtsam_started_from_the_truth(data, name):
    imu, truth, fixes = navigation.euroc(data, name)
    there, sheet = truth.at(fixes), ImuNoise.from_kalibr(data / "euroc/imu0_sensor.yaml")
    theirs = rmse(*navigation.batch_on_euroc(imu, truth, fixes), there)
    for noise in (None, sheet):
        ours = quietly(navigate, imu, fixes, fix_sigma=0.05, noise=noise).trajectory.at(fixes)
        assert (rmse(ours.position, rotations(ours), there) < 1.1 * theirs).all()


def test_on_euroc_with_the_same_noise_it_is_no_worse_than_gtsam_in_the_mean(data):
    sheet, errors = ImuNoise.from_kalibr(data / "euroc/imu0_sensor.yaml"), []
    for name in navigation.EUROC:
        imu, truth, fixes = navigation.euroc(data, name)
        there = truth.at(fixes)
        for seed in range(1, 5):
            noisy = replace(
                fixes, position=np.random.default_rng(seed).normal(there.position, 0.05)
            )
            ours = quietly(navigate, imu, noisy, fix_sigma=0.05, noise=sheet).trajectory.at(fixes)
            both = (ours.position, rotations(ours)), navigation.batch_on_euroc(imu, truth, noisy)
            errors.append([rmse(*each, there) for each in both])
    ours, theirs = np.mean(errors, axis=0)
    assert (ours < theirs).all()


def test_on_kitti_it_is_no_worse_than_gtsam_at_the_withheld_fixes(data):
    imu, every, few = navigation.kitti(data)
    withheld = (np.arange(len(every)) % 10 > 0) & (every.time < few.time[-1])
    ours = quietly(navigate, imu, few, fix_sigma=0.07).trajectory.at(every.time[withheld]).position
    theirs = navigation.batch_on_kitti(imu, every, 0.07)[withheld]
    assert np.linalg.norm(ours - every.position[withheld]) < np.linalg.norm(
        theirs - every.position[withheld]
    )


def test_the_command_closes_the_chain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("simulate", "mission", "-o", "truth.csv", "--imu", "imu.csv", "--fixes", "fixes.csv")
    flags = ["--fix-sigma", "5 cm", "--drop-fixes", "40:45", "--gyro-noise", "0.04 deg/s/sqrt(Hz)"]
    done = cli("navigate", "imu.csv", "--fixes", "fixes.csv", "-o", "found.csv", "--json", *flags)
    summary = json.loads(done.stdout)
    assert (summary["fit"], summary["fixes"]["withheld"], summary["rows"]) == (
        "consistent",
        26,
        18001,
    )
    assert summary["noise"]["gyro_noise"] == pytest.approx(np.radians(0.04))
    compared = json.loads(cli("compare", "found.csv", "truth.csv", "--json").stdout)["absolute"]
    assert compared["position_m"]["rmse"] < 0.04
    assert "attitude alone" in cli("navigate", "imu.csv", "-o", "alone.csv", "--causal").stdout
    alone = ph.read_trajectory("alone.csv")
    assert (
        np.degrees(
            alone.attitude.angle_to(ph.read_trajectory("truth.csv").at(alone).attitude)
        ).mean()
        < 3
    )
    for bad in (
        ["--drop-fixes", "7"],
        ["--fix-sigma", "0,05"],
        ["--drop-fixes", "100:200"],
        ["-o", "imu.csv"],
    ):
        assert cli("navigate", "imu.csv", "--fixes", "fixes.csv", *bad).exit_code == 2


@pytest.mark.parametrize(
    "name",
    ["px4/ekf_failure.ulg.gz", "ardupilot/log171.bin.gz", "ros/robot_localization_test1.bag"],
)
def test_the_command_takes_gnss_from_a_log_and_tilts_as_the_autopilot_did(
    data, tmp_path, name, browser
):
    done = quietly(
        cli,
        "navigate",
        data / name,
        "-o",
        tmp_path / "a.parquet",
        "--report",
        tmp_path / "a.html",
        "--json",
    )
    assert json.loads(done.stdout)["fixes"]["used"] > 300
    ours = ph.read_trajectory(tmp_path / "a.parquet")
    onboard = quietly(
        ph.read_trajectory, data / name, select="/imu/data" if "bag" in name else None
    )
    onboard = onboard.between(onboard.time[5], onboard.time[-5])
    up = [rotations(log).inv().apply([0, 0, 1]) for log in (onboard, ours.at(onboard, max_gap=9))]
    assert np.median(np.degrees(np.linalg.norm(up[0] - up[1], axis=1))) < 3
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    assert page.locator(".legendtext", has_text="onboard").count() >= 1
    assert page.locator("h2", has_text="Innovations").count() == 1
    page.close()


@pytest.mark.parametrize("given", [{"gravity": 9.8}, {"lever_arm": [1, 0, 0]}, {"noise": NOISE}])
def test_options_that_need_fixes_are_refused_without_them(flight, given):
    with pytest.raises(ph.InputError, match=f"no use for {next(iter(given))}"):
        navigate(flight.imu, **given)


def test_without_fixes_the_declination_turns_the_heading_to_true_north():
    """The body's axes are east, north and up, where the field points 0.3 rad east of north."""
    field = [20e-6 * np.sin(0.3), 20e-6 * np.cos(0.3), -44e-6]
    still = {"gyro": [[0, 0, 0]] * 500, "accel": [[0, 0, 9.81]] * 500}
    imu = ph.ImuLog(time=np.arange(500) / 100, magnetometer=[field] * 500, **still)
    attitude = navigate(imu, declination=0.3).trajectory.attitude
    assert np.abs(attitude.log_map()).max() < 1e-3


def test_a_gravity_that_is_given_holds_at_an_origin_on_the_earth():
    world = world_of(np.array([50.0, 8.0, 100.0]), 9.79)
    assert [*gravity_at(world, ZERO, ZERO)] == pytest.approx([0, 0, -9.79], abs=2e-4)
