"""The turn about the vertical from the filter's frame to east, north and up."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polhode.inertial.ahrs.knots import Knots
from polhode.inertial.ahrs.monitors import ENOUGH_EVIDENCE
from polhode.jit.elementwise import Array

UNKNOWN = np.pi**2 / 3  # The variance of a heading that could be anything.


class Heading(NamedTuple):
    turn: Array
    variance: Array
    disturbed: NDArray[np.bool_]


def _first_yaw(knots: Knots) -> float:
    w, x, y, z = knots.wxyz[0]
    return float(np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))


def as_known(knots: Knots, seeks_north: bool) -> Heading:
    """By the field that was believed at the time, and without one from the first heading."""
    known, free = knots.evidence >= 0, knots.free_variance
    restarts = np.cumsum(knots.restarted) > 1
    turn = np.where(np.logical_or.accumulate(known), np.arctan2(*knots.field.T), -_first_yaw(knots))
    variance = np.where(
        known, knots.variance[:, 2], np.where(restarts | seeks_north, UNKNOWN, free)
    )
    return Heading(turn, variance + knots.contested * seeks_north, knots.disturbed)


def in_hindsight(knots: Knots) -> Heading:
    """By the fields that held longest. The gyro carries the heading through the others."""
    turn, variance, _ = as_known(knots, seeks_north=False)
    disturbed = knots.disturbed.copy()
    firsts = np.flatnonzero(knots.new_field | knots.restarted)
    final = np.maximum.reduceat(knots.evidence, firsts)
    evidence = np.repeat(final, np.diff(firsts, append=len(turn)))
    for first, last in itertools.pairwise([*np.flatnonzero(knots.restarted), len(turn)]):
        rows, held = np.arange(first, last), evidence[first:last]
        if held.max() < 0:
            continue
        trusted = held >= min(held.max(), ENOUGH_EVIDENCE)
        good, bad = rows[trusted], rows[~trusted]
        turn[bad] = np.interp(bad, good, np.unwrap(turn[good]))
        drift = knots.free_variance[bad] - np.interp(bad, good, knots.free_variance[good])
        variance[bad] = np.interp(bad, good, variance[good]) + np.abs(drift)
        disturbed[bad] = evidence[bad] >= 0
    return Heading(turn, variance, disturbed)
