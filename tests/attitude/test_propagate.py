import numpy as np
import pytest
from lane_code import faults
from scipy.spatial.transform import Rotation
from support import Coning, angle_between, same_bits

import polhode as ph
from polhode.algebra.local_polynomial import sample_table
from polhode.algebra.vector import ZERO
from polhode.attitude import propagate, sampled
from polhode.jit import policy, stepping

START = ph.SO3.identity()


def rates(times):
    return Coning.rate(np.asarray(times)[:, None])


def increments(times):
    a, b, c = Coning.rate_terms()
    phase = Coning.beta * times[:, None]
    return np.diff(
        a * times[:, None] + (b * np.sin(phase) - c * np.cos(phase)) / Coning.beta, axis=0
    )


def error(attitudes, times):
    return angle_between(attitudes[-1].as_wxyz(), Coning.attitude(times[-1]))


def test_a_hundred_seconds_of_coning_at_100_hz():
    times = np.arange(10_001) / 100
    assert error(propagate(START, times, rates(times)), times) < 1e-9
    assert error(propagate(START, times, increments(times), kind="increments"), times) < 1e-9
    assert 1e-3 < error(propagate(START, times, rates(times), kind="held"), times) < 0.1


@pytest.mark.parametrize(("kind", "make"), [("samples", rates), ("increments", increments)])
def test_the_order_is_six_at_uneven_times(kind, make):
    def at(count):
        even = np.linspace(0, 4, count + 1)
        times = even + 0.3 * (4 / count) * np.sin(np.arange(count + 1) * np.pi / 2)
        return error(propagate(START, times, make(times), kind=kind), times)

    assert np.log2(at(400) / at(800)) > 5.7


def test_random_times_are_as_good_as_their_longest_steps(rng):
    times = np.r_[0, np.sort(rng.uniform(0, 10, 2000))]
    assert error(propagate(START, times, rates(times)), times) < 1e-8


def test_crowded_stamps_do_not_magnify_noise(rng):
    times = np.sort(np.r_[np.arange(300) / 100, np.arange(0, 300, 7) / 100 + 1e-7])
    noisy = rates(times) + 1e-3 * rng.normal(size=(len(times), 3))
    assert error(propagate(START, times, noisy), times) < 1e-3


def test_a_gap_is_bridged_by_a_line_and_disturbs_nothing_beside_it(rng):
    times = np.r_[np.arange(100), 300 + np.arange(100)] / 100
    about_z = np.outer(np.where(times < 2, 0.2, -0.4) + 1e-3 * rng.normal(size=200), [0, 0, 1])
    with pytest.warns(ph.InputWarning, match="1 gap, the first of 2.01 s after index 99"):
        whole = propagate(START, times, about_z)
    assert same_bits(whole[:100].as_wxyz(), propagate(START, times[:100], about_z[:100]).as_wxyz())
    steps = (whole[:-1].inverse() @ whole[1:]).log_map()[:, 2]
    assert steps[99] == pytest.approx(2.01 * about_z[99:101, 2].mean(), rel=1e-12)
    assert np.abs(steps[100:] + 0.004).max() < 1e-4


def test_held_rates_are_a_product_of_exponentials(rng):
    times, given, start = (
        np.cumsum(rng.uniform(0.1, 1, 9)),
        rng.normal(size=(9, 3)),
        Rotation.random(rng=rng),
    )
    truth = [start]
    for rate, step in zip(given, np.diff(times), strict=False):
        truth.append(truth[-1] * Rotation.from_rotvec(rate * step))
    ours = propagate(ph.SO3.from_scipy(start), times, given, kind="held")
    assert np.allclose(ours.as_matrix(), Rotation.concatenate(truth).as_matrix(), 0, 1e-14)


def test_a_function_is_followed_to_its_tolerance():
    times = [0, 0.001, 7, 30]
    found = [propagate(START, times, Coning.rate, tolerance=each) for each in (1e-6, 1e-12)]
    assert 100 * error(found[1], times) < error(found[0], times) < 1e-4
    for attitude, t in zip(found[1].as_wxyz(), times, strict=True):
        assert angle_between(attitude, Coning.attitude(t)) < 1e-10


def test_a_jump_in_a_function_is_found_wherever_it_is():
    for jump in (0.001, 0.5, 0.7):
        end = propagate(START, [0, 1], lambda t, jump=jump: [1, 0, 0] if t < jump else [0, 1, 0])[
            -1
        ]
        truth = Rotation.from_euler("XY", [jump, 1 - jump])
        assert np.allclose(end.as_matrix(), truth.as_matrix(), 0, 1e-10)


@pytest.mark.parametrize("count", [1, 2, 3, 60])
def test_batches_short_logs_and_a_span_of_a_millisecond(count, rng):
    times, starts = np.linspace(0, 0.001, count), ph.SO3.exp_map(rng.normal(size=(4, 1, 3)))
    given = rng.normal(size=(3, 1, 3)) * np.ones((count, 1))
    truth = starts[..., None] @ ph.SO3.exp_map(given * times[:, None])
    assert np.abs(propagate(starts, times, given).as_wxyz() - truth.as_wxyz()).max() < 1e-14
    assert propagate(starts, times, Coning.rate).shape == (4, 1, count)


def test_the_steps_are_taken_in_lanes_to_the_bits_of_plain_python(monkeypatch, rng):
    times = np.cumsum(rng.uniform(0.2, 1, 150) ** 2) / 30
    lanes = propagate(START, times, rates(times)).as_wxyz()
    monkeypatch.setattr(policy, "PLAIN_CALLS", 10**9)
    assert same_bits(lanes, propagate(START, times, rates(times)).as_wxyz())
    table = sample_table(ZERO, times, rates(times)[None], np.empty(0, int))
    loop = stepping.Stepper(
        lambda given, *_: sampled._from_rates(*given),
        (table, np.arange(8.0)),
        ph.Quat(*np.zeros(4)),
        8,
    )
    assert faults(loop.text) == set()


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([0, 1, 1], np.zeros((3, 3))), {}, r"times\[2\] = 1 is not after.*Sort"),
        (([0, np.nan], np.zeros((2, 3))), {}, "times.*1"),
        (([0, 1], [[0, 0, 0], [0, np.nan, 0]]), {}, "rates.*1"),
        (([0, 1], np.zeros((3, 3))), {}, r"give \(2, 3\)"),
        (([0, 1], np.zeros((2, 3))), {"kind": "increments"}, "drop the first"),
        (([0, 1], np.zeros((2, 3))), {"kind": "hold"}, "Did you mean 'held'"),
        (([0, 1], np.full((2, 3), 1e200)), {}, "overflows"),
        (([0, 1], Coning.rate), {"tolerance": 1e-18}, "below rounding"),
        (([0, 1], lambda t: [np.nan if t > 0.6 else 0, 0, 0]), {}, "at t = 1 .*not finite"),
        (([0, 1], lambda t: t), {}, "three numbers"),
        (
            ([0, 1], lambda t: [1 / (abs(t - 0.3) + 1e-300), 0, 0]),
            {},
            r"collapsed near t = 0\.(3|29)",
        ),
    ],
)
def test_bad_input_is_named(arguments, options, cause):
    with pytest.raises(ph.InputError, match=cause):
        propagate(START, *arguments, **options)
