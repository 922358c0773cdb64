"""Says what a fixed rotation does to axes."""

import numpy as np

from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array

_SQUARE = np.cos(np.radians(5.0))


def axis_name(vector: Array) -> str:
    """The nearest axis, such as "-z"."""
    axis = int(np.abs(vector).argmax())
    return f"{'-' if vector[axis] < 0.0 else '+'}{'xyz'[axis]}"


def degrees_of(matrix: Array) -> float:
    return float(np.degrees(np.arccos(np.clip((np.trace(matrix) - 1.0) / 2.0, -1.0, 1.0))))


def turn_in_words(matrix: Array) -> str:
    """Where it takes each axis, as in "x→z, y→−y, z→x", or if that is askew, its angle."""
    if (np.abs(matrix).max(axis=0) > _SQUARE).all() and degrees_of(matrix) > 45.0:
        images = (axis_name(column).lstrip("+").replace("-", "−") for column in matrix.T)
        return ", ".join(f"{axis}→{image}" for axis, image in zip("xyz", images, strict=True))
    turn = SO3.from_matrix(matrix).log_map()
    axis = turn / (np.linalg.norm(turn) or 1.0)
    about = axis_name(axis) if np.abs(axis).max() > _SQUARE else str((axis.round(2) + 0.0).tolist())
    return f"{degrees_of(matrix):.1f}° about {about}"
