"""Smooth curves on a Lie group: uniform cumulative B-splines."""

import math
import numbers
from collections.abc import Callable
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.groups.arrays import as_floats, at, first_index, not_finite, require_finite
from polhode.groups.group import Group
from polhode.groups.spline_basis import G, Indices, Segments, located
from polhode.jit.elementwise import Array

_HIGHEST_DEGREE = 7
_ROWS = 1 << 13  # Times that are evaluated at once, so that what lies between stays in the cache.


class Spline(Generic[G]):
    """A cumulative B-spline with evenly spaced knots, on `SO3`, `SE3` or any other group.

    It passes near its control points, and not through them. To follow samples, use `fit`.

    Args:
        control_points: A batch of one axis, in which neighbours are less than half a turn apart.
        spacing: Seconds from knot to knot.
        start: The time of the first knot, from which run `len(control_points) - degree` segments.
        degree: From 1 to 7. With 3 the acceleration is continuous, and with 5 the snap.

    >>> turning = ph.SO3.exp_map(np.outer(np.arange(6), [0, 0, 0.1]))
    >>> spline = ph.Spline(turning, spacing=0.5)
    >>> spline.stop, spline.velocity(1.2).round(12)
    (1.5, array([0. , 0. , 0.2]))
    """

    def __init__(
        self, control_points: G, *, spacing: float, start: float = 0.0, degree: int = 3
    ) -> None:
        points = _sequence("Spline: control_points", control_points)
        require_finite(points._numbers, "Spline: the control point", 1)
        _require_enough("Spline", len(points), "control points", degree)
        self._segments, self._dtype = Segments(_in_doubles(points), int(degree)), points.dtype
        self._spacing = _seconds("Spline: spacing", spacing, 0.0)
        self._start = _seconds("Spline: start", start, -math.inf)

    @staticmethod
    def fit(
        time: ArrayLike,
        samples: G,
        *,
        spacing: float | None = None,
        degree: int = 3,
        sigma: ArrayLike | None = None,
    ) -> "Spline[G]":
        """The spline from the first time to the last with the least Σ |(X(tᵢ) ⊖ Zᵢ) / σ|².

        Samples that are missing (NaN) are left out, and gaps are bridged with the least jerk.

        Args:
            time: (n,) rising times in seconds, which need not be evenly spaced.
            samples: (n,) elements Z of a group.
            spacing: The most seconds from knot to knot. More is smoother. By default it is chosen
                by the Bayesian information criterion, which takes the noise to be white.
            degree: As for `Spline`.
            sigma: The noise of each component of a tangent, (dof,) or (n, dof). Only its ratios
                matter. By default they come from the scatter of the samples. A stretch with over
                100 times the median is bridged as a gap is.

        >>> time = np.linspace(0, 2, 200)
        >>> noise = np.random.default_rng(0).normal(0, 0.01, (200, 3))
        >>> spline = ph.Spline.fit(time, ph.SO3.exp_map(np.outer(time**2, [0, 0, 1])).plus(noise))
        >>> spline.velocity(1.0)[2].round(1), spline.acceleration(1.0)[2].round(1)
        (np.float64(2.0), np.float64(2.0))
        """
        from polhode.groups import spline_fit

        given = _sequence("Spline.fit: samples", samples)
        times = _rising(time, len(given))
        present = ~not_finite(given._numbers, 1)
        _require_enough("Spline.fit", int(present.sum()), "samples", degree)
        start = float(times[present.argmax()])
        times, elements = times[present] - start, _in_doubles(given[present])
        if sigma is None:
            weights = spline_fit.weights_from_scatter(times, elements)
        else:
            weights = _weights(sigma, (len(given), given.dof))[present]
        known = spline_fit.Samples(times, elements, weights)
        if spacing is None:
            problem = spline_fit.with_best_spacing(known, degree)
        else:
            most = _seconds("Spline.fit: spacing", spacing, 0.0)
            problem = spline_fit.with_spacing(known, most, degree)
        points = given._of(problem.solved().points._numbers, given.dtype)
        return Spline(points, spacing=problem.spacing, start=start, degree=degree)

    @property
    def control_points(self) -> G:
        return self._segments.points._of(self._segments.points._numbers, self._dtype)

    @property
    def spacing(self) -> float:
        return self._spacing

    @property
    def degree(self) -> int:
        return self._segments.degree

    @property
    def start(self) -> float:
        return self._start

    @property
    def stop(self) -> float:
        """The time of the last knot."""
        return self._start + len(self._segments) * self._spacing

    def __call__(self, time: ArrayLike) -> G:
        """The elements at times of any shape, from `start` to `stop`."""
        segments = self._segments
        found = self._at(time, lambda index, u: segments.element(index, u)._numbers)
        return segments.points._of(found, self._dtype)

    def velocity(self, time: ArrayLike) -> Array:
        """(..., dof): the tangent X⁻¹ Ẋ, in body axes.

        For `SO3` it is the angular velocity. For `SE3` it is the velocity v, and then ω.
        """
        return np.asarray(self._at(time, self._segments.velocity) / self._spacing, self._dtype)

    def acceleration(self, time: ArrayLike) -> Array:
        """(..., dof): the rate of change of `velocity`.

        For `SE3` that is v̇ and ω̇. The acceleration against the world, in body axes, is v̇ + ω × v.
        """
        each = self._at(time, self._segments.acceleration)
        return np.asarray(each / self._spacing**2, self._dtype)

    def control_point_jacobian(self, time: ArrayLike) -> tuple[Indices, Array]:
        """The first control point that each time depends on, and the Jacobians in those from it on.

        Their shapes are (...) and (..., degree + 1, dof, dof). Perturbations are on the right.
        """
        jacobians = self._at(time, self._segments.jacobian).swapaxes(-3, -2)
        return self._at(time, lambda index, _: index)[()], jacobians.astype(self._dtype)

    def _at(self, time: ArrayLike, function: Callable[[Indices, Array], Any]) -> Any:
        times = as_floats(time, "Spline: time").astype(np.float64, copy=False)
        slack = 4.0 * math.ulp(max(abs(self.start), abs(self.stop)))
        if (outside := ~((self.start - slack <= times) & (times <= self.stop + slack))).any():
            raise InputError(
                f"Spline: the time{at(first_index(outside))} is {times[outside][0]:.15g}, and the "
                f"spline runs from {self.start:.15g} to {self.stop:.15g}. Keep within that."
            )
        knots = (times.ravel() - self.start) / self._spacing
        parts = [
            function(*located(knots[first : first + _ROWS], len(self._segments)))
            for first in range(0, len(knots) or 1, _ROWS)
        ]
        return np.concatenate(parts).reshape(times.shape + parts[0].shape[1:])

    def __repr__(self) -> str:
        return (
            f"<Spline on {type(self._segments.points).__name__}: degree {self.degree}, "
            f"{self.start:.13g} to {self.stop:.13g} s, knots every {self.spacing:.4g} s>"
        )


def _in_doubles(elements: G) -> G:
    return elements._of(elements._numbers, elements._numbers.dtype)


def _sequence(name: str, given: G) -> G:
    if not isinstance(given, Group):
        raise InputError(
            f"{name} must be elements of a group, not {type(given).__name__}. Give SO3, or "
            "SE3(rotation=, translation=), or for plain vectors Rn."
        )
    if given.ndim != 1:
        raise InputError(f"{name} has the shape {given.shape}. Give a batch of one axis.")
    return given


def _require_enough(place: str, count: int, things: str, degree: int) -> None:
    if not (isinstance(degree, numbers.Integral) and 1 <= degree <= _HIGHEST_DEGREE):
        raise InputError(f"{place}: degree is {degree!r}. Use 1 to {_HIGHEST_DEGREE}; 3 is cubic.")
    if count <= degree:
        raise InputError(
            f"{place}: degree {degree} needs {degree + 1} {things}, and has {count}. "
            "Give more, or lower the degree."
        )


def _seconds(name: str, given: Any, above: float) -> float:
    if not (isinstance(given, numbers.Real) and above < float(given) < math.inf):
        kind = "a positive number" if above == 0.0 else "a finite number"
        raise InputError(f"{name} is {given!r}. Give {kind} of seconds.")
    return float(given)


def _rising(time: ArrayLike, count: int) -> Array:
    times = as_floats(time, "Spline.fit: time").astype(np.float64)
    if times.shape != (count,):
        raise InputError(
            f"Spline.fit: time has the shape {times.shape}. Give one for each of {count:,} samples."
        )
    require_finite(times, "Spline.fit: time", 0)
    if (stalled := np.diff(times) <= 0.0).any():
        raise InputError(
            f"Spline.fit: the time at index {stalled.argmax() + 1} is no later than the one "
            "before. Sort the samples, and keep one for each time."
        )
    return times


def _weights(sigma: ArrayLike, shape: tuple[int, int]) -> Array:
    sigmas = as_floats(sigma, "Spline.fit: sigma").astype(np.float64)
    if sigmas.shape not in ((), shape[1:], (shape[0], 1), shape):
        raise InputError(
            f"Spline.fit: sigma has the shape {sigmas.shape}. Give one for each component, "
            f"{shape[1:]}, for each sample, {(shape[0], 1)}, or for both, {shape}."
        )
    if (bad := ~((sigmas > 0.0) & (sigmas < math.inf))).any():
        raise InputError(f"Spline.fit: sigma{at(first_index(bad))} must be positive and finite.")
    return np.broadcast_to(sigmas.min() / sigmas, shape)
