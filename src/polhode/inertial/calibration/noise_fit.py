"""White noise and bias walk, from the Allan variance of a log's rests.

The model is σ²(τ) = N²/τ + F² + K²τ/3 + C/τ². N is the density of white noise, F the floor of
flicker noise and K the density of the bias's walk. C has either sign: quantisation and vibration
raise the short times by such a term, and a low-pass filter lowers them.
"""

from typing import NamedTuple

import numpy as np

from polhode.inertial.calibration.allan import allan_variance
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.rests import Rests
from polhode.jit.elementwise import Array

_WHITE, _FLICKER, _WALK, _FAST = range(4)
_LEAST_TAU, _AVERAGES = 0.05, 4  # In seconds, and how many of the longest fit in a rest.
_LEAST_POINTS = 6
_LEAST_SECONDS_FOR_WALK = 300.0
_MISFIT, _FAST_MISFIT = 0.02, 0.3  # By which a real sensor may leave the model, and its last term.
_MOST_SIGMA = 0.2  # Of a density, as a fraction of it.
_ROUNDING = 1e-24  # The variance of an axis that reads a constant.
_ROUNDS, _FREQUENCIES = 8, 6000


class AllanCurve(NamedTuple):
    taus: Array
    deviations: Array  # (taus, 3)
    fitted: Array  # The model's, for the RMS of the axes. It is NaN where it was not fitted.


def noise_of(rests: Rests, sensor: str) -> Determination:
    """Of "gyro" or "accel", as the RMS of its axes."""
    names = white, walk = f"{sensor}_noise", f"{sensor}_walk"
    if (readings := getattr(rests.imu, sensor)) is None:
        return Determination.lacking(names, f"The log has no {sensor} readings.")
    if not len(rests):
        return Determination.lacking(
            names, "The IMU is never still. Leave it on a firm table, and log."
        )
    rate, longest = rests.rate, np.diff(rests.rows).max() // _AVERAGES
    sizes = np.unique(np.rint(2.0 ** np.arange(0.0, np.log2(longest) + 0.01, 0.5))).astype(int)
    taus = sizes / rate
    used = (taus >= _LEAST_TAU) & (sizes > 1)
    rested = f"Its longest rest is {rests.seconds.max():.3g} s."
    remedies = {
        white: f"{rested} Leave it still for a minute or more, away from vibration.",
        walk: f"{rested} Leave it still for some hours.",
    }
    if used.sum() < _LEAST_POINTS:
        return Determination(undetermined=remedies)
    variances, terms = allan_variance(readings, rests.rows, sizes)
    if not (varies := variances.min(axis=0) > _ROUNDING).any():
        return Determination.lacking(names, "Its readings do not vary at rest. Log them unrounded.")

    squares, sigmas = _fitted(taus[used], variances[used][:, varies], terms[used] / rate)
    parts = _terms(taus) * squares
    fitted = np.sqrt(parts.sum(axis=1), where=used & (parts.sum(axis=1) > 0.0), out=taus * np.nan)
    numbers = {
        name: (np.sqrt(squares[term]), sigmas[term] / (2.0 * np.sqrt(squares[term])))
        for name, term in ((white, _WHITE), (walk, _WALK))
        if sigmas[term] < 2.0 * _MOST_SIGMA * squares[term]
    }
    if rests.seconds.max() < _LEAST_SECONDS_FOR_WALK:  # A short rest drifts as it warms up.
        numbers.pop(walk, None)
    elif walk not in numbers:
        bound = np.sqrt(squares[_WALK] + 3.0 * sigmas[_WALK])
        remedies[walk] = (
            f"The curve does not rise clearly by τ = {taus[-1]:.3g} s, which allows up to about "
            f"{bound:.1g} in SI. Leave it still for several times as long."
        )
    lacking = {name: remedies[name] for name in names if name not in numbers}
    basis = f"{rests.seconds.sum():,.0f} s at rest, at {rate:.5g} Hz"
    return Determination(numbers, lacking, basis, AllanCurve(taus, np.sqrt(variances), fitted))


def _terms(taus: Array) -> Array:
    return np.stack([1.0 / taus, np.ones(len(taus)), taus / 3.0, taus**-2.0], axis=1)


def _fitted(taus: Array, by_axis: Array, seconds: Array) -> tuple[Array, Array]:
    """N², F², K² and C with their sigmas, by least squares with the covariance that they imply."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    measured, terms = by_axis.mean(axis=1), _terms(taus)
    axes = by_axis.sum(axis=1) ** 2 / (by_axis**2).sum(axis=1)  # Three, if they are alike.
    covariance, squares = np.diag(measured**2 * taus / seconds), None
    for _ in range(_ROUNDS):
        whitened = solve_triangular(
            np.linalg.cholesky(covariance), np.c_[terms, measured], lower=True
        )
        scales = np.linalg.norm(whitened[:, :-1], axis=0)
        design = whitened[:, :-1] / scales
        signed, misfit = nnls(np.c_[design, -design[:, _FAST]], whitened[:, -1])
        found = np.r_[signed[:_FAST], signed[_FAST] - signed[-1]] / scales
        squares = found if squares is None else (squares + found) / 2.0  # Or the rounds may cycle.
        tolerance = np.hypot(_MISFIT * measured, _FAST_MISFIT * squares[_FAST] * terms[:, _FAST])
        covariance = _covariance(taus, squares, seconds * axes) + np.diag(tolerance**2)
    variances = np.empty(len(found))
    for term in range(len(found)):  # A term that its bound holds at zero takes nothing from others.
        free = (found != 0.0) | (np.arange(len(found)) == term)
        variances[term] = np.linalg.inv((design.T @ design)[free][:, free]).diagonal()[
            free[:term].sum()
        ]
    excess = max(1.0, misfit**2 / (len(taus) - np.count_nonzero(found)))
    return found, np.sqrt(variances * excess) / scales


def _covariance(taus: Array, squares: Array, seconds: Array) -> Array:
    """Of the estimates at two taus, from T seconds of noise with the one-sided spectrum S.

    An estimate is ∫ S G df, with the gain G = 2 sin⁴(πfτ) / (πfτ)². The periodogram's ordinates
    are 1/T apart and each has the variance S², so the covariance is ∫ S² G₁ G₂ df / T.
    """
    f = np.geomspace(1e-3 / taus[-1], 30.0 / taus[0], _FREQUENCIES)
    spectrum = (
        2.0 * squares[_WHITE]
        + squares[_FLICKER] / (2.0 * np.log(2.0) * f)
        + 2.0 * squares[_WALK] / (2.0 * np.pi * f) ** 2
    )
    angles = np.pi * taus[:, None] * f
    roots = (
        spectrum
        * 2.0
        * np.sin(angles) ** 4
        / angles**2
        * np.sqrt(np.gradient(f) / seconds[:, None])
    )
    return np.asarray(roots @ roots.T)
