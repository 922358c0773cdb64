"""From the keyframes to every sample."""

from typing import Any

import numpy as np

from polhode.algebra.covariance import unpacked
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import Vec3
from polhode.estimation.imu_step import IDENTITY, ImuReading, strapdown_step
from polhode.groups.so3 import SO3
from polhode.inertial import passes
from polhode.inertial.filter import FilterState
from polhode.inertial.keyframes import Keyframes
from polhode.jit import Table, select
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan

Given = tuple[Table[ImuReading], Table[float], Table[FilterState], Vec3]


def _step(given: Given, now: tuple[Pose, float], row: float) -> tuple[Pose, float]:
    """To the next sample, starting afresh at each keyframe. The state counts the keyframes."""
    readings, key_rows, states, gravity = given
    fresh = key_rows[now[1] + 1.0] == row
    frame = now[1] + select(fresh, 1.0, 0.0)
    state, reading = states[frame], readings[row]
    gyro, accel = reading.gyro - state.gyro_bias, reading.accel - state.accel_bias
    return strapdown_step(
        select(fresh, state.pose, now[0]), gyro, accel, reading.dt, gravity
    ), frame


def _pose(_given: Given, now: tuple[Pose, float], _: float) -> Pose:
    return now[0]


_STRAPDOWN = Scan(_step, (IDENTITY, -1.0), {_pose: [10]}, compiled=True)


def poses(frames: Keyframes, states: Array, time: Array, gravity: Vec3, smooth: bool) -> Array:
    """(n, 10) by strapdown. If `smooth`, what a leg misses its end by is spread along it."""
    given = (
        frames.readings,
        Table(0.0, frames.rows[:, None]),
        Table(passes.ANY_STATE, states),
        gravity,
    )
    rows, found = frames.rows, _STRAPDOWN.rows(given, np.arange(len(time)))[0][0]
    if smooth:
        ends = states[1:, :10].copy()
        ends[:, :4] *= np.sign((ends[:, :4] * found[rows[1:], :4]).sum(axis=1, keepdims=True))
        lengths = np.diff(rows)
        starts, spans = (
            np.repeat(each, lengths) for each in (time[rows[:-1]], np.diff(time[rows]))
        )
        found[1:] += (
            np.repeat(ends - found[rows[1:]], lengths, axis=0)
            * ((time[1:] - starts) / spans)[:, None]
        )
    found[rows] = states[:, :10]
    return np.asarray(found)


def world_variances(states: Array, covariances: Array) -> Array:
    """(keyframes, 15), with position, velocity and attitude along and about the world's axes."""
    variances = np.empty((len(states), 15))
    for start in range(0, len(states), 4096):
        rows = slice(start, start + 4096)
        whole, to_world = unpacked(covariances[rows]), SO3.from_wxyz(states[rows, :4]).as_matrix()
        variances[rows] = np.einsum("kii->ki", whole)[:, :15]
        for at in (0, 3, 6):
            block = to_world @ whole[:, at : at + 3, at : at + 3]
            variances[rows, at : at + 3] = (block * to_world).sum(axis=-1)
    return np.maximum(variances, 0.0)


def spread(values: Array, frames: Keyframes, time: Array, smooth: bool) -> list[Any]:
    """Each column at every sample: between the keyframes on both sides, or as at the last."""
    if smooth:
        return [np.interp(time, time[frames.rows], column) for column in values.T]
    return [np.repeat(column, np.diff(frames.rows, append=len(time))) for column in values.T]
