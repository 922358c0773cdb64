"""The streaming filter, against closed-form motions and against the scan of a whole log."""

import copy
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from drives import NOISE, imu_of, motion, read, state
from navigation import quietly
from scipy.stats import chi2
from support import same_bits

import polhode as ph
from polhode.inertial import Aid, Navigator, navigate

ARM = [0.2, -0.1, 0.3]
STILL = [0.0, 0.0, 0.0], [0.0, 0.0, 9.81]


def fed(navigator, gyro, accel, after=lambda row: None, dt=0.01):
    for row in range(gyro.shape[-2]):
        navigator.predict(dt * (row > 0), gyro[..., row, :], accel[..., row, :])
        after(row)
    return navigator


def numbers(navigator):
    parts = navigator.state.as_matrix(), navigator.covariance, navigator.gyro_bias, navigator.time
    return np.concatenate([np.ravel(each) for each in parts])


@pytest.mark.parametrize("noise", [NOISE, None], ids=["given", "fitted"])
def test_it_gives_the_numbers_of_the_causal_scan(rng, noise):
    true = motion("car", 20.0)
    imu, seen = imu_of(true, rng), []
    places = true.position + true.turn.apply(ARM) + 0.3 * rng.normal(size=true.position.shape)
    heights = true.position[:, 2] + 400 + 0.2 * rng.normal(size=len(true.time))
    speeds = np.linalg.norm(true.velocity, axis=1)
    fixed, read_at = slice(310, None, 70), slice(125, None, 25)
    others = [
        Aid.barometer(true.time[read_at], heights[read_at], 0.2),
        Aid.wheel_speed(true.time[400::20], speeds[400::20], 0.05),
    ]
    fixes = ph.Trajectory(time=true.time[fixed], position=places[fixed])
    how = {"fix_sigma": 0.3, "lever_arm": ARM, "noise": noise, "aids": others}
    whole, navigator = (
        quietly(navigate, imu, fixes, causal=True, **how).trajectory,
        Navigator(noise),
    )

    def after(row):
        if row >= 310 and (row - 310) % 70 == 0:
            navigator.update_position(places[row], 0.3, lever_arm=ARM)
        if row >= 125 and row % 25 == 0:
            navigator.update_barometer(heights[row], 0.2)
        if row >= 400 and row % 20 == 0:
            navigator.update_wheel_speed(speeds[row], 0.05)
        if row % 7 == 0:
            parts = navigator.position, navigator.velocity, navigator.attitude.as_matrix().ravel()
            seen.append(np.concatenate([*parts, navigator.position_sigma, navigator.gyro_bias]))

    fed(navigator, imu.gyro, imu.accel, after)
    extras = [whole.extras[stem + axis] for stem in ("sigma_p", "gyro_bias_") for axis in "xyz"]
    parts = whole.position, whole.velocity, whole.attitude.as_matrix().reshape(-1, 9), *extras
    # Until the first fix, a stream cannot know where it is.
    assert np.array(seen)[45:] == pytest.approx(np.column_stack(parts)[::7][45:], abs=1e-6)
    assert navigator.attitude_sigma[2] == pytest.approx(whole.extras["sigma_rz"][-1])
    assert navigator.heading_found


@pytest.mark.parametrize("late", [1, 37, 100])
def test_a_late_reading_gives_what_it_would_have_in_time(rng, late):
    true = motion("loop", 8.0)
    gyro, accel = read(true, rng)

    def flown(late):
        navigator = Navigator(NOISE)

        def after(row):
            if (then := row - late) % 25 == 0 and 0 <= then <= 700:
                assert navigator.update_position(true.position[then], 0.05, delay=late / 100)
            if row % 10 == 3:
                navigator.update_velocity(true.velocity[row], 0.1)
            if late:
                assert navigator.position.shape == (3,)  # Looking changes nothing.

        return numbers(fed(navigator, gyro, accel, after))

    assert same_bits(flown(late), flown(0))


def test_a_reading_between_samples_is_of_its_own_time():
    navigator = Navigator(NOISE)
    for step in range(1, 101):
        navigator.predict(0.1, *STILL)
        navigator.update_position([20 * (step / 10 - 0.07), 0, 0], 0.01, delay=0.07)
    assert navigator.position == pytest.approx([200, 0, 0], abs=0.01)
    assert not navigator.heading_found


def test_a_batch_is_each_vehicle_by_itself_and_a_nan_skips_one(rng):
    true = motion("loop", 4.0)
    gyro, accel = read(true, rng, (3,))
    places = true.position + 0.1 * rng.normal(size=(3, *true.position.shape))

    def flown(at):
        navigator = Navigator(NOISE)
        return fed(
            navigator,
            gyro[at],
            accel[at],
            lambda row: (
                row % 20 == 19 and navigator.update_position(places[at, row], 0.1, delay=0.1)
            ),
        )

    batch = flown(slice(None))
    assert same_bits(batch.position, np.array([flown(at).position for at in range(3)]))
    place = np.where([[1], [0], [1]], batch.position, np.nan)
    assert batch.update_position(place, 0.1).tolist() == [True, False, True]
    assert batch.update_standstill(100, 100, where=[0, 1, 0]).tolist() == [False, True, False]


@pytest.mark.parametrize("told", [True, False], ids=["estimated", "allowed for"])
def test_with_errors_of_scale_and_misalignment_the_nees_is_in_its_band(rng, told):
    true, runs, sigma = motion("loop", 30.0, 50), 200, 0.003
    gyro, accel = read(true, rng, (runs,), scale=sigma, misalignment=sigma)
    sigmas = {f"{x}_{y}_sigma": sigma for x in ("gyro", "accel") for y in ("scale", "misalignment")}
    noise = replace(NOISE, **sigmas) if told else replace(NOISE, accel_walk=None)
    start = state(true, 0).plus(np.repeat([0.5, 0.2, 0.02], 3) * rng.normal(size=(runs, 9)))
    navigator, nees = Navigator(noise, start=start, start_sigma=[0.5, 0.2, 0.02]), []

    def after(row):
        if row % 10 == 0:
            navigator.update_position(true.position[row] + 0.05 * rng.normal(size=(runs, 3)), 0.05)
        if row % 250 == 0:
            error = state(true, row).minus(navigator.state)[..., None]
            nees.append((error * np.linalg.solve(navigator.covariance[:, :9, :9], error)).sum())

    fed(navigator, gyro, accel, after, dt=0.02)
    # An allowance is no model, so it gets the slack that the verdict on a log has.
    low, high = np.multiply(chi2.interval(0.999, 9 * runs), 1 if told else (1 / 1.4, 1.4))
    assert low < min(nees) < max(nees) < high


def test_on_the_turning_earth_an_exact_imu_stays_within_metres_for_a_hundred_kilometres():
    """The flight's own equations are of forces, in the same ellipsoid's frame."""
    site = {"type": "wgs84", "latitude_deg": 50, "longitude_deg": 8, "altitude": 100}
    run = ph.simulate(
        {
            "duration": 400,
            "step": 0.05,
            "world": site,
            "vehicle": {"type": "quadrotor", "mass": 1, "inertia": [1, 1, 1]},
            "control": {"thrust": 9.9},
            "initial": {"velocity": [150, 200, 0], "angular_velocity": [0, 0, 0.01]},
            "imu": {},
        }
    )
    start = ph.SE23(rotation=run.attitude[0], velocity=run.velocity[0], position=run.position[0])
    misses = [
        np.linalg.norm(
            fed(
                Navigator(NOISE, start=start, origin=origin), run.imu.gyro, run.imu.accel, dt=0.05
            ).position
            - run.position[-1]
        )
        for origin in (run.origin, None)
    ]
    assert misses[0] < 0.05 < 1000 < misses[1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda n: n.predict(-0.01, *STILL), "time must advance"),
        (lambda n: n.predict(0, *STILL), "time must advance"),
        (lambda n: n.predict(np.nan, *STILL), "not finite"),
        (lambda n: n.predict(100, *STILL), "in seconds"),
        (lambda n: n.predict(0.01, [0, np.nan, 0], STILL[1]), "gyro is NaN"),
        (lambda n: n.predict(0.01, STILL[0], np.full(3, np.inf)), "accel is NaN or over"),
        (lambda n: n.predict(0.01, np.zeros((3, 3)), np.ones((3, 3))), r"one sample, as \(3,\)"),
        (lambda n: n.predict(0.01, "abc", STILL[1]), "gyro"),
        (lambda n: n.update_position([0, np.nan, 0], 1), "reading is NaN"),
        (lambda n: n.update_position([0, 0, 0], np.nan), "sigma is negative or NaN"),
        (lambda n: n.update_position([0, 0], 1), "shape"),
        (lambda n: n.update_position([0, 0, 0], 1, delay=1.5), "1.5 s old.*max_delay"),
        (lambda n: n.update_position([0, 0, 0], 1, delay=-0.1), "ahead of the last sample"),
        (lambda n: n.update_barometer(np.inf, 1), "no sensor measures"),
        (lambda n: n.update_magnetometer([0, 0, 0]), "NaN"),
        (lambda n: n.update_range(5, [0, 0, 0], 1), "cannot place"),
        (lambda n: n.update_function(1, lambda state: np.sin(state.position.x), 1), "ph.math"),
        (lambda n: n.update_function(1, lambda state: 3, 1), "does not depend"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, cause):
    navigator = fed(Navigator(NOISE), *np.repeat(np.array(STILL)[:, None], 230, axis=1))
    twin = copy.copy(navigator)
    with pytest.raises(ph.InputError, match=cause):
        call(navigator)
    for each in (navigator, twin):
        each.predict(0.01, *STILL)
        each.update_position([1, 2, 3], 1)
    assert same_bits(numbers(navigator), numbers(twin))


def test_an_outlier_is_refused_unless_the_gate_is_wide():
    navigator = Navigator(NOISE)
    assert navigator.update_position([5e6, 0, 0], 0.1)  # Before the first sample, and far off.
    for _ in range(50):
        navigator.predict(0.1, *STILL)
        navigator.update_position([5e6, 0, 0], 0.1)
    assert not navigator.update_position([5e6, 2, 0], 0.1)
    assert navigator.position == pytest.approx([5e6, 0, 0], abs=1e-3)
    assert navigator.update_position([5e6, 0, np.nan], [0.1, 0.1, np.inf])
    assert navigator.update_position([5e6, 2, 0], 0.1, gate=np.inf)


def test_two_sensors_of_one_kind_have_errors_of_their_own():
    navigator = Navigator(NOISE)
    for _ in range(30):
        navigator.predict(0.1, *STILL)
        assert navigator.update_barometer(100, 0.1)
        assert navigator.update_barometer(112, 0.1, name="spare")


def test_readings_of_one_sensor_may_come_in_any_order():
    def given(*delays):
        navigator = fed(Navigator(NOISE), *np.repeat(np.array(STILL)[:, None], 100, axis=1))
        for delay in delays:
            navigator.update_magnetometer([delay, 1, -2], delay=delay)
        return numbers(navigator)

    assert same_bits(given(0.3, 0.2, 0.17, 0.0), given(0.0, 0.2, 0.3, 0.17))


def test_a_vehicle_that_never_has_a_fix_is_as_it_would_be_alone():
    both, alone = Navigator(NOISE), Navigator(NOISE)
    for _ in range(100):
        both.predict(0.1, [[0.01, 0, 0]] * 2, [STILL[1]] * 2)
        alone.predict(0.1, [0.01, 0, 0], STILL[1])
        both.update_position([[0, 0, 0], [np.nan] * 3], 1.0)
    assert both.attitude[1].angle_to(alone.attitude) < 0.005
    assert both.update_range(5, [5, 0, 0], 1).tolist() == [True, False]


def test_a_gap_is_bridged_and_widens_the_sigmas():
    whole, gapped = (
        fed(Navigator(NOISE, start=ph.SE23.identity()), *np.array([STILL] * 100).swapaxes(0, 1))
        for _ in "ab"
    )
    with pytest.warns(ph.InputWarning, match="gap of 2.01 s"):
        gapped.predict(2.01, *STILL)
    for _ in range(201):
        whole.predict(0.01, *STILL)
    assert gapped.position == pytest.approx(whole.position, abs=1e-9)
    assert (gapped.attitude_sigma > 1.05 * whole.attitude_sigma).all()


def test_an_accelerometer_in_g_is_named():
    with pytest.warns(ph.InputWarning, match="seems to be in g"):
        fed(Navigator(NOISE), np.zeros((300, 3)), np.tile([0, 0, 1.0], (300, 1)))


def test_memory_stays_flat_and_a_pickle_goes_on_alike():
    navigator, sizes = Navigator(NOISE), []

    def wait(navigator, seconds):
        for step in range(20 * seconds):
            navigator.predict(0.05, *STILL)
            if step % 20 == 19:
                navigator.update_position([0, 0, 0], 1.0, delay=0.1)

    wait(navigator, 1)
    tracemalloc.start()
    for _ in range(2):
        wait(navigator, 192)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 60_000  # Those samples alone are 276 kB.
    twin = pickle.loads(pickle.dumps(navigator))
    for each in (navigator, twin):
        wait(each, 2)
    assert same_bits(numbers(navigator), numbers(twin))


def coasting(navigator, update):
    for row in range(1, 301):
        navigator.predict(0.01, [0, 0, 0], [0, 0, 9.81])
        if row % 20 == 0:
            assert update()


def test_an_attitude_gives_the_heading_and_a_pose_the_place_too():
    turned, placed, north = Navigator(), Navigator(), ph.SO3.exp_map([0, 0, np.pi / 2])
    coasting(turned, lambda: turned.update_attitude(north, 0.01))
    coasting(placed, lambda: placed.update_pose([3, 4, 5], north, 0.01, 0.01))
    for each in (turned, placed):
        assert each.attitude.rotate([1, 0, 0]) == pytest.approx([0, 1, 0], abs=0.01)
    assert placed.position == pytest.approx([3, 4, 5], abs=0.01)


def test_a_body_velocity_gives_the_speed_and_no_slip_takes_out_a_slide():
    north = ph.SO3.exp_map([0, 0, np.pi / 2])
    start = ph.SE23(rotation=north, velocity=[0.3, 0, 0], position=[0, 0, 0])
    flying, driving = (Navigator(start=start, start_sigma=(1, 3, 0.001)) for _ in range(2))
    coasting(flying, lambda: flying.update_body_velocity([2, 0, 0], 0.01))
    coasting(driving, driving.update_no_slip)
    assert flying.velocity == pytest.approx([0, 2, 0], abs=0.05)
    assert driving.velocity == pytest.approx([0, 0, 0], abs=0.05)
