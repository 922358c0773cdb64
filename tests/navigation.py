"""Real logs with fixes, and GTSAM's batch solution of them. The benchmarks use it too."""

import warnings

import gtsam
import numpy as np
from gtsam.symbol_shorthand import B, V, X
from scipy.spatial.transform import Rotation

import polhode as ph

EUROC = ("V1_02_medium", "V2_01_easy", "MH_04_difficult")
# The densities of gyro and accelerometer, and of their walks, as each data set states them.
EUROC_NOISE = (1.6968e-4, 2e-3, 1.9393e-5, 3e-3)
KITTI_NOISE = (1.75e-4, 1e-2, 2.91e-6, 1.67e-4)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ph.InputWarning)
        return function(*arguments, **options)


def euroc(data, name, seed=0):
    """The IMU, the truth, and fixes at 1 Hz that are the truth plus 5 cm of noise."""
    imu = quietly(ph.read_imu, data / "euroc" / name / "imu0.csv.gz")
    truth = quietly(ph.read_trajectory, data / "euroc" / name / "groundtruth.csv.gz")
    places = truth.position[::200]
    places = places + 0.05 * np.random.default_rng(seed).normal(size=places.shape)
    return (
        imu,
        truth,
        ph.Trajectory(time=truth.time[::200], position=places, epoch_ns=truth.epoch_ns),
    )


def kitti(data):
    """The IMU, all fixes, and one in ten of them."""
    imu = quietly(
        ph.read_imu, data / "kitti_imu/KittiEquivBiasedImu.txt.gz", columns="t,_,accel,gyro"
    )
    table = np.loadtxt(data / "kitti_imu/KittiGps_converted.txt", delimiter=",", skiprows=1)
    return imu, *(ph.Trajectory(time=t[:, 0], position=t[:, 1:]) for t in (table[1:], table[1::10]))


def batch(imu, time, fixes, sigma, noise, start):
    """Positions and attitudes at `time`. `fixes` maps some of its indices to positions.

    `start` has positions, velocities and a Rotation to start from. It gives no prior.
    """
    settings = gtsam.PreintegrationParams.MakeSharedU(9.81)
    settings.setGyroscopeCovariance(noise[0] ** 2 * np.eye(3))
    settings.setAccelerometerCovariance(noise[1] ** 2 * np.eye(3))
    settings.setIntegrationCovariance(1e-12 * np.eye(3))
    rows, zero = imu.time.searchsorted(time - 1e-3), gtsam.imuBias.ConstantBias()
    gyro, accel = (0.5 * (each[1:] + each[:-1]) for each in (imu.gyro, imu.accel))
    steps, sigmas = np.diff(imu.time), gtsam.noiseModel.Diagonal.Sigmas
    graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
    graph.add(gtsam.PriorFactorConstantBias(B(0), zero, sigmas(np.repeat([0.3, 0.05], 3))))
    for k, (position, velocity, matrix) in enumerate(
        zip(*start[:2], start[2].as_matrix(), strict=True)
    ):
        values.insert(X(k), gtsam.Pose3(gtsam.Rot3(matrix), position))
        values.insert(V(k), velocity)
        values.insert(B(k), zero)
        if k in fixes:
            graph.add(gtsam.GPSFactor(X(k), fixes[k], sigmas(np.full(3, sigma))))
        if k:
            summed = gtsam.PreintegratedImuMeasurements(settings, zero)
            for row in range(rows[k - 1], rows[k]):
                summed.integrateMeasurement(accel[row], gyro[row], steps[row])
            graph.add(gtsam.ImuFactor(X(k - 1), V(k - 1), X(k), V(k), B(k - 1), summed))
            walk = np.repeat([noise[3], noise[2]], 3) * np.sqrt(summed.deltaTij())
            graph.add(gtsam.BetweenFactorConstantBias(B(k - 1), B(k), zero, sigmas(walk)))
    result = gtsam.LevenbergMarquardtOptimizer(graph, values).optimize()
    poses = np.array([result.atPose3(X(k)).matrix() for k in range(len(time))])
    return poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3])


def rotations(trajectory):
    return Rotation.from_quat(trajectory.attitude.as_xyzw())


def batch_on_euroc(imu, truth, fixes):
    there = truth.at(fixes)
    start = there.position, there.velocity, rotations(there)
    return batch(imu, fixes.time, dict(enumerate(fixes.position)), 0.05, EUROC_NOISE, start)


def batch_on_kitti(imu, every, sigma):
    """It starts from all the fixes, heading along the track."""
    velocity = np.gradient(every.position, every.time, axis=0)
    moving = np.flatnonzero(np.hypot(*velocity[:, :2].T) > 1)
    yaw = np.interp(
        every.time, every.time[moving], np.unwrap(np.arctan2(*velocity[moving, 1::-1].T))
    )
    start = every.position, velocity, Rotation.from_euler("Z", yaw[:, None])
    used = {k: every.position[k] for k in range(0, len(every), 10)}
    return batch(imu, every.time, used, sigma, KITTI_NOISE, start)[0]


def rmse(position, attitude, truth):
    """In metres and degrees."""
    angles = np.degrees((attitude.inv() * rotations(truth)).magnitude())
    return np.sqrt([np.mean(np.sum((position - truth.position) ** 2, axis=1)), np.mean(angles**2)])
