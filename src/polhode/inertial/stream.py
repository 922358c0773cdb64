"""The order of a streaming filter's events, which a late reading changes after the fact.

Readings and the half seconds of the grid wait in order of time, as `keyframes` would have them.
One that belongs before others that are done goes back to a checkpoint, and those are done again.
"""

import bisect
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polhode.errors import InputError, warn
from polhode.estimation import aids, inertial_scan
from polhode.estimation.imu_step import IDENTITY
from polhode.inertial import events, guesses, uncertainty
from polhode.inertial.aid import Aid
from polhode.inertial.bridged_log import FILL_STEP, LONG_STEP
from polhode.inertial.events import Layout, Series
from polhode.inertial.filter_bank import Checkpoint, FilterBank
from polhode.inertial.noise import ImuNoise
from polhode.inertial.readings import checked_sample, warn_of_unit
from polhode.inertial.sample_window import SampleWindow
from polhode.jit import rebuild, threads
from polhode.jit.elementwise import Array
from polhode.jit.stepping import Stepper
from polhode.logs.timing import GAP_STEPS, HARMLESS_STEP
from polhode.physics.world import World

LONGEST_STEP = 10.0  # s
_MOST_WAITING = 100_000  # Readings within the time that is remembered.


class Start(NamedTuple):
    rows: Array  # As an `SE23` holds them.
    sigmas: list[float]


@dataclass
class _Entry:
    sample: int
    series: Series | None  # None closes a keyframe of the grid.
    aid: int | None = None  # Its index.
    passed: Any = True

    @property
    def order(self) -> tuple[int, bool]:
        return self.sample, self.series is None


class EventQueue:
    def __init__(
        self, noise: ImuNoise, world: World, declination: float, start: Start | None, memory: float
    ) -> None:
        self._noise, self._world, self._start, self._memory = noise, world, start, memory
        self._layout = Layout(declination)
        self.batch: tuple[int, ...] = start.rows.shape[:-1] if start else ()
        self.window: SampleWindow | Any = None
        self._bank: FilterBank | Any = None
        self.time = self.next_tick = self.longest_usual = self._usual = 0.0
        self._entries, self._done, self._saved = list[_Entry](), 0, list[Checkpoint]()
        # For each vehicle, or for all: its first sample that an aid bounds the velocity at, and
        # whether its level position and its height are known.
        self._first_motion = np.array([-1.0 if start else math.inf])
        self._is_placed = np.full((1, 2), start is not None)
        self._evidence = uncertainty.HeadingEvidence()
        self._strapdown: Any = None
        self._is_fresh = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_strapdown": None}

    @property
    def now(self) -> Array:
        """The time of a reading that has just arrived, for each vehicle."""
        return np.zeros(self.batch or 1)

    def predict(self, dt: Any, gyro: ArrayLike, accel: ArrayLike) -> None:
        is_first = self.window is None
        batch = None if is_first and not self.batch else self.batch
        dt, readings = checked_sample("Navigator.predict", dt, gyro, accel, batch, is_first)
        if dt > LONGEST_STEP:
            raise InputError(
                f"Navigator.predict: dt is {dt:g}, and the limit is {LONGEST_STEP:g} s. Give the "
                "step in seconds. After so long a gap, start a new Navigator."
            )
        if is_first:
            self._begin(readings)
        readings = readings.reshape(-1, 6)
        if self._usual and dt > max(LONG_STEP * self._usual, HARMLESS_STEP):
            self._bridge(dt, readings)
        elif dt:
            self._expect(self._usual or dt)
            self._append(self.time + dt, dt, readings)

    def _expect(self, step: float) -> None:
        self._usual = step
        self.longest_usual = 0.0 if self.batch else max(LONG_STEP * step, HARMLESS_STEP)

    def _begin(self, readings: Array) -> None:
        rows, start = readings.reshape(-1, 6), self._start
        tried = guesses.guesses(self._noise, True, headings=1 if start else guesses.HEADINGS)
        if start:
            each = np.repeat(np.broadcast_to(start.rows, (len(rows), 10)), len(tried), axis=0)
            pose, prior = rebuild(IDENTITY, each.T), guesses.prior(self._noise, *start.sigmas)
        else:
            force, heading = (
                np.repeat(rows[:, 3:], len(tried), axis=0),
                np.tile(tried[:, 0], len(rows)),
            )
            pose, prior = guesses.levelled(force, heading), guesses.prior(self._noise)
        costs = guesses.first_costs(self._noise, tried)
        self._bank = FilterBank(
            self._world, self._layout, prior, pose, tried, costs, len(rows), start is not None
        )
        self.batch, self.window = readings.shape[:-1], SampleWindow(len(rows))
        self._saved = [self._bank.checkpoint()._replace(sample=-1)]
        self._evidence.begin(
            len(rows), is_shown=bool(start) or uncertainty.feels_the_earth(self._world, self._noise)
        )
        self._append(0.0, 0.0, rows)

    def _bridge(self, dt: float, readings: Array) -> None:
        """A straight line through a long step, as for a whole log."""
        window, began = self.window, self.time
        missed, before = window.missed_before(began + dt, readings), window.latest()
        is_gap = dt > GAP_STEPS * self._usual
        if is_gap:
            warn(
                f"Navigator.predict: a gap of {dt:.3g} s after t = {began:.3f} s was bridged, and "
                "the sigmas were widened."
            )
        count = int(dt // FILL_STEP) * is_gap + 1
        for share in np.arange(1, count + 1) / count:
            between = before + (readings - before) * share
            self._append(began + dt * share, dt / count, between, missed / count)

    def _append(self, time: float, dt: float, readings: Array, missed: Any = 0.0) -> None:
        window = self.window
        if len(window.times) == window.room:
            window.make_room(self._saved[0].sample)
            self._strapdown = None
        window.append(time, dt, readings, missed)
        self.time = float(time)
        if self.time >= self.next_tick:
            self.tick()

    def tick(self) -> None:
        """At a keyframe of the grid: catch up, and forget what no late reading can change."""
        tick = events.ticks(self.time)
        self._advance(len(self._entries))
        window, saved = self.window, self._saved
        self._entries.append(_Entry(window.last, None))
        self.next_tick = (tick + 1.0) * events.GRID - events.SAME_TIME
        while len(saved) > 1 and saved[1].time < self.time - self._memory - events.SAME_TIME:
            del saved[0]
        gone = bisect.bisect(self._entries, saved[0].sample, key=lambda entry: entry.sample)
        self._entries, self._done = self._entries[gone:], self._done - gone
        if self._evidence.is_due(self.time):
            self._evidence.forget(self._layout, self._bank.tried[self._bank.leader], self.time)
        if tick:
            self._expect(window.usual_step())
        if tick == 4:
            warn_of_unit("Navigator.predict", window.forces())

    def update(self, aid: Aid) -> Any:
        """Its times count from now."""
        parts, place = aid._parts, f"Navigator: {aid.name}"
        delay = -float(parts[0].time[0])
        if not 0.0 <= delay <= min(self._memory, self.time) + events.SAME_TIME:
            causes = (
                "ahead of the last sample. Predict up to it first",
                (
                    "before the first sample. Leave it out"
                    if delay <= self._memory
                    else f"old, and the filter remembers {self._memory:g} s. Raise max_delay"
                ),
            )
            raise InputError(f"{place}: this reading is {abs(delay):g} s {causes[delay > 0.0]}.")
        if aid._has_nan and not self.batch:
            raise InputError(
                f"{place}: the reading is NaN. Leave it out, or for an axis that is not measured "
                "give a sigma of infinity."
            )
        if not (may := (self._is_placed >= parts[0].aid.needs).all(axis=1)).all():
            if not may.any():
                remedy = "Give the Navigator a start, or first a rough update_position."
                raise InputError(f"{events.unplaced(place)} {remedy}")
            parts = (replace(parts[0], wanted=may),)
        if len(self._entries) >= _MOST_WAITING:
            raise InputError(f"{place}: over {_MOST_WAITING:,} readings are waiting. Call predict.")
        if (layout := self._layout.including(parts[0])) is not self._layout:
            self._grow(layout, place)

        time, window = self.time - delay, self.window
        sample = window.sample_at(time) if window else 0
        entries = [_Entry(sample, x.at(time), layout.index(x.aid, x.name)) for x in parts]
        at = bisect.bisect(self._entries, (sample, False), key=lambda entry: entry.order)
        self._entries[at:at] = entries
        has = parts[0].sigmas > 0.0
        if isinstance(parts[0].aid, aids.Position):
            self._is_placed = self._is_placed | has[:, ::2]
        if parts[0].aid.SHOWS_MOTION:
            since = np.where(has[:, 0] & parts[0].wanted, sample, math.inf)
            self._first_motion = np.minimum(self._first_motion, since)
        if window:
            if at < self._done:
                self._rewind(sample)
            self._advance(at + len(entries))
        passed = np.all([entry.passed for entry in entries], axis=0)
        return passed if self.batch else bool(passed.all())

    def _grow(self, layout: Layout, place: str) -> None:
        if len(layout.more) > events.MOST_AIDS:
            raise InputError(
                f"{place}: there are over {events.MOST_AIDS} kinds of aid, the limit. Keep each "
                "one's settings the same, and give a function what changes as parameters."
            )
        if self._bank:
            self._evidence.forget(self._layout, self._bank.tried[self._bank.leader], math.inf)
            self._saved, self._strapdown = self._bank.grow(layout, self._saved), None
        self._layout = layout

    def _rewind(self, sample: int) -> None:
        while self._saved[-1].sample >= sample:
            self._saved.pop()
        self._bank.restore(saved := self._saved[-1])
        self._bank.sample = max(saved.sample, 0)
        self._done = bisect.bisect(self._entries, saved.sample, key=lambda entry: entry.sample)
        self._evidence.rewind(saved.time if saved.sample >= 0 else -1.0)

    def _advance(self, until: int) -> None:
        while self._done < until:
            entry = self._entries[self._done]
            if entry.series:
                self._read(entry, entry.series)
            else:
                self._close(entry.sample)
            self._done, self._is_fresh = self._done + 1, False

    def _close(self, sample: int) -> None:
        bank, time = self._bank, self.window.time_of(sample)
        if time > events.LEVEL_AFTER and (waits := sample < self._first_motion).any():
            rows = np.repeat(self._layout.level, len(waits), axis=0)
            rows[:, events.WANTED] = waits
            self._step(sample, rows, averaged=True)
        elif sample > bank.sample:
            bank.step(self.window.leg(bank.sample, sample), None, sample, time)
        bank.choose()
        self._saved.append(bank.checkpoint())

    def _step(self, sample: int, rows: Array, averaged: bool) -> Array:
        """It gives the event's row for each vehicle."""
        bank, window = self._bank, self.window
        rows = np.repeat(rows, len(bank.rows) // len(rows), axis=0)
        rows[:, events.IMU] = window.readings(sample, averaged)
        bank.step(window.leg(bank.sample, sample), rows, sample, window.time_of(sample))
        return rows

    def _read(self, entry: _Entry, series: Series) -> None:
        bank, layout, time = self._bank, self._layout, self.window.time_of(entry.sample)
        if series.aid.STEADY_FOR:
            then, before = float(series.time[0]), bank.last_read.get(series.name, -math.inf)
            series, bank.last_read[series.name] = series.spaced(then - before), then
        rows = self._step(entry.sample, layout.rows(series, entry.aid, time), series.aid.AVERAGES)
        leading, shape = bank.leading, bank.passes.shape
        at = shape.at.innovation
        entry.passed = (leading[:, at.refused] == 0.0) & (rows[:, events.WANTED] > 0.0)
        self._evidence.add(layout, shape, rows, leading, entry.passed)

    def current(self) -> FilterBank:
        if self._bank is None:
            raise InputError("Navigator: there is no estimate yet. Call predict first.")
        self._advance(len(self._entries))
        bank: FilterBank = self._bank
        return bank

    def poses(self) -> Array:
        """At the last sample, by strapdown from the last keyframe."""
        bank, window = self.current(), self.window
        if self._strapdown is None:
            shape, count = bank.passes.shape, len(bank.rows)
            keyframe = np.zeros((count, 1, 1 + int(shape.state.stop)))
            given = self._world, window.table, shape.with_rows.moved(keyframe)
            stepper = Stepper(inertial_scan.between, given, (IDENTITY, 0.0), count)
            self._strapdown, self._is_fresh = (stepper, keyframe[:, 0], threads.available()), False
        stepper, keyframe, workers = self._strapdown
        if not self._is_fresh:
            keyframe[:, 0] = stepper.steps_done = bank.sample - window.first
            keyframe[:, 1:] = bank.leading[:, bank.passes.shape.state]
            stepper.states[:, :10], self._is_fresh = keyframe[:, 1:11], True
        if steps := len(window.times) - 1 - stepper.steps_done:
            stepper.advance(steps, workers)
        found: Array = stepper.states[:, :10]
        return found

    def variances(self, heading: bool = False) -> Array:
        """In the world's axes. That of the heading is right only if it is asked for."""
        bank = self.current()
        leading, shape = bank.leading, bank.passes.shape
        found = uncertainty.world_variances(leading, leading[:, shape.covariance], self._noise)
        if heading:
            is_shown = self._evidence.judged(self._layout, bank.tried[bank.leader])
            found[:, 8] = uncertainty.heading_variance(
                found[:, 8] + bank.spread(self._saved[-1]), is_shown
            )
        return found
