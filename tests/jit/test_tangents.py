import math

import mpmath as mp
import numpy as np
import pytest
from exact_programs import evaluated
from random_programs import random_start, random_step

from polhode.algebra.elementary import atan2
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3, norm
from polhode.jit import Table, branches, leaves, repeat, sqrt
from polhode.jit.nodes import REAL
from polhode.jit.program import Program
from polhode.jit.stepping import first_body, stay
from polhode.jit.tangent_scan import Direction, TangentScan
from polhode.jit.tangents import STEEP, at_root, jacobian
from polhode.jit.values import named

BODIES, STEPS, DIRECTIONS = 6, 2, 3


def slopes(kernel, *point):
    program = Program.of(lambda x: jacobian(lambda x: kernel(*x), tuple(x))[1], len(point))
    return np.reshape(program.as_python()(*point), (-1, len(point)))


def random_direction(item, rng):
    """A third of the real numbers stand still, and so do the keys of tables."""

    def tangent(leaf, kind):
        if isinstance(leaf, Table):
            return leaf.moved(rng.normal(size=leaf.rows.shape) * [0, 1])
        return rng.normal(size=BODIES) if kind == REAL and rng.random() > 1 / 3 else None

    return [tangent(x, kind) for x, (_, kind) in zip(leaves(item), named(item, ""), strict=True)]


@np.errstate(all="ignore")
def moved(leaf, tangent, body, by):
    if isinstance(leaf, Table):
        rows, rates = (each.of_body(body).rows[0].astype(object) for each in (leaf, tangent))
        return (rows + by * rates).tolist()
    rate = 0.0 if tangent is None else tangent[body]
    return mp.mpf(np.broadcast_to(leaf, BODIES)[body]) + by * rate


@pytest.mark.parametrize("seed", range(12))
def test_a_random_scan_has_the_slopes_of_differences_in_90_digits(seed, rng):
    step, (given, start) = random_step(seed), random_start(seed, BODIES)
    ways = [
        Direction(*(random_direction(x, rng) for x in (given, start))) for _ in range(DIRECTIONS)
    ]
    values, found = TangentScan((stay, step, stay), given, start, ways, BODIES).rows([STEPS])
    like = dict(zip(("given", "state"), first_body((given, start)), strict=True))
    program, count = Program.over(step, "state", **like, number=0.0), len(leaves(given))

    def flown(way, body, by):
        pairs = zip(leaves((given, start)), [*way.parameters, *way.start], strict=True)
        numbers = [moved(*pair, body, by) for pair in pairs]
        for number in range(STEPS):
            numbers[count:] = evaluated(program, [*numbers, mp.mpf(number)])
        return np.array(numbers[count:])

    compared = 0
    with mp.workdps(90):
        for body, direction in np.ndindex(BODIES, DIRECTIONS):
            h = mp.mpf(10) ** -35
            low, middle, high = (flown(ways[direction], body, by) for by in (-h, 0, h))
            left, right = ((middle - low) / h).astype(float), ((high - middle) / h).astype(float)
            is_smooth = np.isclose(left, right, rtol=1e-13, atol=1e-25)
            is_smooth &= np.isclose(middle.astype(float), values[body, 0], rtol=1e-12, atol=0)
            is_smooth &= abs(values[body, 0]) < 1e6
            ours = found[body, 0, is_smooth, direction]
            assert ours == pytest.approx(right[is_smooth], rel=1e-9, abs=1e-12)
            compared += np.count_nonzero(right[is_smooth])
    assert compared >= 5


def test_slopes_are_finite_where_the_function_is_smooth():
    def drag(*v):
        return Vec3(*v) * norm(Vec3(*v))

    assert not slopes(drag, 0.0, 0.0, 0.0).any()
    half = np.eye(4, 3, -1) / 2
    assert (slopes(lambda *phi: ROTATIONS.exp_map(Vec3(*phi)), 0.0, 0.0, 0.0) == half).all()
    assert slopes(atan2, 0.0, 2.0).tolist() == [[0.5, 0.0]]
    assert slopes(atan2, -4.0, 0.0).tolist() == [[0.0, 0.25]]


def test_a_root_of_zero_is_steep_only_where_it_moves():
    (own, other), (through_square, _) = slopes(
        lambda x, y: (sqrt(x) + y, sqrt(x * x * x * x)), 0.0, 1.0
    )
    assert (own > STEEP, other, through_square) == (True, 1.0, 0.0)


def test_the_side_that_is_not_taken_leaves_no_nan():
    kernel = branches(lambda x: sqrt(x) if x > 0.0 else 3.0 * x)
    assert (slopes(kernel, -1.0).item(), slopes(kernel, 4.0).item()) == (3.0, 0.25)


def test_a_root_found_by_bisection_moves_as_the_implicit_function_does():
    def cube_root(a):
        def halved(bracket):
            low, high = bracket
            middle = 0.5 * (low + high)
            return branches(lambda: (middle, high) if middle**3 < a else (low, middle))()

        x = repeat(lambda b: b[1] - b[0] > 1e-14, halved, (0.0, 4.0))[0]
        return at_root((x, x * a), lambda x: (x**3 - a, x * a), 4.0)

    wanted = [1 / 3 * 5 ** (-2 / 3), 4 / 3 * math.cbrt(5)]
    assert slopes(cube_root, 5.0)[:, 0] == pytest.approx(wanted, rel=1e-13)


def test_known_zeros_cost_nothing():
    def size(count):
        def kernel(x):
            return jacobian(lambda x: tuple(a * a * a for a in x), tuple(x))

        return len(Program.of(kernel, count).nodes)

    assert size(40) - size(30) == size(20) - size(10)
