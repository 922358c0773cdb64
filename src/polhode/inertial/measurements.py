"""What aids the filter at a keyframe, as kernels."""

from polhode.algebra.blocks import Block, Matrix, blocks, diagonal, zeros
from polhode.algebra.elementary import atan2, sin_cos
from polhode.algebra.matrix import skew
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3, cross
from polhode.inertial.filter import FilterState, Measurement
from polhode.jit import value

_HEADING_SIGMA = 0.06  # Of one reading of the magnetometer, in radians.
_STILL_SPEED, _STILL_RATE = 0.01, 0.003
_LEVEL_SIGMA = 3.0  # The accelerations that are expected before the first fix, in m/s².


@value
class Aids:
    """A sigma or a flag of zero means that there is no such measurement."""

    time: float
    late: float  # How long after the fix this keyframe is.
    position: Vec3
    position_sigma: Vec3
    withheld: float
    jump: float  # Whether the fix must be believed, however far off it is.
    velocity: Vec3
    velocity_sigma: Vec3
    attitude: Quat
    attitude_sigma: float
    field: Vec3
    has_field: float
    still: float
    level: float
    gyro: Vec3  # The means of the last moments.
    accel: Vec3


def _measurement(
    residual: tuple[float, ...], sigma: tuple[float, ...], **parts: Block
) -> Measurement:
    """`parts` are the blocks of the rule that are not zero."""
    widths = {"position": 3, "velocity": 3, "turn": 3, "gyro": 3, "accel": 3, "heading": 1}
    rule = blocks([parts.get(name, zeros(len(residual), width)) for name, width in widths.items()])
    return Measurement(residual, tuple(map(tuple, rule.rows)), tuple(s * s for s in sigma))


def position(state: FilterState, aids: Aids, lever_arm: Vec3, scale: float) -> Measurement:
    """p − v δt + R l."""
    (p, v), to_world = state.pose.vectors, as_matrix(state.pose.rotation)
    return _measurement(
        tuple(aids.position - (p - v * aids.late + to_world @ lever_arm)),
        tuple(aids.position_sigma * scale),
        position=to_world,
        velocity=to_world * -aids.late,
        turn=to_world @ skew(-lever_arm),
    )


def velocity(state: FilterState, aids: Aids, lever_arm: Vec3) -> Measurement:
    """v + R (ω × l)."""
    to_world, swing = as_matrix(state.pose.rotation), cross(aids.gyro - state.gyro_bias, lever_arm)
    residual = aids.velocity - (state.pose.vectors[1] + to_world @ swing)
    return _measurement(
        tuple(residual), tuple(aids.velocity_sigma), velocity=to_world, turn=to_world @ skew(-swing)
    )


def attitude(state: FilterState, aids: Aids) -> Measurement:
    """log(R̂ᵀ R), which is the error on the right."""
    residual = ROTATIONS.log_map(state.pose.rotation.conjugate() @ aids.attitude)
    return _measurement(tuple(residual), (aids.attitude_sigma,) * 3, turn=diagonal([1.0] * 3))


def heading(state: FilterState, aids: Aids, declination: float) -> Measurement:
    """The bearing of the field in the world, which is to be the declination. It cannot tilt."""
    to_world = as_matrix(state.pose.rotation)
    field, (sin, cos) = to_world @ aids.field, sin_cos(declination + state.heading_error)
    east, north = field.x * cos - field.y * sin, field.y * cos + field.x * sin
    slope = Vec3(field.y, -field.x, 0.0) / (east * east + north * north + 1e-60)
    turn = Matrix([tuple(cross(aids.field, to_world.T @ slope))])
    return _measurement(
        (-atan2(east, north),), (_HEADING_SIGMA,), turn=turn, heading=Matrix([(-1.0,)])
    )


def standstill(state: FilterState, aids: Aids) -> Measurement:
    """No velocity, and a gyro that reads its bias."""
    none, to_world = zeros(3, 3), as_matrix(state.pose.rotation)
    return _measurement(
        (*-state.pose.vectors[1], *(aids.gyro - state.gyro_bias)),
        (_STILL_SPEED,) * 3 + (_STILL_RATE,) * 3,
        velocity=blocks([to_world], [none]),
        gyro=blocks([none], [diagonal([1.0] * 3)]),
    )


def level(state: FilterState, aids: Aids, gravity: Vec3) -> Measurement:
    """The specific force is roughly −Rᵀg. That keeps the tilt from wandering until fixes come."""
    up = as_matrix(state.pose.rotation).T @ -gravity
    return _measurement(
        tuple(aids.accel - state.accel_bias - up), (_LEVEL_SIGMA,) * 3, turn=skew(up)
    )
