"""`AttitudeFilter`, against `estimate_attitude`, which has its own tests against the truth."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import polhode as ph
from polhode.inertial import AttitudeFilter, estimate_attitude
from tests.inertial.test_ahrs import coning, with_field

STILL, UP, NORTH = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 9.8], [20.0, 0.0, -40.0]])


@pytest.fixture(scope="module")
def log():
    """Gyro, accelerometer and field, with a bias and a passing magnet."""
    clean = coning(12.0, bias=(0.02, -0.01, 0.03))
    trial = with_field(clean, abs(clean.time - 8) < 1, [15, 0, 0])
    return trial.gyro, trial.accel, trial.field


def numbers(found):
    parts = found.attitude.as_wxyz(), found.gyro_bias, found.sigma
    return np.concatenate([*parts, np.asarray(found.disturbed)[..., None]], axis=-1)


def streamed(steps, *sensors, ahrs=None):
    ahrs, rows = ahrs or AttitudeFilter(), []
    for sample in zip(steps, *sensors, strict=False):
        ahrs.update(*sample)
        rows.append(numbers(ahrs))
    return np.array(rows)


def whole(steps, gyro, accel, field=None):
    return numbers(estimate_attitude(gyro, accel, steps[1:], field, causal=True))


@pytest.mark.parametrize("sensors", [2, 3])
def test_it_gives_the_bits_of_the_causal_estimate(log, sensors):
    steps = np.full(len(log[0]), 0.01)
    rows = streamed(steps, *log[:sensors])
    assert np.array_equal(rows, whole(steps, *log[:sensors]))
    assert rows[:, -1].any() == (sensors == 3)


def test_uneven_steps_gaps_and_a_slow_magnetometer_give_the_same_bits(log, rng):
    steps = rng.uniform(0.008, 0.012, len(log[0]))
    steps[[400, 700]] = 0.1, 2.0
    field = np.where(np.arange(len(steps))[:, None] % 7 == 3, log[2] * 1e-6, np.nan)
    with pytest.warns(ph.InputWarning, match="long step was bridged") as caught:
        rows = streamed(steps, *log[:2], field)
    assert [each.filename for each in caught] == [__file__]
    with pytest.warns(ph.InputWarning):
        assert np.array_equal(rows, whole(steps, *log[:2], field))


def test_none_is_a_missing_reading_even_before_the_first(log):
    steps, is_read = np.full(len(log[0]), 0.01), np.arange(len(log[0])) % 400 > 300
    fields = [row if read else None for row, read in zip(log[2], is_read, strict=True)]
    rows = streamed(steps, *log[:2], fields)
    expected = whole(steps, *log[:2], np.where(is_read[:, None], log[2], np.nan))
    assert np.array_equal(rows[320:], expected[320:])


def test_each_vehicle_of_a_batch_has_the_bits_that_it_has_alone(log, rng):
    """They start on one clock, and then each has its own."""
    starts, steps = 50 * np.arange(11), np.full((400, 11), 0.01)
    steps[250:] = rng.uniform(0.008, 0.012, (150, 11))
    sensors = [each[starts + np.arange(400)[:, None]] for each in log]
    rows = streamed([*steps[:250, 0], *steps[250:]], *sensors)
    for i in range(11):
        assert np.array_equal(rows[:, i], whole(steps[:, i], *(each[:, i] for each in sensors)))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows.tolist(),
        lambda rows: [*map(tuple, rows)],
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(">f8"),
        np.asfortranarray,
        lambda rows: rows[:, ::-1].copy()[:, ::-1],
        lambda rows: pickle.loads(pickle.dumps(rows)),
        np.ma.array,
    ],
    ids=["lists", "tuples", "float32", "big-endian", "strided", "reversed", "unpickled", "masked"],
)
def test_any_form_of_the_same_numbers_gives_the_same_result(log, form):
    sensors = [each[:50].astype(np.float32).astype(float) for each in log]
    steps = np.full(50, float(np.float32(0.01)))
    found = streamed(steps.astype(np.float32), *map(form, sensors))
    assert np.array_equal(found, whole(steps, *sensors))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("taken", [0, 333])
def test_a_copy_goes_on_alike_and_apart(log, clone, taken):
    ahrs, steps, rest = AttitudeFilter(), [0.01] * 100, [each[taken:] for each in log]
    streamed([0.01] * taken, *log, ahrs=ahrs)
    other, attitude, before = clone(ahrs), ahrs.attitude, numbers(ahrs)
    first = streamed(steps, *rest, ahrs=ahrs)
    assert np.array_equal(attitude.as_wxyz(), before[:4])
    del ahrs
    gc.collect(0)
    assert np.array_equal(numbers(other), before)
    assert np.array_equal(streamed(steps, *rest, ahrs=other), first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dt": -0.01}, "must advance"),
        ({"dt": 0}, "must advance"),
        ({"dt": np.nan}, "not finite"),
        ({"dt": None}, "dt must be"),
        ({"dt": np.full(3, 0.01)}, r"dt has the shape \(3,\)"),
        ({"gyro": np.array([0.0, np.nan, 0.0])}, "gyro is .*not finite.*next dt"),
        ({"gyro": np.full(3, 1e200)}, "no sensor measures"),
        ({"gyro": np.zeros(4)}, "gyro must have the shape"),
        ({"gyro": 0.0}, "gyro must have the shape"),
        ({"gyro": None}, "gyro must be"),
        ({"accel": np.array([0.0, 0.0, np.inf])}, "accel is .*not finite"),
        ({"accel": np.ones((3, 3))}, "the filter has one vehicle"),
        ({"magnetometer": np.ones(2)}, "magnetometer must have the shape"),
        ({"magnetometer": "north"}, "magnetometer must be"),
    ],
)
@pytest.mark.parametrize("taken", [0, 30])
def test_a_bad_sample_is_refused_and_changes_nothing(log, change, message, taken):
    ahrs = AttitudeFilter()
    streamed([0.01] * taken, *log, ahrs=ahrs)
    before = pickle.dumps(ahrs)
    with pytest.raises(ph.InputError, match=message):
        ahrs.update(**{"dt": 0.01, "gyro": STILL, "accel": UP, "magnetometer": NORTH} | change)
    assert pickle.dumps(ahrs) == before


@pytest.mark.parametrize(
    ("dt", "gyro", "message"),
    [
        (100, STILL, "not a rate in Hz"),
        (0.01, np.zeros((0, 3)), "a row for each"),
        (0.01, np.zeros((2, 2, 3)), "a row for each"),
        (0.01, [STILL, [np.nan] * 3], "gyro at index 1"),
        ([0.01, -1], [STILL] * 2, "dt at index 1"),
    ],
)
def test_a_bad_first_sample_is_refused(dt, gyro, message):
    with pytest.raises(ph.InputError, match=message):
        AttitudeFilter().update(dt, gyro, np.zeros_like(gyro) + UP)


@pytest.mark.parametrize(
    ("gyro", "accel", "message"),
    [([STILL], UP / 9.8, "seems to be in g"), ([STILL, STILL + 5], UP, "gyro is too slow")],
)
def test_a_suspect_sensor_is_named_once(gyro, accel, message):
    with pytest.warns(ph.InputWarning, match=message) as caught:
        streamed([0.1] * 40, gyro * 40, [accel] * 40)
    assert len(caught) == 1


def test_a_date_in_place_of_a_step_is_a_gap_like_any_other(log):
    steps = np.where(np.arange(700) == 100, 1.7e18, 0.01)
    with pytest.warns(ph.InputWarning, match="long step"):
        assert streamed(steps, *log)[-1, 7:10].max() < 0.5  # The sigmas have come down again.


def test_memory_stays_flat():
    ahrs = AttitudeFilter()
    streamed([0.01] * 300, [STILL] * 300, [UP] * 300, [NORTH] * 300, ahrs=ahrs)
    tracemalloc.start()
    for _ in range(20_000):
        ahrs.update(0.01, STILL, UP, NORTH)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 2000  # Bytes, so less than one for ten samples.
