"""Between the house's axes and the aerospace ones: forward, right, down over north, east, down."""

import math
from typing import Any

from polhode.algebra.elementary import atan2
from polhode.algebra.euler import ZYX, from_euler
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, as_matrix, rotate
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, cross, norm
from polhode.jit import select
from polhode.physics.body import Load
from polhode.physics.effector import Instant
from polhode.physics.world import World, rate_against_world

_NORTH = -1e-9  # So that rounding does not make a whole turn of a bearing of zero.


def flipped(v: Vec3) -> Vec3:
    """From forward, left, up to forward, right, down, or back."""
    return Vec3(v.x, -v.y, -v.z)


def inertia_tensor(moments: Vec3, products: Vec3) -> Mat3:
    """In the house's axes, from ∫xy dm, ∫yz dm and ∫zx dm in the aircraft's."""
    xy, yz, zx = products
    return Mat3(Vec3(moments.x, xy, zx), Vec3(xy, moments.y, -yz), Vec3(zx, -yz, moments.z))


def bearing(local: Vec3) -> float:
    """Clockwise from north, from 0 to 2π."""
    angle = atan2(local.x, local.y)
    return select(angle < _NORTH, angle + math.tau, angle)


def elevation(local: Vec3) -> float:
    return atan2(local.z, level_length(local))


def level_length(local: Vec3) -> float:
    return norm(Vec3(local.x, local.y, 0.0))


def euler_angles(world: World, state: State) -> Vec3:
    """Roll, pitch and heading, against the level and the north at the aircraft."""
    axes = as_matrix(state.attitude).T
    nose, left, up = (world.to_local(state.position, each) for each in (axes.x, axes.y, axes.z))
    return Vec3(atan2(left.z, up.z), elevation(nose), bearing(nose))


def level_attitude(angles: Vec3) -> Quat:
    """Against east, north and up, from roll, pitch and heading."""
    roll, pitch, heading = angles
    return from_euler(ZYX, True, Vec3(0.5 * math.pi - heading, -pitch, roll))


def body_rates(world: World, state: State) -> Vec3:
    """p, q and r, against the air, which turns with the Earth."""
    return flipped(rate_against_world(world, state))


def loaded(load: Load, now: Instant, arm: Any, force: Vec3, moment: Vec3 | None = None) -> Load:
    """With a force that acts at an `arm` from the centre of mass, and a moment.

    The arm is a vector, or None for zero, or else it gives a vector `at` an instant.
    """
    if arm is not None:
        turning = cross(arm if isinstance(arm, Vec3) else arm.at(now), force)
        moment = turning if moment is None else moment + turning
    per_mass = rotate(now.state.attitude, flipped(force) * now.body.inverse_mass)
    return load.plus(per_mass, moment and flipped(moment))
