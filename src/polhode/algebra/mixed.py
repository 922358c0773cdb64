"""The mixed exponential on SE₂(3), and its Jacobians.

Lin, Pant, Perseghetti and Goppert, "On Closed-Form Preintegration for a Class of Mixed-Invariant
Systems in SE_n(3)", IEEE L-CSS, 2025. With B² = 0, and J and N as in `skew_functions.integrals`,

    expm([[Ω, A], [0, B]]) = [[exp Ω, J A + N A B], [0, I + B]].

So for X = [[R, P], [0, I]], with (R_l, P_l) from l and B, and (R_r, P_r) from r and −B,

    R′ = R_r R R_l        P′ = R_r W + P_r (I + B),  where W = R P_l + P (I + B).

A, P and W have the columns velocity and position, as B has. Tangents have position first.
"""

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

from polhode.algebra.blocks import Block, Matrix, blocks, total
from polhode.algebra.matrix import Mat3, Rows, skew_times
from polhode.algebra.quaternion import rotate
from polhode.algebra.se3 import NONE, Pose, Twist
from polhode.algebra.skew_functions import integrals
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3
from polhode.jit import rebuild, select, suited, value
from polhode.jit.precision import in_each_format

C = TypeVar("C", Vec3, Mat3)
Columns = tuple[C, ...]  # Position, then velocity: two vectors, or the derivatives of two.

_NILPOTENT = in_each_format(lambda f: 32 * f.epsilon)


@value
class Coupling:
    """B. Its entry `vp` is how much of the velocity column goes into the position column.

    As in a `Matrix`, an entry that is the integer 0 is zero by structure.
    """

    vv: float
    vp: float
    pv: float
    pp: float

    @staticmethod
    def over(dt: float) -> "Coupling":
        """That of a strapdown step."""
        return Coupling(0, dt, 0, 0)

    @staticmethod
    def checked(rows: Rows) -> "Coupling":
        """NaN unless B² = 0 to rounding, which is to say that trace and determinant vanish."""
        (a, b), (c, d) = rows
        size = abs(a) + abs(b) + abs(c) + abs(d)
        trace, determinant, allowed = a + d, a * d - b * c, suited(size, *_NILPOTENT) * size
        one = select((abs(trace) <= allowed) & (abs(determinant) <= allowed * size), 1.0, math.nan)
        return Coupling(a * one, b * one, c * one, d * one)

    def __neg__(self) -> "Coupling":
        return Coupling(-self.vv, -self.vp, -self.pv, -self.pp)

    def plus_identity(self) -> "Coupling":
        return Coupling(1.0 + self.vv, self.vp, self.pv, 1.0 + self.pp)


def _combined(*terms: tuple[C, float]) -> C:
    present = [item * weight for item, weight in terms if type(weight) is not int]
    return total(present) if present else rebuild(terms[0][0], itertools.repeat(0.0))


def _times(columns: Columns[C], b: Coupling) -> Columns[C]:
    position, velocity = columns
    return _combined((velocity, b.vp), (position, b.pp)), _combined(
        (velocity, b.vv), (position, b.pv)
    )


def _sum(a: Columns[C], b: Columns[C]) -> Columns[C]:
    return a[0] + b[0], a[1] + b[1]


def increment(twist: Twist, b: Coupling) -> Pose:
    """The top rows of expm([[Ω, A], [0, B]])."""
    j, n = integrals(twist.rotation)
    pairs = zip(twist.vectors, _times(twist.vectors, b), strict=True)
    return Pose(ROTATIONS.exp_map(twist.rotation), tuple(j @ a + n @ ab for a, ab in pairs))


def _increment_derivatives(twist: Twist, b: Coupling) -> list[Columns[Mat3]]:
    """Of J A + N A B, in the twist's position, velocity and rotation."""
    j, n = integrals(twist.rotation)
    once, twice = j.matrix(), n.matrix()
    pairs = zip(twist.vectors, _times(twist.vectors, b), strict=True)
    return [
        (once + twice * b.pp, twice * b.pv),
        (twice * b.vp, once + twice * b.vv),
        tuple(j.derivative_applied_to(a) + n.derivative_applied_to(ab) for a, ab in pairs),
    ]


def after_body(x: Pose, body: Pose, b: Coupling) -> Pose:
    """R R_l and W: all but the increment in world axes."""
    turned = tuple(rotate(x.rotation, p) for p in body.vectors)
    rotation = ROTATIONS.product(x.rotation, body.rotation)
    return Pose(rotation, _sum(turned, _times(x.vectors, b.plus_identity())))


def exp_mixed(x: Pose, left: Twist, right: Twist, b: Coupling) -> Pose:
    return between(increment(right, -b), x, increment(left, b), b)


def between(world: Pose, x: Pose, body: Pose, b: Coupling) -> Pose:
    """X between two increments, each of which may be a product of many."""
    inner = after_body(x, body, b)
    turned = tuple(rotate(world.rotation, w) for w in inner.vectors)
    rotation = ROTATIONS.product(world.rotation, inner.rotation)
    return Pose(rotation, _sum(turned, _times(world.vectors, b.plus_identity())))


def _jacobian(by_input: Sequence[Sequence[Block]], rotation: Mat3) -> Matrix:
    position, velocity = zip(*by_input, strict=True)
    return blocks(position, velocity, [NONE, NONE, rotation])


def state_jacobian(x: Pose, left: Twist, right: Twist, b: Coupling) -> Matrix:
    return transition(increment(left, b), b)


def transition(body: Pose, b: Coupling) -> Matrix:
    """A perturbation (D, φ) of X becomes R_lᵀ ([φ]× P_l + D (I + B)) and R_lᵀ φ."""
    rotation, carry = ROTATIONS.as_matrix(body.rotation), b.plus_identity()
    back = rotation.T
    by_input: list[Sequence[Block]] = [
        (back * carry.pp, NONE if type(carry.pv) is int else back * carry.pv),
        (back * carry.vp, back * carry.vv),
        tuple(skew_times(p, rotation).T for p in body.vectors),
    ]
    return _jacobian(by_input, back)


def left_increment_jacobian(x: Pose, left: Twist, right: Twist, b: Coupling) -> Matrix:
    """R_lᵀ δP_l and J_r δφ."""
    back = ROTATIONS.as_matrix(ROTATIONS.exp_map(left.rotation)).T
    by_input = [tuple(back @ d for d in pair) for pair in _increment_derivatives(left, b)]
    return _jacobian(by_input, integrals(left.rotation)[0].matrix().T)


def right_increment_jacobian(x: Pose, left: Twist, right: Twist, b: Coupling) -> Matrix:
    """R′ᵀ δP_r (I + B) − (R R_l)ᵀ [W]× J_r δφ, and (R R_l)ᵀ J_r δφ."""
    inner, carry = after_body(x, increment(left, b), b), b.plus_identity()
    inner_back = ROTATIONS.as_matrix(inner.rotation).T
    back = ROTATIONS.as_matrix(exp_mixed(x, left, right, b).rotation).T
    turn = integrals(right.rotation)[0].matrix().T
    by_input = [
        tuple(back @ d for d in _times(pair, carry)) for pair in _increment_derivatives(right, -b)
    ]
    by_input[2] = _sum(by_input[2], tuple(inner_back @ skew_times(-w, turn) for w in inner.vectors))
    return _jacobian(by_input, inner_back @ turn)
