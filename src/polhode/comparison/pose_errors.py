"""The errors between paired rows, and between the motions over segments of them."""

from typing import NamedTuple

import numpy as np

from polhode.comparison.segments import Rows
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.trajectory import Trajectory


class _Poses(NamedTuple):
    position: Array | None
    attitude: SO3 | None


def _angles(error_in_world: SO3, up: int) -> dict[str, Array]:
    """Heading is the part about the vertical, and inclination is the rest."""
    w, *parts = np.abs(error_in_world._numbers.T)
    z, x, y = parts[up:] + parts[:up]
    return {
        "angle": error_in_world.angle_to(SO3.identity()),
        "heading": 2.0 * np.arctan2(z, w),
        "inclination": 2.0 * np.arctan2(np.sqrt(x * x + y * y), np.sqrt(w * w + z * z)),
    }


def absolute(ours: Trajectory | _Poses, true: Trajectory | _Poses, up: int) -> dict[str, Array]:
    errors = {}
    if ours.position is not None and true.position is not None:
        off = ours.position - true.position
        errors["position"] = np.sqrt(np.einsum("ij,ij->i", off, off))
    if ours.attitude is not None and true.attitude is not None:
        errors |= _angles(ours.attitude @ true.attitude.inverse(), up)
    return errors


def relative(ours: Trajectory, true: Trajectory, segments: Rows, up: int) -> dict[str, Array]:
    """Of the motion over each segment, as seen from the pose where it starts."""
    first, last = segments

    def motions(log: Trajectory) -> _Poses:
        moved = None if log.position is None else log.position[last] - log.position[first]
        if log.attitude is None:
            return _Poses(moved, None)
        back = log.attitude[first].inverse()
        # Turned into the truth's world, where heading and inclination mean something.
        turned = true.attitude[first] @ back @ log.attitude[last]
        return _Poses(None if moved is None else back.rotate(moved), turned)

    return absolute(motions(ours), motions(true), up)
