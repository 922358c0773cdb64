"""Least squares that withstands outliers, with sigmas that allow for errors that persist."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.jit.elementwise import Array

_OUTLIER = 5.0  # In medians of the residual's size. Such a row has a quarter of the weight.
_STRETCHES = 20
_MANY = 40  # Among fewer rows, one that alone shows some unknown would be taken for an outlier.
_MOST_ROUNDS, _SETTLED = 30, 0.02  # A step of that many sigmas is the last.
_NUDGE = 1e-6


class Fit(NamedTuple):
    values: Array
    sigmas: Array  # Infinite if it did not settle.
    residuals: Array  # (rows, k)
    inliers: Any

    @property
    def rms(self) -> float:
        """Of the inliers, for one component."""
        return float(np.sqrt(np.mean(self.residuals[self.inliers] ** 2)))


def fitted(
    residuals: Callable[[Array], Array],
    start: ArrayLike,
    priors: ArrayLike,
    least_noise: float,
    widths: Mapping[int, float] | None = None,
) -> Fit:
    """Gauss and Newton's method, with Geman and McClure's weights.

    `residuals` gives (rows, k) in order of time, for unknowns of about unit size or less. Those are
    within `priors` of the start, as sigmas. The rows' noise is found, from `least_noise` up.
    `widths` is for unknowns in which the residuals are rough, whose slopes are taken across those.
    """
    values = origin = np.asarray(start, float)
    precision = np.asarray(priors, float) ** -2.0
    for _ in range(_MOST_ROUNDS):
        errors = residuals(values)
        sizes = np.linalg.norm(errors, axis=1)
        is_many = len(errors) >= _MANY
        outlier = _OUTLIER * max(float(np.median(sizes)), least_noise) if is_many else np.inf
        roots = 1.0 / (1.0 + (sizes / outlier) ** 2)
        freedom = max(errors.shape[1] * np.sum(roots**2) - len(values), 1.0)
        noise = max(np.sqrt(np.sum((roots * sizes) ** 2) / freedom), least_noise)
        slopes = _slopes(residuals, values, errors, widths or {}) * (roots / noise)[:, None, None]
        scores = np.einsum("rkp,rk->rp", slopes, errors * (roots / noise)[:, None])
        information = _gram(slopes) + np.diag(precision)
        covariance = np.linalg.inv(information)
        step = -covariance @ (scores.sum(axis=0) + precision * (values - origin))
        if step @ information @ step < _SETTLED**2:
            own = _jackknife(slopes, scores, information) + covariance**2 @ precision
            return Fit(
                values, np.sqrt(np.maximum(own, covariance.diagonal())), errors, sizes < outlier
            )
        values = values + step
    return Fit(values, np.full(len(values), np.inf), errors, sizes < outlier)


def _slopes(
    residuals: Callable[[Array], Array], at: Array, there: Array, widths: Mapping[int, float]
) -> Array:
    columns = [
        (residuals(at + width / 2.0 * unit) - residuals(at - width / 2.0 * unit)) / width
        if (width := widths.get(index))
        else (residuals(at + _NUDGE * unit) - there) / _NUDGE
        for index, unit in enumerate(np.eye(len(at)))
    ]
    return np.stack(columns, axis=-1)


def _gram(slopes: Array) -> Array:
    rows = slopes.reshape(-1, slopes.shape[-1])
    return rows.T @ rows


def _jackknife(slopes: Array, scores: Array, information: Array) -> Array:
    """The variances, from how far the result moves when each stretch of the log is left out."""
    if len(scores) < _MANY:
        return np.zeros(len(information))
    moves = [
        np.linalg.solve(information - _gram(slopes[rows]), scores[rows].sum(axis=0))
        for rows in np.array_split(np.arange(len(scores)), _STRETCHES)
    ]
    return np.asarray((_STRETCHES - 1) * np.var(moves, axis=0))
