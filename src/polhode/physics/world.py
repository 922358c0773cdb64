"""The surroundings of a vehicle. Its state is in the east-north-up axes of the launch site."""

import math
from dataclasses import replace
from typing import Any

from polhode.algebra.elementary import atan2, nearest_integer, sin_cos
from polhode.algebra.matrix import Mat3
from polhode.algebra.quaternion import Quat, rotate
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, along_z, cross, dot, inverse_length, norm
from polhode.frames import geodesy
from polhode.jit import exact, select, sqrt, value
from polhode.jit.precision import with_no_double

EARTH_RATE = 7.292115e-5  # In rad/s.
WGS84 = (3.986004418e14, geodesy.EQUATORIAL_RADIUS, geodesy.FLATTENING, 0.00108262982)

_NEARBY = 2e5  # In metres from the launch site.


@value
class FlatWorld:
    """Uniform gravity, in axes that do not turn."""

    gravity: float
    elevation: float  # Of the origin.

    spin = None

    def support(self, state: State) -> Vec3:
        """The force per unit mass that would keep the velocity as it is: g ẑ."""
        return along_z(self.gravity)

    def altitude(self, position: Vec3) -> float:
        return self.elevation + position.z

    def climb(self, state: State) -> float:
        return state.velocity.z

    def from_local(self, position: Vec3, local: Vec3) -> Vec3:
        return local

    def to_local(self, position: Vec3, vector: Vec3) -> Vec3:
        return vector

    def attitude_from_local(self, position: Vec3, local: Quat) -> Quat:
        return local


@value
class Earth:
    """An ellipsoid with J2 gravity, or a sphere."""

    gravity: float  # At the launch site, as a plumb line feels it.
    elevation: float
    gm: float
    radius: float  # At the equator.
    flattening: float
    j2: float
    site: Vec3  # From the centre.
    pole: Vec3
    longitude_deg: float
    spin: Vec3 | None

    @staticmethod
    def at_site(
        latitude_deg: Any,
        longitude_deg: Any,
        altitude: Any,
        shape: Any = WGS84,
        rotating: bool = True,
    ) -> "Earth":
        """`shape` is GM, the radius, the flattening and J2."""
        sin, cos = sin_cos(latitude_deg * (math.pi / 180.0))
        out, north = geodesy.in_meridian(sin, cos, altitude, *shape[1:3])
        site, pole = (
            Vec3(0.0, north * cos - out * sin, out * cos + north * sin),
            Vec3(0.0, cos, sin),
        )
        fields: list[Any] = [
            0.0,
            altitude,
            *shape,
            site,
            pole,
            longitude_deg,
            pole * EARTH_RATE if rotating else None,
        ]
        at_rest = State(ZERO, ZERO, Quat(1.0, 0.0, 0.0, 0.0), ZERO)
        return replace(Earth(*fields), gravity=norm(Earth(*fields).support(at_rest)))

    def _from_centre(self, position: Vec3) -> Vec3:
        """Float32 would hold it only to half a metre, so all that follows from it is in float64."""
        return self.site + exact(position)

    def support(self, state: State) -> Vec3:
        """Against gravitation, and the centrifugal and Coriolis terms Ω × (Ω × r) + 2 Ω × v."""
        r = self._from_centre(state.position)
        per_square, north = 1.0 / dot(r, r), dot(r, self.pole)
        oblate = 1.5 * self.j2 * self.radius * self.radius * per_square
        inward = r * (1.0 + oblate * (1.0 - 5.0 * north * north * per_square))
        held = (inward + self.pole * (2.0 * oblate * north)) * (
            self.gm * per_square * sqrt(per_square)
        )
        if self.spin is None:
            return held
        return held + cross(self.spin, cross(self.spin, r) + state.velocity * 2.0)

    def _up(self, r: Vec3, iterations: int = 1) -> Vec3:
        """The ellipsoid's normal through a point, by Bowring's iteration (Survey Review 23, 1976).

        One iteration gives the altitude to rounding near the Earth, and two the latitude.
        """
        north, squash = dot(r, self.pole), 1.0 - self.flattening
        outward, bulge = r - self.pole * north, self.radius * (1.0 - squash * squash)
        squared = dot(outward, outward)
        # The reduced latitude has a cosine and a sine in the ratio of `level` |outward| to `rise`.
        level, rise = squash, north
        for _ in range(iterations):
            length = level * level * squared + rise * rise
            scale = bulge / (length * sqrt(length))
            level = 1.0 - scale * level * level * level * squared
            polar = north + scale * rise * rise * rise / squash
            rise = polar * squash
        normal = outward * level + self.pole * polar
        return normal * inverse_length(normal)

    def _height(self, r: Vec3) -> float:
        up, eccentric = self._up(r), self.flattening * (2.0 - self.flattening)
        sin = dot(up, self.pole)
        return dot(r, up) - self.radius * sqrt(1.0 - eccentric * sin * sin)

    def altitude(self, position: Vec3) -> float:
        """Above the ellipsoid. Taking it against the site's makes it exact there."""
        risen = self._height(self._from_centre(position)) - self._height(self.site)
        squared = dot(position, position)
        return self.elevation + with_no_double(
            squared,
            risen,
            lambda: select(squared < _NEARBY**2, self._risen_nearby(position), risen),
        )

    def _risen_nearby(self, position: Vec3) -> float:
        """For flight code that has only float32, in which those two heights would cancel.

        It is |ρ ẑ + p| − ρ, for the radius of curvature ρ to the east, with the north stretched to
        its own. At `_NEARBY` that is as far off as the cancelling, about half a metre.
        """
        (x, y, z), eccentric = position, self.flattening * (2.0 - self.flattening)
        share = 1.0 - eccentric * self.pole.z * self.pole.z
        normal = self.radius / sqrt(share)
        east, north = normal + self.elevation, normal * (1.0 - eccentric) / share + self.elevation
        excess = 2.0 * east * z + (x * x + y * y * (east / north) + z * z)
        return excess / (east + sqrt(east * east + excess))

    def climb(self, state: State) -> float:
        return dot(state.velocity, self._up(self._from_centre(state.position), 2))

    def _local_axes(self, position: Vec3) -> Mat3:
        """East, north and up at a position, as rows. At a pole, east is the site's."""
        up = self._up(self._from_centre(position))
        east = cross(self.pole, up) + Vec3(1e-12, 0.0, 0.0)
        east *= inverse_length(east)
        return Mat3(east, cross(up, east), up)

    def from_local(self, position: Vec3, local: Vec3) -> Vec3:
        axes = self._local_axes(position)
        return axes.x * local.x + axes.y * local.y + axes.z * local.z

    def to_local(self, position: Vec3, vector: Vec3) -> Vec3:
        return self._local_axes(position) @ vector

    def attitude_from_local(self, position: Vec3, local: Quat) -> Quat:
        return ROTATIONS.from_matrix(self._local_axes(position).T.rows) @ local

    def geodetic(self, position: Vec3) -> tuple[float, float, float]:
        """Latitude and longitude in degrees, and altitude."""
        up, degrees = self._up(self._from_centre(position), 2), 180.0 / math.pi
        east = cross(self.pole, up)
        longitude = self.longitude_deg + degrees * atan2(up.x, east.x)
        return (
            degrees * atan2(dot(up, self.pole), norm(east)),
            longitude - 360.0 * nearest_integer(longitude / 360.0),
            self.altitude(position),
        )


World = FlatWorld | Earth


def spin_in_body(world: World, state: State) -> Vec3 | None:
    """RᵀΩ: what a gyro reads when the body does not turn against the world."""
    return world.spin and rotate(state.attitude.conjugate(), world.spin)


def rate_against_world(world: World, state: State) -> Vec3:
    spin = spin_in_body(world, state)
    return state.angular_velocity if spin is None else state.angular_velocity - spin
