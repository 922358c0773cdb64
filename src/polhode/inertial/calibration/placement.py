"""Where an IMU is in a tracked body, and on which clock: what the fits of them determine."""

from typing import Any

import numpy as np

from polhode.errors import warn
from polhode.inertial.calibration.finding import Determination
from polhode.inertial.calibration.lever_arm import lever_arm_of
from polhode.inertial.calibration.mocap import (
    BIAS,
    DRIFT,
    MOUNTING,
    OFFSET,
    SCALE,
    MocapFit,
    UndeterminedError,
    aligned,
)
from polhode.jit.elementwise import Array
from polhode.logs.imu import ImuLog
from polhode.logs.offsets import MAX_OFFSET
from polhode.logs.trajectory import Trajectory

_NAMES = ("time_offset", "mounting", "lever_arm")
_MOST_SIGMA = {"time_offset": 0.005, "mounting": np.radians(0.5), "lever_arm": 0.01}
_MOST_BIAS_SIGMA = 0.002
_CHIP = 5e-4  # In metres. An accelerometer's three axes do not sense at one point.
_MOST_SAMPLES = 400_000
_NOTABLE_DRIFT = 0.001  # In seconds, at the log's ends.
_TURN = "Turn it briskly back and forth about each of its axes."


def placement_of(imu: ImuLog, poses: Trajectory | None, gravity: float) -> Determination:
    """It also has the gyro's bias, if that is determined."""
    if poses is None:
        return Determination.lacking(_NAMES, "There are no poses. Give those of motion capture.")
    if imu.gyro is None or poses.attitude is None:
        return Determination.lacking(_NAMES, "It needs gyro readings, and poses with attitudes.")
    try:
        turns = aligned(*_liveliest_part(imu, poses))
    except UndeterminedError as error:
        return Determination.lacking(_NAMES, str(error))
    found, sigmas = turns.alignment, turns.fit.sigmas
    numbers: dict[str, Any] = {"time_offset": (found.offset, _offset_sigma(found, sigmas))}
    lacking = {}
    if turns.has_two_axes:
        numbers["mounting"] = found.mounting, sigmas[MOUNTING]
    else:
        lacking["mounting"] = lacking["lever_arm"] = f"It turns about one axis only. {_TURN}"
    if turns.has_two_axes and sigmas[MOUNTING].max() < _MOST_SIGMA["mounting"]:
        if sigmas[BIAS].max() < _MOST_BIAS_SIGMA:
            numbers["gyro_bias"] = found.bias, sigmas[BIAS]
        try:
            numbers["lever_arm"] = _lever_arm(found, sigmas, gravity)
        except UndeterminedError as error:
            lacking["lever_arm"] = str(error)
    for name, most in _MOST_SIGMA.items():
        if name not in lacking and (name not in numbers or np.max(numbers[name][1]) >= most):
            numbers.pop(name, None)
            lacking[name] = f"The motion is too gentle against the noise of the poses. {_TURN}"
    basis = (
        f"{turns.time[-1] - turns.time[0]:.0f} s of motion, whose turns agree to "
        f"{np.degrees(turns.fit.rms):.2g}°"
    )
    return Determination(numbers, lacking, basis, turns)


def _liveliest_part(imu: ImuLog, poses: Trajectory) -> tuple[ImuLog, Trajectory]:
    """Of an IMU's log that is longer than is fitted, where there are poses if the clocks agree."""
    if len(imu) <= _MOST_SAMPLES:
        return imu, poses
    speed = np.abs(imu.gyro).sum(axis=1)
    if (seen := (imu.time > poses.time[0]) & (imu.time < poses.time[-1])).any():
        speed *= seen
    turned = np.cumsum(speed)
    first = int((turned[_MOST_SAMPLES:] - turned[:-_MOST_SAMPLES]).argmax())
    part = imu._picked(np.arange(first, first + _MOST_SAMPLES))
    # Unrelated clocks are matched by the logs' starts, so both must lose as much.
    shift = 0.0 if seen.any() else poses.time[0] - imu.time[0]
    start, stop = part.time[[0, -1]] + shift
    return part, poses.between(start - MAX_OFFSET * seen.any(), stop + MAX_OFFSET)


def _offset_sigma(found: MocapFit, sigmas: Array) -> float:
    """One offset serves the whole log, so any drift between the clocks is an error of it."""
    if abs(found.drift) < 4.0 * sigmas[DRIFT]:
        return float(sigmas[OFFSET])
    at_ends = abs(found.drift) * np.ptp(found.imu.time) / 2.0
    if at_ends > _NOTABLE_DRIFT:
        warn(
            f"The clocks of the IMU and the poses drift apart by {1e6 * abs(found.drift):.0f} ppm. "
            f"The time offset is for the middle of the log, and is {1e3 * at_ends:.2g} ms off at "
            "its ends."
        )
    return float(np.hypot(sigmas[OFFSET], at_ends / np.sqrt(3.0)))


def _lever_arm(found: MocapFit, sigmas: Array, gravity: float) -> tuple[Array, Array]:
    arm, own = lever_arm_of(found, gravity)
    # The gyro gave the arm its axes and its scale.
    from_gyro = np.linalg.norm(arm) * np.linalg.norm(sigmas[np.r_[MOUNTING, SCALE]])
    return arm, np.sqrt(own**2 + from_gyro**2 + _CHIP**2)
