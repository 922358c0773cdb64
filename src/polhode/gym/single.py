"""One environment, for libraries that do their own batching."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.groups.arrays import as_floats
from polhode.gym.observations import Observations, one_by_one
from polhode.gym.vector import FlightVectorEnv, Info
from polhode.jit.devices import on_host
from polhode.scenario.overrides import Overrides
from polhode.scenario.source import ScenarioLike
from polhode.simulation.stepwise import Simulation


class FlightEnv(gymnasium.Env[Observations, ArrayLike]):
    """A `FlightVectorEnv` of one vehicle, with its arguments but `num_envs` and `autoreset_mode`.

    A `reward` function and `simulation` still have a leading axis, of length one.

    >>> from polhode.gym import FlightEnv
    >>> env = FlightEnv(scenario="figure-eight")
    >>> observation, info = env.reset(seed=0)
    >>> observation.shape, info
    ((28,), {'run': 0, 'crashed': False, 'diverged': False})
    """

    def __init__(
        self, *, scenario: ScenarioLike, overrides: Overrides | None = None, **settings: Any
    ) -> None:
        self._envs = FlightVectorEnv(
            1,
            scenario=scenario,
            overrides=overrides,
            autoreset_mode=AutoresetMode.DISABLED,
            **settings,
        )
        self.observation_space = self._envs.single_observation_space
        self.action_space = self._envs.single_action_space

    @property
    def simulation(self) -> Simulation:
        """To read the true state, `imu` or `parameters`. A reset with a seed makes a new one."""
        return self._envs.simulation

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Start the first run of this seed's ensemble, or without a seed the next run."""
        super().reset(seed=seed)
        self._envs.np_random = self.np_random
        observations, info = self._envs.reset(seed=seed)
        return _only(observations), _first(info)

    def step(self, action: ArrayLike) -> tuple[Observations, float, bool, bool, Info]:
        """Hold the action, clipped to [−1, 1], for one period."""
        row, shape = as_floats(on_host(action), "action"), self.action_space.shape
        if row.shape != shape:
            raise InputError(f"action has the shape {row.shape}. Give {shape}.")
        observations, rewards, terminated, truncated, info = self._envs.step(row[np.newaxis])
        observation = _only(observations)
        return observation, rewards.item(), terminated.item(), truncated.item(), _first(info)


def _only(observations: Any) -> Any:
    return next(iter(one_by_one(observations, slice(1))))


def _first(info: Info) -> Info:
    return {key: each.item() for key, each in info.items() if not key.startswith("_")}
