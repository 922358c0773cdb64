import math

import mpmath
import numpy as np
import pytest
from support import EPS, same_bits

import polhode as ph
from polhode.groups.forms import SCALAR
from polhode.jit.elementwise import Elementwise

SPREAD = np.geomspace(1e-300, 1, 60)
UNIT = np.r_[np.linspace(-1, 1, 201), SPREAD, 1 - SPREAD[-8:] * 1e-3]
POINTS = {
    "exp": np.r_[UNIT, np.linspace(-700, 700, 301)],
    "log": np.r_[SPREAD, 1 / SPREAD, 1 + UNIT[1:] / 2, 5e-324, 1e-310],
    "tanh": np.r_[UNIT, 30 * UNIT],
    "floor": np.r_[7.5 * UNIT, 2.0**52 + 1, -(2.0**51) - 0.5, 1e300],
    "tan": 10 * UNIT,
    "asin": UNIT,
    "acos": UNIT,
}


@pytest.mark.parametrize("name", POINTS)
def test_each_function_is_right_to_rounding_and_the_same_in_lanes(name):
    function, points = getattr(ph.math, name), POINTS[name]
    plain = np.array([function(x) for x in points.tolist()])
    with mpmath.workdps(40):
        truth = np.array([float(getattr(mpmath, name)(x)) for x in points.tolist()])
    assert (np.abs(plain - truth) <= 4 * EPS * np.abs(truth)).all()
    lanes = np.empty((len(points), 1))
    Elementwise(function, [SCALAR], SCALAR).compiled([points[:, None]], lanes)
    assert same_bits(lanes[:, 0], plain)


def test_the_ends_of_each_domain_are_those_of_numpy():
    with np.errstate(all="ignore"):
        for x in (math.nan, math.inf, -math.inf, 0.0, -1e3, 1e3):
            for name in ("exp", "tanh", "floor", *["log"] * (x != 1e3)):
                assert np.array_equal(getattr(ph.math, name)(x), getattr(np, name)(x), True)
    assert math.isnan(ph.math.clip(math.nan, 0.0, 1.0))
    assert math.isnan(ph.math.asin(1.1))


@pytest.mark.parametrize("kind", [int, bool, np.int64, np.int8, np.float32, np.array])
@pytest.mark.parametrize("name", sorted({*ph.math.__all__} - {"clip", "where", "interp", "lookup"}))
def test_any_kind_of_number_is_taken_at_its_value(name, kind):
    given = [kind(1), *[-3] * (name in ("atan2", "copysign"))]
    expected = getattr(math, name)(*map(float, given))
    assert getattr(ph.math, name)(*given) == pytest.approx(expected, rel=4 * EPS, abs=0)


def test_the_sign_of_a_whole_number_leaves_the_fraction():
    assert ph.math.copysign(2.5, -1) == -2.5
