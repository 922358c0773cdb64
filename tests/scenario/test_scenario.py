import contextlib
import copy
import functools
import math
import operator
import tomllib
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import EPS, ROTORS, same_bits, scenario, states, toml

import polhode as ph
from polhode import units
from polhode.examples import examples

STILL = {"type": "hover", "duration": 9}


def listed(positions):
    return {k: v for k, v in ROTORS.items() if k not in ("layout", "arm")} | {
        "positions": positions
    }


REFUSED = [
    ({"durration": 1}, "durration", "Did you mean 'duration'"),
    ({"vehicle__mas": 1}, "vehicle.mas", "Did you mean 'mass'"),
    ({"vehicle__step": 1}, "vehicle.step", "belongs at the top"),
    ({"gravity": 9.8}, "gravity", r"belongs under \[world\]"),
    ({"runs": 8}, "runs", "--runs"),
    ({"vehicle__type": "quadrotr"}, "vehicle.type", "Did you mean 'quadrotor'"),
    ({"integrator": "rk45"}, "integrator", "'rk4'"),
    ({"vehicle__mass": None}, "vehicle.mass", "required"),
    ({"duration": None}, "duration", "required"),
    ({"vehicle": 3}, "vehicle", "must be a table"),
    ({"vehicle__mass": "2 m"}, "vehicle.mass", "wrong unit for a mass"),
    ({"vehicle__mass": "2 blorps"}, "vehicle.mass", "not a unit"),
    ({"vehicle__mass": "1 kg**9**9**9"}, "vehicle.mass", "not a unit"),
    ({"vehicle__mass": "1,300 g"}, "vehicle.mass", "decimals or thousands"),
    ({"initial__position": ["1 nm", 0, 0]}, r"initial.position\[0\]", "nmi"),
    ({"vehicle__mass": True}, "vehicle.mass", "not a mass"),
    ({"initial__angular_velocity": [0, "1 Hz", 0]}, r"initial.angular_velocity\[1\]", "wrong unit"),
    ({"initial__position": [0, 0, math.nan]}, r"initial.position\[2\]", "not a finite"),
    ({"initial__position": [0, 5, 0, 1]}, "initial.position", "4 entries"),
    ({"vehicle__mass": 0}, "vehicle.mass", "not positive"),
    ({"vehicle__mass": 10**400}, "vehicle.mass", "not a finite"),
    ({"step": -0.1}, "step", "not positive"),
    ({"step": 1e-300}, "step", "limit"),
    ({"step": {"min": 0.1, "max": 0.2}}, "step", "cannot be dispersed"),
    ({"world__gravity": -9.81}, "world.gravity", "not zero or positive"),
    ({"vehicle__mass": {"mean": 1, "std": 2}}, "vehicle.mass", r"draws -\S+ in run \d+"),
    ({"vehicle__mass": {"mean": 1, "std": -1}}, "vehicle.mass.std", "not zero or positive"),
    ({"vehicle__mass": {"mean": 1, "sdt": 1}}, "vehicle.mass.sdt", "'std'"),
    ({"vehicle__mass": {"mean": 1, "max": 2}}, "vehicle.mass", "not a distribution"),
    ({"vehicle__mass": {"min": 2, "max": 1}}, "vehicle.mass", "Swap"),
    ({"vehicle__inertia": [1, -1, 1]}, r"vehicle.inertia\[1\]", "not positive"),
    ({"vehicle__inertia": [[2, 1, 0], [0, 2, 0], [0, 0, 2]]}, "vehicle.inertia", "not symmetric"),
    (
        {"vehicle__inertia": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]},
        "vehicle.inertia",
        "not positive def",
    ),
    ({"initial__attitude": [0, 0, 0, 1]}, "initial.attitude", r"either order.\n.*wxyz.*xyzw"),
    ({"initial__attitude": {"euler": [0, 0, 1]}}, "initial.attitude", "sequence"),
    ({"initial__attitude": {"wxyz": [0, 0, 0, 0]}}, "initial.attitude.wxyz", "zero"),
    (
        {"initial__attitude": {"euler": [0, 0, 1], "sequence": "ZZX"}},
        "initial.attitude.sequence",
        "not an Euler sequence",
    ),
    ({"vehicle__type": "rigid_body"}, "control", "takes no thrust"),
    (
        {"vehicle__rotors": ROTORS | {"max_speed": 500}},
        "vehicle",
        "cannot lift itself.*12.75 N.*10 N",
    ),
    ({"vehicle__rotors": ROTORS | {"moment_coefficient": 0}}, "vehicle.rotors", "control of yaw"),
    ({"vehicle__rotors": ROTORS | {"spins": ["cw"] * 4}}, "vehicle.rotors", "control of yaw"),
    ({"vehicle__rotors": ROTORS | {"spins": ["cw"]}}, "vehicle.rotors.spins", "1 entries for 4"),
    ({"vehicle__rotors": listed([[1, 0], [2, 0], [-2, 0], [-1, 0]])}, "vehicle.rotors", "of roll"),
    ({"vehicle__rotors": listed([[1, 1], [1, -1], [2, -1], [2, 1]])}, "vehicle.rotors", "to pull"),
    ({"vehicle__rotors": ROTORS | {"time_constant": 1e-4}}, "vehicle.rotors.time_constant", "half"),
    ({"vehicle__rotors": ROTORS | {"arms": 1}}, "vehicle.rotors.arms", "Did you mean 'arm'"),
    (
        {
            "vehicle__rotors": ROTORS,
            "mission": [STILL, {"type": "line", "to": [9, 2, 3], "duration": 1}],
        },
        r"mission\[1\]",
        r"t = \S+ s it needs \S+ N of thrust, and there is 32.4 N",
    ),
    ({"mission": [STILL, {"type": "line", "duration": 1}]}, r"mission\[1\].to", "required"),
    ({"mission": [STILL | {"radius": 1}]}, r"mission\[0\].radius", 'type = "circle"'),
    ({"mission": [{"type": "cirlce"}]}, r"mission\[0\].type", "Did you mean 'circle'"),
    (
        {"mission": {"type": "waypoints", "points": [[1, 2, 3]], "speed": 1}},
        r"mission\[0\].points\[0\]",
        "already",
    ),
    ({"vehicle__rotors": ROTORS | {"min_speed": 600}}, "vehicle.rotors.min_speed", "come down"),
    ({"control__rate": 300}, "control.rate", "nearest that does, 333.333 Hz or 250 Hz"),
    ({"imu__rate": 2000}, "imu.rate", "nearest that does, 1000 Hz,"),
    ({"control__rotor_speeds": 1}, "control.rotor_speeds", "Keep one"),
    ({"control": {"rotor_speeds": 1}}, "control.rotor_speeds", "no rotors"),
    ({"control": {"type": "geometric", "position": {"ki": 1}}}, "control.position.ki", "unknown"),
    ({"ground__height": 4}, "initial.position", "below the ground"),
    ({"wind__gusts": True}, "wind.gusts.intensity", "required"),
]


@pytest.mark.parametrize(("changes", "key", "cause"), REFUSED)
def test_bad_input_is_refused_by_file_and_key(tmp_path, changes, key, cause):
    (path := tmp_path / "flight.toml").write_text(toml(scenario(**changes)))
    with pytest.raises(ph.InputError, match=rf"(?s)flight\.toml, {key}: .*{cause}"):
        ph.simulate(path, runs=50)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step = 0,001", "line 1.*not a comma"),
        ("\nstep = 1 ms", "line 2.*in quotes"),
        ("My flight\nstep = 1", "line 1.*title"),
        ("step = 1\nSTEP = 2", "twice"),
        ("a = " + "[" * 5000, "nested"),
        ("a" + ".a" * 100_000 + " = 1", "nested"),
        ("#" * 5_000_000, "limit"),
    ],
    ids=lambda text: text[:12],
)
def test_a_file_that_is_not_a_scenario_is_explained(tmp_path, text, cause):
    (path := tmp_path / "flight.toml").write_text(text)
    with pytest.raises(ph.InputError, match=f"(?s)flight.toml.*{cause}"):
        ph.simulate(path)


def test_a_missing_file_suggests_an_example():
    with pytest.raises(ph.InputError, match="Did you mean 'tumbling-brick'"):
        ph.simulate("tumbling_brick")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_people_save_it_gives_the_same_flight(tmp_path, encoding, newline):
    text = "# Tilted by 0°\n\n" + examples()["hover"].replace("mass = 1.3", 'Mass = "1,3 kg"')
    text = text.replace("[vehicle]", "[VEHICLE]").replace('"quadrotor"', '" Quadrotor"')
    (path := tmp_path / "flight.toml").write_bytes(text.replace("\n", newline).encode(encoding))
    assert same_bits(states(ph.simulate(path)), states(ph.simulate("hover")))


@pytest.mark.parametrize(
    ("text", "dimension", "si"),
    [
        ("1 slug", units.MASS, 0.45359237 * 9.80665 / 0.3048),
        ("27g", units.MASS, 0.027),
        ("1 g", units.ACCELERATION, 9.80665),
        ("1 slug-ft²", units.INERTIA, 0.45359237 * 9.80665 * 0.3048),
        ("2e-3 kg*m**2", units.INERTIA, 0.002),
        ("2 kg m2", units.INERTIA, 2),
        ("90°/s", units.ANGULAR_RATE, math.pi / 2),
        ("60 rpm", units.ANGULAR_RATE, 2 * math.pi),
        ("2 rev/s", units.ANGULAR_RATE, 4 * math.pi),
        ("2 kgm2", units.INERTIA, 2),
        ("3 Nm", units.TORQUE, 3),
        ("−36 km/h", units.SPEED, -10),
        ("50 1/s", units.FREQUENCY, 50),
        ("250 µs", units.TIME, 250e-6),
    ],
)
def test_units_as_engineers_write_them(text, dimension, si):
    assert units.to_si(text, dimension) == pytest.approx(si, rel=4 * EPS)


def test_every_form_of_attitude_means_what_scipy_does():
    truth = Rotation.from_euler("zxz", [10, 20, 30], degrees=True)
    for attitude in (
        {"wxyz": truth.as_quat(scalar_first=True)},
        {"xyzw": truth.as_quat()},
        {"euler": ["10 deg", "20 deg", "30 deg"], "sequence": "zxz"},
        {"euler": truth.as_euler("ZYX"), "sequence": "ZYX"},
    ):
        start = ph.Simulation(scenario(initial__attitude=attitude)).attitude
        assert np.abs(start.as_matrix() - truth.as_matrix()).max() < 8 * EPS


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({"initial__attitude": {"wxyz": [1, 1, 0, 0]}}, "length is 1.414"),
        ({"initial__attitude": {"euler": [90, 0, 0], "sequence": "ZYX"}}, "whole turn"),
        ({"control__thrust": {"mean": "3 lbf", "std": 1}}, "std = 1 is taken in N"),
        ({"vehicle__drag": 1000}, "drag takes 2.88 times"),
        ({"initial__angular_velocity": [0, 0, 1800]}, "1.8 rad a step"),
        ({"mission": STILL | {"yaw": 90}}, "yaws at 18.* rad/s"),
        ({"mission": STILL | {"duration": {"min": 1, "max": 2}}, "duration": None}, "covers them"),
        ({"vehicle__drag": 0, "wind__velocity": [1, 0, 0]}, "no effect"),
        ({"mission": {"type": "line", "to": [1, 2, -9], "duration": 1}}, "faster than free fall"),
        ({"mission": STILL | {"position": [0, 0, -1]}, "ground": True}, "1 m below the ground"),
    ],
)
def test_doubtful_input_gets_a_warning_at_the_callers_line(changes, doubt):
    with pytest.warns(ph.InputWarning, match=doubt) as caught:
        ph.Simulation(scenario(**changes), runs=9)
    assert caught[0].filename == __file__


WORDS = st.sampled_from(["mean", "std", "min", "max", "wxyz", "euler", "sequence", "1 kg", "ZYX"])
ANYTHING = st.recursive(
    st.floats() | st.integers() | st.booleans() | st.text(max_size=8) | WORDS,
    lambda inner: st.lists(inner, min_size=3, max_size=4) | st.dictionaries(WORDS, inner),
    max_leaves=10,
)
KEYS = [
    *(f"{a}__{b}" for a, t in scenario().items() if isinstance(t, dict) for b in t),
    *scenario(),
]


@settings(max_examples=400)
@given(st.sampled_from(KEYS), ANYTHING)
def test_any_value_is_used_or_refused_cleanly(key, anything):
    with contextlib.suppress(ph.InputError), warnings.catch_warnings():
        warnings.simplefilter("ignore", ph.InputWarning)
        assert np.isfinite(ph.Simulation(scenario(**{key: anything}), runs=2).state).all()


def test_runs_that_draw_too_much_weight_are_named_and_flown():
    heavy = scenario(vehicle__rotors=ROTORS, vehicle__mass={"min": 1, "max": 4})
    with pytest.warns(ph.InputWarning, match=r"cannot lift itself in run \d+.* of the 50 runs"):
        assert not ph.simulate(heavy, runs=50).diverged


def places(tree, path=()):
    for key, entry in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield *path, key
        if isinstance(entry, dict) or key == "mission":
            yield from places(entry, (*path, key))


FULL = tomllib.loads(examples()["mission"]) | {
    "wind": {"velocity": [1, 0, 0], "gusts": {"intensity": 1, "length": 9, "speed": 1, "rate": 10}},
    "ground": {"height": 0, "crash_speed": 1},
}
FULL["vehicle"]["rotors"] = ROTORS | {"count": 4, "drag": 1e-6, "failure": {"rotor": 1, "time": 1}}


@settings(max_examples=300)
@given(st.sampled_from(list(places(FULL))), ANYTHING)
def test_any_value_in_a_closed_loop_scenario_is_used_or_refused_cleanly(place, anything):
    changed = copy.deepcopy(FULL)
    functools.reduce(operator.getitem, place[:-1], changed)[place[-1]] = anything
    with contextlib.suppress(ph.InputError), warnings.catch_warnings():
        warnings.simplefilter("ignore", ph.InputWarning)
        assert np.isfinite(ph.Simulation(changed, runs=2, compiled=False).state).all()
