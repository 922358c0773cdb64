"""A rotation with k vectors that move with it: SE(3) for k = 1, and SE₂(3) for k = 2.

Every map between tangents has one shape, [[A, 0, B₁], [0, A, B₂], [0, 0, A]]. For a function f of
the small adjoint, A is f(Ω) and Bᵢ is the derivative of f(Ω) along ρᵢ.
"""

from collections.abc import Iterator, Sequence

from polhode.algebra import skew_functions
from polhode.algebra.blocks import Block, Matrix, blocks, bordered, zeros
from polhode.algebra.lie import LieGroup
from polhode.algebra.matrix import Mat3, Rows, skew, skew_times
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.skew_functions import SkewFunction
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3
from polhode.jit import value

NONE = zeros(3, 3)


@value
class Pose:
    rotation: Quat
    vectors: tuple[Vec3, ...]  # Position, then velocity. A matrix has them the other way round.


@value
class Twist:
    vectors: tuple[Vec3, ...]
    rotation: Vec3

    def __iter__(self) -> Iterator[float]:
        return (number for part in (*self.vectors, self.rotation) for number in part)

    def __neg__(self) -> "Twist":
        return Twist(tuple(-rho for rho in self.vectors), -self.rotation)

    def __mul__(self, scale: float) -> "Twist":
        return Twist(tuple(rho * scale for rho in self.vectors), self.rotation * scale)


def _triangular(diagonal: Mat3, last_column: Sequence[Mat3]) -> Matrix:
    count = len(last_column)
    bands: list[list[Block]] = [
        [*(diagonal if j == i else NONE for j in range(count)), last]
        for i, last in enumerate([*last_column, diagonal])
    ]
    return blocks(*bands)


def _lifted(function: SkewFunction, twist: Twist) -> Matrix:
    return _triangular(function.matrix(), [function.derivative_along(rho) for rho in twist.vectors])


def _columns(rows: Rows) -> tuple[Vec3, ...]:
    return tuple(Vec3(rows[0][j], rows[1][j], rows[2][j]) for j in range(len(rows) - 1, 2, -1))


class Poses(LieGroup[Pose, Twist, Vec3]):
    def exp_map(self, twist: Twist) -> Pose:
        jacobian = skew_functions.left_jacobian(twist.rotation)
        return Pose(ROTATIONS.exp_map(twist.rotation), tuple(jacobian @ v for v in twist.vectors))

    def log_map(self, x: Pose) -> Twist:
        inverse = ROTATIONS.log_and_inverse_jacobian(x.rotation)
        return Twist(tuple(inverse @ p for p in x.vectors), inverse.phi)

    def product(self, x: Pose, y: Pose) -> Pose:
        pairs = zip(x.vectors, y.vectors, strict=True)
        vectors = tuple(a + rotate(x.rotation, b) for a, b in pairs)
        return Pose(ROTATIONS.product(x.rotation, y.rotation), vectors)

    def inverse(self, x: Pose) -> Pose:
        back = x.rotation.conjugate()
        return Pose(back, tuple(-rotate(back, p) for p in x.vectors))

    def between(self, x: Pose, y: Pose) -> Pose:
        """Subtracts before it rotates, so neighbours far from the origin keep their digits."""
        back, pairs = x.rotation.conjugate(), zip(x.vectors, y.vectors, strict=True)
        return Pose(
            ROTATIONS.product(back, y.rotation), tuple(rotate(back, b - a) for a, b in pairs)
        )

    def as_matrix(self, x: Pose) -> Matrix:
        return bordered(ROTATIONS.as_matrix(x.rotation), x.vectors[::-1], 1.0)

    def from_matrix(self, rows: Rows) -> Pose:
        return Pose(ROTATIONS.from_matrix(rows), _columns(rows))

    def wedge(self, twist: Twist) -> Matrix:
        return bordered(skew(twist.rotation), twist.vectors[::-1], 0.0)

    def vee(self, rows: Rows) -> Twist:
        return Twist(_columns(rows), ROTATIONS.vee(rows))

    def adjoint(self, x: Pose) -> Matrix:
        rotation = ROTATIONS.as_matrix(x.rotation)
        return _triangular(rotation, [skew_times(p, rotation) for p in x.vectors])

    def small_adjoint(self, twist: Twist) -> Matrix:
        return _triangular(skew(twist.rotation), [skew(rho) for rho in twist.vectors])

    def left_jacobian(self, twist: Twist) -> Matrix:
        return _lifted(skew_functions.left_jacobian(twist.rotation, with_slopes=True), twist)

    def left_jacobian_inverse(self, twist: Twist) -> Matrix:
        return _lifted(skew_functions.left_jacobian_inverse(twist.rotation), twist)

    def act(self, x: Pose, point: Vec3) -> Vec3:
        return rotate(x.rotation, point) + x.vectors[0]

    def act_element_jacobian(self, x: Pose, point: Vec3) -> Matrix:
        turning = ROTATIONS.act_element_jacobian(x.rotation, point)
        return blocks([ROTATIONS.as_matrix(x.rotation), *[NONE] * (len(x.vectors) - 1), turning])

    def act_point_jacobian(self, x: Pose, point: Vec3) -> Mat3:
        return ROTATIONS.as_matrix(x.rotation)


POSES = Poses()
