import numpy as np
import pytest

import polhode as ph
from benchmarks.passes import DISH, boresight, least_worst_error, overhead
from polhode.pointing import FixedRate, Mount, Tracking, Waypoints

TIME = np.arange(-4000, 4001) / 10


def planned(position, time=TIME, **changes):
    path = Tracking(target=ph.Trajectory(time=time, position=position))
    plan = Mount(**DISH | changes, degrees=True).plan(path, time)
    assert_within(plan, DISH | changes)
    return plan


def assert_within(plan, limits):
    steps = np.diff(plan.time)
    for name, angle in zip(("azimuth", "elevation"), plan.mount_angles(plan.time).T, strict=True):
        low, high = np.radians(limits[name] or (-np.inf, np.inf))
        assert low - 1e-15 <= angle.min() <= angle.max() <= high + 1e-15
        rate = np.degrees(np.diff(angle)) / steps
        acceleration = 2 * np.diff(rate) / (steps[1:] + steps[:-1])
        assert np.abs(rate).max() <= (limits[f"{name}_rate"] or np.inf) * (1 + 1e-6)
        assert np.abs(acceleration).max() <= (limits[f"{name}_acceleration"] or np.inf) * (1 + 1e-6)


@pytest.mark.parametrize("highest", [90, 180])
@pytest.mark.parametrize("culmination", [80, 89, 90])
def test_the_worst_error_is_that_of_an_independent_optimisation(culmination, highest):
    position = overhead(TIME, culmination)
    plan = planned(position, elevation=(0, highest), beamwidth=1)
    coarse = np.linspace(-50, 50, 61)  # Between these the optimiser does not look, hence 1%.
    least = least_worst_error(
        coarse, overhead(coarse, culmination), DISH | {"elevation": (0, highest)}
    )
    assert np.degrees(plan.worst_error) == pytest.approx(least, rel=0.01, abs=1e-4)

    sight = position / np.linalg.norm(position, axis=1, keepdims=True)
    error = 2 * np.arcsin(np.linalg.norm(plan.direction(TIME) - sight, axis=1) / 2)
    np.testing.assert_allclose(plan.error, error, atol=1e-12)
    assert plan.passes.tolist() == [TIME[sight[:, 2] >= 0][[0, -1]].tolist()]
    listed = ((plan.out_of_beam[:, :1] <= TIME) & (plan.out_of_beam[:, 1:] >= TIME)).any(axis=0)
    assert (listed == ((error > np.radians(0.5)) & (sight[:, 2] >= 0))).all()
    assert error[(np.abs(TIME) > 50) & (np.abs(TIME) < 300)].max() < 1e-5


@pytest.mark.parametrize("heading", range(0, 360, 45))
def test_the_wrap_is_chosen_so_that_a_pass_needs_no_unwinding(heading):
    position = overhead(TIME, 40, heading)
    assert planned(position).worst_error < 1e-5
    assert planned(position, azimuth=(0, 360), elevation=(0, 180)).worst_error < 1e-5


@pytest.mark.parametrize(("before", "worst"), [(60, np.degrees(np.arcsin(0.75))), (120, 60)])
def test_at_a_stop_the_mount_waits_or_unwinds_whichever_loses_less(before, worst):
    """To wait 60° round from a target 30° up is asin(cos 30° sin 60°) off, and the zenith 60°."""
    path = FixedRate(azimuth=360 - before, elevation=30, azimuth_rate=0.2, degrees=True)
    limits, time = DISH | {"azimuth": (0, 360)}, np.arange(0.0, 1400.0)
    assert_within(plan := Mount(**limits, degrees=True).plan(path, time), limits)
    assert np.degrees(plan.worst_error) == pytest.approx(worst, abs=0.01)
    assert (plan.error[0] < 1e-6, plan.error[-1] < 1e-6) == (before == 120, True)


def test_the_mount_gets_to_each_pass_while_the_target_is_down():
    time = np.arange(6000.0)
    position = np.vstack([overhead(np.arange(-1000.0, 1000.0), 50, 130 * n) for n in range(3)])
    plan = planned(position, time, elevation=(5, 90))
    assert len(plan.passes) == 3
    assert plan.worst_error < 1e-4


def test_random_paths_and_mounts_stay_within_the_limits(rng):
    def either(*choices):
        return choices[rng.integers(len(choices))]

    for _ in range(12):
        time = np.arange(0, 40, either(0.2, 1.0))
        angles = {"azimuth": rng.uniform(0, 360, 4), "elevation": [45, *rng.uniform(-20, 100, 3)]}
        how = {"degrees": True, "short_way": True, "interpolation": either("linear", "cubic")}
        limits = {key: either(None, 1, 20) for key in DISH}
        limits |= {"azimuth": either(None, (0, 360), (-270, 270))}
        limits |= {"elevation": either((0, 90), (-5, 180))}
        path = Waypoints(time=[0, 10, 20, 40], **angles, **how)
        assert_within(Mount(**limits, degrees=True).plan(path, time), limits)


def test_on_a_ship_the_limits_are_the_mounts_own_and_the_direction_is_the_worlds():
    time = np.arange(100.0)
    turning = ph.SO3.exp_map(np.outer(0.01 * time, [0, 0, 1]))
    ship = ph.Trajectory(time=time, position=np.zeros((100, 3)), attitude=turning)
    star = ph.Trajectory(time=time, position=np.tile(1e4 * boresight(1.0, 0.5), (100, 1)))
    plan = Mount(**DISH, degrees=True).plan(Tracking(target=star, platform=ship), time)
    np.testing.assert_allclose(plan.direction(time) - boresight(1.0, 0.5), 0, atol=1e-12)
    np.testing.assert_allclose(plan.mount_rates(time) - [0.01, 0], 0, atol=1e-12)


def test_what_the_travel_does_not_cover_is_named():
    with pytest.raises(ph.InputError, match=r"rises only to 8°, at t = 0 s\. Lower"):
        planned(overhead(TIME, 8), elevation=(10, 90))
    with pytest.raises(ph.InputError, match="cannot reach the target from t = "):
        planned(overhead(TIME, 30), azimuth=(260, 320))
    with pytest.warns(ph.InputWarning, match="up to 5° outside the mount's travel"):
        plan = planned(overhead(TIME, 75), elevation=(0, 70), azimuth_rate=30)
    assert np.degrees(plan.worst_error) == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ({"azimuth_rate": 0}, "more than zero"),
        ({"beamwidth": np.nan}, "finite"),
        ({"elevation": (0, 90)}, "check the unit"),
        ({"azimuth": (1, -1)}, "lower end"),
    ],
)
def test_limits_that_make_no_sense_are_refused(limits, said):
    with pytest.raises(ph.InputError, match=said):
        Mount(**limits)


def test_a_keyhole_between_two_of_the_times_is_not_missed():
    path = Tracking(target=ph.Trajectory(time=TIME, position=overhead(TIME, 89)))
    fine, coarse = (Mount(**DISH, degrees=True).plan(path, TIME[::n]) for n in (1, 1600))
    assert coarse.worst_error == pytest.approx(fine.worst_error, rel=0.01)
    assert coarse.time.tolist() == TIME[::1600].tolist()
