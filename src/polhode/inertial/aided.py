"""One solution of a log, by the fixes and the other aids that it is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode.algebra.vector import Vec3
from polhode.errors import InputError
from polhode.estimation import aids
from polhode.estimation.recovery import UNKNOWN_PLACE
from polhode.groups.so3 import SO3
from polhode.inertial import between_keyframes, events, guesses, odometry, uncertainty, verdict
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.estimator import LogEstimate, LogEstimator
from polhode.inertial.events import Series
from polhode.inertial.fixes import Fixes
from polhode.inertial.keyframes import Keyframes, keyframes
from polhode.inertial.noise import ImuNoise
from polhode.inertial.passes import Shape
from polhode.inertial.result import AidUse, Navigation, columns
from polhode.inertial.slips import check_readings
from polhode.inertial.worlds import world_of
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map
from polhode.logs.trajectory import Trajectory
from polhode.physics.world import Earth, World

_DELAYS, _WORTH_A_DELAY = (0.0, 0.1, 0.2, 0.3), 10.0  # Seconds, and a drop in cost.
_NO_HEADING = (
    "the heading is not revealed, which needs level acceleration, a magnetometer, wheel speeds, or "
    "orientations among the fixes"
)
_PERSIST = "the fixes' errors persist, so their sigma was added to the position's"
_GEODETIC = Map(Earth.geodetic, 3)

LineUp = Callable[[float, list[str]], Fixes]  # Given their delay, and a list for notes.


@dataclass(frozen=True)
class NavigateOptions:
    causal: bool
    noise: ImuNoise
    lever_arm: Array
    declination: float
    standstill: Any
    gravity: float | None
    fix_delay: float | None
    outages: Sequence[tuple[float, float]]
    attitudes: bool
    attitude_sigma: float | None
    is_odometry: bool
    others: tuple[Series, ...] = ()
    lasting: tuple[float, float] = (0.0, 0.0)  # Variances of tilt and heading that never average.


@dataclass(frozen=True)
class Solution:
    navigation: Navigation  # Its notes are those of this solution.
    samples: BridgedLog
    fixes: Fixes
    frames: Keyframes
    estimator: LogEstimator
    poses: Array  # At every sample.
    gyro_bias: Array


def solved(name: str, samples: BridgedLog, line_up: LineUp, options: NavigateOptions) -> Solution:
    delay, notes, smooth = options.fix_delay, list[str](), not options.causal
    fixes = line_up(delay or 0.0, notes)
    world = world_of(fixes.origin, options.gravity)

    # Wheels are far steadier than a receiver, whose wandering would then pass for outliers.
    persist = fixes.origin is not None
    persist &= any(isinstance(each.aid, aids.BodyVelocity) for each in options.others)

    def framed(log: BridgedLog, fixes: Fixes, whole: bool = False) -> Keyframes:
        series = fixes.series(options.lever_arm, whole and persist)
        series += options.others if whole or not len(fixes.time) else ()
        return keyframes(log, series, options.declination, whole and options.standstill, smooth)

    def loosely(changed: BridgedLog) -> LogEstimator:
        alone = replace(changed, field=None)  # A magnetometer's fault would pass for the gyro's.
        return LogEstimator(framed(alone, fixes), ImuNoise(), world)

    if delay is None and isinstance(world, Earth) and smooth:
        delay = _likeliest_delay(
            lambda late: LogEstimator(framed(samples, line_up(late, [])), options.noise, world).cost
        )
        fixes = line_up(delay, [])
    frames = framed(samples, fixes, whole=True)
    estimator = LogEstimator(frames, options.noise, world, options.causal)
    is_anchored = len(fixes.time) > 0 or any(each.is_anchor for each in options.others)
    if estimator.is_strained:
        check_readings(name, samples, loosely, is_anchored)
    estimate = estimator.smoothed() if smooth else estimator.causal()
    if not np.isfinite(estimate.states.sum() + estimate.covariances.sum()):
        raise InputError(
            f"{name}: the estimate overflows. Check the units of the log and its aids."
        )

    time, shape = samples.time, estimator.passes.shape
    innovation = shape.innovations(estimate.forward)
    at = frames.of(aids.Position)
    seen = _innovations(frames, innovation, at)
    variances = _variances(frames, shape, estimate, options, world)
    fix_sigma: Any = seen and np.median(_fix_sigmas(frames, at, estimate), axis=0)
    is_modelled = any(getattr(aid, "bias_sigma", None) for aid in frames.layout.aids)
    if is_widened := bool(seen and seen.persist and not is_modelled):
        variances[:, :3] += np.square(fix_sigma)  # No number of such fixes averages it away.
    if not (_shows_heading(variances) or estimator.is_strained):
        check_readings(name, samples, loosely, is_anchored)
    variances[:, 6:9] += np.repeat(options.lasting, (2, 1))
    if options.is_odometry:
        variances[:, :9] += odometry.drift(estimate.states)
    variances[:, 8] = uncertainty.heading_variance(variances[:, 8], True)
    heading_found = _shows_heading(variances) and not options.is_odometry

    poses = between_keyframes.poses(estimator.passes, samples, frames.rows, estimate.states, smooth)
    biases = between_keyframes.spread(estimate.states[:, 10:16], frames.rows, time, smooth)
    sigmas = between_keyframes.spread(np.sqrt(variances), frames.rows, time, smooth)
    gyro_bias, shown = np.stack(biases[:3], axis=1), samples.shown
    extras = columns(("sigma_p", "sigma_v", "sigma_r"), sigmas[:9], shown)
    extras |= columns(("gyro_bias_", "accel_bias_"), biases, shown)
    extras |= columns(("sigma_gyro_bias_", "sigma_accel_bias_"), sigmas[9:], shown)
    rate, scales = samples.gyro - gyro_bias, None
    if estimator.passes.first.state.scales:
        each = estimate.states[:, 16:34].reshape(-1, 2, 3, 3)
        latest, scales = frames.rows.searchsorted(np.arange(len(time)), "right") - 1, each[-1]
        rate -= np.einsum("nij,nj->ni", each[latest, 0], samples.gyro)
    place = poses[shown, 4:7]
    trajectory = Trajectory(
        time=time[shown],
        position=place,
        velocity=poses[shown, 7:],
        attitude=SO3.from_wxyz(poses[shown, :4]),
        angular_velocity=rate[shown],
        geodetic=_GEODETIC(world, Vec3(*place.T)) if isinstance(world, Earth) else None,
        extras=extras,
    )

    jumps = frames.events[estimate.forward[:, shape.at.jump.velocity] > 0.0, events.TIME]
    notes += [odometry.NOTE] if options.is_odometry else [_NO_HEADING] * (not heading_found)
    densities = dict(zip(guesses.LEVELS, np.sqrt(estimate.guess[1:]).tolist(), strict=False))
    outages = seen and options.outages
    navigation = Navigation(
        trajectory=trajectory,
        heading_found=heading_found,
        innovations=seen,
        noise=replace(options.noise, **densities),
        fix_sigma=fix_sigma,
        fix_delay=delay or 0.0,
        outages=verdict.outages(outages, seen, time[0], _misses(frames, at, poses))
        if outages
        else (),
        jumps=tuple(jumps.tolist()),
        keyframes=time[frames.rows],
        aids=_uses(frames, innovation),
        scale_errors=scales,
        notes=(*notes, *_remarks(seen, jumps), *[_PERSIST] * is_widened),
        _covariances=uncertainty.core(estimate.covariances, estimate.guess),
    )
    return Solution(navigation, samples, fixes, frames, estimator, poses, gyro_bias)


def _shows_heading(variances: Array) -> bool:
    return bool(np.sort(variances[:, 8])[len(variances) // 4] < verdict.HEADING_LIMIT**2)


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


def _variances(
    frames: Keyframes, shape: Shape, estimate: LogEstimate, options: NavigateOptions, world: World
) -> Array:
    variances = uncertainty.world_variances(estimate.states, estimate.covariances, options.noise)
    refused = estimate.forward[:, shape.at.innovation.refused]
    used = (frames.events[:, events.WANTED] > 0.0) & (refused == 0.0)
    evidence = uncertainty.evidence(frames.layout, shape, frames.events, estimate.forward)
    shown_at = uncertainty.heading_shown_at(frames.layout, evidence[used], estimate.guess)
    time = frames.events[frames.ends, events.TIME]
    is_shown = time >= shown_at if options.causal else shown_at < math.inf
    is_shown |= uncertainty.feels_the_earth(world, options.noise)
    spread = variances[:, 8] + estimate.heading_spread
    variances[:, 8] = uncertainty.heading_variance(spread, is_shown)
    variances[:, :3] += UNKNOWN_PLACE**2 * estimate.unplaced
    return variances


def _fix_sigmas(frames: Keyframes, at: Any, estimate: LogEstimate) -> Array:
    rows = frames.events[at]
    scale = np.where(rows[:, events.FITTED, None], math.sqrt(estimate.guess[guesses.FIXES]), 1.0)
    return np.asarray(rows[:, events.SIGMAS : events.SIGMAS + 3] * scale)


def _misses(frames: Keyframes, at: Any, poses: Array) -> Array:
    """How far the estimate is from some position fixes."""
    pose, reading = (
        poses[frames.rows[frames.frame[at]]],
        frames.layout.named(frames.events[at]).reading,
    )
    arm = SO3.from_wxyz(pose[:, :4]).rotate(np.stack([*reading.lever_arm], axis=1))
    off = pose[:, 4:7] + arm - pose[:, 7:] * reading.late[:, None] - frames.values(at)
    return np.asarray(np.linalg.norm(off * (np.stack(reading.sigmas[:3], axis=1) > 0.0), axis=1))


def _innovations(frames: Keyframes, innovation: Any, at: Any) -> verdict.Innovations | Any:
    if not len(at):
        return None
    values, variances = (
        np.stack(x[:3], axis=1)[at] for x in (innovation.values, innovation.variances)
    )
    seen, has = frames.layout.named(frames.events[at]), variances > 0.0
    return verdict.Innovations(
        seen.time - seen.reading.late,
        values,
        np.sqrt(np.where(has, variances, variances.max(axis=1, keepdims=True))),
        innovation.squared[at] * 3.0 / has.sum(axis=1),
        innovation.refused[at] > 0.0,
        seen.wanted == 0.0,
    )


def _uses(frames: Keyframes, innovation: Any) -> dict[str, AidUse]:
    """An aid with several parts, such as a pose, counts the readings of each."""
    names = np.array([each.name for each in frames.series])[frames.source]
    wanted, refused = frames.events[:, events.WANTED] > 0.0, innovation.refused > 0.0
    axes, found = np.sum(np.array(innovation.variances) > 0.0, axis=0), {}
    for name in dict.fromkeys(each.name for each in frames.series if each.name and len(each.time)):
        used = (own := (names == name) & wanted) & ~refused
        mean = innovation.squared[used].sum() / axes[used].sum() if used.any() else math.nan
        time, each = frames.events[own, events.TIME], innovation.squared[own] / axes[own].clip(1)
        history = time, each, refused[own]
        found[name] = AidUse(int(used.sum()), int(refused[own].sum()), float(mean), history)
    return found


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
    return remarks
