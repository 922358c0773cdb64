"""Tries each calibration on a log."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from polhode import units
from polhode.errors import InputError, choices, counted, warn
from polhode.formats import kalibr
from polhode.groups.arrays import not_finite
from polhode.inertial.bridged_log import name_of
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.iron import iron_of
from polhode.inertial.calibration.noise_fit import noise_of
from polhode.inertial.calibration.placement import placement_of
from polhode.inertial.calibration.rests import Rests, rests_of
from polhode.inertial.calibration.result import Calibration
from polhode.inertial.calibration.still_poses import accel_errors_of, gyro_bias_of
from polhode.inertial.readings import in_degrees, magnitude, require_si
from polhode.logs.imu import ImuLog
from polhode.logs.log import Log
from polhode.logs.plausibility import wrong_force
from polhode.logs.trajectory import Trajectory

L = TypeVar("L", bound=Log)

PARTS = ("noise", "gyro", "accelerometer", "magnetometer", "mocap")
_BEYOND_ANY_SENSOR = 1e6
_WORST_NOISE, _WORST_BIAS = 2.5e-3, 0.3  # In rad/s/√Hz and rad/s.


@dataclass(frozen=True)
class CalibrationSurvey:
    rests: Rests
    findings: dict[str, Determination]  # By their titles.

    @property
    def calibration(self) -> Calibration:
        every = self.findings.values()
        numbers = {name: pair for each in every for name, pair in each.numbers.items()}
        source = self.rests.imu.source
        return Calibration(
            **{name: value for name, (value, _) in numbers.items()},
            rate=self.rests.rate if numbers.keys() & kalibr.DENSITIES else None,
            sigmas={name: sigma for name, (_, sigma) in numbers.items()},
            undetermined={name: why for each in every for name, why in each.undetermined.items()},
            _topic=source.stream if source else "",
            _survey=self,
        )


def calibrate(
    imu: ImuLog,
    poses: Trajectory | None = None,
    *,
    gravity: float | str = units.USUAL_GRAVITY,
    only: str | Collection[str] = PARTS,
) -> Calibration:
    """Whatever a log determines of an IMU's errors. The result's `undetermined` explains the rest.

    Args:
        imu: Raw readings. Rests give the noise and the gyro's bias, and rests that face every way
            give the accelerometer's scale and bias. Turning every way gives the iron.
        poses: Motion capture of the body that carries it, in any axes of that body. With turns
            about two axes or more, it gives the time offset, the mounting and the lever arm.
        gravity: Its size at that place, which is the accelerometer's standard.
        only: Any of "noise", "gyro", "accelerometer", "magnetometer" and "mocap".

    >>> from polhode.inertial import calibrate
    >>> gyro = 0.02 + 0.01 * np.random.default_rng(1).normal(size=(30_000, 3))
    >>> found = calibrate(ph.ImuLog(time=np.arange(30_000) / 100, gyro=gyro))
    >>> found, round(found.gyro_noise, 4)
    (<Calibration: gyro_noise, rate, gyro_bias>, 0.001)
    """
    return survey(imu, poses, gravity, only).calibration


def survey(
    imu: ImuLog, poses: Trajectory | None, gravity: float | str, only: str | Collection[str]
) -> CalibrationSurvey:
    wanted = parts_named("calibrate: only", only)
    size = magnitude("calibrate: gravity", gravity, units.ACCELERATION)
    if not 9.7 < size < 9.9:
        raise InputError(f"calibrate: gravity is {size:g} m/s². On Earth it is 9.76 to 9.84.")
    imu = _whole(imu, ImuLog, "imu", ("gyro", "accel"))
    _require_sound(imu)
    # A magnetometer needs no help, so the others' units do not stand in its way.
    if (
        wanted != {"magnetometer"}
        and imu.accel is not None
        and (imu.gyro is not None or wrong_force(imu.accel)[0])
    ):
        require_si(name_of(imu, "calibrate: imu"), imu.time, imu.gyro, imu.accel)
    if poses is not None:
        poses = _whole(poses, Trajectory, "poses", ("attitude",))
        poses = replace(poses, time=poses._time_on(imu), epoch_ns=imu.epoch_ns, _stamps=None)
    rests = rests_of(imu)
    jobs: dict[str, tuple[str, Callable[[], Determination]]] = {
        "Gyro noise": ("noise", lambda: noise_of(rests, "gyro")),
        "Accelerometer noise": ("noise", lambda: noise_of(rests, "accel")),
        "Gyro bias": ("gyro", lambda: gyro_bias_of(rests)),
        "Accelerometer": ("accelerometer", lambda: accel_errors_of(rests, size)),
        "Magnetometer": ("magnetometer", lambda: iron_of(rests)),
        "Motion capture": ("mocap", lambda: placement_of(imu, poses, size)),
    }
    findings = {title: job() for title, (part, job) in jobs.items() if part in wanted}
    if (placed := findings.get("Motion capture")) and "gyro_bias" in placed.numbers:
        numbers = dict(placed.numbers)
        in_motion = Determination({"gyro_bias": numbers.pop("gyro_bias")}, basis="the poses' turns")
        findings["Motion capture"] = replace(placed, numbers=numbers)
        if "gyro" in wanted and not findings["Gyro bias"].numbers:
            findings["Gyro bias"] = in_motion
    found = CalibrationSurvey(rests, findings)
    _doubt_degrees(name_of(imu, "calibrate: imu"), found.calibration)
    return found


def _doubt_degrees(name: str, found: Calibration) -> None:
    """A still log shows the gyro's unit only by the size of its errors."""
    bias = 0.0 if found.gyro_bias is None else np.abs(found.gyro_bias).max()
    if (found.gyro_noise or 0.0) > _WORST_NOISE or bias > _WORST_BIAS:
        warn(str(in_degrees(name, "its errors at rest are beyond those of the poorest gyros")))


def parts_named(place: str, given: str | Collection[str]) -> set[str]:
    return set(choices(f"{place}:", given, PARTS))


def _whole(log: L, kind: type, argument: str, needed: tuple[str, ...]) -> L:
    """With rising times, and no row that lacks one of `needed`. One that no row has is None."""
    if not isinstance(log, kind):
        raise InputError(
            f"calibrate: {argument} must be of type {kind.__name__}, not {type(log).__name__}. "
            f"Read a file with ph.read_{kind._KIND}."  # type: ignore[attr-defined]
        )
    name = name_of(log, f"calibrate: {argument}")
    if log.runs is not None:
        raise InputError(f"{name} is an ensemble. Pick one run, with of_run.")
    quantities = dict(log._quantities())
    missing = {key: not_finite(quantities[key], 1) for key in needed if key in quantities}
    absent: dict[str, Any] = {key: None for key, rows in missing.items() if rows.all()}
    kept = np.ones(len(log), bool)
    for key in missing.keys() - absent.keys():
        kept &= ~missing[key]
    if kept.sum() < 2 or len(absent) == len(quantities) or not np.ptp(log.time[kept]):
        raise InputError(
            f"{name} has fewer than two times with whole rows. Check that its columns were read."
        )
    if not (kept.all() and (log.time[1:] > log.time[:-1]).all()):
        rows = np.flatnonzero(kept)
        rising = rows[np.unique(log.time[rows], return_index=True)[1]]
        if not np.array_equal(rising, rows):
            warn(
                f"{name}: its times repeat or go back, so it was sorted, which left out "
                f"{counted(len(rows) - len(rising), 'row')}."
            )
        log = log._picked(rising)
    return replace(log, **absent) if absent else log


def _require_sound(imu: ImuLog) -> None:
    name = name_of(imu, "calibrate: imu")
    for key, readings in imu._quantities():
        finite = np.isfinite(readings)
        extremes = readings.min(initial=0.0, where=finite), readings.max(initial=0.0, where=finite)
        if (most := np.abs(extremes).max()) > _BEYOND_ANY_SENSOR:
            raise InputError(
                f"{name}: {key} reaches {most:g}, which no sensor measures. Give it in SI, with "
                "NaN for a missing row."
            )
