"""Rotations in space, as unit quaternions."""

import math
from collections.abc import Sequence

from polhode.algebra import skew_functions
from polhode.algebra.blocks import border_defects, one_if_rigid, sum_of_squares
from polhode.algebra.elementary import Series, polynomial
from polhode.algebra.lie import LieGroup
from polhode.algebra.matrix import Mat3, Rows, skew, skew_times, unskew
from polhode.algebra.quaternion import Quat, as_matrix, normalized, rotate, squared_norm, unit
from polhode.algebra.skew_functions import SkewFunction
from polhode.algebra.stumpff import Stumpff
from polhode.algebra.vector import Vec3, cross, dot
from polhode.jit import branches, copysign, select, suited, value

_HALF_ANGLE = Stumpff("c0 c1", half_angle=True)

# (φ / sin φ − 1) / u as a polynomial in u = 1 − cos φ on [0, 1]: Chebyshev fits, good to 3e-17 and
# 6e-8.
_ARC = Series.of(
    (0.33333333333333337, 0.1333333333333216, 0.057142857144574496, 0.025396825297269287,
     0.011544014593116173, 0.0053279483088366185, 0.0024871121300071887, 0.0011638546001328132,
     0.0005940854424188283, 7.211352983263087e-05, 0.000833000937426987, -0.0019569674992866073,
     0.0045212623352351, -0.007800214739855487, 0.010588885862776898, -0.011041195077543494,
     0.008721864552393708, -0.005044212363588533, 0.002023068410342283, -0.0005042029562849602,
     5.9559620437726244e-05),
    (0.33333337, 0.13332844, 0.057271484, 0.024114098, 0.017840922, -0.0116120735, 0.028214589,
     -0.019945957, 0.008251406),
)  # fmt: skip


class Rotations(LieGroup[Quat, Vec3, Vec3]):
    def exp_map(self, phi: Vec3) -> Quat:
        """(cos(θ/2), sin(θ/2) φ/θ), where θ = |φ|."""
        cos, sinc = _HALF_ANGLE(dot(phi, phi))
        return Quat.of(cos, phi * (0.5 * sinc))

    def log_map(self, q: Quat) -> Vec3:
        """The shortest φ for ±q. As w = cos(θ/2), θ / sin(θ/2) is a function of w alone."""
        u = 1.0 - abs(q.w)
        return _log(q, u, _arc(u))

    def log_and_inverse_jacobian(self, q: Quat) -> SkewFunction:
        """J⁻¹ at φ = log q, with that φ. Its d = (1 − (θ/2) cot(θ/2)) / θ² follows from w too."""
        w = abs(q.w)
        arc = _arc(u := 1.0 - w)
        ratio = 1.0 + u * arc  # (θ/2) / sin(θ/2)
        d = (1.0 - w * arc) / (4.0 * (1.0 + w) * (ratio * ratio))
        return SkewFunction(_log(q, u, arc), 1.0, -0.5, d)

    def log_map_jacobian(self, q: Quat) -> Mat3:
        return self.log_and_inverse_jacobian(q).matrix().T

    def product(self, p: Quat, q: Quat) -> Quat:
        return _polished(p @ q)

    def inverse(self, q: Quat) -> Quat:
        return q.conjugate()

    def as_matrix(self, q: Quat) -> Mat3:
        return as_matrix(q)

    def from_matrix(self, rows: Rows) -> Quat:
        """The rotation nearest to the corner of a matrix that is rigid to rounding, or else NaN."""
        q = _nearest(rows)
        return unit(q) * copysign(1.0, q.w)

    def adjoint(self, q: Quat) -> Mat3:
        return self.as_matrix(q)

    def small_adjoint(self, phi: Vec3) -> Mat3:
        return skew(phi)

    def wedge(self, phi: Vec3) -> Mat3:
        return skew(phi)

    def vee(self, rows: Rows) -> Vec3:
        return unskew(Mat3.of(rows))

    def left_jacobian(self, phi: Vec3) -> Mat3:
        return skew_functions.left_jacobian(phi).matrix()

    def left_jacobian_inverse(self, phi: Vec3) -> Mat3:
        return skew_functions.left_jacobian_inverse(phi).matrix()

    def act(self, q: Quat, v: Vec3) -> Vec3:
        return rotate(q, v)

    def act_element_jacobian(self, q: Quat, v: Vec3) -> Mat3:
        """−R [v]×."""
        return skew_times(v, self.as_matrix(q).T).T

    def act_point_jacobian(self, q: Quat, v: Vec3) -> Mat3:
        return self.as_matrix(q)


ROTATIONS = Rotations()


def step_constant_rate(q: Quat, rate_body: Vec3, dt: float) -> Quat:
    """q ⊗ exp(ω Δt), renormalised (Solà, arXiv:1711.02508, eq. 215)."""
    return ROTATIONS.plus(normalized(q), rate_body * dt)


@value
class Pull:
    """What Newton's method on Σ w θ² / 2 needs of rotations that lie at angles θ from a centre.

    Let centre⁻¹ q = (c, v) and f(c) = arccos c / |v|, so that its logarithm is 2 f v. With
    G = −Σ w f′ v vᵀ and weights that sum to one, the Hessian is (1 − tr G) I + G.
    """

    half_log: Vec3  # Σ w f v.
    diagonal: Vec3  # Of G.
    others: Vec3  # Its entries xy, yz and zx.

    def including(self, centre: Quat, q: Quat, weight: float) -> "Pull":
        offset = centre.conjugate() @ q
        c, v = abs(offset.w), offset.vector
        arc = _paired(_ARC, 1.0 - c)
        # Little is left to do once the polynomial is known, so the processor does not wait for it.
        signed, share = copysign(weight, offset.w), weight / (1.0 + c)
        g = v * (share - (share * c) * arc)
        return Pull(
            self.half_log + v * (signed + (signed * (1.0 - c)) * arc),
            self.diagonal + Vec3(g.x * v.x, g.y * v.y, g.z * v.z),
            self.others + Vec3(g.x * v.y, g.y * v.z, g.z * v.x),
        )

    def newton_step(self) -> Vec3:
        (xx, yy, zz), (xy, yz, zx) = self.diagonal, self.others
        rows = (1.0 - (yy + zz), xy, zx), (xy, 1.0 - (zz + xx), yz), (zx, yz, 1.0 - (xx + yy))
        return Mat3.of(rows).inverse() @ (self.half_log * 2.0)


def _arc(u: float) -> float:
    """`_ARC` at u. Its first terms decide the rounding, and the others the wait."""
    return _ARC.applied(u, lambda terms: polynomial([*terms[:2], _paired(terms[2:], u)], u))


def _log(q: Quat, u: float, arc: float) -> Vec3:
    """Given u = 1 − |w|, and its `_arc`."""
    return q.vector * copysign(2.0 + 2.0 * u * arc, q.w)


def _paired(coefficients: Sequence[float], x: float) -> float:
    """`polynomial` by Estrin's scheme, whose longest chain of operations is much shorter."""
    pairs = [polynomial(coefficients[at : at + 2], x) for at in range(0, len(coefficients), 2)]
    return _paired(pairs, x * x) if len(pairs) > 1 else pairs[0]


def _polished(q: Quat) -> Quat:
    """One Newton step towards unit length, so that long chains of products do not drift."""
    return q * (1.5 - 0.5 * squared_norm(q))


@branches
def _nearest(rows: Rows) -> Quat:
    """The dominant eigenvector of Davenport's matrix K + I, which is 4qqᵀ for an exact rotation.

    Its column with the largest diagonal entry is Shepperd's estimate. The other eigenvalues are as
    small as the matrix's defect, so each power iteration gains three digits or more.
    """
    m = Mat3.of(rows)
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = m.rows
    k = (
        Quat((1.0 + xx) + (yy + zz), zy - yz, xz - zx, yx - xy),
        Quat(zy - yz, (1.0 + xx) - (yy + zz), xy + yx, xz + zx),
        Quat(xz - zx, xy + yx, (1.0 - xx) + (yy - zz), yz + zy),
        Quat(yx - xy, xz + zx, yz + zy, (1.0 - xx) - (yy - zz)),
    )

    def iterate(q: Quat) -> Quat:
        return (k[0] * q.w + k[1] * q.x) + (k[2] * q.y + k[3] * q.z)

    _, q = _larger(_larger((k[0].w, k[0]), (k[1].x, k[1])), _larger((k[2].y, k[2]), (k[3].z, k[3])))
    better = iterate(q)
    # The eigenvalues' squares sum to 4 + 4 |M|². So if one is 4 and |M|² is 3, the others vanish.
    excess = dot(m.x, m.x) + dot(m.y, m.y) + dot(m.z, m.z) - 3.0
    defect = sum_of_squares([excess, *border_defects(rows, 3), *(better - q * 4.0)])
    if defect < suited(defect, 1e-22, 1e-9):
        return better
    one = select(dot(m.x, cross(m.y, m.z)) > 0.0, one_if_rigid(rows, 3), math.nan)
    return iterate(iterate(iterate(iterate(better)))) * one


@branches
def _larger(a: tuple[float, Quat], b: tuple[float, Quat]) -> tuple[float, Quat]:
    return a if a[0] >= b[0] else b
