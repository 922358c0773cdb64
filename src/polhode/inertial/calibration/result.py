"""What is known of an IMU's errors, and how they are taken out of a log."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polhode.errors import InputError, warn
from polhode.formats import kalibr
from polhode.groups.so3 import SO3
from polhode.inertial.calibration.wording import facts_of
from polhode.inertial.noise import ImuNoise
from polhode.jit.elementwise import Array
from polhode.logs.common_frame import placed
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory
from polhode.result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibration(Result):
    """An IMU's errors, in SI and in its own axes. What is not known is None.

    Attributes:
        gyro_noise: With `accel_noise`, `gyro_walk` and `accel_walk`, the densities of `ImuNoise`.
        rate: Samples a second.
        gyro_bias: (3,), in rad/s.
        accel_bias: (3,), in m/s².
        accel_matrix: (3, 3), where reading = accel_matrix @ true + accel_bias.
        hard_iron: (3,), in tesla.
        soft_iron: (3, 3), where reading = soft_iron @ true + hard_iron.
        mounting: An `SO3` from the IMU's axes to those of the body that motion capture tracks.
        lever_arm: (3,), the IMU's place in that body's axes, in metres.
        time_offset: The seconds by which the poses' stamps are late.
        sigmas: The standard deviation of each number that `calibrate` found, by the same names.
            Those of `mounting` are angles about the body's axes.
        undetermined: By the same names, why the log did not determine each of the others.

    >>> from polhode.inertial import Calibration
    >>> imu = ph.ImuLog(time=[0.0], accel=[[0.0, 0.0, 10.1]])
    >>> Calibration(accel_bias=[0, 0, 0.1], accel_matrix=1.25 * np.eye(3)).corrected(imu).accel
    array([[0., 0., 8.]])
    """

    # Any is for None, which a caller who knows the calibration should not have to rule out.
    gyro_noise: float | Any = None
    accel_noise: float | Any = None
    gyro_walk: float | Any = None
    accel_walk: float | Any = None
    rate: float | Any = None
    gyro_bias: Array | Any = None
    accel_bias: Array | Any = None
    accel_matrix: Array | Any = None
    hard_iron: Array | Any = None
    soft_iron: Array | Any = None
    mounting: SO3 | Any = None
    lever_arm: Array | Any = None
    time_offset: float | Any = None
    sigmas: Mapping[str, Any] = field(default_factory=dict)
    undetermined: Mapping[str, str] = field(default_factory=dict)
    _topic: str = ""  # Of the ROS bag that it came from.
    _survey: Any = None  # The evidence, for its page, if it was found and not read.

    def __post_init__(self) -> None:
        for name, given in self._known().items():
            try:
                value = kalibr.checked(name, given)
            except ValueError as error:
                raise InputError(f"Calibration: {name}: {error}") from None
            if isinstance(value, list):
                value = SO3.nearest(value) if name == "mounting" else np.array(value)
            object.__setattr__(self, name, value)

    def _known(self) -> dict[str, Any]:
        """As floats and nested lists."""
        found = {name: getattr(self, name) for name in kalibr.ENTRIES}
        if isinstance(self.mounting, SO3):
            found["mounting"] = self.mounting.as_matrix()
        return {
            name: np.asarray(each, object).tolist()
            for name, each in found.items()
            if each is not None
        }

    def _headline(self) -> str:
        return ", ".join(self._known()) or "nothing is known"

    def _facts(self) -> dict[str, str]:
        if self._survey:
            findings = self._survey.findings.items()
            return {
                f"{title}: {k}": x for title, each in findings for k, x in facts_of(each).items()
            }
        return {
            name: np.array2string(np.array(x), precision=6) for name, x in self._known().items()
        }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_survey": None}  # It holds the whole log.

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Calibration":
        """From what `write` wrote, or from Kalibr's `imu.yaml`. It has no `sigmas`."""
        return Calibration(**kalibr.read_calibration(path))

    def write(self, path: str | os.PathLike[str]) -> tuple[str, ...]:
        """Put what is known into a YAML file. A file that exists keeps all else that it has.

        It also keeps a density that it has with a smaller sigma. The names of those are returned.
        """
        if not (known := self._known()):
            raise InputError(f"{path} is not written, as nothing is known. See `undetermined`.")
        return kalibr.update(path, known, self.sigmas, self._topic)

    @property
    def noise(self) -> ImuNoise:
        """The densities, with None for one that is not known."""
        return ImuNoise(**{name: getattr(self, name) for name in kalibr.DENSITIES})

    def corrected(self, imu: ImuLog) -> ImuLog:
        """The log without the biases, scale errors and iron that are known. It keeps its axes."""
        if not isinstance(imu, ImuLog):
            raise InputError("Calibration.corrected takes an ImuLog, as read_imu gives.")
        field = _undone(imu.magnetometer, self.soft_iron, self.hard_iron)
        if field is not imu.magnetometer:  # A logger may write zeros where it has no reading.
            field[~imu.magnetometer.any(axis=-1)] = 0.0
        return replace(
            imu,
            gyro=_undone(imu.gyro, None, self.gyro_bias),
            accel=_undone(imu.accel, self.accel_matrix, self.accel_bias),
            magnetometer=field,
        )

    def at_imu(self, poses: Trajectory) -> Trajectory:
        """Motion capture on the IMU's clock, in its axes and at its place, as far as is known."""
        if not isinstance(poses, Trajectory):
            raise InputError("Calibration.at_imu takes a Trajectory, as read_trajectory gives.")
        changes = (
            {} if self.lever_arm is None else _along_arm(poses := placed(poses), self.lever_arm)
        )
        if self.mounting is not None and poses.attitude is not None:
            changes["attitude"] = poses.attitude @ self.mounting
        if self.mounting is not None and poses.angular_velocity is not None:
            changes["angular_velocity"] = poses.angular_velocity @ self.mounting.as_matrix()
        if self.time_offset is not None:
            changes |= {"time": poses.time - self.time_offset, "_stamps": None}
        return replace(poses, **changes) if changes else poses


def _undone(readings: Array | None, matrix: Array | None, offset: Array | None) -> Any:
    if readings is None:
        return None
    with np.errstate(invalid="ignore"):
        shifted = readings if offset is None else readings - offset
        return shifted if matrix is None else shifted @ np.linalg.inv(matrix).T


def _along_arm(poses: Trajectory, arm: Array) -> dict[str, Any]:
    """The position and the velocity of another point of the body."""
    if poses.attitude is None:
        warn(
            "The calibration has a lever arm to motion capture, which cannot be applied to poses "
            "that have no attitude. Their positions are taken as the IMU's."
        )
        return {}
    axes = poses.attitude.as_matrix()
    changes: dict[str, Any] = {}
    if poses.position is not None:
        changes |= {"position": poses.position + axes @ arm, "geodetic": None}
    if poses.velocity is not None:
        if poses.angular_velocity is not None:
            swing = np.einsum("...ij,...j", axes, np.cross(poses.angular_velocity, arm))
        elif len(poses) > 1:
            with np.errstate(all="ignore"):  # A repeated stamp has no velocity.
                swing = np.gradient(axes @ arm, poses.time, axis=-2)
        else:
            swing = np.nan
        changes["velocity"] = poses.velocity + np.where(np.isfinite(swing), swing, np.nan)
    return changes
