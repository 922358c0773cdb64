"""Truths: SciPy's B-splines and least squares, matrix exponentials, and motions in closed form."""

import pickle

import numpy as np
import pytest
from scipy.interpolate import BSpline, make_lsq_spline
from scipy.linalg import expm, logm

import polhode as ph


def wandering(group, count, rng):
    return group.exp_map(rng.normal(0, 0.4, (count, group.dof))).cumulative_product()


def knots_of(spline):
    count = len(spline.control_points)
    return spline.start + spline.spacing * np.arange(-spline.degree, count + 1)


def coning(t):
    """A pose that circles, climbs and wobbles."""
    turn = ph.SO3.from_euler("ZYX", np.c_[1.5 * t, 0.4 * np.sin(2 * t), 0.6 * np.cos(t)])
    return ph.SE3(rotation=turn, translation=np.c_[3 * np.cos(t), 2 * np.sin(t), 0.1 * t**2])


@pytest.mark.parametrize("degree", range(1, 8))
def test_on_vectors_it_is_scipys_b_spline(degree, rng):
    points = rng.normal(size=(12, 2))
    ours = ph.Spline(ph.Rn(points), spacing=0.3, start=-1.0, degree=degree)
    theirs, t = BSpline(knots_of(ours), points, degree), rng.uniform(-1, ours.stop, (3, 4))
    assert np.allclose(ours(t).vector, theirs(t), rtol=0, atol=1e-13)
    assert np.allclose(ours.velocity(t), theirs(t, 1), rtol=0, atol=1e-12)
    assert np.allclose(ours.acceleration(t), theirs(t, 2), rtol=0, atol=1e-11)
    assert np.allclose(ours(ours.stop).vector, theirs(ours.stop), rtol=0, atol=1e-13)


@pytest.mark.parametrize(("group", "degree"), [(ph.SO3, 3), (ph.SE3, 3), (ph.SE3, 5), (ph.Sim3, 2)])
def test_it_is_the_product_of_matrix_exponentials_and_has_its_derivatives(group, degree, rng):
    ours = ph.Spline(wandering(group, 8, rng), spacing=0.5, degree=degree)
    matrices, t = ours.control_points.as_matrix(), 0.8
    cumulative = BSpline(knots_of(ours), np.tril(np.ones((8, 8))), degree)
    x, rate, curvature = matrices[0], 0 * matrices[0], 0 * matrices[0]
    for j in range(1, 8):  # By the product rule.
        d = logm(np.linalg.solve(matrices[j - 1], matrices[j])).real
        share, first, second = (cumulative(t, order)[j] * d for order in range(3))
        curvature = (curvature + 2 * rate @ first + x @ (second + first @ first)) @ expm(share)
        x, rate = x @ expm(share), (rate + x @ first) @ expm(share)
    velocity = np.linalg.solve(x, rate)
    acceleration = np.linalg.solve(x, curvature) - velocity @ velocity
    assert np.allclose(ours(t).as_matrix(), x, rtol=0, atol=1e-13)
    assert np.allclose(group.wedge(ours.velocity(t)), velocity, rtol=0, atol=1e-12)
    assert np.allclose(group.wedge(ours.acceleration(t)), acceleration, rtol=0, atol=1e-11)


def test_the_jacobian_in_the_control_points_is_that_of_central_differences(rng):
    points, step, t = wandering(ph.SE3, 6, rng), 1e-6, 1.3
    first, jacobians = ph.Spline(points, spacing=1).control_point_jacobian(t)
    assert (first, jacobians.shape) == (1, (4, 6, 6))
    for j, axis in np.ndindex(4, 6):
        nudge = np.zeros((6, 6))
        nudge[first + j, axis] = step
        ahead, behind = (ph.Spline(points.plus(s * nudge), spacing=1)(t) for s in (1, -1))
        assert np.allclose(jacobians[j, :, axis], ahead.minus(behind) / (2 * step), atol=1e-8)


def test_on_vectors_the_fit_is_scipys_weighted_least_squares(rng):
    t, sigma = np.sort(rng.uniform(2, 5, 300)), rng.uniform(0.1, 1, (300, 1))
    samples = np.c_[np.sin(3 * t), t] + sigma * rng.normal(size=(300, 2))
    ours = ph.Spline.fit(t, ph.Rn(samples), spacing=0.4, sigma=sigma)
    theirs = make_lsq_spline(t, samples, knots_of(ours) * (1 + 1e-15) - 4e-15, w=1 / sigma[:, 0])
    assert 0.35 < ours.spacing <= 0.4
    assert np.allclose(ours.control_points.vector, theirs.c, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("group", "degree"), [(ph.SO3, 3), (ph.SE3, 5)])
def test_the_fit_finds_the_spline_that_was_sampled(group, degree, rng):
    truth = ph.Spline(wandering(group, 12, rng), spacing=0.25, start=1e3, degree=degree)
    t = np.linspace(truth.start, truth.stop, 90)
    found = ph.Spline.fit(t, truth(t), spacing=0.25, degree=degree)
    assert np.abs(found.control_points.minus(truth.control_points)).max() < 1e-8


def test_no_nudge_of_a_control_point_fits_noisy_poses_better(rng):
    t, sigma = np.linspace(0, 2, 60), np.array([0.3, 0.3, 0.3, 0.1, 0.1, 0.1])
    samples = coning(t).plus(sigma * rng.normal(size=(60, 6)))
    found = ph.Spline.fit(t, samples, spacing=0.5, sigma=sigma)

    def cost(nudge):
        spline = ph.Spline(found.control_points.plus(nudge), spacing=0.5)
        return np.sum((spline(t).minus(samples) / sigma) ** 2)

    for nudge in 1e-4 * rng.normal(size=(4, 7, 6)):
        assert min(cost(nudge), cost(-nudge)) > cost(0 * nudge)


@pytest.mark.parametrize("noise", [1e-4, 1e-2])
def test_the_chosen_spacing_takes_out_most_of_the_noise(noise, rng):
    t = np.arange(1000) / 100
    found = ph.Spline.fit(t, coning(t).plus(rng.normal(0, noise, (1000, 6))))
    assert np.sqrt(np.mean(found(t).minus(coning(t)) ** 2)) < 0.45 * noise


def test_noisy_positions_do_not_spoil_precise_attitudes(rng):
    t, twist = np.arange(200) / 50, [20, 0, 0, 0, 0, 0.5]
    truth = ph.SE3.exp_map(np.outer(t, twist))
    noise = rng.normal(0, [1, 1, 1, 1e-3, 1e-3, 1e-3], (200, 6))
    found = ph.Spline.fit(t, truth.plus(noise), spacing=1)
    assert found(t).rotation.angle_to(truth.rotation).max() < 2e-3


def test_samples_that_come_in_bursts_are_smoothed_too(rng):
    t = (np.arange(200)[:, None] / 20 + np.arange(3) * 1e-4).ravel()
    found = ph.Spline.fit(t, ph.Rn(np.sin(t)[:, None] + rng.normal(0, 0.01, (600, 1))))
    assert np.allclose(found.velocity(t)[:, 0], np.cos(t), rtol=0, atol=0.1)


@pytest.mark.parametrize("degree", [2, 3, 5])
def test_a_gap_and_missing_samples_in_a_steady_screw_are_bridged_exactly(degree):
    t, twist = np.r_[0:1:0.02, 2:3:0.02], np.array([1, 0, 0.2, 0, 0.3, 1.1])
    samples = ph.SE3.exp_map(np.outer(t, twist))
    samples._numbers[[0, 20, 21]] = np.nan
    found = ph.Spline.fit(t, samples, spacing=0.1, degree=degree)
    assert found.start == 0.02
    assert np.allclose(found.velocity(np.linspace(0.02, 2.9, 50)), twist, rtol=0, atol=1e-7)


def test_a_gap_in_a_parabola_is_bridged_exactly_and_so_are_knots_closer_than_the_samples():
    t = np.r_[0:1:0.1, 3:4:0.1]
    found = ph.Spline.fit(t, ph.Rn(t[:, None] ** 2), spacing=0.07)
    assert np.allclose(found.acceleration([0.0, 0.55, 2.0, 3.9]), 2, rtol=0, atol=1e-5)


def test_a_gap_of_thousands_of_knots_does_not_spoil_the_fit_on_either_side():
    t, twist = np.r_[0:1:0.02, 300:301:0.02], np.array([1, 0, 0.2, 0, 0, 0.005])
    found = ph.Spline.fit(t, ph.SE3.exp_map(np.outer(t, twist)), spacing=0.1)
    assert np.allclose(found.velocity([0.5, 150.0, 300.5]), twist, rtol=0, atol=1e-7)


def test_a_stretch_of_outliers_with_a_large_sigma_is_bridged():
    t = np.arange(200) / 100
    is_wild = ((t > 0.7) & (t < 1.2))[:, None]
    samples = ph.Rn(t[:, None] ** 2 + is_wild)
    found = ph.Spline.fit(t, samples, spacing=0.05, sigma=np.where(is_wild, 1e9, 1.0))
    assert np.allclose(found(t).vector[:, 0], t**2, rtol=0, atol=1e-8)


def test_samples_that_stand_still_and_the_fewest_samples_are_fitted():
    pose = ph.SE3.random(rng=0)
    for count in (4, 5, 50):
        found = ph.Spline.fit(np.arange(count), ph.SE3.stack([pose] * count))
        assert np.abs(found(1.5).minus(pose)).max() < 1e-12


def test_a_spin_of_two_radians_a_sample_is_fitted():
    found = ph.Spline.fit(range(40), ph.SO3.exp_map(np.outer(range(40), [0, 0, 2])))
    assert np.allclose(found.velocity(7.3), [0, 0, 2])


def test_float32_stays_float32_and_a_spline_can_be_pickled():
    spline = ph.Spline(ph.SO3.exp_map(np.float32(np.eye(4, 3))), spacing=1)
    assert spline(0.5).dtype == spline.velocity([0.5]).dtype == np.float32
    assert spline([]).shape == (0,)
    assert pickle.loads(pickle.dumps(spline))(0.5) == spline(0.5)


def test_times_since_1970_are_fitted_and_shown():
    t = np.arange(50) / 8
    found = ph.Spline.fit(1.7e9 + t, ph.Rn(6.4e6 + t[:, None] ** 2), spacing=1)
    assert np.allclose(found.acceleration(1.7e9 + t), 2, rtol=0, atol=1e-6)
    assert "1700000000 to 1700000006.125 s" in repr(found)


TIME = np.arange(20.0)
TURNS = ph.SO3.exp_map(np.outer(TIME, [0, 0, 1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ph.Spline(TURNS, spacing=1)([0, 17.01]), "index 1 is 17.01, .* from 0 to 17"),
        (lambda: ph.Spline(TURNS, spacing=1).velocity(np.nan), "time is nan"),
        (lambda: ph.Spline(TURNS, spacing=0), "spacing is 0. Give a positive"),
        (lambda: ph.Spline(TURNS[:3], spacing=1), "needs 4 control points, and has 3"),
        (lambda: ph.Spline(TURNS, spacing=1, degree=2.5), "degree is 2.5"),
        (lambda: ph.Spline.fit(TIME, np.eye(20)), "elements of a group, not ndarray"),
        (lambda: ph.Spline.fit(TIME, TURNS.reshape(4, 5)), "batch of one axis"),
        (lambda: ph.Spline.fit(TIME[1:], TURNS), "one for each of 20 samples"),
        (lambda: ph.Spline.fit(TIME // 2, TURNS), "index 1 is no later"),
        (lambda: ph.Spline.fit(TIME, TURNS, spacing=4), "half a turn, or more, in the spacing"),
        (lambda: ph.Spline.fit(TIME, TURNS, spacing=1e-320), "GB of memory"),
        (lambda: ph.Spline.fit(TIME, TURNS, sigma=[1, 0, 1]), "sigma at index 1 must be positive"),
        (lambda: ph.Spline.fit(TIME, TURNS, sigma=TIME), r"for each sample, \(20, 1\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ph.InputError, match=message):
        call()
