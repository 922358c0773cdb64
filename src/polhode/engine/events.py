"""Finds when, within a step, a run reaches its apogee or crosses an altitude."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

from polhode.algebra.elementary import clip, least
from polhode.algebra.state import State
from polhode.engine.motion import Motion
from polhode.jit import branches, repeat, select, value
from polhode.physics.world import World

_TOLERANCE = 1e-11  # In seconds.
_MOST_ITERATIONS = 100


@value
class Event:
    """The first time that a measure of the state passes through zero."""

    name: str
    level: float | None  # An altitude, or None for the apogee.
    direction: float  # 1 upwards, −1 downwards, and 0 either way.
    stops: float  # 1 if it ends the run, or else 0.

    def measure(self, world: World, state: State) -> float:
        if self.level is None:
            return world.climb(state) - 1e-300  # A body that is let go at rest has no apogee.
        return world.altitude(state.position) - self.level


@value
class Occurrence:
    time: float  # NaN until it occurs.
    state: State


@value
class Bracket:
    """Times into the step on both sides of a root, and the motion at the later."""

    early: float
    above: float
    late: float
    below: float
    motion: Motion
    moved_last: float  # 1 for the early end, −1 for the late one, and 0 at first.
    iterations: float


def _root(
    at: Callable[[float], Motion], margin: Callable[[Motion], float], first: Bracket
) -> Bracket:
    """By the Illinois method (Dowell and Jarratt, BIT 11, 1971)."""

    def is_wide(b: Bracket) -> bool:
        return (b.late - b.early > _TOLERANCE) & (b.below < 0.0) & (b.iterations < _MOST_ITERATIONS)

    def narrowed(b: Bracket) -> Bracket:
        secant = b.early + (b.late - b.early) * (b.above / (b.above - b.below))
        time = clip(secant, b.early + 0.5 * _TOLERANCE, b.late - 0.5 * _TOLERANCE)
        found, count = margin(motion := at(time)), b.iterations + 1.0
        below, above = (
            b.below * select(b.moved_last > 0.0, 0.5, 1.0),
            b.above * select(b.moved_last < 0.0, 0.5, 1.0),
        )
        return select(
            found > 0.0,
            Bracket(time, found, b.late, below, b.motion, 1.0, count),
            Bracket(b.early, above, time, found, motion, -1.0, count),
        )

    return repeat(is_wide, narrowed, first)


@value
class Search:
    signs: tuple[float, ...]  # ±1 makes an event's measure fall. 0 is for one not to be looked for.
    occurred: tuple[Occurrence, ...]
    motion: Motion  # At the end of the step, or where the run stops.
    stopped: float


def _any_left(search: Search) -> bool:
    left = functools.reduce(operator.or_, [sign != 0.0 for sign in search.signs])
    return left & (search.stopped == 0.0)


@branches
def watch(
    events: Sequence[Event],
    world: World,
    occurred: Sequence[Occurrence],
    at: Callable[[float], Motion],
    span: tuple[float, float],
    ends: tuple[Motion, Motion],
    airborne: bool,
    floor: float | None,
) -> Search:
    """Record, earliest first, the events between the `ends` of a step.

    `span` is its start and its length, and `at` gives the motion a part of it later. Nothing
    occurs below the `floor`.
    """
    (t, dt), (before, after), signs = span, ends, []
    for event, past in zip(events, occurred, strict=True):
        first, last = (event.measure(world, each.state) for each in ends)
        sign = select(event.direction == 0.0, select(first < 0.0, -1.0, 1.0), -event.direction)
        crosses = (sign * first >= 0.0) & (sign * last < 0.0) & (past.time != past.time)
        signs.append(select(crosses & airborne, sign, 0.0))

    def record_next(search: Search) -> Search:
        def margins(motion: Motion) -> list[float]:
            pairs = zip(events, search.signs, strict=True)
            return [
                select(s == 0.0, math.inf, s * e.measure(world, motion.state)) for e, s in pairs
            ]

        def margin(motion: Motion) -> float:
            return functools.reduce(least, margins(motion))

        found = _root(at, margin, Bracket(0.0, margin(before), dt, margin(after), after, 0.0, 0.0))
        now, signs, records, stopped = Occurrence(t + found.late, found.motion.state), [], [], 0.0
        for event, sign, past, left in zip(
            events, search.signs, search.occurred, margins(found.motion), strict=True
        ):
            signs.append(select(left > 0.0, sign, 0.0))
            missed = (
                left > 0.0
                if floor is None
                else (left > 0.0) | (now.state.position.z < floor - 1e-6)
            )
            records.append(select(missed, past, now))
            stopped += select(missed, 0.0, event.stops)
        return Search(
            tuple(signs), tuple(records), select(stopped > 0.0, found.motion, after), stopped
        )

    search = Search(tuple(signs), tuple(occurred), after, 0.0)
    return repeat(_any_left, record_next, search) if _any_left(search) else search
