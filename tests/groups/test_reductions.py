"""Means and cumulative products of batches that are long enough to be cut into runs."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import same_bits

import polhode as ph
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import Pull
from polhode.algebra.vector import ZERO
from polhode.jit import policy, threads

EPS = np.finfo(float).eps
PAIR = ph.DirectProduct[ph.SO3, ph.Rn[2]]
GROUPS = [ph.SO2, ph.SE2, ph.SO3, ph.SE3, ph.SE23, ph.Sim3, ph.Rn[2], PAIR]


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
def test_a_long_cumulative_product_is_that_of_matrices_whatever_follows(group, rng):
    x = group.random((4000, 2), rng)
    found = x.cumulative_product(axis=0)
    wanted = np.array([*itertools.accumulate(x.as_matrix(), np.matmul)])
    assert np.abs(found.as_matrix() - wanted).max() < len(x) * EPS * np.abs(wanted).max()
    for count in (1, 2, 60, 61, 121, 3601, 3661):  # Around the ends of runs, and of runs of runs.
        assert x[:count, 1].cumulative_product() == found[:count, 1]
    assert found[0] == x[0]


def test_a_million_products_do_not_drift(rng):
    wxyz = ph.SO3.random(10**6, rng).cumulative_product().as_wxyz()
    assert np.abs(np.linalg.norm(wxyz, axis=-1) - 1).max() <= 2 * EPS
    for steps in (ph.SE2(translation=np.full((10**6, 2), 0.1)), ph.Rn(np.full((10**6, 2), 0.1))):
        reached = steps.cumulative_product().transform([0, 0])[:, 0]
        # `numpy.cumsum` is out by 60,000 EPS.
        assert np.abs(reached / (0.1 * np.arange(1, 10**6 + 1)) - 1).max() < 16 * EPS


@pytest.mark.parametrize("count", [3, 251, 20_000])
@pytest.mark.parametrize("spread", [1e-9, 0.1, 1.0, 5.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_scipy_finds_no_pull_at_the_mean_of_lopsided_rotations(count, spread, weighted, rng):
    x = ph.SO3.random((2, 1), rng).plus(rng.exponential(spread, (2, count, 3)))
    weights = rng.uniform(size=(2, count)) if weighted else None
    middle = x.mean(weights, axis=1)
    for index in range(2):
        logs = (middle[index].as_scipy().inv() * x[index].as_scipy()).as_rotvec()
        shares = weights[index] if weighted else np.ones(count)
        assert max(abs(math.fsum(each * shares)) for each in logs.T) < 8 * EPS * shares.sum()


def test_a_step_towards_the_mean_is_newtons(rng):
    centre, others = Rotation.random(rng=rng), Rotation.random(4, rng=rng)
    weights, pull = [0.1, 0.2, 0.3, 0.4], Pull(ZERO, ZERO, ZERO)
    middle, *quaternions = Rotation.concatenate([centre, others]).as_quat(scalar_first=True)
    for q, weight in zip(quaternions, weights, strict=True):
        pull = pull.including(Quat(*middle), Quat(*q), weight)

    def cost(step):
        return weights @ ((centre * Rotation.from_rotvec(step)).inv() * others).magnitude() ** 2

    def slope(function, at):
        return np.array([function(at + d) - function(at - d) for d in 1e-4 * np.eye(3)]) / 2e-4

    hessian = slope(lambda at: slope(cost, at), 0.0)
    wanted = -np.linalg.solve(hessian, slope(cost, 0.0))
    np.testing.assert_allclose([*pull.newton_step()], wanted, atol=1e-6)


def test_no_bit_depends_on_the_compiler_or_the_cores(rng, monkeypatch):
    x = ph.SO3.exp_map(rng.normal(size=(40_000, 3)) * 0.2)
    results = []
    for threshold, cores in ((math.inf, 1), (0, 1), (0, 3)):
        monkeypatch.setattr(policy, "PLAIN_ELEMENTS", threshold)
        monkeypatch.setattr(threads, "available", lambda cores=cores: cores)
        results.append(np.vstack([x.cumulative_product().as_wxyz(), x.mean().as_wxyz()]))
    assert same_bits(results[0], results[1])
    assert same_bits(results[0], results[2])
