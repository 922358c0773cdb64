"""Programs in float32, against NumPy's float32, exact fractions and mpmath."""

import math
from fractions import Fraction

import cupy_stand_in
import mpmath as mp
import numpy as np
import pytest
from support import same_bits

import polhode as ph
from polhode.algebra import exponential
from polhode.algebra.noise import Noise
from polhode.algebra.stumpff import Stumpff
from polhode.jit import Exact, Lookup, exact, leaves, repeat, select, sqrt, value
from polhode.jit.stepping import Recording, Stepper, stay

EPS = 2.0**-23


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda":
        cupy_stand_in.install(monkeypatch)
    return request.param


def mapped(kernel, *columns, device="cpu"):
    """The kernel's arguments are a state, and so are rough."""
    width = len(leaves(kernel(*(float(each[0]) for each in columns))))
    rows = np.empty((len(columns[0]), 1, width))
    seen = Recording(lambda _, x, __: kernel(*x), np.zeros(1, np.int64), np.zeros(1), [rows])
    how = {"recordings": [seen], "precision": "float32", "device": device}
    Stepper(stay, (), columns, len(rows), **how).advance(0, 1)
    return rows[:, 0].T


def scanned(step, parameters, start, steps, device="cpu", calls=1):
    stepper = Stepper(step, parameters, start, 3, precision="float32", device=device)
    for _ in range(calls):
        stepper.advance(steps // calls, 1)
    return stepper.states[0]


def test_each_operation_rounds_as_numpys(device, rng):
    def kernel(a, b):
        return a + b, a - 0.1, a * b, a / b, sqrt(abs(a)), -a, select(a < b, b, 0.3) * a

    given = rng.normal(size=(2, 99)) * 10.0 ** rng.uniform(-9, 9, (2, 99))
    a, b = given.astype(np.float32)
    wanted = a + b, a - np.float32(0.1), a * b, a / b, np.sqrt(abs(a)), -a
    wanted += (np.where(a < b, b, np.float32(0.3)) * a,)
    assert same_bits(mapped(kernel, *given, device=device), np.array(wanted, float))


def test_a_product_and_a_sum_round_once(device, rng):
    def kernel(a, b, c):
        return a * b + c, c - b * c, a * c - b

    given = rng.normal(size=(3, 99)).astype(np.float32).astype(float)
    wanted = [[*map(float, kernel(*map(Fraction, each)))] for each in given.T]
    assert same_bits(mapped(kernel, *given, device=device), np.float32(wanted).T.astype(float))


_C2 = Stumpff("c2")
FUNCTIONS = {
    "sin": (ph.math.sin, mp.sin, lambda u: 1e5 * (u - 0.5) ** 9 * 512),
    "cos": (ph.math.cos, mp.cos, lambda u: 1e5 * (u - 0.5) ** 9 * 512),
    "exp": (ph.math.exp, mp.exp, lambda u: 170 * (u - 0.5)),
    "expm1": (exponential.expm1, mp.expm1, lambda u: 100 * (u - 0.5) ** 5),
    "log": (ph.math.log, mp.log, lambda u: 10.0 ** (37 * (2 * u - 1) ** 5)),
    "tanh": (ph.math.tanh, mp.tanh, lambda u: 100 * (u - 0.5) ** 3),
    "asin": (ph.math.asin, mp.asin, lambda u: 2 * u - 1),
    "atan2": (lambda y: ph.math.atan2(y, -1.5), lambda y: mp.atan2(y, -1.5), lambda u: 20 * u - 9),
    "c2": (lambda x: _C2(x)[0], lambda x: (1 - mp.cos(mp.sqrt(x))) / x, lambda u: 10 * u),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_right_to_a_few_roundings(name, device, rng):
    ours, truth, spread = FUNCTIONS[name]
    points = spread(rng.random(2000)).astype(np.float32).astype(float)
    with mp.workdps(40):
        wanted = np.array([float(truth(mp.mpf(x))) for x in points])
    (found,) = mapped(ours, points, device=device)
    assert same_bits(found, found.astype(np.float32).astype(float))
    assert (np.abs(found - wanted) <= 3 * EPS * np.abs(wanted)).all()


def test_functions_keep_their_ends():
    x = np.array([-np.inf, -200.0, -1.0, 0.0, 200.0, 1e7, np.inf, np.nan])
    exp, log, sin = mapped(lambda x: (ph.math.exp(x), ph.math.log(x), ph.math.sin(x)), x)
    np.testing.assert_allclose(exp, [0, 0, 1 / math.e, 1, np.inf, np.inf, np.inf, np.nan], EPS)
    np.testing.assert_allclose(log, [*[np.nan] * 3, -np.inf, *np.log(x[4:])], EPS)
    assert np.isnan(sin).tolist() == [True, False, False, False, False, True, True, True]


def test_a_polynomial_has_the_degree_that_float32_needs():
    def size(precision):
        step = Stepper(lambda _, x, __: ph.math.log(x), (), 1.0, 1, precision=precision).text
        return step.count("fmul") + step.count("@llvm.fma")

    assert size("float32") <= size("float64") - 6


def test_small_increments_are_not_lost_on_a_large_sum(device):
    def step(rate, state, _):
        far, slow, clipped = state
        return far + slow * rate, slow, ph.math.clip(clipped - slow * rate, -1e9, 1e9)

    start = 1e6, 1.0, 1e6
    far, _, clipped = whole = scanned(step, 2.0**-20, start, 2**16, device)
    assert (far, clipped) == (1e6 + 2.0**-4, 1e6 - 2.0**-4)
    assert same_bits(scanned(step, 2.0**-20, start, 2**16, device, calls=4), whole)


@pytest.mark.parametrize(
    "update",
    [
        lambda x, a: (x + a * 100.1) / (1 + a),
        lambda x, a: x * (1 - 1e-3 * a),
        lambda x, a: -abs(x + 0.1 * a) * -1,
    ],
)
def test_a_state_keeps_its_digits_through_any_arithmetic(update):
    wanted = 100.0
    for _ in range(1000):
        wanted = update(wanted, 1e-5)
    (found,) = scanned(lambda a, x, _: update(x, a), 1e-5, 100.0, 1000)
    assert found - 100 == pytest.approx(wanted - 100, rel=1e-6)


def test_a_product_that_is_compared_is_not_fused(rng):
    def kernel(a, b):
        return select(a * b <= 1.0, sqrt(1.0 - a * b), 0.0)

    a = rng.uniform(1, 2, 99)
    assert np.isfinite(mapped(kernel, a, 1 / a)).all()


@value
class Clock:
    ticks: int
    marked: Exact
    plain: float
    noise: float


def test_counters_times_and_the_words_of_noise_stay_exact(device):
    def step(noise, now, _):
        t, is_due = now.ticks * 1e-3, now.ticks % 7 == 0
        drawn = noise.vectors(1, now.ticks, 1)[0].x
        return Clock(now.ticks + 1, *select(is_due, (t, t), (now.marked, now.plain)), drawn)

    noise, first = Noise((5.0, 6.0), 3.0), 7 * 10**10
    ticks, marked, plain, drawn = scanned(step, noise, Clock(first - 3, 0, 0, 0), 6, device)
    assert (ticks, marked, plain) == (first + 3, first * 1e-3, np.float32(first * 1e-3))
    assert drawn == pytest.approx(noise.vectors(1, first + 2, 1)[0].x, abs=1e-6)


def test_loops_lookups_and_what_is_marked_exact(device):
    def kernel(x):
        halved = repeat(lambda s: s[0] > 1.0, lambda s: (0.5 * s[0], s[1] + 0.1), (x, 0.0))
        return *halved, Lookup([0.1, x, 0.3])[x], (exact(x) + 1e9) - 1e9, (x + 1e9) - 1e9

    found = mapped(kernel, np.array([1.1, 5.0]), device=device).T
    near = float(np.float32(1.1))
    assert found[0].tolist() == [0.5 * near, 0.1, 1.1, (1.1 + 1e9) - 1e9, 0.0]
    assert found[1].tolist() == [0.625, 0.1 + 0.1 + 0.1, 0.3, 5.0, 0.0]


@pytest.mark.parametrize("number", [1e39, -1e-39])
def test_a_constant_that_does_not_fit_is_refused_only_where_it_is_rounded(number):
    with pytest.raises(ph.InputError, match=r"uses the number -?1e.39, and \"float32\" holds only"):
        mapped(lambda x: x * number, np.ones(2))
    assert mapped(lambda x: exact(x) * number, np.ones(2)).tolist() == [[number, number]]


def test_the_processor_has_its_subnormals_back_afterwards():
    scanned(lambda _, x, __: x * x, (), 0.5, 10)
    assert (np.array([5e-324]) * 2.0).tobytes() == np.array([2], np.int64).tobytes()
