"""Cuts a log at its fixes and at every half second, and gathers what is known at each cut."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode.algebra.quaternion import Quat
from polhode.algebra.vector import ZERO, Vec3
from polhode.estimation.imu_step import EMPTY, ImuReading, preintegrated
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.filter import FilterLeg
from polhode.inertial.fixes import Fixes
from polhode.inertial.measurements import Aids
from polhode.jit import Table, leaves
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map

GRID, _RECENT = 0.5, 0.2  # In seconds.

_FIELD_CHANGE = 0.15  # A field whose strength is off by more than this share is disturbed.
_STILL_FOR = 1.0
_STILL_GYRO, _STILL_ACCEL, _STILL_RATE = 0.01, 0.15, 0.12
_LEVEL_AFTER = 2.0  # Seconds without a first fix.


@dataclass(frozen=True)
class Keyframes:
    rows: Any  # Of the samples.
    on_grid: Any
    fix_rows: Any  # For each fix, its keyframe.
    readings: Table[ImuReading]
    legs: Table[FilterLeg]
    aids: Aids  # Each number is an array with an entry for each keyframe.
    present: tuple[str, ...]


def _vector(columns: Array) -> Vec3:
    return Vec3(*columns.T)


def _readings(samples: BridgedLog) -> Table[ImuReading]:
    """A step holds the mean of the samples at its ends, which is right to second order."""
    rows = np.empty((len(samples.time) - 1, 9))
    rows[:, 0], rows[:, 7:] = np.diff(samples.time), (1.0, 0.0)
    for at, each in ((1, samples.gyro), (4, samples.accel)):
        rows[:, at : at + 3] = 0.5 * (each[:-1] + each[1:])
    return Table(ImuReading(0.0, ZERO, ZERO, 0.0, 0.0), rows)


def _legs(samples: BridgedLog, readings: Table[ImuReading], rows: Any) -> Table[FilterLeg]:
    firsts = np.r_[0, rows[:-1]]
    bounds = Table((0.0, 0.0), np.stack([firsts, rows], axis=1))
    integrated = Map(preintegrated, len(leaves(EMPTY)), compiled=True)
    intervals = integrated((readings, bounds), np.arange(len(rows) + 0.0))
    doubts = np.vstack([[0.0, 0.0], np.add.reduceat(samples.doubt, rows[:-1])])
    return Table(FilterLeg(EMPTY, 0.0, 0.0), np.hstack([intervals, doubts]))


def _is_still(samples: BridgedLog, rows: Any) -> Any:
    """Both sensors have been steady for a second. So they are in a smooth, straight flight."""
    steady = samples.time[rows] - samples.time[0] >= 0.5 * _STILL_FOR
    for readings, limit in ((samples.gyro, _STILL_GYRO), (samples.accel, _STILL_ACCEL)):
        offsets = readings - readings[0]
        mean, square = (samples.trailing_mean(x, rows, _STILL_FOR) for x in (offsets, offsets**2))
        steady &= (square - mean**2).max(axis=1) < limit**2
    return steady & (
        np.linalg.norm(samples.trailing_mean(samples.gyro, rows, _RECENT), axis=1) < _STILL_RATE
    )


def _undisturbed(field: Array) -> Any:
    """Against the mean strength so far."""
    size = np.nan_to_num(np.linalg.norm(field, axis=1), posinf=0.0)
    usual = size.cumsum() / np.maximum((size > 0.0).cumsum(), 1)
    return np.abs(size - usual) < _FIELD_CHANGE * usual


def keyframes(samples: BridgedLog, fixes: Fixes, standstill: Any) -> Keyframes:
    """`standstill` is True to detect it, False, or a flag for each sample."""
    time = samples.time
    grid = np.r_[0, np.flatnonzero(np.diff((time - time[0]) // GRID)) + 1]
    rows = np.unique(np.r_[grid, fixes.rows, len(time) - 1])
    on_grid, at = np.isin(rows, grid), rows.searchsorted(fixes.rows)

    def placed(values: Any) -> Array:
        spread = np.zeros((len(rows), *np.shape(values)[1:]))
        spread[at] = np.nan_to_num(values)
        return spread

    field, has_field = np.zeros((len(rows), 3)), np.zeros(len(rows), bool)
    if samples.field is not None:
        latest = np.maximum.accumulate(
            np.where(np.isfinite(samples.field[:, 0]), np.arange(len(time)), 0)
        )[rows]
        field = np.nan_to_num(samples.field[latest], posinf=0.0, neginf=0.0)
        has_field[on_grid] = (
            _undisturbed(field[on_grid]) & (time[rows] - time[latest] < 0.05)[on_grid]
        )
    still = (
        _is_still(samples, rows)
        if standstill is True
        else np.broadcast_to(standstill, time.shape)[rows]
    )
    first_fix = time[fixes.rows[~fixes.withheld][0]]
    flags = {
        "velocity": placed(fixes.velocity_sigma[:, 0] * ~fixes.withheld) > 0.0,
        "attitude": placed(fixes.attitude_sigma * ~fixes.withheld) > 0.0,
        "magnetometer": has_field,
        "standstill": still & on_grid,
        "level": on_grid & (time[rows] < first_fix) & (time[rows] > time[0] + _LEVEL_AFTER),
    }
    anything: Any = Aids
    aids = anything(
        time=time[rows],
        late=placed(time[fixes.rows] - fixes.time),
        position=_vector(placed(fixes.position)),
        position_sigma=_vector(placed(fixes.position_sigma)),
        withheld=placed(fixes.withheld),
        jump=np.zeros(len(rows)),
        velocity=_vector(placed(fixes.velocity)),
        velocity_sigma=_vector(placed(fixes.velocity_sigma) * flags["velocity"][:, None]),
        attitude=Quat(*placed(fixes.attitude).T),
        attitude_sigma=placed(fixes.attitude_sigma) * flags["attitude"],
        field=_vector(field),
        has_field=has_field,
        still=flags["standstill"],
        level=flags["level"],
        gyro=_vector(samples.trailing_mean(samples.gyro, rows, _RECENT)),
        accel=_vector(samples.trailing_mean(samples.accel, rows, _RECENT)),
    )
    readings, present = (
        _readings(samples),
        tuple(name for name, each in flags.items() if each.any()),
    )
    return Keyframes(rows, on_grid, at, readings, _legs(samples, readings, rows), aids, present)
