"""The kernel that watches a fixed step's accuracy, from the slopes k₁ to k₄ of an RK4 step.

It looks at the velocity, the angular velocity and the user's states, each on its own, and only at
a step now and then. `accuracy.py` judges what it has gathered.

- The defect h (k₁ − k₂ − k₃ + k₄) / 3, by which Simpson's rule differs from the trapezium's, shows
  a change that one step does not resolve. Another method's distance from RK4 is added to it.
- Where y' = λy and z = hλ, the differences j = 2 (k₂ − k₁) and b = 4 (k₃ − k₂) are z a and z² a,
  for a = k₁. So the least-squares fit of b = α a + β j gives the leading mode: z² = α + β z.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from polhode.algebra.blocks import total
from polhode.algebra.elementary import greatest, least
from polhode.engine.motion import Motion
from polhode.integrators.rk4 import rk4_end, rk4_slopes
from polhode.integrators.system import Derivative
from polhode.jit import Exact, branches, leaves, rarely, select, sqrt, summed, value

# A defect of this share of the greatest size so far, in each channel. A user's state often follows
# a command that jumps, which no step resolves, and soon forgets that.
UNRESOLVED = (0.1, 0.1, 0.3)
NEGLIGIBLE = 1e-6  # In SI. A defect or a change in one step that is less is never held against it.
BLOWN_UP = 1000.0  # Growth by this much, over steps that are unresolved, is divergence.

_SPELL = 4.0  # Steps. So many that are resolved end a spell of those that are not.

Numbers = Sequence[float]
Channels = Callable[[Motion], Sequence[Numbers]]


def _dot(a: Numbers, b: Numbers) -> float:
    return total([x * y for x, y in zip(a, b, strict=True)])


def _bend(k1: Numbers, k2: Numbers, k3: Numbers, k4: Numbers) -> list[float]:
    return [(a + d) - (b + c) for a, b, c, d in zip(k1, k2, k3, k4, strict=True)]


@value
class Sums:
    """Of products of a, j and b, over the steps that were looked at.

    Each is against the greatest of them so far, or else the last look at a mode that grows would
    outweigh all the others, and one look determines no fit.
    """

    scale: float = 0.0
    aa: float = 0.0
    aj: float = 0.0
    jj: float = 0.0
    ba: float = 0.0
    bj: float = 0.0
    bb: float = 0.0

    def including(self, a: Numbers, k2: Numbers, k3: Numbers, noise: float) -> "Sums":
        """`noise` is a slope below which all is rounding."""
        j = [2.0 * (second - first) for first, second in zip(a, k2, strict=True)]
        b = [4.0 * (third - second) for second, third in zip(k2, k3, strict=True)]
        pairs = (a, a), (a, j), (j, j), (b, a), (b, j), (b, b)
        products = [_dot(*pair) for pair in pairs]
        scale = greatest(self.scale, products[0] + products[2] + products[5])
        weight, past = 1.0 / (scale + noise * noise), leaves(self)[1:]
        return Sums(scale, *(x + weight * new for x, new in zip(past, products, strict=True)))


@value
class Channel:
    sums: Sums
    defect: float  # The greatest, squared.
    size: float  # The same.
    size_at_onset: float  # When it was first unresolved in the present spell, or else zero.


@value
class StepMonitor:
    due: Exact  # The next step to look at.
    spell_end: Exact
    looks: float
    turning: float  # The sum of |ω|² over those.
    channels: tuple[Channel, ...]
    alarms: tuple[float, ...]  # For each channel or for none, a jolt that is looked at at once.

    @staticmethod
    def blank(count: int, has_alarms: bool) -> "StepMonitor":
        channels = tuple(Channel(Sums(), 0.0, 0.0, 0.0) for _ in range(count))
        return StepMonitor(0.0, 0.0, 0.0, 0.0, channels, (0.0,) * len(channels) * has_alarms)


def is_jolted(alarms: Numbers, taken: Iterable[Sequence[Numbers]]) -> Any:
    """`taken` has the channels of RK4's four slopes if the step took them, or its own first."""
    jolted = False
    for most, *k in zip(alarms, *taken, strict=False):
        jolted |= total([abs(x) for x in (_bend(*k) if len(k) == 4 else k[0])]) > most
    return jolted


def poisoned(motion: Motion, factor: float) -> Motion:
    """With a `factor` of NaN, the run has diverged."""
    position = summed(motion.state.position * factor)
    return motion.with_state(replace(motion.state, position=position))


@branches
def monitored(
    monitor: StepMonitor,
    clock: tuple[float, float, float],
    ends: tuple[Motion, Motion],
    taken: Sequence[Motion],
    derivative: Derivative[Motion],
    channels_of: Channels,
    is_free: bool,
) -> tuple[StepMonitor, Motion]:
    """After a step, with the motion at its end. The position is NaN if the run has blown up.

    `clock` is the steps before this one, their length, and the most between two looks. A body
    that a surface holds is not free, and its steps are not looked at.
    """
    steps, step, _ = clock
    if rarely(
        ((steps >= monitor.due) | is_jolted(monitor.alarms, map(channels_of, taken))) & is_free
    ):
        if len(taken) == 4:
            return _looked(monitor, clock, ends, taken, channels_of, None)
        slopes = rk4_slopes(derivative, steps * step, ends[0], step)
        off_rk4 = rk4_end(ends[0], slopes, step) + ends[1] * -1.0
        return _looked(monitor, clock, ends, slopes, channels_of, off_rk4)
    return monitor, ends[1]


def _looked(
    monitor: StepMonitor,
    clock: tuple[float, float, float],
    ends: tuple[Motion, Motion],
    slopes: Sequence[Motion],
    channels_of: Channels,
    off_rk4: Motion | None,
) -> tuple[StepMonitor, Motion]:
    steps, step, interval = clock
    channels, spell_end, poison = [], monitor.spell_end, 1.0
    offs = [_dot(x, x) for x in channels_of(off_rk4)] if off_rk4 else [0.0] * len(monitor.channels)
    for past, share, off, before, after, *k in zip(
        monitor.channels,
        UNRESOLVED[: len(offs)],
        offs,
        *map(channels_of, (*ends, *slopes)),
        strict=True,
    ):
        bend = _bend(*k)
        defect = _dot(bend, bend) * (step * step * (1.0 / 9.0)) + off
        size = greatest(past.size, greatest(_dot(before, before), _dot(after, after)))
        unresolved = defect > greatest(share**2 * size, NEGLIGIBLE**2)
        onset = select(steps < monitor.spell_end, past.size_at_onset, 0.0)
        onset = select(unresolved & (onset == 0.0), greatest(size, defect), onset)
        spell_end = select(unresolved, steps + _SPELL + 1.0, spell_end)
        poison = select(unresolved & (size > greatest(BLOWN_UP**2 * onset, 1.0)), math.nan, poison)
        poison = select(size < math.inf, poison, math.nan)
        sums = past.sums.including(k[0], k[1], k[2], NEGLIGIBLE / step)
        channels.append(Channel(sums, greatest(past.defect, defect), size, onset))
    rate = channels_of(ends[0])[1]
    return replace(
        monitor,
        due=steps + select(steps + 1.0 < spell_end, 1.0, least(3.0 * steps + 3.0, interval)),
        spell_end=spell_end,
        looks=monitor.looks + 1.0,
        turning=monitor.turning + _dot(rate, rate),
        channels=tuple(channels),
        alarms=tuple(
            greatest(share * sqrt(each.size), NEGLIGIBLE) * (3.0 / step)
            for each, share, _ in zip(channels, UNRESOLVED, monitor.alarms, strict=False)
        ),
    ), poisoned(ends[1], poison)
