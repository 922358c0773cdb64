import math

import numpy as np
import pytest
import scipy.sparse as sparse
from scipy.interpolate import make_interp_spline
from scipy.sparse.linalg import spsolve
from support import LOOP, flight, same_bits, states, wanted

import polhode as ph
from polhode.control.splines import SNAP, smoothest


def minimum_snap(points, durations):
    start = [points[:1], *np.zeros((3, 1, 3))]
    legs = smoothest(SNAP, start, list(points[1:, None]), list(durations[:, None, None]))
    return np.array(legs)[:, :, 0]


def quadratic_programme(points, durations):
    """Minimise ∫ snap² over legs of degree 7 that join up to the jerk, by the KKT equations."""
    powers, count = np.arange(8), len(durations)

    def row(leg, t, order):
        entries = np.zeros(8 * count)
        entries[8 * leg : 8 * leg + 8] = [
            math.perm(n, order) * t ** max(n - order, 0) for n in powers
        ]
        return entries

    nodes, weights = np.polynomial.legendre.leggauss(5)
    snaps = [
        row(leg, span * (x + 1) / 2, 4) * np.sqrt(w * span)
        for leg, span in enumerate(durations)
        for x, w in zip(nodes, weights, strict=True)
    ]
    rules = []
    for leg, span in enumerate(durations):
        rules += [(row(leg, 0, 0), points[leg]), (row(leg, span, 0), points[leg + 1])]
        for order in (1, 2, 3):
            onward = row(leg + 1, 0, order) if leg + 1 < count else 0
            rules += [(row(leg, span, order) - onward, np.zeros(3))]
    rules += [(row(0, 0, order), np.zeros(3)) for order in (1, 2, 3)]
    a, b = map(np.array, zip(*rules, strict=True))
    cost, a = sparse.csc_array(np.array(snaps)), sparse.csc_array(a)
    kkt = sparse.block_array([[cost.T @ cost, a.T], [a, None]], format="csc")
    return spsolve(kkt, np.r_[np.zeros((8 * count, 3)), b])[: 8 * count].reshape(count, 8, 3)


@pytest.mark.parametrize("count", [1, 2, 7, 200])
def test_minimum_snap_coefficients_are_those_of_a_quadratic_programme(count, rng):
    points, durations = rng.normal(size=(count + 1, 3)), rng.uniform(0.7, 1.5, count)
    ours, truth = minimum_snap(points, durations), quadratic_programme(points, durations)
    assert np.abs(ours - truth).max() < 1e-9 * np.abs(truth).max()


def test_two_hundred_uneven_waypoints_far_from_the_origin_stay_accurate(rng):
    """The minimum is the spline of degree 7 through the points."""
    durations = 10 ** rng.uniform(-0.7, 0.7, 200)
    points = np.cumsum(rng.normal(size=(201, 3)) * np.r_[1, durations][:, None], axis=0)
    points, times = (points + 5e6) - 5e6, np.r_[0, durations.cumsum()]
    rest = [(order, np.zeros(3)) for order in (1, 2, 3)]
    spline = make_interp_spline(times, points, k=7, bc_type=(rest, rest))
    segment = {"type": "waypoints", "points": points[1:] + 5e6, "durations": durations}
    far = {"initial__position": points[0] + 5e6, "world__gravity": 0, "control": {"thrust": 0}}
    run = ph.simulate(flight(mission=[segment], duration=None, step=0.01, **far))
    assert run.time[-1] == pytest.approx(times[-1])
    assert np.abs(wanted(run) - 5e6 - spline(run.time)).max() < 1e-6


EVERY_KIND = [
    {"type": "line", "to": [1, 0, 1], "duration": 2, "yaw": 1},
    {"type": "circle", "center": [0, 0, 1], "radius": 0.5, "period": 4, "duration": 5, "yaw": -1},
    LOOP | {"duration": 6},
    {"type": "waypoints", "points": [[1, 1, 1], [0, 1, 2]], "yaws": [0, 2], "speed": 0.5},
    {"type": "circle", "center": [0, 0, 2], "radius": 1, "period": 5, "duration": 3},
    {"type": "hover", "duration": 4},
    {"type": "land", "duration": 3},
]


def test_segments_join_smoothly_and_the_derivatives_are_those_of_the_path():
    sim, seen = ph.Simulation(flight(mission=EVERY_KIND, step=0.002, control={"type": "pid"})), []
    while sim.time < 30:
        seen.append(sim.wanted)
        sim.step()
    position, velocity, acceleration, yaw = np.split(np.array(seen), [3, 6, 9], axis=1)
    assert np.abs(np.gradient(position, 0.002, axis=0) - velocity).max() < 1e-4
    assert np.abs(np.gradient(velocity, 0.002, axis=0) - acceleration).max() < 1e-2
    assert np.abs(np.diff(acceleration, axis=0)).max() < 0.05  # A jerk of 25 m/s³.
    assert np.abs(np.diff(yaw, 2, axis=0)).max() < 1e-5
    assert (position[-1, 2], yaw[-1, 0], sim.crashed) == (0, 2, {})


def test_each_segment_has_its_closed_form():
    mission = [
        {"type": "line", "to": [2, 0, 2], "duration": 2},
        {
            "type": "circle",
            "center": [0, 0, 2],
            "radius": 2,
            "period": 8,
            "clockwise": True,
            "ramp": 2,
            "duration": 4,
        },
        LOOP | {"phase": [0, 1, 0], "ramp": 3, "duration": 6},
    ]
    run = ph.simulate(flight(mission=mission, duration=None, control={"thrust": 0}))
    s = (part := run.between(0, 2)).time / 2
    assert np.allclose(wanted(part)[:, 0], 2 * (10 * s**3 - 15 * s**4 + 6 * s**5), 0, 1e-13)
    angle = ((part := run.between(4, 6)).time - 2) * -np.pi / 4
    assert np.allclose(wanted(part)[:, :2], 2 * np.c_[np.cos(angle), np.sin(angle)], 0, 1e-13)
    phases = 2 * np.pi * np.outer((part := run.between(9)).time - 6, LOOP["frequency"]) + [0, 1, 0]
    assert np.allclose(wanted(part), LOOP["center"] + LOOP["amplitude"] * np.sin(phases), 0, 1e-13)


def test_a_dispersed_mission_is_each_runs_own():
    def mission(radius, time):
        return [
            {"type": "circle", "center": [0, 0, 2], "radius": radius, "period": 6, "duration": 2},
            {"type": "waypoints", "points": [[1, 1, 2], [0, radius, 2]], "durations": [time, 2]},
        ]

    control, spread = {"type": "geometric", "rate": 100}, {"min": 1, "max": 2}
    runs = ph.simulate(flight(mission=mission(spread, spread), control=control, duration=6), 9)
    radius, north, time = (runs.parameters[key][5] for key in runs.parameters)
    alone = mission(radius, time)
    alone[1]["points"][1][1] = north
    assert same_bits(
        states(runs)[5], states(ph.simulate(flight(mission=alone, control=control, duration=6)))
    )
    assert np.ptp(wanted(runs)[:, -1, 1]) > 0.3
