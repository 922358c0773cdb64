"""Fits the control points of a spline to samples, by Gauss–Newton on banded normal equations."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

import numpy as np
from scipy.linalg import solveh_banded

from polhode import memory
from polhode.errors import InputError, warn
from polhode.groups.spline_basis import G, Indices, Segments, located
from polhode.jit.elementwise import Array

_ROWS = 1024  # Samples whose Jacobians are held at once.
_MOST_ITERATIONS = 50
_SETTLED = 1e-8  # The share of the sum of squares that a further step would remove.
_LINEAR = 1e-2
_DAMPING = 1e-12  # Marquardt's, for equations that are singular to rounding.
_BRIDGING = 1e-2  # The weight of smoothness across a gap, against a sample's.
_WIDEST_RATIO = 1e4  # Of the weights that are found for two components.
_FINEST = 2.2  # Usual steps of the samples, so that each segment holds two.
_LONGEST_BURST = 32  # Samples.
_RUNG = 2.0**0.5  # The ratio of the spacings that are tried.


class _NormalEquations:
    """JᵀJ and Jᵀr, summed in one block for each segment."""

    def __init__(self, segments: int, degree: int, dof: int) -> None:
        self._dof, width = dof, (degree + 1) * dof
        self._blocks = np.zeros((segments, width, width + 1))

    def add(self, index: Indices, jacobian: Array, residual: Array) -> None:
        """Of (n, dof, width) and (n, dof), for segments in ascending order."""
        products = jacobian.mT @ np.concatenate([jacobian, residual[..., None]], axis=-1)
        starts = np.flatnonzero(np.diff(index, prepend=-1))
        self._blocks[index[starts]] += np.add.reduceat(products, starts)

    def step(self) -> tuple[Array, float]:
        """For each control point, and the sum of squares that it would remove."""
        dof, (count, width, _) = self._dof, self._blocks.shape
        size = (count - 1) * dof + width
        lower, gradient = np.zeros((size, width)), np.zeros(size)
        for column in range(width):
            columns = slice(column, column + count * dof, dof)
            lower[columns, : width - column] += self._blocks[:, column, column:width]
            gradient[columns] += self._blocks[:, column, width]
        try:
            step = solveh_banded(lower.T, -gradient, lower=True, check_finite=False)
        except np.linalg.LinAlgError:  # The condition grows as the sixth power of a gap's length.
            lower[:, 0] *= 1.0 + _DAMPING
            step = solveh_banded(lower.T, -gradient, lower=True, check_finite=False)
        return step.reshape(-1, dof), -float(step @ gradient)


@dataclass(frozen=True)
class Samples(Generic[G]):
    """At rising times from zero. `weights` is (n, dof): one over each sigma."""

    time: Array
    elements: G
    weights: Array

    def between(self, times: Array) -> G:
        """Along the geodesic from sample to sample, and held beyond the ends."""
        index, u = located(np.interp(times, self.time, np.arange(len(self.time))), len(self) - 1)
        return self.elements[index].interpolate(self.elements[index + 1], u)

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def _travelled(self) -> Array:
        steps = self.elements[1:].minus(self.elements[:-1])
        return np.cumsum(np.r_[np.zeros_like(steps[:1]), steps], axis=0)

    def turns_too_fast(self, segments: int) -> bool:
        """Whether a segment would turn by nearly half a turn, past which a logarithm wraps."""
        knots = np.linspace(0.0, self.time[-1], segments + 1)
        moves = 1.1 * np.diff([np.interp(knots, self.time, each) for each in self._travelled.T]).T
        wrapped = self.elements.exp_map(moves).log_map() - moves
        return bool((np.abs(wrapped) > 1.0 + 1e-6 * np.abs(moves).max()).any())


def weights_from_scatter(time: Array, elements: G) -> Array:
    """For each component, from how far each sample lies off the geodesic of its neighbours."""
    fractions = (time[1:-1] - time[:-2]) / (time[2:] - time[:-2])
    off = elements[1:-1].minus(elements[:-2].interpolate(elements[2:], fractions))
    sigmas = np.sqrt((off * off).sum(axis=0))
    sigmas = np.maximum(sigmas / (sigmas.max() or 1.0), 1.0 / _WIDEST_RATIO)
    return np.broadcast_to(1.0 / sigmas, (len(time), elements.dof))


class LeastSquares(Generic[G]):
    """The fit for one number of segments.

    Where segments have too few samples to fix their control points, the third differences of those
    are also kept small (Eilers and Marx, "Flexible smoothing with B-splines and penalties", 1996).
    """

    def __init__(self, samples: Samples[G], segments: int, degree: int) -> None:
        dof, count = samples.elements.dof, segments + degree
        size = 8.0 * count * (degree + 1) * dof * ((degree + 4) * dof)
        memory.require(size, f"Spline.fit: {count:,} control points", "Raise the spacing.")
        self.samples, self.degree, self.count = samples, degree, count
        self.spacing = samples.time[-1] / segments
        self._index, self._u = located(samples.time / self.spacing, segments)

        order = min(degree, 3)
        self._stencil = np.diff(np.eye(order), order - 1, axis=0)[0]  # Of the steps d.
        self._bridging = _BRIDGING * np.median(samples.weights, axis=0)
        trusted = (samples.weights > self._bridging).all(axis=1)
        thin = np.bincount(self._index[trusted], minlength=segments) < 2
        thin |= len(samples) < count
        loose = np.convolve(thin, np.ones(degree + 1))  # For each control point.
        self._bridged = np.flatnonzero(np.convolve(loose, np.ones(order + 1), "valid"))

    def guess(self) -> Segments[G]:
        """Each control point is the path where its basis function peaks."""
        peaks = (np.arange(self.count) - 0.5 * (self.degree - 1)) * self.spacing
        return Segments(self.samples.between(peaks), self.degree)

    def residuals(self, spline: Segments[G]) -> Array:
        return spline.element(self._index, self._u).minus(self.samples.elements)

    def _roughness(self, spline: Segments[G]) -> Array:
        terms = (c * spline.steps[self._bridged + j] for j, c in enumerate(self._stencil))
        return np.asarray(self._bridging * sum(terms))

    def cost(self, spline: Segments[G]) -> float:
        parts = self.residuals(spline) * self.samples.weights, self._roughness(spline)
        return sum(float(np.vdot(each, each)) for each in parts)

    def step(self, spline: Segments[G]) -> tuple[Array, float]:
        group, dof = spline.points, spline.points.dof
        normal = _NormalEquations(len(spline), self.degree, dof)
        residuals, roughness = self.residuals(spline), self._roughness(spline)
        for first in range(0, len(residuals), _ROWS):
            rows = slice(first, first + _ROWS)
            index, weights, residual = (
                self._index[rows],
                self.samples.weights[rows],
                residuals[rows],
            )
            jacobian = spline.jacobian(index, self._u[rows]).reshape(len(index), dof, -1)
            weighted = weights[..., None] * group.right_jacobian_inverse(residual)
            normal.add(index, weighted @ jacobian, weights * residual)
        for first in range(0, len(roughness), _ROWS):
            rows = slice(first, first + _ROWS)
            normal.add(*self._roughness_jacobian(spline, self._bridged[rows]), roughness[rows])
        return normal.step()

    def _roughness_jacobian(self, spline: Segments[G], firsts: Indices) -> tuple[Indices, Array]:
        dof, (before, after) = spline.points.dof, spline.step_jacobians
        index, each = np.minimum(firsts, len(spline) - 1), np.arange(len(firsts))
        jacobian = np.zeros((len(firsts), dof, self.degree + 1, dof))
        for j, c in enumerate(self._stencil):
            jacobian[each, :, firsts - index + j] += c * before[firsts + j]
            jacobian[each, :, firsts - index + j + 1] += c * after[firsts + j]
        return index, self._bridging[:, None] * jacobian.reshape(len(firsts), dof, -1)

    def _moved(self, spline: Segments[G], step: Array) -> Segments[G]:
        return Segments(spline.points.plus(step), self.degree)

    def information_criterion(self) -> float:
        """Schwarz's, with a variance of its own for each component."""
        samples = self.samples
        misfit = self.residuals(self.solved(roughly=True)) * samples.weights
        squares = np.maximum((misfit * misfit).sum(axis=0), np.finfo(float).tiny)
        covered = np.count_nonzero(np.bincount(self._index)) + self.degree
        return len(samples) * float(np.log(squares).mean()) + covered * math.log(len(samples))

    def solved(self, roughly: bool = False) -> Segments[G]:
        """`roughly` is until a step does what the linear model said that it would."""
        spline = self.guess()
        cost = self.cost(spline)
        for _ in range(_MOST_ITERATIONS):
            step, gain = self.step(spline)
            for shortened in 0.25 ** np.arange(6):
                if (less := self.cost(moved := self._moved(spline, shortened * step))) < cost:
                    break
            else:
                return spline  # What is left to gain is rounding.
            is_linear = abs(cost - gain - less) <= _LINEAR * less
            spline, cost = moved, less
            if gain <= _SETTLED * cost or (roughly and is_linear):
                return spline
        if roughly:
            return spline
        warn(
            f"Spline.fit has not settled in {_MOST_ITERATIONS} iterations. Remove outliers and "
            "jumps from the samples, split them at long gaps, or change the spacing."
        )
        return spline


def _spanning(samples: Samples[G], spacing: float, degree: int) -> LeastSquares[G]:
    """The spacing is shortened so that whole segments span the samples."""
    segments = max(1, math.ceil(min(float(samples.time[-1]) / spacing, 1e18) - 1e-9))
    return LeastSquares(samples, segments, degree)


def with_spacing(samples: Samples[G], spacing: float, degree: int) -> LeastSquares[G]:
    problem = _spanning(samples, spacing, degree)
    if samples.turns_too_fast(problem.count - degree):
        raise InputError(
            f"Spline.fit: the samples turn by nearly half a turn, or more, in the spacing of "
            f"{spacing:g} s. Lower it. If they are in fact still, look for a jump among them."
        )
    return problem


def _usual_step(time: Array) -> float:
    """From sample to sample, or from burst to burst where samples come at nearly one time."""
    steps = np.diff(time)
    pauses = np.maximum.reduceat(steps, np.arange(0, len(steps), _LONGEST_BURST))
    usual, pause = float(np.median(steps)), float(np.median(pauses))
    return pause if len(pauses) >= 4 and pause > 10.0 * usual else usual  # Fewer may be gaps.


def with_best_spacing(samples: Samples[G], degree: int) -> LeastSquares[G]:
    """Widens it until the fit has twice grown worse."""
    step = _usual_step(samples.time)
    best = _spanning(samples, _FINEST * step, degree)
    if samples.turns_too_fast(best.count - degree):
        return with_spacing(samples, step, degree)
    least, segments, worse = best.information_criterion(), best.count - degree, 0
    while worse < 2 and segments > 1:
        if samples.turns_too_fast(segments := int(segments / _RUNG)):
            break
        problem, worse = LeastSquares(samples, segments, degree), worse + 1
        if (criterion := problem.information_criterion()) <= least:
            best, least, worse = problem, criterion, 0
    return best
