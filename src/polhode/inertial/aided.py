"""One solution of a log with fixes, by the aids that it is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3, along_z
from polhode.errors import InputError
from polhode.groups.so3 import SO3
from polhode.inertial import between_keyframes, odometry, verdict
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.estimation import Estimate, Estimator
from polhode.inertial.fixes import Fixes
from polhode.inertial.keyframes import Keyframes, keyframes
from polhode.inertial.noise import ImuNoise
from polhode.inertial.readings import in_degrees
from polhode.inertial.result import Navigation, columns
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.logs.trajectory import Trajectory
from polhode.physics.world import Earth
from polhode.units import USUAL_GRAVITY

_DECISIVE = 60.0  # A drop in cost, which is a likelihood e³⁰ times as great.
_A_TURN = 2.0  # deg/s
_DELAYS, _WORTH_A_DELAY = (0.0, 0.1, 0.2, 0.3), 10.0  # Seconds, and a drop in cost.

_NO_HEADING = (
    "the heading is not revealed, which needs level acceleration, a magnetometer, or orientations "
    "among the fixes"
)

LineUp = Callable[[float, list[str]], Fixes]  # Given their delay, and a list for notes.


@dataclass(frozen=True)
class AidOptions:
    causal: bool
    noise: ImuNoise
    lever_arm: Vec3
    declination: float
    standstill: Any
    gravity: float | None
    fix_delay: float | None
    outages: Sequence[tuple[float, float]]
    attitudes: bool
    attitude_sigma: float | None
    is_odometry: bool
    lasting: tuple[float, float] = (0.0, 0.0)  # Variances of tilt and heading that never average.


@dataclass(frozen=True)
class Solution:
    navigation: Navigation  # Its notes are those of this solution.
    field: Array | None
    fixes: Fixes
    frames: Keyframes
    estimator: Estimator
    poses: Array  # At every sample.
    gyro_bias: Array


def solved(name: str, samples: BridgedLog, line_up: LineUp, options: AidOptions) -> Solution:
    delay, notes = options.fix_delay, list[str]()
    fixes = line_up(delay or 0.0, notes)
    earth = None if fixes.origin is None else Earth.at_site(*fixes.origin.tolist())
    usual = USUAL_GRAVITY if earth is None else float(earth.gravity)
    gravity = along_z(-(usual if options.gravity is None else options.gravity))
    setting = {
        "gravity": gravity,
        "lever_arm": options.lever_arm,
        "declination": options.declination,
    }

    if delay is None and earth and not options.causal:

        def cost(delay: float) -> float:
            late = line_up(delay, [])
            return Estimator(keyframes(samples, late, False), late, options.noise, setting).cost

        fixes = line_up(delay := _likeliest_delay(cost), [])
    frames = keyframes(samples, fixes, options.standstill)
    estimator = Estimator(frames, fixes, options.noise, setting, options.causal)

    def loosely(changed: BridgedLog) -> Estimator:
        alone = replace(changed, field=None)  # A magnetometer's fault would pass for the gyro's.
        return Estimator(keyframes(alone, fixes, False), fixes, ImuNoise(), setting)

    if estimator.is_strained:
        _check_readings(name, samples, loosely)
    estimate = estimator.causal() if options.causal else estimator.smoothed()
    if estimate.covariances is None or not np.isfinite(
        estimate.states.sum() + estimate.covariances.sum()
    ):
        raise InputError(
            f"{name}: the estimate overflows. Check the units of the log and the fixes."
        )

    smooth, time, shown = not options.causal, samples.time, samples.shown
    variances = between_keyframes.world_variances(estimate.states, estimate.covariances)
    variances[:, 8] = _heading_variance(variances[:, 8], frames, fixes, estimate, smooth)
    seen = _innovations(frames, fixes, estimate)
    densities = {name: math.sqrt(each) for name, each in asdict(estimate.tuning).items()}
    fix_scale = densities.pop("fixes")
    fix_sigma: Any = seen and fix_scale * np.median(
        fixes.position_sigma[fixes.has_position], axis=0
    )
    if seen and seen.persist:  # No number of such fixes averages their error away.
        variances[:, :3] += np.square(fix_sigma)
    if not (_shows_heading(variances) or estimator.is_strained):
        _check_readings(name, samples, loosely)
    variances[:, 6:9] += np.repeat(options.lasting, (2, 1))
    if options.is_odometry:
        variances[:, :9] += odometry.drift(estimate.states)
    variances[:, 8] = np.minimum(variances[:, 8], verdict.UNKNOWN_HEADING**2)
    heading_found = _shows_heading(variances) and not options.is_odometry
    poses = between_keyframes.poses(frames, estimate.states, time, gravity, smooth)
    biases = between_keyframes.spread(estimate.states[:, 10:16], frames, time, smooth)
    sigmas = between_keyframes.spread(np.sqrt(variances), frames, time, smooth)
    gyro_bias = np.stack(biases[:3], axis=1)
    extras = columns(("sigma_p", "sigma_v", "sigma_r"), sigmas[:9], shown)
    extras |= columns(("gyro_bias_", "accel_bias_"), biases, shown)
    extras |= columns(("sigma_gyro_bias_", "sigma_accel_bias_"), sigmas[9:], shown)
    trajectory = Trajectory(
        time=time[shown],
        position=poses[shown, 4:7],
        velocity=poses[shown, 7:],
        attitude=SO3.from_wxyz(poses[shown, :4]),
        angular_velocity=(samples.gyro - gyro_bias)[shown],
        geodetic=earth and _geodetic(earth, poses[shown, 4:7]),
        extras=extras,
    )

    jumps = frames.aids.time[estimate.running.widened[0] > 0.0]  # type: ignore[index]
    notes += [odometry.NOTE] if options.is_odometry else [_NO_HEADING] * (not heading_found)
    notes += _remarks(seen, jumps)
    at = fixes.rows[fixes.has_position]
    antenna = poses[at, 4:7] + SO3.from_wxyz(poses[at, :4]).rotate(list(options.lever_arm))
    antenna -= poses[at, 7:] * (time[at] - fixes.time[fixes.has_position])[:, None]
    misses = np.linalg.norm(antenna - fixes.position[fixes.has_position], axis=1)
    navigation = Navigation(
        trajectory=trajectory,
        heading_found=heading_found,
        innovations=seen,
        noise=replace(options.noise, **densities),
        fix_sigma=fix_sigma,
        fix_delay=delay or 0.0,
        outages=verdict.outages(options.outages, seen, time[0], misses) if seen else (),
        jumps=tuple(jumps.tolist()),
        keyframes=time[frames.rows],
        notes=tuple(notes),
        _covariances=estimate.covariances,
    )
    return Solution(navigation, samples.field, fixes, frames, estimator, poses, gyro_bias)


def _shows_heading(variances: Array) -> bool:
    return bool(np.quantile(variances[:, 8], 0.25) < verdict.HEADING_LIMIT**2)


def _likeliest_delay(cost: Callable[[float], float]) -> float:
    """Receivers stamp a fix when it arrives, which is a tenth of a second or two late."""
    try:
        costs = {delay: cost(delay) for delay in _DELAYS}
        for step in (0.05, 0.025):
            best = min(costs, key=costs.__getitem__)
            if costs[best] > costs[0.0] - _WORTH_A_DELAY:
                return 0.0
            costs |= {delay: cost(delay) for delay in (best - step, best + step)}
    except InputError:  # So short a log that a delay leaves it no fixes.
        return 0.0
    return round(min(costs, key=costs.__getitem__), 3)


def _check_readings(
    name: str, samples: BridgedLog, tried: Callable[[BridgedLog], Estimator]
) -> None:
    """When the fixes fit badly, see whether a usual slip explains it, whatever the noise."""
    slips = replace(samples, gyro=np.radians(samples.gyro)), replace(samples, accel=-samples.accel)
    cost = tried(samples).cost
    in_radians, reversed_sign = (
        (cost - each.cost) * each.takes_the_fixes for each in map(tried, slips)
    )
    if reversed_sign > max(_DECISIVE, in_radians):
        raise InputError(
            f"{name}: the accelerometer seems to have the wrong sign, as the fixes fit far better "
            "with it negated. It must read +g upwards at rest. Negate it, or check that its axes "
            "and those of the fixes are right-handed, with the fixes' z up."
        )
    # A ground vehicle's fixes may fit better with no gyro at all. In deg/s it would show turns.
    if in_radians > _DECISIVE and np.quantile(np.abs(samples.gyro).max(axis=1), 0.99) > _A_TURN:
        raise in_degrees(name, "the fixes fit far worse with it")


def _heading_variance(
    variance: Array, frames: Keyframes, fixes: Fixes, estimate: Estimate, smooth: bool
) -> Any:
    """Until a manoeuvre, a magnetometer or an attitude shows the heading, it could be anything."""
    aids: Any = frames.aids
    shown_at = aids.time[aids.has_field | (aids.attitude_sigma > 0.0)].min(initial=np.inf)
    running = estimate.running
    used = ~fixes.withheld & (running.innovation.refused[frames.fix_rows] == 0.0)
    misfit = max(1.0, np.median(running.innovation.squared[frames.fix_rows]) / 2.37)  # χ²'s median.
    for values, sigma, scale, order in (
        (fixes.position, fixes.position_sigma, estimate.tuning.fixes * misfit, 2),
        (fixes.velocity, fixes.velocity_sigma, 1.0, 1),
    ):
        if shown_at == aids.time[0] or (smooth and shown_at < np.inf):
            break
        rows = used & (sigma[:, 0] > 0.0)
        noise = scale * sigma[rows, :2].max(axis=1) ** 2
        shown_at = min(
            shown_at,
            verdict.first_manoeuvre(
                fixes.time[rows], values[rows, :2], noise, estimate.tuning, order
            ),
        )
    unknown = np.isinf(shown_at) if smooth else frames.aids.time < shown_at
    most = verdict.UNKNOWN_HEADING**2
    return np.where(unknown, most, np.minimum(variance + estimate.heading_spread, most))


def _geodetic(earth: Earth, positions: Array) -> Array:
    return Map(Earth.geodetic, 3)(earth, Vec3(*positions.T))


def _innovations(frames: Keyframes, fixes: Fixes, estimate: Estimate) -> verdict.Innovations | None:
    if not (has := fixes.has_position).any():
        return None
    rows, all_of_them = frames.fix_rows[has], estimate.running.innovation
    values, variances = (
        np.stack(x, axis=1)[rows] for x in (all_of_them.values, all_of_them.variances)
    )
    return verdict.Innovations(
        fixes.time[has],
        values,
        np.sqrt(variances),
        all_of_them.squared[rows],
        all_of_them.refused[rows] > 0.0,
        fixes.withheld[has],
    )


def _remarks(seen: Any, jumps: Array) -> list[str]:
    remarks = []
    if seen and seen.refused.any():
        first = seen.time[seen.refused.argmax()]
        remarks.append(
            f"fixes refused as outliers: {seen.refused.sum():,}, the first at t = {first:.3f} s"
        )
    if len(jumps):
        remarks.append(
            f"jumps to follow the fixes: {len(jumps):,}, the first at t = {jumps[0]:.3f} s"
        )
    if seen and seen.fit == "optimistic":
        remarks.append(
            "the fixes are further off than the covariance allows, so the sigmas are too small"
        )
    if seen and seen.persist:
        remarks.append("the fixes' errors persist, so their sigma was added to the position's")
    return remarks
