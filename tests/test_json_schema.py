"""The editors' schema agrees with the program on good scenarios and on typical mistakes."""

import json
import re
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

import polhode as ph
from polhode.scenario.source import load

PACKAGE = files("polhode")
SCHEMA = json.loads((PACKAGE / "scenario.schema.json").read_text(encoding="utf-8"))
VALIDATOR = Draft7Validator(SCHEMA)

SCENARIOS = {
    path.name: path.read_text(encoding="utf-8")
    for path in sorted((PACKAGE / "examples/simulate").glob("*.toml"))
} | {
    f"{page.name}:{block.split()[1]}": block
    for page in sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
    if page.name not in ("pointing.md", "tutorial-radar.md")  # Their files are for `polhode point`.
    for block in re.findall(r"^```toml\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
}
BODY = 'vehicle = { type = "rigid_body", mass = 1, inertia = %s }'


def changed(text):
    return {"duration": 1, "step": 0.01, "vehicle": {"preset": "crazyflie2"}} | tomllib.loads(text)


def test_it_is_a_schema_with_meanings_units_and_defaults():
    Draft7Validator.check_schema(SCHEMA)
    drag = SCHEMA["$defs"]["Vehicle"]["properties"]["drag"]
    assert drag["description"].endswith("A bare number is in kg/m.")
    assert drag["default"] == 0


@pytest.mark.parametrize("name", SCENARIOS)
def test_examples_and_docs_pass(name):
    VALIDATOR.validate(tomllib.loads(SCENARIOS[name]))


@pytest.mark.parametrize(
    "text",
    [
        "ground = true\nimu = false",
        'vehicle = { preset = "crazyflie2", rotors = { arm = "5 cm" } }',
        'initial.position = [0, "3 ft", { min = 1, max = "2 m" }]',
        "initial.position = { mean = [0, 0, 1], std = 0.1 }",
        BODY % "[[1, 0, 0], [0, 1, 0], [0, 0, 1]]",
        BODY % "{ mean = [[1, 0, 0], [0, 1, 0], [0, 0, 1]], std = 0.01 }",
        "world.gravity = 0",
        "control.thrust = 0.3",
        'events = { type = "apogee" }',
    ],
)
def test_other_forms_pass(text):
    load(changed(text))
    VALIDATOR.validate(changed(text))


@pytest.mark.parametrize(
    "text",
    [
        "durration = 1",
        'step = "short"',
        "step = { mean = 0.01, std = 0.001 }",
        'integrator = "rk5"',
        'vehicle = { type = "quadrotor", mass = 1 }',
        'vehicle = { type = "quadrotor", mass = 1, inertia = [1, 1, 1], rotors = { arm = 1 } }',
        BODY % "[1, 1]",
        "initial.step = 0.01",
        "initial.position = [0, 0]",
        "initial.position = { mean = [0, 0, 1] }",
        "ground.height = { mean = 0, max = 1 }",
        'ground = "yes"',
        'control.type = "lqr"',
        'control = { type = "pid", thrust = 1 }',
        "world.latitude_deg = 45",
        "mission = [{ duration = 1 }]",
        'mission = [{ type = "line", duration = 1 }]',
    ],
)
def test_mistakes_fail(text):
    with pytest.raises(ph.InputError):
        load(changed(text))
    assert not VALIDATOR.is_valid(changed(text))


def test_only_dopri5_needs_no_step():
    scenario = {"duration": 1, "vehicle": {"preset": "crazyflie2"}}
    assert not VALIDATOR.is_valid(scenario)
    assert VALIDATOR.is_valid(scenario | {"integrator": "dopri5"})
