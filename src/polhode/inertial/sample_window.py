"""The latest samples of some IMUs, from which a streaming filter takes its legs."""

import bisect
import struct
from typing import Any

import numpy as np

from polhode.inertial import events
from polhode.inertial.bridged_log import missed_in
from polhode.inertial.keyframes import LEGS_OF
from polhode.jit import threads
from polhode.jit.elementwise import Array

PACK = struct.Struct("9d").pack_into  # One row, as `inertial_scan.ImuStep`.
ROW_BYTES = 72
_FIRST_ROOM = 1024
_LOOKS_BACK = 1.0  # s before a keyframe.


class SampleWindow:
    """Samples are numbered from the first of all. Those from `first` on are at hand."""

    def __init__(self, vehicles: int) -> None:
        self.steps, self.first = np.zeros((vehicles, _FIRST_ROOM, 9)), 0
        self.times = list[float]()
        self._bind()

    def _bind(self) -> None:
        self.room, self.memory = self.steps.shape[1], self.steps.data.cast("B")
        self.table, self._bounds = events.STEPS.moved(self.steps), np.zeros((1, 2))
        tables = self.table, events.BOUNDS.holding(self._bounds)
        self._legs = LEGS_OF.bound(tables, np.zeros(len(self.steps)))

    def __getstate__(self) -> Any:
        return self.steps, self.first, self.times

    def __setstate__(self, state: Any) -> None:
        self.steps, self.first, self.times = np.array(state[0]), state[1], list(state[2])
        self._bind()

    @property
    def last(self) -> int:
        return self.first + len(self.times) - 1

    def time_of(self, sample: int) -> float:
        return self.times[sample - self.first]

    def sample_at(self, time: float) -> int:
        """The first at or after it."""
        return self.first + bisect.bisect_left(self.times, time - events.SAME_TIME)

    def latest(self) -> Array:
        return self.steps[:, len(self.times) - 1, 1:7].copy()

    def forces(self) -> Array:
        return self.steps[:, : len(self.times), 4:7].reshape(-1, 3)

    def usual_step(self) -> float:
        steps = sorted(self.steps[0, max(len(self.times) - 15, 1) : len(self.times), 0].tolist())
        return float(steps[len(steps) // 2])

    def append(self, time: float, dt: float, readings: Array, missed: Any = 0.0) -> None:
        """There must be room."""
        row = self.steps[:, len(self.times)]
        row[:, 0], row[:, 1:7], row[:, 7:] = dt, readings, missed
        self.times.append(time)

    def make_room(self, needed: int) -> None:
        """By forgetting what comes well before a sample, or else by growing."""
        since = self.time_of(max(needed, self.first)) - _LOOKS_BACK
        gone = max(int(np.searchsorted(self.times, since)) - 2, 0)
        del self.times[:gone]
        self.first, kept = self.first + gone, len(self.times)
        self.steps[:, :kept] = self.steps[:, gone : gone + kept]
        if 2 * kept > self.room:
            self.steps = np.concatenate([self.steps, self.steps], axis=1)
            self._bind()

    def leg(self, start: int, end: int) -> Array:
        self._bounds[0] = start - self.first, end - self.first
        return self._legs(threads.available() if len(self.steps) > 1 else 1)

    def readings(self, sample: int, averaged: bool) -> Array:
        """Of a sample, or the mean of the moments up to it."""
        end = sample - self.first + 1
        if not averaged:
            return self.steps[:, end - 1, 1:7]
        start = bisect.bisect_left(
            self.times, self.times[end - 1] - events.RECENT - events.SAME_TIME
        )
        return np.asarray(self.steps[:, start:end].sum(axis=1)[:, 1:7] / (end - start))

    def missed_before(self, time: float, readings: Array) -> Array:
        """The variances of angle and speed that a long step to these readings leaves."""
        times, count = np.array([*self.times, time]), len(self.times)
        rows = np.concatenate([self.steps[:, :count, 1:7], readings[:, None]], axis=1)
        return np.vstack(
            [missed_in(times, x[:, :3], x[:, 3:], np.array([count - 1])) for x in rows]
        )
