"""Orbits, in inertial axes at the Earth's centre: z to the north pole, and x to the equinox."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from polhode.algebra.elementary import atan2, sin_cos
from polhode.algebra.euler import ZXZ, ZYX, as_euler, from_euler
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.vector import Vec3, cross, dot, inverse_length, norm
from polhode.jit import exact, sqrt, value
from polhode.physics.effector import Effector, Instant, Output, Own
from polhode.physics.world import EARTH_RATE, Earth

_ORBIT = "Orbit"


class Elements(NamedTuple):
    semi_major_axis: float
    eccentricity: float
    inclination: float
    raan: float
    argument_of_perigee: float
    true_anomaly: float

    def state(self, gm: float) -> tuple[Vec3, Vec3]:
        """The position and the velocity, from those in the orbit's own plane."""
        e, (sin, cos) = self.eccentricity, sin_cos(self.true_anomaly)
        semi_latus = self.semi_major_axis * (1.0 - e * e)
        angles = Vec3(self.raan, self.inclination, self.argument_of_perigee)
        plane = from_euler(ZXZ, True, angles)
        position = Vec3(cos, sin, 0.0) * (semi_latus / (1.0 + e * cos))
        return rotate(plane, position), rotate(
            plane, Vec3(-sin, e + cos, 0.0) * sqrt(gm / semi_latus)
        )


def inertial_axes(world: Earth, earth_angle: float) -> Mat3:
    """As rows, in the site's axes. The angle is from the equinox to the prime meridian."""
    sin, cos = sin_cos(earth_angle + world.longitude_deg * (math.pi / 180.0))
    outward = cross(east := Vec3(1.0, 0.0, 0.0), world.pole)
    return Mat3(outward * cos - east * sin, outward * sin + east * cos, world.pole)


def orbit_frame(position: Vec3, velocity: Vec3) -> Quat:
    """z is down, y is against the orbit's angular momentum, and x is ahead."""
    down, right = position * -inverse_length(position), cross(velocity, position)
    right *= inverse_length(right)
    return ROTATIONS.from_matrix(Mat3(cross(right, down), right, down).T.rows)


def eccentricity(position: Vec3, velocity: Vec3, gm: float) -> float:
    return norm(
        cross(velocity, cross(position, velocity)) / gm - position * inverse_length(position)
    )


def perigee(position: Vec3, velocity: Vec3, gm: float) -> float:
    """From the centre."""
    momentum = cross(position, velocity)
    return dot(momentum, momentum) / (gm * (1.0 + eccentricity(position, velocity, gm)))


@value
class OrbitReadout(Effector):
    """It exerts nothing, and gives a log the orbit's columns."""

    earth_angle: float  # At the start.

    def outputs(self, now: Instant, own: Own) -> Iterable[Output]:
        world, state = now.world, now.state
        assert isinstance(world, Earth)
        r, v = world.site + exact(state.position), state.velocity
        v = v + cross(world.spin, r) if world.spin else v
        axes = inertial_axes(world, self.earth_angle + (EARTH_RATE * now.t if world.spin else 0.0))
        yield Output(_ORBIT, "Inertial position", "m", "inertial_p", axes @ r, "")
        yield Output(_ORBIT, "Inertial velocity", "m/s", "inertial_v", axes @ v, "")
        momentum, per_radius = cross(r, v), inverse_length(r)
        size = 1.0 / (2.0 * per_radius - dot(v, v) / world.gm)
        yield Output(_ORBIT, "Semi-major axis", "m", "semi_major_axis", size)
        yield Output(_ORBIT, "Eccentricity", "", "eccentricity", eccentricity(r, v, world.gm))
        tilt = atan2(norm(cross(world.pole, momentum)), dot(world.pole, momentum))
        yield Output(_ORBIT, "Inclination", "rad", "inclination", tilt)
        angles = as_euler(ZYX, True, orbit_frame(r, v).conjugate() @ state.attitude)
        for name, angle in zip(("yaw", "pitch", "roll"), angles, strict=True):
            yield Output(
                _ORBIT, f"{name.capitalize()} in the orbit frame", "rad", f"orbit_{name}", angle
            )
