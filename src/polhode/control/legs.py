"""Straight legs at constant speed with rounded corners, for one run.

Every change of velocity or of yaw is a quintic smoothstep, so the jerk is continuous. A corner is
one such change, from the velocity along one leg to that along the next (Lloyd and Hayward,
"Trajectory generation for sensor-driven and time-varying tasks", IJRR 12, 1993). The speed at each
corner is the greatest that its radius and its neighbours allow.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polhode.control.mission import derivatives
from polhode.control.splines import STEEPEST
from polhode.jit.elementwise import Array

_STEP = np.array([0.0, 0.0, 0.0, 10.0, -15.0, 6.0])  # From 0 to 1, by the powers of the time.
_CUT = 5.0 / 64.0  # Times the change of velocity and its duration: how far a corner is cut.
_GENTLE = 1.0  # In seconds. A change that could be made sooner is not made at the limit.
_NOWHERE = 1e-3  # In metres. So short a leg has no direction.


class Stops(NamedTuple):
    """Each has an entry for each waypoint."""

    points: Array
    speeds: Array  # Of the leg to it.
    radii: Array  # How far the path may pass from it.
    holds: Array  # Seconds at rest there.
    yaws: Array  # On the leg to it, or NaN to face along the track.


class Changes(NamedTuple):
    start: Array
    duration: Array
    by: Array  # (n, axes)


def _duration(change: Any, steepest: float) -> Any:
    """A small change takes longer than its slope needs, so that its snap is bounded too."""
    needed = STEEPEST * np.abs(change) / steepest
    return np.maximum(needed, np.cbrt(needed * _GENTLE**2))


def _ramp(first: Any, last: Any, most: float) -> Any:
    """The distance in which the speed changes."""
    return 0.5 * (first + last) * _duration(last - first, most)


def _greatest(fits: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """By bisection. `low` must fit."""
    low = np.where(fits(high), high, low)
    for _ in range(0 if (low == high).all() else 52):
        does = fits(middle := 0.5 * (low + high))
        low, high = np.where(does, middle, low), np.where(does, high, middle)
    return low


def _reached(first: float, wanted: float, distance: float, most: float) -> Any:
    return _greatest(lambda last: _ramp(first, last, most) <= distance, first, wanted)


def _corner_speeds(stops: Stops, lengths: Array, bends: Array, most: float) -> tuple[Array, Array]:
    """At the start and at each waypoint, with the length of each leg that is left straight.

    `bends` are the changes of velocity at the corners, for a unit speed.
    """

    def reach(speeds: Array) -> Any:
        return 0.5 * speeds * _duration(speeds * bends, most)

    def straights(speeds: Array) -> Any:
        return np.maximum(lengths - np.r_[0.0, reach(speeds)] - np.r_[reach(speeds), 0.0], 0.0)

    def fits(speeds: Array) -> Any:
        is_near = 2.0 * _CUT * bends * reach(speeds) <= stops.radii[:-1]
        return is_near & (reach(speeds) <= 0.5 * np.minimum(lengths[:-1], lengths[1:]))

    fastest = np.minimum(stops.speeds[:-1], stops.speeds[1:]) * (stops.holds[:-1] == 0.0)
    speeds = np.r_[0.0, _greatest(fits, 0.0, fastest), 0.0]
    room, legs = straights(speeds[1:-1]), range(len(lengths))
    for leg, here, there in (*((n, n, n + 1) for n in legs), *((n, n + 1, n) for n in legs[::-1])):
        if speeds[there] > speeds[here]:
            speeds[there] = _reached(speeds[here], speeds[there], room[leg], most)
    return speeds, straights(speeds[1:-1])


def _velocity_changes(start: Array, stops: Stops, most: float) -> tuple[Changes, Array, float]:
    """With the middle and the duration of each corner, and the end. It starts at rest."""
    moves = np.diff(np.vstack([start, stops.points]), axis=0)
    lengths = np.linalg.norm(moves, axis=1)
    along = moves / np.maximum(lengths, 1e-300)[:, None]
    turns = np.r_[np.diff(along, axis=0), np.zeros((1, 3))]
    speeds, straights = _corner_speeds(stops, lengths, np.linalg.norm(turns[:-1], axis=1), most)
    first, last = speeds[:-1], speeds[1:]

    def left(tops: Array) -> Any:
        return straights - _ramp(first, tops, most) - _ramp(tops, last, most)

    tops = _greatest(lambda tops: left(tops) >= 0.0, np.maximum(first, last), stops.speeds)
    cruises = np.maximum(left(tops), 0.0) / np.maximum(tops, 1e-300)
    sizes = np.column_stack([tops - first, last - tops, last])
    by = sizes[..., None] * np.stack([along, along, turns], axis=1)
    up, down, corner = _duration(np.linalg.norm(by, axis=-1).T, most)
    phases = np.column_stack([up, cruises, down, stops.holds, corner])
    starts = np.r_[0.0, phases.cumsum()][:-1].reshape(-1, 5)
    changes = Changes(starts[:, ::2].ravel(), phases[:, ::2].ravel(), by.reshape(-1, 3))
    return changes, np.column_stack([starts[:, 4] + 0.5 * corner, corner]), float(phases.sum())


def _yaw_changes(start: Array, yaw: float, stops: Stops, passed: Array, most: float) -> Changes:
    """Each is the short way round, and is centred on its corner unless the last has not ended."""
    east, north, _ = np.diff(np.vstack([start, stops.points]), axis=0).T
    headings = np.where(np.isnan(stops.yaws), np.arctan2(north, east), stops.yaws)
    has_one = ~np.isnan(stops.yaws) | (np.hypot(east, north) > _NOWHERE)
    found, free = np.zeros((len(headings), 3)), 0.0
    for leg, (middle, corner) in enumerate(np.vstack([np.zeros(2), passed[:-1]]).tolist()):
        turn = math.remainder(headings[leg] - yaw, math.tau) if has_one[leg] else 0.0
        duration = max(corner, _duration(turn, most)) if turn else 0.0
        found[leg] = (begin := max(middle - 0.5 * duration, free)), duration, turn
        yaw, free = yaw + turn, begin + duration
    return Changes(found[:, 0], found[:, 1], found[:, 2:])


def _powers(changes: Changes, first: Any, breaks: Array) -> Array:
    """(pieces, 6, axes): of the time since each piece began. No two changes overlap."""
    middles = 0.5 * (breaks[:-1] + breaks[1:])
    which = np.maximum(changes.start.searchsorted(middles, "right") - 1, 0)
    start, duration, by = (each[which] for each in changes)
    is_going = (start <= middles) & (middles < start + duration) & (duration > 1e-9)
    duration = np.where(is_going, duration, 1.0)
    orders = enumerate(derivatives([*_STEP], (breaks[:-1] - start) / duration, len(_STEP)))
    shape = np.column_stack([x / (math.factorial(n) * duration**n) for n, x in orders])
    shape[~is_going] = np.outer(start <= middles, np.eye(len(_STEP))[0])[~is_going]
    powers: Array = shape[..., None] * by[:, None]
    powers[:, 0] += first + changes.by.cumsum(axis=0)[which] - by
    return powers


def flown(motion: Array, yaw: Array, limits: Array, *numbers: Array) -> tuple[Array, Array, Array]:
    """The pieces' durations, and the powers' coefficients of position and of yaw.

    `motion` is the position and the velocity at the start. `limits` are of acceleration, yaw rate,
    climb and descent, and `numbers` are the `Stops`. A vehicle that is moving first comes to rest.
    """
    stops, (position, velocity), (most, most_yaw_rate, *upright) = (
        Stops(*numbers),
        motion[:2],
        limits,
    )
    braking = float(_duration(np.linalg.norm(velocity), most))
    at_rest = position + 0.5 * braking * velocity
    ways = np.diff(np.vstack([at_rest, stops.points]), axis=0)
    steepness = np.abs(ways[:, 2]) / (np.linalg.norm(ways, axis=1) + 1e-300)
    fastest = np.where(ways[:, 2] > 0.0, *upright) / (steepness + 1e-30)
    stops = stops._replace(speeds=np.minimum(stops.speeds, fastest))
    later, passed, end = _velocity_changes(at_rest, stops, most)
    moves = Changes(
        np.r_[0.0, braking + later.start],
        np.r_[braking, later.duration],
        np.r_[[-velocity], later.by],
    )
    turns = _yaw_changes(at_rest, float(yaw[0]), stops, passed, most_yaw_rate)
    turns = turns._replace(start=turns.start + braking)
    edges = [edge for each in (moves, turns) for edge in (each.start, each.start + each.duration)]
    durations = np.diff(breaks := np.sort(np.concatenate([*edges, [braking + end]])))
    path = np.pad(
        _powers(moves, velocity, breaks) / np.arange(1.0, 7.0)[:, None], ((0, 0), (1, 0), (0, 0))
    )
    gone = (path * durations[:, None, None] ** np.arange(7)[:, None]).sum(axis=1)
    path[:, 0] = position + gone.cumsum(axis=0) - gone
    return durations, path, _powers(turns, yaw, breaks)
