"""Decides what the evidence settles, and leaves the rest open."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polhode.conventions.evidence import (
    GRAVITY,
    MIN_WINDOWS,
    READINGS,
    Evidence,
    Explanation,
    Series,
    read_as,
)
from polhode.conventions.mounting import Mounting, mounting_in_words
from polhode.frames.turn_names import axis_name, degrees_of
from polhode.jit.elementwise import Array

_STILL = 0.01  # rad/s
_EXPLAINED = 0.45  # The most misfit, against the motion, that counts as a fit.


@dataclass
class Verdict:
    found: dict[str, Any] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    runner_up: str | None = None
    unsettled: list[str] = field(default_factory=list)


def _agreed(answers: Iterable[Any]) -> Any:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def _in_words(each: Explanation) -> str:
    words = f"{each.order}, {each.direction}, rates in {each.rate_axes} axes"
    words += ", gyro remounted" * (each.mounting is not None)
    return words + f", up {each.up}" * bool(each.up) + f" (misfit {each.misfit:.2g} rad/s)"


def _outranks(a: Explanation, b: Explanation) -> bool:
    """Whether a is plainer than b, and in no way less so. Both fit the gyro.

    Reading wxyz as xyzw is an inversion between fixed changes of axes, so every reading has a twin
    that fits exactly once the gyro is remounted, and any one oddity decides between twins. Other
    readings tie only for want of motion, and there it takes two: an IMU may well be upside down.
    """
    plain_a, plain_b = ((e.upright, e.rate_axes == "body", e.mounting is None) for e in (a, b))
    gains = [x - y for x, y in zip(plain_a, plain_b, strict=True)]
    related = (a.order == b.order) == (a.direction == b.direction)
    enough = sum(gains) >= (1 if related else 2) or (all(plain_a) and b.rate_axes == "world")
    return min(gains) >= 0 and enough


def from_gyro(attitude: Series, gyro: Series, accel: Series | None) -> Verdict:
    verdict, evidence = Verdict(), Evidence(attitude, gyro, accel)
    unit = verdict.found["accel_unit"] = accel and _accel_unit(accel.values)
    if evidence.count < MIN_WINDOWS:
        verdict.unsettled.append(
            "The attitude is still, or too little of it overlaps the gyro. Log more motion."
        )
        return verdict
    evidence.find_offset()
    ranked, motion = evidence.explanations(), evidence.motion
    best = ranked[0].misfit
    verdict.evidence.append(
        f"Over {evidence.count:,} windows of {evidence.window:.2g} s the gyro varies by "
        f"{motion:.2g} rad/s, and the best reading leaves {best:.2g} rad/s of that unexplained."
    )
    if not (motion > _STILL and best < _EXPLAINED * motion):
        verdict.unsettled.append(
            "No reading explains the gyro. The body is still or turns steadily, or the two are not "
            "of one motion. Log it turning back and forth about two axes."
        )
        return verdict

    bound = 1.5 * best + 0.05 * motion
    # Each reading once: as mounted if that fits, and otherwise remounted.
    ways: dict[tuple[str, str, str], Explanation] = {}
    for each in sorted(
        ranked, key=lambda e: (e.misfit > bound, e.mounting is not None and e.misfit <= bound)
    ):
        ways.setdefault((each.order, each.direction, each.rate_axes), each)
    force, axis = evidence.force(), evidence.lone_axis(bound)
    fitting = [each for each in ways.values() if each.misfit <= bound]
    if force is not None and unit:
        fitting = [_with_up(evidence, each, force, GRAVITY[unit], axis) for each in fitting]
    left = [b for b in fitting if not any(_outranks(a, b) for a in fitting)]
    left.sort(
        key=lambda each: (each.mounting is not None, each.rate_axes != "body", not each.upright)
    )

    found = verdict.found
    found |= {
        name: _agreed(getattr(each, name) for each in left) for name in ("order", "direction", "up")
    }
    same = [e for e in fitting if (e.order, e.direction) == (found["order"], found["direction"])]
    plain = [each for each in same if each.mounting is None] or same
    found |= {"rate_axes": _agreed(each.rate_axes for each in plain), "gyro_unit": evidence.unit}
    nudge = max(0.1, evidence.window)
    if min(evidence.least_misfit(evidence.offset + step) for step in (-nudge, nudge)) > 1.2 * best:
        found["time_offset"] = round(evidence.offset, 5) + 0.0

    verdict.evidence.append(f"The plainest reading that fits is {_in_words(left[0])}.")
    if left[0].rate_axes == "body":
        mounting = _mounting(verdict, evidence.mounting(left[0]), left[0], axis is not None)
    else:
        mounting = np.eye(3)
    found["mounting"] = mounting if same else None
    others = [*left[1:], *(e for e in fitting if all(e is not each for each in left))]
    verdict.runner_up = _in_words([*others, *(e for e in ways.values() if e.misfit > bound)][0])
    if others and len(left) == 1:
        verdict.runner_up += ", which fits but needs an odder mounting or vertical"
    if len(left) > 1:
        verdict.unsettled.append(f"These fit equally: {'; '.join(map(_in_words, left))}.")
    if force is None:
        verdict.unsettled.append("With no accelerometer, nothing shows which way is up.")
    return verdict


def _mounting(
    verdict: Verdict, fit: Mounting, reading: Explanation, one_axis: bool
) -> Array | None:
    """A small mounting hardly spoils a reading's fit, and so is judged by its own uncertainty."""
    turned, sigma = reading.mounting is not None or fit.is_turned, f"σ = {fit.sigmas.max():.2g}°"
    if one_axis and not fit.is_determined:
        verdict.unsettled.append(
            "All the turning is about one axis, which hides the gyro's mounting."
            + f" That axis is {fit.swing:.1f}° apart in the gyro and the body." * fit.is_turned
        )
        return None if turned else np.eye(3)
    if turned:
        verdict.evidence.append(
            f"The gyro's axes go to the body's by {mounting_in_words(fit.matrix)} ({sigma})."
        )
        return fit.matrix
    verdict.evidence.append(
        f"The gyro's axes are taken for the body's: the best fit turns them by "
        f"{degrees_of(fit.matrix):.2f}° ({sigma})."
    )
    return np.eye(3)


def _accel_unit(readings: Array) -> str | None:
    size = np.median(np.linalg.norm(readings[:: len(readings) // 10_000 + 1], axis=1))
    return next((unit for unit, gravity in GRAVITY.items() if 0.7 < size / gravity < 2.0), None)


def _with_up(
    evidence: Evidence, each: Explanation, force: Array, gravity: float, axis: Array | None
) -> Explanation:
    # About a lone axis the mounting is unknown, and could put a force across it anywhere.
    if axis is not None and each.mounting is not None:
        along = abs(force.mean(axis=0) @ axis) / gravity
        if along < 0.9:
            return each
    up = evidence.up(each, force, gravity)
    return replace(each, up=up, upright=up in ("+z", "-z"))


def from_positions(attitude: Series | None, position: Series | None) -> Verdict:
    """Hints, since a body may move in any direction. Nothing is decided."""
    verdict = Verdict(
        unsettled=["With no gyro nothing can be decided. Give an IMU log with --imu."]
    )
    if position is None or len(position.time) < MIN_WINDOWS:
        return verdict
    spread = position.values.std(axis=0)
    if spread.min() < 0.3 * np.median(spread):
        verdict.evidence.append(
            f"The path is flattest along {'xyz'[spread.argmin()]}, which may be the vertical. "
            "Nothing shows its sign."
        )
    every = len(position.time) // 2000 + 1
    moves = np.diff(position.values[::every], axis=0)
    if attitude is None or not (travel := np.linalg.norm(moves, axis=1).sum()):
        return verdict
    middles = position.time[every // 2 :: every][: len(moves)]
    numbers = attitude.values[
        np.minimum(attitude.time.searchsorted(middles), len(attitude.time) - 1)
    ]
    hints = []
    for reading in READINGS:
        ahead = read_as(numbers, *reading).inverse().rotate(moves).sum(axis=0) / travel
        if np.abs(ahead).max() > 0.9:
            hints.append(f"along body {axis_name(ahead)} if read as {', '.join(reading)}")
    verdict.evidence.append(
        f"The body keeps moving {', or '.join(hints)}, as a car or an aeroplane would."
        if hints
        else "In no reading does the body keep moving along one of its axes."
    )
    return verdict
