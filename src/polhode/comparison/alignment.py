"""Pairs the rows of two trajectories, and moves one onto the other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polhode.comparison.determinacy import check_motion
from polhode.errors import InputError
from polhode.groups.matrices import nearest_rotations
from polhode.groups.so3 import SO3
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import Say

ALIGNMENTS = ("none", "yaw", "rigid", "similarity")


def nearest_pairs(
    time: Array, other: Array, within: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row of the shorter log with the nearest of the longer, as evo pairs them."""
    if len(time) > len(other):
        return nearest_pairs(other, time, within)[::-1]
    after = np.minimum(other.searchsorted(time), len(other) - 1)
    before = other.searchsorted(other[np.maximum(after - 1, 0)])
    nearest = np.where(np.abs(other[before] - time) <= np.abs(other[after] - time), before, after)
    close = np.flatnonzero(np.abs(other[nearest] - time) <= within)
    return close, nearest[close]


@dataclass(frozen=True)
class Alignment:
    """It takes an estimated position p to scale · rotation.rotate(p) + translation."""

    kind: str
    rotation: SO3
    translation: Array
    scale: float = 1.0


def _level(profile: Array, up: int) -> Array:
    axes = [(up + 1) % 3, (up + 2) % 3]
    return profile[np.ix_(axes, axes)]


def _best_turn(kind: str, profile: Array, up: int) -> SO3:
    """The R with the greatest trace of Rᵀ profile. A yaw is about the axis `up`."""
    if kind == "yaw":
        (xx, xy), (yx, yy) = _level(profile, up)
        return SO3.exp_map(np.where(np.arange(3) == up, np.arctan2(yx - xy, xx + yy), 0.0))
    return SO3.from_matrix(nearest_rotations(profile))


def by_positions(kind: str, estimate: Array, truth: Array, up: int, say: Say) -> Alignment:
    """The least-squares fit, by Umeyama's method."""
    ones = np.full(len(truth), 1.0 / len(truth))
    centres = ones @ estimate, ones @ truth
    source, target = estimate - centres[0], truth - centres[1]
    profile = target.T @ source
    axes, sizes, _ = np.linalg.svd(_level(profile, up) if kind == "yaw" else profile)
    # What is left of a path that stands still is the rounding of its centre.
    is_still = any(
        not np.ptp(each, axis=0).max() > 1e-14 * np.abs(each).max() for each in (estimate, truth)
    )
    if is_still or not sizes[0 if kind == "yaw" else 1] > 1e-12 * np.abs(profile).max():
        raise InputError(
            f"The positions lie on one line or at one point, which fixes no {kind} alignment. "
            "Use a simpler --align."
        )
    rotation = _best_turn(kind, profile, up)
    least_sure = np.eye(3)[up] if kind == "yaw" else axes[:, 0]
    check_motion(kind, source, target, rotation.as_matrix(), least_sure, say)
    scale = (
        np.vdot(rotation.as_matrix(), profile) / np.vdot(source, source)
        if kind == "similarity"
        else 1.0
    )
    return Alignment(kind, rotation, centres[1] - scale * rotation.rotate(centres[0]), float(scale))


def by_attitudes(kind: str, estimate: SO3, truth: SO3, up: int) -> Alignment:
    """For logs with no positions."""
    profile = (truth @ estimate.inverse()).as_matrix().sum(axis=0)
    return Alignment(kind, _best_turn(kind, profile, up), np.zeros(3))
