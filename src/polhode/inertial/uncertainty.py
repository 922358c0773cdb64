"""From the filter's covariance to sigmas that can be believed."""

from typing import Any

import numpy as np

from polhode.algebra.covariance import unpacked
from polhode.estimation import aids
from polhode.estimation.attitude.north import UNKNOWN
from polhode.groups.so3 import SO3
from polhode.inertial import events, guesses
from polhode.inertial.events import Layout, Series
from polhode.inertial.noise import ImuNoise
from polhode.inertial.passes import Shape
from polhode.jit.elementwise import Array
from polhode.physics.world import EARTH_RATE, World

CORE = 120  # The packed covariance of the pose and the biases.
LONGEST_MANOEUVRE = 64.0  # s
_ATTITUDE = [i * (i + 3) // 2 for i in (6, 7, 8)]  # Its variances in a packed covariance.
_MOVING = 0.5  # m/s


def core(covariances: Array, guess: Array) -> Array:
    """Of the pose and the biases. Sensors with errors of scale do not sit square in their case."""
    packed = covariances[:, :CORE].copy()
    packed[:, _ATTITUDE] += guesses.USUAL_ALIGNMENT**2 * (guess[..., guesses.SCALE, None] > 0.0)
    return np.asarray(packed)


def world_variances(states: Array, covariances: Array, noise: ImuNoise) -> Array:
    """(n, 15), with position, velocity and attitude along and about the world's axes."""
    variances = np.empty((len(states), 15))
    for start in range(0, len(states), 4096):
        rows = slice(start, start + 4096)
        whole = unpacked(covariances[rows, :CORE])
        to_world = SO3.from_wxyz(states[rows, :4]).as_matrix()
        variances[rows] = np.einsum("kii->ki", whole)
        for at in (0, 3, 6):
            block = to_world @ whole[:, at : at + 3, at : at + 3]
            variances[rows, at : at + 3] = (block * to_world).sum(axis=-1)
    variances[:, 6:9] += guesses.USUAL_ALIGNMENT**2 * (noise._scale_sigmas is None)
    variances[variances < 0.0] = 0.0
    return np.asarray(variances)


def feels_the_earth(world: World, noise: ImuNoise) -> bool:
    """Whether the gyro can find north by the Earth's turning, and so needs no manoeuvre."""
    return world.spin is not None and bool(noise.gyro_bias_sigma < 0.25 * EARTH_RATE)


def heading_variance(variance: Array, is_shown: Any) -> Array:
    return np.asarray(np.where(is_shown, np.minimum(variance, UNKNOWN), UNKNOWN))


def evidence(layout: Layout, shape: Shape, rows: Array, after: Array) -> Array:
    """Events with their normalised innovations squared, from the filter's rows after them.

    One that shows the heading only through the estimate is made a fix of that estimate.
    """
    found = np.c_[rows, after[:, shape.at.innovation.squared]]
    if len(at := np.flatnonzero(layout.are(rows, lambda aid: aid.heading == "estimate"))):
        sigma = np.sqrt(sum(after[at, shape.variance_of(axis)] for axis in range(3)))
        fixes = Series(
            aids.Position(), rows[at, events.TIME], np.outer(sigma, [1, 1, 1]), after[at, 4:7]
        )
        found[at] = np.c_[layout.rows(fixes, layout.index(fixes.aid), fixes.time), np.ones(len(at))]
    return np.asarray(found)


def heading_shown_at(layout: Layout, rows: Array, guess: Array) -> float:
    """When the `evidence` of used events first shows the heading, or else infinity."""

    def showing(*ways: aids.Showing) -> Any:
        return layout.are(rows, lambda aid: aid.heading in ways)

    seen, squared, direct = layout.named(rows), rows[:, -1], showing("directly")
    if len(placed := seen.time[showing("position", "velocity")]) > 2:
        direct |= (
            showing("course")
            & (np.hypot(*seen.reading.values[:2]) > _MOVING)
            & (seen.time >= placed[2])
        )
    first = float(seen.time[direct].min(initial=np.inf))
    for has, order in ((showing("position"), 2), (showing("velocity"), 1)):
        if (
            len(at := np.flatnonzero(has & (seen.time < first) & (seen.reading.sigmas[1] > 0.0)))
            < 3
        ):
            continue
        noise = np.maximum(*seen.reading.sigmas[:2])[at] ** 2
        noise *= np.where(rows[at, events.FITTED], guess[guesses.FIXES], 1.0)
        noise *= max(1.0, np.median(squared[at]) / 2.37)  # χ²'s median.
        level = np.stack(seen.reading.values[:2], axis=1)[at]
        time = (seen.time - seen.reading.late)[at]
        first = min(first, _first_manoeuvre(time, level, noise, guess, order))
    return first


def _first_manoeuvre(time: Array, level: Array, variance: Array, guess: Array, order: int) -> float:
    """When the fixes first show more level acceleration than noise could make, or infinity.

    Without any, a filter's heading follows the noise, and its covariance does not show that.
    `level` is (m, 2) positions, or with order 1 velocities.
    """
    gyro_noise, accel_noise = guess[guesses.NOISE][:2]
    spans = LONGEST_MANOEUVRE / 2.0 ** np.arange(1, 8)[:, None]
    before, after = (
        time.searchsorted(time + way * spans).clip(0, len(time) - 1) for way in (-1, 1)
    )
    fits = (time[before] < time) & (time < time[after])
    a, b, c = before[fits], fits.nonzero()[1], after[fits]
    early, late = (time[b] - time[a])[:, None], (time[c] - time[b])[:, None]
    weights: Any = (1 / early, -1 / early - 1 / late, 1 / late) if order == 2 else (-1.0, 0.0, 1.0)
    change = sum(w * level[rows] for w, rows in zip(weights, (a, b, c), strict=True))
    noise = sum(w * w * variance[rows, None] for w, rows in zip(weights, (a, b, c), strict=True))
    half = 0.5 * (early + late)
    noise = noise + accel_noise * half + 96.0 * gyro_noise * half**3 / 3.0
    return float(time[c][(change * change / noise).sum(axis=1) > 30.0].min(initial=np.inf))


class HeadingEvidence:
    """Keeps a stream's recent events for `heading_shown_at`, until they have shown the heading."""

    def begin(self, vehicles: int, is_shown: bool) -> None:
        self._is_shown, self._is_judged = np.full(vehicles, is_shown), True
        self._kept: list[tuple[float, Array, Any]] = []

    def add(self, layout: Layout, shape: Shape, rows: Array, after: Array, used: Any) -> None:
        if not self._is_shown.all():
            self._kept.append((rows[0, events.TIME], evidence(layout, shape, rows, after), used))
            self._is_judged = False

    def rewind(self, time: float) -> None:
        while self._kept and self._kept[-1][0] > time:
            self._kept.pop()

    def is_due(self, now: float) -> bool:
        return bool(self._kept) and now - self._kept[0][0] > 2.0 * LONGEST_MANOEUVRE

    def forget(self, layout: Layout, tried: Array, now: float) -> None:
        """What is too old to matter, once it has been judged."""
        self.judged(layout, tried)
        self._kept = [each for each in self._kept if now - each[0] <= LONGEST_MANOEUVRE]

    def judged(self, layout: Layout, tried: Array) -> Any:
        """For each vehicle, by its own guess."""
        if self._kept and not self._is_judged:
            rows, used = (np.stack(x, axis=1) for x in [*zip(*self._kept, strict=True)][1:])
            for at in np.flatnonzero(~self._is_shown):
                self._is_shown[at] = (
                    heading_shown_at(layout, rows[at, used[at]], tried[at]) < np.inf
                )
        self._is_judged = True
        return self._is_shown
