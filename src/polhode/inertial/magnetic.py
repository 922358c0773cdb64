"""Navigation with fixes and a magnetometer, of which only what fits is used."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from polhode.estimation.aids import MagneticHeading
from polhode.groups.so3 import SO3
from polhode.inertial.ahrs import compass, glance
from polhode.inertial.ahrs.compass import Review
from polhode.inertial.ahrs.estimate import estimated
from polhode.inertial.ahrs.samples import checked, has_reading
from polhode.inertial.aided import NavigateOptions, Solution
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.verdict import HEADING_LIMIT
from polhode.jit.elementwise import Array

_SUSPECT, _DECISIVE = 10.0, 40.0  # Drops in cost, when north is put elsewhere.
_NEAR_NORTH = 0.15  # rad: three sigmas of what the filter allows a magnetometer.
_MOST_DECLINATION = 0.5  # rad. A larger error is a fault that need not be steady.
_GATE = 0.3  # rad from north, beyond which the filter refuses a reading.
_AVERAGED = 8  # Readings in a row.

_DISAGREES = Review(
    "disagrees with the fixes",
    "give the declination, or check its axes and its calibration",
    is_useless=True,
)
_CHANGES = Review(
    "gives another north for part of the log", "smooth, which leaves that part out", is_useless=True
)

Solver = Callable[[Array | None, NavigateOptions], Solution]


def with_magnetometer(
    solve: Solver, samples: BridgedLog, options: NavigateOptions, notes: list[str]
) -> Solution:
    """`solve` takes a field in place of the samples' own."""
    found, review = _without_disturbances(solve, samples, options)
    if review.variance and not review.is_useless:
        sigma = np.median(solve(None, options).navigation.trajectory.extras["sigma_rz"])
        fault = review.fault or "finds an unsteady field"
        review = replace(review, fault=fault, is_useless=sigma**2 < review.variance)
    north = Review() if review.is_useless else _against_the_fixes(solve, found, options)
    if useless := [each for each in (review, north) if each.is_useless]:
        notes.append(useless[0].note)
        return solve(None, options)
    notes += [each.note for each in (review, north) if each.fault]
    notes += [compass.disturbed_note(np.mean(review.foreign))] * bool(np.any(review.foreign))
    if not (review.variance or north.variance or north.north):
        return found
    lasting, declination = (
        (0.0, review.variance + north.variance),
        options.declination + north.north,
    )
    return solve(found.samples.field, replace(options, lasting=lasting, declination=declination))


def _bearings(attitude: SO3, field: Array, declination: float) -> Array:
    """East of the declination."""
    east, north, _ = attitude.rotate(field).T
    return np.asarray(np.angle((north + 1j * east) * np.exp(-1j * declination)))


def _bearings_read(found: Solution, by: Solution, declination: float) -> Array:
    """Of the readings that one solution had, by the attitudes of another."""
    attitude = SO3.from_wxyz(by.poses[_rows_read(found), :4])
    return _bearings(attitude, found.frames.values(found.frames.of(MagneticHeading)), declination)


def _rows_read(found: Solution) -> Any:
    return found.frames.rows[found.frames.frame[found.frames.of(MagneticHeading)]]


def _seems_sound(found: Solution, samples: BridgedLog) -> bool:
    field: Any = samples.field
    read = np.flatnonzero(has_reading(field))
    if (firsts := glance.sample(np.arange(len(read) - _AVERAGED))) is None:
        return True
    rows = read[firsts[:, None] + np.arange(_AVERAGED)]
    axes, bias = SO3.from_wxyz(found.poses[rows, :4]).as_matrix(), found.gyro_bias[rows]
    in_body = np.stack([field[rows], np.cross(samples.gyro[rows] - bias, field[rows])], axis=-1)
    mean, per_delay = np.moveaxis((axes @ in_body).mean(axis=1), -1, 0)
    return glance.glance(mean, axes.mean(axis=1), per_delay, bias[:, 0]).is_sound


def _without_disturbances(
    solve: Solver, samples: BridgedLog, options: NavigateOptions
) -> tuple[Solution, Review]:
    """This filter follows any field. So where that is unsteady, the attitude filter judges it."""
    found = solve(samples.field, options)
    if _seems_sound(found, samples):
        return found, Review()
    smoothing = replace(options, causal=False)  # A filter's first attitudes are too rough to tell.
    if options.causal and _seems_sound(solve(samples.field, smoothing), samples):
        return found, Review()

    log = checked(samples.gyro, samples.accel, np.diff(samples.time), samples.field)
    alone, review, _ = estimated(log, causal=False)
    review = replace(review, foreign=False)
    if review.is_useless:
        return found, review
    if review.iron is not None and options.causal:
        return found, review.uncorrected()
    field: Any = compass.less_iron(samples.field, review.iron)
    if review.iron is not None:
        found = solve(field, options)
    rows = _rows_read(found)
    is_read = has_reading(field)
    astray = np.zeros(len(field), bool)
    astray[is_read] = np.abs(_bearings(alone.attitude[is_read], field[is_read], 0.0)) > _NEAR_NORTH
    latest = np.maximum.accumulate(np.where(is_read, np.arange(len(field)), 0))
    fooled = (astray & alone.disturbed)[latest[rows]]
    if options.causal:
        fooled &= np.abs(_bearings_read(found, found, options.declination)) < _GATE
    if fooled.sum() <= glance.FEW * len(rows):
        return found, review
    if options.causal:
        return found, _CHANGES
    kept = np.where((astray | alone.disturbed)[:, None], np.nan, field)
    return solve(kept, options), replace(review, foreign=alone.disturbed)


def _against_the_fixes(solve: Solver, found: Solution, options: NavigateOptions) -> Review:
    """A field that is steady but wrong shows only against the heading of the motion."""
    if not len(_rows_read(found)):
        return Review()
    if (gain := found.estimator.gain_of_other_north()) < _SUSPECT:
        return Review()
    blind = solve(None, replace(options, causal=False))
    bearings = _bearings_read(found, blind, options.declination)
    ours, time = blind.navigation.trajectory, found.samples.time[_rows_read(found)]
    sigmas = np.interp(time, ours.time, ours.extras["sigma_rz"])
    if (sigma := float(np.quantile(sigmas, 0.25))) > HEADING_LIMIT:
        return _DISAGREES if gain > _DECISIVE else Review()
    mean = np.average(np.exp(1j * bearings), weights=sigmas**-2.0)
    if abs(mean) < np.cos(np.hypot(_GATE, 2.0 * sigma)):
        return _DISAGREES
    if abs(off := float(np.angle(mean))) < max(_NEAR_NORTH, 3.0 * sigma):
        return Review()
    side = "east" if off > 0.0 else "west"
    return replace(
        _DISAGREES,
        fault=f"points {np.degrees(abs(off)):.0f}° too far {side} for the fixes",
        is_useless=abs(off) > _MOST_DECLINATION,
        north=0.0 if options.causal else off,
        variance=off**2 if options.causal else 0.0,
    )
