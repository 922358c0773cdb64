import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from darts import FINS, MOTOR, briefly, dart, launched
from support import cli, toml

import polhode as ph

ENG = "K1000 54 400 P 1.0 1.5 Us\n0.01 1000\n2 1000\n2.01 0\n"
GRAINS = {"count": 3, "density": 1800, "diameter": 0.05, "bore": 0.02, "length": 0.11}


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (launched(mass=200), r"vehicle.motors: .*cannot leave the rail.* ratio is at most 0\.508"),
        (launched(motors=MOTOR | {"thrust": [[0, 99], [0.3, 99]]}), "cannot leave the rail"),
        (launched(center_of_mass=100), "center_of_mass: it is 100 m behind"),
        (
            launched(measured_from="tail", fins=FINS | {"position": 2.5}),
            "fins.position: it is -0.5 m",
        ),
        (launched(rail={"length": 4, "inclination": 85}), 'inclination: .*\n.*"85 deg"'),
        (launched(rail={"length": 0.5}, rail_buttons=1), "rail.length: .*0.5 m beyond its end"),
        (launched(motors={"thrust": MOTOR["thrust"]}), "motors.propellant_mass: .*does not give"),
        (
            launched(motors=MOTOR | {"thrust": [[1, 5], [0.5, 5]]}),
            r"thrust\[1\]: the time goes back",
        ),
        (launched(motors=MOTOR | {"thrust": "absent.eng"}), "thrust: absent.eng: cannot be opened"),
        (launched(parachutes={"lag": 1}), "parachutes: it needs its size"),
        (launched(parachutes={"name": "apogee", "cd_s": 1}), "two events would be called 'apogee'"),
        (launched({"events": {"type": "impact", "name": "main"}}), "has an event 'main' already"),
        (launched({"initial": {"velocity": [0, 0, 5]}}), "initial.velocity: the rail sets it"),
        (
            launched({"control": {"torque": [1, 0, 0]}}, air_brakes={"drag_coefficient": 1}),
            "rocket takes no",
        ),
        (launched(rail_buttons=[120, 190]), "rail_buttons: it is 120 m behind"),
        (launched(fins=FINS | {"span": 120}), "fins.span: it is 120 m, more than the rocket"),
        (launched(motors=MOTOR | {"nozzle_position": 0}), "its front is 0.4 m ahead of the nose"),
        (launched({"events": {"type": "impact", "height": 5}}), "Give vehicle.landing_height"),
        (dart(motors=MOTOR), "vehicle.rail: this is required"),
    ],
)
def test_a_rocket_that_cannot_be_flown_is_refused(scenario, words):
    with pytest.raises(ph.InputError, match=words):
        briefly(scenario, 0.01)


def test_an_unstable_rocket_is_named_with_its_margin():
    """With no fins, the air acts at 0.2 m, and the mass at (5 × 1 + 1.5 × 1.8) / 6.5."""
    with pytest.warns(
        ph.InputWarning, match="unstable: its static margin at ignition is -9.85 cal"
    ):
        briefly(launched(fins=False), 0.01)


def test_only_the_runs_that_cannot_leave_are_named():
    with pytest.warns(ph.InputWarning, match="cannot leave the rail in run 1"):
        ph.simulate(
            launched({"duration": 0.1}), overrides={"vehicle.mass": [5, 200]}, compiled=False
        )


def test_a_motors_file_gives_its_masses_and_checks_its_grains(tmp_path):
    (tmp_path / "k.eng").write_text(ENG)
    motor = {"thrust": str(tmp_path / "k.eng")}
    assert briefly(launched(motors=motor), 0.01).extras["mass"][0] == 6.5
    mass = briefly(launched(motors=motor | {"grains": GRAINS}), 0.01).extras["mass"][0]
    assert mass == pytest.approx(5.5 + 3 * 1800 * 0.11 * np.pi * (0.025**2 - 0.01**2))
    with pytest.warns(
        ph.InputWarning, match=r"grains: they hold 0.653 kg, where .*k.eng says 1 kg"
    ):
        briefly(launched(motors=motor | {"grains": GRAINS | {"count": 2}}), 0.01)


def test_positions_may_be_measured_from_either_end():
    boat_tail = {"length": 0.1, "rear_diameter": 0.07}
    from_nose = launched(center_of_mass=0.9, transitions=boat_tail | {"position": 1.9})
    from_tail = launched(measured_from="tail", center_of_mass=1.1, fins=FINS | {"position": 0.2})
    from_tail["vehicle"]["transitions"] = boat_tail | {"position": 0.1}
    one, other = (briefly(each, 0.5).extras for each in (from_nose, from_tail))
    assert one["static_margin"] == pytest.approx(other["static_margin"])
    assert one["cp_position"] + other["cp_position"] == pytest.approx(2.0)


def test_drag_follows_the_table_of_the_moment():
    drag = {"power_on": [[1, 0.5], [0, 0.2], [1, 0.3]], "power_off": 0.7, "factor": 2}
    run = briefly(launched(drag=drag), 3.0)
    wanted = np.where(run.time < 2, 0.2 + 0.2 * run.extras["mach"], 0.7)
    assert run.extras["drag_coefficient"] == pytest.approx(2 * wanted)


def test_a_study_maps_the_landings_with_and_without_parachutes(tmp_path):
    site = {"type": "wgs84", "latitude_deg": 60, "longitude_deg": 10}
    wind = {"velocity": {"mean": [4, 0, 0], "std": [2, 0.5, 0]}}
    (path := tmp_path / "<b>.toml").write_text(toml(launched({"world": site, "wind": wind})))
    files = "--summary", tmp_path / "study", "--map", tmp_path / "map.kml"
    done = cli("simulate", path, "--runs", 256, *files, "--report", tmp_path / "a.html", "--json")
    study, said = ph.read_study(tmp_path / "study"), json.loads(done.stdout)

    never = {"vehicle.parachutes[0].lag": 1e9, "vehicle.parachutes[1].lag": 1e9, "duration": 100}
    ballistic = ph.study(path, 256, overrides=never)
    assert study["failure_px"] == pytest.approx(ballistic["landing_px"], abs=1e-6)
    assert study["failure_speed"] == pytest.approx(ballistic["landing_speed"])

    study.map(tmp_path / "map.geojson")
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    shapes = {each["properties"]["name"]: each["geometry"]["coordinates"] for each in features}
    metres = np.array([55_800.0, 111_412.3])  # In a degree of longitude and of latitude, at 60°.
    for name, key, prefix in (
        ("Landing", "landing", "landing"),
        ("Parachute failure", "failure_landing", "failure"),
    ):
        points = np.stack([study[f"{prefix}_px"], study[f"{prefix}_py"]], axis=1)
        centre = (np.array(said[key]["latitude_longitude"])[::-1] - [10, 60]) * metres
        assert centre == pytest.approx(points.mean(axis=0), abs=0.5)
        rim = (np.array(shapes[f"{name}, 95%"][0]) - [10, 60]) * metres - points.mean(axis=0)
        distances = np.einsum("ni,ij,nj->n", rim, np.linalg.inv(np.cov(points.T)), rim)
        assert distances == pytest.approx(5.991, rel=0.02)  # χ² with two degrees of freedom.

    kml = ET.parse(tmp_path / "map.kml").getroot()[0]
    assert kml.findtext("{*}name") == "<b>.toml"
    rings = {
        m.findtext("{*}name"): m.findtext(".//{*}coordinates") for m in kml.findall("{*}Placemark")
    }
    ring = np.array([pair.split(",") for pair in rings["Landing, 99%"].split()], float)
    assert ring == pytest.approx(np.array(shapes["Landing, 99%"][0]), abs=1e-9)
    assert "parachute failure" in (tmp_path / "a.html").read_text()

    cut = round(np.median(study["landing_time"]), 1)
    late = (study["landing_time"] > cut).sum()
    with pytest.warns(ph.InputWarning, match=f"leaves out {late} runs that did not land"):
        ph.study(path, 256, overrides={"duration": cut}).map(tmp_path / "map.kml")


def test_a_landing_is_on_its_own_ground_and_drifts_from_the_rail():
    top = {"wind": {"velocity": [3, 0, 0]}, "initial": {"position": [900, 0, 0]}}
    run = ph.simulate(launched(top, landing_height=-40))
    east, north, up = run.position[-1]
    assert (run.metrics["drift"], up) == pytest.approx((np.hypot(east - 900, north), -40))


def test_a_flight_far_past_its_drag_table_is_named():
    with pytest.warns(ph.InputWarning, match="a table ends at Mach 0.3, and the flight reaches"):
        briefly(launched(drag={"power_off": [[0, 0.5], [0.3, 0.5]]}), 2.0)


def test_a_rocket_on_its_rail_is_not_trimmed():
    with pytest.raises(ph.InputError, match="rail: it holds the vehicle still"):
        ph.trim(launched())


def test_a_map_needs_a_site_before_anything_is_flown(tmp_path):
    (path := tmp_path / "flat.toml").write_text(toml(launched()))
    done = cli(
        "simulate", path, "--runs", 9, "--summary", tmp_path / "s", "--map", tmp_path / "m.kml"
    )
    assert (done.exit_code, "wgs84" in done.stderr, (tmp_path / "s").exists()) == (2, True, False)


def test_a_study_is_not_resumed_with_another_motor_file(tmp_path):
    from polhode.scenario.source import load
    from polhode.studies.plan import StudyPlan

    scenario, prints = launched(motors={"thrust": str(tmp_path / "k.eng")}), set()
    for text in (ENG, ENG.replace("2 1000", "2 1100"), ENG):
        (tmp_path / "k.eng").write_text(text)
        prints.add(StudyPlan(load(scenario), 0, "cpu").fingerprint)
    assert len(prints) == 2


def test_the_page_gives_what_a_range_safety_officer_asks_for(tmp_path):
    (path := tmp_path / "a.toml").write_text(toml(launched({"wind": {"velocity": [3, 0, 0]}})))
    said = cli("simulate", path, "--report", tmp_path / "a.html").stdout
    page = (tmp_path / "a.html").read_text()
    assert re.search(r"rail_exit_speed +(\S+) m/s", said)[1] in page
    for words in ("Static margin", "Top Mach number", "Airspeed as main opens", "Apogee above"):
        assert words in page


def test_a_fit_finds_the_drag_of_an_altimeters_log_in_feet_on_a_hot_day(tmp_path, rng):
    """A barometer's heights are the true ones times the standard's temperature over the day's."""
    hot = {"weather": {"temperature": 308.15}}
    true = ph.simulate(launched(hot | {"sample_rate": 20}, drag={"power_off": 0.6}))
    shown = true.position[:, 2] * 288.15 / 308.15
    feet = (np.append(np.zeros(100), shown[:-1]) + 312) / 0.3048
    feet += rng.normal(0, 2, len(feet))
    rows = (f"{61_000 + 50 * row};{each:.1f}".replace(".", ",") for row, each in enumerate(feet))
    (tmp_path / "log.csv").write_text(
        "Flight 7\nTime (ms);Altitude (ft)\n" + "\n".join(rows) + "\n"
    )
    (tmp_path / "cd.csv").write_text("0,0.5\n2,0.5\n")
    (tmp_path / "a.toml").write_text(toml(launched(hot, drag={"power_off": "cd.csv"})))
    (tmp_path / "out").mkdir()
    files = "-o", tmp_path / "out/b.toml", "--report", tmp_path / "fit.html", "--json"
    done = cli(
        "fit", tmp_path / "a.toml", tmp_path / "log.csv", "--vary", "vehicle.drag.factor", *files
    )
    said = json.loads(done.stdout)
    assert said["values"]["vehicle.drag.factor"] == pytest.approx(1.2, abs=0.002)
    assert 1e-5 < said["sigmas"]["vehicle.drag.factor"] < 0.002
    assert briefly(
        ph.fit(tmp_path / "out/b.toml", true, ["vehicle.drag.factor"]).scenario, 0.1
    ).extras["drag_coefficient"][0] == pytest.approx(0.6, rel=1e-4)
