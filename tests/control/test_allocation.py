import numpy as np
import pytest
from scipy.optimize import lsq_linear

from polhode.control.allocation import Allocation


@pytest.mark.parametrize("count", [5, 6, 8, 12])
def test_the_allocation_is_the_bounded_least_squares_solution(count, rng):
    slack = np.array([1e-5, 1e-8, 1e-8, 1e-2])
    for trial in range(50):
        around = 2 * np.pi * (np.arange(count) + trial % 2 * rng.uniform(-0.3, 0.3, count)) / count
        effects = np.array([around**0, np.cos(around), np.sin(around), (-1) ** np.arange(count)])
        demand = np.r_[rng.uniform(0, count), rng.normal(size=3) * 10 ** rng.uniform(-2, 0.5)]
        low, high = np.full(count, rng.choice([0, 0.05])), np.ones(count)
        low[0] = high[0] = 0.0
        numbers = (tuple(each.tolist()) for each in (slack, demand, low, high))
        ours = Allocation(tuple(map(tuple, effects.T.tolist())), *numbers).solution()
        stacked = np.r_[effects[:, 1:] / np.sqrt(slack)[:, None], np.eye(count - 1)]
        aim = np.r_[demand / np.sqrt(slack), np.zeros(count - 1)]
        theirs = lsq_linear(stacked, aim, (low[1:], high[1:]), "bvls", tol=1e-15).x
        assert ours[0] == 0
        assert np.abs(effects @ ours - effects[:, 1:] @ theirs).max() < 1e-4
