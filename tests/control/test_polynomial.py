"""Polynomial waypoints, against a quadratic programme in powers of the time that OSQP solves."""

import math

import numpy as np
import osqp
import pytest
from scipy import sparse
from scipy.optimize import minimize
from support import flight, wanted

import polhode as ph

POINTS = np.array([[0, 0, 2], [2, 1, 2.5], [-1, 3, 2], [0, 0, 3]])
TIMES = [2.0, 2.5, 2.0]


def reference(rate=200, runs=None, **segment):
    mission = [{"type": "polynomial", "points": POINTS[1:].tolist()} | segment]
    given = flight(mission=mission, control={"type": "geometric"}, duration=None, step=1 / rate)
    run = ph.simulate(given | {"sample_rate": rate}, runs)
    return run.time, wanted(run), run


def peaks(time, position, axis=-1):
    """Of the speed and the acceleration, by differences, which cannot exceed them."""
    even = position[..., :-1, :]
    rates = (np.diff(even, n, axis=-2) / time[1] ** n for n in (1, 2))
    return [(np.linalg.norm(x, axis=-1) if axis else np.abs(x)).max() for x in rates]


class Programme:
    def __init__(self, degree, order, continuity):
        self.size, powers = degree + 1, range(degree + 1)
        gram = np.array(
            [
                [math.perm(m, order) * math.perm(n, order) / max(m + n - 2 * order + 1, 1)]
                for m in powers
                for n in powers
            ]
        ).reshape(self.size, -1)
        self.cost = np.kron(np.diag(np.array(TIMES) ** (1.0 - 2 * order)), gram)
        rows = [self.row(leg, end, 0) for leg in range(3) for end in (0, 1)]
        for n in range(1, continuity + 1):
            rows += [self.row(0, 0, n), self.row(2, 1, n)]
            rows += [self.row(leg, 1, n) - self.row(leg + 1, 0, n) for leg in (0, 1)]
        self.held = np.array(rows)
        self.values = np.vstack([POINTS[[0, 1, 1, 2, 2, 3]], np.zeros((4 * continuity, 3))])

    def row(self, leg, share, order):
        own = [math.perm(n, order) * share ** max(n - order, 0) for n in range(self.size)]
        return np.kron(np.eye(3)[leg], own) / TIMES[leg] ** order

    def rows(self, order, count):
        return np.array([self.row(n, u, order) for n in range(3) for u in np.linspace(0, 1, count)])

    def at(self, time):
        starts = np.r_[0, np.cumsum(TIMES)]
        legs = np.minimum(starts.searchsorted(time, "right") - 1, 2)
        return np.array(
            [self.row(n, (t - starts[n]) / TIMES[n], 0) for n, t in zip(legs, time, strict=True)]
        )

    def assert_is_solved(self, time, ours, optimum, unlimited):
        """Where a limit is touched is known only to its samples, but the cost hardly feels that."""
        fitted = np.linalg.lstsq(self.at(time), ours)[0]
        np.testing.assert_allclose(ours, self.at(time) @ optimum, atol=5e-3)
        costs = [np.vdot(x - unlimited, self.cost @ (x - unlimited)) for x in (fitted, optimum)]
        assert costs[0] == pytest.approx(costs[1], rel=0.01)

    def whitened(self):
        """The optimum with no limits, and free directions whose cost is their square."""
        free = np.linalg.svd(self.held)[2][len(self.held) :].T
        free = free @ np.linalg.inv(np.linalg.cholesky(free.T @ self.cost @ free)).T
        some = np.linalg.lstsq(self.held, self.values)[0]
        return some - free @ (free.T @ self.cost @ some), free


@pytest.mark.parametrize(
    ("degree", "order", "continuity"), [(9, "snap", 3), (8, "jerk", 4), (5, "acceleration", 2)]
)
def test_limits_on_each_axis_give_the_optimum_of_osqp(degree, order, continuity):
    problem = Programme(degree, ["acceleration", "jerk", "snap"].index(order) + 2, continuity)
    best, free = problem.whitened()
    fast, sharp = (problem.rows(n, 200) for n in (1, 2))
    most = [
        {2: 0.98, 3: 0.93, 4: 0.995}[continuity] * np.abs(each @ best).max()
        for each in (fast, sharp)
    ]
    limited, found = np.vstack([fast / most[0], sharp / most[1]]), []
    for start in best.T:
        solver, (unit, rows) = (
            osqp.OSQP(),
            map(sparse.csc_matrix, (np.eye(free.shape[1]), limited @ free)),
        )
        room = -1 - limited @ start, 1 - limited @ start
        solver.setup(
            unit,
            np.zeros(free.shape[1]),
            rows,
            *room,
            eps_abs=1e-8,
            eps_rel=1e-8,
            max_iter=10**6,
            verbose=False,
        )
        found.append(start + free @ solver.solve(raise_error=True).x)
    shape = {"degree": degree, "minimize": order, "continuity": continuity, "per_axis": True}
    time, ours, _ = reference(durations=TIMES, max_speed=most[0], max_acceleration=most[1], **shape)
    assert np.abs(ours - problem.at(time) @ best).max() > 0.002
    problem.assert_is_solved(time, ours, np.transpose(found), best)
    assert (np.array(peaks(time, ours, None)) <= np.array(most) * (1 + 1e-5)).all()


def test_a_limit_on_the_speed_itself_gives_the_optimum_of_slsqp():
    problem = Programme(9, 4, 3)
    (best, free), fast = problem.whitened(), problem.rows(1, 500)
    most = 0.9 * np.linalg.norm(fast @ best, axis=1).max()

    def room(x):
        return most - np.linalg.norm(fast @ (best + free @ x.reshape(-1, 3)) + 1e-12, axis=1)

    limit, start = {"type": "ineq", "fun": room}, np.zeros(3 * free.shape[1])
    found = minimize(lambda x: 1e-3 * x @ x, start, constraints=limit, method="SLSQP", tol=1e-12)
    time, ours, _ = reference(durations=TIMES, max_speed=most)
    problem.assert_is_solved(time, ours, best + free @ found.x.reshape(-1, 3), best)
    assert peaks(time, ours)[0] == pytest.approx(most, rel=1e-5)


def test_with_no_limits_it_is_the_minimum_snap_spline():
    ours, spline = (reference(durations=TIMES, type=x)[1] for x in ("polynomial", "waypoints"))
    np.testing.assert_allclose(ours, spline, atol=1e-9)


def test_times_that_follow_from_the_limits_reach_one_and_pass_none():
    time, position, run = reference(
        max_speed=2, max_acceleration=1.5, yaws=[1, 2, 6], max_yaw_rate=1
    )
    used = [
        *np.divide(peaks(time, position), [2, 1.5]),
        np.diff(run.extras["wanted_yaw"]).max() / time[1],
    ]
    assert max(used) == pytest.approx(1, abs=1e-4)
    assert time[-1] < 13  # To stop at each point, with a jerk of any size, would take 10.2 s.
    assert (np.linalg.norm(position[:, None] - POINTS, axis=-1).min(axis=0) < 0.01).all()


def test_each_run_has_its_own_plan():
    time, position, run = reference(runs=3, durations=TIMES, max_speed={"min": 2.3, "max": 2.5})
    fastest = [peaks(time, each)[0] for each in position]
    np.testing.assert_allclose(fastest, run.parameters["mission[0].max_speed"], rtol=1e-5)


@pytest.mark.parametrize(
    ("segment", "said"),
    [
        (
            {"durations": TIMES, "max_speed": 1, "name": "tour"},
            r"mission\[0] \(tour\): no path within the limits",
        ),
        ({"durations": TIMES, "degree": 4}, r"mission\[0]\.degree: it is too low"),
        ({"durations": TIMES, "continuity": 1}, "minimize: many paths"),
        ({}, "must be timed"),
    ],
)
def test_what_no_path_can_meet_is_named(segment, said):
    with pytest.raises(ph.InputError, match=said):
        reference(**segment)


def test_a_slope_is_given_only_where_no_limit_is_reached():
    def given(most, east=2.0):
        points = [[east, 1, 2.5], [0, 0, 3]]
        segment = {"type": "polynomial", "points": points, "durations": 2, "max_speed": most}
        return flight(mission=[segment], control={"type": "geometric"}, duration=3, step=0.01)

    key, ends = (
        "mission[0].points[0][0]",
        [ph.simulate(given(9, x)).position for x in (2.001, 1.999)],
    )
    slope = ph.sensitivity(given(9), of=["px"], to=[key])["px"][key]
    assert slope == pytest.approx((ends[0] - ends[1])[-1, 0] / 0.002, rel=1e-5)
    with pytest.raises(ph.InputError, match="no exact derivative"):
        ph.sensitivity(given(2.1), of=["px"], to=[key])
