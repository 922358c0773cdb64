"""What sensors on a body read."""

import math

from polhode.algebra.elementary import floor, sin_cos
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.quaternion import rotate
from polhode.algebra.state import State
from polhode.algebra.vector import Vec3, clipped, cross, inverse_length
from polhode.jit import sqrt, value
from polhode.physics.effector import Numbers
from polhode.physics.world import World, rate_against_world


@value
class Triad:
    """The errors of a sensor with three axes. Both sigmas are those of one sample."""

    noise: Diagonal | None
    walk: Diagonal | None
    limit: Vec3 | None
    response: Mat3 | None  # Scale factors and misalignment, or soft iron.

    def responding(self, truth: Vec3) -> Vec3:
        return truth if self.response is None else self.response @ truth

    def steady(self, truth: Vec3, bias: Vec3) -> Vec3:
        """What it reads with no noise, within its range."""
        return self.responding(truth) + bias

    def undone(self, reading: Vec3, bias: Vec3) -> Vec3:
        """The inverse of `steady`."""
        unbiased = reading - bias
        return unbiased if self.response is None else self.response.inverse() @ unbiased

    def read(self, truth: Vec3, bias: Vec3, normal: Vec3) -> Vec3:
        reading = self.steady(truth, bias)
        reading = reading if self.noise is None else reading + self.noise @ normal
        return reading if self.limit is None else clipped(reading, self.limit)

    def walked(self, bias: Vec3, normal: Vec3) -> Vec3:
        return bias if self.walk is None else bias + self.walk @ normal


@value
class Vibration:
    """Of an IMU on its mount: a tone, or with no frequency, noise that fills the IMU's band."""

    rms: tuple[Diagonal, Diagonal]  # Of the rate and of the specific force.
    frequency: float | None

    def tone(self, t: float, across: Vec3, along: Vec3) -> Vec3:
        """√2 sin(2π f t + φ) on each axis, where φ is the direction of a normal pair."""
        assert self.frequency is not None
        turns = self.frequency * t
        sin, cos = sin_cos(2.0 * math.pi * (turns - floor(turns)))
        pairs = zip(across, along, strict=True)
        waves = ((a * sin + b * cos) * inverse_length(Vec3(a, b, 0.0)) for a, b in pairs)
        return Vec3(*waves) * math.sqrt(2.0)


@value
class Imu:
    to_sensor: Mat3  # From body axes.
    lever_arm: Vec3  # In body axes.
    triads: tuple[Triad, ...]  # Gyro, accelerometer, and the magnetometer if there is one.
    field_world: Vec3 | None
    vibration: Vibration | None

    def truth(self, state: State, force_world: Vec3, rate_change: Vec3) -> tuple[Vec3, ...]:
        """ω, the specific force f + ω̇ × r + ω × (ω × r), and the field, in the sensor's axes."""
        rate, arm, to_body = state.angular_velocity, self.lever_arm, state.attitude.conjugate()
        force = (
            rotate(to_body, force_world) + cross(rate_change, arm) + cross(rate, cross(rate, arm))
        )
        field = () if self.field_world is None else (rotate(to_body, self.field_world),)
        return tuple(self.to_sensor @ each for each in (rate, force, *field))


@value
class Drift:
    """Errors that persist: a first-order Gauss-Markov process on each axis."""

    sigmas: Numbers
    kept: float  # exp(−Δt / τ): the correlation of one sample's with the next's.

    def settled(self, normals: Numbers) -> Numbers:
        return tuple(sigma * normal for sigma, normal in zip(self.sigmas, normals, strict=False))

    def advanced(self, errors: Numbers, normals: Numbers) -> Numbers:
        pairs = zip(errors, self.settled(normals), strict=True)
        return tuple(
            old * self.kept + new * sqrt(1.0 - self.kept * self.kept) for old, new in pairs
        )


@value
class Receiver:
    """A source of fixes: of position, and perhaps of velocity."""

    lever_arm: Vec3
    noise: Diagonal
    velocity_noise: Diagonal | None

    @property
    def vectors(self) -> int:
        """Of noise, that a reading takes."""
        return 1 if self.velocity_noise is None else 2

    def read(self, world: World, state: State, normals: list[Vec3]) -> Numbers:
        q, arm = state.attitude, self.lever_arm
        position = state.position + rotate(q, arm) + self.noise @ normals[0]
        if self.velocity_noise is None:
            return (*position,)
        swing = rotate(q, cross(rate_against_world(world, state), arm))
        return *position, *(state.velocity + swing + self.velocity_noise @ normals[1])


@value
class Barometer:
    """It gives the pressure as an altitude above sea level."""

    lever_arm: Vec3
    noise: float
    bias: float

    vectors = 1

    def read(self, world: World, state: State, normals: list[Vec3]) -> Numbers:
        altitude = world.altitude(state.position + rotate(state.attitude, self.lever_arm))
        return (altitude + self.bias + self.noise * normals[0].x,)
