"""Rotations in the plane, as unit complex numbers."""

import math
from collections.abc import Iterator

from polhode.algebra.blocks import (
    Matrix,
    border_defects,
    column,
    one_if_rigid,
    sum_of_squares,
    zeros,
)
from polhode.algebra.elementary import atan2, sin_cos
from polhode.algebra.lie import LieGroup
from polhode.algebra.matrix import Rows
from polhode.jit import branches, select, sqrt, suited, value


@value
class Complex:
    """A vector in the plane, or the map that turns and scales by it."""

    x: float
    y: float

    @property
    def rows(self) -> Rows:
        return (self.x, -self.y), (self.y, self.x)

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y))

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.x + other.x, self.y + other.y)

    def __neg__(self) -> "Complex":
        return Complex(-self.x, -self.y)

    def __mul__(self, scale: float) -> "Complex":
        return Complex(self.x * scale, self.y * scale)

    def __matmul__(self, other: "Complex") -> "Complex":
        return Complex(self.x * other.x - self.y * other.y, self.x * other.y + self.y * other.x)

    def times_i(self) -> "Complex":
        return Complex(-self.y, self.x)

    def squared_norm(self) -> float:
        return self.x * self.x + self.y * self.y


@value
class Angle:
    radians: float

    def __iter__(self) -> Iterator[float]:
        yield self.radians

    def __neg__(self) -> "Angle":
        return Angle(-self.radians)

    def __mul__(self, scale: float) -> "Angle":
        return Angle(self.radians * scale)


_ONE = column([1.0])


class PlanarRotations(LieGroup[Complex, Angle, Complex]):
    def exp_map(self, angle: Angle) -> Complex:
        sin, cos = sin_cos(angle.radians)
        return Complex(cos, sin)

    def log_map(self, z: Complex) -> Angle:
        return Angle(atan2(z.y, z.x))

    def product(self, a: Complex, b: Complex) -> Complex:
        """With one Newton step towards unit length, so that long chains do not drift."""
        z = a @ b
        return z * (1.5 - 0.5 * z.squared_norm())

    def inverse(self, z: Complex) -> Complex:
        return Complex(z.x, -z.y)

    def as_matrix(self, z: Complex) -> Complex:
        return z

    @branches
    def from_matrix(self, rows: Rows) -> Complex:
        """The rotation nearest to the corner of a matrix that is rigid to rounding, or else NaN."""
        (a, b, *_), (c, d, *_) = rows[:2]
        z = Complex(a + d, c - b)
        excess = z.squared_norm() - 4.0
        defect = sum_of_squares([excess, a - d, c + b, *border_defects(rows, 2)])
        if defect < suited(defect, 1e-16, 1e-10):
            return z * (0.5 - 0.0625 * excess)  # So near that 1 / |z| is linear to rounding.
        length = sqrt(z.squared_norm())  # Near 2 for a rotation, and near 0 for a reflection.
        return z * (one_if_rigid(rows, 2) / select(length > 1.0, length, math.nan))

    def wedge(self, angle: Angle) -> Complex:
        return Complex(0.0, angle.radians)

    def vee(self, rows: Rows) -> Angle:
        return Angle(0.5 * rows[1][0] - 0.5 * rows[0][1])

    def adjoint(self, z: Complex) -> Matrix:
        return _ONE

    def small_adjoint(self, angle: Angle) -> Matrix:
        return zeros(1, 1)

    def left_jacobian(self, angle: Angle) -> Matrix:
        return _ONE

    def left_jacobian_inverse(self, angle: Angle) -> Matrix:
        return _ONE

    def act(self, z: Complex, v: Complex) -> Complex:
        return z @ v

    def act_element_jacobian(self, z: Complex, v: Complex) -> Matrix:
        return column((z @ v).times_i())

    def act_point_jacobian(self, z: Complex, v: Complex) -> Complex:
        return z


PLANAR_ROTATIONS = PlanarRotations()
