import itertools
import math

import numpy as np
import pytest
from support import same_bits

from polhode.algebra.vector import Vec3
from polhode.groups.forms import SCALAR, VEC3
from polhode.jit import branches, copysign, policy, repeat, select, sqrt
from polhode.jit.elementwise import Elementwise
from polhode.jit.stepping import Stepper
from polhode.jit.tracing import Trace

AWKWARD = [0.0, -0.0, 1.0, -1e-17, 2.5, -3.0, 5e-324, 1e200, math.inf, -math.inf, math.nan]


def long_way(x):
    for _ in range(12):
        x = x * 0.75 + 0.125
    return x


@branches
def nested(a, b):
    shared = long_way(a)
    if a < b:
        if a > 0.0:
            return long_way(shared + b), shared
        return shared, 1.0
    return long_way(b) / a, long_way(-b)


@branches
def in_range(a, b):
    return a > 0.0 and not b > 2.0


def unmarked(a, b):
    if a:
        b = b / a
    return min(max(b, -1.0), 2.0)


KERNELS = {
    "arithmetic": lambda a, b: (a + b) * (1 - a) - (2 * b) / 3.0,
    "division": lambda a, b: a / b,
    "zero is not simplified": lambda a, b: 0.0 * a + (b + 0.0),
    "roots": lambda a, b: sqrt(a) - sqrt(abs(b)),
    "root after a division by zero": lambda a, b: copysign(sqrt(1.0 / a), -1.0) / b,
    "sign": lambda a, b: copysign(a, select(b == b, b, 1.0)),
    "comparisons": lambda a, b: select((a <= b) | (a != 1.0) & (b >= 0.0), -a, b),
    "nested branches": lambda a, b: nested(a, b)[0] - nested(b, a)[1],
    "a branch used inside another": lambda a, b: select(b > 1.0, *nested(a, b)),
    "a branch that gives a condition": lambda a, b: select(in_range(a, b), a, b),
    "unmarked branches": unmarked,
}


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_lanes_give_the_bits_of_plain_python(kernel, monkeypatch):
    tables = np.array(list(itertools.product(AWKWARD, repeat=2))).T[:, :, None]
    operation = Elementwise(kernel, [SCALAR, SCALAR], SCALAR)
    plain, flat, lanes = np.empty((3, tables.shape[1], 1))
    operation.compiled(tables, lanes)
    for calls, result in ((math.inf, plain), (0, flat)):
        monkeypatch.setattr(policy, "DIRECT_CALLS", calls)
        operation.plain(tables, result)
        assert same_bits(result, lanes)


@branches
def halvings(x, _state, _number):
    """The loop would never end for the lanes that take the other side."""
    if (x > 0.0) & (x < math.inf):
        small, count = repeat(
            lambda s: s[0] != 1.0, lambda s: (max(s[0] / 2, 1.0), s[1] + 1), (x, 0.0)
        )
        if count > 2:
            return repeat(lambda y: y < count, lambda y: y * 1.5, small)
        return repeat(lambda y: y < 10, lambda y: y * 3, small)
    return -1.0


def test_each_lane_loops_as_long_as_it_must():
    given = np.array([*AWKWARD, 7.0, 3.0])
    lanes, plain = (Stepper(halvings, given, 0.0, len(given), compiled=c) for c in (True, False))
    for each in (lanes, plain):
        each.advance(1, 1)
    assert same_bits(lanes.states, plain.states)
    assert lanes.states[-2:, 0].tolist() == [3.375, 27]


def test_a_loop_on_the_data_is_refused():
    def halve(numbers):
        (x,) = numbers
        while x > 1.0:
            x = x * 0.5
        return x

    with pytest.raises(TypeError, match="loops"):
        Trace(halve, 1)


@pytest.mark.parametrize("count", [8, 9, 15, 1_000_003])
def test_every_element_is_written_and_nothing_else(count, rng):
    operation = Elementwise(lambda v, s: v * s, [VEC3, SCALAR], VEC3)
    vectors, scales = rng.normal(size=(count, 3)), rng.normal(size=(count, 1))
    padded = np.full((count + 2, 3), 7.0)
    assert operation.compiled([vectors, scales], padded[1:-1])
    assert np.array_equal(padded, np.vstack([[7.0] * 3, vectors * scales, [7.0] * 3]))
    vectors[-1, 2] = np.inf
    assert not operation.compiled([vectors, scales], padded[1:-1])


def test_values_scale_from_either_side():
    v = Vec3(1.0, 2.0, 3.0)
    assert 2 * v == v * 2 == np.float64(2) * v == v / 0.5 == v - -v == Vec3(2.0, 4.0, 6.0)
