"""A user's function does what it says, or is refused with its line."""

import collections
import copy
import functools
import itertools
import math
import pickle
import random
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import same_bits, states, toml

import polhode as ph


def body(function=None, **model):
    """Of 1 kg with no gravity, for 1 s, so that its last velocity is its mean force."""
    return {
        "duration": 1,
        "step": 0.01,
        "world": {"gravity": 0},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 2, 2.5]},
        "initial": {"position": [4, 0, 0]},
        "model": {"function": function, **model},
    }


def quadrotor(function):
    return {
        "duration": 1,
        "step": 0.002,
        "vehicle": {"preset": "crazyflie2"},
        "initial": {"position": [0, 0, 5]},
        "control": {"function": function},
    }


def along_x(force):
    return {"force_world": ph.Vec3(force, 0, 0)}


def mean_force(function, **model):
    return ph.simulate(body(function, **model)).velocity[-1, 0]


SETTINGS = {}


def from_settings():
    return along_x(SETTINGS["force"])


def test_outside_values_are_those_of_the_set_up_for_good():
    simulations = []
    for SETTINGS["force"] in (31.0, 32.0):
        simulations.append(ph.Simulation(body(from_settings), runs=2))
    SETTINGS["force"] = 99.0
    simulations += [copy.deepcopy(simulations[0]), pickle.loads(pickle.dumps(simulations[1]))]
    simulations.append(ph.Simulation(body(lambda: along_x(31.0)), runs=2))
    for simulation, force in zip(simulations, (31, 32, 31, 32, 31), strict=True):
        simulation.reset([1], redraw=True)
        assert simulation.derivative()[:, 3] == pytest.approx(force)
        simulation.step(steps=100)
        assert simulation.velocity[:, 0] == pytest.approx(force)


def test_all_parts_of_a_study_fly_the_function_as_it_was_at_the_start():
    SETTINGS["force"] = 2.0
    study = ph.study(
        body(from_settings), 40, chunk=4, workers=1, progress=lambda _: SETTINGS.update(force=5.0)
    )
    assert study["vx"] == pytest.approx(2.0)


def test_a_controller_may_give_thrust_and_rotor_speeds_by_turns():
    def climb_then_cut(t):
        return {"rotor_speeds": [0, 0, 0, 0]} if t > 0.5 else {"thrust": 0.4}

    run = ph.simulate(quadrotor(climb_then_cut))
    assert run.extras["thrust"][[100, 400]] == pytest.approx([0.4, 0])
    assert same_bits(states(run), states(ph.simulate(quadrotor(climb_then_cut), compiled=False)))


@pytest.mark.parametrize("compiled", [True, False])
def test_assigning_to_an_argument_changes_nothing_outside_the_function(compiled):
    def spring(state, command, rest):
        offset = state.position
        rest.z += 0.5
        offset.z -= rest.z
        command.torque.x += 1.0
        return {"force_world": ph.Vec3(0, 0, -offset.z), "torque_body": command.torque}

    run = ph.simulate(body(spring, parameters={"rest": [0, 0, 0.5]}), compiled=compiled)
    assert run.position[-1, 2] == pytest.approx(1 - math.cos(1))
    assert run.angular_velocity[-1, 0] == pytest.approx(1)


def catches_everything(state):
    try:
        force = 2 if state.position.x > 0 else 7
    except:  # noqa: E722
        force = 0
    return along_x(force)


def copies(state):
    other = copy.deepcopy(state)
    return along_x(other.position.y * 5 + 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda state: along_x(2 * ph.math.asin(max(-1, min(1, state.position.x))) * 2 / math.pi),
        lambda state: along_x(2 if np.isscalar(state.position.x) else 0.5),
        lambda state: along_x(2 if isinstance(state.position.x, float) else 0.5),
        lambda state: along_x(2 if isinstance(state.position.x > 0, bool) else 0.5),
        lambda t: along_x(np.where(t < 5, 2.0, 0.0)),
        lambda t: along_x(np.float32(2) + 0 * t),
        lambda t: along_x({"high": 9, "low": 2}[ph.math.where(t > 5, "high", "low")]),
        lambda t: ph.math.where(t > 5, {}, along_x(2)),
        lambda state, T=2.0: along_x(T),
        functools.partial(lambda mass: along_x(mass), mass=2.0),
        catches_everything,
        copies,
    ],
)
def test_ordinary_python_keeps_its_meaning(function):
    assert mean_force(function) == pytest.approx(2)


def test_names_may_differ_in_case_alone():
    def wing(t, T, CL, Cl, Cd, V, v):
        force = ph.Vec3(CL + T + Cd + 0 * t, 0, 0)
        return {"force_body": force, "torque_body": [Cl, 0, 0], "V_rate": v, "v_rate": 0}

    parameters = {"CL": 0.8, "Cl": 0.01, "T": 2, "CD": {"min": 1, "max": 1 + 1e-9}}
    run = ph.simulate(body(wing, parameters=parameters, state={"V": 0, "v": 3}))
    assert (run.velocity[-1, 0], run.angular_velocity[-1, 0]) == pytest.approx((3.8, 0.01))
    assert (run.extras["model_V"][-1], run.extras["model_v"][-1]) == pytest.approx((3, 3))
    assert list(run.parameters) == ["model.parameters.cd"]


def test_a_parameter_goes_to_the_argument_that_is_spelled_like_it():
    def wing(CL=10.0, Cl=20.0):
        return along_x(CL - Cl)

    assert mean_force(wing, parameters={"CL": 1}) == pytest.approx(-19)
    assert mean_force(wing, parameters={"Cl": 1}) == pytest.approx(9)
    with pytest.raises(ph.InputError, match="'cl' could be either"):
        mean_force(wing, parameters={"cl": 1})


def test_a_default_that_the_simulation_replaces_is_named():
    with pytest.warns(ph.InputWarning, match="mass=2 is given the simulation's mass, 1"):
        assert mean_force(lambda mass=2.0: along_x(mass)) == pytest.approx(1)


class Hold:
    target = None

    def __call__(self, state):
        if self.target is None:
            self.target = state.position.z
        return {"thrust": 0.3 + self.target - state.position.z}


class Counts:
    def __init__(self, until):
        self.calls, self.until = 0, until

    def __call__(self):
        self.calls += 1
        return {"thrust": 0.5 if self.calls > self.until else 0.3}


class Integrates:
    integral = 0.0

    def update(self, state, dt):
        self.integral += (1 - state.position.z) * dt
        return {"thrust": self.integral}


class Phases:
    __slots__ = ("phase",)

    def __init__(self):
        self.phase = "climb"

    def __call__(self, state):
        if state.position.z > 6e4:
            self.phase = "coast"
        return {"thrust": 0.4 if self.phase == "climb" else 0.0}


def with_history():
    history = []

    def control(t):
        history.append(t)
        return {"thrust": 0.3 if len(history) < 40_000 else 0.0}

    return control


def with_ticks():
    ticks = itertools.count()
    return lambda: {"thrust": 0.3 if next(ticks) < 40_000 else 0.0}


def with_array():
    count = np.zeros(1)

    def control():
        count[0] += 1
        return {"thrust": 0.3 if count[0] < 40_000 else 0.0}

    return control


def with_delay(kind):
    line = kind([0.0] * 300)

    def control(state):
        line.append(state.position.z)
        del line[0]
        return {"thrust": 0.3 - line[0]}

    return control


def with_rebound(first, following, count):
    held = [first]

    def control(t):
        held[0] = following(held[0], t)
        return {"thrust": 0.3 if count(held[0]) < 200 else 0.0}

    return control


class Rebinds:
    def __init__(self, first, following, count):
        self.held, self.following, self.count = first, following, count

    def __call__(self, t):
        self.held = self.following(self.held, t)
        return {"thrust": 0.3 if self.count(self.held) < 200 else 0.0}


REBOUND = [
    ((0, 0), lambda x, _: (x[0] + 1, 0), lambda x: x[0]),
    (ph.Vec3(0, 0, 0), lambda x, _: x + ph.Vec3(1, 0, 0), lambda x: x.x),
]


def with_entries():
    seen = {}

    def control():
        seen[len(seen)] = True
        return {"thrust": 0.3 if len(seen) < 4000 else 0.0}

    return control


def with_default(count=[0]):  # noqa: B006
    count[0] += 1
    return {"thrust": 0.3 if count[0] < 40_000 else 0.0}


@pytest.mark.parametrize(
    ("function", "line"),
    [
        (Hold(), r"0.3 \+ self.target"),
        (Counts(50), r"self.calls \+= 1"),
        (Counts(40_000), r"self.calls \+= 1"),
        (Integrates().update, r"self.integral \+="),
        (Phases(), 'self.phase = "coast"'),
        (with_history(), r"history.append"),
        (with_delay(list), r"line.append"),
        (with_delay(collections.deque), r"line.append"),
        *((with_rebound(*each), r"held\[0\] = ") for each in REBOUND),
        *((Rebinds(*each), r"self.held = ") for each in REBOUND),
        (Rebinds([0.0] * 300, lambda x, t: [*x[1:], t], lambda x: x[0]), r"self.held = "),
        (with_entries(), r"seen\[len"),
        (with_ticks(), r"next\(ticks\)"),
        (with_array(), r"count\[0\] \+= 1"),
        (with_default, r"count\[0\] \+= 1"),
        (lambda: {"thrust": 0.0 if random.random() < 1e-9 else 0.3}, "random.random"),
    ],
)
def test_a_function_that_remembers_is_refused_with_its_line(function, line):
    with pytest.raises(ph.InputError, match=rf"(?s)between calls.*{line}.*`state` table"):
        ph.simulate(quadrotor(function))


def test_a_refused_object_is_as_it_was_and_flies_uncompiled():
    scenario = quadrotor(hold := Hold())
    with pytest.raises(ph.InputError):
        ph.simulate(scenario)
    assert vars(hold) == {}
    ph.simulate(scenario | {"duration": 0.01}, compiled=False)
    assert hold.target == 5


def test_what_a_function_keeps_and_never_uses_is_no_fault():
    kept = types.SimpleNamespace(calls=0, times=[], gain=None, scratch=ph.Vec3(0, 0, 0))
    tally = np.zeros(1)

    def push(t):
        kept.calls += 1
        tally[0] += 1
        if kept.calls % 1000 == 0:
            print(kept.calls)
        kept.times.append(t)
        if kept.gain is None:
            kept.gain = float(np.linalg.det([[2, 0], [0, 2]]))
        kept.scratch.x = kept.gain * t if t > -1 else 0
        return {"force_world": kept.scratch}

    assert mean_force(push) == pytest.approx(2)
    assert len(kept.times) == kept.calls == tally[0] < 200


def falls_back(state):
    try:
        force = math.sqrt(state.position.x)
    except Exception:
        force = 0.0
    return along_x(force)


def falls_back_on_numpy(t, state):
    try:
        force = np.sqrt(state.position.x) if t > 7000 else 0.0
    except TypeError:
        force = 0.0
    return along_x(force)


def guards_a_division(state):
    try:
        force = 1 / state.velocity.norm()
    except ZeroDivisionError:
        force = 0.0
    return along_x(ph.math.clip(force, 0, 5))


def guards_a_time_to_go(t):
    try:
        force = 1 / ph.math.clip(0.5 - t, 0, 1)
    except ZeroDivisionError:
        force = 0.0
    return along_x(min(force, 5))


def checks_its_range(state):
    if state.position.x < -50:
        raise ValueError("off the range")
    return {}


def asks_for_the_type(state):
    return along_x(2.0 if type(state.position.x) is float else 0.5)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (falls_back, r"math.sqrt\(state.position.x\)\n.*ph.math"),
        (falls_back_on_numpy, "try block"),
        (guards_a_division, r"x=0.0.* as plain Python, and .*x=5.0.* when compiled"),
        (guards_a_time_to_go, r"x=0.0.* as plain Python, and .*x=5.0.* when compiled"),
        (checks_its_range, "cannot raise. Return NaN"),
        (asks_for_the_type, r"x=2.0.* as plain Python, and .*x=0.5.* when compiled"),
    ],
)
def test_a_function_that_would_differ_when_compiled_is_refused(function, cause):
    with pytest.raises(ph.InputError, match=rf"(?s)line \d+, in {function.__name__}.*{cause}"):
        ph.simulate(body(function))


def test_each_model_file_imports_the_modules_beside_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "airframe", theirs := types.ModuleType("airframe"))
    theirs.FORCE = 99.0
    for name, force in (("a", 1.5), ("b", 2.5), ("a", 3.5)):
        (folder := tmp_path / name / "tables").mkdir(parents=True, exist_ok=True)
        (folder / "extra.py").write_text("from airframe import FORCE\nMORE = 10 * FORCE\n")
        (folder.parent / "airframe.py").write_text(f"FORCE = {force}\n")
        (folder.parent / "model.py").write_text(
            "import airframe\n\ndef push():\n    from tables.extra import MORE\n"
            "    return {'force_world': [airframe.FORCE + MORE, 0, 0]}\n"
        )
        (file := folder.parent / "push.toml").write_text(toml(body("model.py:push")))
        assert ph.simulate(file).velocity[-1, 0] == pytest.approx(11 * force)
    assert sys.modules["airframe"] is theirs
    assert not any(str(tmp_path) in entry for entry in sys.path)


def test_a_model_file_shares_a_neighbour_that_its_caller_has_imported(tmp_path, monkeypatch):
    (tmp_path / "constants.py").write_text("FORCE = 2\n")
    (tmp_path / "model.py").write_text(
        "import constants\ndef push():\n    return {'force_world': [constants.FORCE, 0, 0]}\n"
    )
    monkeypatch.setitem(sys.modules, "constants", theirs := types.ModuleType("constants"))
    theirs.__file__, theirs.FORCE = str(tmp_path / "constants.py"), 5
    assert mean_force(f"{tmp_path / 'model.py'}:push") == pytest.approx(5)


def test_threads_may_set_up_one_function_at_once():
    calls, filters, interval = [0], list(warnings.filters), sys.getswitchinterval()

    def push(t):
        calls[0] += 1
        return along_x(2 * t)

    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(mean_force, [push] * 24)) == pytest.approx([1] * 24)
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == filters
