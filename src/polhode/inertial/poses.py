"""Judges the attitudes among the fixes against a solution that has not seen them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.groups.so3 import SO3
from polhode.inertial.aided import Solution
from polhode.inertial.verdict import HEADING_LIMIT
from polhode.jit.elementwise import Array

_LEAST_SIGMA = np.radians(0.125)  # A body's markers and its IMU are aligned no better.
_MOST_TILT, _MOST_HEADING = np.radians([2.0, 5.0])  # Beyond three sigmas of the solution.
_MOST_SLIP = np.radians(4.0)  # Against the gyro, within `_SPAN`.
_SPAN, _BIAS = 2.0, 0.02  # s, and the rad/s by which a heading that is not known may drift.
_AROUND = np.array([[1.0], [2.0], [3.0], [4.0], [5.0]])  # s to those that each is compared with.
_LEAST_COUNT = 3
_RAYLEIGH = 1.538  # The median length of three normal numbers, in sigmas.

_REMEDY = "check their convention, and that they are of the IMU's axes and on its clock"


@dataclass(frozen=True)
class Judgement:
    fault: str = ""  # Why they cannot be used.
    sigma: float = 0.0  # Of each.
    outliers: Any = ()  # Their times.
    lasting: tuple[float, float] = (0.0, 0.0)  # The variances that all share, in tilt and heading.


def _unused(why: str) -> Judgement:
    return Judgement(f"the fixes' attitudes were not used, as {why} ({_REMEDY})")


def _ours(found: Solution, which: Any) -> SO3:
    """At some of the fixes, which may come between samples."""
    rows, samples = found.fixes.rows[which], found.samples
    late = samples.time[rows] - found.fixes.time[which]
    return SO3.from_wxyz(found.poses[rows, :4]) @ SO3.exp_map(samples.gyro[rows] * -late[:, None])


def judged(blind: Solution, given_sigma: float | None) -> Judgement:
    fixes, found = blind.fixes, blind.navigation.trajectory
    known = np.isfinite(fixes.attitude[:, 0]) & ~fixes.withheld
    if known.sum() < _LEAST_COUNT:
        return Judgement("the fixes' attitudes were not used, as there are too few to check")
    time, ours = fixes.time[known], _ours(blind, known)
    offset = SO3.from_wxyz(fixes.attitude[known]) @ ours.inverse()
    x, y, z = (np.interp(time, found.time, found.extras["sigma_r" + axis]) for axis in "xyz")

    later = np.minimum(time.searchsorted(time + _SPAN), len(time) - 1)[:-1]
    step, slip = (offset[rows].angle_to(offset[:-1]) for rows in (slice(1, None), later))
    scatter = float(np.median(step)) / (_RAYLEIGH * np.sqrt(2.0))
    sigma = _on_a_ladder(scatter) if given_sigma is None else max(given_sigma, 1e-5)
    allowed = 3.0 * _RAYLEIGH * max(min(scatter, _MOST_SLIP), given_sigma or 0.0)

    tilt = np.arccos(np.clip(offset.rotate([0.0, 0.0, 1.0])[:, 2], -1.0, 1.0))
    if np.quantile(tilt - 3.0 * np.hypot(x, y), 0.8) > _MOST_TILT + allowed:
        return _unused(f"their tilt is {_degrees(tilt)} from the IMU's")
    drift = np.minimum(3.0 * z[:-1], _BIAS * (time[later] - time[:-1]))
    if np.quantile(slip - drift, 0.8) > _MOST_SLIP + allowed:
        return _unused(f"they turn otherwise than the gyro, by {_degrees(slip)} in {_SPAN:g} s")
    errors, shown = offset.log_map(), z < HEADING_LIMIT
    heading = np.abs(errors[shown, 2])
    if shown.any() and np.quantile(heading - 3.0 * z[shown], 0.8) > _MOST_HEADING + allowed:
        return _unused(f"their heading is {_degrees(heading)} from that of the motion")

    def lasting(sizes: Array, ours: Array) -> float:
        """What neither their scatter nor the solution's own error accounts for."""
        excess = np.median(sizes**2 - 4.0 * ours**2) - 2.0 * scatter**2 if len(sizes) else 0.0
        return _on_a_ladder(np.sqrt(max(excess, 0.0))) ** 2

    # The first attitude that the filter sees decides which others it refuses, so it must be good.
    others = np.where(time + _AROUND > time[-1], time - 1.5 * _AROUND, time + _AROUND)
    apart = np.median(offset[time.searchsorted(others)].angle_to(offset), axis=0)
    outliers = time[apart > _MOST_SLIP + 2.0 * allowed + np.minimum(3.0 * z, _BIAS * _AROUND[-1])]
    variances = lasting(tilt, np.hypot(x, y)), lasting(heading, z[shown])
    return Judgement("", sigma, outliers, variances)


def unfollowed(found: Solution) -> str:
    """Why a solution that was given them must be dropped, if it ended up refusing many."""
    fixes = found.fixes
    used = (fixes.attitude_sigma > 0.0) & ~fixes.withheld
    misses = _ours(found, used).angle_to(SO3.from_wxyz(fixes.attitude[used]))
    if used.any() and np.quantile(misses - 5.0 * fixes.attitude_sigma[used], 0.9) < _MOST_TILT:
        return ""
    return _unused("the gyro cannot follow them throughout").fault


def _degrees(angles: Array) -> str:
    return f"{np.degrees(np.quantile(angles, 0.8)):.0f}°"


def _on_a_ladder(sigma: float) -> float:
    """Rounded up in coarse steps, so that a causal estimate seldom depends on the log's length."""
    return float(_LEAST_SIGMA * 2.0 ** np.ceil(np.log2(max(sigma / _LEAST_SIGMA, 1.0))))
