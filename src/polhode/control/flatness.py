"""The attitude, rate and angular acceleration that a path and a yaw imply.

Mellinger and Kumar, "Minimum snap trajectory generation and control for quadrotors", ICRA 2011,
with the yaw terms and rotor drag of Faessler, Franchi and Scaramuzza, arXiv:1712.02402.
"""

from polhode.algebra.matrix import Mat3
from polhode.algebra.vector import Vec3, cross, inverse_length
from polhode.control.mission import Wanted


def _heading(wanted: Wanted) -> tuple[Vec3, Vec3]:
    """Level directions: ahead, and to the left."""
    sin, cos = wanted.heading
    return Vec3(cos, sin, 0.0), Vec3(-sin, cos, 0.0)


def axes(push: Vec3, wanted: Wanted) -> Mat3:
    """As rows, the body axes that have z along `push`, and the wanted yaw in the sequence ZYX."""
    z = push * inverse_length(push)
    forward = cross(_heading(wanted)[1], z)
    x = forward * inverse_length(forward)
    return Mat3(x, cross(z, x), z)


def turning(push: Vec3, jerk: Vec3, snap: Vec3, wanted: Wanted) -> tuple[Vec3, Vec3]:
    """The rate of `axes` and its derivative, in those axes, given two derivatives of `push`."""
    frame, (ahead, left), yaw_rate = axes(push, wanted), _heading(wanted), wanted.yaw_rate
    per_push, per_level = inverse_length(push), inverse_length(cross(left, frame.z))
    j, s, a, b = frame @ jerk * per_push, frame @ snap * per_push, frame @ ahead, frame @ left
    p, q = -j.y, j.x
    r = (yaw_rate * a.x + q * b.z) * per_level
    dp, dq = q * r - s.y - 2.0 * j.z * p, s.x - p * r - 2.0 * j.z * q
    dr = per_level * (
        wanted.yaw_acceleration * a.x
        + 2.0 * yaw_rate * (r * a.y - q * a.z)
        - p * (q * b.y + r * b.z)
        + dq * b.z
    )
    return Vec3(p, q, r), Vec3(dp, dq, dr)
