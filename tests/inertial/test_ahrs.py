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


def coning(duration=60.0, dt=0.01, bias=(0.0, 0.0, 0.0)):
    """A closed form. Like a real sensor's, each row is the mean over the step before it."""

    def attitude(time):
        turn = Rotation.from_rotvec(np.outer(2.0 * time, [0, 0, 1]))
        tilt, yaw = Rotation.from_rotvec([0.6, 0, 0]), Rotation.from_rotvec([0, 0, 2.0])
        return yaw * turn * tilt * turn.inv()

    time = np.arange(round(duration / dt)) * dt
    parts = [attitude(time - dt * (i + 0.5) / 4).inv() for i in range(4)]
    up, field = (np.mean([r.apply(v) for r in parts], axis=0) for v in ([0, 0, 1], [0, 18, -43]))
    gyro = 2.0 * (up - [0, 0, 1]) + bias
    return Trial(gyro, 9.81 * up, dt, field, attitude(time), time > duration / 2)


def score(trial, causal):
    return rmse(trial, ours(trial, causal).attitude.as_wxyz())


both_ways = pytest.mark.parametrize("causal", [True, False])


@both_ways
def test_coning_and_a_large_bias_are_recovered(causal):
    trial = coning(bias=(0.06, -0.05, 0.06))
    found = ours(trial, causal)
    assert rmse(trial, found.attitude.as_wxyz()) < 0.5  # The bias alone gives 6° a second.
    assert found.gyro_bias[-1] == pytest.approx([0.06, -0.05, 0.06], abs=5e-3)
    assert not found.disturbed[trial.counted].any()


@both_ways
def test_beats_vqf_on_broad_and_knows_its_error(data, causal):
    found, theirs, ratios = [], [], []
    for trial in (broad(data, name) for name in BROAD):
        estimate = ours(trial, causal)
        found.append(rmse(trial, estimate.attitude.as_wxyz()))
        theirs.append(rmse(trial, peer(trial, causal)))
        ratios.append((errors(trial, estimate.attitude.as_wxyz()) / estimate.sigma)[trial.counted])
    assert np.mean(found) < 0.8 * np.mean(theirs)
    assert not causal or np.less(found, theirs).all()
    assert np.abs(np.log(np.sqrt(np.mean(np.concatenate(ratios) ** 2, axis=0)))).max() < np.log(3)


@pytest.mark.parametrize("name", SPOILERS)
def test_spoiled_logs_are_no_worse_than_with_vqf(data, name):
    trials = [SPOILERS[name](broad(data, each)) for each in BROAD]
    theirs = [rmse(trial, peer(trial, True)) for trial in trials]
    assert np.mean([score(trial, True) for trial in trials]) < np.mean(theirs)
    assert score(trials[0], False) < 1.25 * rmse(trials[0], peer(trials[0], False))


@both_ways
@pytest.mark.parametrize("name", VISUAL)
def test_tilt_without_a_magnetometer_is_no_worse_than_with_vqf(data, name, causal):
    trial = visual(data, name)
    assert score(trial, causal) < rmse(trial, peer(trial, causal))


@both_ways
def test_bias_of_a_drone_without_a_magnetometer(data, causal):
    found = ours(visual(data, VISUAL[0]), causal)
    assert found.gyro_bias[-1] == pytest.approx([-0.002, 0.021, 0.076], abs=3e-3)  # Published.
    assert found.attitude[0].as_euler("ZYX")[0] == pytest.approx(0, abs=1e-9)
    assert not found.disturbed.any()


@both_ways
def test_a_magnet_is_flagged_and_ignored(causal):
    clean = coning()
    near = abs(clean.time - 40) < 5
    trial = with_field(clean, near, [15, 0, 0])
    assert score(trial, causal) < 0.5  # Believing it would cost 40°.
    assert np.mean(ours(trial, causal).disturbed == near) > 0.96


def causal_errors(trial):
    """In degrees."""
    return np.degrees(np.linalg.norm(errors(trial, ours(trial, True).attitude.as_wxyz()), axis=1))


def test_a_field_that_comes_back_is_believed_at_once():
    clean = coning()
    error = causal_errors(with_field(clean, abs(clean.time - 31) < 9, [15, 0, 0]))
    assert error[3900] > 30  # The disturbance has lasted nearly as long, and has taken over.
    assert error[4200:].max() < 3


def test_motion_soon_overturns_a_field_that_was_seen_only_at_rest():
    moving = coning(10.0)
    trial = moving.rows(np.r_[np.zeros(3000, int), 0:1000])
    trial.gyro[:3000] = 0.0
    error = causal_errors(with_field(trial, trial.time < 29, [-12, 0, 5]))
    assert error[2800] > 30
    assert error[3400:].max() < 5


def test_a_start_in_motion_with_a_magnet_attached_finds_north():
    clean = coning(90.0)
    trial = clean._replace(field=clean.field + np.outer(clean.time < 20, [12, -9, 6]))
    assert causal_errors(trial)[500:].max() < 5  # One reading alone can be 50° off.


@pytest.mark.parametrize("count", [1, 2, 57, 250, 1010, 1999])
@pytest.mark.filterwarnings("ignore:.*come after a long step")
def test_a_prefix_gives_a_prefix(rng, count):
    gyro, accel, dt, field = coning(20.0)[:4]
    steps = dt * rng.uniform(0.8, 1.2, len(gyro) - 1)
    steps[600], gyro[1000:1020], field[:100] = 2.0, np.nan, np.nan
    whole, part = (
        estimate_attitude(gyro[:n], accel[:n], steps[: n - 1], field[:n], causal=True)
        for n in (len(gyro), count)
    )
    assert np.array_equal(whole.attitude.as_wxyz()[:count], part.attitude.as_wxyz())
    for name in "gyro_bias", "sigma", "disturbed":
        assert np.array_equal(getattr(whole, name)[:count], getattr(part, name))


@both_ways
@pytest.mark.parametrize("rows", [1, 30, 500])
@pytest.mark.parametrize("kind", ["gyro", "accel", "step"])
def test_a_gap_costs_only_its_own_stretch(kind, rows, causal):
    trial, gap = coning(), slice(2000, 2000 + rows + 4 * (kind == "step"))
    if kind == "step":
        kept = np.delete(np.arange(len(trial.gyro)), gap)
        trial = trial.rows(kept)._replace(dt=np.diff(trial.time[kept]))
    else:
        getattr(trial, kind)[gap, 1] = np.nan
    with pytest.warns(ph.InputWarning, match="row 2000") as caught:
        found = ours(trial, causal)
    assert len(caught) == 1
    error = errors(trial, found.attitude.as_wxyz())
    assert np.isfinite([error, found.sigma, found.gyro_bias]).all()
    assert np.degrees(np.abs(error[np.r_[1500:2000, 3200 : len(error)]])).max() < 2
    assert np.mean(np.abs(error) < 3 * found.sigma) > 0.97


@pytest.mark.parametrize(("unit", "reading"), [("mg", 1000), ("ft/s", 32.2)])
def test_a_force_in_another_unit_is_named(unit, reading):
    with pytest.warns(ph.InputWarning, match=f"seems to be in {unit}"):
        ph.inertial.estimate_attitude(np.zeros((5, 3)), [[0, 0, reading]] * 5, 0.01)


def test_the_magnetometer_may_be_slow_and_in_any_unit():
    trial = coning()
    sparse = np.where(np.arange(len(trial.gyro))[:, None] % 7 == 3, trial.field * 1e-6, np.nan)
    for field in sparse, np.repeat(trial.field[::5], 5, axis=0) * 1e3:
        assert score(trial._replace(field=field), causal=False) < 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gyro": np.zeros((5, 2))}, "gyro"),
        ({"gyro": np.zeros((0, 3))}, "at least one row"),
        ({"gyro": np.full((5, 3), np.nan)}, "gyro has no row that is finite"),
        ({"gyro": np.full((5, 3), 1e200)}, "gyro at index 0 .*no sensor measures"),
        ({"accel": np.ones((4, 3))}, "accel has 4 rows"),
        ({"magnetometer": np.ones((4, 3))}, "magnetometer has 4 rows"),
        ({"dt": np.arange(5.0)}, "np.diff"),
        ({"dt": [0.01, 0.0, 0.01, 0.01]}, "dt at index 1 is 0"),
        ({"dt": np.nan}, "must advance"),
        ({"dt": 100}, "not a rate"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"gyro": np.zeros((5, 3)), "accel": [[0, 0, 9.8]] * 5, "dt": 0.01}
    with pytest.raises(ph.InputError, match=message):
        estimate_attitude(**good | change)


def test_an_accelerometer_in_g_is_named():
    with pytest.warns(ph.InputWarning, match="seems to be in g"):
        estimate_attitude(np.zeros((100, 3)), [[0, 0, 1.0]] * 100, 0.01)
