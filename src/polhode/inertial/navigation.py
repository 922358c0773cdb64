"""From an IMU's log and any fixes to a trajectory, with a word on how far to trust it."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polhode import memory
from polhode.errors import InputError, warn
from polhode.inertial import aided, guesses, heading_aids, logged_aids, odometry, unaided
from polhode.inertial.aid import Aid
from polhode.inertial.arguments import declination_of, numbers, size_of
from polhode.inertial.bridged_log import BridgedLog, cleaned, name_of
from polhode.inertial.calibration import Calibration
from polhode.inertial.events import Series
from polhode.inertial.fixes import Fixes, lined_up, no_fixes, require_a_fix
from polhode.inertial.noise import ImuNoise
from polhode.inertial.result import Navigation
from polhode.jit.cache import announcing
from polhode.jit.elementwise import Array
from polhode.logs import common_frame
from polhode.logs.imu import ImuLog
from polhode.logs.trajectory import Trajectory

_BYTES_A_SAMPLE = 900
_NOT_MOVED = (
    "the fixes have no attitudes, so the calibration's time offset and lever arm went unused (if "
    "they are that motion capture's, give fix_delay and lever_arm)"
)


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
    aids: Sequence[Aid] | None = None,
    calibration: Calibration | None = None,
) -> Navigation:
    """Estimate the IMU's motion and biases, or with no fixes or aids its attitude alone.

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
        aids: Further sensors, each an `Aid`. With one that measures motion, no fixes are needed.
            With fixes, by default those in both logs' `extras`. For a file's, use `read_aids`.
        calibration: It corrects the IMU, gives its noise unless `noise` does, and moves fixes that
            have attitudes from the tracked body to the IMU.

    >>> flight = ph.simulate("mission")
    >>> found = ph.inertial.navigate(flight.imu, flight.fixes, fix_sigma=0.05)
    >>> found.trajectory, found.fit, found.heading_found
    (<Trajectory: 18001 rows, 0 to 90 s>, 'consistent', True)
    """
    aids = [aids] if isinstance(aids, Aid) else aids
    kinds: list[Any] = [(imu, ImuLog), (fixes, Trajectory | None), (noise, ImuNoise | None)]
    kinds += [(calibration, Calibration | None), (aids, Sequence | None)]
    if not all(isinstance(*pair) for pair in kinds) or not all(
        isinstance(x, Aid) for x in aids or ()
    ):
        raise InputError(
            "navigate takes an ImuLog, a Trajectory of fixes, an ImuNoise, a list of Aids and a "
            "Calibration. For files, use ph.read_imu, ph.read_trajectory, ImuNoise.from_kalibr, "
            "read_aids and Calibration.read."
        )
    name, notes, logs = name_of(imu, "imu"), list[str](), (imu, fixes)
    memory.require(_BYTES_A_SAMPLE * len(imu), f"Navigating {name}", "Take a part of it.")
    if calibration:
        imu = calibration.corrected(imu)
        if fixes is not None and fixes.attitude is not None:
            fixes = calibration.at_imu(fixes)
        elif fixes is not None and fixes.geodetic is None and calibration.time_offset is not None:
            notes.append(_NOT_MOVED)
    samples = cleaned(imu, notes)
    samples = samples if magnetometer else replace(samples, field=None)
    declination = declination_of("navigate", declination)
    spans = _spans(drop_fixes)
    lever = numbers("navigate: lever_arm", lever_arm, [(3,)])
    still = _flags(standstill, imu, samples.time)
    is_aided = any(part.shows_motion for aid in aids or () for part in aid._parts)
    if fixes is None:
        given = {
            "fix_sigma": fix_sigma is not None,
            "velocity_sigma": velocity_sigma is not None,
            "attitude_sigma": attitude_sigma is not None,
            "lever_arm": lever.any(),
            "fix_delay": fix_delay is not None,
            "drop_fixes": len(spans),
        }
        if not is_aided:
            given |= {"noise": noise not in (None, ImuNoise()), "standstill": np.any(still)}
            given |= {"gravity": gravity is not None, "aids": bool(aids)}
        if idle := [key for key, is_given in given.items() if is_given]:
            what = "dead reckoning" if is_aided else "the attitude alone"
            raise InputError(
                f"{name}: there are no fixes, and {what} has no use for {', '.join(idle)}. Give "
                "some fixes, or leave that out."
            )
    if fixes is None and not is_aided:
        found, origin = unaided.attitude_alone(samples, causal, declination, notes), None
    else:
        has_attitudes = attitudes and fixes is not None and fixes.attitude is not None
        if attitude_sigma is not None and not has_attitudes:
            raise InputError(
                "navigate: attitude_sigma is given, but no attitudes of the fixes are. Give "
                "fixes that have them, or leave it out."
            )
        noise = noise or ImuNoise()
        if calibration:
            noise = replace(noise, **guesses.given(calibration.noise) | guesses.given(noise))
        delay = (
            None if fix_delay is None else float(numbers("navigate: fix_delay", fix_delay, [()]))
        )
        options = aided.NavigateOptions(
            causal=causal,
            noise=noise,
            lever_arm=lever,
            declination=declination,
            standstill=still,
            gravity=size_of("navigate: gravity", gravity),
            fix_delay=delay,
            outages=[(start, end) for start, end in spans.tolist()],
            attitudes=has_attitudes,
            attitude_sigma=size_of("navigate: attitude_sigma", attitude_sigma),
            is_odometry=fixes is not None and odometry.is_dead_reckoned(fixes),
        )
        line_up, origin = _lining_up(fixes, imu, samples, (fix_sigma, velocity_sigma), options)
        aids = logged_aids.in_extras([imu, fixes]) if aids is None else aids
        if options.is_odometry:  # The wheels that a log has are those that made its odometry.
            aids = [aid for aid in aids if not logged_aids.is_found_odometer(aid)]
        taken = ["position", "velocity", "attitude"] * (fixes is not None)
        taken += ["magnetometer"] * (samples.field is not None) + ["standstill"] * bool(
            np.any(still)
        )

        def solve(others: tuple[Series, ...], notes: list[str]) -> Navigation:
            how = replace(options, others=others)
            return heading_aids.with_fixes(name, samples, line_up, how, notes)

        others = logged_aids.lined_up(aids, samples, imu.epoch_ns, taken, notes)
        found = logged_aids.with_those_that_fit(others, solve, notes, fixes is not None)
    if notes:
        warn(f"{name}: {'; '.join(notes)}.")
    trajectory = replace(found.trajectory, epoch_ns=imu.epoch_ns, origin=origin)
    return replace(
        found,
        trajectory=trajectory,
        notes=tuple(notes),
        _causal=causal,
        _imu=logs[0],
        _fixes=logs[1],
    )


def _lining_up(
    fixes: Trajectory | None,
    imu: ImuLog,
    samples: BridgedLog,
    sigmas: tuple[Any, Any],
    options: aided.NavigateOptions,
) -> tuple[aided.LineUp, Array | None]:
    """With the fixes' origin."""
    if fixes is None:
        return lambda _delay, _notes: no_fixes(), None
    shapes = [(), (3,), (len(fixes), 3)]
    position, velocity = (
        None if given is None else numbers(f"navigate: {key}", given, shapes, least=0.0)
        for key, given in zip(("fix_sigma", "velocity_sigma"), sigmas, strict=True)
    )
    require_a_fix(fixes)
    if fixes.runs is None:
        fixes = common_frame.in_origin_axes(common_frame.placed(fixes))
    log = common_frame.on_clock_of(fixes, imu)

    def line_up(delay: float, notes: list[str]) -> Fixes:
        return lined_up(log, delay, samples, (position, velocity), options.outages, notes)

    return line_up, log.origin


def _spans(given: Any) -> Array:
    given = () if given is None else given
    count = len(given) if isinstance(given, Sized) else 1
    return numbers("navigate: drop_fixes", given, [(0,), (2,), (count, 2)]).reshape(-1, 2)


def _flags(standstill: Any, imu: ImuLog, time: Array) -> Any:
    if np.asarray(standstill).dtype.kind not in "biuf":
        raise InputError("navigate: standstill must be True, False or a flag for each sample.")
    if np.ndim(standstill) == 0:
        return bool(standstill)
    flags = numbers("navigate: standstill", np.asarray(standstill) * 1.0, [(len(imu),)])
    order = np.argsort(imu.time)
    return np.interp(time, imu.time[order], flags[order]) >= 1.0
