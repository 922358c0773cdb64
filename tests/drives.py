"""Closed-form motions with their exact IMU readings, and a real car's log."""

import functools
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

import polhode as ph

DENSITIES = {"gyro_noise": 3e-4, "accel_noise": 4e-3, "gyro_walk": 3e-5, "accel_walk": 1e-3}
NOISE = ph.inertial.ImuNoise(**DENSITIES, gyro_bias_sigma=0.01, accel_bias_sigma=0.1)
GRAVITY = np.array([0, 0, -9.81])


def slope(function, time, h=1e-3):
    steps = ((-2, 1), (-1, -8), (1, 8), (2, -1))
    return sum(weight * function(time + k * h) for k, weight in steps) / (12 * h)


def _road(t):
    along = 8 * t + 10 * np.sin(0.3 * t)
    return np.stack([along, 15 * np.sin(along / 40), 1.5 * np.sin(along / 30)], axis=-1)


def _along_the_road(t):
    x, y, z = slope(_road, t).T
    angles = np.arctan2(y, x), -np.arctan2(z, np.hypot(x, y)), 0.05 * np.sin(t)
    return Rotation.from_euler("ZYX", np.stack(angles, axis=-1))


def _loop(t):
    return [6, 4, 1] * np.sin(np.outer(t, [0.45, 0.7, 0.3])) + [0, 0, 5]


def _swaying(t):
    return Rotation.from_euler(
        "ZYX", [2, 0.3, 0.4] * np.sin(np.outer(t, [0.25, 0.9, 0.6])) + [1, 0, 0]
    )


@functools.cache
def motion(kind, duration=40.0, rate=100):
    """A car that moves along its x, or a body that sways as it flies a loop."""
    place, attitude = {"car": (_road, _along_the_road), "loop": (_loop, _swaying)}[kind]
    time = np.arange(round(duration * rate) + 1) / rate
    turn, velocity = attitude(time), slope(place, time)
    gyro = (attitude(time - 1e-4).inv() * attitude(time + 1e-4)).as_rotvec() / 2e-4
    accel = turn.inv().apply(slope(lambda t: slope(place, t, 0.01), time, 0.01) - GRAVITY)
    return SimpleNamespace(
        time=time, position=place(time), velocity=velocity, turn=turn, gyro=gyro, accel=accel
    )


def read(true, rng, batch=(), scale=0.0, misalignment=0.0):
    """What an IMU of `NOISE` reads, with errors of scale and of its axes of these sigmas."""
    dt, shape, found = true.time[1], (*batch, len(true.time), 3), []
    sizes = np.where(np.eye(3), scale, misalignment)
    for name in ("gyro", "accel"):
        gain = np.eye(3) + sizes * rng.normal(size=(*batch, 3, 3))
        bias = getattr(NOISE, f"{name}_bias_sigma") * rng.normal(size=(*batch, 1, 3))
        bias = bias + DENSITIES[f"{name}_walk"] * dt**0.5 * rng.normal(size=shape).cumsum(axis=-2)
        white = DENSITIES[f"{name}_noise"] / dt**0.5 * rng.normal(size=shape)
        found.append(getattr(true, name) @ gain.mT + bias + white)
    return found


def imu_of(true, rng, **errors):
    gyro, accel = read(true, rng, **errors)
    return ph.ImuLog(time=true.time, gyro=gyro, accel=accel)


def state(true, row):
    rotation = ph.SO3.from_scipy(true.turn[row])
    return ph.SE23(rotation=rotation, velocity=true.velocity[row], position=true.position[row])


def comma(data):
    """The IMU, the u-blox's fixes, the wheels' times and speeds, and the reference's positions."""

    def load(name):
        return np.load(data / "gnss_imu" / f"{name}.npy")

    def both(name):
        return load(f"{name}_t"), load(f"{name}_value")

    (time, gyro), (_, accel) = both("imu/gyro"), both("imu/accelerometer")
    imu = ph.ImuLog(time=time, gyro=gyro * [1, -1, -1], accel=accel * [1, -1, -1])
    time, rows = both("gnss/live_gnss_ublox")
    fixes = ph.Trajectory(time=time, geodetic=rows[:, [0, 1, 4]])
    time, speed = both("can/speed")
    return imu, fixes, (time, speed.ravel())
