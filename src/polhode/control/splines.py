"""The smoothest curve through some points at given times, for every run at once.

A leg is the Hermite polynomial of the derivatives at its two ends, so the integral of the squared
jerk or snap is a quadratic form in those derivatives, and its minimum solves a block-tridiagonal
system (Richter, Bry and Roy, "Polynomial trajectory planning for aggressive quadrotor flight in
dense indoor environments", ISRR 2013). That stays accurate for any number of points.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polhode.jit.elementwise import Array

JERK, SNAP = 3, 4
DERIVATIVES = ("velocity", "acceleration", "jerk", "snap")  # From the first.
STEEPEST = 15.0 / 8.0  # The greatest slope of the step of least jerk, from 0 to 1 in unit time.


@functools.cache
def _unit_leg(order: int) -> tuple[Array, Array]:
    """From the derivatives at 0 and 1 to the coefficients, and the cost as a form in the same."""
    powers = range(2 * order)
    ends = [[math.perm(n, k) * (t or n == k) for n in powers] for t in (0, 1) for k in range(order)]
    hermite = np.rint(6.0 * np.linalg.inv(ends)) / 6.0  # Exactly: they are sixths,
    gram = [
        [math.perm(m, order) * math.perm(n, order) / max(1, m + n - 2 * order + 1) for m in powers]
        for n in powers
    ]
    return hermite, np.rint(hermite.T @ gram @ hermite)  # and these are whole.


def smoothest(
    order: int, start: Sequence[Array], points: Sequence[Array], durations: Sequence[Array]
) -> list[list[Array]]:
    """For each leg, the coefficients of the powers of the time since it began.

    The curve minimises its squared derivative of this order. `start` is its first value and the
    derivatives below that order, and it ends at rest. Values are (runs, axes) and durations
    (runs, 1), where 1 stands for all runs.
    """
    hermite, cost = _unit_leg(order)
    orders = np.tile(np.arange(order), 2)
    origins = [start[0], *points[:-1]]
    moves = [(to - origin)[:, None] for origin, to in zip(origins, points, strict=True)]
    scales = [(duration**orders)[..., None] for duration in durations]
    forms = [
        cost * scale * scale.mT / duration[..., None] ** (2 * order - 1)
        for scale, duration in zip(scales, durations, strict=True)
    ]
    knots = _derivatives_at_knots(np.stack(np.broadcast_arrays(*start[1:order]), 1), moves, forms)
    legs = []
    for index, (move, scale) in enumerate(zip(moves, scales, strict=True)):
        ends = _rows(0.0 * move, knots[index], move, knots[index + 1])
        coefficients = (hermite @ (ends * scale)).swapaxes(0, 1)
        higher = [coefficients[n] / durations[index] ** n for n in range(1, 2 * order)]
        legs.append([origins[index], *higher])
    return legs


def _rows(*blocks: Array) -> Array:
    runs = max(map(len, blocks))
    return np.concatenate([np.broadcast_to(b, (runs, *b.shape[1:])) for b in blocks], axis=1)


def _derivatives_at_knots(first: Array, moves: list[Array], forms: list[Array]) -> list[Array]:
    """By block elimination: each knot's derivatives are `offset − gain @` those of the next."""
    size = first.shape[1]
    head, move, tail = slice(1, size + 1), slice(size + 1, size + 2), slice(size + 2, None)
    offsets: list[Any] = [first]
    gains: list[Any] = [np.zeros((1, size, size))]
    for index, (before, after) in enumerate(itertools.pairwise(forms)):
        diagonal = before[:, tail, tail] + after[:, head, head] - before[:, tail, head] @ gains[-1]
        pull = before[:, tail, move] * moves[index] + after[:, head, move] * moves[index + 1]
        offsets.append(-np.linalg.solve(diagonal, pull + before[:, tail, head] @ offsets[-1]))
        gains.append(np.linalg.solve(diagonal, after[:, head, tail]))
    knots = [np.zeros_like(first)]
    for offset, gain in zip(offsets[::-1], gains[::-1], strict=True):
        knots.append(offset - gain @ knots[-1])
    return knots[::-1]
