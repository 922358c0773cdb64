import json

import numpy as np
import pytest
from support import GRAVITY, LOOP, MASS, ROTORS, cli, flight, toml

import polhode as ph


@pytest.fixture
def scenario(tmp_path):
    tree = flight(
        step=0.005,
        duration=4,
        vehicle__mass={"mean": MASS, "std": 0.05},
        vehicle__inertia=[0.02, 0.025, 0.04],
        vehicle__drag=0.05,
        vehicle__rotors=ROTORS | {"time_constant": 0.03},
        control={"type": "geometric", "rate": 100, "position": {"kp": 0.8, "kd": 0.6}},
        mission=[LOOP | {"duration": 4}],
        wind={"velocity": [{"mean": 3, "std": 1}, 0, 0]},
    )
    (path := tmp_path / "drone.toml").write_text("# Ours.\n" + toml(tree))
    return path


def test_trim_banks_into_a_turn(scenario):
    asked = (
        "trim",
        scenario,
        "--velocity",
        "-5,0,0",
        "--turn-rate",
        "30deg/s",
        "--set",
        "wind=false",
    )
    said = json.loads(cli(*asked, "--set", "vehicle.drag=0", "--json").stdout)
    assert said["roll"] == pytest.approx(np.arctan(5 * np.pi / 6 / GRAVITY))
    assert "rotor_4" in cli(*asked).stdout


@pytest.mark.filterwarnings("ignore:.*closed loop is unstable")
def test_linearize_prints_and_writes_modes_margins_and_gains(scenario, tmp_path, show):
    page, file = tmp_path / "loop.html", tmp_path / "model.npz"
    done = cli("linearize", scenario, "--runs", 5, "-o", file, "--report", page)
    assert all(
        each in done.stdout for each in ("rotor_speed_1", "Least of 5 runs", "control.attitude.kd")
    )
    with np.load(file) as saved:
        assert saved["A"].shape == (5, 16, 16)
    tab = show(page)
    assert {"Margins", "Bode plots", "Modes and poles"} <= set(tab.locator("h2").all_inner_texts())
    assert tab.locator(".js-plotly-plot").count() == 4 + 8 + 2
    said = json.loads(cli("linearize", scenario, "--json").stdout)
    assert said["margins"]["thrust"]["phase_deg"] == ph.margins(scenario)["thrust"].phase_deg
    assert cli("linearize", scenario, "--set", "control.delay=0.2").exit_code == 1


def test_tune_takes_several_keys_and_writes_the_scenario(scenario, tmp_path):
    keys = "control.position.kp", "control.position.kd"
    done = cli(
        "tune",
        scenario,
        "--vary",
        *keys,
        "--runs",
        4,
        "--margin",
        "disc=0",
        "--bounds",
        f"{keys[0]}=[0,9]",
        "-o",
        tmp_path / "b.toml",
        "--json",
    )
    said = json.loads(done.stdout)
    assert said["values"][keys[0]] == 9
    assert ph.gains(tmp_path / "b.toml")[keys[1]] == [said["values"][keys[1]]] * 3
    assert (tmp_path / "b.toml").read_text().startswith("# Ours.\n")


def test_fit_takes_what_simulate_wrote(scenario, tmp_path):
    log, imu, page = (tmp_path / name for name in ("run.csv", "imu.csv", "fit.html"))
    cli(
        "simulate",
        scenario,
        "--set",
        "imu.accel_noise=1e-3",
        "--set",
        "control.log_commands=true",
        "--set",
        "wind.velocity=[3,0,0]",
        "-o",
        log,
        "--imu",
        imu,
    )
    done = cli(
        "fit", scenario, log, "--imu", imu, "--vary", "vehicle.mass", "--report", page, "--json"
    )
    mass = ph.simulate(scenario).parameters["vehicle.mass"]
    assert json.loads(done.stdout)["values"]["vehicle.mass"] == pytest.approx(mass, rel=1e-3)
    assert "The model against the log" in page.read_text()
    assert "it has no commands" in cli("fit", scenario, imu, "--vary", "vehicle.mass").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("trim", "hover", "--velocity", "5,0"), "give 3 numbers"),
        (("trim", "hover", "--turn-rate", "3 kg"), "--turn-rate"),
        (("trim", "dispersion", "--velocity", "0,0,40"), "at the upper limit"),
        (("linearize", "hover", "-o", "model.csv"), ".npz or .mat"),
        (("linearize", "tumbling-brick"), "not trimmed"),
        (("tune", "hover", "--vary", "vehicle.mass", "-o", "a.json"), "End its name in .toml"),
        (("tune", "dispersion", "--vary", "control.rate"), "all runs share"),
    ],
)
def test_bad_input_is_a_message(arguments, said):
    done = cli(*arguments)
    assert (done.exit_code, said in done.stderr) == (2, True)
