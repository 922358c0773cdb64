"""[estimator] with the built-in filter. What is left out follows from the sensors' tables."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from polhode import units
from polhode.algebra.elementary import greatest
from polhode.algebra.vector import ZERO, Vec3
from polhode.engine.estimator import SCORES, Estimator
from polhode.engine.onboard_filter import OnboardFilter
from polhode.engine.sensors import DelayedSampler, ImuSampler
from polhode.estimation import aids
from polhode.estimation.aids import Field
from polhode.estimation.inertial_filter import InertialFilter, Prior, Variances
from polhode.estimation.onboard import Onboard, Source, keyframes_late
from polhode.formats.toml_tables import TomlTable, default
from polhode.formats.toml_values import fixed
from polhode.jit import leaves, sqrt
from polhode.physics.world import World
from polhode.scenario.checks import Checks
from polhode.scenario.quantities import axes, is_zero, number, or_default, vec3
from polhode.scenario.rates import every
from polhode.scenario.tables.control import Seat

if TYPE_CHECKING:
    from polhode.scenario.sensing import Sensing

MAX_LATE = 8  # Keyframes, by which the horizon is behind.
_USUAL_LEG, _USUAL_LATE = 0.1, 4  # In seconds, and in keyframes.
# The least that is assumed of a sensor, so that a perfect one does not make the filter singular.
_LEAST = {"gyro": 1e-5, "accel": 1e-4, "length": 1e-3, "speed": 1e-3, "field": 5e-8}
_SIGMA = "zero or positive"


class _Aid(NamedTuple):
    reading: str
    aid: aids.MeasurementModel
    sigmas: tuple[Any, ...]
    sampler: DelayedSampler | None  # None for what the IMU reads.


def _greatest(numbers: Iterable[Any], least: float = 0.0) -> Any:
    return functools.reduce(greatest, numbers, least)


def _at_least(sigmas: Any, least: float) -> Vec3:
    return Vec3(*(greatest(each, least) for each in vec3(sigmas)))


class NavigationFilter(TomlTable):
    """The built-in filter. By default it assumes the errors that the sensors' tables state."""

    rate: Annotated[float | None, fixed(units.FREQUENCY)] = None
    """The rate of its Kalman updates: by default about 10 Hz, and at every fix. The estimate is
    output at the IMU's rate."""
    gate: Annotated[Any, number(units.RATIO, "positive")] = default(aids.GATE)
    """A reading that is more sigmas than this from its prediction is rejected."""
    position_sigma: Annotated[Any, number(units.LENGTH, "positive")] = default(0.1)
    """The standard deviation of the initial position estimate, on each axis. Each run's error is
    drawn with it."""
    velocity_sigma: Annotated[Any, number(units.SPEED, "positive")] = default(0.05)
    """As `position_sigma`, for the velocity."""
    attitude_sigma: Annotated[Any, number(units.ANGLE, "positive")] = default(0.02)
    """As `position_sigma`, for the attitude."""
    gyro_noise: Annotated[Any, number(units.GYRO_NOISE, "positive")] = None
    """The gyro's noise density that it assumes. By default that of the IMU's worst axis, with any
    vibration."""
    gyro_walk: Annotated[Any, number(units.GYRO_WALK, _SIGMA)] = None
    """The random walk of the gyro's bias that it assumes. By default that of the IMU's worst
    axis."""
    gyro_bias_sigma: Annotated[Any, number(units.ANGULAR_RATE, _SIGMA)] = None
    """The initial standard deviation of the gyro's bias, whose estimate starts at zero. By default
    the RMS of `imu.gyro_bias`."""
    gyro_scale_sigma: Annotated[Any, number(units.RATIO, _SIGMA)] = None
    """As `gyro_bias_sigma`, for `imu.gyro_scale`. Unless all four sigmas of scale and misalignment
    are zero, the filter has 18 more states."""
    gyro_misalignment_sigma: Annotated[Any, number(units.ANGLE, _SIGMA)] = None
    """As `gyro_bias_sigma`, for `imu.gyro_misalignment`."""
    accel_noise: Annotated[Any, number(units.ACCEL_NOISE, "positive")] = None
    """As `gyro_noise`, for the accelerometer."""
    accel_walk: Annotated[Any, number(units.ACCEL_WALK, _SIGMA)] = None
    """As `gyro_walk`, for the accelerometer."""
    accel_bias_sigma: Annotated[Any, number(units.ACCELERATION, _SIGMA)] = None
    """As `gyro_bias_sigma`, for `imu.accel_bias`."""
    accel_scale_sigma: Annotated[Any, number(units.RATIO, _SIGMA)] = None
    """As `gyro_bias_sigma`, for `imu.accel_scale`."""
    accel_misalignment_sigma: Annotated[Any, number(units.ANGLE, _SIGMA)] = None
    """As `gyro_bias_sigma`, for `imu.accel_misalignment`."""
    fix_noise: Annotated[Any, axes(units.LENGTH, "positive")] = None
    """What it assumes in place of `fixes.noise`."""
    fix_drift: Annotated[Any, axes(units.LENGTH)] = None
    """What it assumes in place of `fixes.drift`. With zero, it treats the fixes' errors as white
    noise."""
    fix_drift_time: Annotated[Any, number(units.TIME, "positive")] = None
    """What it assumes in place of `fixes.drift_time`."""
    velocity_noise: Annotated[Any, axes(units.SPEED, "positive")] = None
    """What it assumes in place of `fixes.velocity_noise`."""
    barometer_noise: Annotated[Any, number(units.LENGTH, "positive")] = None
    """What it assumes in place of `barometer.noise`."""
    barometer_drift: Annotated[Any, number(units.LENGTH, _SIGMA)] = None
    """What it assumes in place of `barometer.drift`."""
    barometer_bias_sigma: Annotated[Any, number(units.LENGTH, _SIGMA)] = None
    """The initial standard deviation of the barometer's bias. By default the RMS of
    `barometer.bias`."""
    magnetometer_noise: Annotated[Any, axes(units.FLUX_DENSITY, "positive")] = None
    """What it assumes in place of `magnetometer.noise`."""
    magnetometer_bias_sigma: Annotated[Any, number(units.FLUX_DENSITY, _SIGMA)] = None
    """The initial standard deviation of the hard-iron offset. By default the RMS of
    `magnetometer.bias`."""
    magnetometer_soft_iron_sigma: Annotated[Any, number(units.RATIO, _SIGMA)] = None
    """The initial standard deviation of each entry of the soft-iron matrix, about the identity.
    Unless it is zero, the filter has 9 more states."""

    SCORES: ClassVar[tuple[str, ...]] = SCORES

    def build(self, scenario: Any, sensing: "Sensing", seat: Seat, world: World) -> Estimator:
        checks, imu = seat.binder.checks, sensing.imu
        self._require_sensors(seat, checks)
        assert imu is not None
        dt, each = imu.every.steps * scenario.step, list(self._aids(scenario, sensing))
        mounting = scenario.imu.mounting.build("imu.mounting", checks)
        setting = Onboard(
            InertialFilter(world, self._variances(scenario.imu, dt), tuple(x.aid for x in each)),
            self._prior(sensing),
            tuple(_source(x, imu) for x in each),
            self.gate,
            mounting,
            imu.sensor.lever_arm,
            dt,
            1,
        )
        setting = replace(setting, leg=self._leg(setting, sensing, checks))
        return OnboardFilter(imu.every, setting, tuple(x.reading for x in each))

    def _require_sensors(self, seat: Seat, checks: Checks) -> None:
        if missing := [f"[{key}]" for key in ("imu", "fixes") if key not in seat.sensors]:
            message = (
                f"the filter needs {' and '.join(missing)}, which the scenario lacks.\n"
                f"Add {'them' if missing[1:] else 'it'}, or give a function of your own."
            )
            remedy = " For dead reckoning, give the fixes an outage." * (missing == ["[fixes]"])
            checks.refuse("estimator", True, message + remedy)
        needs = {
            "velocity": "fixes.velocity_noise",
            "barometer": "barometer",
            "magnetometer": "magnetometer",
        }
        for key in sorted(self.model_fields_set):
            if (needed := needs.get(key.partition("_")[0])) and key != "velocity_sigma":
                message = f"it has no effect, since the scenario has no {needed}."
                checks.doubt(f"estimator.{key}", needed not in seat.sensors, message)

    def _variances(self, imu: Any, dt: float) -> Variances:
        """White vibration of this RMS in each sample has the squared density RMS² Δt."""

        def white(sensor: str) -> Any:
            if (own := getattr(self, f"{sensor}_noise")) is not None:
                return own * own
            stated = (vec3(getattr(imu, f"{sensor}_{key}")) for key in ("noise", "vibration"))
            squares = (noise * noise + rms * rms * dt for noise, rms in zip(*stated, strict=True))
            return _greatest(squares, _LEAST[sensor] ** 2)

        gyro_walk = or_default(self.gyro_walk, _greatest(vec3(imu.gyro_walk)))
        accel_walk = or_default(self.accel_walk, _greatest(vec3(imu.accel_walk)))
        return Variances(
            white("gyro"), white("accel"), gyro_walk * gyro_walk, accel_walk * accel_walk
        )

    def _prior(self, sensing: "Sensing") -> Prior:
        def sigma(key: str) -> Any:
            return or_default(getattr(self, f"{key}_sigma"), _greatest(sensing.rms(f"imu.{key}")))

        scales = tuple((sigma(f"{x}_scale"), sigma(f"{x}_misalignment")) for x in ("gyro", "accel"))
        pose = self.position_sigma, self.velocity_sigma, self.attitude_sigma
        return Prior(
            *pose, sigma("gyro_bias"), sigma("accel_bias"), () if is_zero(scales) else scales
        )

    def _aids(self, scenario: Any, sensing: "Sensing") -> Iterable[_Aid]:
        fixes = scenario.fixes
        drift, time = (
            or_default(self.fix_drift, fixes.drift),
            or_default(self.fix_drift_time, fixes.drift_time),
        )
        position = aids.Position() if is_zero(drift) else aids.Position(vec3(drift), time)
        noise = _at_least(or_default(self.fix_noise, fixes.noise), _LEAST["length"])
        yield _Aid("fix", position, (*noise,), sensing.fixes)
        if fixes.velocity_noise is not None:
            noise = _at_least(
                or_default(self.velocity_noise, fixes.velocity_noise), _LEAST["speed"]
            )
            yield _Aid("fix_velocity", aids.Velocity(), (*noise,), sensing.fixes)
        if scenario.barometer:
            yield self._barometer(scenario.barometer, sensing)
        if scenario.magnetometer:
            yield self._magnetometer(scenario.magnetometer, sensing)

    def _barometer(self, table: Any, sensing: "Sensing") -> _Aid:
        """Over less than τ, a Gauss-Markov error of σ is a random walk of density σ √(2 / τ)."""
        bias = or_default(self.barometer_bias_sigma, *sensing.rms("barometer.bias"))
        drift = or_default(self.barometer_drift, table.drift)
        offset, walk = Vec3(bias, drift, 0.0).norm(), drift * sqrt(2.0 / table.drift_time)
        noise = greatest(or_default(self.barometer_noise, table.noise), _LEAST["length"])
        aid = aids.PressureAltitude(offset, walk, scale_sigma=None)
        return _Aid("pressure_altitude", aid, (noise,), sensing.barometer)

    def _magnetometer(self, table: Any, sensing: "Sensing") -> _Aid:
        hard = or_default(self.magnetometer_bias_sigma, _greatest(sensing.rms("magnetometer.bias")))
        stated = sensing.rms("magnetometer.soft_iron", leaves(_UNIT)) if table.soft_iron else []
        soft = or_default(self.magnetometer_soft_iron_sigma, _greatest(stated))
        iron = (hard,) * (0 if is_zero((hard, soft)) else 3) + (soft,) * (0 if is_zero(soft) else 9)
        noise = _at_least(or_default(self.magnetometer_noise, table.noise), _LEAST["field"])
        return _Aid("magnetometer", Field(vec3(table.field), iron), (*noise,), None)

    def _leg(self, setting: Onboard, sensing: "Sensing", checks: Checks) -> int:
        """The IMU's samples between keyframes."""
        assert sensing.imu is not None
        assert sensing.fixes is not None
        steps, dt = sensing.imu.every.steps, setting.dt
        fix_rate = steps / dt / sensing.fixes.every.steps
        period = every("fixes.rate", fix_rate, dt, checks, of="imu.rate").steps
        if self.rate is None:
            leg = min(_divisors(period), key=lambda each: abs(math.log(each * dt / _USUAL_LEG)))
            least = max(source.delay for source in setting.sources) / _USUAL_LATE
            longer = (each for each in _divisors(period) if each >= max(leg, least))
            leg = min(longer, default=period * math.ceil(least / period))
        else:
            leg = every("estimator.rate", self.rate, dt, checks, of="imu.rate").steps
        message = (
            f"a sensor's delay is over {MAX_LATE} of its updates, the limit.\n"
            "Lower it, or leave it out."
        )
        is_late = max(keyframes_late(replace(setting, leg=leg))) > MAX_LATE
        checks.refuse("estimator.rate", is_late, message)
        message = (
            f"the estimator updates at {1.0 / (leg * dt):.4g} Hz, and takes one fix each time: "
            f"1 in {leg / period:.3g}. Give estimator.rate a multiple of this."
        )
        checks.doubt("fixes.rate", leg > period, message)
        return leg


_UNIT = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def _divisors(count: int) -> list[int]:
    small = [each for each in range(1, min(math.isqrt(count), 10**5) + 1) if count % each == 0]
    return [*small, *(count // each for each in small)]


def _source(aid: _Aid, imu: ImuSampler) -> Source:
    if aid.sampler is None:
        return Source(aid.sigmas, ZERO, 0)
    arm = imu.sensor.to_sensor @ (aid.sampler.sensor.lever_arm - imu.sensor.lever_arm)
    return Source(aid.sigmas, arm, math.ceil(aid.sampler.delay / imu.every.steps))
