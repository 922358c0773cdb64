"""Finds when, within a step, a run meets an event."""

import functools
import math
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from polhode.algebra.elementary import clip, greatest, least, tiny
from polhode.algebra.quaternion import Quat
from polhode.algebra.state import State
from polhode.algebra.vector import ZERO, Vec3, dot
from polhode.engine.motion import Motion
from polhode.jit import Exact, branches, exact, repeat, select, suited, value
from polhode.jit.tangents import at_root
from polhode.physics.effector import Instant

_TOLERANCE = 1e-11, 1e-9  # In seconds, in each precision.
_MOST_ITERATIONS = 100
# Timers often fall on a step's end, where no time is left in which a derivative could see them.
_INTO_A_STEP = 3.0 * _TOLERANCE[0]


@value
class Event:
    """The first time that a measure of the state passes through zero."""

    name: str
    direction: float  # 1 upwards, −1 downwards, and 0 either way.
    stops: float  # 1 if it ends the run, or else 0.

    # Whether the measure may depend on anything, so that it may jump, or pass zero at rest.
    IS_GENERAL = False
    IS_A_CRASH = False  # If it ends the run.

    @property
    def reads(self) -> Collection[str]:
        """As in an effector's `Traits`."""
        return ()

    def measure(self, now: Instant) -> float:
        raise NotImplementedError


class Apogee(Event):
    def measure(self, now: Instant) -> float:
        climb = now.world.climb(now.state)
        return climb - tiny(climb)  # A body that is let go at rest has none.


@value
class Crossing(Event):
    altitude: float

    def measure(self, now: Instant) -> float:
        return now.world.altitude(exact(now.state.position)) - self.altitude


@value
class Travel(Event):
    """Of so far along a line."""

    start: Vec3
    along: Vec3
    distance: float

    def measure(self, now: Instant) -> float:
        return self.distance - dot(exact(now.state.position) - self.start, self.along)


@value
class Timer(Event):
    """It runs from another event, or else from the start. Its measure falls."""

    after: str
    delay: float

    IS_GENERAL = True

    @property
    def reads(self) -> Collection[str]:
        return (self.after,)

    @staticmethod
    def of(name: str, after: str, delay: float) -> "Timer":
        return Timer(name, -1.0, 0.0, after, delay + _INTO_A_STEP)

    def measure(self, now: Instant) -> float:
        if not self.after:
            return self.delay - now.t
        left = now.event_times[self.after] + self.delay - now.t
        return select(now.has_passed(self.after), left, 1.0)


@value
class Armed(Event):
    """A measure that falls, which is ignored until another event. It may then be due at once."""

    by: str
    event: Event

    IS_GENERAL = True

    @property
    def reads(self) -> Collection[str]:
        return (self.by,)

    @staticmethod
    def of(by: str, event: Event) -> Event:
        return Armed(event.name, -1.0, event.stops, by, event) if by else event

    def measure(self, now: Instant) -> float:
        return select(now.has_passed(self.by), self.event.measure(now), 1.0)


@value
class Occurrence:
    time: Exact  # NaN until it occurs.
    state: State

    @staticmethod
    def never() -> "Occurrence":
        return Occurrence(math.nan, State(ZERO, ZERO, Quat.of(0.0, ZERO), ZERO) * math.nan)


@value
class RootBracket:
    """Times into the step on both sides of a root, and the motion at the later."""

    early: float
    above: float
    late: float
    below: float
    motion: Motion
    moved_last: float  # 1 for the early end, −1 for the late one, and 0 at first.
    iterations: float


def _root(
    at: Callable[[float], Motion], margin: Callable[[float, Motion], float], first: RootBracket
) -> RootBracket:
    """By the Illinois method (Dowell and Jarratt, BIT 11, 1971)."""
    tolerance = suited(first.motion.state.position.z, *_TOLERANCE)

    def is_wide(b: RootBracket) -> bool:
        return (b.late - b.early > tolerance) & (b.below < 0.0) & (b.iterations < _MOST_ITERATIONS)

    def narrowed(b: RootBracket) -> RootBracket:
        secant = b.early + (b.late - b.early) * (b.above / (b.above - b.below))
        time = clip(exact(secant), b.early + 0.5 * tolerance, b.late - 0.5 * tolerance)
        found, count = margin(time, motion := at(time)), b.iterations + 1.0
        below, above = (
            b.below * select(b.moved_last > 0.0, 0.5, 1.0),
            b.above * select(b.moved_last < 0.0, 0.5, 1.0),
        )
        return select(
            found > 0.0,
            RootBracket(time, found, b.late, below, b.motion, 1.0, count),
            RootBracket(b.early, above, time, found, motion, -1.0, count),
        )

    def near(time: float) -> tuple[float, Motion]:
        return margin(time, motion := at(time)), motion

    found = repeat(is_wide, narrowed, first)
    late, motion = at_root((found.late, found.motion), near, first.late)
    return replace(found, late=late, motion=motion)


class Watch(NamedTuple):
    """Within one step. The times that its functions take are from the step's start."""

    events: Sequence[Event]
    flags: Sequence[str]  # The events that the search ends at, since they change the motion.
    motion_at: Callable[[float], Motion]
    instant: Callable[[float, Motion], Instant]
    airborne: bool
    floor: float | None  # Below it only a general event occurs, and only if the run goes on.
    crashes: bool

    def measures(self, time: float, motion: Motion) -> list[float]:
        now = self.instant(time, motion)
        return [event.measure(now) for event in self.events]

    def kept(self, measures: Sequence[float]) -> tuple[Any, ...]:
        return tuple(
            x if e.IS_GENERAL else None for e, x in zip(self.events, measures, strict=True)
        )


@branches
def _unless_past(event: Event, past: Occurrence, now: Instant) -> float:
    return math.nan if past.time == past.time else event.measure(now)


def quiet(
    events: Sequence[Event], occurred: Sequence[Occurrence], earlier: Sequence[Any], now: Instant
) -> tuple[bool, tuple[Any, ...]]:
    """Whether it is plain that none has occurred since the `earlier` measures, and the new ones."""
    is_quiet, kept = True, []
    for event, past, old in zip(events, occurred, earlier, strict=True):
        new = _unless_past(event, past, now)
        is_short = new * event.direction < 0.0 if old is None else new * old > 0.0
        is_quiet &= is_short | (past.time == past.time)
        kept.append(None if old is None else new)
    return is_quiet, tuple(kept)


@value
class Search:
    signs: tuple[float, ...]  # ±1 makes an event's measure fall. 0 is for one not to be looked for.
    occurred: tuple[Occurrence, ...]
    motion: Motion  # At the end of the step, or where the search ends.
    measures: tuple[Any, ...]  # There, of the events that are general.
    stopped: float
    flagged: float | Any  # The time into the step at which a flag was set, or else infinity.


def _any_left(search: Search) -> bool:
    left = functools.reduce(operator.or_, [sign != 0.0 for sign in search.signs])
    left &= search.stopped == 0.0
    return left if search.flagged is None else left & (search.flagged == math.inf)


@branches
def search(
    watch: Watch,
    occurred: Sequence[Occurrence],
    earlier: Sequence[float | None],
    span: tuple[float, float],
    ends: tuple[Motion, Motion],
) -> Search:
    """Record, earliest first, the events between the `ends` of a step.

    `span` is its start and its length. `earlier` has the measures from before the inputs changed.
    """
    (t, dt), (before, after), signs = span, ends, []
    firsts, lasts = watch.measures(0.0, before), watch.measures(dt, after)
    for event, past, old, first, last in zip(
        watch.events, occurred, earlier, firsts, lasts, strict=True
    ):
        first = first if old is None else select(old == old, old, first)
        either = event.direction == 0.0
        rises = first < 0.0
        if event.IS_GENERAL:  # To leave zero either way is to cross it, so a delay may be zero.
            rises |= (first == 0.0) & (last > 0.0)
        sign = select(either, select(rises, -1.0, 1.0), -event.direction)
        crosses = (sign * first >= 0.0) & (sign * last < 0.0)
        crosses |= either & (first < 0.0) & (last == 0.0)  # The next step would look downwards.
        crosses &= (past.time != past.time) & (event.IS_GENERAL or watch.airborne)
        signs.append(select(crosses, sign, 0.0))

    def record_next(search: Search) -> Search:
        def margins(measures: Sequence[float]) -> list[float]:
            pairs = zip(search.signs, measures, strict=True)
            return [select(sign == 0.0, math.inf, sign * each) for sign, each in pairs]

        def margin(time: float, motion: Motion) -> float:
            return functools.reduce(least, margins(watch.measures(time, motion)))

        above, below = (functools.reduce(least, margins(each)) for each in (firsts, lasts))
        found = _root(
            watch.motion_at,
            margin,
            RootBracket(0.0, greatest(above, 0.0), dt, below, after, 0.0, 0.0),
        )
        now, signs, records = Occurrence(t + found.late, found.motion.state), [], []
        stopped, flagged, measures = 0.0, search.flagged, watch.measures(found.late, found.motion)
        # The nearest has occurred however it is rounded here, so that the search must end.
        reached = greatest(functools.reduce(least, lefts := margins(measures)), 0.0)
        reached = select(reached == reached, reached, 0.0)
        for event, sign, past, left in zip(
            watch.events, search.signs, search.occurred, lefts, strict=True
        ):
            signs.append(select(missed := left > reached, sign, 0.0))
            if watch.floor is not None:
                height = now.state.position.z
                sunk = exact(height) < watch.floor - suited(height, 1e-6, 1e-4)
                missed |= sunk & watch.crashes if event.IS_GENERAL else sunk
            records.append(select(missed, past, now))
            stopped += select(missed, 0.0, event.stops)
            if event.name in watch.flags:
                flagged = select(missed, flagged, found.late)
        ends_here = stopped > 0.0 if flagged is None else (stopped > 0.0) | (flagged < math.inf)
        there = select(ends_here, (found.motion, watch.kept(measures)), (after, watch.kept(lasts)))
        return Search(tuple(signs), tuple(records), *there, stopped, flagged)

    unflagged = math.inf if watch.flags else None
    start = Search(tuple(signs), tuple(occurred), after, watch.kept(lasts), 0.0, unflagged)
    return repeat(_any_left, record_next, start) if _any_left(start) else start
