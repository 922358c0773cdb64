"""Many environments in one `Simulation`, under Gymnasium's rules for a vector environment."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from polhode.errors import InputError
from polhode.gym.actions import scale_of
from polhode.gym.observations import (
    POSITION_ERROR,
    Observations,
    length,
    limits,
    observe,
    one_by_one,
    usual_reward,
)
from polhode.gym.task import Task, lagging_speeds, positive
from polhode.jit.devices import on_device, on_host, running_on
from polhode.jit.elementwise import Array
from polhode.scenario.overrides import Overrides
from polhode.scenario.schedule import MAX_STEPS
from polhode.scenario.source import ScenarioLike, load
from polhode.simulation.options import MAX_RUNS, Options, whole_number
from polhode.simulation.orders import floats_on
from polhode.simulation.outcome import Flags
from polhode.simulation.stepwise import Simulation

Info = dict[str, Any]


class FlightVectorEnv(VectorEnv[Observations, ArrayLike, Any]):
    """`num_envs` vehicles that are to follow a scenario's mission. docs/learning.md has the tables.

    A policy takes the place of the scenario's `[control]`, and acts at `rate`, in Hz. An episode is
    terminated by a crash, by divergence, or at `max_distance` metres from the mission. It is
    truncated after `duration` seconds, or after `max_episode_steps` if that comes first.
    `reward(observations, actions, terminated)` takes a row for each environment, and gives a
    number for each. `overrides` are as for `ph.simulate`. Episodes take a sweep's values in turn.
    `precision` and `device` are as for `ph.Simulation`. On a GPU, the actions, observations,
    rewards and flags stay there, as CuPy's arrays, and only `info` is on the host. With an
    `[estimator]` the policy observes the estimate, while `reward` is given the true observations.
    With a `[camera]`, an observation is a dict of that "state" and a "depth" image.

    >>> from polhode.gym import FlightVectorEnv
    >>> envs = FlightVectorEnv(3, scenario="figure-eight", rate=100)
    >>> observations, info = envs.reset(seed=0)
    >>> observations, rewards, terminated, truncated, info = envs.step(np.zeros((3, 4)))
    >>> observations.shape, envs.simulation.elapsed
    ((3, 28), array([0.01, 0.01, 0.01]))
    """

    _device = "cpu"  # Which the first release's pickles lack, and so they do the next.
    _estimated: Any = None
    _far: float | None = None  # Of any camera.

    def __init__(
        self,
        num_envs: int = 1,
        *,
        scenario: ScenarioLike,
        overrides: Overrides | None = None,
        action: Literal["commands", "rotor_speeds"] = "commands",
        reward: Callable[[Observations, Array, Flags], ArrayLike] | None = None,
        rate: float | None = None,
        duration: float | None = None,
        max_distance: float = 3.0,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        precision: str | None = None,
        workers: int | None = None,
        device: str = "cpu",
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:  # Libraries that try a mode first go on after a TypeError.
            raise TypeError("render_mode: these environments do not render. Leave it out.")
        if reward is not None and not callable(reward):
            raise InputError("reward must be a function of (observations, actions, terminated).")
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_RUNS)
        self._mode, self._reward = _mode_of(autoreset_mode), reward or usual_reward
        self._max_distance = positive("max_distance", max_distance, "m", finite=False)
        self._task = task = Task(load(scenario, overrides, precision), rate, duration)
        (options := Options.of(num_envs, 0, workers, device)).require_device()
        self._action, self._device = action, options.device
        self._scale = scale_of(action, task.known).on(self._device)
        self._length, self._workers = task.length, workers
        if max_episode_steps is not None:
            most = whole_number("max_episode_steps", max_episode_steps, 1, MAX_STEPS)
            self._length = min(task.length, most)
        self._simulation = task.simulation(options, warn=True)

        self._fastest = task.known.mixer.rotors.fastest if task.known.mixer else 1.0
        most_seen = limits(len(lagging_speeds(self._simulation)))
        self._limits = self._placed(most_seen)
        self.metadata = {"autoreset_mode": self._mode, "render_modes": []}
        self.single_observation_space = Box(-most_seen, most_seen)
        if camera := task.camera:
            self._far, size = camera.far, camera.resolution[::-1]
            state, depth = self.single_observation_space, Box(0.0, camera.far, size)
            self.single_observation_space = Dict(state=state, depth=depth)
        self.single_action_space = Box(-1.0, 1.0, self._scale.hover.shape)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self._begun = False
        self._steps, self._ended = np.zeros(self.num_envs, np.int64), np.zeros(self.num_envs, bool)
        self._seen = self._placed(np.zeros((self.num_envs, len(most_seen)), np.float32))
        self._estimated = self._seen if task.has_estimator else None

    def _placed(self, array: Any) -> Any:
        return on_device(self._device, array, "C")

    @property
    def simulation(self) -> Simulation:
        """To read the true state, `imu` or `parameters`. A reset with a seed makes a new one."""
        return self._simulation

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """Start new episodes: everywhere, or where `options["reset_mask"]` is true.

        With a seed they are the first runs of that seed's ensemble, and without one the next.
        """
        chosen = self._chosen(options or {})
        if seed is None and self._begun:
            self._simulation.reset(chosen, redraw=True)
        elif not chosen.all():
            raise InputError(
                "reset_mask: the first reset, and one with a seed, is of all environments.\n"
                "Leave out the mask there."
            )
        else:
            first = self.np_random.integers(2**63) if seed is None else seed
            ensemble = Options.of(self.num_envs, first, self._workers, self._device)
            self._simulation = self._task.simulation(ensemble)
            super().reset(seed=None if seed is None else ensemble.seed)
        self._begun, self._steps[chosen], self._ended[chosen] = True, 0, False
        self._look()
        return self._observations(), _masked(self._facts(), chosen)

    def step(self, actions: ArrayLike) -> tuple[Observations, Array, Flags, Flags, Info]:
        """Hold the actions, (num_envs, 4) or a column for each rotor, clipped to [−1, 1]."""
        with running_on(self._device):
            return self._step(actions)

    def _step(self, actions: ArrayLike) -> tuple[Observations, Array, Flags, Flags, Info]:
        if not self._begun:
            raise ResetNeeded("Call reset() before the first step().")
        restarting = self._ended
        if self._mode is AutoresetMode.DISABLED and restarting.any():
            raise ResetNeeded(
                f"The episode of environment {restarting.argmax()} has ended. Reset it first."
            )
        held = self._checked(actions, ignored=restarting)
        order: dict[str, Any] = {self._action: self._scale(held)}
        self._simulation.step(steps=self._task.substeps, **order)
        self._steps += 1
        self._restart(restarting)
        too_far = self._look()

        facts, everywhere = self._facts(), np.ones(self.num_envs, bool)
        terminated = (facts["crashed"] | facts["diverged"] | too_far) & ~restarting
        truncated = self._steps >= self._length
        self._ended = ended = terminated | truncated
        rewards = self._rewards(held, terminated, ignored=restarting)
        final: Info = {}
        if self._mode is AutoresetMode.SAME_STEP and ended.any():
            last = np.full(self.num_envs, None, object)
            last[ended] = np.fromiter(one_by_one(self._observations(), ended), object)
            final = {"final_obs": last, "_final_obs": ended.copy()}
            final |= {"final_info": _masked(facts, ended), "_final_info": ended.copy()}
            self._restart(ended)
            self._look()
            facts = self._facts()
        flags = self._placed(terminated), self._placed(truncated)
        return self._observations(), rewards, *flags, final | _masked(facts, everywhere)

    def _restart(self, chosen: Flags) -> None:
        if chosen.any():
            self._simulation.reset(chosen, redraw=True)
            self._steps[chosen], self._ended = 0, self._ended & ~chosen

    def _observations(self) -> Any:
        """The policy's. What a camera does not see is at its greatest depth."""
        state = (self._seen if self._estimated is None else self._estimated).copy()
        if self._far is None:
            return state
        depth = self._simulation.depth
        return {"state": state, "depth": np.fmin(depth, np.float32(self._far), out=depth)}

    def _look(self) -> Flags:
        """Bring the observations up to date, and flag those that are too far from the mission."""
        simulation, wanted = self._simulation, self._simulation.wanted
        rotors = [speed / self._fastest for speed in lagging_speeds(simulation)]
        if self._estimated is not None:
            estimated = _or_else(observe(simulation.estimate, wanted, rotors), self._estimated)
            self._estimated = np.clip(estimated, -self._limits, self._limits)
        seen = _or_else(observe(simulation.state, wanted, rotors), self._seen)
        error = seen[:, POSITION_ERROR].astype(np.float64)
        self._seen = np.clip(seen, -self._limits, self._limits)
        too_far: Flags = on_host(length(error) > self._max_distance)
        return too_far

    def _facts(self) -> Info:
        crashed, diverged = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        crashed[list(self._simulation.crashed)] = diverged[list(self._simulation.diverged)] = True
        return {"run": self._simulation.run_numbers, "crashed": crashed, "diverged": diverged}

    def _checked(self, actions: ArrayLike, ignored: Flags) -> Array:
        rows, shape = floats_on(self._device, actions, "actions"), self.action_space.shape
        if rows.shape != shape:
            raise InputError(
                f"actions has the shape {rows.shape}. Give {shape}, a row for each environment."
            )
        rows = np.where(self._placed(ignored)[:, None], 0.0, rows)
        if not np.isfinite(rows).all():
            index = int(np.isfinite(rows).all(axis=1).argmin())
            raise InputError(
                f"The action for environment {index}, {rows[index].tolist()}, is not finite. "
                "Look for a NaN or an infinity in the policy."
            )
        return np.clip(rows, -1.0, 1.0)

    def _rewards(self, actions: Array, terminated: Flags, ignored: Flags) -> Array:
        returned = self._reward(self._seen.copy(), actions, self._placed(terminated.copy()))
        given = floats_on(self._device, returned, "reward")
        if given.shape != (self.num_envs,):
            raise InputError(
                f"reward gave the shape {given.shape}. Return ({self.num_envs},), a number for "
                "each environment."
            )
        rewards = np.where(self._placed(ignored), 0.0, given)
        if not (finite := np.isfinite(rewards)).all():
            index = int(finite.argmin())
            raise InputError(
                f"reward gave {float(rewards[index])} for environment {index}. "
                "Return finite numbers."
            )
        return rewards

    def _chosen(self, options: Info) -> Flags:
        if "reset_mask" not in options:
            return np.ones(self.num_envs, bool)
        mask = np.asarray(on_host(options["reset_mask"]))
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise InputError(
                f"reset_mask must be {self.num_envs} booleans, one for each environment, of which "
                f"at least one is true, not {np.array2string(mask, threshold=8)}."
            )
        return mask


def _or_else(seen: Observations, before: Observations) -> Observations:
    """A run that has diverged keeps its last observation."""
    if (lost := np.isnan(seen)).any():
        return np.where(lost.any(axis=1, keepdims=True), before, seen)
    return seen


def _mode_of(given: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(given)
    except ValueError:
        names = ", ".join(repr(mode.value) for mode in AutoresetMode)
        raise InputError(
            f"autoreset_mode: {given!r} is not known. Give an AutoresetMode, or one of {names}."
        ) from None


def _masked(facts: Info, mask: Flags) -> Info:
    """Gymnasium's layout: `_key` says which environments have `key`, and the rest hold zero."""
    info = {key: np.where(mask, each, each.dtype.type(0)) for key, each in facts.items()}
    return info | {f"_{key}": mask.copy() for key in facts}
