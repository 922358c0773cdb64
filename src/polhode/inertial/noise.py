"""How noisy an IMU is."""

import os
from dataclasses import dataclass, fields
from typing import Any

from polhode import units
from polhode.formats import kalibr
from polhode.inertial.readings import magnitude

_DIMENSIONS = {
    "gyro_noise": units.GYRO_NOISE,
    "accel_noise": units.ACCEL_NOISE,
    "gyro_walk": units.GYRO_WALK,
    "accel_walk": units.ACCEL_WALK,
    "gyro_bias_sigma": units.ANGULAR_RATE,
    "accel_bias_sigma": units.ACCELERATION,
    "gyro_scale_sigma": units.RATIO,
    "accel_scale_sigma": units.RATIO,
    "gyro_misalignment_sigma": units.ANGLE,
    "accel_misalignment_sigma": units.ANGLE,
}


@dataclass(frozen=True, kw_only=True)
class ImuNoise:
    """Each is a number in SI, or a string with a datasheet's unit. None leaves it to `navigate`.

    Attributes:
        gyro_noise: The density of white noise, in rad/s/√Hz.
        accel_noise: The same in m/s²/√Hz.
        gyro_walk: The density of the bias's random walk, in rad/s²/√Hz.
        accel_walk: The same in m/s³/√Hz.
        gyro_bias_sigma: The standard deviation of the bias at the start, in rad/s.
        accel_bias_sigma: The same in m/s².
        gyro_scale_sigma: The standard deviation of each axis's scale factor, such as 0.005.
        accel_scale_sigma: The same of the accelerometer.
        gyro_misalignment_sigma: The same of each of its cross-axis terms, in radians.
        accel_misalignment_sigma: The same of the accelerometer.

    If any of the last four is given, the others are zero, and unless all are, the filter
    estimates these errors. Otherwise its sigmas allow for those of a calibrated MEMS part.

    >>> round(ph.inertial.ImuNoise(gyro_noise="0.6 deg/sqrt(h)").gyro_noise, 7)
    0.0001745
    """

    gyro_noise: Any = None
    accel_noise: Any = None
    gyro_walk: Any = None
    accel_walk: Any = None
    gyro_bias_sigma: Any = 0.05
    accel_bias_sigma: Any = 0.3
    gyro_scale_sigma: Any = None
    accel_scale_sigma: Any = None
    gyro_misalignment_sigma: Any = None
    accel_misalignment_sigma: Any = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (given := getattr(self, field.name)) is not None or field.default is not None:
                object.__setattr__(
                    self, field.name, magnitude(field.name, given, _DIMENSIONS[field.name])
                )

    @property
    def _scale_sigmas(self) -> tuple[float, ...] | None:
        given: tuple[Any, ...] = self.gyro_scale_sigma, self.accel_scale_sigma
        given += self.gyro_misalignment_sigma, self.accel_misalignment_sigma
        return None if given == (None,) * 4 else tuple(each or 0.0 for each in given)

    @staticmethod
    def from_kalibr(path: str | os.PathLike[str]) -> "ImuNoise":
        """The four densities in Kalibr's `imu.yaml`, or in EuRoC's `sensor.yaml`."""
        return ImuNoise(**{key: each for key, each in kalibr.read(path).items() if key != "rate"})
