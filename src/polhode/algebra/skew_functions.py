"""Functions of Ω = [φ]×, with their derivatives in φ.

As Ω³ = −θ² Ω, any power series in Ω is a₀ I + a₁ Ω + a₂ Ω², where a₁ and a₂ depend on θ².
"""

from polhode.algebra.matrix import Mat3, outer, skew
from polhode.algebra.stumpff import Stumpff
from polhode.algebra.vector import Vec3, cross, dot
from polhode.jit import value

_FIRST = Stumpff("c2 c3")
_FIRST_WITH_SLOPES = Stumpff("c2 c3 c2' c3'")
_BOTH_WITH_SLOPES = Stumpff("c2 c3 c4 c2' c3' c4'")
_HALF_SINC = Stumpff("c1 c1' c1''", half_angle=True)


@value
class SkewFunction:
    phi: Vec3
    a0: float
    a1: float
    a2: float
    slopes: tuple[float, ...] = ()  # Of a₁ and a₂ in θ², where derivatives are wanted.

    def __matmul__(self, u: Vec3) -> Vec3:
        once = cross(self.phi, u)
        return u * self.a0 + (once * self.a1 + cross(self.phi, once) * self.a2)

    def matrix(self) -> Mat3:
        """With Ω² = φφᵀ − θ² I."""
        phi = self.phi
        return skew(phi * self.a1, self.a0 - self.a2 * dot(phi, phi)) + outer(phi * self.a2, phi)

    def inverse(self) -> "SkewFunction":
        """Its eigenvalues are a₀ along φ, and a₀ − θ² a₂ ± iθ a₁ across it. It has no slopes."""
        x, along = dot(self.phi, self.phi), 1.0 / self.a0
        a1, a2 = self.a1 * along, self.a2 * along
        real = 1.0 - x * a2
        across = along / (real * real + x * (a1 * a1))
        return SkewFunction(self.phi, along, -a1 * across, (a1 * a1 - a2 * real) * across)

    def derivative_along(self, rho: Vec3) -> Mat3:
        """The derivative of the matrix as φ moves along ρ."""
        phi, a2, (slope1, slope2) = self.phi, self.a2, self.slopes
        growth = 2.0 * dot(phi, rho)  # Of θ².
        return (
            skew(rho * self.a1 + phi * (growth * slope1), -growth * (a2 + slope2 * dot(phi, phi)))
            + outer(phi, rho * a2 + phi * (growth * slope2))
            + outer(rho * a2, phi)
        )

    def derivative_applied_to(self, u: Vec3) -> Mat3:
        """The derivative in φ of the vector `self @ u`."""
        phi, a2, (slope1, slope2) = self.phi, self.a2, self.slopes
        along_phi = SkewFunction(phi, -a2, slope1, slope2) @ u
        return (
            skew(u * -self.a1, a2 * dot(phi, u)) + outer(phi * a2, u) + outer(along_phi * 2.0, phi)
        )


def left_jacobian(phi: Vec3, *, with_slopes: bool = False) -> SkewFunction:
    """J = Σ Ωⁿ / (n + 1)! = I + c₂ Ω + c₃ Ω²."""
    c2, c3, *slopes = (_FIRST_WITH_SLOPES if with_slopes else _FIRST)(dot(phi, phi))
    return SkewFunction(phi, 1.0, c2, c3, tuple(slopes))


def integrals(phi: Vec3) -> tuple[SkewFunction, SkewFunction]:
    """J, and N = Σ Ωⁿ / (n + 2)! = ½ I + c₃ Ω + c₄ Ω²: exp(sΩ) integrated once and twice."""
    c2, c3, c4, slope2, slope3, slope4 = _BOTH_WITH_SLOPES(dot(phi, phi))
    return (
        SkewFunction(phi, 1.0, c2, c3, (slope2, slope3)),
        SkewFunction(phi, 0.5, c3, c4, (slope3, slope4)),
    )


def cotangent_remainder(angle_squared: float) -> tuple[float, float]:
    """d = (1 − (θ/2) cot(θ/2)) / θ², and its slope in θ².

    In terms of the half angle d = −c₁′ / (2 c₁), which cancels neither at zero nor at a half turn.
    """
    c1, slope, curvature = _HALF_SINC(angle_squared)
    ratio = slope / c1
    return -0.5 * ratio, 0.125 * (ratio * ratio - curvature / c1)


def left_jacobian_inverse(phi: Vec3) -> SkewFunction:
    """J⁻¹ = I − ½ Ω + d Ω²."""
    d, slope = cotangent_remainder(dot(phi, phi))
    return SkewFunction(phi, 1.0, -0.5, d, (0.0, slope))
