"""Truth comes from Gymnasium's own checker, vectoriser and wrappers, SciPy, and closed forms."""

import copy
import importlib
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics
from scipy.spatial.transform import Rotation

import polhode as ph
from polhode.gym import FlightEnv, FlightVectorEnv
from polhode.gym.observations import usual_reward

HOVER, TRACK = "polhode/Hover-v0", "polhode/Track-v0"
G = 9.81
IDEAL = {
    "step": 0.01,
    "vehicle": {"type": "quadrotor", "mass": 1.5, "inertia": [0.02, 0.03, 0.04]},
    "ground": {"crash_speed": 0.1},
    "initial": {"position": [0, 0, 0.05]},
}
DISPERSED = IDEAL | {"initial": {"position": [{"min": -1, "max": 1}, 0, 1]}}


def pd_policy(seen):
    push = 3 * seen[:, 0:3] + 3 * seen[:, 3:6] + seen[:, 21:24] + [0, 0, G]
    push_body = np.einsum("nij,ni->nj", seen[:, 6:15].reshape(-1, 3, 3), push)
    x, y, _ = push_body.T / np.linalg.norm(push, axis=1)
    turn = np.stack([-y, x, 0.3 * (seen[:, 7] - seen[:, 9])], axis=1)
    return np.column_stack([push_body[:, 2] / G - 1, (70 * turn - 16 * seen[:, 15:18]) / 100])


@pytest.mark.parametrize("name", [HOVER, TRACK])
def test_one_environment_passes_gymnasiums_checker(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_autoreset_is_step_for_step_that_of_gymnasiums_own_vectoriser(mode, rng):
    settings = {"scenario": IDEAL, "max_distance": 0.1, "max_episode_steps": 9}
    ours = gymnasium.make_vec(HOVER, 4, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(HOVER, 4, "sync", {"autoreset_mode": mode}, **settings)
    assert isinstance(ours, FlightVectorEnv)
    assert ours.metadata["autoreset_mode"] is mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )

    def both(call):
        results = call(ours), call(theirs)
        for *_, info in results:  # Separate simulations number their runs separately.
            del info["run"]
            info.get("final_info", {}).pop("run", None)
        assert data_equivalence(*results, exact=True)
        return results[0]

    both(lambda envs: envs.reset(seed=1))
    endings = np.zeros((2, 4), int)
    for _ in range(40):
        actions = rng.uniform(-0.05, 0.05, (4, 4))
        actions[:, 0] += [-1, 0, 1, -0.6]  # A crash, a hover, a climb out of bounds and a crash.
        _, _, terminated, truncated, _ = both(lambda envs, held=actions: envs.step(held))
        endings += [terminated, truncated]
        if mode is AutoresetMode.DISABLED and (ended := terminated | truncated).any():
            with pytest.raises(ResetNeeded, match=f"environment {ended.argmax()}"):
                ours.step(actions)
            both(lambda envs, mask=ended: envs.reset(options={"reset_mask": mask}))
    assert (endings[0] > 0).tolist() == [True, False, True, True]
    assert endings[1, 1] >= 4


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_gymnasiums_wrappers_count_whole_episodes(mode):
    envs = FlightVectorEnv(
        3, scenario=DISPERSED, duration=0.1, autoreset_mode=mode, reward=lambda o, a, t: a[:, 0]
    )
    envs = RecordEpisodeStatistics(envs)
    if mode is AutoresetMode.NEXT_STEP:
        envs = NormalizeObservation(envs)
    envs.reset(seed=0)
    for _ in range(20):
        seen, _, _, truncated, _ = envs.step(np.tile([7.0, 0, 0, 0], (3, 1)))  # Clipped to 1.
        assert np.isfinite(seen).all()
        if mode is AutoresetMode.DISABLED and truncated.any():
            envs.reset(options={"reset_mask": truncated})
    stats = envs.env if mode is AutoresetMode.NEXT_STEP else envs
    assert stats.episode_count == (9 if mode is AutoresetMode.NEXT_STEP else 12)
    assert set(stats.length_queue) == set(stats.return_queue) == {5}


def test_a_seed_fixes_all_episodes_and_no_episode_repeats():
    def starts(envs, seed):
        first = [envs.reset(seed=seed)[0], envs.reset()[0]]
        return np.array(first + [envs.step(np.zeros((3, 4)))[0] for _ in range(4)][1::2])[..., 0]

    one, other = (FlightVectorEnv(3, scenario=DISPERSED, max_episode_steps=1) for _ in range(2))
    assert (one.reset()[0] != other.reset()[0]).any()
    seen = starts(one, 5)
    assert len(np.unique([seen, starts(other, 6)])) == 24
    assert (seen == starts(one, 5)).all()
    assert (seen == starts(other, np.int64(5))).all()
    ensemble = ph.Simulation(DISPERSED, runs=12, seed=5)
    assert (seen.ravel() == -ensemble.position[:, 0].astype(np.float32)).all()
    assert (copy.deepcopy(one).reset()[0] == one.reset()[0]).all()


@pytest.mark.parametrize("name", [HOVER, TRACK])
def test_a_pd_policy_is_never_terminated_and_earns_more_than_doing_nothing(name):
    envs = gymnasium.make_vec(name, 64)
    returns = []
    for policy in (lambda seen: np.zeros((64, 4)), pd_policy):
        seen, _ = envs.reset(seed=0)
        flying, earned = np.ones(64, bool), np.zeros(64)
        for _ in range(500):
            seen, rewards, terminated, truncated, _ = envs.step(policy(seen))
            assert seen in envs.observation_space
            earned += rewards * flying
            flying &= ~terminated
        returns.append(earned)
    assert flying.all()
    assert truncated.all()
    assert returns[1].min() > 2 * returns[0].max()


def test_observations_are_the_state_in_the_heading_frame(rng):
    scenario = copy.deepcopy(gymnasium.spec(TRACK).kwargs["scenario"])
    scenario["mission"][0] |= {"yaw": 20.0, "duration": 5.0}
    envs = FlightVectorEnv(5, scenario=scenario, rate=2)
    envs.reset(seed=0)
    seen = envs.step(rng.uniform(-0.01, 0.01, (5, 4)))[0]
    sim, wanted = envs.simulation, envs.simulation.wanted
    assert (wanted[:, 9] > 0.1).all()
    back = Rotation.from_euler("z", -wanted[:, 9:])
    truth = np.column_stack(
        [
            back.apply(wanted[:, 0:3] - sim.position),
            back.apply(wanted[:, 3:6] - sim.velocity),
            (back * sim.attitude.as_scipy()).as_matrix().reshape(5, 9),
            sim.angular_velocity,
            back.apply(wanted[:, 3:6]),
            back.apply(wanted[:, 6:9]),
            *(sim.extras[f"rotor_{number}"] / 2500 for number in range(1, 5)),
        ]
    )
    np.testing.assert_allclose(seen, truth, rtol=2**-23, atol=1e-14)  # Rounding to float32.


def test_the_default_reward_has_the_terms_and_the_weights_of_the_manual():
    seen, attitude = np.zeros((2, 24), np.float32), Rotation.from_euler("ZYX", [0.7, 0, 0.2])
    seen[:, :18] = [0.3, 0, 0.4, 0, 2, 0, *attitude.as_matrix().ravel(), 1, 2, 2]
    cost = 2 * 0.5 + 0.2 * 2 + 0.05 * 3 + 0.5 * (1 - np.cos(0.7)) + 0.1 * 0.25
    rewards = usual_reward(seen, np.full((2, 4), -0.5), np.array([False, True]))
    assert rewards == pytest.approx([np.exp(-cost), 0], rel=1e-6)


def test_a_full_action_is_one_g_or_a_hundred_radians_a_second_squared():
    envs = FlightVectorEnv(4, scenario=IDEAL)
    envs.reset(seed=0)
    envs.step(np.eye(4))
    np.testing.assert_allclose(envs.simulation.velocity[0], [0, 0, G * 0.02], rtol=1e-14)
    np.testing.assert_allclose(envs.simulation.angular_velocity[1:], 2 * np.eye(3), rtol=1e-14)


def test_a_full_torque_is_no_more_than_the_rotors_give():
    rotors = {"layout": "plus", "time_constant": 0}
    vehicle = {"preset": "crazyflie2", "inertia": [1e-3, 1e-3, 2e-3], "rotors": rotors}
    envs = FlightVectorEnv(3, scenario={"step": 0.01, "vehicle": vehicle})
    assert envs.reset(seed=0)[0].shape == (3, 24)
    envs.step(np.eye(4)[1:])
    room = 2500**2 - 0.03 * G / 4 / 2.3e-8
    torques = np.diag([envs.simulation.extras[f"torque_{axis}"] for axis in "xyz"])
    np.testing.assert_allclose(torques / room, [2 * 0.043 * 2.3e-8] * 2 + [4 * 7.8e-10])


def test_rotor_speeds_run_from_the_least_through_a_hover_to_the_greatest():
    rotors = {"count": 6, "min_speed": 100, "time_constant": 0}
    scenario = {"step": 0.01, "vehicle": {"preset": "crazyflie2", "rotors": rotors}}
    envs = FlightVectorEnv(3, scenario=scenario, action="rotor_speeds")
    envs.reset(seed=0)
    _, rewards, *_ = envs.step(np.repeat([[-1], [0], [1]], 6, axis=1))
    hover = np.sqrt(0.03 * G / 6 / 2.3e-8)
    np.testing.assert_allclose(envs.simulation.extras["rotor_6"], [100, hover, 2500])
    assert rewards[1] == pytest.approx(1)


def test_a_diverged_run_is_terminated_with_a_finite_observation():
    vehicle = IDEAL["vehicle"] | {"drag": 1e9}
    envs = FlightVectorEnv(2, scenario={"step": 0.01, "vehicle": vehicle}, rate=10)
    before, _ = envs.reset(seed=0)
    with pytest.warns(ph.DivergenceWarning):
        seen, rewards, terminated, _, info = envs.step([[0, 0, 0, 0], [1, 0, 0, 0]])
    assert terminated.tolist() == info["diverged"].tolist() == [False, True]
    assert (seen[1] == before[1]).all()
    assert rewards[1] == 0
    _, _, terminated, _, info = envs.step([[0, 0, 0, 0], [np.nan] * 4])  # It is being reset.
    assert not (terminated | info["diverged"]).any()


def test_a_scenario_file_finds_the_code_beside_it(tmp_path):
    (tmp_path / "lift.py").write_text("def lift():\n    return {'force_world': (0.0, 0.0, 2.0)}\n")
    (tmp_path / "own.toml").write_text(
        'step = 0.01\nmodel.function = "lift.py:lift"\ncontrol.rate = 10\n'
        'vehicle = { type = "quadrotor", mass = 1, inertia = [1, 1, 1] }\n'
    )
    env = FlightEnv(scenario=tmp_path / "own.toml")
    env.reset()
    assert env.step([0, 0, 0, 0])[0][5] == pytest.approx(-0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate": 30}, "rate: 30 Hz does not divide the physics rate, 100 Hz"),
        ({"rate": 0}, "rate must be a positive number"),
        ({"duration": np.inf}, "duration must be a positive number"),
        ({"max_distance": np.nan}, "max_distance must be a positive number"),
        ({"num_envs": 0}, "num_envs must be a whole number"),
        ({"action": "rotor_speed"}, "Did you mean 'rotor_speeds'"),
        ({"action": "rotor_speeds"}, "the vehicle has no rotors"),
        ({"autoreset_mode": "next"}, "one of 'NextStep'"),
        ({"reward": 1}, "reward must be a function"),
        ({"scenario": "tumbling-brick"}, "tumbling-brick, vehicle.type: a rigid_body"),
        ({"scenario": IDEAL | {"world": {"gravity": 0}}}, "there is no gravity"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ph.InputError, match=message):
        FlightVectorEnv(**{"scenario": IDEAL} | settings)


def test_bad_calls_are_named_and_step_nothing():
    envs = FlightVectorEnv(3, scenario=IDEAL)
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((3, 4)))
    envs.reset(seed=0)
    with pytest.raises(ph.InputError, match="environment 2"):
        envs.step([[0] * 4, [0] * 4, [0, np.nan, 0, 0]])
    with pytest.raises(ph.InputError, match=r"Give \(3, 4\)"):
        envs.step(np.zeros(4))
    for mask in ([0, 1, 2], [True], [False] * 3):
        with pytest.raises(ph.InputError, match="3 booleans"):
            envs.reset(options={"reset_mask": mask})
    with pytest.raises(ph.InputError, match="one with a seed"):
        envs.reset(seed=1, options={"reset_mask": [True, False, False]})
    assert envs.simulation.time == 0


@pytest.mark.parametrize(("given", "message"), [(1.0, "shape"), ([0, np.nan], "environment 1")])
def test_a_bad_reward_is_named(given, message):
    envs = FlightVectorEnv(2, scenario=IDEAL, reward=lambda *_: given)
    envs.reset(seed=0)
    with pytest.raises(ph.InputError, match=message):
        envs.step(np.zeros((2, 4)))


def test_without_gymnasium_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "polhode.gym")
    with pytest.raises(ImportError, match=r'pip install "\.\[gym\]"'):
        importlib.import_module("polhode.gym")
