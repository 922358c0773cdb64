import copy
import pickle

import numpy as np
import pytest
from support import LOOP, flight, same_bits, scenario, states, wanted

import polhode as ph
from polhode.jit import threads

COMMAND = [15.0, 0.01, -0.02, 0.005]


@pytest.mark.parametrize("commands", [None, COMMAND, [COMMAND], [COMMAND] * 5])
def test_stepping_gives_the_bits_of_simulate(commands):
    heavy = scenario(vehicle__mass={"min": 1, "max": 2})
    sim = ph.Simulation(heavy, runs=5, seed=1)
    for steps in (1, 0, 299, 700):
        sim.step(commands, steps)
    assert sim.time == 1.0
    assert same_bits(states(sim), states(ph.simulate(heavy, 5, 1))[:, -1])
    assert same_bits(states(sim), sim.state)


def test_each_run_obeys_its_own_row():
    sim = ph.Simulation(scenario(initial=None, vehicle__drag=0, duration=None), runs=9)
    thrust = np.arange(9)
    sim.step(np.c_[thrust, np.zeros((9, 3))], steps=100)
    assert np.allclose(sim.velocity[:, 2], 0.1 * (thrust / 1.3 - 9.81), rtol=1e-13)


def test_what_was_read_does_not_change_later():
    sim = ph.Simulation(scenario())
    position, attitude = sim.position, sim.attitude
    sim.step()
    assert (position.tolist(), attitude.as_wxyz().tolist()) == ([1, 2, 3], [0.5, 0.5, -0.5, 0.5])


def test_a_state_can_be_saved_and_restored():
    sim = ph.Simulation(scenario(), runs=2)
    sim.step(steps=37)
    saved = sim.state
    sim.step(steps=10)
    later, sim.state = sim.state, saved
    sim.step(steps=10)
    assert same_bits(sim.state, later)


def test_bad_commands_are_refused_before_anything_moves():
    sim = ph.Simulation(scenario(), runs=3)
    with pytest.raises(ph.InputError, match=r"commands for run 1 at t = 0 s"):
        sim.step([COMMAND, [np.nan, 0, 0, 0], COMMAND])
    with pytest.raises(ph.InputError, match=r"Give \(3, 4\)"):
        sim.step(np.zeros((4, 3)))
    assert sim.time == 0
    with pytest.raises(ph.InputError, match="rigid_body takes no thrust"):
        ph.Simulation("tumbling-brick").step(COMMAND)
    with pytest.raises(ph.InputError, match=r"rocket takes no thrust or torque.*inputs="):
        ph.Simulation("rocket", compiled=False).step(COMMAND)


def test_divergence_is_named_once_and_the_others_go_on():
    sim = ph.Simulation(scenario(), runs=2)
    sim.step(steps=2)
    with pytest.warns(ph.DivergenceWarning, match=r"run 1 at t = 0\.003 s"):
        sim.step([COMMAND, [1e300, 0, 0, 0]], steps=5)
    sim.step(sim.state[:, :4])
    assert sim.diverged == {1: 0.003}
    assert np.isnan(sim.state).tolist() == [[False] * 13, [True] * 13]
    sim.state = sim.state
    assert sim.diverged == {1: 0.003}
    sim.state = sim.state[0]
    sim.step()
    assert (sim.diverged, same_bits(*sim.state)) == ({}, True)


def test_a_revived_runs_clock_counts_from_its_last_reset():
    sim = ph.Simulation(scenario(), runs=2)
    sim.step(steps=2)
    sim.reset([1])
    with pytest.warns(ph.DivergenceWarning):
        sim.step([COMMAND, [1e300, 0, 0, 0]], steps=5)
    sim.state = sim.state[0]
    assert sim.elapsed == pytest.approx([0.007, 0.005])


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_goes_on_by_itself(clone):
    sim = ph.Simulation(scenario(vehicle__mass={"min": 1, "max": 2}), runs=3, seed=2)
    sim.step(steps=5)
    twin = clone(sim)
    for each in (sim, twin):
        each.step([20, 0, 0, 0], steps=5)
    assert (twin.time, same_bits(twin.state, sim.state)) == (10 * sim.step_size, True)


def test_an_interrupted_step_leaves_every_run_where_it_was(monkeypatch):
    def interrupted(tasks, workers, progress):
        next(next(iter(tasks)))
        raise KeyboardInterrupt

    sim = ph.Simulation(scenario(), runs=100)
    before = sim.state
    monkeypatch.setattr(threads, "share", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sim.step(steps=10**6)
    assert (sim.time, same_bits(sim.state, before)) == (0, True)


GUSTY = flight(
    vehicle={"preset": "crazyflie2", "mass": {"min": 0.028, "max": 0.032}},
    control={"type": "pid", "rate": 250},
    mission=[LOOP | {"duration": 9, "amplitude": {"min": [0, 0, 0], "max": 0.3}}],
    wind={"velocity": [1, 0, 0], "gusts": True},
    imu={"gyro_noise": 0.01, "gyro_walk": 0.01},
    ground=True,
    duration=0.2,
)


def test_runs_that_are_reset_fly_as_they_did_and_the_others_go_on():
    sim, truth = ph.Simulation(GUSTY, runs=6), ph.simulate(GUSTY, runs=6)
    sim.step(steps=70)
    sim.reset([1, 4])
    sim.step(steps=130)
    rows = np.array([20, 13, 20, 20, 13, 20])
    assert np.allclose(sim.elapsed, rows / 100)
    assert same_bits(sim.state, states(truth)[range(6), rows])
    assert same_bits(sim.imu[:, :3], truth.imu.gyro[range(6), 10 * rows])
    assert same_bits(sim.wanted[:, :3], wanted(truth)[range(6), rows])
    assert same_bits(sim.extras["rotor_2"], truth.extras["rotor_2"][range(6), rows])


@pytest.mark.parametrize("runs", [1, 700])
def test_a_redrawn_run_is_the_next_of_the_ensemble(runs):
    sim = ph.Simulation(GUSTY, runs=runs)
    for chosen in (np.arange(runs) % 2 == 0, None, [0]):
        sim.reset(chosen, redraw=True)
    sim, numbers = copy.copy(sim), sim.run_numbers
    sim.step(steps=200)
    truth = ph.simulate(GUSTY, runs=numbers.max() + 1)
    assert numbers[0] == numbers.max() == 2 * runs + (runs + 1) // 2
    assert same_bits(sim.state, states(truth)[numbers, -1])
    assert same_bits(sim.parameters["vehicle.mass"], truth.parameters["vehicle.mass"][numbers])


def test_a_crash_holds_a_run_until_it_is_reset():
    sim = ph.Simulation(GUSTY, runs=2)
    sim.step([[0.3, 0, 0, 0], [0, 0, 0, 0]], steps=1000)
    assert (list(sim.crashed), sim.diverged, sim.elapsed[1]) == (
        [1],
        {},
        pytest.approx(sim.crashed[1]),
    )
    sim.reset(list(sim.crashed))
    assert (sim.crashed, sim.position[1].tolist()) == ({}, [0, 0, 2])
    with pytest.raises(ph.InputError, match="indices from 0 to 1"):
        sim.reset([2])
    with pytest.raises(ph.InputError, match="rotor_speeds for run 1"):
        sim.step(rotor_speeds=[[0] * 4, [np.nan] * 4])


@pytest.mark.parametrize("stride", [1, 3, 17])
def test_a_stepped_imu_holds_each_sample_that_simulate_logs(stride):
    imu = {"rate": 100, "gyro_noise": 1e-3, "accel_noise": 1e-2}
    flown = scenario(duration=0.1, imu=imu, control={"type": "pid"})
    log, sim = ph.simulate(flown, 2).imu, ph.Simulation(flown, 2)
    for steps in range(0, 100, stride):
        assert same_bits(sim.imu, np.c_[log.gyro[:, steps // 10], log.accel[:, steps // 10]])
        sim.step(steps=stride)
    sim.reset()
    assert same_bits(sim.imu[:, :3], log.gyro[:, 0])
    sim.state = [0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 7, 8, 9]
    sim.step()
    assert np.allclose(sim.imu[:, :3], [7, 8, 9], atol=0.1)


def test_derivative_says_when_lag_keeps_commands_from_the_rotors():
    sim = ph.Simulation(scenario(vehicle={"preset": "crazyflie2"}, control=None))
    with pytest.warns(ph.InputWarning, match="rotors lag.*time_constant = 0"):
        sim.derivative([0.5, 0, 0, 0])
    sim.derivative()
