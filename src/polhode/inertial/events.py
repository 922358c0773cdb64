"""Aids' readings as arrays, and as the rows that the navigation filter's scan takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polhode.algebra.vector import ZERO
from polhode.estimation import aids
from polhode.estimation.aids import AidReading, MeasurementModel
from polhode.estimation.inertial_scan import FilterEvent, ImuStep
from polhode.estimation.leg import NO_LEG, NO_SAMPLE
from polhode.jit import Table, leaves, rebuild
from polhode.jit.elementwise import Array

GRID, RECENT = 0.5, 0.2  # s between keyframes at most, and over which an aid may average.
SAME_TIME = 1e-6
LEVEL_AFTER = 2.0 + SAME_TIME  # Seconds without a first fix.
MOST_AIDS = 24
HEADING_SIGMA = 0.06  # Of one reading of a magnetometer, in radians.
STILL_SPEED, STILL_RATE = 0.01, 0.003
_LEVEL_SIGMA = 3.0  # The accelerations that are expected before the first fix, in m/s².

STEPS = Table.empty(ImuStep(0.0, NO_SAMPLE, (0.0, 0.0)))
LEGS, EMPTY_LEG = Table.empty(NO_LEG), np.array(leaves(NO_LEG))
BOUNDS = Table.empty((0.0, 0.0))
# The columns of an event, up to its reading's sigmas.
TIME, AID, WANTED, BELIEVED, FITTED, IMU, SIGMAS = 0, 1, 2, 3, 4, slice(5, 11), 11


@dataclass(frozen=True)
class Series:
    """Readings of one aid: over time, or of several vehicles at one time."""

    aid: MeasurementModel
    time: Array  # (n,), when each was true.
    sigmas: Array  # (n, axes), and zero for what is not measured.
    values: Array
    lever_arm: Any = (0.0, 0.0, 0.0)
    gate: float = aids.GATE
    name: str = ""
    wanted: Any = True  # For each, or for all.
    is_fitted: bool = False

    @staticmethod
    def plain(
        aid: MeasurementModel, time: Array, sigma: Any, values: Any = None, **more: Any
    ) -> "Series":
        (axes, count), rows = aid.widths, len(time)
        values = np.zeros((rows, count)) if values is None else values
        return Series(aid, time, np.broadcast_to(sigma, (rows, axes)), values, **more)

    def picked(self, rows: Any) -> "Series":
        wanted = np.broadcast_to(self.wanted, self.time.shape)[rows]
        parts = {name: getattr(self, name)[rows] for name in ("time", "sigmas", "values")}
        return replace(self, wanted=wanted, **parts)

    def at(self, time: float) -> "Series":
        return replace(self, time=np.full(len(self.time), time))

    def spaced(self, since: Any) -> "Series":
        """So long after the last, a reading that shares its error counts for a part of one."""
        if not self.aid.STEADY_FOR:
            return self
        share = np.clip((np.abs(since) + SAME_TIME) / self.aid.STEADY_FOR, 0.01, 1.0)
        return replace(self, sigmas=self.sigmas / np.sqrt(share).reshape(-1, 1))

    def fitted(self, is_fitted: bool) -> "Series":
        """Whether its sigmas are only in proportion, and their size is to be found."""
        return replace(self, is_fitted=is_fitted)

    @property
    def shows_motion(self) -> bool:
        """Whether it bounds the velocity, and so the tilt."""
        return self.aid.SHOWS_MOTION and bool(self.sigmas[:, 0].any())

    @property
    def is_anchor(self) -> bool:
        """Whether it measures motion against the world's level axes, as fixes do."""
        in_world = isinstance(self.aid, aids.Position | aids.Velocity | aids.Range)
        return in_world and self.shows_motion


def standstill(time: Array) -> list[Series]:
    return [
        Series.plain(aids.Velocity(), time, STILL_SPEED, name="standstill"),
        Series.plain(aids.ZeroRate(), time, STILL_RATE, name="standstill"),
    ]


def levelling(time: Array) -> Series:
    return Series.plain(aids.Gravitation(), time, _LEVEL_SIGMA)


def nothing(time: Array) -> Series:
    """Keyframes with no reading."""
    return Series.plain(aids.Position(), time, 0.0, wanted=False)


@dataclass(frozen=True)
class Layout:
    """The filter's aids. Those with few states are always there, so that logs share their code."""

    declination: float
    more: tuple[tuple[MeasurementModel, str], ...] = ()  # Each with the name of its sensor.

    @cached_property
    def aids(self) -> tuple[MeasurementModel, ...]:
        always = aids.Position(), aids.Velocity(), aids.Orientation(), aids.Range(), aids.ZeroRate()
        return (
            *always,
            aids.Gravitation(),
            aids.MagneticHeading(self.declination),
            *(x for x, _ in self.more),
        )

    def index(self, aid: MeasurementModel, name: str = "") -> int | None:
        """Sensors of other names share an aid unless it has errors of its own."""
        first = len(self.aids) - len(self.more)
        for at, each in enumerate(self.aids):
            if type(each) is type(aid) and (aid.IS_ONE or each == aid):
                is_shared = at < first or not aid.drifts()
                if is_shared or self.more[at - first][1] == name:
                    return at
        return None

    def including(self, series: Series) -> "Layout":
        if self.index(series.aid, series.name) is not None:
            return self
        return replace(self, more=(*self.more, (series.aid, series.name)))

    @cached_property
    def widths(self) -> tuple[int, int]:
        axes, values = zip(*(aid.widths for aid in self.aids), strict=True)
        return max(axes), max(values)

    @cached_property
    def like(self) -> FilterEvent:
        sigmas, values = ((0.0,) * width for width in self.widths)
        return FilterEvent(0.0, 0.0, 0.0, 0.0, 0.0, NO_SAMPLE, AidReading(sigmas, values, ZERO))

    @cached_property
    def table(self) -> Table[FilterEvent]:
        return Table.empty(self.like)

    @cached_property
    def level(self) -> Array:
        return self.rows(levelling(np.zeros(1)), self.index(aids.Gravitation()), 0.0)

    def rows(self, series: Series, index: int | None, time: Any) -> Array:
        """Its events at keyframes of these times, without what the IMU reads."""
        values = SIGMAS + self.widths[0]
        rows = np.zeros((len(series.time), values + self.widths[1] + 5))
        rows[:, TIME], rows[:, AID], rows[:, FITTED] = time, index, series.is_fitted
        rows[:, WANTED] = series.sigmas.any(axis=1) & series.wanted
        rows[:, SIGMAS : SIGMAS + series.sigmas.shape[1]] = series.sigmas
        rows[:, values : values + series.values.shape[1]] = series.values
        late = time - series.time
        rows[:, -5:-2], rows[:, -1] = series.lever_arm, series.gate
        rows[:, -2] = late * (late > SAME_TIME)
        return rows

    def named(self, rows: Array) -> Any:
        """A `FilterEvent` whose numbers are these columns."""
        return rebuild(self.like, rows.T)

    def are(self, rows: Array, fits: Callable[[MeasurementModel], bool]) -> Any:
        """Which events have a reading of an aid that `fits`, on its first axis."""
        return np.array([*map(fits, self.aids)])[rows[:, AID].astype(int)] & (rows[:, SIGMAS] > 0.0)


def unplaced(name: str) -> str:
    return f"{name}: it depends on the position, and cannot place the body by itself."


def ticks(elapsed: Any) -> Any:
    """The first sample of each tick is a keyframe."""
    return (elapsed + SAME_TIME) // GRID


def trailing_mean(time: Array, values: Array, rows: Any, span: float = RECENT) -> Array:
    """At some rows, over the samples of the last `span` seconds."""
    first = time.searchsorted(time[rows] - (span + SAME_TIME))
    counts = rows + 1 - first
    starts = counts.cumsum() - counts
    each = values[np.repeat(first - starts, counts) + np.arange(counts.sum())]
    return np.asarray(np.add.reduceat(each, starts) / counts[:, None])


def first_motion(all_of_them: Sequence[Series]) -> float:
    """The time of the first reading that bounds the velocity."""
    times = (each.picked(np.broadcast_to(each.wanted, each.time.shape)) for each in all_of_them)
    return min((x.time.min() for x in times if len(x.time) and x.shows_motion), default=np.inf)
