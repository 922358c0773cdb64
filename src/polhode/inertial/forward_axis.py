"""Which way a vehicle points in its IMU's axes, from its wheels' speed."""

import numpy as np

from polhode.inertial.bridged_log import BridgedLog
from polhode.jit.elementwise import Array

_WINDOW, _LEAST_WINDOWS = 1.0, 8  # s
_MOST_SIGMA, _SQUARE = 0.15, np.cos(np.radians(20.0))


def to_vehicle(samples: BridgedLog, time: Array, speed: Array) -> Array | None:
    """A rotation that takes the forward axis to x, or None if the log does not show that axis.

    One that is near an axis of the IMU is taken as that axis, since the filter finds the rest.
    """
    up = samples.accel.mean(axis=0)
    if (forward := _fitted(samples, time, speed, up)) is None:
        return np.eye(3) if abs(up[0]) < 0.5 * np.linalg.norm(up) else None
    if np.abs(forward).max() > _SQUARE:
        forward = np.round(forward)
    left = np.cross(np.roll(np.eye(3)[np.abs(forward).argmax()], -1), forward)
    left /= np.linalg.norm(left)
    return np.array([forward, left, np.cross(forward, left)])


def _fitted(samples: BridgedLog, time: Array, speed: Array, up: Array) -> Array | None:
    """By least squares on the changes of f = ṡ e + s ω × e + u, in which u̇ = −ω × u."""
    edges = np.arange(time[0], time[-1], _WINDOW)
    rows = samples.time.searchsorted(edges)
    if len(edges) < _LEAST_WINDOWS or not (counts := np.diff(rows)).all():
        return None
    along = np.interp(samples.time, time, speed)
    parts = np.c_[samples.accel, samples.gyro, samples.gyro * along[:, None]]
    means = np.add.reduceat(parts, rows)[:-1] / counts[:, None]
    force, rate, turning = np.split(means, 3, axis=1)
    gain = np.diff(along[rows]) / _WINDOW
    slopes = np.diff(
        gain[:, None, None] * np.eye(3) + np.cross(np.eye(3), turning[:, None]), axis=0
    )
    changes = np.diff(force, axis=0) + np.cross(rate[1:] + rate[:-1], up) * (0.5 * _WINDOW)
    slopes, changes = ((x - x.mean(axis=0)) for x in (slopes, changes))  # The gyro's bias.
    slopes, changes = slopes.reshape(-1, 3), changes.ravel()
    inverse = np.linalg.inv(slopes.T @ slopes + 1e-12 * np.eye(3))
    forward = inverse @ slopes.T @ changes
    sigma = np.sqrt(np.mean((changes - slopes @ forward) ** 2) * np.trace(inverse))
    size = float(np.linalg.norm(forward))
    return forward / size if 0.3 < size < 2.0 and sigma < _MOST_SIGMA * size else None
