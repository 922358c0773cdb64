"""How groups move vectors: rotations `rotate` them, and all the others `transform` points."""

import textwrap
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from polhode.groups.arrays import Floats, as_floats, require_finite
from polhode.groups.group import Group
from polhode.groups.operation import broadcast_batches, common_type, require_member


class RotationGroup(Group):
    __slots__ = ()
    _public_names: ClassVar = {
        "point": "vector",
        "act": "rotate",
        "act_element_jacobian": "rotate_rotation_jacobian",
        "act_point_jacobian": "rotate_vector_jacobian",
    }

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        name = type(self).__name__
        raise TypeError(f"say what the numbers mean: use {name}.exp_map or one of {name}.from_*")

    def rotate(self, vector: ArrayLike) -> Floats:
        """R v: a vector in body axes, as seen in the world's."""
        return self._array("act", self, vector)

    def rotate_rotation_jacobian(self, vector: ArrayLike) -> Floats:
        """In `self`: −R [v]× in space, and R v turned by a right angle in the plane."""
        return self._array("act_element_jacobian", self, vector)

    def rotate_vector_jacobian(self, vector: ArrayLike) -> Floats:
        """In `vector`: R."""
        return self._array("act_point_jacobian", self, vector)


class TransformGroup(Group):
    __slots__ = ()
    _public_names: ClassVar = {
        "act": "transform",
        "act_element_jacobian": "transform_pose_jacobian",
        "act_point_jacobian": "transform_point_jacobian",
    }

    def transform(self, point: ArrayLike) -> Floats:
        """R x + p: a point in the body's frame, as seen in the world's. `Sim3` has s R for R."""
        return self._array("act", self, point)

    def transform_pose_jacobian(self, point: ArrayLike) -> Floats:
        """In `self`: R for its translation, and `rotate_rotation_jacobian` for its rotation.

        For `Sim3` both are times s, and the last column is s R x.
        """
        return self._array("act_element_jacobian", self, point)

    def transform_point_jacobian(self, point: ArrayLike) -> Floats:
        """In `point`: R, or for `Sim3` s R."""
        return self._array("act_point_jacobian", self, point)

    def _assemble(self, parts: list[Floats], dtypes: list[np.dtype[Any]]) -> None:
        """Hold these parts side by side, broadcast to one batch shape."""
        batch = broadcast_batches(type(self).__name__, [part.shape[:-1] for part in parts])
        spread = [np.broadcast_to(part, (*batch, part.shape[-1])) for part in parts]
        self._numbers = np.empty((*batch, self._definition.sizes["element"]))
        np.concatenate(spread, axis=-1, out=self._numbers)
        self._dtype = common_type(dtypes)

    def _assemble_pose(self, rotations: type[Group], rotation: Any, **vectors: Any) -> None:
        self._assemble(*self._pose_parts(rotations, rotation, **vectors))

    def _pose_parts(
        self, rotations: type[Group], rotation: Any, **vectors: Any
    ) -> tuple[list[Floats], list[np.dtype[Any]]]:
        """Of a rotation and some vectors. One that is None is the identity, or zero."""
        name, size = type(self).__name__, self._definition.sizes["point"]
        parts: list[Floats] = [rotations.identity()._numbers]
        dtypes = []
        if rotation is not None:
            parts[0] = require_member(rotation, f"{name}: rotation", rotations)._numbers
            dtypes.append(rotation.dtype)
        for label, given in vectors.items():
            parts.append(np.zeros(size))
            if given is not None:
                parts[-1] = as_floats(given, f"{name}: {label}", (size,))
                require_finite(parts[-1], f"{name}: {label}", 1)
                dtypes.append(parts[-1].dtype)
        return parts, dtypes

    def _describe(self, *parts: str) -> str:
        lines = ",\n".join(f"{part}={getattr(self, part)!r}" for part in parts)
        return f"{type(self).__name__}(\n{textwrap.indent(lines, '    ')},\n)"

    def _vector(self, start: int, stop: int) -> Floats:
        return self._numbers[..., start:stop].astype(self._dtype)
