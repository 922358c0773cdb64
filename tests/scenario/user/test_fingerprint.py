"""A function is traced again when anything that it can depend on has changed, and only then."""

import collections
import dataclasses
import enum
import functools
import math
import os
import pickle
import random
import sys
import time
import types
from typing import NamedTuple

import numpy as np
import pytest
from support import toml

import polhode as ph
from polhode import recent
from polhode.jit import branches
from polhode.scenario.user import binder
from polhode.scenario.user.fingerprint import fingerprint
from polhode.scenario.user.loader import found


def body(function, **model):
    """Of 1 kg with no gravity, for 1 s, so that its last velocity is its mean force."""
    return {
        "duration": 1,
        "step": 0.01,
        "world": {"gravity": 0},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 2, 2.5]},
        "model": {"function": function, **model},
    }


def mean_force(function, **model):
    return ph.simulate(body(function, **model)).velocity[-1, 0]


@pytest.fixture
def calls(monkeypatch):
    counts = collections.Counter()

    def counted(name, original, *arguments):
        counts[name] += 1
        return original(*arguments)

    for name in ("traced", "verify"):
        monkeypatch.setattr(binder, name, functools.partial(counted, name, getattr(binder, name)))
    recent.forget()
    return counts


def defined(setup, force):
    """The names of a script whose `push` gives this force along x."""
    names = {"__name__": "script", "ph": ph, "np": np, "math": math, "functools": functools}
    names |= {"dataclasses": dataclasses, "types": types, "NamedTuple": NamedTuple, "enum": enum}
    exec(f"{setup}\ndef push(state): return {{'force_world': ph.Vec3({force}, 0, 0)}}", names)
    return names


MODULE = "m = types.ModuleType('m'); m.K = 2"
FROZEN = """
@dataclasses.dataclass(frozen=True)
class A: k: list = dataclasses.field(default_factory=lambda: [2])
a = A()"""
CLOSURE = "def make(k):\n def put(x):\n  nonlocal k; k = x\n return (lambda: k), put\n"
# What makes a force of 2, the force, and what makes it 3.
CHANGES = {
    "global": ("K = 2", "K", "K = 3"),
    "global in a comprehension": ("K = 1.0", "sum([K for _ in 'ab'])", "K = 1.5"),
    "sign of zero": ("K = -0.0", "2.5 + math.copysign(0.5, K)", "K = 0.0"),
    "hidden builtin": ("", "abs(-2)", "abs = lambda x: 3"),
    "redefined helper": ("def f(): return 2", "f()", "def f(): return 3"),
    "helper's global": ("K = 2\ndef f(): return K", "f()", "K = 3"),
    "code": ("f = lambda: 2", "f()", "f.__code__ = (lambda: 3).__code__"),
    "default": ("def f(k=2): return k", "f()", "f.__defaults__ = (3,)"),
    "keyword's default": ("def f(*, k=2): return k", "f()", "f.__kwdefaults__['k'] = 3"),
    "function's attribute": ("def f(): pass\nf.k = 2", "f.k", "f.k = 3"),
    "cell": (CLOSURE + "f, put = make(2)", "f()", "put(3)"),
    "module's attribute": (MODULE, "m.K", "m.K = 3"),
    "module in a cell": (MODULE + "\nf = (lambda n: lambda: n.K)(m)", "f()", "m.K = 3"),
    "patched helper": (MODULE + "; m.f = math.floor", "m.f(2.5)", "m.f = math.ceil"),
    "class's attribute": ("class A: k = 2\nclass B(A): pass\nb = B()", "b.k", "A.k = 3"),
    "method": ("class A:\n def f(self): return 2\nf = A().f", "f.__call__()", "f = lambda: 3"),
    "property": ("class A: k = property(lambda _: K)\na, K = A(), 2", "a.k", "K = 3"),
    "attribute": ("a = types.SimpleNamespace(k=2)", "getattr(a, 'k')", "a.k = 3"),
    "slot": ("class A: __slots__ = 'k'\na = A(); a.k = 2", "a.k", "a.k = 3"),
    "dataclass": ("@dataclasses.dataclass\nclass A: k: float\na = A(2)", "a.k", "a.k = 3"),
    "frozen": (FROZEN, "dataclasses.replace(a).k[0]", "a.k[0] = 3"),
    "named tuple": ("class A(NamedTuple): k: list\na = A([2])", "a.k[0]", "a.k[0] = 3"),
    "enum": ("E = enum.Enum('E', 'A B'); e = E.A", "2 if e is E.A else 3", "e = E.B"),
    "vector": ("v = ph.Vec3(2, 0, 0)", "v.x", "v.x = 3"),
    "dict": ("d = {'a': [{'k': 2}]}", "d['a'][0]['k']", "d['a'][0]['k'] = 3"),
    "bound method": ("d = {'k': 2}; get = d.get", "get('k')", "d['k'] = 3"),
    "set": ("s = {1, 2}", "len(s)", "s.add(3)"),
    "identity": ("a = b = []", "2 if a is b else 3", "b = []"),
    "array": ("a = np.full(50_000, 2.0)", "float(np.max(a))", "a[30_000] = 3"),
    "view": ("a = np.full(4, 2.0); b = a[::2]", "b[1]", "a[2] = 3"),
    "table": ("ys = np.full(2, 2.0)", "ph.math.interp(state.position.x, [0, 1], ys)", "ys += 1"),
    "partial": ("f = functools.partial(lambda k: k, k=2)", "f()", "f.keywords['k'] = 3"),
    "wrapper": ("K = 2; f = functools.wraps(ph.math.sin)(lambda x: K)", "f(0)", "K = 3"),
    "wrapped": ("from polhode.jit import branches\nK = 2; f = branches(lambda: K)", "f()", "K = 3"),
}
UNSEEN = {
    "module passed on": (MODULE, "getattr(m, 'K')", "m.K = 3"),
    "module's __getattr__": (MODULE + "; m.__getattr__ = lambda _: m.K", "m.other", "m.K = 3"),
    "globals": ("K = 2", "globals()['K']", "K = 3"),
    "eval": ("K = 2", "eval('K')", "K = 3"),
    "__globals__": ("K = 2; f = lambda: 0", "f.__globals__['K']", "K = 3"),
    "cache": ("K = 2; f = functools.cache(lambda: K); f()", "f()", "K = 3; f.cache_clear()"),
    "buffer": ("b = bytearray([2])", "b[0]", "b[0] = 3"),
    "objects": ("a = np.array([[2], None], object)", "a[0][0]", "a[0][0] = 3"),
    "ufunc": ("K = 2; f = np.frompyfunc(lambda x: K, 1, 1)", "f(0)", "K = 3"),
    "long list": ("a = [2] * 200_000", "a[-1]", "a[-1] = 3"),
}


@pytest.mark.parametrize("case", CHANGES | UNSEEN)
def test_any_change_is_seen_and_only_what_is_uncertain_is_traced_each_time(calls, case):
    setup, force, change = (CHANGES | UNSEEN)[case]
    names = defined(setup, force)
    assert [mean_force(names["push"]) for _ in range(2)] == pytest.approx([2, 2])
    assert calls == dict.fromkeys(("traced", "verify"), 1 + (case in UNSEEN))
    exec(change, names)
    assert mean_force(names["push"]) == pytest.approx(3)


def imports():
    from os import environ

    return environ["HOME"]


@pytest.mark.parametrize(
    "function",
    [
        imports,
        lambda: os.environ["HOME"],
        lambda: time.time(),
        lambda: random.random(),
        lambda: np.random.default_rng().random(),
        lambda: np.loadtxt("table.txt"),
        lambda: np.load("table.npy"),
        lambda: open("table.txt").read(),  # noqa: SIM115
        lambda: sys.modules["config"].K,
        lambda: ph.read_trajectory("log.csv"),
        lambda each=iter([1, 2]): next(each),  # noqa: B008
    ],
)
def test_a_function_that_reaches_outside_has_no_fingerprint(function):
    assert fingerprint(function) is None


def test_a_patch_to_one_of_our_own_names_is_seen(monkeypatch):
    push = defined("", "ph.math.sqrt(4.0) + state.position.extra()")["push"]
    monkeypatch.setattr(ph.Vec3, "extra", lambda _: 0.0, raising=False)
    assert mean_force(push) == pytest.approx(2)
    monkeypatch.setattr(ph.math, "sqrt", lambda x: x)
    assert mean_force(push) == pytest.approx(4)
    monkeypatch.setattr(ph.Vec3, "extra", lambda _: 1.0)
    assert mean_force(push) == pytest.approx(5)


def test_an_edited_file_is_seen_and_so_is_what_it_reads(calls, tmp_path):
    (file := tmp_path / "push.toml").write_text(toml(body("model.py:push")))
    for a, b, c, traces in ((1, 1, 1, 1), (1, 1, 1, 1), (2, 1, 1, 2), (2, 2, 1, 3), (2, 2, 2, 4)):
        (tmp_path / "beside.py").write_text(f"B = {b}")
        (data := tmp_path / "data.txt").write_text(str(c))
        (tmp_path / "model.py").write_text(
            f"import beside, numpy\nC = float(numpy.loadtxt({str(data)!r}))\n"
            f"def push(): return {{'force_world': [{a} + beside.B + C, 0, 0]}}"
        )
        assert ph.simulate(file).velocity[-1, 0] == pytest.approx(a + b + c)
        assert calls == {"traced": traces, "verify": traces}


def test_a_file_is_run_at_each_call_and_compiled_once(tmp_path):
    (tmp_path / "model.py").write_text(
        "from __future__ import annotations\nimport dataclasses\n"
        "@dataclasses.dataclass\nclass Gains:\n    k: float = 2\ndef push(): return {}"
    )
    first, second = (found("model.py:push", tmp_path) for _ in range(2))
    assert first.__code__ is second.__code__
    assert first.__globals__ is not second.__globals__
    assert first.__module__ not in sys.modules


def test_a_function_that_its_module_has_replaced_is_seen(monkeypatch):
    monkeypatch.setitem(sys.modules, "pushes", module := types.ModuleType("pushes"))
    for force in (2, 3):
        module.push = defined("", force)["push"]
        assert mean_force("pushes:push") == pytest.approx(force)


def test_other_numbers_and_other_drivers_use_the_same_trace(calls):
    def push(force):
        return {"force_world": ph.Vec3(force, 0, 0)}

    for force in (2, 3):
        assert mean_force(push, parameters={"force": force}) == pytest.approx(force)
    assert calls == {"traced": 1, "verify": 2}
    scenario = body(push, parameters={"force": 3})
    assert ph.Simulation(scenario).derivative()[3] == 3
    assert ph.study(scenario, 4, workers=1)["vx"] == pytest.approx(3)
    assert calls == {"traced": 1, "verify": 2}


def test_a_function_is_verified_again_from_another_start():
    def guarded(t, until):
        try:
            force = 1 / ph.math.clip(until - t, 0, 1)
        except ZeroDivisionError:
            force = 0.0
        return {"force_world": ph.Vec3(min(force, 5), 0, 0)}

    assert mean_force(guarded, parameters={"until": 1e4}) == pytest.approx(1)
    for _ in range(2):
        with pytest.raises(ph.InputError, match="would not be the same when compiled"):
            mean_force(guarded, parameters={"until": 0.5})


def test_one_function_is_traced_for_each_shape_of_its_arguments():
    def push(each):
        return {"force_world": ph.Vec3(len(each), 0, 0)}

    assert mean_force(push, parameters={"each": [0, 0, 0, 0]}) == pytest.approx(4)
    assert mean_force(push, parameters={"each": [[0, 0], [0, 0]]}) == pytest.approx(2)


def test_a_program_is_hashed_anew_in_another_process():
    sim = ph.Simulation(body(defined("", 2)["push"]))
    sim.step()
    (traced,) = sim._source.traced.values()
    assert vars(pickle.loads(pickle.dumps(traced))).keys() == {"program", "key_sets"}


def test_a_users_module_with_the_name_of_one_of_pythons_is_followed():
    names = {"__name__": "copy"}
    exec("K = 1.0\ndef push(): return {'force_world': [K, 0, 0]}", names)
    assert mean_force(names["push"]) == pytest.approx(1)
    names["K"] = 2.0
    assert mean_force(names["push"]) == pytest.approx(2)


def test_an_attribute_on_one_of_our_wrappers_is_followed():
    @branches
    def gain():
        return gain.k

    for gain.k in (1.0, 2.0):
        assert mean_force(lambda: {"force_world": [gain(), 0, 0]}) == pytest.approx(gain.k)
