import math

import numpy as np
import pytest
from lane_code import faults
from support import same_bits

from polhode.groups.forms import SCALAR, VEC3
from polhode.jit import fold, policy, threads
from polhode.jit.fold import Fold, Runs

WAYS = {"plain": math.inf, "compiled": 0}


def decay(state, gain, step, scale):
    return state * gain + step * scale


@pytest.mark.parametrize("threshold", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("small", [0, 1000], ids=["masked", "both copies"])
@pytest.mark.parametrize("count", [1, 7, 8, 41])
def test_uneven_runs_are_a_python_loop(threshold, small, count, rng, monkeypatch):
    monkeypatch.setattr(policy, "PLAIN_ELEMENTS", threshold)
    monkeypatch.setattr(fold, "_SMALL", small)
    monkeypatch.setattr(fold, "_SLICE", 1)
    lengths = rng.integers(17, 25, count)
    end = (lengths + 1).cumsum()  # A row lies before each run, and must stay as it is.
    starts, gains = rng.normal(size=(count, 3)), rng.normal(size=(count, 1))
    steps = np.asfortranarray(rng.normal(size=(end[-1], 3)))
    wanted, found = np.full((2, end[-1] + 1, 3), 7.0)
    for state, gain, first, stop in zip(starts, gains, end - lengths, end, strict=True):
        for row in range(first, stop):
            wanted[row] = state = decay(state, gain, steps[row], 0.3)
    loop = Fold(decay, VEC3, [SCALAR], [VEC3, SCALAR])
    runs = Runs(end - lengths, end, int(lengths.sum()))
    last = loop(runs, starts, gains, steps, np.array([[0.3]]), record=found)
    assert same_bits(found, wanted)
    assert same_bits(last, wanted[end - 1])
    assert [faults(loop.text(strides)) for strides in loop._loops] == [set()] * (threshold == 0)


@pytest.mark.parametrize("threshold", WAYS.values(), ids=WAYS)
def test_an_empty_run_keeps_its_state(threshold, monkeypatch):
    monkeypatch.setattr(policy, "PLAIN_ELEMENTS", threshold)
    sums, rows = Fold(lambda a, b: a + b, SCALAR, [], [SCALAR]), np.arange(41.0)[:, None]
    runs = Runs.along(1, 41, 20)
    assert sums(runs.after_first(), rows[runs.first], rows).tolist() == [[190], [590], [40]]


@pytest.mark.parametrize("cores", [1, 2, 5])
def test_every_run_is_done_on_any_number_of_cores(cores, monkeypatch):
    monkeypatch.setattr(threads, "available", lambda: cores)
    sums, rows = Fold(lambda a, b: a + b, SCALAR, [], [SCALAR]), np.arange(3e6)[:, None]
    found = sums(Runs.along(3, 10**6, 1000), np.zeros((1, 1)), rows)
    assert np.array_equal(found, rows.reshape(-1, 1000, 1).sum(axis=1))
