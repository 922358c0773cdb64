"""Attitude estimation, against optical truth, closed-form motion and VQF."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.spatial.transform import Rotation, Slerp

import polhode as ph
from polhode.inertial.ahrs import estimate_attitude

BROAD = (
    "02_undisturbed_slow_rotation_B.mat",
    "07_undisturbed_fast_rotation_B.mat",
    "16_undisturbed_fast_translation_B.mat",
    "33_disturbed_attached_magnet_2cm.hdf5",
)
VISUAL = ("euroc/V1_02_medium", "euroc/V2_01_easy", "euroc/MH_04_difficult", "tumvi/room4")


class Trial(NamedTuple):
    gyro: np.ndarray
    accel: np.ndarray
    dt: float
    field: np.ndarray | None
    truth: Rotation
    counted: np.ndarray

    @property
    def time(self):
        return np.arange(len(self.gyro)) * self.dt

    def rows(self, rows):
        gyro, accel, dt, field, truth, counted = self
        return Trial(gyro[rows], accel[rows], dt, field[rows], truth[rows], counted[rows])


def rotations(wxyz):
    return Rotation.from_quat(wxyz, scalar_first=True)


@functools.cache
def broad(data, name):
    if name.endswith(".mat"):
        arrays = loadmat(data / "broad" / name)
    else:
        with pytest.importorskip("h5py").File(data / "broad" / name) as file:
            arrays = {key: array[()] for key, array in file.items()}
    keys = "imu_gyr", "imu_acc", "imu_mag", "opt_quat"
    gyro, accel, field, wxyz = (np.ascontiguousarray(arrays[key], float) for key in keys)
    seen = np.isfinite(wxyz[:, 0])
    nearest = np.flatnonzero(seen)[np.maximum(np.cumsum(seen) - 1, 0)]
    counted = seen & (arrays["movement"].ravel() > 0)
    return Trial(gyro, accel, 0.0035, field, rotations(wxyz[nearest]), counted)


@functools.cache
def visual(data, name):
    imu, true = (
        np.loadtxt(data / name / f"{each}.csv.gz", delimiter=",")
        for each in ("imu0", "groundtruth")
    )
    time, seen = ((each[:, 0] - imu[0, 0]) * 1e-9 for each in (imu, true))
    truth = Slerp(seen, rotations(true[:, 4:8]))(time.clip(seen[0], seen[-1]))
    counted = (time > seen[0] + 5) & (time < seen[-1])
    return Trial(imu[:, 1:4].copy(), imu[:, 4:7].copy(), np.diff(time).mean(), None, truth, counted)


def ours(trial, causal):
    return estimate_attitude(*trial[:4], causal=causal)


def peer(trial, causal):
    vqf, (gyro, accel, dt, field) = pytest.importorskip("vqf"), trial[:4]
    if causal:
        found = vqf.VQF(dt).updateBatch(gyro, accel, field)
    else:
        found = vqf.offlineVQF(gyro, accel, field, dt)
    return found["quat6D" if field is None else "quat9D"]


def errors(trial, wxyz):
    """Rotation vectors in the world's axes. Without a field the heading is left out."""
    error = ph.SO3.from_wxyz(wxyz).product(ph.SO3.from_scipy(trial.truth).inverse())
    if trial.field is None:
        return np.cross([0, 0, 1], error.rotate([0, 0, 1]))
    return error.log_map()


def rmse(trial, wxyz):
    return np.degrees(np.sqrt((errors(trial, wxyz)[trial.counted] ** 2).sum(axis=1).mean()))


def with_field(trial, strength, world):
    return trial._replace(field=trial.field + trial.truth.inv().apply(np.outer(strength, world)))


def with_iron(trial, body):
    return trial._replace(field=trial.field + np.outer(abs(trial.time - 70) < 30, body))


def shaken(trial):
    wave = np.sin(2 * np.pi * np.outer(trial.time, [47.0, 61.0, 83.0]))
    return trial._replace(gyro=trial.gyro + 0.1 * wave, accel=trial.accel + 5.0 * wave[:, ::-1])


def moving_start(trial):
    return trial.rows(slice(trial.counted.argmax() + 1000, None))


SPOILERS = {
    "passing a magnet every 15 s": lambda trial: with_field(
        trial, np.exp(-((trial.time % 15 - 7.5) ** 2) / 2) * (trial.time > 30), [20, 5, -10]
    ),
    "10 µT eastward for 30 s": lambda trial: with_field(
        trial, abs(trial.time - 115) < 15, [10, 0, 0]
    ),
    "field drifting by 5 µT": lambda trial: with_field(
        trial, np.sin(trial.time / 20) ** 3, [3, 2, 3.5]
    ),
    "disturbed first 20 s": lambda trial: with_field(trial, trial.time < 20, [15, -5, 10]),
    "3 µT attached for 60 s": lambda trial: with_iron(trial, [2, -1, 2]),
    "vibration": shaken,
    "gyro bias of 0.1 rad/s": lambda trial: trial._replace(
        gyro=trial.gyro + np.array([0.06, -0.05, 0.06])
    ),
    "bias drifting by 0.005 rad/s": lambda trial: trial._replace(
        gyro=trial.gyro + np.outer(trial.time / 180, [0.003, -0.003, 0.003])
    ),
    "starting in motion": moving_start,
}
