"""From an IMU's log and any fixes to a trajectory, with a word on how far to trust it."""

import math
from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode import memory
from polhode.errors import InputError, warn
from polhode.groups.arrays import as_floats, require_finite
from polhode.inertial import aided, heading_aids, odometry, unaided
from polhode.inertial.bridged_log import cleaned, name_of
from polhode.inertial.fixes import Fixes, lined_up, require_a_fix
from polhode.inertial.noise import ImuNoise
from polhode.inertial.result import Navigation
from polhode.jit.cache import announcing
from polhode.jit.elementwise import Array
from polhode.logs import common_frame
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory

_BYTES_A_SAMPLE = 900


@announcing
def navigate(
    imu: ImuLog,
    fixes: Trajectory | None = None,
    *,
    causal: bool = False,
    fix_sigma: ArrayLike | None = None,
    velocity_sigma: ArrayLike | None = None,
    attitude_sigma: float | None = None,
    lever_arm: ArrayLike = (0.0, 0.0, 0.0),
    fix_delay: float | None = None,
    drop_fixes: Sequence[tuple[float, float]] = (),
    noise: ImuNoise | None = None,
    magnetometer: bool = True,
    attitudes: bool = True,
    declination: float = 0.0,
    standstill: bool | ArrayLike = False,
    gravity: float | None = None,
) -> Navigation:
    """Estimate the IMU's motion and biases, or with no fixes its attitude alone.

    No initial attitude or heading is needed. What is wrong with the logs is named in one
    `InputWarning`, and kept in the result's `notes`.

    Args:
        imu: Its gyro and accelerometer, and perhaps a magnetometer in the same axes.
        fixes: Positions, or latitude, longitude and altitude, and any velocities and attitudes.
        causal: Use only what came before each time, as a filter on board would. Otherwise smooth.
            Whether an aid fits at all is judged on the whole log either way.
        fix_sigma: In metres: one number, or east, north and up, or a row of those for each fix.
            By default the receiver's own `eph` and `epv`, or 1.5 m and 3 m for fixes that have
            latitude and longitude, or else whatever fits best.
        velocity_sigma: The same in m/s. By default 0.2 level and 0.4 up.
        attitude_sigma: Of their attitudes, in radians. By default their scatter about the gyro.
        lever_arm: From the IMU to the antenna, in metres and the IMU's axes.
        fix_delay: Seconds by which the fixes' stamps are late. By default zero, but the smoother
            fits it for fixes that have latitude and longitude. With `causal`, a fix is used at the
            time that it was true, so each row could be had on board only that much later.
        drop_fixes: Spans in which to withhold them, in seconds from the IMU's first sample.
        noise: What is known of the IMU. The rest is chosen to fit, from the range of MEMS parts.
        magnetometer: False ignores it. One that does not fit is corrected or left out.
        attitudes: False ignores those of the fixes. Otherwise they are used if they fit the IMU.
        declination: Radians by which magnetic north is east of true north.
        standstill: True detects when the IMU is still, which a smooth cruise can pass for. Or give
            a flag for each sample.
        gravity: In m/s². By default that of the fixes' place on the Earth, or else 9.81.

    >>> flight = ph.simulate("mission")
    >>> found = ph.inertial.navigate(flight.imu, flight.fixes, fix_sigma=0.05)
    >>> found.trajectory, found.fit, found.heading_found
    (<Trajectory: 18001 rows, 0 to 90 s>, 'consistent', True)
    """
    kinds = ((imu, ImuLog), (fixes, Trajectory | None), (noise, ImuNoise | None))
    if not all(isinstance(given, kind) for given, kind in kinds):
        raise InputError(
            "navigate takes an ImuLog, a Trajectory of fixes and an ImuNoise. For files, use "
            "ph.read_imu, ph.read_trajectory and ImuNoise.from_kalibr."
        )
    name, notes = name_of(imu, "imu"), list[str]()
    memory.require(_BYTES_A_SAMPLE * len(imu), f"Navigating {name}", "Take a part of it.")
    samples = cleaned(imu, notes)
    samples = samples if magnetometer else replace(samples, field=None)
    declination = float(_numbers("declination", declination, [()], least=-math.pi, most=math.pi))
    spans = _spans(drop_fixes)
    lever = _numbers("lever_arm", lever_arm, [(3,)])
    still = _flags(standstill, imu, samples.time)
    if fixes is None:
        given = {
            "fix_sigma": fix_sigma is not None,
            "velocity_sigma": velocity_sigma is not None,
            "attitude_sigma": attitude_sigma is not None,
            "lever_arm": lever.any(),
            "fix_delay": fix_delay is not None,
            "drop_fixes": len(spans),
            "noise": noise not in (None, ImuNoise()),
            "standstill": np.any(still),
            "gravity": gravity is not None,
        }
        if idle := [key for key, is_given in given.items() if is_given]:
            raise InputError(
                f"{name}: there are no fixes, and the attitude alone has no use for "
                f"{', '.join(idle)}. Give some fixes, or leave that out."
            )
        found = unaided.attitude_alone(samples, causal, declination, notes)
        origin = None
    else:
        shapes = [(), (3,), (len(fixes), 3)]
        position, velocity = (
            None if given is None else _numbers(key, given, shapes, least=0.0)
            for key, given in (("fix_sigma", fix_sigma), ("velocity_sigma", velocity_sigma))
        )
        if attitude_sigma is not None:
            attitude_sigma = float(_numbers("attitude_sigma", attitude_sigma, [()], least=0.0))
            if fixes.attitude is None or not attitudes:
                raise InputError(
                    "navigate: attitude_sigma is given, but no attitudes of the fixes are. Give "
                    "fixes that have them, or leave it out."
                )
        require_a_fix(fixes)
        is_odometry = odometry.is_dead_reckoned(fixes)
        log = common_frame.on_clock_of(
            common_frame.placed(fixes) if fixes.runs is None else fixes, imu
        )
        options = aided.AidOptions(
            causal=causal,
            noise=noise or ImuNoise(),
            lever_arm=lever,
            declination=declination,
            standstill=still,
            gravity=None
            if gravity is None
            else float(_numbers("gravity", gravity, [()], least=0.0)),
            fix_delay=None if fix_delay is None else float(_numbers("fix_delay", fix_delay, [()])),
            outages=[(start, end) for start, end in spans.tolist()],
            attitudes=attitudes and fixes.attitude is not None,
            attitude_sigma=attitude_sigma,
            is_odometry=is_odometry,
        )

        def line_up(delay: float, notes: list[str]) -> Fixes:
            return lined_up(log, delay, samples, (position, velocity), options.outages, notes)

        found = heading_aids.with_fixes(name, samples, line_up, options, notes)
        origin = log.origin
    if notes:
        warn(f"{name}: {'; '.join(notes)}.")
    trajectory = replace(found.trajectory, epoch_ns=imu.epoch_ns, origin=origin)
    return replace(found, trajectory=trajectory, notes=tuple(notes))


def _numbers(
    name: str,
    given: Any,
    shapes: Sequence[tuple[int, ...]],
    least: float = -1e150,
    most: float = 1e150,
) -> Array:
    numbers = as_floats(given, f"navigate: {name}").astype(np.float64)
    require_finite(numbers, f"navigate: {name}", 0)
    if numbers.shape not in shapes:
        allowed = " or ".join(str(shape) if shape else "one number" for shape in shapes)
        raise InputError(f"navigate: {name} has the shape {numbers.shape}. Give {allowed}.")
    if ((numbers < least) | (numbers > most)).any():
        remedy = "Give radians." if name == "declination" else "Give zero or more, in SI."
        raise InputError(f"navigate: {name} is out of range. {remedy}")
    return numbers


def _spans(given: Any) -> Array:
    given = () if given is None else given
    count = len(given) if isinstance(given, Sized) else 1
    return _numbers("drop_fixes", given, [(0,), (2,), (count, 2)]).reshape(-1, 2)


def _flags(standstill: Any, imu: ImuLog, time: Array) -> Any:
    if np.asarray(standstill).dtype.kind not in "biuf":
        raise InputError("navigate: standstill must be True, False or a flag for each sample.")
    if np.ndim(standstill) == 0:
        return bool(standstill)
    flags = _numbers("standstill", np.asarray(standstill) * 1.0, [(len(imu),)])
    order = np.argsort(imu.time)
    return np.interp(time, imu.time[order], flags[order]) >= 1.0
