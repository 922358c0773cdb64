"""Logs with known errors, made with NumPy and SciPy alone."""

import numpy as np
from scipy.spatial.transform import Rotation

import polhode as ph

GRAVITY = 9.81
UP, FIELD = np.array([0.0, 0.0, GRAVITY]), np.array([0.0, 20e-6, -43e-6])
DENSITIES = {"gyro_noise": 2e-4, "gyro_walk": 4e-5, "accel_noise": 2e-3, "accel_walk": 5e-4}
GYRO_BIAS, ACCEL_BIAS = np.array([0.01, -0.02, 0.03]), np.array([0.15, -0.25, 0.4])
ACCEL_MATRIX = np.array([[1.02, 0.01, -0.005], [0.01, 0.97, 0.008], [-0.005, 0.008, 1.01]])
HARD_IRON = np.array([120e-6, -35e-6, 60e-6])
_STRETCH = np.array([[1.15, 0.08, -0.05], [0.08, 0.9, 0.04], [-0.05, 0.04, 1.0]])
SOFT_IRON = _STRETCH / np.cbrt(np.linalg.det(_STRETCH))
MOUNTING, LEVER_ARM = Rotation.from_rotvec([1.9, -0.6, 2.1]), np.array([0.08, -0.05, 0.12])
FACES = np.r_[np.eye(3), -np.eye(3)]


def noise(rng, count, rate, white, walk=0.0):
    steps = rng.normal(0.0, walk / np.sqrt(rate), (count, 3)).cumsum(axis=0) if walk else 0.0
    return rng.normal(0.0, white * np.sqrt(rate), (count, 3)) + steps


def read(rng, rate, rates, forces, fields=None, walks=False):
    """What the sensors make of true values."""
    gyro, accel = (
        noise(rng, len(rates), rate, DENSITIES[f"{each}_noise"], walks * DENSITIES[f"{each}_walk"])
        for each in ("gyro", "accel")
    )
    if fields is not None:
        fields = fields @ SOFT_IRON.T + HARD_IRON + rng.normal(0.0, 0.4e-6, fields.shape)
    return ph.ImuLog(
        time=np.arange(len(rates)) / rate,
        gyro=rates + GYRO_BIAS + gyro,
        accel=forces @ ACCEL_MATRIX.T + ACCEL_BIAS + accel,
        magnetometer=fields,
    )


def still(rng, seconds, rate=50.0, walks=True):
    zeros = np.zeros((round(seconds * rate), 3))
    return read(rng, rate, zeros, zeros + UP, walks=walks)


def posed(rng, ups, rate=100.0):
    """Three seconds with each of `ups` upwards, and a second of handling before each."""
    ups = ups / np.linalg.norm(ups, axis=1, keepdims=True)
    forces = GRAVITY * np.repeat(ups, round(4 * rate), axis=0)
    shaking = rng.normal(size=forces.shape) * (np.arange(len(forces)) / rate % 4 < 1)[:, None]
    return read(rng, rate, 0.1 * shaking, forces + shaking)


def waves(rng, sizes, hertz):
    """A smooth function of time, with three columns."""
    speeds = 2 * np.pi * hertz * rng.uniform(0.3, 1.0, (4, 3))
    phases = rng.uniform(0, 2 * np.pi, (4, 3))
    return lambda t: np.multiply(sizes, np.sin(t[:, None, None] * speeds + phases).sum(axis=1) / 2)


def moved(rng, turn=None, seconds=30.0, late=0.0, drift=0.0, rate=200.0, place=None):
    """The IMU and the motion capture of a body whose rotation vector is `turn` of the time."""
    turn, place, h = turn or waves(rng, 0.7, 1.0), place or waves(rng, 0.3, 0.8), 1e-4

    def attitude(t):
        return Rotation.from_rotvec(turn(t))

    def imu_place(t):
        return place(t) + attitude(t).apply(LEVER_ARM)

    t = np.arange(round(seconds * rate)) / rate
    rates = (attitude(t - h).inv() * attitude(t + h)).as_rotvec() / (2 * h)
    acceleration = (imu_place(t + h) - 2 * imu_place(t) + imu_place(t - h)) / h**2
    to_imu = (attitude(t) * MOUNTING).inv()
    forces = to_imu.apply(acceleration + UP)
    imu = read(rng, rate, MOUNTING.inv().apply(rates), forces, to_imu.apply(FIELD))

    t = np.arange(0.0031, seconds, 1 / 120)
    seen = attitude(t) * Rotation.from_rotvec(rng.normal(0.0, 2e-3, (len(t), 3)))
    poses = ph.Trajectory(
        time=t + late + drift * (t - seconds / 2),
        position=place(t) + rng.normal(0.0, 3e-4, (len(t), 3)),
        attitude=ph.SO3.from_scipy(seen),
    )
    return imu, poses
