"""An attitude ephemeris is one motion in one frame, with its date and its object."""

import datetime
from dataclasses import replace

import numpy as np
import pytest

import polhode as ph

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

ORBIT = {
    "duration": 600,
    "step": 1,
    "world": {"type": "wgs84", "latitude_deg": 45, "longitude_deg": 30, "altitude": 400e3},
    "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
    "initial": {"velocity": [7300, 0, 0], "angular_velocity": [0, 0, 1e-3]},
}


def rewritten(log, path):
    ph.write(log, path)
    return ph.read_trajectory(path)


def misfit(log):
    rate = (log.angular_velocity[1:] + log.angular_velocity[:-1]) / 2
    return np.abs(log.attitude[1:].minus(log.attitude[:-1]) - rate).max()


@pytest.mark.parametrize("rotating", [True, False])
def test_with_no_epoch_attitudes_and_rates_are_against_the_site(rotating, tmp_path):
    run = ph.simulate(ORBIT | {"world": ORBIT["world"] | {"rotating": rotating}})
    with pytest.warns(ph.InputWarning, match="no epoch"):
        log = rewritten(rewritten(run, tmp_path / "a.parquet"), tmp_path / "a.aem")
    assert misfit(log) < 1e-10
    assert log.attitude.angle_to(run.attitude).max() < 1e-14


@pytest.mark.parametrize("epoch", ["2000-01-01T13:00:00+01:00", datetime.datetime(2000, 1, 1, 12)])
def test_with_an_epoch_they_are_against_the_stars(epoch, tmp_path):
    """At J2000 the sidereal time of Greenwich is 280.4606°, and there is no precession yet."""
    vehicle = ORBIT["vehicle"] | {"name": "Test Sat", "id": "2000-001A"}
    run = ph.simulate(ORBIT | {"epoch": epoch, "vehicle": vehicle, "imu": True})
    log = rewritten(run, tmp_path / "a.aem")
    assert (log.world, log.stamps_ns[0]) == ("EME2000", 946_728_000 * 10**9)
    assert run.imu.stamps_ns[0] == log.stamps_ns[0]
    assert (log.source.object_name, log.source.object_id) == ("TEST SAT", "2000-001A")
    ascension, declination = np.radians([280.4606 + 30, 45])
    up = [
        *np.cos(declination) * np.array([np.cos(ascension), np.sin(ascension)]),
        np.sin(declination),
    ]
    assert np.abs(log.attitude.rotate([0, 0, 1]) - up).max() < 1e-4  # Nutation is 5e-5 rad.
    assert misfit(log) < 1e-12
    again = rewritten(rewritten(log, tmp_path / "b.parquet"), tmp_path / "b.aem")
    assert again.source.object_name == "TEST SAT"


@pytest.mark.parametrize("epoch", [2030, "12:00", "03/04/2030", "2030-13-01"])
def test_an_epoch_that_is_no_date_is_refused(epoch):
    with pytest.raises(ph.InputError, match=r"(?s)epoch: .*Write it as"):
        ph.simulate(ORBIT | {"epoch": epoch})


def test_a_run_is_one_motion_by_way_of_csv_or_without_its_positions(tmp_path):
    run = ph.simulate(ORBIT | {"epoch": "2030-01-01"})
    bare = replace(run, position=None, velocity=None, geodetic=None)
    for log in (rewritten(run, tmp_path / "a.csv"), bare):
        assert misfit(rewritten(log, tmp_path / "a.aem")) < 1e-10
