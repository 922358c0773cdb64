"""The cumulative basis of uniform B-splines, and a spline's motion within its segments.

From Sommer, Usenko, Schubert, Demmel and Cremers, "Efficient derivative computation for cumulative
B-splines on Lie groups", CVPR 2020. On segment i, for degree k and control points X:

    X(u) = Xᵢ A₁ ⋯ A_k,    Aⱼ = exp(λⱼ(u) dᵢ₊ⱼ),    dₙ = Xₙ ⊖ Xₙ₋₁
"""

import functools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.polynomial.polynomial import polyder, polyvander
from numpy.typing import NDArray

from polhode.groups.group import Group
from polhode.jit.elementwise import Array

G = TypeVar("G", bound=Group)
Indices = NDArray[np.intp]


@functools.cache
def _coefficients(degree: int, derivative: int) -> Array:
    """Row n has the coefficients of uⁿ in λ₁ … λ_k, or in a derivative of each."""

    def of_basis(n: int, s: int) -> int:
        terms = (
            (-1) ** (m - s) * math.comb(degree + 1, m - s) * (degree - m) ** (degree - n)
            for m in range(s, degree + 1)
        )
        return math.comb(degree, n) * sum(terms)

    basis = np.array([[of_basis(n, s) for s in range(1, degree + 1)] for n in range(degree + 1)])
    cumulative = basis[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.asarray(polyder(cumulative, derivative) / math.factorial(degree))


def _applied(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


@dataclass(frozen=True)
class Segments(Generic[G]):
    """Each method takes (n,) indices of segments, and the fraction u of each that has passed."""

    points: G
    degree: int

    def __len__(self) -> int:
        return len(self.points) - self.degree

    @cached_property
    def steps(self) -> Array:
        """Row n is d of the control point n + 1."""
        return self.points[1:].minus(self.points[:-1])

    @cached_property
    def step_jacobians(self) -> tuple[Array, Array]:
        """Of `steps`, in the control point before and in the one after."""
        after, before = self.points[1:], self.points[:-1]
        return after.minus_subtrahend_jacobian(before), after.minus_minuend_jacobian(before)

    def _terms(self, index: Indices, u: Array, derivatives: int) -> list[tuple[Any, ...]]:
        """For each j: d, and then λ and its derivatives in u, as columns."""
        powers = polyvander(u, self.degree).T
        each = [_coefficients(self.degree, order).T for order in range(derivatives + 1)]
        shares = [(rows @ powers[: rows.shape[1]])[..., None] for rows in each]
        steps = [self.steps.take(index + j, axis=0) for j in range(self.degree)]
        return list(zip(steps, *shares, strict=True))

    def element(self, index: Indices, u: Array) -> G:
        x = self.points._of(self.points._numbers.take(index, axis=0), self.points.dtype)
        for d, share in self._terms(index, u, 0):
            x = x.plus(share * d)
        return x

    def velocity(self, index: Indices, u: Array) -> Array:
        """ωⱼ = Ad(Aⱼ⁻¹) ωⱼ₋₁ + λⱼ′ d, for each unit of u."""
        (d, _, rate), *rest = self._terms(index, u, 1)
        velocity = rate * d
        for d, share, rate in rest:
            velocity = _applied(self._back(share * d), velocity) + rate * d
        return np.asarray(velocity)

    def acceleration(self, index: Indices, u: Array) -> Array:
        """ωⱼ′ = Ad(Aⱼ⁻¹) ωⱼ₋₁′ + λⱼ′ [ωⱼ, d] + λⱼ″ d."""
        (d, _, rate, curvature), *rest = self._terms(index, u, 2)
        velocity, acceleration = rate * d, curvature * d
        for d, share, rate, curvature in rest:
            back = self._back(share * d)
            carried = _applied(back, velocity)
            bracket = _applied(self.points.small_adjoint(carried), rate * d)
            velocity = carried + rate * d
            acceleration = _applied(back, acceleration) + bracket + curvature * d
        return np.asarray(acceleration)

    def jacobian(self, index: Indices, u: Array) -> Array:
        """(n, dof, k + 1, dof), in the control points from `index` on.

        In d it is Ad(Aⱼ₊₁ ⋯ A_k)⁻¹ λⱼ J_r(λⱼ d), and each d depends on two control points.
        """
        dof, (before, after) = self.points.dof, self.step_jacobians
        result, later = np.zeros((len(u), dof, self.degree + 1, dof)), np.eye(dof)
        for j, (d, share) in reversed(list(enumerate(self._terms(index, u, 0)))):
            in_step = later @ self.points.right_jacobian(share * d) * share[..., None]
            result[:, :, j] += in_step @ before[index + j]
            result[:, :, j + 1] += in_step @ after[index + j]
            later = later @ self._back(share * d)
        result[:, :, 0] += later
        return result

    def _back(self, tangent: Array) -> Array:
        return self.points.exp_map(-tangent).adjoint()


def located(knots: Array, count: int) -> tuple[Indices, Array]:
    """The segment and u of times in units of the spacing. The last of `count` includes its end."""
    index = np.clip(knots.astype(np.intp), 0, count - 1)
    return index, knots - index
