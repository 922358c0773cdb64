"""Rotations in space."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra import euler, quaternion, rodrigues
from polhode.algebra.quaternion import Quat
from polhode.algebra.so3 import ROTATIONS
from polhode.errors import InputError
from polhode.groups import scipy_names
from polhode.groups.actions import RotationGroup
from polhode.groups.arrays import Floats, call_text, require_finite
from polhode.groups.forms import SCALAR, VEC3, WXYZ, XYZW
from polhode.groups.mean import rotation_mean
from polhode.groups.operation import Operation, Refusal, too_large
from polhode.groups.signatures import kernel_group
from polhode.groups.wahba import best_rotations
from polhode.jit.elementwise import Array, Form

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


@scipy_names.answering(scipy_names.ROTATION)
class SO3(RotationGroup):
    """Rotations that take body vectors to the world, held as Hamilton quaternions of unit length.

    A tangent is a rotation vector: the axis times the angle in radians.

    >>> R = ph.SO3.from_euler("ZYX", [[90, 0, 0], [0, 0, 90]], degrees=True)
    >>> R.rotate([0, 1, 0]).round(9) + 0
    array([[-1.,  0.,  0.],
           [ 0.,  0.,  1.]])
    """

    __slots__ = ()
    _definition = kernel_group(ROTATIONS, WXYZ, VEC3, VEC3, matrix_size=3)

    @classmethod
    def from_wxyz(cls, wxyz: ArrayLike) -> Self:
        """From (..., 4) quaternions with the scalar first, scaled to unit length."""
        return cls._of(*_FROM_WXYZ.run(wxyz))

    def as_wxyz(self) -> Floats:
        """(..., 4) quaternions with the scalar first. Their signs are as they came."""
        return self._numbers.astype(self._dtype)

    @classmethod
    def from_xyzw(cls, xyzw: ArrayLike) -> Self:
        """From (..., 4) quaternions with the scalar last, scaled to unit length."""
        return cls._of(*_FROM_XYZW.run(xyzw))

    def as_xyzw(self) -> Floats:
        """(..., 4) quaternions with the scalar last."""
        return _AS_XYZW(self)

    @classmethod
    def from_mrp(cls, mrp: ArrayLike) -> Self:
        """From (..., 3) modified Rodrigues parameters, tan(θ/4) times the axis, of either set."""
        return cls._of(*_FROM_MRP.run(mrp))

    def as_mrp(self, *, shadow: bool = False) -> Floats:
        """The (..., 3) parameters p with |p| ≤ 1, or their shadow −p / |p|²."""
        return (_AS_SHADOW_MRP if shadow else _AS_MRP)(self)

    @classmethod
    def from_gibbs(cls, gibbs: ArrayLike) -> Self:
        """From (..., 3) Gibbs vectors, tan(θ/2) times the axis."""
        return cls._of(*_FROM_GIBBS.run(gibbs))

    def as_gibbs(self) -> Floats:
        """(..., 3) Gibbs vectors. A half turn has none."""
        return _AS_GIBBS(self)

    @classmethod
    def from_euler(cls, sequence: str, angles: ArrayLike, degrees: bool = False) -> Self:
        """From (..., 3) angles in one of SciPy's 24 sequences.

        Capitals turn about the moving axes, so "ZYX" is yaw, pitch, roll. Lower case turns about
        the fixed axes.
        """
        return cls._of(*_angles(_text(sequence), bool(degrees))[0].run(angles))

    def as_euler(self, sequence: str, degrees: bool = False) -> Floats:
        """(..., 3) angles, the outer two in [−π, π]. At gimbal lock the last is zero.

        The middle one is in [0, π] if the outer axes are alike, and otherwise in [−π/2, π/2].
        """
        return _angles(_text(sequence), bool(degrees))[1](self)

    @classmethod
    def from_launch_angles(cls, angles: ArrayLike, degrees: bool = False) -> Self:
        """From (..., 3) azimuth, elevation and roll, for a body whose nose is along its z axis.

        The rotation is Rz(−azimuth) Rx(elevation − π/2) Rz(roll). Azimuth is a compass bearing.

        >>> ph.SO3.from_launch_angles([90, 30, 0], degrees=True).rotate([0, 0, 1]).round(3)
        array([0.866, 0.   , 0.5  ])
        """
        return cls._of(*_angles(None, bool(degrees))[0].run(angles))

    def as_launch_angles(self, degrees: bool = False) -> Floats:
        """(..., 3) azimuth in [0, 2π), elevation in [−π/2, π/2] and roll, zero if vertical."""
        return _angles(None, bool(degrees))[1](self)

    @classmethod
    def from_scipy(cls, rotation: "Rotation") -> Self:
        """From SciPy's `Rotation`, of any shape."""
        from scipy.spatial.transform import Rotation

        return cls.from_xyzw(require_scipy(rotation, "SO3", Rotation).as_quat())

    def as_scipy(self) -> "Rotation":
        """SciPy's `Rotation`, of the same shape."""
        from scipy.spatial.transform import Rotation

        require_finite(self._numbers, "SO3.as_scipy: the quaternion", 1)
        return Rotation.from_quat(self._numbers, scalar_first=True)

    @classmethod
    def from_vector_pairs(
        cls, *, world: ArrayLike, body: ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        """The R that minimises Σ wᵢ |worldᵢ − R bodyᵢ|², which is Wahba's problem.

        The vectors are (..., n, 3) and the weights (..., n). Longer vectors weigh more. If all lie
        along one line, the turn about it is free, and the result is the smallest that fits.

        >>> R = ph.SO3.from_vector_pairs(world=[[0, 1, 0], [0, 0, 1]], body=[[1, 0, 0], [0, 0, 1]])
        >>> R.as_euler("ZYX", degrees=True).round(9) + 0
        array([90.,  0.,  0.])
        """
        matrices, dtype = best_rotations(world, body, weights)
        return cls._of(cls.from_matrix(matrices)._numbers, dtype)

    def angle_to(self, other: Self) -> Floats:
        """The angle of the smallest turn from this to `other`: (...), in [0, π]."""
        return _ANGLE_TO(self, other)

    @classmethod
    def _mean(cls, name: str, numbers: Array, weights: Array) -> Array:
        return rotation_mean(name, numbers, weights)

    def __repr__(self) -> str:
        return call_text("SO3.from_wxyz", self.as_wxyz())


def no_direction(q: Array, *others: Array) -> str:
    """Why an operation that normalises a quaternion refused it."""
    length = math.hypot(*q)
    if length >= np.finfo(np.float64).tiny:
        return too_large()
    size = "zero" if length == 0.0 else f"subnormal ({length:.1e})"
    return (
        f"the quaternion's length is {size}, so it names no rotation. "
        "The identity is w = 1 and x = y = z = 0."
    )


def euler_axes(sequence: str) -> tuple[euler.Axes, bool]:
    """The axes of a sequence as SciPy writes it, and whether its turns are intrinsic."""
    text = sequence if isinstance(sequence, str) else ""
    axes = tuple("xyz".find(letter) for letter in text.lower())
    repeats = any(a == b for a, b in itertools.pairwise(axes))
    if len(axes) != 3 or -1 in axes or repeats or not (text.isupper() or text.islower()):
        raise InputError(
            f"{sequence!r} is not an Euler sequence. Give three axes with no neighbours alike: in "
            "capitals for turns about the moving axes ('ZYX' is yaw, pitch, roll), or in lower "
            "case for turns about fixed axes."
        )
    return axes, text.isupper()


def require_scipy(given: Any, group: str, kind: type) -> Any:
    if not isinstance(given, kind):
        raise InputError(
            f"{group}.from_scipy takes SciPy's {kind.__name__}, not {type(given).__name__}."
        )
    return given


def _from(
    name: str, kernel: Callable[..., Quat], form: Form, why: Refusal = too_large
) -> Operation:
    slot = "angles" if name in ("euler", "launch_angles") else name
    return Operation.of(f"SO3.from_{name}", kernel, {slot: form}, WXYZ, why)


def _as(name: str, kernel: Callable[..., Any], form: Form, why: Refusal = too_large) -> Operation:
    return Operation.of(f"SO3.as_{name}", kernel, {"self": WXYZ}, form, why, SO3)


def _text(sequence: Any) -> str:
    return sequence if isinstance(sequence, str) else repr(sequence)


@functools.cache
def _angles(sequence: str | None, degrees: bool) -> tuple[Operation, Operation]:
    """To and from the angles of an Euler sequence, or for None the launch angles."""
    name, build, read = "launch_angles", euler.from_launch_angles, euler.as_launch_angles
    if sequence is not None:
        name, axes = "euler", euler_axes(sequence)
        build = functools.partial(euler.from_euler, *axes)
        read = functools.partial(euler.as_euler, *axes)
    unit = math.radians(1.0) if degrees else 1.0
    return (
        _from(name, lambda angles: build(angles * unit), VEC3),
        _as(name, lambda q: read(q) / unit, VEC3),
    )


_FROM_WXYZ = _from("wxyz", quaternion.normalized, WXYZ, no_direction)
_FROM_XYZW = _from("xyzw", quaternion.normalized, XYZW, no_direction)
_FROM_MRP = _from("mrp", rodrigues.from_mrp, VEC3)
_FROM_GIBBS = _from("gibbs", rodrigues.from_gibbs, VEC3)
_AS_XYZW = _as("xyzw", lambda q: q, XYZW)
_AS_MRP = _as("mrp", rodrigues.as_mrp, VEC3)
_AS_SHADOW_MRP = _as(
    "mrp",
    rodrigues.as_shadow_mrp,
    VEC3,
    lambda _: "the identity's shadow is infinite. Use the other set.",
)
_AS_GIBBS = _as(
    "gibbs", rodrigues.as_gibbs, VEC3, lambda _: "a half turn has no Gibbs vector. Use as_mrp."
)
_ANGLE_TO = Operation.of(
    "SO3.angle_to", rodrigues.angle_between, {"self": WXYZ, "other": WXYZ}, SCALAR, group=SO3
)
