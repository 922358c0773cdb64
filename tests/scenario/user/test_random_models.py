"""Random models, against the same text run by Python with `math` and a vector of its own."""

import math
import random
import types

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import polhode as ph

HEAD = """
class Gain:
    def __init__(self, size):
        self.size, self.last = size, None

    def __call__(self, x):
        self.last = x
        return self.size * self.last if isinstance(x, float) else 0.25 * x

gain = Gain(3)

def model(state, K):
    p, v, kept = state.position, state.velocity, [1, 2]
    a, b = p.x, 2
"""


class Vector(types.SimpleNamespace):
    def __init__(self, x, y, z):
        super().__init__(x=x, y=y, z=z)


MATH = types.SimpleNamespace(
    **vars(math), clip=lambda x, a, b: min(max(x, a), b), where=lambda c, a, b: a if c else b
)


def expression(chance, depth=2):
    if depth == 0:
        terms = ["a", "b", "K", "p.x", "p.z", "v.y", "state.position.z", "kept[-1]", "1", "-2", "3"]
        return chance.choice(terms)
    x, y, z = (expression(chance, depth - 1) for _ in range(3))
    return chance.choice(
        [
            f"({x} + {y})",
            f"({x} * {y})",
            f"({x} / (1 + abs({y})))",
            f"({x})**2",
            f"m.tanh({x})",
            f"m.sin({x})",
            f"m.atan2({x} + 0.37, {y})",
            f"m.copysign({x} + 0.5, {y} + 0.37)",
            f"m.asin(m.clip({x}, -1, 1) / 2)",
            f"m.where({x} > 0.37, {y}, {z})",
            f"(({x} < 0.37) * {y})",
            f"gain({x} * 1.0)",
        ]
    )


def statement(chance):
    def some():
        return expression(chance)

    def returned():
        keys = chance.sample(["force_world", "force_body", "torque_body"], chance.randint(0, 3))
        forms = ["Vec3({}, {}, 1)", "[{}, 0, {}]", "(2, {}, {})", "p"]
        entries = (f"'{key}': " + chance.choice(forms).format(some(), some()) for key in keys)
        return f"return {{{', '.join(entries)}}}"

    return returned(), chance.choice(
        [
            f"a = {some()}",
            f"b = max(-1, min(1, {some()}))",
            f"p.z -= {some()}",
            f"v.y = {some()}",
            f"kept.append({some()})",
            f"if {some()} > 0.37: b, p.x = 4, {some()}",
            f"if {some()} < 0.37: {returned()}",
            f"if {some()} > 0.37: {returned()}",
        ]
    )


@pytest.mark.parametrize("seed", range(30))
def test_a_random_model_gives_the_forces_that_python_does(seed):
    chance = random.Random(seed)
    ends, lines = zip(*(statement(chance) for _ in range(5)), strict=True)
    text = HEAD + "".join(f"    {line}\n" for line in (*lines, ends[0]))
    exec(text, ours := {"m": ph.math, "Vec3": ph.Vec3, "__name__": "random_model"})
    exec(text, theirs := {"m": MATH, "Vec3": Vector})

    states = np.random.default_rng(seed).normal(size=(24, 13))
    states[:, 6:10] /= np.linalg.norm(states[:, 6:10], axis=1, keepdims=True)
    expected = np.zeros((len(states), 6))
    for row, state in zip(expected, states, strict=True):
        given = types.SimpleNamespace(
            position=Vector(*state[:3].tolist()), velocity=Vector(*state[3:6].tolist())
        )
        result = theirs["model"](given, 1.5)
        world, body, torque = (
            np.array([*vars(each).values()] if isinstance(each, Vector) else each, float)
            for each in (
                result.get(k, [0] * 3) for k in ("force_world", "force_body", "torque_body")
            )
        )
        row[:] = *world + Rotation.from_quat(state[[7, 8, 9, 6]]).apply(body), *torque

    scenario = {
        "step": 0.01,
        "world": {"gravity": 0},
        "vehicle": {"type": "rigid_body", "mass": 1, "inertia": [1, 1, 1]},
        "model": {"function": ours["model"], "parameters": {"K": 1.5}},
    }
    for compiled in (True, False):
        slopes = ph.Simulation(scenario, len(states), compiled=compiled).derivative(state=states)
        assert np.array_equal(slopes[:, :3], states[:, 3:6]), text
        assert slopes[:, [3, 4, 5, 10, 11, 12]] == pytest.approx(expected, 1e-9, 1e-9), text
