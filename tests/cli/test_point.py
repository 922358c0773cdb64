import json
import re
from pathlib import Path

import log_builders as build
import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from support import cli

import polhode as ph
from polhode.report.page import Page

FIXED = """<fixedrotation><startazimuth>{}</startazimuth><startelevation>{}</startelevation>
<azimuthrate>{}</azimuthrate><elevationrate>{}</elevationrate></fixedrotation>"""
POINT = "<rotationwaypoint><azimuth>{}</azimuth><elevation>{}</elevation>"
POINT += "<time>{}</time></rotationwaypoint>"
POINTS = f'<rotationpath interpolation="linear">{POINT.format(9, 8, 2)}'
POINTS += f"{POINT.format(1, 2, 0)}</rotationpath>"
RATES = '[fixed_rate]\nazimuth = "30 deg"\nelevation = "80 deg"\n'
RATES += 'azimuth_rate = "-2 rpm"\nelevation_rate = "9 deg/s"\n'
LISTS = "[waypoints]\ntime = [0, 1]\nazimuth = [0, 1]\nelevation = [0, 1]\n"


def fers(rotation, unit="deg"):
    return (
        '<!DOCTYPE simulation SYSTEM "fers-xml.dtd">\n<simulation><parameters><rate>oops</rate>'
        f"<rotationangleunit>{unit}</rotationangleunit></parameters>\n"
        f'<platform name="dish">{rotation}</platform></simulation>'
    )


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def point(text, *more):
    Path("path").write_text(text)
    return cli("point", "path", "--duration", 2, "--rate", 4, "-o", "out.csv", "--json", *more)


@pytest.mark.parametrize(
    "text",
    [
        fers(FIXED.format(30, 80, -12, 9)),
        fers(FIXED.format(*np.radians([30, 80, -12, 9])), "rad"),
        RATES,
    ],
    ids=["deg", "rad", "toml"],
)
def test_every_notation_gives_what_python_does(text):
    Path("fers-xml.dtd").write_text("Were this read, it would be an error.")
    peaks = json.loads(point(text).stdout)["peak_rates_deg_s"]
    assert peaks == pytest.approx({"azimuth": 12, "elevation": 9, "total": 15})
    path = ph.pointing.FixedRate(
        azimuth=30, elevation=80, azimuth_rate=-12, elevation_rate=9, degrees=True
    )
    t = np.arange(9) / 4
    wanted = np.c_[t, np.degrees(path.angles(t)), path.direction(t), path.attitude(t).as_wxyz()]
    assert (
        Path("out.csv")
        .read_text()
        .startswith("t,azimuth_deg,elevation_deg,east,north,up,qw,qx,qy,qz\n")
    )
    assert np.allclose(
        np.loadtxt("out.csv", delimiter=",", skiprows=1), wanted, rtol=1e-14, atol=1e-15
    )


def test_waypoints_and_tracking_from_files():
    assert point(fers(POINTS)).exit_code == 0
    assert np.loadtxt("out.csv", delimiter=",", skiprows=1)[4, :3] == pytest.approx([1, 5, 5])
    Path("plane.csv").write_text("t,px,py,pz\n5,100,0,100\n7,100,100,0\n")
    assert (
        point('[platforms.Dish.tracking]\ntarget = "plane.csv"', "--platform", "Dish").exit_code
        == 0
    )
    assert np.allclose(
        np.loadtxt("out.csv", delimiter=",", skiprows=1)[[0, -1], :3], [[5, 90, 45], [7, 45, 0]]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            fers(FIXED.format(0, 0, 0, 0) + "\n" + POINTS),
            "line 3, platform 'dish'.*<rotationpath> on line 5",
        ),
        (
            ("\n" + RATES + LISTS).replace("\n[", "\n[platforms.dish."),
            "platform 'dish'.*fixed_rate on line 2 and waypoints on line 7",
        ),
        (fers(FIXED.format(0, 0, "fast", 0)), "line 4.*<azimuthrate> is 'fast'"),
        (fers(FIXED.format(0, 0, "1&x;", 0)), "not a number"),
        (fers("<fixedrotation/>"), "0 of <startazimuth>"),
        (fers(POINTS, "grad"), "line 2.*deg or rad"),
        (fers(POINTS.replace("linear", "spline")), "line 3.*'spline' is unknown"),
        (fers(POINTS.replace("<time>2", "<time>0")), "line 3.*repeated"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "file:///none">]><a>&x;</a>', "never expanded"),
        (RATES.replace("80 deg", "80 kg"), "line 3, fixed_rate.elevation.*wrong unit"),
        (RATES.replace("azimuth_rate", "azimuth_rat"), "line 4.*\nDid you mean 'azimuth_rate'"),
        (RATES.replace('azimuth = "30 deg"', ""), "line 1, fixed_rate.azimuth: this is required"),
        (LISTS.replace("[0, 1]", '[0, "1 m"]', 1), r"line 2, waypoints.time\[1\].*wrong unit"),
        (LISTS.replace("[0, 1]", "0", 1), "line 2, waypoints.time: this must be a list"),
        ("[tracking]\ntarget = 5", "line 2, tracking.target: .*path in quotes"),
        ("\nplatforms.dish = 5", "line 2, platforms.dish: this must be a table"),
        ("fixed_rate = 5", "line 1, fixed_rate: this must be a table"),
        (LISTS.replace("0, 1", "0"), "line 1.*at least 2"),
    ],
    ids=lambda text: text[-25:],
)
def test_bad_files_are_refused_by_name_and_line(text, cause):
    done = point(text)
    assert (done.exit_code, Path("out.csv").exists()) == (2, False)
    assert re.search(cause, done.stderr), done.stderr


def test_only_the_chosen_platform_must_be_sound():
    text = RATES.replace("[", "[platforms.good.") + "[platforms.bad.waypoints]\ntime = 1"
    assert [point(text, "--platform", each).exit_code for each in ("good", "bad")] == [0, 2]


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_every_platform_of_the_published_scenarios_opens(data):
    for file in sorted((data / "fers").glob("*.fersxml")):
        names = re.findall(r'<platform name="(.*?)"', file.read_text())
        listing = cli("point", file)
        assert (listing.exit_code, re.findall(r"^  (.*)", listing.stderr, re.M)) == (2, names)
        assert [cli("point", file, "--platform", name).stderr[:200] for name in names] == [
            ""
        ] * len(names)


def turning(folder, *azimuths):
    points = "".join(
        build.tags(rotationwaypoint=build.tags(azimuth=each, elevation=0, time=t))
        for t, each in enumerate(azimuths)
    )
    return build.fers(folder, f'<rotationpath interpolation="linear">{points}</rotationpath>')


@pytest.mark.filterwarnings("always::polhode.InputWarning")
def test_fers_angles_that_look_like_radians_are_doubted(tmp_path):
    assert cli("point", turning(tmp_path, 0, 90, 180)).stderr == ""
    said = cli("point", turning(tmp_path, 0, 1.5708, 3.1416)).stderr
    assert re.search("radians, anticlockwise from east.*--fers-angles", said)


@pytest.mark.parametrize(
    ("angles", "bearings"), [("legacy", [90, 45, 315]), ("compass", [0, 0.7854, 2.3562])]
)
def test_fers_angles_are_as_stated(tmp_path, angles, bearings):
    """Older FERS: src/rsgeometry.cpp has x = cos(azimuth), with x to the east."""
    path, out = turning(tmp_path, 0, np.pi / 4, 3 * np.pi / 4), tmp_path / "out.csv"
    assert cli("point", path, "--fers-angles", angles, "--rate", 1, "-o", out).exit_code == 0
    assert np.loadtxt(out, delimiter=",", skiprows=1)[:, 1] == pytest.approx(bearings, abs=1e-4)


def peaks(text, *more):
    """Azimuth, elevation and total, which must be the same for any rate."""
    Path("path").write_text(text)
    said = [cli("point", "path", "--rate", rate, "--json", *more).stdout for rate in (0.013, 7)]
    slow, fast = (json.loads(each)["peak_rates_deg_s"] for each in said)
    assert slow == fast
    return list(slow.values())


def waypoints(kind, time, azimuth, elevation):
    lists = {"time": time, "azimuth": np.radians(azimuth), "elevation": np.radians(elevation)}
    lines = [f"{key} = {np.asarray(each).tolist()}" for key, each in lists.items()]
    return "\n".join(["[waypoints]", f'interpolation = "{kind}"', *lines])


def tracked(time, position, site=(0, 0, 0)):
    np.savetxt("target.csv", np.c_[time, position], delimiter=",", header="t,px,py,pz")
    return f'[tracking]\ntarget = "target.csv"\nsite = {list(site)}\n'


SLEW = [0, 100.1, 100.3, 3600], [0, 10, 40, 50], [0, 0, 40, 40]


def test_peak_rates_do_not_depend_on_the_rate_of_the_rows():
    assert peaks(waypoints("linear", *SLEW)) == pytest.approx([150, 200, 250])
    assert peaks(waypoints("static", *SLEW)) == [0, 0, 0]
    points = "".join(POINT.format(a, e, t) for t, a, e in zip(*SLEW, strict=True))
    path = fers(f'<rotationpath interpolation="linear">{points}</rotationpath>')
    assert peaks(path, "--duration", 3600) == pytest.approx([150, 200, 250])
    assert peaks(path, "--duration", 100.1) == pytest.approx([10 / 100.1, 0, 10 / 100.1])


def test_a_splines_peak_rates_are_at_the_roots_of_its_acceleration(rng):
    time, angles = np.cumsum(10 ** rng.uniform(-2, 2, 300)), rng.uniform(0, 80, (2, 300))
    time -= time[0]
    rates = [CubicSpline(time, each, bc_type="natural").derivative() for each in angles]
    truth = [
        np.abs(rate(np.r_[time, rate.derivative().roots(extrapolate=False)])) for rate in rates
    ]
    found = peaks(waypoints("cubic", time, *angles))
    assert found[:2] == pytest.approx([each.max() for each in truth], rel=1e-9)


@pytest.mark.parametrize("miss", [300, 1, 1e-3])
def test_a_pass_near_the_zenith_turns_the_azimuth_at_the_speed_over_the_miss(miss):
    time = np.arange(2000.0)
    position = np.c_[200 * (time - 1003.21), time * 0 + miss, time * 0 + 5000]
    azimuth, _, total = peaks(tracked(time, position))
    assert [azimuth, total] == pytest.approx([np.degrees(200 / miss)] * 2, rel=1e-6)


def test_a_pass_through_the_zenith_turns_only_the_elevation():
    time = np.arange(2000.0)
    position = np.outer(time - 1003.21, [120, 160, 0]) + np.array([0, 0, 50])
    assert peaks(tracked(time, position)) == pytest.approx(np.degrees([0, 4, 4]), abs=1e-6)


def test_the_page_shows_a_slew_between_two_rows(monkeypatch):
    pages = []
    monkeypatch.setattr(Page, "write", lambda page, _: pages.append(page))
    Path("path").write_text(waypoints("linear", *SLEW))
    assert cli("point", "path", "--rate", 0.01, "--report", "page.html").exit_code == 0
    azimuth = pages[0].sections[1].plots[1].figure.data[0]
    assert azimuth.y.max() == pytest.approx(150)  # A break in the line would make it NaN.
    assert 100.1 <= azimuth.x[azimuth.y.argmax()] <= 100.3


@pytest.mark.parametrize("sense", [1, -1])
def test_a_path_that_starts_or_ends_overhead_turns_only_the_elevation(sense):
    site, time = (31.7, -12.3, 0.0), np.array([9000.0, 9001.0, 9002.0])
    position = np.add(site, [[240, 320, 50], [120, 160, 50], [0, 0, 50]])[::sense]
    assert peaks(tracked(time, position, site)) == pytest.approx(np.degrees([0, 4, 4]), abs=1e-6)
