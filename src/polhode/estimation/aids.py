"""What aids the navigation filter: each kind's measurement model, and the errors that it has.

A model gives the residual of a reading, and the blocks of its Jacobian that are not zero. Those are
of the prediction, in the errors of `FilterState`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from polhode.algebra.blocks import Block, Matrix, blocks, column, diagonal, total
from polhode.algebra.elementary import atan2, nearest_integer, sin_cos
from polhode.algebra.exponential import exp
from polhode.algebra.matrix import Mat3, skew
from polhode.algebra.quaternion import Quat, as_matrix
from polhode.algebra.skew_functions import integrals
from polhode.algebra.so3 import ROTATIONS
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, along_z, cross, dot, inverse_length, norm
from polhode.estimation.inertial_state import (
    ACCEL_BIAS,
    GYRO_BIAS,
    POSITION,
    TURN,
    VELOCITY,
    FilterState,
    gravity_at,
)
from polhode.estimation.kalman import row_of
from polhode.estimation.leg import ImuSample
from polhode.jit import leaves, select, value
from polhode.jit.tangents import jacobian
from polhode.physics.world import World

GATE = 5.0  # Sigmas, which three honest numbers pass all but once in 65,000 times.
# How an aid shows the heading: at once; by a manoeuvre in its own readings of position or velocity,
# or in the estimate that it corrects; or by the course that other aids give.
Showing = Literal["directly", "position", "velocity", "estimate", "course"] | None
OWN = -1  # The key of the block in an aid's own errors.
_IDENTITY = diagonal([1.0] * 3)
_TURNED = (0.0, 1.0)  # The `bend` of a vector that is seen in the body's axes.


class OwnError(NamedTuple):
    """An error that an aid has of its own: a random walk, or a Gauss-Markov process."""

    sigma: float  # At the start.
    walk: float = 0.0  # The density of a random walk.
    time: float | None = None  # The correlation time of the other, which keeps its sigma.
    is_offset: bool = False  # From the height, so that it is lost when the position jumps.

    def over(self, t: float) -> tuple[float | None, float]:
        """The share that is left after `t`, if that is not all of it, and the variance it gains."""
        if self.time is None:
            return None, self.walk * self.walk * t
        kept = exp(-t / self.time)
        return kept, self.sigma * self.sigma * (1.0 - kept * kept)


@value
class AidReading:
    sigmas: tuple[float, ...]  # Zero for an axis that is not measured.
    values: tuple[float, ...]
    lever_arm: Vec3  # From the IMU to the sensor, in the IMU's axes.
    late: float = 0.0  # How long before the keyframe it was true.
    gate: float = GATE
    bow: Vec3 | None = None  # How far the path was then from its tangent, unless that is nothing.


class Epoch(NamedTuple):
    """What a reading is predicted from."""

    world: World
    state: FilterState
    imu: ImuSample  # What the IMU reads about then.

    @property
    def to_world(self) -> Mat3:
        return as_matrix(self.state.pose.rotation)

    @property
    def rate(self) -> Vec3:
        return self.imu.gyro - self.state.bias.gyro

    def place(self, reading: AidReading) -> tuple[Vec3, dict[int, Mat3]]:
        """Of the sensor, p − v δt + R l, with its Jacobian."""
        (p, v), to_world, arm = self.state.pose.vectors, self.to_world, reading.lever_arm
        slopes = {POSITION: to_world, VELOCITY: to_world * -reading.late}
        place = p - v * reading.late + to_world @ arm
        place = place if reading.bow is None else place + reading.bow
        return place, slopes | {TURN: to_world @ skew(-arm)}


class Residual(NamedTuple):
    residual: tuple[float, ...]  # What was measured, less the prediction.
    slopes: Mapping[int, Block]  # By the first error that each is in, or `OWN`.
    # The variance of the terms of second order, against that of the first, for each m² of variance
    # in the position and each rad² in the attitude.
    bend: tuple[float, float] = (0.0, 0.0)


def _along(direction: Vec3, slopes: Mapping[int, Mat3]) -> dict[int, Block]:
    return {at: Matrix([tuple(block.T @ direction)]) for at, block in slopes.items()}


@value
class MeasurementModel:
    """Its fields are its parameters."""

    AXES = 3  # The numbers that it measures,
    VALUES = 3  # and those in a reading.
    BY_AXIS = False  # Whether its first numbers are an axis each, of which any may be missing.
    STEADY_FOR = 0.0  # Seconds within which its readings share their errors.
    AVERAGES = False  # Whether it takes the IMU's mean over the last moments, and not a sample.
    SHOWS_MOTION = False  # Whether its first axis bounds the velocity, and so the tilt.
    IS_ONE = False  # Whether all sensors of its kind share their errors.

    @property
    def needs(self) -> tuple[bool, bool]:
        """Whether the level position, and the height, must be known roughly beforehand."""
        return False, False

    @property
    def heading(self) -> Showing:
        return None

    @property
    def widths(self) -> tuple[int, int]:
        return self.AXES, self.VALUES

    def drifts(self) -> tuple[OwnError, ...]:
        return ()

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        raise NotImplementedError


@value
class Position(MeasurementModel):
    """p + R l, with any error that persists: its sigmas east, north and up, and its time."""

    bias_sigma: Vec3 | None = None
    bias_time: float | None = None

    BY_AXIS = SHOWS_MOTION = True
    heading = "position"

    def drifts(self) -> tuple[OwnError, ...]:
        return tuple(OwnError(sigma, time=self.bias_time) for sigma in self.bias_sigma or ())

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        place, slopes = at.place(reading)
        residual = Vec3(*reading.values[:3]) - place
        if not own:
            return Residual(tuple(residual), slopes)
        return Residual(tuple(residual - Vec3(*own)), {**slopes, OWN: _IDENTITY})


@value
class Velocity(MeasurementModel):
    """v + R (ω × l) − (R f + g) δt, in world axes."""

    BY_AXIS = SHOWS_MOTION = True
    heading = "velocity"

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        (p, v), to_world, arm = at.state.pose.vectors, at.to_world, reading.lever_arm
        in_body = cross(at.rate, arm) - at.imu.accel * reading.late
        expected = v + to_world @ in_body - gravity_at(at.world, p, v) * reading.late
        slopes = {TURN: to_world @ skew(-in_body), GYRO_BIAS: to_world @ skew(arm)}
        return Residual(tuple(Vec3(*reading.values[:3]) - expected), {VELOCITY: to_world, **slopes})


@value
class Orientation(MeasurementModel):
    """The values are w, x, y and z. The residual is Log(R̂ᵀ R), the error on the right."""

    VALUES = 4
    heading = "directly"

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        now = Quat(*reading.values[:4]) @ ROTATIONS.exp_map(at.imu.gyro * reading.late)
        residual = ROTATIONS.log_map(at.state.pose.rotation.conjugate() @ now)
        return Residual(tuple(residual), {TURN: _IDENTITY})


@value
class MagneticHeading(MeasurementModel):
    """A magnetometer: its field's bearing is the declination, but for an error that wanders."""

    declination: float
    sigma: float = 0.05
    walk: float = 0.001

    AXES = 1
    STEADY_FOR = 0.1
    IS_ONE = True  # Their error is that of the declination.
    heading = "directly"

    def drifts(self) -> tuple[OwnError, ...]:
        return (OwnError(self.sigma, self.walk),)

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        since, place = ROTATIONS.exp_map(at.imu.gyro * -reading.late), at.state.pose.vectors[0]
        field = since.rotate(Vec3(*reading.values[:3]))
        sin, cos = sin_cos(self.declination + own[0])
        east, north = (
            at.to_world.T @ at.world.from_local(place, axis)
            for axis in (Vec3(cos, -sin, 0.0), Vec3(sin, cos, 0.0))
        )
        x, y = dot(field, east), dot(field, north)
        turn = cross(field, east * y - north * x) / (x * x + y * y + 1e-60)
        return Residual((-atan2(x, y),), {TURN: Matrix([tuple(turn)]), OWN: Matrix([(-1.0,)])})


@value
class Field(MeasurementModel):
    """A magnetometer in a field B that is known: (I + S) RᵀB + b, with any iron b and S."""

    field_world: Vec3
    iron: tuple[float, ...]  # The sigmas of those that it has: none, b, or b and the rows of S.

    def drifts(self) -> tuple[OwnError, ...]:
        return tuple(map(OwnError, self.iron))

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        now, since = at.to_world.T @ self.field_world, skew(at.imu.gyro * reading.late, 1.0)
        expected = field = since @ now
        slopes: dict[int, Block] = {TURN: (by_turn := since @ skew(now))}
        if own:
            expected, slopes[OWN] = expected + Vec3(*own[:3]), diagonal([1.0] * 3)
        if own[3:]:
            soft = Mat3.of([own[3:6], own[6:9], own[9:]])
            by_soft = Matrix([row_of(9, (3 * axis, [*field])) for axis in range(3)])
            expected += soft @ field
            slopes = {TURN: by_turn + soft @ by_turn, OWN: blocks([slopes[OWN], by_soft])}
        return Residual(tuple(Vec3(*reading.values[:3]) - expected), slopes)


@value
class PressureAltitude(MeasurementModel):
    """Pressure altitude h + b + k (h − h₀), with an offset b that drifts. h₀ is the origin's.

    The scale error k is that of air which is warmer or colder than the standard atmosphere's.
    """

    offset_sigma: float = 1e4
    walk: float = 0.05
    scale_sigma: float | None = 0.03

    AXES = 1
    VALUES = 1

    def drifts(self) -> tuple[OwnError, ...]:
        scale = () if self.scale_sigma is None else (OwnError(self.scale_sigma),)
        return OwnError(self.offset_sigma, self.walk, is_offset=True), *scale

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        place, slopes = at.place(reading)
        altitude, up = at.world.altitude(place), at.world.from_local(place, along_z(1.0))
        by_own = (1.0, altitude - at.world.elevation)[: len(own)]
        expected = altitude + total(x * slope for x, slope in zip(own, by_own, strict=True))
        vertical = _along(up * (1.0 + own[1]) if own[1:] else up, slopes)
        return Residual((reading.values[0] - expected,), vertical | {OWN: Matrix([by_own])})


@value
class Range(MeasurementModel):
    """The values are the distance to a beacon, and where that is."""

    AXES = 1
    VALUES = 4
    SHOWS_MOTION = True
    needs, heading = (True, True), "estimate"

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        place, slopes = at.place(reading)
        away = place - Vec3(*reading.values[1:4])
        per_distance = inverse_length(away)
        along, bend = _along(away * per_distance, slopes), (per_distance * per_distance, 0.0)
        return Residual((reading.values[0] - norm(away),), along, bend)


@value
class BodyVelocity(MeasurementModel):
    """(1 + k) Exp(m) C (Rᵀv + ω × l), in a sensor's axes. The errors k and m are its own.

    Wheels measure x. That they do not slide is a reading of zero for y and z.
    """

    to_sensor: Mat3  # C, from the IMU's axes.
    scale_sigma: float = 0.02
    mounting_sigma: float = 0.1

    BY_AXIS = SHOWS_MOTION = True
    STEADY_FOR = 0.1  # Tyres slip and bodies sway.
    heading = "course"

    def drifts(self) -> tuple[OwnError, ...]:
        """A vehicle pitches on its springs, and its tyres warm up."""
        return OwnError(self.scale_sigma, 1e-4), *[OwnError(self.mounting_sigma, 3e-4)] * 3

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        (p, v), arm, late = at.state.pose.vectors, reading.lever_arm, reading.late
        now, gravity = at.to_world.T @ v, at.to_world.T @ gravity_at(at.world, p, v)
        back = skew(at.imu.gyro * late, 1.0)  # The velocity changes by f + Rᵀg − ω × Rᵀv.
        velocity = back @ now - (at.imu.accel + gravity) * late
        gain, mounting = 1.0 + own[0], Vec3(*own[1:])
        turn = as_matrix(ROTATIONS.exp_map(mounting)) @ self.to_sensor
        seen, to_reading = turn @ (velocity + cross(at.rate, arm)), turn * gain
        by_mounting = skew(seen * -gain) @ integrals(mounting)[0].matrix()
        slopes: dict[int, Block] = {
            VELOCITY: to_reading @ back,
            TURN: to_reading @ (back @ skew(now) - skew(gravity * late)),
            GYRO_BIAS: to_reading @ skew(arm),
            OWN: blocks([column(seen), by_mounting]),
        }
        return Residual(tuple(Vec3(*reading.values[:3]) - seen * gain), slopes, _TURNED)


@value
class ZeroRate(MeasurementModel):
    """At a standstill the gyro reads its bias and the Earth's turning, b + RᵀΩ."""

    VALUES = 0
    AVERAGES = True

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        if at.world.spin is None:
            return Residual(tuple(at.rate), {GYRO_BIAS: _IDENTITY})
        spin = at.to_world.T @ at.world.spin
        return Residual(tuple(at.rate - spin), {GYRO_BIAS: _IDENTITY, TURN: skew(spin)})


@value
class Gravitation(MeasurementModel):
    """The specific force is roughly −Rᵀg. That keeps the tilt from wandering until fixes come."""

    VALUES = 0
    AVERAGES = True

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        up = at.to_world.T @ -gravity_at(at.world, at.state.pose.vectors[0], ZERO)
        return Residual(tuple(at.imu.accel - up), {TURN: skew(up)})


@value
class UserMeasurement(MeasurementModel):
    """A user's model, whose Jacobian is the derivative of its program. It must be compiled.

    The values are what was measured, and then the function's parameters.
    """

    code: Any  # From a `State` and those parameters to numbers. It has the properties below.
    periods: tuple[float, ...]  # Of each that is an angle, and else zero.

    BY_AXIS = SHOWS_MOTION = True

    @property
    def widths(self) -> tuple[int, int]:
        found: tuple[int, int] = self.code.widths
        return found

    @property
    def needs(self) -> tuple[bool, bool]:
        found: tuple[bool, bool] = self.code.needs
        return found

    @property
    def heading(self) -> Showing:
        return "directly" if self.code.feels_heading else "estimate"

    def model(self, at: Epoch, own: Sequence[float], reading: AidReading) -> Residual:
        (axes, count), none = self.widths, (0.0,) * at.state.size

        def prediction(error: tuple[float, ...]) -> Any:
            there = at._replace(state=at.state.plus(error + none[len(error) :]))
            place, rate = there.place(reading)[0], there.rate
            velocity = there.state.pose.vectors[1] + there.to_world @ cross(rate, reading.lever_arm)
            attitude = there.state.pose.rotation @ ROTATIONS.exp_map(rate * -reading.late)
            return self.code(State(place, velocity, attitude, rate), reading.values[axes:count])

        expected, rows = jacobian(prediction, none[:ACCEL_BIAS])
        residual = []
        for measured, each, period in zip(reading.values, expected, self.periods, strict=False):
            turns = select(period > 0.0, nearest_integer((measured - each) / period), 0.0)
            residual.append(measured - each - turns * period)
        # What the function cannot work out is refused as an outlier.
        is_sound = sum(map(abs, leaves((tuple(residual), rows)))) < math.inf
        nothing = (1e50,) * axes, (none[:ACCEL_BIAS],) * axes
        found, rows = select(is_sound, (tuple(residual), rows), nothing)
        return Residual(found, {POSITION: Matrix(rows)}, _TURNED)
