"""Similarities of space, x ↦ s R x + p.

The group is that of Strasdat, Montiel and Davison, "Scale drift-aware large scale monocular SLAM",
RSS 2010. The left Jacobian is in closed form, from the derivative of the exponential.
"""

import math
from collections.abc import Iterator

from polhode.algebra import spiral_functions
from polhode.algebra.blocks import Matrix, blocks, bordered, column, zeros
from polhode.algebra.exponential import exp, log
from polhode.algebra.lie import LieGroup
from polhode.algebra.matrix import Mat3, Rows, skew, skew_times
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3, dot, norm
from polhode.jit import select, value


@value
class Similarity:
    rotation: Quat
    translation: Vec3
    scale: float


@value
class ScaledTwist:
    rho: Vec3
    phi: Vec3
    sigma: float  # The logarithm of a scale.

    def __iter__(self) -> Iterator[float]:
        return iter((*self.rho, *self.phi, self.sigma))

    def __neg__(self) -> "ScaledTwist":
        return ScaledTwist(-self.rho, -self.phi, -self.sigma)

    def __mul__(self, factor: float) -> "ScaledTwist":
        return ScaledTwist(self.rho * factor, self.phi * factor, self.sigma * factor)


def _triangular(first: Mat3, turning: Mat3, scaling: Vec3, second: Mat3, last: float) -> Matrix:
    """The shape of every map between tangents."""
    return blocks(
        [first, turning, column(scaling)],
        [zeros(3, 3), second, zeros(3, 1)],
        [zeros(1, 6), column([last])],
    )


def _invertible(scale: float) -> float:
    """A scale that underflowed is reported as one that overflowed is."""
    return select(scale == 0.0, math.inf, scale)


def _last_column(rows: Rows) -> Vec3:
    return Vec3(rows[0][3], rows[1][3], rows[2][3])


class Similarities(LieGroup[Similarity, ScaledTwist, Vec3]):
    def exp_map(self, tangent: ScaledTwist) -> Similarity:
        once, _ = spiral_functions.integrals(tangent.phi, tangent.sigma)
        scale = _invertible(exp(tangent.sigma))
        return Similarity(ROTATIONS.exp_map(tangent.phi), once @ tangent.rho, scale)

    def log_map(self, x: Similarity) -> ScaledTwist:
        phi, sigma = ROTATIONS.log_map(x.rotation), log(x.scale)
        once, _ = spiral_functions.integrals(phi, sigma)
        return ScaledTwist(once.inverse() @ x.translation, phi, sigma)

    def product(self, x: Similarity, y: Similarity) -> Similarity:
        rotation = ROTATIONS.product(x.rotation, y.rotation)
        return Similarity(rotation, self.act(x, y.translation), _invertible(x.scale * y.scale))

    def inverse(self, x: Similarity) -> Similarity:
        back, shrink = x.rotation.conjugate(), 1.0 / x.scale
        return Similarity(back, rotate(back, x.translation) * -shrink, shrink)

    def between(self, x: Similarity, y: Similarity) -> Similarity:
        """Subtracts before it rotates, so neighbours far from the origin keep their digits."""
        back = x.rotation.conjugate()
        offset = rotate(back, y.translation - x.translation) * (1.0 / x.scale)
        return Similarity(
            ROTATIONS.product(back, y.rotation), offset, _invertible(y.scale / x.scale)
        )

    def as_matrix(self, x: Similarity) -> Matrix:
        return bordered(ROTATIONS.as_matrix(x.rotation) * x.scale, [x.translation], 1.0)

    def from_matrix(self, rows: Rows) -> Similarity:
        """The nearest R to the corner A, and then the nearest scale, tr(RᵀA) / 3."""
        corner = Mat3.of(rows)
        size = norm(Vec3(norm(corner.x), norm(corner.y), norm(corner.z))) / math.sqrt(3.0)
        rotation = ROTATIONS.from_matrix([*(corner * (1.0 / size)).rows, rows[3]])
        r = ROTATIONS.as_matrix(rotation)
        scale = (dot(r.x, corner.x) + dot(r.y, corner.y) + dot(r.z, corner.z)) / 3.0
        return Similarity(rotation, _last_column(rows), scale)

    def wedge(self, tangent: ScaledTwist) -> Matrix:
        return bordered(skew(tangent.phi, tangent.sigma), [tangent.rho], 0.0)

    def vee(self, rows: Rows) -> ScaledTwist:
        """The mean of the diagonal is written so as to be exact for a wedge."""
        x, y, z = Mat3.of(rows).diagonal
        return ScaledTwist(_last_column(rows), ROTATIONS.vee(rows), x + ((y - x) + (z - x)) / 3.0)

    def adjoint(self, x: Similarity) -> Matrix:
        r, p = ROTATIONS.as_matrix(x.rotation), x.translation
        return _triangular(r * x.scale, skew_times(p, r), -p, r, 1.0)

    def small_adjoint(self, tangent: ScaledTwist) -> Matrix:
        rho, phi = tangent.rho, tangent.phi
        return _triangular(skew(phi, tangent.sigma), skew(rho), -rho, skew(phi), 0.0)

    def left_jacobian(self, tangent: ScaledTwist) -> Matrix:
        """[[W, Q, −Nρ], [0, J(φ), 0], [0, 0, 1]], with Q = ∂p/∂φ + [p]× J(φ) and p = Wρ."""
        once, twice = spiral_functions.integrals(tangent.phi, tangent.sigma)
        rho, rotations = tangent.rho, ROTATIONS.left_jacobian(tangent.phi)
        turning = once.derivative_applied_to(rho) + skew_times(once @ rho, rotations)
        return _triangular(once.matrix(), turning, -(twice @ rho), rotations, 1.0)

    def left_jacobian_inverse(self, tangent: ScaledTwist) -> Matrix:
        """[[W⁻¹, −W⁻¹ Q J⁻¹, W⁻¹Nρ], [0, J⁻¹, 0], [0, 0, 1]]."""
        once, twice = spiral_functions.integrals(tangent.phi, tangent.sigma)
        rho, back = tangent.rho, once.inverse().matrix()
        rotations = ROTATIONS.left_jacobian_inverse(tangent.phi)
        turning = once.derivative_applied_to(rho) @ rotations + skew(once @ rho)  # Q J⁻¹.
        return _triangular(back, -(back @ turning), back @ (twice @ rho), rotations, 1.0)

    def act(self, x: Similarity, point: Vec3) -> Vec3:
        return rotate(x.rotation, point) * x.scale + x.translation

    def act_element_jacobian(self, x: Similarity, point: Vec3) -> Matrix:
        linear = self.act_point_jacobian(x, point)
        turning = ROTATIONS.act_element_jacobian(x.rotation, point) * x.scale
        return blocks([linear, turning, column(linear @ point)])

    def act_point_jacobian(self, x: Similarity, point: Vec3) -> Mat3:
        return ROTATIONS.as_matrix(x.rotation) * x.scale


SIMILARITIES = Similarities()
