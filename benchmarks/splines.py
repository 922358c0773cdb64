"""Evaluating a spline against SciPy's `RotationSpline`, and the time and accuracy of a fit."""

from functools import partial

import numpy as np
from scipy.spatial.transform import RotationSpline

import polhode as ph
from benchmarks.measure import best_times, print_table

COUNT, KNOTS, NOISE = 100_000, 1000, 1e-3


def evaluation() -> list[list[str]]:
    """The two are different cubics, which coincide on a steady turn."""
    rate, times = np.array([0.3, -0.2, 0.5]), np.linspace(0, KNOTS - 3, COUNT)
    ours = ph.Spline(ph.SO3.exp_map(np.outer(np.arange(KNOTS) - 1, rate)), spacing=1.0)
    theirs = RotationSpline(
        np.arange(KNOTS), ph.SO3.exp_map(np.outer(range(KNOTS), rate)).as_scipy()
    )
    calls = {"Attitude": ours, "Angular velocity": ours.velocity}
    calls["Angular acceleration"] = ours.acceleration
    rows = []
    for order, (name, call) in enumerate(calls.items()):
        jobs = {"ours": partial(call, times), "theirs": partial(theirs, times, order)}
        found = (job() if order else job().as_matrix() for job in jobs.values())
        np.testing.assert_allclose(*found, rtol=0, atol=1e-9)
        mine, scipy = (each / COUNT * 1e9 for each in best_times(jobs).values())
        rows.append([name, f"{mine:.0f}", f"{scipy:.0f}", f"{scipy / mine:.1f}"])
    return rows


def fitting() -> list[list[str]]:
    t = np.arange(COUNT) / 200
    turn = ph.SO3.from_euler("ZYX", np.c_[1.5 * t, 0.4 * np.sin(2 * t), 0.6 * np.cos(t)])
    poses = ph.SE3(rotation=turn, translation=np.c_[3 * np.cos(t), 2 * np.sin(t), np.sin(3 * t)])
    rows = []
    for truth in (turn, poses):
        samples = truth.plus(np.random.default_rng(0).normal(0, NOISE, (COUNT, truth.dof)))
        for spacing in (0.1, None):
            fit = partial(ph.Spline.fit, t, samples, spacing=spacing)
            spline, seconds = fit(), best_times({"": fit}, rounds=2)[""]
            left = np.sqrt(np.mean(spline(t).minus(truth) ** 2)) / NOISE
            how = f"{spline.spacing:.2g} s, {'given' if spacing else 'chosen'}"
            rows.append([type(truth).__name__, how, f"{seconds:.2f}", f"{left:.0%}"])
    return rows


if __name__ == "__main__":
    header = ("Of a cubic on SO3", "polhode", "SciPy", "Ratio")
    print_table("Nanoseconds an evaluation", header, evaluation())
    print_table("Fitting", ("Group", "Spacing", "Seconds", "Noise that is left"), fitting())
