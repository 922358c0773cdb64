"""[imu], [magnetometer] and [fixes]"""

import math
from typing import Annotated, Any

from polhode import units
from polhode.algebra.matrix import Diagonal
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.vector import Vec3
from polhode.engine.sensors import FixSampler, ImuSampler
from polhode.formats import kalibr
from polhode.formats.toml_tables import FOLDER, Reader, TomlTable, default, within
from polhode.formats.toml_values import fixed
from polhode.physics import sensors
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, axes, is_zero, vec3, vector
from polhode.scenario.rates import every
from polhode.scenario.tables.initial import IDENTITY, Rotation


def _sigma(density: Any, scale: float) -> Diagonal | None:
    return None if is_zero(density) else Diagonal(vec3(density) * scale)


def _triad(noise: Any, walk: Any, limit: Any, period: float) -> sensors.Triad:
    """A density σ gives samples σ / √Δt, and a bias that steps by σ √Δt."""
    root = math.sqrt(period)
    limits = None if limit is None else vec3(limit)
    return sensors.Triad(_sigma(noise, 1.0 / root), _sigma(walk, root), limits)


class Magnetometer(TomlTable):
    field: Annotated[Any, vector(units.FLUX_DENSITY)] = default([0, 20e-6, -44e-6])
    """The Earth's, in world axes."""
    noise: Annotated[Any, axes(units.FLUX_DENSITY)] = default(0)
    """The standard deviation of one sample."""
    bias: Annotated[Any, vector(units.FLUX_DENSITY)] = default(ZEROS)
    """The hard-iron offset."""


class Imu(TomlTable):
    kalibr: Annotated[str | None, Reader(str, "path")] = None
    """A YAML file with the four densities and the rate. Keys here override it."""
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """By default every step."""
    mounting: Rotation = default(IDENTITY)
    """From the sensor's axes to the body's."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """From the centre of mass, in body axes."""
    gyro_noise: Annotated[Any, axes(units.GYRO_NOISE)] = default(0)
    """The density of white noise, or the angle random walk."""
    gyro_walk: Annotated[Any, axes(units.GYRO_WALK)] = default(0)
    """The density of the bias's random walk."""
    gyro_bias: Annotated[Any, vector(units.ANGULAR_RATE)] = default(ZEROS)
    """At the start."""
    gyro_range: Annotated[Any, axes(units.ANGULAR_RATE, "positive")] = None
    """Readings are clipped to ± this."""
    accel_noise: Annotated[Any, axes(units.ACCEL_NOISE)] = default(0)
    """The density of white noise, or the velocity random walk."""
    accel_walk: Annotated[Any, axes(units.ACCEL_WALK)] = default(0)
    """The density of the bias's random walk."""
    accel_bias: Annotated[Any, vector(units.ACCELERATION)] = default(ZEROS)
    """At the start."""
    accel_range: Annotated[Any, axes(units.ACCELERATION, "positive")] = None
    """Readings are clipped to ± this."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "kalibr" not in given:
            return given
        return within("kalibr", kalibr.read, FOLDER.get().use() / str(given["kalibr"])) | given

    def build(
        self, magnetometer: Magnetometer | None, step: float, checks: Checks
    ) -> tuple[ImuSampler, tuple[Vec3, ...]]:
        """With the biases at the start."""
        when = every(
            "imu.rate" + f" (or that in {self.kalibr})" * bool(self.kalibr), self.rate, step, checks
        )
        period = when.steps * step
        triads = [
            _triad(self.gyro_noise, self.gyro_walk, self.gyro_range, period),
            _triad(self.accel_noise, self.accel_walk, self.accel_range, period),
        ]
        biases, field = [self.gyro_bias, self.accel_bias], None
        if magnetometer:
            triads.append(sensors.Triad(_sigma(magnetometer.noise, 1.0), None, None))
            biases.append(magnetometer.bias)
            field = vec3(magnetometer.field)
        to_sensor = as_matrix(self.mounting.build("imu.mounting", checks)).T
        imu = sensors.Imu(to_sensor, vec3(self.lever_arm), tuple(triads), field)
        return ImuSampler(when, imu), tuple(map(vec3, biases))


class Fixes(TomlTable):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """About 1 Hz by default."""
    noise: Annotated[Any, axes(units.LENGTH)] = default(0)
    """The standard deviation east, north and up."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """Of the antenna, from the centre of mass in body axes."""

    def build(self, step: float, checks: Checks) -> FixSampler:
        when = every("fixes.rate", self.rate, step, checks, usual=1.0)
        return FixSampler(when, sensors.Receiver(vec3(self.lever_arm), Diagonal(vec3(self.noise))))
