"""Rigid motions of space with a change of scale."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from polhode.algebra.quaternion import Quat
from polhode.algebra.sim3 import SIMILARITIES, ScaledTwist, Similarity
from polhode.algebra.vector import ZERO
from polhode.errors import InputError
from polhode.groups.actions import TransformGroup
from polhode.groups.arrays import Floats, as_floats, at, first_index, require_finite
from polhode.groups.forms import VEC3, value_form
from polhode.groups.signatures import kernel_group
from polhode.groups.so3 import SO3

_SIMILARITY = value_form(Similarity(Quat(1.0, 0.0, 0.0, 0.0), ZERO, 1.0))
_TWIST = value_form(ScaledTwist(ZERO, ZERO, 0.0))


class Sim3(TransformGroup):
    """Similarities, x ↦ s R x + p. A tangent is translation, rotation, and then log s.

    >>> S = ph.Sim3(rotation=ph.SO3.exp_map([0, 0, np.pi / 2]), translation=[1, 0, 0], scale=3)
    >>> S.transform([2, 0, 0]).round(12)
    array([1., 6., 0.])
    """

    __slots__ = ()
    _definition = replace(
        kernel_group(SIMILARITIES, _SIMILARITY, _TWIST, VEC3, matrix_size=4),
        scales=(slice(7, 8),),
        rotation_blocks=(),
        scaled_blocks=(slice(3),),
    )

    def __init__(
        self,
        *,
        rotation: SO3 | None = None,
        translation: ArrayLike | None = None,
        scale: ArrayLike | None = None,
    ) -> None:
        parts, dtypes = self._pose_parts(SO3, rotation, translation=translation)
        factor = as_floats(1.0 if scale is None else scale, "Sim3: scale")
        require_finite(factor, "Sim3: scale", 0)
        if (bad := factor <= 0.0).any():
            raise InputError(
                f"Sim3: scale{at(first_index(bad))} is {factor[bad][0]:g}, and must be positive. "
                "If it is a logarithm, give its exponential."
            )
        if factor.ndim or isinstance(scale, np.generic):  # As in NumPy, a plain 2.0 has no type.
            dtypes.append(factor.dtype)
        self._assemble([*parts, factor[..., None]], dtypes)

    @property
    def rotation(self) -> SO3:
        return SO3._of(self._numbers[..., :4], self._dtype)

    @property
    def translation(self) -> Floats:
        """(..., 3): the body's origin, in the world."""
        return self._vector(4, 7)

    @property
    def scale(self) -> Floats:
        """(...): the length in the world of a unit length in the body."""
        return self._vector(7, 8)[..., 0][()]

    def __repr__(self) -> str:
        return self._describe("rotation", "translation", "scale")
