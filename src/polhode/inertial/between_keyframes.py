"""From the keyframes to every sample."""

from typing import Any

import numpy as np

from polhode.algebra.se3 import Pose
from polhode.estimation.imu_step import IDENTITY
from polhode.estimation.inertial_scan import Between, between
from polhode.inertial import events
from polhode.inertial.bridged_log import BridgedLog
from polhode.inertial.passes import Passes
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan


def _pose(_given: Between, now: tuple[Pose, float], _: float) -> Pose:
    return now[0]


_STRAPDOWN = Scan(between, (IDENTITY, -1.0), {_pose: [10]}, compiled=True)


def poses(passes: Passes, samples: BridgedLog, rows: Any, states: Array, smooth: bool) -> Array:
    """(n, 10) by strapdown. If `smooth`, what a leg misses its end by is spread along it."""
    time, keyframes = samples.time, passes.shape.with_rows.holding(np.c_[rows, states])
    given = passes.world, events.STEPS.holding(samples.steps), keyframes
    found = _STRAPDOWN.rows(given, np.arange(len(time)))[0][0]
    if smooth:
        ends, lengths = states[1:, :10].copy(), np.diff(rows)
        ends[:, :4] *= np.sign((ends[:, :4] * found[rows[1:], :4]).sum(axis=1, keepdims=True))
        rates = np.repeat((ends - found[rows[1:]]) / np.diff(time[rows])[:, None], lengths, axis=0)
        rates *= (time[1:] - np.repeat(time[rows[:-1]], lengths))[:, None]
        found[1:] += rates
    found[rows] = states[:, :10]
    return np.asarray(found)


def spread(values: Array, rows: Any, time: Array, smooth: bool) -> list[Any]:
    """Each column at every sample: between the keyframes on both sides, or as at the last."""
    lengths = np.diff(rows, append=len(time))
    found = [column.repeat(lengths) for column in values.T]
    if smooth:
        since = time - time[rows].repeat(lengths)
        for column, slopes in zip(found, np.diff(values.T) / np.diff(time[rows]), strict=True):
            column[:-1] += slopes.repeat(lengths[:-1]) * since[:-1]
    return found
