import numpy as np
import pytest
from support import GRAVITY, MASS, flight, same_bits, states

import polhode as ph


def test_a_vehicle_rests_until_its_thrust_exceeds_its_weight():
    control = {"thrust": {"min": 10, "max": 15}}
    run = ph.simulate(flight(ground={"height": 2}, control=control), runs=20)
    climb = np.maximum(run.parameters["control.thrust"] / MASS - GRAVITY, 0)
    assert 0 < np.count_nonzero(climb) < 20
    assert np.allclose(run.position[:, -1, 2], 2 + climb / 2, 0, 1e-12)


def test_a_soft_touch_down_rests_and_a_hard_one_ends_that_run(tmp_path):
    drop = flight(
        ground=True, imu=True, initial__position=[0, 0, {"min": 0.05, "max": 0.5}], duration=0.5005
    )
    run = ph.simulate(drop, runs=30)
    height = run.parameters["initial.position[2]"]
    hard = np.sqrt(2 * GRAVITY * height) > 2
    assert list(run.crashed) == np.flatnonzero(hard).tolist()
    assert np.allclose(list(run.crashed.values()), np.sqrt(2 * height[hard] / GRAVITY), 0, 0.001)
    assert np.allclose(run.velocity[:, -1, 2], hard * -np.sqrt(2 * GRAVITY * height), 0, 0.01)
    assert run.position[..., 2].min() == run.position[:, -1, 2].max() == 0
    assert same_bits(states(run)[:, -1], states(run)[:, -5])
    assert np.isnan(run.imu.accel[:, -1, 2]).tolist() == hard.tolist()
    assert run.diverged == {}
    ph.write(run, tmp_path / "drop.parquet")
    assert ph.read_trajectory(tmp_path / "drop.parquet").crashed == run.crashed


@pytest.mark.parametrize(("roll", "crashes"), [(0.5, False), (1.0, True), (3.14, True)])
def test_touching_down_far_from_upright_is_a_crash(roll, crashes):
    initial = {"position": [0, 0, 0.01], "attitude": {"euler": [1, 0, roll], "sequence": "ZYX"}}
    run = ph.simulate(flight(ground=True, initial=initial))
    assert bool(run.crashed) == crashes
    assert np.allclose(run.attitude[-1].as_euler("ZYX"), [1, 0, roll * crashes])


def test_a_vehicle_lighter_than_its_controller_thinks_still_lands_and_takes_off_again():
    mission = [
        {"type": "land", "duration": 3},
        {"type": "hover", "duration": 3},
        {"type": "line", "to": [0, 0, 1], "duration": 3},
    ]
    vehicle = {"preset": "crazyflie2", "mass": {"min": 0.027, "max": 0.033}}
    run = ph.simulate(
        flight(vehicle=vehicle, control={"type": "geometric"}, mission=mission, duration=None), 16
    )
    assert run.crashed == {}
    assert not run.between(5.5, 5.9).position[..., 2].any()
    assert (run.position[:, -1, 2] > 0.8).all()


@pytest.mark.filterwarnings("ignore::polhode.InputWarning")
def test_a_run_that_blows_up_downwards_has_diverged_and_not_landed():
    start = {"position": [0, 0, 9], "angular_velocity": {"mean": [1e30] * 3, "std": 1e29}}
    given = flight(vehicle__drag=0.01, control={"thrust": 12}, ground={"height": 0}, initial=start)
    with pytest.warns(ph.DivergenceWarning):
        run = ph.simulate(given | {"step": 0.005}, 50)
    assert len(run.diverged) + len(run.crashed) == 50
