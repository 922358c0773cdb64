"""From a log's events to states: alignment, the choice of noise, and the filter or the smoother."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode.estimation import aids
from polhode.estimation.inertial_scan import Setting
from polhode.estimation.inertial_state import GYRO_BIAS
from polhode.inertial import events, first_place, guesses, smoother
from polhode.inertial.keyframes import Keyframes
from polhode.inertial.noise import ImuNoise
from polhode.inertial.passes import Passes
from polhode.jit.elementwise import Array
from polhode.physics.world import World

_NORTHS, _OPEN_NORTH_SIGMA = 4, 0.25
# As the columns of a guess: what is usual, how far that may be out, and the least that is tried.
_USUAL, _SPREAD = np.square([1.0, 2e-4, 1e-2, 2e-5, 3e-3, 1.0, 0.5]), 3.0
_LEAST = np.square([0.0, 1e-4, 1e-3, 1e-5, 2e-4, 0.0, 0.002])
_COLUMNS = {name: at for at, name in enumerate(guesses.LEVELS, guesses.NOISE.start)}
_SLOW = [_COLUMNS[name] for name in ("gyro_noise", "gyro_walk", "accel_walk")]  # Fixes say little.
_FACTORS, _MOST_ROUNDS = (1 / 2.2, 2.2), 10
_FINER = (1 / 1.3, 1.3)  # For the fixes, whose noise shows clearly.
_MOST_PASSES, _CONVERGED, _NEARLY = 15, 6e-3, 0.15  # In radians of change.
_CLEARLY = 10.0  # A drop in cost.
_STRAINED = 4.5  # A mean normalised innovation squared, which should be three.


@dataclass(frozen=True)
class LogEstimate:
    states: Array  # At the keyframes,
    covariances: Array  # and packed.
    forward: Array  # The forward pass's row after each event.
    guess: Array
    heading_spread: Any = 0.0  # The variance among the guesses that are still alive.
    unplaced: Any = False  # For each keyframe and axis, whether the position is a later fix's.


class LogEstimator:
    def __init__(
        self, frames: Keyframes, noise: ImuNoise, world: World, causal: bool = False
    ) -> None:
        self._frames, self._noise, self._causal = frames, noise, causal
        self._free = [at for name, at in _COLUMNS.items() if getattr(noise, name) is None]
        fix_sigmas: Any = (1.0,)
        if frames.events[:, events.FITTED].any():  # The smoother refines it later.
            fix_sigmas = guesses.FIX_LEVELS[:: 1 if causal else 2]
            self._free.append(guesses.FIXES)
        self._guesses = guesses.guesses(noise, causal, fix_sigmas)

        fixes = frames.of(aids.Position)
        fixes = fixes[frames.events[fixes, events.WANTED] > 0.0]
        self._fixes, self._start = len(fixes), first_place.of(frames.series)
        # It starts from zero as a stream must, unless an aid cannot do without the position.
        where = self._start.where * self._start.is_needed
        self._pose = guesses.levelled(
            frames.events[0, events.IMU][3:], self._guesses[:, 0], where.tolist()
        )
        self.passes = Passes(world, frames.layout, guesses.prior(noise), self._pose)
        self._starts = self._rows(self.passes.first, self._guesses, self._start.is_needed)
        if self._start.is_needed:
            self.passes.shape.place(self._starts, self._start.sigmas)

        last = len(frames.events) - 1
        self._judged = frames.ends[frames.on_grid] if causal else np.array([], int)
        self._costs, self._attitudes, misfit, accepted = self.passes.compare(
            self._setting(self._guesses), self._starts, np.r_[self._judged, last]
        )
        self._best = int(self._costs[:, -1].argmin())
        self.readings = len(frames.events)
        self.cost = float(self._costs[self._best, -1])
        self.takes_the_fixes = bool(accepted[self._best, -1] >= 0.9 * len(fixes))
        self.is_strained = bool(misfit[self._best, -1] > _STRAINED * len(fixes))

    def _rows(self, belief: Any, tried: Array, is_placed: bool) -> Array:
        belief = replace(belief, cost=guesses.first_costs(self._noise, tried))
        return self.passes.shape.starts(belief, len(tried), self._frames.events[0, 0], is_placed)

    def _setting(self, tried: Array, about: Array | None = None) -> Setting:
        return self.passes.setting(tried, self._frames.legs, self._frames.events, about)

    def _followed(self, guess: int, count: int | None = None) -> Array:
        setting, count = self._setting(self._guesses[guess]), count or len(self._frames.events)
        rows = self.passes.forward(setting, self._starts[guess], count)
        rows[:, 4:7] += self._start.where * self._unplaced(rows)
        return rows

    def _unplaced(self, rows: Array) -> Any:
        """Which axes of the position still count from the start, and will not later."""
        level, height = self.passes.shape.at.track.placed
        return (rows[:, [level, level, height]] == 0.0) & np.repeat(self._start.is_known, (2, 1))

    def gain_of_other_north(self) -> float:
        """How far the cost falls if the magnetometer's north is not the one that the fixes have."""
        layout, turns = self._frames.layout, np.arange(_NORTHS) * (math.tau / _NORTHS)
        open_north: Any = aids.MagneticHeading(layout.declination + turns, _OPEN_NORTH_SIGMA)  # type: ignore[arg-type]
        turned = tuple(
            open_north if isinstance(x, aids.MagneticHeading) else x for x in layout.aids
        )
        setting = self._setting(self._guesses[[self._best] * _NORTHS])
        setting = replace(setting, filter=replace(setting.filter, aids=turned))
        starts, shape = self._starts[[self._best] * _NORTHS], self.passes.shape
        north = self.passes.first.state.start_of(layout.index(open_north) or 0)
        starts[:, shape.variance_of(north)] = _OPEN_NORTH_SIGMA**2
        costs = self.passes.compare(setting, starts, [len(self._frames.events) - 1])[0]
        return self.cost - float(costs.min())

    def causal(self) -> LogEstimate:
        """From each keyframe of the grid on, the guess that is likeliest so far."""
        costs, frames, shape = self._costs[:, :-1].T, self._frames, self.passes.shape
        chosen = np.array([*itertools.accumulate(costs, guesses.led, initial=0)][1:])
        latest = (self._judged.searchsorted(frames.ends, "right") - 1)[frames.frame]
        forward = self._followed(leader := chosen[-1])
        for guess in np.setdiff1d(chosen, [leader]):
            rows = np.flatnonzero(chosen[latest] == guess)
            forward[rows] = self._followed(guess, rows[-1] + 1)[rows]
        spread = guesses.heading_spread(costs, self._attitudes[:, :-1].swapaxes(0, 1), chosen)
        states, covariances = (forward[frames.ends, at] for at in (shape.state, shape.covariance))
        guess = self._guesses[leader]
        return LogEstimate(
            states,
            covariances,
            forward,
            guess,
            spread[latest[frames.ends]],
            self._unplaced(forward[frames.ends]),
        )

    def smoothed(self) -> LogEstimate:
        """Gauss and Newton's method on the whole log, from the likeliest filter's states."""
        frames, shape, guess = self._frames, self.passes.shape, self._guesses[self._best]
        states, untuned = self._followed(self._best)[frames.ends[frames.frame], shape.state], True
        prior = self.passes.belief(self._pose, guesses.prior(self._noise, attitude=1.0))
        start, moved = self._rows(prior, self._guesses, True)[0], math.inf
        for count in itertools.count(1):
            # All but the pose is expected to be zero, whatever the state has.
            start[shape.state] = states[0]
            shape.place(start[None], self._start.sigmas)
            start[shape.error][GYRO_BIAS:] = -states[0, GYRO_BIAS + 1 :]
            if untuned and (moved < _NEARLY or count > 3):
                guess, untuned, moved = self._tuned(guess, start, states), False, math.inf
            setting = self._setting(guess, states)
            forward = self.passes.forward(setting, start, len(states))
            if not untuned and self._needs_scale(guess, forward):
                guess[guesses.SCALE], moved = guesses.scales(self._noise)[-1] ** 2, math.inf
                setting = self._setting(guess, states)
                forward = self.passes.forward(setting, start, len(states))
            if count > 1 and self._move_jumps(forward):
                forward, moved = self.passes.forward(setting, start, len(states)), math.inf
            states, moved = smoother.states(shape, setting, forward)
            if not (moved > _CONVERGED or untuned) or count == _MOST_PASSES:
                break
        widest, scales = forward, np.square(guesses.scales(self._noise))
        if guess[guesses.SCALE] < scales[-1]:  # It goes into the sigmas, if not into the estimate.
            tried = np.tile(guess, (2, 1))
            tried[1, guesses.SCALE] = scales[-1]
            wider = replace(setting, filter=self._setting(tried[1]).filter)
            other = self.passes.forward(wider, start, len(states))
            costs = [each[-1, shape.at.belief.cost] for each in (forward, other)]
            if scales[0] or (costs + guesses.first_costs(self._noise, tried)).argmin():
                setting, widest, guess = wider, other, tried[1]
        covariances = smoother.covariances(shape, setting, widest, frames)
        return LogEstimate(states[frames.ends], covariances, forward, guess)

    def _needs_scale(self, guess: Array, forward: Array) -> bool:
        """The readings are weighed by the noise as it was given, unless the fixes do not fit it."""
        may = guess[guesses.SCALE] < guesses.scales(self._noise)[-1] ** 2
        return bool(
            may and forward[-1, self.passes.shape.at.track.misfit] > _STRAINED * self._fixes
        )

    def _move_jumps(self, forward: Array) -> bool:
        """Where the filter gave in to the fixes, believe them from the first that it refused."""
        at, believed = self.passes.shape.at, self._frames.events[:, events.BELIEVED]
        if not len(
            gave_in := np.flatnonzero((forward[:, at.jump.velocity] > 0.0) & (believed == 0.0))
        ):
            return False
        firsts = np.flatnonzero(np.diff(forward[:, at.track.refused] > 0.0, prepend=0.0) > 0.0)
        starts = firsts[firsts.searchsorted(gave_in) - 1] if len(firsts) else firsts
        fresh = (believed[starts] == 0.0).any()
        believed[starts] = 1.0
        return bool(fresh)

    def _tuned(self, guess: Array, start: Array, about: Array) -> Array:
        """The noise under which the readings are likeliest, leaning a little towards the usual."""
        guess, free = guess.copy(), np.isin(np.arange(len(guess)), self._free)
        for name, density in guesses.given(self._noise).items():
            guess[_COLUMNS[name]] = density**2
        if not self._free:
            return guess

        def costs(tried: Array) -> Array:
            setting, starts = self._setting(tried, about), np.tile(start, (len(tried), 1))
            unusual = (np.log(tried[:, free] / _USUAL[free]) / np.log(_SPREAD**2)) ** 2
            found = self.passes.compare(setting, starts, [len(about) - 1])[0][:, 0]
            return np.asarray(found + unusual.sum(axis=1))

        is_slow = free & np.isin(np.arange(len(guess)), _SLOW)
        tried = np.array([np.where(is_slow, _USUAL, guess), guess])
        guess = tried[(costs(tried) + np.array([0.0, _CLEARLY])).argmin()]
        changes = [(at, x) for at in self._free for x in _FACTORS + _FINER * (at == guesses.FIXES)]
        for _ in range(_MOST_ROUNDS):
            tried = np.tile(guess, (1 + len(changes), 1))
            for row, (at, factor) in enumerate(changes, 1):
                tried[row, at] = max(guess[at] * factor**2, _LEAST[at])
            if not (found := costs(tried)).min() < found[0] - 0.25 * guesses.WORTH_A_CHANGE:
                break
            guess = tried[found.argmin()]
        return np.asarray(guess)
