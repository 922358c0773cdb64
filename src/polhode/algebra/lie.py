"""What follows from the definition of a Lie group: the derived operations, and every Jacobian.

Each is a derivative under right trivialisation, log(f(X)⁻¹ f(X exp(d))) = J d + O(|d|²), as in
Solà, Deray and Atchuthan, "A micro Lie theory for state estimation in robotics", arXiv:1812.01537.
Each kernel has the name and the arguments of the public method that it serves.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, Protocol, Self, TypeVar

from polhode.algebra.blocks import Block, Matrix, column, zeros
from polhode.algebra.matrix import Rows
from polhode.jit import select


class Tangent(Protocol):
    def __iter__(self) -> Iterator[float]: ...
    def __neg__(self) -> Self: ...
    def __mul__(self, scale: float) -> Self: ...


class Linear(Block, Protocol):
    """A map from tangents to tangents."""

    def __neg__(self) -> Self: ...
    def __mul__(self, scale: float) -> Self: ...
    def __matmul__(self, other: Any) -> Any: ...


X = TypeVar("X")
T = TypeVar("T", bound=Tangent)
P = TypeVar("P")


class LieGroup(ABC, Generic[X, T, P]):
    """The kernels of a group with elements X and tangents T, which acts on points P."""

    @abstractmethod
    def exp_map(self, tangent: T) -> X: ...
    @abstractmethod
    def log_map(self, x: X) -> T: ...
    @abstractmethod
    def product(self, x: X, y: X) -> X: ...
    @abstractmethod
    def inverse(self, x: X) -> X: ...
    @abstractmethod
    def adjoint(self, x: X) -> Linear: ...
    @abstractmethod
    def small_adjoint(self, tangent: T) -> Linear: ...
    @abstractmethod
    def left_jacobian(self, tangent: T) -> Linear: ...
    @abstractmethod
    def left_jacobian_inverse(self, tangent: T) -> Linear: ...
    @abstractmethod
    def wedge(self, tangent: T) -> Block: ...
    @abstractmethod
    def vee(self, rows: Rows) -> T: ...
    @abstractmethod
    def as_matrix(self, x: X) -> Block: ...
    @abstractmethod
    def from_matrix(self, rows: Rows) -> X: ...
    @abstractmethod
    def act(self, x: X, point: P) -> P: ...
    @abstractmethod
    def act_element_jacobian(self, x: X, point: P) -> Block: ...
    @abstractmethod
    def act_point_jacobian(self, x: X, point: P) -> Block: ...

    def between(self, x: X, y: X) -> X:
        """x⁻¹ y."""
        return self.product(self.inverse(x), y)

    def right_jacobian(self, tangent: T) -> Linear:
        return self.left_jacobian(-tangent)

    def right_jacobian_inverse(self, tangent: T) -> Linear:
        return self.left_jacobian_inverse(-tangent)

    def exp_map_jacobian(self, tangent: T) -> Linear:
        return self.right_jacobian(tangent)

    def log_map_jacobian(self, x: X) -> Linear:
        return self.right_jacobian_inverse(self.log_map(x))

    def inverse_jacobian(self, x: X) -> Linear:
        return -self.adjoint(x)

    def product_left_factor_jacobian(self, x: X, y: X) -> Linear:
        return self.adjoint(self.inverse(y))

    def product_right_factor_jacobian(self, x: X, y: X) -> Matrix:
        dof = len(self.adjoint(y).rows)
        return zeros(dof, dof).plus_diagonal(1.0)

    def plus(self, x: X, tangent: T) -> X:
        return self.product(x, self.exp_map(tangent))

    def plus_element_jacobian(self, x: X, tangent: T) -> Linear:
        return self.adjoint(self.exp_map(-tangent))

    def plus_tangent_jacobian(self, x: X, tangent: T) -> Linear:
        return self.right_jacobian(tangent)

    def minus(self, y: X, x: X) -> T:
        return self.log_map(self.between(x, y))

    def minus_minuend_jacobian(self, y: X, x: X) -> Linear:
        return self.right_jacobian_inverse(self.minus(y, x))

    def minus_subtrahend_jacobian(self, y: X, x: X) -> Linear:
        return -self.left_jacobian_inverse(self.minus(y, x))

    def interpolate(self, start: X, end: X, fraction: float) -> X:
        return self.plus(start, self.minus(end, start) * fraction)

    def interpolate_start_jacobian(self, start: X, end: X, fraction: float) -> Matrix:
        return self._end_share(start, end, fraction, complement=True)

    def interpolate_end_jacobian(self, start: X, end: X, fraction: float) -> Matrix:
        return self._end_share(start, end, fraction, complement=False)

    def interpolate_fraction_jacobian(self, start: X, end: X, fraction: float) -> Matrix:
        return column(self.minus(end, start))

    def _end_share(self, start: X, end: X, t: float, complement: bool) -> Matrix:
        """t J_r(t τ) J_r⁻¹(τ), or its complement to I, which is the same with 1 − t and −τ.

        The product cancels as t nears 1, so whichever of the two is at most half-way is computed.
        """
        direction, share = select(t > 0.5, (-1.0, 1.0 - t), (1.0, t))
        path = self.minus(end, start) * direction
        both = self.right_jacobian(path * share) @ self.right_jacobian_inverse(path)
        sign = -direction if complement else direction
        return Matrix((both * (sign * share)).rows).plus_diagonal(0.5 - 0.5 * sign)
