"""Matches a scenario's numbers to a timeline, by Gauss-Newton steps on the equation error."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polhode import memory
from polhode.analysis.regression import Channels, Linearization, Regression, as_changes, judged
from polhode.analysis.search_space import SearchSpace
from polhode.analysis.timeline import SEGMENTS_A_WINDOW, Timeline
from polhode.analysis.varied_setup import UnflownVariedSetup
from polhode.engine import replay
from polhode.engine.replay import Replay
from polhode.errors import InputError
from polhode.jit import leaves
from polhode.jit.elementwise import Array
from polhode.jit.tangent_scan import Direction, TangentScan
from polhode.jit.threads import Progress
from polhode.simulation.outcome import Flags

_MOST_ITERATIONS, _REWEIGHED = 40, 20
_LOCAL_COLUMNS = (0, 1, 2, 7, 8)  # Of a `Window`: its velocity and its tilt.
# The sigmas of their first guesses, in m/s and radians. Those of level motion are very wide, or the
# fit would prefer a high drag, with which less of that motion explains the same noise.
_SIGMAS = (20.0, 20.0, 3.0, 1.0, 1.0)
_FACTOR = 3.0  # That of a positive number's logarithm, which only keeps a hopeless one in sight.
_RAMP = 0.5  # Both the first guess of `Replay.ramp` and its sigma.
_SLIGHT = 0.1  # A change of the cost, which is in squared sigmas.
_OUTLYING = 6.0  # Times the median segment's residual.


class Unknowns(NamedTuple):
    shared: Array  # The coordinates of the search, and then the ramp.
    local: Array  # A row for each window, in sigmas.


class Matching:
    """`fitted` marks the segments that the shared unknowns are taken from."""

    def __init__(self, space: SearchSpace, timeline: Timeline, fitted: Flags) -> None:
        self.space, self.timeline, self.fitted = space, timeline, fitted
        record, count = timeline.record, len(space.start)
        setup = self._setup(np.zeros(count))
        self._samples, self._ends = timeline.samples(setup.scenario.control.delay)
        self._windows = timeline.windows()
        has = {"gyro": record.has_gyro, "accel": record.force is not None}
        has["shares"] = record.commands.are_shares
        self._has = tuple(name for name, each in has.items() if each)
        self._integrated = slice(3 * has["accel"], None)
        speed = setup.start.motion.state.velocity.norm()
        is_felt = self._windows is not None and any(each.feels_air for each in setup.model.traits)
        self._sigmas = np.add(_SIGMAS, [0.5 * speed] * 3 + [0.0] * 2)[: 5 * is_felt]
        self._precision = np.r_[space.is_logarithmic / _FACTOR, 1.0 / _RAMP]
        self._limits = [
            np.r_[each, end] for each, end in zip(space.limits, (-1.5, 1.5), strict=True)
        ]
        numbers = timeline.measured.size * (count + 7)
        memory.require(8 * 12 * numbers, f"{record.name}: its fit", "Give start and end.")
        self.start = Unknowns(
            np.zeros(count + 1), np.zeros((-(-len(fitted) // SEGMENTS_A_WINDOW), len(self._sigmas)))
        )
        self.measured = self._as_changes(timeline.measured[..., None])[..., 0]

    def _setup(self, x: Array) -> UnflownVariedSetup:
        return UnflownVariedSetup(self.space.varied(x), None, range(1))

    def _as_changes(self, columns: Array) -> Array:
        return as_changes(columns, self.timeline.time, self._integrated, self.fitted)

    @np.errstate(all="ignore")
    def linearized(self, at: Unknowns) -> Linearization:
        setup, windows, count = self._setup(at.shared[:-1]), self._windows, len(at.shared)
        model = replace(setup.model, gusts=None, noise=None, metrics=None)
        model.pilot = replace(model.pilot, mission=None)
        columns, moves = _LOCAL_COLUMNS[: len(self._sigmas)], []
        if windows is not None:
            units = np.eye(windows.rows.shape[-1])[[*columns]] * self._sigmas[:, None]
            moves = [windows.moved(np.zeros_like(windows.rows) + unit) for unit in units]
            windows = windows.moved(windows.rows + at.local @ units)
        given = Replay(model, setup.start, self._samples, windows, _RAMP + at.shared[-1], self._has)
        own = setup.tangents(model=model, start=setup.start)
        # The last numbers of a replay are its samples, any windows, and the ramp.
        tails = [(None, None)] * len(own) + [(None, 1.0)] + [(each, None) for each in moves]
        heads = own + [[None] * len(own[0])] * (1 + len(moves))
        still = [None] * len(leaves(state := replay.blank(given)))
        directions = [
            Direction([*head, None, *tail[windows is None :]], still)
            for head, tail in zip(heads, tails, strict=True)
        ]
        kernels: Any = replay.begin, replay.step, replay.means
        values, slopes = TangentScan(kernels, given, state, directions, 1).rows(self._ends)
        found = np.concatenate([values[0, ..., None], slopes[0]], axis=-1)
        found[..., 1:count] *= self.space.slopes(at.shared[:-1])
        found = self._as_changes(found.reshape(*self.measured.shape, -1))
        errors = self.measured - found[..., 0]
        return Linearization(errors, found[..., 1 : count + 1], found[..., count + 1 :], at.local)

    def _channels(self, at: Linearization) -> tuple[Channels, Array]:
        """With how much each would tell of each shared unknown, if all were trusted."""
        errors = at.errors.copy()
        if at.priors.size:  # A poor guess of a window's motion must not cost a force its weight.
            noise = np.diff(errors[self.fitted], axis=1).std(axis=(0, 1)).clip(1e-6)
            weights = np.where(np.arange(6) < 3, 1.0 / noise, 0.0)
            left = Regression(at, np.multiply.outer(self.fitted[:, None], weights)).residuals
            errors[..., :3] = left[..., :3] * noise[:3]
        channels = judged(errors[self.fitted], self.measured[self.fitted])
        sizes = (at.slopes[self.fitted] ** 2).sum(axis=(0, 1)) * channels.weight[:, None] ** 2
        return channels, sizes + 1e-300

    def _weights(self, at: Linearization, among: Flags) -> tuple[Array, Array]:
        """Of the residuals, and of the priors, which count no more than the channels do."""
        (weight, trust, _), sizes = self._channels(at)
        behind = np.sqrt(trust**2 @ sizes / sizes.sum(axis=0))
        return among[:, None, None] * weight * trust, self._precision * behind

    def misfit(self, at: Linearization) -> Array:
        """For each number, the share that the model misses of the channels that it comes from.

        A controller answers what the model misses. So the commands go with the residuals, and a
        number can be off by about that share of itself however long the log is.
        """
        channels, sizes = self._channels(at)
        sizes *= channels.trust[:, None] ** 2
        found: Array = (channels.misfit @ sizes / sizes.sum(axis=0))[:-1]
        return found

    def _cost(self, at: Unknowns, found: Linearization, weights: tuple[Array, Array]) -> float:
        parts = found.errors * weights[0], at.local, at.shared * weights[1]
        return float(sum((each**2).sum() for each in parts))

    def solved(
        self,
        at: Unknowns,
        among: Flags,
        progress: Progress,
        moves_shared: bool = True,
    ) -> tuple[Unknowns, Linearization, bool]:
        """Over these segments, with whether it has converged."""
        found, (low, high) = self.linearized(at), self._limits
        if not all(np.isfinite(each).all() for each in found):
            raise InputError(
                f"{self.timeline.record.name}: the model is not finite along this log.\nCheck the "
                "units of the commands, and the numbers that the fit starts from."
            )
        for iteration in range(_MOST_ITERATIONS):
            progress(1.0 - 0.8**iteration)
            if iteration < (_REWEIGHED if moves_shared else 1):
                weights = self._weights(found, among)
            regression, free = Regression(found, weights[0]), np.full(len(low), moves_shared)
            shared, local = regression.step(weights[1], at.shared, free)
            if (is_held := np.where(shared < 0.0, at.shared <= low, at.shared >= high)).any():
                shared, local = regression.step(weights[1], at.shared, free & ~is_held)
            longest = np.abs(shared[:-1][self.space.is_logarithmic]).max(initial=1.0)
            before = self._cost(at, found, weights)
            for length in 0.25 ** np.arange(6) / longest:
                trial = Unknowns(
                    (at.shared + length * shared).clip(low, high), at.local + length * local
                )
                try:
                    after = self._cost(trial, new := self.linearized(trial), weights)
                except InputError:  # These numbers make no scenario.
                    continue
                if (
                    abs(before - after) < _SLIGHT * (1.0 + 1e-3 * before)
                    and np.abs(length * shared).max() < 1e-4
                ):
                    return (trial, new, True) if after < before else (at, found, True)
                if after < before and np.isfinite(new.slopes).all():
                    break
            else:
                return at, found, True
            at, found = trial, new
        return at, found, False

    def outlying(self, at: Linearization) -> Flags:
        """Segments in which something that the model knows nothing of has happened, as a knock."""
        sizes = np.sqrt((at.errors**2).mean(axis=1))
        usual = np.median(sizes[self.fitted], axis=0)
        is_unexplained = sizes > 0.5 * self.measured.std(axis=1)
        found: Flags = ((sizes > _OUTLYING * usual) & is_unexplained & (sizes > 1e-6)).any(axis=1)
        return found

    def covariance(self, at: Unknowns, found: Linearization) -> tuple[Array, Array]:
        """Of the numbers themselves, with those of which the log says nothing."""
        weights, priors = self._weights(found, self.fitted)
        priors[:-1] = 0.0  # Only the ramp's is a belief.
        covariance, is_null = Regression(found, weights).covariance(priors, self._precision)
        slopes = self.space.slopes(at.shared[:-1])
        return covariance[:-1, :-1] * np.outer(slopes, slopes), is_null[:-1]
