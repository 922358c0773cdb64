import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import GRAVITY, cli, flight, same_bits, scenario, toml

import polhode as ph
from polhode import units

NOISY = {"gyro_noise": 2e-3, "gyro_walk": 1e-3, "accel_noise": 1e-2, "accel_walk": 3e-2}


def resting(**changes):
    return flight(ground={"height": 2}, **changes)


def test_an_imu_reads_g_at_rest_and_nothing_in_free_fall():
    assert np.array_equal(
        ph.simulate(resting(imu=True)).imu.accel, np.tile([0, 0, GRAVITY], (1001, 1))
    )
    assert not ph.simulate(flight(imu=True)).imu.accel.any()


def test_readings_are_those_of_the_sensors_own_path():
    """The second difference of where the sensor is, in its own axes."""
    mounting, arm, field = Rotation.from_rotvec([0.3, -1, 2]), [0.1, -0.2, 0.3], [1e-5, 2e-5, -4e-5]
    imu = {"mounting": {"xyzw": mounting.as_quat()}, "lever_arm": arm}
    sensors = {
        "imu": imu,
        "magnetometer": {"field": field},
        "fixes": {"lever_arm": arm, "rate": 10},
    }
    run = ph.simulate(scenario(sample_rate=None, **sensors))
    body = Rotation.from_quat(run.attitude.as_xyzw())
    sensor, place = body * mounting, run.position + body.apply(arm)
    force = np.diff(place, 2, axis=0) / 1e-6 + [0, 0, GRAVITY]
    assert np.abs(sensor[1:-1].inv().apply(force) - run.imu.accel[1:-1]).max() < 1e-4
    assert (
        np.abs((sensor[:-2].inv() * sensor[2:]).as_rotvec() / 0.002 - run.imu.gyro[1:-1]).max()
        < 1e-4
    )
    assert np.allclose(sensor.apply(run.imu.magnetometer), field, 1e-12, 0)
    assert np.allclose(run.fixes.position, place[::100], 0, 1e-14)
    assert np.array_equal(run.fixes.time, run.time[::100])


def test_the_allan_deviation_matches_the_densities():
    log = ph.simulate(
        resting(imu=NOISY | {"rate": 50}, step=0.01, duration=600, sample_rate=1), 32
    ).imu
    for name in ("gyro", "accel"):
        for size in (1, 10, 100, 1000):
            means = getattr(log, name)[:, 1:].reshape(32, -1, size, 3).mean(axis=2)
            tau, allan = size / 50, np.sqrt(0.5 * np.mean(np.diff(means, axis=1) ** 2))
            truth = np.sqrt(
                NOISY[f"{name}_noise"] ** 2 / tau + NOISY[f"{name}_walk"] ** 2 * tau / 3
            )
            assert allan == pytest.approx(truth, rel=0.05)


def test_the_six_bias_walks_are_independent():
    log = ph.simulate(resting(imu={"gyro_walk": 1, "accel_walk": 1}, duration=10)).imu
    steps = np.diff(np.c_[log.gyro, log.accel], axis=0)
    assert np.abs(np.cov(steps.T) / 0.001 - np.eye(6)).max() < 0.05


def test_noise_depends_on_the_seed_and_the_run_alone():
    def gyro(runs, seed, workers=None, **more):
        return ph.simulate(resting(imu=NOISY, **more), runs, seed, workers=workers).imu.gyro

    few = gyro(3, 7)
    assert same_bits(
        few, gyro(70, 7, 1, sample_rate=3, fixes={"noise": 1}, magnetometer={"noise": 1})[:3]
    )
    assert same_bits(few[0], gyro(None, 7))
    assert not np.isin(few[0], np.r_[few[1], gyro(None, 8)]).any()


def test_bias_and_clipping_and_the_noise_of_fixes():
    imu = {"gyro_bias": [0.1, -9, 0], "gyro_range": "250 deg/s", "accel_range": "0.5 g"}
    run = ph.simulate(resting(imu=imu, fixes={"rate": 1000, "noise": [1, 2, 3]}, duration=10))
    assert np.allclose(run.imu.gyro, [0.1, -np.radians(250), 0])
    assert np.allclose(run.imu.accel, [0, 0, 9.80665 / 2])
    assert np.allclose(run.fixes.position.std(axis=0), [1, 2, 3], rtol=0.03)


@pytest.mark.parametrize(
    ("text", "dimension", "si"),
    [
        ("0.3 deg/sqrt(h)", units.GYRO_NOISE, np.radians(0.3) / 60),
        ("0.3 °/√hr", units.GYRO_NOISE, np.radians(0.3) / 60),
        ("2.8 mdps/√Hz", units.GYRO_NOISE, np.radians(0.0028)),
        ("0.01 deg/s/rtHz", units.GYRO_NOISE, np.radians(0.01)),
        ("70 µg/√Hz", units.ACCEL_NOISE, 70e-6 * 9.80665),
        ("0.06 m/s/sqrt(h)", units.ACCEL_NOISE, 0.001),
        ("6 mg/sqrt(h)", units.ACCEL_WALK, 1e-4 * 9.80665),
        ("20 mg", units.ACCELERATION, 0.02 * 9.80665),
        ("3 mG", units.FLUX_DENSITY, 3e-7),
        ("1 N/rpm^2", units.THRUST_COEFFICIENT, (30 / np.pi) ** 2),
        ("2 N/(rad/s)^2", units.THRUST_COEFFICIENT, 2),
        ("2 g cm^2", units.ANY, 2e-7),
    ],
)
def test_units_as_datasheets_print_them(text, dimension, si):
    assert units.to_si(text, dimension) == pytest.approx(si, rel=1e-14)


def test_a_kalibr_file_stands_for_its_numbers(data):
    numbers = {
        "gyro_noise": 1.6968e-4,
        "gyro_walk": 1.9393e-5,
        "accel_noise": 2e-3,
        "accel_walk": 3e-3,
    }
    by_file = ph.simulate(resting(imu={"kalibr": data / "euroc/imu0_sensor.yaml"})).imu
    by_hand = ph.simulate(resting(imu=numbers | {"rate": 200})).imu
    assert same_bits(np.c_[by_file.gyro, by_file.accel], np.c_[by_hand.gyro, by_hand.accel])


KALIBR = """accelerometer_noise_density: 1e-2
accelerometer_random_walk: 0.03
gyroscope_noise_density: 2.0e-3
gyroscope_random_walk: 0.001
update_rate: 100.0
"""


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + KALIBR.upper().replace("\n", "\r\n\r\n").replace(".", ","),
        "%YAML:1.0\n---\nimu0:\n" + "".join(f"\t{line}\n" for line in KALIBR.splitlines()),
    ],
)
def test_a_kalibr_file_as_people_save_it_is_found_beside_the_scenario(tmp_path, text):
    (tmp_path / "imu.yaml").write_bytes(text.encode())
    (tmp_path / "a.toml").write_text(toml(resting(imu={"kalibr": "imu.yaml"})))
    truth = ph.simulate(resting(imu=NOISY | {"rate": 100})).imu
    assert same_bits(ph.simulate(tmp_path / "a.toml").imu.accel, truth.accel)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KALIBR.replace("gyroscope_r", "gyro_r"), "has no gyroscope_random_walk"),
        (KALIBR.replace("0.03", "lots"), "accelerometer_random_walk: 'lots' is not a number"),
        ("My IMU\n" + KALIBR, "line 2.*title"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(4),
)
def test_a_bad_kalibr_file_is_explained(tmp_path, text, cause):
    (path := tmp_path / "imu.yaml").write_text(text)
    with pytest.raises(ph.InputError, match=f"(?s)imu.kalibr: .*imu.yaml.*{cause}"):
        ph.simulate(resting(imu={"kalibr": path}))


@pytest.mark.parametrize("runs", [None, 3])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_logs_open_in_our_readers(tmp_path, suffix, runs):
    sensed = flight(imu=NOISY, magnetometer=True, fixes={"rate": 5}, control={"type": "pid"})
    (tmp_path / "a.toml").write_text(toml(sensed))
    imu, fixes, truth = (tmp_path / f"{name}.{suffix}" for name in ("imu", "fixes", "truth"))
    more = ["--runs", runs] if runs else []
    assert (
        cli(
            "simulate", tmp_path / "a.toml", "--imu", imu, "--fixes", fixes, "-o", truth, *more
        ).exit_code
        == 0
    )
    run, read = ph.simulate(sensed, runs), ph.read_imu(imu)
    for name in ("time", "gyro", "accel", "magnetometer"):
        assert same_bits(getattr(read, name), getattr(run.imu, name))
    assert same_bits(ph.read_trajectory(fixes).position, run.fixes.position)
    assert same_bits(ph.read_trajectory(truth).position, run.position)
    assert np.array_equal(ph.read_trajectory(truth).tracking_rmse, run.tracking_rmse)


def test_scale_errors_misalignment_and_soft_iron_act_in_the_sensors_axes():
    mounted = {"mounting": {"wxyz": [0.5, 0.5, 0.5, 0.5]}}
    errors = {
        "scale": [0.01, -0.02, 0.03],
        "misalignment": [0.001, 0.002, 0.003, 0.004, 0.005, 0.006],
    }
    imu = {f"{sensor}_{key}": x for sensor in ("gyro", "accel") for key, x in errors.items()}
    matrix = np.array([[1.01, 0.001, 0.002], [0.003, 0.98, 0.004], [0.005, 0.006, 1.03]])
    true = ph.simulate(scenario(imu=mounted, magnetometer=True)).imu
    iron = {"soft_iron": matrix.tolist(), "bias": [1e-6, 0, 0]}
    read = ph.simulate(scenario(imu=mounted | imu, magnetometer=iron)).imu
    assert np.allclose(read.gyro, true.gyro @ matrix.T, 0, 1e-14)
    assert np.allclose(read.accel, true.accel @ matrix.T, 0, 1e-13)
    assert np.allclose(read.magnetometer, true.magnetometer @ matrix.T + [1e-6, 0, 0], 0, 1e-19)


def test_a_calibration_stands_for_its_numbers(tmp_path):
    (path := tmp_path / "imu.yaml").write_text(
        "gyroscope_bias: [0.1, 0, 0]\n"
        "accelerometer_matrix: [[1, 0, 0.25], [0, 1, 0], [0, 0.5, 1.125]]\n"
        "magnetometer_hard_iron: [1.0e-6, 0, 0]\n"
        "magnetometer_soft_iron: [[1, 0, 0], [0, 2, 0], [0, 0, 1]]\n"
        "mocap_mounting: [[0, -1, 0], [1, 0, 0], [0, 0, 1]]\n"
    )
    tree = resting(imu={"calibration": path}, magnetometer={"field": [0, 2e-5, -4e-5]})
    log = ph.simulate(
        tree | {"duration": 0.01}, overrides={"imu.gyro_bias[1]": 0.2}, compiled=False
    ).imu
    assert np.allclose(log.gyro, [0.1, 0.2, 0])
    assert np.allclose(log.accel, [0.25 * GRAVITY, 0, 1.125 * GRAVITY])
    assert np.allclose(log.magnetometer, [2.1e-5, 0, -4e-5], 0, 1e-15)


def test_vibration_has_its_rms_and_a_tone_aliases():
    imu = {"rate": 100, "gyro_vibration": 0.1, "accel_vibration": [1, 2, 3]}
    white = ph.simulate(flight(imu=imu, duration=40, step=0.01)).imu
    assert np.allclose(np.c_[white.gyro, white.accel].std(axis=0), [0.1] * 3 + [1, 2, 3], rtol=0.05)
    tone = ph.simulate(flight(imu=imu | {"vibration_frequency": 93}), compiled=False).imu
    amplitudes = np.abs(np.fft.rfft(tone.accel[:100], axis=0)) / 50
    assert np.allclose(amplitudes[7], np.sqrt(2) * np.array([1, 2, 3]))
    assert np.delete(amplitudes, 7, axis=0).max() < 1e-9
    assert not ph.simulate(resting(imu=imu, duration=0.05), compiled=False).imu.gyro.any()


def test_errors_that_persist_have_their_sigma_and_correlation_time():
    fixes = {"rate": 10, "drift": [1, 2, 3], "drift_time": 0.5}
    barometer = {"rate": 10, "drift": 4, "drift_time": 0.5, "bias": 7}
    run = ph.simulate(resting(fixes=fixes, barometer=barometer, step=0.1, sample_rate=1), 8000)
    errors = np.dstack([run.fixes.position, run.imu.extras["pressure_altitude"] - 7]) - [0, 0, 2, 2]
    errors /= [1, 2, 3, 4]
    # The standard error of each covariance is at most √(2 / 8000) = 0.016.
    for row in (0, 5, 10):
        covariance = errors[:, 0].T @ errors[:, row] / 8000
        assert np.abs(covariance - np.exp(-row / 5) * np.eye(4)).max() < 0.06
    assert np.allclose(errors[:, 10].std(axis=0), 1, atol=0.03)


LATE = {
    "fixes": {
        "rate": 10,
        "delay": 0.25,
        "lever_arm": [0.1, -0.2, 0.3],
        "velocity_noise": 0,
        "outage": {"start": 0.3, "duration": 0.2},
    },
    "imu": {"rate": 100},
    "barometer": {"rate": 20, "delay": 0.013, "lever_arm": [0.1, -0.2, 0.3]},
    "sample_rate": None,
}


def test_a_late_reading_is_of_the_past_and_an_outage_gives_none():
    run = ph.simulate(scenario(**LATE, world={"altitude": 100}))
    place = run.position + Rotation.from_quat(run.attitude.as_xyzw()).apply([0.1, -0.2, 0.3])
    taken = np.array([0, 100, 200, 500, 600, 700])
    assert np.allclose(run.fixes.time, taken / 1000 + 0.25, 0, 1e-15)
    assert np.allclose(run.fixes.position, place[taken], 0, 1e-14)
    slopes = (place[taken[1:] + 1] - place[taken[1:] - 1]) / 0.002
    assert np.allclose(run.fixes.velocity[1:], slopes, 0, 1e-5)
    altitude = run.imu.extras["pressure_altitude"]  # Each is in the first row after it arrives.
    assert np.array_equal(np.flatnonzero(np.isfinite(altitude)), np.arange(2, 101, 5))
    assert np.allclose(altitude[2::5], 100 + place[:1000:50, 2], 0, 1e-12)


def test_an_outage_can_be_swept_and_is_nan_in_an_ensemble():
    outages = [{"start": 0.1, "duration": 0.1}, {"start": 0.5, "duration": 0}]
    tree = resting(fixes={"rate": 10, "outage": outages})
    fixes = ph.simulate(tree, overrides={"fixes.outage[1].duration": np.array([0, 0.3])}).fixes
    lost = [np.flatnonzero(np.isnan(each[:, 0])).tolist() for each in fixes.position]
    assert lost == [[1], [1, 5, 6, 7]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"imu": {"rate": 250}, "barometer": {"rate": 20}}, "does not divide imu.rate, 250 Hz"),
        ({"imu": False, "barometer": True}, "imu: the barometer's readings go in its log"),
        ({"fixes": {"rate": 10, "delay": 100}}, "fixes.delay: it is over 50 samples"),
        ({"imu": {"gyro_scale": [-1, 0, 0]}}, "imu.gyro_scale: .* 1% too large is 0.01"),
        ({"magnetometer": {"soft_iron": [1, 1, 1]}}, r"soft_iron\[0\]: 1 is not a list"),
        ({"imu": {"calibration": "none.yaml"}, "magnetometer": True}, "imu.calibration: .*none"),
    ],
)
def test_a_sensor_that_cannot_be_is_explained(changes, cause):
    with pytest.raises(ph.InputError, match=f"(?s){cause}"):
        ph.simulate(flight(**changes))
