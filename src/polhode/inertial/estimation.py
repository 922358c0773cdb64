"""From keyframes to states: alignment, the choice of noise, and the filter or the smoother.

Nothing is known of the heading, so eight filters start around the compass, each with several
levels of whichever noise was not given. The likelihood of the fixes chooses among them.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode.algebra.blocks import diagonal
from polhode.algebra.covariance import Symmetric
from polhode.algebra.quaternion import Quat
from polhode.algebra.se3 import Pose
from polhode.algebra.vector import ZERO, Vec3
from polhode.groups.so3 import SO3
from polhode.inertial import passes, smoother
from polhode.inertial.filter import Belief, FilterState, Variances
from polhode.inertial.fixes import Fixes
from polhode.inertial.keyframes import Keyframes
from polhode.inertial.noise import ImuNoise
from polhode.inertial.scan import Setting
from polhode.jit import Table, leaves, rebuild
from polhode.jit.elementwise import Array

_HEADINGS = 8
_TILT_SIGMA, _SPEED_SIGMA, _NORTH_SIGMA = 0.3, 100.0, 0.05
_NORTHS, _OPEN_NORTH_SIGMA = 4, 0.25
_FLOOR = 1e-7  # Of any density, so that no covariance is singular.

# What is tried for a noise that was not given: from a good MEMS part at rest to a cheap one that
# shakes. The filter tries three levels of them together, and the smoother then tries each alone.
_LEVELS = {
    "gyro_noise": (2e-4, 6e-4, 3e-3),
    "accel_noise": (3e-3, 1e-2, 6e-2),
    "gyro_walk": (2e-5, 5e-5, 2e-4),
    "accel_walk": (1e-3, 3e-3, 6e-3),
}
_FIX_LEVELS = (0.03, 0.1, 0.3, 1.0, 3.0)
_NAMES = [*_LEVELS, "fixes"]
_SLOW = ("gyro_noise", "gyro_walk", "accel_walk")  # The fixes say least about these.
_USUAL, _SPREAD = Variances(2e-4**2, 1e-2**2, 2e-5**2, 3e-3**2, 0.5**2), 3.0
_FACTORS, _MOST_ROUNDS = (1 / 2.2, 2.2), 10
_FINER = (1 / 1.3, 1.3)  # For the fixes, whose noise shows clearly.
_LEAST = Variances(1e-4**2, 1e-3**2, 1e-5**2, 2e-4**2, 0.002**2)
_WORTH_A_CHANGE = 2.0  # In cost. The same keeps the causal filter from flitting between guesses.
_MOST_PASSES, _CONVERGED, _NEARLY = 15, 6e-3, 0.15  # In radians of change.
_STRAINED = 4.5  # A mean normalised innovation squared, which should be three.


@dataclass(frozen=True)
class Estimate:
    """At the keyframes."""

    states: Array
    covariances: Array  # Packed.
    running: Any  # Of the forward run.
    tuning: Variances
    heading_spread: Any = 0.0  # The variance among the guesses that are still alive.


class Estimator:
    def __init__(
        self,
        frames: Keyframes,
        fixes: Fixes,
        noise: ImuNoise,
        setting: dict[str, Any],
        causal: bool = False,
    ) -> None:
        """`setting` has the gravity, the lever arm and the declination."""
        self._frames, self._noise = frames, noise
        self._free = [name for name in _LEVELS if getattr(noise, name) is None]
        self._given = {
            n: max(getattr(noise, n), _FLOOR) ** 2 for n in _LEVELS if n not in self._free
        }
        self._causal, levels = causal, range(3) if self._free or not causal else [0]
        self._free += ["fixes"] * bool(not fixes.sigma_is_known and fixes.has_position.any())
        fix_levels: Any = _FIX_LEVELS if "fixes" in self._free else (1.0,)
        fix_levels = fix_levels if causal else fix_levels[::2]  # The smoother refines it later.
        guesses = [
            (heading, *(self._density(name, level) ** 2 for name in _LEVELS), sigma**2)
            for level, sigma, heading in itertools.product(levels, fix_levels, range(_HEADINGS))
        ]
        self._guesses = np.array(guesses)
        self._setting = Setting(
            frames.legs, Table.of(frames.aids), None, _LEAST, present=frames.present, **setting
        )
        used = np.flatnonzero(fixes.has_position & ~fixes.withheld)
        self._where = Vec3(*fixes.position[used[0]].tolist()) if len(used) else ZERO
        self._where_sigma = (
            100.0 * max(1.0, fixes.position_sigma[used[0]].max()) if len(used) else 1e-3
        )
        self._costs, self._attitudes, track = self._try(
            np.flatnonzero(frames.on_grid), len(frames.rows) - 1
        )
        self._best = int(self._costs[:, -1].argmin())
        self.cost = float(self._costs[self._best, -1])
        self.takes_the_fixes = bool(track.accepted[self._best, -1] >= 0.9 * len(used))
        self.is_strained = bool(track.misfit[self._best, -1] > _STRAINED * len(used))

    def _density(self, name: str, level: int) -> float:
        """The smoother aligns with looser noise than was given too, as datasheets are hopeful."""
        if name not in self._given:
            return _LEVELS[name][level]
        given = math.sqrt(self._given[name])
        return given if self._causal or not level else max(given, _LEVELS[name][level])

    def _try(self, rows: Any, last: int) -> Any:
        self._judged = np.union1d(rows, [last])
        setting, belief = self._guess(self._guesses)
        costs, attitudes, track = passes.compare(setting, belief, len(self._guesses), self._judged)
        return np.nan_to_num(costs, nan=np.inf), np.stack(leaves(attitudes), axis=-1), track

    def _guess(self, guesses: Array, north_sigma: float = _NORTH_SIGMA) -> tuple[Setting, Belief]:
        """Level by the first reading, and facing one of the headings."""
        heading, *variances = guesses.T
        x, y, z = self._setting.aids[0].accel
        angles = heading * math.tau / _HEADINGS, math.atan2(-x, math.hypot(y, z)), math.atan2(y, z)
        attitude = SO3.from_euler("ZYX", np.stack(np.broadcast_arrays(*angles), axis=-1))
        state = FilterState(Pose(Quat(*attitude.as_wxyz().T), (self._where, ZERO)), ZERO, ZERO, 0.0)
        return replace(self._setting, tuning=Variances(*variances)), self._prior(
            state, _TILT_SIGMA * 1.3, north_sigma
        )

    def _prior(
        self, state: FilterState, angle_sigma: float, north_sigma: float = _NORTH_SIGMA
    ) -> Belief:
        """The biases are expected to be zero, whatever the state has."""
        sigmas = (
            self._where_sigma,
            _SPEED_SIGMA,
            angle_sigma,
            self._noise.gyro_bias_sigma,
            self._noise.accel_bias_sigma,
        )
        variances = [max(sigma, _FLOOR) ** 2 for sigma in sigmas for _ in range(3)] + [
            north_sigma**2
        ]
        error = (*[0.0] * 9, *-state.gyro_bias, *-state.accel_bias, -state.heading_error)
        return Belief(state, error, Symmetric.of(diagonal(variances)), 0.0)

    def doubt_of_north(self) -> float:
        """How far the cost falls if the magnetometer's north is not the one that the fixes have."""
        turns = np.arange(_NORTHS) * (math.tau / _NORTHS)
        guesses = np.tile(self._guesses[self._best], (_NORTHS, 1))
        setting, belief = self._guess(guesses, _OPEN_NORTH_SIGMA)
        setting = replace(setting, declination=setting.declination + turns)  # type: ignore[arg-type]
        costs = passes.compare(setting, belief, len(turns), self._judged[-1:])[0]
        return self.cost - float(np.nan_to_num(costs, nan=np.inf).min())

    def causal(self) -> Estimate:
        """At each keyframe, the guess that is likeliest so far."""
        chosen, leader = np.empty(len(self._judged), int), 0
        for row, costs in enumerate(self._costs.T):
            leader = chosen[row] = (
                costs.argmin() if costs.min() < costs[leader] - _WORTH_A_CHANGE else leader
            )
        latest = self._judged.searchsorted(np.arange(len(self._frames.rows)), "right") - 1
        whole = passes.Forward(*self._guess(self._guesses[leader]))
        for guess in np.setdiff1d(chosen, [leader]):
            rows = np.flatnonzero(chosen[latest] == guess)
            part = passes.Forward(*self._guess(self._guesses[guess]), count=rows[-1] + 1)
            whole.rows[rows] = part.rows[rows]
        # Half the usual weight, since fixes and readings are never quite independent.
        weights = np.exp(-0.25 * (self._costs - self._costs.min(axis=0)))
        leading = self._attitudes[chosen, np.arange(len(chosen))]
        cos = np.abs(np.nan_to_num(self._attitudes * leading).sum(axis=-1)).clip(0.0, 1.0)
        spread = np.average((2.0 * np.arccos(cos)) ** 2, axis=0, weights=weights)
        tuning = Variances(*self._guesses[leader, 1:].tolist())
        return Estimate(whole.states, whole.covariances, whole.running, tuning, spread[latest])

    def smoothed(self) -> Estimate:
        """Gauss and Newton's method on the whole log, from the likeliest filter's states."""
        setting, belief = self._guess(self._guesses[self._best])
        states, untuned = passes.Forward(setting, belief).states, True
        moved = math.inf
        for count in itertools.count(1):
            setting = passes.about(setting, states)
            prior = self._prior(rebuild(passes.ANY_STATE, states[0].tolist()), 1.0)
            if untuned and (moved < _NEARLY or count > 3):
                setting, untuned, moved = self._tuned(setting, prior), False, math.inf
            forward = passes.Forward(setting, prior)
            if count > 1 and self._move_jumps(setting, forward.running):
                forward, moved = passes.Forward(setting, prior), math.inf
            states, moved = smoother.states(setting, forward)
            if not (moved > _CONVERGED or untuned) or count == _MOST_PASSES:
                break
        return Estimate(
            states, smoother.covariances(setting, forward), forward.running, setting.tuning
        )

    def _move_jumps(self, setting: Setting, running: Any) -> bool:
        """Where the filter gave in to the fixes, believe them from the first that it refused."""
        aids: Any = rebuild(self._frames.aids, setting.aids.rows[0].T)
        gave_in = np.flatnonzero((running.widened[0] > 0.0) & (aids.jump == 0.0))
        firsts = np.flatnonzero((running.innovation.refused > 0.0) & (running.track.refused == 1.0))
        starts = firsts[firsts.searchsorted(gave_in) - 1] if len(firsts) else firsts
        fresh = (aids.jump[starts] == 0.0).any()
        aids.jump[starts] = 1.0
        return bool(fresh)

    def _tuned(self, setting: Setting, prior: Belief) -> Setting:
        """The noise under which the fixes are likeliest, leaning a little towards the usual."""
        tuning = replace(setting.tuning, **self._given)
        for _ in range(_MOST_ROUNDS if self._free else 0):
            usual = replace(tuning, **{n: getattr(_USUAL, n) for n in self._free if n in _SLOW})
            trials = [tuning, usual] + [
                replace(tuning, **{name: getattr(tuning, name) * factor**2})
                for name in self._free
                for factor in _FACTORS + _FINER * (name == "fixes")
            ]
            numbers = np.maximum(
                [leaves(each) for each in trials], leaves(_LEAST) * np.isin(_NAMES, self._free)
            )
            tried, last = (
                replace(setting, tuning=Variances(*numbers.T)),
                [len(self._frames.rows) - 1],
            )
            costs = np.nan_to_num(
                passes.compare(tried, prior, len(numbers), last)[0][:, 0], nan=np.inf
            )
            costs += (np.log(numbers / leaves(_USUAL)) / np.log(_SPREAD**2)) ** 2 @ np.isin(
                _NAMES, self._free
            )
            if costs.min() > costs[0] - 0.25 * _WORTH_A_CHANGE:
                break
            tuning = Variances(*numbers[costs.argmin()].tolist())
        return replace(setting, tuning=tuning)
