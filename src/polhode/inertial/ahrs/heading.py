"""The turn about the vertical from the filter's frame to east, north and up, for each block."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polhode.estimation.attitude.knot import BLANK, Knot
from polhode.estimation.attitude.north import NOT_FOUND, North
from polhode.estimation.attitude.trust import ENOUGH_EVIDENCE
from polhode.jit import Table, rebuild
from polhode.jit.elementwise import Array
from polhode.jit.loops import Scan


class Heading(NamedTuple):
    turn: Array
    variance: Array
    disturbed: NDArray[np.bool_]


def _step(given: tuple[Table[Knot], float], old: North, number: float) -> North:
    knots, is_sought = given
    return old.after(knots[number], is_sought > 0.0)


_SCAN = Scan(_step, NOT_FOUND, compiled=True)


def as_known(knots: Table[Knot], seeks_north: bool) -> Heading:
    """By the field that was believed at the time."""
    turn, variance, _ = _SCAN.rows((knots, float(seeks_north)), np.arange(len(knots)) + 1)[0][0].T
    return Heading(turn, variance, np.asarray(rebuild(BLANK, knots.rows[0].T).disturbed) > 0.0)


def in_hindsight(knots: Table[Knot]) -> Heading:
    """By the fields that held longest. The gyro carries the heading through the others."""
    turn, variance, disturbed = as_known(knots, seeks_north=False)
    each = rebuild(BLANK, knots.rows[0].T)
    restarted, free = np.asarray(each.restarted) > 0.0, np.asarray(each.free_variance)
    is_known = np.asarray(each.evidence) >= 0.0
    firsts = np.flatnonzero((each.field_kept == 0.0) | restarted)
    final = np.maximum.reduceat(np.asarray(each.evidence), firsts)
    evidence = np.repeat(final, np.diff(firsts, append=len(turn)))
    for first, last in itertools.pairwise([*np.flatnonzero(restarted), len(turn)]):
        rows, held = np.arange(first, last), evidence[first:last]
        if held.max() < 0:
            continue
        trusted = (held >= min(held.max(), ENOUGH_EVIDENCE)) & is_known[rows]
        good, bad = rows[trusted], rows[~trusted]
        turn[bad] = np.interp(bad, good, np.unwrap(turn[good]))
        drift = free[bad] - np.interp(bad, good, free[good])
        variance[bad] = np.interp(bad, good, variance[good]) + np.abs(drift)
        disturbed[bad] = evidence[bad] >= 0
    return Heading(np.unwrap(turn), variance, disturbed)
