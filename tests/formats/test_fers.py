"""FERS's motion paths, and look angles between its platforms."""

import json
from pathlib import Path

import numpy as np
import pytest
from lxml import etree
from scipy.interpolate import CubicSpline
from support import cli

import polhode as ph
from benchmarks.passes import overhead

TIMES, PLACES = [0, 4, 5, 10], [[-900, 500, 100], [-100, 700, 300], [50, 650, 320], [800, 0, 200]]
STILL = "<fixedrotation><startazimuth>0</startazimuth><startelevation>0</startelevation>"
STILL += "<azimuthrate>0</azimuthrate><elevationrate>0</elevationrate></fixedrotation>"
POINT = (
    "<positionwaypoint><x>{}</x><y>{}</y><altitude>{}</altitude><time>{}</time></positionwaypoint>"
)
MOUNT = '[mount]\nazimuth_rate = "3 deg/s"\nazimuth_acceleration = "1 deg/s^2"\nbeamwidth = "2 deg"'


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def platform(name, kind, times, places):
    points = "\n".join(POINT.format(*p, t) for t, p in [*zip(times, places, strict=True)][::-1])
    path = f'<motionpath interpolation="{kind}">{points}</motionpath>'
    return f'<platform name="{name}">{path}{STILL}</platform>\n'


def written(kind, settings="", times=TIMES):
    Path("s.fersxml").write_text(
        '<!DOCTYPE simulation SYSTEM "fers-xml.dtd">\n<simulation name="é"><!-- kept -->\n'
        f"<parameters><starttime>0</starttime><endtime>12</endtime><rate>1</rate>{settings}"
        f"</parameters>\n{platform('Radar', 'linear', [0, 12], [[0, 0, 10], [24, 0, 10]])}"
        f"{platform('Jet', kind, times, PLACES)}</simulation>",
        encoding="utf-8",
    )
    return "s.fersxml"


def truth(kind, time, order=0):
    """FERS holds a path's ends, and its cubic is the natural spline."""
    held = np.clip(time, 0, 10)
    if kind == "cubic":
        return CubicSpline(TIMES, PLACES, bc_type="natural")(held, order)
    held = held * (kind != "static")
    return np.column_stack([np.interp(held, TIMES, each) for each in np.transpose(PLACES)])


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def assert_valid(data, path):
    etree.XMLSchema(file=str(data / "fers/fers-xml.xsd")).assertValid(etree.parse(path))


@pytest.mark.parametrize("kind", ["static", "linear", "cubic"])
def test_a_motion_path_is_a_trajectory(kind):
    origin = '<origin latitude="-33.9" longitude="18.4"/>'
    log = ph.read_trajectory(written(kind, origin), select="jet")
    assert (log.time[0], log.time[-1], *log.origin) == (0, 12, -33.9, 18.4, 0)
    np.testing.assert_allclose(log.position, truth(kind, log.time), atol=1e-10)
    between = np.linspace(0, 12, 777)
    np.testing.assert_allclose(log.at(between).position, truth(kind, between), atol=1e-3)
    assert not log.velocity[log.time > 10].any()


def test_look_angles_and_ranges_between_two_platforms_are_exact():
    done = cli("point", written("cubic"), "--target", "Jet", "--rate", 7, "-o", "a.csv")
    assert "Range: " in done.stdout
    found = table("a.csv")[:70]
    sight = truth("cubic", found["t"]) - np.outer(found["t"], [2, 0, 0]) - [0, 0, 10]
    distance, velocity = np.linalg.norm(sight, axis=1), truth("cubic", found["t"], 1) - [2, 0, 0]
    np.testing.assert_allclose(found["range"], distance, rtol=1e-13)
    np.testing.assert_allclose(
        found["range_rate"], (sight * velocity).sum(1) / distance, atol=1e-10
    )
    np.testing.assert_allclose(found["azimuth_deg"], np.degrees(np.arctan2(*sight.T[:2])) % 360)
    np.testing.assert_allclose(
        found["elevation_deg"], np.degrees(np.arcsin(sight[:, 2] / distance))
    )


@pytest.mark.parametrize("unit", ["deg", "rad"])
def test_a_rotation_is_written_back_into_its_scenario(data, unit):
    source = written("cubic", f"<rotationangleunit>{unit}</rotationangleunit>")
    for output in ("a.csv", "a.fersxml"):
        cli("point", source, "--platform", "radar", "--target", "jet", "--rate", 5, "-o", output)
    assert_valid(data, "a.fersxml")
    assert '"é"><!-- kept -->' in Path("a.fersxml").read_text(encoding="utf-8")
    done = cli("point", "a.fersxml", "--platform", "Radar", "--rate", 5, "-o", "b.csv")
    assert done.stderr == ""  # It passes north, with no jump.
    for name in ("east", "north", "up"):
        np.testing.assert_allclose(table("b.csv")[name], table("a.csv")[name], atol=1e-14)


def test_every_public_scenario_is_read_and_written_back_valid(data):
    for path in sorted((data / "fers").glob("[!l]*.fersxml")):
        first, *_, last = etree.parse(path).xpath("platform/@name")
        assert len(ph.read_trajectory(path, select=last)) > 1000
        done = cli("point", path, "--platform", first, "--target", last, "-o", "a.fersxml")
        assert done.exit_code == 0, done.stderr
        assert_valid(data, "a.fersxml")


def test_a_trajectory_is_written_as_a_platform(data):
    time = np.linspace(0, 5, 1201)
    north_east = ph.SO3.from_euler("ZYX", np.tile([60, -10, 0], (1201, 1)), degrees=True)
    log = ph.Trajectory(
        time=time, position=truth("cubic", time), attitude=north_east, origin=[1, 2, 3]
    )
    ph.write(log, "a.fersxml")
    assert_valid(data, "a.fersxml")
    again = ph.read_trajectory("a.fersxml")
    assert (again.position == log.position).all()
    assert again.origin.tolist() == [1, 2, 3]
    cli("point", "a.fersxml", "-o", "a.csv")
    assert table("a.csv")[["azimuth_deg", "elevation_deg"]][9].tolist() == pytest.approx((30, 10))


def test_a_site_on_the_earth_looks_at_any_log():
    """Straight north along a meridian, where the angle between two verticals is exact."""
    places = [[47.0, 8, 1000], [47.1, 8, 1000], [47.2, 8, 1000]]
    ph.write(ph.Trajectory(time=[0, 1, 2], geodetic=places), "log.csv")
    cli("point", "log.csv", "--site-geodetic", "47.1,8,0", "--rate", 1, "-o", "a.csv")
    found = table("a.csv")
    assert (found["range"][1], found["elevation_deg"][1]) == pytest.approx((1000, 90))
    assert np.abs(found["north"][[0, 2]]) == pytest.approx(np.cos(np.radians(5.09)), abs=1e-4)
    with pytest.raises(ph.InputWarning, match="looks like a latitude"):
        cli("point", "log.csv", "--site", "47.1,8,0")
    assert "--site E,N,U" in cli("point", "log.csv").stderr


def test_a_whole_orbit_in_a_csv_file_or_a_bag_is_followed_as_in_parquet():
    for name, more in (("o.parquet", ()), ("o.csv", ()), ("o.mcap", ("--select", "/fix"))):
        assert cli("simulate", "orbit", "-o", name).exit_code == 0
        site = "--site-geodetic", "30,-36,100", "--rate", 0.02
        assert cli("point", name, *more, *site, "-o", f"{name}.csv").exit_code == 0
        np.testing.assert_allclose(table(f"{name}.csv")["range"], table("o.parquet.csv")["range"])


def test_a_pass_is_planned_from_the_command_line(data, show):
    time = np.arange(-100.0, 101.0, 10.0)
    velocity = (overhead(time + 1e-3, 85) - overhead(time - 1e-3, 85)) / 2e-3
    ph.write(ph.Trajectory(time=time, position=overhead(time, 85), velocity=velocity), "sat.csv")
    Path("dish.toml").write_text(MOUNT)
    command = "point", "sat.csv", "--site", "0,0,0", "--mount", "dish.toml", "--rate", 10
    said = json.loads(cli(*command, "-o", "a.csv", "--report", "a.html", "--json").stdout)
    found = table("a.csv")
    exact = np.linalg.norm(overhead(found["t"], 85), axis=1)
    np.testing.assert_allclose(found["range"], exact, atol=0.01)  # Chords would be 100 m off.
    assert said["worst_error_deg"] == pytest.approx(found["error_deg"].max())
    assert said["peak_rates_deg_s"]["azimuth"] == pytest.approx(3, rel=1e-5)
    assert said["out_of_beam"][0][0] == pytest.approx(found["t"][found["error_deg"] > 1][0])
    assert "Out of the beam" in show(Path("a.html").absolute()).inner_text("body")
    cli(*command, "-o", "a.fersxml")
    assert_valid(data, "a.fersxml")
    Path("dish.toml").write_text('\n[mount]\nelevation = ["86 deg", "90 deg"]')
    assert "dish.toml, line 2, mount: The mount cannot reach" in cli(*command).stderr


@pytest.mark.parametrize(
    ("kind", "times", "said"),
    [
        ("spline", TIMES, "line 6, platform 'Jet': the interpolation 'spline' is unknown"),
        ("cubic", [0, 4, 4, 10], "the time 4 s is repeated"),
        ("cubic", [0, "4,5", 5, 10], "line 8, platform 'Jet': <time> is '4,5'"),
    ],
)
def test_a_faulty_path_is_named(kind, times, said):
    done = cli("point", written(kind, times=times), "--target", "Jet")
    assert (done.exit_code, said in done.stderr) == (2, True), done.stderr
