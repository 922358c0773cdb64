"""Euler angles in every sequence.

`axes` are 0, 1, 2 for x, y, z. Intrinsic turns are about the axes as they move, so they are the
extrinsic turns about fixed axes in the opposite order.
"""

import math
import sys

from polhode.algebra.elementary import atan2, sin_cos
from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import Vec3
from polhode.jit import branches, select, sqrt

Axes = tuple[int, ...]
ZYX, ZXZ = (2, 1, 0), (2, 0, 2)

# Closer to gimbal lock than this, the split between the outer angles is rounding noise.
_LOCKED = (2.0 * sys.float_info.epsilon) ** 2


def _then_turn(q: Quat, axis: int, angle: float) -> Quat:
    """q ⊗ (a turn about one axis), without the products with zero."""
    sin, cos = sin_cos(0.5 * angle)
    w, x, y, z = q
    times_axis = (Quat(-x, w, z, -y), Quat(-y, -z, w, x), Quat(-z, y, -x, w))[axis]
    return q * cos + times_axis * sin


def from_euler(axes: Axes, intrinsic: bool, angles: Vec3) -> Quat:
    turns = list(zip(axes, angles, strict=True))
    q = Quat(1.0, 0.0, 0.0, 0.0)
    for axis, angle in turns if intrinsic else reversed(turns):
        q = _then_turn(q, axis, angle)
    return q


@branches
def _unlocked(a: float, b: float, c: float, d: float, sign: float) -> tuple[float, ...]:
    """At gimbal lock one of a + ib and c + id vanishes. Give it the other's angle, times `sign`."""
    first, second = a * a + b * b, c * c + d * d
    if second <= _LOCKED * first:
        return a, b, a, sign * b
    if first <= _LOCKED * second:
        return c, sign * d, c, d
    return a, b, c, d


def as_euler(axes: Axes, intrinsic: bool, q: Quat) -> Vec3:
    """The three angles. At gimbal lock the last is zero.

    After Bernardes and Viollet, PLoS ONE 17(11), 2022: a + ib has half the sum of the outer angles
    as its angle and c + id has half their difference. Multiplying the two, where the paper adds
    their angles, leaves nothing to wrap and needs no threshold above rounding.
    """
    i, j, k = axes[::-1] if intrinsic else axes
    handed = 1.0 if (j - i) % 3 == 1 else -1.0
    w, vector = q.w, (q.x, q.y, q.z)
    qi, qj, qk = vector[i], vector[j], vector[3 - i - j] * handed
    a, b, c, d = (w, qi, qj, qk) if i == k else (w - qj, qi + qk, qj + w, qk - qi)
    both_lengths = sqrt((a * a + b * b) * (c * c + d * d))
    if i == k:
        middle = atan2(2.0 * both_lengths, (a * a + b * b) - (c * c + d * d))
    else:
        middle = atan2(2.0 * (w * qj - qi * qk), both_lengths)
    a, b, c, d = _unlocked(a, b, c, d, 1.0 if intrinsic else -1.0)
    first = atan2(b * c - a * d, a * c + b * d)
    last = atan2(b * c + a * d, a * c - b * d) * (1.0 if i == k else handed)
    return Vec3(last, middle, first) if intrinsic else Vec3(first, middle, last)


def from_launch_angles(angles: Vec3) -> Quat:
    """Rz(−azimuth) Rx(elevation − π/2) Rz(roll)."""
    azimuth, elevation, roll = angles
    return from_euler(ZXZ, True, Vec3(-azimuth, elevation - 0.5 * math.pi, roll))


def as_launch_angles(q: Quat) -> Vec3:
    # A half turn about z on both sides changes the sign of the middle angle alone.
    first, from_zenith, roll = as_euler(ZXZ, True, Quat(q.w, -q.x, -q.y, q.z))
    bearing = select(first > 0.0, math.tau - first, abs(first))
    return Vec3(
        select(bearing < math.tau, bearing, 0.0 * bearing), 0.5 * math.pi - from_zenith, roll
    )
