import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from lane_code import faults

import polhode as ph
from polhode.inertial import preintegrate, preintegration_loop, strapdown
from polhode.jit import policy

RNG = np.random.default_rng(0)
GYRO, ACCEL = RNG.normal(size=(600, 3)), RNG.normal([0, 0, 9.81], 2, (600, 3))
DT = RNG.uniform(0.002, 0.008, 600)
EDGES = np.r_[0, DT.cumsum()]
BIASES = {"gyro_bias": np.array([0.01, -0.02, 0.03]), "accel_bias": np.array([0.2, 0.1, -0.3])}
START = ph.SE23.random(rng=1)
EXAMPLE = Path(__file__).parents[2] / "examples" / "gtsam_factor.py"


def parts(interval):
    rules = interval.delta_gyro_bias_jacobian, interval.delta_accel_bias_jacobian
    return interval.duration, interval.delta.as_matrix(), interval.covariance, *rules


def assert_close(found, wanted, tolerance):
    assert abs(found - wanted).max() <= tolerance * abs(wanted).max()


def differences(function, size, step=1e-6):
    return np.column_stack([function(d) - function(-d) for d in np.eye(size) * step]) / (2 * step)


@pytest.mark.parametrize("steps", [1, 7, 1000, 70_000])  # The last is joined in two rounds.
def test_a_held_turn_is_exact_at_any_step(steps):
    gyro, accel = np.tile([0, 0, 1], (steps, 1)), np.tile([1, 0, 0], (steps, 1))
    delta = preintegrate(gyro, accel, 1 / steps).delta
    np.testing.assert_allclose(delta.velocity, [np.sin(1), 1 - np.cos(1), 0], atol=1e-13)
    np.testing.assert_allclose(delta.position, [1 - np.cos(1), 1 - np.sin(1), 0], atol=1e-13)


def test_deltas_agree_with_the_exact_variant_of_gtsam():
    gtsam = pytest.importorskip("gtsam")
    bias = gtsam.imuBias.ConstantBias(BIASES["accel_bias"], BIASES["gyro_bias"])
    peer = gtsam.PreintegratedImuMeasurementsG(gtsam.PreintegrationParams.MakeSharedU(9.81), bias)
    for reading in zip(ACCEL, GYRO, DT, strict=True):
        peer.integrateMeasurement(*reading)
    wanted = np.c_[peer.deltaRij().matrix(), peer.deltaVij(), peer.deltaPij()]
    found = preintegrate(GYRO, ACCEL, DT, **BIASES).delta.as_matrix()[:3]
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-10)


def test_prediction_is_strapdown():
    interval = preintegrate(GYRO, ACCEL, DT, **BIASES)
    gyro, accel = GYRO - BIASES["gyro_bias"], ACCEL - BIASES["accel_bias"]
    end = strapdown(START, gyro, accel, DT, gravity=3.7)[-1]
    assert_close(interval.predict(START, gravity=3.7).as_matrix(), end.as_matrix(), 1e-13)
    assert abs(interval.residual(START, end, gravity=3.7)).max() < 1e-12


@pytest.mark.parametrize(("steps", "dt"), [(1, 0.01), (10, 0.05)])
def test_monte_carlo_confirms_the_covariance(steps, dt):
    """The noise changes sixteen times within a step, as white noise would."""
    runs, fine, rng = 4000, 16, np.random.default_rng(2)
    interval = preintegrate(GYRO[:steps], ACCEL[:steps], dt, gyro_noise=2e-3, accel_noise=4e-3)
    noisy = [
        rng.normal(
            rows[:steps].repeat(fine, 0), density / (dt / fine) ** 0.5, (runs, steps * fine, 3)
        )
        for rows, density in ((GYRO, 2e-3), (ACCEL, 4e-3))
    ]
    keyframes = np.arange(runs + 1) * steps * dt
    trials = preintegrate(*(each.reshape(-1, 3) for each in noisy), dt / fine, keyframes=keyframes)
    errors = trials.delta.minus(interval.delta)
    white = np.linalg.solve(np.linalg.cholesky(interval.covariance), errors.T)
    # An entry's standard error is at most √(2 / runs).
    assert abs(white @ white.T / runs - np.eye(9)).max() < 4 * (2 / runs) ** 0.5


def test_one_sample_has_a_covariance_of_full_rank():
    covariance = preintegrate(GYRO[:1], ACCEL[:1], 0.005).covariance
    sigmas = np.sqrt(covariance.diagonal())
    assert np.linalg.eigvalsh(covariance / np.outer(sigmas, sigmas)).min() > 0.13  # 1 − √3 / 2


def test_noise_may_be_written_as_on_a_datasheet():
    given = GYRO[:3], ACCEL[:3], 0.01
    found = preintegrate(*given, gyro_noise="0.6 deg/sqrt(h)", accel_noise="100 ug/sqrt(Hz)")
    wanted = preintegrate(*given, gyro_noise=np.radians(0.01), accel_noise=9.80665e-4)
    assert_close(found.covariance, wanted.covariance, 1e-13)


@pytest.mark.parametrize("name", BIASES)
def test_the_rules_of_delta_match_finite_differences(name):
    interval = preintegrate(GYRO, ACCEL, DT, **BIASES)

    def again(change):
        return preintegrate(GYRO, ACCEL, DT, **BIASES | {name: BIASES[name] + change}).delta

    wanted = differences(lambda change: again(change).minus(interval.delta), 3)
    assert_close(getattr(interval, f"delta_{name}_jacobian"), wanted, 1e-8)
    corrected = interval.corrected(**{name: BIASES[name] + 1e-4})
    assert abs(corrected.minus(again(1e-4))).max() < 1e-3 * abs(wanted).max() * 1e-4


@pytest.mark.parametrize("name", ["start", "end", *BIASES])
def test_the_rules_of_the_residual_match_finite_differences(name):
    interval = preintegrate(GYRO[:200], ACCEL[:200], DT[:200], gyro_bias=[0.2, 0, 0.1])
    end = interval.predict(START).plus(np.linspace(-0.5, 0.7, 9))
    at = {"start": START, "end": end, **BIASES}

    def moved(change):
        new = at[name] + change if name in BIASES else at[name].plus(change)
        return interval.residual(**at | {name: new})

    found = getattr(interval, f"residual_{name}_jacobian")(**at)
    assert_close(found, differences(moved, found.shape[1]), 1e-8)


def test_keyframes_at_samples_give_the_bits_of_separate_calls():
    rows, biases = [3, 4, 50, 600], RNG.normal(size=(3, 3))
    batch = preintegrate(GYRO, ACCEL, 0.01, keyframes=np.divide(rows, 100), gyro_bias=biases)
    for k, interval in enumerate(batch):
        used = slice(rows[k], rows[k + 1])
        alone = preintegrate(GYRO[used], ACCEL[used], 0.01, gyro_bias=biases[k])
        assert all(map(np.array_equal, parts(interval), parts(alone)))
    ends = batch.predict(START)
    assert batch.residual_gyro_bias_jacobian(START, ends).shape == (3, 9, 3)


def test_a_keyframe_splits_the_sample_that_it_falls_in():
    keyframes = np.array([EDGES[2] + 1e-4, EDGES[2] + 1e-3, 0.7, EDGES[-1]])
    found = preintegrate(GYRO, ACCEL, DT, keyframes=keyframes)
    edges = np.union1d(EDGES, keyframes)
    rows = EDGES.searchsorted(edges[:-1], "right") - 1
    wanted = preintegrate(GYRO[rows], ACCEL[rows], np.diff(edges), keyframes=keyframes)
    np.testing.assert_allclose(found.duration, np.diff(keyframes), rtol=1e-12)
    for k in range(3):
        for one, other in zip(parts(found[k]), parts(wanted[k]), strict=True):
            assert_close(one, other, 1e-11)


def test_joined_pieces_are_one_pass(monkeypatch):
    cut = preintegrate(GYRO, ACCEL, DT)
    monkeypatch.setattr(preintegration_loop, "_PIECE", 1000)
    for found, wanted in zip(parts(cut), parts(preintegrate(GYRO, ACCEL, DT)), strict=True):
        assert_close(found, wanted, 1e-12)


def test_both_loops_are_in_lanes_with_the_bits_of_plain_python(monkeypatch):
    monkeypatch.setattr(preintegration_loop, "_PIECE", 4)
    results = []
    for threshold in (0, np.inf):
        monkeypatch.setattr(policy, "PLAIN_ELEMENTS", threshold)
        results.append(parts(preintegrate(GYRO, ACCEL, DT, keyframes=[0, 0.01, 0.05, 0.1])))
    assert all(map(np.array_equal, *results))
    for loop in (preintegration_loop._SAMPLES, preintegration_loop._PIECES):
        assert [faults(loop.text(strides)) for strides in loop._loops] == [set()]


@pytest.mark.parametrize("steps", [4, 5, 16, 17, 200])  # Joined in up to three rounds.
def test_an_interval_is_cut_alike_alone_and_among_others(steps, monkeypatch):
    monkeypatch.setattr(preintegration_loop, "_PIECE", 4)
    among = preintegrate(GYRO, ACCEL, 0.25, keyframes=[0, 1, 1 + steps / 4, 150])[1]
    alone = preintegrate(GYRO, ACCEL, 0.25, keyframes=[1, 1 + steps / 4])[0]
    whole = preintegrate(GYRO[4 : 4 + steps], ACCEL[4 : 4 + steps], 0.25)
    for other in (alone, whole):
        assert all(map(np.array_equal, parts(among), parts(other)))


def test_float32_gives_float32_and_survives_pickling():
    interval = preintegrate(GYRO[:3].astype("f4"), ACCEL[:3].astype("f4"), 0.01)
    assert {part.dtype.name for part in parts(pickle.loads(pickle.dumps(interval)))} == {"float32"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accel": np.where(np.arange(600)[:, None] == 7, np.nan, ACCEL)}, "accel at index 7"),
        ({"gyro": GYRO.T}, "transpose"),
        ({"gyro": GYRO[0]}, r"gyro has the shape \(3,\)"),
        ({"gyro": GYRO[1:]}, "accel has 600 rows, and gyro has 599"),
        ({"dt": np.where(np.arange(600) == 9, 0, DT)}, "dt at index 9 is 0"),
        ({"dt": np.nan}, "dt is nan"),
        ({"dt": DT[:5]}, r"dt has the shape \(5,\)"),
        ({"gyro": GYRO[:1], "accel": ACCEL[:1], "dt": []}, "dt is empty"),
        ({"keyframes": [0, 2, 1]}, r"keyframes\[2\] = 1 is not after"),
        ({"keyframes": [0, 9]}, r"keyframes\[1\] = 9 is outside the log"),
        ({"keyframes": [-1, 1]}, r"keyframes\[0\] = -1 is outside the log"),
        ({"keyframes": [0, np.nan]}, "keyframes at index 1"),
        ({"keyframes": [1]}, "at least two times"),
        ({"gyro_noise": -1}, "gyro_noise is -1"),
        ({"accel_noise": "1 deg/s"}, "accel_noise: .*wrong unit"),
        ({"gyro_bias": np.zeros((2, 3))}, r"gyro_bias has the shape \(2, 3\)"),
        ({"accel": ACCEL * 1e200}, "from index 0 to 599 overflow"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(ph.InputError, match=f"preintegrate: .*{message}"):
        preintegrate(**{"gyro": GYRO, "accel": ACCEL, "dt": DT} | change)


def test_bad_input_to_a_method_is_explained():
    interval = preintegrate(GYRO[:1], ACCEL[:1], 0.01)
    with pytest.raises(ph.InputError, match="residual: end must be SE23"):
        interval.residual(START, np.eye(5))
    with pytest.raises(ph.InputError, match=r"predict: gyro_bias is \[nan"):
        interval.predict(START, gyro_bias=[np.nan, 0, 0])


def test_the_example_gives_gtsam_jacobians_in_its_own_tangents():
    gtsam = pytest.importorskip("gtsam")
    factor = runpy.run_path(EXAMPLE)["imu_factor"](preintegrate(GYRO, ACCEL, DT), [0, 1, 2])
    values = gtsam.Values()
    for key in (0, 1):
        values.insert(key, gtsam.NavState().retract(np.linspace(-0.3, key, 9)))
    values.insert(2, gtsam.imuBias.ConstantBias(BIASES["accel_bias"], BIASES["gyro_bias"]))

    def moved(change):
        tangents = gtsam.VectorValues()
        for key, part in enumerate(np.split(change, [9, 18])):
            tangents.insert(key, part)
        return factor.whitenedError(values.retract(tangents))

    assert_close(factor.linearize(values).jacobian()[0], differences(moved, 24), 1e-7)


def test_the_example_improves_on_its_fixes():
    pytest.importorskip("gtsam")
    errors = runpy.run_path(EXAMPLE)["main"]()
    assert errors["estimate"] < 0.5 * errors["fixes"]
