import gzip
import io
import math
import zipfile

import numpy as np
import pytest
from darts import VACUUM, briefly, dart
from support import cli

import polhode as ph
from benchmarks import rockets
from polhode.formats.altimeter import read_heights
from polhode.formats.drag_curves import read_drag
from polhode.formats.log_file import opened
from polhode.formats.openrocket import document
from polhode.formats.thrust_curves import read_motors
from polhode.scenario.source import load

POINTS = ((0, 0), (0.05, 100), (1.5, 80.5), (2, 0))
ENG = "; A comment\nH100 29 200 6-10 0.1 0.25 Us\n0.05 100\n1.5 80.5\n2 0\n"
RSE = """<engine-database><engine-list>
<engine code="H100" dia="29." len="200." initWt="250." propWt="100.">
<data><eng-data t="0." f="0."/><eng-data t="0.05" f="100."/>
<eng-data t="1.5" f="80.5"/><eng-data t="2." f="0."/></data></engine>
</engine-list></engine-database>"""


def read(tmp_path, name, content, reader=read_motors, *more):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with opened(tmp_path / name) as file:
        return reader(file, *more)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.eng", ENG),
        ("a.ENG", "\ufeff" + ENG.replace("\n", " \r\n\r\n").replace(" ", "\t")),
        ("a.txt", ENG.replace(".", ",") + ";"),
        ("a.eng", ENG.encode("utf-16")),
        ("a.rse", RSE),
    ],
)
def test_a_motors_file_gives_its_curve_and_header(tmp_path, name, content):
    (motor,) = read(tmp_path, name, content)
    assert (motor.points, motor.name) == (POINTS, "H100")
    sizes = motor.diameter, motor.length, motor.propellant_mass, motor.total_mass
    assert sizes == pytest.approx((0.029, 0.2, 0.1, 0.25))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.eng", "\ufeff0.05 100\n1.5 80.5\n2 0"),
        ("a.eng", "0.05,100\n1.5,80.5\n2,0\n"),
        ("a.csv", "0.05,100\n1.5,80.5\n2,0"),
        ("a.csv", "Static fire\nThrust (N);Time (ms)\n100;50\n\n80,5;1500\n0;2000\n-0,2;2100\n"),
        ("a.csv", '"motor:","H100"\n"Time (s)","Thrust (N)"\n0.05,100\n1.5,80.5\n2,0\n'),
    ],
)
def test_a_bare_curve_is_read_however_it_is_saved(tmp_path, name, content):
    assert read(tmp_path, name, content)[0].points == POINTS


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.eng", ENG.replace("80.5", "8O.5"), "line 4: '1.5 8O.5' is not a time and a thrust"),
        ("a.eng", ENG.replace("1.5", "2.5"), "line 5: the time goes back"),
        ("a.eng", ENG.replace("80.5", "-80.5"), "line 4: the thrust is -80.5 N"),
        ("a.eng", ENG.replace(" 0.25", ""), "line 2: .* is not a header"),
        ("a.eng", ENG.replace("0.25", "0.05"), "line 2: the propellant's mass"),
        ("a.eng", ENG[:40], "line 2: the thrust curve has 0 points"),
        ("a.rse", RSE.replace("80.5", "x"), "line 4: <eng-data> has f='x'"),
        ("a.rse", RSE[:150], "line 3: it is cut off here"),
        ("a.csv", "t,f\n0,1\n\n1,\n2,0\n", "line 4: a number is missing"),
        ("a.csv", "t,f\n12,100\n13,100\n14,0\n", "line 2: the curve starts at 12 s"),
    ],
)
def test_a_damaged_motor_is_refused_with_its_line(tmp_path, name, content, words):
    with pytest.raises(ph.InputError, match=words):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "content",
    [
        "0.1,0.4\n0.9,0.6",
        "Cd\tMach\n0.7\t0.9\n0.4\t0.1\n0.5\t0.9\n",
        "Mach,Alpha,CD,CD Power-Off,CD Power-On\n0.1,0,1,1,0.4\n0.9,0,1,1,0.6\n0.1,2,1,1,0.9\n",
    ],
)
def test_a_drag_table_is_sorted_and_its_repeats_averaged(tmp_path, content):
    assert read(tmp_path, "a.csv", content, read_drag, "on") == ((0.1, 0.4), (0.9, 0.6))


def _tag(name, *parts, **fields):
    inside = "".join(f"<{key}>{value}</{key}>\n" for key, value in fields.items())
    held = [part for part in parts if part.startswith(("<material", "<axial", "<motor"))]
    within = "".join(part for part in parts if part not in held)
    return f"<{name}>\n{inside}{''.join(held)}<subcomponents>{within}</subcomponents></{name}>\n"


def _fins(span):
    sizes = {"rootchord": 0.1, "tipchord": 0.1, "sweeplength": 0, "height": span}
    return _tag("trapezoidfinset", PLASTIC, AT_THE_END, fincount=4, thickness=0.002, **sizes)


PLASTIC = '<material density="1000"/>'
AT_THE_END = '<axialoffset method="bottom">0</axialoffset>'
MOUNT = """<motormount><ignitionevent>burnout</ignitionevent><ignitiondelay>{}</ignitiondelay>
<motor configid="a"><designation>H100</designation><diameter>0.029</diameter><length>0.2</length>
<delay>7</delay></motor></motormount>"""
NOSE = _tag(
    "nosecone", PLASTIC, length=0.2, shape="conical", thickness="filled", aftradius="auto 9"
)
CHUTE = _tag("parachute", diameter=0.5, deployevent="ejection")


def design(*extra, booster=""):
    tube = _tag(
        "bodytube",
        PLASTIC,
        MOUNT.format(1.5 * bool(booster)),
        _fins(0.07),
        CHUTE,
        *extra,
        length=0.8,
        radius=0.025,
        thickness=0.001,
    )
    stages = _tag("stage", NOSE, tube) + booster
    rocket = _tag("rocket", '<motorconfiguration configid="a"/>', stages)
    return f"<openrocket>{rocket}</openrocket>"


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rocket.ork", text)
    return buffer.getvalue()


def loaded(tmp_path, content, **overrides):
    (tmp_path / "a.ork").write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "a.eng").write_text(ENG)
    return load(tmp_path / "a.ork", {"design.motor": [str(tmp_path / "a.eng")], **overrides}).given


@pytest.mark.parametrize("packed", [str, zipped, lambda text: gzip.compress(text.encode())])
def test_a_designs_mass_is_that_of_its_parts(tmp_path, packed):
    cone, tube, fins = math.pi * 0.625 * 0.2 / 3, math.pi * 0.049 * 0.8, 4 * 0.007 * 2
    vehicle = loaded(tmp_path, packed(design()))["vehicle"]
    assert vehicle["mass"] == pytest.approx(cone + tube + fins)
    moment = 0.15 * cone + 0.6 * tube + 0.95 * fins
    assert vehicle["center_of_mass"] == pytest.approx(moment / vehicle["mass"], rel=1e-4)
    assert vehicle["parachutes"] == [
        {"cd_s": pytest.approx(0.05 * math.pi), "trigger": "burnout", "lag": 7}
    ]


def test_a_design_has_a_second_stage_and_a_cluster(tmp_path):
    sizes = {"length": 0.2, "outerradius": 0.012, "clusterconfiguration": "double"}
    tubes = _tag("innertube", MOUNT.format(0), AT_THE_END, **sizes)
    body = _tag("bodytube", PLASTIC, tubes, _fins(0.1), length=0.3, radius="auto", thickness=0.001)
    booster = _tag("stage", body, separationevent="burnout", separationdelay=0.5)
    scenario = loaded(tmp_path, design(booster=booster), duration=4, step=0.5)
    run = ph.simulate(scenario, compiled=False)
    assert [run.events[name].time for name in ("separation", "motor_ignition")] == pytest.approx(
        [2.5, 3.5]
    )
    dropped = math.pi * 0.049 * 0.3 + 4 * 0.01 * 2 + 2 * 0.25
    assert run.extras["mass"][0] - run.extras["mass"][6] == pytest.approx(dropped)


def test_parts_that_are_not_modelled_are_named(tmp_path):
    with pytest.warns(ph.InputWarning, match=r"not modelled: 'Camera' \(a <podset>"):
        loaded(tmp_path, design("<podset><name>Camera</name></podset>"))


def test_a_sounding_replaces_a_designs_wind(tmp_path):
    conditions = "<windaverage>2</windaverage><winddirection>0</winddirection>"
    conditions = f"<simulation><conditions>{conditions}</conditions></simulation>"
    text = design().replace("</rocket>", f"</rocket><simulations>{conditions}</simulations>")
    assert loaded(tmp_path, text)["wind"]["velocity"] == [0, -2, 0]
    (tmp_path / "day.csv").write_text("z,u,v\n0,1,0\n900,5,0\n")
    assert "wind" not in loaded(tmp_path, text, **{"weather.sounding": str(tmp_path / "day.csv")})


def test_a_designs_wind_from_the_east_blows_to_the_west(tmp_path):
    conditions = f"<windaverage>2</windaverage><winddirection>{np.pi / 2}</winddirection>"
    conditions = f"<simulation><conditions>{conditions}</conditions></simulation>"
    text = design().replace("</rocket>", f"</rocket><simulations>{conditions}</simulations>")
    assert loaded(tmp_path, text)["wind"]["velocity"] == pytest.approx([-2, 0, 0])


def test_a_scenario_changes_its_design(tmp_path):
    loaded(tmp_path, design())
    (tmp_path / "a.toml").write_text(
        'design = { file = "a.ork", motor = "a.eng" }\nvehicle.motors = [{ impulse_factor = 2 }]'
    )
    motor = load(tmp_path / "a.toml", {"vehicle.motors.count": 3}).scenario.vehicle.motors[0]
    assert (motor.impulse_factor.given, motor.count, motor.points) == (2, 3, POINTS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (design().replace("<length>0.8", "<length>long"), r"line \d+: <length> has 'long'"),
        (design().replace("<length>0.8</length>", ""), r"line \d+: <bodytube> .* has no <length>"),
        (design()[:400], r"line \d+: it is cut off here"),
        (zipped(design())[:-40], "its zip archive is damaged"),
        ("<kml/>", "it has no <openrocket>"),
    ],
    ids=range(5),
)
def test_a_damaged_design_is_refused_with_its_place(tmp_path, content, words):
    with pytest.raises(ph.InputError, match=words):
        loaded(tmp_path, content)


def test_a_zip_is_refused_by_its_size_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "MAX_BYTES", 1 << 20)
    with pytest.raises(ph.InputError, match="unpacks to over 1 MB, the limit"):
        loaded(tmp_path, zipped(design() + " " * (1 << 20)))


def test_a_design_with_no_stored_thrust_asks_for_its_motor(tmp_path):
    loaded(tmp_path, design())
    done = cli("simulate", tmp_path / "a.ork")
    assert (done.exit_code, "H100. Give its .eng or .rse file: --motor" in done.stderr) == (2, True)
    done = cli("simulate", tmp_path / "a.ork", "--motor", tmp_path / "a.eng")
    assert "H100" in done.stdout.splitlines()[1]


def test_parachutes_that_open_together_add_their_drag(tmp_path):
    (pair,) = loaded(tmp_path, design(CHUTE))["vehicle"]["parachutes"]
    assert pair["cd_s"] == pytest.approx(0.1 * math.pi)


def test_a_rocksim_file_may_place_the_motors_mass(tmp_path):
    text = RSE.replace("code=", 'auto-calc-cg="0" code=').replace('t="0." ', 'cg="60" t="0." ')
    (tmp_path / "a.rse").write_text(text.replace('t="2." ', 'cg="150" t="2." '))
    run = briefly(dart(VACUUM, motors={"thrust": str(tmp_path / "a.rse")}), 3.0)
    wanted = (5 + 0.25 * 1.86) / 5.25, (5 + 0.15 * 1.95) / 5.15
    assert run.extras["cg_position"][[0, -1]] == pytest.approx(wanted)


@pytest.mark.parametrize(
    "content",
    [
        "PerfectFlite SLCF\n\nData: (Time, Altitude, Velocity)\n0.00, 0, 0\n0.05, 10, 200\n",
        "time（ms）;Altitude（ft）\n0;0\n50;10\n",
        "time (s),accel,Time (s),Altitude (Ft-AGL)\n0,1,0,0\n0.01,9,0.05,10\n0.02,9,,\n",
    ],
)
def test_an_altimeters_log_is_read_in_seconds_and_metres(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    time, heights = read_heights(tmp_path / "a.csv")
    assert (*time, *heights) == pytest.approx((0, 0.05, 0, 3.048))


@pytest.mark.parametrize(("unit", "pascals"), [("psi", 6894.757), ("bar", 1e5), ("mmHg", 133.3224)])
def test_an_altimeters_pressure_is_in_the_unit_that_it_states(tmp_path, unit, pascals):
    """The 1976 standard atmosphere has these pressures at sea level and at 1 km."""
    rows = f"0,{101_325 / pascals}\n1,{89_876 / pascals}\n"
    (tmp_path / "a.csv").write_text(f"time (s),pressure ({unit})\n{rows}")
    assert read_heights(tmp_path / "a.csv")[1] == pytest.approx([0, 1000], abs=0.5)


@pytest.mark.parametrize("rows", ["0,101325\n1,89876\n", "0,1013.25\n1,898.76\n"])
def test_an_altimeters_bare_pressure_is_in_pa_or_hpa_by_its_size(tmp_path, rows):
    (tmp_path / "a.csv").write_text(f"time,pressure\n{rows}")
    assert read_heights(tmp_path / "a.csv")[1] == pytest.approx([0, 1000], abs=0.5)


def test_a_thrust_in_an_unusual_unit_is_converted_or_refused(tmp_path):
    table = "time (s),thrust ({})\n0,0\n1,16\n2,0\n"
    (motor,) = read(tmp_path, "a.csv", table.format("ozf"))
    assert motor.points[1] == pytest.approx((1, 0.45359237 * 9.80665))
    with pytest.raises(ph.InputError, match="wrong unit for a force"):
        read(tmp_path, "a.csv", table.format("volts"))


@pytest.mark.parametrize("name", rockets.DESIGNS)
def test_designs_fly_as_in_openrocket(data, name):
    for errors in rockets.against_stored(data / "rockets/openrocket" / f"{name}.ork"):
        assert abs(errors.pop("Apogee")) < 0.06
        assert max(map(abs, errors.values())) < 0.02
