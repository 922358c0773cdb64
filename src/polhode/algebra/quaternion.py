"""Hamilton quaternions.

Equations are numbered as in Solà, "Quaternion kinematics for the error-state Kalman filter",
arXiv:1711.02508.
"""

import math
from collections.abc import Iterator

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import RESCALE, Vec3, cross, dot
from polhode.jit import branches, select, sqrt, suited, value
from polhode.jit.precision import FLOAT32, FLOAT64

_RESCALE = RESCALE, 2.0**80  # In float64 and in float32.
_LEAST_RESCALED = (FLOAT64.least * _RESCALE[0]) ** 2, (FLOAT32.least * _RESCALE[1]) ** 2


@value
class Quat:
    """A Hamilton quaternion, for your own models and controllers. `p @ q` is their product.

    >>> ph.Quat(0.5, 0.5, 0.5, 0.5).rotate(ph.Vec3(1.0, 0.0, 0.0))
    Vec3(x=0.0, y=1.0, z=0.0)
    """

    w: float
    x: float
    y: float
    z: float

    @staticmethod
    def of(scalar: float, vector: Vec3) -> "Quat":
        return Quat(scalar, vector.x, vector.y, vector.z)

    @property
    def vector(self) -> Vec3:
        return Vec3(self.x, self.y, self.z)

    def __iter__(self) -> Iterator[float]:
        return iter((self.w, self.x, self.y, self.z))

    def __add__(self, other: "Quat") -> "Quat":
        return Quat(self.w + other.w, self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Quat") -> "Quat":
        return Quat(self.w - other.w, self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Quat":
        return Quat(-self.w, -self.x, -self.y, -self.z)

    def __mul__(self, scale: float) -> "Quat":
        if isinstance(scale, Quat | Vec3):
            raise TypeError(
                "* scales a Quat by a number. Compose two with p @ q, or turn a Vec3 with "
                "q.rotate(v)."
            )
        return Quat(self.w * scale, self.x * scale, self.y * scale, self.z * scale)

    __rmul__ = __mul__

    def __truediv__(self, scale: float) -> "Quat":
        return Quat(self.w / scale, self.x / scale, self.y / scale, self.z / scale)

    def __matmul__(self, other: "Quat") -> "Quat":
        """Hamilton's product, in which ij = k."""
        return self * other.w + _times_vector(self, other.vector)

    def conjugate(self) -> "Quat":
        return Quat(self.w, -self.x, -self.y, -self.z)

    def rotate(self, v: Vec3) -> Vec3:
        """For an attitude, from body axes to the world. Its `conjugate` goes the other way."""
        return rotate(self, v)


def _times_vector(q: Quat, v: Vec3) -> Quat:
    """q ⊗ (0, v)."""
    u = q.vector
    return Quat.of(-dot(u, v), v * q.w + cross(u, v))


def squared_norm(q: Quat) -> float:
    return (q.w * q.w + q.x * q.x) + (q.y * q.y + q.z * q.z)


def unit(q: Quat) -> Quat:
    """q / |q| for a length that can be squared. NaN, and never zero, for one that cannot."""
    squared = squared_norm(q)
    return q * (sqrt(squared) / squared)


@branches
def _rescaled(q: Quat) -> Quat:
    """A positive multiple of q whose length can be squared. NaN for a subnormal length."""
    squared = squared_norm(q)
    if (squared > suited(squared, 1e-200, 1e-30)) & (squared < suited(squared, 1e200, 1e30)):
        return q
    if squared > 1.0:
        return q / suited(squared, *_RESCALE)
    q = q * suited(squared, *_RESCALE)
    return q * select(squared_norm(q) >= suited(squared, *_LEAST_RESCALED), 1.0, math.nan)


def normalized(q: Quat) -> Quat:
    """q / |q| for any length that is a normal float, and NaN for the rest."""
    return unit(_rescaled(q))


def as_matrix(q: Quat) -> Mat3:
    """The R with R v = q ⊗ v ⊗ q*."""
    w, x, y, z = q.w, q.x, q.y, q.z
    ww, xx, yy, zz = w * w, x * x, y * y, z * z
    x2, y2, z2 = x + x, y + y, z + z
    return Mat3(
        Vec3((ww + xx) - (yy + zz), x2 * y - z2 * w, x2 * z + y2 * w),
        Vec3(x2 * y + z2 * w, (ww + yy) - (xx + zz), y2 * z - x2 * w),
        Vec3(x2 * z - y2 * w, y2 * z + x2 * w, (ww + zz) - (xx + yy)),
    )


def rotate(q: Quat, v: Vec3) -> Vec3:
    """q ⊗ v ⊗ q* for a unit q."""
    return as_matrix(q) @ v


def rotate_z(q: Quat, length: float) -> Vec3:
    """`rotate` of (0, 0, length), in a third of the operations."""
    twice = length + length
    return Vec3(
        twice * (q.x * q.z + q.w * q.y),
        twice * (q.y * q.z - q.w * q.x),
        length - twice * (q.x * q.x + q.y * q.y),
    )


def rate_of(q: Quat, slope: Quat) -> Vec3:
    """The ω whose `derivative` is `slope`."""
    return (q.conjugate() @ slope).vector * (2.0 / squared_norm(q))


def derivative(q: Quat, rate_body: Vec3) -> Quat:
    """q̇ = ½ q ⊗ (0, ω), eq. 200."""
    return _times_vector(q, rate_body * 0.5)
