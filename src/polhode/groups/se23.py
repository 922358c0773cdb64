"""Extended poses: attitude, velocity and position as one element."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra import mixed
from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import POSES, Pose, Twist
from polhode.algebra.vector import Vec3
from polhode.groups.actions import TransformGroup
from polhode.groups.arrays import Floats
from polhode.groups.forms import VEC3, matrix_form
from polhode.groups.operation import Operation, too_large
from polhode.groups.signatures import kernel_group
from polhode.groups.so3 import SO3
from polhode.jit import leaves
from polhode.jit.elementwise import Array, Form

_POSE = Form(
    (10,),
    lambda n: Pose(Quat(*n[:4]), (Vec3(*n[4:7]), Vec3(*n[7:]))),
    lambda pose: (*pose.rotation, *pose.vectors[0], *pose.vectors[1]),
)
_TWIST = Form((9,), lambda n: Twist((Vec3(*n[:3]), Vec3(*n[3:6])), Vec3(*n[6:])), tuple)
_COUPLING = Form((2, 2), mixed.Coupling.checked, leaves)


class SE23(TransformGroup):
    """The group SE₂(3) of inertial navigation. A tangent is position, velocity, then rotation.

    The matrix is [[R, v, p], [0, I₂]]. `transform` moves points by R and p.

    >>> X = ph.SE23(rotation=ph.SO3.identity(), velocity=[1, 0, 0], position=[0, 0, 5])
    >>> X.log_map()
    array([0., 0., 5., 1., 0., 0., 0., 0., 0.])
    """

    __slots__ = ()
    _definition = kernel_group(POSES, _POSE, _TWIST, VEC3, matrix_size=5)

    def __init__(
        self,
        *,
        rotation: SO3 | None = None,
        velocity: ArrayLike | None = None,
        position: ArrayLike | None = None,
    ) -> None:
        self._assemble_pose(SO3, rotation, position=position, velocity=velocity)

    @property
    def rotation(self) -> SO3:
        return SO3._of(self._numbers[..., :4], self._dtype)

    @property
    def position(self) -> Floats:
        """(..., 3), in world axes."""
        return self._vector(4, 7)

    @property
    def velocity(self) -> Floats:
        """(..., 3), in world axes."""
        return self._vector(7, 10)

    def exp_mixed(
        self, *, left_increment: ArrayLike, right_increment: ArrayLike, coupling: ArrayLike
    ) -> Self:
        """expm([[Ω_r, A_r], [0, −B]]) · X · expm([[Ω_l, A_l], [0, B]]), in closed form.

        The sides are easy to swap, which is why the arguments are keyword-only. `left_increment`
        (l) is the left-invariant one: it is in **body** axes and multiplies on the **right**.
        `right_increment` (r) is in **world** axes and multiplies on the **left**.

        Both are (..., 9) in tangent order. Ω is the wedge of an increment's rotation part, and A
        its columns (velocity | position). `coupling` is B, (..., 2, 2), and must have B² = 0.

        This is the exact strapdown step for specific force f, body rate ω and gravity g:

        >>> dt, f, omega, g = 1.0, [1, 0, 9.81], [0, 0, 1], [0, 0, -9.81]
        >>> X = ph.SE23.identity().exp_mixed(
        ...     left_increment=np.r_[0, 0, 0, f, omega] * dt,
        ...     right_increment=np.r_[0, 0, 0, g, 0, 0, 0] * dt,
        ...     coupling=[[0, dt], [0, 0]],
        ... )
        >>> X.velocity.round(6), X.position.round(6)
        (array([0.841471, 0.459698, 0.      ]), array([0.459698, 0.158529, 0.      ]))
        """
        return self._of(*_MIXED.run(self, left_increment, right_increment, coupling))

    def exp_mixed_state_jacobian(
        self, *, left_increment: ArrayLike, right_increment: ArrayLike, coupling: ArrayLike
    ) -> Floats:
        """The (..., 9, 9) Jacobian in `self`."""
        return _STATE(self, left_increment, right_increment, coupling)

    def exp_mixed_left_increment_jacobian(
        self, *, left_increment: ArrayLike, right_increment: ArrayLike, coupling: ArrayLike
    ) -> Floats:
        """The (..., 9, 9) Jacobian in `left_increment`, which is the one in body axes."""
        return _LEFT(self, left_increment, right_increment, coupling)

    def exp_mixed_right_increment_jacobian(
        self, *, left_increment: ArrayLike, right_increment: ArrayLike, coupling: ArrayLike
    ) -> Floats:
        """The (..., 9, 9) Jacobian in `right_increment`, which is the one in world axes."""
        return _RIGHT(self, left_increment, right_increment, coupling)

    def __repr__(self) -> str:
        return self._describe("rotation", "velocity", "position")


def _why_refused(state: Array, left: Array, right: Array, coupling: Array) -> str:
    if np.isfinite(leaves(mixed.Coupling.checked(coupling.tolist()))).all():
        return too_large()
    with np.errstate(all="ignore"):
        square = coupling @ coupling
    return (
        f"the coupling B must have B² = 0, but B² is {square.tolist()}. "
        "For a strapdown step it is [[0, dt], [0, 0]]."
    )


def _mixed(name: str, kernel: Callable[..., Any], output: Form) -> Operation:
    inputs = {"self": _POSE, "left_increment": _TWIST, "right_increment": _TWIST}
    inputs["coupling"] = _COUPLING
    return Operation.of(f"SE23.exp_mixed{name}", kernel, inputs, output, _why_refused, SE23)


_MIXED = _mixed("", mixed.exp_mixed, _POSE)
_STATE = _mixed("_state_jacobian", mixed.state_jacobian, matrix_form(9, 9))
_LEFT = _mixed("_left_increment_jacobian", mixed.left_increment_jacobian, matrix_form(9, 9))
_RIGHT = _mixed("_right_increment_jacobian", mixed.right_increment_jacobian, matrix_form(9, 9))
MIXED_OPERATIONS = _MIXED, _STATE, _LEFT, _RIGHT
