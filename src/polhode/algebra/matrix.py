"""3 × 3 matrices."""

from collections.abc import Sequence
from typing import overload

from polhode.algebra.vector import Vec3, cross, dot
from polhode.jit import value

Rows = Sequence[Sequence[float]]


@value
class Mat3:
    """A matrix, as its three rows."""

    x: Vec3
    y: Vec3
    z: Vec3

    @staticmethod
    def of(rows: Rows) -> "Mat3":
        """The top left corner of a matrix."""
        return Mat3(Vec3(*rows[0][:3]), Vec3(*rows[1][:3]), Vec3(*rows[2][:3]))

    @property
    def rows(self) -> Rows:
        x, y, z = self.x, self.y, self.z
        return (x.x, x.y, x.z), (y.x, y.y, y.z), (z.x, z.y, z.z)

    @property
    def T(self) -> "Mat3":
        return Mat3.of(tuple(zip(*self.rows, strict=True)))

    @property
    def diagonal(self) -> Vec3:
        return Vec3(self.x.x, self.y.y, self.z.z)

    def full(self) -> "Mat3":
        return self

    def inverse(self) -> "Mat3":
        """By Cramer's rule, for a positive trace, which keeps the products within range."""
        scale = 1.0 / (self.x.x + self.y.y + self.z.z)
        x, y, z = self.x * scale, self.y * scale, self.z * scale
        cofactors = Mat3(cross(y, z), cross(z, x), cross(x, y))
        return cofactors.T * (scale / dot(x, cofactors.x))

    def __add__(self, other: "Mat3") -> "Mat3":
        return Mat3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Mat3") -> "Mat3":
        return Mat3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Mat3":
        return Mat3(-self.x, -self.y, -self.z)

    def __mul__(self, scale: float) -> "Mat3":
        return Mat3(self.x * scale, self.y * scale, self.z * scale)

    @overload
    def __matmul__(self, other: Vec3) -> Vec3: ...
    @overload
    def __matmul__(self, other: "Mat3") -> "Mat3": ...
    def __matmul__(self, other: "Vec3 | Mat3") -> "Vec3 | Mat3":
        if isinstance(other, Vec3):
            return Vec3(dot(self.x, other), dot(self.y, other), dot(self.z, other))
        columns = other.T
        return Mat3(columns @ self.x, columns @ self.y, columns @ self.z)


@value
class Diagonal:
    """A diagonal matrix. Kernels are never simplified, so known zeros need a type of their own."""

    entries: Vec3

    def full(self, zero: float = 0.0) -> Mat3:
        x, y, z = self.entries
        return Mat3(Vec3(x, zero, zero), Vec3(zero, y, zero), Vec3(zero, zero, z))

    def inverse(self) -> "Diagonal":
        return Diagonal(Vec3(*(1.0 / entry for entry in self.entries)))

    def __matmul__(self, vector: Vec3) -> Vec3:
        entries = self.entries
        return Vec3(entries.x * vector.x, entries.y * vector.y, entries.z * vector.z)


def skew(v: Vec3, diagonal: float = 0.0) -> Mat3:
    """[v]× + diagonal · I, where [v]× u = v × u."""
    return Mat3(Vec3(diagonal, -v.z, v.y), Vec3(v.z, diagonal, -v.x), Vec3(-v.y, v.x, diagonal))


def unskew(m: Mat3) -> Vec3:
    """The v whose [v]× is the antisymmetric part of m."""
    return Vec3(m.z.y, m.x.z, m.y.x) * 0.5 - Vec3(m.y.z, m.z.x, m.x.y) * 0.5


def skew_times(v: Vec3, m: Mat3) -> Mat3:
    """[v]× m."""
    return Mat3(m.z * v.y - m.y * v.z, m.x * v.z - m.z * v.x, m.y * v.x - m.x * v.y)


def outer(a: Vec3, b: Vec3) -> Mat3:
    """a bᵀ."""
    return Mat3(b * a.x, b * a.y, b * a.z)
