"""A log knows its origin, keeps it, and is brought onto another's."""

import pickle
from dataclasses import replace

import earth
import log_builders as build
import numpy as np
import pytest
from earth import HERE, THERE, flight, track
from support import cli

import polhode as ph

RAD, METRES = 1e-12, 1e-7  # Earth-centred coordinates are rounded to 1e-9 m.


def assert_at(origin, place, metres=METRES):
    assert np.linalg.norm(earth.centred(origin) - earth.centred(np.asarray(place))) < metres


def assert_same_motion(ours, theirs):
    assert ours.position == pytest.approx(theirs.position, abs=METRES)
    assert ours.velocity == pytest.approx(theirs.velocity, abs=1e-10)
    assert ours.attitude.angle_to(theirs.attitude).max() < RAD


@pytest.mark.parametrize(
    ("origin", "near"),
    [(HERE, HERE), (THERE, HERE), ([-17, 179.9, 0], [-17.2, -179.8, 30]), ([89.5, 10, 0],) * 2],
)
def test_the_origin_is_inferred_from_rows_that_agree(origin, near):
    assert_at(flight(np.array(origin, float), np.array(near, float)).origin, origin)


def test_the_origin_is_inferred_from_rounded_rows_and_not_from_others(rng):
    log = flight(HERE)
    rows = {"time": log.time, "geodetic": np.c_[log.geodetic[:, :2].round(7), log.geodetic[:, 2]]}
    assert_at(ph.Trajectory(**rows, position=log.position.round(3)).origin, HERE, 0.02)
    noisy = log.position + rng.normal(0, 1, (50, 3))
    for position in (noisy, log.position[:, [1, 0, 2]], log.position + np.array([4e5, 5e6, 0])):
        assert ph.Trajectory(**rows, position=position).origin is None
    assert ph.Trajectory(time=log.time, position=log.position).origin is None


@pytest.mark.parametrize("origin", [[91, 0, 0], [0, np.nan, 0], [1, 2], [[1, 2, 3]] * 2, "here"])
def test_an_origin_that_is_no_place_is_refused(origin):
    with pytest.raises(ph.InputError, match="origin"):
        ph.Trajectory(time=[0], position=[[0, 0, 0]], origin=origin)


@pytest.mark.parametrize("world", [{"type": "wgs84"}, {"type": "round"}])
def test_a_simulated_runs_origin_is_its_site(world):
    def flown(latitude, runs=None):
        site = {"latitude_deg": latitude, "longitude_deg": 8, "altitude": 500}
        scenario = {
            "duration": 2,
            "step": 0.01,
            "world": world | site,
            "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
            "initial": {"position": [3000, -2000, 900], "velocity": [200, 100, 0]},
        }
        return ph.simulate(scenario, runs=runs)

    assert_at(flown(47).origin, HERE, 1e-6)
    assert_at(flown(47, runs=3).origin, HERE, 1e-6)
    spread = flown({"min": 46, "max": 48}, runs=3)
    assert spread.origin is None
    assert_at(spread.of_run(2).origin, [spread.parameters["world.latitude_deg"][2], 8, 500], 1e-6)


def test_the_origin_is_kept(tmp_path):
    log = replace(flight(THERE, geodetic=None), origin=THERE, epoch_ns=10**18)
    ph.write(log, path := tmp_path / "log.parquet")
    kept = [log.at([1.5]), log.between(3, 9), pickle.loads(pickle.dumps(log))]
    for more in ([], ["--to", "px4"]):
        assert cli("convert", path, tmp_path / "again.parquet", *more).exit_code == 0
        kept.append(ph.read_trajectory(tmp_path / "again.parquet"))
    assert all(np.array_equal(each.origin, THERE) for each in kept)
    assert kept[-1].epoch_ns == 10**18
    for name in ("log.csv", "log.tum"):
        with pytest.warns(ph.InputWarning, match="origin"):
            ph.write(log, tmp_path / name)
    ph.write(flight(THERE).between(20), tmp_path / "log.csv")
    assert_at(ph.read_trajectory(tmp_path / "log.csv").origin, THERE)


def test_a_pickle_with_no_origin_in_it_opens():
    old = ph.Trajectory.__new__(ph.Trajectory)
    vars(old).update({key: each for key, each in vars(flight(THERE)).items() if key != "origin"})
    assert_at(pickle.loads(pickle.dumps(old)).origin, THERE)


def test_a_log_is_brought_onto_anothers_origin_and_clock():
    late = flight(THERE, epoch_ns=5 * 10**9)
    moved = replace(late, time=late.time - 5).in_frame_of(here := flight(HERE))
    assert_same_motion(moved, here)
    assert (moved.time.tolist(), moved.epoch_ns) == (here.time.tolist(), 0)
    assert_at(moved.origin, HERE)
    assert_same_motion(here.in_frame_of(flight(THERE)), late)


def test_logs_of_one_origin_keep_their_bits():
    log, other = flight(THERE), flight(THERE).between(30)
    assert np.array_equal(log.in_frame_of(replace(other, origin=None)).position, log.position)


def test_a_world_that_is_named_by_its_axes_is_turned():
    here, there = flight(HERE), flight(THERE)
    ned = ph.SO3.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    turned = {key: ned.rotate(getattr(there, key)) for key in ("position", "velocity")}
    other = replace(there, **turned, attitude=ned @ there.attitude, world="NED")
    assert_same_motion(other.in_frame_of(here), here)
    assert_same_motion(here.in_frame_of(other), other)


def test_a_velocity_with_no_vertical_part_keeps_its_level_one():
    there = flight(THERE)
    moved = replace(there, velocity=there.velocity * [1, 1, np.nan]).in_frame_of(flight(HERE))
    assert moved.velocity[:, :2] == pytest.approx(flight(HERE).velocity[:, :2], abs=0.2)
    assert np.isnan(moved.velocity[:, 2]).all()


def test_attitudes_against_each_rows_own_level_are_known_for_that(tmp_path):
    """A navigator gives them so. Over these 70 km the level turns by 0.6°."""
    share = np.linspace(0, 1, 40)[:, None]
    places = HERE + share * (THERE - HERE)
    level = ph.SO3.exp_map(share * [0.1, 0.2, 2.0])
    names = "latitude,longitude,altitude,qw,qx,qy,qz"
    whole = track(tmp_path / "whole.csv", rows := np.c_[places, level.as_wxyz()], names)
    end = track(tmp_path / "end.csv", rows[30:], names)
    plane = ph.Trajectory(
        time=whole.time,
        position=(earth.centred(places) - earth.centred(THERE)) @ earth.axes(THERE),
        attitude=ph.SO3.from_matrix([earth.axes(THERE).T @ earth.axes(p) for p in places]) @ level,
        origin=THERE,
    )
    for pair in ((replace(end, time=end.time + 30), whole), (whole, plane), (plane, whole)):
        errors = ph.compare(*pair).absolute
        assert (errors["position"].max() < METRES, errors["angle"].max() < RAD) == (True, True)


def test_interpolating_to_a_log_of_another_origin_says_so():
    here, there = flight(HERE), flight(THERE)
    with pytest.warns(ph.InputWarning, match=r"origins are 69,\d\d\d.* m apart.*in_frame_of"):
        assert np.array_equal(there.at(here).position, there.position)
    assert_same_motion(there.in_frame_of(here).at(here), here)


def test_what_cannot_be_related_is_taken_as_the_same_and_named():
    here, local = flight(HERE), flight(THERE, geodetic=None)
    for other, cause in (
        (local, "origin is at 47.0"),
        (replace(local, world="EME2000"), "EME2000"),
    ):
        with pytest.warns(ph.InputWarning, match=cause):
            assert np.array_equal(other.in_frame_of(here).position, local.position)
        with pytest.warns(ph.InputWarning, match=cause):
            assert np.array_equal(here.in_frame_of(other).position, here.position)


def test_noisy_fixes_beside_positions_relate_only_origins_that_are_far_apart(rng):
    def noisy(origin):
        log = flight(origin)
        noise = rng.normal(0, 1, (50, 3)) * [1e-5, 1e-5, 1]
        return flight(origin, geodetic=log.geodetic + noise)

    here = noisy(HERE)
    assert np.array_equal(noisy(HERE).in_frame_of(here).position, here.position)
    with pytest.warns(ph.InputWarning, match="origins .* apart"):
        assert noisy(THERE).in_frame_of(here).position == pytest.approx(here.position, abs=1.5)


def test_heights_above_different_datums_are_related_or_named(tmp_path):
    places = flight(HERE).geodetic
    above_sea = places - [0, 0, 48]
    ellipsoid = track(tmp_path / "e.csv", places, "latitude,longitude,height_ellipsoid")
    sea = track(tmp_path / "s.csv", above_sea, "latitude,longitude,altitude_msl")
    with pytest.warns(ph.InputWarning, match="above sea level.* above the ellipsoid"):
        sea.in_frame_of(ellipsoid)
    sea = replace(sea, extras={"geoid_height": np.full(50, 48.0)})
    for pair in ((sea, ellipsoid), (ellipsoid, sea)):
        assert ph.compare(*pair).absolute["position"].max() < 0.02  # 48 m in 6,400 km, of 2 km.
    with pytest.warns(ph.InputWarning, match="altitude, taken as zero"):
        flat = track(tmp_path / "f.csv", places[:, :2], "latitude,longitude")
    with pytest.warns(ph.InputWarning, match="no altitudes, so its origin is taken as level"):
        assert flat.in_frame_of(ellipsoid).position[0] == pytest.approx([0, 0, 0], abs=METRES)


def test_dates_are_brought_to_the_others_time_system(tmp_path):
    turns = {f"2024-03-01T12:00:{second:02}": second for second in range(0, 60, 10)}
    tai, utc = (
        ph.read_trajectory(build.aem(tmp_path, turns, time_system=s)) for s in ("TAI", "UTC")
    )
    moved = tai.in_frame_of(utc)
    assert (moved.time - utc.time).tolist() == [-37.0] * 6
    assert moved.in_frame_of(utc).time.tolist() == moved.time.tolist()
    assert build.yaw_deg(moved.at(moved.time[0] + 5)) == pytest.approx(5)


def test_positions_that_were_shifted_by_hand_are_not_shifted_again(tmp_path):
    time = np.arange(60.0)
    table = np.c_[time, 47 + 1e-4 * time, 8 + 0 * time, 500 + 0 * time]
    for name, rows in (("whole", table), ("later", table[20:])):
        header = "t,latitude,longitude,altitude"
        np.savetxt(tmp_path / f"{name}.csv", rows, "%.9f", ",", header=header, comments="")
    whole, later = (ph.read_trajectory(tmp_path / f"{name}.csv") for name in ("whole", "later"))
    shifted = replace(later, position=later.position + whole.position[20])
    assert ph.compare(shifted, whole).absolute["position"].max() < 0.05


def test_events_and_crashes_move_to_the_other_clock_with_the_rows():
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]}
    drop = {"duration": 3, "step": 0.01, "vehicle": vehicle, "initial": {"position": [0, 0, 5]}}
    run = ph.simulate(
        drop | {"epoch": "2030-01-01", "ground": True, "events": [{"type": "impact"}]}
    )
    moved = run.in_frame_of(replace(run, epoch_ns=run.epoch_ns - 100 * 10**9))
    landed = 100 + (10 / 9.81) ** 0.5
    assert (moved.events["impact"].time, moved.crashed[0]) == pytest.approx((landed,) * 2, abs=0.01)


def test_bodies_that_hardly_turn_have_no_fault_of_clocks():
    vehicle = {"type": "rigid_body", "mass": 1, "inertia": [1, 2, 2.5]}
    drop = {"duration": 20, "step": 0.01, "sample_rate": 1, "vehicle": vehicle}
    runs = [ph.simulate(drop | {"world": {"type": "wgs84", "latitude_deg": x}}) for x in (47, 47.1)]
    found = ph.compare(*runs).diagnosis
    assert found is None or found.clock_offset == 0
