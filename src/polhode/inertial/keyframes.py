"""Cuts a log at its aids' readings and on a grid, and makes the events of its scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polhode import memory
from polhode.estimation import aids
from polhode.estimation.inertial_scan import leg_of
from polhode.inertial import events
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.events import Layout, Series, trailing_mean
from polhode.jit.elementwise import Array
from polhode.jit.loops import Map

_FIELD_CHANGE = 0.15  # A field whose strength is off by more than this share is disturbed.
_STILL_FOR, _LONGEST_LEG = 1.0, 1.05  # s
_STILL_GYRO, _STILL_ACCEL, _STILL_RATE = 0.01, 0.15, 0.12
_BYTES_AN_EVENT = 12_000
LEGS_OF = Map(leg_of, len(events.EMPTY_LEG), compiled=True)


@dataclass(frozen=True)
class Keyframes:
    rows: Any  # Of the samples.
    on_grid: Any
    ends: Any  # The last event of each.
    layout: Layout
    series: Sequence[Series]
    # The rest have a row for each event.
    events: Array
    legs: Array
    frame: Any  # Its keyframe.
    source: Any  # Its series.

    def of(self, kinds: Any) -> Any:
        """The events that have a reading of some kinds of aid. A height alone is no position."""
        return np.flatnonzero(self.layout.are(self.events, lambda aid: isinstance(aid, kinds)))

    def values(self, at: Any) -> Array:
        """The first three of some events' readings."""
        return np.stack(self.layout.named(self.events[at]).reading.values[:3], axis=1)


def grid_of(time: Array) -> Any:
    edges = events.GRID * np.arange(events.ticks(time[-1] - time[0]) + 1.0) - events.SAME_TIME
    return np.unique((time - time[0]).searchsorted(edges).clip(max=len(time) - 1))


def _is_still(samples: BridgedLog, rows: Any) -> Any:
    """Both sensors have been steady for a second. So they are in a smooth, straight flight."""
    time = samples.time
    steady = time[rows] - time[0] >= 0.5 * _STILL_FOR
    for readings, limit in ((samples.gyro, _STILL_GYRO), (samples.accel, _STILL_ACCEL)):
        offsets = readings - readings[0]
        mean, square = (trailing_mean(time, x, rows, _STILL_FOR) for x in (offsets, offsets**2))
        steady &= (square - mean**2).max(axis=1) < limit**2
    return steady & (np.linalg.norm(trailing_mean(time, samples.gyro, rows), axis=1) < _STILL_RATE)


def _magnetometer(time: Array, field: Array, rows: Any) -> Series:
    """Its latest readings, but for those whose strength is off against the mean so far."""
    latest = np.maximum.accumulate(np.where(np.isfinite(field[:, 0]), np.arange(len(time)), 0))[
        rows
    ]
    field = np.nan_to_num(field[latest], posinf=0.0, neginf=0.0)
    size = np.nan_to_num(np.linalg.norm(field, axis=1), posinf=0.0)
    usual = size.cumsum() / np.maximum((size > 0.0).cumsum(), 1)
    is_good = (np.abs(size - usual) < _FIELD_CHANGE * usual) & (time[rows] - time[latest] < 0.05)
    found = Series.plain(
        aids.MagneticHeading(0.0), time[rows], events.HEADING_SIGMA, field, name="magnetometer"
    )
    return found.picked(is_good)


def _more_keyframes(time: Array, grid: Any, taken: Any, smooth: bool) -> Any:
    """A filter has all of the grid. A smoother needs it only where readings are far apart."""
    if smooth:
        ends = np.r_[0, taken, len(time) - 1]
        spans = np.diff(time[ends])[np.minimum(ends.searchsorted(grid, "right"), len(ends) - 1) - 1]
        grid = np.r_[0, grid[spans > _LONGEST_LEG], len(time) - 1]
    return np.setdiff1d(grid, taken)


def keyframes(
    samples: BridgedLog,
    given: Sequence[Series],
    declination: float,
    standstill: Any = False,
    smooth: bool = True,
) -> Keyframes:
    """`standstill` is True to detect it, False, or a flag for each sample.

    The readings must be within the log. Those of one keyframe stay in the order given.
    """
    time, grid = samples.time, grid_of(samples.time)
    series = list(given)
    if samples.field is not None:
        series.append(_magnetometer(time, samples.field, grid))
    if np.any(standstill):
        still = _is_still(samples, grid) if standstill is True else standstill[grid]
        series += events.standstill(time[grid[still]])
    waits = (time[grid] > time[0] + events.LEVEL_AFTER) & (time[grid] < events.first_motion(series))
    series.append(events.levelling(time[grid[waits]]))
    at = [time.searchsorted(each.time - events.SAME_TIME) for each in series]
    at.append(_more_keyframes(time, grid, np.unique(np.concatenate(at)), smooth))
    series.append(events.nothing(time[at[-1]]))
    count = sum(map(len, at))
    memory.require(_BYTES_AN_EVENT * count, f"Navigating {count:,} readings", "Give fewer.")

    layout, indices = Layout(declination), []
    for each in series:
        indices.append((layout := layout.including(each)).index(each.aid, each.name))
    rows = np.concatenate(at)
    order = np.argsort(rows, kind="stable")
    each_one = zip(series, indices, at, strict=True)
    table = np.concatenate([layout.rows(x, index, time[own]) for x, index, own in each_one])[order]
    rows, source = rows[order], np.repeat(np.arange(len(series)), [*map(len, at)])[order]
    kept, firsts, frame = np.unique(rows, return_index=True, return_inverse=True)
    table[:, events.IMU] = samples.steps[rows, 1:7]
    if (averages := layout.are(table, lambda aid: aid.AVERAGES)).any():
        table[averages, events.IMU] = trailing_mean(time, samples.steps, rows[averages])[:, 1:7]

    bounds = events.BOUNDS.holding(np.stack([np.r_[0, kept[:-1]], kept], axis=1))
    legs = np.tile(events.EMPTY_LEG, (count, 1))
    legs[firsts] = LEGS_OF(
        (events.STEPS.holding(samples.steps), bounds), np.arange(len(kept) + 0.0)
    )
    ends = np.r_[firsts[1:], count] - 1
    return Keyframes(kept, np.isin(kept, grid), ends, layout, series, table, legs, frame, source)
