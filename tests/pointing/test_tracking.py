"""A target and a platform that were logged apart."""

from dataclasses import replace

import earth
import numpy as np
import pytest
from earth import HERE, THERE, flight, track
from support import cli

import polhode as ph
from polhode.pointing import Tracking


def look_angles(targets, site):
    east, north, up = ((earth.centred(targets) - earth.centred(site)) @ earth.axes(site)).T
    return np.c_[np.arctan2(east, north) % (2 * np.pi), np.arctan2(up, np.hypot(east, north))]


def test_a_balloon_is_seen_from_the_platforms_own_place(tmp_path):
    places = np.linspace([47.1034, 8.01, 500], [47.1034, 8.01, 2720], 101)
    platform = track(tmp_path / "platform.csv", np.tile(HERE, (101, 1)))
    target = track(tmp_path / "target.csv", places)
    bare = ph.Trajectory(time=target.time, geodetic=places)
    for each in (target, bare):
        angles = Tracking(target=each, platform=platform).angles(target.time)
        assert angles == pytest.approx(look_angles(places, HERE), abs=1e-12)
    (tmp_path / "dish.toml").write_text('[tracking]\ntarget="target.csv"\nplatform="platform.csv"')
    assert cli("point", tmp_path / "dish.toml", "-o", tmp_path / "dish.csv").exit_code == 0
    last = np.loadtxt(tmp_path / "dish.csv", delimiter=",", skiprows=1)[-1]
    assert np.radians(last[1:3]) == pytest.approx(look_angles(places, HERE)[-1], abs=1e-12)


def test_a_mounts_angles_do_not_depend_on_where_the_logs_are_measured_from():
    def angles(target_origin, platform_origin):
        target, platform = flight(target_origin, near=THERE), flight(platform_origin)
        return Tracking(target=target, platform=platform).angles(np.linspace(0, 49, 30))

    for origins in ((THERE, HERE), (HERE, THERE)):
        assert angles(*origins) == pytest.approx(angles(HERE, HERE), abs=1e-11)


def test_a_ship_that_is_level_where_it_is_sees_its_own_horizon(tmp_path):
    course, mast = np.linspace(HERE, THERE, 20), np.array([47.5, 8.9, 2000.0])
    north = np.tile([0.5**0.5, 0, 0, 0.5**0.5], (20, 1))
    ship = track(
        tmp_path / "s.csv", np.c_[course, north], "latitude,longitude,altitude,qw,qx,qy,qz"
    )
    target = ph.Trajectory(time=ship.time, geodetic=np.tile(mast, (20, 1)))
    expected = np.vstack([look_angles(mast, site) for site in course])
    assert Tracking(target=target, platform=ship).angles(ship.time) == pytest.approx(expected)


def test_frames_and_clocks_that_cannot_be_related_are_named():
    target, platform = flight(THERE, near=THERE), flight(HERE)
    with pytest.warns(ph.InputWarning, match="platform does not say where its own is"):
        Tracking(target=target, platform=flight(HERE, geodetic=None))
    with pytest.warns(ph.InputWarning, match="target's world frame is EME2000"):
        Tracking(target=replace(target, world="EME2000"), platform=platform)
    with pytest.raises(ph.InputError, match=r"target has dates, and the platform counts .* boot"):
        Tracking(target=replace(target, epoch_ns=17 * 10**17), platform=platform)


def test_a_platform_with_no_attitude_has_the_horizon_of_where_it_is():
    """A target 0.1° further along a meridian, at the same height, is half of that below level."""
    time = np.arange(0, 3601.0, 10)
    places = np.c_[47 + time / 720, 8 + 0 * time, 1e4 + 0 * time]
    platform, target = (
        ph.Trajectory(time=time, geodetic=places + np.r_[x, 0, 0]) for x in (0, 0.1)
    )
    angles = ph.pointing.Tracking(target=target, platform=platform).angles([0, 1800, 3600])
    assert np.degrees(angles[:, 1]) == pytest.approx(-0.05, abs=1e-4)
