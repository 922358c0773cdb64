"""Joins the segments of a mission into pieces, each starting from where the last left off.

Vectors are (runs, 3) arrays and numbers (runs, 1), where 1 stands for all runs. They may be
complex, since a mission is differentiated by a complex step (Martins, Sturdza and Alonso, ACM TOMS
29, 2003). Choices then go by the real part.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polhode import memory
from polhode.algebra.vector import Vec3
from polhode.control.mission import Field, Mission, Piece, Wave, derivatives
from polhode.control.splines import JERK, SNAP, smoothest
from polhode.jit import Table, leaves
from polhode.jit.elementwise import Array

_NONE, _STILL = np.zeros((1, 1)), np.zeros((1, 3))
_NO_WAVE: Any = Wave(*[_STILL] * 3)  # type: ignore[arg-type]

# A join takes long enough to need about this acceleration, in m/s², and at least a second.
_JOINING = 3.0
_LONGEST_STOP, _NO_TIME = 1e3, 1e-9  # In seconds.
_PEAK_FOR_DISTANCE, _PEAK_FOR_SPEED = 7.5, 5.0  # Of a minimum-snap leg of unit duration.


@dataclass(frozen=True)
class Draft:
    """A piece while it is planned. Its wave holds all three axes."""

    start: Array
    duration: Array
    path: Sequence[Array]
    yaw: Sequence[Array]
    wave: Any = None
    landed: Any = 0.0
    field: Any = None

    def motion(self, elapsed: Array) -> list[Array]:
        """Position, velocity, acceleration and jerk."""
        smooth = derivatives([*self.path, *[_STILL] * 3], elapsed, 4)
        return [a + b for a, b in zip(smooth, _waving(self.wave, elapsed), strict=False)]

    def samples(self, fewest: int = 32) -> tuple[Array, ...]:
        """For a lone run: times that show every peak, positions, accelerations and yaw rates."""
        cycles = 0.0 if self.wave is None else np.abs(self.wave.frequency[0]).max() / math.tau
        count = int(min(fewest + 32.0 * cycles * self.duration[0, 0], 1e5))
        elapsed = np.linspace(0.0, self.duration[0], count + 1)
        position, _, acceleration, _ = self.motion(elapsed)
        return (
            self.start[0, 0] + elapsed[:, 0],
            position,
            acceleration,
            derivatives(self.yaw, elapsed, 2)[1],
        )


def _waving(wave: Any, elapsed: Array) -> Any:
    return (wave or _NO_WAVE).derivatives(elapsed, lambda x: (np.sin(x), np.cos(x)))


def length(vector: Array) -> Any:
    return np.sqrt((vector * vector).sum(axis=-1, keepdims=True))


def bearing(east: Array, north: Array) -> Any:
    angle = np.arctan2(north.real, east.real)
    if not np.iscomplexobj(east):
        return angle
    squared = east.real**2 + north.real**2
    return angle + 1j * (east.real * north.imag - north.real * east.imag) / (
        squared + (squared == 0)
    )


class Route:
    """A mission so far. Each method adds a segment."""

    def __init__(self, position: Array, velocity: Array, yaw: Array, ground: Array | None) -> None:
        self.legs: list[Draft] = []
        self.ends: dict[str, Array] = {}  # Of the segments, by their keys.
        self.waypoints: dict[str, Array] = {}  # The places that the scenario names, by their keys.
        self._field: Any = None
        self.time, self.ground, self.yaw = _NONE, ground, yaw
        self.motion = [position, velocity, _STILL, _STILL]

    @property
    def position(self) -> Array:
        return self.motion[0]

    def key_at(self, time: float) -> str:
        """For a lone run, of the segment that is being flown."""
        return [*self.ends][int(np.ravel([*self.ends.values()])[:-1].searchsorted(time))]

    def note_waypoints(self, key: str, places: Sequence[Array]) -> None:
        self.waypoints |= {f"{key}[{index}]": each for index, each in enumerate(places)}

    @contextmanager
    def in_field(self, field: Field) -> Iterator[None]:
        self._field = field
        yield
        self._field = replace(field, is_on=0.0)

    def go_on_at(self, time: float) -> list[str]:
        """Hover until then, or cut the plan short. It gives the segments of which none is left."""
        cut = [key for key, end in self.ends.items() if (end.real > time + _NO_TIME).all()]
        after = itertools.pairwise([_NONE, *self.ends.values()])
        begins = {key: begin for key, (begin, _) in zip(self.ends, after, strict=True)}
        named = tuple(f"{key}." for key in cut)
        self.waypoints = {k: x for k, x in self.waypoints.items() if not k.startswith(named)}
        if (self.time.real < time - _NO_TIME).any():
            self.around(self.position, None, np.maximum(time - self.time, _NO_TIME), None, None)
        if (self.time.real > time + _NO_TIME).any():
            for leg in self.legs:
                has_begun, elapsed = leg.start.real <= time, time - leg.start
                pairs = zip(leg.motion(elapsed), self.motion, strict=True)
                self.motion = [np.where(has_begun, then, now) for then, now in pairs]
                self.yaw = np.where(has_begun, derivatives(leg.yaw, elapsed, 1)[0], self.yaw)
            self.legs = [
                replace(x, start=start, duration=np.minimum(x.duration, time - start))
                for x in self.legs
                for start in [np.minimum(x.start, time)]
            ]
            self.ends = {key: np.minimum(end, time) for key, end in self.ends.items()}
        self.time = _NONE + time
        return [key for key in cut if (begins[key].real > time - _NO_TIME).all()]

    def along(self, pieces: Sequence[Array], end: Array) -> None:
        """To rest at the `end`, by durations, paths and yaws of (runs, pieces, powers, axes)."""
        durations, paths, yaws = pieces
        for index in np.flatnonzero((durations.real > 0.0).any(axis=0)):
            path, yaw = ([*each[:, index].swapaxes(0, 1)] for each in (paths, yaws))
            self._add(duration := durations[:, index, None], path, yaw)
            self.yaw = derivatives(yaw, duration, 1)[0]
        self.motion = [end, _STILL, _STILL, _STILL]

    def through(
        self, order: int, points: Sequence[Array], durations: Sequence[Array], yaws: Sequence[Any]
    ) -> None:
        """To rest at the last point, with the least jerk or snap. A yaw of None keeps the last."""
        paths = smoothest(order, self.motion, points, durations)
        for duration, path, yaw in zip(durations, paths, self._turn(yaws, durations), strict=True):
            self._add(duration, path, yaw)
        self.motion = [points[-1], _STILL, _STILL, _STILL]

    def around(self, centre: Array, wave: Any, duration: Array, ramp: Any, yaw: Any) -> None:
        """Follow a wave about a centre, or with None hover there.

        What the vehicle lacks at the start, in position and its first three derivatives, is added
        to the curve and faded out over `ramp`. A ramp of zero is a jump.
        """
        first, *rest = _waving(wave, _NONE)
        lack = [now - then for now, then in zip(self.motion, [centre + first, *rest], strict=False)]
        if ramp is None:
            for_distance = np.sqrt(_PEAK_FOR_DISTANCE * length(lack[0]) / _JOINING)
            ramp = np.maximum(for_distance, _PEAK_FOR_SPEED * length(lack[1]) / _JOINING).clip(1.0)
        ramp = np.minimum(ramp, duration)
        if jumps := not ramp.real.all():
            self.yaw = self.yaw if yaw is None else yaw
        (turn,) = self._turn([yaw], [duration])
        landed: Any = 0.0
        if wave is None and self.ground is not None:
            landed = centre[:, 2:] <= self.ground
        if not jumps:
            (fade,) = smoothest(SNAP, lack, [_STILL], [ramp])
            there = length(lack[0]) + length(lack[1]) == 0.0
            self._add(ramp, [fade[0] + centre, *fade[1:]], turn, wave, landed * there)
        later = wave and Wave(wave.amplitude, wave.frequency, wave.phase + wave.frequency * ramp)
        turn = [d / math.factorial(n) for n, d in enumerate(derivatives(turn, ramp, len(turn)))]
        self._add(duration - ramp, [centre], turn, later, landed)
        self.motion = self.legs[-1].motion(duration - ramp)

    def _turn(self, yaws: Sequence[Any], durations: Sequence[Array]) -> list[list[Array]]:
        start, yaws = [self.yaw, _NONE, _NONE], [self.yaw if y is None else y for y in yaws]
        self.yaw = yaws[-1]
        return smoothest(JERK, start, yaws, durations)

    def _add(self, duration: Array, *shape: Any) -> None:
        self.legs.append(replace(Draft(self.time, duration, *shape), field=self._field))
        self.time = self.time + duration

    def finished(self, part: Callable[[Any], Any] = np.real) -> Mission:
        """The table of that part of the numbers, with a last hover that never ends."""
        self.around(self.position, None, _NONE + _LONGEST_STOP, None, None)
        waves = any(leg.wave for leg in self.legs)
        sizes = max(2 * SNAP, *(len(x.path) for x in self.legs)), max(len(x.yaw) for x in self.legs)
        pieces = [_piece(leg, waves, sizes, self._field) for leg in self.legs]
        numbers = [leaves(piece) for piece in pieces]
        runs = max(np.size(number) for row in numbers for number in row)
        what = f"The missions of {runs:,} runs"
        memory.require(8 * runs * len(pieces) * len(numbers[0]), what, "Ask for fewer runs.")
        rows = np.empty((runs, len(pieces), len(numbers[0])))
        for index, row in enumerate(numbers):
            for column, number in enumerate(row):
                rows[:, index, column] = part(np.ravel(number))
        return Table(pieces[0], rows)


def _piece(leg: Draft, waves: bool, sizes: tuple[int, int], idle: Field | None) -> Piece:
    """All have as many coefficients, and a field if any has."""
    path = [*leg.path, *[_STILL] * (sizes[0] - len(leg.path))]
    by_axis = zip(*(part.T for part in leaves(leg.wave or _NO_WAVE)), strict=True)
    anything: Any = Piece
    piece: Piece = anything(
        leg.start,
        leg.landed,
        tuple(Vec3(*coefficient.T) for coefficient in path),
        (*leg.yaw, *[_NONE] * (sizes[1] - len(leg.yaw))),
        tuple(Wave(*axis) for axis in by_axis) if waves else (),
        leg.field or idle,
    )
    return piece
