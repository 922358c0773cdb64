"""Which of a truth's world axes points up."""

import re

import numpy as np

from polhode.errors import InputError
from polhode.frames.convention import FIRST_CAMERA, axes_of
from polhode.frames.turn_names import axis_name
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import Say
from polhode.logs.trajectory import Trajectory


def vertical_of(truth: Trajectory, given: str | None, is_needed: bool, say: Say) -> str:
    """Such as "+z" or "-y"."""
    if given is not None:
        if not (named := re.fullmatch(r"([+-]?)([xyz])", str(given).strip().lower())):
            raise InputError(f"The vertical '{given}' is no axis. Give x, y or z, or such as -y.")
        return (named[1] or "+") + named[2]
    if (axes := axes_of("world", truth.world)) is not None:
        return axis_name(axes[:, 2])
    if truth.world == FIRST_CAMERA:
        return "+z" if _lies_in_xy(truth) else "-y"
    if is_needed:
        say(
            f"The truth's world frame, {truth.world}, has no known vertical, so heading, "
            "inclination and a yaw alignment are about its z axis. Name the axis that points up "
            "with --vertical."
        )
    return "+z"


def index_of(vertical: str) -> int:
    return "xyz".index(vertical[-1])


def _lies_in_xy(truth: Trajectory) -> bool:
    """KITTI's format also holds the poses of lidars and of other bodies whose z is up.

    Their paths are flat in z and not in y, and they do not turn about y alone, as a car's camera
    does.
    """
    if truth.position is None or truth.attitude is None:
        return False
    rows = slice(None, None, len(truth) // 1000 + 1)
    spread = truth.position[rows].std(axis=0)
    swing = truth.attitude[rows].as_matrix().var(axis=0).sum(axis=0)  # Of each body axis.
    return bool(3.0 * spread[2] < spread[1] and swing[2] <= 10.0 * swing[1])


def upright_axes(vertical: str) -> Array:
    """As rows, right-handed axes whose third is up."""
    up = index_of(vertical)
    axes = np.roll(np.eye(3), 2 - up, axis=0)
    return axes[[1, 0, 2]] * [[1.0], [1.0], [-1.0]] if vertical[0] == "-" else axes
