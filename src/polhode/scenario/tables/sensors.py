"""[imu], [magnetometer], [fixes] and [barometer]"""

import functools
import math
from typing import Annotated, Any

import numpy as np

from polhode import units
from polhode.algebra.elementary import greatest
from polhode.algebra.exponential import exp
from polhode.algebra.matrix import Diagonal, Mat3
from polhode.algebra.quaternion import as_matrix
from polhode.algebra.vector import Vec3, cross, dot
from polhode.engine.rates import Every
from polhode.engine.sensors import BarometerSampler, FixSampler, ImuSampler
from polhode.formats import kalibr
from polhode.formats.toml_tables import FOLDER, Optional, Reader, TomlTable, default, listed, within
from polhode.formats.toml_values import fixed
from polhode.groups.so3 import SO3
from polhode.logs.timing import snapped
from polhode.physics import sensors
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import ZEROS, axes, is_zero, matrix, number, vec3, vector
from polhode.scenario.rates import every
from polhode.scenario.tables.initial import IDENTITY, Rotation

MAX_OUTAGES, MAX_ON_THEIR_WAY = 32, 50
_ACROSS = ((0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1))  # The entries of a misalignment.
_IRON = {"hard_iron": "bias", "soft_iron": "soft_iron"}  # A calibration's, as the magnetometer's.


def _sigma(density: Any, scale: float) -> Diagonal | None:
    return None if is_zero(density) else Diagonal(vec3(density) * scale)


def _checked_response(key: str, response: Mat3, checks: Checks) -> Mat3:
    message = (
        "it takes the sensor's readings to {:.3g} times their true volume{run}.\n"
        'Check the units: a scale factor that is 1% too large is 0.01, and degrees are "0.1 deg".'
    )
    volume = dot(response.x, cross(response.y, response.z))
    checks.refuse(key, volume < 1e-3, message, volume)
    return response


def _calibration(path: Any) -> dict[str, Any]:
    return within("calibration", kalibr.read_calibration, FOLDER.get().use() / str(path))


def with_measured_iron(given: dict[str, Any]) -> dict[str, Any]:
    """A scenario's tree, whose magnetometer has the errors in `imu.calibration`."""
    imu, own = given.get("imu"), {} if given["magnetometer"] is True else given["magnetometer"]
    if not (isinstance(imu, dict) and imu.get("calibration") and isinstance(own, dict)):
        return given
    found = within("imu", _calibration, imu["calibration"])
    return given | {"magnetometer": {_IRON[k]: found[k] for k in _IRON if k in found} | own}


class Magnetometer(TomlTable):
    field: Annotated[Any, vector(units.FLUX_DENSITY)] = default([0, 20e-6, -44e-6])
    """The Earth's magnetic field, in world axes."""
    noise: Annotated[Any, axes(units.FLUX_DENSITY)] = default(0)
    """The standard deviation of one sample."""
    bias: Annotated[Any, vector(units.FLUX_DENSITY)] = default(ZEROS)
    """The hard-iron offset."""
    soft_iron: Annotated[Any, matrix(units.RATIO)] = None
    """The rows of S, in reading = S field + bias. By default it is the identity."""

    def triad(self, checks: Checks) -> sensors.Triad:
        iron = self.soft_iron and Mat3.of(self.soft_iron)
        response = iron and _checked_response("magnetometer.soft_iron", iron, checks)
        return sensors.Triad(_sigma(self.noise, 1.0), None, None, response)


class Imu(TomlTable):
    kalibr: Annotated[str | None, Reader(str, "path")] = None
    """A Kalibr YAML file with the noise densities, the random walks and the rate. Keys here
    override it."""
    calibration: Annotated[str | None, Reader(str, "path")] = None
    """A file from `polhode calibrate`, whose errors the sensors get. Keys here override it."""
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """The sample rate. By default it samples at every step."""
    mounting: Rotation = default(IDENTITY)
    """The rotation from the sensor's axes to the body's."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The sensor's position from the centre of mass, in body axes."""
    gyro_noise: Annotated[Any, axes(units.GYRO_NOISE)] = default(0)
    """The density of white noise, or the angle random walk."""
    gyro_walk: Annotated[Any, axes(units.GYRO_WALK)] = default(0)
    """The density of the bias's random walk."""
    gyro_bias: Annotated[Any, vector(units.ANGULAR_RATE)] = default(ZEROS)
    """The gyro's bias at the start."""
    gyro_scale: Annotated[Any, vector(units.RATIO)] = default(ZEROS)
    """The error of each axis's scale factor: 0.01 reads 1% too much."""
    gyro_misalignment: Annotated[Any, vector(units.ANGLE, 6)] = default([0] * 6)
    """The cross-axis terms xy, xz, yx, yz, zx and zy, where xy is how much of y the x axis
    reads."""
    gyro_vibration: Annotated[Any, axes(units.ANGULAR_RATE)] = default(0)
    """The RMS that shaking adds, while the vehicle is not at rest on the ground."""
    gyro_range: Annotated[Any, axes(units.ANGULAR_RATE, "positive")] = None
    """Readings are clipped to ± this."""
    accel_noise: Annotated[Any, axes(units.ACCEL_NOISE)] = default(0)
    """The density of white noise, or the velocity random walk."""
    accel_walk: Annotated[Any, axes(units.ACCEL_WALK)] = default(0)
    """The density of the bias's random walk."""
    accel_bias: Annotated[Any, vector(units.ACCELERATION)] = default(ZEROS)
    """The accelerometer's bias at the start."""
    accel_scale: Annotated[Any, vector(units.RATIO)] = default(ZEROS)
    """The error of each axis's scale factor: 0.01 reads 1% too much."""
    accel_misalignment: Annotated[Any, vector(units.ANGLE, 6)] = default([0] * 6)
    """The cross-axis terms, in the order of `gyro_misalignment`."""
    accel_vibration: Annotated[Any, axes(units.ACCELERATION)] = default(0)
    """The RMS that shaking adds, while the vehicle is not at rest on the ground."""
    accel_range: Annotated[Any, axes(units.ACCELERATION, "positive")] = None
    """Readings are clipped to ± this."""
    vibration_frequency: Annotated[Any, number(units.FREQUENCY, "positive")] = None
    """Makes the vibration a tone, which aliases above half the rate. By default it is white."""

    @classmethod
    def completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "kalibr" in given:
            given = within("kalibr", kalibr.read, FOLDER.get().use() / str(given["kalibr"])) | given
        if "calibration" not in given:
            return given
        found = _calibration(given["calibration"])
        if rows := found.get("accel_matrix"):
            found["accel_scale"] = [rows[i][i] - 1.0 for i in range(3)]
            found["accel_misalignment"] = [rows[i][j] for i, j in _ACROSS]
        if rows := found.get("mounting"):
            found["mounting"] = {"wxyz": SO3.nearest(rows).as_wxyz().tolist()}
        return {key: each for key, each in found.items() if key in cls.model_fields} | given

    def _triad(self, sensor: str, period: float, checks: Checks) -> sensors.Triad:
        """A density σ gives samples σ / √Δt, and a bias that steps by σ √Δt."""
        keys = ("noise", "walk", "range", "scale", "misalignment")
        noise, walk, limit, scale, across = (getattr(self, f"{sensor}_{key}") for key in keys)
        root, response = math.sqrt(period), None
        if not is_zero((scale, across)):
            entries = {(i, i): 1.0 + scale[i] for i in range(3)} | dict(
                zip(_ACROSS, across, strict=True)
            )
            rows = [[entries[i, j] for j in range(3)] for i in range(3)]
            response = _checked_response(f"imu.{sensor}_scale", Mat3.of(rows), checks)
            message = (
                "it is the error of the scale factor, so {:g} reads {:g} times the truth{run}."
            )
            most = functools.reduce(greatest, scale)
            checks.doubt(f"imu.{sensor}_scale", most > 0.5, message, most, 1.0 + most)
        limits = None if limit is None else vec3(limit)
        return sensors.Triad(_sigma(noise, 1.0 / root), _sigma(walk, root), limits, response)

    def _vibration(self, checks: Checks) -> sensors.Vibration | None:
        if is_zero((self.gyro_vibration, self.accel_vibration)):
            message = "it has no effect. Give gyro_vibration or accel_vibration."
            checks.doubt("imu.vibration_frequency", self.vibration_frequency is not None, message)
            return None
        rms = Diagonal(vec3(self.gyro_vibration)), Diagonal(vec3(self.accel_vibration))
        return sensors.Vibration(rms, self.vibration_frequency)

    def build(
        self, magnetometer: Magnetometer | None, step: float, checks: Checks
    ) -> tuple[ImuSampler, tuple[Vec3, ...]]:
        """With the biases at the start."""
        file = self.kalibr or self.calibration
        when = every("imu.rate" + f" (or that in {file})" * bool(file), self.rate, step, checks)
        triads = [self._triad(sensor, when.steps * step, checks) for sensor in ("gyro", "accel")]
        biases, field = [self.gyro_bias, self.accel_bias], None
        if magnetometer:
            triads.append(magnetometer.triad(checks))
            biases.append(magnetometer.bias)
            field = vec3(magnetometer.field)
        to_sensor = as_matrix(self.mounting.build("imu.mounting", checks)).T
        arm, vibration = vec3(self.lever_arm), self._vibration(checks)
        imu = sensors.Imu(to_sensor, arm, tuple(triads), field, vibration)
        return ImuSampler(when, imu), tuple(map(vec3, biases))


class Outage(TomlTable):
    start: Annotated[Any, number(units.TIME)]
    """The first time at which no fix is taken."""
    duration: Annotated[Any, number(units.TIME, "zero or positive")]
    """Its length."""


class _Delayed(TomlTable):
    """The keys that a receiver and a barometer share."""

    drift_time: Annotated[Any, number(units.TIME, "positive")] = default(60)
    """The correlation time of `drift`."""
    delay: Annotated[float, fixed(units.TIME, "zero or positive")] = 0.0
    """From taking a sample to its arrival, which is the time that the log gives it."""

    def _drift(self, sigmas: tuple[Any, ...], period: float) -> sensors.Drift | None:
        return None if is_zero(sigmas) else sensors.Drift(sigmas, exp(-period / self.drift_time))

    def _delay(self, table: str, when: Every, step: float, checks: Checks) -> int:
        """In steps, rounded up."""
        steps = float(snapped(np.array(min(self.delay / step, 1e18))))
        checks.refuse(
            f"{table}.delay",
            steps > MAX_ON_THEIR_WAY * when.steps,
            f"it is over {MAX_ON_THEIR_WAY} samples, the limit.\n"
            f'Lower {table}.rate, or check the units: milliseconds are written as "100 ms".',
        )
        return math.ceil(steps)


class Fixes(_Delayed):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """The rate of fixes: about 1 Hz by default."""
    noise: Annotated[Any, axes(units.LENGTH)] = default(0)
    """The standard deviation east, north and up."""
    drift: Annotated[Any, axes(units.LENGTH)] = default(0)
    """The standard deviation of a further error that persists, as a Gauss-Markov process."""
    velocity_noise: Annotated[Any, axes(units.SPEED)] = None
    """With this, a fix has the antenna's velocity too, with this standard deviation."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The antenna's position from the centre of mass, in body axes."""
    outage: Annotated[Any, Optional(Outage, most=MAX_OUTAGES)] = None
    """A time with no fixes. One table, or a list of them."""

    def build(self, step: float, checks: Checks) -> FixSampler:
        when = every("fixes.rate", self.rate, step, checks, usual=1.0)
        of_velocity = None if self.velocity_noise is None else Diagonal(vec3(self.velocity_noise))
        receiver = sensors.Receiver(vec3(self.lever_arm), Diagonal(vec3(self.noise)), of_velocity)
        outages = listed("", self.outage).values()
        spans = tuple((each.start, each.start + each.duration) for each in outages)
        drift = self._drift((*vec3(self.drift),), when.steps * step)
        return FixSampler(when, receiver, drift, self._delay("fixes", when, step, checks), spans)


class Barometer(_Delayed):
    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """The sample rate. It must divide the IMU's, which is the default."""
    noise: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(0)
    """The standard deviation of one sample."""
    bias: Annotated[Any, number(units.LENGTH)] = default(0)
    """What it reads above the true altitude, as the day's pressure makes it."""
    drift: Annotated[Any, number(units.LENGTH, "zero or positive")] = default(0)
    """The standard deviation of a further error that persists, as a Gauss-Markov process."""
    lever_arm: Annotated[Any, vector(units.LENGTH)] = default(ZEROS)
    """The sensor's position from the centre of mass, in body axes."""

    def build(self, imu: Every, step: float, checks: Checks) -> BarometerSampler:
        samples = every("barometer.rate", self.rate, imu.steps * step, checks, of="imu.rate")
        when = Every(samples.steps * imu.steps)
        sensor = sensors.Barometer(vec3(self.lever_arm), self.noise, self.bias)
        drift = self._drift((self.drift,), when.steps * step)
        return BarometerSampler(
            when, sensor, drift, self._delay("barometer", when, step, checks), ()
        )
