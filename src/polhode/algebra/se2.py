"""Rigid motions of the plane.

In complex numbers the small adjoint is [[iθ, −iρ], [0, 0]]. So a function f of it is
[[f(iθ), −iρ (f(iθ) − f(0)) / iθ], [0, f(0)]].
"""

from collections.abc import Iterator

from polhode.algebra.blocks import Matrix, blocks, bordered
from polhode.algebra.lie import LieGroup
from polhode.algebra.matrix import Rows
from polhode.algebra.skew_functions import cotangent_remainder
from polhode.algebra.so2 import PLANAR_ROTATIONS, Angle, Complex
from polhode.algebra.stumpff import Stumpff
from polhode.jit import select, value

_COEFFICIENTS = Stumpff("c1 c2 c3")


@value
class PlanarPose:
    rotation: Complex
    translation: Complex


@value
class PlanarTwist:
    translation: Complex
    angle: Angle

    def __iter__(self) -> Iterator[float]:
        return iter((*self.translation, *self.angle))

    def __neg__(self) -> "PlanarTwist":
        return PlanarTwist(-self.translation, -self.angle)

    def __mul__(self, scale: float) -> "PlanarTwist":
        return PlanarTwist(self.translation * scale, self.angle * scale)


def _jacobian(theta: float) -> tuple[Complex, Complex]:
    """f = (e^iθ − 1) / iθ, and the factor of ρ in the last column."""
    c1, c2, c3 = _COEFFICIENTS(theta * theta)
    return Complex(c1, theta * c2), Complex(theta * c3, -c2)


def _jacobian_inverse(theta: float) -> tuple[Complex, Complex]:
    """f = iθ / (e^iθ − 1), and the factor of ρ in the last column."""
    d, _ = cotangent_remainder(theta * theta)
    return Complex(1.0 - theta * theta * d, -0.5 * theta), Complex(theta * d, 0.5)


class PlanarPoses(LieGroup[PlanarPose, PlanarTwist, Complex]):
    def exp_map(self, twist: PlanarTwist) -> PlanarPose:
        """Its f is (sin θ + i (1 − cos θ)) / θ, from the rotation that is needed anyway."""
        z, theta = PLANAR_ROTATIONS.exp_map(twist.angle), twist.angle.radians
        sinc = select(theta == 0.0, 1.0, z.y / select(theta == 0.0, 1.0, theta))
        rise, run = select(z.x > 0.0, (sinc * z.y, 1.0 + z.x), (1.0 - z.x, theta))
        return PlanarPose(z, Complex(sinc, rise / run) @ twist.translation)

    def log_map(self, x: PlanarPose) -> PlanarTwist:
        """Its f is (θ/2) (cot(θ/2) − i), with the cotangent from the rotation itself."""
        angle, (cos, sin) = PLANAR_ROTATIONS.log_map(x.rotation), x.rotation
        theta = angle.radians
        rise, run = select(cos > 0.0, (theta * (1.0 + cos), sin), (theta * sin, 1.0 - cos))
        rise, run = select(run == 0.0, (2.0, 1.0), (rise, run))
        return PlanarTwist(Complex(0.5 * (rise / run), -0.5 * theta) @ x.translation, angle)

    def product(self, x: PlanarPose, y: PlanarPose) -> PlanarPose:
        return PlanarPose(
            PLANAR_ROTATIONS.product(x.rotation, y.rotation), self.act(x, y.translation)
        )

    def inverse(self, x: PlanarPose) -> PlanarPose:
        back = PLANAR_ROTATIONS.inverse(x.rotation)
        return PlanarPose(back, -(back @ x.translation))

    def between(self, x: PlanarPose, y: PlanarPose) -> PlanarPose:
        """Subtracts before it rotates, so neighbours far from the origin keep their digits."""
        offset = PLANAR_ROTATIONS.inverse(x.rotation) @ (y.translation + -x.translation)
        return PlanarPose(PLANAR_ROTATIONS.between(x.rotation, y.rotation), offset)

    def as_matrix(self, x: PlanarPose) -> Matrix:
        return bordered(x.rotation, [x.translation], 1.0)

    def from_matrix(self, rows: Rows) -> PlanarPose:
        return PlanarPose(PLANAR_ROTATIONS.from_matrix(rows), Complex(rows[0][2], rows[1][2]))

    def wedge(self, twist: PlanarTwist) -> Matrix:
        return bordered(PLANAR_ROTATIONS.wedge(twist.angle), [twist.translation], 0.0)

    def vee(self, rows: Rows) -> PlanarTwist:
        return PlanarTwist(Complex(rows[0][2], rows[1][2]), PLANAR_ROTATIONS.vee(rows))

    def adjoint(self, x: PlanarPose) -> Matrix:
        return bordered(x.rotation, [-x.translation.times_i()], 1.0)

    def small_adjoint(self, twist: PlanarTwist) -> Matrix:
        return bordered(PLANAR_ROTATIONS.wedge(twist.angle), [-twist.translation.times_i()], 0.0)

    def left_jacobian(self, twist: PlanarTwist) -> Matrix:
        f, factor = _jacobian(twist.angle.radians)
        return bordered(f, [factor @ twist.translation], 1.0)

    def left_jacobian_inverse(self, twist: PlanarTwist) -> Matrix:
        f, factor = _jacobian_inverse(twist.angle.radians)
        return bordered(f, [factor @ twist.translation], 1.0)

    def act(self, x: PlanarPose, point: Complex) -> Complex:
        return x.rotation @ point + x.translation

    def act_element_jacobian(self, x: PlanarPose, point: Complex) -> Matrix:
        return blocks([x.rotation, PLANAR_ROTATIONS.act_element_jacobian(x.rotation, point)])

    def act_point_jacobian(self, x: PlanarPose, point: Complex) -> Complex:
        return x.rotation


PLANAR_POSES = PlanarPoses()
